package predict

import (
	"fmt"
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

// terminationNeeds lists what diagnoseTermination reads.
func terminationNeeds(pod *corev1.Pod) (needs []snapshot.Need) {
	if pod.DeletionTimestamp != nil {
		needs = append(needs, snapshot.List(snapshot.Events, pod.Namespace).IfAvailable())
	}
	if len(thirdPartyFinalizers(pod)) > 0 {
		needs = append(needs, snapshot.List(snapshot.Deployments, "").IfAvailable(), snapshot.List(snapshot.StatefulSets, "").IfAvailable())
	}
	return needs
}

// thirdPartyFinalizers returns the pod's finalizers that Kubernetes itself does not remove.
func thirdPartyFinalizers(pod *corev1.Pod) []string {
	builtIn := []string{batchv1.JobTrackingFinalizer, metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents}
	return slices.DeleteFunc(slices.Clone(pod.Finalizers), func(name string) bool { return slices.Contains(builtIn, name) })
}

// diagnoseTermination explains a pod that would stay Terminating after its eviction, and gives the reason in a few words too.
// The verdict is nil for a pod that would go.
func (r *drainPrediction) diagnoseTermination(p *rule.Pass, pod *corev1.Pod) (v *rule.Verdict, why string) {
	node := r.before.Nodes.Get("", pod.Spec.NodeName)
	consequence := fmt.Sprintf("kubectl drain waits until each pod is gone, so the drain of %s would not finish", node.Name)
	if needsKubelet(pod) && !isOutOfService(node) {
		if v := diagnoseUnreadyNode(p, node, pod); v != nil {
			v.AddDetail("an eviction only marks a pod as deleted, and its kubelet has to confirm that. %s", consequence)
			return v, "its node is not ready"
		}
	}
	// The pod garbage collector removes the Terminating pods of a node that is out of service, unless a finalizer holds them.
	garbageCollected := isOutOfService(node) && len(pod.Finalizers) == 0
	if pod.DeletionTimestamp != nil && !garbageCollected {
		if v := diagnose.Pod(p, pod); v != nil && v.Due() && v.Cause.Stage() == cause.FinalizerStuck.Stage() {
			v.Severity = finding.High
			v.AddDetail("pod %s is Terminating already. %s", pod.Name, consequence)
			return v, "it is stuck in Terminating"
		}
	}
	for _, finalizer := range thirdPartyFinalizers(pod) {
		if v := r.diagnoseFinalizer(p, pod, finalizer); v != nil {
			v.AddDetail("until it is removed, the evicted pod stays Terminating. %s", consequence)
			return v, "until finalizer " + finalizer + " is removed"
		}
	}
	return nil, ""
}

// needsKubelet is false for a pod that the API server deletes at once, and for one that its kubelet is done with.
func needsKubelet(pod *corev1.Pod) bool {
	grace := pod.Spec.TerminationGracePeriodSeconds
	if pod.DeletionTimestamp != nil {
		grace = pod.DeletionGracePeriodSeconds
	}
	return !kube.PodFinished(pod) && ptr.Deref(grace, corev1.DefaultTerminationGracePeriodSeconds) != 0
}

func isOutOfService(node *corev1.Node) bool {
	tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
	return tainted && !kube.NodeReady(node)
}

// diagnoseUnreadyNode explains a node whose kubelet will not, or may not, stop the pod. It returns nil for a ready node.
func diagnoseUnreadyNode(p *rule.Pass, node *corev1.Node, pod *corev1.Pod) *rule.Verdict {
	if v := startup.LostNode.Diagnose(p, pod); v != nil {
		v.Severity = finding.High
		return v
	}
	ready := kube.NodeCondition(node, corev1.NodeReady)
	if ready.Status != corev1.ConditionFalse {
		return nil
	}
	v := p.Verdict(cause.EvictionBlocked, time.Time{})
	v.Confidence = finding.Likely
	v.Severity = finding.High
	v.SetSharedCulprit(snapshot.RefOf(node))
	v.SetSummary("node %s is not ready, and its kubelet may be unable to stop pods: %s",
		node.Name, phrase.Or(phrase.Quote(ready.Message), "it gives no reason"))
	v.Cite(node, "Ready is False%s", p.For(ready.LastTransitionTime.Time))
	v.AddFix(finding.Safe, "first make node %s ready again. Its kubelet's log says what is wrong", node.Name)
	return v
}

// diagnoseFinalizer explains a finalizer that may never be removed. It returns nil if its controller seems to be running.
func (r *drainPrediction) diagnoseFinalizer(p *rule.Pass, pod *corev1.Pod, finalizer string) *rule.Verdict {
	v := p.Verdict(cause.EvictionBlocked, time.Time{})
	v.Confidence = finding.Likely
	v.Severity = finding.High
	v.Cite(pod, "has finalizer %s", finalizer)
	held := r.objectHeldBy(p, finalizer)
	controller, found := disruption.FinalizerController(p, pod, finalizer)
	switch {
	case held != nil:
		v.SetSummary("pod %s has finalizer %s, which still holds %s long after its deletion", pod.Name, finalizer, snapshot.RefOf(held))
		v.Cite(held, "deleted%s", p.Ago(kube.DeletedAt(held)))
	case !found:
		v.Confidence = finding.Possible
		v.Severity = finding.Warning
		v.SetSummary("pod %s has finalizer %s, and no controller was found that would remove it", pod.Name, finalizer)
	case controller.Ready == 0:
		v.SetSummary("pod %s has finalizer %s, and its likely controller, %s, has no ready pod", pod.Name, finalizer, controller.Ref)
	default:
		r.Skip(fmt.Sprintf("whether %s removes finalizer %s", controller.Ref, finalizer), "cannot be predicted")
		return nil
	}
	v.AddFix(finding.Safe, "before the drain, make sure that the controller that handles %s is running", finalizer)
	return v
}

// objectHeldBy returns an object whose deletion the finalizer has blocked for too long, or nil.
func (r *drainPrediction) objectHeldBy(p *rule.Pass, finalizer string) kube.Object {
	for _, object := range r.before.Deleted("") {
		overdue := !p.Within(p.Thresholds.Deleted, object.GetDeletionTimestamp().Time)
		if overdue && slices.Contains(object.GetFinalizers(), finalizer) {
			return object
		}
	}
	return nil
}
