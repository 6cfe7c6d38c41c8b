package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// PodCache keeps the scheduler's PodInfo of each bound pod from one snapshot to the next. Building those is
// nearly all the cost of a Cluster. It is not safe for concurrent use. A nil one caches nothing.
type PodCache struct {
	pods map[*corev1.Pod]*framework.PodInfo
}

// Forget empties the cache.
func (p *PodCache) Forget() { p.pods = nil }

// refill returns a function that gives each pod's PodInfo. Only the pods that it is called with stay in the cache.
func (p *PodCache) refill() func(*corev1.Pod) *framework.PodInfo {
	var cached map[*corev1.Pod]*framework.PodInfo
	if p != nil {
		cached = p.pods
		p.pods = make(map[*corev1.Pod]*framework.PodInfo, len(cached))
	}
	var previous *framework.PodInfo
	return func(pod *corev1.Pod) *framework.PodInfo {
		info := cached[pod]
		if info == nil {
			info = newPodInfo(pod, previous)
		}
		if p != nil {
			p.pods[pod] = info
		}
		previous = info
		return info
	}
}

// newPodInfo copies the previous pod's PodInfo if it can, since replicas come one after another.
func newPodInfo(pod *corev1.Pod, previous *framework.PodInfo) *framework.PodInfo {
	if previous != nil && canSharePodInfo(previous.Pod, pod) {
		info := *previous
		info.Pod = pod
		return &info
	}
	// Like the scheduler, ignore affinity terms that do not parse.
	info, _ := framework.NewPodInfo(pod)
	info.CalculateResource()
	return info
}

// canSharePodInfo compares pointers: the decoder lets replicas share one copy of their spec and of their containers' statuses.
func canSharePodInfo(a, b *corev1.Pod) bool {
	sameContainers := sameSlice(a.Spec.Containers, b.Spec.Containers) && sameSlice(a.Status.ContainerStatuses, b.Status.ContainerStatuses)
	sameAffinity := a.Spec.Affinity == b.Spec.Affinity && a.Namespace == b.Namespace
	return sameContainers && sameAffinity && !isResizePending(a) && !isResizePending(b)
}

func isResizePending(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodResizePending })
}

func sameSlice[T any](a, b []T) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }
