package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	volumeutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// SingleNode is true of a claim whose access modes allow one node at a time.
func SingleNode(s *snapshot.Snapshot, claim *corev1.PersistentVolumeClaim) bool {
	modes := claim.Spec.AccessModes
	if volume := s.PVs.Get("", claim.Spec.VolumeName); volume != nil && len(volume.Spec.AccessModes) > 0 {
		modes = volume.Spec.AccessModes
	} else if len(claim.Status.AccessModes) > 0 {
		modes = claim.Status.AccessModes
	}
	return len(modes) > 0 && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// Driver returns what serves a claim, as far as that is known.
func Driver(s *snapshot.Snapshot, claim *corev1.PersistentVolumeClaim) string {
	if volume := s.PVs.Get("", claim.Spec.VolumeName); volume != nil && volume.Spec.CSI != nil {
		return volume.Spec.CSI.Driver
	}
	if class := s.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(claim)); class != nil {
		return class.Provisioner
	}
	return claim.Annotations[volumehelpers.AnnStorageProvisioner]
}

// Attachable says whether a claim's volume is attached to a node before it is
// mounted, which is when ReadWriteOnce is enforced, and whether that is certain.
func Attachable(s *snapshot.Snapshot, claim *corev1.PersistentVolumeClaim) (attachable, certain bool) {
	if volume := s.PVs.Get("", claim.Spec.VolumeName); volume != nil && volume.Spec.CSI == nil && s.Shows(volume, snapshot.Spec) {
		return kube.InTreeAttachable(volume), true
	}
	driver := Driver(s, claim)
	if driver == "" {
		return !message.FileShare(volumehelpers.GetPersistentVolumeClaimClass(claim)), false
	}
	if known := s.CSIDrivers.Get("", driver); known != nil {
		return ptr.Deref(known.Spec.AttachRequired, true), true
	}
	return !message.FileShare(driver), false
}

// Exclusive says whether pods on two nodes cannot both use the claim, and whether that is certain.
func Exclusive(s *snapshot.Snapshot, claim *corev1.PersistentVolumeClaim) (exclusive, certain bool) {
	if !SingleNode(s, claim) {
		return false, true
	}
	return Attachable(s, claim)
}

// DefaultClass returns the class that a claim gets if it names none, or nil.
func DefaultClass(s *snapshot.Snapshot) (newest *storagev1.StorageClass) {
	for _, class := range s.StorageClasses.All() {
		if volumeutil.IsDefaultAnnotation(class.ObjectMeta) && (newest == nil || class.CreationTimestamp.After(newest.CreationTimestamp.Time)) {
			newest = class
		}
	}
	return newest
}
