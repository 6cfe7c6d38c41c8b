package monitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/source/watch"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

const (
	// debounce lets changes that belong together arrive, because each kind has its own watch.
	debounce = 250 * time.Millisecond
	// A periodic diagnosis picks up the passing of time and the changes that gave no signal.
	// It comes after idleFactor times what the last one took, but between minIdle and maxIdle.
	idleFactor = 20
	minIdle    = 2 * time.Second
	maxIdle    = 20 * time.Second
	// maxCooldown limits the pause after a slow diagnosis when a change is waiting.
	maxCooldown = time.Second
)

// watcher is one run of Watch.
type watcher struct {
	*Monitor
	cluster  *live.Cluster
	source   *watch.Source
	question rule.Question
	fixes    fixCache
	// signalled is true if a change in the cluster has brought on this diagnosis.
	signalled bool
	// identified is false at the start and after an outage, when another cluster may answer at the same address.
	identified bool
	// stop ends the run with an error.
	stop context.CancelCauseFunc
}

// Watch diagnoses the cluster until ctx ends. It fails only if the saved history belongs to another cluster.
func (m *Monitor) Watch(ctx context.Context, cluster *live.Cluster, q rule.Question) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	q.Memory = &placement.PodCache{}
	w := &watcher{Monitor: m, cluster: cluster, source: watch.Start(ctx, cluster, q.Scope.Namespaces()), question: q, stop: stop}
	for ctx.Err() == nil {
		report, cost := w.diagnose(ctx)
		w.signalled = w.sleep(ctx, report, cost)
	}
	if other, ok := errors.AsType[*history.OtherClusterError](context.Cause(ctx)); ok {
		return other
	}
	return nil
}

// sleep waits until the next diagnosis is due, and reports whether the cluster has signalled a change. The report may be nil.
func (w *watcher) sleep(ctx context.Context, report *finding.Report, cost time.Duration) (signalled bool) {
	began := time.Now()
	next := began.Add(min(max(idleFactor*cost, minIdle), maxIdle))
	if report != nil {
		for _, waiting := range report.Waiting {
			next = kube.Oldest(next, waiting.Until)
		}
	}
	if w.fixes.behind {
		next = kube.Oldest(next, began)
	}
	select {
	case <-ctx.Done():
	case <-w.source.Changes():
		signalled = true
	case <-time.After(time.Until(next)):
	}

	cooldown := min(2*cost, maxCooldown) - time.Since(began)
	select {
	case <-ctx.Done():
	case <-time.After(max(debounce, cooldown)):
	}
	// The coming diagnosis covers the changes that have arrived meanwhile.
	select {
	case <-w.source.Changes():
		return true
	default:
		return signalled
	}
}

// diagnose makes and shows one report. The report is nil if there could be none. The cost leaves out waiting for the server.
func (w *watcher) diagnose(ctx context.Context) (report *finding.Report, cost time.Duration) {
	defer func() {
		if failure := recover(); failure != nil {
			report, cost = nil, maxIdle
			w.markStale(fmt.Sprint(diagnose.InternalError, failure))
		}
	}()
	options := diagnose.Options{LimitSearch: w.fixes.fixes, Watching: true}
	view, err := w.source.Load(ctx, w.store.Events(), func(s *snapshot.Snapshot) []snapshot.Need {
		began := time.Now()
		defer func() { cost += time.Since(began) }()
		return options.Needs(ctx, s, w.question)
	})
	if err != nil {
		return nil, cost
	}
	if view.Snapshot == nil {
		w.identified = false
		w.markStale(cannotRead(view.Stale))
		return nil, cost
	}
	if !w.bindHistory(ctx) {
		return nil, cost
	}

	began := time.Now()
	w.fixes.begin(func() bool { return w.signalled || len(w.source.Changes()) > 0 })
	report, err = options.Run(ctx, view.Snapshot, w.question)
	if ctx.Err() != nil {
		return nil, cost
	}
	if err != nil {
		w.markStale(err.Error())
		return nil, cost
	}
	for _, entry := range report.Unchecked {
		if entry.Why == diagnose.NoSuchNamespace {
			view.Stale = append(view.Stale, entry)
		}
	}
	w.keepFindingsIn(view.Blind, report)
	w.source.Concern(report.Findings)
	if unscheduled := view.PodsOn(""); len(unscheduled) == 0 && len(report.Findings) == 0 {
		w.question.Memory.Forget()
	}
	w.show(report, view, cost+time.Since(began))
	return report, cost + time.Since(began)
}

// bindHistory keeps a saved history to one cluster. It reports whether what is seen of this cluster may go into the history.
func (w *watcher) bindHistory(ctx context.Context) bool {
	if w.identified || !w.store.Saves() {
		return true
	}
	identity, err := w.cluster.Identify(ctx, w.question.Scope.Namespaces())
	if err != nil {
		w.markStale("cannot tell which cluster this is: " + live.Failure(err))
		return false
	}
	cluster := history.Cluster{Context: w.Status().Context, Server: identity.Server, Namespaces: identity.Namespaces, RootCA: identity.RootCA}
	if err := w.store.Bind(cluster); err != nil {
		w.stop(err)
		return false
	}
	w.identified = true
	return true
}

// markStale keeps the last report, and says why there is no newer one.
func (m *Monitor) markStale(why string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	before := m.status
	m.setStale(phrase.OneLine(redact.Text(why)))
	m.publishIfChanged(before, nil)
}

// keepFindingsIn keeps the findings in namespaces that cannot be read as they were, because nothing shows that they are over.
func (m *Monitor) keepFindingsIn(unreadable []string, report *finding.Report) {
	if len(unreadable) == 0 {
		return
	}
	isUnreadable := func(ref finding.Ref) bool { return slices.Contains(unreadable, ref.Namespace) }
	isReadable := func(ref finding.Ref) bool { return !isUnreadable(ref) }
	report.Findings = slices.DeleteFunc(report.Findings, func(f finding.Finding) bool { return !slices.ContainsFunc(f.Affected, isReadable) })
	for _, id := range slices.Sorted(maps.Keys(m.open)) {
		last := m.open[id].Finding
		reported := slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.ID == id })
		if !reported && slices.ContainsFunc(last.Affected, isUnreadable) {
			report.Findings = append(report.Findings, last)
		}
	}
}
