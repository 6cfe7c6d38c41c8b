package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// notExplained is said of an object that looks wrong, although the rules for its kind have found no cause.
const notExplained = "whystuck cannot tell why"

// explainedKinds have rules, although the evidence may only name an object of one.
var explainedKinds = []string{"Pod", "Node", "PersistentVolumeClaim", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"}

// unsupported lists the objects that no rule has diagnosed. It is true if one of them may be what is stuck.
func (r *run) unsupported() (all []finding.Unchecked, inDoubt bool) {
	if len(r.Scope.Targets) > 0 {
		all = r.uncheckedTargets()
		return all, len(all) > 0
	}
	others := map[string]int{}
	for _, u := range r.undiagnosed() {
		diagnosed := r.diagnosed[u.Ref] != nil
		switch {
		// What was fetched only for a rule, such as the owner of a pod, is no part of the question.
		case !diagnosed && (r.Attempted(snapshot.Pods) || r.Scope.Selector != nil):
		case r.looksWrong(u):
			all = append(all, finding.Unchecked{What: nameOf(u.Ref), Why: r.whyInDoubt(u)})
		case diagnosed:
		case u.SingledOut && u.Health.State != snapshot.Fine:
			all = append(all, finding.Unchecked{What: nameOf(u.Ref), Why: finding.KindNotChecked})
		default:
			others[cmp.Or(u.Ref.Kind, "object")]++
		}
	}
	inDoubt = len(all) > 0
	for kind, n := range others {
		all = append(all, finding.Unchecked{What: fmt.Sprintf("%s (%d)", kind, n), Why: finding.KindNotChecked})
	}
	return all, inDoubt
}

func (r *run) looksWrong(u snapshot.Unsupported) bool {
	if u.Health.State == snapshot.Doubtful {
		return u.SingledOut || !r.isSurvey()
	}
	return u.Health.State == snapshot.Failing
}

// isSurvey is true of evidence about a whole cluster. Every cluster has an unused Service or two.
func (r *run) isSurvey() bool { return r.Nodes.Known("") || r.Attempted(snapshot.Pods) }

func (r *run) whyInDoubt(u snapshot.Unsupported) string {
	if r.diagnosed[u.Ref] != nil || slices.Contains(explainedKinds, u.Ref.Kind) {
		return u.Health.Sign + ", and " + notExplained
	}
	return u.Health.Sign + ", and " + finding.KindNotChecked
}

func nameOf(ref finding.Ref) string {
	ref.Kind = cmp.Or(ref.Kind, "object")
	return ref.String()
}

// uncheckedTargets lists what was asked about and has not been diagnosed.
func (r *run) uncheckedTargets() (all []finding.Unchecked) {
	for _, t := range r.Scope.Targets {
		if why := r.whyUnchecked(t); why != "" {
			all = append(all, finding.Unchecked{What: t.String(), Why: why})
		}
	}
	return all
}

// checkedThroughPods are the kinds that stand for their pods when they are asked about.
var checkedThroughPods = slices.Concat([]snapshot.Kind{snapshot.Pods, snapshot.Nodes, snapshot.Namespaces}, snapshot.WorkloadKinds)

// whyUnchecked is empty if the report covers the target.
func (r *run) whyUnchecked(t scope.Target) string {
	hasVerdict := slices.ContainsFunc(r.verdicts, func(d correlate.Diagnosis) bool { return t.Is(d.Subject().Ref) })
	switch {
	case hasVerdict, slices.Contains(checkedThroughPods, t.Kind()):
		return ""
	case t.Kind() == snapshot.PVCs:
		return r.whyPVCUnchecked(t)
	}
	matching := slices.DeleteFunc(r.undiagnosed(), func(u snapshot.Unsupported) bool { return !t.Is(u.Ref) })
	if len(matching) == 0 {
		if r.wasDiagnosed(t) {
			return ""
		}
		return finding.KindNotChecked
	}
	worst := slices.MaxFunc(matching, func(a, b snapshot.Unsupported) int { return cmp.Compare(a.Health.State, b.Health.State) })
	switch {
	case worst.Health.Sign != "":
		return r.whyInDoubt(worst)
	// A custom workload is checked through its pods, as long as its own status reports no trouble.
	case r.wasDiagnosed(t), r.ownsPods(t):
		return ""
	}
	return finding.KindNotChecked
}

// whyPVCUnchecked is for a PVC without a verdict. If it is Pending, only its StorageClass can tell whether it merely waits for a pod.
func (r *run) whyPVCUnchecked(t scope.Target) string {
	if len(r.verdicts) > 0 || r.StorageClasses.Known("") {
		return ""
	}
	for ref, object := range r.diagnosed {
		pvc, isPVC := object.(*corev1.PersistentVolumeClaim)
		if isPVC && t.Is(ref) && r.isPendingWithoutEvents(pvc) {
			return "it is Pending, and " + notExplained
		}
	}
	return ""
}

// wasDiagnosed is true if the rules of the target's own kind have seen it, or all of a type that has no objects.
func (r *run) wasDiagnosed(t scope.Target) bool {
	for ref := range r.diagnosed {
		if t.Is(ref) {
			return true
		}
	}
	hasRules := t.Kind() != snapshot.Custom && slices.Contains(r.freeKinds, t.Kind())
	return t.Name == "" && hasRules && r.Coverage(t.Kind(), r.Scope.Namespace) >= snapshot.Listed
}

func (r *run) ownsPods(t scope.Target) bool {
	return slices.ContainsFunc(r.Pods.In(r.Scope.Namespace), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(r.Snapshot.Lineage(pod), func(owner snapshot.Owner) bool { return t.Is(owner.Ref) })
	})
}
