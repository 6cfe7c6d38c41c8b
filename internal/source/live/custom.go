package live

import (
	"context"
	"encoding/json"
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
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/dump"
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
			err := c.client.Get().AbsPath(prefix(version.Group, version.Version)).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(1).Do(ctx).Into(&list)
			return list.APIResources, err
		})
		c.types.served[version.String()] = served
	}
	c.types.mutex.Unlock()
	return served()
}

// custom reads one object of any type. It keeps the metadata, to follow its owners, and whether its status says that it is well.
func (c *Cluster) custom(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	version, err := schema.ParseGroupVersion(need.APIVersion)
	if err != nil || version.Version == "" || len(rest.IsValidPathSegmentName(need.Name)) > 0 {
		return nil
	}
	resources, err := c.resourcesOf(ctx, version)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %s", errUndiscovered, explain(err))
	}
	i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Kind == need.Type && !strings.Contains(r.Name, "/") })
	if i < 0 || (resources[i].Namespaced && need.Namespace == "") {
		return nil
	}
	namespace := need.Namespace
	if !resources[i].Namespaced {
		namespace = ""
	}
	result := do(ctx, c.get(version.Group, version.Version, namespace, resources[i].Name, runtime.ContentTypeJSON).Name(need.Name))
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	body, _ := result.Raw()
	object := &metav1.PartialObjectMetadata{}
	if err := json.Unmarshal(body, object); err != nil {
		return err
	}
	builder.Add(object, snapshot.Provenance{})
	builder.Unsupported(snapshot.Unsupported{Ref: snapshot.RefOf(object), Health: dump.HealthIn(body, need.Type)})
	return nil
}

// Resolve gives the targets of custom types their kind and version, whichever of kubectl's names for the type was used.
func (c *Cluster) Resolve(ctx context.Context, targets []scope.Target) ([]scope.Target, error) {
	var silent []string
	served := sync.OnceValues(func() ([]*metav1.APIResourceList, error) {
		if err := c.LogIn(ctx); err != nil {
			return nil, err
		}
		client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
		if err != nil {
			return nil, err
		}
		lists, err := client.ServerPreferredResourcesWithContext(ctx)
		// One dead aggregated API does not keep the others from being listed.
		if len(lists) == 0 && err != nil {
			return nil, fmt.Errorf("cannot use the cluster at %s: %s", c.config.Host, explain(err))
		}
		failed, _ := discovery.GroupDiscoveryFailedErrorGroups(err)
		for version := range failed {
			silent = append(silent, version.String())
		}
		slices.Sort(silent)
		return lists, nil
	})
	resolved := slices.Clone(targets)
	for i, t := range resolved {
		if snapshot.ResourceCalled(t.Type) != nil {
			continue
		}
		lists, err := served()
		if err != nil {
			return nil, err
		}
		if resolved[i].APIVersion, resolved[i].Type = find(lists, t.Type); resolved[i].Type == "" && len(silent) > 0 {
			return nil, fmt.Errorf("the cluster has no type called %q, unless in an API that does not answer: %s", t.Type, strings.Join(silent, ", "))
		} else if resolved[i].Type == "" {
			return nil, fmt.Errorf("the cluster has no type called %q", t.Type)
		}
	}
	return resolved, nil
}

func find(lists []*metav1.APIResourceList, word string) (apiVersion, kind string) {
	name, group, _ := strings.Cut(strings.ToLower(word), ".")
	for _, list := range lists {
		for _, r := range list.APIResources {
			called := name == r.Name || name == strings.ToLower(r.Kind) || slices.Contains(r.ShortNames, name)
			if called && strings.HasPrefix(list.GroupVersion, group) {
				return list.GroupVersion, r.Kind
			}
		}
	}
	return "", ""
}
