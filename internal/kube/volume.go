package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// PVCUse is a pod volume that a PersistentVolumeClaim backs.
type PVCUse struct {
	Volume, PVC string
	// Ephemeral is true if the PVC is created for the pod from a template.
	Ephemeral bool
}

// PVCsOf returns the PVCs that the pod refers to.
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

// HasEphemeralVolume is true of a pod that gets a PVC of its own from a template.
func HasEphemeralVolume(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
}

// MadeFor is true if the PVC is named as a StatefulSet names the PVCs of that pod.
func MadeFor(pvc string, pod *corev1.Pod) bool { return strings.HasSuffix(pvc, "-"+pod.Name) }

// PVCBound is true of a PVC whose binding is complete.
func PVCBound(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Spec.VolumeName != "" && pvc.Status.Phase == corev1.ClaimBound
}

// SinglePod is true of a PVC that only one pod may use at a time.
func SinglePod(pvc *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod)
}

// SingleNode is true of access modes that allow one node at a time, as the attach/detach controller reads them.
func SingleNode(modes ...corev1.PersistentVolumeAccessMode) bool {
	return len(modes) > 0 && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// PVReleased is true of a PV whose PVC is gone. It is Failed if an attempt to reclaim it has failed, which is tried again.
func PVReleased(pv *corev1.PersistentVolume) bool {
	return pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed
}

// PVLosingData is true of a released PV whose reclaim policy may remove its data at any moment.
func PVLosingData(pv *corev1.PersistentVolume) bool {
	policy := pv.Spec.PersistentVolumeReclaimPolicy
	return PVReleased(pv) && (policy == corev1.PersistentVolumeReclaimDelete || policy == corev1.PersistentVolumeReclaimRecycle)
}

// ReleasedBy is true of a released PV whose data is that of an earlier PVC with this one's namespace and name.
func ReleasedBy(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) bool {
	earlier := pv.Spec.ClaimRef
	if !PVReleased(pv) || earlier == nil {
		return false
	}
	return earlier.Namespace == pvc.Namespace && earlier.Name == pvc.Name
}

// InTreeAttachable is true of the kinds of PV, other than CSI ones, that are attached to a node before they are mounted.
func InTreeAttachable(pv *corev1.PersistentVolume) bool {
	s := pv.Spec
	cloudDisk := s.AWSElasticBlockStore != nil || s.GCEPersistentDisk != nil || s.AzureDisk != nil || s.Cinder != nil
	blockDevice := s.VsphereVolume != nil || s.RBD != nil || s.ISCSI != nil || s.FC != nil || s.PortworxVolume != nil
	return cloudDisk || blockDevice
}

// PVNodeTerms returns the terms of a PV's node affinity, of which a node must match one.
func PVNodeTerms(pv *corev1.PersistentVolume) []corev1.NodeSelectorTerm {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return nil
	}
	return pv.Spec.NodeAffinity.Required.NodeSelectorTerms
}

// PVZoneLabels tie a PV that is older than node affinity to its zones.
var PVZoneLabels = []string{
	corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion,
}

// PVReachable is true if the PV can be used on the node.
func PVReachable(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	if volumehelpers.CheckNodeAffinity(pv, node.Labels) != nil {
		return false
	}
	for _, key := range PVZoneLabels {
		zones, tied := pv.Labels[key]
		if tied && !slices.Contains(strings.Split(zones, "__"), node.Labels[key]) {
			return false
		}
	}
	return true
}
