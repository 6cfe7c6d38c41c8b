package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// bare is a node without its pods.
type bare struct{ fwk.NodeInfo }

func (bare) GetPods() []fwk.PodInfo { return nil }

// spreadSample returns nodes from which the spread plugin learns as much as from all of them. The hosts give it its counts.
// The others only tell that there are domains without a match, and a few of each class do that.
func (t *trial) spreadSample() []fwk.NodeInfo {
	var keys []string
	byHost, domains := false, int32(1)
	for _, spread := range t.pod.Spec.TopologySpreadConstraints {
		domains = max(domains, ptr.Deref(spread.MinDomains, 1))
		if spread.TopologyKey == corev1.LabelHostname {
			byHost = true
		} else {
			keys = append(keys, spread.TopologyKey)
		}
	}
	for _, demands := range NodeRequirements(t.pod) {
		for _, d := range demands {
			if d.Field {
				return t.nodes
			}
			keys = append(keys, d.Key)
		}
	}
	// One more than minDomains still leaves an empty domain when a nominated pod is counted in another.
	enough := 1
	if byHost {
		enough = int(domains) + 1
	}
	hosts := t.hosts()
	sample := t.named(hosts)
	for _, class := range t.classesBy(keys) {
		taken := 0
		for _, i := range class {
			if taken == enough {
				break
			}
			if !hosts[t.nodes[i].Node().Name] {
				sample, taken = append(sample, bare{t.nodes[i]}), taken+1
			}
		}
	}
	return sample
}

// classesBy groups the positions of the nodes that have the same taints and the same values of these labels.
// Within a class, either no node has a hostname label, or each has one of its own.
func (c *Cluster) classesBy(keys []string) [][]int {
	slices.Sort(keys)
	keys = slices.Compact(keys)
	question := strings.Join(keys, " ")
	if classes, known := c.classes[question]; known {
		return classes
	}
	sharers := map[string]int{}
	for _, info := range c.nodes {
		sharers[info.Node().Labels[corev1.LabelHostname]]++
	}
	var classes [][]int
	position := map[string]int{}
	for i, info := range c.nodes {
		node := info.Node()
		traits := traitsOf(node, keys)
		if host, labelled := node.Labels[corev1.LabelHostname]; !labelled {
			traits += "\nno hostname"
		} else if sharers[host] > 1 {
			traits += "\nhostname " + host
		}
		if _, seen := position[traits]; !seen {
			position[traits], classes = len(classes), append(classes, nil)
		}
		classes[position[traits]] = append(classes[position[traits]], i)
	}
	c.classes[question] = classes
	return classes
}

func traitsOf(node *corev1.Node, keys []string) string {
	var traits []string
	for _, key := range keys {
		if value, labelled := node.Labels[key]; labelled {
			traits = append(traits, "label "+key+"="+value)
		}
	}
	for _, taint := range node.Spec.Taints {
		traits = append(traits, "taint "+taint.ToString())
	}
	return strings.Join(traits, "\n")
}
