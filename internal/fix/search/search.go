// Package search searches for the smallest changes that let stuck workloads
// finish. It replays the rollout, proposes changes for whatever that ends on,
// and replays again with them, until nothing is in the way.
package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Problem is some stuck workloads. The scenario's After is what fixes are applied to.
type Problem struct {
	rollout.Scenario
	// Refused is true if their controllers have been failing to create pods, and Admitted if such a pod is known to pass all webhooks.
	Refused, Admitted bool
	// Unapplied are objects that are only in a manifest.
	Unapplied map[finding.Ref]bool
	Kubectl   kubectl.Writer
	Stamp     string
	// BestOnly ends the search at one fix.
	BestOnly bool
}

// cost is how much of the author's intent a change gives up, and how much it risks.
type cost int

const (
	// slip is a correction of what was plainly meant.
	slip cost = 10
	// mild keeps all that was asked for.
	mild cost = 20
	// loose asks for somewhat less, and drastic for much less or for more machines.
	loose   cost = 35
	drastic cost = 55
	// unsafe removes a safeguard.
	unsafe cost = 200
)

// move is a change that the search may add to a plan.
type move struct {
	fix.Change
	cost cost
	// key is equal for moves of which a plan can have only one.
	key string
}

type moves []move

func (ms moves) cost() (total cost) {
	for _, m := range ms {
		total += m.cost
	}
	return total
}

func (ms moves) changes() []fix.Change {
	changes := make([]fix.Change, len(ms))
	for i, m := range ms {
		changes[i] = m.Change
	}
	return changes
}

func (ms moves) with(more moves) moves {
	ms = slices.Clone(ms)
	for _, m := range more {
		if i := slices.IndexFunc(ms, func(old move) bool { return old.key == m.key }); i >= 0 {
			ms[i] = m
		} else {
			ms = append(ms, m)
		}
	}
	return ms
}

func (ms moves) describe(part func(move) string) string {
	parts := make([]string, len(ms))
	for i, m := range ms {
		parts[i] = part(m)
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), "\n")
}

// attempt is a plan with its replay.
type attempt struct {
	moves   moves
	plan    *fix.Plan
	outcome *rollout.Outcome
}

type search struct {
	Problem
	ctx context.Context
	// tried holds every attempt, or nil for a plan that cannot be made.
	tried map[string]*attempt
	// asked are the pods as their authors wrote them.
	asked map[finding.Ref]*corev1.Pod
}

const (
	// several is how many fixes are sought, in at most mostReplays replays, of which each first move gets its share.
	several     = 3
	mostReplays = 80
	share       = 12
)

// Search returns fixes with which the replay finishes, the best first. Those that rest on incomplete evidence are not verified.
// Once ctx has ended, it starts no further replay.
func Search(ctx context.Context, p Problem) []finding.Fix {
	s := &search{Problem: p, ctx: ctx, tried: map[string]*attempt{}, asked: map[finding.Ref]*corev1.Pod{}}
	start := s.try(nil)
	switch {
	case start == nil:
		return nil
	case start.outcome.Finishes() && p.Refused && !p.Predicting:
		return s.wakeOnly(start)
	case start.outcome.Finishes():
		return nil
	}
	for _, o := range start.outcome.Obstacles {
		s.asked[o.Workload] = o.Pod
	}
	var found []*attempt
	enough := several
	if p.BestOnly {
		enough = 1
	}
	for _, first := range s.options(start) {
		if len(s.tried) >= mostReplays || (len(found) >= enough && first.cost() >= found[enough-1].moves.cost()) || (len(found) > 0 && found[len(found)-1].moves.cost() >= unsafe) {
			break
		}
		limit := len(s.tried) + share + 2*len(p.Workloads)
		if a := s.extend(first, limit); a != nil {
			found = keep(found, s.trim(a))
		}
	}
	if len(found) == 0 {
		return s.partial(start)
	}
	fixes := make([]finding.Fix, min(len(found), enough))
	for i := range fixes {
		fixes[i] = s.word(found[i])
	}
	// What keeps all replicas on the present nodes comes first, and what is proven before what is not.
	slices.SortStableFunc(fixes, func(a, b finding.Fix) int { return cmp.Compare(standing(a), standing(b)) })
	return fixes
}

func standing(f finding.Fix) int {
	switch {
	case f.Weakens:
		return 3
	case !f.Verified:
		return 2
	case slices.Contains(f.Actions, finding.AddNode), slices.Contains(f.Actions, finding.SetReplicas):
		return 1
	}
	return 0
}

// keep adds an attempt, unless a cheaper one does the same sorts of thing, or only some of them.
func keep(found []*attempt, a *attempt) []*attempt {
	within := func(some, all *attempt) bool {
		return !slices.ContainsFunc(some.moves, func(m move) bool {
			return !slices.ContainsFunc(all.moves, func(other move) bool { return other.Action == m.Action })
		})
	}
	if slices.ContainsFunc(found, func(old *attempt) bool { return within(old, a) && old.moves.cost() <= a.moves.cost() }) {
		return found
	}
	found = append(slices.DeleteFunc(found, func(old *attempt) bool { return within(a, old) && a.moves.cost() < old.moves.cost() }), a)
	slices.SortStableFunc(found, func(a, b *attempt) int { return cmp.Compare(a.moves.cost(), b.moves.cost()) })
	return found
}

func identity(ms moves) string {
	return ms.describe(func(m move) string { return fmt.Sprint(m.key, m.Summary, m.Restart) })
}

func (s *search) try(ms moves) *attempt {
	if a, seen := s.tried[identity(ms)]; seen {
		return a
	}
	s.tried[identity(ms)] = nil
	plan, err := fix.New(s.situation(), ms.changes())
	if err != nil || s.ctx.Err() != nil {
		return nil
	}
	scenario := s.Scenario
	scenario.After, scenario.Deleted = plan.After, slices.Concat(s.Deleted, plan.Deleted)
	outcome, err := rollout.Replay(scenario)
	if err != nil {
		return nil
	}
	s.tried[identity(ms)] = &attempt{ms, plan, outcome}
	return s.tried[identity(ms)]
}

func (p Problem) situation() fix.Situation {
	return fix.Situation{Snapshot: p.After, Workloads: p.Workloads, Refused: p.Refused, Unapplied: p.Unapplied, Stamp: p.Stamp}
}

// extend adds the cheapest moves for what is still in the way, until the replay finishes or the limit of replays is reached.
func (s *search) extend(ms moves, limit int) *attempt {
	_, seen := s.tried[identity(ms)]
	a := s.try(ms)
	if a == nil || a.outcome.Finishes() {
		return a
	}
	for _, more := range s.options(a) {
		if seen || len(s.tried) >= limit {
			break
		}
		// Removing a safeguard is never a mere step towards something else.
		if more.cost() >= unsafe && ms.cost() < unsafe {
			continue
		}
		if done := s.extend(ms.with(more), limit); done != nil {
			return done
		}
	}
	return nil
}

// trim drops the moves that turn out not to be needed.
func (s *search) trim(a *attempt) *attempt {
	for i := 0; i < len(a.moves) && len(a.moves) > 1 && len(s.tried) < 2*mostReplays; i++ {
		if less := s.try(slices.Delete(slices.Clone(a.moves), i, i+1)); less != nil && less.outcome.Finishes() {
			a, i = less, i-1
		}
	}
	return a
}

// options returns the ways past the first obstacle of an attempt, the cheapest first.
func (s *search) options(a *attempt) []moves {
	o := a.outcome.Obstacles[0]
	b := &block{search: s, Obstacle: o, attempt: a, world: o.Storage(), author: a.plan.After.Find(o.Workload)}
	options := b.options()
	// What has worked for one workload is tried first for the next.
	weight := func(ms moves) cost {
		if len(a.moves) > 0 && ms[0].Action == a.moves[0].Action && !slices.Equal(ms[0].Targets, a.moves[0].Targets) {
			return 0
		}
		return ms.cost()
	}
	slices.SortStableFunc(options, func(a, b moves) int { return cmp.Compare(weight(a), weight(b)) })
	return slices.CompactFunc(options, func(a, b moves) bool { return identity(a) == identity(b) })
}

// partial is the mildest fix for what is in the way now, where something that no patch can supply would be in the way next.
func (s *search) partial(start *attempt) []finding.Fix {
	for _, first := range s.options(start) {
		a := s.tried[identity(first)]
		if a == nil || a.outcome.Finishes() || a.outcome.Obstacles[0].Missing == nil || start.outcome.Obstacles[0].Missing != nil || first.cost() >= unsafe {
			continue
		}
		f, missing := a.plan.Fix(s.Kubectl), a.outcome.Obstacles[0].Missing
		what := fmt.Sprintf("%s %q", missing.Kind, missing.Name)
		if missing.Key != "" {
			what = fmt.Sprintf("key %q of %s", missing.Key, what)
		}
		f.Outcome = "That gets the pods their nodes. They then need " + what + ", which does not exist."
		return []finding.Fix{f}
	}
	return nil
}

// wakeOnly is the fix for a refusal that has passed.
func (s *search) wakeOnly(start *attempt) []finding.Fix {
	if !s.Admitted {
		return nil
	}
	start.plan.Changes = []fix.Change{{Action: finding.WakeController, Summary: "wake the controller with a harmless change"}}
	f := s.word(start)
	f.Note = ""
	return []finding.Fix{f}
}

func (s *search) word(a *attempt) finding.Fix {
	f := a.plan.Fix(s.Kubectl)
	f.Weakens = slices.ContainsFunc(a.moves, func(m move) bool { return m.cost >= unsafe })
	doubts, caveats := s.doubts(a)
	if len(doubts) > 0 {
		f.Outcome = "The replay finishes, but could not take into account " + phrase.List(doubts, 3) + "."
		return f
	}
	f.Verified, f.Nodes, f.Outcome = true, a.outcome.Nodes, landing(a.outcome)
	f.Simulated = s.simulated(a)
	if len(caveats) > 0 {
		f.Outcome += " That assumes that " + phrase.List(caveats, 3) + "."
	}
	return f
}

func landing(o *rollout.Outcome) string {
	pods := phrase.Plural(o.Pods, "the pod lands", fmt.Sprintf("%d pods land", o.Pods))
	switch {
	case o.Pods == 0 && len(o.Nodes) > 0:
		return "Its pods can run on " + phrase.List(o.Nodes, 4) + "."
	case o.Pods == 0:
		return "The rollout finishes with the pods where they are."
	case len(o.Nodes) == 1:
		return fmt.Sprintf("The rollout finishes: %s on %s.", pods, o.Nodes[0])
	case o.Pods == 1:
		return fmt.Sprintf("The rollout finishes: %s on one of %s.", pods, phrase.List(o.Nodes, 4))
	}
	return fmt.Sprintf("The rollout finishes: %s among %s.", pods, phrase.List(o.Nodes, 4))
}

// simulated says what the simulation of an attempt covered.
func (s *search) simulated(a *attempt) string {
	var workloads []string
	for _, ref := range s.Workloads {
		workloads = append(workloads, ref.String())
	}
	stages := "the scheduler"
	if a.outcome.Creates {
		stages = "admission and the scheduler"
	}
	return fmt.Sprintf("Simulated the rollout of %s through %s on %s, but not whether the app starts.",
		phrase.List(workloads, 3), stages, phrase.Count(len(a.plan.After.Nodes.All()), "node"))
}
