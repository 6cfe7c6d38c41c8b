package history

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Prune forgets what is out of bounds. Events that are needed have no age limit, and are the last to go when there are too many.
func (s *Store) Prune(now time.Time, needed func(*corev1.Event) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, closed := s.entries()
	size := 0
	for i, entry := range closed {
		if size += len(s.records[entry.ID].encoded); i >= maxClosed || size > maxClosedBytes || now.Sub(entry.Closed) > s.retention {
			delete(s.records, entry.ID)
			s.unsavedRecords[entry.ID] = true
		}
	}

	type candidate struct {
		key  string
		last time.Time
		need int
	}
	var kept []candidate
	forget := func(key string) {
		delete(s.events, key)
		s.unsavedEvents[key] = true
	}
	for key, e := range s.events {
		switch last := snapshot.Reconcile(e).Last; {
		case needed(e):
			kept = append(kept, candidate{key, last, 1})
		case now.Sub(last) <= eventLife:
			kept = append(kept, candidate{key, last, 0})
		default:
			forget(key)
		}
	}
	if len(kept) > maxEvents {
		slices.SortFunc(kept, func(a, b candidate) int {
			return cmp.Or(b.need-a.need, b.last.Compare(a.last), cmp.Compare(a.key, b.key))
		})
		for _, c := range kept[maxEvents:] {
			forget(c.key)
		}
	}
}
