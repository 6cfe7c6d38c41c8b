package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"
)

func known(values ...string) *Values {
	for _, value := range values {
		values = append(values, Parts(value)...)
	}
	return NewValues(values, nil)
}

func TestAKnownValueIsMaskedInItsEncodings(t *testing.T) {
	const secret = `Fa<e "p/ss?>~wörd&1`
	quoted, _ := json.Marshal(secret)
	inBase64 := func(before string) string { return base64.StdEncoding.EncodeToString([]byte(before + secret + "!")) }
	for name, form := range map[string]string{
		"plain": secret, "base64": inBase64(""), "base64 after 1": inBase64("a"), "base64 after 2": inBase64("a:"),
		"base64url": base64.RawURLEncoding.EncodeToString([]byte(secret)), "base64 cut short": inBase64("")[3:19],
		"query": url.QueryEscape(secret), "path": url.PathEscape(secret), "path twice": url.PathEscape(url.PathEscape(secret)),
		"JSON": string(quoted[1 : len(quoted)-1]), "HTML": html.EscapeString(secret),
		"hex": hex.EncodeToString([]byte(secret)), "HEX": strings.ToUpper(hex.EncodeToString([]byte(secret))),
		"start": secret[:9], "end": secret[8:],
	} {
		if got := known(secret).Mask("login with " + form + " refused"); got != "login with *** refused" {
			t.Errorf("%s: %q became %q", name, form, got)
		}
	}
}

func TestTheCredentialWithinAKnownValueIsMasked(t *testing.T) {
	auth := base64.StdEncoding.EncodeToString([]byte("app:fakeletters"))
	for _, value := range []string{
		"postgres://app:fakeletters@db.example.com:5432/orders",
		"postgres://app:fake%6cetters@db.example.com:5432/orders",
		"host=db.example.com port=5432 user=app password=fakeletters",
		"db:\n  host: db.example.com\n  password: fakeletters\n",
		`{"auths":{"db.example.com":{"auth":"` + auth + `"}}}`,
		base64.StdEncoding.EncodeToString([]byte("fakeletters")),
		"fakeletters\n",
	} {
		if got := known(value).Mask("db.example.com:5432 refuses app with fakeletters"); got != "db.example.com:5432 refuses app with ***" {
			t.Errorf("knowing %q, got %q", value, got)
		}
	}
}

func TestAKnownValueOfWordsDoesNotHideThoseWords(t *testing.T) {
	values := known("connection-for-production", "password", "secret")
	for text, want := range map[string]string{
		"connection refused in production": "connection refused in production",
		"password authentication failed":   "password authentication failed",
		"secrets is forbidden":             "secrets is forbidden",
		"tried secret":                     "tried ***",
		"tried connection-for-production":  "tried ***",
		"tried connection-f...":            "tried ***...",
	} {
		if got := values.Mask(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestPartsOfASecretInOtherForms(t *testing.T) {
	const file = "REGION=eu-west-1\nexport DB='sunshine2024'\n"
	values := NewValues(Parts(file), nil)
	if got, want := values.Mask("sunshine2024, SUNSHINE2024 in eu-west-1"), "***, *** in eu-west-1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAddressesInASecretStayReadable(t *testing.T) {
	for value, readable := range map[string]bool{
		"redis-master.cache.svc.cluster.local":  true,
		"https://payments.internal.example.com": true,
		"https://hooks.example.com/abc":         false,
		"redis://:hunter22@redis":               false,
		"open.sesame":                           false,
	} {
		if got := NamesHostOrUser("TARGET_A", value); got != readable {
			t.Errorf("%s is readable: %v, want %v", value, got, readable)
		}
	}
}
