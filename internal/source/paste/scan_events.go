package paste

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
)

var eventHeader = pattern(`(?i)^(?:(?:NAMESPACE|LAST ?SEEN|FIRST ?SEEN|COUNT|TYPE|REASON|AGE|FROM|` +
	`OBJECT|SUBOBJECT(?:PATH)?|SOURCE|KIND|NAME|MESSAGE)(?: +|$)){4,}$`)

// readEventHeader reads the header of a list of events, and the line of dashes below any header.
func (s *scanner) readEventHeader(l line) string {
	if isUnderline(l.Text) {
		if s.description != nil || s.table != nil || s.lastReadAs() == asEvents {
			return s.lastReadAs()
		}
		return ""
	}
	hasType := strings.Contains(l.Text, "TYPE") || strings.Contains(l.Text, "Type")
	// Columns that were chosen can be in any order, so they are read as a table.
	isCustom := strings.HasPrefix(s.command.output, "custom-columns") && strings.HasSuffix(l.Text, "MESSAGE")
	if !hasType || isCustom || !eventHeader().MatchString(l.Text) {
		return ""
	}
	s.table = nil
	s.closeEventBlock()
	// Only describe prints its titles in mixed case.
	if !strings.Contains(l.Text, "Message") {
		s.closeDescription()
	}
	return asEvents
}

func (s *scanner) readEventRow(l line) string {
	if s.table != nil && s.table.kind == "Event" {
		return ""
	}
	parsed, ok := parseEvent(l.Text)
	if !ok {
		return ""
	}
	e := &event{Event: parsed, place: s.place(), namesObject: parsed.InvolvedObject.Name != ""}
	e.Message = s.withContinuations(e.Message, l)
	s.addEvent(s.unwrapOperatorEvent(e))
	return asEvents
}

// isComponentReason is true of a reason that one of Kubernetes' own components gives its events.
func isComponentReason(reason string) bool {
	return message.InvolvedKind(reason) != "" || reason == "FailedCreate"
}

// unwrapOperatorEvent reads an operator's event that quotes the scheduler, and returns the scheduler's event in its place.
// One that quotes the API server is recorded as a rejection.
func (s *scanner) unwrapOperatorEvent(e *event) *event {
	isOperators := !isComponentReason(e.Reason) && !isBuiltIn(e.InvolvedObject.Kind)
	if e.Type != corev1.EventTypeWarning || !isOperators || s.queued(e) {
		return e
	}
	said, _ := message.Recognise(e.Message)
	quoted := &event{Event: e.DeepCopy(), place: e.place, messageOnly: true}
	quoted.Message = said.Message
	quoted.InvolvedObject = corev1.ObjectReference{Kind: said.Kind, Name: said.Name}
	switch said.Reason {
	case "FailedScheduling":
		quoted.Reason = said.Reason
		return quoted
	case message.Rejected, "FailedCreate":
		quoted.Reason = message.Rejected
		if s.description != nil {
			quoted.Namespace = s.description.top.get("Namespace")
		}
		if e.namesObject {
			quoted.InvolvedObject = e.InvolvedObject
		}
		s.addRejection(quoted, e.Message)
	}
	return e
}

func (s *scanner) addEvent(e *event) {
	if d := s.description; d != nil && d.owns(e) {
		d.events = append(d.events, e)
		d.section = inEvents
		return
	}
	c := s.command
	if c.printsObjects() || c.verb == "events" || c.verb == "drain" {
		c.fillSubject(e)
	}
	if e.namesObject && len(s.eventBlock) == 0 && c.listsAllEvents() {
		s.addListing("Event", c, snapshot.Listed)
	}
	s.eventBlock = append(s.eventBlock, e)
}

func (d *description) owns(e *event) bool {
	if e.namesObject || e.messageOnly {
		return false
	}
	return d.section == inEvents || canBeAbout(d.kind(), e.Reason)
}

// fillSubject gives an event the namespace, the object and the node that its command asked about.
func (c *command) fillSubject(e *event) {
	e.inCurrentNamespace = c.inCurrentNamespace()
	e.Namespace = cmp.Or(e.Namespace, c.namespace)
	if c.verb == "drain" {
		e.Source.Host = c.nameOf("Node")
	}
	about := &e.InvolvedObject
	if about.Name != "" || c.kind() == "Event" || e.Reason == message.Eviction {
		return
	}
	if canBeAbout(c.kind(), e.Reason) {
		about.Kind = cmp.Or(c.kind(), about.Kind)
		about.Name = c.nameOf("")
	}
}

func (c *command) listsAllEvents() bool {
	if c.verb == "events" {
		return len(c.names) == 0 && !c.narrowed
	}
	return c.listsAll("Event")
}

func (s *scanner) closeEventBlock() {
	if len(s.eventBlock) > 0 {
		s.eventBlocks = append(s.eventBlocks, s.eventBlock)
		s.eventBlock = nil
	}
}

// canBeAbout is true unless events with that reason are never about that kind.
func canBeAbout(kind, reason string) bool {
	if reason == "FailedCreate" {
		return kind != "Pod" && kind != "Node" && kind != "PersistentVolumeClaim"
	}
	only := message.InvolvedKind(reason)
	return kind == "" || only == "" || only == kind
}
