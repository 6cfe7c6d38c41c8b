package redact

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// In a corpus, ⟦…⟧ encloses a credential and ⏎ is a line break. {a36} stands for 36 random characters of the
// alphabet "a", so that no file holds anything that looks like a real token.
var alphabets = map[string]string{
	"a": "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
	"b": "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
	"d": "0123456789",
	"h": "0123456789abcdef",
	"l": "abcdefghijklmnopqrstuvwxyz",
	"u": "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
}

var (
	generated  = regexp.MustCompile(`\{([abdhlu])(\d+)\}`)
	credential = regexp.MustCompile(`⟦(.*?)⟧`)
	notation   = strings.NewReplacer("⟦", "", "⟧", "", "⏎", "\n")
)

func generate(line string, random *rand.Rand) string {
	return generated.ReplaceAllStringFunc(line, func(match string) string {
		m := generated.FindStringSubmatch(match)
		length, _ := strconv.Atoi(m[2])
		value := make([]byte, length)
		for i := range value {
			value[i] = alphabets[m[1]][random.IntN(len(alphabets[m[1]]))]
		}
		return string(value)
	})
}

func corpus(tb testing.TB, name string) (lines []string) {
	tb.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for line := range strings.Lines(string(content)) {
		if !strings.HasPrefix(line, "# ") {
			lines = append(lines, generate(strings.TrimSuffix(line, "\n"), random))
		}
	}
	return lines
}

// shows is true if the text has the secret, or 8 characters of it in a row.
func shows(text, secret string) bool {
	length := min(len(secret), 8)
	for i := 0; i+length <= len(secret); i++ {
		if strings.Contains(text, secret[i:i+length]) {
			return true
		}
	}
	return false
}

func TestCredentialsAreMasked(t *testing.T) {
	for _, line := range corpus(t, "credentials.txt") {
		secrets := credential.FindAllStringSubmatch(line, -1)
		if len(secrets) == 0 {
			t.Errorf("no credential is marked in %s", line)
		}
		got := Text(notation.Replace(line))
		for _, secret := range secrets {
			if shows(got, secret[1]) {
				t.Errorf("%s became %q", line, got)
				break
			}
		}
		// Text passes several times on its way to a report.
		if again := Text(got); again != got {
			t.Errorf("%q became %q the second time", got, again)
		}
	}
}

func TestWhatIsNoCredentialStaysReadable(t *testing.T) {
	for _, line := range corpus(t, "readable.txt") {
		if got := Text(notation.Replace(line)); got != notation.Replace(line) {
			t.Errorf("%s became %q", line, got)
		}
	}
}

func TestNearlyAllUnlabelledRandomStringsAreMasked(t *testing.T) {
	const samples = 1000
	random := rand.New(rand.NewPCG(3, 4))
	for shape, least := range map[string]int{"{a20}": 950, "{a32}": 990, "{b40}": 970, "{b64}": 990, "{u32}": 950} {
		masked := 0
		for range samples {
			if secret := generate(shape, random); !shows(Text("login with "+secret+" refused"), secret) {
				masked++
			}
		}
		if t.Logf("%s: %d of %d", shape, masked, samples); masked < least {
			t.Errorf("want at least %d", least)
		}
	}
}

// BenchmarkText shows that time grows in step with the text, also for one long word made to be read again and again.
func BenchmarkText(b *testing.B) {
	for _, input := range []struct{ name, unit string }{
		{"readable", strings.Join(corpus(b, "readable.txt"), "\n")},
		{"credentials", notation.Replace(strings.Join(corpus(b, "credentials.txt"), "\n"))},
		{"labels", "key=a/"}, {"quotes", `key="a `}, {"urls", "a://b:c@"}, {"signs", "a:b@c"}, {"flags", "mysql -p/"},
		{"keys", "-----BEGIN PRIVATE KEY----- "}, {"escapes", `%2525\\`}, {"random", "aB3dE5gH7jK9mN1pQ2sT="},
	} {
		for _, size := range []int{100_000, 1_000_000} {
			text := strings.Repeat(input.unit, size/len(input.unit))
			b.Run(fmt.Sprint(input.name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Text(text)
				}
			})
		}
	}
}
