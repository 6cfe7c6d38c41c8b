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
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// outage blames the nodes that are down, if the pod would fit on one of them. That the others are full, or in the wrong zone, follows from that.
func (q *inquiry) outage() *rule.Verdict {
	down := q.DownNodes()
	if len(down.Nodes) == 0 || q.word.says(cause.QueueWait) || !q.fitsNowhereElse(down) {
		return nil
	}
	takers, untested := q.wouldTake(down)
	if len(takers) == 0 || (len(untested) > 0 && !q.wordAllowsOutage()) {
		return nil
	}
	if !down.Widespread() {
		down = q.OutageOf(takers)
	}
	v := q.start(cause.NodeUnavailable)
	q.explainOutage(v, down, takers[0])
	if len(untested) > 0 || !q.allNodes() {
		v.LimitConfidence(finding.Likely)
	}
	return v
}

// wordAllowsOutage is true if the scheduler names unavailable nodes, or gives no reasons at all.
func (q *inquiry) wordAllowsOutage() bool {
	return q.word.says(cause.NodeUnavailable) || !slices.ContainsFunc(q.word.Reasons, func(r message.Reason) bool { return r.Cause != "" })
}

// fitsNowhereElse is true if the nodes that are up do not take the pod.
func (q *inquiry) fitsNowhereElse(down rule.Outage) bool {
	// In a mass failure many pods wait for any room that comes free, so a gap on some node does not prove the scheduler wrong.
	if (down.Widespread() || backlogOf(q.Pass).mass) && !q.word.silent() && q.wordAllowsOutage() {
		return true
	}
	if q.result == nil {
		// The nodes have not been tested, so the scheduler's refusal stands.
		return q.brief && q.word.text != ""
	}
	if len(q.unseen) > 0 {
		return q.word.says(cause.NodeUnavailable) && !q.outdatedAndFits()
	}
	return !slices.ContainsFunc(q.result.Nodes, placement.Node.Fits)
}

func (q *inquiry) outdatedAndFits() bool {
	return q.outdated() && slices.ContainsFunc(q.result.Nodes, placement.Node.Fits)
}

// wouldTake returns the nodes that would take the pod if they came back. Of a widespread outage, one is enough.
func (q *inquiry) wouldTake(down rule.Outage) (takers []*corev1.Node, untested []string) {
	// A pod that was waiting before the outage had no room on those nodes then, and the pods that had it will want it back.
	created := q.pod.CreationTimestamp.Time
	waitedBefore := !created.IsZero() && created.Before(down.Since)
	type sweeping bool
	revival := rule.Memo(q.Pass, sweeping(!waitedBefore), func() (revival *placement.Revival) {
		if cluster, err := q.Placement(); err == nil {
			revival, _ = cluster.Revive(down.Nodes, !waitedBefore)
		}
		return revival
	})
	if revival == nil {
		return nil, nil
	}
	enough := len(down.Nodes)
	if down.Widespread() {
		enough = 1
	}
	type question struct {
		replicas     finding.Ref
		waitedBefore bool
	}
	type answer struct{ names, untested []string }
	a := rule.Memo(q.Pass, question{replicasOf(q.pod), waitedBefore}, func() (a answer) {
		a.names, a.untested = revival.Fitting(q.pod, q.replaced(), enough)
		return a
	})
	for _, name := range a.names {
		takers = append(takers, q.Nodes.Get("", name))
	}
	return takers, a.untested
}

// replaced returns the pod's siblings that their controller no longer counts on, if they are on a node that is down.
func (q *inquiry) replaced() []*corev1.Pod {
	siblings := slices.DeleteFunc(slices.Clone(q.Siblings(q.pod)), kube.PodFinished)
	staying := slices.DeleteFunc(slices.Clone(siblings), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	// A dump is not taken at one instant, and may show both a pod that is not yet Terminating and its replacement.
	if w, known := kube.WorkloadOf(q.Snapshot.Lineage(q.pod).Workload().Object); known && w.Ref.Kind == "Deployment" && len(staying) > int(w.Desired) {
		return siblings
	}
	return slices.DeleteFunc(siblings, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
}

func (q *inquiry) explainOutage(v *rule.Verdict, down rule.Outage, taker *corev1.Node) {
	count := len(down.Nodes)
	v.SetSummary("%s", phrase.Capital(down.Title+", which would take it, "+phrase.Plural(count, "is ", "are ")+down.State))
	switch {
	case count == 1:
		v.SetSharedCulprit(snapshot.RefOf(taker))
		v.PartOf = []finding.Ref{v.Culprit}
	case down.Widespread():
		v.SetSharedCulprit(rule.ManyNodes)
		v.Behind = []finding.Ref{rule.ManyNodes}
		v.SetSummary("%s are %s, and the other nodes cannot take their place", down.Title, down.State)
		v.AddDetail("they are %s", down.Names)
		v.AddDetail("pod %s would fit on %s if that came back", q.pod.Name, taker.Name)
	default:
		v.SetSharedCulprit(rule.ManyNodes)
		v.Variant = strings.Join(kube.Names(down.Nodes), " ")
		for _, node := range down.Nodes {
			v.Behind = append(v.Behind, snapshot.RefOf(node))
		}
	}
	taint := corev1.TaintNodeNotReady
	if rule.Unreachable(taker) {
		taint = corev1.TaintNodeUnreachable
	}
	v.AddDetail("Kubernetes keeps pods away with the taint %s; tolerating it would only hide the fault", taint)
	remedy := phrase.Or(q.conditions(v, taker), "check the machine, its kubelet and its network")
	v.AddFix(finding.Safe, "bring %s back, or replace %s: %s", down.Title, phrase.Plural(count, "it", "them"), remedy)
	if count > 1 {
		v.ToConfirm(q.Kubectl.Command("", "get", "nodes", "-L", corev1.LabelTopologyZone))
		v.AddFix(finding.Safe, "until then, add nodes elsewhere for the pods that no volume, selector or spread constraint ties to these")
	}
}

// adviseOnUnreachable puts first the nodes that the scheduler calls unreachable, where the evidence cannot tell whether the pod would fit on them.
func (q *inquiry) adviseOnUnreachable(v *rule.Verdict) {
	i := slices.IndexFunc(q.word.Reasons, func(r message.Reason) bool { return r.Key == corev1.TaintNodeUnreachable })
	if i < 0 || v.Cause == cause.NodeUnavailable || !nodeMayMend(v.Cause) || (q.result != nil && len(q.unseen) == 0) || q.brief {
		return
	}
	count := max(1, q.word.Reasons[i].Count)
	own := v.Fixes
	v.Fixes = nil
	v.AddFix(finding.Safe, "bring back or replace the %s, if the pod would fit there", phrase.Plural(count, "unreachable node", phrase.Count(count, "unreachable node"))).
		WithCommands(q.Kubectl.Command("", "get", "nodes", "-L", corev1.LabelTopologyZone))
	v.Fixes = append(v.Fixes, own...)
}
