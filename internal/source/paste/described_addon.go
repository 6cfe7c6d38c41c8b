package paste

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// readAddOnDescription reads the description of an add-on's object up to its events. Describe
// prints every field of a custom resource, in words, with nothing but indentation for structure.
func (s *scanner) readAddOnDescription(l line) string {
	if !s.beginsAddOn(l) {
		return ""
	}
	block, cut := s.customResourceLines(l)
	top := topFields(block)
	resource := s.command.describedAddOn()
	if top.has("API Version") || resource == nil {
		resource = snapshot.AddOnFor(top.get("API Version"), top.get("Kind"))
	}
	if resource == nil || !top.has("Spec", "Status", "Metadata") {
		return ""
	}
	if isFlat(block) {
		block = reindent(reflect.TypeOf(resource.New()), block)
		// A list of values has no keys to go by, so some of the spec may be lost.
		cut = true
	}
	object := resource.Blank()
	fillDescribed(reflect.ValueOf(object).Elem(), block)
	// In text that has lost its indentation, the kind of an owner may have been taken for the object's.
	object.GetObjectKind().SetGroupVersionKind(resource.Blank().GetObjectKind().GroupVersionKind())

	s.closeAll()
	s.description = newDescription(s.place(), l, s.command)
	s.description.top = top
	s.description.cut = cut
	s.description.addOn = object
	for s.lines[s.at].First < block[len(block)-1].First && s.at+1 < len(s.lines) {
		s.at++
	}
	return asDescription
}

// describedAddOn returns the add-on's kind that the command describes, or nil.
func (c *command) describedAddOn() *snapshot.Resource {
	if c.verb != "describe" {
		return nil
	}
	return c.addOn()
}

func (s *scanner) beginsAddOn(l line) bool {
	switch keyOf(l.Text) {
	case "Name":
		return s.description == nil || !s.description.inside(l)
	case "Spec", "Status":
		return s.description == nil && s.command.describedAddOn() != nil
	}
	return false
}

// topFields returns the fields that are indented as the first is, each with the lines below it.
func topFields(block []line) fields {
	top := fields{}
	var open *field
	for _, l := range block {
		if key, value, isField := cutField(l.Text); isField && l.Indent == block[0].Indent {
			open = top.put(key, value)
		} else if open != nil {
			open.more = append(open.more, l.Text)
		}
	}
	return top
}

var customKeys = setOf(`Namespace, Labels, Annotations, API Version, Kind, Metadata, Spec, Status`)

// customResourceLines returns the lines of the custom resource that begins here, and whether some were left out.
func (s *scanner) customResourceLines(first line) (block []line, cut bool) {
	block = []line{first}
	// unindented is true once a part has begun with nothing indented below it.
	unindented := false
	for _, l := range s.lines[s.at+1:] {
		key, _, isField := cutField(l.Text)
		last := block[len(block)-1].Text
		opensPart := last == "Metadata:" || last == "Spec:" || last == "Status:"
		isInnerField := isField && !customKeys[key]
		if opensPart && isInnerField && l.Indent == first.Indent {
			unindented = true
		}
		switch {
		case l.Fence, key == "Events":
			return block, cut
		case unindented && key == "Namespace" && strings.HasPrefix(last, "Name:"):
			// The next object has begun.
			return block[:len(block)-1], cut
		case unindented && (isField || len(strings.Fields(l.Text)) == 1) && !isProse(key):
			block = append(block, l)
		case l.Blank():
		case isEllipsis(l.Text):
			cut = true
		case l.Indent > first.Indent, l.Indent == first.Indent && customKeys[key]:
			block = append(block, l)
		default:
			return block, cut
		}
	}
	return block, cut
}

// addOnObject is nil unless the description is of an add-on's object.
func (d *description) addOnObject() *parsedObject {
	s := &parsedObject{object: d.addOn, form: describeOutput, unknown: snapshot.Everything, place: d.place, events: d.events}
	switch asked := d.command.describedAddOn(); {
	case d.addOn != nil:
		s.showIf(d.top.has("Status") || d.addOn.GetDeletionTimestamp() != nil, snapshot.Status)
		s.showIf(d.top.has("Spec") && !d.cut && !d.command.narrowed, snapshot.Spec)
	case asked != nil && d.kind() == d.command.kind():
		// Only its events are shown.
		s.object = asked.Blank()
	default:
		return nil
	}
	s.object.SetName(cmp.Or(d.top.get("Name"), s.object.GetName(), d.command.nameOf("")))
	s.object.SetNamespace(d.top.get("Namespace"))
	s.object.SetLabels(pairs(d.top["Labels"].lines()))
	return s
}
