package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// UsedByAnother is true if pods of another workload use a PVC of this workload's namespace.
func (s *Snapshot) UsedByAnother(workload finding.Ref, claim string) bool {
	return slices.ContainsFunc(s.PodsUsing(workload.Namespace, claim), func(pod *corev1.Pod) bool { return s.Lineage(pod).Workload().Ref != workload })
}
