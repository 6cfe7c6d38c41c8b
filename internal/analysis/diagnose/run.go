package diagnose

import (
	"context"
	"fmt"
	"slices"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// run is one pass of the rules, with what it has gathered.
type run struct {
	*rule.Pass
	Options
	ctx context.Context
	// predicted is true if the verdicts are about what would happen, and nowGiven if the question says as of when to diagnose.
	predicted, nowGiven bool
	// freeKinds may be read by any rule.
	freeKinds []snapshot.Kind

	verdicts []correlate.Diagnosis
	checked  finding.Checked
	// diagnosed are the subjects of the registry's kind and custom entries. cleared are those that a rule has found not to be stuck.
	diagnosed    map[finding.Ref]kube.Object
	cleared      map[finding.Ref]bool
	sawEvictions bool
	// needs are in the order in which they were first asked for.
	needs []snapshot.Need
	asked map[snapshot.Need]bool
	// failures are the rules that went wrong.
	failures []finding.Unchecked
}

func (o Options) start(ctx context.Context, s *snapshot.Snapshot, q rule.Question) *run {
	return &run{
		Pass:      rule.NewPass(ctx, s, q),
		Options:   o,
		ctx:       ctx,
		nowGiven:  !q.Now.IsZero(),
		freeKinds: subjectKinds(),
		diagnosed: map[finding.Ref]kube.Object{},
		cleared:   map[finding.Ref]bool{},
		asked:     map[snapshot.Need]bool{},
	}
}

func (r *run) diagnoseAll() {
	for _, namespace := range r.Scope.Namespaces() {
		r.askForSubjects(namespace)
	}
	if pending := r.collectNeeds(); pending && r.Planning {
		return
	}
	for _, entry := range registry {
		entry.diagnose(r)
	}
	if !r.NoFixes {
		r.askForFixes()
	}
}

// runRules keeps the verdict of the first rule that has one.
func runRules[T any](r *run, rules []rule.Rule[T], s subject[T]) {
	for _, candidate := range rules {
		if r.ctx.Err() != nil {
			return
		}
		v := runRule(r, candidate, s)
		r.checkDeclared(candidate.Name, candidate.Reads)
		var lineage snapshot.Lineage
		if v != nil {
			lineage = s.owners()
		}
		// Until a rule has its evidence, nobody knows whether the later ones will run at all.
		if pending := r.collectNeeds(); pending && r.Planning {
			return
		}
		if v != nil {
			r.keep(v, lineage)
			return
		}
	}
}

// runRule runs one rule. One that panics costs only its own verdict.
func runRule[T any](r *run, candidate rule.Rule[T], s subject[T]) *rule.Verdict {
	defer func() {
		if failure := recover(); failure != nil {
			r.fail(s.ref.String(), fmt.Sprintf("rule %q failed: %v", candidate.Name, failure))
		}
	}()
	if !candidate.Applies(s.value) {
		return nil
	}
	return candidate.Diagnose(r.Pass, s.value)
}

func (r *run) keep(v *rule.Verdict, lineage snapshot.Lineage) {
	if v.Cause == "" || rule.Ignored(lineage) {
		r.cleared[lineage[0].Ref] = true
		return
	}
	v.Finish(lineage[0].Object)
	r.verdicts = append(r.verdicts, correlate.Diagnosis{Verdict: v, Lineage: lineage})
}

// InternalError begins the reason of an unchecked entry that is a fault of whystuck's own.
const InternalError = "internal error: "

func (r *run) fail(what, why string) {
	r.failures = append(r.failures, finding.Unchecked{What: what, Why: InternalError + why})
}

// checkDeclared keeps a rule to the kinds that it declares, since the RBAC role is made from those.
func (r *run) checkDeclared(name string, reads []snapshot.Kind) {
	for _, need := range r.Wanted() {
		if !slices.Contains(reads, need.Kind) && !slices.Contains(r.freeKinds, need.Kind) {
			r.fail(string(need.Kind), fmt.Sprintf("rule %q reads them without declaring it", name))
		}
	}
}

// collectNeeds notes what has been asked for. It is true if any of that has yet to be fetched.
func (r *run) collectNeeds() (pending bool) {
	for _, need := range r.TakeWanted() {
		if !r.asked[need] {
			r.asked[need] = true
			r.needs = append(r.needs, need)
		}
		pending = pending || r.Pending(need)
	}
	return pending
}
