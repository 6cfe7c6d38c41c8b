package monitor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/watch"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// Show makes this the report for good. The snapshot is its evidence, or nil.
func (m *Monitor) Show(report *finding.Report, s *snapshot.Snapshot) {
	m.show(report, watch.View{Snapshot: s}, 0)
}

// show brings the history up to date with a report, saves it, and only then lets the report be seen.
func (m *Monitor) show(report *finding.Report, view watch.View, cost time.Duration) {
	at := kube.FirstKnown(report.Now, now())
	events := newEventKeeper(view, m.store, m.status.Mode == Live)
	changes, records := m.updateOpenFindings(report, events, at)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	statusBefore := m.status
	reportBefore := m.report
	m.save(records, events, at)
	m.report = report
	m.status.Ready = true
	m.status.Diagnosed = at
	m.setStale(cannotRead(view.Stale))
	m.count(changes, cost)
	if reportBefore != nil && !sameCaveats(reportBefore, report) {
		m.publish(changes)
	} else {
		m.publishIfChanged(statusBefore, changes)
	}
}

// updateOpenFindings returns what has opened, changed and closed, and the records to save.
func (m *Monitor) updateOpenFindings(report *finding.Report, events *eventKeeper, at time.Time) (changes []Change, records []history.Record) {
	gone := maps.Clone(m.open)
	for _, f := range report.Findings {
		delete(gone, f.ID)
		open, change := m.track(f, at)
		if change != "" {
			changes = append(changes, Change{change, f})
		}
		timelineGrew := open.addMoments(events.keepEventsOf(f)...)
		if timelineGrew || change != "" {
			records = append(records, open.Record)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		closed := gone[id]
		delete(m.open, id)
		closed.Closed = at
		closed.addMoments(history.Moment{Time: at, Kind: history.Closed, Text: m.whyClosed(closed.Finding, report)})
		changes = append(changes, Change{history.Closed, closed.Finding})
		records = append(records, closed.Record)
	}
	return changes, records
}

// track records the finding's present state. The kind says whether it has opened or changed, and is empty if neither.
func (m *Monitor) track(f finding.Finding, at time.Time) (*openFinding, history.Kind) {
	open := m.open[f.ID]
	if open == nil {
		earlier, _ := m.store.Get(f.ID)
		open = newOpenFinding(history.Record{Finding: f, Opened: at, Timeline: earlier.Timeline})
		open.addMoments(history.Moment{Time: at, Kind: history.Opened, Text: f.Summary})
		m.open[f.ID] = open
		return open, history.Opened
	}
	if open.update(f, at) {
		return open, history.Changed
	}
	return open, ""
}

// save writes to the history. A failure goes into the status, because a full disk is no reason to stop saying what is stuck.
func (m *Monitor) save(records []history.Record, events *eventKeeper, at time.Time) {
	var err error
	for _, record := range records {
		err = errors.Join(err, m.store.Put(record))
	}
	m.store.Prune(at, events.isNeeded)
	err = errors.Join(err, m.store.Commit())
	m.status.HistoryError = ""
	if err != nil {
		m.status.HistoryError = err.Error()
	}
}

// sameCaveats is false if, findings aside, one report could be taken to say that all is well and the other could not.
func sameCaveats(a, b *finding.Report) bool {
	sameWaiting := (len(a.Waiting) == 0) == (len(b.Waiting) == 0)
	return sameWaiting && a.Inconclusive == b.Inconclusive && len(a.Unchecked) == len(b.Unchecked)
}

func (m *Monitor) count(changes []Change, cost time.Duration) {
	m.totals.Diagnoses++
	m.totals.DiagnosisTime += cost
	for _, c := range changes {
		switch c.Kind {
		case history.Opened:
			m.totals.Opened++
		case history.Closed:
			m.totals.Closed++
		}
	}
}

// whyClosed says why a finding has closed. It does not call fixed what may only be out of sight.
func (m *Monitor) whyClosed(f finding.Finding, report *finding.Report) string {
	if !m.watches(f.Subject) && !slices.ContainsFunc(f.Affected, m.watches) {
		return "It is no longer watched, and may still be stuck."
	}
	wasAffected := func(ref finding.Ref) bool { return slices.Contains(f.Affected, ref) }
	for _, other := range report.Findings {
		if slices.ContainsFunc(other.Affected, wasAffected) {
			return fmt.Sprintf("It is no longer the cause, but there is still %s on %s.", other.Cause, other.Subject)
		}
	}
	for _, w := range report.Waiting {
		if wasAffected(w.Subject) {
			return fmt.Sprintf("It is no longer the cause. %s is not ready yet: %s.", w.Subject, w.Reason)
		}
	}
	if len(report.Unchecked) > 0 {
		return "It is no longer seen. Not checked: " + listUnchecked(report.Unchecked) + "."
	}
	return "It is no longer stuck."
}

func (m *Monitor) watches(ref finding.Ref) bool {
	return len(m.status.Namespaces) == 0 || slices.Contains(m.status.Namespaces, ref.Namespace)
}

func listUnchecked(entries []finding.Unchecked) string {
	var names []string
	for _, entry := range entries {
		names = append(names, entry.What)
	}
	return phrase.List(names, 3)
}

// cannotRead gives the reason why a view is stale, or "" if it is not.
func cannotRead(stale []finding.Unchecked) string {
	if len(stale) == 0 {
		return ""
	}
	return redact.Text(fmt.Sprintf("cannot read %s: %s", listUnchecked(stale), stale[0].Why))
}
