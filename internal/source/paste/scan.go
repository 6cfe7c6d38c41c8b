package paste

import (
	"context"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// scanner reads one text from top to bottom.
type scanner struct {
	*Reader
	file  string
	lines []line
	// at is the line being read. A step that reads several leaves it on the last.
	at int

	// command is the last one seen, and printed counts the lines since that were read as its output.
	command *command
	printed int

	// At most one of these is open.
	description *description
	table       *table
	log         *pastedLog
	// pausedLog is the log above a blank line, which may go on below it.
	pausedLog *pastedLog
	// eventBlock is the run of events being read.
	eventBlock []*event
	// dashboardColumns are those of the web page's list of events that is being read.
	dashboardColumns []string

	// ignored is the run of lines that no step has read.
	ignored []line

	// layouts keeps the compiled layout of each header.
	layouts map[string]*layout
	// reclaiming is the kubelet's last message about why it has to evict.
	reclaiming string
	logged     []loggedEvent
	// These are where the last block ends that was not what it looked like. They keep reading linear.
	noYAMLBefore, noAuditBefore, noStreamBefore int

	spans      []Span
	recognised bool
}

// What lines are read as. The user sees these with --verbose.
const (
	asCommand      = "a command"
	asTime         = "the time"
	asAnswer       = "kubectl's answer"
	asDescription  = "describe output"
	asEvents       = "events"
	asFields       = "chosen fields"
	asYAML         = "YAML"
	asJSON         = "JSON"
	asAudit        = "an audit log"
	asLog          = "a container's log"
	asComponentLog = "a component's log"
	asMessage      = "a message"
	asRefusal      = "a refusal"
)

// A step tries to read the current line. It returns what it has read it as, or nothing to leave it to the next step.
type step func(*scanner, line) string

// steps are tried in order, the most distinctive forms first. To read a new form of output, add a step.
var steps = []step{
	(*scanner).autoscalerStatus,
	(*scanner).readAddOnDescription,
	(*scanner).readFreeTextInDescription,
	(*scanner).readCommand,
	(*scanner).readAuditEntry,
	(*scanner).readDate,
	(*scanner).readDashboard,
	(*scanner).readEventHeader,
	(*scanner).readEventRow,
	(*scanner).readHeader,
	(*scanner).readRow,
	(*scanner).readAnswer,
	(*scanner).readProjection,
	(*scanner).readStructured,
	(*scanner).readDescription,
	(*scanner).readHeadlessRow,
	(*scanner).readMessage,
	(*scanner).readUnsupportedField,
	(*scanner).readHeadlessUnsupportedRow,
	(*scanner).readLogLine,
	(*scanner).readOutcome,
	(*scanner).unreadable,
}

func (s *scanner) run(ctx context.Context) {
	for ; s.at < len(s.lines) && ctx.Err() == nil; s.at++ {
		switch l := s.lines[s.at]; {
		case l.Blank():
			s.closeIgnored()
			s.pauseLog(l)
			s.interruptTable()
		case isEllipsis(l.Text):
			s.markCut()
			s.interruptTable()
		default:
			s.readLine(l)
		}
	}
	s.closeIgnored()
	s.closeAll()
	s.dateLoggedEvents()
}

func (s *scanner) readLine(l line) {
	var as string
	for _, read := range steps {
		as = read(s, l)
		if as != "" {
			break
		}
	}
	if as == "" {
		s.ignore(l)
	} else {
		s.closeIgnored()
	}
	if as != "" && as != asCommand {
		s.printed++
		s.recognised = s.recognised || (as != asLog && as != asTime)
	}

	last := s.lines[s.at].Last
	if n := len(s.spans); n > 0 && s.spans[n-1].As == as {
		s.spans[n-1].Last = last
	} else {
		s.spans = append(s.spans, Span{File: s.file, First: l.First, Last: last, As: as})
	}
}

// ignore handles a line that no step has read, which ends a table or a list of events.
func (s *scanner) ignore(l line) {
	// A row that could not be read leaves its list incomplete.
	if s.table != nil && rowLike().MatchString(l.Text) {
		s.markCut()
	}
	s.table = nil
	s.closeEventBlock()
	s.notePodName(l.Text)
	if !logPrefix().MatchString(l.Text) && !isSentence(l.Text) {
		s.ignored = append(s.ignored, l)
	}
}

// notePodName keeps a pod's name from a short line, such as the title of a card on a web page.
func (s *scanner) notePodName(text string) {
	isShort := len(text) < 160 && len(strings.Fields(text)) <= 4
	if !isShort || strings.Count(text, "-") < 2 || isProse(text) {
		return
	}
	if name := message.PodNamed(text); name != "" {
		s.podNames = append(s.podNames, podName{name, s.place()})
	}
}

func (s *scanner) place() place { return place{s.file, s.lines[s.at].First, s.order + s.at + 1} }

// indexOf returns the index in s.lines of a place in this text.
func (s *scanner) indexOf(p place) int { return p.order - s.order - 1 }

// ahead returns up to n lines that follow the current one.
func (s *scanner) ahead(n int) []line { return s.lines[s.at+1 : min(s.at+1+n, len(s.lines))] }

// following returns the next line that is not blank, if that is near.
func (s *scanner) following() line {
	for _, l := range s.ahead(3) {
		if !l.Blank() {
			return l
		}
	}
	return line{}
}

func (s *scanner) afterBlank() bool { return s.at > 0 && s.lines[s.at-1].Blank() }

// lastReadAs returns what the line before the current one was read as.
func (s *scanner) lastReadAs() string {
	if len(s.spans) == 0 {
		return ""
	}
	return s.spans[len(s.spans)-1].As
}

// markCut notes that something is missing here, so that what is open is not taken for complete.
func (s *scanner) markCut() {
	if s.description != nil {
		s.description.markCut()
	}
	if s.table != nil && s.table.listing != noListing {
		s.listings[s.table.listing].coverage = snapshot.Unread
	}
}

func (s *scanner) closeAll() {
	s.closeEventBlock()
	s.closeDescription()
	s.table = nil
	s.log = nil
	s.pausedLog = nil
}

// see records an object that stands under a command.
func (s *scanner) see(parsed *parsedObject, c *command) {
	parsed.context = c.context
	if resource := typeOf(parsed.object); resource != nil && c.asksFor(resource) {
		parsed.inCurrentNamespace = c.inCurrentNamespace()
		if resource.Namespaced && parsed.object.GetNamespace() == "" {
			parsed.object.SetNamespace(c.namespace)
		}
	}
	s.objects = append(s.objects, parsed)
}

// addListing records that a command has listed a kind, and returns the index in s.listings.
func (s *scanner) addListing(kind string, c *command, coverage snapshot.Coverage) int {
	s.listings = append(s.listings, listing{
		kind: kind, namespace: c.namespace, all: c.allNamespaces, inCurrentNamespace: c.inCurrentNamespace(), coverage: coverage,
	})
	return len(s.listings) - 1
}

func (s *scanner) readCommand(l line) string {
	c := parseCommand(l.Text)
	if c == nil || s.isPartOfLog(c) {
		return ""
	}
	// A namespace that was blanked out as #### looks like a prompt.
	if c.verb == "" && s.table != nil && podCells().MatchString(l.Text) {
		return ""
	}
	s.closeAll()
	s.command = c
	s.printed = 0
	if !c.mentioned {
		s.supersedeFailures()
	}
	hasOutput := !c.mentioned || strings.HasSuffix(l.Text, ":")
	if c.verb == "logs" && len(c.names) == 1 && hasOutput {
		s.beginLog(c, l)
	}
	return asCommand
}

// show notes that the text shows those fields of the object.
func (p *parsedObject) show(fields snapshot.Field) { p.unknown &^= fields }

// showIf is show for fields that the text may lack.
func (p *parsedObject) showIf(shown bool, fields snapshot.Field) {
	if shown {
		p.show(fields)
	}
}
