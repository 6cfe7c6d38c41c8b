package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Memory keeps what the scheduler has worked out about each bound pod from one snapshot to the next, which is
// nearly all the cost of a Cluster. It is not safe for concurrent use. A nil one remembers nothing.
type Memory struct {
	pods map[*corev1.Pod]*framework.PodInfo
}

// Forget lets go of the pods.
func (m *Memory) Forget() { m.pods = nil }

// recorder returns what makes the scheduler's record of each pod, in order. The pods that it is not given are forgotten.
func (m *Memory) recorder() func(*corev1.Pod) *framework.PodInfo {
	var known map[*corev1.Pod]*framework.PodInfo
	if m != nil {
		known, m.pods = m.pods, make(map[*corev1.Pod]*framework.PodInfo, len(m.pods))
	}
	var last *framework.PodInfo
	return func(pod *corev1.Pod) *framework.PodInfo {
		switch info := known[pod]; {
		case info != nil:
			last = info
		case last != nil && twins(last.Pod, pod):
			twin := *last
			twin.Pod, last = pod, &twin
		default:
			// Like the scheduler, it makes do with a pod whose affinity terms do not parse.
			last, _ = framework.NewPodInfo(pod)
			last.CalculateResource()
		}
		if m != nil {
			m.pods[pod] = last
		}
		return last
	}
}

// twins is true of pods that were decoded to share their specs and their containers' statuses, and that are not being resized.
func twins(a, b *corev1.Pod) bool {
	resizing := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodResizePending })
	}
	return same(a.Spec.Containers, b.Spec.Containers) && same(a.Status.ContainerStatuses, b.Status.ContainerStatuses) &&
		a.Spec.Affinity == b.Spec.Affinity && a.Namespace == b.Namespace && !resizing(a) && !resizing(b)
}

func same[T any](a, b []T) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }
