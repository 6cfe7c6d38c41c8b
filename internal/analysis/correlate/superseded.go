package correlate

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// reconsider revises the verdicts whose advice is wrong in the light of their whole workload:
// those about a template that has since been changed, and those about a CronJob whose runs pile up.
func reconsider(p *rule.Pass, judged []Diagnosis) {
	byWorkload := map[finding.Ref][]Diagnosis{}
	for _, j := range judged {
		byWorkload[j.Lineage.Workload().Ref] = append(byWorkload[j.Lineage.Workload().Ref], j)
	}
	for _, verdicts := range byWorkload {
		supersede(p, verdicts)
		stopPileUp(p, verdicts)
	}
}

// supersede revises those of one workload's verdicts that are about an earlier template than the one that it has.
func supersede(p *rule.Pass, verdicts []Diagnosis) {
	if !slices.ContainsFunc(verdicts, templateMayMend) {
		return
	}
	change := templateChangeOf(p, verdicts[0].Lineage.Workload())
	var outdated, stuck []Diagnosis
	for _, j := range verdicts {
		switch {
		case !templateMayMend(j):
		case change.outdates(j.Lineage):
			outdated = append(outdated, j)
		case j.Due():
			stuck = append(stuck, j)
		}
	}
	explained := map[cause.Code]bool{}
	for _, j := range stuck {
		explained[j.Cause] = explained[j.Cause] || !j.Vague
	}
	// Where the newer template has the same trouble, its verdict leads.
	outdated = slices.DeleteFunc(outdated, func(j Diagnosis) bool {
		j.Vague = j.Vague || explained[j.Cause]
		return explained[j.Cause]
	})
	if len(outdated) == 0 {
		return
	}
	named := slices.IndexFunc(stuck, func(j Diagnosis) bool { return !j.Vague })
	switch progressed := change.lastProgress(p, outdated[0].Lineage.Workload().Ref); {
	case change.obstacle != "":
		askToReplace(p, change, outdated)
	case named >= 0:
		awaitNewPods(p, outdated, stuck[named].Lineage[0].Ref)
	case len(stuck) > 0:
		// The new pods are stuck for a reason that is not shown, which may well be the old one.
	case p.Within(p.Thresholds.Wait, progressed):
		awaitRollout(p, progressed, outdated, verdicts)
	default:
		awaitNewPods(p, outdated, finding.Ref{})
	}
}

// templateMayMend is false of the troubles of a node, and of pods that serve, have ended or are being deleted.
func templateMayMend(j Diagnosis) bool {
	switch j.Cause {
	case cause.NodeLost, cause.NetworkNotReady, cause.IPExhaustion, cause.SandboxCreationFailed, cause.EvictionBlocked:
		return false
	}
	switch o := j.Lineage[0].Object.(type) {
	case *corev1.Pod:
		return o.DeletionTimestamp == nil && !kube.PodFinished(o)
	case *appsv1.ReplicaSet:
		return o.DeletionTimestamp == nil
	}
	// The newest template's pods may be refused.
	return j.Cause.Stage() == cause.Admission
}

// awaitRollout turns the verdicts into a wait for the rollout that is under way.
func awaitRollout(p *rule.Pass, progressed time.Time, outdated, all []Diagnosis) {
	for _, j := range outdated {
		j.Since, j.Grace = progressed, p.Thresholds.Wait
	}
	for _, j := range all {
		if !j.Due() {
			j.Awaiting = "a fix is rolling out: a newer template is replacing " + outdated[0].Lineage[0].Ref.Kind + " " + outdated[0].Lineage[0].Ref.Name + ", so there is nothing to do yet"
		}
	}
}

// awaitNewPods points from old pods to the rollout that is to replace them, and to what it is stuck on, if that is known.
func awaitNewPods(p *rule.Pass, outdated []Diagnosis, stuck finding.Ref) {
	workload := outdated[0].Lineage.Workload().Ref
	for _, j := range outdated {
		j.AddDetail("%s has a newer template than %s, which goes as the rollout proceeds", workload, j.Lineage[0].Ref.Name)
		if stuck.Name != "" {
			j.Behind = append(j.Behind, stuck)
		}
		lead(j, finding.Fix{Summary: "Change nothing for the old template: see that the rollout of the newer one finishes", Risk: finding.Safe},
			p.Kubectl.On("rollout status", workload, "--watch=false"))
	}
}

// askToReplace is for old pods that no controller is going to replace.
func askToReplace(p *rule.Pass, change templateChange, outdated []Diagnosis) {
	workload := outdated[0].Lineage.Workload().Ref
	replace := finding.Fix{Summary: "If the newer template mends this, " + change.remedy, Risk: finding.Restarts}
	commands := slices.Clone(change.commands)
	for _, j := range outdated {
		switch workload.Kind {
		case "Deployment":
		case "CronJob":
			job := j.Lineage[slices.IndexFunc(j.Lineage, func(o snapshot.Owner) bool { return o.Ref.Kind == "Job" })]
			if commands = appendNew(commands, p.Kubectl.On("delete", job.Ref)); madeProgress(p, job) {
				replace.Risk = finding.Destructive
			}
		default:
			commands = append(commands, p.Kubectl.On("delete", j.Lineage[0].Ref))
		}
	}
	for _, j := range outdated {
		j.AddDetail("the %s has a newer template than %s %s, but %s", workload.Kind, j.Lineage[0].Ref.Kind, j.Lineage[0].Ref.Name, change.obstacle)
		lead(j, replace, commands...)
	}
}

// lead makes the fix a verdict's first. Of the advice about the old template, it keeps only the commands that are safe whatever the template.
func lead(j Diagnosis, fix finding.Fix, commands ...string) {
	if !slices.Contains(commands, "") {
		fix.Commands = commands
	}
	kept := slices.DeleteFunc(j.Fixes, func(f finding.Fix) bool { return f.Risk != finding.Safe || len(f.Commands) == 0 || len(f.Actions) > 0 })
	j.Fixes, j.NoSearch = slices.Insert(kept, 0, fix), true
}
