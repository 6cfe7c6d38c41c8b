package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

const (
	// terminationSlack is how long past its grace period a pod may still be expected to go.
	terminationSlack = time.Minute
	// startupTime is how long a new pod or PVC may be unready without that meaning anything.
	startupTime = 2 * time.Minute

	// mostCompetitors is how many other pending pods are followed, and mostCandidates how many different ones are tested for that.
	mostCompetitors = 40
	mostCandidates  = 300
)

// podNames holds the names of the followed workloads' pods.
type podNames map[types.NamespacedName]bool

func (names podNames) has(pod *corev1.Pod) bool { return names[nameOf(pod)] }

func nameOf(object kube.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// firstState makes the state at the moment of the change, from the pods that are there.
func (sim *simulation) firstState() *state {
	var existing []existingPod
	own := podNames{}
	for _, w := range sim.workloads {
		for _, e := range w.existing {
			existing = append(existing, e)
			own[nameOf(e.Pod)] = true
		}
	}
	if sim.scheduler != nil {
		sim.removeEndingPods(own)
	}
	sim.findPVCHolders(own)

	s := &state{}
	for _, e := range existing {
		sim.addExistingPod(s, e)
	}
	// From here on, each state charges its own pods to the quotas.
	sim.adjustUsed(s.pods, quota.SubtractWithNonNegativeResult)
	for i, p := range slices.Backward(s.pods) {
		if !p.deleted() && slices.Contains(sim.Deleted, p.object) {
			s = s.deletePod(i)
		}
	}
	if sim.scheduler != nil && !sim.Predicting {
		s.pods = append(s.pods, sim.competingPods(s, own)...)
	}
	for _, rev := range sim.revisions {
		s.replicas = append(s.replicas, rev.replicas)
	}
	return s
}

func (sim *simulation) addExistingPod(s *state, e existingPod) {
	// The change may have patched a pod that has no node yet.
	patched := sim.After.Pods.Get(e.Namespace, e.Name)
	if patched != nil && !kube.PodScheduled(e.Pod) && !slices.Contains(sim.Deleted, e.Pod) {
		e.Pod = patched
	}
	p := pod{podModel: sim.modelOfExistingPod(e), object: e.Pod, attached: kube.HasMounted(e.Pod)}
	if !kube.PodScheduled(e.Pod) && e.DeletionTimestamp != nil {
		return
	}
	p.phase = sim.firstPhase(p)
	if p.phase == ready {
		p.attached = true
	}
	if p.phase == failing && !p.workload.optional && Current(sim.Before, sim.Before.Find(p.workload.ref), e.Pod) {
		sim.doubt(fmt.Sprintf("whether pod %s becomes ready", e.Name))
	}
	if p.hasNode() {
		sim.placed[e.Pod] = true
	}
	s.pods = append(s.pods, p)
}

func (sim *simulation) firstPhase(p pod) phase {
	switch {
	case !kube.PodScheduled(p.object):
		return pending
	case sim.isStuckTerminating(p.object):
		return stuckTerminating
	case p.object.DeletionTimestamp != nil:
		return terminating
	case kube.PodReady(p.object):
		return ready
	case sim.isFailing(p):
		return failing
	}
	return bound
}

func (sim *simulation) isStuckTerminating(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && sim.Before.Taken.Sub(pod.DeletionTimestamp.Time) > terminationSlack
}

// isAboutToGo is true of a deleted pod that is not stuck.
func (sim *simulation) isAboutToGo(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && !sim.isStuckTerminating(pod)
}

// isFailing is true of a bound, unready pod that is neither just starting nor waiting for something that is simulated.
func (sim *simulation) isFailing(p pod) bool {
	waitsForVolume := !p.attached && len(p.singleNodePVCs) > 0
	if waitsForVolume || missingConfig(sim.Before, p.spec) != nil {
		return false
	}
	if kube.AnyContainer(p.object, kube.Container.Restarted) || kube.AnyContainer(p.object, kube.Container.WaitingOnError) {
		return true
	}
	return sim.Before.Taken.Sub(kube.ScheduledAt(p.object)) > startupTime
}

// removeEndingPods takes the other workloads' pods off their nodes if they are going to end by themselves.
func (sim *simulation) removeEndingPods(own podNames) {
	remove := func(pod *corev1.Pod) {
		if !own.has(pod) {
			sim.scheduler.Remove(pod)
			sim.waits = true
		}
	}
	for _, object := range sim.Before.Deleted("") {
		if pod, ok := object.(*corev1.Pod); ok && sim.isAboutToGo(pod) {
			remove(pod)
		}
	}
	if !sim.Patient {
		return
	}
	for _, pod := range sim.Before.Pods.All() {
		if controllerKind(pod) == "Job" && !kube.PodFinished(pod) {
			remove(pod)
		}
	}
}

func controllerKind(object kube.Object) string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.Kind
	}
	return ""
}

// findPVCHolders notes for each PVC another workload's pod that keeps using it, if possible one that has mounted it.
func (sim *simulation) findPVCHolders(own podNames) {
	for _, pvc := range sim.pvcNames() {
		for _, pod := range sim.Before.PodsUsing(pvc.Namespace, pvc.Name) {
			stays := pod.Spec.NodeName != "" && !kube.PodFinished(pod) && !sim.isAboutToGo(pod)
			if own.has(pod) || !stays {
				continue
			}
			holder := sim.pvcHolders[pvc]
			if holder == nil || (kube.HasMounted(pod) && !kube.HasMounted(holder)) {
				sim.pvcHolders[pvc] = pod
			}
		}
	}
}

// competingPods returns the other pending pods that could take what the change frees or adds.
// Of too many it returns none, since the simulation then proves nothing either way.
func (sim *simulation) competingPods(s *state, own podNames) (competitors []pod) {
	nodes := sim.nodesThatOpenUp(s)
	if len(nodes) == 0 {
		return nil
	}
	sim.setSchedulerView(&state{})
	// models has nil for the pods that fit none of those nodes.
	models := map[*corev1.Pod]*podModel{}
	for _, waiting := range sim.Before.PodsOn("") {
		if own.has(waiting) || !waitsForScheduler(waiting) {
			continue
		}
		like := sim.firstPodLike(waiting)
		model, tested := models[like]
		if !tested {
			if len(models) == mostCandidates {
				sim.doubt(fmt.Sprintf("more than %d other workloads that wait for a node", mostCandidates))
				return nil
			}
			model = sim.competitorModel(waiting, nodes)
			models[like] = model
		}
		if model == nil {
			continue
		}
		if len(competitors) == mostCompetitors {
			sim.doubt(fmt.Sprintf("more than %d other pods that wait for the same nodes", mostCompetitors))
			return nil
		}
		competitors = append(competitors, pod{podModel: model, phase: pending, object: waiting})
	}
	return competitors
}

// nodesThatOpenUp returns the nodes that the change adds or edits, and those from which a followed pod will go.
func (sim *simulation) nodesThatOpenUp(s *state) (names []string) {
	if !sim.After.Nodes.Same(&sim.Before.Nodes) {
		for _, node := range sim.After.Nodes.All() {
			if node != sim.Before.Nodes.Get("", node.Name) {
				names = append(names, node.Name)
			}
		}
	}
	for _, p := range s.pods {
		if p.hasNode() && (p.outdated() || p.deleted()) {
			names = appendNew(names, p.node())
		}
	}
	return names
}

func waitsForScheduler(pod *corev1.Pod) bool {
	return !kube.PodFinished(pod) && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0
}

// firstPodLike returns one pod for all the replicas that the scheduler treats alike.
func (sim *simulation) firstPodLike(pod *corev1.Pod) *corev1.Pod {
	if kind := controllerKind(pod); kind == "StatefulSet" || kind == "DaemonSet" {
		return pod
	}
	return sim.Before.Siblings(pod)[0]
}

// competitorModel returns a model of a pending pod, or nil if that fits none of the nodes.
func (sim *simulation) competitorModel(waiting *corev1.Pod, nodes []string) *podModel {
	if len(sim.scheduler.NewFinder(waiting).Fitting(nodes...)) == 0 {
		return nil
	}
	w := &workload{ref: snapshot.RefOf(waiting), optional: true}
	return sim.addModel(sim.addRevision(w, nil, "", 0), modelKey{existing: true}, waiting)
}

// podsAreIndependent is true if all the pods to be placed are alike, and each fits a node or not wherever the others are.
func (sim *simulation) podsAreIndependent(s *state) bool {
	if len(sim.workloads) != 1 {
		return false
	}
	otherKindWaits := func(p pod) bool { return p.phase == pending && (p.outdated() || p.workload.optional) }
	if slices.ContainsFunc(s.pods, otherKindWaits) {
		return false
	}
	w := sim.workloads[0]
	lacksPods := func(rev *revision) bool { return rev.replicas > s.count(func(p pod) bool { return p.revision == rev }) }
	if slices.ContainsFunc(w.oldRevisions(), lacksPods) {
		return false
	}
	slot := ""
	if len(w.slots) > 0 {
		slot = w.slots[0]
	}
	if dependsOnOtherPods(sim.modelOfNewPod(w.wanted(), slot).spec) {
		return false
	}
	return !slices.ContainsFunc(s.pods, func(p pod) bool { return dependsOnOtherPods(p.spec) })
}

func dependsOnOtherPods(pod *corev1.Pod) bool {
	return len(placement.Terms(&pod.Spec)) > 0 || len(pod.Spec.TopologySpreadConstraints) > 0 || len(kube.PVCsOf(pod)) > 0
}
