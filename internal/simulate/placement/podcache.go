package placement

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"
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

// canSharePodInfo is true of pods with the same requests and affinity, such as replicas.
func canSharePodInfo(a, b *corev1.Pod) bool {
	sameAffinity := a.Namespace == b.Namespace && reflect.DeepEqual(a.Spec.Affinity, b.Spec.Affinity)
	if !sameAffinity || isResizePending(a) || isResizePending(b) {
		return false
	}
	// The decoder lets healthy replicas share one copy of their spec and of their containers' statuses.
	if sameSlice(a.Spec.Containers, b.Spec.Containers) && sameSlice(a.Status.ContainerStatuses, b.Status.ContainerStatuses) {
		return true
	}
	if hasPodLevelResources(a) || hasPodLevelResources(b) {
		return false
	}
	return slices.EqualFunc(a.Spec.Containers, b.Spec.Containers, sameRequests) &&
		slices.EqualFunc(a.Spec.InitContainers, b.Spec.InitContainers, sameRequests) &&
		slices.EqualFunc(a.Status.ContainerStatuses, b.Status.ContainerStatuses, sameAllocation) &&
		slices.EqualFunc(a.Status.InitContainerStatuses, b.Status.InitContainerStatuses, sameAllocation)
}

// hasPodLevelResources is true if more than its containers count towards what a pod requests.
func hasPodLevelResources(pod *corev1.Pod) bool {
	return pod.Spec.Resources != nil || len(pod.Spec.Overhead) > 0 || len(pod.Spec.ResourceClaims) > 0
}

func sameRequests(a, b corev1.Container) bool {
	return a.Name == b.Name && ptr.Equal(a.RestartPolicy, b.RestartPolicy) && sameAmounts(a.Resources.Requests, b.Resources.Requests)
}

func sameAllocation(a, b corev1.ContainerStatus) bool {
	if a.Name != b.Name || !sameAmounts(a.AllocatedResources, b.AllocatedResources) {
		return false
	}
	if a.Resources == nil || b.Resources == nil {
		return a.Resources == b.Resources
	}
	return sameAmounts(a.Resources.Requests, b.Resources.Requests)
}

func sameAmounts(a, b corev1.ResourceList) bool { return maps.EqualFunc(a, b, resource.Quantity.Equal) }

func isResizePending(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodResizePending })
}

func sameSlice[T any](a, b []T) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }
