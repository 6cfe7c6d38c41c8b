package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// affinityState holds the pods behind the three checks of InterPodAffinity. The plugin names only the first check that fails, and no pod.
type affinityState struct {
	affinity, antiAffinity []termMatches
	// existing has, for each domain, a pod there whose own anti-affinity selects the incoming pod.
	existing map[topologyPair]existingTerm
	// existingKeys are the topology keys in existing, in the order found.
	existingKeys []string
}

// termMatches says where the pods are that one term of the incoming pod selects.
type termMatches struct {
	term *corev1.PodAffinityTerm
	// byDomain holds one such pod for each value of the term's topology key.
	byDomain map[string]*corev1.Pod
	// noMatch describes a node whose domain has none.
	noMatch string
}

type topologyPair struct{ key, value string }

type existingTerm struct {
	pod  *corev1.Pod
	term *corev1.PodAffinityTerm
}

func (c *cycle) explainPodAffinity(node *corev1.Node, status *fwk.Status) (blockers []Blocker) {
	if c.affinity == nil {
		c.affinity = c.newAffinityState()
	}
	text := status.Message()
	if _, cached := c.causeByMessage[text]; !cached {
		c.causeByMessage[text] = message.SchedulingReason(text).Cause
	}
	// Only the plugin can tell: the first pod of a group with affinity to itself needs no match.
	if c.causeByMessage[text] == cause.PodAffinityUnsatisfied {
		blockers = c.unmetAffinity(node)
	}
	return c.appendAntiAffinity(blockers, node)
}

func (c *cycle) unmetAffinity(node *corev1.Node) (blockers []Blocker) {
	for _, m := range c.affinity.affinity {
		domain, labelled := node.Labels[m.term.TopologyKey]
		blocker := Blocker{Cause: cause.PodAffinityUnsatisfied, Term: m.term}
		switch {
		case !labelled:
			blocker.Sign, blocker.Detail = message.LabelMissing, "pod affinity: no label "+m.term.TopologyKey
		case m.byDomain[domain] == nil:
			blocker.Detail = m.noMatch
		default:
			continue
		}
		blocker.Key = blocker.Detail
		blockers = append(blockers, blocker)
	}
	return blockers
}

// appendAntiAffinity adds the conflicts with the pod's own terms, and then those with the terms of other pods.
func (c *cycle) appendAntiAffinity(blockers []Blocker, node *corev1.Node) []Blocker {
	reported := map[*corev1.Pod]bool{}
	for _, m := range c.affinity.antiAffinity {
		domain, labelled := node.Labels[m.term.TopologyKey]
		if other := m.byDomain[domain]; labelled && other != nil {
			reported[other] = true
			blockers = append(blockers, Blocker{
				Cause: cause.PodAntiAffinityConflict, Key: "anti-affinity " + m.noMatch,
				Detail: "anti-affinity to " + PodName(other, c.pod.Namespace), Holder: other, Term: m.term,
			})
		}
	}
	for _, key := range c.affinity.existingKeys {
		domain, labelled := node.Labels[key]
		other, found := c.affinity.existing[topologyPair{key, domain}]
		if labelled && found && !reported[other.pod] {
			blockers = append(blockers, Blocker{
				Cause: cause.PodAntiAffinityConflict, Sign: message.OthersAntiAffinity, Key: "their anti-affinity " + key,
				Detail: "anti-affinity of " + PodName(other.pod, c.pod.Namespace), Holder: other.pod, Term: other.term,
			})
		}
	}
	return blockers
}

func (c *cycle) newAffinityState() *affinityState {
	state := &affinityState{existing: map[topologyPair]existingTerm{}}
	// For affinity, the scheduler counts only pods that match every term.
	terms := fwk.GetPodAffinityTerms(c.pod.Spec.Affinity)
	matchesAll := c.Matcher(c.pod, terms...)
	for i := range terms {
		state.affinity = append(state.affinity, c.findMatches(&terms[i], matchesAll))
	}
	antiTerms := fwk.GetPodAntiAffinityTerms(c.pod.Spec.Affinity)
	for i, term := range antiTerms {
		state.antiAffinity = append(state.antiAffinity, c.findMatches(&antiTerms[i], c.Matcher(c.pod, term)))
	}
	for _, node := range c.result.Nodes {
		for _, other := range node.info.GetPodsWithRequiredAntiAffinity() {
			c.addExistingTerms(state, node.Node, other)
		}
	}
	return state
}

func (c *cycle) findMatches(term *corev1.PodAffinityTerm, matches func(*corev1.Pod) bool) termMatches {
	byDomain := map[string]*corev1.Pod{}
	hosts := c.matchingHosts()
	for _, node := range c.result.Nodes {
		if !hosts[node.Name] && len(c.initial.nominated[node.Name]) == 0 {
			continue
		}
		domain, labelled := node.Labels[term.TopologyKey]
		if !labelled || byDomain[domain] != nil {
			continue
		}
		if i := slices.IndexFunc(node.Pods, matches); i >= 0 {
			byDomain[domain] = node.Pods[i]
		}
	}
	noMatch := fmt.Sprintf("pod affinity: no pod with %s %s", SelectorText(term.LabelSelector), Within(term.TopologyKey))
	return termMatches{term, byDomain, noMatch}
}

// addExistingTerms records the anti-affinity terms of another pod that select the incoming one.
func (c *cycle) addExistingTerms(state *affinityState, node *corev1.Node, other fwk.PodInfo) {
	for i, term := range other.GetRequiredAntiAffinityTerms() {
		if !c.termSelects(&term, c.pod) {
			continue
		}
		value, labelled := node.Labels[term.TopologyKey]
		domain := topologyPair{term.TopologyKey, value}
		if _, recorded := state.existing[domain]; recorded || !labelled {
			continue
		}
		state.existing[domain] = existingTerm{other.GetPod(), &fwk.GetPodAntiAffinityTerms(other.GetPod().Spec.Affinity)[i]}
		if !slices.Contains(state.existingKeys, term.TopologyKey) {
			state.existingKeys = append(state.existingKeys, term.TopologyKey)
		}
	}
}

// AnyNamespace makes a term look in every namespace.
var AnyNamespace = &metav1.LabelSelector{}

// Matcher returns a test for the pods that all these terms of owner select.
func (c *Cluster) Matcher(owner *corev1.Pod, terms ...corev1.PodAffinityTerm) func(*corev1.Pod) bool {
	parsed, err := fwk.GetAffinityTerms(owner, terms)
	return func(other *corev1.Pod) bool {
		for i := range parsed {
			if !c.termSelects(&parsed[i], other) {
				return false
			}
		}
		return err == nil
	}
}

func (c *Cluster) termSelects(term *fwk.AffinityTerm, pod *corev1.Pod) bool {
	if hasNamespaceSelector(term) {
		if namespace := c.snapshot.Namespaces.Get("", pod.Namespace); namespace != nil {
			return term.Matches(pod, namespace.Labels)
		}
	}
	return term.Matches(pod, nil)
}

func hasNamespaceSelector(term *fwk.AffinityTerm) bool {
	_, selectable := term.NamespaceSelector.Requirements()
	return selectable
}

// SelectorText writes a label selector as kubectl's -l takes it.
func SelectorText(selector *metav1.LabelSelector) string {
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return "any labels"
	}
	return metav1.FormatLabelSelector(selector)
}

// Within describes a topology key: "on the same node", "in the same topology.kubernetes.io/zone".
func Within(topologyKey string) string {
	if topologyKey == corev1.LabelHostname {
		return "on the same node"
	}
	return "in the same " + topologyKey
}

// Terms returns a spec's own required affinity and anti-affinity terms.
func Terms(spec *corev1.PodSpec) (terms []*corev1.PodAffinityTerm) {
	for _, list := range [][]corev1.PodAffinityTerm{fwk.GetPodAffinityTerms(spec.Affinity), fwk.GetPodAntiAffinityTerms(spec.Affinity)} {
		for i := range list {
			terms = append(terms, &list[i])
		}
	}
	return terms
}
