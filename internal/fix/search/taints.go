package search

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func uncordon(node placement.Node) []candidate {
	if !node.Spec.Unschedulable {
		return nil
	}
	c := costTypo + 5
	if node.System {
		c = costUnsafe
	}
	return []candidate{editObject(kube.NodeRef(node.Name), proposal{
		action: finding.Uncordon, cost: c, field: "unschedulable",
		summary: fmt.Sprintf("uncordon node %s, unless someone is still working on it", node.Name),
	}, func(n *corev1.Node) {
		n.Spec.Unschedulable = false
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	})}
}

// removeTaints removes all the node's taints that keep the pod away, since one alone would not help.
func removeTaints(node placement.Node) candidate {
	var names []string
	for _, blocker := range node.Blockers {
		if blocker.Cause == cause.UntoleratedTaint {
			names = append(names, blocker.Taint.ToString())
		}
	}
	count := len(names)
	what := phrase.Plural(count, "taint ", "taints ") + phrase.List(names, count)
	return editObject(kube.NodeRef(node.Name), proposal{
		action: finding.RemoveTaint, cost: costUnsafe + 10, field: what,
		summary: fmt.Sprintf("if %s %s from node %s; any pod can then run there",
			what, phrase.Plural(count, "is a leftover, remove it", "are leftovers, remove them"), node.Name),
	}, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(names, t.ToString()) })
	})
}

// tolerate adds a toleration for each of the node's taints that keep the pod away, since one alone would not help.
func (p *proposer) tolerate(result *placement.Result, node placement.Node) candidate {
	var tolerations []corev1.Toleration
	var taints []string
	var total, highest cost
	var remark string
	for _, blocker := range node.Blockers {
		if blocker.Cause != cause.UntoleratedTaint {
			continue
		}
		tolerations = append(tolerations, tolerationFor(*blocker.Taint))
		taints = append(taints, blocker.Taint.ToString())
		c, itsRemark := p.tolerationCost(result, node, blocker)
		total += c
		if c > highest {
			highest, remark = c, itsRemark
		}
	}
	if highest < costUnsafe {
		// Many ordinary tolerations do not add up to the removal of a safeguard.
		total = min(total, costUnsafe-1)
	}
	what := phrase.Plural(len(taints), "a toleration", "tolerations") + " for " + phrase.List(taints, len(taints))
	// The cost is part of the value, since it depends on the node and decides whether the fix removes a safeguard.
	return p.editPodSpec(proposal{
		action: finding.Tolerate, cost: total, field: what, value: strconv.Itoa(int(total)),
		summary: fmt.Sprintf("add %s to %s%s", what, p.Workload, remark),
	}, func(spec *corev1.PodSpec) { spec.Tolerations = append(spec.Tolerations, tolerations...) })
}

func tolerationFor(taint corev1.Taint) corev1.Toleration {
	toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	if taint.Value == "" {
		toleration.Operator = corev1.TolerationOpExists
	}
	return toleration
}

// tolerationCost is low if the pod was evidently meant to run on the tainted node. Otherwise the summary ends with a remark.
func (p *proposer) tolerationCost(result *placement.Result, node placement.Node, blocker placement.Blocker) (c cost, remark string) {
	const ifItBelongs = ", if it belongs on nodes that are reserved for other work"
	hasOrdinaryNode := slices.ContainsFunc(result.Nodes, func(n placement.Node) bool { return n.Selected && !n.Reserved })
	switch {
	case nearlyTolerates(p.Pod, *blocker.Taint):
		return costTypo, ""
	case p.asksFor(result, node, *blocker.Taint):
		return costMild, ""
	case blocker.Sign == message.SystemOnly:
		return costUnsafe, ", which puts it beside the cluster's own components"
	case !hasOrdinaryNode:
		return costMild + 5, ifItBelongs
	}
	return costDrastic + 10, ifItBelongs
}

// nearlyTolerates is true if the pod has a toleration with the taint's key, or with a typo of that.
func nearlyTolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		_, isTypo := nearmiss.Find(t.Key, []string{taint.Key})
		return isTypo || t.Key == taint.Key
	})
}

// asksFor is true if the pod picks this node out among others, by its labels or by the resource that the taint is named for.
func (p *proposer) asksFor(result *placement.Result, node placement.Node, taint corev1.Taint) bool {
	isPicky := len(placement.NodeRequirements(p.Pod)[0]) > 0 || requestOf(p.Pod, corev1.ResourceName(taint.Key)) > 0
	excludesSome := slices.ContainsFunc(result.Nodes, func(n placement.Node) bool { return !n.Selected })
	return node.Selected && isPicky && excludesSome
}
