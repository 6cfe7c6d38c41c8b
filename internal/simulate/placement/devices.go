package placement

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// newDeviceManager builds the DRA plugin's state, which unlike the others'
// is fed by event handlers and not read from listers.
func newDeviceManager(ctx context.Context, s *snapshot.Snapshot, factory informers.SharedInformerFactory) (fwk.SharedDRAManager, error) {
	slices, err := tracker.StartTracker(ctx, tracker.Options{SliceInformer: factory.Resource().V1().ResourceSlices()})
	if err != nil {
		return nil, err
	}
	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), fixedInformer(s.ResourceClaims.All()), "ResourceClaim", "", nil)
	manager := dynamicresources.NewDRAManager(ctx, claims, slices, factory)
	if resolver, ok := manager.DeviceClassResolver().(*extendedresourcecache.ExtendedResourceCache); ok && resolver != nil {
		for _, class := range s.DeviceClasses.All() {
			resolver.OnAdd(class, true)
		}
	}
	return manager, nil
}

// fixedInformer delivers a list of ResourceClaims at once, and no later change.
type fixedInformer []*resourcev1.ResourceClaim

func (f fixedInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	for _, claim := range f {
		handler.OnAdd(claim, true)
	}
	return nil, nil
}
