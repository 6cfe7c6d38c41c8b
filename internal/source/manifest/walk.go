package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	kjson "sigs.k8s.io/json"

	"github.com/whystuck/whystuck/internal/kube/limit"
	"github.com/whystuck/whystuck/internal/kube/schema"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// walk explains what the strict decoder has refused. The decoder names only the first wrong value, and neither its line nor a remedy.
type walk struct {
	*Document
	kind            reflect.Type
	foundWrongValue bool
}

// mostProblems bounds the search for advice in a document that is wrong throughout.
const mostProblems = 1000

// path has keys, and indices in brackets.
type path []string

func (p path) String() string {
	return phrase.Or(strings.ReplaceAll(strings.Join(p, "."), ".[", "["), "the top level")
}

func (p path) keys() []string {
	return slices.DeleteFunc(slices.Clone(p), func(step string) bool { return strings.HasPrefix(step, "[") })
}

func (p path) field(name string) path { return append(slices.Clip(p), name) }

func (p path) index(i int) path { return p.field("[" + strconv.Itoa(i) + "]") }

func (w *walk) place(at path) place {
	found := w.root
	for _, step := range at {
		found = found.child(strings.Trim(step, "[]"))
	}
	return found
}

func (w *walk) note(at path, p Problem) {
	p.Line = w.place(at).line()
	p.Field = at.String()
	w.Problems = append(w.Problems, p)
}

// form names the type of a decoded JSON value.
func form(value any) string { return formOf(reflect.TypeOf(value)) }

func formOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Slice:
		return "a list"
	case reflect.Bool:
		return "a boolean"
	case reflect.String:
		return "a string"
	}
	return "a number"
}

// fits is true if the decoder takes the value for the type.
func fits(value any, t reflect.Type) bool {
	text, err := json.Marshal(value)
	if err != nil || (t == reflect.TypeFor[resource.Quantity]() && limit.Explosive(text)) {
		return false
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(text, reflect.New(t).Interface()) == nil
}

func (w *walk) value(value any, t reflect.Type, at path) {
	if value == nil || len(w.Problems) >= mostProblems {
		return
	}
	if schema.Opaque(t) || form(value) != formOf(t) || form(value) == "a number" {
		if !fits(value, t) {
			w.foundWrongValue = true
			w.note(at, wrongValue(value, t, at))
		}
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			w.value(item, schema.Plain(t.Elem()), at.index(i))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if field := fieldType(t, name); field != nil {
				w.value(value[name], field, at.field(name))
			} else if value[name] != nil && len(w.Problems) < mostProblems {
				// kubectl apply drops a null before the API server sees it.
				w.unknown(name, value[name], at)
			}
		}
	}
}

// fieldType returns the type of a struct's field or of a map's values, or nil.
func fieldType(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return schema.Plain(t.Elem())
	}
	return schema.Fields(t)[name]
}

func wrongValue(value any, t reflect.Type, at path) Problem {
	have, want := form(value), formOf(t)
	switch {
	case t == reflect.TypeFor[[]byte]():
		return Problem{Text: fmt.Sprintf("%s is not valid base64", at), Remedy: "encode it, or put it under stringData"}
	case t == reflect.TypeFor[resource.Quantity]():
		return Problem{
			Text:   fmt.Sprintf("%s is %q, which is not a quantity", at, phrase.Clip(fmt.Sprint(value), 40)),
			Remedy: "write it like 500m, 2, 512Mi or 1Gi",
		}
	case schema.Opaque(t):
		return Problem{Text: fmt.Sprintf("%s is not a valid %s", at, t.Name()), Remedy: "correct " + at.String()}
	case have == want:
		have, want = "a fraction or too large", "a whole number"
	}
	p := Problem{Text: fmt.Sprintf("%s is %s, and must be %s", at, have, want), Remedy: fmt.Sprintf("make %s %s", at, want)}
	switch text, isText := value.(string); {
	case want == "a string" && isScalar(value):
		p.Remedy = fmt.Sprintf("put the value of %s in quotes", at)
	case isText && json.Valid([]byte(text)) && (want == "a number" || want == "a boolean"):
		p.Remedy = fmt.Sprintf("remove the quotes from the value of %s", at)
	case want == "a list" && have == "a mapping":
		p.Remedy = fmt.Sprintf("begin each entry of %s with a dash", at)
	}
	return p
}

func isScalar(value any) bool { return form(value) != "a list" && form(value) != "a mapping" }

func (w *walk) unknown(key string, value any, at path) {
	name := phrase.Clip(key, 60)
	advice := schema.Place(w.kind, at.keys(), key, func(t reflect.Type) bool {
		return schema.Opaque(t) || formOf(t) == form(value) || (isScalar(value) && formOf(t) == "a string")
	})
	p := Problem{Text: fmt.Sprintf("there is no field %s in %s", name, at), Remedy: "remove " + name}
	switch {
	case advice.Spelling != "":
		p.Remedy = fmt.Sprintf("write %s in place of %s", advice.Spelling, name)
	case advice.Home != nil:
		p.Text = fmt.Sprintf("%s is not a field of %s: it belongs %s", name, at, advice.Under())
		p.Remedy = fmt.Sprintf("move %s %s", name, advice.To())
		p.Because = w.whyMisplaced(key, at, advice)
	}
	w.note(at.field(key), p)
}

func (w *walk) whyMisplaced(key string, at path, advice schema.Advice) string {
	because := "wrong indentation is the likely reason"
	if w.Template != "" && !strings.Contains(w.Template, "ustomization") {
		because = "a wrong nindent in the template is the likely reason"
	}
	written := w.place(at.field(key))
	if written.node == nil || written.key == nil || written.node.Style&yaml.FlowStyle != 0 {
		return because
	}
	switch advice.Shared {
	case len(at.keys()):
		because += fmt.Sprintf(": it is indented by %d, which is too little", written.key.Column-1)
	case len(advice.Home):
		because += fmt.Sprintf(": it is indented by %d, which is too much", written.key.Column-1)
	}
	return because
}

// repeatedFields finds the fields that are written twice, of which kubectl silently keeps the last.
// It leaves maps alone, and equal scalars: charts often repeat a label, which loses nothing.
func (w *walk) repeatedFields(here place, t reflect.Type, at path) {
	switch {
	case here.node == nil || t == nil || schema.Opaque(t):
	case t.Kind() == reflect.Slice && here.node.Kind == yaml.SequenceNode:
		for i, item := range here.node.Content {
			w.repeatedFields(place{node: item, offset: here.offset}, schema.Plain(t.Elem()), at.index(i))
		}
	case t.Kind() == reflect.Struct:
		seen := map[string]place{}
		for child := range here.children() {
			name, field := child.key.Value, fieldType(t, child.key.Value)
			first, repeated := seen[name]
			isSameScalar := repeated && child.node.Kind == yaml.ScalarNode && child.node.Value == first.node.Value
			if repeated && field != nil && !isSameScalar {
				w.Problems = append(w.Problems, Problem{
					Line:   child.line(),
					Text:   fmt.Sprintf("%s is given twice, and what is on line %d is lost", at.field(name), first.line()),
					Remedy: "merge the two",
				})
			}
			seen[name] = child
			w.repeatedFields(child, field, at.field(name))
		}
	}
}
