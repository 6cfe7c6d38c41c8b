package dump

import (
	"bytes"
	"encoding/json"
	"errors"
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

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{
		coredefaults.RegisterDefaults, appsdefaults.RegisterDefaults, batchdefaults.RegisterDefaults,
		storagedefaults.RegisterDefaults, admissiondefaults.RegisterDefaults,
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
	if snapshot.IsUnsupported(object) && (d.Provenance.Shows(snapshot.Status) || bytes.Contains(text, []byte(`"status":`))) {
		d.Health = snapshot.HealthOfObject(object)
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
		if len(pod.OwnerReferences) == 0 && kube.MadeByController(pod) {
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

// otherCoreKinds are the kinds of the core API that have no table in a snapshot.
var otherCoreKinds = []string{"Binding", "ComponentStatus", "PodTemplate", "Status", "Config"}

func convert(text []byte, meta metav1.TypeMeta) (kube.Object, error) {
	into := func(object kube.Object) (kube.Object, error) {
		return object, kjson.UnmarshalCaseSensitivePreserveInts(text, object)
	}
	// An add-on's object with a field of another form is kept as a custom one, which still serves as an owner.
	if addOn := snapshot.AddOnFor(meta.APIVersion, meta.Kind); addOn != nil && !Explosive(text) {
		if object, err := into(addOn.New()); err == nil {
			object.GetObjectKind().SetGroupVersionKind(meta.GroupVersionKind())
			return object, nil
		}
	}
	resource := snapshot.ResourceFor(meta.APIVersion, meta.Kind)
	switch {
	case meta.Kind == "Endpoints" && meta.APIVersion == "v1":
		var endpoints corev1.Endpoints //nolint:staticcheck // Dumps of older clusters have nothing else.
		_, err := into(&endpoints)
		return sliceOf(&endpoints), err
	case resource == nil && meta.APIVersion == "v1" && !slices.Contains(otherCoreKinds, meta.Kind):
		return nil, errors.New("the core API has no such kind")
	case resource == nil, strings.HasPrefix(meta.APIVersion, "resource.k8s.io/v1alpha"):
		custom := &kube.Custom{}
		_, err := into(custom)
		custom.TypeMeta = meta
		return custom, err
	case resource.Kind == snapshot.Events && isOfEventsAPI(text, meta):
		var event eventsv1.Event
		_, err := into(&event)
		return CoreEvent(&event), err
	case meta.APIVersion == resourcev1beta1.SchemeGroupVersion.String():
		return fromBeta(text, meta.Kind, resource)
	}
	return into(resource.New())
}

func isOfEventsAPI(text []byte, meta metav1.TypeMeta) bool {
	if meta.APIVersion == "" {
		return bytes.Contains(text, []byte(`"regarding":`))
	}
	return strings.HasPrefix(meta.APIVersion, eventsv1.GroupName)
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
	return object, errors.Join(
		kjson.UnmarshalCaseSensitivePreserveInts(text, old),
		scheme().Convert(old, internal, nil),
		scheme().Convert(internal, object, nil),
	)
}

// CoreEvent gives an event of the events.k8s.io API the form that it has in the core API.
func CoreEvent(e *eventsv1.Event) *corev1.Event {
	event := &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related,
		Reason: e.Reason, Message: e.Note, Type: e.Type, Action: e.Action, Source: e.DeprecatedSource,
		FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp, Count: e.DeprecatedCount,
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
			ready := discoveryv1.EndpointConditions{Ready: ptr.To(true)}
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address.IP}, Conditions: ready})
		}
	}
	return slice
}
