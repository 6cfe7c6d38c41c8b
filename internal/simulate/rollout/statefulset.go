package rollout

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/whystuck/whystuck/internal/kube"
)

func (sim *simulation) initStatefulSet(w *workload, view kube.Workload) {
	update := view.Rollout()
	w.controller = (*simulation).syncStatefulSet
	w.replacesPods = !update.OnDelete
	w.maxSurge, w.maxUnavailable = view.Bounds()
	for i := range min(w.desired, MostPods) {
		w.slots = append(w.slots, strconv.Itoa(view.FirstOrdinal()+i))
	}
	if update.Partition > 0 {
		w.replacesPods = false
		sim.doubt("the partition of " + w.ref.String())
	}
}

// syncStatefulSet first creates the pods that are lacking, then deletes those too many, and only then replaces outdated ones.
func (sim *simulation) syncStatefulSet(w *workload, s *state, take yield) bool {
	ordered := kube.Workload{Object: w.object}.Rollout().Ordered
	slots, surplus := s.podsBySlot(w)
	for _, slot := range w.slots {
		if len(slots[slot]) == 0 {
			next := sim.createPod(s, w.wanted(), slot)
			return next == nil || take(next)
		}
		if ordered && s.pods[slots[slot][0]].phase != ready {
			return true
		}
	}
	if len(surplus) > 0 {
		return take(s.deletePod(surplus[len(surplus)-1]))
	}
	if !w.replacesPods {
		return true
	}
	var highestFirst []int
	for _, slot := range slices.Backward(w.slots) {
		highestFirst = append(highestFirst, slots[slot][0])
	}
	var next *state
	if w.maxUnavailable > 1 || sim.hasMaxUnavailableFeature() {
		next = replaceWithin(s, highestFirst, w.maxUnavailable)
	} else {
		next = replaceInOrder(s, highestFirst)
	}
	return next == s || take(next)
}

// replaceInOrder is the rolling update without the feature MaxUnavailableStatefulSet.
// It deletes the highest outdated pod once all above it are ready, however many below it are not.
func replaceInOrder(s *state, highestFirst []int) *state {
	for _, i := range highestFirst {
		p := s.pods[i]
		if p.outdated() && !p.deleted() {
			return s.deletePod(i)
		}
		if p.phase != ready {
			break
		}
	}
	return s
}

// replaceWithin is the rolling update with that feature. It deletes the outdated pods that are
// unavailable anyway, and ready ones only while fewer than maxUnavailable are unavailable.
func replaceWithin(s *state, highestFirst []int, maxUnavailable int) *state {
	unavailable := 0
	for _, i := range highestFirst {
		p := s.pods[i]
		if p.phase == ready {
			continue
		}
		if p.outdated() && !p.deleted() {
			return s.deletePod(i)
		}
		unavailable++
	}
	// A ready pod keeps its position while it terminates.
	for _, i := range highestFirst {
		p := s.pods[i]
		if unavailable < maxUnavailable && p.phase == ready && p.outdated() {
			s = s.deletePod(i)
			unavailable++
		}
	}
	return s
}

// maxUnavailableByDefault is the release from which the feature MaxUnavailableStatefulSet is on.
var maxUnavailableByDefault = version.MajorMinor(1, 37)

// hasMaxUnavailableFeature is true if the controller has that feature. The control plane is at least
// as new as any kubelet; where no kubelet's version is known, it is taken to be current.
func (sim *simulation) hasMaxUnavailableFeature() bool {
	if sim.kubeletVersion == nil {
		sim.kubeletVersion = cmp.Or(newestKubelet(sim.Before.Nodes.All()), maxUnavailableByDefault)
	}
	return sim.kubeletVersion.AtLeast(maxUnavailableByDefault)
}

func newestKubelet(nodes []*corev1.Node) (newest *version.Version) {
	texts := sets.New[string]()
	for _, node := range nodes {
		texts.Insert(node.Status.NodeInfo.KubeletVersion)
	}
	for text := range texts {
		v, err := version.ParseGeneric(text)
		if err == nil && (newest == nil || newest.LessThan(v)) {
			newest = v
		}
	}
	return newest
}
