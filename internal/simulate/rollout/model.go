package rollout

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// model is what the pods of one revision and slot have in common.
type model struct {
	*revision
	id   int
	slot string
	// spec is the pod as admission leaves it.
	spec *corev1.Pod
	// refusals are those of admission, the quota's aside.
	refusals []string
	// exclusive are its claims that attach to one node at a time, and late those that get a static volume along with a node.
	exclusive []claimName
	late      []*corev1.PersistentVolumeClaim
	// missing is a ConfigMap, a Secret or a key that it cannot start without.
	missing *kube.ConfigReference
	seeker  *placement.Seeker
}

type modelKey struct {
	slot string
	// existing is true of the model for pods that are already there, and bound if they have their nodes.
	existing, bound bool
}

func (r *run) addModel(rev *revision, key modelKey, spec *corev1.Pod) *model {
	m := &model{revision: rev, id: len(r.models), slot: key.slot, spec: spec}
	rev.models[key], r.models = m, append(r.models, m)
	for _, use := range kube.PVCsOf(spec) {
		name := claimName{spec.Namespace, use.PVC}
		claim := r.world.PVCs.Get(name.namespace, name.name)
		if refusal := r.refusedClaims[name]; refusal != "" && rev.member.ref.Kind == "StatefulSet" {
			m.refusals = append(m.refusals, refusal)
		}
		if claim == nil {
			continue
		}
		if exclusive, _ := placement.Exclusive(r.world, claim); exclusive {
			m.exclusive = append(m.exclusive, name)
		}
		if placement.BindsLate(r.world, claim) {
			m.late = append(m.late, claim)
		}
	}
	for _, ref := range kube.ConfigReferences(spec) {
		if r.world.ConfigPresence(ref).Absent() && m.missing == nil {
			m.missing = &ref
		}
	}
	return m
}

func (r *run) existingModel(e existing) *model {
	key := modelKey{e.revision.member.slotOf(e.Pod), true, kube.PodScheduled(e.Pod)}
	if known := e.revision.models[key]; known != nil {
		return known
	}
	return r.addModel(e.revision, key, e.Pod)
}

// newModel returns the pod that the controller would create for a slot.
func (r *run) newModel(rev *revision, slot string) *model {
	if known := rev.models[modelKey{slot: slot}]; known != nil {
		return known
	}
	admitted := admit.Outcome{Pod: rev.draft(slot)}
	if !rev.member.verbatim {
		admitted = admit.Prepare(r.world, admitted.Pod)
	}
	pod := admitted.Pod
	written := len(kube.Containers(pod))
	r.graft(pod, rev.member)
	if injected := len(kube.Containers(pod)) > written; injected && len(admitted.Refusals) == 0 {
		admitted = admit.Limit(r.world, pod)
		pod = admitted.Pod
	}
	mergeLabelKeys(pod)
	pinToNodeName(pod)
	if len(pod.Spec.ResourceClaims) > 0 {
		pod.Spec.ResourceClaims = nil
		r.doubt("devices")
	}
	// Those claims are made with the pod. Whether they can be provisioned has been noted.
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	m := r.addModel(rev, modelKey{slot: slot}, pod)
	if rev.refusal != "" {
		m.refusals = append(m.refusals, rev.refusal)
	}
	m.refusals = append(m.refusals, admitted.Refusals...)
	return m
}

// draft makes the pod that the controller sends to the API server.
func (rev *revision) draft(slot string) *corev1.Pod {
	m := rev.member
	pod := admit.PodFrom(kube.Workload{Ref: m.ref, Template: rev.template})
	label := func(key, value string) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }
	switch o := m.object.(type) {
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
		for _, claim := range o.Spec.VolumeClaimTemplates {
			pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }), corev1.Volume{
				Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}},
			})
		}
	}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: snapshot.ResourceOf(m.object).APIVersion(), Kind: m.ref.Kind, Name: m.ref.Name, Controller: ptr.To(true)}}
	return pod
}

// graft gives a pod what webhooks have given the member's sample.
func (r *run) graft(pod *corev1.Pod, m *member) {
	if m.sample.Pod == nil {
		return
	}
	sample, plain := m.sample.Pod, admit.PodFrom(kube.Workload{Template: m.sample.Template})
	pod.Spec.InitContainers = r.graftContainers(m, pod.Spec.InitContainers, sample.Spec.InitContainers, plain.Spec.InitContainers)
	pod.Spec.Containers = r.graftContainers(m, pod.Spec.Containers, sample.Spec.Containers, plain.Spec.Containers)
	for _, t := range sample.Spec.Tolerations {
		if !slices.ContainsFunc(plain.Spec.Tolerations, func(own corev1.Toleration) bool { return own.MatchToleration(&t) }) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, t)
		}
	}
	pod.Spec.NodeSelector = graftKeys(pod.Spec.NodeSelector, sample.Spec.NodeSelector, plain.Spec.NodeSelector)
	if plain.Spec.Affinity == nil && pod.Spec.Affinity == nil {
		pod.Spec.Affinity = sample.Spec.Affinity.DeepCopy()
	} else if m.ref.Kind != "DaemonSet" && countTerms(sample) != countTerms(plain) {
		r.doubt("the affinity that something adds to the pods of " + m.ref.String())
	}
	if len(plain.Spec.TopologySpreadConstraints)+len(pod.Spec.TopologySpreadConstraints) == 0 {
		pod.Spec.TopologySpreadConstraints = sample.DeepCopy().Spec.TopologySpreadConstraints
	}
	if sample.Spec.SchedulerName != plain.Spec.SchedulerName && sample.Spec.SchedulerName != "" {
		pod.Spec.SchedulerName = sample.Spec.SchedulerName
	}
	for _, gate := range sample.Spec.SchedulingGates {
		if !slices.Contains(plain.Spec.SchedulingGates, gate) && !r.Predicting {
			pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, gate)
		}
	}
}

func graftKeys[M ~map[K]V, K comparable, V any](into, sample, plain M) M {
	for key, value := range sample {
		_, authored := plain[key]
		if _, set := into[key]; !authored && !set {
			if into == nil {
				into = M{}
			}
			into[key] = value
		}
	}
	return into
}

func (r *run) graftContainers(m *member, into, sample, plain []corev1.Container) []corev1.Container {
	for _, c := range sample {
		named := func(other corev1.Container) bool { return other.Name == c.Name }
		authored, at := slices.IndexFunc(plain, named), slices.IndexFunc(into, named)
		switch {
		case authored < 0 && at < 0:
			into = append(into, corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy})
		case authored >= 0 && at >= 0:
			own, written := &into[at].Resources, plain[authored].Resources
			own.Requests, own.Limits = graftKeys(own.Requests, c.Resources.Requests, written.Requests), graftKeys(own.Limits, c.Resources.Limits, written.Limits)
			for _, name := range slices.Sorted(maps.Keys(written.Requests)) {
				if !c.Resources.Requests[name].Equal(written.Requests[name]) {
					r.doubt(fmt.Sprintf("the requests of %s, which something changes in each pod", m.ref))
				}
			}
		}
	}
	return into
}

func countTerms(pod *corev1.Pod) (n int) {
	for _, demands := range placement.NodeRequirements(&corev1.Pod{Spec: corev1.PodSpec{Affinity: pod.Spec.Affinity}}) {
		n += len(demands)
	}
	return n + len(placement.Terms(&pod.Spec))
}

// mergeLabelKeys does to matchLabelKeys what the API server does when a pod is created.
func mergeLabelKeys(pod *corev1.Pod) {
	merge := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, has := pod.Labels[key]; has && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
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

// pinToNodeName rewrites a pod that bypasses the scheduler as one that has to pass just the tests that its kubelet makes.
func pinToNodeName(pod *corev1.Pod) {
	if spec := &pod.Spec; spec.NodeName != "" {
		spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(nil, spec.NodeName)
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		spec.NodeName, spec.TopologySpreadConstraints, spec.SchedulerName = "", nil, corev1.DefaultSchedulerName
	}
}

// held is true of a pod that no scheduler looks at.
func (r *run) held(m *model) bool {
	return len(m.spec.Spec.SchedulingGates) > 0 || slices.Contains(r.Absent, m.spec.Spec.SchedulerName)
}

func (r *run) seek(m *model) *placement.Seeker {
	if m.seeker == nil {
		m.seeker = r.fork.Seek(m.spec)
		if name := m.spec.Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName && !m.member.optional {
			r.doubt("the rules of scheduler " + name)
		}
	}
	return m.seeker
}
