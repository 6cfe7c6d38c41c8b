package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Needs lists what the filters read to judge the pod, beyond the nodes. It grows as the snapshot does.
func Needs(s *snapshot.Snapshot, pod *corev1.Pod) []snapshot.Need {
	needs := []snapshot.Need{snapshot.List(snapshot.Pods, "")}
	attached := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.CSI != nil })
	for _, use := range kube.PVCsOf(pod) {
		needs = append(needs, snapshot.List(snapshot.PVCs, pod.Namespace))
		switch claim := s.PVCs.Get(pod.Namespace, use.PVC); {
		case claim == nil:
		case Bound(claim):
			needs = append(needs, snapshot.One(snapshot.PVs, "", claim.Spec.VolumeName))
			volume := s.PVs.Get("", claim.Spec.VolumeName)
			attached = attached || (volume != nil && volume.Spec.NFS == nil && volume.Spec.Local == nil && volume.Spec.HostPath == nil)
		default:
			needs = append(needs, snapshot.List(snapshot.StorageClasses, ""), snapshot.List(snapshot.PVs, "").IfAvailable())
			attached = attached || BindsLate(s, claim)
		}
	}
	if attached {
		// The limit on attached volumes counts those of every pod.
		for _, kind := range []snapshot.Kind{snapshot.CSINodes, snapshot.CSIDrivers, snapshot.StorageCapacities, snapshot.VolumeAttachments, snapshot.PVCs, snapshot.PVs} {
			needs = append(needs, snapshot.List(kind, "").IfAvailable())
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		needs = append(needs, snapshot.List(snapshot.ResourceClaims, ""), snapshot.List(snapshot.ResourceSlices, ""), snapshot.List(snapshot.DeviceClasses, ""))
	}
	return needs
}

// SelectsNamespaces is true if one of the pod's affinity terms picks namespaces by their labels.
func SelectsNamespaces(pod *corev1.Pod) bool {
	terms := slices.Concat(fwk.GetPodAffinityTerms(pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool {
		return t.NamespaceSelector != nil && t.NamespaceSelector.Size() > 0
	})
}

// Reads lists the kinds that Needs may ask for, and the nodes.
var Reads = []snapshot.Kind{
	snapshot.Pods, snapshot.Nodes, snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses, snapshot.VolumeAttachments, snapshot.CSIDrivers, snapshot.CSINodes, snapshot.StorageCapacities,
	snapshot.ResourceClaims, snapshot.ResourceSlices, snapshot.DeviceClasses,
}
