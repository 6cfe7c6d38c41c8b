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

// setAsideClaims removes from the pod the claims that would make the plugins
// refuse it outright, so that its other claims are still tested on each node.
// It returns a blocker for those that are at fault, and notes those that were not read.
func (t *trial) setAsideClaims() (blockers []Blocker) {
	s := t.snapshot
	for _, use := range kube.PVCsOf(t.pod) {
		claim := s.PVCs.Get(t.pod.Namespace, use.PVC)
		blocker := Blocker{Cause: cause.ClaimUnbound, Claim: use.PVC}
		switch {
		case claim == nil && s.PVCs.Presence(t.pod.Namespace, use.PVC).Absent():
			blocker.Cause, blocker.Detail = cause.ClaimMissing, "does not exist"
		case claim == nil:
		case claim.DeletionTimestamp != nil:
			blocker.Cause, blocker.Detail = cause.ClaimMissing, "is being deleted"
		case claim.Status.Phase == corev1.ClaimLost:
			blocker.Cause, blocker.Detail = cause.NoMatchingVolume, "has lost its volume"
		case Bound(claim):
			if s.PVs.Get("", claim.Spec.VolumeName) != nil {
				continue
			}
		case BindsLate(s, claim):
			class := s.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(claim))
			if s.PVs.Known("") || class.Provisioner != volumehelpers.NotSupportedProvisioner {
				continue
			}
		case claim.Spec.VolumeName != "", volumehelpers.GetPersistentVolumeClaimClass(claim) == "",
			s.StorageClasses.Presence("", volumehelpers.GetPersistentVolumeClaimClass(claim)) != snapshot.Unknown:
			blocker.Detail = "is unbound"
		}
		t.pod.Spec.Volumes = slices.DeleteFunc(t.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == use.Volume })
		if blocker.Detail == "" {
			t.untested("volumes")
			continue
		}
		blocker.Detail = fmt.Sprintf("claim %s %s", use.PVC, blocker.Detail)
		blocker.Key = blocker.Detail
		blockers = append(blockers, blocker)
	}
	return blockers
}

func (t *trial) volumes(node *corev1.Node, status *fwk.Status) (blockers []Blocker) {
	for _, text := range status.Reasons() {
		blocker := asWorded("", fwk.NewStatus(status.Code(), text))
		for _, use := range kube.PVCsOf(t.pod) {
			if t.blame(&blocker, t.snapshot.PVCs.Get(t.pod.Namespace, use.PVC), node) {
				blocker.Claim, blocker.Key = use.PVC, blocker.Detail
				break
			}
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}

// blame is true, and words the blocker, if the claim is the one that it is about.
func (t *trial) blame(blocker *Blocker, claim *corev1.PersistentVolumeClaim, node *corev1.Node) bool {
	volume := t.snapshot.PVs.Get("", claim.Spec.VolumeName)
	switch {
	case blocker.Cause == cause.VolumeNodeConflict && volume != nil && !Reachable(volume, node):
		blocker.Detail = fmt.Sprintf("claim %s is tied to %s", claim.Name, Location(volume))
	case blocker.Cause == cause.NoMatchingVolume && volume == nil && !t.servable(claim, node):
		blocker.Detail = "no volume here for claim " + claim.Name
	case blocker.Sign == message.NoCapacity && volume == nil:
		blocker.Detail = "too little storage for claim " + claim.Name
	case blocker.Cause == cause.ClaimInUse && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod):
		users := t.snapshot.PodsUsing(claim.Namespace, claim.Name)
		i := slices.IndexFunc(users, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" && !kube.PodFinished(p) })
		if i < 0 {
			return false
		}
		blocker.Holder, blocker.Detail = users[i], fmt.Sprintf("claim %s is held by %s", claim.Name, users[i].Name)
	default:
		return false
	}
	return true
}

// servable is true if an unbound claim could get a volume on the node, were it the pod's only one.
func (t *trial) servable(claim *corev1.PersistentVolumeClaim, node *corev1.Node) bool {
	if selected, chosen := claim.Annotations[volumehelpers.AnnSelectedNode]; chosen {
		return selected == node.Name
	}
	if match, err := volumehelpers.FindMatchingVolume(claim, t.snapshot.PVs.All(), node, nil, true, true); err == nil && match != nil {
		return true
	}
	class := t.snapshot.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(claim))
	return class != nil && class.Provisioner != volumehelpers.NotSupportedProvisioner && len(class.AllowedTopologies) == 0
}

// Location says where a volume can be used: "topology.kubernetes.io/zone=b". It is empty if anywhere.
func Location(volume *corev1.PersistentVolume) string {
	var alternatives []string
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			var demands []string
			for _, d := range NodeRequirementsOf(term) {
				demands = append(demands, d.String())
			}
			alternatives = append(alternatives, strings.Join(demands, ", "))
		}
		return strings.Join(alternatives, " or ")
	}
	for _, key := range kube.PVZoneLabels {
		if zones, tied := volume.Labels[key]; tied {
			return key + "=" + zones
		}
	}
	return ""
}
