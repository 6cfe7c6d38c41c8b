package rollout

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

type claimName struct{ namespace, name string }

// claimNames returns the claims of all the pods that are followed or will be made.
func (r *run) claimNames() (names []claimName) {
	seen := map[claimName]bool{}
	for _, m := range r.members {
		for _, claim := range m.claimNames() {
			if !seen[claim] {
				seen[claim], names = true, append(names, claim)
			}
		}
	}
	return names
}

// claimNames returns the claims of the member's pods, some of them more than once.
func (m *member) claimNames() (names []claimName) {
	pods := []*corev1.Pod{{Spec: m.wanted().template.Spec}}
	for _, e := range m.existing {
		pods = append(pods, e.Pod)
	}
	for _, pod := range pods {
		for _, use := range kube.PVCsOf(pod) {
			if !use.Ephemeral {
				names = append(names, claimName{m.ref.Namespace, use.PVC})
			}
		}
	}
	for _, claim := range m.ownClaims() {
		names = append(names, claimName{claim.Namespace, claim.Name})
	}
	return names
}

// ownClaims returns the claims that a StatefulSet makes for its pods.
func (m *member) ownClaims() (claims []*corev1.PersistentVolumeClaim) {
	if set, ok := m.object.(*appsv1.StatefulSet); ok {
		for _, slot := range m.slots {
			claims = append(claims, kube.OwnPVCs(set, slot)...)
		}
	}
	return claims
}

// settleClaims does what the volume controller and the provisioners would before any pod is placed.
func (r *run) settleClaims() {
	var made []kube.Object
	for _, m := range r.members {
		for _, claim := range m.ownClaims() {
			if !r.After.PVCs.Presence(claim.Namespace, claim.Name).Absent() {
				continue
			}
			l := r.ledgerOf(claim.Namespace)
			var err error
			if l.quotas, err = admit.PVC(r.After, l.quotas, claim); err != nil {
				r.refusedClaims[claimName{claim.Namespace, claim.Name}] = err.Error()
			} else {
				made = append(made, claim)
			}
		}
		for _, volume := range m.wanted().template.Spec.Volumes {
			if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
				r.rely(r.classOf(r.withDefaultClass(&corev1.PersistentVolumeClaim{Spec: volume.Ephemeral.VolumeClaimTemplate.Spec})))
			}
		}
	}
	r.world = r.After.With(snapshot.Overlay{Put: made})
	for _, name := range r.claimNames() {
		if claim := r.world.PVCs.Get(name.namespace, name.name); claim != nil && !placement.Bound(claim) && claim.DeletionTimestamp == nil {
			r.world = r.world.With(snapshot.Overlay{Put: r.settle(claim)})
		}
	}
}

func (r *run) classOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return r.world.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(claim))
}

func (r *run) withDefaultClass(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	if class := placement.DefaultClass(r.world); class != nil && !volumehelpers.PersistentVolumeClaimHasClass(claim) {
		claim = claim.DeepCopy()
		claim.Spec.StorageClassName = &class.Name
	}
	return claim
}

// settle returns an unbound claim, and perhaps its volume, as they will be.
func (r *run) settle(unbound *corev1.PersistentVolumeClaim) []kube.Object {
	claim := r.withDefaultClass(unbound).DeepCopy()
	claim.Status.Phase = corev1.ClaimPending
	class, late := r.classOf(claim), placement.BindsLate(r.world, claim)
	volumes := r.world.PVs.All()
	if name := claim.Spec.VolumeName; name != "" {
		volumes = slices.DeleteFunc(slices.Clone(volumes), func(v *corev1.PersistentVolume) bool { return v.Name != name })
	}
	volumes = slices.DeleteFunc(slices.Clone(volumes), func(v *corev1.PersistentVolume) bool { return !volumehelpers.CheckAccessModes(claim, v) })
	volume, _ := volumehelpers.FindMatchingVolume(claim, volumes, nil, nil, late, true)
	// A claim that has been waiting for its provisioner will go on waiting.
	waiting := unbound == r.Before.PVCs.Get(claim.Namespace, claim.Name) && class == r.Before.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(unbound))
	switch {
	case volume != nil:
	case class == nil || late || claim.Spec.VolumeName != "" || class.Provisioner == volumehelpers.NotSupportedProvisioner || (waiting && !r.young(claim)):
		return []kube.Object{claim}
	default:
		r.rely(class)
		if r.severalZones() {
			r.doubt(fmt.Sprintf("the zone in which claim %s will get its volume", claim.Name))
		}
		volume = provision(claim, class)
	}
	return binding{claim, volume}.objects()
}

// provision makes the volume that a class would give a claim.
func provision(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "(volume of " + claim.Namespace + "/" + claim.Name + ")"}, Spec: corev1.PersistentVolumeSpec{
		AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests, StorageClassName: class.Name,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: claim.Namespace + "/" + claim.Name}},
	}}
}

// objects returns copies of the claim and the volume, bound to each other.
func (b binding) objects() []kube.Object {
	claim, volume := b.claim.DeepCopy(), b.volume.DeepCopy()
	volume.Spec.ClaimRef, volume.Status.Phase = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}, corev1.VolumeBound
	claim.Spec.VolumeName, claim.Status.Phase = volume.Name, corev1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
	return []kube.Object{claim, volume}
}

func (r *run) young(claim *corev1.PersistentVolumeClaim) bool {
	return r.Predicting && r.Before.Taken.Sub(claim.CreationTimestamp.Time).Minutes() < 2
}

func (r *run) severalZones() bool {
	nodes := r.world.Nodes.All()
	return slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return n.Labels[corev1.LabelTopologyZone] != nodes[0].Labels[corev1.LabelTopologyZone]
	})
}

// rely takes it that a class gives a new volume. That is fair only if it has given one before.
func (r *run) rely(class *storagev1.StorageClass) {
	switch {
	case class == nil:
		r.doubt("whether an ephemeral volume can be provisioned")
	case slices.ContainsFunc(r.Before.PVs.All(), func(v *corev1.PersistentVolume) bool {
		by := v.Annotations[volumehelpers.AnnDynamicallyProvisioned]
		return by == class.Provisioner || (by != "" && v.Spec.StorageClassName == class.Name)
	}):
		r.caveats = appendNew(r.caveats, fmt.Sprintf("provisioner %s gives a new volume, as it has before", class.Provisioner))
	default:
		r.doubt(fmt.Sprintf("whether provisioner %s gives a volume", class.Provisioner))
	}
}
