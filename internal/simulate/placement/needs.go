package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Reads lists the kinds that Needs may ask for, and the nodes.
var Reads = []snapshot.Kind{
	snapshot.Pods, snapshot.Nodes, snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses,
	snapshot.VolumeAttachments, snapshot.CSIDrivers, snapshot.CSINodes, snapshot.StorageCapacities,
	snapshot.ResourceClaims, snapshot.ResourceSlices, snapshot.DeviceClasses,
}

// attachLimitKinds are read in full, because the limit on attached volumes counts those of every pod.
var attachLimitKinds = []snapshot.Kind{
	snapshot.CSINodes, snapshot.CSIDrivers, snapshot.StorageCapacities, snapshot.VolumeAttachments, snapshot.PVCs, snapshot.PVs,
}

// Needs lists what the filters read for the pod, beyond the nodes. It grows as the snapshot does.
func Needs(s *snapshot.Snapshot, pod *corev1.Pod) []snapshot.Need {
	needs := []snapshot.Need{snapshot.List(snapshot.Pods, "")}
	attaches := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.CSI != nil })
	for _, use := range kube.PVCsOf(pod) {
		needs = append(needs, snapshot.List(snapshot.PVCs, pod.Namespace))
		pvc := s.PVCs.Get(pod.Namespace, use.PVC)
		if pvc == nil {
			continue
		}
		if kube.PVCBound(pvc) {
			needs = append(needs, snapshot.One(snapshot.PVs, "", pvc.Spec.VolumeName))
			pv := s.PVs.Get("", pvc.Spec.VolumeName)
			attaches = attaches || (pv != nil && mayAttach(pv))
		} else {
			needs = append(needs, snapshot.List(snapshot.StorageClasses, ""), snapshot.List(snapshot.PVs, "").IfAvailable())
			attaches = attaches || s.StorageOf(pvc).BindsLate()
		}
	}
	if attaches {
		for _, kind := range attachLimitKinds {
			needs = append(needs, snapshot.List(kind, "").IfAvailable())
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		needs = append(needs, snapshot.List(snapshot.ResourceClaims, ""), snapshot.List(snapshot.ResourceSlices, ""), snapshot.List(snapshot.DeviceClasses, ""))
	}
	return needs
}

func mayAttach(pv *corev1.PersistentVolume) bool {
	return pv.Spec.NFS == nil && pv.Spec.Local == nil && pv.Spec.HostPath == nil
}

// SelectsNamespaces is true if one of the pod's affinity terms picks namespaces by their labels.
func SelectsNamespaces(pod *corev1.Pod) bool {
	terms := slices.Concat(fwk.GetPodAffinityTerms(pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool {
		return t.NamespaceSelector != nil && t.NamespaceSelector.Size() > 0
	})
}
