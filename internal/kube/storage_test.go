package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func TestStorageExclusive(t *testing.T) {
	type modes = []corev1.PersistentVolumeAccessMode
	once := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{AccessModes: modes{corev1.ReadWriteOnce}}}
	pv := func(source corev1.PersistentVolumeSource, access ...corev1.PersistentVolumeAccessMode) *corev1.PersistentVolume {
		return &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: source, AccessModes: access}}
	}
	csi := corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.test"}}
	noAttach := &storagev1.CSIDriver{Spec: storagev1.CSIDriverSpec{AttachRequired: ptr.To(false)}}
	for _, c := range []struct {
		name               string
		storage            Storage
		exclusive, certain bool
	}{
		{"only the PVC is known", Storage{}, true, false},
		{"the PV allows more than the PVC asked for", Storage{PV: pv(csi, corev1.ReadWriteOnce, corev1.ReadWriteMany)}, false, true},
		{"a CSI driver attaches by default", Storage{PV: pv(csi), CSIDriver: &storagev1.CSIDriver{}}, true, true},
		{"a CSI driver that does not attach", Storage{PV: pv(csi), CSIDriver: noAttach}, false, true},
		{"an iSCSI disk", Storage{PV: pv(corev1.PersistentVolumeSource{ISCSI: &corev1.ISCSIPersistentVolumeSource{}})}, true, true},
		{"an NFS share", Storage{PV: pv(corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{}})}, false, true},
		{"a PV whose source is not shown", Storage{PV: pv(corev1.PersistentVolumeSource{}), PartialPV: true}, true, false},
		{"a provisioner named like a file share", Storage{Class: &storagev1.StorageClass{Provisioner: "efs.csi.aws.com"}}, false, false},
	} {
		c.storage.PVC = once
		if exclusive, certain := c.storage.Exclusive(); exclusive != c.exclusive || certain != c.certain {
			t.Errorf("%s: exclusive %t and certain %t, want %t and %t", c.name, exclusive, certain, c.exclusive, c.certain)
		}
	}
}

func TestStorageBindsLate(t *testing.T) {
	late := &storagev1.StorageClass{VolumeBindingMode: ptr.To(storagev1.VolumeBindingWaitForFirstConsumer)}
	for _, c := range []struct {
		name, volume string
		class        *storagev1.StorageClass
		want         bool
	}{
		{"WaitForFirstConsumer", "", late, true},
		{"the PVC names its PV", "pv", late, false},
		{"Immediate is the default", "", &storagev1.StorageClass{}, false},
		{"the class is not known", "", nil, false},
	} {
		pvc := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: c.volume}}
		if got := (Storage{PVC: pvc, Class: c.class}).BindsLate(); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestTheNewestDefaultStorageClassCounts(t *testing.T) {
	class := func(name, isDefault string, created int64) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
			Name:              name,
			Annotations:       map[string]string{"storageclass.kubernetes.io/is-default-class": isDefault},
			CreationTimestamp: metav1.NewTime(time.Unix(created, 0)),
		}}
	}
	classes := []*storagev1.StorageClass{class("newest", "false", 3), class("old", "true", 1), class("new", "true", 2)}
	if got := DefaultStorageClass(classes); got != classes[2] {
		t.Errorf("got %v, want class new", got)
	}
	if got := DefaultStorageClass(classes[:1]); got != nil {
		t.Errorf("got %v, want none", got)
	}
}
