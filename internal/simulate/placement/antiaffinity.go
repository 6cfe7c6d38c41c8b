package placement

import (
	"maps"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"
	fwk "k8s.io/kube-scheduler/framework"
)

// podKey is a namespace and a label that a pod must have for a term to select it. An empty namespace or label stands for any.
type podKey struct{ namespace, label, value string }

// antiAffinityIndex names, for each key, the nodes with a pod whose required anti-affinity may select pods with that key.
type antiAffinityIndex map[podKey][]string

func (c *Cluster) indexAntiAffinity() antiAffinityIndex {
	index := antiAffinityIndex{}
	for _, info := range c.nodes {
		for _, pod := range info.GetPodsWithRequiredAntiAffinity() {
			for _, term := range pod.GetRequiredAntiAffinityTerms() {
				key := c.rarestKey(term)
				index[key] = append(index[key], info.Node().Name)
			}
		}
	}
	return index
}

// rarestKey picks, of the labels that the term requires, the one that the fewest pods have.
func (c *Cluster) rarestKey(term fwk.AffinityTerm) (key podKey) {
	if !hasNamespaceSelector(&term) && term.Namespaces.Len() == 1 {
		key.namespace = term.Namespaces.UnsortedList()[0]
	}
	requirements, _ := term.Selector.Requirements()
	fewest := math.MaxInt
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		requiresValue := r.Operator() == selection.Equals || r.Operator() == selection.In
		if !requiresValue || len(values) != 1 {
			continue
		}
		pods := c.initial.snapshot.CandidatePods(&metav1.LabelSelector{MatchLabels: map[string]string{r.Key(): values[0]}})
		if len(pods) < fewest {
			key.label, key.value = r.Key(), values[0]
			fewest = len(pods)
		}
	}
	return key
}

// antiAffinityHosts returns the nodes that may have a pod whose required anti-affinity selects this one.
func (c *cycle) antiAffinityHosts() []fwk.NodeInfo {
	index := c.initial.antiAffinity()
	hosts := map[string]bool{}
	maps.Copy(hosts, c.placedOn)
	addHosts := func(label, value string) {
		for _, namespace := range []string{"", c.pod.Namespace} {
			for _, node := range index[podKey{namespace, label, value}] {
				hosts[node] = true
			}
		}
	}
	addHosts("", "")
	for label, value := range c.pod.Labels {
		addHosts(label, value)
	}
	return c.nodesNamed(hosts)
}
