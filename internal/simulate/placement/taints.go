package placement

import (
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
)

var cordoned = Blocker{Cause: cause.NodeCordoned, Key: "cordoned", Detail: "cordoned"}

// TaintMeaning says what a taint's key stands for in this cluster.
func TaintMeaning(s *snapshot.Snapshot, key string) message.Fact {
	if s.IsStartupTaint(key) {
		return message.StartupTaint(key)
	}
	return message.Taint(key)
}

// explainTaints returns a blocker for each taint that keeps the pod off the node.
func (c *cycle) explainTaints(node *corev1.Node) (blockers []Blocker) {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect == corev1.TaintEffectPreferNoSchedule {
			continue
		}
		if corev1helpers.TolerationsTolerateTaint(logr.Discard(), c.pod.Spec.Tolerations, taint, false) {
			continue
		}
		withoutTime := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
		blocker, cached := c.blockerByTaint[withoutTime]
		if !cached {
			blocker = c.taintBlocker(taint)
			c.blockerByTaint[withoutTime] = blocker
		}
		if blocker.Taint != nil {
			// The cached blocker has another node's taint, which was added at another time.
			blocker.Taint = taint
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}

func (c *cycle) taintBlocker(taint *corev1.Taint) Blocker {
	meaning := TaintMeaning(c.snapshot, taint.Key)
	detail := "taint " + taint.ToString()
	switch meaning.Cause {
	case cause.NodeCordoned:
		return cordoned
	case cause.NodeUnavailable:
		detail = fmt.Sprintf("%s (taint %s)", meaning.Means, taint.Key)
	}
	return Blocker{Cause: meaning.Cause, Sign: meaning.Sign, Key: detail, Detail: detail, Taint: taint}
}
