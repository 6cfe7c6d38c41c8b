package rollout

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// workload is a workload, or a bare pod, that the simulation follows.
type workload struct {
	ref    finding.Ref
	object kube.Object
	// controller is nil for a pending pod that only competes for a node.
	controller controller
	// optional is true if it only competes, and need not finish.
	optional bool
	// admitted is true if its template is a pod that admission has already let in, and that is no longer whole.
	admitted bool

	desired int
	// maxSurge and maxUnavailable are the bounds of its rolling update, in pods.
	maxSurge, maxUnavailable int
	// replacesPods is true if its controller replaces outdated pods by itself.
	replacesPods bool
	// revisions are oldest first. The last is the one that is wanted.
	revisions []*revision
	// slots are a StatefulSet's ordinals or a DaemonSet's nodes, each of which needs one pod.
	slots []string
	// existing are its pods before the change.
	existing []existingPod
	sample   Sample

	// failedOrders is in how many of the orders that were tried it did not finish.
	failedOrders int
	// refused is the pod that its controller last failed to create.
	refused *podModel
}

// controller yields the states that a workload's controller can bring about. It returns false once no more are wanted.
type controller func(*simulation, *workload, *state, yield) bool

type existingPod struct {
	*corev1.Pod
	revision *revision
}

// revision is one version of a workload's pod template.
type revision struct {
	// index is its position in a state's replicas.
	index    int
	workload *workload
	// template is nil if only the pods are known, so that no more can be made.
	template *corev1.PodTemplateSpec
	hash     string
	// replicas is how many pods it is meant to have at the start.
	replicas int
	// refusal is why the ReplicaSet or the Job that would make its pods is not admitted.
	refusal string
	models  map[modelKey]*podModel
}

// nextHash stands for the hash of a template that has not been applied yet.
const nextHash = "next"

func (w *workload) wanted() *revision { return w.revisions[len(w.revisions)-1] }

func (w *workload) oldRevisions() []*revision { return w.revisions[:len(w.revisions)-1] }

func (w *workload) is(kinds ...string) bool { return slices.Contains(kinds, w.ref.Kind) }

// slotOf returns the ordinal or the node that a pod of the workload is for.
func (w *workload) slotOf(pod *corev1.Pod) string {
	switch w.ref.Kind {
	case "StatefulSet":
		return pod.Name[min(len(pod.Name), len(w.ref.Name)+1):]
	case "DaemonSet":
		node, _ := daemonutil.GetTargetNodeName(pod)
		return node
	}
	return ""
}

func (sim *simulation) addRevision(w *workload, template *corev1.PodTemplateSpec, hash string, replicas int) *revision {
	rev := &revision{
		index: len(sim.revisions), workload: w, template: template, hash: hash, replicas: replicas, models: map[modelKey]*podModel{},
	}
	sim.revisions = append(sim.revisions, rev)
	w.revisions = append(w.revisions, rev)
	return rev
}

func (sim *simulation) follows(ref finding.Ref) bool {
	return slices.ContainsFunc(sim.workloads, func(w *workload) bool { return w.ref == ref })
}

// follow adds a workload that the scenario does not name. It returns false if the evidence lacks its spec.
func (sim *simulation) follow(ref finding.Ref, optional bool) bool {
	w, err := sim.newWorkload(ref, optional)
	if err != nil {
		return false
	}
	sim.workloads = append(sim.workloads, w)
	return true
}

// followQuotaCompetitors follows the other workloads that wait to create pods under the same quota.
func (sim *simulation) followQuotaCompetitors() {
	for _, own := range slices.Clone(sim.workloads) {
		if len(sim.After.Quotas.In(own.ref.Namespace)) == 0 {
			continue
		}
		for _, other := range sim.Before.Workloads(own.ref.Namespace) {
			ref := sim.Before.Lineage(other.Object).Workload().Ref
			lacksPods := !other.Idle && other.Existing < other.Desired
			if !lacksPods || other.Desired > MostPods || sim.follows(ref) {
				continue
			}
			if !sim.follow(ref, true) {
				sim.doubt(fmt.Sprintf("%s, which waits for the same quota", ref))
			}
		}
	}
}

func (sim *simulation) newWorkload(ref finding.Ref, optional bool) (*workload, error) {
	object := sim.After.Find(ref)
	template := kube.TemplateOf(object)
	if template == nil || !sim.After.Shows(object, snapshot.Spec) {
		return nil, fmt.Errorf("the spec of %s is not in the evidence", ref)
	}
	view, _ := kube.WorkloadOf(object)
	w := &workload{
		ref: ref, object: object, controller: (*simulation).syncReplicas,
		optional: optional, desired: int(view.Desired), sample: sim.Samples[ref],
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		sim.initDeployment(w, view)
		return w, nil
	case *appsv1.StatefulSet:
		sim.initStatefulSet(w, view)
	case *appsv1.DaemonSet:
		sim.initDaemonSet(w, view)
	case *batchv1.CronJob:
		job, _ := kube.WorkloadOf(&batchv1.Job{Spec: o.Spec.JobTemplate.Spec})
		w.desired = int(job.Desired)
	case *corev1.Pod:
		w.desired = 1
	}
	sim.splitIntoOldAndWanted(w, template)
	if w.is("CronJob") {
		sim.initCronJob(w)
	}
	w.wanted().replicas = w.desired
	return w, nil
}

// splitIntoOldAndWanted gives a workload that has no ReplicaSets two revisions, and each of its pods to one of them.
func (sim *simulation) splitIntoOldAndWanted(w *workload, template *corev1.PodTemplateSpec) {
	before := sim.Before.Find(w.ref)
	unchanged := kube.SameTemplate(kube.TemplateOf(before), template)
	old := sim.addRevision(w, nil, "", 0)
	wanted := sim.addRevision(w, template, nextHash, 0)
	for _, pod := range sim.Before.PodsUnder(w.ref) {
		if w.sample.Pod == nil {
			w.sample = sim.sampleFrom(w, before, pod)
		}
		switch {
		case w.is("CronJob") && (kube.PodReady(pod) || sim.Predicting):
			// The pod is of an earlier run, which the next one does not replace.
		case w.is("Pod") && !slices.Contains(sim.Deleted, pod):
			w.existing = append(w.existing, existingPod{pod, wanted})
		case unchanged && Current(sim.Before, before, pod):
			w.existing = append(w.existing, existingPod{pod, wanted})
			wanted.hash = pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		default:
			w.existing = append(w.existing, existingPod{pod, old})
		}
	}
}

// sampleFrom pairs a pod with the template that it was made from. It is empty if the evidence lacks that template.
func (sim *simulation) sampleFrom(w *workload, before kube.Object, pod *corev1.Pod) Sample {
	switch w.ref.Kind {
	case "Pod":
	case "CronJob":
		if job := sim.Before.Jobs.Get(pod.Namespace, metav1.GetControllerOfNoCopy(pod).Name); job != nil {
			return Sample{pod, &job.Spec.Template}
		}
	default:
		if template := kube.TemplateOf(before); template != nil && Current(sim.Before, before, pod) {
			return Sample{pod, template}
		}
	}
	return Sample{}
}

// initCronJob counts the pods of the runs that still wait, or else the Job of the first run.
func (sim *simulation) initCronJob(w *workload) {
	waiting := 0
	for _, e := range w.existing {
		if e.DeletionTimestamp == nil && !slices.Contains(sim.Deleted, e.Pod) {
			waiting++
		}
	}
	w.desired = max(w.desired, waiting)

	isRun := func(job *batchv1.Job) bool { return sim.Before.Lineage(job).Workload().Ref == w.ref }
	if len(w.existing) == 0 && !slices.ContainsFunc(sim.Before.Jobs.In(w.ref.Namespace), isRun) {
		sim.chargeOwner(w.wanted(), &batchv1.Job{})
	}
}

// Current is false of a pod that was made from an earlier template than the one that its workload has.
func Current(s *snapshot.Snapshot, workload kube.Object, pod *corev1.Pod) bool {
	deployment, isDeployment := workload.(*appsv1.Deployment)
	if !isDeployment {
		return !kube.Workload{Object: workload}.Outdates(pod)
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return true
	}
	replicaSet := s.ReplicaSets.Get(pod.Namespace, owner.Name)
	return replicaSet == nil || kube.SameTemplate(&replicaSet.Spec.Template, &deployment.Spec.Template)
}
