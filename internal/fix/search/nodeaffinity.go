package search

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

// forNodeRequirement proposes ways past an entry of the nodeSelector, or of the node affinity, that the node does not meet.
func (p *proposer) forNodeRequirement(result *placement.Result, node placement.Node, unmet *placement.NodeRequirement) (candidates []candidate) {
	if unmet == nil || unmet.Field {
		return nil
	}
	r := *unmet
	corrected, isTypo := correctedRequirement(result, r)
	if isTypo {
		summary := fmt.Sprintf("change %s to %s in %s", r, corrected, p.Workload)
		candidates = append(candidates, p.replaceRequirement(r, &corrected, finding.CorrectName, costTypo, summary))
	}
	// An image is built for its platform, and whether it runs on another cannot be simulated.
	if r.Key == corev1.LabelArchStable || r.Key == corev1.LabelOSStable {
		return candidates
	}

	value, labelled := node.Labels[r.Key]
	switch {
	case r.Operator != corev1.NodeSelectorOpIn:
	case isTypo && corrected.MetBy(node.Node):
	case labelled:
		candidates = append(candidates, p.acceptLabelValue(result, r, value)...)
	case isTypo:
		// No node is to be given a misspelt label.
	case asksForControlPlane(r):
		// A label does not make a worker a control plane node, and it would draw other pods there.
	case !placement.DescribesMachine(r.Key) && len(r.Values) > 0:
		candidates = append(candidates, labelNode(node, r.Key, r.Values[0]))
	}

	source := "node affinity"
	if r.Selector {
		source = "nodeSelector"
	}
	summary := fmt.Sprintf("remove %s %s from %s, so that it can run on other nodes", source, r, p.Workload)
	return append(candidates, p.replaceRequirement(r, nil, finding.WidenNodeChoice, costDrastic-5, summary))
}

// acceptLabelValue adds a node's value to a node affinity. A nodeSelector has one value, so that is replaced, if no node has it.
func (p *proposer) acceptLabelValue(result *placement.Result, r placement.NodeRequirement, value string) []candidate {
	widened := r
	var summary string
	switch {
	case !r.Selector:
		widened.Values = append(slices.Clone(r.Values), value)
		summary = fmt.Sprintf("let %s also run on nodes with %s=%s", p.Workload, r.Key, value)
	case !anyNodeMeets(result, r) && r.Key != corev1.LabelHostname:
		widened.Values = []string{value}
		summary = fmt.Sprintf("change nodeSelector %s to %s in %s", r, widened, p.Workload)
	default:
		return nil
	}
	return []candidate{p.replaceRequirement(r, &widened, finding.WidenNodeChoice, costRelaxed+5, summary)}
}

func asksForControlPlane(r placement.NodeRequirement) bool {
	return kube.IsControlPlaneLabel(r.Key) && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists)
}

func labelNode(node placement.Node, key, value string) candidate {
	return editObject(kube.NodeRef(node.Name), proposal{
		action: finding.LabelNode, cost: costRelaxed + 8, field: "label " + key, value: value,
		summary: fmt.Sprintf("label node %s %s=%s, if that is true of the node", node.Name, key, value),
	}, func(n *corev1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, key, value) })
}

// replaceRequirement makes the candidate that replaces a requirement wherever the spec has it, or with nil removes it.
func (p *proposer) replaceRequirement(
	old placement.NodeRequirement, replacement *placement.NodeRequirement, action finding.Action, c cost, summary string,
) candidate {
	what := proposal{action: action, cost: c, field: "node requirement " + old.String(), summary: summary}
	if replacement != nil {
		what.value = replacement.String()
	}
	return p.editPodSpec(what, func(spec *corev1.PodSpec) {
		if old.Selector {
			replaceInNodeSelector(spec.NodeSelector, old, replacement)
		} else if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
			replaceInNodeAffinity(spec.Affinity.NodeAffinity, old, replacement)
		}
	})
}

func replaceInNodeSelector(selector map[string]string, old placement.NodeRequirement, replacement *placement.NodeRequirement) {
	delete(selector, old.Key)
	if replacement != nil && selector != nil {
		selector[replacement.Key] = replacement.Values[0]
	}
}

func replaceInNodeAffinity(affinity *corev1.NodeAffinity, old placement.NodeRequirement, replacement *placement.NodeRequirement) {
	required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return
	}
	for i, term := range required.NodeSelectorTerms {
		var kept []corev1.NodeSelectorRequirement
		for _, expression := range term.MatchExpressions {
			if !equality.Semantic.DeepEqual(expression, old.NodeSelectorRequirement) {
				kept = append(kept, expression)
			} else if replacement != nil {
				kept = append(kept, *replacement.DeepCopy())
			}
		}
		// A term that asks for nothing matches no node, so the whole affinity has to go.
		if len(kept) == 0 && len(term.MatchFields) == 0 {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
			return
		}
		required.NodeSelectorTerms[i].MatchExpressions = kept
	}
}

func anyNodeMeets(result *placement.Result, r placement.NodeRequirement) bool {
	return slices.ContainsFunc(result.Nodes, func(n placement.Node) bool { return r.MetBy(n.Node) })
}

// correctedRequirement returns the requirement that was probably meant, if no node meets this one and its key or a value is a typo.
func correctedRequirement(result *placement.Result, r placement.NodeRequirement) (corrected placement.NodeRequirement, isTypo bool) {
	if anyNodeMeets(result, r) {
		return r, false
	}
	keys := sets.New[string]()
	values := sets.New[string]()
	for _, node := range result.Nodes {
		for key, value := range node.Labels {
			keys.Insert(key)
			if key == r.Key {
				values.Insert(value)
			}
		}
	}
	if !keys.Has(r.Key) {
		r.Key, isTypo = kube.SimilarNodeLabel(r.Key, sets.List(keys))
		return r, isTypo
	}
	if r.Operator != corev1.NodeSelectorOpIn {
		return r, false
	}
	for i, value := range r.Values {
		if meant, found := nearmiss.Find(value, sets.List(values)); found {
			r.Values = slices.Clone(r.Values)
			r.Values[i] = meant
			return r, true
		}
	}
	return r, false
}
