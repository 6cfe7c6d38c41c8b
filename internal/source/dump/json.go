package dump

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// maxDepth is far beyond what the schema of any custom resource needs.
const maxDepth = 1000

// jsonSplitter finds the objects in a stream of JSON values, and in their lists
// of items, without parsing them. It drops the indentation, which is most of a dump.
type jsonSplitter struct {
	in   *bufio.Reader
	emit func(piece) error
	line int
	// outer is the top-level value without its items, and item the element being read.
	outer, item           []byte
	outerLine, itemLine   int
	depth, itemDepth      int
	quoted, escaped       bool
	listed                bool
	listKind, listVersion string
}

func splitJSON(in *bufio.Reader, emit func(piece) error) error {
	s := &jsonSplitter{in: in, emit: emit, line: 1}
	for {
		if err := s.skipToValue(); err != nil {
			return ignoreEOF(err)
		}
		if err := s.value(); err != nil {
			return err
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// skipToValue passes over white space, and the logs that `kubectl cluster-info dump` puts between its lists.
func (s *jsonSplitter) skipToValue() error {
	for {
		next, err := s.in.Peek(1)
		if err != nil {
			return err
		}
		switch next[0] {
		case '{', '[':
			return nil
		case '\n':
			s.line++
			fallthrough
		case ' ', '\t', '\r':
			_, _ = s.in.Discard(1)
			continue
		}
		text, err := readLine(s.in)
		if err != nil && len(text) == 0 {
			return err
		}
		s.line++
		first := string(text)
		switch log, lines, err := readLog(text, s.in); {
		case err != nil:
			return err
		case log != nil:
			s.line += lines
			if err := s.emit(piece{log: log}); err != nil {
				return err
			}
		case !bytes.HasPrefix(text, []byte("Cluster info dumped to")):
			return &trailingText{s.line - 1, first}
		}
	}
}

// value reads one top-level value.
func (s *jsonSplitter) value() error {
	s.outer = nil
	s.outerLine = s.line
	s.listed = false
	s.listKind, s.listVersion = "", ""
	for {
		if _, err := s.in.Peek(1); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return &lineError{s.line, ErrCutShort}
		} else if err != nil {
			return err
		}
		chunk, _ := s.in.Peek(s.in.Buffered())
		used, done, err := s.scan(chunk)
		_, _ = s.in.Discard(used)
		switch {
		case err != nil:
			return err
		case done:
			return s.emit(piece{text: s.outer, line: s.outerLine, envelope: s.listed})
		case len(s.outer) > MaxObjectSize || len(s.item) > MaxObjectSize:
			return &lineError{s.line, fmt.Errorf("an object is larger than %d MiB", MaxObjectSize>>20)}
		}
	}
}

func (s *jsonSplitter) out() *[]byte {
	if s.itemDepth > 0 && s.depth >= s.itemDepth {
		return &s.item
	}
	return &s.outer
}

func (s *jsonSplitter) scan(chunk []byte) (used int, done bool, err error) {
	// What lies between start and i is kept, and copied in one go.
	start, i := 0, 0
	keep := func() {
		out := s.out()
		*out = append(*out, chunk[start:i]...)
		start = i
	}
	for i < len(chunk) {
		if s.quoted {
			i += s.stringEnd(chunk[i:])
			continue
		}
		switch c := chunk[i]; {
		case c == '"':
			s.quoted = true
		case c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'):
			keep()
			if c == '\n' {
				s.line++
			}
			i = skipSpaces(chunk, i+1)
			start = i
			continue
		case c == '{' || c == '[':
			keep()
			start, err = i+1, s.open(c)
		case c == '}' || c == ']':
			keep()
			start, err = i+1, s.close(c)
			done = s.depth == 0
		}
		i++
		if done || err != nil {
			return i, done, err
		}
	}
	keep()
	return len(chunk), false, nil
}

// skipSpaces returns the position of the first byte from i on that is no space. It takes long indentation eight bytes at a time.
func skipSpaces(chunk []byte, i int) int {
	const eightSpaces = 0x2020202020202020
	for i+8 <= len(chunk) && binary.LittleEndian.Uint64(chunk[i:]) == eightSpaces {
		i += 8
	}
	for i < len(chunk) && chunk[i] == ' ' {
		i++
	}
	return i
}

// stringEnd returns how much of the text belongs to the string being read.
func (s *jsonSplitter) stringEnd(text []byte) int {
	for i := 0; i < len(text); i++ {
		if s.escaped {
			s.escaped = false
			continue
		}
		for i < len(text) && text[i] != '"' && text[i] != '\\' {
			i++
		}
		if i < len(text) && text[i] == '"' {
			s.quoted = false
			return i + 1
		}
		s.escaped = i < len(text)
	}
	return len(text)
}

var (
	kindField    = regexp.MustCompile(`[{,]"kind":"(\w+)"`)
	versionField = regexp.MustCompile(`[{,]"apiVersion":"([^"]+)"`)
)

func (s *jsonSplitter) open(c byte) error {
	if s.depth == s.itemDepth && s.itemDepth > 0 {
		s.item, s.itemLine = s.item[:0], s.line
	}
	out := s.out()
	afterItemsKey := s.depth == 1 && bytes.HasSuffix(s.outer, []byte(`"items":`))
	begins := c == '[' && (s.depth == 0 || afterItemsKey)
	*out = append(*out, c)
	s.depth++
	if s.depth > maxDepth {
		return &lineError{s.line, fmt.Errorf("it nests deeper than %d levels", maxDepth)}
	}
	if begins {
		s.itemDepth, s.listed = s.depth, true
		if m := kindField.FindSubmatch(s.outer); m != nil {
			s.listKind = string(m[1])
		}
		if m := versionField.FindSubmatch(s.outer); m != nil {
			s.listVersion = string(m[1])
		}
	}
	return nil
}

func (s *jsonSplitter) close(c byte) error {
	if s.depth == s.itemDepth {
		s.itemDepth, s.item = 0, nil
	}
	out := s.out()
	*out = append(*out, c)
	s.depth--
	if s.itemDepth == 0 || s.depth != s.itemDepth {
		return nil
	}
	buffer := buffers.Get().(*[]byte)
	*buffer = append((*buffer)[:0], s.item...)
	s.item = s.item[:0]
	return s.emit(piece{text: *buffer, buffer: buffer, line: s.itemLine, item: true, listKind: s.listKind, listVersion: s.listVersion})
}

// readLine returns the next line without its ending. The result is valid until the next read.
func readLine(in *bufio.Reader) ([]byte, error) {
	text, err := in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		long := bytes.Clone(text)
		for errors.Is(err, bufio.ErrBufferFull) {
			text, err = in.ReadSlice('\n')
			if len(long) > MaxObjectSize {
				return nil, fmt.Errorf("a line is longer than %d MiB", MaxObjectSize>>20)
			}
			long = append(long, text...)
		}
		text = long
	}
	return bytes.TrimRight(text, "\r\n"), err
}

var logStart = regexp.MustCompile(`^==== START logs for (?:container (\S+) of pod )?([^/\s]+)/(\S+) ====`)

// readLog reads a log that `kubectl cluster-info dump` has framed, if first is the top of such a frame.
func readLog(first []byte, in *bufio.Reader) (log *snapshot.Log, lines int, err error) {
	m := logStart.FindSubmatch(first)
	if m == nil {
		return nil, 0, nil
	}
	log = &snapshot.Log{Container: string(m[1]), Namespace: string(m[2]), Pod: string(m[3])}
	for {
		text, err := readLine(in)
		lines++
		last, _, ended := strings.Cut(string(text), "==== END logs for ")
		if !strings.HasPrefix(last, "Request log error: ") {
			log.Append(last)
		}
		if ended {
			return log, lines, ignoreEOF(err)
		} else if errors.Is(err, io.EOF) {
			return log, lines, io.ErrUnexpectedEOF
		} else if err != nil {
			return log, lines, err
		}
	}
}
