package kube

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// The API's types cannot say "unknown", so a source writes these values into a status that it saw only in part.
// Read them through Exit.Code and Container.Restarts.
const (
	// UnknownExitCode is the exit code of a container that is only known to have exited.
	UnknownExitCode = math.MinInt32
	// UnknownRestarts is the restart count of a container that is only known to have restarted.
	UnknownRestarts = math.MaxInt32
)

// The reasons why a container waits that code refers to by name. StateOfWaiting knows the others too.
const (
	ContainerCreating          = "ContainerCreating"
	PodInitializing            = "PodInitializing"
	ImagePullBackOff           = "ImagePullBackOff"
	InvalidImageName           = "InvalidImageName"
	ErrImageNeverPull          = "ErrImageNeverPull"
	CreateContainerConfigError = "CreateContainerConfigError"
	RunContainerError          = "RunContainerError"
	CrashLoopBackOff           = "CrashLoopBackOff"
)

// ContainerState is what a container is doing, with the kubelet's waiting reasons grouped by the step that fails.
type ContainerState int

const (
	// ContainerUnreported means that the status gives no state or no reason.
	ContainerUnreported ContainerState = iota
	// ContainerStarting is the normal wait for the sandbox, the image or an init container.
	ContainerStarting
	ContainerPullFailed
	ContainerConfigFailed
	// ContainerStartFailed means that the runtime or a hook failed to create or start the container.
	ContainerStartFailed
	// ContainerBackingOff is CrashLoopBackOff.
	ContainerBackingOff
	// ContainerWaitingOther is a wait for a reason that is not in the table.
	ContainerWaitingOther
	ContainerRunning
	ContainerTerminated
)

var waitingStates = map[string]ContainerState{
	"":                          ContainerUnreported,
	ContainerCreating:           ContainerStarting,
	PodInitializing:             ContainerStarting,
	"ErrImagePull":              ContainerPullFailed,
	ImagePullBackOff:            ContainerPullFailed,
	InvalidImageName:            ContainerPullFailed,
	ErrImageNeverPull:           ContainerPullFailed,
	"ImageInspectError":         ContainerPullFailed,
	"RegistryUnavailable":       ContainerPullFailed,
	"SignatureValidationFailed": ContainerPullFailed,
	CreateContainerConfigError:  ContainerConfigFailed,
	"CreateContainerError":      ContainerStartFailed,
	RunContainerError:           ContainerStartFailed,
	"PreCreateHookError":        ContainerStartFailed,
	"PreStartHookError":         ContainerStartFailed,
	"PostStartHookError":        ContainerStartFailed,
	CrashLoopBackOff:            ContainerBackingOff,
}

// StateOfWaiting returns the state of a container that waits for that reason.
func StateOfWaiting(reason string) ContainerState {
	if state, found := waitingStates[reason]; found {
		return state
	}
	return ContainerWaitingOther
}

// IsWaitingReason reports whether the word is one of the kubelet's reasons for a waiting container.
func IsWaitingReason(word string) bool { return waitingStates[word] != ContainerUnreported }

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
	for i := range pod.Spec.InitContainers {
		spec := &pod.Spec.InitContainers[i]
		sidecar := ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		containers = append(containers, Container{spec, statusOf(spec.Name, pod.Status.InitContainerStatuses), !sidecar})
	}
	for i := range pod.Spec.Containers {
		spec := &pod.Spec.Containers[i]
		containers = append(containers, Container{spec, statusOf(spec.Name, pod.Status.ContainerStatuses), false})
	}
	return containers
}

func statusOf(name string, statuses []corev1.ContainerStatus) corev1.ContainerStatus {
	for _, status := range slices.Backward(statuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// State says what the container is doing.
func (c Container) State() ContainerState {
	switch {
	case c.Waiting().Reason != "":
		return StateOfWaiting(c.Waiting().Reason)
	case c.Running():
		return ContainerRunning
	case c.Terminated() != nil:
		return ContainerTerminated
	}
	return ContainerUnreported
}

// Waiting returns why the container waits. It is empty if the container does not.
func (c Container) Waiting() corev1.ContainerStateWaiting {
	return ptr.Deref(c.Status.State.Waiting, corev1.ContainerStateWaiting{})
}

// WaitingOnError reports whether the container waits for anything but a normal start.
func (c Container) WaitingOnError() bool {
	state := StateOfWaiting(c.Waiting().Reason)
	return state != ContainerUnreported && state != ContainerStarting
}

// Running reports whether the container is running now.
func (c Container) Running() bool { return c.Status.State.Running != nil }

// RunningSince is when the current run began. It is zero if the container is not running or the time is unknown.
func (c Container) RunningSince() time.Time {
	if !c.Running() {
		return time.Time{}
	}
	return c.Status.State.Running.StartedAt.Time
}

// HasRun reports whether the container is running or has run before.
func (c Container) HasRun() bool { return c.Running() || c.LastExit() != nil }

// Restarted reports whether the container has been restarted at least once.
func (c Container) Restarted() bool { return c.Status.RestartCount > 0 }

// Restarts returns the restart count, if it is known.
func (c Container) Restarts() (count int32, known bool) {
	if c.Status.RestartCount == UnknownRestarts {
		return 0, false
	}
	return c.Status.RestartCount, true
}

// Terminated returns how the container exited if it has not been started again, or nil.
func (c Container) Terminated() *Exit { return (*Exit)(c.Status.State.Terminated) }

// LastExit returns how the container last exited, or nil.
func (c Container) LastExit() *Exit {
	if exit := c.Terminated(); exit != nil {
		return exit
	}
	return (*Exit)(c.Status.LastTerminationState.Terminated)
}

// LastExitTime is when the container last exited, or zero.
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
