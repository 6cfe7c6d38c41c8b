package paste

import (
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

// HasLog is true if the text of that name had a container's log.
func (r *Reader) HasLog(name string) bool {
	for _, log := range slices.Backward(r.logs) {
		if log.file != name {
			break
		}
		if len(log.Lines) > 0 {
			return true
		}
	}
	return false
}

func (s *scanner) beginLog(c *command, l line) {
	s.log = &pastedLog{Log: snapshot.Log{Namespace: c.namespace, Pod: c.names[0], Container: c.container, Previous: c.previous}, place: s.place(), html: l.HTML}
	if c.kind() != "Pod" {
		s.log.workload, s.log.Pod = s.log.Pod, ""
	}
	s.logs = append(s.logs, s.log)
}

// gap handles a blank line or a fence. Outside a code block, only what follows a blank line tells whether a log goes on.
func (s *scanner) gap(l line) {
	switch {
	case l.Fence:
		if s.pausedLog = nil; s.log != nil && len(s.log.Lines) > 0 {
			s.log = nil
		}
	case s.log != nil && len(s.log.Lines) > 0 && !l.Fenced:
		s.log, s.pausedLog = nil, s.log
	}
}

// printedByProgram is true of a line in a log that only looks like another program's command: "$ node app.js", "# comment", "50% done".
func (s *scanner) printedByProgram(c *command) bool {
	log := s.log
	if log == nil {
		log = s.pausedLog
	}
	if log == nil || c.verb != "" || c.prompt == "" {
		return false
	}
	if n := len(log.Lines); n > 0 && strings.HasPrefix(log.Lines[n-1], "yarn run v") {
		return true
	}
	if s.command.prompt == "" {
		return c.prompt != "$" && len(c.prompt) < 6
	}
	return c.prompt != s.command.prompt && len(c.prompt) < 6
}

var (
	firstPerson = pattern(`(?i)(?:^|\s)(?:i|i'm|i've|my|we|we're|we've|our|me|thanks|thank|anyone|someone|any ideas?)(?:[\s,.!:]|$)|\?$`)
	// programOutput is how a program begins a line, or a mark that a person's sentence does not have.
	programOutput = pattern(`^(?:\[|\W*(?:[\w.$]*(?:Error|Exception)|(?i:error|fatal|panic|warn(?:ing)?|traceback|caused by|usage|hint|detail)) ?[:(\[]|[A-Z]{4,}\b|npm |goroutine \d)|[={}]|\w\(|\.\w+:\d`)
	plainSentence = pattern(`^[A-Z#*][^:=/\\]* [^:=/\\]*[.!]$|^[A-Z#*].*:$`)
	lastWords     = pattern(`^(?:Description|Action|Stack trace|Original exception was|Require stack):$|^(?:During handling of the above|The above exception was)`)
)

// logGoesOn is true if the paragraph that begins at this line is more of the log above it, and not a person's note.
func (s *scanner) logGoesOn(l line) bool {
	switch {
	case logPrefix().MatchString(l.Text), lastWords().MatchString(l.Text):
		return true
	case firstPerson().MatchString(l.Text[:min(len(l.Text), 300)]) && !programOutput().MatchString(phraseStart(l.Text)):
		return false
	case l.Indent > 0, programOutput().MatchString(l.Text[:min(len(l.Text), 300)]) && !strings.HasSuffix(l.Text, ":"), s.endsAtPrompt():
		return true
	case strings.HasSuffix(l.Text, ":"):
		// It introduces something else, unless that is indented below it, as a program's details are.
		return !isProse(l.Text) && s.following().Indent > l.Indent
	case isProse(l.Text), plainSentence().MatchString(l.Text):
		return s.afterHeading() || (message.Complains(l.Text) && !isProse(l.Text))
	}
	return true
}

// phraseStart returns the first words of a line.
func phraseStart(text string) string { return text[:min(len(text), 16)] }

// afterHeading is true if the log's last line announces more.
func (s *scanner) afterHeading() bool {
	return strings.HasSuffix(s.pausedLog.Lines[len(s.pausedLog.Lines)-1], ":")
}

// endsAtPrompt is true if the shell's next prompt follows the paragraph directly, as it does in a terminal.
func (s *scanner) endsAtPrompt() bool {
	for _, l := range s.lines[s.at+1 : min(s.at+snapshot.LogLines, len(s.lines))] {
		if l.Blank() {
			break
		}
		if c := parseCommand(l.Text); c != nil {
			return c.prompt != "" && !strings.HasSuffix(s.lines[s.at].Text, ":") && !isProse(s.lines[s.at].Text)
		}
	}
	return false
}

const asLog = "a container's log"

func (s *scanner) logLine(l line) string {
	switch {
	case s.pausedLog != nil:
		goesOn := s.logGoesOn(l)
		if goesOn {
			s.log = s.pausedLog
		}
		if s.pausedLog = nil; !goesOn {
			return ""
		}
	case s.log == nil:
		return ""
	case !l.Fenced && !logPrefix().MatchString(l.Text) && s.isNote(l):
		s.log = nil
		return ""
	}
	if len(s.log.Lines) == 0 {
		s.log.place = s.place()
	}
	text := l.Text
	if !s.log.html || l.Fenced {
		text = l.Literal()
	}
	s.log.Append(strings.Repeat(" ", min(1, max(0, l.Indent-s.lines[s.log.order-s.order-1].Indent))) + text)
	return asLog
}

// isNote is true of a person's sentence in place of a log, or of a question right below one.
func (s *scanner) isNote(l line) bool {
	if len(s.log.Lines) > 0 {
		return strings.HasSuffix(l.Text, "?") && !programOutput().MatchString(phraseStart(l.Text))
	}
	return s.lines[s.at-1].Blank() && isProse(l.Text) && !programOutput().MatchString(phraseStart(l.Text))
}
