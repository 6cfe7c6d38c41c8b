package correlate

import (
	"cmp"
	"slices"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// dependencySymptoms are the causes that a pod also shows when something that it depends on is down.
var dependencySymptoms = []cause.Code{cause.CrashLoop, cause.ProbeKilled, cause.ReadinessFailing, cause.InitContainerBlocked, cause.JobFailed}

// tier orders findings from the most likely root cause: all others, dependency symptoms, mere symptoms, and warnings.
func tier(g *group) int {
	switch f := g.finding; {
	case f.Severity == finding.Warning:
		return 3
	case f.Cause == cause.Unexplained || g.lead().Vague:
		return 2
	case slices.Contains(dependencySymptoms, f.Cause):
		return 1
	}
	return 0
}

func compare(a, b *group) int {
	x, y := a.finding, b.finding
	return cmp.Or(
		tier(a)-tier(b),
		y.Severity.Rank()-x.Severity.Rank(),
		y.Confidence.Rank()-x.Confidence.Rank(),
		len(y.Affected)-len(x.Affected),
		len(y.Pods)-len(x.Pods),
		x.Since.Compare(y.Since),
		cmp.Compare(x.Subject.String(), y.Subject.String()),
		cmp.Compare(x.ID, y.ID),
	)
}

// rank orders the groups, and moves each one's likely causes ahead of it.
func rank(groups []*group) (ranked []*group) {
	slices.SortFunc(groups, compare)
	index := indexByObject(groups)
	visited := map[*group]bool{}
	var place func(*group)
	place = func(g *group) {
		if visited[g] {
			return
		}
		visited[g] = true
		causes, names := likelyCauses(g, index)
		for _, earlier := range causes {
			place(earlier)
		}
		if len(names) > 0 {
			g.finding.Detail += " It probably follows from " + phrase.List(names, 2) + "."
		}
		ranked = append(ranked, g)
	}
	for _, g := range groups {
		place(g)
	}
	return ranked
}

// likelyCauses returns the groups that a group says it may follow from, with their names.
func likelyCauses(g *group, index map[finding.Ref][]*group) (causes []*group, names []string) {
	for _, ref := range g.lead().Behind {
		for _, earlier := range index[ref] {
			name := string(earlier.finding.Cause) + " on " + earlier.finding.Subject.String()
			onlyAGuess := earlier.finding.Confidence == finding.Possible && g.finding.Confidence != finding.Possible
			if earlier != g && !onlyAGuess && !slices.Contains(names, name) {
				causes = append(causes, earlier)
				names = append(names, name)
			}
		}
	}
	return causes, names
}
