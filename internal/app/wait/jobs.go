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
)

// lag is how long the event about a Job's end may take to follow its removal.
const lag = 5 * time.Second

// removedJobs returns the Jobs that were named or followed and are not there, as after ttlSecondsAfterFinished.
func (w *waiter) removedJobs(s *snapshot.Snapshot, q rule.Question) []finding.Ref {
	refs := slices.Collect(maps.Keys(w.jobs))
	for _, target := range q.Scope.Targets {
		if ref := (finding.Ref{Kind: "Job", Namespace: q.Scope.Namespace, Name: target.Name}); target.Name != "" && target.Is(ref) && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, func(a, b finding.Ref) int { return strings.Compare(a.String(), b.String()) })
	return slices.DeleteFunc(refs, func(ref finding.Ref) bool {
		return (q.Scope.Namespace != "" && ref.Namespace != q.Scope.Namespace) || !s.Jobs.Presence(ref.Namespace, ref.Name).Absent()
	})
}

func (w *waiter) lackingForJobs(s *snapshot.Snapshot, q rule.Question) (needs []snapshot.Need) {
	for _, ref := range w.removedJobs(s, q) {
		need := snapshot.List(snapshot.Events, ref.Namespace)
		if _, tried := s.Attempt(need); !tried && !s.Meets(need) && !w.jobs[ref].Done {
			needs = append(needs, need)
		}
	}
	return needs
}

// followRemovedJobs takes those Jobs out of the question, and learns from their events how they ended.
func (w *waiter) followRemovedJobs(l *look) error {
	named := len(l.question.Scope.Targets)
	for _, ref := range w.removedJobs(l.evidence, l.question) {
		p, followed := w.jobs[ref]
		if !p.Done {
			if p = ending(l.evidence, ref); w.missed[ref].IsZero() {
				w.missed[ref] = time.Now()
			}
		}
		switch {
		case p.Done, p.failed:
		case !followed:
			continue
		case time.Since(w.missed[ref]) > lag:
			return &goneError{fmt.Errorf("%s has been deleted, and no event says how it ended", ref)}
		}
		l.rollouts = append(l.rollouts, p)
		l.question.Scope.Targets = slices.DeleteFunc(slices.Clone(l.question.Scope.Targets), func(t scope.Target) bool { return t.Name != "" && t.Is(ref) })
	}
	l.spent = named > 0 && len(l.question.Scope.Targets) == 0
	return nil
}

func ending(s *snapshot.Snapshot, job finding.Ref) progress {
	p := progress{Rollout: finding.Rollout{Subject: job, Status: "it has been deleted"}, observed: true}
	events := slices.DeleteFunc(s.AllEvents(job.Namespace), func(e snapshot.Event) bool {
		return e.Object.InvolvedObject.Kind != job.Kind || e.Object.InvolvedObject.Name != job.Name
	})
	for _, e := range events {
		// An earlier Job may have had that name.
		if e.Object.InvolvedObject.UID != events[len(events)-1].Object.InvolvedObject.UID {
			continue
		}
		switch e.Reason {
		case "Completed":
			p.Done, p.Status = true, "it completed, and has been deleted"
		case batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy, batchv1.JobReasonMaxFailedIndexesExceeded, batchv1.JobReasonFailedIndexes:
			p.failed, p.Status = true, "it failed ("+e.Reason+"), and has been deleted"
		}
	}
	return p
}
