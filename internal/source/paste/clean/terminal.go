package clean

import (
	"html"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/whystuck/whystuck/internal/text/redact"
)

// Each function tests for a cheap sign before it runs an expression, because it sees every line.
var (
	lineNumber = Pattern(`^[ \d]{5}\d\t`)
	lostColor  = Pattern(`(?:\^\[|\\e|\\033|\\x1b|\\u001b|␛|\x{fffd})?\[[0-9]{1,2}(?:;[0-9]{1,3})*m`)
	entity     = Pattern(`&(?:[a-z]{2,6}|#\d{1,6}|#x[0-9a-fA-F]{1,5});`)
	k9sTitle   = Pattern(`(?:Describe|YAML)\((?:([a-z0-9-]+)/)?([a-z0-9.-]+)\)`)
	ciStamp    = Pattern(`^(?:\[?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)\]?(?: \d\d[OE]\+?)?|` +
		`\[\d\d:\d\d:\d\d(?:\.\d+)?\]|\d\d:\d\d:\d\d )(?: |$)`)
)

// withoutLineNumber removes what cat -n and nl put before a line.
func withoutLineNumber(raw string) string {
	const width = 6
	if len(raw) > width && raw[width] == '\t' && lineNumber().MatchString(raw) {
		return raw[width+1:]
	}
	return raw
}

// plainCharacters removes control codes, colors and HTML entities.
func plainCharacters(raw string) string {
	if strings.ContainsFunc(raw, func(r rune) bool { return r < ' ' || r > '~' }) {
		// A tab becomes two spaces, so that it still separates columns.
		raw = strings.Map(plainRune, redact.Printable(strings.ReplaceAll(raw, "\t", "  ")))
	}
	// A reset shows that these are color codes, although their escape character was lost or spelled out.
	if containsAny(raw, "[0m", "[00m", "[39m") {
		raw = lostColor().ReplaceAllString(raw, "")
	}
	if strings.Contains(raw, "&") {
		raw = strings.Map(plainRune, entity().ReplaceAllStringFunc(raw, html.UnescapeString))
	}
	return raw
}

// plainRune undoes what editors, chat clients and k9s do to single characters.
func plainRune(r rune) rune {
	switch r {
	case '“', '”', '„':
		return '"'
	case '‘', '’':
		return '\''
	case '\u200b', '\u200c', '\u200d', '\u2060', '\ufeff', '\u00ad', '↑', '↓', 'Δ':
		return -1
	}
	if r > unicode.MaxASCII && unicode.IsSpace(r) {
		return ' '
	}
	return r
}

// cutStamp removes the time that a CI system puts before a line. The time is zero if it has no date.
func cutStamp(raw string) (string, time.Time) {
	if len(raw) <= 8 || (raw[0] != '[' && !unicode.IsDigit(rune(raw[0]))) {
		return raw, time.Time{}
	}
	m := ciStamp().FindStringSubmatch(raw)
	if m == nil {
		return raw, time.Time{}
	}
	stamp, _ := time.Parse(time.RFC3339Nano, m[1])
	return raw[len(m[0]):], stamp
}

// withoutFrame removes the box that k9s draws, the branches of a tree, and the bars of a Markdown table.
func withoutFrame(raw string) string {
	text := strings.TrimSpace(raw)
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case strings.ContainsRune("│┃║", first):
		return strings.TrimRight(strings.TrimLeft(text, "│┃║"), "│┃║ ")
	case strings.ContainsRune("└├", first) && isBranch(text):
		return strings.TrimLeft(text, "└├─│ ")
	case strings.ContainsRune("─━", first) && isStruckOutRow(text):
		return raw
	case strings.ContainsRune("┌└╭╰╔╚─━├", first):
		return commandOfBorder(text)
	case first == '|' && len(text) > 2 && strings.HasSuffix(text, "|"):
		return strings.TrimSpace(strings.ReplaceAll(text, "|", "  "))
	}
	return raw
}

func isBranch(text string) bool {
	return strings.ContainsFunc(text, unicode.IsLetter) && !strings.Contains(text, "───")
}

// isStruckOutRow is true of a row whose name was drawn over. It begins like a border, and has cells after that.
func isStruckOutRow(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	return strings.HasPrefix(strings.TrimLeft(text, "─━"), " ") && !strings.ContainsRune("─━┐┘╮╯", last)
}

// commandOfBorder turns the title of a k9s view into a command that names the same object. Any other border gives nothing.
func commandOfBorder(text string) string {
	if m := k9sTitle().FindStringSubmatch(text); m != nil && m[1] != "" {
		return "$ kubectl describe any " + m[2] + " -n " + m[1]
	}
	return ""
}
