package rollout

import (
	"cmp"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// JobFailure is how an eviction fails a Job, or one of its indexes, for good.
type JobFailure struct {
	Job *batchv1.Job
	// Field is the one in the Job's spec that rules out a retry.
	Field JobField
	// ExitCode is set if the failure depends on the container exiting with that code.
	ExitCode int32
}

// JobField is a field of a Job's spec that decides whether a failed pod is retried.
type JobField string

// The fields that can rule out a retry.
const (
	PodFailurePolicy     JobField = "podFailurePolicy"
	BackoffLimit         JobField = "backoffLimit"
	BackoffLimitPerIndex JobField = "backoffLimitPerIndex"
)

// The exit codes of an evicted container that does not handle SIGTERM, and of one that outlasts its grace period.
const (
	exitOnSIGTERM = 143
	exitOnSIGKILL = 137
)

// JobFailureOf says how the pod's Job fails if the pod is evicted. It is nil if the pod is retried, or has no Job.
// evicted are all the pods that go, this one included, since each counts against its Job's backoffLimit.
func JobFailureOf(s *snapshot.Snapshot, pod *corev1.Pod, evicted []*corev1.Pod) *JobFailure {
	lineage := s.Lineage(pod)
	job, ok := lineage[min(1, len(lineage)-1)].Object.(*batchv1.Job)
	if !ok {
		return nil
	}
	// A rule on exit codes never matches 0, so this is what happens for any code that no rule names.
	regardless := fieldAgainstRetry(job, pod, evicted, 0)
	onSIGTERM := fieldAgainstRetry(job, pod, evicted, exitOnSIGTERM)
	onSIGKILL := fieldAgainstRetry(job, pod, evicted, exitOnSIGKILL)
	switch {
	case regardless != "" && onSIGTERM != "" && onSIGKILL != "":
		return &JobFailure{Job: job, Field: onSIGTERM}
	case onSIGTERM != "":
		return &JobFailure{Job: job, Field: onSIGTERM, ExitCode: exitOnSIGTERM}
	case onSIGKILL != "":
		return &JobFailure{Job: job, Field: onSIGKILL, ExitCode: exitOnSIGKILL}
	}
	return nil
}

// fieldAgainstRetry returns what keeps the Job from retrying an evicted pod that exits with that code, or "".
func fieldAgainstRetry(job *batchv1.Job, pod *corev1.Pod, evicted []*corev1.Pod, exitCode int32) JobField {
	switch actionOnEviction(job, exitCode) {
	case batchv1.PodFailurePolicyActionIgnore:
		return ""
	case batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionFailIndex:
		return PodFailurePolicy
	}
	if limit := job.Spec.BackoffLimitPerIndex; limit != nil && indexFailures(pod) >= int(*limit) {
		return BackoffLimitPerIndex
	}
	if limit := job.Spec.BackoffLimit; limit != nil && job.Status.Failed+countSiblings(pod, evicted) > *limit {
		return BackoffLimit
	}
	return ""
}

// indexFailures is how often the pod's index has failed before.
func indexFailures(pod *corev1.Pod) int {
	count, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
	return count
}

// countSiblings counts the pods that have the same controller as this one.
func countSiblings(pod *corev1.Pod, pods []*corev1.Pod) (count int32) {
	own := metav1.GetControllerOfNoCopy(pod)
	if own == nil {
		return 1
	}
	for _, other := range pods {
		owner := metav1.GetControllerOfNoCopy(other)
		if owner != nil && other.Namespace == pod.Namespace && owner.Kind == own.Kind && owner.Name == own.Name {
			count++
		}
	}
	return count
}

// actionOnEviction returns the action of the first rule of the Job's podFailurePolicy that matches an evicted pod.
func actionOnEviction(job *batchv1.Job, exitCode int32) batchv1.PodFailurePolicyAction {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, matchesDisruption) || matchesExitCode(rule.OnExitCodes, exitCode) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func matchesDisruption(pattern batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
	return pattern.Type == corev1.DisruptionTarget && cmp.Or(pattern.Status, corev1.ConditionTrue) == corev1.ConditionTrue
}

func matchesExitCode(requirement *batchv1.PodFailurePolicyOnExitCodesRequirement, exitCode int32) bool {
	if requirement == nil || exitCode == 0 {
		return false
	}
	wantsListed := requirement.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn
	return slices.Contains(requirement.Values, exitCode) == wantsListed
}
