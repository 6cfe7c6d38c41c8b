// Package history stores findings and the events behind them, within limits.
// Given a folder, it keeps them across restarts.
package history

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// Record is a finding with its timeline. Its JSON form is both that of the API and that of the file.
type Record struct {
	Finding finding.Finding `json:"finding"`
	// Opened is when it was last opened, and Closed is zero while it is open.
	Opened time.Time `json:"opened"`
	Closed time.Time `json:"closed,omitzero"`
	// Timeline has the oldest moment first. It reaches back over earlier openings.
	Timeline []Moment `json:"timeline"`
}

// Moment is one line of a timeline.
type Moment struct {
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	Text string    `json:"text"`
}

// Kind says what sort of thing happened.
type Kind string

// The kinds of moment.
const (
	Opened     Kind = "opened"
	Changed    Kind = "changed"
	Closed     Kind = "closed"
	Event      Kind = "event"
	Disruption Kind = "disruption"
)

// Entry is a record in brief.
type Entry struct {
	ID       string           `json:"id"`
	Cause    cause.Code       `json:"cause"`
	Severity finding.Severity `json:"severity"`
	Subject  finding.Ref      `json:"subject"`
	Summary  string           `json:"summary"`
	Opened   time.Time        `json:"opened"`
	Closed   time.Time        `json:"closed,omitzero"`
}

// The limits of what is kept. Open findings are always kept.
const (
	DefaultRetention = 7 * 24 * time.Hour
	maxClosed        = 2000
	maxClosedBytes   = 32 << 20
	maxEvents        = 20_000
	// eventLife is how long an event is remembered once no finding needs it: long enough to see a slow loop,
	// and too short to take one eviction a night for one.
	eventLife = 6 * time.Hour
)

// Store is safe for concurrent use. It answers from memory, and Commit writes the changes to its file.
type Store struct {
	retention time.Duration
	// file is nil if nothing is saved.
	file *file

	mutex   sync.Mutex
	records map[string]stored
	events  map[string]*corev1.Event
	// unsavedRecords and unsavedEvents are the keys that have been changed or deleted.
	unsavedRecords, unsavedEvents map[string]bool
	// cluster is nil until the file names one.
	cluster        *Cluster
	unsavedCluster bool
}

// stored keeps a record encoded, which takes a fraction of the memory and keeps callers from sharing its slices.
type stored struct {
	Entry
	encoded []byte
}

// InMemory returns a store that saves nothing. It keeps closed findings for that long.
func InMemory(retention time.Duration) *Store {
	return &Store{
		retention:      retention,
		records:        map[string]stored{},
		events:         map[string]*corev1.Event{},
		unsavedRecords: map[string]bool{},
		unsavedEvents:  map[string]bool{},
	}
}

func (r Record) entry() Entry {
	f := r.Finding
	return Entry{ID: f.ID, Cause: f.Cause, Severity: f.Severity, Subject: f.Subject, Summary: f.Summary, Opened: r.Opened, Closed: r.Closed}
}

// Put adds a record, or replaces that of the same finding.
func (s *Store) Put(r Record) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.records[r.Finding.ID] = stored{r.entry(), encoded}
	s.unsavedRecords[r.Finding.ID] = true
	return nil
}

// Get returns the record of a finding, open or closed.
func (s *Store) Get(id string) (r Record, found bool) {
	s.mutex.Lock()
	record, found := s.records[id]
	s.mutex.Unlock()
	if !found {
		return r, false
	}
	err := json.Unmarshal(record.encoded, &r)
	return r, err == nil
}

// Entries lists the open findings and then the closed ones, the latest first.
func (s *Store) Entries() (open, closed []Entry) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.entries()
}

func (s *Store) entries() (open, closed []Entry) {
	for _, record := range s.records {
		if record.Closed.IsZero() {
			open = append(open, record.Entry)
		} else {
			closed = append(closed, record.Entry)
		}
	}
	latest := func(a, b Entry) int {
		return cmp.Or(b.Closed.Compare(a.Closed), b.Opened.Compare(a.Opened), cmp.Compare(a.ID, b.ID))
	}
	slices.SortFunc(open, latest)
	slices.SortFunc(closed, latest)
	return open, closed
}

func eventKey(e *corev1.Event) string { return e.Namespace + "/" + e.Name }

// Remembers is true if the store has this state of the event.
func (s *Store) Remembers(e *corev1.Event) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	known := s.events[eventKey(e)]
	return known != nil && known.ResourceVersion == e.ResourceVersion
}

// Remember takes over an event, which nobody may change afterwards.
func (s *Store) Remember(e *corev1.Event) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.events[eventKey(e)] = e
	s.unsavedEvents[eventKey(e)] = true
}

// Events returns the remembered events, in no order. Callers must not change them.
func (s *Store) Events() []*corev1.Event {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Values(s.events))
}

// Commit saves all changes at once, or none. What could not be saved is tried again by the next call.
func (s *Store) Commit() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	changed := len(s.unsavedRecords)+len(s.unsavedEvents) > 0 || s.unsavedCluster
	if s.file != nil && changed {
		if err := s.file.save(s); err != nil {
			return err
		}
	}
	clear(s.unsavedRecords)
	clear(s.unsavedEvents)
	s.unsavedCluster = false
	return nil
}

// Close releases the file.
func (s *Store) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.db.Close()
}
