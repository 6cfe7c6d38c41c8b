package kube

import corev1 "k8s.io/api/core/v1"

// NodeCondition returns the condition, or an empty one.
func NodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// IsControlPlane is true of a node that has that role.
func IsControlPlane(node *corev1.Node) bool {
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	_, master := node.Labels["node-role.kubernetes.io/master"]
	return controlPlane || master || node.Labels["kubernetes.io/role"] == "master"
}
