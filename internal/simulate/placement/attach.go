package placement

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Bound is kube.PVCBound.
func Bound(pvc *corev1.PersistentVolumeClaim) bool { return kube.PVCBound(pvc) }

// Reachable is kube.PVReachable.
func Reachable(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	return kube.PVReachable(pv, node)
}

// BindsLate is kube.Storage.BindsLate.
func BindsLate(s *snapshot.Snapshot, pvc *corev1.PersistentVolumeClaim) bool {
	return s.StorageOf(pvc).BindsLate()
}

// Exclusive is kube.Storage.Exclusive.
func Exclusive(s *snapshot.Snapshot, pvc *corev1.PersistentVolumeClaim) (exclusive, certain bool) {
	return s.StorageOf(pvc).Exclusive()
}

// DefaultClass is Snapshot.DefaultStorageClass.
func DefaultClass(s *snapshot.Snapshot) *storagev1.StorageClass { return s.DefaultStorageClass() }
