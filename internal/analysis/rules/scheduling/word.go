package scheduling

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// word is what a scheduler last said about a pod. Its text is empty if none has spoken.
type word struct {
	message.SchedulerMessage
	text  string
	since time.Time
	// event is nil if no event has that text.
	event *snapshot.Event
}

// lastWord prefers the pod's condition, which is renewed whenever the answer changes, to events, which are throttled.
func lastWord(pod *corev1.Pod, events snapshot.EventList) (w word) {
	refusals := events.Where(func(e snapshot.Event) bool {
		_, autoscaler := message.Supply(e.Message)
		return e.Reason == "FailedScheduling" && !autoscaler
	})
	for i, e := range refusals {
		w.text, w.event, w.since = e.Message, &refusals[i], kube.Oldest(w.since, e.First)
	}
	condition := kube.PodCondition(pod, corev1.PodScheduled)
	if condition.Status == corev1.ConditionFalse && condition.Reason != corev1.PodReasonSchedulingGated {
		if condition.Message != "" && condition.Message != w.text {
			w.text, w.event = condition.Message, nil
		}
		if w.text == "" {
			w.text = corev1.PodReasonUnschedulable
		}
	}
	if w.SchedulerMessage = message.Scheduling(w.text); w.silent() {
		// An autoscaler that will not add a node gives much the same reasons.
		for _, e := range events {
			if fact, found := message.Supply(e.Message); found && !fact.Nominates() && len(message.SupplyRefusal(fact.Detail).Reasons) > 0 {
				w = word{SchedulerMessage: message.SupplyRefusal(fact.Detail), text: e.Message, since: e.First, event: &e}
			}
		}
	}
	return w
}

// markStartupTaints corrects the reasons that name a taint which only the cluster's NodePools show to be a passing one.
func (q *inquiry) markStartupTaints() {
	for i, r := range q.word.Reasons {
		if r.Cause == cause.UntoleratedTaint && q.IsStartupTaint(r.Key) {
			q.word.Reasons[i].Cause, q.word.Reasons[i].Sign = cause.NodeUnavailable, message.Starting
		}
	}
}

// silent is true if no reason is given.
func (w word) silent() bool { return w.text == "" || w.text == corev1.PodReasonUnschedulable }

func (w word) cite(v *rule.Verdict, pod *corev1.Pod) {
	switch {
	case w.event != nil:
		v.CiteEvent(*w.event)
	case !w.silent():
		v.Cite(pod, "PodScheduled is False: %s", phrase.Clip(w.text, 700))
	}
}

// about returns the reasons that bear on a cause. A taint with no name may stand for any node's trouble.
func (w word) about(code cause.Code) []message.Reason {
	return slices.DeleteFunc(slices.Clone(w.Reasons), func(r message.Reason) bool {
		unnamed := r.Sign == message.UnnamedTaint && (code == cause.NodeUnavailable || code == cause.NodeCordoned)
		either := r.Sign == message.EitherAffinity && code == cause.PodAffinityUnsatisfied
		return r.Cause != code && !unnamed && !either
	})
}

func (w word) says(code cause.Code) bool { return len(w.about(code)) > 0 }

// understood is true if every reason is a wording of the default scheduler.
func (w word) understood() bool {
	return len(w.Reasons) > 0 && !slices.ContainsFunc(w.Reasons, func(r message.Reason) bool { return r.Cause == "" || r.Cause == cause.QueueWait })
}

type latestOf struct{ controller finding.Ref }

// catchUp takes over what the scheduler said later of a replica, if the cluster has grown in between. That is how a thread of several pastes reads.
func (q *inquiry) catchUp() {
	owner := metav1.GetControllerOfNoCopy(q.pod)
	if owner == nil || owner.Kind != "ReplicaSet" || q.result != nil || q.word.event == nil {
		return
	}
	latest := rule.Memo(q.Pass, latestOf{finding.Ref{Namespace: q.pod.Namespace, Name: owner.Name}}, func() (latest word) {
		for _, pod := range q.Siblings(q.pod) {
			if w := lastWord(pod, q.EventsOf(pod)); !kube.PodScheduled(pod) && w.event != nil && (latest.event == nil || w.event.Last.After(latest.event.Last)) {
				latest = w
			}
		}
		return latest
	})
	if latest.event != nil && latest.event.Last.After(q.word.event.Last) && latest.Nodes > q.word.Nodes {
		latest.since = q.word.since
		q.earlier, q.word = q.word, latest
	}
}
