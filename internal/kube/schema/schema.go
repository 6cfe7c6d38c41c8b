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
func Place(root reflect.Type, path []string, name string, fits func(reflect.Type) bool) Advice {
	s := &search{path: path, name: name, fits: fits, nearest: maxDistance + 1}
	s.visit(Plain(root), nil, 0)
	// A typo is likelier than a field that is far from its home.
	const near = 2
	isTypo := s.Spelling != "" && (s.nearest > near || strings.EqualFold(s.Spelling, name))
	if isTypo {
		s.Home = nil
	} else if s.Home != nil {
		s.Spelling = ""
	}
	return s.Advice
}

// maxDistance is how many steps up and down a field's home may be from where it stands.
const maxDistance = 5

// unlikelyHomes have many common names below them, and are not written by hand.
var unlikelyHomes = []string{"status", "managedFields", "ephemeralContainers"}

type search struct {
	Advice
	path    []string
	name    string
	fits    func(reflect.Type) bool
	nearest int
}

// visit looks in the struct at a path, of which shared steps are also the field's.
func (s *search) visit(t reflect.Type, at []string, shared int) {
	fields := Fields(t)
	names := slices.Sorted(maps.Keys(fields))
	distance := len(s.path) + len(at) - 2*shared
	if distance == 0 {
		s.Spelling, _ = nearmiss.Find(s.name, names)
	} else if distance < s.nearest && s.accepts(fields[s.name]) {
		s.nearest = distance
		s.Home = append([]string{}, at...)
		s.Shared = shared
	}
	for _, next := range names {
		inner, ok := record(fields[next])
		if !ok || slices.Contains(unlikelyHomes, next) {
			continue
		}
		if isOnPath := shared == len(at) && shared < len(s.path) && s.path[shared] == next; isOnPath {
			s.visit(inner, append(at, next), shared+1)
		} else if distance < maxDistance {
			s.visit(inner, append(at, next), shared)
		}
	}
}

func (s *search) accepts(field reflect.Type) bool {
	return field != nil && (s.fits == nil || s.fits(field))
}

// Under says where the field belongs: "under spec.affinity".
func (a Advice) Under() string {
	if len(a.Home) == 0 {
		return "at the top level"
	}
	return "under " + strings.Join(a.Home, ".")
}

// To says where to move the field: "to spec.affinity".
func (a Advice) To() string {
	if len(a.Home) == 0 {
		return "to the top level"
	}
	return "to " + strings.Join(a.Home, ".")
}
