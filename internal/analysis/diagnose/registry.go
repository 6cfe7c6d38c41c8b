package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/analysis/rules/container"
	"github.com/whystuck/whystuck/internal/analysis/rules/disruption"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/queue"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/storage"
	"github.com/whystuck/whystuck/internal/analysis/rules/startup"
	"github.com/whystuck/whystuck/internal/analysis/rules/unexplained"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
)

// registry has the rules for each kind of subject. A subject's rules run in order, and the first verdict counts.
//
// One line here is all that a new kind takes. Sources then list it, and it can be asked about by name:
//
//	kind(network.NoEndpoints),                                  // a built-in kind, which follows from the rule's type
//	custom("certificates.cert-manager.io", "Certificate", ...), // any other kind, by its CustomResourceDefinition
var registry = []registration{
	pods(podRules...),
	workloads(
		disruption.GaveUp,
		queue.HeldJob,
		admission.Refused,
		unexplained.Idle,
		unexplained.PastDeadline,
		unexplained.Workload,
	),
	kind(storage.UnusedPVC),
	kind(queue.Unadmitted),
	kind(queue.Unqueued, queue.Podless),
	nodes(startup.Node),
	deleted(disruption.Held),
	rejected(admission.Refused),
	evictions(disruption.Loop, disruption.Blocked),
}

// podRules have a name because Pod runs them too.
var podRules = []rule.Rule[*corev1.Pod]{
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

// Pod returns the verdict of the first rule that has one. It is for a pod that is not in the evidence.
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

// Reads returns every kind that a diagnosis may read, in order.
func Reads() []snapshot.Kind {
	kinds := slices.Concat(subjectKinds(), search.Reads)
	for _, entry := range registry {
		kinds = append(kinds, entry.reads...)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// CRDs returns the names of the CustomResourceDefinitions whose objects a diagnosis lists, as PLURAL.GROUP.
func CRDs() (names []string) {
	for _, entry := range registry {
		if entry.crd != "" {
			names = append(names, entry.crd)
		}
	}
	return names
}

// subjectKinds are read to find the subjects and their owners, so any rule may read them without declaring it.
func subjectKinds() []snapshot.Kind {
	kinds := []snapshot.Kind{snapshot.Namespaces, snapshot.Custom}
	for _, entry := range registry {
		kinds = append(kinds, entry.kinds...)
	}
	return kinds
}
