package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Result says where a pod fits. Replicas share one, so callers must not change it.
type Result struct {
	// Nodes has every known node, the nearest to taking the pod first.
	Nodes []Node
	// Untested names the tests that the evidence did not allow: "volumes", "devices".
	Untested []string

	// These cache Groups and WhereCached.
	groups     []finding.NodeGroup
	nodesByKey map[string][]Node
}

// Node is the filters' answer for one node.
type Node struct {
	*corev1.Node
	// Blockers has the hardest to remove first. It is empty if the pod fits.
	Blockers []Blocker
	// Selected is true if the node matches the pod's nodeSelector and node affinity.
	// If some such nodes have the extended resources that the pod requests, only those are selected.
	Selected bool
	// Reserved is true if the node is kept for other pods, as by a taint, and System if those are the cluster's own.
	Reserved, System bool
	// Pods are those that are bound to it or nominated for it.
	Pods []*corev1.Pod

	// info includes the nominated pods.
	info     fwk.NodeInfo
	distance float64
}

// Blocker is one reason why one node cannot take the pod. The fields after Detail are set where they apply.
type Blocker struct {
	Cause cause.Code
	Sign  message.Sign
	// Key is equal for the blockers of different nodes that are reported as one.
	Key string
	// Detail says it in a few words.
	Detail string

	Shortage *Shortage
	Taint    *corev1.Taint
	// Holder is the pod that has the host port or the PVC, or on the other side of the anti-affinity.
	Holder      *corev1.Pod
	PVC         string
	Term        *corev1.PodAffinityTerm
	Spread      *Spread
	Requirement *NodeRequirement
	// Port is a host port.
	Port int32
}

// Used is how much of a resource its pods request, in the scheduler's units.
func (n Node) Used(name corev1.ResourceName) int64 { return amountOf(n.info.GetRequested(), name) }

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
	var indexes []int
	for i, n := range r.Nodes {
		if matches(n) {
			indexes = append(indexes, i)
		}
	}
	return pick(r.Nodes, indexes)
}

// WhereCached is Where for a question that every replica asks.
// The key must tell all that the answer depends on, and callers must not change the list.
func (r *Result) WhereCached(key string, matches func(Node) bool) []Node {
	if r.nodesByKey == nil {
		r.nodesByKey = map[string][]Node{}
	}
	nodes, cached := r.nodesByKey[key]
	if !cached {
		nodes = slices.Clip(r.Where(matches))
		r.nodesByKey[key] = nodes
	}
	return nodes
}

// pick allocates once. Growing a list of thousands of nodes step by step would allocate several times its size.
func pick(nodes []Node, indexes []int) []Node {
	picked := slices.Grow([]Node(nil), len(indexes))
	for _, i := range indexes {
		picked = append(picked, nodes[i])
	}
	return picked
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
