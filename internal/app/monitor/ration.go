package monitor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
)

const (
	// searchTime is what one judgement may spend on the search for fixes, for new findings and for old ones each.
	searchTime = 150 * time.Millisecond
	// catchUpTime is what it may spend on findings that are already shown without theirs, while no change is waiting.
	catchUpTime = time.Second
	// fixLife is how long a fix counts as verified without being replayed.
	fixLife = 5 * time.Minute
)

// ration keeps the search for fixes from holding up new findings. While there is time every search is made anew; when
// there is not, findings take turns and keep the fixes that they had.
type ration struct {
	found map[string]*searched
	// due are the findings whose turn it is, and spent is the time that new ones have had.
	due   map[string]bool
	spent time.Duration
	// behind is true if a finding has had to go without.
	behind bool
	// unhurried is true while there is time to catch up.
	unhurried func() bool
}

type searched struct {
	// problem stands for what the fixes are for.
	problem string
	fixes   []finding.Fix
	at      time.Time
	cost    time.Duration
	used    bool
}

// begin starts a judgement. The function tells whether there is news that is waiting to be shown.
func (r *ration) begin(news func() bool) {
	catchingUp := r.behind
	r.unhurried = func() bool { return catchingUp && r.spent < catchUpTime && !news() }
	if r.found == nil {
		r.found = map[string]*searched{}
	}
	maps.DeleteFunc(r.found, func(_ string, s *searched) bool { return !s.used })
	r.due, r.spent, r.behind = map[string]bool{}, 0, false
	var planned time.Duration
	for _, id := range slices.SortedFunc(maps.Keys(r.found), func(a, b string) int { return r.found[a].at.Compare(r.found[b].at) }) {
		s := r.found[id]
		// A search that takes longer than the whole ration is repeated so much the more seldom.
		if s.used = false; !catchingUp && planned < searchTime && (s.cost < searchTime || time.Since(s.at) > routineRest*s.cost) {
			r.due[id], planned = true, planned+s.cost
		}
	}
}

func (r *ration) fixes(f *finding.Finding, search func() []finding.Fix) []finding.Fix {
	// Commands name pods, and a change to a workload brings new ones.
	problem := fmt.Sprint(f.Affected, f.Pods, f.Culprit, shape(f.Summary))
	s := r.found[f.ID]
	fresh := s == nil || s.problem != problem
	if fresh && r.spent >= searchTime && !r.unhurried() {
		r.behind = true
		return nil
	}
	if fresh || r.due[f.ID] {
		began := time.Now()
		s = &searched{problem: problem, fixes: search(), at: began}
		if s.cost, r.found[f.ID] = time.Since(began), s; fresh {
			r.spent += s.cost
		}
	}
	s.used = true
	// The report's text is changed in place, and the last report may still be being read.
	fixes := slices.Clone(s.fixes)
	for i := range fixes {
		fix := &fixes[i]
		if fix.Commands, fix.Nodes = slices.Clone(fix.Commands), slices.Clone(fix.Nodes); fix.Verified && time.Since(s.at) > fixLife {
			fix.Verified, fix.Outcome = false, "it worked in a replay, but the cluster may have changed since"
		}
	}
	return fixes
}
