package files

import (
	"fmt"
	"io"
	"slices"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/paste"
	"github.com/whystuck/whystuck/internal/source/saved"
)

// readSaved reads a file of `whystuck snapshot`. Any fault in it ends the load.
func (l *loader) readSaved(e entry, in io.Reader) {
	if l.saved != nil {
		l.abort("%s: it is a second snapshot; give one at a time", e.name)
		return
	}
	var err error
	l.saved, err = saved.Read(l.ctx, in)
	if err != nil {
		l.abort("%w", CannotRead(e.name, err))
	}
	l.trace(paste.Span{File: e.name, As: "a snapshot"})
}

// withSaved returns the saved snapshot. Like a live cluster, it takes from other files only who evicts pods.
func (l *loader) withSaved(others *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	switch {
	case l.dumped != "":
		return nil, fmt.Errorf("%s: a dump cannot be read together with a snapshot; give one or the other", l.dumped)
	case others.Damaged:
		return nil, fmt.Errorf("cannot read %s: %s", others.Unreadable[0].What, others.Unreadable[0].Why)
	}
	evictions := Evictions(others)
	s := l.saved.With(evictions)
	s.Unreadable = slices.Concat(s.Unreadable, others.Unreadable)
	if l.recognised > 0 && len(evictions.Put) == 0 {
		const why = "beside a snapshot only evictions are read, and they have none"
		s.Unreadable = append(s.Unreadable, finding.Unchecked{What: "the other files", Why: why})
	}
	return s, nil
}

// Evictions returns the steps of evictions in audit logs and controllers' logs, to lay over other evidence.
func Evictions(s *snapshot.Snapshot) snapshot.Overlay {
	o := snapshot.Overlay{Origins: map[kube.Object]string{}}
	for _, event := range s.AllEvents("") {
		if event.Reason == message.Audit || event.Reason == message.Eviction {
			o.Put = append(o.Put, event.Object)
			o.Origins[event.Object] = s.SourceOfEvent(event)
		}
	}
	return o
}
