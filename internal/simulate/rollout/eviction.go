package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Fate is what becomes of a pod whose eviction is asked for.
type Fate struct {
	Pod *corev1.Pod
	// Budgets are the PDBs that keep it where it is. It is empty if the pod is evicted.
	Budgets []*policyv1.PodDisruptionBudget
	// Node is where its replacement goes. It is empty if there is none, or if that stays Pending.
	Node     string
	Replaced bool
}

// Fates says what becomes of each pod to be evicted, in the order that the obstacles are from, or else in the most realistic one.
func (o *Outcome) Fates() (fates []Fate) {
	sim := o.sim
	end := cmp.Or(o.end, o.usualEnd)
	replacements := slices.DeleteFunc(slices.Clone(end.pods), func(p pod) bool { return !p.placed })
	for _, evicted := range sim.Evict {
		isEvicted := func(p pod) bool { return p.object == evicted }
		was := sim.start.pods[max(0, slices.IndexFunc(sim.start.pods, isEvicted))]
		fate := Fate{Pod: evicted}
		if i := slices.IndexFunc(end.pods, isEvicted); i >= 0 {
			fate.Budgets = sim.blockingPDBs(end, end.pods[i])
		}
		fate.Replaced = len(fate.Budgets) == 0 && was.workload.desired > 0

		i := slices.IndexFunc(replacements, func(p pod) bool { return p.workload == was.workload && p.slot == was.slot })
		if fate.Replaced && i >= 0 {
			fate.Node = replacements[i].node()
			replacements = slices.Delete(replacements, i, i+1)
		}
		fates = append(fates, fate)
	}
	return fates
}

// followEvicted follows the workload of a pod that is to be evicted. Where that cannot be simulated, the pod stands for itself.
func (sim *simulation) followEvicted(pod *corev1.Pod) {
	owner := sim.Before.Lineage(pod).Workload()
	if sim.follows(owner.Ref) {
		return
	}
	if sim.canSimulateOwner(owner, pod) && sim.follow(owner.Ref, false) {
		return
	}
	replacement := *pod
	replacement.Spec.NodeName = ""
	w := &workload{ref: snapshot.RefOf(pod), object: &replacement, admitted: true, desired: 1, controller: (*simulation).syncReplicas}
	// A drain evicts the pod of a DaemonSet only if that DaemonSet is gone.
	orphan := owner.Ref.Kind == "DaemonSet" && owner.APIVersion == "apps/v1"
	if metav1.GetControllerOfNoCopy(pod) == nil || orphan || JobFailureOf(sim.Before, pod, sim.Evict) != nil {
		w.desired = 0
		w.controller = func(*simulation, *workload, *state, yield) bool { return true }
	}
	w.existing = []existingPod{{pod, sim.addRevision(w, kube.TemplateOf(&replacement), "", w.desired)}}
	sim.workloads = append(sim.workloads, w)
}

// canSimulateOwner is true if the pod belongs to a built-in workload that keeps its replicas up, and that the evidence shows whole.
func (sim *simulation) canSimulateOwner(owner snapshot.Owner, pod *corev1.Pod) bool {
	view, builtIn := kube.WorkloadOf(owner.Object)
	if !builtIn || view.Idle || view.Desired > MostPods {
		return false
	}
	switch owner.Ref.Kind {
	case "Job", "CronJob":
		return false
	case "Deployment":
		if !sim.Before.ReplicaSets.Known(pod.Namespace) {
			return false
		}
	}
	return slices.Contains(sim.Before.PodsUnder(owner.Ref), pod)
}

// blockingPDBs returns the PDBs for which the eviction API refuses the pod in that state.
func (sim *simulation) blockingPDBs(s *state, p pod) []*policyv1.PodDisruptionBudget {
	healthyChange := func(pdb *policyv1.PodDisruptionBudget) int32 {
		healthy := func(p pod) bool { return p.phase == ready && kube.PDBSelects(pdb, p.spec) }
		return int32(s.count(healthy) - sim.start.count(healthy))
	}
	return kube.BlockingPDBs(sim.After.PDBs.In(p.spec.Namespace), p.object, p.phase == ready, healthyChange)
}

func (sim *simulation) awaitsEviction(p pod) bool {
	return !p.deleted() && slices.Contains(sim.Evict, p.object)
}

func (sim *simulation) evictPods(s *state, o *order, take yield) bool {
	evictable := s.positions(func(p pod) bool { return sim.awaitsEviction(p) && len(sim.blockingPDBs(s, p)) == 0 })
	return yieldEach(arrange(o, evictable), s.deletePod, take)
}
