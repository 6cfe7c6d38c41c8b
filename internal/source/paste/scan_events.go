package paste

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const asEvents = "events"

func (s *scanner) eventRow(l line) string {
	if eventHeader().MatchString(l.Text) && (strings.Contains(l.Text, "TYPE") || strings.Contains(l.Text, "Type")) && !s.customEvents(l) {
		s.table = nil
		s.closeBlock()
		if !strings.Contains(l.Text, "Message") {
			s.closeDescription()
		}
		return asEvents
	}
	if underline(l.Text) && (s.description != nil || s.table != nil || (len(s.spans) > 0 && s.spans[len(s.spans)-1].As == asEvents)) {
		return s.spans[len(s.spans)-1].As
	}
	parsed, ok := parseEvent(l.Text)
	if !ok || (s.table != nil && s.table.kind == "Event") {
		return ""
	}
	e := &event{Event: parsed, place: s.place(), namesObject: parsed.InvolvedObject.Name != ""}
	e.Message = s.continued(e.Message, l)
	s.addEvent(s.relayed(e))
	return asEvents
}

// relayed turns an operator's event that quotes a component's message into the event which that would be.
func (s *scanner) relayed(e *event) *event {
	if e.Type != corev1.EventTypeWarning || message.InvolvedKind(e.Reason) != "" || e.Reason == "FailedCreate" || snapshot.ResourceFor("", e.InvolvedObject.Kind) != nil || s.queued(e) {
		return e
	}
	said, found := message.Recognise(e.Message)
	if !found || (said.Reason != message.Rejected && said.Reason != "FailedCreate" && said.Reason != "FailedScheduling") {
		return e
	}
	quoted := &event{Event: e.DeepCopy(), place: e.place, messageOnly: true}
	quoted.Reason, quoted.Message, quoted.InvolvedObject = said.Reason, said.Message, corev1.ObjectReference{Kind: said.Kind, Name: said.Name}
	if said.Reason == "FailedScheduling" {
		return quoted
	}
	if d := s.description; d != nil {
		quoted.Namespace = d.top.get("Namespace")
	}
	if quoted.Reason = message.Rejected; e.namesObject {
		quoted.InvolvedObject = e.InvolvedObject
	}
	s.reject(quoted, e.Message)
	return e
}

// customEvents is true of a header whose columns were chosen, and so can be in any order.
func (s *scanner) customEvents(l line) bool {
	return strings.HasPrefix(s.command.output, "custom-columns") && strings.HasSuffix(l.Text, "MESSAGE")
}

// continued returns a message with the lines that continue it.
func (s *scanner) continued(text string, first line) string {
	const most = 60
	for n := 0; n < most && s.at+1 < len(s.lines) && continues(text, first, s.lines[s.at+1]); n++ {
		s.at++
		text += seam(text, s.lines[s.at].Text, " ") + s.lines[s.at].Text
	}
	return strings.TrimRight(strings.TrimSpace(text), "`")
}

func (s *scanner) addEvent(e *event) {
	d, c := s.description, s.command
	if d != nil && !e.namesObject && !e.messageOnly && (d.section == inEvents || canBeAbout(d.kind(), e.Reason)) {
		d.events, d.section = append(d.events, e), inEvents
		return
	}
	about := &e.InvolvedObject
	if c.verb == "get" || c.verb == "events" || c.verb == "describe" || c.verb == "drain" {
		e.inCurrentNamespace = inContext(c)
		if e.Namespace = phrase.Or(e.Namespace, c.namespace); about.Name == "" && c.kind() != "Event" && canBeAbout(c.kind(), e.Reason) && e.Reason != message.Eviction {
			about.Kind, about.Name = phrase.Or(c.kind(), about.Kind), c.nameOf("")
		}
	}
	if c.verb == "drain" {
		e.Source.Host = c.nameOf("Node")
	}
	if e.namesObject && len(s.block) == 0 && (c.listsAll("Event") || (c.verb == "events" && len(c.names) == 0 && !c.narrowed)) {
		s.list("Event", c, snapshot.Listed)
	}
	s.block = append(s.block, e)
}

// canBeAbout is true unless events with that reason are never about that kind.
func canBeAbout(kind, reason string) bool {
	bearer := message.InvolvedKind(reason)
	if reason == "FailedCreate" {
		return kind != "Pod" && kind != "Node" && kind != "PersistentVolumeClaim"
	}
	return kind == "" || bearer == "" || bearer == kind
}
