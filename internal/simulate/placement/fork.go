package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Fork returns a cluster in which pods can be placed and removed without this one noticing. It has the nodes
// and the storage of s, which is an overlay of this one's snapshot, and the pods of this one. It needs no closing.
func (c *Cluster) Fork(s *snapshot.Snapshot) (*Cluster, error) {
	fork := &Cluster{snapshot: s, origin: c.origin, ctx: c.ctx, cancel: func() {}, nominated: c.nominated, knowsPods: c.knowsPods, occupants: c.occupants,
		view: c.view, plugins: c.plugins, devices: c.devices, shunning: c.shunning, classes: c.classes, own: map[string]bool{}, changed: map[string]bool{},
	}
	if !s.Nodes.Same(&c.snapshot.Nodes) {
		fork.classes = map[string][][]int{}
	}
	maps.Copy(fork.changed, c.changed)
	fork.nodes = make([]fwk.NodeInfo, len(s.Nodes.All()))
	for i, node := range s.Nodes.All() {
		at, found := i, i < len(c.nodes) && c.nodes[i].Node() == node
		if !found {
			at, found = c.find(node.Name)
		}
		switch {
		case !found:
			fork.nodes[i] = framework.NewNodeInfo()
		case c.nodes[at].Node() != node:
			fork.nodes[i] = c.nodes[at].Snapshot()
		default:
			fork.nodes[i] = c.nodes[at]
			continue
		}
		fork.nodes[i].SetNode(node)
		fork.own[node.Name] = true
	}
	old := c.snapshot
	if s.PVCs.Same(&old.PVCs) && s.PVs.Same(&old.PVs) && s.StorageClasses.Same(&old.StorageClasses) && s.Namespaces.Same(&old.Namespaces) {
		return fork, nil
	}
	return fork, fork.setUpPlugins()
}

// Twin returns a fork with plugins of its own, which can be used at the same time as this cluster.
func (c *Cluster) Twin() (*Cluster, error) {
	twin, err := c.Fork(c.snapshot)
	if err != nil {
		return nil, err
	}
	return twin, twin.setUpPlugins()
}

func (c *Cluster) find(node string) (int, bool) {
	return slices.BinarySearchFunc(c.nodes, node, func(info fwk.NodeInfo, name string) int { return cmp.Compare(info.Node().Name, name) })
}

// change applies a change to a fork's own copy of a node. A node that is not known has no room to account for.
func (c *Cluster) change(node string, apply func(fwk.NodeInfo)) {
	i, found := c.find(node)
	if !found {
		return
	}
	if !c.own[node] {
		c.nodes[i], c.own[node] = c.nodes[i].Snapshot(), true
	}
	apply(c.nodes[i])
	c.judged = nil
}

// Place puts a pod on the node that it names. Only a fork can be changed.
func (c *Cluster) Place(pod *corev1.Pod) {
	// A term that cannot be parsed is left out, as it is by the scheduler.
	info, _ := framework.NewPodInfo(withUID(pod))
	c.change(pod.Spec.NodeName, func(node fwk.NodeInfo) { node.AddPodInfo(info) })
	c.changed[pod.Spec.NodeName] = true
}

// Remove takes a pod off its node, if it is there. Only a fork can be changed.
func (c *Cluster) Remove(pod *corev1.Pod) {
	c.change(pod.Spec.NodeName, func(node fwk.NodeInfo) { _ = node.RemovePod(logr.Discard(), withUID(pod)) })
}

// PodsOn returns the pods that hold room on a node.
func (c *Cluster) PodsOn(node string) []*corev1.Pod {
	if i, found := c.find(node); found {
		return c.podsOf(c.nodes[i])
	}
	return nil
}

// Fit is a node that can take a pod.
type Fit struct {
	*corev1.Node
	// Load is the mean share of its CPU and memory that is requested, by which the scheduler prefers the emptiest.
	Load float64
}

// Seeker tells, again and again as a fork changes, which nodes fit one pod. It words no blockers, and so is quick.
type Seeker struct {
	*trial
	hopeless bool
	// alone are the filters that look at one node only, and together those that look at the pods of other nodes too.
	alone    []prepared
	together []fwk.FilterPlugin
	// answers are those of the former, each valid for one state of its node.
	answers []answer
}

type prepared struct {
	fwk.FilterPlugin
	state fwk.CycleState
}

type answer struct {
	generation int64
	fits       bool
}

// Seek prepares the search for a pod's nodes.
func (c *Cluster) Seek(pod *corev1.Pod) *Seeker {
	defer c.enter()()
	s := &Seeker{trial: c.newTrial(pod), answers: make([]answer, len(c.nodes))}
	s.hopeless = len(s.setAsideClaims()) > 0
	s.setAsideDevices()
	s.noteUnshown(pod)
	var alone []fwk.FilterPlugin
	for _, plugin := range c.plugins {
		if name := plugin.Name(); name == names.PodTopologySpread || name == names.InterPodAffinity || name == names.VolumeRestrictions {
			s.together = append(s.together, plugin)
		} else {
			alone = append(alone, plugin)
		}
	}
	var possible bool
	s.alone, possible = s.prepare(alone)
	s.hopeless = s.hopeless || !possible
	return s
}

// prepare returns the filters that have something to say of the pod. It is false if one rules out every node.
func (s *Seeker) prepare(plugins []fwk.FilterPlugin) (active []prepared, possible bool) {
	for _, plugin := range plugins {
		state := framework.NewCycleState()
		if pre, ok := plugin.(fwk.PreFilterPlugin); ok {
			switch status := s.preFilter(pre, state); {
			case status.IsSkip():
				continue
			case !status.IsSuccess():
				return nil, s.accepts(plugin, status)
			}
		}
		active = append(active, prepared{plugin, state})
	}
	return active, true
}

// accepts is true of success, and notes a status that is neither that nor a refusal.
func (s *Seeker) accepts(plugin fwk.FilterPlugin, status *fwk.Status) bool {
	if !status.IsSuccess() && !status.IsRejected() {
		s.untested(plugin.Name() + " (" + status.Message() + ")")
	}
	return status.IsSuccess()
}

func (s *Seeker) passes(filters []prepared, info fwk.NodeInfo) bool {
	if len(filters) == 0 {
		return true
	}
	crowded := s.withNominated(info)
	for _, f := range filters {
		if !s.accepts(f, s.filter(f.FilterPlugin, f.state, info, crowded)) {
			return false
		}
	}
	return true
}

// Fitting returns the nodes that take the pod now, by name. If any nodes are given, only those are tried.
func (s *Seeker) Fitting(only ...string) []Fit { return s.fitting(s.positions(only), len(s.nodes)) }

// fitting tries the nodes at these positions, until it has found enough.
func (s *Seeker) fitting(positions []int, enough int) (fits []Fit) {
	// With no node for any pod, a replay that has been cancelled ends at once.
	if s.hopeless || s.ctx.Err() != nil {
		return nil
	}
	defer s.enter()()
	var together []prepared
	asked := false
	for _, i := range positions {
		info := s.nodes[i]
		if s.answers[i].generation != info.GetGeneration() {
			s.answers[i] = answer{info.GetGeneration(), s.passes(s.alone, info)}
		}
		if !s.answers[i].fits {
			continue
		}
		if !asked {
			if together, asked = s.prepare(s.together); !asked {
				return nil
			}
		}
		if s.passes(together, info) {
			used, room := info.GetNonZeroRequested(), info.GetAllocatable()
			load := float64(used.GetMilliCPU())/float64(max(1, room.GetMilliCPU())) + float64(used.GetMemory())/float64(max(1, room.GetMemory()))
			fits = append(fits, Fit{info.Node(), load / 2})
		}
		if len(fits) == enough {
			break
		}
	}
	return fits
}

// positions returns those of the nodes with these names, in order, or of all if there are no names.
func (c *Cluster) positions(names []string) (positions []int) {
	if len(names) == 0 {
		positions = make([]int, len(c.nodes))
		for i := range positions {
			positions[i] = i
		}
	}
	for _, name := range names {
		if i, found := c.find(name); found {
			positions = append(positions, i)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// Untested names the tests that the evidence has not allowed so far.
func (s *Seeker) Untested() []string { return s.result.Untested }
