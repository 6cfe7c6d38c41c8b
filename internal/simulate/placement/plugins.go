package placement

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// filters are the default profile's filter plugins, in the scheduler's order.
var filters = []string{
	names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts, names.NodeResourcesFit,
	names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone,
	names.PodTopologySpread, names.InterPodAffinity, names.DynamicResources, names.NodeDeclaredFeatures,
}

// setUpPlugins gives the cluster plugins of its own, which read its snapshot.
func (c *Cluster) setUpPlugins() error {
	c.lister = newLister()
	c.plugins = nil
	c.nodeClasses = map[string][][]int{}
	registry := plugins.NewInTreeRegistry()
	handle, err := c.newHandle(registry)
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

// newHandle returns what the plugins read the cluster through.
func (c *Cluster) newHandle(registry frameworkruntime.Registry) (fwk.Handle, error) {
	// The informers are never started, so the client is never called.
	client := &kubernetes.Clientset{}
	factory := informers.NewSharedInformerFactory(client, 0)
	if err := fillInformers(factory, c.snapshot); err != nil {
		return nil, err
	}
	devices, err := newDeviceManager(c.ctx, c.snapshot, factory)
	if err != nil {
		return nil, err
	}
	c.devices = devices
	return frameworkruntime.NewFramework(c.ctx, registry, nil,
		frameworkruntime.WithClientSet(client),
		frameworkruntime.WithParallelism(1),
		frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSnapshotSharedLister(c.lister),
		frameworkruntime.WithSharedDRAManager(devices),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister())),
	)
}

func fillInformers(factory informers.SharedInformerFactory, s *snapshot.Snapshot) error {
	core, storage := factory.Core().V1(), factory.Storage().V1()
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
	// A CSIDriver can require a CSIStorageCapacity or a CSINode. If those were not read, the plugins would take them for missing.
	if s.StorageCapacities.Known("") && s.CSINodes.Known("") {
		errs = append(errs, add(storage.CSIDrivers().Informer(), s.CSIDrivers.All()))
	}
	return errors.Join(errs...)
}

func add[T kube.Object](informer toolscache.SharedIndexInformer, objects []T) error {
	for _, object := range objects {
		if err := informer.GetIndexer().Add(object); err != nil {
			return err
		}
	}
	return nil
}
