package redact

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)`)
})

// Printable removes escape sequences, control characters other than the line
// feed, and the marks that reorder text.
func Printable(text string) string {
	if strings.ContainsRune(text, '\x1b') {
		text = escapeSequence().ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return r
		case r == '\t', r == '\u2028', r == '\u2029':
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, text)
}
