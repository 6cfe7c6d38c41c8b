// Package ruletest builds evidence tersely and checks whole diagnoses, for the tests of rules.
package ruletest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Now is the time as of which every case is diagnosed.
var Now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// Namespace holds every object that does not name its own.
const Namespace = "shop"

// Part is a piece of evidence.
type Part interface{ addTo(*snapshot.Builder) }

// Case is evidence and all that must be found in it.
type Case struct {
	Name  string
	Given []Part
	// Unread are the kinds of which no list was seen. Of all others, Given has every object.
	Unread []snapshot.Kind
	// Asking holds the command line's arguments.
	Asking string
	// Want begins each finding's line, "Cause Kind namespace/name severity confidence", in order. A surplus finding fails.
	Want []string
	// Says are in the first finding's summary, detail or fixes, and Omits nowhere in the report.
	Says, Omits []string
	// Waiting is how many workloads must be within a grace period, if there are no findings.
	Waiting int
}

// Snapshot builds the case's evidence.
func (c Case) Snapshot() *snapshot.Snapshot {
	builder := snapshot.NewBuilder()
	for _, kind := range diagnose.Reads() {
		if (kind.Resource() != nil || kind.AddOn() != nil) && !slices.Contains(c.Unread, kind) {
			builder.Cover(kind, "", snapshot.Complete)
		}
	}
	for _, part := range c.Given {
		part.addTo(builder)
	}
	return builder.Build()
}

// Diagnose runs the rules on the evidence of the case.
func (c Case) Diagnose(t *testing.T) *finding.Report {
	t.Helper()
	targets, err := scope.ParseTargets(strings.Fields(c.Asking))
	if err != nil {
		t.Fatal(err)
	}
	report, err := diagnose.Run(t.Context(), c.Snapshot(), rule.Question{Scope: scope.Scope{Targets: targets}, Now: Now, Thresholds: rule.DefaultThresholds()})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// Run checks the cases.
func Run(t *testing.T, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			report := c.Diagnose(t)
			if problems := append(c.misses(report), Flaws(report)...); len(problems) > 0 {
				t.Errorf("%s\nin %+v", strings.Join(problems, "\n"), *report)
			}
		})
	}
}

func (c Case) misses(report *finding.Report) (problems []string) {
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Cause, " ", f.Subject, " ", f.Severity, " ", f.Confidence))
	}
	if !slices.EqualFunc(got, c.Want, strings.HasPrefix) {
		return []string{fmt.Sprintf("found %q, want %q", got, c.Want)}
	}
	if len(got) == 0 && len(report.Waiting) != c.Waiting {
		problems = append(problems, fmt.Sprintf("%d are waiting, want %d", len(report.Waiting), c.Waiting))
	}
	for _, text := range c.Says {
		if f := report.Findings[0]; !strings.Contains(fmt.Sprint(f.Summary, " ", f.Detail, f.Fixes), text) {
			problems = append(problems, fmt.Sprintf("it does not say %q", text))
		}
	}
	for _, text := range c.Omits {
		if strings.Contains(fmt.Sprint(*report), text) {
			problems = append(problems, fmt.Sprintf("it says %q", text))
		}
	}
	return problems
}

// Flaws lists what no report may have, whatever it found.
func Flaws(report *finding.Report) (flaws []string) {
	for _, u := range report.Unchecked {
		if strings.HasPrefix(u.Why, diagnose.InternalError) {
			flaws = append(flaws, u.What+": "+u.Why)
		}
	}
	for _, f := range report.Findings {
		if f.Summary == "" || len(f.Fixes) == 0 || len(f.Evidence) == 0 || f.Stage == "" || f.Subject.Name == "" {
			flaws = append(flaws, fmt.Sprintf("%s lacks a subject, a summary, evidence or a fix", f.Cause))
		}
		flaws = append(flaws, Harms(f)...)
		words := []string{f.Summary, f.Detail}
		for _, fix := range f.Fixes {
			words = append(words, fix.Summary)
		}
		for _, text := range words {
			if strings.Contains(text, "%!") || strings.Contains(text, "  ") || strings.Contains(text, ` "" `) || strings.Contains(text, ` "".`) || strings.Contains(text, " :") || strings.HasSuffix(text, ":.") {
				flaws = append(flaws, fmt.Sprintf("%s has a gap in its wording: %q", f.Cause, text))
			}
		}
	}
	return flaws
}
