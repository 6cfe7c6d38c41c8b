package watch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/live"
)

// follow starts a source on a server that answers as the function says. Where that says nothing, lists are empty and watches silent.
func follow(t *testing.T, answer func(resource string, watch bool, r *http.Request) (int, string)) *Source {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watch := r.URL.Query().Has("watch")
		code, body := http.StatusOK, ""
		if r.URL.Query().Get("limit") != "1" {
			code, body = answer(path.Base(r.URL.Path), watch, r)
		}
		if body == "" && !watch {
			body = list("v1", "Pod")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = w.Write([]byte(body))
		if watch && code == http.StatusOK {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(func() { stop(); server.Close() })
	cluster, err := live.Connect(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return Start(ctx, cluster, []string{"shop"})
}

func list(apiVersion, kind string, names ...string) string {
	for i, name := range names {
		names[i] = fmt.Sprintf(`{"metadata":{"namespace":"shop","name":%q,"resourceVersion":"1"}}`, name)
	}
	return fmt.Sprintf(`{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"1"},"items":[%s]}`, apiVersion, kind, strings.Join(names, ","))
}

func status(code int, reason string) (int, string) {
	return code, fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":"no"}`, code, reason)
}

// loadUntil loads until the view is as wanted.
func loadUntil(t *testing.T, s *Source, wanted func(View) bool, needs ...snapshot.Need) View {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		view, err := s.Load(t.Context(), nil, func(*snapshot.Snapshot) []snapshot.Need { return needs })
		if err == nil && view.Snapshot != nil && wanted(view) {
			return view
		} else if time.Now().After(deadline) {
			t.Fatalf("got %v, stale: %v", err, view.Stale)
		}
	}
}

func TestAnExpiredWatchIsFollowedByAList(t *testing.T) {
	var expired atomic.Bool
	s := follow(t, func(resource string, watch bool, _ *http.Request) (int, string) {
		switch {
		case resource != "pods":
		case watch && !expired.Swap(true):
			_, gone := status(http.StatusGone, "Expired")
			return http.StatusOK, `{"type":"ERROR","object":` + gone + "}"
		case watch:
			return http.StatusOK, `{"type":"ADDED","object":{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":"added","resourceVersion":"2"}}}`
		case expired.Load():
			return http.StatusOK, list("v1", "Pod", "missed", "kept")
		default:
			return http.StatusOK, list("v1", "Pod", "kept", "gone")
		}
		return http.StatusOK, ""
	})
	loadUntil(t, s, func(v View) bool { return fmt.Sprint(v.Pods.Names("shop"), v.Stale) == "[added kept missed] []" })
}

func TestEachRefusalAndFailureIsToldForWhatItIs(t *testing.T) {
	s := follow(t, func(resource string, watch bool, _ *http.Request) (int, string) {
		switch {
		case resource == "nodes", resource == "serviceaccounts", resource == "services" && watch:
			return status(http.StatusForbidden, "Forbidden")
		case resource == "default":
			return http.StatusOK, `{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"namespace":"shop","name":"default"}}`
		case resource == "services":
			return http.StatusOK, list("v1", "Service", "web")
		case resource == "deviceclasses":
			return status(http.StatusNotFound, "NotFound")
		case resource == "limitranges":
			return status(http.StatusBadGateway, "")
		}
		return http.StatusOK, ""
	})
	nodes, services := snapshot.List(snapshot.Nodes, ""), snapshot.List(snapshot.Services, "shop")
	v := loadUntil(t, s, func(v View) bool {
		return v.ServiceAccounts.Get("shop", "default") != nil && v.Meets(services) && v.DeviceClasses.Known("") && !v.Damaged
	},
		nodes, services, snapshot.One(snapshot.ServiceAccounts, "shop", "default"), snapshot.List(snapshot.DeviceClasses, ""))
	if why, _ := v.Attempt(nodes); why != "forbidden" || v.Meets(nodes) || len(v.Stale) > 0 || v.Services.Get("shop", "web") == nil {
		t.Errorf("nodes: %q, stale: %v, services: %v", why, v.Stale, v.Services.Names("shop"))
	}
	ranges := snapshot.List(snapshot.LimitRanges, "shop")
	if v, _ = s.Load(t.Context(), nil, func(*snapshot.Snapshot) []snapshot.Need { return []snapshot.Need{ranges} }); v.Snapshot != nil {
		t.Error("a kind that fails from the first should get its time to recover, or findings from before a restart would close")
	}
	s.mutex.Lock()
	s.feeds[ranges].broke = time.Now().Add(-recovery)
	s.mutex.Unlock()
	v = loadUntil(t, s, func(View) bool { return true }, ranges)
	if !v.Damaged || len(v.Stale) != 1 || v.LimitRanges.Known("shop") {
		t.Errorf("a failing kind should make it stale: %v", v.Stale)
	}
}

func TestASecretGivesItsKeyNamesAndItsValuesAreMasked(t *testing.T) {
	s := follow(t, func(resource string, watch bool, r *http.Request) (int, string) {
		switch {
		case resource == "db":
			return http.StatusOK, `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"shop","name":"db","resourceVersion":"1"},"stringData":{"password":"canary-value"}}`
		case resource != "secrets":
		case strings.Count(r.Header.Get("Accept"), "as=PartialObjectMetadata") != strings.Count(r.Header.Get("Accept"), ",")+1:
			t.Errorf("it accepts %s", r.Header.Get("Accept"))
		case !watch:
			return http.StatusOK, list("meta.k8s.io/v1", "PartialObjectMetadata", "db", "other")
		}
		return http.StatusOK, ""
	})
	keys := snapshot.Need{Kind: snapshot.Secrets, Namespace: "shop", Name: "db", Keys: true}
	v := loadUntil(t, s, func(v View) bool { return v.Meets(keys) }, keys)
	if got := fmt.Sprint(v.Secrets.Names("shop"), v.Secrets.Get("shop", "db").Data, v.Mask("canary-value")); got != "[db other] map[password:[]]***" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyChangesThatMayAlterADiagnosisSignal(t *testing.T) {
	const ready, starting = `conditions: [{type: Ready, status: "True"}]`, `containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]`
	decode := func(object kube.Object, name, status string) kube.Object {
		if err := yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {namespace: shop, name: %s}, spec: {containers: [{name: app}]}, status: {%s}}`, name, status), object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	pod := func(name, status string) kube.Object { return decode(&corev1.Pod{}, name, status) }
	node := func(condition string) kube.Object {
		return decode(&corev1.Node{}, "a", "conditions: [{type: Ready, "+condition+"}]")
	}
	warning := &corev1.Event{Type: corev1.EventTypeWarning}
	warning.Namespace = "shop"
	for _, test := range []struct {
		name     string
		old, now kube.Object
		signals  bool
	}{
		{"a pod starts", nil, pod("web", starting), false},
		{"a pod becomes ready", pod("web", starting), pod("web", ready), false},
		{"a ready pod goes", pod("web", ready), nil, false},
		{"a stuck pod becomes ready", pod("stuck", starting), pod("stuck", ready), true},
		{"a stuck pod goes", pod("stuck", starting), nil, true},
		{"a pod is unschedulable", pod("web", ""), pod("web", `conditions: [{type: PodScheduled, status: "False"}]`), true},
		{"a pull fails", pod("web", starting), pod("web", strings.Replace(starting, "ContainerCreating", "ErrImagePull", 1)), true},
		{"a ready pod has restarted", pod("web", ready), pod("web", ready+", containerStatuses: [{name: app, restartCount: 1}]"), true},
		{"a heartbeat", node(`status: "True"`), node(`status: "True", lastHeartbeatTime: "2026-01-01T10:00:00Z"`), false},
		{"a node is lost", node(`status: "True"`), node(`status: Unknown`), true},
		{"a warning", nil, warning, true},
		{"a warning expires", warning, nil, false},
		{"an eviction", nil, &corev1.Event{Reason: "EvictedByVPA", Message: "Pod was evicted by VPA Updater to apply resource recommendation."}, true},
	} {
		s := &Source{namespaces: []string{"shop"}, wake: make(chan struct{}, 1), passed: map[finding.Ref]bool{}, disruptions: map[finding.Ref]*corev1.Event{}}
		s.Concern([]finding.Finding{{Pods: []string{"shop/stuck"}}})
		s.changed(snapshot.ResourceOf(cmp.Or(test.old, test.now)).Kind, test.old, test.now)
		if signalled := len(s.wake) > 0; signalled != test.signals {
			t.Errorf("%s: signalled is %v", test.name, signalled)
		}
	}
}

func TestAKindWhoseWatchFailsIsFollowedByLists(t *testing.T) {
	var lists atomic.Int32
	s := follow(t, func(resource string, watch bool, _ *http.Request) (int, string) {
		switch {
		case resource != "services":
			return http.StatusOK, ""
		case watch:
			return status(http.StatusInternalServerError, "InternalError")
		case lists.Add(1) > 2:
			return http.StatusOK, list("v1", "Service", "late")
		}
		return http.StatusOK, list("v1", "Service", "early")
	})
	loadUntil(t, s, func(v View) bool {
		if len(v.Services.Names("shop")) != 1 || len(v.Stale) > 0 {
			t.Fatalf("it has %v, stale: %v", v.Services.Names("shop"), v.Stale)
		}
		return v.Services.Get("shop", "late") != nil
	}, snapshot.List(snapshot.Services, "shop"))
}
