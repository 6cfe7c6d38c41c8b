package paste

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// readAddOnDescription reads the description of an add-on's object up to its events. Describe
// prints every field of a custom resource, in words, with nothing but indentation for structure.
func (s *scanner) readAddOnDescription(l line) string {
	key, _, _ := cutField(l.Text)
	asked := s.command.verb == "describe" && s.command.addOn() != nil
	begins := key == "Name" || (asked && s.description == nil && (key == "Spec" || key == "Status"))
	if !begins || (s.description != nil && s.description.inside(l)) {
		return ""
	}
	block, cut := s.fieldsBelow(l)
	top := fields{}
	var open *field
	for _, l := range block {
		if key, value, isField := cutField(l.Text); isField && l.Indent == block[0].Indent {
			open = top.put(key, value)
		} else if open != nil {
			open.more = append(open.more, l.Text)
		}
	}
	resource := snapshot.AddOnFor(top.get("API Version"), top.get("Kind"))
	if !top.has("API Version") && asked {
		resource = s.command.addOn()
	}
	if resource == nil || !top.has("Spec", "Status", "Metadata") {
		return ""
	}
	if isFlat(block) {
		// A list of values has no keys to go by, so some of the spec may be lost.
		block, cut = indented(reflect.TypeOf(resource.New()), block), true
	}
	s.closeAll()
	d := newDescription(s.place(), l, s.command)
	d.top, d.cut, d.addOn = top, cut, resource.Blank()
	fillDescribed(reflect.ValueOf(d.addOn).Elem(), block)
	// In text that has lost its indentation, the kind of an owner may have been taken for the object's.
	d.addOn.GetObjectKind().SetGroupVersionKind(resource.Blank().GetObjectKind().GroupVersionKind())
	s.description = d
	for s.lines[s.at].First < block[len(block)-1].First && s.at+1 < len(s.lines) {
		s.at++
	}
	return asDescription
}

var customKeys = setOf(`Namespace, Labels, Annotations, API Version, Kind, Metadata, Spec, Status`)

// fieldsBelow returns the lines of the custom resource that begins here, and whether some were left out.
func (s *scanner) fieldsBelow(first line) (block []line, cut bool) {
	block = []line{first}
	// unindented is true once a part has begun with nothing indented below it.
	unindented := false
	for _, l := range s.lines[s.at+1:] {
		key, _, isField := cutField(l.Text)
		if last := block[len(block)-1]; l.Indent == first.Indent && isField && slices.Contains([]string{"Metadata:", "Spec:", "Status:"}, last.Text) && !customKeys[key] {
			unindented = true
		}
		switch {
		case l.Fence, key == "Events":
			return block, cut
		case unindented && key == "Namespace" && strings.HasPrefix(block[len(block)-1].Text, "Name:"):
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
	object := d.addOn
	if asked := d.command.addOn(); object == nil && asked != nil && d.command.verb == "describe" && d.kind() == d.command.kind() {
		object = asked.Blank()
	} else if object == nil {
		return nil
	}
	s := &parsedObject{object: object, form: describeOutput, unknown: snapshot.Everything, place: d.place, events: d.events}
	if object.GetName() == "" {
		object.SetName(d.command.nameOf(""))
	}
	if d.top.has("Name") {
		object.SetName(d.top.get("Name"))
	}
	object.SetNamespace(d.top.get("Namespace"))
	object.SetLabels(pairs(d.top["Labels"].lines()))
	if d.addOn != nil && (d.top.has("Status") || object.GetDeletionTimestamp() != nil) {
		s.show(snapshot.Status)
	}
	if d.addOn != nil && d.top.has("Spec") && !d.cut && !d.command.narrowed {
		s.show(snapshot.Spec)
	}
	return s
}

// squeezed undoes what describe does to a key: "Min Member" and "minMember" come out the same.
func squeezed(key string) string { return strings.ToLower(strings.ReplaceAll(key, " ", "")) }

// indented gives lines back their indentation: each key goes to the nearest open struct that has such a field, or else to an open map or list.
func indented(root reflect.Type, lines []line) []line {
	open, lines := []reflect.Type{root}, slices.Clone(lines)
	for i, l := range lines {
		key, value, _ := cutField(l.Text)
		lines[i].Indent = len(open) - 1
		for depth, holder := range slices.Backward(open) {
			if field, found := describedField(holder, squeezed(key)); found && composite(field.Type) == (value == "") {
				if lines[i].Indent, open = depth, open[:depth+1]; value == "" {
					open = append(open, field.Type)
				}
				break
			}
		}
	}
	return lines
}

// describedField finds a field of a struct, or of the structs in a list, by its squeezed key.
func describedField(t reflect.Type, key string) (reflect.StructField, bool) {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct {
		for name, index := range fieldsOf(t) {
			if strings.ToLower(name) == key {
				field := t.FieldByIndex(index)
				field.Index = index
				return field, true
			}
		}
	}
	return reflect.StructField{}, false
}

// fillDescribed sets a struct, a map or a slice from the lines below its key.
func fillDescribed(into reflect.Value, lines []line) {
	previous := ""
	for len(lines) > 0 {
		head, end := lines[0], 1
		for end < len(lines) && lines[end].Indent > head.Indent {
			end++
		}
		key, value, _ := cutField(head.Text)
		below, target := lines[1:end], into
		lines, key = lines[end:], squeezed(key)
		switch {
		case into.Kind() == reflect.Slice && into.Type().Elem().Kind() == reflect.String:
			into.Set(reflect.Append(into, reflect.ValueOf(head.Text).Convert(into.Type().Elem())))
			continue
		case into.Kind() == reflect.Map:
			setScalar(into, "{"+strconv.Quote(key)+": "+strconv.Quote(value)+"}")
			continue
		case into.Kind() == reflect.Slice:
			// Nothing parts the elements of a list, but the keys of each are in order.
			if previous == "" || key <= previous {
				into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			}
			previous, target = key, into.Index(into.Len()-1)
		}
		setDescribed(target, key, value, below)
	}
}

func setDescribed(object reflect.Value, key, value string, below []line) {
	known, found := describedField(object.Type(), key)
	if !found || key == "managedfields" {
		return
	}
	switch field := object.FieldByIndex(known.Index); {
	case composite(field.Type()):
		fillDescribed(settable(field), below)
	case field.Kind() == reflect.String:
		field.SetString(value)
	case value != "<nil>":
		setScalar(field, value)
	}
}
