package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// presence is where the pods are that one term is about.
type presence struct {
	term *corev1.PodAffinityTerm
	// domains holds one matching pod for each value of the term's topology key.
	domains map[string]*corev1.Pod
	// unmet words the lack of such a pod.
	unmet string
}

// neighbours holds what the three tests of the InterPodAffinity plugin look
// at. The plugin names only the first that fails, and no pod.
type neighbours struct {
	wanted, shunned []presence
	// objecting has the terms of pods in place that shun the judged pod, by topology key and value.
	objecting map[[2]string]objection
	keys      []string
}

type objection struct {
	pod  *corev1.Pod
	term *corev1.PodAffinityTerm
}

// AnyNamespace makes a term look in every namespace.
var AnyNamespace = &metav1.LabelSelector{}

// Matcher returns a test for the pods that a term of owner is about.
func (c *Cluster) Matcher(owner *corev1.Pod, term corev1.PodAffinityTerm) func(*corev1.Pod) bool {
	parsed, err := fwk.GetAffinityTerms(owner, []corev1.PodAffinityTerm{term})
	return func(other *corev1.Pod) bool {
		return err == nil && c.matches(&parsed[0], other)
	}
}

func (c *Cluster) matches(term *fwk.AffinityTerm, pod *corev1.Pod) bool {
	if _, selects := term.NamespaceSelector.Requirements(); !selects {
		return term.Matches(pod, nil)
	}
	return term.Matches(pod, c.namespaceLabels(pod.Namespace))
}

func (c *Cluster) namespaceLabels(name string) labels.Set {
	if namespace := c.snapshot.Namespaces.Get("", name); namespace != nil {
		return namespace.Labels
	}
	return nil
}

func (t *trial) locate(terms []corev1.PodAffinityTerm, matches func(int, *corev1.Pod) bool) []presence {
	found := make([]presence, len(terms))
	for i := range terms {
		found[i] = presence{term: &terms[i], domains: map[string]*corev1.Pod{},
			unmet: fmt.Sprintf("pod affinity: no pod with %s %s", SelectorText(terms[i].LabelSelector), Within(terms[i].TopologyKey)),
		}
		hosts := t.hosts()
		for _, node := range t.result.Nodes {
			if !hosts[node.Name] && len(t.nominated[node.Name]) == 0 {
				continue
			}
			domain, labelled := node.Labels[terms[i].TopologyKey]
			if !labelled || found[i].domains[domain] != nil {
				continue
			}
			if at := slices.IndexFunc(node.Pods, func(other *corev1.Pod) bool { return matches(i, other) }); at >= 0 {
				found[i].domains[domain] = node.Pods[at]
			}
		}
	}
	return found
}

func (t *trial) matchers(terms []corev1.PodAffinityTerm) (matchers []func(*corev1.Pod) bool) {
	for _, term := range terms {
		matchers = append(matchers, t.Matcher(t.pod, term))
	}
	return matchers
}

func (t *trial) findNeighbours() *neighbours {
	n := &neighbours{objecting: map[[2]string]objection{}}
	wanted, shunned := fwk.GetPodAffinityTerms(t.pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(t.pod.Spec.Affinity)
	wants, shuns := t.matchers(wanted), t.matchers(shunned)
	// For affinity, the scheduler counts only pods that match every term.
	n.wanted = t.locate(wanted, func(_ int, other *corev1.Pod) bool {
		for _, matches := range wants {
			if !matches(other) {
				return false
			}
		}
		return true
	})
	n.shunned = t.locate(shunned, func(i int, other *corev1.Pod) bool { return shuns[i](other) })

	known := map[string]bool{}
	for _, node := range t.result.Nodes {
		for _, other := range node.info.GetPodsWithRequiredAntiAffinity() {
			for i, term := range other.GetRequiredAntiAffinityTerms() {
				if !t.matches(&term, t.pod) {
					continue
				}
				value, labelled := node.Labels[term.TopologyKey]
				domain := [2]string{term.TopologyKey, value}
				if _, taken := n.objecting[domain]; !labelled || taken {
					continue
				}
				n.objecting[domain] = objection{other.GetPod(), &fwk.GetPodAntiAffinityTerms(other.GetPod().Spec.Affinity)[i]}
				if !known[term.TopologyKey] {
					known[term.TopologyKey], n.keys = true, append(n.keys, term.TopologyKey)
				}
			}
		}
	}
	return n
}

func (t *trial) affinities(node *corev1.Node, status *fwk.Status) (blockers []Blocker) {
	if t.neighbours == nil {
		t.neighbours = t.findNeighbours()
	}
	words := status.Message()
	if _, read := t.reasons[words]; !read {
		t.reasons[words] = message.SchedulingReason(words).Cause
	}
	if t.reasons[words] == cause.PodAffinityUnsatisfied {
		for _, p := range t.neighbours.wanted {
			domain, labelled := node.Labels[p.term.TopologyKey]
			blocker := Blocker{Cause: cause.PodAffinityUnsatisfied, Term: p.term}
			switch {
			case !labelled:
				blocker.Sign, blocker.Detail = message.LabelMissing, "pod affinity: no label "+p.term.TopologyKey
			case p.domains[domain] == nil:
				blocker.Detail = p.unmet
			default:
				continue
			}
			blocker.Key = blocker.Detail
			blockers = append(blockers, blocker)
		}
	}
	holders := map[*corev1.Pod]bool{}
	for _, p := range t.neighbours.shunned {
		if domain, labelled := node.Labels[p.term.TopologyKey]; labelled && p.domains[domain] != nil {
			holder := p.domains[domain]
			holders[holder] = true
			blockers = append(blockers, Blocker{
				Cause: cause.PodAntiAffinityConflict, Key: "anti-affinity " + p.unmet,
				Detail: "anti-affinity to " + PodName(holder, t.pod.Namespace), Holder: holder, Term: p.term,
			})
		}
	}
	for _, key := range t.neighbours.keys {
		value, labelled := node.Labels[key]
		if o, found := t.neighbours.objecting[[2]string{key, value}]; labelled && found && !holders[o.pod] {
			blockers = append(blockers, Blocker{
				Cause: cause.PodAntiAffinityConflict, Sign: message.OthersAntiAffinity, Key: "their anti-affinity " + key,
				Detail: "anti-affinity of " + PodName(o.pod, t.pod.Namespace), Holder: o.pod, Term: o.term,
			})
		}
	}
	return blockers
}

// SelectorText writes a label selector as kubectl's -l takes it.
func SelectorText(selector *metav1.LabelSelector) string {
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return "any labels"
	}
	return metav1.FormatLabelSelector(selector)
}

// Within words a topology key: "on the same node", "in the same topology.kubernetes.io/zone".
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
