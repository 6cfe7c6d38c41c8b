package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/storage"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// relevance says how likely it is that a reason in the scheduler's message is about the nodes that the pod was meant for.
// The scheduler checks cordons and taints before labels. So the nodes that it counts under those may well match the pod,
// and the nodes that fail a later filter do match it.
type relevance int

const (
	irrelevant relevance = iota
	// othersNodes have a taint that has nothing to do with the pod.
	othersNodes
	leavingNodes
	unselectedNodes
	// maybeSelectedNodes are cordoned, unavailable, or tainted in a way that suggests that they are for the pod.
	maybeSelectedNodes
	// ambiguousAffinity is the line that old schedulers add to a more exact one.
	ambiguousAffinity
	selectedNodes
	// decisive reasons hold for every node, or for a new one that never finished starting.
	decisive
	// requiredNode has the pod or the volume that this pod must be near.
	requiredNode
)

// rankedReasons returns the reasons that may be the cause, the likeliest first.
func (d *diagnosis) rankedReasons() []message.Reason {
	reasons := slices.DeleteFunc(slices.Clone(d.Message.Reasons), func(r message.Reason) bool { return r.Cause == "" })
	if own := slices.DeleteFunc(slices.Clone(reasons), d.followsFromPinning); len(own) > 0 {
		reasons = own
	}
	slices.SortStableFunc(reasons, func(a, b message.Reason) int {
		return cmp.Or(cmp.Compare(d.relevanceOf(b), d.relevanceOf(a)), cmp.Compare(b.Filter, a.Filter), cmp.Compare(b.Count, a.Count))
	})
	return reasons
}

// followsFromPinning is true of a reason that only says that the other nodes are not the pod's own.
func (d *diagnosis) followsFromPinning(r message.Reason) bool {
	if r.Sign == message.NotItsNode {
		return true
	}
	allButOne := d.Owner.Kind == "DaemonSet" || r.Count == d.Message.Nodes-1
	return r.Cause == cause.NodeSelectorMismatch && d.Pinned() && allButOne
}

func (d *diagnosis) relevanceOf(r message.Reason) relevance {
	onEveryNode := r.Count > 0 && r.Count == d.Message.Nodes
	switch {
	case d.onlyOnUnwantedNodes(r):
		return irrelevant
	case d.onRequiredNode(r):
		return requiredNode
	case r.Sign == message.Starting && d.Result == nil && d.MessageOutlastsStartup():
		return decisive
	case r.Sign == message.EitherAffinity:
		return ambiguousAffinity
	case onEveryNode && r.Sign != message.SystemOnly:
		return decisive
	case r.Cause == cause.NodeSelectorMismatch:
		return unselectedNodes
	case d.taintMayBeOnItsNodes(r):
		return maybeSelectedNodes
	case r.Sign == message.SystemOnly:
		return irrelevant
	case r.Cause == cause.UntoleratedTaint:
		return othersNodes
	case r.Cause == cause.NodeUnavailable && r.Sign == message.Leaving:
		return leavingNodes
	case r.Cause == cause.NodeUnavailable, r.Cause == cause.NodeCordoned:
		return maybeSelectedNodes
	}
	return selectedNodes
}

// onlyOnUnwantedNodes is true if the known nodes show that a reason is only about the control plane,
// or about nodes that the pod does not select.
func (d *diagnosis) onlyOnUnwantedNodes(r message.Reason) bool {
	if d.Result == nil || r.Count == 0 || r.Count == d.Message.Nodes {
		return false
	}
	switch r.Cause {
	case cause.NodeSelectorMismatch:
		unselected := d.Result.Count(func(n placement.Node) bool { return !n.Selected })
		return d.AllNodesKnown() && d.Result.Nodes[0].Selected && r.Count <= unselected
	case cause.NodeCordoned, cause.UntoleratedTaint, cause.NodeUnavailable:
		return r.Count <= d.countUnwantedNodes(r)
	}
	return false
}

// countUnwantedNodes counts the control plane nodes and the unselected nodes that may be among those of a cordon or taint reason.
func (d *diagnosis) countUnwantedNodes(r message.Reason) int {
	someAreSelected := d.Result.Nodes[0].Selected
	var controlPlane, unselected, unselectedAndBlocked int
	for _, n := range d.Result.Nodes {
		mayHaveTaint := r.Sign == message.UnnamedTaint && !d.Shows(n.Node, snapshot.Taints)
		blocked := n.BlockedBy(r.Cause) || mayHaveTaint
		switch {
		case blocked && kube.IsControlPlane(n.Node):
			controlPlane++
		case someAreSelected && !n.Selected:
			unselected++
			if blocked {
				unselectedAndBlocked++
			}
		}
	}
	// The scheduler counts each node once, so those that it counts as a label mismatch cannot be among them.
	if mismatch := d.Message.About(cause.NodeSelectorMismatch); len(mismatch) > 0 && d.AllNodesKnown() {
		unselectedAndBlocked = min(unselectedAndBlocked, max(0, unselected-mismatch[0].Count))
	}
	return controlPlane + unselectedAndBlocked
}

// onRequiredNode is true if a reason is about a known node that has the pod or the volume which this pod must be near.
func (d *diagnosis) onRequiredNode(r message.Reason) bool {
	if d.Result == nil {
		return false
	}
	needsPod := d.Message.Says(cause.PodAffinityUnsatisfied) && r.Cause != cause.PodAffinityUnsatisfied
	pv, _ := storage.RestrictedPV(d.State)
	needsPV := pv != nil && d.Message.Says(cause.VolumeNodeConflict)
	inNamespace := func(other *corev1.Pod) bool { return other.Namespace == d.Pod.Namespace }
	return d.AnyNode(func(n placement.Node) bool {
		if n.Reserved || !n.BlockedBy(r.Cause) {
			return false
		}
		hasPod := needsPod && !n.BlockedBy(cause.PodAffinityUnsatisfied) && slices.ContainsFunc(n.Pods, inNamespace)
		return hasPod || (needsPV && kube.PVReachable(pv, n.Node))
	})
}

// taintMayBeOnItsNodes is true of a reason about a taint that the nodes which were meant for the pod may have.
func (d *diagnosis) taintMayBeOnItsNodes(r message.Reason) bool {
	if r.Cause == cause.UntoleratedTaint && asksForPool(d.Pod, r.Key, r.Detail) {
		return true
	}
	return r.Sign == message.UnnamedTaint && d.AnyNode(func(n placement.Node) bool {
		return n.Selected && (n.OnlyBlockedBy(cause.NodeUnavailable) || d.taintedForPod(n))
	})
}

// taintedForPod is true of a node with a taint that the pod nearly tolerates, or that resembles what the pod asks for.
func (d *diagnosis) taintedForPod(n placement.Node) bool {
	b, _ := n.Blocker(cause.UntoleratedTaint)
	if b.Taint == nil {
		return false
	}
	sameKey := func(t corev1.Toleration) bool { return t.Key == b.Taint.Key }
	return asksForPool(d.Pod, b.Taint.Key, b.Taint.Value) || slices.ContainsFunc(d.Pod.Spec.Tolerations, sameKey)
}

// asksForPool is true if the pod asks for a label or a resource that resembles the taint. A dedicated pool usually has both.
func asksForPool(pod *corev1.Pod, taintKey, taintValue string) bool {
	if taintKey == "" {
		return false
	}
	valueIsTelling := taintValue != "" && taintValue != "true"
	for _, r := range slices.Concat(placement.NodeRequirements(pod)...) {
		if r.Key == taintKey || slices.Contains(r.Values, taintKey) {
			return true
		}
		if valueIsTelling && slices.Contains(r.Values, taintValue) {
			return true
		}
	}
	_, requested := kube.Requests(pod)[corev1.ResourceName(taintKey)]
	return requested
}
