package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// hardness says how far a blocker puts a node from taking the pod. What passes
// or is easily undone (a full node, a cordon) is nearer than what the pod's own
// rules demand, and that is nearer than what can never change on this node. So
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
func distance(n Node) (total float64) {
	for i, b := range n.Blockers {
		if slices.ContainsFunc(n.Blockers[:i], func(earlier Blocker) bool { return earlier.Cause == b.Cause }) {
			total++
		} else {
			total += hardness(b)
		}
	}
	return total
}

// rank puts the nodes that the author meant first, ordinary ones before those set aside, and then the nearest.
func (t *trial) rank() {
	nodes := t.result.Nodes
	for i := range nodes {
		n := &nodes[i]
		if len(n.Blockers) > 1 {
			n.Blockers = distinct(slices.SortedStableFunc(slices.Values(n.Blockers), func(a, b Blocker) int { return cmp.Compare(hardness(b), hardness(a)) }))
		}
		_, unselected := n.Blocker(cause.NodeSelectorMismatch)
		_, tainted := n.Blocker(cause.UntoleratedTaint)
		_, cordoned := n.Blocker(cause.NodeCordoned)
		// Some installers keep pods off the control plane with a cordon.
		n.System = (cordoned && kube.IsControlPlane(n.Node)) || slices.ContainsFunc(n.Blockers, func(b Blocker) bool { return b.Sign == message.SystemOnly })
		n.SetAside = tainted || n.System
		n.Meant, n.distance = !unselected, distance(*n)
	}
	// A pod that asks for a GPU means the nodes that have one, as surely as if it selected them.
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.Meant && !lacksHardware(n) }) {
		for i := range nodes {
			nodes[i].Meant = nodes[i].Meant && !lacksHardware(nodes[i])
		}
	}
	order := make([]int, len(nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := &nodes[i], &nodes[j]
		return cmp.Or(falseFirst(!a.Meant, !b.Meant), falseFirst(a.SetAside, b.SetAside), falseFirst(a.System, b.System), cmp.Compare(a.distance, b.distance), i-j)
	})
	t.result.Nodes = make([]Node, len(nodes))
	for i, from := range order {
		t.result.Nodes[i] = nodes[from]
	}
}

func lacksHardware(n Node) bool {
	return slices.ContainsFunc(n.Blockers, func(b Blocker) bool {
		return b.Shortage != nil && b.Shortage.Allocatable == 0 && corehelpers.IsExtendedResourceName(b.Shortage.Resource)
	})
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

// Alike joins the nodes that have the same blockers, nearest first.
func (r *Result) Alike() (groups [][]Node) {
	var keys []string
	position, of, sizes := map[string]int{}, make([]int, len(r.Nodes)), []int{}
	for i := range r.Nodes {
		keys = keys[:0]
		for j := range r.Nodes[i].Blockers {
			keys = append(keys, r.Nodes[i].Blockers[j].Key)
		}
		slices.Sort(keys)
		key := strings.Join(keys, "\n")
		if _, seen := position[key]; !seen {
			position[key], sizes = len(sizes), append(sizes, 0)
		}
		of[i] = position[key]
		sizes[of[i]]++
	}
	for _, size := range sizes {
		groups = append(groups, make([]Node, 0, size))
	}
	for i, group := range of {
		groups[group] = append(groups[group], r.Nodes[i])
	}
	return groups
}

// Groups words those groups. Their lists are shared between calls.
func (r *Result) Groups() []finding.NodeGroup {
	if r.groups == nil {
		r.groups = []finding.NodeGroup{}
		for _, nodes := range r.Alike() {
			group := finding.NodeGroup{Names: Names(nodes), Blockers: []finding.Blocker{}}
			for _, b := range nodes[0].Blockers {
				group.Blockers = append(group.Blockers, finding.Blocker{Cause: b.Cause, Detail: acrossNodes(b, nodes)})
			}
			r.groups = append(r.groups, group)
		}
	}
	return slices.Clone(r.groups)
}

// acrossNodes words a blocker for all the nodes of a group.
func acrossNodes(first Blocker, nodes []Node) string {
	var amounts []int64
	holders := map[*corev1.Pod]bool{}
	same := true
	for _, n := range nodes {
		b := n.Blockers[slices.IndexFunc(n.Blockers, func(b Blocker) bool { return b.Key == first.Key })]
		same = same && b.Detail == first.Detail
		if b.Shortage != nil {
			amounts = append(amounts, b.Shortage.Short())
		} else {
			holders[b.Holder] = true
		}
	}
	switch {
	case same:
		return first.Detail
	case first.Cause == cause.TooManyPods:
		return "pods: at the limit"
	case first.Shortage != nil:
		name := first.Shortage.Resource
		return fmt.Sprintf("%s: %s to %s short", name, kube.Quantity(name, slices.Min(amounts)), kube.Quantity(name, slices.Max(amounts)))
	}
	return fmt.Sprintf("%s and %d more", first.Detail, len(holders)-1)
}
