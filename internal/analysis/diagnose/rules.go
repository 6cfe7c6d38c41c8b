package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/analysis/rules/container"
	"github.com/whystuck/whystuck/internal/analysis/rules/disruption"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/analysis/rules/startup"
	"github.com/whystuck/whystuck/internal/analysis/rules/unexplained"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// The rules for each sort of subject, in order. The first that gives a verdict has the last word.
var (
	podRules = []rule.Rule[*corev1.Pod]{
		disruption.Released,
		startup.LostNode,
		disruption.Terminating,
		disruption.Ended,
		scheduling.Unbound,
		startup.UnreadyNode,
		startup.Unstarted,
		container.Failing,
		unexplained.Pod,
		disruption.Pinned,
	}
	workloadRules = []rule.Rule[kube.Workload]{
		disruption.GaveUp,
		scheduling.HeldJob,
		admission.Refused,
		unexplained.Idle,
		unexplained.PastDeadline,
		unexplained.Workload,
	}
	claimRules    = []rule.Rule[*corev1.PersistentVolumeClaim]{scheduling.UnusedPVC}
	nodeRules     = []rule.Rule[*corev1.Node]{startup.LoneNode}
	storyRules    = []rule.Rule[*disruption.Evictions]{disruption.Loop, disruption.Blocked}
	kueueRules    = []rule.Rule[*addon.Workload]{scheduling.Unadmitted}
	gangRules     = []rule.Rule[*addon.PodGroup]{scheduling.Unqueued, scheduling.Podless}
	rejectedRules = []rule.Rule[kube.Workload]{admission.Refused}
	deletedRules  = []rule.Rule[kube.Object]{disruption.Held}
)

// subjectKinds are read to find the subjects and their owners.
var subjectKinds = slices.Concat([]snapshot.Kind{snapshot.Pods, snapshot.PVCs, snapshot.Namespaces, snapshot.Custom, snapshot.KueueWorkloads, snapshot.PodGroups}, snapshot.WorkloadKinds)

// Reads returns every kind that a diagnosis may read, in order.
func Reads() []snapshot.Kind {
	kinds := slices.Concat(subjectKinds, search.Reads, reads(podRules), reads(workloadRules), reads(claimRules), reads(nodeRules), reads(storyRules), reads(kueueRules), reads(gangRules), reads(deletedRules))
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func reads[T any](rules []rule.Rule[T]) (kinds []snapshot.Kind) {
	for _, r := range rules {
		kinds = append(kinds, r.Reads...)
	}
	return kinds
}

// Pod returns the verdict of the first rule that has one.
func Pod(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	for _, candidate := range podRules {
		if !candidate.Applies(pod) {
			continue
		}
		if v := candidate.Diagnose(p, pod); v != nil {
			return v
		}
	}
	return nil
}
