package rule

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
)

// KeepData advises how to keep the data of a PVC that is being deleted. It is true if that data will be, or may be, deleted with it.
func (v *Verdict) KeepData(namespace, claimName string) (atRisk bool) {
	p, name := v.pass, ""
	claim := p.PVCs.Get(namespace, claimName)
	if claim != nil {
		name = claim.Spec.VolumeName
	}
	if volume := p.PVOf(namespace, claimName); volume != nil {
		name = volume.Name
	}
	switch {
	case name != "":
		return v.RetainVolume(name)
	case claim != nil && claim.Status.Phase == corev1.ClaimPending:
		return false
	}
	v.AddFix(finding.Safe, "if the data matters, first find the PersistentVolume of PVC %q and set its persistentVolumeReclaimPolicy to Retain", claimName).
		WithCommands(p.Kubectl.On("get", kube.PVCRef(namespace, claimName), "-o", "jsonpath={.spec.volumeName}"))
	return true
}

// RetainVolume advises the reclaim policy Retain for a PersistentVolume. It is false if the volume is known to have it.
func (v *Verdict) RetainVolume(name string) (atRisk bool) {
	p := v.pass
	var policy corev1.PersistentVolumeReclaimPolicy
	if volume := GetOptional(p, &p.PVs, "", name); volume != nil {
		policy = volume.Spec.PersistentVolumeReclaimPolicy
	}
	switch policy {
	case corev1.PersistentVolumeReclaimRetain:
		v.AddDetail("PersistentVolume %s has the reclaim policy Retain, so the data outlives its PVC", name)
		return false
	case "":
		v.AddDetail("unless PersistentVolume %s has the reclaim policy Retain, the data is deleted with its PVC", name)
	default:
		v.AddDetail("PersistentVolume %s has the reclaim policy %s, so the data is deleted with its PVC", name, policy)
	}
	patch := kubectl.JSON(kubectl.Nest(corev1.PersistentVolumeReclaimRetain, "spec", "persistentVolumeReclaimPolicy"))
	v.AddFix(finding.Safe, "keep the data: set the reclaim policy of PersistentVolume %s to Retain before anything else", name).
		WithCommands(p.Kubectl.On("patch", finding.Ref{Kind: "PersistentVolume", Name: name}, "--type=merge", "-p", patch))
	return true
}
