// Package correlate makes findings of verdicts: one for each cause, on the top
// owner or the shared culprit, with the most likely root cause first.
package correlate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Diagnosis is a verdict with its subject, which is the first of the lineage.
type Diagnosis struct {
	*rule.Verdict
	Lineage snapshot.Lineage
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

// Findings returns the findings in order, and what is still within its grace period. It lets mend improve them, in that order.
func Findings(p *rule.Pass, judged []Diagnosis, mend func([]Draft)) ([]finding.Finding, []finding.Waiting) {
	reconsider(p, judged)
	due, waiting := sift(judged)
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
	mend(drafts)
	findings := []finding.Finding{}
	for _, g := range groups {
		findings = append(findings, g.finding)
	}
	return findings, waits(waiting)
}

// sift parts the verdicts that count from those that do not yet, and drops last resorts that are not needed.
func sift(judged []Diagnosis) (due, waiting []Diagnosis) {
	// Each workload keeps only the verdicts of its best standing.
	standing := func(j Diagnosis) int {
		switch {
		case !j.LastResort && j.Due():
			return 4
		case j.Cause == cause.JobFailed, j.GaveUp:
			return 3
		case !j.LastResort:
			return 2
		case j.Cause != cause.Unexplained:
			return 1
		}
		return 0
	}
	best := map[finding.Ref]int{}
	for _, j := range judged {
		best[j.Lineage.Top()] = max(best[j.Lineage.Top()], standing(j))
	}
	for _, j := range judged {
		switch {
		case standing(j) < best[j.Lineage.Top()]:
		case j.Due():
			due = append(due, j)
		default:
			waiting = append(waiting, j)
		}
	}
	return due, waiting
}

// identity is what the verdicts of one finding have in common.
type identity struct {
	cause   cause.Code
	object  finding.Ref
	variant string
}

func byCulprit(j Diagnosis) identity { return identity{j.Cause, j.Culprit, j.Variant} }

func byOwner(j Diagnosis) identity { return identity{cause: j.Cause, object: j.Lineage.Top()} }

// merge groups verdicts by a culprit that several workloads share, and otherwise by workload.
func merge(due []Diagnosis) (groups []*group) {
	firstOwner, shared := map[identity]finding.Ref{}, map[identity]bool{}
	for _, j := range due {
		if owner, seen := firstOwner[byCulprit(j)]; j.Shared && !seen {
			firstOwner[byCulprit(j)] = j.Lineage.Top()
		} else if j.Shared && owner != j.Lineage.Top() {
			shared[byCulprit(j)] = true
		}
	}
	byIdentity := map[identity]*group{}
	for _, j := range due {
		id := byOwner(j)
		if j.Shared && shared[byCulprit(j)] {
			id = byCulprit(j)
		}
		if byIdentity[id] == nil {
			byIdentity[id] = &group{}
			groups = append(groups, byIdentity[id])
		}
		byIdentity[id].members = append(byIdentity[id].members, j)
	}
	for _, g := range groups {
		slices.SortStableFunc(g.members, func(a, b Diagnosis) int {
			// Of pods that have ended the last one tells most; of anything else, the one that has lasted longest.
			age := a.Since.Compare(b.Since)
			if pod, ok := a.Lineage[0].Object.(*corev1.Pod); a.Cause == cause.JobFailed || (ok && kube.PodFinished(pod)) {
				age = -age
			}
			tested := min(1, len(b.Nodes)) - min(1, len(a.Nodes))
			return cmp.Or(b.Confidence.Rank()-a.Confidence.Rank(), tested, age)
		})
	}
	return groups
}

// about indexes the groups by the objects that they judge, and by the nodes that they find broken.
func about(groups []*group) map[finding.Ref][]*group {
	index := map[finding.Ref][]*group{}
	add := func(ref finding.Ref, g *group) {
		if have := index[ref]; len(have) == 0 || have[len(have)-1] != g {
			index[ref] = append(have, g)
		}
	}
	for _, g := range groups {
		for _, j := range g.members {
			for _, owner := range j.Lineage {
				add(owner.Ref, g)
			}
			if breaksNode(j.Cause) {
				add(j.Culprit, g)
			}
		}
	}
	return index
}

// breaksNode is true of the causes that make a whole node unready.
func breaksNode(code cause.Code) bool {
	return code == cause.NodeLost || code == cause.NetworkNotReady || code == cause.SandboxCreationFailed
}

// absorb folds each group into the one that all its verdicts say they are part of.
func absorb(groups []*group) []*group {
	index := about(groups)
	into := map[*group]*group{}
	root := func(g *group) *group {
		for into[g] != nil {
			g = into[g]
		}
		return g
	}
	for _, g := range groups {
		for _, ref := range g.lead().PartOf {
			i := slices.IndexFunc(index[ref], func(other *group) bool { return root(other) != g })
			if i >= 0 && !slices.ContainsFunc(g.members, func(j Diagnosis) bool { return !slices.Contains(j.PartOf, ref) }) {
				host := root(index[ref][i])
				into[g], host.absorbed = host, append(host.absorbed, g.all()...)
				break
			}
		}
	}
	return slices.DeleteFunc(groups, func(g *group) bool { return into[g] != nil })
}

func waits(waiting []Diagnosis) (waits []finding.Waiting) {
	position := map[finding.Ref]int{}
	for _, j := range waiting {
		wait := finding.Waiting{Subject: j.Lineage.Top(), Reason: j.Awaiting, Until: j.Since.Add(j.Grace).UTC()}
		if i, seen := position[wait.Subject]; !seen {
			position[wait.Subject], waits = len(waits), append(waits, wait)
		} else if wait.Until.Before(waits[i].Until) {
			waits[i] = wait
		}
	}
	return waits
}
