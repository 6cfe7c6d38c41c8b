// Package monitor diagnoses a cluster continuously, keeps the timeline of each
// finding, and tells its subscribers what has changed.
package monitor

import (
	"slices"
	"sync"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
)

// Mode says where the findings come from.
type Mode string

// The modes.
const (
	Live    Mode = "live"
	Files   Mode = "files"
	Offline Mode = "offline"
)

// Status says how far the findings can be trusted.
type Status struct {
	Mode    Mode   `json:"mode"`
	Context string `json:"context"`
	// Namespaces is empty for all, and never nil.
	Namespaces []string `json:"namespaces"`
	// Ready is true once there is a report.
	Ready bool `json:"ready"`
	// Stale is true while the report may be out of date, and Why then gives the reason.
	Stale      bool      `json:"stale"`
	StaleSince time.Time `json:"staleSince,omitzero"`
	Why        string    `json:"why,omitempty"`
	Diagnosed  time.Time `json:"judged,omitzero"`
	// HistoryError says why the history could not be saved the last time.
	HistoryError string `json:"historyError,omitempty"`
}

// Change is a finding that has opened, changed or closed.
type Change struct {
	Kind    history.Kind
	Finding finding.Finding
}

// Update is what one diagnosis or one change of the status has brought.
type Update struct {
	Changes []Change
	Status  Status
}

// Totals count the monitor's work since it began.
type Totals struct {
	Diagnoses      int
	DiagnosisTime  time.Duration
	Opened, Closed int
}

// Monitor is safe for concurrent use.
type Monitor struct {
	store *history.Store
	// open is the last state of each open finding. Only the goroutine that diagnoses uses it.
	open map[string]*openFinding

	// mutex is held from a change of the store until that is saved, so that nothing is shown which a crash could lose.
	mutex       sync.RWMutex
	status      Status
	report      *finding.Report
	totals      Totals
	subscribers map[chan Update]bool
}

// New returns a monitor with no report yet. It takes up the findings that the store has as open.
func New(mode Mode, context string, namespaces []string, store *history.Store) *Monitor {
	namespaces = slices.DeleteFunc(append([]string{}, namespaces...), func(namespace string) bool { return namespace == "" })
	m := &Monitor{
		store:       store,
		open:        map[string]*openFinding{},
		status:      Status{Mode: mode, Context: context, Namespaces: namespaces},
		subscribers: map[chan Update]bool{},
	}
	open, _ := store.Entries()
	for _, entry := range open {
		if record, found := store.Get(entry.ID); found {
			m.open[entry.ID] = newOpenFinding(record)
		}
	}
	return m
}

// Status returns the present status.
func (m *Monitor) Status() Status {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return m.status
}

// Totals returns the present totals.
func (m *Monitor) Totals() Totals {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return m.totals
}

// Report returns the latest report, which callers must not change, or nil if there is none yet.
// A stale one is inconclusive, and says why.
func (m *Monitor) Report() *finding.Report {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	if m.report == nil || !m.status.Stale {
		return m.report
	}
	report := *m.report
	report.Inconclusive = true
	stale := finding.Unchecked{What: "changes since " + m.status.StaleSince.Format(time.RFC3339), Why: m.status.Why}
	report.Unchecked = append([]finding.Unchecked{stale}, report.Unchecked...)
	return &report
}

// Record returns a finding with its timeline, whether it is open or closed.
func (m *Monitor) Record(id string) (history.Record, bool) {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	record, found := m.store.Get(id)
	// The store is not written for a change of ages and counts alone.
	if found && m.report != nil {
		if i := slices.IndexFunc(m.report.Findings, func(f finding.Finding) bool { return f.ID == id }); i >= 0 {
			record.Finding = m.report.Findings[i]
		}
	}
	return record, found
}

// Closed lists the closed findings, the latest first.
func (m *Monitor) Closed() []history.Entry {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	_, closed := m.store.Entries()
	return closed
}

// backlog is how many updates a subscriber may be behind.
const backlog = 64

// Subscribe gives the updates until cancel is called, beginning with the present status.
// The channel of a subscriber that falls behind is closed.
func (m *Monitor) Subscribe() (_ <-chan Update, cancel func()) {
	updates := make(chan Update, backlog)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	updates <- Update{Status: m.status}
	m.subscribers[updates] = true
	return updates, func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		delete(m.subscribers, updates)
	}
}

// publishIfChanged sends the changes and the status to the subscribers, unless only the time has changed.
func (m *Monitor) publishIfChanged(before Status, changes []Change) {
	after := m.status
	sameStatus := after.Ready == before.Ready && after.Why == before.Why && after.HistoryError == before.HistoryError
	if len(changes) > 0 || !sameStatus {
		m.publish(changes)
	}
}

func (m *Monitor) publish(changes []Change) {
	for updates := range m.subscribers {
		select {
		case updates <- Update{changes, m.status}:
		default:
			close(updates)
			delete(m.subscribers, updates)
		}
	}
}

// setStale takes the reason why the report may be out of date, which is empty if it is not.
func (m *Monitor) setStale(why string) {
	if why == "" {
		m.status.StaleSince = time.Time{}
	} else if !m.status.Stale {
		m.status.StaleSince = now()
	}
	m.status.Stale = why != ""
	m.status.Why = why
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
