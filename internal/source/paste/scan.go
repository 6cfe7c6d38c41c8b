package paste

import (
	"context"
	"slices"
	"strings"
	"time"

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
	// block is the run of events being read.
	block   []*event
	layouts map[string]*layout
	// eventColumns are those of the dashboard's list of events that is being read.
	eventColumns []string
	// reclaiming is the kubelet's last word on why it has to evict.
	reclaiming string
	logged     []loggedEvent

	spans      []Span
	recognised bool
	// noYAMLBefore is where a block that turned out not to be evidence ends, and noAuditBefore one that is no audit entry.
	noYAMLBefore, noAuditBefore int
}

// table is a table whose header has been read.
type table struct {
	*layout
	kind    string
	listing int
	// created has the age of each object so far, and interrupted is true once lines were left out or blank.
	created     map[identity]time.Time
	interrupted bool
}

func (s *scanner) run(ctx context.Context) {
	steps := []func(line) string{s.autoscalerStatus, s.describedAddOn, s.insideDescription, s.commandLine, s.audited, s.clockLine, s.dashboard, s.eventRow, s.header, s.row, s.answer, s.projected, s.structured, s.described, s.headlessRow, s.standalone, s.logLine, s.unreadable}
	for ; s.at < len(s.lines) && ctx.Err() == nil; s.at++ {
		l, as := s.lines[s.at], ""
		if l.Blank() {
			s.gap(l)
			s.interruptTable()
			continue
		}
		if isEllipsis(l.Text) {
			s.markCut()
			s.interruptTable()
			continue
		}
		for _, step := range steps {
			if as = step(l); as != "" {
				break
			}
		}
		// A row that could not be read leaves its list incomplete.
		if as == "" && s.table != nil && rowLike().MatchString(l.Text) {
			s.markCut()
		}
		s.note(l.First, s.lines[s.at].Last, as)
	}
	s.closeAll()
	s.dateLogs()
}

const asCommand = "a command"

func (s *scanner) note(first, last int, as string) {
	switch as {
	case "":
		s.table = nil
		s.closeBlock()
		s.hint()
	case asCommand:
	default:
		s.printed++
		s.recognised = s.recognised || (as != asLog && as != "the time")
	}
	if n := len(s.spans); n > 0 && s.spans[n-1].As == as {
		s.spans[n-1].Last = last
	} else {
		s.spans = append(s.spans, Span{File: s.file, First: first, Last: last, As: as})
	}
}

// hint notes a pod's name on a short line that is otherwise not understood, such as the title of a card on a web page.
func (s *scanner) hint() {
	if text := s.lines[s.at].Text; len(text) < 160 && strings.Count(text, "-") >= 2 && len(strings.Fields(text)) <= 4 && !isProse(text) {
		if name := message.PodNamed(text); name != "" {
			s.podNames = append(s.podNames, podName{name, s.place()})
		}
	}
}

func (s *scanner) place() place { return place{s.file, s.lines[s.at].First, s.order + s.at + 1} }

// following returns the next line that is not blank.
func (s *scanner) following() line {
	for _, l := range s.lines[s.at+1 : min(s.at+4, len(s.lines))] {
		if !l.Blank() {
			return l
		}
	}
	return line{}
}

func (s *scanner) interruptTable() {
	if s.table != nil {
		s.table.interrupted = true
	}
}

func (s *scanner) markCut() {
	if s.description != nil {
		s.description.markCut()
	}
	if s.table != nil && s.table.listing >= 0 {
		s.listings[s.table.listing].coverage = snapshot.Unread
	}
}

func (s *scanner) closeBlock() {
	if len(s.block) > 0 {
		s.eventBlocks, s.block = append(s.eventBlocks, s.block), nil
	}
}

func (s *scanner) closeDescription() {
	d := s.description
	if s.description = nil; d == nil {
		return
	}
	sightings := d.sightings()
	s.noteUnsupportedDescription(d)
	if len(sightings) == 0 && len(d.events) > 0 {
		s.eventBlocks = append(s.eventBlocks, d.events)
	}
	for _, seen := range sightings {
		s.see(seen, d.command)
	}
	if kind := d.kind(); d.command.listsAll(kind) && len(sightings) > 0 {
		s.list(kind, d.command, snapshot.Listed)
	}
}

func (s *scanner) closeAll() {
	s.closeBlock()
	s.closeDescription()
	s.table, s.log, s.pausedLog = nil, nil, nil
}

func inContext(c *command) bool {
	return c.verb != "" && c.namespace == "" && !c.allNamespaces && !c.mentioned
}

// see records an object that stands under a command.
func (s *scanner) see(seen *parsedObject, c *command) {
	r := typeOf(seen.object)
	asked := r != nil && (len(c.kinds) == 0 || r == c.addOn() || slices.Contains(c.kinds, r.Name) || (r.Kind == snapshot.EndpointSlices && slices.Contains(c.kinds, "Endpoints")))
	if seen.inCurrentNamespace = asked && inContext(c); asked && r.Namespaced && seen.object.GetNamespace() == "" {
		seen.object.SetNamespace(c.namespace)
	}
	s.objects = append(s.objects, seen)
}

func (s *scanner) list(kind string, c *command, coverage snapshot.Coverage) int {
	s.listings = append(s.listings, listing{kind: kind, namespace: c.namespace, all: c.allNamespaces, inCurrentNamespace: inContext(c), coverage: coverage})
	return len(s.listings) - 1
}

func (s *scanner) commandLine(l line) string {
	c := parseCommand(l.Text)
	// In a log, only a prompt tells a command from a program that mentions one.
	if c == nil || (s.log != nil && len(s.log.Lines) > 0 && c.mentioned) || s.printedByProgram(c) {
		return ""
	}
	// A namespace that was blanked out as #### looks like a prompt.
	if c.verb == "" && s.table != nil && podCells().MatchString(l.Text) {
		return ""
	}
	s.closeAll()
	if s.command, s.printed = c, 0; c.verb == "logs" && len(c.names) == 1 && (!c.mentioned || strings.HasSuffix(l.Text, ":")) {
		s.beginLog(c, l)
	}
	return asCommand
}

const asDescription = "describe output"

// insideDescription passes over the user's own text in a description, before anything else can be made of it.
func (s *scanner) insideDescription(l line) string {
	if d := s.description; d != nil && d.inside(l) && d.indent >= 0 && (d.openKey != "Data" || l.Indent > 0) {
		if _, isEvent := parseEvent(l.Text); !isEvent && d.take(l, s.following()) {
			return asDescription
		}
	}
	return ""
}

func (s *scanner) described(l line) string {
	if s.log != nil && !strings.HasPrefix(l.Text, "Name: ") {
		return ""
	}
	if d := s.description; d != nil && d.ends(l) {
		s.closeDescription()
	}
	if s.description == nil {
		namesObject := strings.HasPrefix(l.Text, "Name:") && strings.HasPrefix(s.following().Text, "Namespace:")
		if (!opens(l.Text, s.command) && !namesObject) || !s.plausible(l) {
			return ""
		}
		s.closeAll()
		s.description = newDescription(s.place(), l, s.command)
	}
	if !s.description.take(l, s.following()) {
		return ""
	}
	return asDescription
}

// plausible is true if a line that could open a description is followed by more of one. Forms and prose have "Name:" and "Status:" too.
func (s *scanner) plausible(l line) bool {
	next := s.following()
	key, _, isField := cutField(next.Text)
	_, isEvent := parseEvent(next.Text)
	switch own, _, _ := cutField(l.Text); own {
	case "Name", "Status", "Reason":
		return (isField && knownKey(key)) || s.command.verb == "describe" || isEllipsis(next.Text)
	case "Conditions":
		return conditionLine().MatchString(next.Text)
	case "Containers", "Init Containers":
		return isField
	case "Events":
		return isEvent || eventHeader().MatchString(next.Text) || s.command.verb == "describe"
	}
	return true
}
