package large_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/output/report"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/test/large"
)

// massNodes is the smallest size at which the failures hold up more than rule.MassFailure workloads.
const massNodes = 63

func dumpOf(tb testing.TB, c large.Packed) []byte {
	tb.Helper()
	var text bytes.Buffer
	if err := large.Dump(&text, c.Objects(), false); err != nil {
		tb.Fatal(err)
	}
	return text.Bytes()
}

func explain(tb testing.TB, dump []byte, targets ...string) *finding.Report {
	tb.Helper()
	s, err := files.Load(tb.Context(), []string{files.Stdin}, files.Options{Stdin: bytes.NewReader(dump)})
	if err != nil {
		tb.Fatal(err)
	}
	q := rule.Question{Now: cluster.Now, Thresholds: rule.DefaultThresholds()}
	if q.Scope.Targets, err = scope.ParseTargets(targets); err != nil {
		tb.Fatal(err)
	}
	r, err := diagnose.Run(tb.Context(), s, q)
	if err != nil || r.Inconclusive {
		tb.Fatalf("%v: %+v", err, r)
	}
	return r
}

func TestALostZoneIsTheReasonForEveryPod(t *testing.T) {
	skipIfShort(t)
	scenes := append(large.Scenes(massNodes, cluster.Now), large.Packed{Nodes: 18, Now: cluster.Now, Failure: large.ZoneLost})
	for _, scene := range slices.DeleteFunc(scenes, func(c large.Packed) bool { return c.Failure != large.ZoneLost }) {
		t.Run(fmt.Sprint(scene.Name(), "-", scene.Nodes), func(t *testing.T) {
			r := explain(t, dumpOf(t, scene))
			if err := scene.Covered(r); err != nil {
				t.Error(err)
			}
			if len(r.Findings) != 2 || r.Findings[0].Cause != cause.NodeLost || r.Findings[1].Cause != cause.NodeUnavailable {
				t.Fatalf("want NodeLost and NodeUnavailable, got %d findings, the last: %s", len(r.Findings), r.Findings[len(r.Findings)-1].Summary)
			}
			for _, f := range r.Findings {
				if nodes := fmt.Sprintf("%d nodes (all of zone %s)", scene.Nodes/3, large.HitZone); !strings.Contains(f.Summary, nodes) || !strings.Contains(f.Detail, "node-0001") {
					t.Errorf("%s does not name %s: %s %s", f.Cause, nodes, f.Summary, f.Detail)
				}
				if !strings.HasPrefix(f.Fixes[0].Summary, "Bring ") || slices.ContainsFunc(f.Fixes, func(fix finding.Fix) bool { return len(fix.Actions) > 0 }) {
					t.Errorf("%s should bring the nodes back and patch nothing: %+v", f.Cause, f.Fixes)
				}
			}
			if len(r.Findings[1].Nodes) == 0 {
				t.Error("the finding on the Pending pods does not list the nodes")
			}
		})
	}
}

func TestOtherMassFailuresNameEveryWorkload(t *testing.T) {
	skipIfShort(t)
	for failure, causes := range map[large.Failure][]cause.Code{
		large.PoolCordoned: {cause.InsufficientResources, cause.NodeCordoned},
		large.TooLarge:     {cause.InsufficientResources},
		large.QuotaFull:    {cause.QuotaExceeded},
		large.WebhookDown:  {cause.AdmissionWebhookUnavailable},
	} {
		t.Run(string(failure), func(t *testing.T) {
			scene := large.Packed{Nodes: massNodes + 3, Now: cluster.Now, Failure: failure}
			r := explain(t, dumpOf(t, scene))
			if err := scene.Covered(r); err != nil {
				t.Error(err)
			}
			for _, f := range r.Findings {
				if !slices.Contains(causes, f.Cause) || len(f.Fixes) == 0 {
					t.Fatalf("want one of %s with a fix, got %s: %s", causes, f.Cause, f.Summary)
				}
			}
		})
	}
}

func TestAWorkloadThatWasDiagnosedInBriefIsTestedWhenNamed(t *testing.T) {
	skipIfShort(t)
	dump := dumpOf(t, large.Packed{Nodes: massNodes + 3, Now: cluster.Now, Failure: large.TooLarge})
	all := explain(t, dump).Findings
	first, last := all[0], all[len(all)-1]
	if len(first.Nodes) == 0 || first.Confidence != finding.Confirmed {
		t.Errorf("the first finding was not tested on the nodes: %+v", first)
	}
	if len(last.Nodes) > 0 || last.Confidence != finding.Likely || !strings.Contains(last.Detail, "not tested on each node") {
		t.Errorf("the last finding does not say that it is brief: %+v", last)
	}
	named := explain(t, dump, "deployment/"+last.Subject.Name).Findings
	if len(named) != 1 || len(named[0].Nodes) == 0 || named[0].Cause != last.Cause || named[0].ID != last.ID {
		t.Errorf("want finding %s with its nodes, got %+v", last.ID, named)
	}
}

// BenchmarkMassFailure reads a dump, diagnoses it and writes the report.
func BenchmarkMassFailure(b *testing.B) {
	for _, nodes := range []int{15, 90, 300, 900} {
		calm := large.Packed{Nodes: nodes, Now: cluster.Now, Failure: large.Calm}
		for _, scene := range append(large.Scenes(nodes, cluster.Now), calm) {
			b.Run(fmt.Sprint(scene.Name(), "/", nodes), func(b *testing.B) {
				dump := dumpOf(b, scene)
				for b.Loop() {
					if err := report.Write(io.Discard, explain(b, dump), report.Options{Format: report.JSON}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
