package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/whystuck/whystuck/internal/kube/limit"
)

// Recognises is true of a file that begins as an audit log or an export of one does.
func Recognises(head []byte) bool {
	head = bytes.TrimSpace(head[:min(len(head), 16<<10)])
	isOrdinaryEvent := bytes.Contains(head, []byte(`"involvedObject"`)) && !hasRequestURI(head)
	if len(head) == 0 || isOrdinaryEvent {
		return false
	}
	// gcloud prints YAML.
	if bytes.HasPrefix(head, []byte("---\n")) || bytes.HasPrefix(head, []byte("insertId:")) {
		return bytes.Contains(head, []byte("\nprotoPayload:"))
	}
	first, _, _ := bytes.Cut(head, []byte("\n"))
	if isIndented := len(bytes.TrimSpace(first)) <= 2; isIndented {
		first = head
	}
	return isJSON(head) && Mentions(first)
}

func isJSON(text []byte) bool { return text[0] == '{' || text[0] == '[' }

// The most that one entry, or one export that is a single JSON value, may have.
const (
	maxEntry  = 256 << 20
	maxValues = 5_000_000
)

var errLarge = fmt.Errorf("an entry is larger than %d MiB", maxEntry>>20)

// Read adds a file's entries. It streams one that has an entry a line.
func (l *Log) Read(ctx context.Context, name string, r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxEntry)
	f := &fileReader{log: l, name: name}
	for f.err == nil && lines.Scan() && ctx.Err() == nil {
		f.addLine(bytes.TrimRight(lines.Bytes(), "\r"))
	}
	if f.err == nil {
		f.finish()
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return errLarge
	case f.err != nil:
		return f.err
	case f.lost > 0:
		return errors.Join(lines.Err(), fmt.Errorf("%d of its entries cannot be read", f.lost))
	}
	return lines.Err()
}

// fileReader gathers the lines of a file into values.
type fileReader struct {
	log  *Log
	name string
	// pending is the value so far, which begins at line start.
	pending     []byte
	line, start int
	// lastSkipped is the last entry that is not about a pod. Only its time matters.
	lastSkipped []byte
	// lost counts the entries that could not be read.
	lost int
	err  error
}

func (f *fileReader) addLine(line []byte) {
	f.line++
	if string(line) == "---" {
		f.flush()
		return
	}
	beginsEntry := len(line) > 2 && line[0] == '{' && !bytes.HasPrefix(f.pending, []byte("["))
	if beginsEntry {
		f.flush()
		isWhole := line[len(line)-1] == '}' && len(line) < maxValues
		if isWhole && !bytes.Contains(line, []byte("/pods/")) {
			f.lastSkipped = append(f.lastSkipped[:0], line...)
			return
		}
	} else if len(f.pending) > maxEntry {
		f.err = errLarge
		return
	}
	if f.pending == nil {
		f.start = f.line
	}
	f.pending = append(append(f.pending, line...), '\n')
	if string(line) == "}" || string(line) == "]" {
		f.flush()
	}
}

// flush reads the pending value.
func (f *fileReader) flush() {
	value := f.pending
	f.pending = nil
	if len(bytes.TrimSpace(value)) == 0 {
		return
	}
	if !isJSON(bytes.TrimSpace(value)) {
		converted, err := limit.YAMLToJSON(value)
		if err != nil {
			if Mentions(value) {
				f.lost++
			}
			return
		}
		value = converted
	}
	if bytes.Count(value, []byte(",")) > maxValues {
		f.err = fmt.Errorf("an entry has more than %d values", maxValues)
		return
	}
	taken := f.log.Take(value, fmt.Sprintf("%s:%d", f.name, f.start))
	if !taken && (value[0] == '{' || Mentions(value)) {
		f.lost++
	}
}

func (f *fileReader) finish() {
	// A log that is still being written may end in half a line.
	isHalf := errors.Is(json.NewDecoder(bytes.NewReader(bytes.TrimSpace(f.pending))).Decode(new(struct{})), io.ErrUnexpectedEOF)
	hasEntries := len(f.log.requests) > 0 || !f.log.Newest.IsZero() || f.lastSkipped != nil
	if !isHalf || !hasEntries {
		f.flush()
	}
	f.log.Take(f.lastSkipped, f.name)
}
