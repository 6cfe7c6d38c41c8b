// Package placement asks Kubernetes' own scheduler plugins where a pod fits.
// It runs each plugin on its own, so that it learns every blocker of every
// node, and adds the numbers and names that their messages leave out. Whether a
// node is blocked is always the plugin's decision. It assumes the default profile.
package placement

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// filters are the default profile's filter plugins, in the scheduler's order.
var filters = []string{
	names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts, names.NodeResourcesFit,
	names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone,
	names.PodTopologySpread, names.InterPodAffinity, names.DynamicResources, names.NodeDeclaredFeatures,
}

// Cluster is the scheduler's view of a snapshot. Close it when done.
type Cluster struct {
	// origin is where the pods are from: a fork has those of the cluster that it was made of.
	snapshot, origin *snapshot.Snapshot
	ctx              context.Context
	cancel           context.CancelFunc
	// nodes are ordered by name.
	nodes     []fwk.NodeInfo
	nominated map[string][]fwk.PodInfo
	plugins   []fwk.FilterPlugin
	devices   fwk.SharedDRAManager
	knowsPods bool
	// occupants are the pods of each node as it was built, by the generation that tells that state from any other.
	occupants map[int64][]*corev1.Pod

	// shunning indexes the origin's required anti-affinity terms.
	shunning func() shunning

	view *view
	// classes holds the classes of the nodes for each set of label keys that has been asked about.
	classes map[string][][]int
	// own names the nodes of which a fork has a copy of its own, and changed those on which it has placed a pod.
	own, changed map[string]bool
	// judged are the latest results. Replicas come one after another, and on a large cluster a result is large.
	judged []shaped
}

// New builds the scheduler's state. That takes seconds on the largest clusters, so do it only when a pod is unbound.
func New(ctx context.Context, s *snapshot.Snapshot) (*Cluster, error) {
	return (*Memory)(nil).New(ctx, s)
}

// New is the function New, with less work for the pods that were in the last snapshot too.
func (m *Memory) New(ctx context.Context, s *snapshot.Snapshot) (*Cluster, error) {
	metrics.Register()
	c := &Cluster{snapshot: s, origin: s, nominated: map[string][]fwk.PodInfo{}, occupants: map[int64][]*corev1.Pod{}}
	c.ctx, c.cancel = context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	if err := c.build(m); err != nil {
		c.cancel()
		return nil, fmt.Errorf("setting up the scheduler's plugins: %w", err)
	}
	return c, nil
}

// Close releases the plugins' background work.
func (c *Cluster) Close() { c.cancel() }

func (c *Cluster) build(memory *Memory) error {
	c.knowsPods = c.knowsOccupants()
	byName := map[string]*framework.NodeInfo{}
	for _, node := range c.snapshot.Nodes.All() {
		info := framework.NewNodeInfo()
		info.SetNode(node)
		byName[node.Name], c.nodes = info, append(c.nodes, info)
	}
	record := memory.recorder()
	for _, pod := range c.snapshot.Pods.All() {
		switch node := byName[pod.Spec.NodeName]; {
		case kube.PodFinished(pod):
		case node != nil:
			node.AddPodInfo(record(withUID(pod)))
		case pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" && pod.DeletionTimestamp == nil:
			c.nominated[pod.Status.NominatedNodeName] = append(c.nominated[pod.Status.NominatedNodeName], record(withUID(pod)))
		}
	}
	for _, info := range c.nodes {
		c.occupants[info.GetGeneration()] = c.podsOf(info)
	}
	c.shunning = sync.OnceValue(c.indexShunning)
	return c.setUpPlugins()
}

func (c *Cluster) setUpPlugins() error {
	c.view, c.plugins, c.classes = newView(), nil, map[string][][]int{}
	// The informers are never started, so the client is never called.
	client := &kubernetes.Clientset{}
	factory := informers.NewSharedInformerFactory(client, 0)
	if err := c.fill(factory); err != nil {
		return err
	}
	var err error
	if c.devices, err = newDeviceManager(c.ctx, c.snapshot, factory); err != nil {
		return err
	}
	registry := plugins.NewInTreeRegistry()
	handle, err := frameworkruntime.NewFramework(c.ctx, registry, nil,
		frameworkruntime.WithClientSet(client),
		frameworkruntime.WithParallelism(1),
		frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSnapshotSharedLister(c.view),
		frameworkruntime.WithSharedDRAManager(c.devices),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister())),
	)
	if err != nil {
		return err
	}
	defaults, err := latest.Default()
	if err != nil {
		return err
	}
	arguments := map[string]runtime.Object{}
	for _, config := range defaults.Profiles[0].PluginConfig {
		arguments[config.Name] = config.Args
	}
	for _, name := range filters {
		plugin, err := registry[name](c.ctx, arguments[name], handle)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		c.plugins = append(c.plugins, plugin.(fwk.FilterPlugin))
	}
	return nil
}

func (c *Cluster) podsOf(info fwk.NodeInfo) []*corev1.Pod {
	pods, known := c.occupants[info.GetGeneration()]
	if !known {
		pods = make([]*corev1.Pod, len(info.GetPods()))
		for i, other := range info.GetPods() {
			pods[i] = other.GetPod()
		}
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

func (c *Cluster) fill(factory informers.SharedInformerFactory) error {
	s, core, storage := c.snapshot, factory.Core().V1(), factory.Storage().V1()
	errs := []error{
		add(core.Namespaces().Informer(), s.Namespaces.All()),
		add(core.PersistentVolumeClaims().Informer(), s.PVCs.All()),
		add(core.PersistentVolumes().Informer(), s.PVs.All()),
		add(storage.StorageClasses().Informer(), s.StorageClasses.All()),
		add(storage.CSINodes().Informer(), s.CSINodes.All()),
		add(storage.CSIStorageCapacities().Informer(), s.StorageCapacities.All()),
		add(storage.VolumeAttachments().Informer(), s.VolumeAttachments.All()),
		add(factory.Resource().V1().DeviceClasses().Informer(), s.DeviceClasses.All()),
		add(factory.Resource().V1().ResourceSlices().Informer(), s.ResourceSlices.All()),
	}
	// A driver can demand capacity or a registration on the node. The plugins would take unread for lacking.
	if s.StorageCapacities.Known("") && s.CSINodes.Known("") {
		errs = append(errs, add(storage.CSIDrivers().Informer(), s.CSIDrivers.All()))
	}
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func add[T kube.Object](informer toolscache.SharedIndexInformer, objects []T) error {
	for _, object := range objects {
		if err := informer.GetIndexer().Add(object); err != nil {
			return err
		}
	}
	return nil
}
