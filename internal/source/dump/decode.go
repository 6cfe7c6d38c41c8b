package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	admissiondefaults "k8s.io/kubernetes/pkg/apis/admissionregistration/v1"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	resourceapi "k8s.io/kubernetes/pkg/apis/resource"
	resourcev1 "k8s.io/kubernetes/pkg/apis/resource/v1"
	resourcev1beta1 "k8s.io/kubernetes/pkg/apis/resource/v1beta1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/limit"
)

// Decoded is one object with what its text left out.
type Decoded struct {
	Object     kube.Object
	Provenance snapshot.Provenance
	// Health is what the object's own status says, if it is of a kind that no rule diagnoses.
	Health snapshot.Health
}

// Unsupported is false if a rule diagnoses the object's kind, or objects of that kind cannot be stuck.
func (d Decoded) Unsupported() (snapshot.Unsupported, bool) {
	if !snapshot.IsUnsupported(d.Object) {
		return snapshot.Unsupported{}, false
	}
	return snapshot.Unsupported{Ref: snapshot.RefOf(d.Object), SingledOut: true, Health: d.Health}, true
}

// objectError is an object of a known kind with a field of the wrong form.
type objectError struct {
	kind string
	err  error
}

func (e *objectError) Error() string { return fmt.Sprintf("a %s cannot be read: %v", e.kind, e.err) }

func (e *objectError) Unwrap() error { return e.err }

// errNoKind is valid JSON or YAML that is not an API object.
var errNoKind = errors.New("it has no kind")

// envelope is the outside of an object or a list.
type envelope struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name     string `json:"name"`
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
	// bare is an array with nothing around it, as older support bundles and jq write.
	bare bool
}

// elementKind is "Pod" for a PodList, and empty for a List.
func (e envelope) elementKind() string {
	kind, _ := strings.CutSuffix(e.Kind, "List")
	return kind
}

func decodePiece(p piece) (d decoded) {
	d.piece = p
	if p.log != nil {
		return d
	}
	text := p.text
	if p.yaml {
		if text, d.err = limit.YAMLToJSON(text); d.err != nil {
			return d
		}
		if p.item {
			text = bytes.TrimSuffix(bytes.TrimPrefix(text, []byte("[")), []byte("]"))
		}
	} else if d.err = limit.Values(text); d.err != nil {
		return d
	}
	if pod := p.healthyPod(text); pod != nil {
		if d.objects, d.text, d.room = []Decoded{{Object: pod}}, nil, nil; p.room != nil {
			rooms.Put(p.room)
		}
		return d
	}
	switch {
	case p.envelope && string(text) == "null":
		d.list = &envelope{}
	case bytes.HasPrefix(text, []byte("[")):
		d.list = &envelope{bare: true}
		if d.err = json.Unmarshal(text, &d.list.Items); d.err == nil {
			d.objects, d.err = decodeItems(*d.list)
		}
	case bytes.HasPrefix(text, []byte("{")):
		d.objects, d.list, d.err = decodeValue(text, envelope{TypeMeta: metav1.TypeMeta{APIVersion: p.listVersion, Kind: p.listKind}}, p.envelope)
	}
	if p.item {
		d.list = nil
	}
	return d
}

func (p piece) healthyPod(text []byte) *corev1.Pod {
	if p.pods == nil {
		return nil
	}
	meta, typed := leadingType(text)
	if typed && meta != (metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}) || !typed && (p.listKind != "PodList" || !bytes.HasPrefix(text, []byte(`{"metadata":`))) {
		return nil
	}
	if pod := p.pods.JSON(text); pod != nil && pod.Name != "" && pod.Namespace != "" {
		return pod
	}
	return nil
}

func decodeItems(list envelope) (objects []Decoded, err error) {
	for _, item := range list.Items {
		if !bytes.HasPrefix(item, []byte("{")) {
			continue
		}
		more, _, itemErr := decodeValue(item, list, false)
		objects = append(objects, more...)
		switch {
		case itemErr == nil, errors.Is(itemErr, errNoKind):
		case err == nil:
			err = itemErr
		default:
			// With more than one object lost, the error no longer stands for one kind.
			err = errors.New(err.Error())
		}
	}
	return objects, err
}

// leadingType finds the type without parsing, where it comes first as kubectl writes it.
func leadingType(text []byte) (meta metav1.TypeMeta, found bool) {
	rest, found := bytes.CutPrefix(text, []byte(`{"apiVersion":"`))
	version, rest, _ := bytes.Cut(rest, []byte(`"`))
	rest, hasKind := bytes.CutPrefix(rest, []byte(`,"kind":"`))
	kind, _, _ := bytes.Cut(rest, []byte(`"`))
	if !found || !hasKind || bytes.HasSuffix(kind, []byte("List")) {
		return meta, false
	}
	return metav1.TypeMeta{APIVersion: string(version), Kind: string(kind)}, true
}

func decodeValue(text []byte, within envelope, listed bool) ([]Decoded, *envelope, error) {
	meta, found := leadingType(text)
	if !found {
		var outside envelope
		var wrongType *json.UnmarshalTypeError
		if err := json.Unmarshal(text, &outside); err != nil && !errors.As(err, &wrongType) {
			return nil, nil, fmt.Errorf("it is not valid JSON: %w", err)
		}
		if listed || (strings.HasSuffix(outside.Kind, "List") && outside.Metadata.Name == "") {
			objects, err := decodeItems(outside)
			return objects, &outside, err
		}
		if meta = outside.TypeMeta; meta.Kind == "" {
			meta = metav1.TypeMeta{APIVersion: within.APIVersion, Kind: within.elementKind()}
		}
	}
	if meta.Kind == "" {
		return nil, nil, errNoKind
	}
	object, err := Object(text, meta)
	if err != nil || object.Object.GetName() == "" {
		return nil, nil, err
	}
	return []Decoded{object}, nil, nil
}

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{
		coredefaults.RegisterDefaults, appsdefaults.RegisterDefaults, batchdefaults.RegisterDefaults, storagedefaults.RegisterDefaults, admissiondefaults.RegisterDefaults,
		resourceapi.AddToScheme, resourcev1.AddToScheme, resourcev1beta1.AddToScheme,
	} {
		utilruntime.Must(add(s))
	}
	return s
})

// Object decodes the JSON of one object into the type that rules read, whatever
// its version. Fields that this version of the API does not know are ignored.
func Object(text []byte, meta metav1.TypeMeta) (Decoded, error) {
	var object kube.Object
	err := limit.Quantities(text, func(defused []byte) error { _, err := convert(defused, meta); return err })
	if err == nil {
		object, err = convert(text, meta)
	}
	if err != nil {
		// The decoder's own message may quote a value, and so a secret.
		var wrongType *json.UnmarshalTypeError
		if meta.Kind == "Secret" && !errors.As(err, &wrongType) {
			err = errors.New("a field has the wrong form")
		}
		return Decoded{}, &objectError{meta.Kind, err}
	}
	if r := snapshot.ResourceOf(object); r != nil && r.Namespaced && object.GetNamespace() == "" && object.GetUID() != "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	d := Complete(object)
	if snapshot.IsUnsupported(object) {
		d.Health = HealthIn(text, meta.Kind)
	}
	return d, nil
}

// Complete gives an object the API's defaults, and notes whether it is only a manifest.
func Complete(object kube.Object) Decoded {
	d := Decoded{Object: object}
	if unapplied(object) {
		d.Provenance.Unknown = snapshot.Status
	} else if pod, isPod := object.(*corev1.Pod); isPod && pod.UID == "" {
		// Whoever has cut the UID may have cut more of the metadata.
		d.Provenance.Inferred = snapshot.Metadata
		if len(pod.OwnerReferences) == 0 {
			d.Provenance.Unknown = snapshot.Owners
		}
	}
	scheme().Default(object)
	return d
}

// Parse decodes one small document. It says whether that was a list.
func Parse(text []byte, isYAML bool) (objects []Decoded, list bool, err error) {
	d := decodePiece(piece{text: bytes.TrimSpace(text), yaml: isYAML})
	return d.objects, d.list != nil, d.err
}

// Explosive is true of a text with a quantity whose exponent would take minutes to work out.
func Explosive(text []byte) bool { return limit.Explosive(text) }

// unapplied is true of a manifest, which says what is wanted and nothing of what is.
func unapplied(object kube.Object) bool {
	status := reflect.ValueOf(object).Elem().FieldByName("Status")
	if object.GetDeletionTimestamp() != nil || (status.IsValid() && !status.IsZero()) {
		return false
	}
	_, isPod := object.(*corev1.Pod)
	created := object.GetCreationTimestamp()
	return isPod || (object.GetUID() == "" && created.IsZero())
}

func convert(text []byte, meta metav1.TypeMeta) (kube.Object, error) {
	into := func(object kube.Object) (kube.Object, error) {
		return object, kjson.UnmarshalCaseSensitivePreserveInts(text, object)
	}
	resource, addOn := snapshot.ResourceFor(meta.APIVersion, meta.Kind), snapshot.AddOnFor(meta.APIVersion, meta.Kind)
	// An add-on's object with a field of another form still serves as an owner.
	if addOn != nil && !Explosive(text) {
		if object, err := into(addOn.New()); err == nil {
			object.GetObjectKind().SetGroupVersionKind(meta.GroupVersionKind())
			return object, nil
		}
	}
	switch {
	case meta.Kind == "Endpoints" && meta.APIVersion == "v1":
		var endpoints corev1.Endpoints //nolint:staticcheck // Dumps of older clusters have nothing else.
		_, err := into(&endpoints)
		return sliceOf(&endpoints), err
	case resource == nil && meta.APIVersion == "v1" && !slices.Contains([]string{"Binding", "ComponentStatus", "PodTemplate", "Status", "Config"}, meta.Kind):
		return nil, errors.New("the core API has no such kind")
	case resource == nil, strings.HasPrefix(meta.APIVersion, "resource.k8s.io/v1alpha"):
		custom := &metav1.PartialObjectMetadata{}
		_, err := into(custom)
		custom.TypeMeta = meta
		return custom, err
	case resource.Kind == snapshot.Events && (strings.HasPrefix(meta.APIVersion, eventsv1.GroupName) || meta.APIVersion == "" && bytes.Contains(text, []byte(`"regarding":`))):
		var event eventsv1.Event
		_, err := into(&event)
		return CoreEvent(&event), err
	case meta.APIVersion == resourcev1beta1.SchemeGroupVersion.String():
		return fromBeta(text, meta.Kind, resource)
	}
	return into(resource.New())
}

// fromBeta converts the one version of the device API whose fields lie elsewhere.
func fromBeta(text []byte, kind string, resource *snapshot.Resource) (kube.Object, error) {
	old, err := scheme().New(resourcev1beta1.SchemeGroupVersion.WithKind(kind))
	if err != nil {
		return nil, err
	}
	internal, err := scheme().New(schema.GroupVersionKind{Group: resourceapi.GroupName, Version: runtime.APIVersionInternal, Kind: kind})
	if err != nil {
		return nil, err
	}
	object := resource.New()
	return object, errors.Join(kjson.UnmarshalCaseSensitivePreserveInts(text, old), scheme().Convert(old, internal, nil), scheme().Convert(internal, object, nil))
}

// CoreEvent gives an event of the events.k8s.io API the form that it has in the core API.
func CoreEvent(e *eventsv1.Event) *corev1.Event {
	event := &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related, Reason: e.Reason, Message: e.Note, Type: e.Type, Action: e.Action,
		Source: e.DeprecatedSource, FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp, Count: e.DeprecatedCount,
		EventTime: e.EventTime, ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
	}
	if e.Series != nil {
		event.Series = &corev1.EventSeries{Count: e.Series.Count, LastObservedTime: e.Series.LastObservedTime}
	}
	return event
}

func sliceOf(endpoints *corev1.Endpoints) *discoveryv1.EndpointSlice { //nolint:staticcheck // As above.
	slice := &discoveryv1.EndpointSlice{ObjectMeta: endpoints.ObjectMeta}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: endpoints.Name}
	for _, subset := range endpoints.Subsets {
		for _, address := range subset.Addresses {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address.IP}, Conditions: discoveryv1.EndpointConditions{Ready: ptr.To(true)}})
		}
	}
	return slice
}
