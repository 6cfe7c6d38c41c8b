// Package correlate makes findings of verdicts: one for each cause, on the top
// owner or the shared culprit, with the most likely root cause first.
package correlate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Diagnosis is a verdict with its subject, which is the first of the lineage.
type Diagnosis struct {
	*rule.Verdict
	Lineage snapshot.Lineage
}

// Subject returns what the verdict is about.
func (d Diagnosis) Subject() snapshot.Owner { return d.Lineage[0] }

// Pod returns the subject if that is a pod which still exists, and otherwise nil.
func (d Diagnosis) Pod() *corev1.Pod {
	pod, _ := d.Subject().Object.(*corev1.Pod)
	return pod
}

// group is the verdicts that make one finding.
type group struct {
	// members has the surest first.
	members []Diagnosis
	// absorbed are verdicts of other causes that follow from this one.
	absorbed []Diagnosis
	finding  finding.Finding
}

func (g *group) lead() Diagnosis { return g.members[0] }

func (g *group) all() []Diagnosis { return slices.Concat(g.members, g.absorbed) }

// Draft is a finding with the verdicts that it is made of.
type Draft struct {
	*finding.Finding
	Members []Diagnosis
}

// Findings returns the findings in order, and what is still within its grace period. addFixes may improve the findings, in that order.
func Findings(p *rule.Pass, verdicts []Diagnosis, addFixes func([]Draft)) ([]finding.Finding, []finding.Waiting) {
	reconsider(p, verdicts)
	due, waiting := splitDue(verdicts)
	due, vague := setAsideVague(due)
	groups := absorb(merge(due))
	adoptVague(groups, vague)
	for _, g := range groups {
		g.finding = write(p, g)
	}
	groups = rank(groups)
	drafts := make([]Draft, len(groups))
	for i, g := range groups {
		drafts[i] = Draft{&g.finding, g.members}
	}
	addFixes(drafts)
	findings := []finding.Finding{}
	for _, g := range groups {
		g.finding.Fixes = lookFirst(p, g.lead(), g.finding.Fixes)
		findings = append(findings, g.finding)
	}
	return findings, waits(waiting)
}

// weight says how much a verdict tells. Of one workload's verdicts, only those of the greatest weight are kept.
type weight int

const (
	unexplained weight = iota
	lastResort
	notYetDue
	gaveUp
	explained
)

func weightOf(d Diagnosis) weight {
	switch {
	case !d.LastResort && d.Due():
		return explained
	case d.Cause == cause.JobFailed, d.GaveUp:
		return gaveUp
	case !d.LastResort:
		return notYetDue
	case d.Cause != cause.Unexplained:
		return lastResort
	}
	return unexplained
}

// splitDue separates the verdicts that count from those that do not yet, and drops last resorts that are not needed.
func splitDue(verdicts []Diagnosis) (due, waiting []Diagnosis) {
	greatest := map[finding.Ref]weight{}
	for _, d := range verdicts {
		top := d.Lineage.Top()
		greatest[top] = max(greatest[top], weightOf(d))
	}
	for _, d := range verdicts {
		switch {
		case weightOf(d) < greatest[d.Lineage.Top()]:
		case d.Due():
			due = append(due, d)
		default:
			waiting = append(waiting, d)
		}
	}
	return due, waiting
}

// waits gives each workload one entry: the wait that ends first.
func waits(waiting []Diagnosis) (waits []finding.Waiting) {
	position := map[finding.Ref]int{}
	for _, d := range waiting {
		wait := finding.Waiting{Subject: d.Lineage.Top(), Cause: d.Cause, Reason: d.Awaiting, Until: d.Since.Add(d.Grace).UTC()}
		i, seen := position[wait.Subject]
		switch {
		case !seen:
			position[wait.Subject] = len(waits)
			waits = append(waits, wait)
		case wait.Until.Before(waits[i].Until):
			waits[i] = wait
		}
	}
	return waits
}
