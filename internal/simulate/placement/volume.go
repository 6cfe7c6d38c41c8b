package placement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// dropUnusablePVCs removes from the pod the PVCs for which the plugins would reject it outright, so that its other
// PVCs are still tested on each node. One that is at fault becomes a blocker, and one that was not read is noted.
func (c *cycle) dropUnusablePVCs() {
	for _, use := range kube.PVCsOf(c.pod) {
		pvc := c.snapshot.PVCs.Get(c.pod.Namespace, use.PVC)
		code, fault := c.pvcFault(pvc, use.PVC)
		switch {
		case fault != "":
			detail := fmt.Sprintf("PVC %s %s", use.PVC, fault)
			c.pvcBlockers = append(c.pvcBlockers, Blocker{Cause: code, Key: detail, Detail: detail, PVC: use.PVC})
		case pvc != nil && c.canTestPVC(pvc):
			continue
		default:
			c.noteUntested(unseenVolumes)
		}
		c.pod.Spec.Volumes = slices.DeleteFunc(c.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == use.Volume })
	}
}

// pvcFault says why a PVC keeps the pod off every node, if the evidence shows that it does. The PVC is nil if it was not seen.
func (c *cycle) pvcFault(pvc *corev1.PersistentVolumeClaim, name string) (code cause.Code, fault string) {
	s := c.snapshot
	switch {
	case pvc == nil && s.PVCs.Presence(c.pod.Namespace, name).Absent():
		return cause.ClaimMissing, "does not exist"
	case pvc == nil:
		return "", ""
	case pvc.DeletionTimestamp != nil:
		return cause.ClaimMissing, "is being deleted"
	case pvc.Status.Phase == corev1.ClaimLost:
		return cause.NoMatchingVolume, "has lost its PV"
	case kube.PVCBound(pvc), s.StorageOf(pvc).BindsLate():
		return "", ""
	}
	class := volumehelpers.GetPersistentVolumeClaimClass(pvc)
	classUnread := class != "" && s.StorageClasses.Presence("", class) == snapshot.Unknown
	if classUnread && pvc.Spec.VolumeName == "" {
		// The class may be WaitForFirstConsumer.
		return "", ""
	}
	return cause.ClaimUnbound, "is unbound"
}

// canTestPVC is true if the evidence has the PV that the PVC is bound to, or all that could give it one.
func (c *cycle) canTestPVC(pvc *corev1.PersistentVolumeClaim) bool {
	s := c.snapshot
	if kube.PVCBound(pvc) {
		return s.PVs.Get("", pvc.Spec.VolumeName) != nil
	}
	if !s.StorageOf(pvc).BindsLate() {
		return false
	}
	class := s.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(pvc))
	return s.PVs.Known("") || class.Provisioner != volumehelpers.NotSupportedProvisioner
}

// explainVolumes finds the PVC behind each of the plugin's reasons, which name none.
func (c *cycle) explainVolumes(node *corev1.Node, status *fwk.Status) (blockers []Blocker) {
	for _, reason := range status.Reasons() {
		blocker := blockerFromMessage("", reason)
		for _, use := range kube.PVCsOf(c.pod) {
			detail, holder := c.explainPVC(blocker, c.snapshot.PVCs.Get(c.pod.Namespace, use.PVC), node)
			if detail != "" {
				blocker.Key, blocker.Detail = detail, detail
				blocker.PVC, blocker.Holder = use.PVC, holder
				break
			}
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}

// explainPVC returns no detail if the blocker is not about this PVC.
func (c *cycle) explainPVC(blocker Blocker, pvc *corev1.PersistentVolumeClaim, node *corev1.Node) (detail string, holder *corev1.Pod) {
	pv := c.snapshot.PVs.Get("", pvc.Spec.VolumeName)
	switch {
	case blocker.Cause == cause.VolumeNodeConflict && pv != nil && !kube.PVReachable(pv, node):
		return fmt.Sprintf("PVC %s is tied to %s", pvc.Name, Location(pv)), nil
	case blocker.Cause == cause.NoMatchingVolume && pv == nil && !c.canBindOn(pvc, node):
		return "no PV here for PVC " + pvc.Name, nil
	case blocker.Sign == message.NoCapacity && pv == nil:
		return "too little storage for PVC " + pvc.Name, nil
	case blocker.Cause == cause.ClaimInUse && slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod):
		for _, user := range c.snapshot.PodsUsing(pvc.Namespace, pvc.Name) {
			if user.Spec.NodeName != "" && !kube.PodFinished(user) {
				return fmt.Sprintf("PVC %s is held by %s", pvc.Name, user.Name), user
			}
		}
	}
	return "", nil
}

// canBindOn is true if an unbound PVC could get a PV on the node, were it the pod's only PVC.
func (c *cycle) canBindOn(pvc *corev1.PersistentVolumeClaim, node *corev1.Node) bool {
	if selected, annotated := pvc.Annotations[volumehelpers.AnnSelectedNode]; annotated {
		return selected == node.Name
	}
	match, err := volumehelpers.FindMatchingVolume(pvc, c.snapshot.PVs.All(), node, nil, true, true)
	if err == nil && match != nil {
		return true
	}
	class := c.snapshot.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(pvc))
	return class != nil && class.Provisioner != volumehelpers.NotSupportedProvisioner && len(class.AllowedTopologies) == 0
}

// Location says where a PV can be used: "topology.kubernetes.io/zone=b". It is empty if anywhere.
func Location(pv *corev1.PersistentVolume) string {
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		var alternatives []string
		for _, term := range affinity.Required.NodeSelectorTerms {
			alternatives = append(alternatives, strings.Join(Strings(NodeRequirementsOf(term)), ", "))
		}
		return strings.Join(alternatives, " or ")
	}
	for _, key := range kube.PVZoneLabels {
		if zones, labelled := pv.Labels[key]; labelled {
			return key + "=" + zones
		}
	}
	return ""
}
