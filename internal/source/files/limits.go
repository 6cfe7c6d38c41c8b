package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/metrics"
	"time"
)

const (
	// Archives may unpack to freeExpansion bytes, and to maxExpansion more for each of their own.
	// A dump of many replicas shrinks a hundredfold, and is counted twice if it lies in a tar.gz.
	freeExpansion = 128 << 20
	maxExpansion  = 500
	// maxMemory is several times what the largest cluster that Kubernetes supports takes.
	maxMemory = 4 << 30
)

// limits end a load that has gone past a limit on all its files together.
type limits struct {
	cancel                   context.CancelCauseFunc
	packedSize, unpackedSize int64
	members                  int
}

// loadError is why a load was ended, as opposed to cancelled by its caller.
type loadError struct{ error }

// abort ends the load.
func (l *limits) abort(format string, args ...any) { l.cancel(loadError{fmt.Errorf(format, args...)}) }

// stopped returns why the load has ended early, or nil.
func (l *loader) stopped() error {
	if aborted, ok := errors.AsType[loadError](context.Cause(l.ctx)); ok {
		return aborted
	}
	return l.ctx.Err()
}

// member counts one member of an archive, and is false if there is no going on.
func (l *loader) member(archive entry) bool {
	l.members++
	if l.members > maxMembers {
		l.abort("%s: it holds more than %d files; unpack those that matter", archive.name, maxMembers)
	}
	return l.ctx.Err() == nil
}

// metered is a file whose bytes are counted, and that ends with the load.
type metered struct {
	*loader
	file entry
	in   io.Reader
}

func (l *loader) reading(e entry, in io.Reader) io.Reader { return metered{l, e, in} }

func (m metered) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.in.Read(p)
	if m.file.depth == 0 {
		m.packedSize += int64(n)
		return n, err
	}
	m.unpackedSize += int64(n)
	if m.unpackedSize > freeExpansion+maxExpansion*m.packedSize {
		m.abort("%s: it unpacks to more than %d times its size; if that is expected, unpack it first", m.file.name, maxExpansion)
	}
	return n, err
}

// watchMemory ends a load once the heap has grown by more than the limit.
func (l *loader) watchMemory(limit uint64) {
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	most := live() + limit
	go func() {
		for live() <= most {
			select {
			case <-l.ctx.Done():
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
		l.abort("the input takes more than %d MiB of memory; give fewer files or namespaces at a time", limit>>20)
	}()
}
