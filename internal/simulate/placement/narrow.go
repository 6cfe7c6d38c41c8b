package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Two plugins test every pod of the cluster against a pod's selectors. An index of labels tells
// beforehand which nodes can have a match, so they are shown only those, and give the same answers.

// preFilter runs a plugin's PreFilter. That may also narrow the nodes, but Filter rejects the others too, and with a reason.
func (t *trial) preFilter(plugin fwk.PreFilterPlugin, state fwk.CycleState) *fwk.Status {
	nodes := t.nodes
	switch {
	case plugin.Name() == names.InterPodAffinity:
		nodes = t.named(t.hosts())
	case plugin.Name() == names.PodTopologySpread && len(t.pod.Spec.TopologySpreadConstraints) > 0:
		nodes = t.spreadSample()
	}
	t.view.trial = t
	_, status := plugin.PreFilter(t.ctx, state, t.pod, nodes)
	return status
}

// hosts names the nodes that may have a pod which one of the pod's affinity terms or spread constraints selects.
func (t *trial) hosts() map[string]bool {
	if t.selected == nil {
		t.selected = map[string]bool{}
		note := func(pods []*corev1.Pod) {
			for _, pod := range pods {
				t.selected[pod.Spec.NodeName] = true
			}
		}
		for _, term := range Terms(&t.pod.Spec) {
			pods := t.origin.CandidatePods(term.LabelSelector)
			if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
				pods = inNamespace(pods, t.pod.Namespace)
			}
			note(pods)
		}
		for _, spread := range t.pod.Spec.TopologySpreadConstraints {
			note(inNamespace(t.origin.CandidatePods(spread.LabelSelector), t.pod.Namespace))
		}
	}
	maps.Copy(t.selected, t.changed)
	return t.selected
}

// inNamespace picks from pods that are ordered by namespace.
func inNamespace(pods []*corev1.Pod, namespace string) []*corev1.Pod {
	from, _ := slices.BinarySearchFunc(pods, namespace, func(pod *corev1.Pod, namespace string) int { return cmp.Compare(pod.Namespace, namespace) })
	to := from
	for to < len(pods) && pods[to].Namespace == namespace {
		to++
	}
	return pods[from:to]
}

// named returns the known nodes of these names, in no order.
func (c *Cluster) named(names map[string]bool) (nodes []fwk.NodeInfo) {
	for name := range names {
		if i, found := c.find(name); found {
			nodes = append(nodes, c.nodes[i])
		}
	}
	return nodes
}
