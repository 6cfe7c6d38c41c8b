// Package podstate relates the three ways in which Kubernetes tells what a pod is doing:
// its status, the STATUS column of kubectl, and its events.
package podstate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Stage is roughly what a pod is doing. The stages are in the order in which a pod goes through them.
type Stage int

// The stages.
const (
	Unknown Stage = iota
	Unbound
	Creating
	Pulling
	Configuring
	Initializing
	Crashing
	Unready
	Ready
	Terminating
	Failed
	Completed
)

// Healthy is true of a pod that is ready, or has done its work.
func (s Stage) Healthy() bool { return s == Ready || s == Completed }

// Agrees is true if both stages can be of one trouble. A crashing container, for one, runs between its back-offs.
func (s Stage) Agrees(other Stage) bool {
	switch min(s, other) {
	case Creating:
		return s == other || max(s, other) == Initializing
	case Initializing:
		return s == other || max(s, other) == Crashing
	case Crashing:
		return s == other || max(s, other) == Unready
	}
	return s == other
}

// Of returns the stage that a pod's status shows.
func Of(pod *corev1.Pod) Stage {
	switch {
	case pod.DeletionTimestamp != nil:
		return Terminating
	case pod.Status.Phase == corev1.PodSucceeded:
		return Completed
	case pod.Status.Phase == corev1.PodFailed:
		return Failed
	case kube.PodReady(pod):
		return Ready
	case pod.Status.Phase == corev1.PodPending && !kube.PodScheduled(pod):
		return Unbound
	}
	found := Unknown
	for _, c := range kube.Containers(pod) {
		switch stage := ofContainer(c); stage {
		case Unknown, Creating, Unready:
			found = max(found, stage)
		default:
			return stage
		}
	}
	return found
}

func ofContainer(c kube.Container) Stage {
	switch c.State() {
	case kube.ContainerStarting, kube.ContainerWaitingOther:
		return Creating
	case kube.ContainerPullFailed:
		return Pulling
	case kube.ContainerConfigFailed:
		return Configuring
	case kube.ContainerStartFailed, kube.ContainerBackingOff:
		return Crashing
	case kube.ContainerTerminated:
		if !c.Init || !c.Terminated().Succeeded() {
			return Crashing
		}
	case kube.ContainerRunning:
		if c.Init {
			return Initializing
		}
		return Unready
	}
	return Unknown
}

// OfEvent returns the stage of a pod that gets such an event. It is Unknown for an event that shows no trouble.
func OfEvent(reason, text string) Stage {
	switch reason {
	case "FailedScheduling", "NotTriggerScaleUp", "TriggeredScaleUp", "FailedResourceClaimCreation":
		return Unbound
	case "FailedMount", "FailedMapVolume", "FailedAttachVolume", "FailedCreatePodSandBox", "FailedCreatePodContainer",
		"NetworkNotReady", "FailedPrepareDynamicResources", "VolumePermissionChangeInProgress":
		return Creating
	case "Failed", "BackOff", "InspectFailed", "ErrImageNeverPull":
		return ofContainerFailure(reason, text)
	case "FailedPostStartHook", message.ContainerOutput:
		return Crashing
	case "Unhealthy":
		return Unready
	case "Killing":
		if _, byProbe := message.ProbeKill(text); byProbe {
			return Crashing
		}
	case "FailedKillPod":
		return Terminating
	case "Preempted":
		return Failed
	}
	if _, isEviction := message.Disruption(reason, text); !isEviction && message.Ending(reason, text).Cause != "" {
		return Failed
	}
	return Unknown
}

func ofContainerFailure(reason, text string) Stage {
	switch message.WaitingReason(reason, text) {
	case kube.ImagePullBackOff:
		return Pulling
	case kube.CreateContainerConfigError:
		return Configuring
	}
	return Crashing
}
