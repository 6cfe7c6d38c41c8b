package monitor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/watch"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// story is an open finding.
type story struct {
	history.Record
	outline string
}

// Show makes this the report for good. The snapshot is its evidence, or nil.
func (m *Monitor) Show(report *finding.Report, s *snapshot.Snapshot) {
	m.show(report, watch.View{Snapshot: s}, 0)
}

// show brings the history up to date with a report, saves it, and only then lets it be seen.
func (m *Monitor) show(report *finding.Report, view watch.View, cost time.Duration) {
	at := report.Now
	if at.IsZero() {
		at = now()
	}
	var changes []Change
	var records []history.Record
	recollection := recollect(view, m.store)
	gone := maps.Clone(m.open)
	for _, f := range report.Findings {
		delete(gone, f.ID)
		s, kind := m.follow(f, at)
		if kind != "" {
			changes = append(changes, Change{kind, f})
		}
		if told := s.tell(recollection.behind(f)...); told || kind != "" {
			records = append(records, s.Record)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		s := gone[id]
		delete(m.open, id)
		s.Closed = at
		s.tell(history.Moment{Time: at, Kind: history.Closed, Text: m.ending(s.Finding, report)})
		changes, records = append(changes, Change{history.Closed, s.Finding}), append(records, s.Record)
	}

	m.mutex.Lock()
	defer m.mutex.Unlock()
	before := m.status
	var errs []error
	for _, record := range records {
		errs = append(errs, m.store.Put(record))
	}
	m.store.Prune(at, recollection.needs)
	m.status.HistoryError = ""
	// A full disk is no reason to stop saying what is stuck.
	if err := errors.Join(append(errs, m.store.Commit())...); err != nil {
		m.status.HistoryError = err.Error()
	}
	last := m.report
	m.report, m.status.Ready, m.status.Judged = report, true, at
	m.setStale(cannotRead(view.Stale))
	m.count(changes, cost)
	if last != nil && !sameReservations(last, report) {
		m.publish(changes)
	} else {
		m.announce(before, changes)
	}
}

// sameReservations is false if one report may be taken to say that all is well, findings aside, and the other not.
func sameReservations(a, b *finding.Report) bool {
	return a.Inconclusive == b.Inconclusive && len(a.Unchecked) == len(b.Unchecked) && (len(a.Waiting) == 0) == (len(b.Waiting) == 0)
}

func (m *Monitor) count(changes []Change, cost time.Duration) {
	m.totals.Judgements++
	m.totals.Judging += cost
	for _, c := range changes {
		switch c.Kind {
		case history.Opened:
			m.totals.Opened++
		case history.Closed:
			m.totals.Closed++
		}
	}
}

// follow returns the story of a finding, and whether that has opened or changed.
func (m *Monitor) follow(f finding.Finding, at time.Time) (*story, history.Kind) {
	s, outlined := m.open[f.ID], outline(f)
	if s == nil {
		earlier, _ := m.store.Get(f.ID)
		s = &story{history.Record{Finding: f, Opened: at, Timeline: earlier.Timeline}, outlined}
		s.tell(history.Moment{Time: at, Kind: history.Opened, Text: f.Summary})
		m.open[f.ID] = s
		return s, history.Opened
	}
	before := s.Finding
	if s.Finding = f; s.outline == outlined {
		return s, ""
	}
	s.outline = outlined
	if text := difference(before, f); text != "" {
		s.tell(history.Moment{Time: at, Kind: history.Changed, Text: text})
	}
	return s, history.Changed
}

// shape leaves out the numbers with their units, since ages and counts change all the time.
func shape(text string) string {
	numeric := false
	return strings.Map(func(r rune) rune {
		if numeric = (r >= '0' && r <= '9') || (numeric && r >= 'a' && r <= 'z'); numeric {
			return -1
		}
		return r
	}, text)
}

// outline is the same for two states of a finding unless one has news.
func outline(f finding.Finding) string {
	var b strings.Builder
	fmt.Fprint(&b, f.Severity, f.Confidence, f.Subject, f.Culprit, f.Affected, f.Pods, shape(f.Summary), shape(f.Detail), len(f.Evidence))
	for _, fix := range f.Fixes {
		fmt.Fprint(&b, shape(fix.Summary), fix.Verified)
	}
	if f.Loop != nil {
		fmt.Fprint(&b, f.Loop.Count)
	}
	return b.String()
}

// difference words the changes that are worth a line in the timeline.
func difference(before, now finding.Finding) string {
	var parts []string
	if now.Severity != before.Severity {
		parts = append(parts, fmt.Sprintf("The severity went from %s to %s.", before.Severity, now.Severity))
	}
	if now.Confidence != before.Confidence {
		parts = append(parts, fmt.Sprintf("The confidence went from %s to %s.", before.Confidence, now.Confidence))
	}
	if len(now.Affected) != len(before.Affected) {
		parts = append(parts, fmt.Sprintf("It holds up %s, not %d.", phrase.Count(len(now.Affected), "workload"), len(before.Affected)))
	} else if len(now.Pods) != len(before.Pods) {
		parts = append(parts, fmt.Sprintf("It holds up %s, not %d.", phrase.Count(len(now.Pods), "pod"), len(before.Pods)))
	}
	if shape(now.Summary) != shape(before.Summary) {
		parts = append(parts, now.Summary)
	}
	return strings.Join(parts, " ")
}

// ending says why a finding has closed, without taking for mended what may only be out of sight.
func (m *Monitor) ending(f finding.Finding, report *finding.Report) string {
	watched := m.status.Namespaces
	if len(watched) > 0 && !slices.ContainsFunc(append([]finding.Ref{f.Subject}, f.Affected...), func(ref finding.Ref) bool { return slices.Contains(watched, ref.Namespace) }) {
		return "It is no longer watched, and may still be stuck."
	}
	affects := func(ref finding.Ref) bool { return slices.Contains(f.Affected, ref) }
	for _, other := range report.Findings {
		if slices.ContainsFunc(other.Affected, affects) {
			return fmt.Sprintf("It is no longer the cause, but there is still %s on %s.", other.Cause, other.Subject)
		}
	}
	for _, w := range report.Waiting {
		if affects(w.Subject) {
			return fmt.Sprintf("It is no longer the cause. %s is not ready yet: %s.", w.Subject, w.Reason)
		}
	}
	var unchecked []string
	for _, u := range report.Unchecked {
		unchecked = append(unchecked, u.What)
	}
	if len(unchecked) > 0 {
		return "It is no longer seen. Not checked: " + phrase.List(unchecked, 3) + "."
	}
	return "It is no longer stuck."
}

// maxMoments is the length of a timeline.
const maxMoments = 100

// tell adds the moments that the timeline lacks, and is true if it has changed. An event is told once, at its first time.
func (s *story) tell(moments ...history.Moment) bool {
	timeline := slices.Clone(s.Timeline)
	for _, moment := range moments {
		if !slices.ContainsFunc(timeline, func(told history.Moment) bool { return repeats(told, moment) }) {
			timeline = append(timeline, moment)
		}
	}
	slices.SortStableFunc(timeline, func(a, b history.Moment) int { return a.Time.Compare(b.Time) })
	// The first moment stays, because it tells how long ago all this began.
	if excess := len(timeline) - maxMoments; excess > 0 {
		timeline = slices.Delete(timeline, 1, 1+excess)
	}
	told := !slices.Equal(timeline, s.Timeline)
	s.Timeline = timeline
	return told
}

func repeats(told, moment history.Moment) bool {
	return (moment.Kind == history.Event || moment.Kind == history.Disruption) && told.Kind == moment.Kind && told.Time.Equal(moment.Time) && told.Text == moment.Text
}
