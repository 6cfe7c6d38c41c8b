package history

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Prune deletes what exceeds the limits. Events that are needed have no age limit, and are the last to go when there are too many.
func (s *Store) Prune(now time.Time, needed func(*corev1.Event) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.pruneRecords(now)
	s.pruneEvents(now, needed)
}

func (s *Store) pruneRecords(now time.Time) {
	_, closed := s.entries()
	size := 0
	for i, entry := range closed {
		size += len(s.records[entry.ID].encoded)
		overLimit := i >= maxClosed || size > maxClosedBytes
		if overLimit || now.Sub(entry.Closed) > s.retention {
			delete(s.records, entry.ID)
			s.unsavedRecords[entry.ID] = true
		}
	}
}

func (s *Store) pruneEvents(now time.Time, isNeeded func(*corev1.Event) bool) {
	type candidate struct {
		key  string
		last time.Time
	}
	var needed, recent []candidate
	for key, e := range s.events {
		c := candidate{key, snapshot.Reconcile(e).Last}
		switch {
		case isNeeded(e):
			needed = append(needed, c)
		case now.Sub(c.last) <= eventLife:
			recent = append(recent, c)
		default:
			s.deleteEvent(key)
		}
	}
	if len(needed)+len(recent) <= maxEvents {
		return
	}
	newestFirst := func(a, b candidate) int { return cmp.Or(b.last.Compare(a.last), cmp.Compare(a.key, b.key)) }
	slices.SortFunc(needed, newestFirst)
	slices.SortFunc(recent, newestFirst)
	for _, c := range slices.Concat(needed, recent)[maxEvents:] {
		s.deleteEvent(c.key)
	}
}

func (s *Store) deleteEvent(key string) {
	delete(s.events, key)
	s.unsavedEvents[key] = true
}
