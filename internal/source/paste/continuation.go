package paste

import (
	"strings"

	"github.com/whystuck/whystuck/internal/kube/message"
)

var (
	// continuationWords begin the further lines of components' messages.
	continuationWords = pattern(`^(?:Mounting (?:command|arguments):|Output:|Violations details|Requested by user|Error:|Failed |` +
		`RequestId|Status(?:Code)?[:=]|preemption:|resource \w+/|[A-Z]\w+(?:Error|Exception)\b)`)
	errorLink = pattern(`\b(?:[Ff]ailed|error)\b[^:]*: `)
)

// withContinuations returns a message with the lines that continue it, and moves on to the last of those.
func (s *scanner) withContinuations(text string, first line) string {
	const maxLines = 60
	for _, next := range s.ahead(maxLines) {
		if !continues(text, first, next) {
			break
		}
		text += separator(text, next.Text, " ") + next.Text
		s.at++
	}
	return strings.TrimRight(strings.TrimSpace(text), "`")
}

// continues is true if the next line is more of a message that began on the first.
func continues(text string, first, next line) bool {
	inQuotes := strings.Count(text, `"`)%2 == 1
	switch {
	case strings.Trim(next.Text, "[]{},") == "":
		return false
	case continuationWords().MatchString(next.Text):
		return true
	case beginsRecord(next):
		return false
	case next.Indent > first.Indent+1, inQuotes && !isProse(next.Text):
		return true
	case endsInsideOutput(text):
		return !isCapitalized(next.Text) || !isProse(next.Text)
	}
	isHeading := strings.HasSuffix(next.Text, ":") && len(next.Text) < 40
	if isHeading || isProse(next.Text) || yamlStart().MatchString(next.Text) {
		return false
	}
	if strings.HasSuffix(text, ",") || strings.HasSuffix(text, ":") {
		return true
	}
	return !strings.HasSuffix(text, ".") && (!isCapitalized(next.Text) || isRestOfError(next.Text))
}

// endsInsideOutput is true of a message that stops inside the brackets around a program's output.
func endsInsideOutput(text string) bool {
	_, output, _ := strings.Cut(text, "output:(")
	return output != "" && !strings.HasSuffix(output, "...") && strings.Count(output, "(") >= strings.Count(output, ")")
}

// isRestOfError is true of a piece of a chain of errors that is no component's message by itself. One link may be a person's note.
func isRestOfError(text string) bool {
	text = head(text, 300)
	if len(errorLink().FindAllStringIndex(text, 2)) < 2 {
		return false
	}
	_, standsAlone := message.Recognise(text)
	return !standsAlone
}
