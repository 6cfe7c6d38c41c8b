package limit

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func laughs(levels int) string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

func TestAliasesMayNotMultiply(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		want error
	}{
		"a few":                     {laughs(2), nil},
		"a shell command":           {"run: a && b &c * d", nil},
		"aliases of aliases":        {laughs(12), errAliases},
		"in a later document":       {"a: b\n---\n" + laughs(12), errAliases},
		"a long string, many times": {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 90) + "]", errAliases},
		"an anchor within itself":   {"a: &a [*a]", errAliases},
		"very many values":          {"[" + strings.Repeat("1,", ObjectValues+1) + "]", errValues},
	} {
		if got := YAML([]byte(test.text)); !errors.Is(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestOnlyAQuantityIsRefusedForItsDigits(t *testing.T) {
	for text, want := range map[string]error{
		`{"spec": {"overhead": {"cpu": "1e3"}}}`:                                    nil,
		`{"metadata": {"labels": {"commit": "1e23456"}, "uid": "ab-3e1234567890"}}`: nil,
		`{"spec": {"overhead": {"cpu": "1e-999999999"}}}`:                           errNumber,
		`{"spec": {"overhead": {"cpu": " 1.E+999999999 "}}}`:                        errNumber,
		`{"spec": {"overhead": {"cpu": 1e999999999}}}`:                              errNumber,
		`{"spec": {"overhead": {"cpu": "` + strings.Repeat("7", 2000) + `Mi"}}}`:    errNumber,
	} {
		if got := Quantities([]byte(text), func(text []byte) error { return json.Unmarshal(text, &corev1.Pod{}) }); !errors.Is(got, want) {
			t.Errorf("%.70s: got %v, want %v", text, got, want)
		}
	}
}

func FuzzExplosive(f *testing.F) {
	plain := regexp.MustCompile(`(?:^|[^a-zA-Z0-9.+-])[0-9.+-]*[eE][+-]?[0-9]{5,}(?:$|[^a-zA-Z0-9-])|[0-9]{1000}[0-9]`)
	for _, seed := range []string{"1e99999", `"a": "2E-12345"`, "ab3e12345", "12345 1e1234", "1e12345x 1e12345"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := Explosive(text); got != plain.Match(text) {
			t.Errorf("got %v for %q", got, text)
		}
	})
}
