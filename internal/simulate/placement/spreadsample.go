package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// emptyNode hides a node's pods.
type emptyNode struct{ fwk.NodeInfo }

func (emptyNode) GetPods() []fwk.PodInfo { return nil }

// spreadSample returns nodes from which PodTopologySpread learns as much as from all of them. The nodes with matching pods
// give it its counts. The others only tell that there are domains without a match, and a few of each class do that.
func (c *cycle) spreadSample() []fwk.NodeInfo {
	var keys []string
	for _, requirement := range slices.Concat(NodeRequirements(c.pod)...) {
		if requirement.Field {
			// Nodes of one class differ in their names.
			return c.nodes
		}
		keys = append(keys, requirement.Key)
	}
	overHosts, minDomains := false, 1
	for _, constraint := range c.pod.Spec.TopologySpreadConstraints {
		minDomains = max(minDomains, int(ptr.Deref(constraint.MinDomains, 1)))
		if constraint.TopologyKey == corev1.LabelHostname {
			overHosts = true
		} else {
			keys = append(keys, constraint.TopologyKey)
		}
	}
	perClass := 1
	if overHosts {
		// One more than minDomains still leaves an empty domain when a nominated pod is counted in another.
		perClass = minDomains + 1
	}
	hosts := c.matchingHosts()
	sample := c.nodesNamed(hosts)
	for _, class := range c.classesBy(keys) {
		enough := len(sample) + perClass
		for _, i := range class {
			if len(sample) == enough {
				break
			}
			if !hosts[c.nodes[i].Node().Name] {
				sample = append(sample, emptyNode{c.nodes[i]})
			}
		}
	}
	return sample
}

// classesBy groups the indexes of the nodes that have the same taints and the same values of these labels.
func (c *Cluster) classesBy(keys []string) [][]int {
	slices.Sort(keys)
	keys = slices.Compact(keys)
	cacheKey := strings.Join(keys, " ")
	if classes, cached := c.nodeClasses[cacheKey]; cached {
		return classes
	}
	nodesPerHostname := map[string]int{}
	for _, info := range c.nodes {
		nodesPerHostname[info.Node().Labels[corev1.LabelHostname]]++
	}
	classes := groupIndexes(len(c.nodes), func(i int) string { return classOf(c.nodes[i].Node(), keys, nodesPerHostname) })
	c.nodeClasses[cacheKey] = classes
	return classes
}

func classOf(node *corev1.Node, keys []string, nodesPerHostname map[string]int) string {
	var traits []string
	for _, key := range keys {
		if value, labelled := node.Labels[key]; labelled {
			traits = append(traits, "label "+key+"="+value)
		}
	}
	for _, taint := range node.Spec.Taints {
		traits = append(traits, "taint "+taint.ToString())
	}
	// Nodes with a hostname label of their own are a domain each. The others must not stand in for them.
	if hostname, labelled := node.Labels[corev1.LabelHostname]; !labelled {
		traits = append(traits, "no hostname")
	} else if nodesPerHostname[hostname] > 1 {
		traits = append(traits, "hostname "+hostname)
	}
	return strings.Join(traits, "\n")
}
