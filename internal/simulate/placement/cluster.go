// Package placement runs kube-scheduler's own filter plugins, with the default profile, to find where a pod fits.
// A plugin always decides whether a node is blocked. This package adds the numbers and names that its message leaves out.
//
// Cluster.Filter runs every plugin on every node, and explain.go turns each rejection into blockers.
// For a simulation, Cluster.Fork gives a cluster that can be changed, and a Finder tells quickly which of its nodes fit.
package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Cluster is the scheduler's view of a snapshot. Close it when done.
type Cluster struct {
	snapshot *snapshot.Snapshot
	ctx      context.Context
	cancel   context.CancelFunc
	// nodes are ordered by name.
	nodes   []fwk.NodeInfo
	initial *initialPods

	plugins []fwk.FilterPlugin
	lister  *lister
	devices fwk.SharedDRAManager

	// copied names the nodes that a fork no longer shares with its parent.
	copied map[string]bool
	// placedOn names the nodes on which a fork has placed a pod. The indexes of the initial pods miss those pods.
	placedOn map[string]bool

	// nodeClasses caches classesBy, by its label keys.
	nodeClasses map[string][][]int
	// recent caches the latest results of Filter.
	recent []cachedResult
}

// initialPods describes the pods before any was placed or removed. A cluster shares it with its forks.
type initialPods struct {
	snapshot *snapshot.Snapshot
	// complete is true if the requests on every node are known.
	complete bool
	// nominated has the pods that preemption has nominated for each node.
	nominated map[string][]fwk.PodInfo
	// byGeneration has each node's pods. A NodeInfo's generation is unique, and changes with its pods.
	byGeneration map[int64][]*corev1.Pod
	// antiAffinity builds its index on first use.
	antiAffinity func() antiAffinityIndex
}

// New builds the scheduler's state. That takes seconds on the largest clusters, so do it only when a pod is unbound.
func New(ctx context.Context, s *snapshot.Snapshot) (*Cluster, error) {
	return (*PodCache)(nil).New(ctx, s)
}

// New is the function New, with less work for the pods that were in the last snapshot too.
func (p *PodCache) New(ctx context.Context, s *snapshot.Snapshot) (*Cluster, error) {
	metrics.Register()
	c := &Cluster{snapshot: s}
	c.ctx, c.cancel = context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	c.loadNodesAndPods(p)
	if err := c.setUpPlugins(); err != nil {
		c.cancel()
		return nil, fmt.Errorf("setting up the scheduler's plugins: %w", err)
	}
	return c, nil
}

// Close releases the plugins' background work.
func (c *Cluster) Close() { c.cancel() }

func (c *Cluster) loadNodesAndPods(podCache *PodCache) {
	c.initial = &initialPods{
		snapshot:     c.snapshot,
		complete:     knowsAllRequests(c.snapshot),
		nominated:    map[string][]fwk.PodInfo{},
		byGeneration: map[int64][]*corev1.Pod{},
		antiAffinity: sync.OnceValue(c.indexAntiAffinity),
	}
	byName := map[string]*framework.NodeInfo{}
	for _, node := range c.snapshot.Nodes.All() {
		info := framework.NewNodeInfo()
		info.SetNode(node)
		byName[node.Name] = info
		c.nodes = append(c.nodes, info)
	}
	podInfo := podCache.refill()
	for _, pod := range c.snapshot.Pods.All() {
		if kube.PodFinished(pod) {
			continue
		}
		if node := byName[pod.Spec.NodeName]; node != nil {
			node.AddPodInfo(podInfo(withUID(pod)))
		} else if isNominated(pod) {
			name := pod.Status.NominatedNodeName
			c.initial.nominated[name] = append(c.initial.nominated[name], podInfo(withUID(pod)))
		}
	}
	for _, info := range c.nodes {
		c.initial.byGeneration[info.GetGeneration()] = c.podsOf(info)
	}
}

// indexOf returns a node's position in c.nodes.
func (c *Cluster) indexOf(node string) (int, bool) {
	return slices.BinarySearchFunc(c.nodes, node, func(info fwk.NodeInfo, name string) int { return cmp.Compare(info.Node().Name, name) })
}

// nodesNamed returns the known nodes of these names, in no order.
func (c *Cluster) nodesNamed(names map[string]bool) (nodes []fwk.NodeInfo) {
	for name := range names {
		if i, found := c.indexOf(name); found {
			nodes = append(nodes, c.nodes[i])
		}
	}
	return nodes
}

// PodsOn returns the pods whose requests count on a node.
func (c *Cluster) PodsOn(node string) []*corev1.Pod {
	if i, found := c.indexOf(node); found {
		return c.podsOf(c.nodes[i])
	}
	return nil
}

func (c *Cluster) podsOf(info fwk.NodeInfo) []*corev1.Pod {
	if pods, unchanged := c.initial.byGeneration[info.GetGeneration()]; unchanged {
		return pods
	}
	pods := make([]*corev1.Pod, len(info.GetPods()))
	for i, other := range info.GetPods() {
		pods[i] = other.GetPod()
	}
	return pods
}

// withUID gives a pod from a trimmed dump the UID by which the scheduler tells pods apart.
func withUID(pod *corev1.Pod) *corev1.Pod {
	if pod.UID != "" {
		return pod
	}
	named := *pod
	named.UID = types.UID(pod.Namespace + "/" + pod.Name)
	return &named
}
