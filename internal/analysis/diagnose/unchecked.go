package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// noteUnchecked lists in the report what it does not cover, and says whether that keeps a lack of findings from meaning that all is well.
func (r *run) noteUnchecked(report *finding.Report) {
	all := r.unread()
	report.Inconclusive = r.Damaged || len(r.failures)+len(r.absent()) > 0
	if !r.foreseen && len(report.Findings) == 0 {
		unsupported, inDoubt := r.unsupported()
		ageless := r.mayBeStuckByNow(report.Waiting)
		all = slices.Concat(all, unsupported, ageless)
		report.Inconclusive = report.Inconclusive || inDoubt || len(ageless)+len(r.Unreadable) > 0
	} else if !r.foreseen {
		all = append(all, r.uncheckedTargets()...)
	}
	slices.SortFunc(all, func(a, b finding.Unchecked) int {
		return cmp.Or(cmp.Compare(a.Why, b.Why), cmp.Compare(a.What, b.What))
	})
	report.Unchecked = append([]finding.Unchecked{}, slices.Compact(all)...)
}

// mayBeStuckByNow lists what is within its grace period as of the newest timestamp, in evidence that may have been taken after that period.
func (r *run) mayBeStuckByNow(waiting []finding.Waiting) (all []finding.Unchecked) {
	if len(waiting) == 0 || r.nowGiven {
		return nil
	}
	takenBy := r.TakenBy()
	for _, w := range waiting {
		if takenBy.IsZero() || takenBy.After(w.Until) {
			why := fmt.Sprintf("it is stuck if the input was taken after %s, and the input does not show when that was; give the time with --now, or paste `date -u` and its output with it", w.Until.Format(time.RFC3339))
			all = append(all, finding.Unchecked{What: w.Subject.String(), Why: why})
		}
	}
	return all
}

// unread lists what was needed and could not be had.
func (r *run) unread() []finding.Unchecked {
	all := slices.Concat([]finding.Unchecked{}, r.Unreadable, r.failures, r.absent())
	for _, need := range r.needs {
		switch failure, tried := r.Attempt(need); {
		case r.Meets(need):
		case failure != "":
			all = append(all, finding.Unchecked{What: need.String(), Why: failure})
		// What is there of a damaged list is not "not in the input". The damage has its own entry.
		case r.Damaged && r.HasAny(need.Kind):
		case !tried && !need.Optional:
			all = append(all, finding.Unchecked{What: need.String(), Why: finding.NotInInput})
		}
	}
	if !r.Live && !r.foreseen && len(r.Scope.Targets) == 0 && len(r.judged) == 0 {
		if len(r.Workloads("")) == 0 && !r.Deployments.Known(r.Scope.Namespace) {
			all = append(all, finding.Unchecked{What: "workloads", Why: finding.NotInInput})
		}
		if len(r.Pods.All()) == 0 && !r.Pods.Known(r.Scope.Namespace) {
			all = append(all, finding.Unchecked{What: "pods", Why: finding.NotInInput})
		}
	}
	return all
}
