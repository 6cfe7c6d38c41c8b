package placement

import (
	"maps"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Fork returns a cluster in which pods can be placed and removed without changing this one. It has the nodes
// and the storage of s, which is an overlay of this one's snapshot, and the pods of this one. It needs no closing.
func (c *Cluster) Fork(s *snapshot.Snapshot) (*Cluster, error) {
	fork := &Cluster{
		snapshot: s, ctx: c.ctx, cancel: func() {}, initial: c.initial,
		plugins: c.plugins, lister: c.lister, devices: c.devices,
		copied: map[string]bool{}, placedOn: map[string]bool{}, nodeClasses: c.nodeClasses,
	}
	maps.Copy(fork.placedOn, c.placedOn)
	fork.inheritNodes(c)
	if !s.Nodes.Same(&c.snapshot.Nodes) {
		fork.nodeClasses = map[string][][]int{}
	}
	if canSharePlugins(s, c.snapshot) {
		return fork, nil
	}
	return fork, fork.setUpPlugins()
}

// inheritNodes shares the parent's NodeInfo for each node that the overlay has not changed.
func (c *Cluster) inheritNodes(parent *Cluster) {
	c.nodes = make([]fwk.NodeInfo, len(c.snapshot.Nodes.All()))
	for i, node := range c.snapshot.Nodes.All() {
		// Most nodes keep their position, which saves the search.
		if i < len(parent.nodes) && parent.nodes[i].Node() == node {
			c.nodes[i] = parent.nodes[i]
			continue
		}
		at, inParent := parent.indexOf(node.Name)
		switch {
		case !inParent:
			c.nodes[i] = framework.NewNodeInfo()
		case parent.nodes[at].Node() != node:
			c.nodes[i] = parent.nodes[at].Snapshot()
		default:
			c.nodes[i] = parent.nodes[at]
			continue
		}
		c.nodes[i].SetNode(node)
		c.copied[node.Name] = true
	}
}

// canSharePlugins compares the objects that an overlay may change and that the plugins' informers hold.
func canSharePlugins(a, b *snapshot.Snapshot) bool {
	sameStorage := a.PVCs.Same(&b.PVCs) && a.PVs.Same(&b.PVs) && a.StorageClasses.Same(&b.StorageClasses)
	return sameStorage && a.Namespaces.Same(&b.Namespaces)
}

// Clone returns a fork with plugins of its own, which can be used at the same time as this cluster.
func (c *Cluster) Clone() (*Cluster, error) {
	clone, err := c.Fork(c.snapshot)
	if err != nil {
		return nil, err
	}
	return clone, clone.setUpPlugins()
}

// Place puts a pod on the node that it names. Only a fork can be changed.
func (c *Cluster) Place(pod *corev1.Pod) {
	// Like the scheduler, ignore affinity terms that do not parse.
	info, _ := framework.NewPodInfo(withUID(pod))
	c.updateNode(pod.Spec.NodeName, func(node fwk.NodeInfo) { node.AddPodInfo(info) })
	c.placedOn[pod.Spec.NodeName] = true
}

// Remove takes a pod off its node, if it is there. Only a fork can be changed.
func (c *Cluster) Remove(pod *corev1.Pod) {
	c.updateNode(pod.Spec.NodeName, func(node fwk.NodeInfo) { _ = node.RemovePod(logr.Discard(), withUID(pod)) })
}

// updateNode copies a node on its first change. It does nothing if the node is not known.
func (c *Cluster) updateNode(name string, update func(fwk.NodeInfo)) {
	i, found := c.indexOf(name)
	if !found {
		return
	}
	if !c.copied[name] {
		c.nodes[i] = c.nodes[i].Snapshot()
		c.copied[name] = true
	}
	update(c.nodes[i])
	c.recent = nil
}
