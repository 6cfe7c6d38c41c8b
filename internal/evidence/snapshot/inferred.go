package snapshot

import (
	"iter"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// Inferences are what package infer has worked out from a snapshot.
type Inferences struct {
	// Objects are added, or take the place of those with their names.
	Objects map[kube.Object]Provenance
	// Gone are objects that no longer exist, and events that no longer hold.
	Gone []kube.Object
	// Logs are added, or take the place of those of the same container and run.
	Logs []Log
}

// HasInferences is true of a snapshot that WithInferences has made, and of its overlays.
func (s *Snapshot) HasInferences() bool { return s.hasInferences }

// WithInferences returns a snapshot that also holds those. Only the tables that they touch are copied.
func (s *Snapshot) WithInferences(inferred Inferences) *Snapshot {
	next := *s
	next.hasInferences = true
	next.custom = maps.Clone(s.custom)
	next.provenance = maps.Clone(s.provenance)
	maps.Copy(next.provenance, inferred.Objects)

	changes := tableChanges{}
	for _, object := range inferred.Gone {
		changes.note(typedResourceOf(object), object, nil)
	}
	for object := range inferred.Objects {
		changes.note(typedResourceOf(object), object, object)
		if AddOnOf(object) != nil {
			next.custom[RefOf(object)] = object
		}
	}
	changes.applyTo(&next)
	next.index = newIndex(&next)
	next.masks = newMasks(&next, s.masks.secrets)

	next.logs = maps.Clone(s.logs)
	for _, log := range inferred.Logs {
		next.logs[logKey{key{log.Namespace, log.Pod}, log.Container, log.Previous}] = next.maskLog(log)
	}
	return &next
}

// Logs yields every log, in no order.
func (s *Snapshot) Logs() iter.Seq[Log] { return maps.Values(s.logs) }

// EventObjects yields every event as the API has it.
func (s *Snapshot) EventObjects() iter.Seq[*corev1.Event] { return slices.Values(s.events.All()) }

// SetController gives an object an owner that is known only by its kind and name.
func SetController(object kube.Object, kind, name string) {
	owner := metav1.OwnerReference{Kind: kind, Name: name, Controller: new(true)}
	if resource := ResourceFor("", kind); resource != nil {
		owner.APIVersion = path.Join(resource.Group, "v1")
	}
	object.SetOwnerReferences([]metav1.OwnerReference{owner})
}
