package manifest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/limit"
	"github.com/whystuck/whystuck/internal/kube/validate"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// removable is an alpha or beta type with a release in which it stops being served.
type removable interface{ APILifecycleRemoved() (major, minor int) }

// successorOf follows a removed type's replacements to a stable version. It is empty if there is none.
func successorOf(object runtime.Object) string {
	old, ok := object.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	})
	if !ok {
		return ""
	}
	kind := old.APILifecycleReplacement()
	next, err := scheme.Scheme.New(kind)
	if err != nil {
		return ""
	}
	if _, isRemovedToo := next.(removable); isRemovedToo {
		return successorOf(next)
	}
	return kind.GroupVersion().String()
}

// decode gives the document its object, if that is of a built-in kind, and notes all that is wrong with it.
func (d *Document) decode() {
	if r := snapshot.ResourceFor(d.APIVersion, d.Kind); r != nil && !r.Namespaced {
		d.Ref.Namespace = ""
	}
	object, err := scheme.Scheme.New(d.GroupVersionKind())
	if err != nil {
		d.checkUnknownKind()
		return
	}
	if old, ok := object.(removable); ok {
		_, d.Removed = old.APILifecycleRemoved()
		d.Successor = successorOf(object)
	}
	if !d.decodeStrictly(object) {
		d.Invalid = true
		return
	}
	d.Object = object
	for _, invalid := range validate.Create(object) {
		d.Invalid = true
		d.Problems = append(d.Problems, Problem{
			Line:   d.LineOf(invalid.Field),
			Field:  invalid.Field,
			Text:   d.describeError(invalid),
			Remedy: "correct " + cmp.Or(invalid.Field, "that field"),
		})
	}
}

// decodeStrictly notes unknown and repeated fields. It is false if a value is of the wrong type.
func (d *Document) decodeStrictly(object runtime.Object) bool {
	var unknownFields []error
	err := limit.Quantities(d.JSON, func(defused []byte) error {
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
	return err == nil
}

// checkUnknownKind reports a kind that no cluster serves. Any other is a custom resource.
func (d *Document) checkUnknownKind() {
	kind := d.GroupVersionKind()
	var stableVersions, kindsInVersion []string
	for known := range scheme.Scheme.AllKnownTypes() {
		if known.Kind == kind.Kind && isStable(known.Version) {
			stableVersions = append(stableVersions, known.GroupVersion().String())
		}
		if known.GroupVersion() == kind.GroupVersion() {
			kindsInVersion = append(kindsInVersion, known.Kind)
		}
	}
	// The group of a custom resource has a dot, and a newer cluster may have more kinds in those of its own that do.
	isBuiltIn := len(stableVersions) > 0 && scheme.Scheme.IsGroupRegistered(kind.Group)
	if strings.Contains(kind.Group, ".") && !isBuiltIn {
		return
	}
	p := Problem{Line: d.LineOf("kind"), Text: fmt.Sprintf("there is no kind %s in %s", d.Kind, d.APIVersion)}
	slices.Sort(kindsInVersion)
	switch meant, isTypo := nearmiss.Find(d.Kind, kindsInVersion); {
	case len(stableVersions) > 0:
		p.Remedy = "use apiVersion: " + slices.Max(stableVersions)
	case isTypo:
		p.Remedy = "use kind: " + meant
	default:
		p.Remedy = "correct apiVersion or kind"
	}
	d.Invalid = true
	d.Problems = append(d.Problems, p)
}

func isStable(version string) bool {
	return version != runtime.APIVersionInternal && !strings.Contains(version, "beta") && !strings.Contains(version, "alpha")
}

// describeError leaves out a value that is a whole object, or may be a secret.
func (d *Document) describeError(e *field.Error) string {
	isSecretData := d.Kind == "Secret" && !strings.HasPrefix(e.Field, "metadata")
	mayBeSecret := isSecretData || strings.HasSuffix(e.Field, ".value") || strings.Contains(e.Field, ".command")
	kind := reflect.Indirect(reflect.ValueOf(e.BadValue)).Kind()
	isPrintable := kind != reflect.Invalid && kind != reflect.Struct && kind != reflect.Slice
	short := *e
	if mayBeSecret || !isPrintable {
		short.BadValue = field.OmitValueType{}
	}
	text, _, _ := strings.Cut(short.Error(), " (e.g. ")
	return phrase.Clip(text, 400)
}
