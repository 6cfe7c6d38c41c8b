package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/source/lean"
)

var codecs = sync.OnceValue(func() serializer.CodecFactory {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(scheme))
	utilruntime.Must(metav1.AddMetaToScheme(scheme))
	// Clusters before 1.23 serve HorizontalPodAutoscalers as v2beta2, which client-go has dropped. Its JSON is that of v2.
	beta := schema.GroupVersion{Group: autoscalingv2.GroupName, Version: "v2beta2"}
	scheme.AddKnownTypes(beta, &autoscalingv2.HorizontalPodAutoscaler{}, &autoscalingv2.HorizontalPodAutoscalerList{})
	metav1.AddToGroupVersion(scheme, beta)
	return serializer.NewCodecFactory(scheme)
})

const (
	acceptObjects = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	// With no plain form to fall back on, a server can never answer these with a Secret's values.
	acceptMetadata = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1," +
		"application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	acceptMetadataList = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," +
		"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

	pageSize = 1000
	// restarts is how often a list begins again because its continue token has expired.
	restarts = 3
)

func (c *Cluster) fetch(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	c.report("reading %s", need)
	switch {
	case need.Kind == snapshot.Logs:
		return c.log(ctx, builder, need)
	case need.Kind == snapshot.Custom:
		return c.custom(ctx, builder, need)
	case need.Kind.AddOn() != nil:
		return c.addOn(ctx, builder, need)
	}
	return c.builtIn(ctx, builder, need)
}

// builtIn reads from the first version of the kind's API that the server has.
func (c *Cluster) builtIn(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	resource := need.Kind.Resource()
	for _, version := range resource.Versions {
		r := reading{Cluster: c, builder: builder, need: need, resource: resource, version: version}
		read := r.list
		if need.Name != "" {
			read = r.one
		}
		err := read(ctx)
		if !apierrors.IsNotFound(err) {
			return err
		}
		if resource.Group == "" && apierrors.IsUnexpectedServerError(err) {
			return errNotKubernetes
		}
	}
	switch {
	case need.Name != "":
		builder.Lack(need.Kind, need.Namespace, need.Name)
	case need.Kind == snapshot.Pods:
		return errNotKubernetes
	default:
		// A kind that the server does not serve has no objects.
		builder.Cover(need.Kind, need.Namespace, snapshot.Complete)
	}
	return nil
}

// get starts a request. The client retries a 429 for as long as the server's Retry-After says.
func (c *Cluster) get(group, version, namespace, resource, accept string) *rest.Request {
	return c.client.Get().AbsPath(prefix(group, version)).NamespaceIfScoped(namespace, namespace != "").Resource(resource).SetHeader("Accept", accept)
}

func prefix(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

// do sends a request, and again after a failure that is likely to pass.
func do(ctx context.Context, request *rest.Request) rest.Result {
	for wait := 200 * time.Millisecond; ; wait *= 2 {
		result := request.Do(ctx)
		if !worthRetrying(result.Error()) || wait > time.Second {
			return result
		}
		select {
		case <-ctx.Done():
			return result
		case <-time.After(wait):
		}
	}
}

func worthRetrying(err error) bool {
	if apierrors.IsTooManyRequests(err) {
		// With a Retry-After, the client has retried already.
		_, retried := apierrors.SuggestsClientDelay(err)
		return !retried
	}
	return apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || errors.Is(err, io.ErrUnexpectedEOF)
}

// reading is one need, in one version of its API.
type reading struct {
	*Cluster
	builder  *snapshot.Builder
	need     snapshot.Need
	resource *snapshot.Resource
	version  string
}

func (r reading) request(metadata string) *rest.Request {
	accept := acceptObjects
	if (r.need.Kind == snapshot.Secrets || r.need.Kind == snapshot.ConfigMaps) && !r.need.Keys {
		accept = metadata
	} else if r.version != r.resource.Versions[0] {
		accept = runtime.ContentTypeJSON
	}
	return r.get(r.resource.Group, r.version, r.need.Namespace, string(r.need.Kind), accept)
}

func (r reading) one(ctx context.Context) error {
	if len(rest.IsValidPathSegmentName(r.need.Name)) > 0 {
		r.builder.Lack(r.need.Kind, r.need.Namespace, r.need.Name)
		return nil
	}
	object, err := do(ctx, r.request(acceptMetadata).Name(r.need.Name)).Get()
	if err != nil {
		return err
	}
	typed, from, err := r.typed(object)
	if err == nil {
		r.builder.Add(typed, from)
	}
	return err
}

func (r reading) list(ctx context.Context) (err error) {
	type name struct{ namespace, name string }
	for range restarts {
		listed := map[name]bool{}
		_, err = r.pages(ctx, func(o kube.Object, from snapshot.Provenance) {
			r.builder.Add(o, from)
			listed[name{o.GetNamespace(), o.GetName()}] = true
		})
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			continue
		}
		if err == nil && r.need.Selector == "" {
			r.builder.Retain(r.need.Kind, func(o kube.Object) bool {
				return listed[name{o.GetNamespace(), o.GetName()}] || (r.need.Namespace != "" && o.GetNamespace() != r.need.Namespace)
			})
			r.builder.Cover(r.need.Kind, r.need.Namespace, snapshot.Complete)
		}
		break
	}
	return err
}

// pages reads a list, and asks for each page before it decodes the one before.
func (r reading) pages(ctx context.Context, take func(kube.Object, snapshot.Provenance)) (resourceVersion string, _ error) {
	ask := func(token string) func() rest.Result {
		request := r.request(acceptMetadataList).Param("limit", strconv.Itoa(pageSize))
		if r.need.Selector != "" {
			request.Param("labelSelector", r.need.Selector)
		}
		if token != "" {
			request.Param("continue", token)
		}
		return ahead(ctx, request)
	}
	var decoder lean.Decoder
	for next, count := ask(""), pageSize; ; count += pageSize {
		list, each, err := r.open(next(), &decoder)
		if err != nil {
			return "", err
		}
		if list.GetContinue() != "" {
			next = ask(list.GetContinue())
			r.report("reading %s: %d so far", r.need, count)
		}
		if err := each(take); err != nil || list.GetContinue() == "" {
			return list.GetResourceVersion(), err
		}
	}
}

// items hands over the objects of a page.
type items = func(take func(kube.Object, snapshot.Provenance)) error

func (r reading) open(result rest.Result, decoder *lean.Decoder) (metav1.ListInterface, items, error) {
	// The quick way passes over the values of healthy pods, which a saved file has to know in order to mask them.
	if answer, err := result.Raw(); err == nil && !r.Saving {
		if pods, err := splitPods(answer); err != nil {
			return nil, nil, err
		} else if pods != nil {
			return &pods.ListMeta, func(take func(kube.Object, snapshot.Provenance)) error { return pods.each(decoder, take) }, nil
		}
	}
	page, err := result.Get()
	if err != nil {
		return nil, nil, err
	}
	list, err := meta.ListAccessor(page)
	return list, func(take func(kube.Object, snapshot.Provenance)) error {
		// Each item is copied out, so that what is kept of one does not keep its whole page alive.
		return meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object, from, err := r.typed(item)
			if err == nil {
				decoder.ShareTemplate(object)
				take(object, from)
			}
			return err
		})
	}, err
}

// typed gives an item the type that the snapshot has for its kind.
func (r reading) typed(item runtime.Object) (_ kube.Object, from snapshot.Provenance, _ error) {
	object, ok := item.(kube.Object)
	switch partial, metadata := item.(*metav1.PartialObjectMetadata); {
	case !ok:
		return nil, from, fmt.Errorf("the server answered with a %T", item)
	case metadata && r.need.Kind == snapshot.Secrets:
		object, from.Unknown = &corev1.Secret{ObjectMeta: partial.ObjectMeta}, snapshot.Keys
	case metadata:
		object, from.Unknown = &corev1.ConfigMap{ObjectMeta: partial.ObjectMeta}, snapshot.Keys
	case snapshot.ResourceOf(object) != r.resource:
		olderType := metav1.TypeMeta{APIVersion: path.Join(r.resource.Group, r.version), Kind: r.resource.Name}
		older, err := dump.Object([]byte(kubectl.JSON(item)), olderType)
		if err != nil {
			return nil, from, err
		}
		object = older.Object
	}
	return object, from, nil
}
