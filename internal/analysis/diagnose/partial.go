package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// This file finds states that may be harmless, where the evidence leaves out what would tell.

// unreadyNodes returns the nodes that are not ready, if a pod may be on one. The pods of a dead node still show Running.
func (r *run) unreadyNodes() (all []snapshot.Unsupported) {
	hidesNode := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && pod.Status.Phase == corev1.PodRunning }
	if !slices.ContainsFunc(r.Pods.In(r.Scope.Namespace), hidesNode) {
		return nil
	}
	for _, node := range r.Nodes.All() {
		status := kube.NodeCondition(node, corev1.NodeReady).Status
		isUnready := status == corev1.ConditionFalse || status == corev1.ConditionUnknown
		if isUnready && !r.Within(r.Thresholds.NodeComing, node.CreationTimestamp.Time) {
			all = append(all, failing(snapshot.RefOf(node), "it is not ready"))
		}
	}
	return all
}

// pendingPVCs returns those that have long been Pending, where neither a StorageClass nor an event tells whether they only wait for a pod.
func (r *run) pendingPVCs() (all []snapshot.Unsupported) {
	if r.HasAny(snapshot.StorageClasses) {
		return nil
	}
	for _, pvc := range r.PVCs.In(r.Scope.Namespace) {
		isOld := !r.Within(r.Thresholds.Wait, pvc.CreationTimestamp.Time)
		if isOld && r.isPendingWithoutEvents(pvc) {
			all = append(all, doubtful(snapshot.RefOf(pvc), "it is Pending"))
		}
	}
	return all
}

func (r *run) isPendingWithoutEvents(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Status.Phase == corev1.ClaimPending && len(r.EventsOf(pvc)) == 0
}

// mayHaveLongLackedPods lists the waiting workloads that lack ready pods, where nothing shows since when.
func (r *run) mayHaveLongLackedPods(waiting []finding.Waiting) (all []finding.Unchecked) {
	const why = "it has %d of %d pods ready, and the input shows neither the others nor since when"
	isUnready := func(pod *corev1.Pod) bool { return !kube.PodReady(pod) }
	for _, entry := range waiting {
		w, isWorkload := kube.WorkloadOf(r.Find(entry.Subject))
		if !isWorkload || entry.Cause != cause.Unexplained || r.Observed(w.Object, snapshot.Status) {
			continue
		}
		isOld := !r.Within(r.Thresholds.Wait, w.Object.GetCreationTimestamp().Time)
		pods := r.PodsUnder(w.Ref)
		if isOld && w.Ready < w.Desired && len(pods) < int(w.Desired) && !slices.ContainsFunc(pods, isUnready) {
			all = append(all, finding.Unchecked{What: entry.Subject.String(), Why: fmt.Sprintf(why, w.Ready, w.Desired)})
		}
	}
	return all
}
