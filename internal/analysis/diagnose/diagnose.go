// Package diagnose runs the rules over a snapshot and makes a report of their verdicts.
package diagnose

import (
	"context"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Options vary a diagnosis for the commands that build on it.
type Options struct {
	// NoFixes leaves out the search for fixes.
	NoFixes bool
	// RestateProblem, if set, restates each problem before fixes are sought for it.
	RestateProblem func(search.Problem) search.Problem
	// LimitSearch, if set, is given each finding and the search for its fixes, which it may run or do without.
	LimitSearch func(f *finding.Finding, search func() []finding.Fix) []finding.Fix
	// Skip, if set, is true of the objects that are not to be diagnosed.
	Skip func(*snapshot.Snapshot, kube.Object) bool
	// Watching makes a report even of a namespace that does not exist, since it may have just been deleted.
	Watching bool
}

// Run answers the question. It fails only if there is nothing to diagnose, or ctx ends.
func Run(ctx context.Context, s *snapshot.Snapshot, q rule.Question) (*finding.Report, error) {
	return Options{}.Run(ctx, s, q)
}

// Lacking returns the evidence that the question needs next, given what the snapshot already has or failed to get.
func Lacking(ctx context.Context, s *snapshot.Snapshot, q rule.Question) []snapshot.Need {
	return Options{}.Lacking(ctx, s, q)
}

// Run is the function Run with these options.
func (o Options) Run(ctx context.Context, s *snapshot.Snapshot, q rule.Question) (_ *finding.Report, err error) {
	q.Scope, err = q.Scope.Within(s.Saved)
	if err != nil {
		return nil, err
	}
	r := o.start(ctx, s, q)
	defer r.Close()
	r.diagnoseAll()
	if err := r.checkAnswerable(); err != nil && ctx.Err() == nil {
		return nil, err
	}
	return r.report()
}

// Conclude makes a report of the caller's own verdicts, which are about what would happen after a change.
func (o Options) Conclude(ctx context.Context, s *snapshot.Snapshot, q rule.Question, predict func(*rule.Pass) []correlate.Diagnosis) (*finding.Report, error) {
	r := o.start(ctx, s, q)
	defer r.Close()
	r.predicted = true
	r.verdicts = predict(r.Pass)
	for _, d := range r.verdicts {
		d.Finish(d.Subject().Object)
	}
	return r.report()
}

// Lacking is the function Lacking with these options.
func (o Options) Lacking(ctx context.Context, s *snapshot.Snapshot, q rule.Question) []snapshot.Need {
	return slices.DeleteFunc(o.Needs(ctx, s, q), func(n snapshot.Need) bool { return !s.Pending(n) })
}

// Needs is Lacking together with all that was asked for and is there.
func (o Options) Needs(ctx context.Context, s *snapshot.Snapshot, q rule.Question) []snapshot.Need {
	r := o.start(ctx, s, q)
	defer r.Close()
	r.Planning = true
	r.diagnoseAll()
	return r.needs
}

func (r *run) report() (*finding.Report, error) {
	report := &finding.Report{APIVersion: finding.APIVersion, Now: r.Now, Checked: r.checked}
	report.Findings, report.Waiting = correlate.Findings(r.Pass, r.verdicts, r.addFixes)
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	r.noteUnchecked(report)
	addAges(report)
	if !r.HasDates() && !r.nowGiven && !r.predicted {
		dropDates(report)
	}
	makeSafe(report, r.Mask)
	return report, nil
}

func addAges(report *finding.Report) {
	for i := range report.Findings {
		f := &report.Findings[i]
		if !f.Since.IsZero() && report.Now.After(f.Since) {
			f.Age = phrase.Duration(report.Now.Sub(f.Since))
		}
	}
	for i := range report.Waiting {
		w := &report.Waiting[i]
		w.Remaining = phrase.Duration(w.Until.Sub(report.Now))
	}
}

// dropDates is for a report whose dates are only stand-ins.
func dropDates(report *finding.Report) {
	report.Now = time.Time{}
	for i := range report.Findings {
		report.Findings[i].Since = time.Time{}
	}
	for i := range report.Waiting {
		report.Waiting[i].Until = time.Time{}
	}
}
