package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// wholeDocument is the size up to which a list is parsed in one piece, which
// lets its elements share anchors. Larger ones are parsed element by element.
const wholeDocument = 1 << 20

// yamlSplitter finds documents, and the elements of their top-level items, by indentation alone.
type yamlSplitter struct {
	emit func(piece) error
	line int
	// outer is the document without its items, and items are those not yet emitted.
	outer     []byte
	outerLine int
	items     []piece
	size      int
	// indent is that of the items' dashes, or -1 outside the items, or -2 before the first.
	indent            int
	listed, streaming bool
	keys              map[string]bool
	// afterKYAML is true once a document in KYAML has ended, until the next document begins.
	afterKYAML bool
	// kyaml is true of a document in KYAML, and inKYAMLItems between the first of its items and the last.
	kyaml, inKYAMLItems bool
}

const (
	outsideItems = -1
	beforeItems  = -2
)

func splitYAML(in *bufio.Reader, emit func(piece) error) error {
	s := &yamlSplitter{emit: emit}
	s.reset()
	for {
		text, readErr := readLine(in)
		s.line++
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return errors.Join(s.flushItems(len(s.items)-1), readErr)
		}
		if err := s.take(text, in); err != nil {
			return err
		}
		if readErr != nil {
			return s.endDocument()
		}
	}
}

// take handles one line, and if that begins a log, the rest of the log.
func (s *yamlSplitter) take(text []byte, in *bufio.Reader) error {
	log, lines, err := readLog(text, in)
	s.line += lines
	switch {
	case err != nil:
		return err
	case log != nil:
		return errors.Join(s.endDocument(), s.emit(piece{log: log}))
	case s.endsDump(text):
		return cmp.Or[error](s.endDocument(), &trailingText{s.line, string(text)})
	}
	return s.add(text)
}

func (s *yamlSplitter) reset() {
	*s = yamlSplitter{emit: s.emit, line: s.line, indent: outsideItems, keys: map[string]bool{}}
}

// endsDump is true of a line that follows a whole list and is not YAML.
func (s *yamlSplitter) endsDump(text []byte) bool {
	listEnded := s.afterKYAML || (s.listed && s.keys["kind"] && s.indent == outsideItems)
	return listEnded && len(bytes.TrimSpace(text)) > 0 && text[0] != ' ' && !outerLine.Match(text)
}

func (s *yamlSplitter) add(text []byte) error {
	beginsKYAML := s.outerLine == 0 && !s.listed && string(text) == "{"
	if s.kyaml || beginsKYAML {
		return s.addKYAML(text)
	}
	content := bytes.TrimLeft(text, " ")
	indent := len(text) - len(content)
	blank := len(content) == 0 || content[0] == '#'
	dash := bytes.HasPrefix(content, []byte("- ")) || string(content) == "-"
	if indent == 0 && !blank && !dash {
		if done, err := s.topLevelLine(text); done || err != nil {
			return err
		}
	}
	if s.outerLine == 0 && !blank {
		s.outerLine = s.line
		s.afterKYAML = false
	}
	if dash && (s.indent == beforeItems || s.indent == indent) {
		if err := s.beginItem(indent); err != nil {
			return err
		}
	}
	if s.indent >= 0 {
		return s.append(&s.items[len(s.items)-1].text, text)
	}
	return s.append(&s.outer, text)
}

// topLevelLine takes a separator or a top-level key. It is true if the line is no part of the document's text.
func (s *yamlSplitter) topLevelLine(text []byte) (done bool, _ error) {
	trimmed := string(bytes.TrimRight(text, " "))
	if trimmed == "---" || trimmed == "..." || strings.HasPrefix(trimmed, "--- ") {
		return true, s.endDocument()
	}
	// Output that was appended to a file has no separator, and shows itself by repeating a key.
	key, _, _ := strings.Cut(trimmed, ":")
	if s.keys[key] {
		if err := s.endDocument(); err != nil {
			return true, err
		}
	}
	s.keys[key] = true
	s.indent = outsideItems
	if trimmed != "items:" {
		return false, nil
	}
	s.indent = beforeItems
	s.listed = true
	return true, nil
}

func (s *yamlSplitter) beginItem(indent int) error {
	s.indent = indent
	s.streaming = s.streaming || s.size > wholeDocument
	if s.streaming {
		if err := s.flushItems(len(s.items)); err != nil {
			return err
		}
	}
	s.items = append(s.items, piece{yaml: true, item: true, line: s.line})
	return nil
}

func (s *yamlSplitter) append(out *[]byte, text []byte) error {
	*out = append(append(*out, text...), '\n')
	s.size += len(text)
	if len(*out) > MaxObjectSize {
		return &lineError{s.line, fmt.Errorf("an object is larger than %d MiB", MaxObjectSize>>20)}
	}
	return nil
}

// flushItems emits the first n items.
func (s *yamlSplitter) flushItems(n int) error {
	for _, item := range s.items[:max(n, 0)] {
		if err := s.emit(item); err != nil {
			return err
		}
	}
	s.items = nil
	return nil
}

func (s *yamlSplitter) endDocument() error {
	defer s.reset()
	if s.kyaml && !bytes.HasSuffix(bytes.TrimSpace(s.outer), []byte("}")) {
		return &lineError{s.line, ErrCutShort}
	}
	anchored := func(p piece) bool { return alias.Match(p.text) }
	if !s.streaming && slices.ContainsFunc(s.items, anchored) {
		return s.emitWhole()
	}
	if err := s.flushItems(len(s.items)); err != nil || (s.outerLine == 0 && !s.listed) {
		return err
	}
	return s.emit(piece{text: s.outer, yaml: true, line: s.outerLine, envelope: s.listed})
}

func (s *yamlSplitter) emitWhole() error {
	text := append(s.outer, "items:\n"...)
	for _, item := range s.items {
		text = append(text, item.text...)
	}
	return s.emit(piece{text: text, yaml: true, line: s.outerLine})
}

var alias = regexp.MustCompile(`(?m)[:-] \*[\w-]+$`)
