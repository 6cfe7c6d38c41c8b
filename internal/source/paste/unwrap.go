package paste

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/whystuck/whystuck/internal/kube/message"
)

const (
	// narrowestTerminal is the least width at which a terminal is taken to have broken lines.
	narrowestTerminal = 60
	// minWrapVotes is how many more lines must look broken at a width than look whole.
	minWrapVotes = 2
)

// unwrap joins the lines that a terminal broke at its edge. That shows by several
// lines being exactly as long as the longest near them, with no new record after them.
func unwrap(lines []line) []line {
	edges := paragraphWidths(lines)
	votes := wrapVotes(lines, edges)
	joined := lines[:0]
	for start := 0; start < len(lines); {
		edge, end := edges[start], start+1
		for votes[edge] >= minWrapVotes && end < len(lines) && isBrokenAt(edge, lines[end-1], lines[end]) {
			end++
		}
		joined = append(joined, joinWrapped(lines[start:end], edge))
		start = end
	}
	return joined
}

// paragraphWidths returns for each line the width of the longest in its paragraph, or 0 if that is too narrow for a terminal.
func paragraphWidths(lines []line) []int {
	edges := make([]int, len(lines))
	for start := 0; start < len(lines); {
		edge, end := 0, start
		for ; end < len(lines) && !lines[end].Blank(); end++ {
			edge = max(edge, lines[end].Width)
		}
		for i := start; i < end && edge >= narrowestTerminal; i++ {
			edges[i] = edge
		}
		start = end + 1
	}
	return edges
}

// wrapVotes counts for each width the lines that look broken there, less those that are whole and only happen to be that long.
func wrapVotes(lines []line, edges []int) map[int]int {
	votes := map[int]int{}
	// A line that a program repeats is equally long each time, and so counts once.
	voted := map[string]bool{}
	for i := range len(lines) - 1 {
		l, next, edge := lines[i], lines[i+1], edges[i]
		if edge == 0 || l.Width < edge || next.Blank() {
			continue
		}
		if sameColumns(l, next) || sameStart(l, next) {
			votes[edge]--
		} else if !voted[l.Text] && parseCommand(l.Text) == nil && !beginsRecord(next) {
			votes[edge]++
			voted[l.Text] = true
		}
	}
	return votes
}

// isBrokenAt allows for the spaces that are lost when a line was broken just after them.
func isBrokenAt(edge int, l, next line) bool {
	const maxLostSpaces = 3
	if next.Blank() || beginsRecord(next) {
		return false
	}
	if l.Width == edge {
		return true
	}
	return l.Width >= edge-maxLostSpaces && next.Indent == 0 && !sameColumns(l, next)
}

func joinWrapped(parts []line, edge int) line {
	whole := parts[0]
	if len(parts) == 1 {
		return whole
	}
	var text strings.Builder
	text.WriteString(whole.Text)
	for i, next := range parts[1:] {
		previous := parts[i]
		lost := edge - previous.Indent - utf8.RuneCountInString(previous.Text)
		spaces := strings.Repeat(" ", max(0, lost)+next.Indent)
		text.WriteString(cmp.Or(spaces, separator(previous.Text, next.Text, "")))
		text.WriteString(next.Text)
	}
	whole.Text = text.String()
	whole.Last = parts[len(parts)-1].Last
	whole.Marked = ""
	return whole
}

// separator returns what stood where a line was broken: a space between two of the
// words that components use, nothing inside one, and otherwise what is usual.
func separator(before, after, usual string) string {
	notLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	left := before[strings.LastIndexFunc(before, func(r rune) bool { return r < utf8.RuneSelf && notLetter(r) })+1:]
	right := after[:strings.IndexFunc(after+" ", notLetter)]
	if left == "" || right == "" {
		return usual
	}
	twoWords := message.Word(left) && message.Word(right)
	if message.Word(left+right) && (!twoWords || usual == "") {
		return ""
	}
	if twoWords && strings.HasSuffix(before, " "+left) {
		return " "
	}
	return usual
}

// sameColumns is true of two rows of one table: most of their columns begin at the same places.
func sameColumns(a, b line) bool {
	ofA, ofB := columnStarts(a), columnStarts(b)
	shared := 0
	for _, start := range ofA {
		if _, found := slices.BinarySearch(ofB, start); found {
			shared++
		}
	}
	return shared >= 2 && 2*shared > len(ofA)
}

func columnStarts(l line) (starts []int) {
	for i := 2; i < len(l.Text); i++ {
		if l.Text[i] != ' ' && l.Text[i-2:i] == "  " {
			starts = append(starts, l.Indent+i)
		}
	}
	return starts
}

// sameStart is true of two lines that begin with the same words.
func sameStart(a, b line) bool {
	const enough = 12
	return len(b.Text) >= enough && strings.HasPrefix(a.Text, b.Text[:enough])
}
