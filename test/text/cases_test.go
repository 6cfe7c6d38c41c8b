package text

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/source/files"
)

// expectation is a case's expect.json.
type expectation struct {
	Cause, Never    []cause.Code
	Mentions, Omits []string
}

func (e expectation) missedBy(report *finding.Report) string {
	var causes []cause.Code
	for _, f := range report.Findings {
		causes = append(causes, f.Cause)
	}
	switch {
	case len(e.Cause) == 0 && len(causes) == 0:
		return ""
	case len(causes) == 0, !slices.Contains(e.Cause, causes[0]), slices.ContainsFunc(causes, func(c cause.Code) bool { return slices.Contains(e.Never, c) }):
		return fmt.Sprintf("found %v, want %v first and never %v", causes, e.Cause, e.Never)
	}
	first := report.Findings[0]
	told := strings.ToLower(fmt.Sprint(first.Subject, " ", first.Summary, " ", first.Detail, first.Fixes))
	for _, text := range e.Mentions {
		if !strings.Contains(told, strings.ToLower(text)) {
			return fmt.Sprintf("it does not name %q in: %s", text, told)
		}
	}
	for _, text := range e.Omits {
		if strings.Contains(strings.ToLower(fmt.Sprint(report.Findings)), strings.ToLower(text)) {
			return fmt.Sprintf("it says %q in: %v", text, report.Findings)
		}
	}
	return strings.Join(ruletest.Flaws(report), "; ")
}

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

func TestCases(t *testing.T) {
	covered := map[cause.Code]bool{}
	for _, path := range glob(t, "testdata/cases/*/expect.json") {
		var want expectation
		if err := json.Unmarshal(readFile(t, path), &want); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for _, code := range want.Cause {
			covered[code] = true
		}
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			inputs := slices.DeleteFunc(glob(t, filepath.Dir(path)+"/*"), func(input string) bool { return input == path })
			s, err := files.Load(t.Context(), inputs, files.Options{})
			if err != nil {
				t.Fatal(err)
			}
			report, err := diagnose.Run(t.Context(), s, rule.Question{Thresholds: rule.DefaultThresholds()})
			if err != nil {
				t.Fatal(err)
			}
			if miss := want.missedBy(report); miss != "" {
				t.Error(miss)
			}
		})
	}
	for _, entry := range cause.All() {
		if !covered[entry.Code] {
			t.Errorf("no case has the cause %s", entry.Code)
		}
	}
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
