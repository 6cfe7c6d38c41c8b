package disruption

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// GaveUp finds Jobs that have failed for good.
var GaveUp = rule.Rule[kube.Workload]{
	Name:  "failed job",
	Reads: slices.Concat(admission.Reads, []snapshot.Kind{snapshot.Jobs, snapshot.CronJobs}),
	Applies: func(w kube.Workload) bool {
		job, ok := w.Object.(*batchv1.Job)
		return ok && hasFailed(job) && job.DeletionTimestamp == nil
	},
	Diagnose: diagnoseFailedJob,
}

func hasFailed(job *batchv1.Job) bool { return kube.JobOutcome(job).Type == batchv1.JobFailed }

func diagnoseFailedJob(p *rule.Pass, w kube.Workload) *rule.Verdict {
	job := w.Object.(*batchv1.Job)
	if isSuperseded(p, job) && !p.Named(job) {
		return rule.NotStuck()
	}
	if v := admission.RefusedUntilDeadline(p, w); v != nil {
		return v
	}
	v := explainJobFailure(p, job, nil)
	v.LastResort = true
	return v
}

// isHarmlessAttempt reports whether a Job's failed pod no longer matters, or does not matter yet.
func isHarmlessAttempt(p *rule.Pass, job *batchv1.Job, idle bool, pod *corev1.Pod) bool {
	if kube.JobOutcome(job).Type == batchv1.JobComplete || isSuperseded(p, job) {
		return true
	}
	if hasFailed(job) {
		return false
	}
	return idle || isRetryingFirstFailure(p, job, pod) || laterAttemptWorks(p, pod)
}

func isRetryingFirstFailure(p *rule.Pass, job *batchv1.Job, pod *corev1.Pod) bool {
	if job.Status.Failed >= 2 {
		return false
	}
	// Without its conditions, a Job that has given up looks the same. Then it takes another pod, or a very recent failure.
	hasOtherPods := job.Status.Active+job.Status.Succeeded > 0
	return p.Shows(job, snapshot.Conditions) || hasOtherPods || p.Within(p.Thresholds.Unscheduled, endedAt(pod))
}

// laterAttemptWorks reports whether a later pod of the same Job has succeeded, or has run for longer than attempts take to fail.
func laterAttemptWorks(p *rule.Pass, pod *corev1.Pod) bool {
	return slices.ContainsFunc(p.Siblings(pod), func(other *corev1.Pod) bool {
		if !other.CreationTimestamp.After(pod.CreationTimestamp.Time) {
			return false
		}
		steady := kube.PodReady(other) && !p.Within(p.Thresholds.Restart, other.CreationTimestamp.Time)
		return steady || other.Status.Phase == corev1.PodSucceeded
	})
}

// isSuperseded reports whether the Job belongs to a CronJob that is suspended, or that has had a successful run since.
func isSuperseded(p *rule.Pass, job *batchv1.Job) bool {
	owner := metav1.GetControllerOfNoCopy(job)
	if owner == nil || owner.Kind != "CronJob" {
		return false
	}
	created := job.CreationTimestamp.Time
	if cronJob := rule.GetOptional(p, &p.CronJobs, job.Namespace, owner.Name); cronJob != nil {
		w, _ := kube.WorkloadOf(cronJob)
		if w.Idle || kube.TimeOf(cronJob.Status.LastSuccessfulTime).After(created) {
			return true
		}
	}
	return slices.ContainsFunc(rule.ListOptional(p, &p.Jobs, job.Namespace), func(other *batchv1.Job) bool {
		otherOwner := metav1.GetControllerOfNoCopy(other)
		sameCronJob := otherOwner != nil && otherOwner.Name == owner.Name
		return sameCronJob && other.CreationTimestamp.After(created) && kube.JobOutcome(other).Type == batchv1.JobComplete
	})
}

// explainJobFailure explains a failed Job. attempt is the verdict on one of its pods, or nil.
func explainJobFailure(p *rule.Pass, job *batchv1.Job, attempt *rule.Verdict) *rule.Verdict {
	outcome := kube.JobOutcome(job)
	v := p.Verdict(cause.JobFailed, outcome.LastTransitionTime.Time)
	parts := filter([]string{"Failed", outcome.Reason, phrase.Quote(outcome.Message)}, func(part string) bool { return part != "" })
	v.Cite(job, "%s", strings.Join(parts, ": "))

	advice := fmt.Sprintf("fix the error that makes the pods of %s fail", p.WorkloadRef(job))
	switch {
	case outcome.Reason == batchv1.JobReasonDeadlineExceeded:
		deadline := "its deadline"
		if seconds := job.Spec.ActiveDeadlineSeconds; seconds != nil {
			deadline += " of " + phrase.Duration(time.Duration(*seconds)*time.Second)
		}
		v.SetSummary("Job %s ran past %s and was stopped", job.Name, deadline)
		v.AddDetail("the time that its pods wait for a node or an image counts toward the deadline")
		advice = fmt.Sprintf("raise activeDeadlineSeconds in %s, or find out why it is slow", p.WorkloadRef(job))
	case outcome.Reason != batchv1.JobReasonBackoffLimitExceeded:
		v.SetSummary("Job %s has failed: %s", job.Name, cmp.Or(phrase.Quote(outcome.Message), outcome.Reason, "the input does not say why"))
	case job.Status.Failed > 0:
		v.SetSummary("Job %s gave up after %s", job.Name, phrase.Count(job.Status.Failed, "failed attempt"))
	default:
		v.SetSummary("Job %s reached its backoff limit and gave up", job.Name)
	}

	if attempt != nil && attempt.Cause == cause.CrashLoop {
		v.Detail = slices.Concat(v.Detail, []string{attempt.Summary}, attempt.Detail)
		v.Evidence = append(v.Evidence, attempt.Evidence...)
		v.Next = attempt.Next
	} else {
		v.ToConfirm(p.Kubectl.On("describe", snapshot.RefOf(job)))
	}
	v.AddFix(finding.Restarts, "%s. Then run it again, because a failed Job never restarts", advice)
	return v
}
