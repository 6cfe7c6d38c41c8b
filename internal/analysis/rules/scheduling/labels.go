package scheduling

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func texts(demands []placement.NodeRequirement) []string {
	texts := make([]string, len(demands))
	for i, d := range demands {
		texts[i] = d.String()
	}
	return texts
}

func (q *inquiry) selector(v *rule.Verdict) {
	alternatives := placement.NodeRequirements(q.pod)
	if len(q.blocked) == 0 || len(alternatives[0]) == 0 {
		q.selectorByMessage(v, alternatives[0])
		return
	}
	// The alternative that is closest to being met is the one to explain.
	var demands, unmet []placement.NodeRequirement
	for i, alternative := range alternatives {
		nowhere := slices.DeleteFunc(slices.Clone(alternative), func(d placement.NodeRequirement) bool { return len(q.meeting(d)) > 0 })
		if i == 0 || len(nowhere) < len(unmet) {
			demands, unmet = alternative, nowhere
		}
	}
	// Text may not show the taint that keeps pods off the control plane.
	forControlPlane := slices.ContainsFunc(demands, func(d placement.NodeRequirement) bool {
		return d.Key == "node-role.kubernetes.io/master" || d.Key == "node-role.kubernetes.io/control-plane"
	})
	nearest := q.blocked[max(0, slices.IndexFunc(q.blocked, func(n placement.Node) bool { return kube.IsControlPlane(n.Node) == forControlPlane }))]
	if len(unmet) == 0 {
		v.SetSummary("no node has all of %s", phrase.List(texts(demands), 6))
		for _, d := range demands {
			if have := q.meeting(d); len(have) < len(q.result.Nodes) {
				v.AddDetail("%s is on %s", d, names(have))
			}
		}
		v.AddFix(finding.Restarts, "drop one of those demands from %s", q.author).WithAction(finding.WidenNodeChoice)
	} else {
		var misses []string
		for _, d := range unmet {
			misses = append(misses, q.nearMiss(v, d))
		}
		v.SetSummary("%s", strings.Join(misses, ", and "))
	}
	if len(alternatives) > 1 {
		v.AddDetail("no node meets its other %s either", phrase.Count(len(alternatives)-1, "affinity term"))
	}
	var labels []string
	for _, d := range demands {
		// Other pods may depend on the value that the node has.
		_, labelled := nearest.Labels[d.Key]
		if !labelled && !d.Field && d.Operator == corev1.NodeSelectorOpIn && len(d.Values) > 0 && !placement.Factual(d.Key) {
			labels = append(labels, d.Key+"="+d.Values[0])
		}
	}
	// No node is to be given a misspelt label. The control plane's was renamed, and older charts do mean the old one.
	if misspelt := slices.ContainsFunc(v.Fixes, func(f finding.Fix) bool { return slices.Contains(f.Actions, finding.CorrectName) }); misspelt && !forControlPlane {
		return
	}
	if len(labels) > 0 {
		v.AddWeakeningFix("if node %s is what it asks for, label it so, which opens it to every pod with that selector", nearest.Name).WithAction(finding.LabelNode).
			WithCommands(q.Kubectl.On("label", kube.NodeRef(nearest.Name), labels...))
	}
	v.AddFix(finding.Safe, "add a node that has %s", phrase.List(texts(demands), 6)).WithAction(finding.AddNode)
}

func (q *inquiry) meeting(d placement.NodeRequirement) []placement.Node {
	return q.result.Once(fmt.Sprintf("%#v", d), func(n placement.Node) bool { return d.MetBy(n.Node) })
}

// labelCensus counts the nodes by their labels' keys, and by their values of one key.
type labelCensus struct{ keys, values map[string]int }

func (q *inquiry) census(wanted string) labelCensus {
	type censusOf string
	return rule.Memo(q.Pass, censusOf(wanted), func() labelCensus {
		c := labelCensus{map[string]int{}, map[string]int{}}
		for _, n := range q.result.Nodes {
			for key, value := range n.Labels {
				if c.keys[key]++; key == wanted {
					c.values[value]++
				}
			}
		}
		return c
	})
}

// nearMiss words a demand that no node meets, with what the nodes have instead.
func (q *inquiry) nearMiss(v *rule.Verdict, d placement.NodeRequirement) string {
	if d.Field {
		v.AddFix(finding.Restarts, "remove the pod, or the node affinity of %s", q.author)
		return fmt.Sprintf("it is meant for node %s, which does not exist", strings.Join(d.Values, " or "))
	}
	census := q.census(d.Key)
	values, keys := census.values, census.keys
	text := "no node has " + d.String()
	if d.Operator != corev1.NodeSelectorOpIn && d.Operator != corev1.NodeSelectorOpExists {
		text = "no node meets " + d.String()
	}
	have := func(n int) string { return phrase.Number(n) + phrase.Plural(n, " has", " have") }
	if len(values) == 0 {
		if key, found := nearmiss.FindKey(d.Key, slices.Sorted(maps.Keys(keys))); found {
			also := ""
			theirs := q.census(key).values
			if d.Operator == corev1.NodeSelectorOpIn && !slices.ContainsFunc(d.Values, func(value string) bool { return theirs[value] > 0 }) {
				also = fmt.Sprintf(", and its value to one that a node has, such as %q,", slices.Min(slices.Collect(maps.Keys(theirs))))
			}
			v.AddFix(finding.Restarts, "change the label's key from %s to %s%s in %s", d.Key, key, also, q.author).WithAction(finding.CorrectName)
			return fmt.Sprintf("%s; %s the label %s", text, have(keys[key]), key)
		}
		v.AddDetail("no node has the label %s at all", d.Key)
		v.AddFix(finding.Restarts, "remove %s from %s", d, q.author).WithAction(finding.WidenNodeChoice)
		return text
	}
	known := slices.Sorted(maps.Keys(values))
	for _, want := range d.Values {
		if value, found := nearmiss.Find(want, known); found && d.Operator == corev1.NodeSelectorOpIn {
			v.AddFix(finding.Restarts, "change %s from %s to %s in %s", d.Key, want, value, q.author).WithAction(finding.CorrectName)
			return fmt.Sprintf("%s; %s %s", text, have(values[value]), value)
		}
	}
	for i, value := range known {
		known[i] = fmt.Sprintf("%q (%d)", value, values[value])
	}
	v.AddDetail("the nodes' values of %s are %s", d.Key, phrase.List(known, 6))
	v.AddFix(finding.Restarts, "ask for a value of %s that a node has, in %s", d.Key, q.author).WithAction(finding.WidenNodeChoice)
	return text
}

func (q *inquiry) selectorByMessage(v *rule.Verdict, demands []placement.NodeRequirement) {
	if len(demands) == 0 {
		v.SetSummary("its node selector or required node affinity rules out %s", q.where())
		v.AddFix(finding.Restarts, "make the selector and affinity of %s agree with the labels of a node, or label a node to match", q.author)
		return
	}
	wanted := phrase.List(texts(demands), 6)
	v.SetSummary("it asks for a node with %s, which rules out %s", wanted, q.where())
	if !q.Shows(q.pod, snapshot.Spec) {
		v.AddDetail("it may also have a required node affinity, which the evidence does not show")
	}
	v.AddFix(finding.Restarts, "make the selector of %s agree with the labels that the nodes have", q.author)
	if slices.ContainsFunc(demands, func(d placement.NodeRequirement) bool { return d.Field || placement.Factual(d.Key) }) {
		v.AddFix(finding.Safe, "add a node that has %s", wanted)
	} else {
		v.AddFix(finding.Safe, "add a node that has %s", wanted)
		v.AddWeakeningFix("label a node of which %s is true, which opens it to every pod with that selector", wanted)
	}
}

// NoNodeWanted explains a DaemonSet that wants no pods. It returns nil if the nodes are not known.
func NoNodeWanted(p *rule.Pass, w kube.Workload) *rule.Verdict {
	q := &inquiry{Pass: p, pod: admit.PodFrom(w), author: w.Ref}
	if rule.List(p, &p.Nodes, ""); !p.Planning {
		q.place()
	}
	if q.result == nil || q.result.Nodes[0].Meant {
		return nil
	}
	v := p.Verdict(cause.NodeSelectorMismatch, w.Object.GetCreationTimestamp().Time)
	v.Severity, v.Nodes = finding.Warning, q.groups(v.Cause)
	v.Cite(w.Object, "wants no pods")
	q.focus(v.Cause, q.result.Nodes[0])
	q.selector(v)
	return v
}
