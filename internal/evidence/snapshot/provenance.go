package snapshot

import "cmp"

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
	// Room is what a node has allocatable.
	Room
	// Class is a claim's storage class.
	Class
	// PodIP is a pod's address.
	PodIP

	// Everything is all of the above.
	Everything = PodIP<<1 - 1
)

// Provenance says where an object came from and what its source could not show.
type Provenance struct {
	// Origin is a file and line, where that tells more than the object's name.
	Origin string
	// Unshown fields are empty in the object although they may be set in the cluster.
	Unshown Field
	// PodsListed is true of a node whose source also gave the requests of every pod on it.
	PodsListed bool
}

// Shows is true if the source of the object showed all of those fields.
func (s *Snapshot) Shows(object Object, fields Field) bool {
	return len(s.provenance) == 0 || s.provenance[object].Unshown&fields == 0
}

// Pasted is true of an object that was read from text.
func (s *Snapshot) Pasted(object Object) bool { return s.provenance[object].Origin != "" }

// ListsPods is true if the node's own source says what is requested on it.
func (s *Snapshot) ListsPods(node Object) bool { return s.provenance[node].PodsListed }

// Source names an object for evidence: by file and line if it has them.
func (s *Snapshot) Source(object Object) string {
	if origin := cmp.Or(s.origins[object], s.provenance[object].Origin); origin != "" {
		return origin
	}
	return RefOf(object).String()
}
