package snapshot

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PVOf returns the PersistentVolume that a claim is bound to, or nil.
func (s *Snapshot) PVOf(namespace, claim string) *corev1.PersistentVolume {
	if c := s.PVCs.Get(namespace, claim); c != nil {
		return s.PVs.Get("", c.Spec.VolumeName)
	}
	for _, volume := range s.PVs.All() {
		if ref := volume.Spec.ClaimRef; ref != nil && ref.Namespace == namespace && ref.Name == claim && volume.Status.Phase == corev1.VolumeBound {
			return volume
		}
	}
	return nil
}

// SimulatedUID begins the UID of a pod that a simulation has placed, and that does not exist.
const SimulatedUID = "foreseen-"

// IsSimulated is true of such a pod.
func IsSimulated(pod *corev1.Pod) bool { return strings.HasPrefix(string(pod.UID), SimulatedUID) }
