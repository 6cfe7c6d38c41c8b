package placement

import (
	"maps"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"
	fwk "k8s.io/kube-scheduler/framework"
)

// mark is something that a pod must have for a term to select it. An empty namespace or key stands for any.
type mark struct{ namespace, key, value string }

// shunning names, for each mark, the nodes with a pod whose required anti-affinity may select pods that have it.
type shunning map[mark][]string

func (c *Cluster) indexShunning() shunning {
	index := shunning{}
	for _, info := range c.nodes {
		for _, pod := range info.GetPodsWithRequiredAntiAffinity() {
			for _, term := range pod.GetRequiredAntiAffinityTerms() {
				m := c.markOf(term)
				index[m] = append(index[m], info.Node().Name)
			}
		}
	}
	return index
}

// markOf picks the rarest of the labels that the term asks for.
func (c *Cluster) markOf(term fwk.AffinityTerm) (m mark) {
	if _, selects := term.NamespaceSelector.Requirements(); !selects && term.Namespaces.Len() == 1 {
		m.namespace = term.Namespaces.UnsortedList()[0]
	}
	requirements, _ := term.Selector.Requirements()
	fewest := math.MaxInt
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		if (r.Operator() != selection.Equals && r.Operator() != selection.In) || len(values) != 1 {
			continue
		}
		if count := len(c.origin.CandidatePods(&metav1.LabelSelector{MatchLabels: map[string]string{r.Key(): values[0]}})); count < fewest {
			m.key, m.value, fewest = r.Key(), values[0], count
		}
	}
	return m
}

// shunners returns the nodes that may have a pod whose required anti-affinity selects this one.
func (t *trial) shunners() []fwk.NodeInfo {
	index, names := t.shunning(), map[string]bool{}
	maps.Copy(names, t.changed)
	note := func(key, value string) {
		for _, namespace := range []string{"", t.pod.Namespace} {
			for _, node := range index[mark{namespace, key, value}] {
				names[node] = true
			}
		}
	}
	note("", "")
	for key, value := range t.pod.Labels {
		note(key, value)
	}
	return t.named(names)
}
