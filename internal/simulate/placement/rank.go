package placement

import (
	"cmp"
	"slices"

	corehelpers "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// rank sorts each node's blockers, and returns the nodes with the nearest to taking the pod first:
// selected before others, ordinary before reserved, and then by distance.
func rank(nodes []Node) []Node {
	for i := range nodes {
		nodes[i].classify()
	}
	// A pod that requests a GPU selects the nodes that have one, as surely as with a nodeSelector.
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.Selected && !n.Any(isMissingHardware) }) {
		for i := range nodes {
			nodes[i].Selected = nodes[i].Selected && !nodes[i].Any(isMissingHardware)
		}
	}
	// A Node is large, so it is quicker to sort indexes.
	order := indexesUpTo(len(nodes))
	slices.SortFunc(order, func(i, j int) int {
		a, b := &nodes[i], &nodes[j]
		return cmp.Or(
			falseFirst(!a.Selected, !b.Selected),
			falseFirst(a.Reserved, b.Reserved),
			falseFirst(a.System, b.System),
			cmp.Compare(a.distance, b.distance),
			i-j,
		)
	})
	return pick(nodes, order)
}

// classify sorts the node's blockers, and sets the fields that follow from them.
func (n *Node) classify() {
	if len(n.Blockers) > 1 {
		// This sorts a copy, since nodes can share a list.
		hardestFirst := func(a, b Blocker) int { return cmp.Compare(hardness(b), hardness(a)) }
		n.Blockers = distinct(slices.SortedStableFunc(slices.Values(n.Blockers), hardestFirst))
	}
	// Some installers keep pods off the control plane with a cordon.
	cordonedControlPlane := n.BlockedBy(cause.NodeCordoned) && kube.IsControlPlane(n.Node)
	n.System = cordonedControlPlane || n.Any(func(b Blocker) bool { return b.Sign == message.SystemOnly })
	n.Reserved = n.System || n.BlockedBy(cause.UntoleratedTaint)
	n.Selected = !n.BlockedBy(cause.NodeSelectorMismatch)
	n.distance = distance(n.Blockers)
}

// hardness says how far a blocker puts a node from taking the pod. What passes
// or is easily undone (a full node, a cordon) is nearer than what the pod's own
// spec requires, and that is nearer than what can never change on this node. So
// when a pod's only possible node is full or cordoned, that is the cause, and
// not the rule that excludes all the others.
func hardness(b Blocker) float64 {
	switch b.Cause {
	case cause.InsufficientResources:
		if b.Shortage == nil {
			return 11
		}
		lacking := min(1, float64(b.Shortage.Short())/float64(b.Shortage.Requested))
		if b.Shortage.TooBig() {
			return 25 + lacking
		}
		return 10 + lacking
	case cause.TooManyPods:
		return 11
	case cause.VolumeLimitExceeded:
		return 12
	case cause.NodeCordoned:
		return 14
	case cause.NodeUnavailable:
		return 15
	case cause.UntoleratedTaint:
		return 18
	case cause.HostPortConflict, cause.PodAntiAffinityConflict, cause.TopologySpreadUnsatisfied:
		return 20
	case cause.PodAffinityUnsatisfied, cause.VolumeNodeConflict, cause.NoMatchingVolume, cause.DeviceUnavailable:
		return 30
	case cause.NodeSelectorMismatch:
		return 40
	case cause.ClaimMissing, cause.ClaimUnbound, cause.ClaimInUse:
		return 50
	}
	return 22
}

// distance adds up the hardest blocker of each cause, and a little for each further one.
func distance(hardestFirst []Blocker) (total float64) {
	for i, b := range hardestFirst {
		if slices.ContainsFunc(hardestFirst[:i], func(earlier Blocker) bool { return earlier.Cause == b.Cause }) {
			total++
		} else {
			total += hardness(b)
		}
	}
	return total
}

func isMissingHardware(b Blocker) bool {
	return b.Shortage != nil && b.Shortage.Allocatable == 0 && corehelpers.IsExtendedResourceName(b.Shortage.Resource)
}

func distinct(blockers []Blocker) (kept []Blocker) {
	for _, b := range blockers {
		if !slices.ContainsFunc(kept, func(k Blocker) bool { return k.Key == b.Key }) {
			kept = append(kept, b)
		}
	}
	return kept
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
