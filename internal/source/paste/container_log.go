package paste

import (
	"cmp"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// pastedLog is the output of `kubectl logs`.
type pastedLog struct {
	snapshot.Log
	place
	// workload is set in place of the pod if the command named that.
	workload string
	// html is true if it stands in a web page's source, so that its tags are not the program's.
	html bool
	// ofComponent is true if it has a message of a cluster's component, which is evidence whichever pod wrote it.
	ofComponent bool
}

func (l *pastedLog) hasLines() bool { return l != nil && len(l.Lines) > 0 }

func (l *pastedLog) lastLine() string {
	if !l.hasLines() {
		return ""
	}
	return l.Lines[len(l.Lines)-1]
}

// hasFailed is true if the log has reported something worse than a warning.
func (l *pastedLog) hasFailed() bool {
	return slices.ContainsFunc(l.Lines, func(text string) bool {
		return message.Complains(text) && !warningLevel().MatchString(head(text, 60))
	})
}

// HasLog is true if the text of that name had a container's log.
func (r *Reader) HasLog(name string) bool {
	for _, log := range slices.Backward(r.logs) {
		if log.file != name {
			break
		}
		if log.hasLines() {
			return true
		}
	}
	return false
}

func (s *scanner) beginLog(c *command, l line) {
	s.log = &pastedLog{
		Log:   snapshot.Log{Namespace: c.namespace, Container: c.container, Previous: c.previous},
		place: s.place(),
		html:  l.HTML,
	}
	if c.kind() == "Pod" {
		s.log.Pod = c.names[0]
	} else {
		s.log.workload = c.names[0]
	}
	s.logs = append(s.logs, s.log)
}

// pauseLog handles a blank line or a fence. Outside a code block, only what follows a blank line tells whether a log goes on.
func (s *scanner) pauseLog(l line) {
	if l.Fence {
		s.pausedLog = nil
	}
	if !s.log.hasLines() || l.Fenced {
		return
	}
	if !l.Fence {
		s.pausedLog = s.log
	}
	s.log = nil
}

// isPartOfLog is true of a line in a log that only looks like a command: "$ node app.js", "# comment", "50% done".
func (s *scanner) isPartOfLog(c *command) bool {
	// In a log, only a prompt tells a command from a program that mentions one.
	if c.mentioned && s.log.hasLines() {
		return true
	}
	log := cmp.Or(s.log, s.pausedLog)
	if log == nil || c.verb != "" || c.prompt == "" {
		return false
	}
	if strings.HasPrefix(log.lastLine(), "yarn run v") {
		return true
	}
	const unmistakablePrompt = 6
	return len(c.prompt) < unmistakablePrompt && c.prompt != cmp.Or(s.command.prompt, "$")
}

func (s *scanner) readLogLine(l line) string {
	if s.pausedLog != nil {
		if s.logGoesOn(l) {
			s.log = s.pausedLog
		}
		s.pausedLog = nil
	} else if s.log != nil && s.isNote(l) {
		s.log = nil
	}
	if s.log == nil {
		return ""
	}
	if !s.log.hasLines() {
		s.log.place = s.place()
	}
	text := l.Literal()
	if s.log.html && !l.Fenced {
		text = l.Text
	}
	// One space is enough to tell the frames of a stack trace.
	if l.Indent > s.lines[s.indexOf(s.log.place)].Indent {
		text = " " + text
	}
	s.log.Append(text)
	return asLog
}

var (
	firstPerson = pattern(`(?i)(?:^|\s)(?:i|i'm|i've|my|we|we're|we've|our|me|thanks|thank|anyone|someone|any ideas?)(?:[\s,.!:]|$)|\?$`)
	// author is a word that no program uses of itself. Some do say "we" and "thank you".
	author       = pattern(`(?i)(?:^|\s)(?:i|i'm|i've|my|me|anyone|someone|any ideas?)(?:[\s,.!:]|$)|\?$`)
	secondPerson = pattern(`^(?:Your?|Please) `)
	warningLevel = pattern(`(?i)\bwarn(?:ing)?\b`)
	// programOutput is how a program begins a line, or a mark that a person's sentence does not have.
	programOutput = pattern(`^(?:\[|\W*(?:[\w.$]*(?:Error|Exception)|` +
		`(?i:error|fatal|panic|warn(?:ing)?|traceback|caused by|usage|hint|detail)) ?[:(\[]|` +
		`[\w./-]+: (?:error|fatal): |[A-Z]{4,}\b|npm |goroutine \d)|[={}]|\w\(|\.\w+:\d`)
	plainSentence = pattern(`^[A-Z#*][^:=/\\]* [^:=/\\]*[.!]$|^[A-Z#*].*:$`)
	// programSentence is what well-known programs print that reads like a person's note.
	programSentence = pattern(`^(?:Description|Action|Stack trace|Original exception was|Require stack):$|` +
		`^(?:During handling of the above|The above exception was)|^We could not [^:]*: \S`)
)

func beginsLikeProgram(text string) bool { return programOutput().MatchString(head(text, 16)) }

func isFirstPerson(text string) bool {
	return firstPerson().MatchString(head(text, 300)) && !beginsLikeProgram(text)
}

// isNote is true of a person's sentence in place of a log, or of a question right below one.
func (s *scanner) isNote(l line) bool {
	if l.Fenced || logPrefix().MatchString(l.Text) {
		return false
	}
	if s.log.hasLines() {
		return strings.HasSuffix(l.Text, "?") && !beginsLikeProgram(l.Text)
	}
	return s.afterBlank() && isProse(l.Text) && !beginsLikeProgram(l.Text)
}

// logGoesOn is true if the paragraph that begins at this line is more of the paused log, and not a person's note.
func (s *scanner) logGoesOn(l line) bool {
	isHeading := strings.HasSuffix(l.Text, ":")
	switch {
	case logPrefix().MatchString(l.Text), programSentence().MatchString(l.Text):
		return true
	case isFirstPerson(l.Text):
		return !isHeading && !s.isByPerson(l.Text) && s.failureFollows()
	case l.Indent > 0:
		return true
	case isHeading:
		// It introduces something else, unless that is indented below it, as a program's details are.
		return !isProse(l.Text) && s.following().Indent > l.Indent
	case programOutput().MatchString(head(l.Text, 300)):
		return true
	case isProse(l.Text):
		isLastWordToUser := secondPerson().MatchString(l.Text) && s.promptFollows()
		return s.afterHeading() || (!s.pausedLog.hasFailed() && (isLastWordToUser || s.failureFollows()))
	case plainSentence().MatchString(l.Text):
		return s.afterHeading() || message.Complains(l.Text) || s.promptFollows() || s.failureFollows()
	}
	return true
}

// isByPerson is true of a sentence in the first person, except for a program's "we" on the way to its failure.
func (s *scanner) isByPerson(text string) bool {
	return isFirstPerson(text) && (author().MatchString(head(text, 300)) || s.pausedLog.hasFailed())
}

// afterHeading is true if the paused log's last line announces more.
func (s *scanner) afterHeading() bool { return strings.HasSuffix(s.pausedLog.lastLine(), ":") }

// promptFollows is true if the shell's next prompt follows the paragraph directly, as it does in a terminal.
func (s *scanner) promptFollows() bool {
	for _, l := range s.ahead(snapshot.LogLines - 1) {
		if l.Blank() {
			break
		}
		if c := parseCommand(l.Text); c != nil {
			return c.prompt != ""
		}
	}
	return false
}

// failureFollows is true if a program reports a failure further down, with nothing before it that a person or kubectl wrote.
func (s *scanner) failureFollows() bool {
	const reach = 40
	for _, l := range s.ahead(reach) {
		switch {
		case l.Fence:
			return false
		case l.Blank():
			continue
		case s.isByPerson(l.Text), beginsRecord(l) && !logPrefix().MatchString(l.Text):
			return false
		case plainSentence().MatchString(l.Text) && !beginsLikeProgram(l.Text):
			if strings.HasSuffix(l.Text, ":") {
				return false
			}
		case message.Complains(l.Text):
			return beginsLikeProgram(l.Text) || !isProse(l.Text)
		}
	}
	return false
}
