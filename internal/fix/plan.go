// Package fix treats fixes as data. A plan is a set of patches, from which follow
// the snapshot to replay, the commands to run and the YAML to put in the source.
package fix

import (
	"fmt"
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
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Change is one step of a fix.
type Change struct {
	Action finding.Action
	// Summary is a clause in the imperative.
	Summary string
	// Edit is applied to a copy of each of the targets.
	Targets []finding.Ref
	Edit    func(kube.Object)
	// Restart is true if a Deployment has to start a new rollout, even if its template stays as it is.
	Restart bool
	// Create are new objects.
	Create []kube.Object
	// Sketch, if set, stands for Create in the manifest.
	Sketch []kube.Object
}

// Situation is what a plan is made for.
type Situation struct {
	*snapshot.Snapshot
	// Workloads are those that are stuck, and Refused is true if their controllers have been failing to create pods.
	Workloads []finding.Ref
	Refused   bool
	// Unapplied are objects that are only in a manifest, so that no command can change them.
	Unapplied map[finding.Ref]bool
	// Stamp differs from one run to the next.
	Stamp string
}

// edit is all that a plan does to one object.
type edit struct {
	before, after kube.Object
	// patch leads from the one to the other, once check has passed.
	patch fields
	// recreate is true if the fields are immutable.
	recreate bool
	// restart is true if a Deployment needs a new ReplicaSet, although its template stays as it is.
	restart bool
}

// Plan is some changes with all that has to go with them.
type Plan struct {
	Situation
	Changes []Change
	// After is the snapshot with the changes, and Deleted the pods that the commands delete.
	After   *snapshot.Snapshot
	Deleted []*corev1.Pod

	edits []*edit
	// remove are deleted by name, rerun are CronJobs to start now, and wake are controllers in back-off.
	remove, rerun, wake []finding.Ref
}

// restartedAt is the annotation by which kubectl starts a rollout.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// New makes the plan. It fails if a change is for an object that is not fully known, or makes one invalid.
func New(s Situation, changes []Change) (*Plan, error) {
	p := &Plan{Situation: s, Changes: changes}
	var overlay snapshot.Overlay
	for _, change := range changes {
		overlay.Put = append(overlay.Put, change.Create...)
		for _, target := range change.Targets {
			e := p.editOf(target)
			if e == nil {
				before := s.Find(target)
				if before == nil || snapshot.ResourceOf(before) == nil || !s.Shows(before, snapshot.Spec) {
					return nil, fmt.Errorf("%s is not in the evidence in full", target)
				}
				e = &edit{before: before, after: snapshot.Copy(before)}
				p.edits = append(p.edits, e)
			}
			change.Edit(e.after)
		}
	}
	for _, workload := range s.Workloads {
		p.follow(workload)
	}
	for _, e := range p.edits {
		if err := e.check(); err != nil {
			return nil, err
		}
		_, claim := e.after.(*corev1.PersistentVolumeClaim)
		e.recreate, overlay.Put = e.recreate || claim, append(overlay.Put, e.after)
	}
	// Their controllers are refused until those later commands have run.
	if slices.ContainsFunc(p.Written(), admits) {
		p.wake = append(p.wake, slices.DeleteFunc(p.rolled(), func(ref finding.Ref) bool { return slices.Contains(p.wake, ref) })...)
	}
	p.After = s.With(overlay)
	return p, nil
}

// admits is true of an object on which admission depends.
func admits(object kube.Object) bool {
	return slices.Contains([]snapshot.Kind{snapshot.Quotas, snapshot.Namespaces, snapshot.ServiceAccounts, snapshot.PriorityClasses}, snapshot.ResourceOf(object).Kind)
}

// rolled returns the workloads whose controllers get a new template to make pods from.
func (p *Plan) rolled() (refs []finding.Ref) {
	for _, ref := range p.Workloads {
		if e := p.editOf(ref); e != nil && !e.recreate && !p.Unapplied[ref] && ref.Kind != "Pod" && ref.Kind != "CronJob" &&
			!kube.SameTemplate(kube.TemplateOf(e.before), kube.TemplateOf(e.after)) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// Written returns the objects that the commands create or change.
func (p *Plan) Written() (objects []kube.Object) {
	for _, change := range p.Changes {
		objects = append(objects, slices.DeleteFunc(slices.Clone(change.Create), func(o kube.Object) bool { return snapshot.RefOf(o).Kind == "Node" })...)
	}
	for _, e := range p.edits {
		if !p.Unapplied[snapshot.RefOf(e.before)] {
			objects = append(objects, e.after)
		}
	}
	return objects
}

// Held names the finalizers of others on what the commands delete. A command waits for as long as they stay.
func (p *Plan) Held() (held []string) {
	for _, object := range p.doomed() {
		for _, name := range object.GetFinalizers() {
			if _, own := message.Finalizer(name); !own {
				held = append(held, fmt.Sprintf("finalizer %s, which holds up the deletion of %s", name, snapshot.RefOf(object)))
			}
		}
	}
	return held
}

func (p *Plan) editOf(ref finding.Ref) *edit {
	if i := slices.IndexFunc(p.edits, func(e *edit) bool { return snapshot.RefOf(e.before) == ref }); i >= 0 {
		return p.edits[i]
	}
	return nil
}

// follow adds what it takes for a workload's controller to act on the changes.
func (p *Plan) follow(workload finding.Ref) {
	if p.Unapplied[workload] {
		return
	}
	e := p.editOf(workload)
	if e == nil || kube.SameTemplate(kube.TemplateOf(e.before), kube.TemplateOf(e.after)) {
		p.wakeUp(workload, e)
		return
	}
	pods := p.PodsUnder(workload)
	unready := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return kube.PodReady(pod) || pod.DeletionTimestamp != nil })
	switch o := e.after.(type) {
	case *appsv1.Deployment:
	case *batchv1.Job:
		e.recreate, p.Deleted = true, append(p.Deleted, pods...)
	case *corev1.Pod:
		if e.recreate = !mutable(e.before.(*corev1.Pod), o); e.recreate {
			o.Spec.NodeName, p.Deleted = "", append(p.Deleted, pods...)
		}
	case *batchv1.CronJob:
		stuck := p.stuckJobs(workload)
		for _, job := range stuck {
			p.remove, p.Deleted = append(p.remove, job), append(p.Deleted, p.PodsOf(job)...)
		}
		// A run that is started by hand ignores both suspend and concurrencyPolicy.
		if len(stuck) > 0 && !ptr.Deref(o.Spec.Suspend, false) && !slices.ContainsFunc(pods, kube.PodReady) {
			p.rerun = append(p.rerun, workload)
		}
	case *appsv1.DaemonSet:
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			p.deletePods(unready)
		}
	case *appsv1.StatefulSet:
		// Without these parameters the controller may make a deleted pod again from the old template.
		if s := &o.Spec.UpdateStrategy; s.Type == appsv1.RollingUpdateStatefulSetStrategyType && s.RollingUpdate == nil && len(unready) > 0 {
			s.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32)}
		}
		p.deletePods(unready)
	default:
		p.deletePods(unready)
	}
}

func (p *Plan) deletePods(pods []*corev1.Pod) {
	for _, pod := range pods {
		p.remove, p.Deleted = append(p.remove, snapshot.RefOf(pod)), append(p.Deleted, pod)
	}
}

// wakeUp ends the back-off of a controller whose template stays as it is.
func (p *Plan) wakeUp(workload finding.Ref, e *edit) {
	if e != nil && workload.Kind == "Deployment" {
		// Room in a quota comes only once an old pod has ended, and by then the ReplicaSet would be waiting again. A new one starts afresh.
		d := e.after.(*appsv1.Deployment)
		e.restart = (p.Refused && !equality.Semantic.DeepEqual(d.Spec.Strategy, e.before.(*appsv1.Deployment).Spec.Strategy)) ||
			slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Restart && slices.Contains(c.Targets, workload) })
		if e.restart {
			metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, restartedAt, p.Stamp)
			return
		}
	}
	if !p.Refused || workload.Kind == "Pod" {
		return
	}
	if workload.Kind == "CronJob" {
		p.wake = append(p.wake, p.stuckJobs(workload)...)
	} else {
		p.wake = append(p.wake, workload)
	}
}

// stuckJobs returns a CronJob's runs that have neither ended nor got a pod going.
func (p *Plan) stuckJobs(cron finding.Ref) (jobs []finding.Ref) {
	note := func(object kube.Object) {
		lineage := p.Lineage(object)
		i := slices.IndexFunc(lineage, func(o snapshot.Owner) bool { return o.Ref.Kind == "Job" })
		if i >= 0 && lineage.Workload().Ref == cron && !slices.Contains(jobs, lineage[i].Ref) && !slices.ContainsFunc(p.PodsOf(lineage[i].Ref), kube.PodReady) {
			jobs = append(jobs, lineage[i].Ref)
		}
	}
	for _, job := range p.Jobs.In(cron.Namespace) {
		if w, _ := kube.WorkloadOf(job); !w.Idle {
			note(job)
		}
	}
	for _, pod := range p.PodsUnder(cron) {
		note(pod)
	}
	return jobs
}

// mutable is true if a pod without a node only gains tolerations or loses gates.
func mutable(before, after *corev1.Pod) bool {
	rest := after.Spec
	rest.Tolerations, rest.SchedulingGates = before.Spec.Tolerations, before.Spec.SchedulingGates
	return !kube.PodScheduled(before) && equality.Semantic.DeepEqual(rest, before.Spec) && len(after.Spec.Tolerations) >= len(before.Spec.Tolerations) &&
		equality.Semantic.DeepEqual(after.Spec.Tolerations[:len(before.Spec.Tolerations)], before.Spec.Tolerations)
}

// EditSpec makes an edit of the pod spec of any workload, or of a bare pod.
func EditSpec(edit func(*corev1.PodSpec)) func(kube.Object) {
	return func(object kube.Object) {
		if pod, ok := object.(*corev1.Pod); ok {
			edit(&pod.Spec)
		} else if w, ok := kube.WorkloadOf(object); ok {
			edit(&w.Template.Spec)
		}
	}
}
