package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// bySlot returns the positions of a member's pods in each slot, and those of the pods in a slot that it no longer has.
func (s *state) bySlot(m *member) (slots map[string][]int, surplus []int) {
	slots = make(map[string][]int, len(m.slots))
	for _, slot := range m.slots {
		slots[slot] = nil
	}
	for i, p := range s.pods {
		if have, wanted := slots[p.slot]; p.member == m && wanted {
			slots[p.slot] = append(have, i)
		} else if p.member == m && p.active() {
			surplus = append(surplus, i)
		}
	}
	return slots, surplus
}

// daemonNodes returns the nodes on which a DaemonSet wants a pod.
func daemonNodes(s *snapshot.Snapshot, set *appsv1.DaemonSet) []string {
	w, _ := kube.WorkloadOf(set)
	pod := admit.PodFrom(w)
	daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
	open := placement.Eligible(s, pod)
	// A pod that is there stays in spite of a taint that only keeps new ones away.
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	return slices.DeleteFunc(placement.Eligible(s, pod), func(node string) bool {
		_, found := slices.BinarySearch(open, node)
		return !found && !slices.ContainsFunc(s.PodsOn(node), func(there *corev1.Pod) bool { return s.Lineage(there).Workload().Ref == w.Ref })
	})
}

func (r *run) joinDaemonSet(m *member, set *appsv1.DaemonSet) {
	m.control, m.replaces = (*run).controlDaemonSet, set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	if m.slots = daemonNodes(r.After, set); r.Cluster == nil {
		m.slots = []string{"any"}
	}
	m.desired = len(m.slots)
}

func (r *run) controlDaemonSet(m *member, s *state, take yield) bool {
	set := m.object.(*appsv1.DaemonSet)
	slots, surplus := s.bySlot(m)
	if len(surplus) > 0 {
		return take(s.delete(surplus[0]))
	}
	surge, _ := daemonutil.SurgeCount(set, m.desired)
	unavailable, _ := daemonutil.UnavailableCount(set, m.desired)
	var replaceable []int
	for _, slot := range m.slots {
		at := func(outdated bool) int {
			if i := slices.IndexFunc(slots[slot], func(i int) bool { return s.pods[i].outdated() == outdated && s.pods[i].active() }); i >= 0 {
				return slots[slot][i]
			}
			return -1
		}
		old, fresh := at(true), at(false)
		switch {
		case len(slots[slot]) == 0:
			if next := r.create(s, m.wanted(), slot); next != nil {
				return take(next)
			}
			unavailable--
		case old < 0 || !m.replaces:
			if fresh < 0 || s.pods[fresh].phase != ready {
				unavailable--
			}
		case s.pods[old].phase != ready, fresh >= 0 && s.pods[fresh].phase == ready:
			return take(s.delete(old))
		case fresh >= 0:
			surge--
		default:
			replaceable = append(replaceable, old)
		}
	}
	for _, old := range replaceable {
		var next *state
		if surge > 0 {
			next = r.create(s, m.wanted(), s.pods[old].slot)
		} else if unavailable > 0 && !daemonutil.AllowsSurge(set) {
			next = s.delete(old)
		}
		// Each node is on its own, so the order among them cannot matter.
		if next != nil {
			return take(next)
		}
	}
	return true
}
