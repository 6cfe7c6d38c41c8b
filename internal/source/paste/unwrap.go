package paste

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// narrowest is the least width at which a terminal is taken to have broken lines.
const narrowest = 60

// unwrap joins the lines that a terminal broke at its edge. It shows by several
// lines being exactly as long as the longest near them, with no new record after them.
func unwrap(lines []line) []line {
	edges := make([]int, len(lines))
	votes := map[int]int{}
	// A line that a program repeats is equally long each time, and so counts once.
	voted := map[string]bool{}
	var end int
	for start := 0; start < len(lines); start = end + 1 {
		edge := 0
		for end = start; end < len(lines) && !lines[end].Blank(); end++ {
			edge = max(edge, lines[end].Width)
		}
		for i := start; i < end && edge >= narrowest; i++ {
			if edges[i] = edge; lines[i].Width < edge || i+1 == end {
				continue
			}
			switch {
			case sameShape(lines[i], lines[i+1]), sameStart(lines[i], lines[i+1]):
				votes[edge]--
			case voted[lines[i].Text], parseCommand(lines[i].Text) != nil:
			case !beginsRecord(lines[i+1]):
				votes[edge]++
				voted[lines[i].Text] = true
			}
		}
	}
	joined := lines[:0]
	for i := 0; i < len(lines); i++ {
		l := lines[i]
		var text strings.Builder
		text.WriteString(l.Text)
		for ; votes[edges[i]] >= 2 && i+1 < len(lines) && brokenAt(edges[i], lines[i], lines[i+1]); i++ {
			lost := edges[i] - lines[i].Indent - utf8.RuneCountInString(lines[i].Text)
			gap := strings.Repeat(" ", max(0, lost)+lines[i+1].Indent)
			text.WriteString(phrase.Or(gap, seam(lines[i].Text, lines[i+1].Text, "")) + lines[i+1].Text)
			l.Last, l.Marked = lines[i+1].Last, ""
		}
		l.Text = text.String()
		joined = append(joined, l)
	}
	return joined
}

// seam returns what stood where a line was broken: a space between two of the
// words that components use, nothing inside one, and otherwise what is usual.
func seam(before, after, usual string) string {
	notLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	head := before[strings.LastIndexFunc(before, func(r rune) bool { return r < utf8.RuneSelf && notLetter(r) })+1:]
	tail := after[:strings.IndexFunc(after+" ", notLetter)]
	switch apart := message.Word(head) && message.Word(tail); {
	case head == "" || tail == "":
	case message.Word(head+tail) && (!apart || usual == ""):
		return ""
	case apart && len(head) > 1 && len(tail) > 1 && strings.HasSuffix(before, " "+head):
		return " "
	}
	return usual
}

// brokenAt allows for the spaces that are lost when a line was broken just after them.
func brokenAt(edge int, l, next line) bool {
	if next.Blank() || beginsRecord(next) {
		return false
	}
	return l.Width == edge || (l.Width >= edge-3 && next.Indent == 0 && !sameShape(l, next))
}

// sameShape is true of two rows of one table: most of their columns begin at the same places.
func sameShape(a, b line) bool {
	x, y := columnStarts(a), columnStarts(b)
	shared := 0
	for _, start := range x {
		if _, found := slices.BinarySearch(y, start); found {
			shared++
		}
	}
	return shared >= 2 && 2*shared > len(x)
}

// sameStart is true of two lines that begin with the same words.
func sameStart(a, b line) bool {
	const enough = 12
	return len(b.Text) >= enough && strings.HasPrefix(a.Text, b.Text[:enough])
}

func columnStarts(l line) (starts []int) {
	for i := 2; i < len(l.Text); i++ {
		if l.Text[i] != ' ' && l.Text[i-1] == ' ' && l.Text[i-2] == ' ' {
			starts = append(starts, l.Indent+i)
		}
	}
	return starts
}

// beginsRecord is true of a line that is plainly not the rest of the one before it.
func beginsRecord(l line) bool {
	if _, isEvent := parseEvent(l.Text); isEvent || l.Fence || isEllipsis(l.Text) || logPrefix().MatchString(l.Text) || parseCommand(l.Text) != nil {
		return true
	}
	if key, _, isField := cutField(l.Text); isField && knownKey(key) {
		return true
	}
	_, _, isRow := headless(l.Text)
	return isRow || parseHeader(l.Text) != nil
}

var (
	logStart    = pattern(`(?:^|[\s` + "`" + `])(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\S* +\[?(?:INFO|WARN|ERROR|DEBUG|FATAL|TRACE)|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \S+ [\w.-]+\[\d+\]: (?:[IWEF]\d{4} )?|[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{6} |\{"level":|time="\d{4}-)`)
	eventStart  = pattern(`\s((?:Normal|Warning) +[A-Z][A-Za-z]+ +(?:<unknown>|\d+[smhd])\S* )`)
	podHeader   = pattern(`(?:NAMESPACE +)?NAME +READY +STATUS +RESTARTS +AGE +`)
	podRowStart = pattern(`(?:^|\s)([a-z0-9][a-z0-9.-]* +\d+/\d+ +[A-Z])`)
	podRowWide  = pattern(`(?:^|\s)([a-z0-9-]+ +[a-z0-9][a-z0-9.-]* +\d+/\d+ +[A-Z])`)
)

// separate splits lines into which the lines of a log, of events or of a pod list have been run together.
func separate(lines []line) (separated []line) {
	for _, l := range lines {
		previous := 0
		for _, cut := range append(cuts(l.Text), len(l.Text)) {
			if cut > previous || l.Blank() {
				part := l
				if part.Text = strings.TrimSpace(l.Text[previous:cut]); previous > 0 {
					part.Indent, part.Stamp = 0, line{}.Stamp
				}
				if len(part.Text) < len(l.Text) {
					part.Marked = ""
				}
				separated, previous = append(separated, part), cut
			}
		}
	}
	return separated
}

func cuts(text string) (at []int) {
	if len(text) < 60 {
		return nil
	}
	starts := func(from int, matches [][]int) {
		for _, m := range matches {
			at = append(at, from+m[2])
		}
	}
	if strings.Contains(text, "RESTARTS") {
		if header := podHeader().FindStringIndex(text); header != nil && podRowStart().MatchString(text[header[1]:]) {
			rows := podRowStart()
			if at = []int{header[0]}; strings.HasPrefix(text[header[0]:], "NAMESPACE") {
				rows = podRowWide()
			}
			starts(header[1], rows.FindAllStringSubmatchIndex(text[header[1]:], -1))
			return at
		}
	}
	if strings.Contains(text, " Warning ") || strings.Contains(text, " Normal ") {
		if starts(0, eventStart().FindAllStringSubmatchIndex(text, -1)); len(at) > 0 {
			return at
		}
	}
	if strings.Count(text, ":") >= 2 && (strings.Contains(text, " 20") || strings.Contains(text, "] ") || strings.Contains(text, `{"level"`)) {
		starts(0, logStart().FindAllStringSubmatchIndex(text, -1))
	}
	return at
}

var ellipsisLine = pattern(`^(?i)[#/ ]*[\[(<{~ -]*(?:\.{2,}|…|(?:\.\.\. ?)?(?:cut|snip+(?:ed)?|truncated|omitted|redacted|trimmed)(?: ?\.\.\.)?)[\])>}~ -]*$`)

// isEllipsis is true of a line that stands for lines that were left out.
func isEllipsis(text string) bool { return len(text) < 30 && ellipsisLine().MatchString(text) }

var proseWords = pattern(`(?i)(?:^|\s)(?:i|i'm|i've|my|we|we're|our|me|you|your|please|thanks|thank|anyone|someone|any ideas?|here|below|above|maybe|seems|yesterday|but|then|says|said|shows|still)(?:[\s,.!:]|$)|\?$`)

// isProse is true of a line that a person has written.
func isProse(text string) bool { return proseWords().MatchString(text[:min(len(text), 300)]) }
