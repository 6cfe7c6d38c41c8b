package kube

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

// NodeCondition returns the condition, or an empty one.
func NodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// NodeReady is true if the node's Ready condition is True.
func NodeReady(node *corev1.Node) bool {
	return NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// IsNodeProblem is true of a built-in condition that says that something is wrong with the node.
func IsNodeProblem(c corev1.NodeCondition) bool {
	switch c.Type {
	case corev1.NodeReady:
		return c.Status != corev1.ConditionTrue
	case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable:
		return c.Status == corev1.ConditionTrue
	}
	return false
}

const (
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	masterLabel       = "node-role.kubernetes.io/master"
)

// IsControlPlaneLabel is true of the label that marks that role, under its current or its old name.
func IsControlPlaneLabel(key string) bool { return key == controlPlaneLabel || key == masterLabel }

// SimilarNodeLabel returns the label key that was probably meant: one that is spelt almost the same, or the label's new name.
func SimilarNodeLabel(key string, known []string) (string, bool) {
	if key == masterLabel && slices.Contains(known, controlPlaneLabel) {
		return controlPlaneLabel, true
	}
	return nearmiss.FindKey(key, known)
}

// IsControlPlane is true of a node that has that role.
func IsControlPlane(node *corev1.Node) bool {
	_, controlPlane := node.Labels[controlPlaneLabel]
	_, master := node.Labels[masterLabel]
	return controlPlane || master || node.Labels["kubernetes.io/role"] == "master"
}

// UntoleratedTaint returns the first of the taints that keeps the pod from being scheduled.
func UntoleratedTaint(pod *corev1.Pod, taints []corev1.Taint) (corev1.Taint, bool) {
	for i := range taints {
		if TaintBlocks(pod, &taints[i]) {
			return taints[i], true
		}
	}
	return corev1.Taint{}, false
}

// TaintBlocks is true if the taint keeps the pod from being scheduled.
func TaintBlocks(pod *corev1.Pod, taint *corev1.Taint) bool {
	if taint.Effect == corev1.TaintEffectPreferNoSchedule {
		return false
	}
	return !corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, taint, false)
}
