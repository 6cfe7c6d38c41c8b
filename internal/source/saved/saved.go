// Package saved is the file that `whystuck snapshot` writes: a header, the snapshot's
// records and a count of them, each a line of JSON. docs/snapshots.md describes it.
package saved

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"time"

	kjson "sigs.k8s.io/json"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/limit"
	"github.com/whystuck/whystuck/internal/source/dump"
)

// Version is that of the format. It goes up when an older release would misread a file.
const Version = 1

// Header is the first line.
type Header struct {
	Version int `json:"whystuckSnapshot"`
	// By is the release that wrote the file.
	By    string         `json:"by"`
	Taken time.Time      `json:"taken"`
	Scope snapshot.Scope `json:"scope"`
}

// line is any of the others.
type line struct {
	snapshot.Record
	// End is only in the last, and counts those before it, the header aside.
	End *int `json:"end,omitempty"`
}

// Write writes a snapshot that was taken for that scope, packed with gzip.
func Write(ctx context.Context, w io.Writer, s *snapshot.Snapshot, scope snapshot.Scope, by string) error {
	packed := gzip.NewWriter(w)
	encoder, count := json.NewEncoder(packed), 0
	if err := encoder.Encode(Header{Version: Version, By: by, Taken: s.Taken, Scope: scope}); err != nil {
		return err
	}
	err := s.Records(func(r snapshot.Record) error {
		count++
		return errors.Join(ctx.Err(), encoder.Encode(line{Record: r}))
	})
	if err == nil {
		err = encoder.Encode(line{End: &count})
	}
	if err != nil {
		return err
	}
	return packed.Close()
}

var start = regexp.MustCompile(`\A(?:[^{]{0,500}\n)?[\s\[]*\{[^\[]{0,1000}"whystuckSnapshot"\s*:`)

// Recognises is true of a file that, once unpacked, begins as a snapshot does, or as one that was edited: as text, that would give less.
func Recognises(head []byte) bool { return start.Match(head[:min(len(head), 2048)]) }

// Read reads an unpacked file. Unlike a dump, it is of no use unless it is whole: its lists are vouched for before they begin.
func Read(ctx context.Context, r io.Reader) (*snapshot.Snapshot, error) {
	in := values{rest: &io.LimitedReader{R: r}}
	in.decoder = json.NewDecoder(in.rest)
	header, err := in.header()
	if err != nil {
		return nil, err
	}
	builder := snapshot.NewBuilder()
	builder.TakenAt(header.Taken)
	for count := 0; ctx.Err() == nil; count++ {
		var l line
		err := in.next(&l)
		if err == nil && l.End == nil {
			err = builder.Restore(l.Record, decode)
		}
		switch {
		case errors.Is(err, dump.ErrCutShort):
			return nil, err
		case err != nil:
			return nil, fmt.Errorf("it is damaged at record %d: %w", count+1, err)
		case l.End == nil:
			continue
		case *l.End != count:
			return nil, fmt.Errorf("it is damaged: it has %d records, and was written with %d", count, *l.End)
		}
		if err := in.end(); err != nil {
			return nil, err
		}
		s := builder.Build()
		s.Saved = &header.Scope
		return s, nil
	}
	return nil, ctx.Err()
}

// values reads one JSON value after another, each of a bounded size.
type values struct {
	decoder *json.Decoder
	rest    *io.LimitedReader
}

func (v values) next(into any) error {
	v.rest.N = limit.ObjectSize
	switch err := v.decoder.Decode(into); {
	case err != nil && v.rest.N == 0:
		return fmt.Errorf("it is larger than %d MiB", limit.ObjectSize>>20)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return dump.ErrCutShort
	default:
		return err
	}
}

// header reads the version first, since all else may differ in another.
func (v values) header() (h Header, _ error) {
	var text json.RawMessage
	var syntax *json.SyntaxError
	if err := v.next(&text); errors.As(err, &syntax) {
		return h, fmt.Errorf("its header is damaged: %w", err)
	} else if err != nil {
		return h, err
	}
	switch err := json.Unmarshal(text, &h); {
	case h.Version > Version:
		return h, fmt.Errorf("it is a snapshot of format version %d, and this release reads up to %d; upgrade whystuck", h.Version, Version)
	case err != nil, h.Version < 1, h.Taken.IsZero():
		return h, errors.New("its header is damaged")
	}
	return h, nil
}

// end reads on to the end of the file, which is where gzip has its checksum.
func (v values) end() error {
	v.rest.N = limit.ObjectSize
	var syntax *json.SyntaxError
	switch _, err := v.decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return dump.ErrCutShort
	case err == nil, errors.As(err, &syntax):
		return errors.New("something follows its last line")
	default:
		return fmt.Errorf("it is damaged: %w", err)
	}
}

func decode(text []byte, into kube.Object) error {
	if err := limit.Values(text); err != nil {
		return err
	}
	scratch := func(defused []byte) error {
		return kjson.UnmarshalCaseSensitivePreserveInts(defused, reflect.New(reflect.TypeOf(into).Elem()).Interface())
	}
	if err := limit.Quantities(text, scratch); err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(text, into)
}
