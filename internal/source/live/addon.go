package live

import (
	"context"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/dump"
)

// addOn lists an add-on's objects. It asks first whether the kind is served,
// because a user with few rights is forbidden even a kind that does not exist.
func (c *Cluster) addOn(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	resource := need.Kind.AddOn()
	served, found, err := c.findPlural(ctx, resource.Group, resource.Versions, resource.Plural())
	if found {
		served.Kind = resource.Name
		served.Namespaced = resource.Namespaced
		err = c.listAddOn(ctx, builder, served, need.Namespace)
	}
	if err == nil {
		builder.Cover(need.Kind, need.Namespace, snapshot.Complete)
	}
	return err
}

func (c *Cluster) listAddOn(ctx context.Context, builder *snapshot.Builder, served servedResource, namespace string) error {
	return c.eachObject(ctx, served, namespace, func(decoded dump.Decoded) error {
		if snapshot.AddOnOf(decoded.Object) == nil {
			return errUnknownForm(served.Kind)
		}
		builder.Add(decoded.Object, decoded.Provenance)
		return nil
	})
}
