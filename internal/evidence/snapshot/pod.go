package snapshot

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

// PodCondition returns the condition, or an empty one.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Ready is true if the pod's Ready condition is.
func Ready(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Finished is true of a pod that will never run again, and so holds no room on its node.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Bound is true if the pod has been given a node, even if the evidence does not name it.
func Bound(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" || PodCondition(pod, corev1.PodScheduled).Status == corev1.ConditionTrue
}

// HasMounted is true if the pod has got past mounting its volumes.
func HasMounted(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodRunning || (pod.Status.PodIP != "" && !pod.Spec.HostNetwork) || PodCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return true
	}
	return slices.ContainsFunc(Containers(pod), func(c Container) bool { return c.Status.State.Running != nil || c.LastExit() != nil })
}

// InTreeAttachable is true of the kinds of volume, other than CSI ones, that are attached to one node before they are mounted.
func InTreeAttachable(volume *corev1.PersistentVolume) bool {
	s := volume.Spec
	return s.AWSElasticBlockStore != nil || s.GCEPersistentDisk != nil || s.AzureDisk != nil || s.Cinder != nil ||
		s.VsphereVolume != nil || s.RBD != nil || s.ISCSI != nil || s.FC != nil || s.PortworxVolume != nil
}

// UnknownExitCode stands for the exit code of a container whose source shows only that it ended.
const UnknownExitCode = math.MinInt32

// UnknownRestarts stands for the restart count of a container whose source shows only that it has been restarted.
const UnknownRestarts = math.MaxInt32

// BoundAt is when the pod was given its node.
func BoundAt(pod *corev1.Pod) time.Time {
	var scheduled time.Time
	if c := PodCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionTrue {
		scheduled = c.LastTransitionTime.Time
	}
	return firstSet(scheduled, TimeOf(pod.Status.StartTime), pod.CreationTimestamp.Time)
}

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

// ClaimUse is a pod volume that a PersistentVolumeClaim backs.
type ClaimUse struct {
	Volume, Claim string
	// Ephemeral is true if the claim is made for the pod from a template.
	Ephemeral bool
}

// ClaimsOf returns the claims that the pod refers to.
func ClaimsOf(pod *corev1.Pod) (uses []ClaimUse) {
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			uses = append(uses, ClaimUse{Volume: v.Name, Claim: v.PersistentVolumeClaim.ClaimName})
		case v.Ephemeral != nil:
			uses = append(uses, ClaimUse{Volume: v.Name, Claim: ephemeral.VolumeClaimName(pod, v), Ephemeral: true})
		}
	}
	return uses
}

// MadeFor is true if the claim is named as a StatefulSet names the claims of that pod.
func MadeFor(claim string, pod *corev1.Pod) bool { return strings.HasSuffix(claim, "-"+pod.Name) }

// VolumeOf returns the PersistentVolume that a claim is bound to, or nil.
func (s *Snapshot) VolumeOf(namespace, claim string) *corev1.PersistentVolume {
	if c := s.Claims.Get(namespace, claim); c != nil {
		return s.Volumes.Get("", c.Spec.VolumeName)
	}
	for _, volume := range s.Volumes.All() {
		if ref := volume.Spec.ClaimRef; ref != nil && ref.Namespace == namespace && ref.Name == claim && volume.Status.Phase == corev1.VolumeBound {
			return volume
		}
	}
	return nil
}

// NodeCondition returns the condition, or an empty one.
func NodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// ForeseenUID begins the UID of a pod that a replay has placed, and that does not exist.
const ForeseenUID = "foreseen-"

// Foreseen is true of such a pod.
func Foreseen(pod *corev1.Pod) bool { return strings.HasPrefix(string(pod.UID), ForeseenUID) }
