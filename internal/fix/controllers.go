package fix

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// makeControllerAct adds what it takes for the changes to reach a workload's pods.
func (p *Plan) makeControllerAct(workload finding.Ref) {
	if p.Unapplied[workload] {
		return
	}
	switch e := p.editOf(workload); {
	case e != nil && e.changesTemplate():
		p.replacePods(e)
	case e != nil && p.needsRestart(e):
		e.restart = true
		metav1.SetMetaDataAnnotation(&e.after.(*appsv1.Deployment).Spec.Template.ObjectMeta, kube.RestartedAtAnnotation, p.Stamp)
	case p.Refused:
		p.endBackOff(workload)
	}
}

// replacePods deletes what the workload's controller would not replace by itself after a change of the template.
func (p *Plan) replacePods(e *edit) {
	pods := p.PodsUnder(e.ref)
	unready := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return kube.PodReady(pod) || pod.DeletionTimestamp != nil })
	switch after := e.after.(type) {
	case *appsv1.Deployment:
	case *batchv1.Job:
		e.recreate = true
		p.Deleted = append(p.Deleted, pods...)
	case *corev1.Pod:
		if !canPatchPod(e.before.(*corev1.Pod), after) {
			e.recreate = true
			after.Spec.NodeName = ""
			p.Deleted = append(p.Deleted, pods...)
		}
	case *batchv1.CronJob:
		p.replaceStuckJobs(e.ref, after)
	case *appsv1.DaemonSet:
		if after.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			p.deletePods(unready)
		}
	case *appsv1.StatefulSet:
		// Without these parameters the controller may make a deleted pod again from the old template.
		strategy := &after.Spec.UpdateStrategy
		if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate == nil && len(unready) > 0 {
			strategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32)}
		}
		p.deletePods(unready)
	default:
		p.deletePods(unready)
	}
}

// canPatchPod is true if a pod without a node only gains tolerations or loses gates.
func canPatchPod(before, after *corev1.Pod) bool {
	kept := len(before.Spec.Tolerations)
	if kube.PodScheduled(before) || len(after.Spec.Tolerations) < kept {
		return false
	}
	rest := after.Spec
	rest.Tolerations = after.Spec.Tolerations[:kept]
	rest.SchedulingGates = before.Spec.SchedulingGates
	return equality.Semantic.DeepEqual(rest, before.Spec)
}

func (p *Plan) deletePods(pods []*corev1.Pod) {
	for _, pod := range pods {
		p.toDelete = append(p.toDelete, snapshot.RefOf(pod))
		p.Deleted = append(p.Deleted, pod)
	}
}

func (p *Plan) replaceStuckJobs(ref finding.Ref, cronJob *batchv1.CronJob) {
	stuck := p.stuckJobs(ref)
	for _, job := range stuck {
		p.toDelete = append(p.toDelete, job)
		p.Deleted = append(p.Deleted, p.PodsOf(job)...)
	}
	// A run that is started by hand ignores both suspend and concurrencyPolicy.
	running := slices.ContainsFunc(p.PodsUnder(ref), kube.PodReady)
	if len(stuck) > 0 && !running && !ptr.Deref(cronJob.Spec.Suspend, false) {
		p.toRerun = append(p.toRerun, ref)
	}
}

// stuckJobs returns a CronJob's Jobs that have not ended and have no ready pod. A Job may be known only from its pods.
func (p *Plan) stuckJobs(cronJob finding.Ref) (jobs []finding.Ref) {
	addJobOf := func(object kube.Object) {
		lineage := p.Lineage(object)
		i := slices.IndexFunc(lineage, func(o snapshot.Owner) bool { return o.Ref.Kind == "Job" })
		if i < 0 || lineage.Workload().Ref != cronJob {
			return
		}
		job := lineage[i].Ref
		if !slices.Contains(jobs, job) && !slices.ContainsFunc(p.PodsOf(job), kube.PodReady) {
			jobs = append(jobs, job)
		}
	}
	for _, job := range p.Jobs.In(cronJob.Namespace) {
		if w, _ := kube.WorkloadOf(job); !w.Idle {
			addJobOf(job)
		}
	}
	for _, pod := range p.PodsUnder(cronJob) {
		addJobOf(pod)
	}
	return jobs
}

// needsRestart is true of a Deployment that needs a new ReplicaSet, although its template stays as it is.
func (p *Plan) needsRestart(e *edit) bool {
	before, isDeployment := e.before.(*appsv1.Deployment)
	if !isDeployment {
		return false
	}
	// A new strategy frees quota only once an old pod has ended, and by then the refused ReplicaSet would be backing off again.
	if p.Refused && !equality.Semantic.DeepEqual(e.after.(*appsv1.Deployment).Spec.Strategy, before.Spec.Strategy) {
		return true
	}
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Restart && slices.Contains(c.Targets, e.ref) })
}

func (p *Plan) endBackOff(workload finding.Ref) {
	switch workload.Kind {
	case "Pod":
	case "CronJob":
		p.toWake = append(p.toWake, p.stuckJobs(workload)...)
	default:
		p.toWake = append(p.toWake, workload)
	}
}

// wakeAfterAdmissionChanges wakes the workloads with a new template, if their pods are refused until a later command has run.
func (p *Plan) wakeAfterAdmissionChanges() {
	if !slices.ContainsFunc(p.Written(), affectsAdmission) {
		return
	}
	for _, ref := range p.rollingOut() {
		if !slices.Contains(p.toWake, ref) {
			p.toWake = append(p.toWake, ref)
		}
	}
}

func affectsAdmission(object kube.Object) bool {
	switch snapshot.ResourceOf(object).Kind {
	case snapshot.Quotas, snapshot.Namespaces, snapshot.ServiceAccounts, snapshot.PriorityClasses:
		return true
	}
	return false
}

// rollingOut returns the workloads whose controllers get a new template to make pods from at once.
func (p *Plan) rollingOut() (refs []finding.Ref) {
	for _, ref := range p.Workloads {
		if p.Unapplied[ref] || ref.Kind == "Pod" || ref.Kind == "CronJob" {
			continue
		}
		if e := p.editOf(ref); e != nil && !e.recreate && e.changesTemplate() {
			refs = append(refs, ref)
		}
	}
	return refs
}
