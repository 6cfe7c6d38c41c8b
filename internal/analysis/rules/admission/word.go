package admission

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// word is what a controller last said about failing to create something.
type word struct {
	text  string
	since time.Time
	// It came from the event if that is set, else from the condition if that is, else from a replay.
	event     *snapshot.Event
	condition string
	// fresh is true if it is what admission says now, so that nothing can have mended it.
	fresh bool
}

func (w word) cite(v *rule.Verdict, workload kube.Object) {
	switch {
	case w.event != nil:
		v.CiteEvent(*w.event)
	case w.condition != "":
		v.Cite(workload, "%s: %s", w.condition, phrase.Clip(w.text, 700))
	}
}

// failure reads the condition in which a controller keeps its refusal. It outlives
// the events, but its message is that of the first failure and is never renewed.
func failure(w kube.Workload) word {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			failing := c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason != "FailedDelete"
			if failing || c.Reason == "ReplicaSetCreateError" {
				return word{text: c.Message, since: c.LastTransitionTime.Time, condition: string(c.Type)}
			}
		}
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
				return word{text: c.Message, since: c.LastTransitionTime.Time, condition: string(c.Type)}
			}
		}
	case *corev1.ReplicationController:
		for _, c := range o.Status.Conditions {
			if c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue {
				return word{text: c.Message, since: c.LastTransitionTime.Time, condition: string(c.Type)}
			}
		}
	}
	return word{}
}

// sameBatch is how far apart the successes and failures of one attempt may be.
const sameBatch = 2 * time.Second

func lastWord(p *rule.Pass, w kube.Workload) word {
	standing, events := failure(w), p.Events(w.Object)
	success, _ := events.Latest("SuccessfulCreate")
	failures := events.Where(func(e snapshot.Event) bool {
		refusal := e.Reason == "FailedCreate" || e.Reason == "ReplicaSetCreateError" || e.Reason == "UnparseableSchedule" || e.Reason == "UnknownTimeZone"
		return refusal && (e.Last.IsZero() || !e.Last.Add(sameBatch).Before(success.Last))
	})
	if len(failures) == 0 {
		return standing
	}
	latest := failures[len(failures)-1]
	since := standing.since
	for _, e := range failures {
		since = kube.Oldest(since, e.First)
	}
	return word{text: latest.Message, since: since, event: &latest}
}
