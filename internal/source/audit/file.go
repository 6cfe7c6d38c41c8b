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
	first, _, _ := bytes.Cut(head, []byte("\n"))
	switch {
	case len(head) == 0, bytes.Contains(head, []byte(`"involvedObject"`)) && !bytes.Contains(head, []byte("equestU")):
		return false
	case bytes.HasPrefix(head, []byte("---\n")), bytes.HasPrefix(head, []byte("insertId:")):
		return bytes.Contains(head, []byte("\nprotoPayload:"))
	case len(bytes.TrimSpace(first)) <= 2:
		return (head[0] == '{' || head[0] == '[') && Mentions(head)
	}
	return (head[0] == '{' || head[0] == '[') && Mentions(first)
}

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
	var pending, latest []byte
	var refusal error
	number, start, lost := 0, 0, 0
	flush := func() {
		if len(bytes.TrimSpace(pending)) == 0 {
			return
		}
		var err error
		if first := bytes.TrimSpace(pending)[0]; first != '{' && first != '[' {
			mentioned := Mentions(pending)
			if pending, err = limit.YAMLToJSON(pending); err != nil && mentioned {
				lost++
			}
		}
		if bytes.Count(pending, []byte(",")) > maxValues {
			refusal = fmt.Errorf("an entry has more than %d values", maxValues)
		} else if !l.Take(pending, fmt.Sprintf("%s:%d", name, start)) && len(pending) > 0 && (Mentions(pending) || pending[0] == '{') {
			lost++
		}
		pending = nil
	}
	for lines.Scan() && ctx.Err() == nil && refusal == nil {
		line := bytes.TrimRight(lines.Bytes(), "\r")
		number++
		switch {
		case string(line) == "---":
			flush()
			continue
		case len(line) > 2 && line[0] == '{' && !bytes.HasPrefix(pending, []byte("[")):
			// Most entries are about other things, and only the last one's time matters.
			if flush(); !bytes.Contains(line, []byte("/pods/")) && line[len(line)-1] == '}' && len(line) < maxValues {
				latest = append(latest[:0], line...)
				continue
			}
		case len(pending) > maxEntry:
			return errLarge
		}
		if pending == nil {
			start = number
		}
		if pending = append(append(pending, line...), '\n'); string(line) == "}" || string(line) == "]" {
			flush()
		}
	}
	// A log that is still being written may end in half a line.
	whole, half := lost, errors.Is(json.NewDecoder(bytes.NewReader(bytes.TrimSpace(pending))).Decode(new(struct{})), io.ErrUnexpectedEOF)
	if flush(); half && (len(l.requests) > 0 || !l.Newest.IsZero() || latest != nil) {
		lost = whole
	}
	switch l.Take(latest, name); {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return errLarge
	case refusal != nil:
		return refusal
	case lost > 0:
		return errors.Join(lines.Err(), fmt.Errorf("%d of its entries cannot be read", lost))
	}
	return lines.Err()
}
