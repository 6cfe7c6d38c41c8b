package snapshot

import (
	"cmp"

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
	// Status is the object's present state.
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
	// StorageClassName is a claim's storage class.
	StorageClassName
	// PodIP is a pod's address.
	PodIP

	// Metadata is the rest of the metadata: the UID, the generation, the annotations and the owner references.
	Metadata
	// Times are the object's timestamps, to the second and on the same clock as those of other objects.
	Times

	// Everything is all of the above.
	Everything = Times<<1 - 1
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

// Provenance says where an object came from and what its source could not show.
type Provenance struct {
	// Origin is a file and line, where that tells more than the object's name.
	Origin string
	// Unknown fields are empty in the object although they may be set in the cluster.
	Unknown Field
	// Inferred fields were worked out from other evidence.
	Inferred Field
	// PodsListed is true of a node whose source also gave the requests of every pod on it.
	PodsListed bool
}

// Shows is true if the source of the object showed all of those fields.
func (s *Snapshot) Shows(object kube.Object, fields Field) bool {
	return len(s.provenance) == 0 || s.provenance[object].Unknown&fields == 0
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

// Pasted is true of an object that was read from text.
func (s *Snapshot) Pasted(object kube.Object) bool { return s.provenance[object].Origin != "" }

// ListsPods is true if the node's own source says what is requested on it.
func (s *Snapshot) ListsPods(node kube.Object) bool { return s.provenance[node].PodsListed }

// Source names an object for evidence: by file and line if it has them.
func (s *Snapshot) Source(object kube.Object) string {
	if origin := cmp.Or(s.origins[object], s.provenance[object].Origin); origin != "" {
		return origin
	}
	return RefOf(object).String()
}
