package search

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// nearestGroups is how many groups of like nodes are looked at for one obstacle.
const nearestGroups = 5

// forUnschedulable proposes, for each of the nearest groups of nodes, ways to remove all its blockers.
func (p *proposer) forUnschedulable() (options []option) {
	result := p.Nodes()
	if result == nil {
		// Without the nodes, only a missing PVC leaves a pod unschedulable.
		for _, use := range kube.PVCsOf(p.Pod) {
			options = append(options, alternatives(p.correctPVCName(use.PVC))...)
		}
		return options
	}
	groups := result.Alike()
	for _, group := range groups[:min(len(groups), nearestGroups)] {
		options = append(options, p.unblock(result, group[0])...)
	}
	return slices.Concat(options, alternatives(p.addNodes(result)), alternatives(p.scaleDown(p.Ready)))
}

// unblock varies the candidate for one of the node's blockers at a time, and takes the cheapest for the others.
func (p *proposer) unblock(result *placement.Result, node placement.Node) (options []option) {
	var byBlocker [][]candidate
	var cheapest option
	for _, blocker := range node.Blockers {
		candidates := p.forBlocker(result, node, blocker)
		if len(candidates) == 0 {
			return nil
		}
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.cost, b.cost) })
		byBlocker = append(byBlocker, candidates)
		cheapest = cheapest.with(candidates[0])
	}
	for i, candidates := range byBlocker {
		replaced := candidates[0].setting
		if i > 0 {
			// The option with all the cheapest came with the first blocker.
			candidates = candidates[1:]
		}
		for _, varied := range candidates {
			others := slices.DeleteFunc(slices.Clone(cheapest), func(c candidate) bool { return c.setting == replaced || c.setting == varied.setting })
			options = append(options, option{varied}.with(others...))
		}
	}
	return options
}

// forBlocker returns the candidates that would each remove one blocker of a node.
func (p *proposer) forBlocker(result *placement.Result, node placement.Node, blocker placement.Blocker) []candidate {
	var oldPodsFirst []candidate
	if p.oldPodsMayCause(node, blocker) {
		oldPodsFirst = p.stopOldPodsFirst(blocker.Cause == cause.ClaimInUse)
	}
	switch blocker.Cause {
	case cause.InsufficientResources:
		if blocker.Shortage == nil {
			return nil
		}
		return append(oldPodsFirst, p.fitNodes(result, node, blocker.Shortage.Resource)...)
	case cause.TooManyPods, cause.VolumeLimitExceeded, cause.ClaimInUse:
		return oldPodsFirst
	case cause.NodeCordoned:
		return uncordon(node)
	case cause.UntoleratedTaint:
		return []candidate{p.tolerate(result, node), removeTaints(node)}
	case cause.NodeSelectorMismatch:
		return p.forNodeRequirement(result, node, blocker.Requirement)
	case cause.PodAffinityUnsatisfied:
		return p.forPodAffinity(blocker)
	case cause.PodAntiAffinityConflict:
		return append(oldPodsFirst, p.forPodAntiAffinity(blocker)...)
	case cause.TopologySpreadUnsatisfied:
		return append(oldPodsFirst, p.forTopologySpread(result, node, blocker)...)
	case cause.HostPortConflict:
		return append(oldPodsFirst, p.forHostPort(result, blocker)...)
	case cause.ClaimMissing:
		return p.correctPVCName(blocker.PVC)
	case cause.ClaimUnbound, cause.NoMatchingVolume:
		return p.forUnboundPVC(blocker.PVC)
	}
	return nil
}

// oldPodsMayCause is true if the blocker may go once the workload's outdated pods have.
func (p *proposer) oldPodsMayCause(node placement.Node, blocker placement.Blocker) bool {
	switch {
	case blocker.Cause == cause.InsufficientResources && blocker.Shortage != nil && blocker.Shortage.TooBig():
		return false
	case blocker.Holder != nil:
		return p.isOld(blocker.Holder)
	case blocker.Spread != nil:
		return len(p.Old) > 0
	}
	return slices.ContainsFunc(node.Pods, p.isOld)
}

func (p *proposer) useDefaultScheduler() candidate {
	return p.editPodSpec(proposal{
		action: finding.SetScheduler, cost: costMild, field: "schedulerName",
		summary: fmt.Sprintf("use the default scheduler for %s, instead of %q", p.Workload, p.Pod.Spec.SchedulerName),
	}, func(spec *corev1.PodSpec) { spec.SchedulerName = corev1.DefaultSchedulerName })
}

// removeGates removes the scheduling gates from the template, or from the pods if a webhook has added them.
func (p *proposer) removeGates() candidate {
	var names []string
	for _, gate := range p.Pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	gates := phrase.List(names, 3)
	remove := func(spec *corev1.PodSpec) { spec.SchedulingGates = nil }
	var gatedPods []finding.Ref
	for _, pod := range p.After.PodsUnder(p.Workload) {
		if len(pod.Spec.SchedulingGates) > 0 && p.Workload.Kind != "Pod" {
			gatedPods = append(gatedPods, snapshot.RefOf(pod))
		}
	}
	// A gate in the template would hold the next pod again.
	if len(gatedPods) == 0 || len(p.template().SchedulingGates) > 0 {
		return p.editPodSpec(proposal{
			action: finding.LiftGate, cost: costRelaxed + 1, field: "schedulingGates",
			summary: fmt.Sprintf("remove scheduling gate %s from %s, if no controller is going to remove it", gates, p.Workload),
		}, remove)
	}
	fromPods := p.editPodSpec(proposal{
		action: finding.LiftGate, cost: costRelaxed, field: "schedulingGates of the pods",
		summary: fmt.Sprintf("remove scheduling gate %s from the pods of %s, if no controller is going to; this skips what the gate waits for",
			gates, p.Workload),
	}, remove)
	fromPods.Targets = gatedPods
	return fromPods
}

func (p *proposer) forHostPort(result *placement.Result, blocker placement.Blocker) (candidates []candidate) {
	// On the host's network the port is the app's own, which no patch of the pod changes.
	if p.Pod.Spec.HostNetwork {
		return nil
	}
	field := "hostPort " + phrase.Number(blocker.Port)
	// The workload's own pods would conflict on any other port too.
	if !p.isOwn(blocker.Holder) {
		free := p.nextFreeHostPort(result, blocker.Port)
		candidates = append(candidates, p.editPodSpec(proposal{
			action: finding.ChangeHostPort, cost: costRelaxed, field: field, value: phrase.Number(free),
			summary: fmt.Sprintf("move %s from host port %d to %d, and update its clients", p.Workload, blocker.Port, free),
		}, replaceHostPort(blocker.Port, free)))
	}
	return append(candidates, p.editPodSpec(proposal{
		action: finding.DropHostPort, cost: costDrastic - 5, field: field,
		summary: fmt.Sprintf("remove host port %d from %s, and reach it through a Service", blocker.Port, p.Workload),
	}, replaceHostPort(blocker.Port, 0)))
}

// nextFreeHostPort returns the first port from that one on which no node has in use.
func (p *proposer) nextFreeHostPort(result *placement.Result, port int32) int32 {
	pods := []*corev1.Pod{p.Pod}
	for _, node := range result.Nodes {
		pods = append(pods, node.Pods...)
	}
	taken := map[int32]bool{}
	for _, pod := range pods {
		for _, used := range schedulerutil.GetHostPorts(pod) {
			taken[used.HostPort] = true
		}
	}
	for taken[port] {
		port++
	}
	return port
}

func replaceHostPort(from, to int32) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		for _, c := range containers(spec) {
			for i := range c.Ports {
				if c.Ports[i].HostPort == from {
					c.Ports[i].HostPort = to
				}
			}
		}
	}
}
