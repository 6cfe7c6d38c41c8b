package rollout

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// member is a workload, or a bare pod, that is followed.
type member struct {
	ref    finding.Ref
	object kube.Object
	// verbatim is true if its template is a pod that admission has already let in, and that is no longer whole.
	verbatim bool
	// optional is true if it only competes.
	optional bool
	desired  int
	// revisions are oldest first. The last is the one that is wanted.
	revisions []*revision
	// replaces is true if its controller replaces outdated pods by itself.
	replaces bool
	// slots are a StatefulSet's ordinals or a DaemonSet's nodes, each of which needs one pod.
	slots []string
	// existing are its pods before the change, each with its revision.
	existing []existing
	sample   Sample
	// failures is in how many of the orders that were tried it did not finish.
	failures int
	// refused is the pod that its controller last failed to create.
	refused *model
	control func(*run, *member, *state, yield) bool
}

type existing struct {
	*corev1.Pod
	revision *revision
}

// revision is one version of a member's pod template.
type revision struct {
	index  int
	member *member
	// template is nil if only the pods are known, so that no more can be made.
	template *corev1.PodTemplateSpec
	hash     string
	// replicas is how many pods it is meant to have at the start.
	replicas int
	// refusal is why the ReplicaSet or the Job that would make its pods is not admitted.
	refusal string
	models  map[modelKey]*model
}

func (m *member) wanted() *revision { return m.revisions[len(m.revisions)-1] }

func (m *member) batch() bool { return m.ref.Kind == "Job" || m.ref.Kind == "CronJob" }

// nextHash stands for the hash of a template that has not been applied yet.
const nextHash = "next"

func (r *run) revise(m *member, template *corev1.PodTemplateSpec, hash string, replicas int) *revision {
	rev := &revision{index: len(r.revisions), member: m, template: template, hash: hash, replicas: replicas, models: map[modelKey]*model{}}
	r.revisions, m.revisions = append(r.revisions, rev), append(m.revisions, rev)
	return rev
}

func (r *run) join(ref finding.Ref, optional bool) (*member, error) {
	m := &member{ref: ref, object: r.After.Find(ref), optional: optional, sample: r.Samples[ref], control: (*run).keepCount}
	template := kube.TemplateOf(m.object)
	if template == nil || !r.After.Shows(m.object, snapshot.Spec) {
		return nil, fmt.Errorf("the spec of %s is not in the evidence", ref)
	}
	w, _ := kube.WorkloadOf(m.object)
	m.desired = int(w.Desired)
	switch o := m.object.(type) {
	case *appsv1.Deployment:
		r.joinDeployment(m, o)
		r.members = append(r.members, m)
		return m, nil
	case *appsv1.StatefulSet:
		r.joinStatefulSet(m, o)
	case *appsv1.DaemonSet:
		r.joinDaemonSet(m, o)
	case *batchv1.CronJob:
		job, _ := kube.WorkloadOf(&batchv1.Job{Spec: o.Spec.JobTemplate.Spec})
		m.desired = int(job.Desired)
	case *corev1.Pod:
		m.desired = 1
	}
	r.sortPods(m, template)
	r.members = append(r.members, m)
	return m, nil
}

// sortPods gives a member that is no Deployment its two revisions: what is outdated, and what is wanted.
func (r *run) sortPods(m *member, template *corev1.PodTemplateSpec) {
	before := r.Before.Find(m.ref)
	unchanged := kube.SameTemplate(kube.TemplateOf(before), template)
	old, wanted := r.revise(m, nil, "", 0), r.revise(m, template, nextHash, 0)
	for _, pod := range r.Before.PodsUnder(m.ref) {
		current := Current(r.Before, before, pod)
		// A dump may have the pods and not their workload. Nothing then tells what admission has added to them.
		if current && kube.TemplateOf(before) != nil && m.sample.Pod == nil && m.ref.Kind != "Pod" && m.ref.Kind != "CronJob" {
			m.sample = Sample{pod, kube.TemplateOf(before)}
		}
		switch {
		case m.ref.Kind == "CronJob" && (kube.PodReady(pod) || r.Predicting):
		case m.ref.Kind == "Pod" && !slices.Contains(r.Deleted, pod):
			m.existing = append(m.existing, existing{pod, wanted})
		case current && unchanged:
			m.existing, wanted.hash = append(m.existing, existing{pod, wanted}), pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		default:
			m.existing = append(m.existing, existing{pod, old})
		}
		if owner := metav1.GetControllerOfNoCopy(pod); m.ref.Kind == "CronJob" && m.sample.Pod == nil {
			if job := r.Before.Jobs.Get(pod.Namespace, owner.Name); job != nil {
				m.sample = Sample{pod, &job.Spec.Template}
			}
		}
	}
	if m.ref.Kind == "CronJob" {
		waiting := slices.DeleteFunc(slices.Clone(m.existing), func(e existing) bool { return slices.Contains(r.Deleted, e.Pod) || e.DeletionTimestamp != nil })
		m.desired = max(m.desired, len(waiting))
	}
	if m.ref.Kind == "CronJob" && len(m.existing) == 0 && !slices.ContainsFunc(r.Before.Jobs.In(m.ref.Namespace), func(job *batchv1.Job) bool { return r.Before.Lineage(job).Workload().Ref == m.ref }) {
		r.admitMaker(wanted, &batchv1.Job{})
	}
	wanted.replicas = m.desired
}

// Current is false of a pod that was made from an earlier template than the one that its workload has.
func Current(s *snapshot.Snapshot, workload kube.Object, pod *corev1.Pod) bool {
	differs := func(have, want string) bool { return have != "" && want != "" && have != want }
	switch o := workload.(type) {
	case *appsv1.StatefulSet:
		return !differs(pod.Labels[appsv1.ControllerRevisionHashLabelKey], o.Status.UpdateRevision)
	case *appsv1.DaemonSet:
		return !differs(pod.Labels["pod-template-generation"], o.Annotations[appsv1.DeprecatedTemplateGeneration])
	case *appsv1.Deployment:
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			if set := s.ReplicaSets.Get(pod.Namespace, owner.Name); set != nil {
				return kube.SameTemplate(&set.Spec.Template, &o.Spec.Template)
			}
		}
	}
	return true
}

// slotOf returns the ordinal or the node that a pod of the member is for.
func (m *member) slotOf(pod *corev1.Pod) string {
	switch m.ref.Kind {
	case "StatefulSet":
		return pod.Name[min(len(pod.Name), len(m.ref.Name)+1):]
	case "DaemonSet":
		node, _ := daemonutil.GetTargetNodeName(pod)
		return node
	}
	return ""
}

func (r *run) joinStatefulSet(m *member, set *appsv1.StatefulSet) {
	m.control, m.replaces = (*run).controlStatefulSet, set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
	first := 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	for i := range min(m.desired, MostPods) {
		m.slots = append(m.slots, strconv.Itoa(first+i))
	}
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && ptr.Deref(update.Partition, 0) > 0 {
		m.replaces = false
		r.doubt("the partition of " + m.ref.String())
	}
}

// joinQuotaRivals follows the other workloads that wait to create pods under the same quota.
func (r *run) joinQuotaRivals() {
	for _, own := range slices.Clone(r.members) {
		if len(r.After.Quotas.In(own.ref.Namespace)) == 0 {
			continue
		}
		for _, w := range r.Before.Workloads(own.ref.Namespace) {
			author := r.Before.Lineage(w.Object).Workload().Ref
			if w.Idle || w.Existing >= w.Desired || w.Desired > MostPods || slices.ContainsFunc(r.members, func(m *member) bool { return m.ref == author }) {
				continue
			}
			if _, err := r.join(author, true); err != nil {
				r.doubt(fmt.Sprintf("%s, which waits under the same quota", author))
			}
		}
	}
}
