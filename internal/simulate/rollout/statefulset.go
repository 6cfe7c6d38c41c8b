package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
)

func (r *run) controlStatefulSet(m *member, s *state, take yield) bool {
	set := m.object.(*appsv1.StatefulSet)
	ordered := set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	slots, surplus := s.bySlot(m)
	for _, slot := range m.slots {
		if len(slots[slot]) == 0 {
			if next := r.create(s, m.wanted(), slot); next != nil {
				return take(next)
			}
			return true
		}
		if ordered && s.pods[slots[slot][0]].phase != ready {
			return true
		}
	}
	if len(surplus) > 0 {
		return take(s.delete(surplus[len(surplus)-1]))
	}
	if !m.replaces {
		return true
	}
	var highestFirst []int
	for _, slot := range slices.Backward(m.slots) {
		highestFirst = append(highestFirst, slots[slot][0])
	}
	next := replaceInOrder(s, highestFirst)
	if most := maxUnavailable(set, m.desired); most > 1 || r.countsUnavailable() {
		next = replaceWithin(s, highestFirst, most)
	}
	return next == s || take(next)
}

// replaceInOrder is the rolling update without the feature MaxUnavailableStatefulSet.
// It deletes the highest outdated pod once all above it are ready, however many below it are not.
func replaceInOrder(s *state, highestFirst []int) *state {
	for _, i := range highestFirst {
		switch p := s.pods[i]; {
		case p.outdated() && p.active():
			return s.delete(i)
		case p.phase != ready:
			return s
		}
	}
	return s
}

// replaceWithin is the rolling update with that feature. It deletes the outdated pods that are
// unavailable anyway, and ready ones only while fewer than most are unavailable.
func replaceWithin(s *state, highestFirst []int, most int) *state {
	for _, i := range highestFirst {
		p := s.pods[i]
		if p.phase == ready {
			continue
		}
		if p.outdated() && p.active() {
			return s.delete(i)
		}
		most--
	}
	// A ready pod keeps its position while it leaves.
	for _, i := range highestFirst {
		if p := s.pods[i]; most > 0 && p.phase == ready && p.outdated() {
			s, most = s.delete(i), most-1
		}
	}
	return s
}

func maxUnavailable(set *appsv1.StatefulSet, replicas int) int {
	update := set.Spec.UpdateStrategy.RollingUpdate
	if update == nil || update.MaxUnavailable == nil {
		return 1
	}
	most, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxUnavailable, replicas, false)
	return max(1, most)
}

// maxUnavailableByDefault is the release from which the feature MaxUnavailableStatefulSet is on.
var maxUnavailableByDefault = version.MajorMinor(1, 37)

// countsUnavailable is true if the controller has that feature. The control plane is at least
// as new as any kubelet; where no kubelet's version is known, it is taken to be current.
func (r *run) countsUnavailable() bool {
	if r.kubelet == nil {
		r.kubelet = newestKubelet(r.Before.Nodes.All())
	}
	return r.kubelet.AtLeast(maxUnavailableByDefault)
}

func newestKubelet(nodes []*corev1.Node) *version.Version {
	var newest *version.Version
	seen := map[string]bool{}
	for _, node := range nodes {
		text := node.Status.NodeInfo.KubeletVersion
		if seen[text] {
			continue
		}
		seen[text] = true
		if v, err := version.ParseGeneric(text); err == nil && (newest == nil || newest.LessThan(v)) {
			newest = v
		}
	}
	if newest == nil {
		return maxUnavailableByDefault
	}
	return newest
}
