// Package docs keeps the manual true: the output that it shows, and its links.
package docs

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/app/cli"
)

var update = flag.Bool("update", false, "write the current output into the pages")

var (
	// example is a console block with one whystuck command, followed by its output.
	example = regexp.MustCompile("(?s)```console\n\\$ (whystuck [^\n]*)\n(.*?)```")
	link    = regexp.MustCompile(`\]\(([^):\s]*?)(?:#([^)\s]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notInAnchor is what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// pages changes to the top of the checkout, and returns the paths of the manual.
func pages(t *testing.T) []string {
	t.Chdir("../..")
	paths, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(paths, "README.md", "CHANGELOG.md", "CONTRIBUTING.md")
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func run(t *testing.T, command string) string {
	var output bytes.Buffer
	environment := map[string]string{"COLUMNS": "110"}
	cli.Run(t.Context(), cli.Process{
		Args:   strings.Fields(command),
		Stdin:  strings.NewReader(""),
		Stdout: &output,
		Stderr: &output,
		Getenv: func(name string) string { return environment[name] },
	})
	return output.String()
}

func TestTheExamplesShowTheRealOutput(t *testing.T) {
	examples := 0
	for _, path := range pages(t) {
		page := read(t, path)
		current := example.ReplaceAllStringFunc(page, func(block string) string {
			examples++
			match := example.FindStringSubmatch(block)
			command, shown := match[1], match[2]
			output := run(t, command)
			if output != shown && !*update {
				t.Errorf("%s shows old output of %s; run go test ./test/docs -update. It is now:\n%s", path, command, output)
			}
			return "```console\n$ " + command + "\n" + output + "```"
		})
		if *update && current != page {
			if err := os.WriteFile(path, []byte(current), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	if examples == 0 {
		t.Error("no page has an example")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, path := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, path), -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %q", path, target, anchor)
			}
		}
	}
}

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
