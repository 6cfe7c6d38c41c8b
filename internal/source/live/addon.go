package live

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/dump"
)

// addOn lists an add-on's objects. It asks first whether the kind is served,
// because a user with few rights is forbidden even a kind that does not exist.
func (c *Cluster) addOn(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	resource := need.Kind.AddOn()
	for _, name := range resource.Versions {
		version := schema.GroupVersion{Group: resource.Group, Version: name}
		served, err := c.resourcesOf(ctx, version)
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("%w: %s", errUndiscovered, explain(err))
		}
		if slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == resource.Plural() }) {
			if err := c.listAddOn(ctx, builder, resource, version, need.Namespace); err != nil {
				return err
			}
			break
		}
	}
	builder.Cover(need.Kind, need.Namespace, snapshot.Complete)
	return nil
}

func (c *Cluster) listAddOn(ctx context.Context, builder *snapshot.Builder, resource *snapshot.Resource, version schema.GroupVersion, namespace string) error {
	for token := ""; ; {
		request := c.get(version.Group, version.Version, namespace, resource.Plural(), runtime.ContentTypeJSON).Param("limit", strconv.Itoa(pageSize))
		if token != "" {
			request.Param("continue", token)
		}
		result := do(ctx, request)
		if err := result.Error(); err != nil {
			return err
		}
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		body, _ := result.Raw()
		if err := json.Unmarshal(body, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			decoded, err := dump.Object(item, metav1.TypeMeta{APIVersion: version.String(), Kind: resource.Name})
			if err != nil || snapshot.AddOnOf(decoded.Object) == nil {
				return fmt.Errorf("a %s has a form that is not known", resource.Name)
			}
			builder.Add(decoded.Object, decoded.Provenance)
		}
		if token = page.Metadata.Continue; token == "" {
			return nil
		}
	}
}
