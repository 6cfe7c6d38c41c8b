package rule

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// RebootedAt is when the pod's node last booted, going by the events that are at hand, or zero.
// If the pod's node is not known, that is the last boot of any node.
func (p *Pass) RebootedAt(pod *corev1.Pod) time.Time {
	type bootsByNode struct{}
	boots := Memo(p, bootsByNode{}, func() map[string]time.Time {
		boots := map[string]time.Time{}
		for _, e := range p.EventsIn("", "Rebooted") {
			boots[e.Object.InvolvedObject.Name] = e.Last
			boots[""] = e.Last
		}
		return boots
	})
	// A boot makes each pod's sandbox anew. A sandbox that keeps changing is a fault of its own.
	const fewSandboxes = 3
	if e, found := p.EventsOf(pod).Latest("SandboxChanged"); found && e.Count <= fewSandboxes {
		return kube.Newest(boots[pod.Spec.NodeName], e.Last)
	}
	return boots[pod.Spec.NodeName]
}
