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

// PodReady is true if the pod's Ready condition is.
func PodReady(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodFinished is true of a pod that will never run again, and so holds no room on its node.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodScheduled is true if the pod has been given a node, even if the evidence does not name it.
func PodScheduled(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" || PodCondition(pod, corev1.PodScheduled).Status == corev1.ConditionTrue
}

// HasMounted is true if the pod has got past mounting its volumes.
func HasMounted(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodRunning || (pod.Status.PodIP != "" && !pod.Spec.HostNetwork) || PodCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return true
	}
	return slices.ContainsFunc(Containers(pod), func(c Container) bool { return c.Status.State.Running != nil || c.LastExit() != nil })
}

// ScheduledAt is when the pod was given its node.
func ScheduledAt(pod *corev1.Pod) time.Time {
	var scheduled time.Time
	if c := PodCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionTrue {
		scheduled = c.LastTransitionTime.Time
	}
	return FirstKnown(scheduled, TimeOf(pod.Status.StartTime), pod.CreationTimestamp.Time)
}
