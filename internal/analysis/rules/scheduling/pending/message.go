package pending

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Message is what a scheduler last said about a pod.
type Message struct {
	message.SchedulerMessage
	// Text is empty if no scheduler has reported on the pod.
	Text  string
	Since time.Time
	// Event is nil if no event has that text.
	Event *snapshot.Event
	// FromAutoscaler is true if the scheduler gave no reason, so that an autoscaler's refusal stands in.
	FromAutoscaler bool
}

// LastMessage prefers the pod's condition, which is updated whenever the answer changes, to events, which are rate-limited.
func LastMessage(p *rule.Pass, pod *corev1.Pod, events snapshot.EventList) Message {
	m := lastFailedScheduling(events)
	condition := kube.PodCondition(pod, corev1.PodScheduled)
	if condition.Status == corev1.ConditionFalse && condition.Reason != corev1.PodReasonSchedulingGated {
		if condition.Message != "" && condition.Message != m.Text {
			m.Text = condition.Message
			m.Event = nil
		}
		m.Text = cmp.Or(m.Text, corev1.PodReasonUnschedulable)
	}
	m.SchedulerMessage = parseOnce(p, m.Text)
	if !m.GivesNoReason() {
		return m
	}
	if refusal, found := lastAutoscalerRefusal(events); found {
		return refusal
	}
	return m
}

// parseOnce saves the work for the thousands of pods that have the same message in an outage.
func parseOnce(p *rule.Pass, text string) message.SchedulerMessage {
	type key string
	parsed := rule.Memo(p, key(text), func() message.SchedulerMessage { return message.Scheduling(text) })
	parsed.Reasons = slices.Clone(parsed.Reasons)
	return parsed
}

func lastFailedScheduling(events snapshot.EventList) (m Message) {
	for i, e := range events {
		if e.Reason != "FailedScheduling" {
			continue
		}
		// Karpenter uses the same reason.
		if _, fromAutoscaler := message.Supply(e.Message); !fromAutoscaler {
			m = Message{Text: e.Message, Event: &events[i], Since: kube.Oldest(m.Since, e.First)}
		}
	}
	return m
}

// lastAutoscalerRefusal stands in for the scheduler's message. An autoscaler that will not add a node gives much the same reasons.
func lastAutoscalerRefusal(events snapshot.EventList) (Message, bool) {
	for _, e := range slices.Backward(events) {
		fact, found := message.Supply(e.Message)
		if !found || fact.Nominates() {
			continue
		}
		if refusal := message.SupplyRefusal(fact.Detail); len(refusal.Reasons) > 0 {
			return Message{SchedulerMessage: refusal, Text: e.Message, Since: e.First, Event: &e, FromAutoscaler: true}, true
		}
	}
	return Message{}, false
}

// GivesNoReason is true if there is no message, or one that only says that the pod is unschedulable.
func (m Message) GivesNoReason() bool { return m.Text == "" || m.Text == corev1.PodReasonUnschedulable }

// Cite adds the message to the verdict's evidence.
func (m Message) Cite(v *rule.Verdict, pod *corev1.Pod) {
	switch {
	case m.Event != nil:
		v.CiteEvent(*m.Event)
	case !m.GivesNoReason():
		v.Cite(pod, "PodScheduled is False: %s", phrase.Clip(m.Text, 700))
	}
}

// About returns the reasons that may stand for a cause.
func (m Message) About(code cause.Code) []message.Reason {
	return slices.DeleteFunc(slices.Clone(m.Reasons), func(r message.Reason) bool { return !mayStandFor(r, code) })
}

// Says is true if a reason may stand for the cause.
func (m Message) Says(code cause.Code) bool {
	return m.Any(func(r message.Reason) bool { return mayStandFor(r, code) })
}

func mayStandFor(r message.Reason, code cause.Code) bool {
	switch {
	case r.Cause == code:
		return true
	case r.Sign == message.UnnamedTaint:
		return code == cause.NodeUnavailable || code == cause.NodeCordoned
	}
	return r.Sign == message.EitherAffinity && code == cause.PodAffinityUnsatisfied
}

// Any is true if a reason matches.
func (m Message) Any(matches func(message.Reason) bool) bool {
	return slices.ContainsFunc(m.Reasons, matches)
}

// HasSign is true if a reason has that sign.
func (m Message) HasSign(sign message.Sign) bool {
	return m.Any(func(r message.Reason) bool { return r.Sign == sign })
}

// FromDefaultFilters is true if there are reasons, and kube-scheduler's own filters give all of them.
func (m Message) FromDefaultFilters() bool {
	foreign := func(r message.Reason) bool { return r.Cause == "" || r.Cause == cause.QueueWait }
	return len(m.Reasons) > 0 && !m.Any(foreign)
}
