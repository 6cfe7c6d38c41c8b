package rule

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
)

// KeepData advises how to keep the data of a PVC that is being deleted. It is true if that data will be, or may be, deleted with it.
func (v *Verdict) KeepData(namespace, pvcName string) (atRisk bool) {
	p := v.pass
	name := ""
	pvc := p.PVCs.Get(namespace, pvcName)
	if pvc != nil {
		name = pvc.Spec.VolumeName
	}
	if volume := p.PVOf(namespace, pvcName); volume != nil {
		name = volume.Name
	}
	switch {
	case name != "":
		return v.RetainVolume(name)
	case pvc != nil && pvc.Status.Phase == corev1.ClaimPending:
		return false
	}
	v.AddFix(finding.Safe, "if the data matters, first find the PersistentVolume of PVC %q and set its persistentVolumeReclaimPolicy to Retain", pvcName).
		WithCommands(p.Kubectl.On("get", kube.PVCRef(namespace, pvcName), "-o", "jsonpath={.spec.volumeName}"))
	return true
}

// RetainVolume advises the reclaim policy Retain for a PersistentVolume. It is false if the volume is known to have it.
func (v *Verdict) RetainVolume(name string) (atRisk bool) {
	p := v.pass
	var policy corev1.PersistentVolumeReclaimPolicy
	volume := GetOptional(p, &p.PVs, "", name)
	if volume != nil {
		policy = volume.Spec.PersistentVolumeReclaimPolicy
	}
	switch {
	case policy == corev1.PersistentVolumeReclaimRetain:
		v.AddDetail("PersistentVolume %s has the reclaim policy Retain, so its data is kept when the PVC is deleted", name)
		return false
	case policy == "":
		v.AddDetail("unless PersistentVolume %s has the reclaim policy Retain, the data is deleted with its PVC", name)
	case kube.PVLosingData(volume):
		v.AddDetail("PersistentVolume %s has the reclaim policy %s and its PVC is gone, so its data can be deleted at any moment", name, policy)
	default:
		v.AddDetail("PersistentVolume %s has the reclaim policy %s, so the data is deleted with its PVC", name, policy)
	}
	retain := fix.RetainVolume(p.Kubectl, name)
	v.AddFix(retain.Risk, "%s", retain.Summary).WithCommands(retain.Commands...)
	return true
}

// KeepReleasedData advises Retain for the PersistentVolumes that a PVC has left behind, if their data is due to be deleted.
func (v *Verdict) KeepReleasedData(namespace, pvcName string) {
	gone := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pvcName}}
	for _, pv := range ListOptional(v.pass, &v.pass.PVs, "") {
		if kube.PVLosingData(pv) && kube.ReleasedBy(pv, gone) {
			v.RetainVolume(pv.Name)
		}
	}
}
