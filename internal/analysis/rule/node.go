package rule

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Arriving is true of a node that has lately joined and is still being set up.
func (p *Pass) Arriving(node *corev1.Node) bool {
	if !p.Within(p.Thresholds.NodeComing, node.CreationTimestamp.Time) {
		return false
	}
	ready := kube.NodeCondition(node, corev1.NodeReady)
	if ready.Status == corev1.ConditionTrue || ready.Status == "" {
		// The not-ready taint outlasts the condition by a moment.
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return placement.TaintMeaning(p.Snapshot, t.Key).Sign == message.Starting || (t.Key == corev1.TaintNodeNotReady && ready.Status == corev1.ConditionTrue)
		})
	}
	neverReady := !ready.LastTransitionTime.After(node.CreationTimestamp.Add(5 * time.Second))
	return ready.Status == corev1.ConditionFalse && neverReady && message.UnreadyNode(ready.Message).Sign == message.Starting
}
