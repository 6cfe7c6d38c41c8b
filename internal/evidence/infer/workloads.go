package infer

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// podsByController returns a function that gives the pods of a workload whose state is shown.
func (in *inference) podsByController() func(kube.Object) []*corev1.Pod {
	partial := map[finding.Ref][]*corev1.Pod{}
	for e, pod := range in.pods() {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && e.Shows(snapshot.Status) {
			ref := finding.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
			partial[ref] = append(partial[ref], pod)
		}
	}
	return func(workload kube.Object) []*corev1.Pod {
		ref := snapshot.RefOf(workload)
		return append(observed(in, in.evidence.PodsOf(ref)), partial[ref]...)
	}
}

// countsFromPods: a workload has at least the pods that are shown.
func (in *inference) countsFromPods() {
	podsOf := in.podsByController()
	for e, set := range partials[*appsv1.StatefulSet](in) {
		if e.isSummary() {
			set.Status.Replicas = max(set.Status.Replicas, int32(len(podsOf(set))))
			e.markInferred(snapshot.StatusDetails)
		}
	}
	for e, job := range partials[*batchv1.Job](in) {
		if e.Shows(snapshot.Status | snapshot.StatusDetails) {
			continue
		}
		for _, pod := range podsOf(job) {
			if !kube.PodFinished(pod) {
				job.Status.Active++
			} else if pod.Status.Phase == corev1.PodFailed {
				job.Status.Failed++
			}
			e.markInferred(snapshot.StatusDetails)
		}
	}
}

// jobOutcomesFromEvents: the Job controller records an event when a Job ends.
func (in *inference) jobOutcomesFromEvents() {
	for e, job := range partials[*batchv1.Job](in) {
		end, ended := e.events.Latest("Completed", batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded)
		if !ended || e.Observed(snapshot.Status) {
			continue
		}
		outcome := batchv1.JobCondition{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(end.Last)}
		if end.Reason != "Completed" {
			outcome.Type = batchv1.JobFailed
			outcome.Reason, outcome.Message = end.Reason, end.Message
		}
		job.Status.Conditions = []batchv1.JobCondition{outcome}
		e.markInferred(snapshot.Conditions)
	}
}

// dropPassedRejections: a FailedCreate event no longer holds once the workload has got its pods, or has been replaced.
// A workload that shows its status needs no such inference.
func (in *inference) dropPassedRejections() {
	podsOf := in.podsByController()
	lastRejected := map[types.NamespacedName]time.Time{}
	for e, set := range partials[*appsv1.ReplicaSet](in) {
		if failure, found := e.events.Latest("FailedCreate"); found {
			lastRejected[familyOf(set)] = kube.Newest(lastRejected[familyOf(set)], failure.Last)
		}
	}
	for _, e := range in.entries {
		w, isWorkload := kube.WorkloadOf(e.object)
		failure, rejected := e.events.Latest("FailedCreate")
		if !isWorkload || !rejected || e.Shows(snapshot.Status) {
			continue
		}
		// Of a Deployment's revisions, only the last is still tried.
		replaced := w.Ref.Kind == "ReplicaSet" && !failure.Last.IsZero() && failure.Last.Before(lastRejected[familyOf(e.object)])
		if !replaced && !in.gotItsPods(e, failure, podsOf(e.object)) {
			continue
		}
		for _, event := range e.events {
			if event.Reason == "FailedCreate" {
				in.passedEvents = append(in.passedEvents, event.Object)
			}
		}
	}
}

const (
	// longestRetryDelay is how long a controller whose pods are rejected can go without an event.
	longestRetryDelay = 25 * time.Minute
	// ageRounding is by how much two ages of one instant can differ.
	ageRounding = 2 * time.Second
)

func (in *inference) gotItsPods(workload *entry, failure snapshot.Event, pods []*corev1.Pod) bool {
	if deployment := in.deploymentWithStatus(workload.object); deployment != nil {
		w, _ := kube.WorkloadOf(deployment)
		return deployment.Status.UpdatedReplicas >= w.Desired
	}
	created := lastPodCreation(workload, pods)
	if created.IsZero() {
		return false
	}
	if message.Admission(failure.Message).Cause != cause.QuotaExceeded {
		return !created.Before(failure.Last.Add(-ageRounding))
	}
	// A quota lets some pods through and then stops the rest, so a pod of the same moment proves nothing.
	if failure.Last.IsZero() {
		return false
	}
	return created.After(failure.Last.Add(ageRounding)) || !in.within(max(longestRetryDelay, in.Event), failure.Last)
}

// deploymentWithStatus returns the object's controller if that is a Deployment that shows its status, or else nil.
func (in *inference) deploymentWithStatus(object kube.Object) *appsv1.Deployment {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return nil
	}
	e := in.find(owner.Kind, object.GetNamespace(), owner.Name)
	if e == nil || !e.Shows(snapshot.Status) {
		return nil
	}
	deployment, _ := e.object.(*appsv1.Deployment)
	return deployment
}

func lastPodCreation(workload *entry, pods []*corev1.Pod) (last time.Time) {
	for _, pod := range pods {
		last = kube.Newest(last, pod.CreationTimestamp.Time)
	}
	// A StatefulSet reports its PVCs with the same reason.
	_, isStatefulSet := workload.object.(*appsv1.StatefulSet)
	if success, found := workload.events.Latest("SuccessfulCreate"); found && !isStatefulSet {
		last = kube.Newest(last, success.Last)
	}
	return last
}
