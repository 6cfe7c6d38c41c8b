package rule

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Arriving is true of a node that has joined recently and is still being set up.
func (p *Pass) Arriving(node *corev1.Node) bool {
	if !p.Within(p.Thresholds.NodeComing, node.CreationTimestamp.Time) {
		return false
	}
	ready := kube.NodeCondition(node, corev1.NodeReady)
	switch ready.Status {
	case corev1.ConditionTrue:
		// The not-ready taint outlasts the condition by a moment.
		return p.hasStartupTaint(node) || hasTaint(node, corev1.TaintNodeNotReady)
	case "":
		return p.hasStartupTaint(node)
	case corev1.ConditionFalse:
		const firstReport = 5 * time.Second
		neverReady := !ready.LastTransitionTime.After(node.CreationTimestamp.Add(firstReport))
		return neverReady && message.UnreadyNode(ready.Message).Sign == message.Starting
	}
	return false
}

func (p *Pass) hasStartupTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return placement.TaintMeaning(p.Snapshot, t.Key).Sign == message.Starting
	})
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
