package wait

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// maxEventLag is how long after a Job's deletion the event about its end may arrive.
const maxEventLag = 5 * time.Second

// deletedJobs returns the Jobs that were named or followed and do not exist, as happens with ttlSecondsAfterFinished.
func (w *waiter) deletedJobs(s *snapshot.Snapshot, q rule.Question) []finding.Ref {
	refs := slices.Collect(maps.Keys(w.jobs))
	for _, target := range q.Scope.Targets {
		ref := finding.Ref{Kind: "Job", Namespace: q.Scope.Namespace, Name: target.Name}
		if names(target, ref) && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, func(a, b finding.Ref) int { return strings.Compare(a.String(), b.String()) })
	return slices.DeleteFunc(refs, func(ref finding.Ref) bool {
		inScope := q.Scope.Namespace == "" || ref.Namespace == q.Scope.Namespace
		return !inScope || !s.Jobs.Presence(ref.Namespace, ref.Name).Absent()
	})
}

// names reports whether the target is that one object, and not a whole kind.
func names(target scope.Target, ref finding.Ref) bool { return target.Name != "" && target.Is(ref) }

func (w *waiter) deletedJobNeeds(s *snapshot.Snapshot, q rule.Question) (needs []snapshot.Need) {
	for _, ref := range w.deletedJobs(s, q) {
		if events := snapshot.List(snapshot.Events, ref.Namespace); s.Pending(events) && !w.jobs[ref].Done {
			needs = append(needs, events)
		}
	}
	return needs
}

// followDeletedJobs takes those Jobs out of the poll's question, and learns from their events how they ended.
func (w *waiter) followDeletedJobs(p *poll) error {
	targets := slices.Clone(p.question.Scope.Targets)
	for _, ref := range w.deletedJobs(p.snapshot, p.question) {
		job, followed := w.jobs[ref]
		if !job.Done {
			job = progressFromEvents(p.snapshot, ref)
			w.jobMissingSince[ref] = kube.FirstKnown(w.jobMissingSince[ref], time.Now())
		}
		ended := job.Done || job.failed
		if !ended && !followed {
			// It may never have existed. The diagnosis says so.
			continue
		}
		if !ended && time.Since(w.jobMissingSince[ref]) > maxEventLag {
			return &permanentError{fmt.Errorf("%s has been deleted, and no event says how it ended", ref)}
		}
		p.rollouts = append(p.rollouts, job)
		targets = slices.DeleteFunc(targets, func(t scope.Target) bool { return names(t, ref) })
	}
	p.allDeleted = len(p.question.Scope.Targets) > 0 && len(targets) == 0
	p.question.Scope.Targets = targets
	return nil
}

func progressFromEvents(s *snapshot.Snapshot, job finding.Ref) progress {
	p := progress{Rollout: finding.Rollout{Subject: job, Status: "it has been deleted"}, observed: true}
	events := slices.DeleteFunc(s.AllEvents(job.Namespace), func(e snapshot.Event) bool {
		return e.Object.InvolvedObject.Kind != job.Kind || e.Object.InvolvedObject.Name != job.Name
	})
	for _, e := range events {
		// An earlier Job may have had the same name.
		if e.Object.InvolvedObject.UID != events[len(events)-1].Object.InvolvedObject.UID {
			continue
		}
		switch e.Reason {
		case "Completed":
			p.Done = true
			p.Status = "it completed, and has been deleted"
		case batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy,
			batchv1.JobReasonMaxFailedIndexesExceeded, batchv1.JobReasonFailedIndexes:
			p.failed = true
			p.Status = "it failed (" + e.Reason + "), and has been deleted"
		}
	}
	return p
}
