package files

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

const (
	// maxDepth is how many archives and compressions may lie inside each other: a .tar.gz in a .zip is three.
	maxDepth = 5
	// maxMembers is how many files, folders and links all archives may hold.
	maxMembers = 500_000
	// maxPipedZip is the size of a zip that is not a file on disk, and so has to be held in memory.
	maxPipedZip = 512 << 20
)

// unpackFunc reads a packed file. Original is what in buffers, and may allow random access.
type unpackFunc func(e entry, in *bufio.Reader, original io.Reader) error

// unpacker returns the function that opens a file which begins so, or nil if it is not packed.
func (l *loader) unpacker(head []byte) unpackFunc {
	var unpack unpackFunc
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		unpack = l.gunzip
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		unpack = l.unzip
	case len(head) > 262 && string(head[257:262]) == "ustar":
		unpack = l.untar
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return l.unsupportedCompression("xz")
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return l.unsupportedCompression("zstd")
	case len(head) > 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
		return l.unsupportedCompression("bzip2")
	default:
		return nil
	}
	return func(e entry, in *bufio.Reader, original io.Reader) error {
		if l.Plain {
			return errors.New("it is packed; unpack it first")
		}
		e.depth++
		if e.depth > maxDepth {
			return fmt.Errorf("it is packed more than %d levels deep", maxDepth)
		}
		return unpack(e, in, original)
	}
}

var packedEvidence = regexp.MustCompile(`\.(?:json|ya?ml|txt|tar)\.\w+$`)

// unsupportedCompression refuses a compression that is not read. Old logs and packages in a folder are passed over.
func (l *loader) unsupportedCompression(compression string) unpackFunc {
	return func(e entry, _ *bufio.Reader, _ io.Reader) error {
		if e.named || packedEvidence.MatchString(e.path) {
			return fmt.Errorf("it is packed with %s; unpack it first", compression)
		}
		return nil
	}
}

func (l *loader) gunzip(e entry, in *bufio.Reader, _ io.Reader) error {
	plain, err := gzip.NewReader(in)
	if err != nil {
		return err
	}
	e.path = strings.TrimSuffix(e.path, ".gz")
	before := l.recognised
	if err := l.read(e, plain); err != nil {
		return err
	}
	if l.builder.IsDamaged() || l.recognised == before {
		return nil
	}
	// The checksum comes last, and a tar is done before that.
	_, err = io.Copy(io.Discard, l.reading(e, plain))
	return err
}

// inside names a member of an archive. It is false for the copies of metadata that macOS adds.
func (e entry) inside(member string) (entry, bool) {
	member = strings.ReplaceAll(member, `\`, "/")
	return entry{name: e.name + ":" + member, path: member, depth: e.depth}, !strings.Contains("/"+member, "/._")
}

func (l *loader) untar(e entry, in *bufio.Reader, _ io.Reader) error {
	// A tar says where it ends, so one whose bytes end first is cut short, be it between two members.
	archive := tar.NewReader(io.MultiReader(in, failing{io.ErrUnexpectedEOF}))
	for l.member(e) {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if member, wanted := e.inside(header.Name); wanted && header.Typeflag == tar.TypeReg {
			if err := l.read(member, archive); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) unzip(e entry, in *bufio.Reader, original io.Reader) error {
	at, size, err := randomAccess(in, original)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(at, size)
	if errors.Is(err, zip.ErrFormat) {
		return errors.New("the zip is damaged or cut short")
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	if e.depth == 1 {
		l.packedSize += size
	}
	for _, file := range archive.File {
		if !l.member(e) {
			break
		}
		member, wanted := e.inside(file.Name)
		if !wanted || !file.Mode().IsRegular() {
			continue
		}
		content, err := file.Open()
		if err != nil {
			l.builder.Damaged(member.name, reason(err))
			continue
		}
		if err := errors.Join(l.read(member, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func randomAccess(in *bufio.Reader, original io.Reader) (io.ReaderAt, int64, error) {
	if file, ok := original.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, info.Size(), nil
		}
	}
	content, err := io.ReadAll(io.LimitReader(in, maxPipedZip+1))
	if len(content) > maxPipedZip {
		return nil, 0, fmt.Errorf("a zip of more than %d MiB has to be given as a file of its own", maxPipedZip>>20)
	}
	return bytes.NewReader(content), int64(len(content)), err
}
