package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Result says where a pod fits. Replicas share one, so callers must not change it.
type Result struct {
	// Nodes has every known node, the nearest to taking the pod first.
	Nodes []Node
	// Untested names the tests that the evidence did not allow: "volumes", "devices".
	Untested []string

	groups []finding.NodeGroup
	chosen map[string][]Node
}

// Node is one node's answer.
type Node struct {
	*corev1.Node
	// Blockers has the hardest to remove first. It is empty if the pod fits.
	Blockers []Blocker
	// Meant is true if the node is one that the pod's author asked for.
	Meant bool
	// SetAside is true if someone has kept the node for other pods, and System if those are the cluster's own.
	SetAside, System bool
	// Pods are those that hold room on it, or have been promised room.
	Pods []*corev1.Pod

	info     fwk.NodeInfo
	distance float64
}

// Used is how much of a resource its pods request, in the scheduler's units.
func (n Node) Used(name corev1.ResourceName) int64 { return amountOf(n.info.GetRequested(), name) }

func amountOf(r fwk.Resource, name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.GetMilliCPU()
	case corev1.ResourceMemory:
		return r.GetMemory()
	case corev1.ResourceEphemeralStorage:
		return r.GetEphemeralStorage()
	}
	return r.GetScalarResources()[name]
}

// Blocker is one reason why one node cannot take the pod.
type Blocker struct {
	Cause cause.Code
	Sign  message.Sign
	// Key is equal for the blockers of different nodes that are told as one.
	Key string
	// Detail says it in a few words.
	Detail string

	Shortage *Shortage
	Taint    *corev1.Taint
	// Holder is the pod that has the port or the claim, or that the pod must not be near.
	Holder *corev1.Pod
	// Claim is the PersistentVolumeClaim concerned.
	Claim string
	// Term is the affinity or anti-affinity term concerned.
	Term   *corev1.PodAffinityTerm
	Spread *Spread
	Demand *NodeRequirement
	// Port is the host port concerned.
	Port int32
}

// Shortage is a resource of which a node has too little, in the scheduler's units.
type Shortage struct {
	Resource                     corev1.ResourceName
	Requested, Used, Allocatable int64
}

// Free is what the node has left.
func (s Shortage) Free() int64 { return max(0, s.Allocatable-s.Used) }

// Short is how much more the pod needs.
func (s Shortage) Short() int64 { return s.Requested - (s.Allocatable - s.Used) }

// TooBig is true if the pod would not fit even on the empty node.
func (s Shortage) TooBig() bool { return s.Requested > s.Allocatable }

// Unit is that in which the pod's request is written.
func (s Shortage) Unit() kube.Unit { return kube.UnitOf(s.Resource, s.Requested) }

// Any is true if a blocker matches.
func (n Node) Any(matches func(Blocker) bool) bool { return slices.ContainsFunc(n.Blockers, matches) }

// BlockedBy is true if the node has a blocker of that cause.
func (n Node) BlockedBy(code cause.Code) bool {
	for i := range n.Blockers {
		if n.Blockers[i].Cause == code {
			return true
		}
	}
	return false
}

// Shortage is nil unless the node has too little of that resource.
func (n Node) Shortage(name corev1.ResourceName) *Shortage {
	for i := range n.Blockers {
		if s := n.Blockers[i].Shortage; s != nil && s.Resource == name {
			return s
		}
	}
	return nil
}

// Fits is true if nothing blocks the node.
func (n Node) Fits() bool { return len(n.Blockers) == 0 }

// Blocker returns the node's hardest blocker of that cause.
func (n Node) Blocker(code cause.Code) (Blocker, bool) {
	if i := slices.IndexFunc(n.Blockers, func(b Blocker) bool { return b.Cause == code }); i >= 0 {
		return n.Blockers[i], true
	}
	return Blocker{}, false
}

// OnlyBlockedBy is true if the node has blockers, and all are of that cause.
func (n Node) OnlyBlockedBy(code cause.Code) bool {
	return !n.Fits() && !slices.ContainsFunc(n.Blockers, func(b Blocker) bool { return b.Cause != code })
}

// Count counts the nodes that match.
func (r *Result) Count(matches func(Node) bool) (count int) {
	for _, n := range r.Nodes {
		if matches(n) {
			count++
		}
	}
	return count
}

// Where returns the nodes that match, nearest first.
func (r *Result) Where(matches func(Node) bool) []Node {
	var chosen []int32
	for i, n := range r.Nodes {
		if matches(n) {
			chosen = append(chosen, int32(i))
		}
	}
	// Growing a list of thousands of nodes step by step would allocate several times its size.
	nodes := slices.Grow([]Node(nil), len(chosen))
	for _, i := range chosen {
		nodes = append(nodes, r.Nodes[i])
	}
	return nodes
}

// Once is Where for a question that every replica asks. The key must tell all that the answer depends on, and callers must not change the list.
func (r *Result) Once(key string, matches func(Node) bool) []Node {
	if r.chosen == nil {
		r.chosen = map[string][]Node{}
	}
	nodes, found := r.chosen[key]
	if !found {
		nodes = slices.Clip(r.Where(matches))
		r.chosen[key] = nodes
	}
	return nodes
}

// Names returns the nodes' names.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

// PodName leaves out the namespace of a pod that is in this one.
func PodName(pod *corev1.Pod, namespace string) string {
	if pod.Namespace == namespace {
		return pod.Name
	}
	return pod.Namespace + "/" + pod.Name
}
