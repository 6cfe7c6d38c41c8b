package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Finder tells, again and again as a fork changes, which nodes fit one pod. It explains no rejection, and so is quick.
type Finder struct {
	*cycle
	// unschedulable is true if the pod fits nowhere, whatever pods come and go.
	unschedulable bool
	// local are the filters that look at one node only, and crossNode those that look at the pods of other nodes too.
	local     []preparedFilter
	crossNode []fwk.FilterPlugin
	// localResults caches the answer of the local filters for each node.
	localResults []localResult
}

// preparedFilter is a plugin with the state from its PreFilter.
type preparedFilter struct {
	fwk.FilterPlugin
	state fwk.CycleState
}

// localResult holds until the node's generation changes.
type localResult struct {
	generation int64
	fits       bool
}

// Fit is a node that can take a pod.
type Fit struct {
	*corev1.Node
	// Load is the mean share of its CPU and memory that is requested, by which the scheduler prefers the emptiest.
	Load float64
}

// NewFinder prepares the search for a pod's nodes.
func (c *Cluster) NewFinder(pod *corev1.Pod) *Finder {
	defer c.lockPlugins()()
	f := &Finder{cycle: c.newCycle(pod), localResults: make([]localResult, len(c.nodes))}
	var local []fwk.FilterPlugin
	for _, plugin := range c.plugins {
		switch plugin.Name() {
		case names.PodTopologySpread, names.InterPodAffinity, names.VolumeRestrictions:
			f.crossNode = append(f.crossNode, plugin)
		default:
			local = append(local, plugin)
		}
	}
	prepared, feasible := f.prepare(local)
	f.local = prepared
	f.unschedulable = !feasible || len(f.pvcBlockers) > 0
	return f
}

// Fitting returns the nodes that take the pod now, by name. If any nodes are given, only those are tried.
func (f *Finder) Fitting(only ...string) []Fit { return f.find(f.indexesOf(only), len(f.nodes)) }

// Untested names the tests that the evidence has not allowed so far.
func (f *Finder) Untested() []string { return f.result.Untested }

// find tries the nodes at these indexes, until it has found enough.
func (f *Finder) find(indexes []int, enough int) (fits []Fit) {
	// With no node for any pod, a simulation that has been cancelled ends at once.
	if f.unschedulable || f.ctx.Err() != nil {
		return nil
	}
	defer f.lockPlugins()()
	var crossNode []preparedFilter
	prepared := false
	for _, i := range indexes {
		if !f.passesLocalFilters(i) {
			continue
		}
		// These PreFilters are slow, so they run only once some node has got this far.
		if !prepared {
			crossNode, prepared = f.prepare(f.crossNode)
		}
		if !prepared {
			return nil
		}
		if info := f.nodes[i]; f.passes(crossNode, info) {
			fits = append(fits, Fit{info.Node(), loadOf(info)})
		}
		if len(fits) == enough {
			break
		}
	}
	return fits
}

// prepare runs the plugins' PreFilters, and leaves out those that skip the pod. It is false if one rules out every node.
func (f *Finder) prepare(plugins []fwk.FilterPlugin) (prepared []preparedFilter, feasible bool) {
	for _, plugin := range plugins {
		state, status := f.runPreFilter(plugin)
		if status.IsSkip() {
			continue
		}
		if !status.IsSuccess() {
			f.noteError(plugin, status)
			return nil, false
		}
		prepared = append(prepared, preparedFilter{plugin, state})
	}
	return prepared, true
}

func (f *Finder) passesLocalFilters(i int) bool {
	info := f.nodes[i]
	if f.localResults[i].generation != info.GetGeneration() {
		f.localResults[i] = localResult{info.GetGeneration(), f.passes(f.local, info)}
	}
	return f.localResults[i].fits
}

func (f *Finder) passes(filters []preparedFilter, info fwk.NodeInfo) bool {
	if len(filters) == 0 {
		return true
	}
	withNominated := f.addNominatedPods(info)
	for _, filter := range filters {
		status := f.runFilter(filter.FilterPlugin, filter.state, info, withNominated)
		if !status.IsSuccess() {
			f.noteError(filter, status)
			return false
		}
	}
	return true
}

func loadOf(info fwk.NodeInfo) float64 {
	requested, allocatable := info.GetNonZeroRequested(), info.GetAllocatable()
	cpu := float64(requested.GetMilliCPU()) / float64(max(1, allocatable.GetMilliCPU()))
	memory := float64(requested.GetMemory()) / float64(max(1, allocatable.GetMemory()))
	return (cpu + memory) / 2
}

// indexesOf returns the positions of the named nodes in order, or of all nodes if there are no names.
func (c *Cluster) indexesOf(nodes []string) (indexes []int) {
	if len(nodes) == 0 {
		return indexesUpTo(len(c.nodes))
	}
	for _, name := range nodes {
		if i, found := c.indexOf(name); found {
			indexes = append(indexes, i)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func indexesUpTo(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}
