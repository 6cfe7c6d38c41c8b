package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// poll is the state of one question's rollouts at one moment.
type poll struct {
	question rule.Question
	snapshot *snapshot.Snapshot
	rollouts []progress
	// stuck is true if a rollout will not finish by itself.
	stuck bool
	// allDeleted is true if all that the question named has been deleted, so that nothing is left to diagnose.
	allDeleted bool
}

func (p *poll) done() bool {
	return !slices.ContainsFunc(p.rollouts, func(r progress) bool { return !r.Done })
}

func (w *waiter) pollAll(ctx context.Context) (polls []*poll, err error) {
	for _, q := range w.Questions {
		s, err := w.Cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need {
			return append(diagnose.Options{Skip: isBeingReplaced}.Lacking(ctx, s, q), w.deletedJobNeeds(s, q)...)
		})
		if err != nil {
			return nil, err
		}
		p, err := w.assess(ctx, s, q)
		if err != nil {
			return nil, err
		}
		polls = append(polls, p)
	}
	return polls, nil
}

// assess finds out how far the question's rollouts are, and reports their progress.
func (w *waiter) assess(ctx context.Context, s *snapshot.Snapshot, q rule.Question) (*poll, error) {
	p := &poll{question: q, snapshot: s}
	if err := w.followDeletedJobs(p); err != nil {
		return nil, err
	}
	report := &finding.Report{}
	if !p.allDeleted {
		var err error
		if report, err = p.diagnose(ctx); err != nil {
			return nil, err
		}
		present, err := rolloutsIn(ctx, s, p.question)
		if err != nil {
			return nil, err
		}
		p.rollouts = append(present, p.rollouts...)
	}
	if len(p.rollouts) == 0 {
		return nil, &permanentError{errors.New("there is no workload to wait for among the objects given")}
	}

	for _, r := range p.rollouts {
		line := fmt.Sprintf("%s: %s", r.Subject, r.Status)
		if reason := reasonForDelay(report, s, r); reason != "" {
			line += " (" + reason + ")"
		}
		w.report(r.Subject, line)
		p.stuck = p.stuck || r.failed
		if r.Subject.Kind == "Job" {
			w.jobs[r.Subject] = r
		}
	}
	firstSeen := w.trackFindings(q.Scope.Namespace, report.Findings)
	p.stuck = p.stuck || w.hasLastingFinding(ctx, p, report.Findings, firstSeen)
	return p, nil
}

func (p *poll) diagnose(ctx context.Context) (*finding.Report, error) {
	report, err := diagnose.Options{Skip: isBeingReplaced, NoFixes: true}.Run(ctx, p.snapshot, p.question)
	// With sound evidence, the error is about the question, such as a target that does not exist.
	if err != nil && !p.snapshot.Damaged {
		return nil, &permanentError{err}
	}
	return report, err
}

// isBeingReplaced is true for the pods and ReplicaSets of an earlier revision. Their problems are no reason to stop waiting.
func isBeingReplaced(s *snapshot.Snapshot, object kube.Object) bool {
	workload := s.Lineage(object).Workload().Object
	switch o := object.(type) {
	case *corev1.Pod:
		// A StatefulSet does not replace a pod that is not ready, so there an old pod's problem blocks the rollout.
		_, ofStatefulSet := workload.(*appsv1.StatefulSet)
		return !ofStatefulSet && o.DeletionTimestamp == nil && !rollout.Current(s, workload, o)
	case *appsv1.ReplicaSet:
		deployment, ofDeployment := workload.(*appsv1.Deployment)
		return ofDeployment && !kube.SameTemplate(&o.Spec.Template, &deployment.Spec.Template)
	}
	return false
}

// rolloutsIn returns the progress of the workloads and the bare pods that the question is about.
func rolloutsIn(ctx context.Context, s *snapshot.Snapshot, q rule.Question) (all []progress, err error) {
	if s.Damaged {
		return nil, fmt.Errorf("cannot read %s: %s", s.Unreadable[0].What, s.Unreadable[0].Why)
	}
	pass := rule.NewPass(ctx, s, q)
	isFollowed := func(object kube.Object) bool {
		if pass.Named(object) {
			return true
		}
		// What belongs to a workload of another kind is part of that workload's rollout.
		return pass.Covers(object) && s.Lineage(object).Workload().Ref.Kind == snapshot.RefOf(object).Kind
	}
	for _, w := range s.Workloads(q.Scope.Namespace) {
		isCronJob := w.Ref.Kind == "CronJob"
		if isCronJob && pass.Named(w.Object) {
			return nil, &permanentError{fmt.Errorf("%s has no rollout and never ends; name one of its Jobs", w.Ref)}
		}
		if !isCronJob && isFollowed(w.Object) {
			all = append(all, progressOf(w.Object))
		}
	}
	for _, pod := range s.Pods.In(q.Scope.Namespace) {
		if isFollowed(pod) {
			all = append(all, progressOf(pod))
		}
	}
	return all, nil
}

// topOwner returns the name under which findings list the object.
func topOwner(s *snapshot.Snapshot, ref finding.Ref) finding.Ref {
	if object := s.Find(ref); object != nil {
		return s.Lineage(object).Top()
	}
	return ref
}

// reasonForDelay says what holds a rollout up at the moment, or returns "".
func reasonForDelay(report *finding.Report, s *snapshot.Snapshot, r progress) string {
	if !r.underWay() {
		return ""
	}
	owner := topOwner(s, r.Subject)
	for _, f := range report.Findings {
		if slices.Contains(f.Affected, owner) {
			return string(f.Cause)
		}
	}
	for _, w := range report.Waiting {
		// An unexplained wait only repeats the status.
		if w.Subject == owner && w.Cause != cause.Unexplained {
			return w.Reason
		}
	}
	return ""
}

// trackFindings returns when each of a namespace's findings was first seen, by ID. It forgets those that are gone.
func (w *waiter) trackFindings(namespace string, findings []finding.Finding) map[string]time.Time {
	firstSeen := map[string]time.Time{}
	for _, f := range findings {
		at, seenBefore := w.firstSeen[namespace][f.ID]
		switch {
		case seenBefore:
		case w.firstPoll && !f.Since.IsZero():
			at = f.Since
		default:
			at = time.Now()
		}
		firstSeen[f.ID] = at
	}
	w.firstSeen[namespace] = firstSeen
	return firstSeen
}

// hasLastingFinding reports whether a finding about an unfinished rollout has lasted too long to pass by itself.
func (w *waiter) hasLastingFinding(ctx context.Context, p *poll, findings []finding.Finding, firstSeen map[string]time.Time) bool {
	var unfinished []finding.Ref
	for _, r := range p.rollouts {
		if r.underWay() && p.snapshot.Find(r.Subject) != nil {
			unfinished = append(unfinished, r.Subject)
		}
	}
	for _, f := range findings {
		isAffected := func(ref finding.Ref) bool { return slices.Contains(f.Affected, topOwner(p.snapshot, ref)) }
		if !slices.ContainsFunc(unfinished, isAffected) {
			continue
		}
		age := time.Since(firstSeen[f.ID])
		if isLasting(ctx, p.snapshot, f, age, unfinished) && !w.configMayAppear(ctx, p.snapshot, f, age) {
			return true
		}
	}
	return false
}
