package redact

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestOnlyTheCredentialIsMasked(t *testing.T) {
	for text, want := range map[string]string{
		"connecting to postgres://app:hunter22@db:5432/x":       "connecting to postgres://app:***@db:5432/x",
		"dial app:hunter22@db:5432/x failed":                    "dial app:***@db:5432/x failed",
		`{"apiKey":"hunter22","user":"app"}`:                    `{"apiKey":"***","user":"app"}`,
		"GET /x?access_token=hunter22&a=b":                      "GET /x?access_token=***&a=b",
		"Uid=app;Pwd={a;b};Server=db":                           "Uid=app;Pwd=***;Server=db",
		"Authorization: Bearer hunter22 was refused":            "Authorization: Bearer *** was refused",
		"mongosh -u app -p hunter22 --host db":                  "mongosh -u app -p *** --host db",
		"pass\x1b[0mword=hunter22":                              "password=***",
		"bad token: invalid format, password: hunter22":         "bad token: invalid format, password: ***",
		"using token: invalid-hunter22 for it":                  "using token: *** for it",
		`Exec lifecycle hook ([sh -c login hunter22 && cut sho`: "Exec lifecycle hook ([sh ***",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestTheValueOfAVariableIsMaskedWhereverItStands(t *testing.T) {
	if got := Variables("UPSTREAM=sesame\nsesame is refused\nUPSTREAM: not set", []string{"UPSTREAM"}); got != "UPSTREAM=***\n*** is refused\nUPSTREAM: not set" {
		t.Errorf("got %q", got)
	}
}

func TestPrintableLeavesNothingForATerminalToObey(t *testing.T) {
	if got := Printable("a\x1b[2Jb\x1b]0;title\x07c\r\x08\u009b\u202ed\n"); got != "abcd\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"a\x1b[2Jb", "\x1b\x1b[0m[2J", "A=x password: 'y'", "\xc2\x1b[m\x9b"} {
		f.Add(seed, "A")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		got := known(name).Text(Variables(text, []string{name}))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%q", got)
		}
	})
}
