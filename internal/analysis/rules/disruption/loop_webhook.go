package disruption

import (
	"cmp"
	"slices"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// findWebhookLoop finds a webhook that denies each eviction and has an operator restart the pod, after which the evictor asks again.
func findWebhookLoop(p *rule.Pass, e *Evictions) *rule.Verdict {
	pod, found := e.podRestartedAndDeniedAgain()
	if !found {
		return nil
	}
	refusals := e.steps.with(message.Refused)
	if !isOngoingLoop(p, refusals) {
		return nil
	}
	by := refusals.evictor()
	restarts := e.steps.with(message.Restarted)
	operator := "its operator"
	if len(restarts) > 0 {
		operator = restarts.evictor().String()
	}
	webhook := "a webhook"
	if name := refusals.refuser(); name != "" {
		webhook = "webhook " + name
	}

	l := newLoop(p, e, e.steps[0].event.First, refusals.count(), refusals.interval())
	l.SetSummary("%s keeps asking to evict %s. Each time, %s denies the request and has %s restart the pod",
		phrase.Capital(by.orUnknown()), pod, webhook, operator)
	l.AddDetail("there have been %s", howOften(refusals.count(), "denied request", refusals.interval()))
	if len(restarts) > 1 {
		l.AddDetail("the pod was restarted %s", howOften(restarts.count(), "time", restarts.interval()))
	}
	l.AddDetail("the sender sees only denials, so it keeps asking while a pod of that name is on the node that it drains")
	l.addStep(by.orUnknown(), "asks to evict the pod"+inParentheses(l.explainReason(by)))
	l.addStep(webhook, "denies that, and marks the pod for a restart")
	l.addStep(operator, "restarts the pod")
	l.closeCycle(true)
	for _, sign := range []message.Sign{message.Marked, message.Restarted, message.Refused} {
		e.steps.with(sign).citeLast(l.Verdict, 1)
	}
	if !by.known() {
		l.LimitConfidence(finding.Likely)
		l.explainUnknownEvictor()
		return l.Verdict
	}
	l.adviseOnEvictor(by)
	l.AddFix(finding.Restarts, "if that node is no longer being drained, restart %s, which may still have the pod in its queue",
		cmp.Or(by.name, "the sender"))
	return l.Verdict
}

// podRestartedAndDeniedAgain returns the first pod whose eviction was denied again after it had been restarted.
func (e *Evictions) podRestartedAndDeniedAgain() (pod string, found bool) {
	for i, s := range e.steps {
		deniedAgain := func(later step) bool {
			return later.Name == s.Name && later.Sign == message.Refused && later.Refuser != message.ByBudget
		}
		if e.showsRestart(i) && slices.ContainsFunc(e.steps[i:], deniedAgain) {
			return s.Name, true
		}
	}
	return "", false
}

// showsRestart reports whether step i shows that its pod has been restarted.
func (e *Evictions) showsRestart(i int) bool {
	s := e.steps[i]
	switch {
	case s.Sign == message.Marked:
		// Only a new pod can need the mark again. The bound keeps a long log from taking quadratic time.
		const maxLookBack = 200
		return slices.ContainsFunc(e.steps[:min(i, maxLookBack)], func(earlier step) bool {
			return earlier.Name == s.Name && (earlier.Sign == message.Marked || earlier.Sign == message.StillMarked)
		})
	case s.Sign == message.Refused && s.Refuser == message.ByWebhook:
		return slices.ContainsFunc(e.bindings, func(b binding) bool {
			return b.pod == s.Name && b.at().After(e.steps[0].at()) && b.at().Before(s.at())
		})
	}
	return s.Sign == message.Restarted
}
