package live

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Changes signals, until ctx ends, that an object of one of the kinds has changed in the namespace.
// A watch that fails is tried again, in silence, so the caller has to look now and then anyway.
func (c *Cluster) Changes(ctx context.Context, namespace string, kinds ...snapshot.Kind) <-chan struct{} {
	changes := make(chan struct{}, 1)
	for _, kind := range kinds {
		go func() {
			for pause := time.Second; ctx.Err() == nil; pause = min(2*pause, time.Minute) {
				if c.watch(ctx, kind.Resource(), namespace, changes) {
					pause = time.Second
				}
				select {
				case <-ctx.Done():
				case <-time.After(pause):
				}
			}
		}()
	}
	return changes
}

// watch is true if the server let it begin.
func (c *Cluster) watch(ctx context.Context, r *snapshot.Resource, namespace string, changes chan<- struct{}) bool {
	var list metav1.PartialObjectMetadataList
	if c.get(r.Group, r.Versions[0], namespace, string(r.Kind), acceptMetadataList).Param("limit", "1").Do(ctx).Into(&list) != nil {
		return false
	}
	stream, err := c.get(r.Group, r.Versions[0], namespace, string(r.Kind), acceptMetadata).
		Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Stream(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = stream.Close() }()
	for buffer := make([]byte, 32<<10); err == nil; _, err = stream.Read(buffer) {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	return true
}
