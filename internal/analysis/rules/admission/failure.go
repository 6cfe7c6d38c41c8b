package admission

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// maxCited is how many characters of a message go into the evidence.
const maxCited = 700

// failure is a failed attempt to create an object. With neither an event nor a condition, it comes from a simulation.
type failure struct {
	text  string
	since time.Time
	event *snapshot.Event
	// condition is the type of the workload's condition that holds the text.
	condition string
	// predicted is true if the text is what admission would say now, so that it cannot be out of date.
	predicted bool
}

func (f failure) cite(v *rule.Verdict, workload kube.Object) {
	switch {
	case f.event != nil:
		v.CiteEvent(*f.event)
	case f.condition != "":
		v.Cite(workload, "%s: %s", f.condition, phrase.Clip(f.text, maxCited))
	}
}

// lastFailure returns what the workload's controller last reported, or an empty failure.
func lastFailure(p *rule.Pass, w kube.Workload) failure {
	condition := failureCondition(w)
	events := failuresSinceLastSuccess(p.Events(w.Object))
	if len(events) == 0 {
		return condition
	}
	latest := events[len(events)-1]
	since := condition.since
	for _, e := range events {
		since = kube.Oldest(since, e.First)
	}
	return failure{text: latest.Message, since: since, event: &latest}
}

func failuresSinceLastSuccess(events snapshot.EventList) snapshot.EventList {
	// One attempt creates a batch of pods, of which some may succeed just after others have failed.
	const sameBatch = 2 * time.Second
	reasons := []string{"FailedCreate", "ReplicaSetCreateError", "UnparseableSchedule", "UnknownTimeZone"}
	success, _ := events.Latest("SuccessfulCreate")
	return events.Where(func(e snapshot.Event) bool {
		superseded := !e.Last.IsZero() && e.Last.Add(sameBatch).Before(success.Last)
		return slices.Contains(reasons, e.Reason) && !superseded
	})
}

// failureCondition reads the condition in which a controller keeps its error. That outlives
// the events, but its message is that of the first failure and is never updated.
func failureCondition(w kube.Workload) failure {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			failing := c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason != "FailedDelete"
			if failing || c.Reason == "ReplicaSetCreateError" {
				return failure{text: c.Message, since: c.LastTransitionTime.Time, condition: string(c.Type)}
			}
		}
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
				return failure{text: c.Message, since: c.LastTransitionTime.Time, condition: string(c.Type)}
			}
		}
	case *corev1.ReplicationController:
		for _, c := range o.Status.Conditions {
			if c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue {
				return failure{text: c.Message, since: c.LastTransitionTime.Time, condition: string(c.Type)}
			}
		}
	}
	return failure{}
}
