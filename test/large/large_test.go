package large_test

import (
	"bytes"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/test/large"
)

var cluster = large.Cluster{Nodes: 90, Now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), Lone: true}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("generating and diagnosing a large cluster takes seconds")
	}
}

func findingsOf(t *testing.T, s *snapshot.Snapshot, allFixes bool) []finding.Finding {
	t.Helper()
	report, err := diagnose.Run(t.Context(), s, rule.Question{Now: cluster.Now, Thresholds: rule.DefaultThresholds(), AllFixes: allFixes})
	if err != nil || report.Inconclusive || len(report.Findings) != cluster.StuckWorkloads() {
		t.Fatalf("want %d findings, got %v and %+v", cluster.StuckWorkloads(), err, report)
	}
	return report.Findings
}

// plain has every object decoded in full, so that none shares anything with another.
func plain() *snapshot.Snapshot {
	builder := snapshot.NewBuilder()
	for object := range cluster.Objects() {
		builder.Add(dump.Complete(snapshot.Copy(object)).Object, snapshot.Provenance{})
		builder.Cover(snapshot.ResourceOf(object).Kind, "", snapshot.Listed)
	}
	return builder.Build()
}

func TestTheFastPathsGiveTheSameFindings(t *testing.T) {
	skipIfShort(t)
	processors := runtime.GOMAXPROCS(1)
	want := findingsOf(t, plain(), true)
	runtime.GOMAXPROCS(4)
	defer runtime.GOMAXPROCS(processors)

	for _, asYAML := range []bool{false, true} {
		var text bytes.Buffer
		if err := large.Dump(&text, cluster.Objects(), asYAML); err != nil {
			t.Fatal(err)
		}
		s, err := files.Load(t.Context(), []string{files.Stdin}, files.Options{Stdin: &text})
		if err != nil {
			t.Fatal(err)
		}
		if last := s.PodsUnder(finding.Ref{Kind: "Deployment", Namespace: "team90", Name: "app290"}); &last[0].Spec.Containers[0] != &last[9].Spec.Containers[0] {
			t.Error("replicas do not share their containers, so the fast path was not taken")
		}
		if got := findingsOf(t, s, true); !reflect.DeepEqual(got, want) {
			t.Errorf("YAML %v: %s", asYAML, cmp.Diff(want, got))
		}
	}
}

func TestWithManyFindingsEachKeepsItsBestFix(t *testing.T) {
	skipIfShort(t)
	s := plain()
	all, brief := findingsOf(t, s, true), findingsOf(t, s, false)
	count := func(f finding.Finding) int {
		return len(slices.DeleteFunc(slices.Clone(f.Fixes), func(fix finding.Fix) bool { return !fix.Verified }))
	}
	for i, f := range brief {
		if count(f) != 1 || !reflect.DeepEqual(f.Fixes[0], all[i].Fixes[0]) {
			t.Errorf("%s: want only %+v, got %+v", f.Subject, all[i].Fixes[0], f.Fixes)
		}
	}
	if !slices.ContainsFunc(all, func(f finding.Finding) bool { return count(f) > 1 }) {
		t.Error("no finding has several fixes")
	}
}
