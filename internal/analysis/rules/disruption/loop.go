package disruption

import (
	"fmt"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Loop finds workloads that are evicted or restarted again and again.
var Loop = rule.Rule[*Evictions]{
	Name:     "eviction loop",
	Reads:    slices.Concat(placement.Reads, []snapshot.Kind{snapshot.Events, snapshot.ValidatingWebhooks}),
	Applies:  func(*Evictions) bool { return true },
	Diagnose: diagnoseLoop,
}

func diagnoseLoop(p *rule.Pass, e *Evictions) *rule.Verdict {
	if w, ok := workloadWithStatus(p, e.Lineage); ok && w.Idle {
		return nil
	}
	for _, find := range []func(*rule.Pass, *Evictions) *rule.Verdict{findWebhookLoop, findEvictorLoop, findReloadLoop, findSilentLoop} {
		if v := find(p, e); v != nil {
			return v
		}
	}
	return nil
}

// maxLoopInterval is the longest interval of a loop. Anything rarer is routine maintenance.
const maxLoopInterval = 6 * time.Hour

// isOngoingLoop reports whether the steps are frequent enough for a loop, and have not missed several turns.
func isOngoingLoop(p *rule.Pass, repeated steps) bool {
	interval := repeated.interval()
	if interval > maxLoopInterval {
		return false
	}
	latest := repeated.last().at()
	return latest.IsZero() || p.Within(max(p.Thresholds.Event, 3*interval), latest)
}

// findEvictorLoop finds a known evictor that removes each new pod.
func findEvictorLoop(p *rule.Pass, e *Evictions) *rule.Verdict {
	removals := e.distinctRemovals()
	if removals.count() < minRepeats {
		return nil
	}
	by := removals.evictor()
	// kubectl drain prints a line for each try, so only an audit log shows that it removed a pod again.
	if by.name == message.Drain && removals[0].User == "" {
		return nil
	}
	confidence, looping := e.removesReplacements(p, removals)
	if !looping || !isOngoingLoop(p, removals) {
		return nil
	}

	l := newLoop(p, e, removals[0].event.First, removals.count(), removals.interval())
	l.Confidence = confidence
	// The evicted pods that a kubelet leaves behind say more, for as long as they exist.
	l.LastResort = by.name == message.Kubelet
	verb := "evicting"
	if removals.last().Deletion {
		verb = "deleting"
	}
	l.SetSummary("%s keeps %s its pods: %s", phrase.Capital(by.String()), verb, howOften(removals.count(), "time", removals.interval()))

	reason := e.steps.with(message.Removed).reason()
	if by.name == message.Scheduler {
		reason = "preemption for a pod of higher priority"
		if preemptor, found := preemptingWorkload(p, removals.last().event); found {
			l.Culprit = preemptor
			reason = fmt.Sprintf("preemption for %s, which has a higher priority", preemptor)
		}
	}
	l.addBreakableStep(by.String(), "removes the pod"+inParentheses(reason))
	l.addReason(reason)
	if confidence == finding.Possible {
		l.Severity = finding.Warning
		l.AddDetail("the input does not show whether those pods replaced each other, or were replicas that each moved once")
	} else {
		l.AddDetail("each new pod of %s is removed again", e.workload())
	}
	l.closeCycle(false)
	removals.citeLast(l.Verdict, 3)
	l.adviseOnEvictor(by)
	return l.Verdict
}

// distinctRemovals returns the removals that may belong to a loop, each from one source only.
func (e *Evictions) distinctRemovals() steps {
	removals := e.steps.with(message.Removed)
	// An eviction may be both in the audit log and in an event from its evictor.
	if audited := filter(removals, func(s step) bool { return s.User != "" }); len(audited) >= minRepeats {
		removals = audited
	}
	if !isBatch(e.workload()) || len(removals) == 0 {
		return removals
	}
	// Deleting the pods of Jobs is routine, and each run of a CronJob stands alone.
	latestRun := e.namePrefix(removals.last().Name)
	return filter(removals, func(s step) bool { return !s.Deletion && e.namePrefix(s.Name) == latestRun })
}

// removesReplacements reports whether the pods that replaced evicted ones were evicted too. Evicting each replica once is a normal drain.
func (e *Evictions) removesReplacements(p *rule.Pass, removals steps) (finding.Confidence, bool) {
	pods, replacements := e.countRemovedPods(p, removals)
	replicas, replicasKnown := e.replicas(p)
	by := removals.evictor()
	switch {
	case message.Upkeep(by.name, removals.reason()):
		// An upgrade drains one node after another, and may meet the workload on each.
		node, inARow := e.lastNode()
		return finding.Confirmed, node != "" && inARow > minRepeats
	case by.name == "" && !removals[0].Deletion && e.changedNode():
		// An unknown evictor may be such an upgrade too.
		return finding.Confirmed, replacements >= manyReplacements*max(replicas, 1)
	case replacements > 0:
		return finding.Confirmed, replacements >= min(manyReplacements, max(minRepeats-1, replicas/2))
	case replicasKnown:
		return finding.Confirmed, pods >= replicas+minRepeats-1
	}
	// Without a replica count, only a steady pace tells a loop from a drain. A drain that a PDB slows down has one too.
	steady := removals.interval() >= 30*time.Second
	if by.user != "" {
		return finding.Possible, steady && pods >= 2*minRepeats
	}
	return finding.Confirmed, steady && pods >= minRepeats
}

// manyReplacements is more replacements of one replica than an upgrade of the nodes explains.
const manyReplacements = 5

// countRemovedPods counts the names of the removed pods, and the removals of pods that were themselves replacements.
func (e *Evictions) countRemovedPods(p *rule.Pass, removals steps) (names, replacements int) {
	lastRemoved := map[string]time.Time{}
	for _, removal := range removals {
		previous, removedBefore := lastRemoved[removal.Name]
		// The audit log also has a client's repeated requests for a pod that is already stopping.
		isNewPod := removal.User == "" || (e.reusesName(removal.Name) && removal.at().Sub(previous) >= time.Second)
		switch {
		case removedBefore && isNewPod:
			replacements++
		case previous.IsZero() && e.createdSince(p, removal, removals[0]):
			replacements++
		}
		lastRemoved[removal.Name] = removal.at()
		// Only a StatefulSet's pods can be removed twice under one name. For other pods, an event's count is of retries.
		if e.workload().Kind == "StatefulSet" {
			replacements += int(removal.event.Count) - 1
		}
	}
	return len(lastRemoved), replacements
}

// createdSince reports whether the removed pod was created after the first removal.
func (e *Evictions) createdSince(p *rule.Pass, removal, first step) bool {
	created, found := creationTimes(p, removal.Namespace)[removal.Name]
	if !found || removal == first || first.at().IsZero() {
		return false
	}
	// With a reused name, a later creation is that of the next pod.
	if e.reusesName(removal.Name) && !created.Before(removal.at()) {
		return false
	}
	return !created.Before(first.at().Truncate(time.Second))
}

// creationTimes returns when each pod of a namespace was created or scheduled, as far as events show.
func creationTimes(p *rule.Pass, namespace string) map[string]time.Time {
	type memoKey string
	return rule.Memo(p, memoKey(namespace), func() map[string]time.Time {
		created := map[string]time.Time{}
		for _, e := range p.EventsIn(namespace, "SuccessfulCreate") {
			created[message.Created(e.Message)] = e.Last
		}
		for _, e := range p.EventsIn(namespace, "Scheduled") {
			created[e.Object.InvolvedObject.Name] = e.Last
		}
		return created
	})
}

// findReloadLoop finds a controller that restarts a whole workload every few minutes.
func findReloadLoop(p *rule.Pass, e *Evictions) *rule.Verdict {
	restarts := e.steps.with(message.Rolled)
	interval := restarts.interval()
	if restarts.count() <= minRepeats || interval > p.Thresholds.Event || !p.Current(restarts.last().event) {
		return nil
	}
	reloader := restarts.evictor().name
	l := newLoop(p, e, restarts[0].event.First, restarts.count(), interval)
	l.SetSummary("%s keeps restarting it: %s", reloader, howOften(restarts.count(), "time", interval))
	l.addReason(restarts.reason())
	l.addBreakableStep(unknownActor, "updates an object that it uses")
	l.addStep(reloader, "restarts it"+inParentheses(restarts.reason()))
	restarts.citeLast(l.Verdict, 3)
	l.AddFix(finding.Safe, "find out what keeps updating that object, or exclude it in the reload annotations of %s", e.workload())
	return l.Verdict
}
