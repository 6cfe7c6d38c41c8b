package files

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/audit"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/source/paste"
	"github.com/whystuck/whystuck/internal/source/saved"
)

const (
	// maxText is the most pasted text that is read, from one file or from all those of folders and archives.
	maxText = 64 << 20
	// maxLines is the most lines that one such text may have.
	maxLines = 1_000_000
	// maxHandEdited is the size up to which a file that begins like a dump may have been edited or pasted by hand.
	maxHandEdited = 2 << 20
)

var (
	listStart = regexp.MustCompile(`apiVersion"?: ?"?v1"?,?\s+"?items"?:`)
	listEnd   = regexp.MustCompile(`kind"?: ?"?\w*List\b`)
	// The API server and cluster-info dump put a list's kind first, so that only its last brace marks its end.
	typedStart = regexp.MustCompile(`(?m)^\{\s+"kind": "\w*List",`)
	typedEnd   = regexp.MustCompile(`(?m)^\}|\]\s*\}\s*\z`)
)

// text is a file for the paste reader.
type text struct {
	entry
	content string
}

// content hands a plain file to the reader for its form.
func (l *loader) content(e entry, in *bufio.Reader) error {
	head, err := io.ReadAll(io.LimitReader(in, maxHandEdited))
	isSmall := err == nil && len(head) < maxHandEdited
	if isSmall {
		head = withoutStrayLines(head)
	} else {
		head = l.readTextAboveDump(e, head)
	}
	var tail io.Reader = in
	if err != nil {
		tail = failing{err}
	}
	all := io.MultiReader(bytes.NewReader(head), tail)

	isBinary := bytes.IndexByte(head[:min(len(head), bufferSize)], 0) >= 0
	switch {
	case err == nil && len(bytes.TrimSpace(head)) == 0:
		l.skip(e, "it is empty")
	case isBinary && e.named:
		l.builder.Damaged(e.name, "it is a binary file")
	case isBinary:
		l.skip(e, "it is a binary file")
	case !e.named && noElements.Match(head):
	case saved.Recognises(head):
		l.readSaved(e, all)
	case audit.Recognises(head) && (!isSmall || dump.Pure(head)):
		l.audit(e, all)
	case !dump.Recognises(head), isSmall && !l.isUneditedDump(e, head):
		l.text(e, all)
	case e.isExpected() || mayHoldObjects(head):
		return l.dump(e, all)
	}
	return l.ctx.Err()
}

// readTextAboveDump reads what precedes the dump in a large file, and returns the head with those lines blank.
func (l *loader) readTextAboveDump(e entry, head []byte) []byte {
	start := dumpStart(head)
	if start == 0 {
		return head
	}
	l.text(entry{name: e.name}, bytes.NewReader(head[:start]))
	newline := []byte("\n")
	return append(bytes.Repeat(newline, bytes.Count(head[:start], newline)), head[start:]...)
}

// mayHoldObjects tells a dump from the other JSON and YAML in a folder.
func mayHoldObjects(head []byte) bool {
	return bytes.Contains(head, []byte("metadata")) || bytes.Contains(head, []byte("apiVersion")) || bytes.HasPrefix(head, []byte("===="))
}

func (l *loader) audit(e entry, in io.Reader) {
	if err := l.pastes.Audit.Read(l.ctx, e.name, in); err != nil {
		l.builder.Damaged(e.name, reason(err))
	}
	l.recognised++
	l.trace(paste.Span{File: e.name, As: "an audit log"})
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

func (l *loader) skip(e entry, why string) {
	if e.isNamedLikeDump() {
		l.builder.Damaged(e.name, why)
	} else if e.named {
		l.builder.Unreadable(e.name, why)
	}
}

// isUneditedDump is false of a small file that begins like a dump and has other text in it, or is only a fragment.
func (l *loader) isUneditedDump(e entry, content []byte) bool {
	if !dump.Pure(content) {
		return false
	}
	scratch := snapshot.NewBuilder()
	result, _ := dump.NewReader(scratch).Read(l.ctx, dump.File{Resource: resourceOf(e.path)}, bufio.NewReader(bytes.NewReader(content)))
	if result.Count > 0 {
		return true
	}
	// What breaks off or is past a limit must stay an error, however much of it could be made out.
	if result.Unfinished {
		return true
	}
	_, recognised := new(paste.Reader).Read(l.ctx, "", string(content))
	// As text, a whole list that some tool has mangled gives only a part of what it holds.
	if recognised && result.Undecodable && listEnd.Match(content) {
		fault := scratch.Build().Unreadable[0]
		l.builder.Damaged(e.name+fault.What, fault.Why)
	}
	return !recognised
}

func (l *loader) dump(e entry, in io.Reader) error {
	file := dump.File{Name: e.name, Namespace: namespaceOf(e.path), Resource: resourceOf(e.path), Named: e.named}
	result, err := l.dumps.Read(l.ctx, file, bufio.NewReaderSize(in, bufferSize))
	if result.Count > 0 {
		l.recognised++
		l.dumped = e.name
		l.trace(paste.Span{File: e.name, As: "API objects"})
	} else if !l.builder.IsDamaged() {
		l.skip(e, "it holds no Kubernetes objects")
	}
	if err != nil || result.Rest == nil {
		return err
	}
	rest := entry{name: fmt.Sprintf("%s (from line %d)", e.name, result.RestLine), depth: e.depth}
	return l.content(rest, bufio.NewReaderSize(result.Rest, bufferSize))
}

// dumpInText reads a block of a pasted text as the dump that it is. It is false if the block is not a whole dump.
func (l *loader) dumpInText(name string, line int, block []byte) bool {
	if !dump.IsWhole(l.ctx, block) {
		return false
	}
	l.dumped = name
	_, err := l.dumps.Read(l.ctx, dump.File{Name: name, Named: true, LinesBefore: line - 1}, bufio.NewReader(bytes.NewReader(block)))
	return err == nil
}

func (l *loader) trace(spans ...paste.Span) {
	for _, span := range spans {
		if l.Trace != nil {
			l.Trace(span)
		}
	}
}

func (l *loader) text(e entry, in io.Reader) {
	wanted := e.isExpected()
	if !wanted && (l.dumps.Bundle() || l.deferredSize > maxText) {
		return
	}
	content, err := io.ReadAll(io.LimitReader(in, maxText+1))
	switch {
	case err != nil:
		l.builder.Damaged(e.name, reason(err))
	case len(content) > maxText && wanted:
		l.builder.Damaged(e.name, fmt.Sprintf("it is not JSON or YAML, and is larger than the limit of %d MiB for text", maxText>>20))
	case wanted:
		l.paste(text{e, string(content)})
	default:
		l.deferred = append(l.deferred, text{e, string(content)})
		l.deferredSize += len(content)
	}
}

func (l *loader) paste(t text) {
	// Lines may also be ended by a carriage return alone, or by an escape or markup.
	count := func(ending string) int { return strings.Count(t.content, ending) }
	if max(count("\n"), count("\r"))+count(`\n`)+count("<br") > maxLines {
		l.builder.Damaged(t.name, fmt.Sprintf("it is not JSON or YAML, and is longer than the limit of %d lines for text", maxLines))
		return
	}
	spans, recognised := l.pastes.Read(l.ctx, t.name, t.content)
	if hasUnfinishedList(t.content) {
		l.builder.Damaged(t.name, dump.ErrCutShort.Error())
	}
	l.trace(spans...)
	if recognised {
		l.recognised++
	} else if !l.pastes.HasLog(t.name) {
		l.skip(t.entry, "nothing in it is output of kubectl or of a cluster's components")
	}
}

// hasUnfinishedList is true if more lists begin than end. kubectl prints a list's kind after its items.
func hasUnfinishedList(content string) bool {
	if !strings.Contains(content, "items") {
		return false
	}
	count := func(mark *regexp.Regexp) int { return len(mark.FindAllStringIndex(content, -1)) }
	return count(listStart) > count(listEnd) || count(typedStart) > count(typedEnd)
}

func (l *loader) readDeferred() {
	switch {
	case l.dumps.Bundle():
	case l.deferredSize > maxText:
		last := l.deferred[len(l.deferred)-1]
		l.builder.Damaged(last.name, fmt.Sprintf("it and the files before it are larger than the limit of %d MiB for text", maxText>>20))
	default:
		for _, t := range l.deferred {
			l.paste(t)
		}
	}
}
