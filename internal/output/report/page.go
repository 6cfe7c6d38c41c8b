package report

import (
	"strings"
	"unicode/utf8"
)

// style is an SGR parameter.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "1;31"
	green  style = "32"
	yellow style = "1;33"
	cyan   style = "36"
)

// page builds text for a terminal.
type page struct {
	strings.Builder
	width  int
	colour bool
}

func length(text string) int { return utf8.RuneCountInString(text) }

func (p *page) paint(s style, text string) string {
	if !p.colour || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (p *page) line(parts ...string) { p.WriteString(strings.Join(parts, "") + "\n") }

// paragraph wraps text after a lead, under whose end the further lines hang.
func (p *page) paragraph(lead string, s style, text string) {
	hang := strings.Repeat(" ", length(lead))
	for original := range strings.SplitSeq(text, "\n") {
		for _, line := range wrap(original, p.width-len(hang)) {
			p.line(lead, p.paint(s, line))
			lead = hang
		}
	}
}

// wrap breaks text at spaces, and inside a word that is longer than a line. A width below one means none.
func wrap(text string, width int) (lines []string) {
	rest := []rune(text)
	for width > 0 && len(rest) > width {
		cut := width
		for cut > 0 && rest[cut] != ' ' {
			cut--
		}
		if strings.TrimSpace(string(rest[:cut])) == "" {
			cut = width
		}
		lines = append(lines, strings.TrimRight(string(rest[:cut]), " "))
		rest = []rune(strings.TrimLeft(string(rest[cut:]), " "))
	}
	return append(lines, string(rest))
}

// table writes labels and texts in two columns, or one above the other where the labels leave too little space.
func (p *page) table(indent string, rows [][2]string) {
	widest := 0
	for _, row := range rows {
		widest = max(widest, length(row[0]))
	}
	for _, row := range rows {
		if p.width > 0 && len(indent)+widest > p.width*2/5 {
			p.paragraph(indent, plain, row[0])
			p.paragraph(indent+"  ", plain, row[1])
			continue
		}
		p.paragraph(indent+row[0]+strings.Repeat(" ", widest-length(row[0])+3), plain, row[1])
	}
}
