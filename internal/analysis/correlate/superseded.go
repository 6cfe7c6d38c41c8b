package correlate

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// reconsider revises the verdicts whose advice is wrong in the light of their whole workload:
// those about a CronJob whose runs pile up, and those about a template that has since been changed.
func reconsider(p *rule.Pass, verdicts []Diagnosis) {
	byWorkload := map[finding.Ref][]Diagnosis{}
	var workloads []finding.Ref
	for _, d := range verdicts {
		workload := d.Lineage.Workload().Ref
		if byWorkload[workload] == nil {
			workloads = append(workloads, workload)
		}
		byWorkload[workload] = append(byWorkload[workload], d)
	}
	piledUp := stopPileUps(p, workloads, byWorkload)
	// No change of a template ends a pile-up, so that advice stays.
	for _, workload := range workloads {
		supersede(p, slices.DeleteFunc(byWorkload[workload], func(d Diagnosis) bool { return piledUp[d.Verdict] }))
	}
}

// supersede revises those of one workload's verdicts that are about an earlier template than the one that it has.
func supersede(p *rule.Pass, verdicts []Diagnosis) {
	if !slices.ContainsFunc(verdicts, templateMayFix) {
		return
	}
	workload := verdicts[0].Lineage.Workload()
	change := templateChangeOf(p, workload)
	outdated, stuck := splitByTemplate(p, change, verdicts)
	outdated = dropRepeated(outdated, stuck)
	if len(outdated) == 0 {
		return
	}
	named := slices.IndexFunc(stuck, func(d Diagnosis) bool { return !d.Vague })
	progressed := change.lastProgress(p, workload.Ref)
	switch {
	case change.obstacle != "":
		askToReplace(p, change, outdated)
	case named >= 0:
		awaitNewPods(p, outdated, stuck[named].Subject().Ref)
	case len(stuck) > 0:
		// The new pods are stuck for a reason that is not shown, which may well be the old one.
	case p.Within(p.Thresholds.Wait, progressed):
		awaitRollout(p, progressed, outdated, verdicts)
	default:
		awaitNewPods(p, outdated, finding.Ref{})
	}
}

// splitByTemplate returns the verdicts about an earlier template, and those that are due about the present one.
func splitByTemplate(p *rule.Pass, change templateChange, verdicts []Diagnosis) (outdated, stuck []Diagnosis) {
	for _, d := range verdicts {
		switch {
		case !templateMayFix(d):
		case change.outdates(d.Lineage) && !onlyRestarted(p, d.Lineage):
			outdated = append(outdated, d)
		case d.Due():
			stuck = append(stuck, d)
		}
	}
	return outdated, stuck
}

// dropRepeated lets the verdict about the newer template lead where that has the same trouble. It returns the other outdated verdicts.
func dropRepeated(outdated, stuck []Diagnosis) (rest []Diagnosis) {
	repeated := map[cause.Code]bool{}
	for _, d := range stuck {
		repeated[d.Cause] = repeated[d.Cause] || !d.Vague
	}
	for _, d := range outdated {
		if repeated[d.Cause] {
			d.Vague = true
		} else {
			rest = append(rest, d)
		}
	}
	return rest
}

// templateMayFix is false of the troubles of a node, and of pods that serve, have ended or are being deleted.
func templateMayFix(d Diagnosis) bool {
	if isNodeFault(d.Cause) || d.Cause == cause.EvictionBlocked {
		return false
	}
	switch o := d.Subject().Object.(type) {
	case *corev1.Pod:
		return o.DeletionTimestamp == nil && !kube.PodFinished(o)
	case *appsv1.ReplicaSet:
		return o.DeletionTimestamp == nil
	}
	// The newest template's pods may be refused.
	return d.Cause.Stage() == cause.Admission
}

// awaitRollout turns the verdicts into a wait for the rollout that is under way.
func awaitRollout(p *rule.Pass, progressed time.Time, outdated, all []Diagnosis) {
	for _, d := range outdated {
		d.Since = progressed
		d.Grace = p.Thresholds.Wait
	}
	old := outdated[0].Subject().Ref
	reason := fmt.Sprintf("a newer template is rolling out and will replace %s %s; check again when the rollout has finished", old.Kind, old.Name)
	for _, d := range all {
		if !d.Due() {
			d.Awaiting = reason
		}
	}
}

// awaitNewPods points from old pods to the rollout that is to replace them, and to what it is stuck on, if that is known.
func awaitNewPods(p *rule.Pass, outdated []Diagnosis, stuck finding.Ref) {
	workload := outdated[0].Lineage.Workload().Ref
	wait := finding.Fix{Summary: "Change nothing for the old template: make sure that the rollout of the newer one finishes", Risk: finding.Safe}
	for _, d := range outdated {
		d.AddDetail("%s has a newer template than %s, which the rollout will remove", workload, d.Subject().Ref.Name)
		if stuck.Name != "" {
			d.Behind = append(d.Behind, stuck)
		}
		leadWith(d, wait, p.Kubectl.On("rollout status", workload, "--watch=false"))
	}
}

// askToReplace is for old pods that no controller is going to replace.
func askToReplace(p *rule.Pass, change templateChange, outdated []Diagnosis) {
	workload := outdated[0].Lineage.Workload().Ref
	replace := finding.Fix{Summary: "If the newer template fixes this, " + change.remedy, Risk: finding.Restarts}
	commands := slices.Clone(change.commands)
	for _, d := range outdated {
		switch workload.Kind {
		case "Deployment":
			// Once resumed, it deletes the old pods itself.
		case "CronJob":
			job, _ := ownerOf[*batchv1.Job](d.Lineage)
			if command := p.Kubectl.On("delete", snapshot.RefOf(job)); !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
			if madeProgress(p, job) {
				replace.Risk = finding.Destructive
			}
		default:
			commands = append(commands, p.Kubectl.On("delete", d.Subject().Ref))
		}
	}
	for _, d := range outdated {
		old := d.Subject().Ref
		d.AddDetail("the %s has a newer template than %s %s, but %s", workload.Kind, old.Kind, old.Name, change.obstacle)
		leadWith(d, replace, commands...)
	}
}

// madeProgress is true of a Job whose deletion would throw work away.
func madeProgress(p *rule.Pass, job *batchv1.Job) bool {
	return job.Status.Succeeded > 0 || slices.ContainsFunc(p.PodsOf(snapshot.RefOf(job)), kube.PodReady)
}

// leadWith makes the fix a verdict's first. Of the advice about the old template, it keeps only the commands that are safe whatever the template.
func leadWith(d Diagnosis, fix finding.Fix, commands ...string) {
	if !slices.Contains(commands, "") {
		fix.Commands = commands
	}
	kept := slices.DeleteFunc(d.Fixes, func(f finding.Fix) bool { return f.Risk != finding.Safe || len(f.Commands) == 0 || len(f.Actions) > 0 })
	d.Fixes = slices.Insert(kept, 0, fix)
	d.NoSearch = true
}
