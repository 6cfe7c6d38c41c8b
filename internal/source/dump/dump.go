// Package dump reads API objects as kubectl and the bundle tools write them:
// JSON or YAML, single, listed, concatenated or in several documents. It
// streams, so a dump may be far larger than memory.
package dump

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/limit"
	"github.com/whystuck/whystuck/internal/source/lean"
)

// MaxObjectSize is the most that one object may take.
const MaxObjectSize = limit.ObjectSize

// FewPieces is how many objects are decoded in full, so that any fault in one shows. After those, healthy pods take the quick way.
const FewPieces = 500

// ErrCutShort is a dump that ends in the middle.
var ErrCutShort = errors.New("it is cut short")

// Reader adds the objects of any number of files to a snapshot. Call Finish after the last.
type Reader struct {
	builder *snapshot.Builder
	lists   lists
	pods    lean.Decoder
	pieces  int
}

// NewReader returns a reader that fills the builder.
func NewReader(builder *snapshot.Builder) *Reader {
	return &Reader{builder: builder, pods: lean.Decoder{Default: func(pod *corev1.Pod) { scheme().Default(pod) }}}
}

// File says what is known about a file from its name and place.
type File struct {
	Name string
	// Namespace is the one that its place in a bundle stands for.
	Namespace string
	// Resource is what its place in a bundle says that it lists, or nil. Some collectors write no kinds.
	Resource *snapshot.Resource
	// Named is true if the user gave this very file.
	Named bool
	// LinesBefore counts the lines of the file that come before the dump.
	LinesBefore int
}

// Result is what reading a file came to.
type Result struct {
	// Count is how many objects and lists it has.
	Count int
	// Unfinished is true if it breaks off, or reading stopped at a limit.
	Unfinished bool
	// Undecodable is true if its first fault is an object with a field of the wrong form.
	Undecodable bool
	// Rest is the text that follows the dump, from line RestLine of the file. It is nil if there is none.
	Rest     io.Reader
	RestLine int
}

// piece is one object in the file, or the end of a list.
type piece struct {
	text []byte
	// buffer, if set, holds the text, and may go back to buffers once nothing refers to that.
	buffer *[]byte
	yaml   bool
	line   int
	// item is true of an element of a list, and envelope of what is left of a list without its elements.
	item, envelope bool
	// listKind is the list's kind, if that came before the element.
	listKind, listVersion string
	log                   *snapshot.Log
	// pods, if set, is tried first.
	pods *lean.Decoder
}

// buffers spares the collector the text of healthy pods, which is most of a large dump.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// decoded is what a piece holds.
type decoded struct {
	piece
	objects []Decoded
	list    *envelope
	err     error
}

// Read adds a file's objects. What it cannot read it records as damage, and goes on where it can.
func (r *Reader) Read(ctx context.Context, file File, in *bufio.Reader) (Result, error) {
	state := r.read(ctx, file, in)
	result := Result{Count: state.objects + state.listsEnded, Unfinished: state.unfinished, Undecodable: state.undecodable}
	if text := state.trailing; text != nil {
		result.Rest = io.MultiReader(strings.NewReader(text.first+"\n"), in)
		result.RestLine = file.LinesBefore + text.line
	}
	return result, ctx.Err()
}

func (r *Reader) read(ctx context.Context, file File, in *bufio.Reader) *fileState {
	head, _ := in.Peek(4096)
	split := splitYAML
	if jsonStart.Match(head) {
		split = splitJSON
	}
	state := &fileState{Reader: r, File: file}
	err := inOrder(ctx, func(emit func(piece) error) error {
		return split(in, func(p piece) error {
			r.pieces++
			if r.pieces > FewPieces {
				p.pods = &r.pods
			}
			return emit(p)
		})
	}, state.take)
	if ctx.Err() == nil {
		state.finish(err)
	}
	return state
}

// inOrder decodes the pieces on all processors and hands them on in their order.
func inOrder(ctx context.Context, split func(func(piece) error) error, take func(decoded)) error {
	const batchSize = 256 << 10
	queue := make(chan chan []decoded, 2*runtime.GOMAXPROCS(0))
	var taker sync.WaitGroup
	taker.Go(func() {
		for result := range queue {
			for _, d := range <-result {
				take(d)
			}
		}
	})
	var batch []piece
	size := 0
	flush := func() {
		pieces, result := batch, make(chan []decoded, 1)
		batch, size = nil, 0
		queue <- result
		go func() {
			all := make([]decoded, len(pieces))
			for i, p := range pieces {
				all[i] = decodePiece(p)
			}
			result <- all
		}()
	}
	err := split(func(p piece) error {
		batch = append(batch, p)
		size += len(p.text)
		if size >= batchSize {
			flush()
		}
		return ctx.Err()
	})
	flush()
	close(queue)
	taker.Wait()
	return err
}

type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

// trailingText ends the splitting where a whole dump is followed by something else, such as a prompt.
type trailingText struct {
	line  int
	first string
}

func (t *trailingText) Error() string { return fmt.Sprintf("line %d is not part of the dump", t.line) }

// Finish draws the conclusions that need all the files.
func (r *Reader) Finish() { r.lists.widen(r.builder) }
