package scheduling

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// exclusion is why a NodePool makes no node for a pod. It is empty if nothing in the evidence rules that out.
type exclusion struct {
	// why has the pool for its subject.
	why, remedy string
	// meant is true if the pool's nodes would suit the pod.
	meant bool
}

// excludes makes Karpenter's tests of a pool, but for the choice of an instance type, which only the cloud knows.
func excludes(p *rule.Pass, pool *addon.NodePool, pod *corev1.Pod) exclusion {
	if why := unmetDemand(p, pool, pod); why != "" {
		return exclusion{why: why}
	}
	for _, taint := range pool.Spec.Template.Spec.Taints {
		if p.Shows(pod, snapshot.Tolerations) && taint.Effect != corev1.TaintEffectPreferNoSchedule && !corehelpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, false) {
			return exclusion{why: fmt.Sprintf("has the taint %s, which the pod does not tolerate", taint.ToString())}
		}
	}
	switch ready := pool.Status.Conditions.Get("Ready"); {
	case pool.DeletionTimestamp != nil:
		return exclusion{why: "is being deleted"}
	case pool.Spec.Replicas != nil:
		return exclusion{"has a fixed size of " + phrase.Count(*pool.Spec.Replicas, "node"), "ask the cluster's owners to raise the replicas of", true}
	// Karpenter passes over a pool whose readiness is Unknown too.
	case ready.Status != "" && ready.Status != metav1.ConditionTrue:
		for _, part := range []string{"NodeClassReady", "ValidationSucceeded"} {
			if c := pool.Status.Conditions.Get(part); c.Status == ready.Status {
				ready = c
			}
		}
		return exclusion{"is not ready (" + phrase.Or(phrase.Quote(ready.Message), phrase.Or(ready.Reason, "no reason given")) + ")", "mend the node class or the spec of", true}
	}
	requests := kube.Requests(pod)
	for _, name := range kube.ResourceNames(pool.Spec.Limits) {
		limit, used, wanted := kube.Units(name, pool.Spec.Limits[name]), kube.Units(name, pool.Status.Resources[name]), kube.Units(name, requests[name])
		// Every node has these, whatever the pod requests.
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == "nodes" {
			wanted = max(wanted, 1)
		}
		if used+wanted > limit {
			why := fmt.Sprintf("has no room under its %s limit: %s of %s in use", name, kube.Quantity(name, used), kube.Quantity(name, limit))
			return exclusion{why, fmt.Sprintf("ask the cluster's owners to raise the %s limit of", name), true}
		}
	}
	return exclusion{}
}

// unmetDemand says what the pool lacks for the first of the pod's alternatives, unless it can meet one of them.
func unmetDemand(p *rule.Pass, pool *addon.NodePool, pod *corev1.Pod) (why string) {
	offers := map[string][]placement.NodeRequirement{}
	offer := func(r corev1.NodeSelectorRequirement) {
		d := canonical(placement.NodeRequirement{NodeSelectorRequirement: r})
		offers[d.Key] = append(offers[d.Key], d)
	}
	labels := map[string]string{addon.NodePoolLabel: pool.Name}
	maps.Copy(labels, pool.Spec.Template.Metadata.Labels)
	for key, value := range labels {
		offer(corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	for _, r := range pool.Spec.Template.Spec.Requirements {
		offer(r)
	}
	for _, demands := range placement.NodeRequirements(pod) {
		unmet := firstUnmet(append(demands, volumeDemands(p, pod)...), offers, p.Shows(pool, snapshot.Spec))
		if unmet == "" {
			return ""
		}
		why = phrase.Or(why, unmet)
	}
	return why
}

// firstUnmet is sure of a label that the pool does not offer only if the offers are whole.
func firstUnmet(demands []placement.NodeRequirement, offers map[string][]placement.NodeRequirement, whole bool) string {
	asked := map[string][]placement.NodeRequirement{}
	for _, d := range demands {
		d = canonical(d)
		asked[d.Key] = append(asked[d.Key], d)
		switch offered := offers[d.Key]; {
		case d.Field:
		case len(offered) > 0 && !satisfiable(slices.Concat(offered, asked[d.Key])):
			return fmt.Sprintf("allows only %s, and the pod needs %s", phrase.List(texts(offered), 3), d)
		case len(offered) == 0 && whole && !fromTheCloud(d.Key) && !d.MetBy(&corev1.Node{}):
			return fmt.Sprintf("does not give its nodes the label %s, which the pod needs", d)
		}
	}
	return ""
}

// volumeDemands are the zones of the pod's volumes.
func volumeDemands(p *rule.Pass, pod *corev1.Pod) (demands []placement.NodeRequirement) {
	for _, use := range kube.PVCsOf(pod) {
		if v := p.PVOf(pod.Namespace, use.PVC); v != nil && v.Spec.NodeAffinity != nil && v.Spec.NodeAffinity.Required != nil && len(v.Spec.NodeAffinity.Required.NodeSelectorTerms) == 1 {
			demands = append(demands, placement.NodeRequirementsOf(v.Spec.NodeAffinity.Required.NodeSelectorTerms[0])...)
		}
	}
	return slices.DeleteFunc(demands, func(d placement.NodeRequirement) bool { return canonical(d).Key != corev1.LabelTopologyZone })
}

var labelAliases = map[string]string{
	"beta.kubernetes.io/arch": corev1.LabelArchStable, "beta.kubernetes.io/os": corev1.LabelOSStable, corev1.LabelInstanceType: corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	"topology.ebs.csi.aws.com/zone": corev1.LabelTopologyZone, "topology.disk.csi.azure.com/zone": corev1.LabelTopologyZone,
}

// canonical gives a demand the label's present name, and one of Kubernetes' own operators.
func canonical(d placement.NodeRequirement) placement.NodeRequirement {
	d.Key = phrase.Or(labelAliases[d.Key], d.Key)
	if bound, err := strconv.Atoi(strings.Join(d.Values, ",")); err == nil && d.Operator == "Gte" {
		d.Operator, d.Values = corev1.NodeSelectorOpGt, []string{strconv.Itoa(bound - 1)}
	} else if err == nil && d.Operator == "Lte" {
		d.Operator, d.Values = corev1.NodeSelectorOpLt, []string{strconv.Itoa(bound + 1)}
	}
	return d
}

// fromTheCloud is true of a label that a node may get from its instance type, without the pool naming it.
func fromTheCloud(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	return qualified && (strings.HasPrefix(domain, "karpenter.") || slices.Contains([]string{
		"kubernetes.io", "node.kubernetes.io", "topology.kubernetes.io", "topology.k8s.aws", "eks.amazonaws.com", "kubernetes.azure.com",
	}, domain))
}

// satisfiable is true if one value of a label, or its absence, meets all the demands on it.
func satisfiable(demands []placement.NodeRequirement) bool {
	candidates := []map[string]string{nil, {demands[0].Key: "any-other-value"}}
	for _, d := range demands {
		for _, value := range d.Values {
			candidates = append(candidates, map[string]string{d.Key: value})
			if n, err := strconv.Atoi(value); err == nil {
				candidates = append(candidates, map[string]string{d.Key: strconv.Itoa(n + 1)}, map[string]string{d.Key: strconv.Itoa(n - 1)})
			}
		}
	}
	return slices.ContainsFunc(candidates, func(labels map[string]string) bool {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
		return !slices.ContainsFunc(demands, func(d placement.NodeRequirement) bool { return !d.MetBy(node) })
	})
}
