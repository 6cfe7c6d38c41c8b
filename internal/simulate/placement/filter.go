package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// cycle holds the state of filtering one pod, like a scheduling cycle.
type cycle struct {
	*Cluster
	// pod is a copy, without the PVCs and ResourceClaims that cannot be tested node by node.
	pod    *corev1.Pod
	result *Result
	// pvcBlockers block every node.
	pvcBlockers []Blocker

	// The rest are caches of what is the same for many nodes. Each is filled on first use.
	hosts            map[string]bool
	spreads          []*Spread
	affinity         *affinityState
	nodeAffinity     [][]Blocker
	blockerByTaint   map[corev1.Taint]Blocker
	causeByMessage   map[string]cause.Code
	lackingByMessage map[string][]Shortage
}

func (c *Cluster) newCycle(pod *corev1.Pod) *cycle {
	cy := &cycle{
		Cluster:          c,
		pod:              withUID(pod).DeepCopy(),
		result:           &Result{},
		blockerByTaint:   map[corev1.Taint]Blocker{},
		causeByMessage:   map[string]cause.Code{},
		lackingByMessage: map[string][]Shortage{},
	}
	cy.dropUnusablePVCs()
	cy.dropUnreadResourceClaims()
	cy.noteUnseen(pod)
	return cy
}

// filterAllNodes differs from the scheduler, which stops at a node's first rejection: it finds every blocker of every node.
func (c *cycle) filterAllNodes() *Result {
	c.result.Nodes = make([]Node, len(c.nodes))
	for i, info := range c.nodes {
		withNominated := c.addNominatedPods(info)
		c.result.Nodes[i] = Node{
			Node:     info.Node(),
			Blockers: slices.Clip(slices.Clone(c.pvcBlockers)),
			Pods:     c.podsOf(withNominated),
			info:     withNominated,
		}
	}
	for _, plugin := range c.plugins {
		c.runOnAllNodes(plugin)
	}
	c.result.Nodes = rank(c.result.Nodes)
	return c.result
}

func (c *cycle) runOnAllNodes(plugin fwk.FilterPlugin) {
	state, preFilterStatus := c.runPreFilter(plugin)
	if preFilterStatus.IsSkip() {
		return
	}
	name := plugin.Name()
	for i, info := range c.nodes {
		node := &c.result.Nodes[i]
		if !c.checkEvidence(name, node.Node) {
			continue
		}
		status := preFilterStatus
		if status.IsSuccess() {
			status = c.runFilter(plugin, state, info, node.info)
		}
		if status.IsRejected() {
			node.addBlockers(c.explain(name, status, node.info))
		} else if !status.IsSuccess() {
			c.noteError(plugin, status)
			return
		}
	}
}

func (n *Node) addBlockers(blockers []Blocker) {
	if n.Blockers == nil {
		// Many nodes can share one list. Clipping it makes the next append copy it.
		n.Blockers = slices.Clip(blockers)
		return
	}
	n.Blockers = append(n.Blockers, blockers...)
}

// runFilter tests a node as the scheduler does: with the pods that are nominated
// for it, and again without, since they may never come.
func (c *cycle) runFilter(plugin fwk.FilterPlugin, state fwk.CycleState, info, withNominated fwk.NodeInfo) *fwk.Status {
	if nominated := c.nominatedPods(info); len(nominated) > 0 {
		status := c.runFilterWithNominated(plugin, state.Clone(), withNominated, nominated)
		if !status.IsSuccess() {
			return status
		}
	}
	return plugin.Filter(c.ctx, state, c.pod, info)
}

func (c *cycle) runFilterWithNominated(plugin fwk.FilterPlugin, state fwk.CycleState, info fwk.NodeInfo, nominated []fwk.PodInfo) *fwk.Status {
	if pre, ok := plugin.(fwk.PreFilterPlugin); ok && pre.PreFilterExtensions() != nil {
		for _, other := range nominated {
			status := pre.PreFilterExtensions().AddPod(c.ctx, state, c.pod, other, info)
			if !status.IsSuccess() {
				return status
			}
		}
	}
	return plugin.Filter(c.ctx, state, c.pod, info)
}

func isNominated(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" && pod.DeletionTimestamp == nil
}

// nominatedPods returns the other pods that are nominated for the node and have at least the pod's priority.
func (c *cycle) nominatedPods(info fwk.NodeInfo) (pods []fwk.PodInfo) {
	if len(c.initial.nominated) == 0 {
		return nil
	}
	for _, other := range c.initial.nominated[info.Node().Name] {
		comesFirst := corev1helpers.PodPriority(other.GetPod()) >= corev1helpers.PodPriority(c.pod)
		if comesFirst && other.GetPod().UID != c.pod.UID {
			pods = append(pods, other)
		}
	}
	return pods
}

// addNominatedPods returns a copy of the node with those pods on it, or the node itself if there are none.
func (c *cycle) addNominatedPods(info fwk.NodeInfo) fwk.NodeInfo {
	nominated := c.nominatedPods(info)
	if len(nominated) == 0 {
		return info
	}
	withNominated := info.Snapshot()
	for _, other := range nominated {
		withNominated.AddPodInfo(other)
	}
	return withNominated
}
