package autoscaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// poolCheck says whether a NodePool can create a node for a pod.
type poolCheck struct {
	pool *addon.NodePool
	// matches is true if the pool's nodes would suit the pod.
	matches bool
	// problem continues a sentence that begins with the pool's name. It is empty if the evidence shows none.
	problem string
	// fix is set for a problem of a pool that matches.
	fix string
}

func (c poolCheck) usable() bool { return c.problem == "" }

// checkPool makes Karpenter's tests of a pool, except for the choice of an instance type, which only the cloud provider knows.
func checkPool(p *rule.Pass, pool *addon.NodePool, pod *corev1.Pod) poolCheck {
	if problem := cmp.Or(unmetRequirement(p, pool, pod), untoleratedTaint(p, pool, pod)); problem != "" {
		return poolCheck{pool: pool, problem: problem}
	}
	if pool.DeletionTimestamp != nil {
		return poolCheck{pool: pool, problem: "is being deleted"}
	}
	c := poolCheck{pool: pool, matches: true}
	if pool.Spec.Replicas != nil {
		c.problem = "has a fixed size of " + phrase.Count(*pool.Spec.Replicas, "node")
		c.fix = "ask the cluster's owners to raise the replicas of NodePool " + pool.Name
	} else if why, unready := whyNotReady(pool); unready {
		c.problem = "is not ready (" + why + ")"
		c.fix = "fix the node class or the spec of NodePool " + pool.Name
	} else if name, usage, reached := reachedLimit(pool, pod); reached {
		c.problem = fmt.Sprintf("would exceed its %s limit: %s in use", name, usage)
		c.fix = fmt.Sprintf("ask the cluster's owners to raise the %s limit of NodePool %s", name, pool.Name)
	}
	return c
}

func untoleratedTaint(p *rule.Pass, pool *addon.NodePool, pod *corev1.Pod) string {
	taint, found := kube.UntoleratedTaint(pod, pool.Spec.Template.Spec.Taints)
	if !found || !p.Shows(pod, snapshot.Tolerations) {
		return ""
	}
	return fmt.Sprintf("has the taint %s, which the pod does not tolerate", taint.ToString())
}

// whyNotReady counts Unknown as not ready, as Karpenter does.
func whyNotReady(pool *addon.NodePool) (why string, unready bool) {
	ready := pool.Status.Conditions.Get("Ready")
	if ready.Status == "" || ready.Status == metav1.ConditionTrue {
		return "", false
	}
	for _, part := range []string{"NodeClassReady", "ValidationSucceeded"} {
		if c := pool.Status.Conditions.Get(part); c.Status == ready.Status {
			ready = c
		}
	}
	return cmp.Or(phrase.Quote(ready.Message), ready.Reason, "no reason given"), true
}

// reachedLimit returns the first limit that a node for the pod would exceed, with its usage: "62 of 64 CPUs".
func reachedLimit(pool *addon.NodePool, pod *corev1.Pod) (name corev1.ResourceName, usage string, reached bool) {
	requests := kube.Requests(pod)
	for _, name := range kube.ResourceNames(pool.Spec.Limits) {
		limit := kube.Units(name, pool.Spec.Limits[name])
		used := kube.Units(name, pool.Status.Resources[name])
		needed := kube.Units(name, requests[name])
		// Every node has these, whatever the pod requests.
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == "nodes" {
			needed = max(needed, 1)
		}
		if used+needed > limit {
			unit := kube.UnitOf(name, limit)
			return name, unit.Number(used) + " of " + unit.Short(limit), true
		}
	}
	return "", "", false
}

// requirementsByKey holds the requirements on each label.
type requirementsByKey map[string][]placement.NodeRequirement

// add returns the requirement as it was stored.
func (m requirementsByKey) add(r placement.NodeRequirement) placement.NodeRequirement {
	r = normalize(r)
	m[r.Key] = append(m[r.Key], r)
	return r
}

// poolRequirements says which labels the pool's nodes can have.
func poolRequirements(pool *addon.NodePool) requirementsByKey {
	nodeLabels := map[string]string{addon.NodePoolLabel: pool.Name}
	maps.Copy(nodeLabels, pool.Spec.Template.Metadata.Labels)
	allowed := requirementsByKey{}
	for _, r := range placement.LabelRequirements(nodeLabels) {
		allowed.add(r)
	}
	for _, r := range pool.Spec.Template.Spec.Requirements {
		allowed.add(placement.NodeRequirement{NodeSelectorRequirement: r})
	}
	return allowed
}

// unmetRequirement says what the pool lacks for the pod's first node affinity term. It is empty if the pool can meet any term.
func unmetRequirement(p *rule.Pass, pool *addon.NodePool, pod *corev1.Pod) (first string) {
	allowed := poolRequirements(pool)
	zones := volumeZones(p, pod)
	for _, required := range placement.NodeRequirements(pod) {
		unmet := firstUnmet(slices.Concat(required, zones), allowed, p.Shows(pool, snapshot.Spec))
		if unmet == "" {
			return ""
		}
		first = cmp.Or(first, unmet)
	}
	return first
}

// firstUnmet blames a label that the pool does not mention only if the pool's whole spec is known.
func firstUnmet(required []placement.NodeRequirement, allowed requirementsByKey, wholeSpec bool) string {
	asked := requirementsByKey{}
	for _, r := range required {
		r = asked.add(r)
		if r.Field {
			continue
		}
		offered := allowed[r.Key]
		if len(offered) > 0 && !satisfiable(slices.Concat(offered, asked[r.Key])) {
			return fmt.Sprintf("allows only %s, and the pod needs %s", phrase.List(placement.Strings(offered), 3), r)
		}
		neverSet := len(offered) == 0 && wholeSpec && !isSetByCloud(r.Key)
		if neverSet && !r.MetBy(&corev1.Node{}) {
			return fmt.Sprintf("does not give its nodes the label %s, which the pod needs", r)
		}
	}
	return ""
}

// volumeZones returns the zones that the pod's PVs require.
func volumeZones(p *rule.Pass, pod *corev1.Pod) (zones []placement.NodeRequirement) {
	for _, use := range kube.PVCsOf(pod) {
		pv := p.PVOf(pod.Namespace, use.PVC)
		if pv == nil {
			continue
		}
		if terms := kube.PVNodeTerms(pv); len(terms) == 1 {
			zones = append(zones, placement.NodeRequirementsOf(terms[0])...)
		}
	}
	return slices.DeleteFunc(zones, func(r placement.NodeRequirement) bool { return normalize(r).Key != corev1.LabelTopologyZone })
}

var labelAliases = map[string]string{
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	"topology.ebs.csi.aws.com/zone":     corev1.LabelTopologyZone,
	"topology.disk.csi.azure.com/zone":  corev1.LabelTopologyZone,
}

// normalize gives a requirement the label's current name, and one of Kubernetes' own operators in place of Karpenter's.
func normalize(r placement.NodeRequirement) placement.NodeRequirement {
	r.Key = cmp.Or(labelAliases[r.Key], r.Key)
	bound, err := strconv.Atoi(strings.Join(r.Values, ","))
	if err != nil {
		return r
	}
	switch r.Operator {
	case "Gte":
		r.Operator = corev1.NodeSelectorOpGt
		r.Values = []string{strconv.Itoa(bound - 1)}
	case "Lte":
		r.Operator = corev1.NodeSelectorOpLt
		r.Values = []string{strconv.Itoa(bound + 1)}
	}
	return r
}

var cloudLabelDomains = []string{
	"kubernetes.io", "node.kubernetes.io", "topology.kubernetes.io", "topology.k8s.aws", "eks.amazonaws.com", "kubernetes.azure.com",
}

// isSetByCloud is true of a label that a node may get from its instance type, without the pool naming it.
func isSetByCloud(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	return qualified && (strings.HasPrefix(domain, "karpenter.") || slices.Contains(cloudLabelDomains, domain))
}

// satisfiable is true if one value of a label, or its absence, meets all the requirements on it.
func satisfiable(requirements []placement.NodeRequirement) bool {
	meetsAll := func(nodeLabels map[string]string) bool {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels}}
		return !slices.ContainsFunc(requirements, func(r placement.NodeRequirement) bool { return !r.MetBy(node) })
	}
	values := []string{"any-other-value"}
	for _, r := range requirements {
		for _, value := range r.Values {
			values = append(values, value)
			if n, err := strconv.Atoi(value); err == nil {
				values = append(values, strconv.Itoa(n+1), strconv.Itoa(n-1))
			}
		}
	}
	key := requirements[0].Key
	return meetsAll(nil) || slices.ContainsFunc(values, func(value string) bool { return meetsAll(map[string]string{key: value}) })
}
