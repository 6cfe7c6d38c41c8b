// Package text tests that pasted text gives the findings that the objects behind it would.
package text

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/files"

	"k8s.io/kubernetes/pkg/api/legacyscheme"
)

func diagnoseText(t *testing.T, text string) (*finding.Report, error) {
	s, err := files.Load(t.Context(), []string{files.Stdin}, files.Options{Stdin: strings.NewReader(text)})
	if err != nil {
		return nil, err
	}
	return diagnose.Run(t.Context(), s, rule.Question{Thresholds: rule.DefaultThresholds()})
}

// blame lists each finding's cause with the workloads that it holds up.
func blame(report *finding.Report) (lines []string) {
	for _, f := range report.Findings {
		for _, ref := range f.Affected {
			lines = append(lines, fmt.Sprint(f.Cause, " ", ref))
		}
	}
	slices.Sort(lines)
	return lines
}

var printed = []snapshot.Kind{snapshot.Pods, snapshot.Deployments, snapshot.ReplicaSets, snapshot.Nodes, snapshot.PVCs, snapshot.Quotas}

// stage makes a random cluster with the fault of that number, and returns its objects and their findings.
func stage(t *testing.T, r *rand.Rand, first, choices int) (*terminal, []string) {
	// The printers go by the clock.
	ruletest.Now = time.Now().Truncate(time.Second)
	var cluster ruletest.Case
	var want []string
	for serial := range scenes {
		s, fault := newScene(r, serial), faults[first]
		if fault.stage(s); fault.cause != "" {
			want = append(want, fmt.Sprintf("%s Deployment %s/%s", fault.cause, s.namespace, s.name))
		}
		cluster.Given, first = append(cluster.Given, s.parts...), r.IntN(choices)
	}
	cluster.Unread = slices.DeleteFunc(diagnose.Reads(), func(kind snapshot.Kind) bool { return kind == snapshot.Events || slices.Contains(printed, kind) })
	if slices.Sort(want); !slices.Equal(blame(cluster.Diagnose(t)), want) {
		t.Fatalf("the objects give %q, want %q", blame(cluster.Diagnose(t)), want)
	}
	screen := &terminal{T: t}
	for object := range cluster.Snapshot().Objects() {
		legacyscheme.Scheme.Default(object)
		screen.objects = append(screen.objects, object)
	}
	return screen, want
}

func TestTextGivesTheFindingsOfItsObjects(t *testing.T) {
	for _, form := range []struct {
		name    string
		choices int
		print   func(*terminal)
	}{
		{"describe", len(faults), func(t *terminal) { t.describe(printed...) }},
		{"tables", len(faults) - notInTables, func(t *terminal) { t.get(append(printed, snapshot.Events)...) }},
		{"both", len(faults), func(t *terminal) { t.get(printed...); t.describe(printed...); t.get(snapshot.Events) }},
	} {
		for fault := range form.choices {
			t.Run(fmt.Sprint(form.name, " ", fault, " ", faults[fault].cause), func(t *testing.T) {
				screen, want := stage(t, rand.New(rand.NewPCG(seed, uint64(fault*len(form.name)))), fault, form.choices)
				form.print(screen)
				for i, d := range damages {
					// Each kind of damage meets every fault in one form or another.
					if i > 0 && (i+fault+len(form.name))%3 != 0 && !thorough {
						continue
					}
					text := d.apply(screen.String())
					report, err := diagnoseText(t, text)
					if err != nil {
						t.Fatalf("%s: %v", d.name, err)
					}
					if got := blame(report); !slices.Equal(got, want) || len(ruletest.Flaws(report)) > 0 {
						t.Fatalf("%s:\n got %q %q\nwant %q\nin %s", d.name, got, ruletest.Flaws(report), want, keep(t, text))
					}
				}
			})
		}
	}
}
