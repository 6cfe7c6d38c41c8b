package scheduling

import (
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
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

// keepSameBlocker keeps of the blocked nodes those that have the same blocker as the nearest.
func keepSameBlocker(s *pending.State) {
	differs := func(n placement.Node) bool {
		return !n.Any(func(b placement.Blocker) bool { return b.Key == s.Blocker.Key })
	}
	// Replicas share the list, which may have thousands of nodes, so it is copied only if it changes.
	if slices.ContainsFunc(s.Blocked, differs) {
		s.Blocked = slices.DeleteFunc(slices.Clone(s.Blocked), differs)
	}
}

func explainTaint(s *pending.State, v *rule.Verdict) {
	keepSameBlocker(s)
	taint := s.Blocker.Taint
	if taint == nil && s.Reason.Key != "" {
		taint = &corev1.Taint{Key: s.Reason.Key, Value: s.Reason.Detail}
	}
	if taint == nil {
		explainUnnamedTaint(s, v)
		return
	}
	v.SetSummary("%s %s the taint %s, which the pod does not tolerate", s.Where(), s.Plural("has", "have"), taintText(taint))
	if mayTolerate(s) {
		v.LimitConfidence(finding.Possible)
		v.SetSummary("%s %s the taint %s, which keeps the pod away unless it has a toleration", s.Where(), s.Plural("has", "have"), taintText(taint))
		v.AddDetail("the input shows neither the pod's tolerations nor a message from the scheduler about a taint")
		v.ToConfirm(s.Kubectl.On("describe", snapshot.RefOf(s.Pod)))
	}
	mentionOtherTaints(s, v, taint)
	mentionSimilarTolerations(s, v, taint)
	adviseOnTaint(s, v, taint)
}

// taintText allows for a taint from a message, which has no effect.
func taintText(taint *corev1.Taint) string { return strings.TrimSuffix(taint.ToString(), ":") }

func adviseOnTaint(s *pending.State, v *rule.Verdict, taint *corev1.Taint) {
	const tolerate = "if the pod belongs there, add a toleration for %s to %s"
	forSystem := message.Taint(taint.Key).Sign == message.SystemOnly
	if forSystem && !asksForPool(s.Pod, taint.Key, taint.Value) {
		v.AddDetail("that taint reserves a node for the cluster's own components, and the pod fits on no worker node")
		v.AddFix(finding.Safe, "add a worker node, or a node pool for applications").WithAction(finding.AddNode)
	}
	if forSystem {
		v.AddWeakeningFix(tolerate, taintText(taint), s.Owner).WithAction(finding.Tolerate)
	} else {
		v.AddFix(finding.Restarts, tolerate, taintText(taint), s.Owner).WithAction(finding.Tolerate)
	}
	if len(s.Blocked) > 0 {
		node := s.Blocked[0].Name
		v.AddFix(finding.Safe, "if the taint is no longer needed, remove it. That opens %s to all pods", node).
			WithAction(finding.RemoveTaint).
			WithCommands(s.Kubectl.On("taint", kube.NodeRef(node), taint.Key+":"+string(taint.Effect)+"-"))
	}
}

func explainUnnamedTaint(s *pending.State, v *rule.Verdict) {
	v.LimitConfidence(finding.Possible)
	v.SetSummary("%s %s a taint that the pod does not tolerate", s.Where(), s.Plural("has", "have"))
	v.AddDetail("the scheduler does not name the taint. It may be there on purpose, or mean that the node is not ready or under pressure")
	v.AddFix(finding.Restarts, "look at the nodes' taints. If one is there on purpose and the pod belongs there, add a toleration to %s", s.Owner)
}

func mentionOtherTaints(s *pending.State, v *rule.Verdict, taint *corev1.Taint) {
	if len(s.Blocked) == 0 || !s.Shows(s.Pod, snapshot.Tolerations) {
		return
	}
	for _, b := range s.Blocked[0].Blockers {
		if b.Cause == cause.UntoleratedTaint && b.Taint != nil && b.Taint != taint {
			v.AddDetail("it does not tolerate %s either", b.Taint.ToString())
		}
	}
}

func mentionSimilarTolerations(s *pending.State, v *rule.Verdict, taint *corev1.Taint) {
	for _, t := range s.Pod.Spec.Tolerations {
		if _, similar := nearmiss.Find(t.Key, []string{taint.Key}); similar || t.Key == taint.Key {
			tolerated := corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
			v.AddDetail("it has a toleration for %s, but the key, value and effect must all match", tolerated.ToString())
		}
	}
}

// mayTolerate is true if nothing shows that the pod lacks a toleration.
func mayTolerate(s *pending.State) bool {
	return !s.Shows(s.Pod, snapshot.Tolerations) && !s.Message.Says(cause.UntoleratedTaint)
}

// qualifyTaints returns the blockers with a caveat on each taint.
func qualifyTaints(blockers []finding.Blocker) []finding.Blocker {
	blockers = slices.Clone(blockers)
	for i, b := range blockers {
		if b.Cause == cause.UntoleratedTaint {
			blockers[i].Detail += " (unless tolerated)"
		}
	}
	return blockers
}
