package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// ReleasedBy is true of a Released volume whose data is that of an earlier PVC with this one's namespace and name.
func ReleasedBy(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	earlier := volume.Spec.ClaimRef
	return volume.Status.Phase == corev1.VolumeReleased && earlier != nil && earlier.Namespace == claim.Namespace && earlier.Name == claim.Name
}

// UsedByAnother is true if pods of another workload use a PVC of this workload's namespace.
func (s *Snapshot) UsedByAnother(workload finding.Ref, claim string) bool {
	return slices.ContainsFunc(s.PodsUsing(workload.Namespace, claim), func(pod *corev1.Pod) bool { return s.Lineage(pod).Author().Ref != workload })
}
