package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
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

// PodReady reports whether the pod's Ready condition is True.
func PodReady(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodUnready reports whether the pod's Ready condition is False. A pod with no such condition is neither ready nor unready.
func PodUnready(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionFalse
}

// ReadinessChangedAt is when the pod last became ready or unready, or zero.
func ReadinessChangedAt(pod *corev1.Pod) time.Time {
	return PodCondition(pod, corev1.PodReady).LastTransitionTime.Time
}

// PodFinished reports whether the pod will never run again, and so uses none of its node's resources.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodScheduled reports whether the pod has been given a node, even if the evidence does not name it.
func PodScheduled(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" || PodCondition(pod, corev1.PodScheduled).Status == corev1.ConditionTrue
}

// AnyContainer reports whether the test holds for one of the pod's containers, as in AnyContainer(pod, Container.Running).
func AnyContainer(pod *corev1.Pod, test func(Container) bool) bool {
	return slices.ContainsFunc(Containers(pod), test)
}

// HasSandbox reports whether the pod's status shows a sandbox. A pod on the host's network has an IP without one.
func HasSandbox(pod *corev1.Pod) bool {
	if PodCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return true
	}
	return pod.Status.PodIP != "" && !pod.Spec.HostNetwork
}

// HasMounted reports whether the pod has got past mounting its volumes.
func HasMounted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning || HasSandbox(pod) || AnyContainer(pod, Container.HasRun)
}

// ScheduledAt is when the pod was given its node.
func ScheduledAt(pod *corev1.Pod) time.Time {
	var scheduled time.Time
	if c := PodCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionTrue {
		scheduled = c.LastTransitionTime.Time
	}
	return FirstKnown(scheduled, TimeOf(pod.Status.StartTime), pod.CreationTimestamp.Time)
}
