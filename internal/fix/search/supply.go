package search

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// moreNodes proposes new nodes, in each of a few zones.
func (b *block) moreNodes(result *placement.Result) (options moves) {
	if b.Workload.Kind == "DaemonSet" || b.Outdated || b.template().NodeName != "" {
		return nil
	}
	zones := map[string]bool{}
	for _, n := range result.Nodes {
		if zone := n.Labels[corev1.LabelTopologyZone]; !zones[zone] && len(zones) < 3 && b.After.Nodes.Get("", n.Name) != nil && worthCopying(n) {
			zones[zone] = true
			options = append(options, b.addNodes(n)...)
		}
	}
	// Nobody wants a node with a misspelt label.
	misspelt := func(d placement.NodeRequirement) bool {
		_, slipped := correction(result, d)
		return slipped && !slices.ContainsFunc(result.Nodes, func(n placement.Node) bool { return d.MetBy(n.Node) })
	}
	if len(options) == 0 && !slices.ContainsFunc(placement.NodeRequirements(b.Pod)[0], misspelt) {
		return b.addNodes(placement.Node{Node: &corev1.Node{}})
	}
	return options
}

// worthCopying is true if a new node like this one would not have its blockers.
func worthCopying(n placement.Node) bool {
	return !n.System && !slices.ContainsFunc(n.Blockers, func(blocker placement.Blocker) bool {
		switch blocker.Cause {
		case cause.InsufficientResources, cause.TooManyPods, cause.VolumeLimitExceeded, cause.NodeCordoned, cause.NodeUnavailable:
			return false
		case cause.HostPortConflict, cause.PodAntiAffinityConflict:
			return blocker.Holder == nil || daemon(blocker.Holder) || (blocker.Term != nil && blocker.Term.TopologyKey != corev1.LabelHostname)
		case cause.TopologySpreadUnsatisfied:
			return blocker.Spread == nil || blocker.Spread.TopologyKey != corev1.LabelHostname
		}
		return true
	})
}

func daemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// labelsFor returns the labels that a new node needs: those that the pod and its volumes ask for, and of the model's those that the pod goes by.
func (b *block) labelsFor(model *corev1.Node) (labels map[string]string, asked []string) {
	labels = map[string]string{}
	demands := placement.NodeRequirements(b.Pod)[0]
	for _, use := range kube.PVCsOf(b.Pod) {
		if v := b.world.PVOf(b.Pod.Namespace, use.PVC); v != nil && v.Spec.NodeAffinity != nil && v.Spec.NodeAffinity.Required != nil && len(v.Spec.NodeAffinity.Required.NodeSelectorTerms) > 0 {
			demands = append(demands, placement.NodeRequirementsOf(v.Spec.NodeAffinity.Required.NodeSelectorTerms[0])...)
		}
	}
	keys := []string{corev1.LabelTopologyZone, corev1.LabelOSStable, corev1.LabelArchStable}
	for _, term := range placement.Terms(&b.Pod.Spec) {
		keys = append(keys, term.TopologyKey)
	}
	for _, spread := range b.Pod.Spec.TopologySpreadConstraints {
		keys = append(keys, spread.TopologyKey)
	}
	for _, alternative := range placement.NodeRequirements(b.Pod) {
		for _, d := range alternative {
			keys = append(keys, d.Key)
		}
	}
	for _, d := range demands {
		keys = append(keys, d.Key)
	}
	for _, key := range keys {
		if value, has := model.Labels[key]; has {
			labels[key] = value
		}
	}
	for _, d := range demands {
		if model.Name == "" && d.Operator == corev1.NodeSelectorOpIn && len(d.Values) > 0 {
			labels[d.Key], asked = d.Values[0], append(asked, d.Key+"="+d.Values[0])
		}
	}
	return labels, asked
}

// addNodes adds nodes like the model, or large enough for one pod, beyond any that the plan has added.
func (b *block) addNodes(model placement.Node) moves {
	daemons := corev1.ResourceList{}
	for _, pod := range model.Pods {
		if daemon(pod) {
			daemons = quota.Add(daemons, kube.Requests(pod))
		}
	}
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi"), corev1.ResourcePods: resource.MustParse("110")}
	if model.Name != "" {
		size = quota.Mask(model.Status.Allocatable, append(quota.ResourceNames(kube.Requests(b.Pod)), corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods))
	}
	larger := false
	for name, least := range quota.Add(daemons, kube.Requests(b.Pod)) {
		if least.Cmp(size[name]) > 0 {
			size[name], larger = least, true
		}
	}
	// Nobody sells such a machine.
	if size.Cpu().Value() > 448 || size.Memory().Value() > 12<<40 {
		return nil
	}
	labels, asked := b.labelsFor(model.Node)
	m := move{key: "nodes like " + model.Name, Change: fix.Change{Action: finding.AddNode}}
	count := b.nodesNeeded(model, quota.Subtract(size, daemons))
	if i := slices.IndexFunc(b.attempt.moves, func(old move) bool { return old.key == m.key }); i >= 0 {
		count += len(b.attempt.moves[i].Create)
	}
	for i := 1; len(m.Create) < count; i++ {
		name := "new-node-" + strconv.Itoa(i)
		if model.Name != "" {
			name = model.Name[:min(len(model.Name), 50)] + "-new-" + strconv.Itoa(i)
		}
		if b.After.Nodes.Get("", name) != nil {
			continue
		}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Status: corev1.NodeStatus{Allocatable: size}}
		node.Spec.Taints = slices.DeleteFunc(slices.Clone(model.Spec.Taints), func(t corev1.Taint) bool {
			return placement.TaintMeaning(b.After, t.Key).Cause != cause.UntoleratedTaint
		})
		sketch := node.DeepCopy()
		sketch.Labels[corev1.LabelHostname] = name
		// Its DaemonSets' pods come first.
		node = sketch.DeepCopy()
		node.Status.Allocatable = quota.Subtract(size, daemons)
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		m.Create, m.Sketch = append(m.Create, node), append(m.Sketch, sketch)
	}
	m.cost, m.Summary = drastic+cost(min(count, 20)), "add "+phrase.Plural(count, "a node", phrase.Count(count, "node"))
	switch {
	case model.Name != "" && larger:
		m.Summary += " like " + model.Name + " but larger,"
	case model.Name != "":
		m.Summary += " like " + model.Name + ","
	case len(asked) > 0:
		m.Summary += " labelled " + phrase.List(asked, 4) + ","
	}
	var amounts []string
	for _, name := range kube.ResourceNames(size) {
		if name != corev1.ResourcePods {
			amounts = append(amounts, fmt.Sprintf("%s %s", kube.Quantity(name, kube.Units(name, size[name])), name))
		}
	}
	m.Summary += " with " + phrase.List(amounts, 4) + " allocatable"
	return moves{m}
}

// nodesNeeded is how many nodes with that much room the pods that are lacking take.
func (b *block) nodesNeeded(model placement.Node, room corev1.ResourceList) int {
	each := room.Pods().Value()
	for name, request := range kube.Requests(b.Pod) {
		if units := kube.Units(name, request); units > 0 {
			each = min(each, kube.Units(name, room[name])/units)
		}
	}
	if slices.ContainsFunc(model.Blockers, func(blocker placement.Blocker) bool { return slices.Contains(b.New, blocker.Holder) }) {
		each = 1
	}
	lacking := int64(max(1, b.Desired-b.Ready-len(b.Old)))
	return int((lacking + max(1, each) - 1) / max(1, each))
}
