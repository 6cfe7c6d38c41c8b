package rollout

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// World returns the snapshot as it is when the obstacles have been met: with the pods, PVCs and quotas of that moment.
func (o *Outcome) World() *snapshot.Snapshot {
	sim := o.sim
	var change snapshot.Overlay
	for _, w := range sim.workloads {
		for _, e := range w.existing {
			change.Remove = append(change.Remove, e.Pod)
		}
		for _, q := range sim.quotasIn(o.end, w.ref.Namespace) {
			change.Put = append(change.Put, q)
		}
	}
	for _, preempted := range o.end.preempted {
		change.Remove = append(change.Remove, preempted)
	}
	for _, b := range sim.allBindings(o.end) {
		change.Put = append(change.Put, b.objects()...)
	}
	objects := map[*pod]*corev1.Pod{}
	for i, object := range sim.podObjects(o.end.pods) {
		change.Put = append(change.Put, object)
		objects[&o.end.pods[i]] = object
	}
	for _, obstacle := range o.Obstacles {
		obstacle.Portrait = objects[obstacle.stuck]
	}
	return sim.world.With(change)
}

// allBindings returns a state's static bindings, and a provisioned PV for each other late PVC whose pod has a node.
func (sim *simulation) allBindings(s *state) []binding {
	bindings := slices.Clone(s.bindings)
	isBound := map[*corev1.PersistentVolumeClaim]bool{}
	for _, b := range bindings {
		isBound[b.pvc] = true
	}
	for _, p := range s.pods {
		for _, pvc := range p.latePVCs {
			if p.hasNode() && !isBound[pvc] {
				isBound[pvc] = true
				bindings = append(bindings, binding{pvc, provisionedPV(pvc, classOf(sim.world, pvc))})
			}
		}
	}
	return bindings
}

// Settled returns the scenario's two snapshots once the workloads that are not stuck have rolled out, and the others have not begun.
// A fix for one of those can be simulated against them, without simulating all the rest again.
func (o *Outcome) Settled() (before, after *snapshot.Snapshot) {
	sim := o.sim
	stuck := map[*workload]bool{}
	for _, obstacle := range o.Obstacles {
		stuck[obstacle.workload] = true
	}
	finished := slices.DeleteFunc(slices.Clone(sim.workloads), func(w *workload) bool { return stuck[w] })
	rolledOut := slices.DeleteFunc(slices.Clone(o.end.pods), func(p pod) bool { return stuck[p.workload] })
	notBegun := slices.DeleteFunc(slices.Clone(sim.start.pods), func(p pod) bool { return !stuck[p.workload] })

	var pods snapshot.Overlay
	for _, w := range finished {
		for _, e := range w.existing {
			pods.Remove = append(pods.Remove, e.Pod)
		}
	}
	for _, preempted := range o.end.preempted {
		pods.Remove = append(pods.Remove, preempted)
	}
	for _, object := range sim.podObjects(rolledOut) {
		pods.Put = append(pods.Put, object)
	}
	storage := sim.storageObjects(finished, o.end)
	quotas := sim.quotaObjects(&state{pods: slices.Concat(rolledOut, notBegun)})
	return sim.Before.With(pods), sim.After.With(pods).With(snapshot.Overlay{Put: slices.Concat(storage, quotas)})
}

// storageObjects returns the PVCs of those workloads and their PVs, as they are in the state.
func (sim *simulation) storageObjects(workloads []*workload, s *state) (objects []kube.Object) {
	used := sets.New[types.NamespacedName]()
	for _, w := range workloads {
		for _, name := range w.pvcNames() {
			used.Insert(name)
			pvc := sim.world.PVCs.Get(name.Namespace, name.Name)
			if pvc == nil {
				continue
			}
			objects = append(objects, pvc)
			if pv := sim.world.PVs.Get("", pvc.Spec.VolumeName); pv != nil {
				objects = append(objects, pv)
			}
		}
	}
	for _, b := range s.bindings {
		if used.Has(nameOf(b.pvc)) {
			objects = append(objects, b.objects()...)
		}
	}
	return objects
}

// quotaObjects returns the quotas of all the workloads' namespaces, as they are in the state.
func (sim *simulation) quotaObjects(s *state) (objects []kube.Object) {
	namespaces := sets.New[string]()
	for _, w := range sim.workloads {
		namespaces.Insert(w.ref.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		for _, q := range sim.quotasIn(s, namespace) {
			objects = append(objects, q)
		}
	}
	return objects
}

// podObjects returns an object for each pod, and numbers those that would have the same name.
func (sim *simulation) podObjects(pods []pod) []*corev1.Pod {
	objects := make([]*corev1.Pod, len(pods))
	uses := map[types.NamespacedName]int{}
	for i, p := range pods {
		objects[i] = sim.podObject(p)
		name := nameOf(objects[i])
		uses[name]++
		if uses[name] > 1 {
			objects[i].Name = fmt.Sprintf("%s-(new-%d)", p.workload.ref.Name, uses[name])
		}
	}
	return objects
}

// podObject gives a pod the status that it would have.
func (sim *simulation) podObject(p pod) *corev1.Pod {
	if p.object != nil && !p.placed {
		return snapshot.Copy(p.object)
	}
	object := sim.objectOn(p.node(), p)
	object.CreationTimestamp = metav1.Time{}
	object.Status = corev1.PodStatus{Phase: corev1.PodPending}
	scheduled := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}
	switch {
	case sim.isQueued(p):
		object.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}
	case p.phase == ready:
		object.Status.Phase = corev1.PodRunning
		object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}, scheduled}
	case p.phase != pending:
		object.Status.Conditions = []corev1.PodCondition{scheduled}
	}
	return object
}
