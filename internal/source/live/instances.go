package live

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// instances reads the metadata of the first page of instances of a CustomResourceDefinition, named PLURAL.GROUP.
func (c *Cluster) instances(ctx context.Context, builder *snapshot.Builder, crd string) error {
	plural, name, _ := strings.Cut(crd, ".")
	var group metav1.APIGroup
	if err := c.client.Get().AbsPath("/apis", name).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(1).Do(ctx).Into(&group); err != nil {
		return fmt.Errorf("%w: %s", errUndiscovered, explain(err))
	}
	for _, served := range group.Versions {
		resources, err := c.resourcesOf(ctx, schema.GroupVersion{Group: name, Version: served.Version})
		if err != nil {
			return fmt.Errorf("%w: %s", errUndiscovered, explain(err))
		}
		i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Name == plural })
		if i < 0 {
			continue
		}
		var list metav1.PartialObjectMetadataList
		err = do(ctx, c.get(name, served.Version, "", plural, acceptMetadataList).Param("limit", strconv.Itoa(pageSize))).Into(&list)
		for _, instance := range list.Items {
			instance.TypeMeta = metav1.TypeMeta{APIVersion: served.GroupVersion, Kind: resources[i].Kind}
			builder.Add(&instance, snapshot.Provenance{})
		}
		return err
	}
	return nil
}
