package disruption

import (
	"cmp"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Loop finds workloads that are evicted or rolled again and again.
var Loop = rule.Rule[*Evictions]{
	Name:    "eviction loop",
	Reads:   slices.Concat(placement.Reads, []snapshot.Kind{snapshot.Events, snapshot.ValidatingWebhooks}),
	Applies: func(*Evictions) bool { return true },
	Diagnose: func(p *rule.Pass, s *Evictions) *rule.Verdict {
		if w, known := kube.WorkloadOf(s.Lineage.Workload().Object); known && w.Idle && p.Shows(w.Object, snapshot.Status) {
			return nil
		}
		for _, find := range []func(*rule.Pass, *Evictions) *rule.Verdict{rolled, evicted, reloaded, replaced} {
			if v := find(p, s); v != nil {
				return v
			}
		}
		return nil
	},
}

// slowest is the longest period of a loop. What comes more seldom is upkeep.
const slowest = 6 * time.Hour

// over is true of a loop that has missed several turns.
func over(p *rule.Pass, latest time.Time, every time.Duration) bool {
	return every > slowest || !latest.IsZero() && !p.Within(max(p.Thresholds.Event, 3*every), latest)
}

// evicted finds a sender that evicts each new pod in its turn.
func evicted(p *rule.Pass, s *Evictions) *rule.Verdict {
	removals := s.where(message.Removed)
	// An eviction that is both in the audit log and in its sender's own words is one.
	if audited := slices.DeleteFunc(slices.Clone(removals), func(r step) bool { return r.User == "" }); len(audited) >= often {
		removals = audited
	}
	// Clearing away the pods of Jobs is routine, and each run of a CronJob is a story of its own.
	if kind := s.Lineage.Workload().Ref.Kind; (kind == "Job" || kind == "CronJob") && len(removals) > 0 {
		run := s.stem(removals[len(removals)-1].Name)
		removals = slices.DeleteFunc(removals, func(r step) bool { return r.Deletion || s.stem(r.Name) != run })
	}
	if times(removals) < often || (last(removals, actor) == message.Drain && removals[0].User == "") {
		return nil
	}
	every, confidence := period(removals, step.at), replacementsToo(p, s, removals)
	if confidence == "" || over(p, removals[len(removals)-1].at(), every) {
		return nil
	}
	l := begin(p, s, removals[0].event.First, times(removals), every)
	l.Confidence = confidence
	from, reason := senderOf(removals), last(s.where(message.Removed), why)
	verb := "evicting"
	if removals[len(removals)-1].Deletion {
		verb = "deleting"
	}
	l.SetSummary("%s keeps %s its pods: %s%s", phrase.Capital(from.String()), verb, phrase.Count(times(removals), "time"), interval(every))
	if from.name == message.Scheduler {
		reason = l.preemptor(removals)
	}
	// The pods that a kubelet leaves behind tell more, for as long as they are there.
	l.LastResort = from.name == message.Kubelet
	l.turn(from.String(), "removes the pod"+because(reason), true)
	if reason != "" {
		l.AddDetail("its reason: %s", reason)
	}
	if confidence == finding.Possible {
		l.Severity = finding.Warning
		l.AddDetail("the evidence does not show whether those pods had replaced each other, or were replicas that each had to move once")
	} else {
		l.AddDetail("each new pod of %s is removed in its turn", s.Lineage.Workload().Ref)
	}
	l.comesBack(false)
	citeSteps(l.Verdict, removals, 3)
	l.stop(from)
	return l.Verdict
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + phrase.Clip(reason, 120) + ")"
}

// preemptor names the workload for which the scheduler displaces the pods.
func (l *loop) preemptor(removals []step) string {
	name := message.Preemption(removals[len(removals)-1].event.Message).Name
	for _, pod := range rule.ListOptional(l.p, &l.p.Pods, "") {
		if name != "" && (string(pod.UID) == name || pod.Namespace+"/"+pod.Name == name) {
			l.Culprit = l.p.WorkloadRef(pod)
			return "to make room for " + l.Culprit.String() + ", which has a higher priority"
		}
	}
	for _, e := range l.p.AllEvents("") {
		if about := e.Object.InvolvedObject; name != "" && (string(about.UID) == name || about.Namespace+"/"+about.Name == name) {
			l.Culprit = l.p.LineageByName(about.Namespace, about.Name).Workload().Ref
			return "to make room for " + l.Culprit.String() + ", which has a higher priority"
		}
	}
	return "to make room for a pod of higher priority"
}

// reloaded finds a controller that restarts a whole workload every few minutes.
func reloaded(p *rule.Pass, s *Evictions) *rule.Verdict {
	rolls := s.where(message.Rolled)
	every := period(rolls, step.at)
	if times(rolls) <= often || every > p.Thresholds.Event || !p.Current(rolls[len(rolls)-1].event) {
		return nil
	}
	l := begin(p, s, rolls[0].event.First, times(rolls), every)
	l.SetSummary("%s keeps restarting it: %s%s", last(rolls, actor), phrase.Count(times(rolls), "time"), interval(every))
	l.AddDetail("its reason: %s", last(rolls, why))
	l.turn("something", "rewrites an object that it uses", true)
	l.turn(last(rolls, actor), "restarts it"+because(last(rolls, why)), false)
	citeSteps(l.Verdict, rolls, 3)
	l.AddFix(finding.Safe, "find what keeps rewriting that object, or exclude it from the reload annotations of %s", s.Lineage.Workload().Ref)
	return l.Verdict
}

func interval(every time.Duration) string {
	if every == 0 {
		return ""
	}
	return ", about every " + phrase.Duration(every)
}

type bornIn string

// births returns when each pod of a namespace was made or placed, as far as events tell.
func births(p *rule.Pass, namespace string) map[string]time.Time {
	return rule.Memo(p, bornIn(namespace), func() map[string]time.Time {
		born := map[string]time.Time{}
		for _, e := range p.EventsIn(namespace, "SuccessfulCreate") {
			born[message.Created(e.Message)] = e.Last
		}
		for _, e := range p.EventsIn(namespace, "Scheduled") {
			born[e.Object.InvolvedObject.Name] = e.Last
		}
		return born
	})
}

// replicas returns how many pods the story's workload has at a time, or zero if that is not known.
func (s *Evictions) replicas(p *rule.Pass) int {
	if w, known := kube.WorkloadOf(s.Lineage.Workload().Object); known && p.Shows(w.Object, snapshot.Status) {
		return int(w.Desired)
	}
	return len(p.PodsUnder(s.Lineage.Workload().Ref))
}

// replacementsToo says how sure it is that pods which replaced evicted ones were evicted too, or nothing if they were not.
// Evicting each replica once is an ordinary drain.
func replacementsToo(p *rule.Pass, s *Evictions, removals []step) finding.Confidence {
	seen, again := map[string]time.Time{}, 0
	for _, r := range removals {
		placed, found := births(p, r.Namespace)[r.Name]
		// Of a name that is used again, that is the birth of the replacement.
		found = found && (s.stem(r.Name) != r.Name || placed.Before(r.at()))
		// A client may ask again for a pod that is already on its way out.
		earlier, repeated := seen[r.Name]
		if repeated = repeated && (r.User == "" || s.stem(r.Name) == r.Name && r.at().Sub(earlier) >= time.Second); repeated ||
			(earlier.IsZero() && found && !removals[0].at().IsZero() && !placed.Before(removals[0].at().Truncate(time.Second)) && r != removals[0]) {
			again++
		}
		// Only a StatefulSet's pods can be removed twice under one name. For any other, a count is of repeated tries.
		if seen[r.Name] = r.at(); s.Lineage.Workload().Ref.Kind == "StatefulSet" {
			again += int(r.event.Count) - 1
		}
	}
	replicas, from := s.replicas(p), senderOf(removals)
	node, inPlace := s.home()
	confidence := finding.Confirmed
	var looping bool
	switch {
	// An upgrade drains node after node, and may well meet a pod on each.
	case message.Upkeep(from.name, last(removals, why)):
		looping = node != "" && inPlace > often
	case from.name == "" && !removals[0].Deletion && len(s.lives) > 1 && inPlace == 1:
		looping = again >= 5*max(replicas, 1)
	case again > 0:
		looping = again >= min(5, max(often-1, replicas/2))
	case replicas > 0:
		looping = len(seen) >= replicas+often-1
	default:
		// With no count of replicas, only a steady pace tells a loop from a drain, and a drain that a budget slows down has one too.
		if looping = len(seen) >= often && period(removals, step.at) >= 30*time.Second; from.user != "" {
			looping, confidence = looping && len(seen) >= 2*often, finding.Possible
		}
	}
	if !looping {
		return ""
	}
	return confidence
}

// rolled finds a webhook that denies each eviction and has an operator restart the pod instead, after which the sender asks again.
func rolled(p *rule.Pass, s *Evictions) *rule.Verdict {
	restart := -1
	for i, one := range s.steps {
		// Only a new pod can need the mark again.
		remarked := one.Sign == message.Marked && slices.ContainsFunc(s.steps[:min(i, 200)], func(e step) bool {
			return e.Name == one.Name && (e.Sign == message.Marked || e.Sign == message.StillMarked)
		})
		reborn := one.Sign == message.Refused && one.Refuser == message.ByWebhook && slices.ContainsFunc(s.lives, func(l life) bool {
			return l.name == one.Name && l.at().After(s.steps[0].at()) && l.at().Before(one.at())
		})
		askedAgain := func(later step) bool {
			return later.Sign == message.Refused && later.Refuser != message.ByBudget && later.Name == one.Name
		}
		if restart < 0 && (one.Sign == message.Restarted || remarked || reborn) && slices.ContainsFunc(s.steps[i:], askedAgain) {
			restart = i
		}
	}
	if restart < 0 {
		return nil
	}
	refusals, restarts, pod := s.where(message.Refused), s.where(message.Restarted), s.steps[restart].Name
	every := period(refusals, step.at)
	if over(p, refusals[len(refusals)-1].at(), every) {
		return nil
	}
	from, operator := senderOf(refusals), "its operator"
	if len(restarts) > 0 {
		operator = senderOf(restarts).String()
	}
	webhook := "a webhook"
	if name := last(refusals, func(r step) string { return r.RefuserName }); name != "" {
		webhook = "webhook " + name
	}
	l := begin(p, s, s.steps[0].event.First, times(refusals), every)
	l.SetSummary("%s keeps asking to evict %s; %s denies that and has %s restart it, and then it is asked again", phrase.Capital(cmp.Or(from.String(), "something")), pod, webhook, operator)
	l.AddDetail("the evidence has %s%s", phrase.Count(times(refusals), "denied request"), interval(every))
	if len(restarts) > 1 {
		l.AddDetail("the pod was restarted %s%s", phrase.Count(times(restarts), "time"), interval(period(restarts, step.at)))
	}
	l.AddDetail("the sender only ever sees a denial, so it keeps asking for as long as a pod of that name is on the node that it is draining")
	l.turn(cmp.Or(from.String(), "something"), "asks to evict the pod"+because(l.motive(from)), false)
	l.turn(webhook, "denies that, and marks the pod for a restart", false)
	l.turn(operator, "restarts the pod", false)
	l.comesBack(true)
	for _, sign := range []message.Sign{message.Marked, message.Restarted, message.Refused} {
		citeSteps(l.Verdict, s.where(sign), 1)
	}
	if from.String() == "" {
		l.LimitConfidence(finding.Likely)
		l.unknownSender()
		return l.Verdict
	}
	l.stop(from)
	l.AddFix(finding.Safe, "if that node is no longer being drained, restart %s, which may still have the pod in its queue", cmp.Or(from.name, "the sender"))
	return l.Verdict
}

// replaced finds pods that are replaced again and again by something that has left no word.
func replaced(p *rule.Pass, s *Evictions) *rule.Verdict {
	if len(s.lives) == 0 {
		return nil
	}
	// Each rollout has pods of another stem, and what a controller deletes itself it reports.
	stem := s.stem(s.lives[len(s.lives)-1].name)
	s = &Evictions{Lineage: p.LineageByName(s.Lineage[0].Ref.Namespace, s.lives[len(s.lives)-1].name), steps: s.steps, lives: s.lives}
	// Such reports are throttled, so they cannot be counted. Only pods that came after the last one can be known to be another's doing.
	var own time.Time
	for _, e := range slices.Concat(p.EventsIn(s.Lineage[0].Ref.Namespace, "SuccessfulDelete"), p.EventsIn(s.Lineage[0].Ref.Namespace, "ScalingReplicaSet")) {
		if owner := e.Object.InvolvedObject.Name; owner == stem || (owner == s.Lineage.Workload().Ref.Name && message.Mentions(e.Message, stem) && !message.ScaledUp(e.Message)) {
			own = kube.Newest(own, e.Last)
		}
	}
	if s.lives = slices.DeleteFunc(slices.Clone(s.lives), func(l life) bool { return s.stem(l.name) != stem || l.at().Before(own) }); len(s.lives) == 0 {
		return nil
	}
	ended, replicas := s.ended(), 1
	if stem != s.lives[0].name {
		replicas = max(1, s.replicas(p))
	}
	turns := len(ended)
	_, inPlace := s.home()
	every := period(s.lives, life.at)
	// Drains of one node after another also replace each pod a few times, but never on the same node.
	if turns < max(often, 2*replicas+1) || (inPlace <= often && turns < 5*replicas) || !p.Within(max(2*time.Minute, 2*every), s.lives[len(s.lives)-1].at()) {
		return nil
	}
	l := begin(p, s, ended[0].at(), int32(turns), every)
	l.Confidence = finding.Likely
	l.SetSummary("something keeps removing its pods: %s%s", phrase.Count(turns, "time"), interval(every))
	l.AddDetail("its own controller has not deleted them")
	from := l.suspect()
	l.turn(cmp.Or(from.String(), "something"), "evicts or deletes the pod"+because(l.motive(from)), from.String() != "")
	if webhooks := l.evictionWebhooks(); len(webhooks) > 0 {
		l.AddDetail("webhook %s is asked about every eviction. One that denies it and has an operator restart the pod makes just such a loop", phrase.List(webhooks, 2))
		l.Loop.Steps[0].Does = "asks to evict the pod"
		l.turn("webhook "+webhooks[0], "probably denies that, and has the pod restarted", false)
	}
	l.comesBack(from.String() == "")
	for _, one := range s.lives[max(0, len(s.lives)-3):] {
		l.CiteEvent(one.event)
	}
	if from.String() == "" {
		l.unknownSender()
	} else {
		l.SetSummary("%s probably keeps removing its pods: %s%s", phrase.Capital(from.String()), phrase.Count(turns, "time"), interval(every))
		l.stop(from)
	}
	return l.Verdict
}

// begin starts the verdict on a loop.
func begin(p *rule.Pass, s *Evictions, since time.Time, count int32, every time.Duration) *loop {
	l := &loop{Verdict: p.Verdict(cause.EvictionLoop, since), p: p, story: s, pod: s.pod(p)}
	l.Severity, l.Loop = finding.High, &finding.Loop{Count: int(count), PeriodSeconds: int(every.Seconds()), Timeline: timeline(p, s)}
	if l.node, _ = s.home(); l.pod != nil && l.pod.Spec.NodeName != "" && len(s.lives) == 0 {
		l.node = l.pod.Spec.NodeName
	}
	return l
}
