package graph

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Context returns the object and all that it is a part of: its owners, and for a pod its node and its PVCs.
// A question about any of those is a question about the object.
func Context(s *snapshot.Snapshot, object kube.Object) (refs []finding.Ref) {
	for _, owner := range s.Lineage(object) {
		refs = append(refs, owner.Ref)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		refs = slices.Concat(refs, RunsOn.From(s, pod), Mounts.From(s, pod))
	}
	return refs
}

// HPAOf returns the HorizontalPodAutoscaler that sets a workload's replicas, or nil.
func HPAOf(s *snapshot.Snapshot, workload finding.Ref) *autoscalingv2.HorizontalPodAutoscaler {
	if all := Scales.To(s, workload); len(all) > 0 {
		return all[0]
	}
	return nil
}

// UsedByAnother is true if a pod of another workload mounts that PVC of this workload's namespace.
func UsedByAnother(s *snapshot.Snapshot, workload finding.Ref, pvc string) bool {
	return slices.ContainsFunc(Mounts.To(s, kube.PVCRef(workload.Namespace, pvc)), func(pod *corev1.Pod) bool {
		return s.Lineage(pod).Workload().Ref != workload
	})
}
