package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

func (sim *simulation) initDaemonSet(w *workload, view kube.Workload) {
	w.controller = (*simulation).syncDaemonSet
	w.replacesPods = !view.Rollout().OnDelete
	// Without the scheduler, one pod shows what admission does.
	w.slots = []string{"any"}
	if sim.Cluster != nil {
		w.slots = daemonNodes(sim.After, view)
	}
	w.desired = len(w.slots)
	view.Desired = int32(w.desired)
	w.maxSurge, w.maxUnavailable = view.Bounds()
}

// daemonNodes returns the nodes on which a DaemonSet wants a pod.
func daemonNodes(s *snapshot.Snapshot, set kube.Workload) []string {
	pod := admit.PodFrom(set)
	daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
	open := placement.Eligible(s, pod)
	// A pod that is there stays in spite of a taint that only keeps new ones away.
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, tolerateNoSchedule)
	isOwn := func(there *corev1.Pod) bool { return s.Lineage(there).Workload().Ref == set.Ref }
	return slices.DeleteFunc(placement.Eligible(s, pod), func(node string) bool {
		_, isOpen := slices.BinarySearch(open, node)
		return !isOpen && !slices.ContainsFunc(s.PodsOn(node), isOwn)
	})
}

// syncDaemonSet yields one step. Each node is on its own, so the order among them cannot matter.
func (sim *simulation) syncDaemonSet(w *workload, s *state, take yield) bool {
	slots, surplus := s.podsBySlot(w)
	if len(surplus) > 0 {
		return take(s.deletePod(surplus[0]))
	}
	var surging, unavailable int
	var replaceable []int
	for _, node := range w.slots {
		old, hasOld := firstUndeleted(s, slots[node], true)
		fresh, hasFresh := firstUndeleted(s, slots[node], false)
		freshIsReady := hasFresh && s.pods[fresh].phase == ready
		switch {
		case len(slots[node]) == 0:
			if next := sim.createPod(s, w.wanted(), node); next != nil {
				return take(next)
			}
			unavailable++
		case !hasOld || !w.replacesPods:
			if !freshIsReady {
				unavailable++
			}
		case s.pods[old].phase != ready || freshIsReady:
			return take(s.deletePod(old))
		case hasFresh:
			surging++
		default:
			replaceable = append(replaceable, old)
		}
	}
	for _, old := range replaceable {
		if surging < w.maxSurge {
			if next := sim.createPod(s, w.wanted(), s.pods[old].slot); next != nil {
				return take(next)
			}
		} else if w.maxSurge == 0 && unavailable < w.maxUnavailable {
			return take(s.deletePod(old))
		}
	}
	return true
}

// firstUndeleted returns the first of those positions whose pod is not deleted, and is outdated or not as asked.
func firstUndeleted(s *state, positions []int, outdated bool) (position int, found bool) {
	for _, i := range positions {
		if s.pods[i].outdated() == outdated && !s.pods[i].deleted() {
			return i, true
		}
	}
	return 0, false
}
