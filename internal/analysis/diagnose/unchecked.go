package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// noteUnchecked lists in the report what it does not cover, and says whether that keeps a lack of findings from meaning that all is well.
func (r *run) noteUnchecked(report *finding.Report) {
	missing := r.missingNamespaces()
	all := slices.Concat(r.Unreadable, r.failures, missing, r.unmetNeeds(), r.absentSubjects())
	report.Inconclusive = r.Damaged || len(r.failures) > 0 || len(missing) > 0
	switch {
	case r.predicted:
	case len(report.Findings) > 0:
		all = append(all, r.uncheckedTargets()...)
	default:
		unsupported, inDoubt := r.unsupported()
		overdue := slices.Concat(r.mayBeStuckByNow(report.Waiting), r.mayHaveLongLackedPods(report.Waiting))
		all = slices.Concat(all, unsupported, overdue)
		if inDoubt || len(overdue) > 0 || len(r.Unreadable) > 0 {
			report.Inconclusive = true
		}
	}
	slices.SortFunc(all, func(a, b finding.Unchecked) int {
		return cmp.Or(cmp.Compare(a.Why, b.Why), cmp.Compare(a.What, b.What))
	})
	report.Unchecked = append([]finding.Unchecked{}, slices.Compact(all)...)
}

// NoSuchNamespace is the reason of an unchecked entry for a namespace that was asked about.
const NoSuchNamespace = "does not exist"

// missingNamespaces lists those that are asked about and do not exist. Their empty lists are no sign of health.
func (r *run) missingNamespaces() (all []finding.Unchecked) {
	if r.predicted || !r.Attempted(snapshot.Namespaces) {
		return nil
	}
	for _, namespace := range r.Scope.Namespaces() {
		if namespace == "" || r.Namespaces.Presence("", namespace) != snapshot.Missing {
			continue
		}
		if len(r.Pods.In(namespace)) == 0 && len(r.Workloads(namespace)) == 0 {
			all = append(all, finding.Unchecked{What: "namespace " + namespace, Why: NoSuchNamespace})
		}
	}
	return all
}

// mayBeStuckByNow lists what is within its grace period as of the newest timestamp, if the evidence may have been taken after that period.
func (r *run) mayBeStuckByNow(waiting []finding.Waiting) (all []finding.Unchecked) {
	if len(waiting) == 0 || r.nowGiven {
		return nil
	}
	const why = "it is stuck if the input was taken after %s, and the input does not show when that was; " +
		"give the time with --now, or paste `date -u` and its output with it"
	takenBy := r.TakenBy()
	for _, w := range waiting {
		if takenBy.IsZero() || takenBy.After(w.Until) {
			all = append(all, finding.Unchecked{What: w.Subject.String(), Why: fmt.Sprintf(why, w.Until.Format(time.RFC3339))})
		}
	}
	return all
}

// unmetNeeds lists what the rules asked for and did not get.
func (r *run) unmetNeeds() (all []finding.Unchecked) {
	for _, need := range r.needs {
		failure, tried := r.Attempt(need)
		switch {
		case r.Meets(need):
		case failure != "":
			all = append(all, finding.Unchecked{What: need.String(), Why: failure})
		// A damaged list is partly in the input, and the damage has its own entry.
		case r.Damaged && r.HasAny(need.Kind):
		case !tried && !need.Optional:
			all = append(all, finding.Unchecked{What: need.String(), Why: finding.NotInInput})
		}
	}
	return all
}

// absentSubjects says that finding nothing is no news about the workloads, or the pods, if the evidence has none.
func (r *run) absentSubjects() (all []finding.Unchecked) {
	if r.Attempted(snapshot.Pods) || r.predicted || len(r.Scope.Targets) > 0 || len(r.verdicts) > 0 {
		return nil
	}
	if len(r.Workloads("")) == 0 && !r.Deployments.Known(r.Scope.Namespace) {
		all = append(all, finding.Unchecked{What: "workloads", Why: finding.NotInInput})
	}
	if len(r.Pods.All()) == 0 && !r.Pods.Known(r.Scope.Namespace) {
		all = append(all, finding.Unchecked{What: "pods", Why: finding.NotInInput})
	}
	return all
}
