// Package search searches for the smallest changes that let stuck workloads
// finish. It simulates the rollout, proposes changes for whatever that ends on,
// and simulates again with them, until nothing is in the way.
//
// To add a sort of fix, return one more candidate from the proposer's method for that obstacle.
package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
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

func (p Problem) situation() fix.Situation {
	return fix.Situation{Snapshot: p.After, Workloads: p.Workloads, Refused: p.Refused, Unapplied: p.Unapplied, Stamp: p.Stamp}
}

const (
	// mostFixes is how many fixes are sought.
	mostFixes = 3
	// mostSimulations is when the search starts on no further option, and simulationsPerOption how many each may use.
	mostSimulations      = 80
	simulationsPerOption = 12
)

// attempt is an option with its plan and the simulation of that.
type attempt struct {
	option  option
	plan    *fix.Plan
	outcome *rollout.Outcome
}

type search struct {
	Problem
	ctx context.Context
	// tried holds every attempt by its option's id, or nil for a plan that cannot be made.
	tried map[string]*attempt
	// originalPods are the stuck pods before any change, by workload.
	originalPods map[finding.Ref]*corev1.Pod
}

// Search returns fixes with which the simulation finishes, the best first. Those that rest on incomplete evidence are not verified.
// Once ctx has ended, it starts no further simulation.
func Search(ctx context.Context, p Problem) []finding.Fix {
	s := &search{Problem: p, ctx: ctx, tried: map[string]*attempt{}, originalPods: map[finding.Ref]*corev1.Pod{}}
	start := s.try(nil)
	if start == nil {
		return nil
	}
	if start.outcome.Finishes() {
		return s.wakeController(start)
	}
	for _, o := range start.outcome.Obstacles {
		s.originalPods[o.Workload] = o.Pod
	}
	found := s.cheapestSolutions(start)
	if len(found) == 0 {
		return s.partialFix(start)
	}
	var fixes []finding.Fix
	for _, a := range found {
		fixes = append(fixes, s.describe(a))
	}
	slices.SortStableFunc(fixes, func(a, b finding.Fix) int { return cmp.Compare(rank(a), rank(b)) })
	return fixes
}

// rank puts first what is verified and keeps all replicas on the present nodes.
func rank(f finding.Fix) int {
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

// cheapestSolutions returns attempts that finish, the cheapest first.
func (s *search) cheapestSolutions(start *attempt) (found []*attempt) {
	wanted := mostFixes
	if s.BestOnly {
		wanted = 1
	}
	for _, first := range s.options(start) {
		cannotImprove := len(found) >= wanted && first.cost() >= found[wanted-1].option.cost()
		reachedUnsafe := len(found) > 0 && found[len(found)-1].option.cost() >= costUnsafe
		if cannotImprove || reachedUnsafe || len(s.tried) >= mostSimulations {
			break
		}
		limit := len(s.tried) + simulationsPerOption + 2*len(s.Workloads)
		if solution := s.extend(first, limit); solution != nil {
			found = addSolution(found, s.trim(solution))
		}
	}
	return found[:min(len(found), wanted)]
}

// addSolution adds an attempt, unless a cheaper one takes the same actions, or only some of them. It drops those that it beats so.
func addSolution(found []*attempt, a *attempt) []*attempt {
	for _, old := range found {
		if old.option.actionsWithin(a.option) && old.option.cost() <= a.option.cost() {
			return found
		}
	}
	found = slices.DeleteFunc(found, func(old *attempt) bool {
		return a.option.actionsWithin(old.option) && a.option.cost() < old.option.cost()
	})
	found = append(found, a)
	slices.SortStableFunc(found, func(a, b *attempt) int { return cmp.Compare(a.option.cost(), b.option.cost()) })
	return found
}

// try simulates an option, once. It returns nil if that cannot be done.
func (s *search) try(o option) *attempt {
	id := o.id()
	if _, seen := s.tried[id]; !seen {
		s.tried[id] = s.simulate(o)
	}
	return s.tried[id]
}

func (s *search) simulate(o option) *attempt {
	plan, err := fix.New(s.situation(), o.changes())
	if err != nil || s.ctx.Err() != nil {
		return nil
	}
	scenario := s.Scenario
	scenario.After = plan.After
	scenario.Deleted = slices.Concat(s.Deleted, plan.Deleted)
	outcome, err := rollout.Simulate(scenario)
	if err != nil {
		return nil
	}
	return &attempt{o, plan, outcome}
}

// extend adds the cheapest changes for what is still in the way, until the simulation finishes or limit attempts have been made.
func (s *search) extend(o option, limit int) *attempt {
	_, seen := s.tried[o.id()]
	a := s.try(o)
	if a == nil || a.outcome.Finishes() {
		return a
	}
	if seen {
		return nil
	}
	for _, more := range s.options(a) {
		if len(s.tried) >= limit {
			break
		}
		// Removing a safeguard is never a mere step towards something else.
		if more.cost() >= costUnsafe && o.cost() < costUnsafe {
			continue
		}
		if solution := s.extend(o.with(more...), limit); solution != nil {
			return solution
		}
	}
	return nil
}

// trim drops the changes that turn out not to be needed.
func (s *search) trim(a *attempt) *attempt {
	for i := 0; i < len(a.option); {
		if len(a.option) == 1 || len(s.tried) >= 2*mostSimulations {
			break
		}
		smaller := s.try(slices.Delete(slices.Clone(a.option), i, i+1))
		if smaller != nil && smaller.outcome.Finishes() {
			a = smaller
		} else {
			i++
		}
	}
	return a
}

// options returns the ways past the first obstacle of an attempt, the cheapest first.
func (s *search) options(a *attempt) []option {
	options := s.proposerFor(a).options()
	weight := func(o option) cost {
		// What has worked for one workload is tried first for the next.
		if len(a.option) > 0 && o[0].Action == a.option[0].Action && !slices.Equal(o[0].Targets, a.option[0].Targets) {
			return 0
		}
		return o.cost()
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(weight(a), weight(b)) })
	return slices.CompactFunc(options, func(a, b option) bool { return a.id() == b.id() })
}

// partialFix is the cheapest fix for what is in the way now, if a missing ConfigMap or Secret would be in the way next.
func (s *search) partialFix(start *attempt) []finding.Fix {
	if missingConfig(start) != nil {
		return nil
	}
	for _, first := range s.options(start) {
		a := s.tried[first.id()]
		missing := missingConfig(a)
		if missing == nil || first.cost() >= costUnsafe {
			continue
		}
		what := fmt.Sprintf("%s %q", missing.Kind, missing.Name)
		if missing.Key != "" {
			what = fmt.Sprintf("key %q of %s", missing.Key, what)
		}
		f := a.plan.Fix(s.Kubectl)
		f.Outcome = "The pods also need " + what + ", which does not exist. This only gets them scheduled."
		return []finding.Fix{f}
	}
	return nil
}

// missingConfig returns the ConfigMap, Secret or key that an attempt is stuck on, or nil.
func missingConfig(a *attempt) *kube.ConfigReference {
	if a == nil || a.outcome.Finishes() {
		return nil
	}
	return a.outcome.Obstacles[0].Missing
}

// wakeController is the fix for a controller that is backing off from a refusal that no longer applies.
func (s *search) wakeController(start *attempt) []finding.Fix {
	if !s.Refused || !s.Admitted || s.Predicting {
		return nil
	}
	start.plan.Changes = []fix.Change{{Action: finding.WakeController, Summary: "make the controller retry now, by adding a harmless annotation"}}
	f := s.describe(start)
	// The note would only repeat the summary.
	f.Note = ""
	return []finding.Fix{f}
}
