package predict

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// diagnoseDataLoss explains a pod that keeps a deleted PVC, and so its data, in existence.
func (r *drainPrediction) diagnoseDataLoss(p *rule.Pass, pod *corev1.Pod, stuckReplacements []correlate.Diagnosis) *rule.Verdict {
	pvcs := fix.PVCsAtRisk(r.before, pod)
	if len(pvcs) == 0 {
		return nil
	}
	pvc := pvcs[0]
	// The finding about a replacement that waits for the PVC says the same.
	waitsForPVC := func(d correlate.Diagnosis) bool {
		return d.Cause == cause.ClaimMissing && d.Culprit == snapshot.RefOf(pvc)
	}
	if slices.ContainsFunc(stuckReplacements, waitsForPVC) {
		return nil
	}
	v := newEvictionVerdict(p, pod, finding.High)
	v.Culprit = snapshot.RefOf(pvc)
	v.SetSummary("evicting pod %s would lose data: PVC %q is being deleted, and stays only while a pod uses it", pod.Name, pvc.Name)
	v.Cite(pvc, "%s is Terminating", pvc.Name)
	v.RetainVolume(pvc.Spec.VolumeName)
	return v
}

// diagnoseJobFailure explains a pod whose Job would not retry it.
func (r *drainPrediction) diagnoseJobFailure(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if !slices.Contains(r.scenario.Evict, pod) {
		return nil
	}
	failure := rollout.JobFailureOf(r.before, pod, r.scenario.Evict)
	if failure == nil {
		return nil
	}
	job := failure.Job
	v := newEvictionVerdict(p, pod, finding.High)
	v.SetSummary("evicting pod %s would fail its Job, which would not retry it", pod.Name)
	v.AddFix(finding.Safe, "let Job %s finish before the drain", job.Name).
		WithCommands(p.Kubectl.On("wait", snapshot.RefOf(job), "--for=condition=Complete", "--timeout=1h"))
	switch failure.Field {
	case rollout.PodFailurePolicy:
		v.AddDetail("a rule of the Job's podFailurePolicy treats the eviction as a failure that is not retried")
	case rollout.BackoffLimitPerIndex:
		v.AddDetail("the pod's index has no retry left: backoffLimitPerIndex is %d", *job.Spec.BackoffLimitPerIndex)
	case rollout.BackoffLimit:
		v.AddDetail("each evicted pod counts as a failure, which takes the Job past its backoffLimit of %d", *job.Spec.BackoffLimit)
		v.AddFix(finding.Safe, "if it is safe to run the pod again, raise the backoffLimit of Job %s before the drain", job.Name)
	}
	if failure.ExitCode != 0 {
		v.LimitConfidence(finding.Likely)
		v.AddDetail("this assumes that the container exits with code %d when it is stopped", failure.ExitCode)
	}
	v.AddFix(finding.Safe, "in future Jobs, start the podFailurePolicy with a rule that ignores the condition DisruptionTarget. "+
		"That field of an existing Job cannot be changed")
	return v
}
