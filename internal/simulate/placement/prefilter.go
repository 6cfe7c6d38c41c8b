package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// runPreFilter returns the state for the plugin's Filter. It ignores the PreFilter's list of
// feasible nodes, because Filter rejects the others too, and with a reason.
func (c *cycle) runPreFilter(plugin fwk.FilterPlugin) (fwk.CycleState, *fwk.Status) {
	state := framework.NewCycleState()
	pre, ok := plugin.(fwk.PreFilterPlugin)
	if !ok {
		return state, nil
	}
	c.lister.cycle = c
	_, status := pre.PreFilter(c.ctx, state, c.pod, c.preFilterNodes(plugin.Name()))
	return state, status
}

// preFilterNodes spares two plugins from matching every pod of the cluster against the pod's selectors.
// An index of labels tells which nodes can have a match. Shown only those, the plugins give the same answers.
func (c *cycle) preFilterNodes(plugin string) []fwk.NodeInfo {
	switch {
	case plugin == names.InterPodAffinity:
		return c.nodesNamed(c.matchingHosts())
	case plugin == names.PodTopologySpread && len(c.pod.Spec.TopologySpreadConstraints) > 0:
		return c.spreadSample()
	}
	return c.nodes
}

// matchingHosts names the nodes that may have a pod which one of the pod's affinity terms or spread constraints selects.
func (c *cycle) matchingHosts() map[string]bool {
	if c.hosts == nil {
		c.hosts = initialHosts(c.initial.snapshot, c.pod)
	}
	maps.Copy(c.hosts, c.placedOn)
	return c.hosts
}

func initialHosts(s *snapshot.Snapshot, pod *corev1.Pod) map[string]bool {
	hosts := map[string]bool{}
	addHostsOf := func(pods []*corev1.Pod) {
		for _, other := range pods {
			hosts[other.Spec.NodeName] = true
		}
	}
	for _, term := range Terms(&pod.Spec) {
		pods := s.CandidatePods(term.LabelSelector)
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			pods = inNamespace(pods, pod.Namespace)
		}
		addHostsOf(pods)
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		addHostsOf(inNamespace(s.CandidatePods(constraint.LabelSelector), pod.Namespace))
	}
	return hosts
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
