package monitor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
)

const (
	// searchBudget is what one diagnosis may spend on the search for fixes, once for new findings and once for old ones.
	searchBudget = 150 * time.Millisecond
	// catchUpBudget is what it may spend on findings that are already shown without fixes, while no change is waiting.
	catchUpBudget = time.Second
	// maxVerifiedAge is how long a fix counts as verified without being simulated again.
	maxVerifiedAge = 5 * time.Minute
)

// fixCache keeps the search for fixes from delaying new findings. While there is time, every search is repeated.
// When there is not, findings take turns, and keep the fixes that they had.
type fixCache struct {
	// searches are by finding ID, and due are the IDs whose turn it is.
	searches map[string]*cachedSearch
	due      map[string]bool
	// spent is the time that new findings have had in this diagnosis.
	spent time.Duration
	// behind is true if a finding has gone without fixes in this diagnosis, and catchingUp if one did in the last.
	behind, catchingUp bool
	// changeWaiting reports whether a change in the cluster is waiting to be shown.
	changeWaiting func() bool
}

type cachedSearch struct {
	// problem identifies what the fixes are for.
	problem string
	fixes   []finding.Fix
	at      time.Time
	cost    time.Duration
	used    bool
}

// begin starts a diagnosis. It forgets the findings that have closed, and chooses the searches to repeat.
func (c *fixCache) begin(changeWaiting func() bool) {
	previous := *c
	*c = fixCache{searches: map[string]*cachedSearch{}, due: map[string]bool{}, catchingUp: previous.behind, changeWaiting: changeWaiting}
	for id, s := range previous.searches {
		if s.used {
			s.used = false
			c.searches[id] = s
		}
	}
	if c.catchingUp {
		return
	}
	var planned time.Duration
	oldestFirst := func(a, b string) int { return c.searches[a].at.Compare(c.searches[b].at) }
	for _, id := range slices.SortedFunc(maps.Keys(c.searches), oldestFirst) {
		s := c.searches[id]
		// A search that takes longer than the whole budget is repeated that much less often.
		affordable := s.cost < searchBudget || time.Since(s.at) > idleFactor*s.cost
		if affordable && planned < searchBudget {
			c.due[id] = true
			planned += s.cost
		}
	}
}

func (c *fixCache) hasTimeForNewSearch() bool {
	if c.spent < searchBudget {
		return true
	}
	return c.catchingUp && c.spent < catchUpBudget && !c.changeWaiting()
}

// fixes returns a finding's fixes, from the search if there is time for it and otherwise from the cache.
func (c *fixCache) fixes(f *finding.Finding, search func() []finding.Fix) []finding.Fix {
	// Commands name pods, and a change to a workload brings new ones.
	problem := fmt.Sprint(f.Affected, f.Pods, f.Culprit, withoutNumbers(f.Summary))
	s := c.searches[f.ID]
	isNew := s == nil || s.problem != problem
	if isNew && !c.hasTimeForNewSearch() {
		c.behind = true
		return nil
	}
	if isNew || c.due[f.ID] {
		s = &cachedSearch{problem: problem, at: time.Now()}
		s.fixes = search()
		s.cost = time.Since(s.at)
		c.searches[f.ID] = s
	}
	if isNew {
		c.spent += s.cost
	}
	s.used = true
	return s.copyFixes()
}

// copyFixes is needed because a report's text is changed in place, while the last report may still be being read.
func (s *cachedSearch) copyFixes() []finding.Fix {
	fixes := slices.Clone(s.fixes)
	for i := range fixes {
		fix := &fixes[i]
		fix.Commands = slices.Clone(fix.Commands)
		fix.Nodes = slices.Clone(fix.Nodes)
		if fix.Verified && time.Since(s.at) > maxVerifiedAge {
			fix.Verified = false
			fix.Simulated = ""
			fix.Outcome = "The cluster may have changed since it worked in a simulation."
		}
	}
	return fixes
}
