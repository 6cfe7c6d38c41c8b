package paste

import (
	"cmp"
	"context"
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/whystuck/whystuck/internal/text/redact"
)

// line is one line of text as the tool that printed it wrote it.
type line struct {
	// First and Last are its numbers in the file. They differ if it was wrapped.
	First, Last int
	// Text has no indentation, and no space at its end.
	Text   string
	Indent int
	// Width is how long it was before that, for telling where a terminal broke it.
	Width int
	// Stamp is the time that a CI system or a log put before it.
	Stamp time.Time
	// Fence is true of the line that opens or closes a Markdown code block, and Fenced of those in one.
	Fence, Fenced bool
	// Marked is the text with its tags and emphasis, if it had any.
	Marked string
	// HTML is true from the first line on that shows the text to be a web page's source.
	HTML bool
}

// Literal is the line for quoting a program, whose tags and asterisks are its own.
func (l line) Literal() string { return cmp.Or(l.Marked, l.Text) }

func (l line) Blank() bool { return l.Text == "" }

// pattern compiles an expression on first use.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	ciStamp   = pattern(`^(?:\[?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)\]?(?: \d\d[OE]\+?)?|\[\d\d:\d\d:\d\d(?:\.\d+)?\]|\d\d:\d\d:\d\d )(?: |$)`)
	fenceLine = pattern("^(?:```+|~~~+)[\\w+-]* *$|^\\{(?:code|noformat)(?::[^}]*)?\\}$|^</?(?:pre|code)>(?:</?(?:pre|code)>)?$")
	tag       = pattern(`</?(?:pre|code|details|summary|p|div|span|b|strong|em|blockquote)(?: [^<>]*)?>`)
	// container is a tag at the edge of a line that holds a block of output.
	container = pattern(`^(?:</?(?:pre|code|details|summary|blockquote)(?: [^<>]*)?>)+|(?:</(?:pre|code|details|blockquote)>)+$`)
	emphasis  = pattern(`</?(?:b|strong|em)>`)
	htmlStart = pattern(`^ *(?:<(?:pre|code)[^<>]*>)*<(?:p|div|span)[ >]|<span (?:class|style)=`)
	lineBreak = pattern(`<br ?/?>`)
	lostColor = pattern(`(?:\^\[|\\e|\\033|\\x1b|\\u001b|␛|\x{fffd})?\[[0-9]{1,2}(?:;[0-9]{1,3})*m`)
	numbered  = pattern(`^[ \d]{5}\d\t`)
	k9sTitle  = pattern(`(Describe|YAML)\((?:([a-z0-9-]+)/)?([a-z0-9.-]+)\)`)
)

// plainRunes undoes what editors, chat clients and k9s do to single characters.
func plainRunes(r rune) rune {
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

// split turns text into clean lines.
func split(ctx context.Context, text string) []line {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\r\n", "\n"), " ")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	lines := make([]line, 0, strings.Count(text, "\n")+1)
	var previous line
	fenced, listed, number := false, false, 0
	for raw := range strings.SplitSeq(text, "\n") {
		if ctx.Err() != nil {
			return nil
		}
		if number++; listed {
			raw, listed = listedLine(raw)
		} else {
			listed = strings.HasSuffix(raw, `_lines": [`) || strings.HasSuffix(raw, `"msg": [`)
		}
		for _, part := range parts(raw) {
			l := clean(part, previous)
			if l.First, l.Last = number, number; l.Fence {
				fenced = !fenced
			}
			l.Fenced = fenced && !l.Fence
			lines, previous = append(lines, l), l
		}
	}
	return separate(unwrap(lines))
}

// parts splits a line that holds a whole output, with its line breaks written as markup or escapes.
func parts(raw string) []string {
	switch {
	// One that stands between two words is what a message is about.
	case strings.Contains(raw, "<br") && (strings.Count(raw, "<br") > 1 || !strings.Contains(raw, " <br")):
		return lineBreak().Split(raw, -1)
	case strings.Contains(raw, `\nNamespace:`), strings.Contains(raw, `\nEvents:`), strings.Contains(raw, `AGE\n`), strings.Contains(raw, `GATES\n`):
		return strings.Split(strings.NewReplacer(`\"`, `"`, `\t`, "\t", `"Name:`, `\nName:`, `"NAME`, `\nNAME`, `"LAST SEEN`, `\nLAST SEEN`, `", "`, `\n`, `"}`, `\n`).Replace(raw), `\n`)
	}
	return []string{raw}
}

// listedLine reads one element of the list in which Ansible prints a command's output. It is false at the list's end.
func listedLine(raw string) (text string, listed bool) {
	if json.Unmarshal([]byte(strings.TrimSuffix(strings.TrimSpace(raw), ",")), &text) != nil {
		return raw, false
	}
	return text, true
}

// openAngle is true of a line that was wrapped just before the end of a "<none>", so that the next one only seems to be quoted.
func openAngle(text string) bool {
	return slices.ContainsFunc([]string{"<none", "<unknown", "<unset", "<nil", "<invalid", "<pod"}, func(cell string) bool { return strings.HasSuffix(text, cell) })
}

func clean(raw string, previous line) (l line) {
	// cat -n and nl put a line's number before it.
	if len(raw) > 6 && raw[6] == '\t' && numbered().MatchString(raw) {
		raw = raw[7:]
	}
	if strings.ContainsFunc(raw, func(r rune) bool { return r < ' ' || r > '~' }) {
		raw = strings.Map(plainRunes, redact.Printable(expandTabs(raw)))
	}
	if strings.Contains(raw, "[") && strings.Contains(raw, "m") {
		raw = stripLostColours(raw)
	}
	if strings.Contains(raw, "&") {
		raw = strings.Map(plainRunes, entity().ReplaceAllStringFunc(raw, html.UnescapeString))
	}
	if !openAngle(previous.Text) {
		raw = unquote(raw)
	}
	if len(raw) > 8 && (raw[0] == '[' || unicode.IsDigit(rune(raw[0]))) {
		if m := ciStamp().FindStringSubmatch(raw); m != nil {
			l.Stamp, _ = time.Parse(time.RFC3339Nano, m[1])
			raw = raw[len(m[0]):]
		}
	}
	if trimmed := strings.TrimSpace(raw); len(trimmed) < 40 && strings.ContainsAny(trimmed, "`~{<") && fenceLine().MatchString(trimmed) {
		return line{Fence: true, HTML: previous.HTML}
	}
	raw = unframe(raw)
	l.Width = utf8.RuneCountInString(raw)
	marked := strings.TrimSpace(raw)
	l.HTML = previous.HTML || (strings.Contains(raw, "<") && htmlStart().MatchString(raw))
	raw = unmark(untag(raw, l.HTML))
	if l.Text = strings.TrimSpace(raw); l.Text != marked {
		l.Marked = withoutWrapping(marked)
	}
	l.Indent = len(raw) - len(strings.TrimLeft(raw, " "))
	return l
}

var entity = pattern(`&(?:[a-z]{2,6}|#\d{1,6}|#x[0-9a-fA-F]{1,5});`)

// stripLostColours removes colour codes whose escape character was lost or spelt out. A reset shows that they are such.
func stripLostColours(raw string) string {
	if !strings.Contains(raw, "[0m") && !strings.Contains(raw, "[00m") && !strings.Contains(raw, "[39m") {
		return raw
	}
	return lostColor().ReplaceAllString(raw, "")
}

// expandTabs leaves at least two spaces for a tab, so that it still parts columns.
func expandTabs(raw string) string {
	if !strings.Contains(raw, "\t") {
		return raw
	}
	var b strings.Builder
	for _, r := range raw {
		if r == '\t' {
			b.WriteString("  ")
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// unquote removes the marks of a quoted reply.
func unquote(raw string) string {
	for {
		rest, quoted := strings.CutPrefix(strings.TrimLeft(raw, " "), ">")
		if !quoted || len(raw)-len(rest) > 4 {
			return raw
		}
		raw = strings.TrimPrefix(rest, " ")
	}
}

// unframe removes the box that k9s draws, and the bars of a Markdown table.
func unframe(raw string) string {
	trimmed := strings.TrimSpace(raw)
	switch first, _ := utf8.DecodeRuneInString(trimmed); {
	case strings.ContainsRune("│┃║", first):
		return strings.TrimRight(strings.TrimLeft(trimmed, "│┃║"), "│┃║ ")
	case (first == '└' || first == '├') && strings.ContainsFunc(trimmed, unicode.IsLetter) && !strings.Contains(trimmed, "───"):
		return strings.TrimLeft(trimmed, "└├─│ ")
	// A name that was struck out begins like a border, and has cells after it.
	case strings.ContainsRune("─━", first) && strings.HasPrefix(strings.TrimLeft(trimmed, "─━"), " ") && !strings.ContainsAny(trimmed[len(trimmed)-3:], "─━┐┘╮╯"):
	case strings.ContainsRune("┌└╭╰╔╚─━├", first):
		if m := k9sTitle().FindStringSubmatch(trimmed); m != nil && m[2] != "" {
			return "$ kubectl describe any " + m[3] + " -n " + m[2]
		}
		return ""
	case first == '|' && len(trimmed) > 2 && strings.HasSuffix(trimmed, "|"):
		return strings.TrimSpace(strings.ReplaceAll(trimmed, "|", "  "))
	}
	return raw
}

// untag removes the tags of a web page. In other text, a tag inside a line is a part of some message unless it is emphasis.
func untag(raw string, html bool) string {
	switch {
	case !strings.Contains(raw, "<"):
		return raw
	case html, strings.HasPrefix(strings.TrimLeft(raw, " "), "<"):
		return tag().ReplaceAllString(raw, "")
	}
	return emphasis().ReplaceAllString(container().ReplaceAllString(raw, ""), "")
}

// withoutWrapping removes only the marks that are around the whole of a line.
func withoutWrapping(text string) string {
	text = container().ReplaceAllString(text, "")
	for _, mark := range []string{"```", "`", "**"} {
		inner, opened := strings.CutPrefix(text, mark)
		inner, closed := strings.CutSuffix(inner, mark)
		if (opened || closed) && !strings.Contains(inner, mark[:1]) {
			return inner
		}
	}
	return text
}

// unmark removes emphasis, and the backticks of a code span that takes up the line or runs over several.
func unmark(raw string) string {
	if strings.Count(raw, "**") >= 2 && !strings.Contains(raw, "***") {
		raw = strings.ReplaceAll(raw, "**", "")
	}
	if strings.Contains(raw, `\<`) || strings.Contains(raw, `\_`) {
		raw = strings.NewReplacer(`\<`, "<", `\>`, ">", `\_`, "_", `\[`, "[", `\]`, "]").Replace(raw)
	}
	trimmed := strings.TrimSpace(raw)
	if inner := strings.Trim(trimmed, "`"); inner != trimmed && (!strings.Contains(inner, "`") || strings.Count(trimmed, "`")%2 == 1) {
		return raw[:len(raw)-len(strings.TrimLeft(raw, " "))] + inner
	}
	return raw
}
