package live

import (
	"context"
	"errors"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/lean"
)

// ErrNotServed is the failure to list a kind that the cluster does not have.
var ErrNotServed = errors.New("the server has no such type")

// Failure describes an error as the list of what was not checked does. It is empty for nil.
func Failure(err error) string { return explain(err) }

// Again returns the same connection with nothing remembered of earlier runs.
func (c *Cluster) Again() *Cluster {
	return &Cluster{config: c.config, client: c.client, http: c.http, login: c.login}
}

// Ping makes the smallest request that shows whether the pods of a namespace can be listed.
func (c *Cluster) Ping(ctx context.Context, namespace string) error {
	return c.get("", "v1", namespace, string(snapshot.Pods), acceptMetadataList).Param("limit", "1").Do(ctx).Error()
}

// Stream lists and watches one kind. Every object is slimmed as it arrives, and of Secrets and ConfigMaps only the metadata is asked for.
type Stream struct {
	reading
	// pods lets a pod that has changed share again what its replicas have.
	pods *lean.Decoder
}

// Stream prepares a stream of a namespace, or of the whole cluster if it is empty. It is not safe for concurrent use.
func (c *Cluster) Stream(kind snapshot.Kind, namespace string) *Stream {
	return &Stream{reading{Cluster: c.Again(), need: snapshot.List(kind, namespace), resource: kind.Resource()}, &lean.Decoder{Lasting: true}}
}

// List returns the objects, and the version from which to watch them.
func (s *Stream) List(ctx context.Context) (objects []*snapshot.Kept, resourceVersion string, err error) {
	for _, s.version = range s.resource.Versions {
		resourceVersion, err = s.pages(ctx, func(o kube.Object, from snapshot.Provenance) { objects = append(objects, snapshot.Keep(o, from)) })
		if !apierrors.IsNotFound(err) {
			return objects, resourceVersion, err
		}
	}
	return nil, "", ErrNotServed
}

// Watch follows the changes since a list for about that long. The objects of its events are *snapshot.Kept, errors aside.
func (s *Stream) Watch(ctx context.Context, resourceVersion string, span time.Duration) (watch.Interface, error) {
	// The client's limit is for a connection that has gone silent, so the server's comes first.
	patient := *s.http
	patient.Timeout = span + 10*time.Second
	client, err := rest.UnversionedRESTClientForConfigAndClient(s.config, &patient)
	if err != nil {
		return nil, err
	}
	r := s.reading
	r.Cluster = &Cluster{client: client}
	changes, err := r.request(acceptMetadata).MaxRetries(0).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", resourceVersion).Param("timeoutSeconds", strconv.Itoa(int(span.Seconds()))).Watch(ctx)
	if err != nil {
		return nil, err
	}
	kept := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(kept)
	go func() {
		defer close(kept)
		defer changes.Stop()
		for {
			select {
			case <-proxy.StopChan():
				return
			case e, open := <-changes.ResultChan():
				if !open {
					return
				}
				select {
				case kept <- r.keep(e, s.pods):
				case <-proxy.StopChan():
				}
			}
		}
	}()
	return proxy, nil
}

func (r reading) keep(e watch.Event, pods *lean.Decoder) watch.Event {
	if e.Type == watch.Error || e.Type == watch.Bookmark {
		return e
	}
	object, from, err := r.typed(e.Object)
	if err != nil {
		return watch.Event{Type: watch.Error, Object: &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}}
	}
	return watch.Event{Type: e.Type, Object: snapshot.Keep(pods.Share(object), from)}
}
