package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/live"
)

// recovery is how long a diagnosis waits for a broken feed. After a restart of the API server the feeds come back one by one,
// and findings would come and go with them.
const recovery = 30 * time.Second

const stillReading = "still being read"

func (s *Source) view(remembered []*corev1.Event) (view View) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, namespace := range s.namespaces {
		pods := snapshot.List(snapshot.Pods, namespace)
		if why := cmp.Or(s.feeds[pods].failure(), s.silent[namespace]); why != "" {
			view.Blind = append(view.Blind, namespace)
			view.Stale = append(view.Stale, finding.Unchecked{What: pods.String(), Why: why})
		}
	}
	if len(view.Blind) == len(s.namespaces) {
		s.blind = time.Now()
		return view
	}
	builder, recovering := snapshot.NewBuilder(), false
	builder.TakenAt(time.Now().Truncate(time.Second))
	lists := slices.SortedFunc(maps.Keys(s.feeds), func(a, b snapshot.Need) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace))
	})
	for _, list := range lists {
		f, wide := s.feeds[list], s.feeds[snapshot.List(list.Kind, "")]
		if wide != nil && wide != f && wide.failure() == "" {
			continue
		}
		why := f.failure()
		builder.Attempted(list, why)
		switch {
		case why == "":
			builder.Stock(list.Kind, f.objects)
			builder.Cover(list.Kind, list.Namespace, snapshot.Complete)
		case !f.forbidden():
			builder.Damaged(list.String(), why)
			view.Stale = append(view.Stale, finding.Unchecked{What: list.String(), Why: why})
			recovering = recovering || time.Since(kube.Newest(f.broke, s.blind)) < recovery
			s.failNarrower(builder, list, why)
		}
	}
	if recovering {
		return view
	}
	for need, p := range s.pieces {
		p.addTo(builder, need)
	}
	snapshot.Recall(builder, remembered)
	view.Snapshot = builder.Build()
	return view
}

// failNarrower gives the failure of a list of the whole cluster to the lists of single namespaces that count on it.
func (s *Source) failNarrower(builder *snapshot.Builder, wide snapshot.Need, why string) {
	for need := range s.asked {
		if wide.Namespace == "" && need.Kind == wide.Kind && need.Name == "" && s.feeds[need] == nil {
			builder.Attempted(need, why)
		}
	}
}

const (
	pingEvery   = 3 * time.Second
	pingTimeout = 10 * time.Second
)

// ping finds out what an open watch does not tell: that the server hangs, or that the right to watch is gone.
func (s *Source) ping(namespace string) {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(pingEvery):
		}
		ctx, cancel := context.WithTimeout(s.ctx, pingTimeout)
		err := s.cluster.Ping(ctx, namespace)
		cancel()
		// A busy server that turns a list away still feeds its watches.
		if apierrors.IsTooManyRequests(err) {
			continue
		}
		s.mutex.Lock()
		if why := live.Failure(err); why != s.silent[namespace] {
			s.silent[namespace] = why
			s.signal()
			if err == nil {
				s.retryFeeds()
			}
		}
		s.mutex.Unlock()
	}
}

// retryFeeds cuts short the wait of the feeds that have failed, since a server and rights come back for all at once.
func (s *Source) retryFeeds() {
	for _, f := range s.feeds {
		select {
		case f.retry <- struct{}{}:
		default:
		}
	}
}
