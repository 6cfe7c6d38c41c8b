package report

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

func sample(findings int, summary string) *finding.Report {
	r := &finding.Report{}
	for i := range findings {
		r.Findings = append(r.Findings, finding.Finding{
			Cause: cause.CrashLoop, Severity: finding.High, Confidence: finding.Confirmed, Subject: finding.Ref{Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("web-", i)},
			Summary: summary, Detail: "The reasoning.", Evidence: []finding.Evidence{{Source: "Pod shop/web-with-a-rather-long-name", Text: summary}},
			Nodes: []finding.NodeGroup{{Names: []string{"a"}, Blockers: []finding.Blocker{{Detail: summary}}}},
			Fixes: []finding.Fix{{Summary: "Fix it", Commands: []string{"kubectl " + strings.Repeat("x", 100)}}},
		})
	}
	return r
}

func written(t *testing.T, r *finding.Report, o Options) string {
	t.Helper()
	var b strings.Builder
	if err := Write(&b, r, o); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestTextIsWrappedExceptForCommands(t *testing.T) {
	for _, width := range []int{40, 80} {
		out := written(t, sample(1, strings.Repeat("word ", 50)+strings.Repeat("é", 200)), Options{Width: width})
		for line := range strings.Lines(out) {
			if command := strings.Contains(line, "kubectl"); (utf8.RuneCountInString(line)-1 > width) != command {
				t.Errorf("at width %d: %q", width, line)
			}
		}
	}
}

func TestTextIsCompleteForOneFindingAndShortForMany(t *testing.T) {
	if one := written(t, sample(1, "It broke."), Options{}); !strings.Contains(one, "The reasoning.") || strings.Contains(one, "\x1b") {
		t.Errorf("got %s", one)
	}
	many := written(t, sample(200, "It broke."), Options{})
	if lines := strings.Count(many, "\n"); lines > 50 || !strings.Contains(many, "190 CrashLoop") {
		t.Errorf("%d lines: %s", lines, many)
	}
	if full := written(t, sample(200, "It broke."), Options{Full: true}); strings.Count(full, "The reasoning.") != 200 {
		t.Error("--full should give every finding")
	}
}

func TestMarkupFromAClusterStaysText(t *testing.T) {
	const hostile = "<img src=x> [a](http://b) @team | ``` **x**"
	out := written(t, sample(1, hostile), Options{Format: Markdown})
	if !strings.Contains(out, "  ````text\n  "+hostile+"\n  ````") {
		t.Errorf("the evidence is not fenced: %s", out)
	}
	for _, markup := range []string{"<img", "[a](", "http://", "@team", " | `", "**x"} {
		if strings.Contains(strings.ReplaceAll(out, hostile+"\n  ````", ""), markup) {
			t.Errorf("%q is live in %s", markup, out)
		}
	}
}

func TestTheDocsListTheCatalogue(t *testing.T) {
	var want strings.Builder
	if err := WriteCauses(&want, cause.All(), Options{Format: Markdown}); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../../../docs/causes.md"); err != nil || string(got) != want.String() {
		t.Errorf("docs/causes.md is out of date; run scripts/generate (%v)", err)
	}
}
