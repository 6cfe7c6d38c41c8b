package scheduling

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/autoscaling"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnoseOutage blames the nodes that are down, if the pod would fit on one of them.
// That the others are full, or in the wrong zone, follows from the outage.
func (d *diagnosis) diagnoseOutage() *rule.Verdict {
	down := d.DownNodes()
	if len(down.Nodes) == 0 || d.Message.Says(cause.QueueWait) || !d.fitsNoWorkingNode(down) {
		return nil
	}
	fitting, fullyTested := d.fittingDownNodes(down)
	if len(fitting) == 0 || (!fullyTested && !d.messageAllowsOutage()) {
		return nil
	}
	if !down.Widespread() {
		down = d.OutageOf(fitting)
	}
	v := d.Start(cause.NodeUnavailable)
	d.blameOutage(v, down, fitting[0])
	d.adviseOnOutage(v, down, fitting[0])
	if !fullyTested || !d.AllNodesKnown() {
		v.LimitConfidence(finding.Likely)
	}
	return v
}

// messageAllowsOutage is true if the scheduler names unavailable nodes, or gives no known reason at all.
func (d *diagnosis) messageAllowsOutage() bool {
	return d.Message.Says(cause.NodeUnavailable) || !d.Message.Any(func(r message.Reason) bool { return r.Cause != "" })
}

func (d *diagnosis) fitsNoWorkingNode(down rule.Outage) bool {
	// In a mass failure many pods compete for whatever comes free, so a gap on some node does not prove the scheduler wrong.
	massFailure := down.Widespread() || backlogOf(d.Pass).massFailure
	if massFailure && !d.Message.GivesNoReason() && d.messageAllowsOutage() {
		return true
	}
	if d.Result == nil {
		// The nodes have not been tested, so the scheduler's message stands.
		return d.skipsNodes && d.Message.Text != ""
	}
	fits := d.AnyNode(placement.Node.Fits)
	if d.FullyTested() {
		return !fits
	}
	messageIsStale := fits && d.retestedEveryReason()
	return d.Message.Says(cause.NodeUnavailable) && !messageIsStale
}

// fittingDownNodes returns the nodes on which the pod would fit if they came back. Of a widespread outage, it returns only one.
func (d *diagnosis) fittingDownNodes(down rule.Outage) (nodes []*corev1.Node, fullyTested bool) {
	// A pod that was waiting before the outage did not fit on those nodes then, and the pods that were there will want their place back.
	created := d.Pod.CreationTimestamp.Time
	waitedBefore := !created.IsZero() && created.Before(down.Since)
	recovery := recoverNodes(d.Pass, down, !waitedBefore)
	if recovery == nil {
		return nil, false
	}
	enough := len(down.Nodes)
	if down.Widespread() {
		enough = 1
	}
	type key struct {
		replicas     finding.Ref
		waitedBefore bool
	}
	type answer struct{ names, untested []string }
	a := rule.Memo(d.Pass, key{replicasOf(d.Pod), waitedBefore}, func() (a answer) {
		a.names, a.untested = recovery.Fitting(d.Pod, d.replacedSiblings(), enough)
		return a
	})
	for _, name := range a.names {
		nodes = append(nodes, d.Nodes.Get("", name))
	}
	return nodes, len(a.untested) == 0
}

// recoverNodes returns the cluster with the nodes back, or nil if it cannot be simulated.
func recoverNodes(p *rule.Pass, down rule.Outage, dropTerminating bool) *placement.Recovery {
	type key bool
	return rule.Memo(p, key(dropTerminating), func() *placement.Recovery {
		cluster, err := p.Placement()
		if err != nil {
			return nil
		}
		recovery, _ := cluster.Recover(down.Nodes, dropTerminating)
		return recovery
	})
}

// replacedSiblings returns the pod's siblings that their controller no longer counts on, if they are on a node that is down.
func (d *diagnosis) replacedSiblings() []*corev1.Pod {
	siblings := slices.DeleteFunc(slices.Clone(d.Siblings(d.Pod)), kube.PodFinished)
	terminating := slices.DeleteFunc(slices.Clone(siblings), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	// A dump is not taken at one instant, and may show both a pod that is not yet Terminating and its replacement.
	w, known := kube.WorkloadOf(d.Snapshot.Lineage(d.Pod).Workload().Object)
	if known && w.Ref.Kind == "Deployment" && len(siblings)-len(terminating) > int(w.Desired) {
		return siblings
	}
	return terminating
}

func (d *diagnosis) blameOutage(v *rule.Verdict, down rule.Outage, example *corev1.Node) {
	v.SetSummary("the pod would fit on %s, but %s %s", down.Title, phrase.Plural(len(down.Nodes), "that node is", "those nodes are"), down.State)
	switch {
	case len(down.Nodes) == 1:
		v.SetSharedCulprit(snapshot.RefOf(example))
		v.PartOf = []finding.Ref{v.Culprit}
	case down.Widespread():
		v.SetSharedCulprit(rule.ManyNodes)
		v.Behind = []finding.Ref{rule.ManyNodes}
		v.SetSummary("%s are %s, and the other nodes cannot take their place", down.Title, down.State)
		v.AddDetail("they are %s", down.Names)
		v.AddDetail("pod %s would fit on %s if that node came back", d.Pod.Name, example.Name)
	default:
		v.SetSharedCulprit(rule.ManyNodes)
		v.Variant = strings.Join(kube.Names(down.Nodes), " ")
		for _, node := range down.Nodes {
			v.Behind = append(v.Behind, snapshot.RefOf(node))
		}
	}
}

func (d *diagnosis) adviseOnOutage(v *rule.Verdict, down rule.Outage, example *corev1.Node) {
	taint := corev1.TaintNodeNotReady
	if rule.Unreachable(example) {
		taint = corev1.TaintNodeUnreachable
	}
	warnAgainstTolerating(v, taint)
	remedy := cmp.Or(citeNodeConditions(d.State, v, example).Remedy, "check the machine, its kubelet and its network")
	if len(down.Nodes) > 1 {
		v.ToConfirm(d.listZonesCommand())
		v.AddFix(finding.Safe, "until then, add nodes elsewhere for the pods that no volume, nodeSelector or spread constraint ties to these")
	}
	d.addContext(v)
	// Bringing the nodes back comes before anything that an autoscaler needs.
	v.AddFix(finding.Safe, "bring %s back, or replace %s: %s", down.Title, phrase.Plural(len(down.Nodes), "it", "them"), remedy)
	moveLastFixFirst(v)
}

// adviseOnUnreachableNodes is for nodes that the scheduler calls unreachable, where the evidence cannot tell whether the pod fits there.
func (d *diagnosis) adviseOnUnreachableNodes(v *rule.Verdict) {
	if v.Cause == cause.NodeUnavailable || !autoscaling.SomeNodeHelps(v.Cause) {
		return
	}
	i := slices.IndexFunc(d.Message.Reasons, func(r message.Reason) bool { return r.Key == corev1.TaintNodeUnreachable })
	if i < 0 || d.FullyTested() || d.skipsNodes {
		return
	}
	nodes := "unreachable node"
	if count := d.Message.Reasons[i].Count; count > 1 {
		nodes = phrase.Count(count, nodes)
	}
	v.AddFix(finding.Safe, "bring back or replace the %s, if the pod would fit there", nodes).WithCommands(d.listZonesCommand())
	moveLastFixFirst(v)
}

func (d *diagnosis) listZonesCommand() string {
	return d.Kubectl.Command("", "get", "nodes", "-L", corev1.LabelTopologyZone)
}

func moveLastFixFirst(v *rule.Verdict) {
	last := len(v.Fixes) - 1
	v.Fixes = slices.Concat(v.Fixes[last:], v.Fixes[:last])
}
