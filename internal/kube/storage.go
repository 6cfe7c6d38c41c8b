package kube

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/utils/ptr"
)

// Storage is a PVC with the objects that say how its volume behaves. Those that are not known are nil.
type Storage struct {
	PVC       *corev1.PersistentVolumeClaim
	PV        *corev1.PersistentVolume
	Class     *storagev1.StorageClass
	CSIDriver *storagev1.CSIDriver
	// PartialPV is true if the PV's volume source may be missing from the evidence.
	PartialPV bool
}

// BindsLate is true if the PVC is bound only once its pod has a node: its class is WaitForFirstConsumer.
func (s Storage) BindsLate() bool {
	if s.Class == nil || s.PVC.Spec.VolumeName != "" {
		return false
	}
	return ptr.Deref(s.Class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// Static is true if the PVC's class has no provisioner, so that only an existing PV can serve it.
func (s Storage) Static() bool {
	return s.Class != nil && s.Class.Provisioner == volumehelpers.NotSupportedProvisioner
}

// SingleNode is true if the access modes allow one node at a time. Those of the PV count, and may be wider than the PVC asked for.
func (s Storage) SingleNode() bool {
	switch {
	case s.PV != nil && len(s.PV.Spec.AccessModes) > 0:
		return SingleNode(s.PV.Spec.AccessModes...)
	case len(s.PVC.Status.AccessModes) > 0:
		return SingleNode(s.PVC.Status.AccessModes...)
	}
	return SingleNode(s.PVC.Spec.AccessModes...)
}

// Driver names the CSI driver or provisioner that serves the PVC. It is empty if that is not known.
func (s Storage) Driver() string {
	switch {
	case s.PV != nil && s.PV.Spec.CSI != nil:
		return s.PV.Spec.CSI.Driver
	case s.Class != nil:
		return s.Class.Provisioner
	}
	return s.PVC.Annotations[volumehelpers.AnnStorageProvisioner]
}

// Attachable says whether the volume is attached to a node before it is mounted, and whether that is certain.
// ReadWriteOnce is enforced only on attaching.
func (s Storage) Attachable() (attachable, certain bool) {
	if s.PV != nil && s.PV.Spec.CSI == nil && !s.PartialPV {
		return InTreeAttachable(s.PV), true
	}
	if s.CSIDriver != nil {
		return ptr.Deref(s.CSIDriver.Spec.AttachRequired, true), true
	}
	return !suggestsNoAttach(cmp.Or(s.Driver(), volumehelpers.GetPersistentVolumeClaimClass(s.PVC))), false
}

// Exclusive says whether pods on two nodes cannot both use the PVC, and whether that is certain.
func (s Storage) Exclusive() (exclusive, certain bool) {
	if !s.SingleNode() {
		return false, true
	}
	return s.Attachable()
}

// noAttachHints occur in the names of drivers and classes whose volumes are mounted without being attached.
var noAttachHints = []string{
	"nfs", "efs", "smb", "cifs", "file", "cephfs", "gluster", "lustre", "fsx", "juicefs", "s3", "fuse", "blob",
	"local", "hostpath", "host-path", "no-provisioner", "lvm",
}

func suggestsNoAttach(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(noAttachHints, func(hint string) bool { return strings.Contains(name, hint) })
}

// DefaultStorageClass returns the class that a PVC gets if it names none, or nil. Of several defaults, the API server takes the newest.
func DefaultStorageClass(classes []*storagev1.StorageClass) (newest *storagev1.StorageClass) {
	for _, class := range classes {
		if !storageutil.IsDefaultAnnotation(class.ObjectMeta) {
			continue
		}
		if newest == nil || class.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			newest = class
		}
	}
	return newest
}
