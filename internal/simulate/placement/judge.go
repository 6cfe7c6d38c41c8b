package placement

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Filter tests the pod on every node with every filter.
func (c *Cluster) Filter(pod *corev1.Pod) *Result {
	shape := shapeOf(pod)
	if !c.snapshot.Observed(pod, snapshot.Spec) {
		// Pods that look alike may differ in what is not known of them.
		shape += pod.Name
	}
	defer c.enter()()
	if i := slices.IndexFunc(c.judged, func(s shaped) bool { return s.shape == shape }); i >= 0 {
		return c.judged[i].result
	}
	const remembered = 4
	c.judged = append(slices.Delete(c.judged, 0, max(0, len(c.judged)-remembered)), shaped{shape, c.judge(pod)})
	return c.judged[len(c.judged)-1].result
}

type shaped struct {
	shape  string
	result *Result
}

// shapeOf is equal for pods that every filter treats alike, such as replicas.
func shapeOf(pod *corev1.Pod) string {
	shape := corev1.Pod{Spec: pod.Spec}
	shape.Namespace, shape.Labels = pod.Namespace, pod.Labels
	shape.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.Projected != nil })
	shape.Spec.InitContainers, shape.Spec.Containers = nil, nil
	for _, c := range kube.Containers(pod) {
		container := corev1.Container{Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules}
		if c.Init {
			shape.Spec.InitContainers = append(shape.Spec.InitContainers, container)
		} else {
			shape.Spec.Containers = append(shape.Spec.Containers, container)
		}
	}
	ownClaims := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	if ownClaims || len(pod.Spec.ResourceClaims) > 0 || pod.Status.NominatedNodeName != "" {
		shape.Name = pod.Name
	}
	encoded, err := json.Marshal(&shape)
	if err != nil {
		return pod.Namespace + "/" + pod.Name
	}
	return string(encoded)
}

// trial is the judging of one pod.
type trial struct {
	*Cluster
	// pod lacks the claims that cannot be tested node by node.
	pod    *corev1.Pod
	result *Result
	// spreads holds the counts by domain, once a spread constraint has blocked a node.
	spreads []*Spread
	// neighbours holds the pods that affinity terms are about, once one has blocked a node.
	neighbours *neighbours
	// The rest keep what is the same for many nodes.
	selected map[string]bool
	demands  [][]Blocker
	lacking  map[string][]Shortage
	reasons  map[string]cause.Code
	tainted  map[corev1.Taint]Blocker
}

func (c *Cluster) newTrial(pod *corev1.Pod) *trial {
	return &trial{Cluster: c, pod: withUID(pod).DeepCopy(), result: &Result{},
		lacking: map[string][]Shortage{}, reasons: map[string]cause.Code{}, tainted: map[corev1.Taint]Blocker{},
	}
}

func (c *Cluster) judge(pod *corev1.Pod) *Result {
	t := c.newTrial(pod)
	t.result.Nodes = make([]Node, len(c.nodes))
	everywhere := t.setAsideClaims()
	t.setAsideDevices()
	t.noteUnshown(pod)

	crowded := make([]fwk.NodeInfo, len(c.nodes))
	for i, info := range c.nodes {
		crowded[i] = t.withNominated(info)
		t.result.Nodes[i] = Node{Node: info.Node(), Blockers: slices.Clip(slices.Clone(everywhere)), Pods: c.podsOf(crowded[i]), info: crowded[i]}
	}
	for _, plugin := range c.plugins {
		t.run(plugin, crowded)
	}
	t.rank()
	return t.result
}

// run asks one plugin about every node.
func (t *trial) run(plugin fwk.FilterPlugin, crowded []fwk.NodeInfo) {
	state := framework.NewCycleState()
	var everywhere *fwk.Status
	if pre, ok := plugin.(fwk.PreFilterPlugin); ok {
		if everywhere = t.preFilter(pre, state); everywhere.IsSkip() {
			return
		}
	}
	name := plugin.Name()
	for i, info := range t.nodes {
		if !t.testable(name, info.Node()) {
			continue
		}
		status := everywhere
		if status.IsSuccess() {
			status = t.filter(plugin, state, info, crowded[i])
		}
		switch {
		case status.IsSuccess():
		case status.IsRejected():
			if node, blockers := &t.result.Nodes[i], t.explain(name, status, crowded[i]); node.Blockers == nil {
				node.Blockers = slices.Clip(blockers)
			} else {
				node.Blockers = append(node.Blockers, blockers...)
			}
		default:
			t.untested(plugin.Name() + " (" + status.Message() + ")")
			return
		}
	}
}

// filter tests a node as the scheduler does: with the pods that are nominated
// for it, and again without, since they may never come.
func (t *trial) filter(plugin fwk.FilterPlugin, state fwk.CycleState, info, crowded fwk.NodeInfo) *fwk.Status {
	if promised := t.promised(info); len(promised) > 0 {
		crowdedState := state.Clone()
		if pre, ok := plugin.(fwk.PreFilterPlugin); ok && pre.PreFilterExtensions() != nil {
			for _, other := range promised {
				if status := pre.PreFilterExtensions().AddPod(t.ctx, crowdedState, t.pod, other, crowded); !status.IsSuccess() {
					return status
				}
			}
		}
		if status := plugin.Filter(t.ctx, crowdedState, t.pod, crowded); !status.IsSuccess() {
			return status
		}
	}
	return plugin.Filter(t.ctx, state, t.pod, info)
}

// promised returns the nominated pods that the pod has to leave room for.
func (t *trial) promised(info fwk.NodeInfo) (pods []fwk.PodInfo) {
	if len(t.nominated) == 0 {
		return nil
	}
	for _, other := range t.nominated[info.Node().Name] {
		if other.GetPod().UID != t.pod.UID && corev1helpers.PodPriority(other.GetPod()) >= corev1helpers.PodPriority(t.pod) {
			pods = append(pods, other)
		}
	}
	return pods
}

func (t *trial) withNominated(info fwk.NodeInfo) fwk.NodeInfo {
	promised := t.promised(info)
	if len(promised) == 0 {
		return info
	}
	crowded := info.Snapshot()
	for _, other := range promised {
		crowded.AddPodInfo(other)
	}
	return crowded
}

func (t *trial) untested(what string) {
	if !slices.Contains(t.result.Untested, what) {
		t.result.Untested = append(t.result.Untested, what)
	}
}

// setAsideDevices removes device claims that the plugin would take for unavailable only because they were not read.
func (t *trial) setAsideDevices() {
	s := t.snapshot
	if len(t.pod.Spec.ResourceClaims) > 0 && (!s.ResourceClaims.Known(t.pod.Namespace) || !s.ResourceSlices.Known("") || !s.DeviceClasses.Known("")) {
		t.pod.Spec.ResourceClaims = nil
		t.untested("devices")
	}
}

// explain turns a plugin's refusal into blockers. There is always at least one.
func (t *trial) explain(plugin string, status *fwk.Status, info fwk.NodeInfo) []Blocker {
	var blockers []Blocker
	switch plugin {
	case names.NodeUnschedulable:
		blockers = []Blocker{cordoned}
	case names.TaintToleration:
		blockers = t.taints(info.Node())
	case names.NodeAffinity:
		blockers = t.selectors(info.Node())
	case names.NodePorts:
		blockers = t.ports(info)
	case names.NodeResourcesFit:
		blockers = t.shortages(info, status)
	case names.PodTopologySpread:
		blockers = t.skews(info.Node())
	case names.InterPodAffinity:
		blockers = t.affinities(info.Node(), status)
	case names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone:
		blockers = t.volumes(info.Node(), status)
	}
	if len(blockers) == 0 {
		blockers = []Blocker{asWorded(plugin, status)}
	}
	return blockers
}
