package search

import (
	"slices"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Merge puts the fixes that were found before a rule's advice, and drops the advice that they make concrete.
// One that loses data or removes a safeguard never leads.
func Merge(advice, found []finding.Fix) []finding.Fix {
	found = slices.Clone(found)
	for i := range found {
		found[i].Rate()
	}
	advice = slices.DeleteFunc(slices.Clone(advice), func(a finding.Fix) bool { return isMadeConcrete(a, found) })
	if len(found) == 0 {
		return advice
	}
	if len(advice) > 0 && adviceLeads(advice[0], found) {
		return harmlessInFront(slices.Concat(advice[:1], found, advice[1:]))
	}
	return harmlessInFront(append(found, advice...))
}

// isMadeConcrete is true if a fix that was found takes the advice's action, at no greater risk.
func isMadeConcrete(advice finding.Fix, found []finding.Fix) bool {
	if len(advice.Actions) == 0 {
		return false
	}
	return slices.ContainsFunc(found, func(f finding.Fix) bool {
		return slices.Contains(f.Actions, advice.Actions[0]) && (f.Harmless() || !advice.Harmless())
	})
}

// adviceLeads is true if a rule's first advice belongs before the fixes that were found.
func adviceLeads(advice finding.Fix, found []finding.Fix) bool {
	if !advice.Harmless() {
		return false
	}
	if found[0].Harmless() {
		// A probe that tests the wrong thing is likelier than a slow start.
		return slices.Contains(found[0].Actions, finding.SetProbe)
	}
	// Advice that only looks is what to do before a drastic step. Other advice is worth less than a concrete fix that is harmless.
	onlyLooks := len(advice.Actions) == 0
	return onlyLooks || !slices.ContainsFunc(found, finding.Fix.Harmless)
}

// harmlessInFront moves the first harmless fix to the front.
func harmlessInFront(fixes []finding.Fix) []finding.Fix {
	i := slices.IndexFunc(fixes, finding.Fix.Harmless)
	if i <= 0 {
		return fixes
	}
	return slices.Concat(fixes[i:i+1], fixes[:i], fixes[i+1:])
}
