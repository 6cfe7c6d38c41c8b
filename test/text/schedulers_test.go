package text

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// In these recordings each pod is named after its cause.
func TestOldSchedulers(t *testing.T) {
	for _, path := range glob(t, "testdata/schedulers/*.txt") {
		text := string(readFile(t, path))
		report, err := diagnoseText(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if pods := strings.Count(text, "\nName: "); len(report.Findings) != pods {
			t.Errorf("%s: %d findings for %d pods", path, len(report.Findings), pods)
		}
		for _, f := range report.Findings {
			if !strings.HasPrefix(f.Subject.Name, strings.ToLower(string(f.Cause))) {
				t.Errorf("%s: pod %s got %s", path, f.Subject.Name, f.Cause)
			}
		}
	}
}
