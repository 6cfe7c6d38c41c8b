// Package diagnose runs the rules over a snapshot and makes a report of their verdicts.
package diagnose

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/disruption"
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
	// Skip, if set, is true of the pods and workloads that are not to be judged.
	Skip func(*snapshot.Snapshot, kube.Object) bool
	// Watching makes a report even of a namespace that does not exist, since it may have just been deleted.
	Watching bool
}

// Run answers the question. It fails only if there is nothing to judge, or ctx ends.
func Run(ctx context.Context, s *snapshot.Snapshot, q rule.Question) (*finding.Report, error) {
	return Options{}.Run(ctx, s, q)
}

// Lacking returns the evidence that the question needs next, given what the snapshot already has or failed to get.
func Lacking(ctx context.Context, s *snapshot.Snapshot, q rule.Question) []snapshot.Need {
	return Options{}.Lacking(ctx, s, q)
}

// Run is the function Run with these options.
func (o Options) Run(ctx context.Context, s *snapshot.Snapshot, q rule.Question) (_ *finding.Report, err error) {
	if q.Scope, err = q.Scope.Within(s.Saved); err != nil {
		return nil, err
	}
	r := &run{Pass: rule.NewPass(ctx, s, q), Options: o, ctx: ctx, undated: s.Undated && q.Now.IsZero(), nowGiven: !q.Now.IsZero()}
	defer r.Close()
	r.judgeAll()
	if err := r.answerable(); err != nil && ctx.Err() == nil {
		return nil, err
	}
	return r.report()
}

// Conclude makes a report of the caller's own verdicts.
func (o Options) Conclude(ctx context.Context, s *snapshot.Snapshot, q rule.Question, judge func(*rule.Pass) []correlate.Diagnosis) (*finding.Report, error) {
	r := &run{Pass: rule.NewPass(ctx, s, q), Options: o, ctx: ctx, asked: map[snapshot.Need]bool{}, foreseen: true}
	defer r.Close()
	r.judged = judge(r.Pass)
	for _, j := range r.judged {
		j.Finish(j.Lineage[0].Object)
	}
	return r.report()
}

func (r *run) report() (*finding.Report, error) {
	report := &finding.Report{APIVersion: finding.APIVersion, Now: r.Now, Checked: r.checked}
	report.Findings, report.Waiting = correlate.Findings(r.Pass, r.judged, r.mend)
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	r.noteUnchecked(report)
	date(report, r.undated)
	makeSafe(report, r.Snapshot.Mask)
	return report, nil
}

// date gives each finding its age, and drops dates that are only stand-ins.
func date(report *finding.Report, undated bool) {
	for i := range report.Findings {
		f := &report.Findings[i]
		if !f.Since.IsZero() && report.Now.After(f.Since) {
			f.Age = phrase.Duration(report.Now.Sub(f.Since))
		}
		if undated {
			f.Since = time.Time{}
		}
	}
	for i := range report.Waiting {
		w := &report.Waiting[i]
		if w.Remaining = phrase.Duration(w.Until.Sub(report.Now)); undated {
			w.Until = time.Time{}
		}
	}
	if undated {
		report.Now = time.Time{}
	}
}

// Lacking is the function Lacking with these options.
func (o Options) Lacking(ctx context.Context, s *snapshot.Snapshot, q rule.Question) []snapshot.Need {
	return slices.DeleteFunc(o.Needs(ctx, s, q), func(n snapshot.Need) bool { return !s.Pending(n) })
}

// Needs is Lacking together with all that was asked for and is there.
func (o Options) Needs(ctx context.Context, s *snapshot.Snapshot, q rule.Question) []snapshot.Need {
	r := &run{Pass: rule.NewPass(ctx, s, q), Options: o, ctx: ctx}
	defer r.Close()
	r.Planning = true
	r.judgeAll()
	return r.needs
}

// run is one pass with what it has gathered.
type run struct {
	*rule.Pass
	Options
	ctx     context.Context
	judged  []correlate.Diagnosis
	checked finding.Checked
	// stories and queued count the subjects that are neither pods nor workloads.
	stories, queued int
	// undated is true if the time is only a stand-in, and foreseen if the verdicts are about what is yet to be.
	undated, foreseen bool
	// nowGiven is true if the question says as of when to judge.
	nowGiven bool
	// needs are in the order in which they were first asked for.
	needs []snapshot.Need
	asked map[snapshot.Need]bool
	// failures are the rules that went wrong.
	failures []finding.Unchecked
}

func (r *run) judgeAll() {
	r.asked = map[snapshot.Need]bool{}
	for _, namespace := range r.Scope.Namespaces() {
		r.askForSubjects(namespace)
	}
	if r.collect() && r.Planning {
		return
	}
	namespace := r.Scope.Namespace
	for _, pod := range r.Pods.In(namespace) {
		if r.Covers(pod) && r.applied(pod) {
			r.checked.Pods++
			judge(r, podRules, pod, pod)
		}
	}
	for _, w := range r.Workloads(namespace) {
		if r.Covers(w.Object) && r.applied(w.Object) {
			if r.Snapshot.Lineage(w.Object).Workload().Ref == w.Ref {
				r.checked.Workloads++
			}
			judge(r, workloadRules, w, w.Object)
		}
	}
	r.judgeOthers()
	if !r.NoFixes {
		r.askForRemedies()
	}
}

func (r *run) judgeOthers() {
	for _, claim := range r.PVCs.In(r.Scope.Namespace) {
		if r.Covers(claim) && r.applied(claim) {
			judge(r, claimRules, claim, claim)
		}
	}
	judgeQueued(r, kueueRules, r.KueueWorkloads.In(r.Scope.Namespace))
	judgeQueued(r, gangRules, r.PodGroups.In(r.Scope.Namespace))
	for _, node := range r.Nodes.All() {
		if r.Covers(node) {
			judge(r, nodeRules, node, node)
		}
	}
	for _, object := range r.Deleted("") {
		if _, pod := object.(*corev1.Pod); !pod && r.Covers(object) {
			judge(r, deletedRules, object, object)
		}
	}
	for _, w := range r.Rejected {
		if r.Covers(w.Object) {
			r.checked.Workloads++
			judge(r, rejectedRules, w, w.Object)
		}
	}
	stories := disruption.EvictionsByWorkload(r.Pass)
	r.collect()
	for _, story := range stories {
		if r.CoversLineage(story.Lineage) {
			r.stories++
			judgeAs(r, storyRules, story, story.Lineage[0].Ref, func() snapshot.Lineage { return story.Lineage })
		}
	}
}

func judgeQueued[T kube.Object](r *run, rules []rule.Rule[T], subjects []T) {
	for _, subject := range subjects {
		if r.CoversLineage(r.Snapshot.Lineage(subject)) && r.applied(subject) {
			r.queued++
			judge(r, rules, subject, subject)
		}
	}
}

// applied is false of a manifest, about whose fate the evidence says nothing, and of what is to be skipped.
func (r *run) applied(object kube.Object) bool {
	if r.Skip != nil && r.Skip(r.Snapshot, object) {
		return false
	}
	if pod, ok := object.(*corev1.Pod); ok && pod.Status.Phase != "" {
		return true
	}
	return r.Shows(object, snapshot.Status) || len(r.EventsOf(object)) > 0
}

func judge[T any](r *run, rules []rule.Rule[T], subject T, object kube.Object) {
	judgeAs(r, rules, subject, snapshot.RefOf(object), func() snapshot.Lineage { return r.Lineage(object) })
}

func judgeAs[T any](r *run, rules []rule.Rule[T], subject T, ref finding.Ref, owners func() snapshot.Lineage) {
	for _, candidate := range rules {
		if r.ctx.Err() != nil {
			return
		}
		v := apply(r, candidate, subject, ref)
		r.checkDeclared(candidate.Name, candidate.Reads)
		var lineage snapshot.Lineage
		if v != nil {
			lineage = owners()
		}
		// Until a rule has its evidence, nobody knows whether the later ones will be asked at all.
		if pending := r.collect(); pending && r.Planning {
			return
		}
		if v == nil {
			continue
		}
		if v.Cause != "" && !rule.Ignored(lineage) {
			v.Finish(lineage[0].Object)
			r.judged = append(r.judged, correlate.Diagnosis{Verdict: v, Lineage: lineage})
		}
		return
	}
}

// apply runs one rule. One that panics costs only its own verdict.
func apply[T any](r *run, candidate rule.Rule[T], subject T, ref finding.Ref) (v *rule.Verdict) {
	defer func() {
		if cause := recover(); cause != nil {
			r.fail(ref.String(), fmt.Sprintf("rule %q failed: %v", candidate.Name, cause))
		}
	}()
	if !candidate.Applies(subject) {
		return nil
	}
	return candidate.Diagnose(r.Pass, subject)
}

// InternalError begins the reason of an unchecked entry that is a fault of whystuck's own.
const InternalError = "internal error: "

func (r *run) fail(what, why string) {
	r.failures = append(r.failures, finding.Unchecked{What: what, Why: InternalError + why})
}

// checkDeclared keeps a rule to the kinds that it declares, since the RBAC role is made from those.
func (r *run) checkDeclared(name string, reads []snapshot.Kind) {
	for _, need := range r.Wanted() {
		if !slices.Contains(reads, need.Kind) && !slices.Contains(subjectKinds, need.Kind) {
			r.fail(string(need.Kind), fmt.Sprintf("rule %q reads them without declaring it", name))
		}
	}
}

// collect notes what has been asked for. It is true if any of that has yet to be fetched.
func (r *run) collect() (pending bool) {
	for _, need := range r.TakeWanted() {
		if !r.asked[need] {
			r.asked[need], r.needs = true, append(r.needs, need)
		}
		pending = pending || r.Pending(need)
	}
	return pending
}
