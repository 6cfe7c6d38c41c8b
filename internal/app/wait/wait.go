// Package wait follows rollouts until they are done, or stuck on something that will not pass by itself.
package wait

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/source/live"
)

// Request says what to wait for.
type Request struct {
	Cluster *live.Cluster
	// Questions has one for each namespace, with the targets or the selector there.
	Questions []rule.Question
	// Timeout is zero for none.
	Timeout time.Duration
	// Progress is told each change, in one line.
	Progress func(string)
}

const (
	// pause is the least time between two looks, and glance the most.
	pause  = 250 * time.Millisecond
	glance = 2 * time.Second
)

type waiter struct {
	Request
	// seen holds when each finding was first seen, and told the last line about each rollout.
	seen map[string]time.Time
	told map[finding.Ref]string
	// jobs are those that have been followed, and missed holds since when each has been gone without a word.
	jobs   map[finding.Ref]progress
	missed map[finding.Ref]time.Time
	first  bool
}

// look is the state of one question's rollouts at one moment.
type look struct {
	question rule.Question
	evidence *snapshot.Snapshot
	rollouts []progress
	lasting  bool
	// spent is true if all that the question named has been removed, so that nothing is left to diagnose.
	spent bool
}

func (l *look) done() bool {
	return !slices.ContainsFunc(l.rollouts, func(p progress) bool { return !p.Done })
}

// Run waits. The report's rollouts say whether all are done. It fails if what is asked about cannot be read.
func Run(ctx context.Context, r Request) (*finding.Report, error) {
	w := &waiter{Request: r, seen: map[string]time.Time{}, told: map[finding.Ref]string{},
		jobs: map[finding.Ref]progress{}, missed: map[finding.Ref]time.Time{}, first: true}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	namespace := r.Questions[0].Scope.Namespace
	if len(r.Questions) > 1 {
		namespace = ""
	}
	changes := r.Cluster.Changes(watching, namespace, snapshot.Pods, snapshot.Deployments, snapshot.StatefulSets, snapshot.DaemonSets, snapshot.Jobs)
	var deadline <-chan time.Time
	if r.Timeout > 0 {
		deadline = time.After(r.Timeout)
	}
	for late := false; ; w.first = false {
		began := time.Now()
		looks, err := w.lookAtAll(ctx)
		var gone *goneError
		switch {
		case err != nil && (w.first || late || ctx.Err() != nil || errors.As(err, &gone)):
			return nil, err
		case err != nil:
			w.tell(finding.Ref{}, err.Error()+"; trying again")
		case late, !slices.ContainsFunc(looks, func(l *look) bool { return !l.done() }), slices.ContainsFunc(looks, func(l *look) bool { return l.lasting }):
			return conclude(ctx, looks, late)
		}
		// A large cluster is not read more than half the time.
		rest := time.After(max(pause, time.Since(began)))
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-deadline:
			late = true
			continue
		case <-changes:
		case <-time.After(glance):
		}
		<-rest
	}
}

type goneError struct{ error }

func (w *waiter) tell(subject finding.Ref, line string) {
	if w.told[subject] != line && w.Progress != nil {
		w.told[subject] = line
		w.Progress(line)
	}
}

// superseded is true of what the rollout is replacing: its troubles are no reason to stop.
func superseded(s *snapshot.Snapshot, object kube.Object) bool {
	switch author := s.Lineage(object).Workload().Object; o := object.(type) {
	case *corev1.Pod:
		// A StatefulSet does not replace a pod that is not ready, so there an old pod's trouble is the rollout's.
		_, set := author.(*appsv1.StatefulSet)
		return !set && o.DeletionTimestamp == nil && !rollout.Current(s, author, o)
	case *appsv1.ReplicaSet:
		d, owned := author.(*appsv1.Deployment)
		return owned && !kube.SameTemplate(&o.Spec.Template, &d.Spec.Template)
	}
	return false
}

func (w *waiter) lookAtAll(ctx context.Context) (looks []*look, err error) {
	for _, q := range w.Questions {
		l, err := w.lookAt(ctx, q)
		if err != nil {
			return nil, err
		}
		looks = append(looks, l)
	}
	return looks, nil
}

func (w *waiter) lookAt(ctx context.Context, q rule.Question) (l *look, err error) {
	l = &look{question: q}
	if l.evidence, err = w.Cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need {
		return append(diagnose.Options{Skip: superseded}.Lacking(ctx, s, q), w.lackingForJobs(s, q)...)
	}); err != nil {
		return nil, err
	}
	if err := w.followRemovedJobs(l); err != nil {
		return nil, err
	}
	report := &finding.Report{}
	if !l.spent {
		if report, err = (diagnose.Options{Skip: superseded, NoFixes: true}).Run(ctx, l.evidence, l.question); err != nil && !l.evidence.Damaged {
			return nil, &goneError{err}
		} else if err != nil {
			return nil, err
		}
		present, err := rollouts(ctx, l.evidence, l.question)
		if err != nil {
			return nil, err
		}
		l.rollouts = append(present, l.rollouts...)
	}
	if len(l.rollouts) == 0 {
		return nil, &goneError{errors.New("what was asked about has no workload whose rollout could be followed")}
	}
	for _, p := range l.rollouts {
		w.tell(p.Subject, fmt.Sprintf("%s: %s%s", p.Subject, p.Status, hindrance(report, l.evidence, p)))
		if l.lasting = l.lasting || p.failed; p.Subject.Kind == "Job" {
			w.jobs[p.Subject] = p
		}
	}
	w.weigh(ctx, l, report)
	return l, nil
}

// rollouts returns the progress of the workloads, and the pods, that were asked about.
func rollouts(ctx context.Context, s *snapshot.Snapshot, q rule.Question) (all []progress, err error) {
	if s.Damaged {
		return nil, fmt.Errorf("cannot read %s: %s", s.Unreadable[0].What, s.Unreadable[0].Why)
	}
	p := rule.NewPass(ctx, s, q)
	for _, w := range s.Workloads(q.Scope.Namespace) {
		switch {
		case w.Ref.Kind == "CronJob" && p.Named(w.Object):
			return nil, &goneError{fmt.Errorf("%s has no rollout and never ends; name one of its Jobs", w.Ref)}
		case w.Ref.Kind == "CronJob":
		case p.Named(w.Object), p.Covers(w.Object) && s.Lineage(w.Object).Workload().Ref == w.Ref:
			all = append(all, progressOf(w.Object))
		}
	}
	for _, pod := range s.Pods.In(q.Scope.Namespace) {
		if p.Named(pod) || (p.Covers(pod) && s.Lineage(pod).Workload().Ref.Kind == "Pod") {
			all = append(all, progressOf(pod))
		}
	}
	return all, nil
}

func top(s *snapshot.Snapshot, ref finding.Ref) finding.Ref {
	if object := s.Find(ref); object != nil {
		return s.Lineage(object).Top()
	}
	return ref
}

// hindrance words what holds a rollout up at the moment.
func hindrance(report *finding.Report, s *snapshot.Snapshot, p progress) string {
	for _, f := range report.Findings {
		if !p.Done && p.observed && slices.Contains(f.Affected, top(s, p.Subject)) {
			return " (" + string(f.Cause) + ")"
		}
	}
	for _, w := range report.Waiting {
		if !p.Done && p.observed && w.Subject == top(s, p.Subject) && !strings.HasPrefix(w.Reason, "it has ") {
			return " (" + w.Reason + ")"
		}
	}
	return ""
}

// weigh notes whether a finding about an unfinished rollout has lasted too long to pass by itself.
func (w *waiter) weigh(ctx context.Context, l *look, report *finding.Report) {
	var open []finding.Ref
	for _, p := range l.rollouts {
		if !p.Done && p.observed && l.evidence.Find(p.Subject) != nil {
			open = append(open, p.Subject)
		}
	}
	present := map[string]bool{}
	for _, f := range report.Findings {
		id := l.question.Scope.Namespace + "/" + f.ID
		if present[id] = true; w.seen[id].IsZero() {
			if w.seen[id] = time.Now(); w.first && !f.Since.IsZero() {
				w.seen[id] = f.Since
			}
		}
		if slices.ContainsFunc(open, func(ref finding.Ref) bool { return slices.Contains(f.Affected, top(l.evidence, ref)) }) {
			age := time.Since(w.seen[id])
			l.lasting = l.lasting || (lasting(ctx, l.evidence, f, age, open) && !w.mayYetAppear(ctx, l.evidence, f, age))
		}
	}
	maps.DeleteFunc(w.seen, func(id string, _ time.Time) bool {
		return strings.HasPrefix(id, l.question.Scope.Namespace+"/") && !present[id]
	})
}

// conclude writes the report, with fixes for what is not done.
func conclude(ctx context.Context, looks []*look, late bool) (*finding.Report, error) {
	all := &finding.Report{APIVersion: finding.APIVersion, Mode: finding.Awaited, Findings: []finding.Finding{}, Unchecked: []finding.Unchecked{}}
	for _, l := range looks {
		for _, p := range l.rollouts {
			all.Rollouts = append(all.Rollouts, p.Rollout)
		}
		if all.Now = l.evidence.Taken; l.done() || l.spent {
			continue
		}
		report, err := diagnose.Options{Skip: superseded}.Run(ctx, l.evidence, l.question)
		if err != nil {
			return nil, err
		}
		all.TimedOut = late && !l.lasting
		all.Findings, all.Waiting, all.Unchecked = append(all.Findings, report.Findings...), append(all.Waiting, report.Waiting...), append(all.Unchecked, report.Unchecked...)
	}
	all.Checked.Workloads = len(all.Rollouts)
	diagnose.MakeSafe(all)
	return all, nil
}
