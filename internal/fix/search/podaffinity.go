package search

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

// affinityKind picks the pod affinity or the pod anti-affinity of a spec, which have the same fields. It returns nil if there is none.
type affinityKind func(*corev1.Affinity) *corev1.PodAffinity

func podAffinity(a *corev1.Affinity) *corev1.PodAffinity { return a.PodAffinity }
func podAntiAffinity(a *corev1.Affinity) *corev1.PodAffinity {
	return (*corev1.PodAffinity)(a.PodAntiAffinity)
}

func (kind affinityKind) requiredTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	if spec.Affinity == nil || kind(spec.Affinity) == nil {
		return nil
	}
	return kind(spec.Affinity).RequiredDuringSchedulingIgnoredDuringExecution
}

// termEdit changes the required term at that position.
type termEdit func(affinity *corev1.PodAffinity, position int)

func makePreferred(a *corev1.PodAffinity, i int) {
	required := a.RequiredDuringSchedulingIgnoredDuringExecution
	preferred := corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: required[i]}
	a.PreferredDuringSchedulingIgnoredDuringExecution = append(a.PreferredDuringSchedulingIgnoredDuringExecution, preferred)
	a.RequiredDuringSchedulingIgnoredDuringExecution = slices.Delete(required, i, i+1)
}

func useHostnameTopology(a *corev1.PodAffinity, i int) {
	a.RequiredDuringSchedulingIgnoredDuringExecution[i].TopologyKey = corev1.LabelHostname
}

// editTerm makes the candidate that edits the term of the template from which the pod has that one. It sets the proposal's field.
func (p *proposer) editTerm(kind affinityKind, podsTerm *corev1.PodAffinityTerm, what proposal, edit termEdit) candidate {
	position := func(spec *corev1.PodSpec, term string) int {
		return slices.IndexFunc(kind.requiredTerms(spec), func(t corev1.PodAffinityTerm) bool { return t.String() == term })
	}
	// The API server has merged matchLabelKeys into the pod's term, so the template's is found by its position.
	written := ""
	templateTerms := kind.requiredTerms(p.template())
	if i := position(&p.Pod.Spec, podsTerm.String()); i >= 0 && i < len(templateTerms) {
		written = templateTerms[i].String()
	}
	what.field = "affinity term " + written
	return p.editPodSpec(what, func(spec *corev1.PodSpec) {
		if i := position(spec, written); i >= 0 {
			edit(kind(spec.Affinity), i)
		}
	})
}

func (p *proposer) forPodAffinity(blocker placement.Blocker) (candidates []candidate) {
	term := blocker.Term
	if term == nil {
		return nil
	}
	if blocker.Sign == message.LabelMissing {
		candidates = append(candidates, p.editTerm(podAffinity, term, proposal{
			action: finding.RelaxAffinity, cost: costMild, value: "same node",
			summary: fmt.Sprintf("set topologyKey: %s in the pod affinity of %s", corev1.LabelHostname, p.Workload),
		}, useHostnameTopology))
	}
	candidates = append(candidates, p.correctAffinityTarget(term)...)
	return append(candidates, p.editTerm(podAffinity, term, proposal{
		action: finding.RelaxAffinity, cost: costRelaxed + 10, value: "preferably together",
		summary: fmt.Sprintf("make the pod affinity of %s to %s preferred, not required", p.Workload, placement.SelectorText(term.LabelSelector)),
	}, makePreferred))
}

// correctAffinityTarget is for a term that selects no running pod, because that is in another namespace or a label has a typo.
func (p *proposer) correctAffinityTarget(term *corev1.PodAffinityTerm) []candidate {
	running := onNodes(p.world.CandidatePods(term.LabelSelector))
	if term.LabelSelector == nil || slices.ContainsFunc(running, p.Cluster.Matcher(p.Pod, *term)) {
		return nil
	}
	anywhere := *term
	anywhere.Namespaces = nil
	anywhere.NamespaceSelector = placement.AnyNamespace
	match := slices.IndexFunc(running, p.Cluster.Matcher(p.Pod, anywhere))
	if match < 0 {
		return p.correctAffinityLabels(term)
	}
	namespace := running[match].Namespace
	return []candidate{p.editTerm(podAffinity, term, proposal{
		action: finding.CorrectName, cost: costTypo, value: "namespace " + namespace,
		summary: fmt.Sprintf("add namespace %s to the pod affinity of %s", namespace, p.Workload),
	}, func(a *corev1.PodAffinity, i int) {
		edited := &a.RequiredDuringSchedulingIgnoredDuringExecution[i]
		edited.Namespaces = append(edited.Namespaces, namespace)
	})}
}

func onNodes(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !kube.PodScheduled(pod) || kube.PodFinished(pod) })
}

// correctAffinityLabels changes a label's value that no pod has to one that some pod nearly has.
func (p *proposer) correctAffinityLabels(term *corev1.PodAffinityTerm) (candidates []candidate) {
	running := onNodes(p.world.Pods.In(p.Pod.Namespace))
	wanted := exactLabels(term.LabelSelector)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		values := labelValues(running, key)
		meant, found := nearmiss.Find(wanted[key], values)
		if !found || slices.Contains(values, wanted[key]) {
			continue
		}
		candidates = append(candidates, p.editTerm(podAffinity, term, proposal{
			action: finding.CorrectName, cost: costTypo, value: key + "=" + meant,
			summary: fmt.Sprintf("change %s=%s to %s=%s in the pod affinity of %s", key, wanted[key], key, meant, p.Workload),
		}, func(a *corev1.PodAffinity, i int) {
			setSelectorValue(a.RequiredDuringSchedulingIgnoredDuringExecution[i].LabelSelector, key, meant)
		}))
	}
	return candidates
}

// exactLabels returns the labels for which a selector allows only one value.
func exactLabels(selector *metav1.LabelSelector) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, selector.MatchLabels)
	for _, e := range selector.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn && len(e.Values) == 1 {
			labels[e.Key] = e.Values[0]
		}
	}
	return labels
}

func labelValues(pods []*corev1.Pod, key string) (values []string) {
	for _, pod := range pods {
		if value, has := pod.Labels[key]; has {
			values = append(values, value)
		}
	}
	return slices.Compact(values)
}

func setSelectorValue(selector *metav1.LabelSelector, key, value string) {
	if _, has := selector.MatchLabels[key]; has {
		selector.MatchLabels[key] = value
	}
	for i, e := range selector.MatchExpressions {
		if e.Key == key {
			selector.MatchExpressions[i].Values = []string{value}
		}
	}
}

func (p *proposer) forPodAntiAffinity(blocker placement.Blocker) (candidates []candidate) {
	term := blocker.Term
	if term == nil || blocker.Sign == message.OthersAntiAffinity {
		return nil
	}
	if term.TopologyKey != corev1.LabelHostname {
		candidates = append(candidates, p.editTerm(podAntiAffinity, term, proposal{
			action: finding.RelaxAffinity, cost: costRelaxed - 5, value: "different nodes",
			summary: fmt.Sprintf("change the topologyKey of the anti-affinity of %s from %s to %s, so that the pods only need different nodes",
				p.Workload, term.TopologyKey, corev1.LabelHostname),
		}, useHostnameTopology))
	}
	return append(candidates, p.editTerm(podAntiAffinity, term, proposal{
		action: finding.RelaxAffinity, cost: costRelaxed, value: "preferably apart",
		summary: fmt.Sprintf("make the anti-affinity of %s preferred, not required", p.Workload),
	}, makePreferred))
}
