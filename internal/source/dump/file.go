package dump

import (
	"errors"
	"fmt"
	"io"

	"github.com/whystuck/whystuck/internal/kube/limit"
)

// fileState follows one file.
type fileState struct {
	*Reader
	File
	objects, listsEnded, failures int
	// mangled is true if the file has a fault other than an object with a field of the wrong form.
	mangled bool
	// unfinished and undecodable become those of the Result.
	unfinished, undecodable bool
	// list gathers the elements of the list being read, and loose the objects outside any.
	list, loose listing
	// kindless are elements that wait for their list's kind, which comes after them in sorted YAML.
	kindless []piece
	trailing *trailingText
}

func (f *fileState) take(d decoded) {
	inList := d.item || d.list != nil
	into := &f.loose
	if inList {
		into = &f.list
	}
	switch {
	case d.log != nil:
		f.builder.AddLog(*d.log)
	case errors.Is(d.err, errNoKind) && d.item && d.listKind == "":
		f.kindless = append(f.kindless, d.piece)
	case errors.Is(d.err, errNoKind):
	case d.err != nil:
		f.damage(d.line, d.err)
		into.lose(d.err)
	}
	for _, o := range d.objects {
		into.note(o)
		f.noteUnsupported(o, inList)
		f.builder.Add(o.Object, o.Provenance)
		f.objects++
	}
	if d.list != nil {
		f.endList(*d.list, d.piece)
	}
}

func (f *fileState) noteUnsupported(d Decoded, inList bool) {
	if u, is := d.Unsupported(); is {
		u.SingledOut = u.SingledOut && f.Named && !inList
		f.builder.Unsupported(u)
	}
}

func (f *fileState) endList(list envelope, end piece) {
	// JSON ends with a bracket. Only its kind, which comes last, shows that a list in YAML has ended.
	cutShort := end.yaml && list.Kind == "" && !list.bare && f.list.size+len(f.kindless) > 0
	if list.Kind == "" && !cutShort && f.Resource != nil {
		list.APIVersion, list.Kind = f.Resource.APIVersion(), f.Resource.Name+"List"
	}
	waiting := f.kindless
	f.kindless = nil
	for _, p := range waiting {
		p.listKind, p.listVersion = list.Kind, list.APIVersion
		if list.elementKind() != "" {
			f.take(decodePiece(p))
		}
	}
	switch {
	case cutShort:
		f.damage(end.line, fmt.Errorf("%w: its list has no kind, which comes last", ErrCutShort))
	case list.Kind == "" && f.list.size == 0:
	case list.Metadata.Continue != "":
		f.damage(end.line, errors.New("it is only the first page of a list"))
	default:
		f.listsEnded++
		f.lists.cover(f.builder, f.list, list, f.Namespace)
	}
	f.list = listing{}
}

func (f *fileState) damage(line int, err error) {
	const most = 5
	isOfObject := errors.As(err, new(*objectError))
	f.mangled = f.mangled || !isOfObject
	f.unfinished = f.unfinished || errors.Is(err, ErrCutShort) || limit.Exceeded(err)
	if f.failures == 0 {
		f.undecodable = isOfObject
	}
	f.failures++
	switch {
	case f.failures > most:
	case line == 0:
		f.builder.Damaged(f.Name, err.Error())
	default:
		f.builder.Damaged(fmt.Sprintf("%s:%d", f.Name, f.LinesBefore+line), err.Error())
	}
}

func (f *fileState) finish(err error) {
	var at *lineError
	switch {
	case err == nil, errors.As(err, &f.trailing):
		if f.loose.size > 1 {
			f.lists.cover(f.builder, f.loose, envelope{}, "")
		}
	case errors.As(err, &at):
		f.damage(at.line, at.err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		f.damage(0, ErrCutShort)
	default:
		f.damage(0, err)
	}
}
