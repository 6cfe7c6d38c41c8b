package search

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Reads lists the kinds that a search may read.
var Reads = slices.Concat(snapshot.WorkloadKinds, admit.GuardKinds, []snapshot.Kind{
	snapshot.Pods, snapshot.Nodes, snapshot.Namespaces, snapshot.Quotas, snapshot.LimitRanges, snapshot.ServiceAccounts, snapshot.PriorityClasses, snapshot.RuntimeClasses,
	snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses, snapshot.VolumeAttachments, snapshot.CSIDrivers, snapshot.CSINodes, snapshot.StorageCapacities,
	snapshot.ConfigMaps, snapshot.Secrets, snapshot.HPAs,
})

var scalable = []string{"Deployment", "StatefulSet", "ReplicaSet"}

// Needs lists what a search for the workload reads. It grows as the snapshot does.
func Needs(s *snapshot.Snapshot, workload kube.Object) []snapshot.Need {
	needs := rollout.Needs(s, workload)
	if kind := snapshot.RefOf(workload).Kind; len(needs) > 0 && slices.Contains(scalable, kind) {
		needs = append(needs, snapshot.List(snapshot.HPAs, workload.GetNamespace()).IfAvailable())
	}
	if len(needs) > 0 && len(s.Nodes.All()) > 0 {
		needs = append(needs, admit.GuardNeeds(s)...)
	}
	return needs
}

// Placeable is true if the evidence shows enough of every node to replay the scheduler.
func Placeable(s *snapshot.Snapshot) bool {
	return s.Nodes.Known("") && !slices.ContainsFunc(s.Nodes.All(), func(n *corev1.Node) bool {
		return !s.Shows(n, snapshot.Spec|snapshot.Labels|snapshot.Taints|snapshot.Allocatable)
	})
}

// doubts returns what keeps a replay that finishes from proving anything, and what it takes for granted.
func (s *search) doubts(a *attempt) (doubts, caveats []string) {
	doubts, caveats = slices.Clone(a.outcome.Doubts), slices.Clone(a.outcome.Assumptions)
	add := func(to *[]string, text string) {
		if !slices.Contains(*to, text) {
			*to = append(*to, text)
		}
	}
	if s.Cluster == nil {
		add(&doubts, "the nodes")
	}
	if len(a.plan.Commands(s.Kubectl)) > 0 && slices.ContainsFunc(a.moves, func(m move) bool { return m.Action == finding.AddNode }) {
		add(&doubts, "whether the node comes, without which the commands mend nothing")
	}
	if s.Before.Damaged {
		add(&doubts, "the part of the evidence that was lost")
	}
	for _, held := range a.plan.Held() {
		add(&doubts, held)
	}
	for _, object := range a.plan.Written() {
		if guards := admit.WriteGuards(s.Before, object); len(guards) > 0 {
			add(&caveats, fmt.Sprintf("%s %s the change to %s", phrase.List(guards, 2), phrase.Plural(len(guards), "allows", "allow"), snapshot.RefOf(object)))
		}
	}
	for _, ref := range s.Workloads {
		if w, _ := kube.WorkloadOf(a.plan.After.Find(ref)); a.plan.After.HPAOf(ref) != nil && a.plan.After.HPAOf(ref).Spec.MaxReplicas > w.Desired {
			add(&caveats, fmt.Sprintf("its autoscaler keeps %s at %s", ref, phrase.Count(int(w.Desired), "replica")))
		}
		if !a.outcome.Creates {
			continue
		}
		for _, need := range rollout.Needs(a.plan.After, a.plan.After.Find(ref)) {
			if s.lacks(a, need) {
				add(&doubts, need.String())
			}
		}
		guards := admit.Guards(s.Before, ref.Namespace)
		if len(guards) == 0 {
			continue
		}
		if s.Admitted || len(s.Before.PodsUnder(ref)) > 0 || s.Samples[ref].Pod != nil {
			add(&caveats, fmt.Sprintf("%s still %s its pods", phrase.List(guards, 2), phrase.Plural(len(guards), "admits", "admit")))
		} else {
			add(&doubts, phrase.List(guards, 2))
		}
	}
	return doubts, caveats
}

// lacks is true of evidence that admission reads and that is not there. What placement lacks, the replay has noted itself.
func (s *search) lacks(a *attempt, need snapshot.Need) bool {
	switch need.Kind {
	case snapshot.Namespaces, snapshot.Quotas, snapshot.LimitRanges:
	default:
		return false
	}
	// An empty list leaves no trace in a dump. One that has namespaces or accounts was made to be whole.
	whole := !s.Before.Live && (s.Before.Namespaces.Known("") || s.Before.ServiceAccounts.Known(s.Workloads[0].Namespace))
	return !whole && !a.plan.After.Meets(need)
}
