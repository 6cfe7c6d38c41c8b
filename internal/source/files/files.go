// Package files turns files, folders, archives and standard input into a
// snapshot. It only reads: nothing in an archive ever touches the disk.
package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/source/paste"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Options are the parts of the surroundings that loading may use.
type Options struct {
	Stdin io.Reader
	// Progress, if set, is told what is being read.
	Progress func(what string)
	// Trace, if set, is told what each part of each file was read as.
	Trace func(paste.Span)
	// Plain refuses archives and compressed files, whose size says nothing about what is in them.
	Plain bool
	// Memory, if set, replaces the limit on how many bytes the evidence may take once it is read.
	Memory uint64
	// Paste is what is known about pasted text from outside it.
	Paste paste.Options
}

// loader reads one set of paths.
type loader struct {
	Options
	ctx     context.Context
	builder *snapshot.Builder
	dumps   *dump.Reader
	pastes  paste.Reader
	// deferred are the texts in folders and archives. In a bundle they are old logs, and are not read.
	deferred     []text
	deferredSize int
	// recognised counts the files that held evidence.
	recognised int
	// saved is a file of `whystuck snapshot`, and dumped the name of a dump.
	saved  *snapshot.Snapshot
	dumped string
	limits
}

// entry is one file, on disk or in an archive.
type entry struct {
	// name is for people. path has forward slashes, and tells the file's place in a bundle.
	name, path string
	// named is true if the user gave this very file, so that it may not be passed over in silence.
	named bool
	// depth counts the archives and compressions around it.
	depth int
}

// Load reads the paths into one snapshot.
func Load(ctx context.Context, paths []string, options Options) (*snapshot.Snapshot, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	builder := snapshot.NewBuilder()
	l := &loader{Options: options, ctx: ctx, builder: builder, dumps: dump.NewReader(builder), limits: limits{cancel: cancel}}
	l.watchMemory(cmp.Or(options.Memory, maxMemory))
	l.pastes.Dump = l.dumpInText
	for _, path := range paths {
		if err := l.path(path); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(l.stopped(), err)
		}
	}
	l.finish()
	if ctx.Err() != nil {
		return nil, l.stopped()
	}
	s := builder.Build()
	switch {
	case l.saved != nil:
		return l.withSaved(s)
	case l.recognised == 0:
		return nil, nothingRecognised(s, paths)
	}
	return s, nil
}

// finish does what has to wait until all files have been seen.
func (l *loader) finish() {
	l.dumps.Finish()
	l.readDeferred()
	auditLog := &l.pastes.Audit
	l.Paste.Now = kube.FirstKnown(l.Paste.Now, auditLog.Newest)
	l.pastes.Finish(l.ctx, l.builder, l.Paste)
	l.builder.TakenAt(auditLog.Newest)
	for event, origin := range auditLog.Events {
		l.builder.Add(event, snapshot.Provenance{Origin: origin})
	}
}

func nothingRecognised(s *snapshot.Snapshot, paths []string) error {
	var reasons []string
	for _, u := range s.Unreadable {
		reasons = append(reasons, u.What+": "+u.Why)
	}
	if len(reasons) == 0 {
		reasons = []string{strings.Join(paths, ", ") + ": no file there holds anything from Kubernetes"}
	}
	return fmt.Errorf("%s\n%s", strings.Join(reasons, "\n"), whatToGive)
}

const whatToGive = `Paste or save the output of any of these, or give a cluster-info dump or a support bundle:
  kubectl describe pod NAME
  kubectl get pods,events -o wide
  kubectl get pods,events,nodes -o yaml`

func (l *loader) path(path string) error {
	if path == Stdin {
		if l.Stdin == nil {
			return errors.New("there is no standard input to read")
		}
		return l.read(entry{name: "stdin", named: true}, l.Stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return CannotRead(path, err)
	}
	if !info.IsDir() {
		return l.file(path, true)
	}
	// The separator makes the walk follow a link to a folder.
	return filepath.WalkDir(path+string(filepath.Separator), func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			l.builder.Damaged(file, reason(err))
		case d.IsDir() && d.Name() == ".git":
			return filepath.SkipDir
		case d.IsDir():
		default:
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
				return l.file(filepath.Clean(file), false)
			}
		}
		return l.ctx.Err()
	})
}

func reason(err error) string {
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		err = pathError.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = dump.ErrCutShort
	}
	return err.Error()
}

// CannotRead words a failure to open or read a file.
func CannotRead(path string, err error) error {
	return fmt.Errorf("cannot read %s: %s", path, reason(err))
}

func (l *loader) file(path string, named bool) error {
	f, err := os.Open(path)
	if err != nil && named {
		return CannotRead(path, err)
	}
	if err != nil {
		l.builder.Damaged(path, reason(err))
		return nil
	}
	defer func() { _ = f.Close() }()
	return l.read(entry{name: path, path: filepath.ToSlash(path), named: named}, f)
}

const bufferSize = 64 << 10

// read handles one file of any form. It fails only if the context ends; anything else is recorded as unreadable.
func (l *loader) read(e entry, r io.Reader) error {
	if l.Progress != nil {
		l.Progress("reading " + e.name)
	}
	in := bufio.NewReaderSize(l.reading(e, r), bufferSize)
	head, err := in.Peek(1024)
	if err != nil && !errors.Is(err, io.EOF) {
		l.builder.Damaged(e.name, reason(err))
		return l.ctx.Err()
	}
	if unpack := l.unpacker(head); unpack != nil {
		if err := unpack(e, in, r); err != nil && l.ctx.Err() == nil {
			l.builder.Damaged(e.name, reason(err))
		}
		return l.ctx.Err()
	}
	in = AsUTF8(in)
	if l.readBundleFile(e, in) {
		return l.ctx.Err()
	}
	return l.content(e, in)
}

// AsUTF8 drops a byte order mark and converts UTF-16, which PowerShell's redirection writes.
func AsUTF8(in *bufio.Reader) *bufio.Reader {
	head, _ := in.Peek(4)
	order := unicode.LittleEndian
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, _ = in.Discard(3)
		return in
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
	case len(head) == 4 && head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
	case len(head) == 4 && head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		order = unicode.BigEndian
	default:
		return in
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder()), bufferSize)
}
