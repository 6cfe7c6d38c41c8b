package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// narrow keeps of the blocked nodes those that have the same blocker as the nearest.
func (q *inquiry) narrow() {
	differs := func(n placement.Node) bool {
		return !slices.ContainsFunc(n.Blockers, func(b placement.Blocker) bool { return b.Key == q.blocker.Key })
	}
	// Replicas share the list, which may have thousands of nodes.
	if slices.ContainsFunc(q.blocked, differs) {
		q.blocked = slices.DeleteFunc(slices.Clone(q.blocked), differs)
	}
}

func (q *inquiry) taint(v *rule.Verdict) {
	q.narrow()
	taint := q.blocker.Taint
	if taint == nil && q.reason.Key != "" {
		taint = &corev1.Taint{Key: q.reason.Key, Value: q.reason.Detail}
	}
	if taint == nil {
		v.LimitConfidence(finding.Possible)
		v.SetSummary("%s %s a taint that it does not tolerate", q.where(), q.agree("has", "have"))
		v.AddDetail("the scheduler does not name the taint. It may have been put there on purpose, or mean that the node is not ready or under pressure")
		v.AddFix(finding.Restarts, "look at the taints; if one is on purpose and the pod belongs there, add a toleration to %s", q.author)
		return
	}
	// A message does not give the effect.
	name := strings.TrimSuffix(taint.ToString(), ":")
	v.SetSummary("%s %s the taint %s, which it does not tolerate", q.where(), q.agree("has", "have"), name)
	if q.mayTolerate() {
		v.LimitConfidence(finding.Possible)
		v.SetSummary("%s %s the taint %s, which keeps it away unless it has a toleration", q.where(), q.agree("has", "have"), name)
		v.AddDetail("neither its tolerations nor a complaint of the scheduler about a taint are in the evidence")
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
	}
	for _, b := range q.blockersOfNearest(cause.UntoleratedTaint) {
		if b.Taint != nil && b.Taint != taint && q.Shows(q.pod, snapshot.Tolerations) {
			v.AddDetail("it does not tolerate %s either", b.Taint.ToString())
		}
	}
	for _, t := range q.pod.Spec.Tolerations {
		if _, slip := nearmiss.Find(t.Key, []string{taint.Key}); slip || t.Key == taint.Key {
			v.AddDetail("it has a toleration for %s, but key, value and effect must all agree", (&corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}).ToString())
		}
	}
	if message.Taint(taint.Key).Sign == message.SystemOnly && !q.selects(taint.Key, taint.Value) {
		v.AddDetail("that taint keeps a node for the cluster's own components, and no ordinary node takes the pod")
		v.AddFix(finding.Safe, "add a worker node, or a pool for applications").WithAction(finding.AddNode)
	}
	v.AddFix(finding.Restarts, "if it belongs there, add a toleration for %s to %s", name, q.author).WithAction(finding.Tolerate)
	if len(q.blocked) > 0 {
		v.AddFix(finding.Safe, "if the taint is a leftover, remove it, which opens %s to all pods", q.blocked[0].Name).WithAction(finding.RemoveTaint).
			WithCommands(q.Kubectl.On("taint", kube.NodeRef(q.blocked[0].Name), taint.Key+":"+string(taint.Effect)+"-"))
	}
}

// mayTolerate is true if nothing shows that the pod lacks a toleration.
func (q *inquiry) mayTolerate() bool {
	return !q.Shows(q.pod, snapshot.Tolerations) && !q.word.says(cause.UntoleratedTaint)
}

// doubtTaints returns the blockers with a caveat on each taint.
func doubtTaints(blockers []finding.Blocker) []finding.Blocker {
	blockers = slices.Clone(blockers)
	for i, b := range blockers {
		if b.Cause == cause.UntoleratedTaint {
			blockers[i].Detail += " (unless tolerated)"
		}
	}
	return blockers
}

func (q *inquiry) blockersOfNearest(code cause.Code) []placement.Blocker {
	if len(q.blocked) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(q.blocked[0].Blockers), func(b placement.Blocker) bool { return b.Cause != code })
}

func (q *inquiry) cordon(v *rule.Verdict) {
	v.SetSummary("%s, which would take it, %s cordoned", q.where(), q.agree("is", "are"))
	if len(q.blocked) == 0 {
		v.SetSummary("%s %s cordoned", q.where(), q.agree("is", "are"))
		v.AddFix(finding.Safe, "uncordon a node once its maintenance is over, or add one")
		return
	}
	var commands []string
	for _, n := range q.blocked[:min(len(q.blocked), 5)] {
		v.Cite(n.Node, "is cordoned")
		commands = append(commands, q.Kubectl.On("uncordon", kube.NodeRef(n.Name)))
	}
	q.blameNode(v)
	v.AddFix(finding.Safe, "uncordon %s, unless someone is still working on %s", q.where(), q.agree("it", "them")).WithAction(finding.Uncordon).WithCommands(commands...)
}

// blameNode names the node as the culprit when there is only one.
func (q *inquiry) blameNode(v *rule.Verdict) {
	if len(q.blocked) == 1 {
		v.SetSharedCulprit(kube.NodeRef(q.blocked[0].Name))
	}
}

func (q *inquiry) unavailable(v *rule.Verdict) {
	q.narrow()
	key := q.reason.Key
	if q.blocker.Taint != nil {
		key = q.blocker.Taint.Key
	}
	trouble := placement.TaintMeaning(q.Snapshot, key)
	if trouble.Means == "" {
		trouble.Means, trouble.Remedy = "unavailable ("+q.reason.Text+")", "bring it back to Ready"
	}
	v.SetSummary("%s %s %s", q.where(), q.agree("is", "are"), trouble.Means)
	if key != "" {
		v.AddDetail("Kubernetes keeps pods away with the taint %s; tolerating it would only hide the fault", key)
	}
	if len(q.blocked) > 0 {
		v.SetSummary("%s, which would take it, %s %s", q.where(), q.agree("is", "are"), trouble.Means)
		q.blameNode(v)
		if v.Shared {
			v.PartOf = []finding.Ref{v.Culprit}
		}
		if remedy := q.conditions(v, q.blocked[0].Node); remedy != "" {
			trouble.Remedy = remedy
		}
	}
	v.AddFix(finding.Safe, "mend %s: %s", q.where(), trouble.Remedy)
}

// conditions cites what a node says is wrong with it, and returns the remedy that follows from that.
func (q *inquiry) conditions(v *rule.Verdict, node *corev1.Node) (remedy string) {
	for _, c := range node.Status.Conditions {
		pressure := slices.Contains([]corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable}, c.Type)
		if (c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue) || (pressure && c.Status == corev1.ConditionTrue) {
			if c.Type == corev1.NodeReady && c.Message == "" {
				v.Cite(node, "is NotReady")
			} else {
				v.Cite(node, "%s is %s%s: %s", c.Type, c.Status, q.For(c.LastTransitionTime.Time), phrase.Or(phrase.Quote(c.Message), "no message"))
			}
		}
		if fact := message.UnreadyNode(c.Message); c.Type == corev1.NodeReady && c.Status == corev1.ConditionFalse && fact.Means != "" {
			v.AddDetail("node %s is not ready because %s", node.Name, fact.Means)
			remedy = fact.Remedy
		}
	}
	v.ToConfirm(q.Kubectl.On("describe", kube.NodeRef(node.Name)))
	return remedy
}
