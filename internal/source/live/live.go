// Package live reads evidence from an API server. It fetches what the rules ask
// for, round by round, and makes no request but GET and, for a check, dry runs.
package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Cluster is a connection to one API server.
type Cluster struct {
	// Progress, if set, is told what is being read. It is told "" when a credential plugin may need the terminal.
	Progress func(what string)
	// Saving is true if what is loaded will be saved to a file.
	Saving bool

	config *rest.Config
	client *rest.RESTClient
	http   *http.Client
	// login is nil unless a credential plugin is used.
	login *login
	types types
	logs  atomic.Int32
}

// defaultTimeout bounds a request when the user has set no --request-timeout. Every list is paged, so none should take long.
const defaultTimeout = time.Minute

// Connect prepares a connection. It makes no request.
func Connect(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// The server's own priority and fairness does the throttling.
	config.QPS = -1
	config.Burst = 0
	config.RateLimiter = nil
	config.WarningHandler = rest.NoWarnings{}
	config.NegotiatedSerializer = codecs().WithoutConversion()
	if config.Timeout == 0 {
		config.Timeout = defaultTimeout
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	login, err := newLogin(config, httpClient.Transport)
	if err != nil {
		return nil, err
	} else if login != nil {
		httpClient.Transport = login
	}
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Cluster{config: config, client: client, http: httpClient, login: login}, nil
}

// parallel is how many requests run at once.
const parallel = 12

// Load fetches what lacking asks for until it asks for nothing more. A read that
// fails is recorded in the snapshot. Load itself fails only if the server cannot be used at all.
func (c *Cluster) Load(ctx context.Context, lacking func(*snapshot.Snapshot) []snapshot.Need) (*snapshot.Snapshot, error) {
	builder := snapshot.NewBuilder()
	if c.Saving {
		builder.NoteEveryValue()
	}
	builder.TakenAt(time.Now().Truncate(time.Second))
	var silence atomic.Int32
	for first := true; ; first = false {
		s := builder.Build()
		requests := plan(s, lacking(s))
		if len(requests) == 0 {
			return s, ctx.Err()
		}
		if err := c.LogIn(ctx); err != nil {
			return nil, err
		}
		errs := c.fetchAll(ctx, builder, requests, &silence)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if first && !slices.ContainsFunc(errs, answered) {
			return nil, fmt.Errorf("cannot use the cluster at %s: %s", c.config.Host, explain(errs[0]))
		}
		builder.TakenAt(time.Now().Truncate(time.Second))
	}
}

// fetchAll counts in silence the requests in a row that have timed out. Once all that
// can run at once have, it makes no more, each of which would wait as long again.
func (c *Cluster) fetchAll(ctx context.Context, builder *snapshot.Builder, requests []snapshot.Need, silence *atomic.Int32) []error {
	errs := make([]error, len(requests))
	slots := make(chan struct{}, parallel)
	var group sync.WaitGroup
	for i, need := range requests {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			if silence.Load() >= parallel {
				errs[i] = record(builder, need, declined("the server has stopped answering"))
				return
			}
			errs[i] = c.Fetch(ctx, builder, need)
			if !timedOut(errs[i]) {
				silence.Store(0)
			} else if need.Kind != snapshot.Logs {
				silence.Add(1)
			}
		})
	}
	group.Wait()
	return errs
}

// Fetch makes one request, and records in the builder how that went.
func (c *Cluster) Fetch(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	return record(builder, need, c.fetch(ctx, builder, need))
}

func record(builder *snapshot.Builder, need snapshot.Need, err error) error {
	builder.Attempted(need, explain(err))
	dispensable := need.Kind == snapshot.Logs || need.Kind.AddOn() != nil || errors.Is(err, errUndiscovered)
	if broken(err) && !dispensable {
		builder.Damaged(need.String(), explain(err))
	}
	return err
}

const (
	// few is how many single requests are cheaper than one list.
	few = 8
	// maxLogs is how many containers' logs are read in one run.
	maxLogs = 40
)

// plan turns needs into requests: many objects of a kind into a list, and lists
// in many namespaces into one of all. If the wider request fails, the needs come
// back in the next round and are made as they are.
func plan(s *snapshot.Snapshot, needs []snapshot.Need) []snapshot.Need {
	var requests []snapshot.Need
	seen := map[snapshot.Need]bool{}
	for _, need := range needs {
		need = need.Request()
		if !seen[need] {
			seen[need] = true
			requests = append(requests, need)
		}
	}
	requests = widen(s, requests, func(n snapshot.Need) snapshot.Need { return snapshot.List(n.Kind, n.Namespace) })
	return widen(s, requests, func(n snapshot.Need) snapshot.Need { return snapshot.List(n.Kind, "") })
}

func widen(s *snapshot.Snapshot, requests []snapshot.Need, wider func(snapshot.Need) snapshot.Need) (widened []snapshot.Need) {
	// A list of Secrets or ConfigMaps has no keys, and nothing lists logs.
	listable := func(n snapshot.Need) bool { return n.Kind.Resource() != nil && !n.Keys && n.Selector == "" }
	count := map[snapshot.Need]int{}
	for _, need := range requests {
		if list := wider(need); listable(need) && list == need {
			count[list] += few + 1
		} else if listable(need) {
			count[list]++
		}
	}
	planned := map[snapshot.Need]bool{}
	for _, need := range requests {
		if _, tried := s.Attempt(wider(need)); listable(need) && !tried && count[wider(need)] > few {
			need = wider(need)
		}
		if !planned[need] {
			planned[need] = true
			widened = append(widened, need)
		}
	}
	return widened
}

func (c *Cluster) report(format string, args ...any) {
	if c.Progress != nil {
		c.Progress(strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}

// Names lists the names of the objects of a kind, in a namespace if the kind has them.
func (c *Cluster) Names(ctx context.Context, kind snapshot.Kind, namespace string) (names []string, err error) {
	resource := kind.Resource()
	if !resource.Namespaced {
		namespace = ""
	}
	var list metav1.PartialObjectMetadataList
	err = c.get(resource.Group, resource.Versions[0], namespace, string(kind), acceptMetadataList).Param("limit", "2000").Do(ctx).Into(&list)
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, err
}
