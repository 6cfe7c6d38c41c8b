package scheduling

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func explainNoNodes(s *pending.State, v *rule.Verdict) {
	v.SetSharedCulprit(rule.ManyNodes)
	v.SetSummary("the cluster has no nodes")
	v.AddDetail("pod %s has nowhere to run. If a machine is running but is not listed, it has failed to join", s.Pod.Name)
	v.AddFix(finding.Safe, "add a node, or read the kubelet's log on a machine that should have joined. "+
		"The kubelet must be able to reach the API server and to authenticate")
}

// summarizeNodeState says that the blocked nodes are in some state, and blames the node if there is only one.
func summarizeNodeState(s *pending.State, v *rule.Verdict, state string) {
	if len(s.Blocked) == 0 {
		v.SetSummary("%s %s %s", s.Where(), s.Plural("is", "are"), state)
		return
	}
	v.SetSummary("the pod would fit on %s, but %s %s", s.Where(), s.Plural("that node is", "those nodes are"), state)
	if len(s.Blocked) == 1 {
		v.SetSharedCulprit(kube.NodeRef(s.Blocked[0].Name))
	}
}

func explainCordon(s *pending.State, v *rule.Verdict) {
	summarizeNodeState(s, v, "cordoned")
	if len(s.Blocked) == 0 {
		v.AddFix(finding.Safe, "uncordon a node when its maintenance is over, or add a node")
		return
	}
	var commands []string
	for _, n := range s.Blocked[:min(len(s.Blocked), 5)] {
		v.Cite(n.Node, "is cordoned")
		commands = append(commands, s.Kubectl.On("uncordon", kube.NodeRef(n.Name)))
	}
	v.AddFix(finding.Safe, "find out why %s %s cordoned, and uncordon %s only when that work is over", s.Where(), s.Plural("is", "are"), s.Plural("it", "them")).
		WithCommands(s.Kubectl.On("describe", kube.NodeRef(s.Blocked[0].Name)))
	v.AddFix(finding.Safe, "uncordon %s, unless someone is still working on %s", s.Where(), s.Plural("it", "them")).
		WithAction(finding.Uncordon).
		WithCommands(commands...)
}

func explainUnavailableNodes(s *pending.State, v *rule.Verdict) {
	keepSameBlocker(s)
	taint := s.Reason.Key
	if s.Blocker.Taint != nil {
		taint = s.Blocker.Taint.Key
	}
	fault := placement.TaintMeaning(s.Snapshot, taint)
	if fault.Means == "" {
		fault.Means = "unavailable (" + s.Reason.Text + ")"
		fault.Remedy = "get the kubelet back to Ready"
	}
	summarizeNodeState(s, v, fault.Means)
	if v.Shared {
		v.PartOf = []finding.Ref{v.Culprit}
	}
	if taint != "" {
		warnAgainstTolerating(v, taint)
	}
	if len(s.Blocked) > 0 {
		if reported := citeNodeConditions(s, v, s.Blocked[0].Node); reported.Remedy != "" {
			fault = reported
		}
	}
	v.AddFix(fault.Risk(), "on %s, %s", nodesInState(s, fault.Means), fault.Remedy)
}

// nodesInState names the blocked nodes, or describes them if the scheduler only counts them: "the node under disk pressure".
func nodesInState(s *pending.State, state string) string {
	switch {
	case len(s.Blocked) > 0 || s.PinnedNode() != "":
		return s.Where()
	case strings.HasPrefix(state, "under "):
		return s.Plural("the node ", "each node ") + state
	}
	return s.Plural("the node", "each node") + " that is " + state
}

func warnAgainstTolerating(v *rule.Verdict, taint string) {
	v.AddDetail("Kubernetes keeps pods away with the taint %s. Tolerating it would only hide the problem", taint)
}

// citeNodeConditions cites what a node says is wrong with it. It returns what its Ready condition means, if that is known.
func citeNodeConditions(s *pending.State, v *rule.Verdict, node *corev1.Node) message.Fact {
	for _, c := range node.Status.Conditions {
		switch {
		case !kube.IsNodeProblem(c):
		case c.Type == corev1.NodeReady && c.Message == "":
			v.Cite(node, "is NotReady")
		default:
			v.Cite(node, "%s is %s%s: %s", c.Type, c.Status, s.For(c.LastTransitionTime.Time), cmp.Or(phrase.Quote(c.Message), "no message"))
		}
	}
	v.ToConfirm(s.Kubectl.On("describe", kube.NodeRef(node.Name)))
	ready := kube.NodeCondition(node, corev1.NodeReady)
	if ready.Status != corev1.ConditionFalse {
		return message.Fact{}
	}
	fault := message.UnreadyNode(ready.Message)
	if fault.Means != "" {
		v.AddDetail("node %s is not ready because %s", node.Name, fault.Means)
	}
	return fault
}
