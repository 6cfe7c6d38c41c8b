package scheduling

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// NoNodeWanted explains a DaemonSet that wants no pods. It returns nil if the nodes are not known.
func NoNodeWanted(p *rule.Pass, w kube.Workload) *rule.Verdict {
	rule.List(p, &p.Nodes, "")
	if p.Planning {
		return nil
	}
	d := &diagnosis{State: &pending.State{Pass: p, Pod: admit.PodFrom(w), Owner: w.Ref}}
	d.testNodes()
	if d.Result == nil || d.Result.Nodes[0].Selected {
		return nil
	}
	v := p.Verdict(cause.NodeSelectorMismatch, w.Object.GetCreationTimestamp().Time)
	v.Severity = finding.Warning
	v.Nodes = d.nodeGroups(v.Cause)
	v.Cite(w.Object, "wants no pods")
	d.focus(v.Cause, d.Result.Nodes[0])
	explainNodeAffinity(d.State, v)
	return v
}

// explainNodeMismatch tells the nodes that lack a label from those whose kubelet does not declare a feature that the pod uses.
func explainNodeMismatch(s *pending.State, v *rule.Verdict) {
	if s.Reason.Sign != message.FeatureMissing && s.Blocker.Sign != message.FeatureMissing {
		explainNodeAffinity(s, v)
		return
	}
	v.SetSummary("the pod uses a feature that the kubelet does not declare on %s", s.Where())
	v.AddFix(finding.Safe, "add nodes whose kubelet has that feature, or stop using it in %s", s.Owner).
		WithCommands(s.Kubectl.Command("", "get", "nodes", "-o", "custom-columns=NAME:.metadata.name,FEATURES:.status.declaredFeatures"))
}

// explainNodeAffinity is for a nodeSelector or a required node affinity.
func explainNodeAffinity(s *pending.State, v *rule.Verdict) {
	alternatives := placement.NodeRequirements(s.Pod)
	if len(s.Blocked) == 0 || len(alternatives[0]) == 0 {
		explainNodeAffinityFromMessage(s, v, alternatives[0])
		return
	}
	required, unmet := closestAlternative(s, alternatives)
	if len(unmet) == 0 {
		explainUnmetCombination(s, v, required)
	} else {
		var clauses []string
		for _, r := range unmet {
			clauses = append(clauses, explainUnmetRequirement(s, v, r))
		}
		v.SetSummary("%s", strings.Join(clauses, ", and "))
	}
	if len(alternatives) > 1 {
		v.AddDetail("no node matches its other %s either", phrase.Count(len(alternatives)-1, "node affinity term"))
	}
	adviseOnNodeLabels(s, v, required)
}

// closestAlternative returns the alternative with the fewest requirements that no node meets, and those requirements.
func closestAlternative(s *pending.State, alternatives [][]placement.NodeRequirement) (required, unmet []placement.NodeRequirement) {
	for i, alternative := range alternatives {
		nowhere := slices.DeleteFunc(slices.Clone(alternative), func(r placement.NodeRequirement) bool { return len(nodesMeeting(s, r)) > 0 })
		if i == 0 || len(nowhere) < len(unmet) {
			required, unmet = alternative, nowhere
		}
	}
	return required, unmet
}

func nodesMeeting(s *pending.State, r placement.NodeRequirement) []placement.Node {
	return s.Result.WhereCached(fmt.Sprintf("%#v", r), func(n placement.Node) bool { return r.MetBy(n.Node) })
}

// explainUnmetCombination is for requirements that are each met by some node, but by none together.
func explainUnmetCombination(s *pending.State, v *rule.Verdict, required []placement.NodeRequirement) {
	v.SetSummary("no node has all of %s", phrase.List(placement.Strings(required), 6))
	for _, r := range required {
		if nodes := nodesMeeting(s, r); len(nodes) < len(s.Result.Nodes) {
			v.AddDetail("%s is on %s", r, listNodes(nodes))
		}
	}
	v.AddFix(finding.Restarts, "remove one of those from the %s of %s", sourceOf(required), s.Owner).WithAction(finding.WidenNodeChoice)
}

// sourceOf names the parts of the pod spec that have the requirements.
func sourceOf(required []placement.NodeRequirement) string {
	var sources []string
	for _, r := range required {
		sources = append(sources, r.Source())
	}
	return strings.Join(slices.Compact(sources), " and ")
}

// explainUnmetRequirement adds what the nodes have instead, and returns a clause for the summary.
func explainUnmetRequirement(s *pending.State, v *rule.Verdict, r placement.NodeRequirement) string {
	if r.Field {
		v.AddFix(finding.Restarts, "delete the pod, or remove the node affinity of %s", s.Owner)
		return fmt.Sprintf("the pod must run on node %s, which does not exist", phrase.Either(r.Values))
	}
	clause := fmt.Sprintf("no node matches %s %s", r.Source(), r)
	values := countLabelValues(s, r.Key)
	if len(values) == 0 {
		return clause + explainUnknownKey(s, v, r)
	}
	known := slices.Sorted(maps.Keys(values))
	for _, wanted := range r.Values {
		if similar, found := nearmiss.Find(wanted, known); found && r.Operator == corev1.NodeSelectorOpIn {
			v.AddFix(finding.Restarts, "change %s from %s to %s in %s", r.Key, wanted, similar, s.Owner).WithAction(finding.CorrectName)
			return fmt.Sprintf("%s, but %s %s=%s", clause, nodesHave(values[similar]), r.Key, similar)
		}
	}
	for i, value := range known {
		known[i] = fmt.Sprintf("%q (%s)", value, phrase.Count(values[value], "node"))
	}
	v.AddDetail("the nodes have these values of %s: %s", r.Key, phrase.List(known, 6))
	v.AddFix(finding.Restarts, "in %s, use a value of %s that a node has", s.Owner, r.Key).WithAction(finding.WidenNodeChoice)
	return clause
}

// explainUnknownKey is for a label that no node has. It returns the rest of the summary's clause, if there is a similar label.
func explainUnknownKey(s *pending.State, v *rule.Verdict, r placement.NodeRequirement) string {
	keys := countLabelKeys(s)
	similar, found := kube.SimilarNodeLabel(r.Key, slices.Sorted(maps.Keys(keys)))
	if !found {
		v.AddDetail("no node has the label %s at all", r.Key)
		v.AddFix(finding.Restarts, "remove %s from the %s of %s", r, r.Source(), s.Owner).WithAction(finding.WidenNodeChoice)
		return ""
	}
	values := countLabelValues(s, similar)
	valueExists := slices.ContainsFunc(r.Values, func(value string) bool { return values[value] > 0 })
	also := ""
	if r.Operator == corev1.NodeSelectorOpIn && !valueExists {
		also = fmt.Sprintf(", and its value to one that a node has, such as %q", slices.Min(slices.Collect(maps.Keys(values))))
	}
	v.AddFix(finding.Restarts, "in %s, change the label's key from %s to %s%s", s.Owner, r.Key, similar, also).WithAction(finding.CorrectName)
	return fmt.Sprintf(", but %s the label %s", nodesHave(keys[similar]), similar)
}

func nodesHave(count int) string {
	return phrase.Count(count, "node") + phrase.Plural(count, " has", " have")
}

// countLabelKeys counts the nodes that have each label.
func countLabelKeys(s *pending.State) map[string]int {
	type key struct{}
	return rule.Memo(s.Pass, key{}, func() map[string]int {
		counts := map[string]int{}
		for _, n := range s.Result.Nodes {
			for label := range n.Labels {
				counts[label]++
			}
		}
		return counts
	})
}

// countLabelValues counts the nodes that have each value of a label.
func countLabelValues(s *pending.State, label string) map[string]int {
	type key string
	return rule.Memo(s.Pass, key(label), func() map[string]int {
		counts := map[string]int{}
		for _, n := range s.Result.Nodes {
			if value, labelled := n.Labels[label]; labelled {
				counts[value]++
			}
		}
		return counts
	})
}

func adviseOnNodeLabels(s *pending.State, v *rule.Verdict, required []placement.NodeRequirement) {
	forControlPlane := slices.ContainsFunc(required, func(r placement.NodeRequirement) bool { return kube.IsControlPlaneLabel(r.Key) })
	misspelt := slices.ContainsFunc(v.Fixes, func(f finding.Fix) bool { return slices.Contains(f.Actions, finding.CorrectName) })
	// No node should get a misspelt label. But the control plane's label was renamed, and older charts do mean the old one.
	if misspelt && !forControlPlane {
		return
	}
	// The evidence may not show the taint that keeps pods off the control plane, so go by the role.
	i := slices.IndexFunc(s.Blocked, func(n placement.Node) bool { return kube.IsControlPlane(n.Node) == forControlPlane })
	node := s.Blocked[max(0, i)]
	if missing := labelsToAdd(node.Node, required); len(missing) > 0 {
		v.AddWeakeningFix("if node %s is the right kind of node, label it. That opens it to every pod with the same selector", node.Name).
			WithAction(finding.LabelNode).
			WithCommands(s.Kubectl.On("label", kube.NodeRef(node.Name), missing...))
	}
	v.AddFix(finding.Safe, "add a node that has %s", phrase.List(placement.Strings(required), 6)).WithAction(finding.AddNode)
}

// labelsToAdd leaves alone the labels that the node has, since other pods may depend on their values.
func labelsToAdd(node *corev1.Node, required []placement.NodeRequirement) (missing []string) {
	for _, r := range required {
		_, labelled := node.Labels[r.Key]
		namesValue := r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0
		if !labelled && namesValue && !needsAnotherNode(r) {
			missing = append(missing, r.Key+"="+r.Values[0])
		}
	}
	return missing
}

// needsAnotherNode is true of a requirement on the machine itself, which a new label would not change.
func needsAnotherNode(r placement.NodeRequirement) bool {
	return r.Field || placement.DescribesMachine(r.Key)
}

func explainNodeAffinityFromMessage(s *pending.State, v *rule.Verdict, required []placement.NodeRequirement) {
	if len(required) == 0 {
		v.SetSummary("the pod's nodeSelector or required node affinity rules out %s", s.Where())
		v.AddFix(finding.Restarts, "change the nodeSelector and node affinity of %s to match a node's labels, or label a node to match", s.Owner)
		return
	}
	wanted := phrase.List(placement.Strings(required), 6)
	v.SetSummary("the pod needs a node with %s (%s), which rules out %s", wanted, sourceOf(required), s.Where())
	if !s.Shows(s.Pod, snapshot.Spec) {
		v.AddDetail("it may also have a required node affinity, which the input does not show")
	}
	v.AddFix(finding.Restarts, "change the %s of %s to match the labels that the nodes have", sourceOf(required), s.Owner)
	v.AddFix(finding.Safe, "add a node that has %s", wanted)
	if !slices.ContainsFunc(required, needsAnotherNode) {
		v.AddWeakeningFix("label a suitable node with %s. That opens it to every pod with the same selector", wanted)
	}
}
