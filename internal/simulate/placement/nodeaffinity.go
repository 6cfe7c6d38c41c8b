package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// NodeRequirement is one thing that a pod asks of a node's labels or name.
type NodeRequirement struct {
	corev1.NodeSelectorRequirement
	// Field is true if it is about the node's name.
	Field bool
	// Selector is true if it comes from nodeSelector and not from node affinity.
	Selector bool
}

// NodeRequirements returns the pod's alternatives, of which there is at least one. A node must meet all the requirements of one of them.
func NodeRequirements(pod *corev1.Pod) (alternatives [][]NodeRequirement) {
	selector := LabelRequirements(pod.Spec.NodeSelector)
	for _, term := range requiredNodeTerms(pod.Spec.Affinity) {
		alternatives = append(alternatives, slices.Concat(selector, NodeRequirementsOf(term)))
	}
	if len(alternatives) == 0 {
		return [][]NodeRequirement{selector}
	}
	return alternatives
}

func requiredNodeTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	if required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		return required.NodeSelectorTerms
	}
	return nil
}

// LabelRequirements splits a nodeSelector.
func LabelRequirements(selector map[string]string) (requirements []NodeRequirement) {
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		r := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{selector[key]}}
		requirements = append(requirements, NodeRequirement{NodeSelectorRequirement: r, Selector: true})
	}
	return requirements
}

// NodeRequirementsOf splits a node affinity term.
func NodeRequirementsOf(term corev1.NodeSelectorTerm) (requirements []NodeRequirement) {
	for _, r := range term.MatchExpressions {
		requirements = append(requirements, NodeRequirement{NodeSelectorRequirement: r})
	}
	for _, r := range term.MatchFields {
		requirements = append(requirements, NodeRequirement{NodeSelectorRequirement: r, Field: true})
	}
	return requirements
}

// MetBy is true if the node meets the requirement.
func (r NodeRequirement) MetBy(node *corev1.Node) bool {
	if !r.Field && r.Operator == corev1.NodeSelectorOpIn {
		// The common case is worth not parsing a selector for each node.
		value, labelled := node.Labels[r.Key]
		return labelled && slices.Contains(r.Values, value)
	}
	only := []corev1.NodeSelectorRequirement{r.NodeSelectorRequirement}
	term := corev1.NodeSelectorTerm{MatchExpressions: only}
	if r.Field {
		term = corev1.NodeSelectorTerm{MatchFields: only}
	}
	met, _ := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}).Match(node)
	return met
}

// Source names the part of the pod spec that has the requirement.
func (r NodeRequirement) Source() string {
	if r.Selector {
		return "nodeSelector"
	}
	return "node affinity"
}

// String writes the requirement as a label selector would.
func (r NodeRequirement) String() string {
	values := strings.Join(r.Values, ", ")
	switch {
	case r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1:
		return r.Key + "=" + values
	case r.Operator == corev1.NodeSelectorOpExists:
		return r.Key
	case r.Operator == corev1.NodeSelectorOpDoesNotExist:
		return "!" + r.Key
	case r.Operator == corev1.NodeSelectorOpGt:
		return r.Key + ">" + values
	case r.Operator == corev1.NodeSelectorOpLt:
		return r.Key + "<" + values
	}
	return fmt.Sprintf("%s %s (%s)", r.Key, strings.ToLower(string(r.Operator)), values)
}

// Strings writes each of the requirements.
func Strings(requirements []NodeRequirement) []string {
	texts := make([]string, len(requirements))
	for i, r := range requirements {
		texts[i] = r.String()
	}
	return texts
}

// DescribesMachine is true of the keys of labels that state a fact about the machine, which labelling would not make true.
func DescribesMachine(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix(domain, "kubernetes.io") && domain != "node-role.kubernetes.io"
}

// Eligible returns, in order, the nodes that the pod selects and whose taints it tolerates, whatever runs there.
func Eligible(s *snapshot.Snapshot, pod *corev1.Pod) (eligible []string) {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	for _, node := range s.Nodes.All() {
		if pod.Spec.NodeName != "" && pod.Spec.NodeName != node.Name {
			continue
		}
		selected, _ := required.Match(node)
		_, tainted := kube.UntoleratedTaint(pod, node.Spec.Taints)
		if selected && !tainted {
			eligible = append(eligible, node.Name)
		}
	}
	return eligible
}

// explainNodeAffinity names what the node lacks for the alternative that it comes closest to.
func (c *cycle) explainNodeAffinity(node *corev1.Node) (closest []Blocker) {
	if c.nodeAffinity == nil {
		for _, requirements := range NodeRequirements(c.pod) {
			c.nodeAffinity = append(c.nodeAffinity, requirementBlockers(requirements))
		}
	}
	isMet := func(b Blocker) bool { return b.Requirement.MetBy(node) }
	for i, unmet := range c.nodeAffinity {
		// The nodes that meet none share the cached list.
		if slices.ContainsFunc(unmet, isMet) {
			unmet = slices.DeleteFunc(slices.Clone(unmet), isMet)
		}
		if i == 0 || len(unmet) < len(closest) {
			closest = unmet
		}
	}
	return closest
}

func requirementBlockers(requirements []NodeRequirement) (blockers []Blocker) {
	for _, r := range requirements {
		detail := r.Source() + " " + r.String()
		blockers = append(blockers, Blocker{Cause: cause.NodeSelectorMismatch, Key: detail, Detail: detail, Requirement: &r})
	}
	return blockers
}
