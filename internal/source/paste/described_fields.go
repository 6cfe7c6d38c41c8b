package paste

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// squeezed undoes what describe does to a key: "Min Member" and "minMember" come out the same.
func squeezed(key string) string { return strings.ToLower(strings.ReplaceAll(key, " ", "")) }

// reindent gives lines back their indentation: each key goes to the nearest open struct that has such a field,
// or else to an open map or list.
func reindent(root reflect.Type, lines []line) []line {
	lines = slices.Clone(lines)
	open := []reflect.Type{root}
	for i, l := range lines {
		key, value, _ := cutField(l.Text)
		opensPart := value == ""
		lines[i].Indent = len(open) - 1
		for depth, holder := range slices.Backward(open) {
			field, found := describedField(holder, squeezed(key))
			if !found || composite(field.Type) != opensPart {
				continue
			}
			lines[i].Indent = depth
			open = open[:depth+1]
			if opensPart {
				open = append(open, field.Type)
			}
			break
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
		first, end := lines[0], 1
		for end < len(lines) && lines[end].Indent > first.Indent {
			end++
		}
		key, value, _ := cutField(first.Text)
		key = squeezed(key)
		below := lines[1:end]
		lines = lines[end:]
		target := into
		switch {
		case into.Kind() == reflect.Slice && into.Type().Elem().Kind() == reflect.String:
			into.Set(reflect.Append(into, reflect.ValueOf(first.Text).Convert(into.Type().Elem())))
			continue
		case into.Kind() == reflect.Map:
			setScalar(into, "{"+strconv.Quote(key)+": "+strconv.Quote(value)+"}")
			continue
		case into.Kind() == reflect.Slice:
			// Nothing parts the elements of a list, but the keys of each are in order.
			if previous == "" || key <= previous {
				into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			}
			previous = key
			target = into.Index(into.Len() - 1)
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
