package correlate

import (
	"cmp"
	"slices"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// tier puts warnings last, before them mere symptoms, and before those the causes that a pod also shows
// when something that it depends on is down.
func tier(g *group) int {
	switch f := g.finding; {
	case f.Severity == finding.Warning:
		return 3
	case f.Cause == cause.Unexplained || g.lead().Vague:
		return 2
	case slices.Contains([]cause.Code{cause.CrashLoop, cause.ProbeKilled, cause.ReadinessFailing, cause.InitContainerBlocked, cause.JobFailed}, f.Cause):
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
	index := about(groups)
	visited := map[*group]bool{}
	var place func(*group)
	place = func(g *group) {
		if visited[g] {
			return
		}
		visited[g] = true
		var causes []string
		for _, ref := range g.lead().Behind {
			for _, earlier := range index[ref] {
				if name := string(earlier.finding.Cause) + " on " + earlier.finding.Subject.String(); earlier != g && (earlier.finding.Confidence != finding.Possible || g.finding.Confidence == finding.Possible) && !slices.Contains(causes, name) {
					causes = append(causes, name)
					place(earlier)
				}
			}
		}
		if len(causes) > 0 {
			g.finding.Detail += " It probably follows from " + phrase.List(causes, 2) + "."
		}
		ranked = append(ranked, g)
	}
	for _, g := range groups {
		place(g)
	}
	return ranked
}
