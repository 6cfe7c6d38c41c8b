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

// Spread is a DoNotSchedule constraint with the counts behind the plugin's answer, which it keeps to itself.
type Spread struct {
	corev1.TopologySpreadConstraint
	// Counts holds the matching pods of each domain that counts.
	Counts map[string]int
	// Floor is the count that skew is measured from.
	Floor int
	// self is 1 if the pod matches its own selector.
	self int
}

// TooFewDomains is true if the floor is zero because of minDomains.
func (s *Spread) TooFewDomains() bool { return len(s.Counts) < int(ptr.Deref(s.MinDomains, 1)) }

// Skew is what the skew would be with the pod in that domain.
func (s *Spread) Skew(domain string) int { return s.Counts[domain] + s.self - s.Floor }

// Compare orders domains, the emptiest first.
func (s *Spread) Compare(a, b string) int {
	return cmp.Or(cmp.Compare(s.Counts[a], s.Counts[b]), cmp.Compare(a, b))
}

func (t *trial) countSpreads() (spreads []*Spread) {
	for _, constraint := range t.pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			spreads = append(spreads, &Spread{TopologySpreadConstraint: constraint, Counts: map[string]int{}})
		}
	}
	required := nodeaffinity.GetRequiredNodeAffinity(t.pod)
	for _, s := range spreads {
		selector := t.spreadSelector(s)
		if selector.Matches(labels.Set(t.pod.Labels)) {
			s.self = 1
		}
		hosts := t.hosts()
		for _, info := range t.nodes {
			node := info.Node()
			selected, _ := required.Match(node)
			switch {
			case slices.ContainsFunc(spreads, func(other *Spread) bool { return !labels.Set(node.Labels).Has(other.TopologyKey) }),
				!selected && ptr.Deref(s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
				ptr.Deref(s.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor && len(t.taints(node)) > 0:
				continue
			}
			count := 0
			if hosts[node.Name] {
				count = t.countMatching(info, selector)
			}
			s.Counts[node.Labels[s.TopologyKey]] += count
		}
		if len(s.Counts) > 0 && !s.TooFewDomains() {
			s.Floor = slices.Min(slices.Collect(maps.Values(s.Counts)))
		}
	}
	return spreads
}

func (t *trial) countMatching(info fwk.NodeInfo, selector labels.Selector) (count int) {
	for _, neighbour := range info.GetPods() {
		if p := neighbour.GetPod(); p.Namespace == t.pod.Namespace && p.DeletionTimestamp == nil && !selector.Empty() && selector.Matches(labels.Set(p.Labels)) {
			count++
		}
	}
	return count
}

func (t *trial) spreadSelector(s *Spread) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s.LabelSelector)
	if err != nil {
		return labels.Nothing()
	}
	for _, key := range s.MatchLabelKeys {
		if value, has := t.pod.Labels[key]; has {
			requirements, _ := labels.SelectorFromSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(requirements...)
		}
	}
	return selector
}

func (t *trial) skews(node *corev1.Node) (blockers []Blocker) {
	if t.spreads == nil {
		t.spreads = t.countSpreads()
	}
	for _, s := range t.spreads {
		blocker := Blocker{Cause: cause.TopologySpreadUnsatisfied, Spread: s}
		switch domain, labelled := node.Labels[s.TopologyKey]; {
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
