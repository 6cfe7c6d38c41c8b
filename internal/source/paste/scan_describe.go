package paste

import (
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// readFreeTextInDescription passes over the user's own text in a description, before anything else can be made of it.
func (s *scanner) readFreeTextInDescription(l line) string {
	d := s.description
	if d == nil || !d.inside(l) || isEventRow(l.Text) {
		return ""
	}
	if !d.take(l, s.following()) {
		return ""
	}
	return asDescription
}

func (s *scanner) readDescription(l line) string {
	if s.log != nil && !strings.HasPrefix(l.Text, "Name: ") {
		return ""
	}
	if s.description != nil && s.description.ends(l) {
		s.closeDescription()
	}
	if s.description == nil {
		if !s.beginsDescription(l) {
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

// beginsDescription is true of a line that can open a description, and is followed by more of one.
// Forms and prose have "Name:" and "Status:" too.
func (s *scanner) beginsDescription(l line) bool {
	next := s.following().Text
	namesObject := strings.HasPrefix(l.Text, "Name:") && strings.HasPrefix(next, "Namespace:")
	if !opens(l.Text, s.command) && !namesObject {
		return false
	}
	wasAsked := s.command.verb == "describe"
	switch keyOf(l.Text) {
	case "Name", "Status", "Reason":
		return wasAsked || isKnownKey(keyOf(next)) || isEllipsis(next)
	case "Conditions":
		return conditionLine().MatchString(next)
	case "Containers", "Init Containers":
		return keyOf(next) != ""
	case "Events":
		return wasAsked || isEventRow(next) || eventHeader().MatchString(next)
	}
	return true
}

func (s *scanner) closeDescription() {
	d := s.description
	if d == nil {
		return
	}
	s.description = nil
	objects := d.objects()
	s.noteUnsupportedDescription(d)
	if len(objects) == 0 {
		if d.addOn == nil && d.top.get("Name") == "" && d.command.nameOf("") == "" {
			s.noteFailingFragment(s.linesOf(d))
		}
		if len(d.events) > 0 {
			s.eventBlocks = append(s.eventBlocks, d.events)
		}
		return
	}
	for _, parsed := range objects {
		s.see(parsed, d.command)
	}
	if kind := d.kind(); d.command.listsAll(kind) {
		s.addListing(kind, d.command, snapshot.Listed)
	}
}
