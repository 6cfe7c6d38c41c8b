package rollout

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
)

// binding is a PVC with the PV that it gets.
type binding struct {
	pvc *corev1.PersistentVolumeClaim
	pv  *corev1.PersistentVolume
}

// objects returns copies of the PVC and the PV, bound to each other.
func (b binding) objects() []kube.Object {
	pvc := b.pvc.DeepCopy()
	pvc.Spec.VolumeName = b.pv.Name
	pvc.Status.Phase = corev1.ClaimBound
	metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")

	pv := b.pv.DeepCopy()
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: pvc.Namespace, Name: pvc.Name, UID: pvc.UID}
	pv.Status.Phase = corev1.VolumeBound
	return []kube.Object{pvc, pv}
}

// pvcNames returns the PVCs of all the pods that are followed or will be made.
func (sim *simulation) pvcNames() (names []types.NamespacedName) {
	seen := sets.New[types.NamespacedName]()
	for _, w := range sim.workloads {
		for _, name := range w.pvcNames() {
			if !seen.Has(name) {
				seen.Insert(name)
				names = append(names, name)
			}
		}
	}
	return names
}

// pvcNames returns the PVCs of the workload's pods, some of them more than once.
func (w *workload) pvcNames() (names []types.NamespacedName) {
	pods := []*corev1.Pod{{Spec: w.wanted().template.Spec}}
	for _, e := range w.existing {
		pods = append(pods, e.Pod)
	}
	for _, pod := range pods {
		for _, use := range kube.PVCsOf(pod) {
			if !use.Ephemeral {
				names = append(names, types.NamespacedName{Namespace: w.ref.Namespace, Name: use.PVC})
			}
		}
	}
	for _, pvc := range w.templatedPVCs() {
		names = append(names, nameOf(pvc))
	}
	return names
}

// templatedPVCs returns the PVCs that a StatefulSet makes for its pods.
func (w *workload) templatedPVCs() (pvcs []*corev1.PersistentVolumeClaim) {
	if set, ok := w.object.(*appsv1.StatefulSet); ok {
		for _, ordinal := range w.slots {
			pvcs = append(pvcs, kube.OwnPVCs(set, ordinal)...)
		}
	}
	return pvcs
}

// lacksPVC is true if one of the pod's PVCs is known not to exist.
func (sim *simulation) lacksPVC(model *podModel) bool {
	return slices.ContainsFunc(kube.PVCsOf(model.spec), func(use kube.PVCUse) bool {
		return sim.world.PVCs.Presence(model.spec.Namespace, use.PVC).Absent()
	})
}

// settlePVCs does what the StatefulSets, the PV controller and the provisioners would before any pod is placed.
func (sim *simulation) settlePVCs() {
	var created []kube.Object
	for _, w := range sim.workloads {
		created = append(created, sim.createTemplatedPVCs(w)...)
		sim.assumeEphemeralVolumes(w)
	}
	sim.world = sim.After.With(snapshot.Overlay{Put: created})
	for _, name := range sim.pvcNames() {
		pvc := sim.world.PVCs.Get(name.Namespace, name.Name)
		if pvc != nil && !kube.PVCBound(pvc) && pvc.DeletionTimestamp == nil {
			sim.world = sim.world.With(snapshot.Overlay{Put: sim.settlePVC(pvc)})
		}
	}
}

// createTemplatedPVCs returns those of a StatefulSet's PVCs that do not exist yet and that admission lets in.
func (sim *simulation) createTemplatedPVCs(w *workload) (created []kube.Object) {
	for _, pvc := range w.templatedPVCs() {
		if !sim.After.PVCs.Presence(pvc.Namespace, pvc.Name).Absent() {
			continue
		}
		account := sim.quotaAccount(pvc.Namespace)
		quotas, err := admit.PVC(sim.After, account.base, pvc)
		account.base = quotas
		if err != nil {
			sim.pvcRefusals[nameOf(pvc)] = err.Error()
			continue
		}
		created = append(created, pvc)
	}
	return created
}

func (sim *simulation) assumeEphemeralVolumes(w *workload) {
	for _, volume := range w.wanted().template.Spec.Volumes {
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		pvc := sim.withDefaultClass(&corev1.PersistentVolumeClaim{Spec: volume.Ephemeral.VolumeClaimTemplate.Spec})
		if class := classOf(sim.world, pvc); class != nil {
			sim.assumeProvisioning(class)
		} else {
			sim.doubt("whether an ephemeral volume can be provisioned")
		}
	}
}

func classOf(s *snapshot.Snapshot, pvc *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return s.StorageClasses.Get("", volumehelpers.GetPersistentVolumeClaimClass(pvc))
}

func canProvision(class *storagev1.StorageClass) bool {
	return class != nil && class.Provisioner != volumehelpers.NotSupportedProvisioner
}

// withDefaultClass returns a copy of the PVC, which has the default StorageClass if it named none.
func (sim *simulation) withDefaultClass(pvc *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	pvc = pvc.DeepCopy()
	if class := sim.world.DefaultStorageClass(); class != nil && !volumehelpers.PersistentVolumeClaimHasClass(pvc) {
		pvc.Spec.StorageClassName = &class.Name
	}
	return pvc
}

// settlePVC returns an unbound PVC, and its PV if it gets one, as they will be.
func (sim *simulation) settlePVC(unbound *corev1.PersistentVolumeClaim) []kube.Object {
	pvc := sim.withDefaultClass(unbound)
	pvc.Status.Phase = corev1.ClaimPending
	late := sim.world.StorageOf(pvc).BindsLate()
	if pv := sim.matchingPV(pvc, late); pv != nil {
		return binding{pvc, pv}.objects()
	}
	class := classOf(sim.world, pvc)
	provisionedNow := canProvision(class) && !late && pvc.Spec.VolumeName == ""
	if !provisionedNow || sim.keepsWaiting(unbound, class) {
		return []kube.Object{pvc}
	}
	sim.assumeProvisioning(class)
	if sim.hasSeveralZones() {
		sim.doubt(fmt.Sprintf("the zone in which PVC %s will get its volume", pvc.Name))
	}
	return binding{pvc, provisionedPV(pvc, class)}.objects()
}

func (sim *simulation) matchingPV(pvc *corev1.PersistentVolumeClaim, late bool) *corev1.PersistentVolume {
	candidates := slices.DeleteFunc(slices.Clone(sim.world.PVs.All()), func(pv *corev1.PersistentVolume) bool {
		namesAnother := pvc.Spec.VolumeName != "" && pvc.Spec.VolumeName != pv.Name
		return namesAnother || !volumehelpers.CheckAccessModes(pvc, pv)
	})
	pv, _ := volumehelpers.FindMatchingVolume(pvc, candidates, nil, nil, late, true)
	return pv
}

// keepsWaiting is true of a PVC that has been waiting for its provisioner, if the change touches neither it nor its class.
func (sim *simulation) keepsWaiting(pvc *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) bool {
	unchanged := pvc == sim.Before.PVCs.Get(pvc.Namespace, pvc.Name) && class == classOf(sim.Before, pvc)
	justCreated := sim.Predicting && sim.Before.Taken.Sub(pvc.CreationTimestamp.Time) < startupTime
	return unchanged && !justCreated
}

// bindLatePVCs returns the state's bindings, with static PVs for the pod's unbound PVCs on that node.
// The scheduler's plugin alone would offer the same PV to every pod.
func (sim *simulation) bindLatePVCs(s *state, model *podModel, node *corev1.Node) (bindings []binding, possible bool) {
	bindings = slices.Clip(s.bindings)
	for _, pvc := range model.latePVCs {
		if i := slices.IndexFunc(bindings, func(b binding) bool { return b.pvc == pvc }); i >= 0 {
			if !kube.PVReachable(bindings[i].pv, node) {
				return nil, false
			}
			continue
		}
		taken := map[string]*corev1.PersistentVolume{}
		for _, b := range bindings {
			taken[b.pv.Name] = b.pv
		}
		pv, _ := volumehelpers.FindMatchingVolume(pvc, sim.world.PVs.All(), node, taken, true, true)
		class := classOf(sim.world, pvc)
		switch {
		case pv != nil:
			bindings = append(bindings, binding{pvc, pv})
		case !canProvision(class):
			return nil, false
		case !model.workload.optional:
			sim.assumeProvisioning(class)
		}
	}
	return bindings, true
}

// provisionedPV makes the PV that a StorageClass would give a PVC.
func provisionedPV(pvc *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := nameOf(pvc).String()
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "(volume of " + name + ")"},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: pvc.Spec.AccessModes, Capacity: pvc.Spec.Resources.Requests, StorageClassName: class.Name,
		},
	}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: name}
	return pv
}

func (sim *simulation) hasSeveralZones() bool {
	nodes := sim.world.Nodes.All()
	return slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return n.Labels[corev1.LabelTopologyZone] != nodes[0].Labels[corev1.LabelTopologyZone]
	})
}

// assumeProvisioning takes it that a StorageClass gives a new volume. That is fair only if it has given one before.
func (sim *simulation) assumeProvisioning(class *storagev1.StorageClass) {
	hasProvisioned := slices.ContainsFunc(sim.Before.PVs.All(), func(pv *corev1.PersistentVolume) bool {
		provisioner := pv.Annotations[volumehelpers.AnnDynamicallyProvisioned]
		return provisioner == class.Provisioner || (provisioner != "" && pv.Spec.StorageClassName == class.Name)
	})
	if !hasProvisioned {
		sim.doubt(fmt.Sprintf("whether provisioner %s creates a volume", class.Provisioner))
		return
	}
	sim.assumptions = appendNew(sim.assumptions, fmt.Sprintf("provisioner %s creates a new volume, as it has before", class.Provisioner))
}
