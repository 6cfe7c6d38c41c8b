package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// What the evidence may lack, as it stands in Untested.
const (
	UnseenTaints   = "the nodes' taints"
	UnseenLabels   = "the nodes' labels"
	UnseenRoom     = "the nodes' room"
	UnseenPods     = "the other pods on the nodes"
	UnseenAffinity = "its affinity"
	UnseenSpec     = "its requests and tolerations"
)

// noteUnshown records what cannot be tested on any node. A blocker that is found all the same is real, but a node that seems to fit may not.
func (t *trial) noteUnshown(pod *corev1.Pod) {
	s := t.snapshot
	if !s.Shows(pod, snapshot.ContainerSpecs|snapshot.Tolerations) {
		t.untested(UnseenSpec)
	}
	if !s.Shows(pod, snapshot.Spec) {
		t.untested(UnseenAffinity)
	}
	if !t.knowsPods {
		t.untested(UnseenPods)
	}
}

// knowsOccupants is true if the requests on every node are known.
func (c *Cluster) knowsOccupants() bool {
	s := c.snapshot
	if !slices.ContainsFunc(s.Nodes.All(), func(n *corev1.Node) bool { return !s.ListsPods(n) }) {
		return true
	}
	return s.Pods.Known("") && !slices.ContainsFunc(s.Pods.All(), func(p *corev1.Pod) bool { return !s.Shows(p, snapshot.ContainerSpecs) })
}

// testable is false if the plugin would take what a node's source did not show for lacking.
func (t *trial) testable(plugin string, node *corev1.Node) bool {
	s := t.snapshot
	switch plugin {
	case names.TaintToleration:
		if !s.Shows(node, snapshot.Taints) {
			t.untested(UnseenTaints)
		}
	case names.NodeResourcesFit:
		if !s.Shows(node, snapshot.Allocatable) {
			t.untested(UnseenRoom)
			return false
		}
	case names.NodeAffinity, names.PodTopologySpread, names.InterPodAffinity, names.VolumeBinding, names.VolumeZone:
		if !s.Shows(node, snapshot.Labels) && (plugin != names.InterPodAffinity || len(fwk.GetPodAffinityTerms(t.pod.Spec.Affinity)) > 0) {
			t.untested(UnseenLabels)
			return false
		}
	case names.NodeDeclaredFeatures:
		return s.Shows(node, snapshot.Spec)
	}
	return true
}
