package snapshot

import (
	"cmp"
	"iter"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// Field is a set of parts of an object.
type Field uint32

// The parts that a source may leave out.
const (
	// Keys are the key names of a Secret or a ConfigMap.
	Keys Field = 1 << iota
	// Spec is the whole of a spec. Without it, the parts that are set are true but others may be lacking.
	Spec
	// Status is the object's whole status. It is inferred if it was rebuilt from a summary, or from events.
	Status
	// Conditions are a pod's or a node's.
	Conditions
	Labels
	// OwnEvents are the events about the object.
	OwnEvents
	// Age is how long a pod has been as it is.
	Age
	// ContainerSpecs are the resources, ports and probes of all a pod's containers.
	ContainerSpecs
	PodVolumes
	// Tolerations are a pod's, with its node selector.
	Tolerations
	Taints
	// Allocatable is what a node has allocatable.
	Allocatable
	// StorageClassName is that of a PVC or a PersistentVolume.
	StorageClassName
	// PodIP is a pod's address.
	PodIP

	// Metadata is the rest of the metadata: the UID, the generation, the annotations and the finalizers.
	Metadata
	// Times are the object's timestamps, to the second and on the same clock as those of other objects.
	Times

	// Existence is that there is such an object. It is inferred if the object is only named by something else.
	Existence
	// Owners are the owner references.
	Owners
	// Phase is the part of Status that `kubectl get` prints: "Pending", "CrashLoopBackOff", "0/3".
	Phase
	// StatusDetails are the state of each container of a pod, or the count of a workload's pods in each state.
	StatusDetails
	// Subject is the object that an event is about.
	Subject
	// Reason is an event's. It is inferred for a message that stands alone.
	Reason

	// Everything is all of the above.
	Everything = Reason<<1 - 1
)

// Knowledge says how well a fact is known.
type Knowledge int

const (
	// NotKnown means that the evidence does not tell. An empty field then means nothing.
	NotKnown Knowledge = iota
	// Inferred means that the fact was worked out from others, and may be rough or incomplete.
	Inferred
	// Observed means that the evidence shows the fact as the API server has it.
	Observed
)

// Provenance says how well each part of an object is known. The zero value means that all of it is observed.
type Provenance struct {
	// Origin is a file and line to cite, where that tells more than the object's name. No decision may depend on it.
	Origin string
	// Unknown fields are empty in the object although they may be set in the cluster.
	Unknown Field
	// Inferred fields were worked out from other evidence.
	Inferred Field
	// EventsListed is true if the evidence for the object also lists all its events, even if there are none.
	EventsListed bool
	// Users is set if the evidence for a node or a PVC also says which pods use it.
	Users *Users
}

// Users are the pods on a node, or those that mount a PVC.
type Users struct {
	// Pods have a name, and on a node a namespace and requests. The list may be cut short.
	Pods []*corev1.Pod
	// Count and Requests are a node's totals, over all its pods.
	Count    int
	Requests corev1.ResourceList
}

// Shows is true if all of those fields are observed or inferred.
func (p Provenance) Shows(fields Field) bool { return p.Unknown&fields == 0 }

// Observed is true if all of those fields are observed.
func (p Provenance) Observed(fields Field) bool { return (p.Unknown|p.Inferred)&fields == 0 }

// Provenance says how well each part of an object is known.
func (s *Snapshot) Provenance(object kube.Object) Provenance { return s.provenance[object] }

// Partial yields the objects, other than events, of which some part is not observed. They come in no order.
func (s *Snapshot) Partial() iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		for object, known := range s.provenance {
			if _, isEvent := object.(*corev1.Event); isEvent || known.Observed(Everything) {
				continue
			}
			// The map also has the objects that others have replaced.
			if s.Find(RefOf(object)) == object && !yield(object) {
				return
			}
		}
	}
}

// Shows is true if all of those fields of the object are observed or inferred.
func (s *Snapshot) Shows(object kube.Object, fields Field) bool {
	return s.provenance[object].Shows(fields)
}

// Knowledge says how well the least known of those fields is known.
func (s *Snapshot) Knowledge(object kube.Object, fields Field) Knowledge {
	switch known := s.provenance[object]; {
	case known.Unknown&fields != 0:
		return NotKnown
	case known.Inferred&fields != 0:
		return Inferred
	}
	return Observed
}

// Observed is true if the evidence shows all of those fields as the API server has them.
func (s *Snapshot) Observed(object kube.Object, fields Field) bool {
	return s.Knowledge(object, fields) == Observed
}

// ListsPods is true if the node's own source says what is requested on it.
func (s *Snapshot) ListsPods(node kube.Object) bool { return s.provenance[node].Users != nil }

// Source names an object for evidence: by file and line if it has them.
func (s *Snapshot) Source(object kube.Object) string {
	if origin := cmp.Or(s.origins[object], s.provenance[object].Origin); origin != "" {
		return origin
	}
	return RefOf(object).String()
}
