package unexplained

import (
	batchv1 "k8s.io/api/batch/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Idle explains a workload that was asked about by name, and that is healthy but starts no pods.
var Idle = rule.Rule[kube.Workload]{
	Name:  "idle workload",
	Reads: []snapshot.Kind{snapshot.Nodes},
	Applies: func(w kube.Workload) bool {
		if w.Ref.Kind == "DaemonSet" {
			return w.Desired == 0
		}
		return w.Ref.Kind == "CronJob" && !w.Idle
	},
	Diagnose: func(p *rule.Pass, w kube.Workload) *rule.Verdict {
		if !p.Named(w.Object) {
			return nil
		}
		if cronJob, ok := w.Object.(*batchv1.CronJob); ok {
			return skippedRuns(p, cronJob)
		}
		return scheduling.NoNodeWanted(p, w)
	},
}

// skippedRuns explains a CronJob that starts no Job because its last one is still running.
func skippedRuns(p *rule.Pass, cronJob *batchv1.CronJob) *rule.Verdict {
	blocked := cronJob.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(cronJob.Status.Active) > 0
	if !blocked || !admission.Overdue(p, cronJob) {
		return nil
	}
	job := finding.Ref{Kind: "Job", Namespace: cronJob.Namespace, Name: cronJob.Status.Active[0].Name}
	v := lastResort(p, kube.TimeOf(cronJob.Status.LastScheduleTime))
	v.Severity = finding.Warning
	v.AllowTime(p.Thresholds.Wait, "%s is still running, so the next run is skipped", job)
	v.SetSummary("%s has been running%s, and under concurrencyPolicy Forbid every later run is skipped", job, p.For(v.Since))
	v.Cite(cronJob, "last scheduled%s", p.Ago(v.Since))
	v.AddFix(finding.Safe, "read the log of that Job to see whether it is slow or hanging").
		WithCommands(p.Kubectl.On("logs", job, "--tail=100"))
	v.AddFix(finding.Destructive, "if it hangs, delete it, which loses its unfinished work, and set activeDeadlineSeconds in the jobTemplate").
		WithCommands(p.Kubectl.On("delete", job))
	return v
}
