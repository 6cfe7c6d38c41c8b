package search

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const (
	// mostZones is in how many zones a new node is proposed.
	mostZones = 3
	// No cloud sells a machine with more than this.
	largestNodeCPUs   = 448
	largestNodeMemory = 12 << 40
)

// addNodes proposes new nodes like an existing one, in each of a few zones, or else nodes that are made to fit the pod.
func (p *proposer) addNodes(result *placement.Result) (candidates []candidate) {
	if p.Workload.Kind == "DaemonSet" || p.Outdated || p.template().NodeName != "" {
		return nil
	}
	zones := sets.New[string]()
	for _, node := range result.Nodes {
		zone := node.Labels[corev1.LabelTopologyZone]
		if zones.Has(zone) || len(zones) == mostZones {
			continue
		}
		// A node that the attempt itself adds is no model.
		if p.After.Nodes.Get("", node.Name) != nil && worthCopying(node) {
			zones.Insert(zone)
			candidates = append(candidates, p.addNodesLike(node)...)
		}
	}
	if len(candidates) > 0 {
		return candidates
	}
	// Nobody wants a node with a misspelt label, or a control plane node for one pod.
	for _, requirement := range placement.NodeRequirements(p.Pod)[0] {
		if _, isTypo := correctedRequirement(result, requirement); isTypo || asksForControlPlane(requirement) {
			return nil
		}
	}
	return p.addNodesLike(placement.Node{Node: &corev1.Node{}})
}

// worthCopying is true if a new node like this one would not have its blockers.
func worthCopying(node placement.Node) bool {
	return !node.System && !slices.ContainsFunc(node.Blockers, blocksACopyToo)
}

func blocksACopyToo(blocker placement.Blocker) bool {
	switch blocker.Cause {
	case cause.InsufficientResources, cause.TooManyPods, cause.VolumeLimitExceeded, cause.NodeCordoned, cause.NodeUnavailable:
		return false
	case cause.HostPortConflict, cause.PodAntiAffinityConflict:
		beyondTheNode := blocker.Term != nil && blocker.Term.TopologyKey != corev1.LabelHostname
		return blocker.Holder == nil || isDaemonSetPod(blocker.Holder) || beyondTheNode
	case cause.TopologySpreadUnsatisfied:
		return blocker.Spread == nil || blocker.Spread.TopologyKey != corev1.LabelHostname
	}
	return true
}

func isDaemonSetPod(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// nodeShape is what the new nodes have in common.
type nodeShape struct {
	// model is the node that they are like. It has no name if there is none.
	model placement.Node
	// larger is true if the model would be too small for the pod.
	larger bool
	// free is what DaemonSets leave of allocatable.
	allocatable, free corev1.ResourceList
	labels            map[string]string
	// requiredLabels are the "key=value" that the pod asks for, if there is no model.
	requiredLabels []string
}

// addNodesLike adds the nodes that the lacking pods need, beyond any like them that the attempt has added.
func (p *proposer) addNodesLike(model placement.Node) []candidate {
	shape := p.sizeLike(model)
	if shape.allocatable.Cpu().Value() > largestNodeCPUs || shape.allocatable.Memory().Value() > largestNodeMemory {
		return nil
	}
	shape.labels, shape.requiredLabels = p.labelsLike(model)

	c := candidate{setting: setting{kube.NodeRef(model.Name), "copies"}}
	count := p.nodesNeeded(shape)
	if earlier := p.applied.find(c.setting); earlier != nil {
		count += len(earlier.Create)
	}
	c.cost = costDrastic + cost(min(count, 20))
	c.value = fmt.Sprintf("%d %v %s", count, shape.requiredLabels, kubectl.JSON(shape.allocatable))
	c.Action = finding.AddNode
	c.Summary = shape.summary(count)
	for _, name := range p.newNodeNames(model.Name, count) {
		described, simulated := p.newNode(name, shape)
		c.Sketch = append(c.Sketch, described)
		c.Create = append(c.Create, simulated)
	}
	return []candidate{c}
}

// sizeLike returns a shape of the model's size, or a small one, that is enlarged until one pod fits beside the model's DaemonSets.
func (p *proposer) sizeLike(model placement.Node) nodeShape {
	daemons := corev1.ResourceList{}
	for _, pod := range model.Pods {
		if isDaemonSetPod(pod) {
			daemons = quota.Add(daemons, kube.Requests(pod))
		}
	}
	requests := kube.Requests(p.Pod)
	shape := nodeShape{model: model, allocatable: corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1"),
		corev1.ResourceMemory: resource.MustParse("1Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}}
	if model.Name != "" {
		relevant := append(quota.ResourceNames(requests), quota.ResourceNames(shape.allocatable)...)
		shape.allocatable = quota.Mask(model.Status.Allocatable, relevant)
	}
	for name, least := range quota.Add(daemons, requests) {
		if least.Cmp(shape.allocatable[name]) > 0 {
			shape.allocatable[name] = least
			shape.larger = true
		}
	}
	shape.free = quota.Subtract(shape.allocatable, daemons)
	return shape
}

// labelsLike returns the model's labels that matter to the pod. Without a model, it returns those that the pod and its PVs require.
func (p *proposer) labelsLike(model placement.Node) (labels map[string]string, required []string) {
	labels = map[string]string{}
	requirements := slices.Concat(placement.NodeRequirements(p.Pod)[0], p.volumeRequirements())
	if model.Name == "" {
		for _, r := range requirements {
			if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0 {
				labels[r.Key] = r.Values[0]
				required = append(required, r.Key+"="+r.Values[0])
			}
		}
		return labels, required
	}
	keys := []string{corev1.LabelTopologyZone, corev1.LabelOSStable, corev1.LabelArchStable}
	for _, term := range placement.Terms(&p.Pod.Spec) {
		keys = append(keys, term.TopologyKey)
	}
	for _, spread := range p.Pod.Spec.TopologySpreadConstraints {
		keys = append(keys, spread.TopologyKey)
	}
	everyAlternative := slices.Concat(placement.NodeRequirements(p.Pod)...)
	for _, r := range slices.Concat(everyAlternative, requirements) {
		keys = append(keys, r.Key)
	}
	for _, key := range keys {
		if value, has := model.Labels[key]; has {
			labels[key] = value
		}
	}
	return labels, nil
}

// volumeRequirements returns the first term of the node affinity of each of the pod's PVs.
func (p *proposer) volumeRequirements() (requirements []placement.NodeRequirement) {
	for _, use := range kube.PVCsOf(p.Pod) {
		pv := p.world.PVOf(p.Pod.Namespace, use.PVC)
		if pv == nil {
			continue
		}
		if terms := kube.PVNodeTerms(pv); len(terms) > 0 {
			requirements = append(requirements, placement.NodeRequirementsOf(terms[0])...)
		}
	}
	return requirements
}

// nodesNeeded is how many nodes of that shape the lacking pods take.
func (p *proposer) nodesNeeded(shape nodeShape) int {
	podsPerNode := shape.free.Pods().Value()
	for name, request := range kube.Requests(p.Pod) {
		if amount := kube.Units(name, request); amount > 0 {
			podsPerNode = min(podsPerNode, kube.Units(name, shape.free[name])/amount)
		}
	}
	replicasExcludeEachOther := slices.ContainsFunc(shape.model.Blockers, func(b placement.Blocker) bool { return p.isNew(b.Holder) })
	if replicasExcludeEachOther {
		podsPerNode = 1
	}
	lacking := int64(max(1, p.Desired-p.Ready-len(p.Old)))
	return int(divideUp(lacking, max(1, podsPerNode)))
}

// newNodeNames returns names that no node has.
func (p *proposer) newNodeNames(model string, count int) (names []string) {
	prefix := "new-node-"
	if model != "" {
		prefix = model[:min(len(model), 50)] + "-new-"
	}
	for i := 1; len(names) < count; i++ {
		if name := prefix + strconv.Itoa(i); p.After.Nodes.Get("", name) == nil {
			names = append(names, name)
		}
	}
	return names
}

// newNode returns a node as the fix describes it, and as it is simulated: Ready, and less what its DaemonSets take.
func (p *proposer) newNode(name string, shape nodeShape) (described, simulated *corev1.Node) {
	described = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(shape.labels)}}
	described.Labels[corev1.LabelHostname] = name
	described.Status.Allocatable = shape.allocatable.DeepCopy()
	// A new node gets the taints of its pool, and not those of the model's present state.
	described.Spec.Taints = slices.DeleteFunc(slices.Clone(shape.model.Spec.Taints), func(t corev1.Taint) bool {
		return placement.TaintMeaning(p.After, t.Key).Cause != cause.UntoleratedTaint
	})

	simulated = described.DeepCopy()
	simulated.Status.Allocatable = shape.free.DeepCopy()
	simulated.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return described, simulated
}

func (shape nodeShape) summary(count int) string {
	nodes := phrase.Plural(count, "a node", phrase.Count(count, "node"))
	switch {
	case shape.model.Name != "" && shape.larger:
		nodes += " like " + shape.model.Name + " but larger,"
	case shape.model.Name != "":
		nodes += " like " + shape.model.Name + ","
	case len(shape.requiredLabels) > 0:
		nodes += " labelled " + phrase.List(shape.requiredLabels, 4) + ","
	}
	var amounts []string
	for _, name := range kube.ResourceNames(shape.allocatable) {
		if name != corev1.ResourcePods {
			amounts = append(amounts, amountOf(name, kube.Units(name, shape.allocatable[name])))
		}
	}
	return fmt.Sprintf("add %s with %s allocatable", nodes, phrase.List(amounts, 4))
}
