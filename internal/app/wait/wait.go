// Package wait follows rollouts until they are done, or stuck on something that will not pass by itself.
package wait

import (
	"context"
	"errors"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/live"
)

// Request says what to wait for.
type Request struct {
	Cluster *live.Cluster
	// Questions has one for each namespace, with the targets or the selector there.
	Questions []rule.Question
	// Timeout is zero for none.
	Timeout time.Duration
	// Progress receives one line for each change.
	Progress func(string)
}

// The time between two polls of the cluster. A change brings the next one forward.
const (
	minPollInterval = 250 * time.Millisecond
	maxPollInterval = 2 * time.Second
)

var watchedKinds = []snapshot.Kind{snapshot.Pods, snapshot.Deployments, snapshot.StatefulSets, snapshot.DaemonSets, snapshot.Jobs}

type waiter struct {
	Request
	firstPoll bool
	// firstSeen has the time of each present finding, by its question's namespace and its ID.
	firstSeen map[string]map[string]time.Time
	// lastLine is the last line of progress about each subject.
	lastLine map[finding.Ref]string
	// jobs has the last state of each Job that has been followed, and jobMissingSince when it was first found deleted.
	jobs            map[finding.Ref]progress
	jobMissingSince map[finding.Ref]time.Time
}

func newWaiter(r Request) *waiter {
	return &waiter{
		Request:         r,
		firstPoll:       true,
		firstSeen:       map[string]map[string]time.Time{},
		lastLine:        map[finding.Ref]string{},
		jobs:            map[finding.Ref]progress{},
		jobMissingSince: map[finding.Ref]time.Time{},
	}
}

// permanentError is an error that another poll would not fix.
type permanentError struct{ error }

// Run waits. The report's rollouts say whether all are done. It fails if what is asked about cannot be read.
func Run(ctx context.Context, r Request) (*finding.Report, error) {
	w := newWaiter(r)
	watching, stop := context.WithCancel(ctx)
	defer stop()
	namespace := r.Questions[0].Scope.Namespace
	if len(r.Questions) > 1 {
		namespace = ""
	}
	changes := r.Cluster.Changes(watching, namespace, watchedKinds...)
	var deadline <-chan time.Time
	if r.Timeout > 0 {
		deadline = time.After(r.Timeout)
	}

	timedOut := false
	for {
		began := time.Now()
		polls, err := w.pollAll(ctx)
		if err != nil {
			_, permanent := errors.AsType[*permanentError](err)
			lastChance := w.firstPoll || timedOut || ctx.Err() != nil
			if permanent || lastChance {
				return nil, err
			}
			w.report(finding.Ref{}, err.Error()+"; trying again")
		} else if timedOut || isDecided(polls) {
			return conclude(ctx, polls, timedOut)
		}
		w.firstPoll = false

		// A large cluster is not read more than half the time.
		rest := time.After(max(minPollInterval, time.Since(began)))
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-deadline:
			timedOut = true
			continue
		case <-changes:
		case <-time.After(maxPollInterval):
		}
		<-rest
	}
}

// isDecided reports whether all rollouts are done, or one is stuck for good.
func isDecided(polls []*poll) bool {
	allDone := true
	for _, p := range polls {
		if p.stuck {
			return true
		}
		allDone = allDone && p.done()
	}
	return allDone
}

// report passes on a line of progress, unless it repeats the last one about that subject.
func (w *waiter) report(subject finding.Ref, line string) {
	if w.Progress != nil && w.lastLine[subject] != line {
		w.lastLine[subject] = line
		w.Progress(line)
	}
}

// conclude writes the final report, with fixes for what is not done.
func conclude(ctx context.Context, polls []*poll, timedOut bool) (*finding.Report, error) {
	all := &finding.Report{APIVersion: finding.APIVersion, Mode: finding.Awaited, Findings: []finding.Finding{}, Unchecked: []finding.Unchecked{}}
	for _, p := range polls {
		all.Now = p.snapshot.Taken
		for _, r := range p.rollouts {
			all.Rollouts = append(all.Rollouts, r.Rollout)
		}
		if p.done() || p.allDeleted {
			continue
		}
		report, err := diagnose.Options{Skip: isBeingReplaced}.Run(ctx, p.snapshot, p.question)
		if err != nil {
			return nil, err
		}
		all.TimedOut = timedOut && !p.stuck
		all.Findings = append(all.Findings, report.Findings...)
		all.Waiting = append(all.Waiting, report.Waiting...)
		all.Unchecked = append(all.Unchecked, report.Unchecked...)
	}
	all.Checked.Workloads = len(all.Rollouts)
	diagnose.MakeSafe(all)
	return all, nil
}
