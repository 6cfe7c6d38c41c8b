// Package properties holds whystuck to two properties over every case: the form of the evidence does not matter,
// and less evidence never makes a finding surer or different.
//
// WHYSTUCK_TEST_CASES lists more folders to search for cases, as PATH does. WHYSTUCK_TEST_SEED draws other variants.
package properties

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/cli"
)

// file is one input of a case.
type file struct{ name, content string }

// testCase is a folder with an expect.json, of which only the arguments matter here.
type testCase struct {
	Command, Args []string

	files  []file
	random *rand.Rand
}

// forEachCase runs a test on every case that diagnoses its files.
func forEachCase(t *testing.T, test func(*testing.T, testCase)) {
	roots := append([]string{"../cases/testdata", "../text/testdata/cases"}, filepath.SplitList(os.Getenv("WHYSTUCK_TEST_CASES"))...)
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Name() != "expect.json" {
				return err
			}
			folder := filepath.Dir(path)
			t.Run(filepath.Base(folder), func(t *testing.T) {
				t.Parallel()
				if c := readCase(t, folder); len(c.Command) == 0 && len(c.files) > 0 {
					test(t, c)
				}
			})
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func readCase(t *testing.T, folder string) (c testCase) {
	seed := sha256.Sum256([]byte(os.Getenv("WHYSTUCK_TEST_SEED") + filepath.Base(folder)))
	c.random = rand.New(rand.NewChaCha8(seed))
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if entry.Name() == "expect.json" {
			return json.Unmarshal(content, &c)
		}
		name, err := filepath.Rel(folder, path)
		c.files = append(c.files, file{name, string(content)})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// with returns the files with other content for one of them.
func (c testCase) with(i int, content string) []file {
	files := slices.Clone(c.files)
	files[i].content = content
	return files
}

// findings runs the command line on the files. Input that it refuses has no findings.
func (c testCase) findings(t *testing.T, files []file) []finding.Finding {
	folder := t.TempDir()
	args := []string{"whystuck", "explain", "-o", "json"}
	for _, f := range files {
		path := filepath.Join(folder, f.name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(f.content), 0o600)); err != nil {
			t.Fatal(err)
		}
		top, _, _ := strings.Cut(filepath.ToSlash(f.name), "/")
		if path = filepath.Join(folder, top); !slices.Contains(args, path) {
			args = append(args, "-f", path)
		}
	}
	var stdout bytes.Buffer
	cli.Run(t.Context(), cli.Process{
		Args:   append(args, c.Args...),
		Stdin:  strings.NewReader(""),
		Stdout: &stdout,
		Stderr: io.Discard,
		Getenv: func(string) string { return "" },
	})
	var report finding.Report
	if stdout.Len() > 0 {
		if err := json.Unmarshal(stdout.Bytes(), &report); err != nil {
			t.Fatal(err)
		}
	}
	return report.Findings
}

// variant is the input of a case after one change.
type variant struct {
	change string
	files  []file
}

// draw picks the variants to try: one with -short, else up to that many.
func (c testCase) draw(variants []variant, most int) []variant {
	if testing.Short() {
		most = 1
	}
	c.random.Shuffle(len(variants), func(i, j int) { variants[i], variants[j] = variants[j], variants[i] })
	return variants[:min(len(variants), most)]
}
