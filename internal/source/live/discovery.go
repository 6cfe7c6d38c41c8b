package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// errUndiscovered is a custom type whose API did not say how to ask for it.
var errUndiscovered = errors.New("its API does not answer")

// types remembers what each group and version serves.
type types struct {
	mutex  sync.Mutex
	served map[string]func() ([]metav1.APIResource, error)
}

func (c *Cluster) resourcesOf(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	c.types.mutex.Lock()
	if c.types.served == nil {
		c.types.served = map[string]func() ([]metav1.APIResource, error){}
	}
	served := c.types.served[version.String()]
	if served == nil {
		served = sync.OnceValues(func() ([]metav1.APIResource, error) {
			var list metav1.APIResourceList
			err := c.client.Get().AbsPath(prefix(version.Group, version.Version)).
				SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(1).Do(ctx).Into(&list)
			return list.APIResources, err
		})
		c.types.served[version.String()] = served
	}
	c.types.mutex.Unlock()
	return served()
}

// servedResource is a resource in one version of its API.
type servedResource struct {
	metav1.APIResource
	version schema.GroupVersion
}

// findServed returns the first resource of an API version that matches. An API that does not exist has none.
func (c *Cluster) findServed(ctx context.Context, version schema.GroupVersion, matches func(metav1.APIResource) bool) (servedResource, bool, error) {
	resources, err := c.resourcesOf(ctx, version)
	if err != nil && !apierrors.IsNotFound(err) {
		return servedResource{}, false, undiscovered(err)
	}
	i := slices.IndexFunc(resources, matches)
	if i < 0 {
		return servedResource{}, false, nil
	}
	return servedResource{resources[i], version}, true, nil
}

// findPlural returns a resource in the first of the versions that serves it.
func (c *Cluster) findPlural(ctx context.Context, group string, versions []string, plural string) (servedResource, bool, error) {
	hasPlural := func(r metav1.APIResource) bool { return r.Name == plural }
	for _, version := range versions {
		served, found, err := c.findServed(ctx, schema.GroupVersion{Group: group, Version: version}, hasPlural)
		if found || err != nil {
			return served, found, err
		}
	}
	return servedResource{}, false, nil
}

// findCRD returns the resource that a CustomResourceDefinition, named PLURAL.GROUP, defines.
func (c *Cluster) findCRD(ctx context.Context, crd string) (servedResource, bool, error) {
	plural, name, _ := strings.Cut(crd, ".")
	var group metav1.APIGroup
	err := c.client.Get().AbsPath("/apis", name).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(1).Do(ctx).Into(&group)
	if err != nil && !apierrors.IsNotFound(err) {
		return servedResource{}, false, undiscovered(err)
	}
	// The server lists the preferred version first.
	var versions []string
	for _, served := range group.Versions {
		versions = append(versions, served.Version)
	}
	return c.findPlural(ctx, name, versions, plural)
}

func undiscovered(err error) error { return fmt.Errorf("%w: %s", errUndiscovered, explain(err)) }

// Resolve gives the targets of custom types their kind and version, whichever of kubectl's names for the type was used.
func (c *Cluster) Resolve(ctx context.Context, targets []scope.Target) ([]scope.Target, error) {
	discover := sync.OnceValues(func() (apis, error) { return c.discoverAll(ctx) })
	resolved := slices.Clone(targets)
	for i, t := range resolved {
		if t.Kind() != snapshot.Custom {
			continue
		}
		all, err := discover()
		if err != nil {
			return nil, err
		}
		resolved[i].APIVersion, resolved[i].Type, err = all.find(t.Type)
		if err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

// apis is all that a cluster serves.
type apis struct {
	lists []*metav1.APIResourceList
	// silent are the versions that did not answer. One dead aggregated API does not keep the others from being listed.
	silent []string
}

func (c *Cluster) discoverAll(ctx context.Context) (apis, error) {
	if err := c.LogIn(ctx); err != nil {
		return apis{}, err
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return apis{}, err
	}
	lists, err := client.ServerPreferredResourcesWithContext(ctx)
	if len(lists) == 0 && err != nil {
		return apis{}, fmt.Errorf("cannot use the cluster at %s: %s", c.config.Host, explain(err))
	}
	all := apis{lists: lists}
	failed, _ := discovery.GroupDiscoveryFailedErrorGroups(err)
	for version := range failed {
		all.silent = append(all.silent, version.String())
	}
	slices.Sort(all.silent)
	return all, nil
}

func (a apis) find(word string) (apiVersion, kind string, _ error) {
	name, group, _ := strings.Cut(strings.ToLower(word), ".")
	for _, list := range a.lists {
		for _, r := range list.APIResources {
			called := name == r.Name || name == strings.ToLower(r.Kind) || slices.Contains(r.ShortNames, name)
			if called && strings.HasPrefix(list.GroupVersion, group) {
				return list.GroupVersion, r.Kind, nil
			}
		}
	}
	if len(a.silent) > 0 {
		return "", "", fmt.Errorf("the cluster has no type called %q, unless in an API that does not answer: %s", word, strings.Join(a.silent, ", "))
	}
	return "", "", fmt.Errorf("the cluster has no type called %q", word)
}
