package infer

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// EventTTL is how long an API server keeps an event.
const EventTTL = time.Hour

// podTimesFromEvents: the events of a pod date what its own fields do not.
func (in *inference) podTimesFromEvents() {
	for e, pod := range in.pods() {
		if e.Observed(snapshot.StatusDetails|snapshot.Times) && !pod.CreationTimestamp.IsZero() {
			continue
		}
		created := in.creationFromEvents(e, pod)
		if scheduled, found := e.events.Latest("Scheduled"); found && kube.PodScheduled(pod) {
			podstate.SetCondition(pod, corev1.PodScheduled, true).LastTransitionTime = metav1.NewTime(scheduled.Last)
		}
		if podstate.Of(pod) == podstate.Unready {
			unreadySinceFromEvents(e, pod, created)
		}
		if killed, found := e.events.Latest("Killing"); found && lacksDeletionTime(pod) && !killed.First.IsZero() {
			setDeletedAt(pod, killed.First)
		}
	}
}

// creationFromEvents: a pod is at least as old as its first event. It returns the earliest time that is known of the pod.
func (in *inference) creationFromEvents(e *entry, pod *corev1.Pod) time.Time {
	created := kube.PodCreatedAt(pod)
	for _, event := range e.events {
		created = kube.Oldest(created, event.First)
	}
	if in.eventsHaveExpired(e, pod, created) {
		created = in.evidence.Taken.Add(-EventTTL)
		pod.Status.StartTime = nil
	}
	// The newest time in the evidence stands in for the present, so a pod of that very moment may be of any age.
	if pod.CreationTimestamp.IsZero() && (e.Shows(snapshot.Age) || created.Before(in.evidence.Taken)) {
		pod.CreationTimestamp = metav1.NewTime(created)
	}

	// An excerpt of a log may begin at any time.
	hasDatedEvent := slices.ContainsFunc(e.events, func(event snapshot.Event) bool {
		return !event.Last.IsZero() && !in.isBareMessage(event)
	})
	hasDeletionTime := !pod.DeletionTimestamp.IsZero() && e.Observed(snapshot.Phase)
	if hasDatedEvent && !hasDeletionTime && !pod.CreationTimestamp.IsZero() && !e.Shows(snapshot.Age) {
		e.markInferred(snapshot.Age)
	}
	return created
}

// eventsHaveExpired is true of a bound pod that seems new, although not even its Scheduled event is left.
func (in *inference) eventsHaveExpired(e *entry, pod *corev1.Pod, created time.Time) bool {
	hasNoEvents := e.EventsListed && len(e.events) == 0
	seemsNew := pod.CreationTimestamp.IsZero() && in.evidence.Taken.Sub(created) < time.Minute
	return hasNoEvents && seemsNew && pod.Spec.NodeName != ""
}

// unreadySinceFromEvents: a pod whose readiness probe began to fail long after its start was ready until then.
func unreadySinceFromEvents(e *entry, pod *corev1.Pod, created time.Time) {
	for _, event := range e.events {
		isReadiness := event.Reason == "Unhealthy" && message.Probe(event.Message).Kind == message.Readiness
		if isReadiness && event.Count < maxFailuresAtStartup && event.First.After(created.Add(EventTTL)) {
			podstate.SetCondition(pod, corev1.ContainersReady, false).LastTransitionTime = metav1.NewTime(event.First)
		}
	}
}

// deletionTimesFromReplacements: a controller replaces a pod as soon as that is deleted.
func (in *inference) deletionTimesFromReplacements() {
	workloadOf := func(pod *corev1.Pod) types.NamespacedName {
		return types.NamespacedName{Namespace: pod.Namespace, Name: kube.NameStem(pod.Name)}
	}
	lastCreated := sync.OnceValue(func() map[types.NamespacedName]time.Time {
		times := map[types.NamespacedName]time.Time{}
		for _, pod := range in.podsAndNeighbours() {
			if pod.DeletionTimestamp == nil {
				times[workloadOf(pod)] = kube.Newest(times[workloadOf(pod)], pod.CreationTimestamp.Time)
			}
		}
		return times
	})
	for _, pod := range in.pods() {
		if !lacksDeletionTime(pod) || len(pod.OwnerReferences) == 0 {
			continue
		}
		if replaced := lastCreated()[workloadOf(pod)]; replaced.After(pod.CreationTimestamp.Time) {
			setDeletedAt(pod, replaced)
		}
	}
}

// lacksDeletionTime is true of a pod that is known to be deleted, but not when.
func lacksDeletionTime(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && pod.DeletionTimestamp.IsZero()
}

func setDeletedAt(pod *corev1.Pod, at time.Time) {
	const grace = corev1.DefaultTerminationGracePeriodSeconds
	pod.DeletionTimestamp = new(metav1.NewTime(at.Add(grace * time.Second)))
	pod.DeletionGracePeriodSeconds = new(int64(grace))
}
