package properties

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// tickets are ways in which people put output into a message.
var tickets = []struct{ name, layout string }{
	{"a Markdown ticket", "Hello, this has been stuck since this morning.\n\n```\n%s```\n\nAny idea what is wrong?\n"},
	{"a Jira ticket", "Hello, this has been stuck since this morning.\n{code}\n%s{code}\nAny idea what is wrong?\n"},
	{"a mail", "Hello, this has been stuck since this morning.\n\n%s\nAny idea what is wrong?\n"},
}

func TestTheSameObjectsGiveTheSameFindingsInAnyForm(t *testing.T) {
	forEachCase(t, func(t *testing.T, c testCase) {
		variants := c.draw(c.otherForms(t), 12)
		if len(variants) == 0 {
			return
		}
		want := summarize(c.findings(t, c.files))
		for _, v := range variants {
			if got := summarize(c.findings(t, v.files)); !slices.Equal(got, want) {
				t.Errorf("%s:\n got %q\nwant %q", v.change, got, want)
			}
		}
	})
}

// otherForms prints each dump in each format, by itself and in each ticket.
// A file in a folder stays as it is, because its place in a bundle says what it lists.
func (c testCase) otherForms(t *testing.T) (variants []variant) {
	for i, f := range c.files {
		d, isDump := parseDump(f.content)
		if !isDump || filepath.Dir(f.name) != "." {
			continue
		}
		for _, format := range formats {
			text := d.print(t, format)
			change := f.name + " as " + format
			variants = append(variants, variant{change, c.with(i, text)})
			for _, ticket := range tickets {
				variants = append(variants, variant{change + " in " + ticket.name, c.with(i, fmt.Sprintf(ticket.layout, text))})
			}
		}
	}
	return variants
}

// summarize leaves out the evidence, which cites a text by its lines.
func summarize(findings []finding.Finding) (lines []string) {
	for _, f := range findings {
		line := fmt.Sprint(f.Subject, " ", f.Cause, " ", f.Confidence, " ", f.Severity, ": ", f.Summary)
		for _, fix := range f.Fixes {
			line += fmt.Sprint(" ", fix.Verified, fix.Commands)
		}
		lines = append(lines, line)
	}
	return lines
}
