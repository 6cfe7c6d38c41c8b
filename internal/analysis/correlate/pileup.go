package correlate

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// stopPileUp replaces the advice for a CronJob that lacks room while its earlier runs are still going. More room would only take more runs.
func stopPileUp(p *rule.Pass, verdicts []Diagnosis) {
	workload := verdicts[0].Lineage.Workload()
	if workload.Ref.Kind != "CronJob" {
		return
	}
	running := runningJobs(p, workload.Ref, verdicts)
	for _, j := range verdicts {
		ownRun := slices.ContainsFunc(j.Lineage, func(o snapshot.Owner) bool { return slices.Contains(running, o.Ref) })
		if len(running) == 0 || ownRun || j.NoSearch || !lacksRoom(j) {
			continue
		}
		names := make([]string, len(running))
		for i, job := range running {
			names[i] = job.Name
		}
		j.AddDetail("the runs of %s overlap: %s %s not finished, so more room would only let more runs pile up",
			workload.Ref, phrase.List(names, 4), phrase.Plural(len(names), "has", "have"))
		j.Fixes, j.NoSearch = nil, true
		adviseOnPileUp(p, j.Verdict, workload, running[0])
	}
}

// lacksRoom is true if other pods hold what the subject needs. It is false if the subject would be too large even alone.
func lacksRoom(j Diagnosis) bool {
	if j.Cause == cause.TooManyPods {
		return true
	}
	if j.Cause != cause.QuotaExceeded && j.Cause != cause.InsufficientResources {
		return false
	}
	return slices.ContainsFunc(j.Capacity, func(c finding.Capacity) bool { return c.Requested.Value <= c.Total.Value })
}

// runningJobs returns the runs of a CronJob that have a pod on a node, oldest first, since their names end in their time.
// Where its pods are not known, those are the runs that have neither ended nor got a verdict.
func runningJobs(p *rule.Pass, cron finding.Ref, verdicts []Diagnosis) (jobs []finding.Ref) {
	if len(p.PodsUnder(cron)) == 0 && !p.Pods.Known(cron.Namespace) {
		for _, job := range p.Jobs.In(cron.Namespace) {
			w, _ := kube.WorkloadOf(job)
			if !w.Idle && p.Shows(job, snapshot.Status) && p.WorkloadRef(job) == cron && !slices.ContainsFunc(verdicts, func(j Diagnosis) bool { return j.Lineage[0].Ref == w.Ref }) {
				jobs = append(jobs, w.Ref)
			}
		}
		return jobs
	}
	for _, pod := range p.PodsUnder(cron) {
		if lineage := p.Snapshot.Lineage(pod); kube.PodScheduled(pod) && pod.DeletionTimestamp == nil {
			jobs = append(jobs, lineage[1].Ref)
		}
	}
	return slices.Compact(jobs)
}

func adviseOnPileUp(p *rule.Pass, v *rule.Verdict, workload snapshot.Owner, oldest finding.Ref) {
	cron, known := workload.Object.(*batchv1.CronJob)
	if !known || cron.Spec.ConcurrencyPolicy != batchv1.ForbidConcurrent {
		patch := kubectl.JSON(kubectl.Nest(batchv1.ForbidConcurrent, "spec", "concurrencyPolicy"))
		v.AddFix(finding.Safe, "stop the pile: set concurrencyPolicy: Forbid on %s, so that no run starts while another is going", workload.Ref).
			WithCommands(p.Kubectl.On("patch", workload.Ref, "--type=merge", "-p", patch))
	}
	v.AddFix(finding.Safe, "find why its runs take so long, beginning with the oldest, %s", oldest.Name).WithCommands(p.Kubectl.On("logs", oldest, "--tail=100"))
	if !known || cron.Spec.JobTemplate.Spec.ActiveDeadlineSeconds == nil {
		v.AddFix(finding.Restarts, "set activeDeadlineSeconds in the job template of %s, so that a run which hangs is ended", workload.Ref)
	}
	v.AddFix(finding.Destructive, "if %s hangs, delete it; what it has not finished is lost, and a run that waits takes its room", oldest.Name).WithCommands(p.Kubectl.On("delete", oldest))
}
