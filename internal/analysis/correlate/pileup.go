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

// pileUp is a CronJob whose new runs cannot start because its earlier ones are still going.
type pileUp struct {
	cronJob snapshot.Owner
	// running are those earlier Jobs, oldest first.
	running []finding.Ref
}

// stopPileUps replaces the advice for what waits behind such runs, since more capacity would only take more runs.
// It returns the verdicts that it has changed.
func stopPileUps(p *rule.Pass, workloads []finding.Ref, verdicts map[finding.Ref][]Diagnosis) map[*rule.Verdict]bool {
	changed := map[*rule.Verdict]bool{}
	filledQuotas := map[finding.Ref]pileUp{}
	for _, workload := range workloads {
		pile, waiting := findPileUp(p, verdicts[workload])
		for _, d := range waiting {
			pile.advise(p, d.Verdict)
			changed[d.Verdict] = true
			if d.Cause == cause.QuotaExceeded {
				filledQuotas[d.Culprit] = pile
			}
		}
	}
	// Raising the quota for another workload would also start the runs that wait for it.
	for _, workload := range workloads {
		for _, d := range verdicts[workload] {
			if pile, filled := filledQuotas[d.Culprit]; filled && !d.NoSearch && lacksCapacity(d) {
				pile.advise(p, d.Verdict)
				changed[d.Verdict] = true
			}
		}
	}
	return changed
}

// findPileUp is given the verdicts of one workload. It returns those that wait behind a pile-up, if there is one.
func findPileUp(p *rule.Pass, verdicts []Diagnosis) (pile pileUp, waiting []Diagnosis) {
	workload := verdicts[0].Lineage.Workload()
	if workload.Ref.Kind != "CronJob" {
		return pileUp{}, nil
	}
	pile = pileUp{cronJob: workload, running: runningJobs(p, workload.Ref, verdicts)}
	if len(pile.running) == 0 {
		return pileUp{}, nil
	}
	isRunning := func(o snapshot.Owner) bool { return slices.Contains(pile.running, o.Ref) }
	for _, d := range verdicts {
		if !d.NoSearch && lacksCapacity(d) && !slices.ContainsFunc(d.Lineage, isRunning) {
			waiting = append(waiting, d)
		}
	}
	return pile, waiting
}

// lacksCapacity is true if other pods hold what the subject needs. It is false if the subject would be too large even alone.
func lacksCapacity(d Diagnosis) bool {
	switch d.Cause {
	case cause.TooManyPods:
		return true
	case cause.QuotaExceeded, cause.InsufficientResources:
		return slices.ContainsFunc(d.Capacity, func(c finding.Capacity) bool { return c.Requested.Value <= c.Total.Value })
	}
	return false
}

// runningJobs returns the runs of a CronJob that have a pod on a node, oldest first, since their names end in their time.
func runningJobs(p *rule.Pass, cronJob finding.Ref, verdicts []Diagnosis) (jobs []finding.Ref) {
	pods := p.PodsUnder(cronJob)
	if len(pods) == 0 && !p.Pods.Known(cronJob.Namespace) {
		return activeJobs(p, cronJob, verdicts)
	}
	for _, pod := range pods {
		job, _ := kube.ControllerOf(pod)
		if kube.PodScheduled(pod) && pod.DeletionTimestamp == nil {
			jobs = append(jobs, job)
		}
	}
	return slices.Compact(jobs)
}

// activeJobs is for a CronJob whose pods are not known. It returns the runs that have neither ended nor got a verdict.
func activeJobs(p *rule.Pass, cronJob finding.Ref, verdicts []Diagnosis) (jobs []finding.Ref) {
	for _, job := range ownedBy[*batchv1.Job](p, cronJob) {
		w, _ := kube.WorkloadOf(job)
		stuck := slices.ContainsFunc(verdicts, func(d Diagnosis) bool { return d.Subject().Ref == w.Ref })
		if !w.Idle && !stuck && p.Shows(job, snapshot.Status) {
			jobs = append(jobs, w.Ref)
		}
	}
	return jobs
}

// advise replaces a verdict's fixes.
func (pile pileUp) advise(p *rule.Pass, v *rule.Verdict) {
	ref, oldest := pile.cronJob.Ref, pile.running[0]
	names := make([]string, len(pile.running))
	for i, job := range pile.running {
		names[i] = job.Name
	}
	v.AddDetail("the runs of %s overlap: %s %s not finished, so more capacity or quota would only let more runs pile up",
		ref, phrase.List(names, 4), phrase.Plural(len(names), "has", "have"))
	v.Fixes = nil
	v.NoSearch = true

	cronJob, known := pile.cronJob.Object.(*batchv1.CronJob)
	if !known || cronJob.Spec.ConcurrencyPolicy != batchv1.ForbidConcurrent {
		patch := kubectl.JSON(kubectl.Nest(batchv1.ForbidConcurrent, "spec", "concurrencyPolicy"))
		v.AddFix(finding.Safe, "set concurrencyPolicy: Forbid on %s, so that no run starts while another is running", ref).
			WithCommands(p.Kubectl.On("patch", ref, "--type=merge", "-p", patch))
	}
	v.AddFix(finding.Safe, "find out why the runs take so long, starting with the oldest, %s", oldest.Name).
		WithCommands(p.Kubectl.On("logs", oldest, "--tail=100"))
	if !known || cronJob.Spec.JobTemplate.Spec.ActiveDeadlineSeconds == nil {
		v.AddFix(finding.Restarts, "set activeDeadlineSeconds in the job template of %s, so that a run that hangs is stopped", ref)
	}
	v.AddFix(finding.Destructive, "if %s hangs, delete it; its unfinished work is lost, and a waiting run starts in its place", oldest.Name).
		WithCommands(p.Kubectl.On("delete", oldest))
}
