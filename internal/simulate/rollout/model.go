package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// podModel is what the pods of one revision and slot have in common.
type podModel struct {
	*revision
	id   int
	slot string
	// spec is the pod as admission leaves it.
	spec *corev1.Pod
	// refusals are those of admission, other than the quota's.
	refusals []string
	// singleNodePVCs are its PVCs that attach to one node at a time.
	singleNodePVCs []types.NamespacedName
	// latePVCs are those that get their volume only along with the pod's node.
	latePVCs []*corev1.PersistentVolumeClaim
	// missingConfig is a ConfigMap, a Secret or a key that it cannot start without.
	missingConfig *kube.ConfigReference
	// finder is set once the scheduler has looked at such a pod.
	finder *placement.Finder
}

type modelKey struct {
	slot string
	// existing is true of the model for pods that are already there, and bound if they have their nodes.
	existing, bound bool
}

func (sim *simulation) addModel(rev *revision, key modelKey, spec *corev1.Pod) *podModel {
	model := &podModel{revision: rev, id: len(sim.models), slot: key.slot, spec: spec}
	rev.models[key] = model
	sim.models = append(sim.models, model)
	for _, use := range kube.PVCsOf(spec) {
		sim.notePVC(model, types.NamespacedName{Namespace: spec.Namespace, Name: use.PVC})
	}
	model.missingConfig = missingConfig(sim.world, spec)
	return model
}

func (sim *simulation) notePVC(model *podModel, name types.NamespacedName) {
	// A StatefulSet does not create a pod whose PVC it fails to create.
	if refusal := sim.pvcRefusals[name]; refusal != "" && model.workload.is("StatefulSet") {
		model.refusals = append(model.refusals, refusal)
	}
	pvc := sim.world.PVCs.Get(name.Namespace, name.Name)
	if pvc == nil {
		return
	}
	if singleNode, _ := sim.world.StorageOf(pvc).Exclusive(); singleNode {
		model.singleNodePVCs = append(model.singleNodePVCs, name)
	}
	if sim.world.StorageOf(pvc).BindsLate() {
		model.latePVCs = append(model.latePVCs, pvc)
	}
}

// missingConfig returns the first of the pod's references that is known to name nothing, or nil.
func missingConfig(s *snapshot.Snapshot, pod *corev1.Pod) *kube.ConfigReference {
	for _, ref := range kube.ConfigReferences(pod) {
		if s.ConfigPresence(ref).Absent() {
			return &ref
		}
	}
	return nil
}

func (sim *simulation) modelOfExistingPod(e existingPod) *podModel {
	key := modelKey{slot: e.revision.workload.slotOf(e.Pod), existing: true, bound: kube.PodScheduled(e.Pod)}
	if known := e.revision.models[key]; known != nil {
		return known
	}
	return sim.addModel(e.revision, key, e.Pod)
}

// modelOfNewPod returns the pod that the controller would create for a slot.
func (sim *simulation) modelOfNewPod(rev *revision, slot string) *podModel {
	key := modelKey{slot: slot}
	if known := rev.models[key]; known != nil {
		return known
	}
	admitted := sim.admit(rev.workload, rev.newPod(slot))
	pod := admitted.Pod
	mergeLabelKeys(pod)
	pinToNodeName(pod)
	if len(pod.Spec.ResourceClaims) > 0 {
		pod.Spec.ResourceClaims = nil
		sim.doubt("devices")
	}
	// The PVC of an ephemeral volume is made with the pod. settlePVCs has noted whether it can be provisioned.
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })

	model := sim.addModel(rev, key, pod)
	if rev.refusal != "" {
		model.refusals = append(model.refusals, rev.refusal)
	}
	model.refusals = append(model.refusals, admitted.Refusals...)
	return model
}

// admit runs a new pod through built-in admission, other than the quota, and adds what webhooks would.
func (sim *simulation) admit(w *workload, pod *corev1.Pod) admit.Outcome {
	outcome := admit.Outcome{Pod: pod}
	if !w.admitted {
		outcome = admit.Prepare(sim.world, pod)
	}
	ownContainers := len(kube.Containers(outcome.Pod))
	sim.imitateWebhooks(outcome.Pod, w)
	injected := len(kube.Containers(outcome.Pod)) > ownContainers
	if injected && len(outcome.Refusals) == 0 {
		// LimitRanges apply to an injected container too.
		return admit.Limit(sim.world, outcome.Pod)
	}
	return outcome
}

// newPod makes the pod that the controller sends to the API server.
func (rev *revision) newPod(slot string) *corev1.Pod {
	w := rev.workload
	pod := admit.PodFrom(kube.Workload{Ref: w.ref, Template: rev.template})
	label := func(key, value string) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }
	switch o := w.object.(type) {
	case *corev1.Pod:
		pod.OwnerReferences = o.OwnerReferences
		return pod
	case *appsv1.Deployment:
		label(appsv1.DefaultDeploymentUniqueLabelKey, rev.hash)
	case *batchv1.Job:
		label(batchv1.JobNameLabel, o.Name)
		label("job-name", o.Name)
	case *appsv1.DaemonSet:
		daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
		pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity, slot)
	case *appsv1.StatefulSet:
		pod.Name += "-" + slot
		label(appsv1.ControllerRevisionHashLabelKey, rev.hash)
		label(appsv1.StatefulSetPodNameLabel, pod.Name)
		label(appsv1.PodIndexLabel, slot)
		addPVCVolumes(pod, o)
	}
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: snapshot.ResourceOf(w.object).APIVersion(), Kind: w.ref.Kind, Name: w.ref.Name, Controller: ptr.To(true),
	}}
	return pod
}

// addPVCVolumes gives a StatefulSet's pod a volume for each volumeClaimTemplate, in place of any of the same name.
func addPVCVolumes(pod *corev1.Pod, set *appsv1.StatefulSet) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		volume := corev1.Volume{Name: template.Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: template.Name + "-" + pod.Name}
		others := slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name })
		pod.Spec.Volumes = append(others, volume)
	}
}

// mergeLabelKeys does to matchLabelKeys what the API server does when a pod is created.
func mergeLabelKeys(pod *corev1.Pod) {
	merge := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, has := pod.Labels[key]; has && selector != nil {
				requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
				selector.MatchExpressions = append(selector.MatchExpressions, requirement)
			}
		}
	}
	for _, term := range placement.Terms(&pod.Spec) {
		merge(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		merge(spread.LabelSelector, spread.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
}

// tolerateNoSchedule tolerates every taint that only the scheduler minds.
var tolerateNoSchedule = corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}

// pinToNodeName rewrites a pod that bypasses the scheduler as one that has to pass just the tests that its kubelet makes.
func pinToNodeName(pod *corev1.Pod) {
	spec := &pod.Spec
	if spec.NodeName == "" {
		return
	}
	spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(nil, spec.NodeName)
	spec.Tolerations = append(spec.Tolerations, tolerateNoSchedule)
	spec.NodeName = ""
	spec.TopologySpreadConstraints = nil
	spec.SchedulerName = corev1.DefaultSchedulerName
}
