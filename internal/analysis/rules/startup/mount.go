package startup

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// provisionedPrefix begins the name of a dynamically provisioned PV.
const provisionedPrefix = "pvc-"

// mount is one of the pod's volumes, with as much of what backs it as is known.
type mount struct {
	// name is the pod's name for the volume, or else the PV's.
	name    string
	pvcName string
	pvc     *corev1.PersistentVolumeClaim
	pv      *corev1.PersistentVolume
	driver  string
	// namedByPV is true if name is the PV's although the PVC was not seen.
	namedByPV bool
}

func (m mount) String() string {
	switch {
	case m.pvcName != "" && m.name != "" && m.name == m.pvName():
		return fmt.Sprintf("volume %s (PVC %q)", m.name, m.pvcName)
	case m.pvcName != "":
		return fmt.Sprintf("PVC %q", m.pvcName)
	case m.name != "":
		return fmt.Sprintf("volume %q", m.name)
	}
	return "a volume"
}

// pvName returns the name of the PV, if it is known.
func (m mount) pvName() string {
	if m.pvc != nil {
		return m.pvc.Spec.VolumeName
	}
	if m.pvcName == "" || m.namedByPV {
		return m.name
	}
	return ""
}

// accessMode returns the widest access mode of the PVC, if it is known.
func (m mount) accessMode() corev1.PersistentVolumeAccessMode {
	if m.pvc == nil {
		return ""
	}
	modes := slices.Concat(m.pvc.Spec.AccessModes, m.pvc.Status.AccessModes)
	if len(modes) == 0 && m.pv != nil {
		modes = m.pv.Spec.AccessModes
	}
	widestFirst := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteOncePod}
	for _, mode := range widestFirst {
		if slices.Contains(modes, mode) {
			return mode
		}
	}
	return ""
}

func (c *checker) pvcMount(name, pvcName string) mount {
	m := mount{name: name, pvcName: pvcName}
	m.pvc = rule.Get(c.Pass, &c.PVCs, c.pod.Namespace, pvcName)
	m.pv = rule.GetOptional(c.Pass, &c.PVs, "", m.pvName())
	if m.pv != nil && m.pv.Spec.CSI != nil {
		m.driver = m.pv.Spec.CSI.Driver
	}
	return m
}

// mounts returns the pod's PVCs and inline CSI volumes. If there are names, of volumes or PVs, it returns only those.
func (c *checker) mounts(names []string) (mounts []mount) {
	for _, use := range kube.PVCsOf(c.pod) {
		mounts = append(mounts, c.pvcMount(use.Volume, use.PVC))
	}
	for _, volume := range c.pod.Spec.Volumes {
		if volume.CSI != nil {
			mounts = append(mounts, mount{name: volume.Name, driver: volume.CSI.Driver})
		}
	}
	if len(names) == 0 {
		return mounts
	}
	// If the pod's names for its volumes are not known, any such name must mean its only PVC.
	onlyCandidate := len(mounts) == 1 && !c.Shows(c.pod, snapshot.PodVolumes)
	if onlyCandidate && !strings.HasPrefix(names[0], provisionedPrefix) {
		return mounts
	}
	return slices.DeleteFunc(mounts, func(m mount) bool { return !slices.Contains(names, m.name) && !slices.Contains(names, m.pvName()) })
}

// mountNamed returns the mount that a message calls by that name, which may be empty.
func (c *checker) mountNamed(name string) mount {
	if name == "" {
		return mount{}
	}
	if mounts := c.mounts([]string{name}); len(mounts) > 0 {
		m := mounts[0]
		if m.pvName() == name {
			m.name = name
		}
		return m
	}
	for _, pvc := range c.PVCs.In(c.pod.Namespace) {
		if pvc.Spec.VolumeName == name {
			return c.pvcMount(name, pvc.Name)
		}
	}
	uses := kube.PVCsOf(c.pod)
	hasOneUnseenPVC := len(uses) == 1 && c.PVCs.Get(c.pod.Namespace, uses[0].PVC) == nil
	if hasOneUnseenPVC && strings.HasPrefix(name, provisionedPrefix) {
		return mount{name: name, pvcName: uses[0].PVC, namedByPV: true}
	}
	return mount{name: name}
}

// attachments returns the VolumeAttachments of the mount's PV.
func (c *checker) attachments(m mount) (attachments []*storagev1.VolumeAttachment) {
	if m.pvName() == "" {
		return nil
	}
	for _, attachment := range rule.ListOptional(c.Pass, &c.VolumeAttachments, "") {
		if ptr.Deref(attachment.Spec.Source.PersistentVolumeName, "") == m.pvName() {
			attachments = append(attachments, attachment)
		}
	}
	return attachments
}

// blamePVC makes the mount's PVC, if it has one, the culprit.
func (c *checker) blamePVC(v *rule.Verdict, m mount) {
	v.SetSharedCulprit(kube.PVCRef(c.pod.Namespace, m.pvcName))
}
