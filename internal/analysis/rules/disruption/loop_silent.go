package disruption

import (
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// findSilentLoop finds pods that are replaced again and again by something that writes no events.
func findSilentLoop(p *rule.Pass, all *Evictions) *rule.Verdict {
	if len(all.bindings) == 0 {
		return nil
	}
	e := all.unexplainedReplacements(p)
	if !e.isReplacedRepeatedly(p) {
		return nil
	}
	gone := e.gonePods()
	interval := medianInterval(e.bindings, binding.at)
	l := newLoop(p, e, gone[0].at(), len(gone), interval)
	l.Confidence = finding.Likely
	l.AddDetail("its own controller did not delete them")

	suspect := l.findSuspect()
	reason := l.explainReason(suspect)
	removal := finding.LoopStep{Actor: suspect.orUnknown(), Does: "evicts or deletes the pod" + inParentheses(reason), Break: suspect.known()}
	webhooks := l.evictionWebhooks()
	if len(webhooks) > 0 {
		removal.Does = "asks to evict the pod"
	}
	l.Loop.Steps = append(l.Loop.Steps, removal)
	if len(webhooks) > 0 {
		l.AddDetail("webhook %s is called for every eviction. It causes such a loop if it denies the eviction and has an operator restart the pod",
			phrase.List(webhooks, 2))
		l.addStep("webhook "+webhooks[0], "probably denies that, and has the pod restarted")
	}
	l.closeCycle(!suspect.known())
	for _, b := range tail(e.bindings, 3) {
		l.CiteEvent(b.event)
	}

	frequency := howOften(len(gone), "time", interval)
	if suspect.known() {
		l.SetSummary("%s probably keeps removing its pods: %s", phrase.Capital(suspect.String()), frequency)
		l.adviseOnEvictor(suspect)
	} else {
		l.SetSummary("something keeps removing its pods: %s", frequency)
		l.explainUnknownEvictor()
	}
	return l.Verdict
}

// unexplainedReplacements keeps only the pods of the latest revision that came after its controller last deleted one.
// A controller's events are throttled, so its own deletions cannot be counted and subtracted.
func (e *Evictions) unexplainedReplacements(p *rule.Pass) *Evictions {
	newest := e.bindings[len(e.bindings)-1].pod
	prefix := e.namePrefix(newest)
	latest := &Evictions{Lineage: p.LineageByName(e.namespace(), newest), steps: e.steps}
	since := latest.lastOwnDeletion(p, prefix)
	latest.bindings = filter(e.bindings, func(b binding) bool { return latest.namePrefix(b.pod) == prefix && !b.at().Before(since) })
	return latest
}

// lastOwnDeletion returns when the workload's controller last removed a pod whose name has that prefix, or zero.
func (e *Evictions) lastOwnDeletion(p *rule.Pass, prefix string) (last time.Time) {
	for _, event := range slices.Concat(p.EventsIn(e.namespace(), "SuccessfulDelete"), p.EventsIn(e.namespace(), "ScalingReplicaSet")) {
		owner := event.Object.InvolvedObject.Name
		scaledDown := owner == e.workload().Name && message.Mentions(event.Message, prefix) && !message.ScaledUp(event.Message)
		if owner == prefix || scaledDown {
			last = kube.Newest(last, event.Last)
		}
	}
	return last
}

func (e *Evictions) isReplacedRepeatedly(p *rule.Pass) bool {
	if len(e.bindings) == 0 {
		return false
	}
	replicas := 1
	if !e.reusesName(e.bindings[0].pod) {
		if n, known := e.replicas(p); known {
			replicas = n
		}
	}
	replaced := len(e.gonePods())
	if replaced < max(minRepeats, 2*replicas+1) {
		return false
	}
	// Draining one node after another also replaces each pod a few times, but never on the same node.
	if _, inARow := e.lastNode(); inARow <= minRepeats && replaced < manyReplacements*replicas {
		return false
	}
	interval := medianInterval(e.bindings, binding.at)
	return p.Within(max(2*time.Minute, 2*interval), e.bindings[len(e.bindings)-1].at())
}
