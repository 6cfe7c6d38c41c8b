package search

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

func (b *block) isOld(pod *corev1.Pod) bool { return slices.Contains(b.Old, pod) }

func (b *block) uncordon(n placement.Node) moves {
	if !n.Spec.Unschedulable {
		return nil
	}
	price := slip + 5
	if n.System {
		price = unsafe
	}
	return moves{edit(kube.NodeRef(n.Name), finding.Uncordon, price, "cordon", func(node *corev1.Node) {
		node.Spec.Unschedulable = false
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	}, "uncordon node %s, unless someone is still working on it", n.Name)}
}

func (b *block) taint(n placement.Node, blocker placement.Blocker) moves {
	taint := *blocker.Taint
	toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	if taint.Value == "" {
		toleration.Operator = corev1.TolerationOpExists
	}
	// A pod that asks for such nodes, or nearly tolerates the taint, was meant to run there.
	price, remark := drastic+10, ", if it belongs on nodes that are kept for other work"
	switch {
	case slices.ContainsFunc(b.Pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		_, slipped := nearmiss.Find(t.Key, []string{taint.Key})
		return slipped || t.Key == taint.Key
	}):
		price, remark = slip, ""
	case n.Meant && (len(placement.NodeRequirements(b.Pod)[0]) > 0 || requestOf(b.Pod, corev1.ResourceName(taint.Key)) > 0) && slices.ContainsFunc(b.Nodes().Nodes, func(other placement.Node) bool { return !other.Meant }):
		price, remark = mild, ""
	case blocker.Sign == message.SystemOnly:
		price, remark = unsafe, ", which puts it beside the cluster's own components"
	case !slices.ContainsFunc(b.Nodes().Nodes, func(other placement.Node) bool { return other.Meant && !other.SetAside }):
		price = mild + 5
	}
	return moves{
		b.spec(finding.Tolerate, price, "toleration "+taint.ToString(), func(spec *corev1.PodSpec) { spec.Tolerations = append(spec.Tolerations, toleration) },
			"add a toleration for %s to %s%s", taint.ToString(), b.Workload, remark),
		edit(kube.NodeRef(n.Name), finding.RemoveTaint, unsafe+10, "taint "+taint.ToString(), func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
		}, "if taint %s is a leftover, remove it from node %s, which opens that to all pods", taint.ToString(), n.Name),
	}
}

// rewrite changes one demand wherever the spec has it. If change returns false, the demand is dropped.
func rewrite(spec *corev1.PodSpec, d placement.NodeRequirement, change func(*corev1.NodeSelectorRequirement) bool) {
	if d.Selector {
		requirement := *d.DeepCopy()
		if delete(spec.NodeSelector, d.Key); change(&requirement) && spec.NodeSelector != nil {
			spec.NodeSelector[requirement.Key] = requirement.Values[0]
		}
		return
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return
	}
	affinity := spec.Affinity.NodeAffinity
	for i, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		var kept []corev1.NodeSelectorRequirement
		for _, requirement := range term.MatchExpressions {
			if (placement.NodeRequirement{NodeSelectorRequirement: requirement}).String() != d.String() || change(&requirement) {
				kept = append(kept, requirement)
			}
		}
		// A term that asks for nothing matches no node, so the whole requirement has to go.
		if len(kept)+len(term.MatchFields) == 0 {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
			return
		}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[i].MatchExpressions = kept
	}
}

func (b *block) selector(result *placement.Result, n placement.Node, blocker placement.Blocker) (options moves) {
	d := blocker.Demand
	if d == nil || d.Field {
		return nil
	}
	demand := func(action finding.Action, price cost, change func(*corev1.NodeSelectorRequirement) bool, format string, args ...any) {
		options = append(options, b.spec(action, price, "demand "+d.String(), func(spec *corev1.PodSpec) { rewrite(spec, *d, change) }, format, args...))
	}
	nowhere := !slices.ContainsFunc(result.Nodes, func(other placement.Node) bool { return d.MetBy(other.Node) })
	corrected, slipped := correction(result, *d)
	if nowhere && slipped {
		demand(finding.CorrectName, slip, func(r *corev1.NodeSelectorRequirement) bool { *r = corrected.NodeSelectorRequirement; return true }, "change %s to %s in %s", d, corrected, b.Workload)
	}
	value, labelled := n.Labels[d.Key]
	// An image is built for its platform, and whether it runs on another cannot be replayed.
	if d.Key == corev1.LabelArchStable || d.Key == corev1.LabelOSStable {
		return options
	}
	switch {
	case d.Operator != corev1.NodeSelectorOpIn, nowhere && slipped && corrected.MetBy(n.Node):
	case labelled && !d.Selector:
		demand(finding.WidenNodeChoice, loose+5, func(r *corev1.NodeSelectorRequirement) bool { r.Values = append(r.Values, value); return true }, "let %s also run on nodes with %s=%s", b.Workload, d.Key, value)
	case labelled && nowhere && d.Key != corev1.LabelHostname:
		demand(finding.WidenNodeChoice, loose+5, func(r *corev1.NodeSelectorRequirement) bool { r.Values = []string{value}; return true }, "ask for %s=%s in %s, in place of %s", d.Key, value, b.Workload, d.Values[0])
	case nowhere && slipped:
		// No node is to be given a misspelt label.
	case !labelled && !placement.Factual(d.Key) && len(d.Values) > 0:
		options = append(options, edit(kube.NodeRef(n.Name), finding.LabelNode, loose+8, "label "+d.Key, func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, d.Key, d.Values[0]) },
			"label node %s %s=%s, if that is true of it", n.Name, d.Key, d.Values[0]))
	}
	demand(finding.WidenNodeChoice, drastic-5, func(*corev1.NodeSelectorRequirement) bool { return false }, "let %s run on other nodes, by removing its demand for %s", b.Workload, d)
	return options
}

// correction returns the demand that was probably meant by one that no node meets.
func correction(result *placement.Result, d placement.NodeRequirement) (placement.NodeRequirement, bool) {
	keys, values := map[string]bool{}, map[string]bool{}
	for _, n := range result.Nodes {
		for key, value := range n.Labels {
			if keys[key] = true; key == d.Key {
				values[value] = true
			}
		}
	}
	if !keys[d.Key] {
		key, found := nearmiss.FindKey(d.Key, slices.Sorted(maps.Keys(keys)))
		d.Key = key
		return d, found
	}
	for i, value := range d.Values {
		if meant, found := nearmiss.Find(value, slices.Sorted(maps.Keys(values))); found && d.Operator == corev1.NodeSelectorOpIn {
			d.Values = slices.Clone(d.Values)
			d.Values[i] = meant
			return d, true
		}
	}
	return d, false
}
