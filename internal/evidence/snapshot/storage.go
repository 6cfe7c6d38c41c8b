package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/kube"
)

// StorageOf returns the PVC with its PV, StorageClass and CSIDriver, as far as those are known.
func (s *Snapshot) StorageOf(pvc *corev1.PersistentVolumeClaim) kube.Storage {
	storage := kube.Storage{
		PVC:   pvc,
		PV:    s.PVs.Get("", pvc.Spec.VolumeName),
		Class: s.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(pvc)),
	}
	storage.PartialPV = storage.PV != nil && !s.Shows(storage.PV, Spec)
	storage.CSIDriver = s.CSIDrivers.Get("", storage.Driver())
	return storage
}

// DefaultStorageClass returns the class that a PVC gets if it names none, or nil.
func (s *Snapshot) DefaultStorageClass() *storagev1.StorageClass {
	return kube.DefaultStorageClass(s.StorageClasses.All())
}
