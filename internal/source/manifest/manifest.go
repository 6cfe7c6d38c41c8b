// Package manifest reads objects that are about to be applied, strictly, and keeps the file and line of each.
package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/source/files"
)

// Input says what to read.
type Input struct {
	// Paths are files, folders, and files.Stdin. Kustomizations are folders to build.
	Paths, Kustomizations []string
	Stdin                 io.Reader
	// Namespace is that of the objects that name none.
	Namespace string
}

// The most that is read from one file.
const (
	maxFile  = 64 << 20
	maxLines = 2_000_000
)

// Load reads all the input. It fails if a file cannot be opened, or none holds a manifest.
func Load(in Input) (documents []*Document, err error) {
	add := func(more []*Document, failure error) {
		documents = append(documents, more...)
		err = errors.Join(err, failure)
	}
	for _, path := range in.Paths {
		add(in.path(path))
	}
	for _, folder := range in.Kustomizations {
		add(in.kustomize(folder))
	}
	if err == nil && len(documents) == 0 {
		names := slices.Concat(in.Paths, in.Kustomizations)
		if i := slices.Index(names, files.Stdin); i >= 0 {
			names[i] = "standard input"
		}
		err = fmt.Errorf("there are no manifests in %s", strings.Join(names, ", "))
	}
	return documents, err
}

func (in Input) path(path string) (documents []*Document, err error) {
	if path == files.Stdin {
		return in.read(finding.Stdin, in.Stdin, true)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, files.CannotRead(path, err)
	}
	if !info.IsDir() {
		return in.file(path, true)
	}
	err = filepath.WalkDir(path+string(filepath.Separator), func(file string, d fs.DirEntry, err error) error {
		file = filepath.Clean(file)
		switch {
		case err != nil:
			return files.CannotRead(file, err)
		case d.IsDir() && strings.HasPrefix(d.Name(), ".") && file != filepath.Clean(path):
			return filepath.SkipDir
		case d.Name() == "Chart.yaml":
			return fmt.Errorf("%s is a Helm chart; render it first: helm template %[1]s | whystuck check -f -", filepath.Dir(file))
		case slices.Contains(konfig.RecognizedKustomizationFileNames(), d.Name()):
			return fmt.Errorf("%s is a kustomization; give it with -k", filepath.Dir(file))
		case d.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))):
			return nil
		}
		more, err := in.file(file, false)
		documents = append(documents, more...)
		return err
	})
	return documents, err
}

func (in Input) file(path string, named bool) ([]*Document, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, files.CannotRead(path, err)
	}
	defer func() { _ = f.Close() }()
	return in.read(path, f, named)
}

func (in Input) read(name string, r io.Reader, named bool) ([]*Document, error) {
	if r == nil {
		return nil, errors.New("there is no standard input to read")
	}
	content, err := io.ReadAll(io.LimitReader(files.AsUTF8(bufio.NewReader(r)), maxFile+1))
	switch {
	case err != nil:
		return nil, files.CannotRead(name, err)
	case len(content) > maxFile:
		return nil, fmt.Errorf("cannot read %s: it is larger than %d MiB", name, maxFile>>20)
	case bytes.IndexByte(content, 0) >= 0:
		return nil, fmt.Errorf("cannot read %s: it is a binary file", name)
	case bytes.Count(content, []byte("\n"))+bytes.Count(content, []byte(",")) > maxLines:
		return nil, fmt.Errorf("cannot read %s: it has more than %d values or lines", name, maxLines)
	case !bytes.Contains(content, []byte("kind")) && !bytes.Contains(content, []byte("apiVersion")):
		return nil, nil
	}
	return parse(name, content, in.Namespace, named), nil
}

func (in Input) kustomize(folder string) ([]*Document, error) {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), folder)
	if err != nil {
		return nil, fmt.Errorf("cannot build the kustomization in %s: %w", folder, err)
	}
	content, err := built.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("cannot build the kustomization in %s: %w", folder, err)
	}
	source := filepath.Join(folder, konfig.DefaultKustomizationFileName())
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			source = filepath.Join(folder, name)
		}
	}
	documents := parse("kustomize's output", content, in.Namespace, true)
	for _, d := range documents {
		d.Template = source
	}
	return documents, nil
}
