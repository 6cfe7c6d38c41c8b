package diagnose

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/source/saved"
	"github.com/whystuck/whystuck/internal/source/watch"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// jammed is a rule for a made-up kind. It reads a condition, and a field of the status that only this kind has.
var jammed = rule.Rule[*kube.Custom]{
	Name:    "jammed widget",
	Applies: func(widget *kube.Custom) bool { return widget.Status.Conditions.Get("Ready").Reason == "Jammed" },
	Diagnose: func(p *rule.Pass, widget *kube.Custom) *rule.Verdict {
		var status struct {
			Gear int `json:"gear"`
		}
		if widget.Status.Decode(&status) != nil {
			return nil
		}
		ready := widget.Status.Conditions.Get("Ready")
		v := p.Verdict(cause.Unexplained, ready.LastTransitionTime.Time)
		v.SetSummary("gear %d is jammed: %s", status.Gear, ready.Message)
		return v
	},
}

func widget(name, ready, reason string) string {
	return fmt.Sprintf(`{"apiVersion": "example.test/v1", "kind": "Widget",
		"metadata": {"namespace": "shop", "name": %q, "uid": %[1]q, "creationTimestamp": "2026-01-01T09:00:00Z"},
		"spec": {"setting": "canary-1"},
		"status": {"gear": 3, "adminPassword": "canary-2", "conditions": [{"type": "Ready", "status": %q, "reason": %q,
			"message": "cannot reach postgres://app:canary-3@db", "lastTransitionTime": "2026-01-01T09:05:00Z"}]}}`, name, ready, reason)
}

var (
	jammedWidget  = widget("a", "False", "Jammed")
	healthyWidget = widget("b", "True", "Turning")
)

func read(t *testing.T, input string) *snapshot.Snapshot {
	t.Helper()
	s, err := files.Load(t.Context(), []string{files.Stdin}, files.Options{Stdin: strings.NewReader(input)})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func question(t *testing.T, targets string) rule.Question {
	t.Helper()
	parsed, err := scope.ParseTargets(strings.Fields(targets))
	if err != nil {
		t.Fatal(err)
	}
	return rule.Question{Scope: scope.Scope{Targets: parsed}, Thresholds: rule.DefaultThresholds()}
}

// outcome sums a report up: its findings, and if it is inconclusive, what it has not checked other than what the input lacks.
func outcome(t *testing.T, s *snapshot.Snapshot, q rule.Question) string {
	t.Helper()
	report, err := Run(t.Context(), s, q)
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, f := range report.Findings {
		parts = append(parts, f.Subject.String()+": "+f.Summary)
	}
	for _, u := range report.Unchecked {
		if report.Inconclusive && u.Why != finding.NotInInput {
			parts = append(parts, u.What+": "+u.Why)
		}
	}
	return strings.Join(parts, "; ")
}

const jammedFinding = "Widget shop/a: Gear 3 is jammed: cannot reach postgres://app:" + redact.Mask + "@db."

func TestOneLineRegistersAKind(t *testing.T) {
	const failing = "Widget shop/a: its condition Ready is False, and "
	if got := outcome(t, read(t, jammedWidget), question(t, "")); got != failing+finding.KindNotChecked {
		t.Errorf("without a rule: %s", got)
	}
	noClass := rule.Rule[*networkingv1.Ingress]{
		Name:    "no class",
		Applies: func(ingress *networkingv1.Ingress) bool { return ingress.Spec.IngressClassName == nil },
		Diagnose: func(p *rule.Pass, ingress *networkingv1.Ingress) *rule.Verdict {
			v := p.Verdict(cause.Unexplained, ingress.CreationTimestamp.Time)
			v.SetSummary("it has no class")
			return v
		},
	}
	extendRegistry(t, custom("widgets.example.test", "Widget", jammed), kind(noClass))
	const ingress = `{"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"namespace": "shop", "name": "web", "uid": "u"}}`
	for name, c := range map[string]struct{ input, targets, want string }{
		"a dump":                     {jammedWidget + healthyWidget, "", jammedFinding},
		"by name":                    {jammedWidget + healthyWidget, "widget/a", jammedFinding},
		"a healthy one":              {healthyWidget, "", ""},
		"a healthy one by name":      {jammedWidget + healthyWidget, "widgets.example.test/b", ""},
		"a fault that no rule knows": {widget("a", "False", "Rusty"), "", failing + notExplained},
		"the same kind, other group": {strings.Replace(jammedWidget, "example.test", "other.test", 1), "", failing + finding.KindNotChecked},
		"a row, which has no status": {"$ kubectl -n shop get widgets\nNAME   READY   AGE\na      False   3h\n", "",
			"widgets shop/a: its condition Ready is False, and " + finding.KindNotChecked},
		"a built-in kind":             {ingress, "", "Ingress shop/web: It has no class."},
		"a built-in kind, short name": {ingress + jammedWidget, "ing/web", "Ingress shop/web: It has no class."},
	} {
		if got := outcome(t, read(t, c.input), question(t, c.targets)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	needs := Lacking(t.Context(), snapshot.NewBuilder().Build(), question(t, ""))
	if !slices.Contains(needs, snapshot.List(snapshot.Ingresses, "").IfAvailable()) || !slices.Contains(Reads(), snapshot.Ingresses) {
		t.Errorf("Ingresses are not read: %v", needs)
	}
	if !slices.Contains(CRDs(), "widgets.example.test") {
		t.Errorf("the role would have only %v", CRDs())
	}
}

// widgetCluster serves no pods, and of all other kinds only widgets.
func widgetCluster(t *testing.T) *live.Cluster {
	answers := map[string]string{
		"/api/v1/pods":                  `{"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "1"}}`,
		"/apis/example.test":            `{"apiVersion": "v1", "kind": "APIGroup", "versions": [{"version": "v1"}]}`,
		"/apis/example.test/v1":         `{"apiVersion": "v1", "kind": "APIResourceList", "resources": [{"name": "widgets", "kind": "Widget", "namespaced": true}]}`,
		"/apis/example.test/v1/widgets": `{"items": [` + jammedWidget + "," + healthyWidget + `]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			<-r.Context().Done()
			return
		}
		answer, found := answers[r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
			answer = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}`
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	cluster, err := live.Connect(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestEverySourceReadsARegisteredKind(t *testing.T) {
	extendRegistry(t, custom("widgets.example.test", "Widget", jammed), custom("gadgets.uninstalled.test", "Gadget", jammed))
	cluster, q := widgetCluster(t), question(t, "")
	needs := func(s *snapshot.Snapshot) []snapshot.Need { return Options{}.Needs(t.Context(), s, q) }

	fetched, err := cluster.Load(t.Context(), func(s *snapshot.Snapshot) []snapshot.Need { return Lacking(t.Context(), s, q) })
	if err != nil {
		t.Fatal(err)
	}
	view, err := watch.Start(t.Context(), cluster, []string{""}).Load(t.Context(), nil, needs)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := saved.Write(t.Context(), &file, fetched, snapshot.Scope{}, "test"); err != nil {
		t.Fatal(err)
	}
	for name, s := range map[string]*snapshot.Snapshot{"live": fetched, "watch": view.Snapshot, "saved": read(t, file.String())} {
		if got := outcome(t, s, q); got != jammedFinding {
			t.Errorf("%s: got %q", name, got)
		}
	}
	unpacked, err := gzip.NewReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := io.ReadAll(unpacked); bytes.Contains(text, []byte("canary")) {
		t.Errorf("the file has a secret:\n%s", text)
	}
}

func TestCustomEntriesAreNotForTypedKinds(t *testing.T) {
	for _, crd := range CRDs() {
		if snapshot.ResourceCalled(crd) != nil || snapshot.AddOnCalled(crd) != nil {
			t.Errorf("%s has a Go type: register its rules with kind", crd)
		}
	}
}
