package live

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/dump"
)

// custom reads objects of a kind that has no Go type.
func (c *Cluster) custom(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	if need.Name != "" || need.APIVersion != "" {
		return c.oneCustom(ctx, builder, need)
	}
	served, found, err := c.findCRD(ctx, need.Type)
	switch {
	case !found:
		return err
	case !need.Status:
		return c.sampleMetadata(ctx, builder, served)
	case !served.Namespaced && need.Namespace != "":
		// A question about one namespace is not about them.
		return nil
	}
	return c.eachObject(ctx, served, need.Namespace, func(decoded dump.Decoded) error {
		builder.Add(decoded.Object, decoded.Provenance)
		return nil
	})
}

func (c *Cluster) oneCustom(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	version, err := schema.ParseGroupVersion(need.APIVersion)
	if err != nil || version.Version == "" || len(rest.IsValidPathSegmentName(need.Name)) > 0 {
		return nil
	}
	served, found, err := c.findServed(ctx, version, func(r metav1.APIResource) bool {
		return r.Kind == need.Type && !strings.Contains(r.Name, "/")
	})
	if !found || (served.Namespaced && need.Namespace == "") {
		return err
	}
	result := do(ctx, c.getServed(served, need.Namespace, runtime.ContentTypeJSON).Name(need.Name))
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	body, _ := result.Raw()
	object := &kube.Custom{}
	if err := json.Unmarshal(body, object); err != nil {
		return err
	}
	builder.Unsupported(snapshot.Unsupported{Ref: snapshot.RefOf(object), Health: snapshot.HealthOfObject(object)})
	builder.Add(object, snapshot.Provenance{})
	return nil
}

// sampleMetadata reads the metadata of the first page of objects, in all namespaces.
func (c *Cluster) sampleMetadata(ctx context.Context, builder *snapshot.Builder, served servedResource) error {
	var list metav1.PartialObjectMetadataList
	err := do(ctx, c.getServed(served, "", acceptMetadataList).Param("limit", strconv.Itoa(pageSize))).Into(&list)
	for _, item := range list.Items {
		object := &kube.Custom{TypeMeta: served.typeMeta(), ObjectMeta: item.ObjectMeta}
		builder.Add(object, snapshot.Provenance{Unknown: snapshot.Status})
	}
	return err
}

// eachObject lists a resource as JSON, page by page.
func (c *Cluster) eachObject(ctx context.Context, served servedResource, namespace string, take func(dump.Decoded) error) error {
	token := ""
	for {
		page, err := c.jsonPage(ctx, served, namespace, token)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			decoded, err := dump.Object(item, served.typeMeta())
			if err != nil {
				return errUnknownForm(served.Kind)
			}
			if err := take(decoded); err != nil {
				return err
			}
		}
		token = page.Metadata.Continue
		if token == "" {
			return nil
		}
	}
}

type jsonPage struct {
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

func (c *Cluster) jsonPage(ctx context.Context, served servedResource, namespace, token string) (page jsonPage, _ error) {
	request := c.getServed(served, namespace, runtime.ContentTypeJSON).Param("limit", strconv.Itoa(pageSize))
	if token != "" {
		request.Param("continue", token)
	}
	result := do(ctx, request)
	if err := result.Error(); err != nil {
		return page, err
	}
	body, _ := result.Raw()
	err := json.Unmarshal(body, &page)
	return page, err
}

func (c *Cluster) getServed(served servedResource, namespace, accept string) *rest.Request {
	if !served.Namespaced {
		namespace = ""
	}
	return c.get(served.version.Group, served.version.Version, namespace, served.Name, accept)
}

func (r servedResource) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: r.version.String(), Kind: r.Kind}
}

func errUnknownForm(kind string) error { return fmt.Errorf("a %s has a form that is not known", kind) }
