package kube

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// UnknownExitCode stands for the exit code of a container whose source shows only that it ended.
const UnknownExitCode = math.MinInt32

// UnknownRestarts stands for the restart count of a container whose source shows only that it has been restarted.
const UnknownRestarts = math.MaxInt32

// Container is a container's spec with its status. The status is empty if the kubelet has reported none.
type Container struct {
	*corev1.Container
	Status corev1.ContainerStatus
	// Init is true of an init container that must finish, and so false of a sidecar.
	Init bool
}

// Containers returns the init containers and then the others.
func Containers(pod *corev1.Pod) []Container {
	containers := make([]Container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))
	add := func(specs []corev1.Container, statuses []corev1.ContainerStatus, init bool) {
		for i := range specs {
			c := Container{Container: &specs[i]}
			c.Init = init && (c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways)
			for _, status := range statuses {
				if status.Name == c.Name {
					c.Status = status
				}
			}
			containers = append(containers, c)
		}
	}
	add(pod.Spec.InitContainers, pod.Status.InitContainerStatuses, true)
	add(pod.Spec.Containers, pod.Status.ContainerStatuses, false)
	return containers
}

// Waiting returns why the container waits, or nothing.
func (c Container) Waiting() corev1.ContainerStateWaiting {
	if c.Status.State.Waiting == nil {
		return corev1.ContainerStateWaiting{}
	}
	return *c.Status.State.Waiting
}

// LastExit returns how the container last ended, or nil.
func (c Container) LastExit() *corev1.ContainerStateTerminated {
	if c.Status.State.Terminated != nil {
		return c.Status.State.Terminated
	}
	return c.Status.LastTerminationState.Terminated
}

// LastExitTime is when the container last ended, or zero.
func (c Container) LastExitTime() time.Time {
	if exit := c.LastExit(); exit != nil {
		return exit.FinishedAt.Time
	}
	return time.Time{}
}

// Title gives `container "app"` or `init container "migrate"`.
func (c Container) Title() string {
	switch {
	case c.Init && c.Name == "":
		return "an init container"
	case c.Init:
		return `init container "` + c.Name + `"`
	case c.Name == "":
		return "a container"
	}
	return `container "` + c.Name + `"`
}
