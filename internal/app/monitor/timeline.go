package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// openFinding is the record of a finding that is open.
type openFinding struct {
	history.Record
	fingerprint string
}

func newOpenFinding(record history.Record) *openFinding {
	return &openFinding{Record: record, fingerprint: fingerprint(record.Finding)}
}

// update takes the finding's present state, and reports whether more than its ages and counts have changed.
func (o *openFinding) update(f finding.Finding, at time.Time) bool {
	before := o.Finding
	o.Finding = f
	current := fingerprint(f)
	if current == o.fingerprint {
		return false
	}
	o.fingerprint = current
	if text := describeChange(before, f); text != "" {
		o.addMoments(history.Moment{Time: at, Kind: history.Changed, Text: text})
	}
	return true
}

// withoutNumbers removes numbers with their units, because ages and counts change all the time.
func withoutNumbers(text string) string {
	inNumber := false
	return strings.Map(func(r rune) rune {
		isDigit := r >= '0' && r <= '9'
		isUnit := inNumber && r >= 'a' && r <= 'z'
		inNumber = isDigit || isUnit
		if inNumber {
			return -1
		}
		return r
	}, text)
}

// fingerprint is the same for two states of a finding unless subscribers should hear of the difference.
func fingerprint(f finding.Finding) string {
	var b strings.Builder
	fmt.Fprint(&b, f.Severity, f.Confidence, f.Subject, f.Culprit, f.Affected, f.Pods)
	fmt.Fprint(&b, withoutNumbers(f.Summary), withoutNumbers(f.Detail), len(f.Evidence))
	for _, fix := range f.Fixes {
		fmt.Fprint(&b, withoutNumbers(fix.Summary), fix.Verified)
	}
	if f.Loop != nil {
		fmt.Fprint(&b, f.Loop.Count)
	}
	return b.String()
}

// describeChange returns the changes that are worth a line in the timeline, or "".
func describeChange(before, after finding.Finding) string {
	var parts []string
	if after.Severity != before.Severity {
		parts = append(parts, fmt.Sprintf("The severity went from %s to %s.", before.Severity, after.Severity))
	}
	if after.Confidence != before.Confidence {
		parts = append(parts, fmt.Sprintf("The confidence went from %s to %s.", before.Confidence, after.Confidence))
	}
	const affects = "It now affects %s instead of %d."
	if len(after.Affected) != len(before.Affected) {
		parts = append(parts, fmt.Sprintf(affects, phrase.Count(len(after.Affected), "workload"), len(before.Affected)))
	} else if len(after.Pods) != len(before.Pods) {
		parts = append(parts, fmt.Sprintf(affects, phrase.Count(len(after.Pods), "pod"), len(before.Pods)))
	}
	if withoutNumbers(after.Summary) != withoutNumbers(before.Summary) {
		parts = append(parts, after.Summary)
	}
	return strings.Join(parts, " ")
}

// maxMoments is the length of a timeline.
const maxMoments = 100

// addMoments adds the moments that the timeline lacks, and reports whether it has changed.
func (o *openFinding) addMoments(moments ...history.Moment) bool {
	timeline := slices.Clone(o.Timeline)
	for _, moment := range moments {
		if !hasEvent(timeline, moment) {
			timeline = append(timeline, moment)
		}
	}
	slices.SortStableFunc(timeline, func(a, b history.Moment) int { return a.Time.Compare(b.Time) })
	// The first moment stays, because it shows when the problem began.
	if excess := len(timeline) - maxMoments; excess > 0 {
		timeline = slices.Delete(timeline, 1, 1+excess)
	}
	changed := !slices.Equal(timeline, o.Timeline)
	o.Timeline = timeline
	return changed
}

// hasEvent reports whether the moment is an event that the timeline has already. An event is listed once, at its first time.
func hasEvent(timeline []history.Moment, moment history.Moment) bool {
	if moment.Kind != history.Event && moment.Kind != history.Disruption {
		return false
	}
	return slices.ContainsFunc(timeline, func(other history.Moment) bool {
		return other.Kind == moment.Kind && other.Time.Equal(moment.Time) && other.Text == moment.Text
	})
}
