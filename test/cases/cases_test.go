// Package cases runs the command line on each folder in testdata, and compares what it prints with the folder's expect.json.
package cases

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/cli"
)

// expectation is a case's expect.json. Its strings match in any letter case.
type expectation struct {
	// Truth tells the reader what was really wrong.
	Truth string
	// Command replaces `explain -o json -f FILE...` with every other file in the folder. Args are added to that default.
	Command, Args []string
	// Exit are the exit codes allowed. The default is 0 and 1.
	Exit []int
	// Says must be in the output, and Forbid must not.
	Says, Forbid []string
	// Cause are the codes allowed for the first finding. If it is [], there must be no finding; ["*"] allows any but Unexplained.
	Cause []cause.Code
	// Also are the codes of all the other findings, so a surplus finding fails. Never are tempting codes that none may have.
	Also, Never []cause.Code
	// Mentions must be in the first finding, outside its evidence, and Fix in that finding's first fix.
	Mentions, Fix []string
	// Omits must be in no finding.
	Omits []string
}

// folders returns the cases: those here, and the pasted texts that the tests of the text reader use as well.
func folders(t *testing.T) (folders []string) {
	for _, pattern := range []string{"testdata/*/expect.json", "../text/testdata/cases/*/expect.json"} {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			folders = append(folders, filepath.Dir(path))
		}
	}
	return folders
}

func TestCases(t *testing.T) {
	for _, folder := range folders(t) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Chdir(folder)
			runCase(t)
		})
	}
}

func TestEveryCauseHasACase(t *testing.T) {
	var covered []cause.Code
	for _, folder := range folders(t) {
		covered = append(covered, readExpectation(t, folder).Cause...)
	}
	for _, entry := range cause.All() {
		if !slices.Contains(covered, entry.Code) {
			t.Errorf("no case has the cause %s", entry.Code)
		}
	}
}

func runCase(t *testing.T) {
	want := readExpectation(t, ".")
	var stdout, stderr bytes.Buffer
	exit := cli.Run(t.Context(), cli.Process{
		Args:   append([]string{"whystuck"}, want.arguments(t)...),
		Stdin:  strings.NewReader(""),
		Stdout: &stdout,
		Stderr: &stderr,
		Getenv: func(string) string { return "" },
	})
	output := stdout.String() + stderr.String()
	if !slices.Contains(want.Exit, exit) {
		t.Errorf("the exit code is %d, want one of %v", exit, want.Exit)
	}
	mustContain(t, "the output", output, want.Says)
	for _, text := range want.Forbid {
		if containsFold(output, text) {
			t.Errorf("the output has %q", text)
		}
	}
	if want.Cause != nil {
		var report finding.Report
		if stdout.Len() > 0 {
			if err := json.Unmarshal(stdout.Bytes(), &report); err != nil {
				t.Fatal(err)
			}
		}
		want.checkFindings(t, report.Findings)
		for _, flaw := range ruletest.Flaws(&report) {
			t.Error(flaw)
		}
	}
	if t.Failed() {
		t.Logf("truth: %s\n%s", want.Truth, output)
	}
}

func readExpectation(t *testing.T, folder string) expectation {
	content, err := os.ReadFile(filepath.Join(folder, "expect.json"))
	if err != nil {
		t.Fatal(err)
	}
	want := expectation{Exit: []int{0, 1}}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&want); err != nil {
		t.Fatal(err)
	}
	if want.Cause == nil && len(want.Also)+len(want.Never)+len(want.Mentions)+len(want.Fix)+len(want.Omits) > 0 {
		t.Fatal("also, never, mentions, fix and omits need a cause")
	}
	return want
}

func (e expectation) arguments(t *testing.T) []string {
	if len(e.Command) > 0 {
		return e.Command
	}
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"explain", "-o", "json"}
	for _, entry := range entries {
		if entry.Name() != "expect.json" {
			args = append(args, "-f", entry.Name())
		}
	}
	return append(args, e.Args...)
}

func (e expectation) checkFindings(t *testing.T, findings []finding.Finding) {
	var causes []cause.Code
	for _, f := range findings {
		causes = append(causes, f.Cause)
	}
	if len(e.Cause) == 0 && len(causes) == 0 {
		return
	}
	if len(causes) == 0 || !e.allowsFirst(causes[0]) {
		t.Errorf("the causes are %v, want one of %v first", causes, e.Cause)
		return
	}
	if others := slices.Sorted(slices.Values(causes[1:])); !slices.Equal(others, slices.Sorted(slices.Values(e.Also))) {
		t.Errorf("the other findings are %v, want %v", others, e.Also)
	}
	for _, text := range e.Omits {
		if containsFold(fmt.Sprint(findings), text) {
			t.Errorf("a finding has %q", text)
		}
	}
	for _, code := range e.Never {
		if slices.Contains(causes, code) {
			t.Errorf("the causes are %v, with %s", causes, code)
		}
	}
	first := findings[0]
	mustContain(t, "the first finding", asJSON(t, first.Subject, first.Summary, first.Detail, first.Fixes), e.Mentions)
	mustContain(t, "the first fix", asJSON(t, first.Fixes[:min(1, len(first.Fixes))]), e.Fix)
}

func (e expectation) allowsFirst(code cause.Code) bool {
	if slices.Contains(e.Cause, "*") {
		return code != cause.Unexplained
	}
	return slices.Contains(e.Cause, code)
}

func asJSON(t *testing.T, values ...any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(values); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func mustContain(t *testing.T, what, text string, wanted []string) {
	t.Helper()
	for _, part := range wanted {
		if !containsFold(text, part) {
			t.Errorf("%s lacks %q", what, part)
		}
	}
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
