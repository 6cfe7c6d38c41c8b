// Package clean undoes what terminals, chat clients, tickets and CI systems do to a program's output.
// It knows nothing of what the lines mean.
package clean

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// Line is one line of text as the program that printed it wrote it.
type Line struct {
	// First and Last are its numbers in the file. They differ if it was wrapped.
	First, Last int
	// Text has no indentation, and no space at its end.
	Text   string
	Indent int
	// Width is how long it was before that, for telling where a terminal broke it.
	Width int
	// Stamp is the time that a CI system put before it.
	Stamp time.Time
	// Fence is true of the line that opens or closes a code block, and Fenced of those in one.
	Fence, Fenced bool
	// Marked is the text with its tags and emphasis, if it had any.
	Marked string
	// HTML is true from the first line on that shows the text to be a web page's source.
	HTML bool
}

// Literal is the line for quoting a program, whose tags and asterisks are its own.
func (l Line) Literal() string { return cmp.Or(l.Marked, l.Text) }

// Blank is true of an empty line, and of a fence.
func (l Line) Blank() bool { return l.Text == "" }

// Pattern compiles an expression on first use, so that a run with no text does not pay for it.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// Lines turns text into clean lines. It returns nil once ctx has ended.
func Lines(ctx context.Context, text string) []Line {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\r\n", "\n"), " ")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	lines := make([]Line, 0, strings.Count(text, "\n")+1)
	var previous Line
	var fenced, inAnsibleList bool
	number := 0
	for raw := range strings.SplitSeq(text, "\n") {
		if ctx.Err() != nil {
			return nil
		}
		number++
		if inAnsibleList {
			raw, inAnsibleList = ansibleElement(raw)
		} else {
			inAnsibleList = strings.HasSuffix(raw, `_lines": [`) || strings.HasSuffix(raw, `"msg": [`)
		}
		for _, part := range splitAtEncodedBreaks(raw, fenced) {
			l := cleanLine(part, previous)
			if l.Fence {
				fenced = !fenced
			}
			l.First, l.Last = number, number
			l.Fenced = fenced && !l.Fence
			lines = append(lines, l)
			previous = l
		}
	}
	return lines
}

// ansibleElement reads one element of the list in which Ansible prints a command's output. It is false at the list's end.
func ansibleElement(raw string) (text string, inList bool) {
	if json.Unmarshal([]byte(strings.TrimSuffix(strings.TrimSpace(raw), ",")), &text) != nil {
		return raw, false
	}
	return text, true
}

var (
	breakTag = Pattern(`<br ?/?>`)
	// jiraOpening is Jira's fence with output right after it.
	jiraOpening = Pattern(`(\{(?:code|noformat)(?::[^}]*)?\})(?:apiVersion:|kind:|Name:|NAME|\$ |[{\[])`)
	// unescape makes an escaped line break of the JSON around an output, too.
	unescape = strings.NewReplacer(
		`\"`, `"`, `\t`, "\t",
		`"Name:`, `\nName:`, `"NAME`, `\nNAME`, `"LAST SEEN`, `\nLAST SEEN`, `", "`, `\n`, `"}`, `\n`,
	)
)

// splitAtEncodedBreaks splits a line that holds several, with its line breaks written as markup or escapes.
func splitAtEncodedBreaks(raw string, fenced bool) []string {
	// A single tag between two words is what a message is about.
	if n := strings.Count(raw, "<br"); n > 1 || (n == 1 && !strings.Contains(raw, " <br")) {
		return breakTag().Split(raw, -1)
	}
	if containsAny(raw, `\nNamespace:`, `\nEvents:`, `AGE\n`, `GATES\n`) {
		return strings.Split(unescape.Replace(raw), `\n`)
	}
	if !containsAny(raw, "{code", "{noformat") {
		return []string{raw}
	}
	if m := jiraOpening().FindStringSubmatchIndex(raw); m != nil && !fenced {
		return append([]string{raw[:m[2]], raw[m[2]:m[3]]}, splitAtEncodedBreaks(raw[m[3]:], true)...)
	}
	for _, fence := range []string{"{code}", "{noformat}"} {
		if before, after, found := strings.Cut(raw, fence); found && fenced && strings.TrimSpace(before) != "" {
			return []string{before, fence, after}
		}
	}
	return []string{raw}
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// cleanLine removes the layers from the outside in.
func cleanLine(raw string, previous Line) (l Line) {
	raw = withoutLineNumber(raw)
	raw = plainCharacters(raw)
	if !endsInOpenAngle(previous.Text) {
		raw = withoutQuoteMarks(raw)
	}
	raw, l.Stamp = cutStamp(raw)
	if isFence(raw) {
		return Line{Fence: true, HTML: previous.HTML}
	}
	raw = withoutFrame(raw)
	l.Width = utf8.RuneCountInString(raw)
	l.HTML = previous.HTML || beginsHTML(raw)

	marked := strings.TrimSpace(raw)
	raw = withoutMarkdown(withoutTags(raw, l.HTML))
	l.Text = strings.TrimSpace(raw)
	l.Indent = indentOf(raw)
	if l.Text != marked {
		l.Marked = withoutOuterMarks(marked)
	}
	return l
}

func indentOf(raw string) int { return len(raw) - len(strings.TrimLeft(raw, " ")) }
