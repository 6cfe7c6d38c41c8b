package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/limit"
	"github.com/whystuck/whystuck/internal/kube/validate"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// decode gives the document its object, if that is of a built-in kind, and notes all that is wrong with it.
func (d *Document) decode() {
	if r := snapshot.ResourceFor(d.APIVersion, d.Kind); r != nil && !r.Namespaced {
		d.Ref.Namespace = ""
	}
	object, err := scheme.Scheme.New(d.GroupVersionKind())
	if err != nil {
		d.unknownKind()
		return
	}
	if old, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, d.Removed = old.APILifecycleRemoved()
	}
	var unknownFields []error
	err = limit.Quantities(d.JSON, func(defused []byte) error {
		return kjson.UnmarshalCaseSensitivePreserveInts(defused, object.DeepCopyObject())
	})
	if err == nil {
		unknownFields, err = kjson.UnmarshalStrict(d.JSON, object, kjson.DisallowUnknownFields)
	}
	w := &walk{Document: d, kind: reflect.TypeOf(object).Elem()}
	w.repeatedFields(d.root, w.kind, nil)
	if err != nil || len(unknownFields) > 0 {
		w.value(d.fields, w.kind, nil)
	}
	if err != nil && !w.foundWrongValue {
		// The decoder's message may quote a value.
		d.Problems = append(d.Problems, Problem{Line: d.Line, Text: "it cannot be read as a " + d.Kind, Remedy: "check the form of its values"})
	}
	slices.SortStableFunc(d.Problems, func(a, b Problem) int { return a.Line - b.Line })
	if d.Invalid = err != nil; d.Invalid {
		return
	}
	d.Object = object
	for _, invalid := range validate.Create(object) {
		d.Invalid = true
		d.Problems = append(d.Problems, Problem{Line: d.LineOf(invalid.Field), Field: invalid.Field, Text: d.word(invalid), Remedy: "correct " + phrase.Or(invalid.Field, "that field")})
	}
}

// unknownKind faults a kind that no cluster serves. Any other is a custom resource.
func (d *Document) unknownKind() {
	kind := d.GroupVersionKind()
	var versions, kinds []string
	for known := range scheme.Scheme.AllKnownTypes() {
		if known.Kind == kind.Kind && known.Version != "__internal" && !strings.Contains(known.Version, "beta") && !strings.Contains(known.Version, "alpha") {
			versions = append(versions, known.GroupVersion().String())
		}
		if known.GroupVersion() == kind.GroupVersion() {
			kinds = append(kinds, known.Kind)
		}
	}
	slices.Sort(versions)
	// The group of a custom resource has a dot, and a newer cluster may have more kinds in those of its own that do.
	if strings.Contains(kind.Group, ".") && (len(versions) == 0 || !scheme.Scheme.IsGroupRegistered(kind.Group)) {
		return
	}
	p := Problem{Text: fmt.Sprintf("there is no kind %s in %s", d.Kind, d.APIVersion), Remedy: "correct apiVersion or kind"}
	if meant, slip := nearmiss.Find(d.Kind, slices.Sorted(slices.Values(kinds))); len(versions) > 0 {
		p.Remedy = "use apiVersion: " + versions[len(versions)-1]
	} else if slip {
		p.Remedy = "use kind: " + meant
	}
	p.Line = d.LineOf("kind")
	d.Invalid, d.Problems = true, append(d.Problems, p)
}

// word leaves out a value that is a whole object, or may be a secret.
func (d *Document) word(e *field.Error) string {
	short := *e
	switch value := reflect.Indirect(reflect.ValueOf(e.BadValue)); {
	case d.Kind == "Secret" && !strings.HasPrefix(e.Field, "metadata"), strings.HasSuffix(e.Field, ".value"), strings.Contains(e.Field, ".command"), !value.IsValid():
		short.BadValue = field.OmitValueType{}
	case slices.Contains([]reflect.Kind{reflect.Struct, reflect.Slice}, value.Kind()):
		short.BadValue = field.OmitValueType{}
	}
	text, _, _ := strings.Cut(short.Error(), " (e.g. ")
	return phrase.Clip(text, 400)
}
