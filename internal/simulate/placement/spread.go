package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Spread is a DoNotSchedule constraint with the counts behind the plugin's answer, which the plugin does not expose.
type Spread struct {
	corev1.TopologySpreadConstraint
	// Counts holds the number of matching pods in each eligible domain.
	Counts map[string]int
	// Minimum is the global minimum, from which skew is measured.
	Minimum int
	// selfMatch is 1 if the pod matches its own selector.
	selfMatch int
}

// TooFewDomains is true if the minimum is zero because of minDomains.
func (s *Spread) TooFewDomains() bool { return len(s.Counts) < int(ptr.Deref(s.MinDomains, 1)) }

// Skew is what the skew would be with the pod in that domain.
func (s *Spread) Skew(domain string) int { return s.Counts[domain] + s.selfMatch - s.Minimum }

// Compare orders domains, the emptiest first.
func (s *Spread) Compare(a, b string) int {
	return cmp.Or(cmp.Compare(s.Counts[a], s.Counts[b]), cmp.Compare(a, b))
}

func (c *cycle) explainSpread(node *corev1.Node) (blockers []Blocker) {
	if c.spreads == nil {
		c.countSpreads()
	}
	for _, s := range c.spreads {
		domain, labelled := node.Labels[s.TopologyKey]
		blocker := Blocker{Cause: cause.TopologySpreadUnsatisfied, Spread: s}
		switch {
		case !labelled:
			blocker.Sign, blocker.Detail = message.LabelMissing, "spread: no label "+s.TopologyKey
		case s.Skew(domain) > int(s.MaxSkew):
			blocker.Detail = fmt.Sprintf("spread over %s: skew %d, at most %d", s.TopologyKey, s.Skew(domain), s.MaxSkew)
		default:
			continue
		}
		blocker.Key = blocker.Detail
		blockers = append(blockers, blocker)
	}
	return blockers
}

func (c *cycle) countSpreads() {
	for _, constraint := range c.pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			c.spreads = append(c.spreads, &Spread{TopologySpreadConstraint: constraint, Counts: map[string]int{}})
		}
	}
	for _, s := range c.spreads {
		c.countDomains(s)
	}
}

func (c *cycle) countDomains(s *Spread) {
	selector := spreadSelector(s, c.pod)
	if selector.Matches(labels.Set(c.pod.Labels)) {
		s.selfMatch = 1
	}
	required := nodeaffinity.GetRequiredNodeAffinity(c.pod)
	hosts := c.matchingHosts()
	for _, info := range c.nodes {
		node := info.Node()
		if !c.includesNode(s, node, required) {
			continue
		}
		count := 0
		if hosts[node.Name] {
			count = countMatchingPods(info, c.pod.Namespace, selector)
		}
		s.Counts[node.Labels[s.TopologyKey]] += count
	}
	if len(s.Counts) > 0 && !s.TooFewDomains() {
		s.Minimum = slices.Min(slices.Collect(maps.Values(s.Counts)))
	}
}

// includesNode is true if the node has the topology keys of all constraints, and passes this one's node inclusion policies.
func (c *cycle) includesNode(s *Spread, node *corev1.Node, required nodeaffinity.RequiredNodeAffinity) bool {
	const honor = corev1.NodeInclusionPolicyHonor
	if slices.ContainsFunc(c.spreads, func(other *Spread) bool { return !labels.Set(node.Labels).Has(other.TopologyKey) }) {
		return false
	}
	selected, _ := required.Match(node)
	if !selected && ptr.Deref(s.NodeAffinityPolicy, honor) == honor {
		return false
	}
	return ptr.Deref(s.NodeTaintsPolicy, "") != honor || len(c.explainTaints(node)) == 0
}

func countMatchingPods(info fwk.NodeInfo, namespace string, selector labels.Selector) (count int) {
	if selector.Empty() {
		return 0
	}
	for _, other := range info.GetPods() {
		pod := other.GetPod()
		if pod.Namespace == namespace && pod.DeletionTimestamp == nil && selector.Matches(labels.Set(pod.Labels)) {
			count++
		}
	}
	return count
}

// spreadSelector returns the constraint's selector, narrowed by the pod's values of its matchLabelKeys.
func spreadSelector(s *Spread, pod *corev1.Pod) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s.LabelSelector)
	if err != nil {
		return labels.Nothing()
	}
	for _, key := range s.MatchLabelKeys {
		if value, labelled := pod.Labels[key]; labelled {
			requirements, _ := labels.SelectorFromSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(requirements...)
		}
	}
	return selector
}
