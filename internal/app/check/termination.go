package check

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/disruption"
	"github.com/whystuck/whystuck/internal/analysis/rules/startup"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// terminationNeeds lists what neverGoes reads.
func terminationNeeds(pod *corev1.Pod) (needs []snapshot.Need) {
	if pod.DeletionTimestamp != nil {
		needs = append(needs, snapshot.List(snapshot.Events, pod.Namespace).IfAvailable())
	}
	if len(foreignFinalizers(pod)) > 0 {
		needs = append(needs, snapshot.List(snapshot.Deployments, "").IfAvailable(), snapshot.List(snapshot.StatefulSets, "").IfAvailable())
	}
	return needs
}

// foreignFinalizers returns those of a pod that Kubernetes itself does not remove.
func foreignFinalizers(pod *corev1.Pod) []string {
	builtIn := []string{batchv1.JobTrackingFinalizer, metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents}
	return slices.DeleteFunc(slices.Clone(pod.Finalizers), func(name string) bool { return slices.Contains(builtIn, name) })
}

// neverGoes explains a pod whose object would outlast its eviction, for which kubectl drain waits without a limit.
// It also gives the reason in a few words. The verdict is nil for a pod that goes.
func (r *drain) neverGoes(p *rule.Pass, pod *corev1.Pod) (v *rule.Verdict, why string) {
	const waits = "kubectl drain waits until each pod's object is gone, so the drain of %s would not end"
	node := r.before.Nodes.Get("", pod.Spec.NodeName)
	if needsKubelet(pod) && !outOfService(node) {
		if v = unreadyNode(p, node, pod); v != nil {
			v.AddDetail("an eviction only marks a pod as deleted, and its kubelet has to confirm that. "+waits, node.Name)
			return v, "its node is not ready"
		}
	}
	// The pod garbage collector removes what is Terminating on a node that is out of service, unless a finalizer holds it.
	if pod.DeletionTimestamp != nil && (!outOfService(node) || len(pod.Finalizers) > 0) {
		if v = diagnose.Pod(p, pod); v != nil && v.Due() && v.Cause.Stage() == cause.FinalizerStuck.Stage() {
			v.Severity = finding.High
			v.AddDetail("pod %s is Terminating already. "+waits, pod.Name, node.Name)
			return v, "it is stuck in Terminating"
		}
	}
	for _, finalizer := range foreignFinalizers(pod) {
		if v = r.finalizerMayStay(p, pod, finalizer); v != nil {
			v.AddDetail("until it is removed, the evicted pod stays Terminating. "+waits, node.Name)
			return v, "until finalizer " + finalizer + " is removed"
		}
	}
	return nil, ""
}

// needsKubelet is false of a pod that the API server deletes at once, and of one that its kubelet is done with.
func needsKubelet(pod *corev1.Pod) bool {
	grace := pod.Spec.TerminationGracePeriodSeconds
	if pod.DeletionTimestamp != nil {
		grace = pod.DeletionGracePeriodSeconds
	}
	return !kube.PodFinished(pod) && ptr.Deref(grace, corev1.DefaultTerminationGracePeriodSeconds) != 0
}

// outOfService is true of a node whose deleted pods the pod garbage collector removes.
func outOfService(node *corev1.Node) bool {
	tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
	return tainted && kube.NodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue
}

// unreadyNode explains a node whose kubelet will not, or may not, stop the pod. It is nil for a node that is ready.
func unreadyNode(p *rule.Pass, node *corev1.Node, pod *corev1.Pod) *rule.Verdict {
	if v := startup.LostNode.Diagnose(p, pod); v != nil {
		v.Severity = finding.High
		return v
	}
	ready := kube.NodeCondition(node, corev1.NodeReady)
	if ready.Status != corev1.ConditionFalse {
		return nil
	}
	v := p.Verdict(cause.EvictionBlocked, time.Time{})
	v.Confidence, v.Severity = finding.Likely, finding.High
	v.SetSharedCulprit(snapshot.RefOf(node))
	v.SetSummary("node %s is not ready, and its kubelet may be unable to stop pods: %s", node.Name, phrase.Or(phrase.Quote(ready.Message), "it gives no reason"))
	v.Cite(node, "Ready is False%s", p.For(ready.LastTransitionTime.Time))
	v.AddFix(finding.Safe, "first fix what keeps node %s from being ready; its kubelet's log says more", node.Name)
	return v
}

// finalizerMayStay explains a finalizer that nothing may remove. It is nil if its controller seems to run.
func (r *drain) finalizerMayStay(p *rule.Pass, pod *corev1.Pod, finalizer string) *rule.Verdict {
	v := p.Verdict(cause.EvictionBlocked, time.Time{})
	v.Confidence, v.Severity = finding.Likely, finding.High
	v.Cite(pod, "has finalizer %s", finalizer)
	deleted := r.before.Deleted("")
	held := slices.IndexFunc(deleted, func(other kube.Object) bool {
		return slices.Contains(other.GetFinalizers(), finalizer) && !p.Within(p.Thresholds.Deleted, other.GetDeletionTimestamp().Time)
	})
	switch controller, found := disruption.FinalizerController(p, pod, finalizer); {
	case held >= 0:
		v.SetSummary("pod %s has finalizer %s, which still holds %s long after its deletion", pod.Name, finalizer, snapshot.RefOf(deleted[held]))
		v.Cite(deleted[held], "deleted%s", p.Ago(kube.DeletedAt(deleted[held])))
	case found && controller.Ready == 0:
		v.SetSummary("pod %s has finalizer %s, and %s, which by its name is the controller, has no ready pod", pod.Name, finalizer, controller.Ref)
	case found:
		r.skip("whether "+controller.Ref.String()+" removes finalizer "+finalizer, "cannot be foreseen")
		return nil
	default:
		v.Confidence, v.Severity = finding.Possible, finding.Warning
		v.SetSummary("pod %s has finalizer %s, and the evidence shows no controller that would remove it", pod.Name, finalizer)
	}
	v.AddFix(finding.Safe, "before the drain, make sure that the controller behind %s runs", finalizer)
	return v
}
