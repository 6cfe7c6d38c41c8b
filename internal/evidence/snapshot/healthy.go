package snapshot

import (
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// IsHealthy is true of a pod that is ready and has never had a restart. Rules read it only for what it takes up on its node.
func IsHealthy(pod *corev1.Pod) bool {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if statuses[i].RestartCount > 0 || statuses[i].State.Waiting != nil {
				return false
			}
		}
	}
	return kube.PodReady(pod) && pod.DeletionTimestamp == nil
}

// keepForPlacement keeps of a healthy pod only what affects the scheduling of others. Package source/lean skips the same fields.
func keepForPlacement(pod *corev1.Pod) {
	TrimContainers(pod)
	pod.Spec.EphemeralContainers = nil
	pod.Status.EphemeralContainerStatuses = nil
	pod.Status.HostIP = ""
	pod.Status.HostIPs = nil
	pod.Status.PodIPs = nil
	pod.Spec.Volumes = without(pod.Spec.Volumes, func(v *corev1.Volume) bool { return v.Projected != nil })
	pod.Status.Conditions = without(pod.Status.Conditions, func(c *corev1.PodCondition) bool {
		return slices.Contains(ImpliedByReady, string(c.Type))
	})
}

// ImpliedByReady are the conditions that tell nothing of a pod which is ready.
var ImpliedByReady = []string{string(corev1.PodInitialized), string(corev1.ContainersReady), string(corev1.PodReadyToStartContainers)}

// without returns a list that takes no more memory than the elements which are kept.
func without[T any](list []T, dropped func(*T) bool) []T {
	kept := 0
	for i := range list {
		if !dropped(&list[i]) {
			kept++
		}
	}
	if kept == len(list) {
		return list
	}
	rest := slices.Grow([]T(nil), kept)
	for i := range list {
		if !dropped(&list[i]) {
			rest = append(rest, list[i])
		}
	}
	return rest
}

// TrimContainers keeps of a pod's containers their requests, ports and state.
// It does not write to those that are trim already, since replicas may share them.
func TrimContainers(pod *corev1.Pod) {
	trim := trimmed.Get().(*trimming)
	defer trimmed.Put(trim)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			trim.container = corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
			replace(c, &trim.container)
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			s := &statuses[i]
			if running := s.State.Running; running != nil && !running.StartedAt.IsZero() {
				*running = corev1.ContainerStateRunning{}
			}
			if ended := s.State.Terminated; ended != nil {
				replace(ended, &corev1.ContainerStateTerminated{ExitCode: ended.ExitCode, Reason: ended.Reason})
			}
			trim.status = corev1.ContainerStatus{
				Name: s.Name, Ready: s.Ready, RestartCount: s.RestartCount, State: s.State,
				AllocatedResources: s.AllocatedResources, Resources: s.Resources,
			}
			replace(s, &trim.status)
		}
	}
}

// trimming is scratch space for the comparisons, which would otherwise be allocated for every container of a cluster.
type trimming struct {
	container corev1.Container
	status    corev1.ContainerStatus
}

var trimmed = sync.Pool{New: func() any { return new(trimming) }}

func replace[T any](old, with *T) {
	if !reflect.DeepEqual(old, with) {
		*old = *with
	}
}
