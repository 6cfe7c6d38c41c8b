package correlate

import (
	"cmp"
	"slices"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// identity is what the verdicts of one finding have in common.
type identity struct {
	cause   cause.Code
	object  finding.Ref
	variant string
}

func byCulprit(d Diagnosis) identity { return identity{d.Cause, d.Culprit, d.Variant} }

func byOwner(d Diagnosis) identity { return identity{cause: d.Cause, object: d.Lineage.Top()} }

// merge groups verdicts by a culprit that several workloads share, and otherwise by workload.
func merge(due []Diagnosis) (groups []*group) {
	shared := sharedCulprits(due)
	byIdentity := map[identity]*group{}
	for _, d := range due {
		id := byOwner(d)
		if d.Shared && shared[byCulprit(d)] {
			id = byCulprit(d)
		}
		if byIdentity[id] == nil {
			byIdentity[id] = &group{}
			groups = append(groups, byIdentity[id])
		}
		byIdentity[id].members = append(byIdentity[id].members, d)
	}
	for _, g := range groups {
		slices.SortStableFunc(g.members, mostTellingFirst)
	}
	return groups
}

// sharedCulprits returns those that more than one workload is stuck on.
func sharedCulprits(due []Diagnosis) map[identity]bool {
	firstOwner := map[identity]finding.Ref{}
	shared := map[identity]bool{}
	for _, d := range due {
		if !d.Shared {
			continue
		}
		id := byCulprit(d)
		if owner, seen := firstOwner[id]; !seen {
			firstOwner[id] = d.Lineage.Top()
		} else if owner != d.Lineage.Top() {
			shared[id] = true
		}
	}
	return shared
}

func mostTellingFirst(a, b Diagnosis) int {
	// Of pods that have ended the last one tells most. Of anything else, the one that has lasted longest.
	byAge := a.Since.Compare(b.Since)
	if a.Cause == cause.JobFailed || hasFinished(a) {
		byAge = -byAge
	}
	testedOnNodes := min(1, len(b.Nodes)) - min(1, len(a.Nodes))
	return cmp.Or(b.Confidence.Rank()-a.Confidence.Rank(), testedOnNodes, byAge)
}

func hasFinished(d Diagnosis) bool { return d.Pod() != nil && kube.PodFinished(d.Pod()) }

// indexByObject indexes the groups by the objects that they are about, and by the nodes that they find broken.
func indexByObject(groups []*group) map[finding.Ref][]*group {
	index := map[finding.Ref][]*group{}
	add := func(ref finding.Ref, g *group) {
		if have := index[ref]; len(have) == 0 || have[len(have)-1] != g {
			index[ref] = append(have, g)
		}
	}
	for _, g := range groups {
		for _, d := range g.members {
			for _, owner := range d.Lineage {
				add(owner.Ref, g)
			}
			if breaksNode(d.Cause) {
				add(d.Culprit, g)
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
	index := indexByObject(groups)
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
			if i < 0 || !g.isAllPartOf(ref) {
				continue
			}
			host := root(index[ref][i])
			host.absorbed = append(host.absorbed, g.all()...)
			into[g] = host
			break
		}
	}
	return slices.DeleteFunc(groups, func(g *group) bool { return into[g] != nil })
}

func (g *group) isAllPartOf(ref finding.Ref) bool {
	return !slices.ContainsFunc(g.members, func(d Diagnosis) bool { return !slices.Contains(d.PartOf, ref) })
}
