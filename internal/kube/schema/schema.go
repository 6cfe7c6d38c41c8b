// Package schema knows which fields the API's types have, and so where a field that is out of place belongs.
package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

var knownFields sync.Map

// Fields returns the type of each field of a struct, by its name in a manifest.
func Fields(t reflect.Type) map[string]reflect.Type {
	if known, found := knownFields.Load(t); found {
		return known.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, Fields(Plain(field.Type)))
		case name != "" && name != "-":
			fields[name] = Plain(field.Type)
		}
	}
	knownFields.Store(t, fields)
	return fields
}

// Plain follows a pointer.
func Plain(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Opaque is true of a type that reads itself, such as a quantity or a time.
func Opaque(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) || t == reflect.TypeFor[[]byte]()
}

// record returns the struct that a field is, or is a list of.
func record(t reflect.Type) (reflect.Type, bool) {
	if t.Kind() == reflect.Slice {
		t = Plain(t.Elem())
	}
	return t, t.Kind() == reflect.Struct && !Opaque(t)
}

// Advice is what to do about an unknown field. It is empty if nothing is known.
type Advice struct {
	// Spelling is the field that was probably meant, in the same place.
	Spelling string
	// Home is the path of the nearest place that has such a field, and Shared how many of its steps the field's own path has too.
	Home   []string
	Shared int
}

// Place advises on a field of an object of type root. The path leads to what holds the field, and has no indices.
// If fits is not nil, it tells the types that the field's value could be of.
func Place(root reflect.Type, path []string, name string, fits func(reflect.Type) bool) (advice Advice) {
	const furthest = 5
	nearest := furthest + 1
	var visit func(t reflect.Type, at []string, shared int)
	visit = func(t reflect.Type, at []string, shared int) {
		fields := Fields(t)
		names := slices.Sorted(maps.Keys(fields))
		distance := len(path) + len(at) - 2*shared
		if distance == 0 {
			advice.Spelling, _ = nearmiss.Find(name, names)
		}
		if field, has := fields[name]; has && distance > 0 && distance < nearest && (fits == nil || fits(field)) {
			nearest, advice.Home, advice.Shared = distance, append([]string{}, at...), shared
		}
		for _, next := range names {
			inner, ok := record(fields[next])
			along := shared == len(at) && shared < len(path) && path[shared] == next
			switch {
			case !ok || next == "status" || next == "managedFields" || next == "ephemeralContainers":
			case along:
				visit(inner, append(at, next), shared+1)
			case distance < furthest:
				visit(inner, append(at, next), shared)
			}
		}
	}
	if visit(Plain(root), nil, 0); advice.Spelling != "" && (nearest > 2 || strings.EqualFold(advice.Spelling, name)) {
		advice.Home = nil
	} else if advice.Home != nil {
		advice.Spelling = ""
	}
	return advice
}

// Under words the home: "spec.affinity", as seen from the place where the field is, and the whole path if that differs.
func (a Advice) Under(path []string) string {
	whole := strings.Join(a.Home, ".")
	switch {
	case whole == "":
		return "at the top level"
	case a.Shared == len(path) && a.Shared > 0:
		return "under " + strings.Join(a.Home[a.Shared:], ".") + " there (" + whole + ")"
	}
	return "under " + whole
}
