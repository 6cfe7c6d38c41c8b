package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

func newMonitor() *Monitor { return New(Live, "", nil, history.InMemory(history.DefaultRetention)) }

func TestNoSecretIsStoredOrShown(t *testing.T) {
	const dump = `
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, creationTimestamp: "2026-01-01T10:00:00Z"},
 spec: {nodeName: a, containers: [{name: app, command: [$(PROGRAM)], env: [{name: DB_PASSWORD, value: canary-literal}]}]},
 status: {phase: Running, containerStatuses: [{name: app, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}}]}}
---
{apiVersion: v1, kind: Event, metadata: {name: a, namespace: shop}, involvedObject: {kind: Pod, namespace: shop, name: web}, type: Warning, reason: Unhealthy,
 lastTimestamp: "2026-01-01T10:01:00Z", message: "Readiness probe failed: cannot log in with canary-literal to postgres://app:canary-url@db/shop \e[31m"}
---
{apiVersion: v1, kind: Event, metadata: {name: b, namespace: shop}, involvedObject: {kind: Pod, namespace: shop, name: web}, type: Warning, reason: Failed,
 lastTimestamp: "2026-01-01T10:01:00Z", message: 'Error: exec: "canary-program": executable file not found in $PATH'}`
	builder, documents := snapshot.NewBuilder(), strings.Split(dump, "---")
	for i, object := range []kube.Object{&corev1.Pod{}, &corev1.Event{}, &corev1.Event{}} {
		if err := yaml.UnmarshalStrict([]byte(documents[i]), object); err != nil {
			t.Fatal(err)
		}
		builder.Add(object, snapshot.Provenance{})
	}
	s := builder.Build()
	report, err := diagnose.Run(t.Context(), s, rule.Question{Thresholds: rule.DefaultThresholds()})
	if err != nil {
		t.Fatal(err)
	}
	m := newMonitor()
	m.Show(report, s)
	record, _ := m.Record(report.Findings[0].ID)
	for _, kept := range []string{fmt.Sprint(record.Timeline), fmt.Sprint(m.store.Events())} {
		if !strings.Contains(kept, "cannot log in") || strings.Contains(kept, "canary") || strings.Contains(kept, "\x1b") {
			t.Errorf("it keeps %q", kept)
		}
	}
}

func TestAFindingThatKeepsComingBackHasOneBoundedTimeline(t *testing.T) {
	m, began := newMonitor(), now()
	slow, cancel := m.Subscribe()
	defer cancel()
	for i := range 301 {
		report := &finding.Report{Now: began.Add(time.Duration(i) * time.Second), Unchecked: []finding.Unchecked{{What: "events", Why: "forbidden"}}}
		if i%2 == 0 {
			report.Findings = []finding.Finding{{ID: "a1"}}
		}
		m.Show(report, nil)
	}
	r, _ := m.Record("a1")
	if len(r.Timeline) != maxMoments || !r.Timeline[0].Time.Equal(began) || !r.Opened.Equal(began.Add(300*time.Second)) || !r.Closed.IsZero() {
		t.Errorf("got %+v", r)
	}
	if closing := r.Timeline[maxMoments-2]; closing.Text != "It is no longer seen. Not checked: events." {
		t.Errorf("it should not be called fixed: %+v", closing)
	}
	updates := 0
	for range slow {
		updates++
	}
	if updates != backlog {
		t.Errorf("a subscriber that does not read got %d updates", updates)
	}
}

func TestAHistoryThatCannotBeSavedIsReported(t *testing.T) {
	store, err := history.Open(t.TempDir(), history.DefaultRetention)
	if err != nil {
		t.Fatal(err)
	}
	m := New(Live, "", nil, store)
	_ = store.Close()
	m.Show(&finding.Report{Findings: []finding.Finding{{ID: "a1"}}}, nil)
	if m.Status().HistoryError == "" || len(m.Report().Findings) != 1 {
		t.Errorf("got %+v", m.Status())
	}
}

func TestFixesAreKeptOnlyForTheProblemThatTheyWereFoundFor(t *testing.T) {
	r, f := &fixCache{}, &finding.Finding{ID: "a1", Pods: []string{"shop/web-1"}}
	search := func() []finding.Fix {
		return []finding.Fix{{Summary: "fix " + f.Pods[0], Verified: true, Simulated: "scheduling"}}
	}
	withNoTime := func() []finding.Fix {
		r.begin(func() bool { return true })
		r.due, r.spent = nil, time.Hour
		return r.fixes(f, search)
	}
	r.begin(func() bool { return true })
	r.fixes(f, search)
	if got := withNoTime(); len(got) != 1 || !got[0].Verified {
		t.Errorf("it should keep its fix: %+v", got)
	}
	r.searches[f.ID].at = time.Now().Add(-2 * maxVerifiedAge)
	if got := withNoTime(); len(got) != 1 || got[0].Verified || got[0].Simulated != "" {
		t.Errorf("an old simulation proves nothing: %+v", got)
	}
	f.Pods = []string{"shop/web-2"}
	if got := withNoTime(); len(got) != 0 || !r.behind {
		t.Errorf("it should wait for its turn: %+v", got)
	}
}

func TestAFindingOutsideANarrowerScopeIsNotCalledFixed(t *testing.T) {
	store := history.InMemory(history.DefaultRetention)
	in := func(namespace string) finding.Finding {
		return finding.Finding{ID: namespace, Affected: []finding.Ref{{Kind: "Deployment", Namespace: namespace, Name: "web"}}}
	}
	New(Live, "", nil, store).Show(&finding.Report{Findings: []finding.Finding{in("shop"), in("bank")}}, nil)
	m := New(Live, "", []string{"shop"}, store)
	m.Show(&finding.Report{}, nil)
	for id, want := range map[string]string{"shop": "It is no longer stuck.", "bank": "It is no longer watched, and may still be stuck."} {
		if r, _ := m.Record(id); r.Timeline[len(r.Timeline)-1].Text != want {
			t.Errorf("%s: %+v", id, r.Timeline)
		}
	}
}
