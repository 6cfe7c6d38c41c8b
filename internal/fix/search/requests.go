package search

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// fitNodes proposes the largest requests with which the pods fit nodes like this one:
// one pod on this node, all pods once the old ones are gone, and all pods beside the old ones.
func (p *proposer) fitNodes(result *placement.Result, node placement.Node, name corev1.ResourceName) (candidates []candidate) {
	onThisNode := freeOn(node, name, p.Old)
	if p.Workload.Kind == "DaemonSet" {
		return p.lowerRequest(name, onThisNode)
	}
	usable := result.Where(func(other placement.Node) bool { return p.usableLike(node, other) })
	afterOldPods := p.largestRequestForAll(usable, name, slices.Concat(p.Old, p.New))
	besideOldPods := p.largestRequestForAll(usable, name, p.New)
	if onThisNode <= afterOldPods {
		candidates = p.lowerRequest(name, onThisNode)
	}
	return slices.Concat(candidates, p.lowerRequest(name, afterOldPods), p.lowerRequest(name, besideOldPods))
}

// freeOn is how much of a resource the node has free once those pods have gone.
func freeOn(node placement.Node, name corev1.ResourceName, gone []*corev1.Pod) int64 {
	free := kube.Units(name, node.Status.Allocatable[name]) - node.Used(name)
	for _, pod := range gone {
		if pod.Spec.NodeName == node.Name {
			free += requestOf(pod, name)
		}
	}
	return max(0, free)
}

// usableLike is true if the other node has no blocker beyond those of this node and those that the rollout itself may clear.
func (p *proposer) usableLike(node, other placement.Node) bool {
	for _, blocker := range other.Blockers {
		mayClear := blocker.Shortage != nil || blocker.Spread != nil || p.isOwn(blocker.Holder)
		shared := slices.ContainsFunc(node.Blockers, func(own placement.Blocker) bool { return own.Key == blocker.Key })
		if !mayClear && !shared {
			return false
		}
	}
	return true
}

// largestRequestForAll returns the largest request, up to the present one, with which all replicas fit the nodes.
func (p *proposer) largestRequestForAll(nodes []placement.Node, name corev1.ResourceName, gone []*corev1.Pod) int64 {
	free := make([]int64, len(nodes))
	for i, node := range nodes {
		free[i] = freeOn(node, name, gone)
	}
	nextIsTooLarge := func(request int) bool {
		var pods int64
		for _, amount := range free {
			pods += amount / int64(request+1)
		}
		return pods < int64(p.Desired)
	}
	return int64(sort.Search(int(requestOf(p.Pod, name)), nextIsTooLarge))
}

func requestField(name corev1.ResourceName) string { return "request " + string(name) }

func (p *proposer) hasLoweredRequest(name corev1.ResourceName) bool {
	return p.applied.find(setting{p.Workload, requestField(name)}) != nil
}

// lowerRequest makes the candidate that brings the pod's whole request down to at most that much.
func (p *proposer) lowerRequest(name corev1.ResourceName, most int64) []candidate {
	now := requestOf(p.Pod, name)
	step := stepOf(name)
	if p.Outdated || step == 0 || most >= now || most < step {
		return nil
	}
	original := requestOf(cmp.Or(p.originalPods[p.Workload], p.Pod), name)
	if meant := withSmallerUnit(name, original); meant >= 5*step && meant <= most {
		return p.correctRequestUnit(name, max(original, now), meant)
	}
	// No app runs on a hundredth of what it asked for.
	if most*100 < original {
		return nil
	}
	edit, request, possible := p.requestEdit(name, most, step)
	if !possible {
		return nil
	}
	// The deeper the cut, the more it costs.
	depth := cost(50 * (original - most) / max(1, original))
	from := max(original, now)
	return []candidate{p.editPodSpec(proposal{
		action: finding.SetResources, cost: costRelaxed - 5 + depth, field: requestField(name), value: phrase.Number(request),
		summary: fmt.Sprintf("lower %s %s%s, if the app can run with less",
			p.requestName(name), fromTo(name, from, from, request), p.editedContainers(name, edit)),
	}, edit)}
}

// withSmallerUnit reads 64 as 64m, and 128Gi as 128Mi.
func withSmallerUnit(name corev1.ResourceName, amount int64) int64 {
	if name == corev1.ResourceCPU {
		return amount / 1000
	}
	return amount / 1024
}

func (p *proposer) correctRequestUnit(name corev1.ResourceName, written, meant int64) []candidate {
	edit, request, possible := p.requestEdit(name, meant, 1)
	if !possible {
		return nil
	}
	// Here the two units are the point.
	from := kube.UnitOf(name, written).Short(written)
	return []candidate{p.editPodSpec(proposal{
		action: finding.SetResources, cost: costTypo, field: requestField(name), value: "unit " + phrase.Number(request),
		summary: fmt.Sprintf("lower %s from %s to %s%s, which is a guess that the unit is a typo: check what the app really needs",
			p.requestName(name), from, kube.Quantity(name, request), p.editedContainers(name, edit)),
	}, edit)}
}

func (p *proposer) requestName(name corev1.ResourceName) string {
	if name == corev1.ResourceCPU {
		name = "CPU"
	}
	return fmt.Sprintf("the %s request of %s", name, p.Workload)
}

// editedContainers gives the requests that the patch sets, if the pod's total is not one container's: ` (container "app" to 700m)`.
func (p *proposer) editedContainers(name corev1.ResourceName, edit func(*corev1.PodSpec)) string {
	original := cmp.Or(p.originalPods[p.Workload], p.Pod)
	edited := p.Pod.DeepCopy()
	edit(&edited.Spec)
	all := kube.Containers(edited)
	var changes []string
	for _, c := range all {
		request := c.Resources.Requests[name]
		if before := containerNamed(&original.Spec, c.Name); before != nil && !request.Equal(before.Resources.Requests[name]) {
			changes = append(changes, c.Title()+" to "+request.String())
		}
	}
	if len(all) == 1 || len(changes) == 0 {
		return ""
	}
	return " (" + phrase.List(changes, len(changes)) + ")"
}

// requestEdit returns the edit that brings the pod's request to at most that much, and the request that results.
// That is not possible if injected containers take too much.
func (p *proposer) requestEdit(name corev1.ResourceName, most, step int64) (edit func(*corev1.PodSpec), request int64, possible bool) {
	requests := p.containerRequests(name, most, step)
	edit = func(spec *corev1.PodSpec) {
		if podLevel := spec.Resources; podLevel != nil && kube.Units(name, podLevel.Requests[name]) > 0 {
			podLevel.Requests[name] = quantity(name, roundDown(most, step))
			return
		}
		for _, c := range containers(spec) {
			if amount, has := requests[c.Name]; has {
				setResource(&c.Resources.Requests, name, quantity(name, amount))
			}
		}
	}
	edited := p.Pod.DeepCopy()
	edit(&edited.Spec)
	request = requestOf(edited, name)
	return edit, request, request > 0 && request <= most
}

// containerRequests divides a cut among the template's containers: all from the largest if that keeps a third, else in proportion.
func (p *proposer) containerRequests(name corev1.ResourceName, most, step int64) map[string]int64 {
	requests := map[string]int64{}
	var running []string
	var own, injected int64
	for _, c := range kube.Containers(p.Pod) {
		request := kube.Units(name, c.Resources.Requests[name])
		switch {
		case request == 0:
		case c.Init:
			// An init container runs alone, and so may have all.
			if p.inTemplate(c.Name) {
				requests[c.Name] = min(request, roundDown(most, step))
			}
		case p.inTemplate(c.Name):
			requests[c.Name] = request
			running = append(running, c.Name)
			own += request
		default:
			injected += request
		}
	}
	total := own + injected + kube.Units(name, p.Pod.Spec.Overhead[name])
	cut := min(total, requestOf(p.Pod, name)) - most
	if cut <= 0 || len(running) == 0 {
		return requests
	}
	largest := slices.MaxFunc(running, func(a, b string) int { return cmp.Compare(requests[a], requests[b]) })
	if rest := requests[largest] - cut; rest >= requests[largest]/3 || len(running) == 1 {
		requests[largest] = max(0, roundDown(rest, step))
		return requests
	}
	for _, container := range running {
		share := int64(float64(requests[container]) * float64(own-cut) / float64(own))
		requests[container] = max(step, roundDown(share, step))
	}
	return requests
}
