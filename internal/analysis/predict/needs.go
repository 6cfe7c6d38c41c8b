package predict

import (
	"slices"

	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/autoscaling"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
)

// Needs lists the evidence that the prediction reads. The list grows as the snapshot does.
func (plan *Plan) Needs() []snapshot.Need {
	needs := slices.Concat(plan.keyNeeds, plan.hookNeeds())
	// The existing object of these kinds makes no difference to the outcome.
	replacedWhole := []snapshot.Kind{snapshot.Secrets, snapshot.ConfigMaps, snapshot.PDBs, snapshot.HPAs}
	for _, ref := range plan.refs {
		if kind := kindOf(ref); !slices.Contains(replacedWhole, kind) {
			needs = append(needs, snapshot.One(kind, ref.Namespace, ref.Name))
		}
		if ref.Namespace != "" {
			needs = append(needs, snapshot.One(snapshot.Namespaces, "", ref.Namespace))
		}
	}
	for _, ref := range plan.workloads {
		needs = append(needs, plan.workloadNeeds(ref)...)
	}
	if len(plan.workloads) > 0 && len(plan.before.Nodes.All()) > 0 {
		needs = append(needs, autoscaling.Needs()...)
	}
	return needs
}

func kindOf(ref finding.Ref) snapshot.Kind { return snapshot.ResourceFor("", ref.Kind).Kind }

func (plan *Plan) workloadNeeds(workload finding.Ref) []snapshot.Need {
	pod := plan.PodOf(workload)
	needs := append(search.Needs(plan.after, plan.after.Find(workload)), resourceClaimNeeds(pod)...)
	needs = slices.DeleteFunc(needs, func(need snapshot.Need) bool {
		return need.Name != "" && plan.Has(finding.Ref{Kind: need.Kind.Resource().Name, Namespace: need.Namespace, Name: need.Name})
	})
	// For a missing object, the names of the others may reveal a typo.
	for _, config := range kube.ConfigReferences(pod) {
		if plan.after.ConfigPresence(config).Absent() {
			needs = append(needs, snapshot.List(snapshot.NeedConfig(config).Kind, pod.Namespace).IfAvailable())
		}
	}
	if plan.after.ServiceAccounts.Presence(pod.Namespace, admit.ServiceAccount(pod)).Absent() {
		needs = append(needs, snapshot.List(snapshot.ServiceAccounts, pod.Namespace).IfAvailable())
	}
	return needs
}

// NeedsOfAnyPlan lists the evidence that any manifests for a namespace, or for all if it is empty, may need.
// That leaves out the keys of Secrets, because it would mean reading every Secret.
func NeedsOfAnyPlan(s *snapshot.Snapshot, namespace string) []snapshot.Need {
	needs := slices.Concat(snapshot.Lists(namespace), autoscaling.Needs(), []snapshot.Need{snapshot.List(snapshot.Pods, "")})
	// Where listing namespaces is forbidden, reading one may not be.
	if _, tried := s.Attempt(snapshot.List(snapshot.Namespaces, "")); tried && namespace != "" {
		needs = append(needs, snapshot.One(snapshot.Namespaces, "", namespace))
	}
	for _, w := range s.Workloads(namespace) {
		if s.Lineage(w.Object).Workload().Ref == w.Ref {
			needs = append(needs, search.Needs(s, w.Object)...)
		}
	}
	return slices.DeleteFunc(needs, func(need snapshot.Need) bool { return need.Kind == snapshot.Secrets && need.Keys })
}
