package paste

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/whystuck/whystuck/internal/source/paste/clean"
)

type line = clean.Line

// lazyRegexp is an expression that is compiled on first use.
type lazyRegexp = func() *regexp.Regexp

func pattern(expression string) lazyRegexp { return clean.Pattern(expression) }

// split turns text into the lines that its programs printed.
func split(ctx context.Context, text string) []line { return separate(unwrap(clean.Lines(ctx, text))) }

var (
	ellipsisLine = pattern(`^(?i)[#/ ]*[\[(<{~ -]*` +
		`(?:\.{2,}|…|(?:\.\.\. ?)?(?:cut|snip+(?:ed)?|truncated|omitted|redacted|trimmed)(?: ?\.\.\.)?)[\])>}~ -]*$`)
	proseWords = pattern(`(?i)(?:^|\s)(?:i|i'm|i've|my|we|we're|our|me|you|your|please|thanks|thank|anyone|someone|any ideas?|` +
		`here|below|above|maybe|seems|yesterday|but|then|says|said|shows|still)(?:[\s,.!:]|$)|\?$`)
	logPrefix = pattern(`^(?:\S+\.log:|\[pod/\S+\] )?(?:[IWEF]\d{4} \d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d|` +
		`\[?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d|\{"|time="|level=)`)
	columnGap = pattern(` {2,}`)
)

// isEllipsis is true of a line that stands for lines that were left out.
func isEllipsis(text string) bool { return len(text) < 30 && ellipsisLine().MatchString(text) }

// isProse is true of a line that a person has written.
func isProse(text string) bool { return proseWords().MatchString(head(text, 300)) }

func isUnderline(text string) bool { return len(text) > 2 && strings.Trim(text, "-= :") == "" }

func isCapitalized(text string) bool { return text != "" && text[0] >= 'A' && text[0] <= 'Z' }

// beginsRecord is true of a line that is plainly not the rest of the one before it.
func beginsRecord(l line) bool {
	switch {
	case isEventRow(l.Text), l.Fence, isEllipsis(l.Text), logPrefix().MatchString(l.Text), parseCommand(l.Text) != nil:
		return true
	case isKnownKey(keyOf(l.Text)):
		return true
	}
	_, row := parseHeadlessRow(l.Text)
	return row != nil || parseHeader(l.Text) != nil
}

// head returns the first n bytes of a text. It bounds the time that an expression takes on a very long line.
func head(text string, n int) string { return text[:min(len(text), n)] }

// number is zero for anything but a number.
func number(text string) int32 {
	n, _ := strconv.ParseInt(text, 10, 32)
	return int32(n)
}

// setOf makes a set of words that are separated by commas.
func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.SplitSeq(words, ",") {
		set[strings.TrimSpace(word)] = true
	}
	return set
}
