package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	// gather lets the changes that belong together arrive, since each kind has a watch of its own.
	gather = 250 * time.Millisecond
	// A routine judgement takes in the passing of time and the changes that gave no signal. It comes after a rest of
	// routineRest times what the last one took, within these bounds.
	routineRest             = 20
	leastRest, longestRest  = 2 * time.Second, 20 * time.Second
	longestRestAfterASignal = time.Second
)

// Watch judges the cluster until ctx ends. It fails only if the saved history is another cluster's.
func (m *Monitor) Watch(ctx context.Context, cluster *live.Cluster, q rule.Question) error {
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	m.binding = binding{cluster: cluster, refuse: refuse}
	source := watch.Start(ctx, cluster, q.Scope.Namespaces())
	fixes := &ration{}
	q.Memory = &placement.Memory{}
	for signalled := false; ctx.Err() == nil; {
		report, cost := m.judge(ctx, source, q, fixes, signalled)
		signalled = false
		ended := time.Now()
		next := ended.Add(min(max(routineRest*cost, leastRest), longestRest))
		if report != nil {
			for _, w := range report.Waiting {
				next = kube.Oldest(next, w.Until)
			}
		}
		if fixes.behind {
			next = kube.Oldest(next, ended)
		}
		select {
		case <-ctx.Done():
		case <-source.Changes():
			signalled = true
		case <-time.After(time.Until(next)):
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(gather, min(2*cost, longestRestAfterASignal)-time.Since(ended))):
		}
		select {
		case <-source.Changes():
			signalled = true
		default:
		}
	}
	if other := (&history.OtherClusterError{}); errors.As(context.Cause(ctx), &other) {
		return other
	}
	return nil
}

// binding keeps a saved history to one cluster.
type binding struct {
	cluster *live.Cluster
	// refuse ends the watching.
	refuse context.CancelCauseFunc
	// checked is false at the start and after an outage, when another cluster may answer at the same address.
	checked bool
}

// bind is true if what is seen of the cluster may go into the history.
func (m *Monitor) bind(ctx context.Context, namespaces []string) bool {
	if m.binding.checked || !m.store.Saves() {
		return true
	}
	identity, err := m.binding.cluster.Identify(ctx, namespaces)
	if err != nil {
		m.stall("cannot tell which cluster this is: " + live.Failure(err))
		return false
	}
	err = m.store.Bind(history.Cluster{Context: m.Status().Context, Server: identity.Server, Namespaces: identity.Namespaces, RootCA: identity.RootCA})
	if err != nil {
		m.binding.refuse(err)
	}
	m.binding.checked = err == nil
	return m.binding.checked
}

// judge makes and shows one report, and returns it with what it cost, waits for the server aside. The report is nil if there could be none.
func (m *Monitor) judge(ctx context.Context, source *watch.Source, q rule.Question, fixes *ration, signalled bool) (report *finding.Report, cost time.Duration) {
	defer func() {
		if failure := recover(); failure != nil {
			report, cost = nil, longestRest
			m.stall(fmt.Sprint(diagnose.InternalError, failure))
		}
	}()
	options := diagnose.Options{LimitSearch: fixes.fixes, Watching: true}
	view, err := source.Load(ctx, m.store.Events(), func(s *snapshot.Snapshot) []snapshot.Need {
		began := time.Now()
		defer func() { cost += time.Since(began) }()
		return options.Needs(ctx, s, q)
	})
	if err != nil {
		return nil, cost
	} else if view.Snapshot == nil {
		m.binding.checked = false
		m.stall(cannotRead(view.Stale))
		return nil, cost
	} else if !m.bind(ctx, q.Scope.Namespaces()) {
		return nil, cost
	}
	began := time.Now()
	fixes.begin(func() bool { return signalled || len(source.Changes()) > 0 })
	report, err = options.Run(ctx, view.Snapshot, q)
	if ctx.Err() != nil {
		return nil, cost
	} else if err != nil {
		m.stall(err.Error())
		return nil, cost
	}
	for _, u := range report.Unchecked {
		if u.Why == diagnose.NoSuchNamespace {
			view.Stale = append(view.Stale, u)
		}
	}
	m.holdUnseen(report, view.Blind)
	source.Concern(report.Findings)
	if len(view.PodsOn("")) == 0 && len(report.Findings) == 0 {
		q.Memory.Forget()
	}
	m.show(report, view, cost+time.Since(began))
	return report, cost + time.Since(began)
}

// stall keeps the last report, and says why there is no newer one.
func (m *Monitor) stall(why string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	before := m.status
	m.setStale(phrase.OneLine(redact.Text(why)))
	m.announce(before, nil)
}

func cannotRead(stale []finding.Unchecked) string {
	if len(stale) == 0 {
		return ""
	}
	var what []string
	for _, u := range stale {
		what = append(what, u.What)
	}
	return redact.Text(fmt.Sprintf("cannot read %s: %s", phrase.List(what, 3), stale[0].Why))
}

// holdUnseen keeps the findings of the namespaces that cannot be read as they were, since nothing shows that they are over.
func (m *Monitor) holdUnseen(report *finding.Report, blind []string) {
	if len(blind) == 0 {
		return
	}
	unseen := func(f finding.Finding) bool {
		return !slices.ContainsFunc(f.Affected, func(ref finding.Ref) bool { return !slices.Contains(blind, ref.Namespace) })
	}
	report.Findings = slices.DeleteFunc(report.Findings, unseen)
	var held []finding.Finding
	for id, s := range m.open {
		touched := slices.ContainsFunc(s.Finding.Affected, func(ref finding.Ref) bool { return slices.Contains(blind, ref.Namespace) })
		if touched && !slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.ID == id }) {
			held = append(held, s.Finding)
		}
	}
	slices.SortFunc(held, func(a, b finding.Finding) int { return strings.Compare(a.ID, b.ID) })
	report.Findings = append(report.Findings, held...)
}
