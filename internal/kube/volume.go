package kube

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

// ReleasedBy is true of a Released volume whose data is that of an earlier PVC with this one's namespace and name.
func ReleasedBy(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	earlier := volume.Spec.ClaimRef
	return volume.Status.Phase == corev1.VolumeReleased && earlier != nil && earlier.Namespace == claim.Namespace && earlier.Name == claim.Name
}

// InTreeAttachable is true of the kinds of volume, other than CSI ones, that are attached to one node before they are mounted.
func InTreeAttachable(volume *corev1.PersistentVolume) bool {
	s := volume.Spec
	return s.AWSElasticBlockStore != nil || s.GCEPersistentDisk != nil || s.AzureDisk != nil || s.Cinder != nil ||
		s.VsphereVolume != nil || s.RBD != nil || s.ISCSI != nil || s.FC != nil || s.PortworxVolume != nil
}

// PVCUse is a pod volume that a PersistentVolumeClaim backs.
type PVCUse struct {
	Volume, PVC string
	// Ephemeral is true if the claim is made for the pod from a template.
	Ephemeral bool
}

// PVCsOf returns the claims that the pod refers to.
func PVCsOf(pod *corev1.Pod) (uses []PVCUse) {
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			uses = append(uses, PVCUse{Volume: v.Name, PVC: v.PersistentVolumeClaim.ClaimName})
		case v.Ephemeral != nil:
			uses = append(uses, PVCUse{Volume: v.Name, PVC: ephemeral.VolumeClaimName(pod, v), Ephemeral: true})
		}
	}
	return uses
}

// MadeFor is true if the claim is named as a StatefulSet names the claims of that pod.
func MadeFor(claim string, pod *corev1.Pod) bool { return strings.HasSuffix(claim, "-"+pod.Name) }
