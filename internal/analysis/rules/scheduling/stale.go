package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// retestedEveryReason is true if the evidence was enough to test again all that the scheduler's message says.
func (d *diagnosis) retestedEveryReason() bool {
	if !d.Message.FromDefaultFilters() || !d.UsesDefaultScheduler() || d.Pod.Status.NominatedNodeName != "" {
		return false
	}
	if len(d.Untested) == 0 {
		return true
	}
	return d.AllNodesKnown() && !d.Message.Any(func(r message.Reason) bool { return !d.retested(r) })
}

func (d *diagnosis) retested(r message.Reason) bool {
	tested := func(what string) bool { return !slices.Contains(d.Untested, what) }
	switch r.Cause {
	case cause.NoNodes, cause.NodeCordoned:
		return true
	case cause.NodeUnavailable, cause.UntoleratedTaint:
		return tested(placement.UnseenTaints)
	case cause.NodeSelectorMismatch:
		return tested(placement.UnseenLabels) && (tested(placement.UnseenAffinity) || d.nodeSelectorContradicts(r))
	}
	return false
}

// nodeSelectorContradicts is true if the scheduler says that no node has the labels, and the pod's nodeSelector picks out
// some workers that do. A pod with such a nodeSelector seldom has a node affinity as well.
func (d *diagnosis) nodeSelectorContradicts(r message.Reason) bool {
	selected := d.Result.Count(func(n placement.Node) bool { return n.Selected })
	workers := d.Result.Count(func(n placement.Node) bool { return !kube.IsControlPlane(n.Node) })
	return r.Count == d.Message.Nodes && selected > 0 && selected < workers
}

// staleMessage is for a pod that fits on a node, although the scheduler said otherwise.
func (d *diagnosis) staleMessage() *rule.Verdict {
	pod := snapshot.RefOf(d.Pod)
	fitting := d.Result.Where(placement.Node.Fits)
	v := d.Start(cause.StaleSchedulingVerdict)
	v.Confidence = finding.Likely
	v.AllowTime(d.Thresholds.Unscheduled, "it now fits on %s, and the scheduler will try again", fitting[0].Name)
	v.SetSummary("the scheduler's message is out of date: pod %s now fits on %s", d.Pod.Name, listNodes(fitting))
	if d.Message.Says(cause.NodeSelectorMismatch) && !d.Shows(d.Pod, snapshot.Spec) {
		v.AddDetail("those nodes have %s", phrase.List(placement.Strings(placement.NodeRequirements(d.Pod)[0]), 4))
		v.AddDetail("either the message is older than their labels, " +
			"or the pod also has a required node affinity, which kubectl describe does not print")
		v.ToConfirm(d.Kubectl.On("get", pod, "-o", "yaml"))
	} else {
		v.AddDetail("the scheduler said %q, which is no longer true", phrase.Quote(d.Message.Reasons[0].Text))
		v.AddDetail("a working scheduler retries every pending pod within 5 minutes. " +
			"So the change is recent, or the scheduler is down, or its profile has extra rules")
	}
	if len(d.Untested) > 0 {
		// The list of nodes says what was not tested.
		v.Confidence = finding.Possible
	} else if d.Pods.Coverage("") != snapshot.Complete {
		v.Confidence = finding.Possible
		v.AddDetail("this is only true if the input has every pod of the cluster")
	}
	readySince := kube.NodeCondition(fitting[0].Node, corev1.NodeReady).LastTransitionTime.Time
	if d.Within(d.Thresholds.Unscheduled, readySince) {
		v.Confidence = finding.Possible
		v.Severity = finding.Warning
	}
	v.AddFix(finding.Safe, "add a label to the pod, which makes a working scheduler try it again").
		WithCommands(d.Kubectl.On("label", pod, "--overwrite", "whystuck/retry="+d.Stamp()))
	v.ToConfirm(d.Kubectl.Command(metav1.NamespaceSystem, "get", "lease", "kube-scheduler", "-o", "yaml"))
	return v
}

func listNodes(nodes []placement.Node) string { return phrase.List(placement.Names(nodes), 3) }
