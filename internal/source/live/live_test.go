package live

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// load fetches the needs from a server that answers as the function says, and returns the requests that it got.
func load(t *testing.T, answer func(n int, r *http.Request) (int, string), needs ...snapshot.Need) (*snapshot.Snapshot, []*http.Request) {
	t.Helper()
	var mutex sync.Mutex
	var requests []*http.Request
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		requests = append(requests, r)
		code, body := answer(len(requests), r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = w.Write([]byte(body))
	}))
	defer server.Close()
	cluster, err := Connect(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	s, err := cluster.Load(t.Context(), func(s *snapshot.Snapshot) []snapshot.Need {
		return slices.DeleteFunc(slices.Clone(needs), func(n snapshot.Need) bool {
			_, tried := s.Attempt(n)
			return tried || s.Meets(n)
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	return s, requests
}

func page(next, name string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"PodList","metadata":{"continue":%q},"items":[{"metadata":{"namespace":"shop","name":%q}}]}`, next, name)
}

func status(code int, reason string) (int, string) {
	return code, fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":"no"}`, code, reason)
}

func TestAListSurvivesThrottlingAndAnExpiredToken(t *testing.T) {
	s, requests := load(t, func(n int, _ *http.Request) (int, string) {
		switch n {
		case 1:
			return status(http.StatusTooManyRequests, "TooManyRequests")
		case 2:
			return http.StatusOK, page("t1", "gone")
		case 3:
			return status(http.StatusGone, "Expired")
		case 4:
			return http.StatusOK, page("t2", "a")
		}
		return http.StatusOK, page("", "b")
	}, snapshot.List(snapshot.Pods, "shop"))
	if got := fmt.Sprint(s.Pods.Names("shop"), s.Pods.Coverage("shop") == snapshot.Complete, s.Damaged); got != "[a b] true false" {
		t.Errorf("got %s", got)
	}
	if last := requests[len(requests)-1]; last.URL.Query().Get("continue") != "t2" || !strings.HasPrefix(last.Header.Get("Accept"), "application/vnd.kubernetes.protobuf") {
		t.Errorf("the last request was %s, accepting %s", last.URL, last.Header.Get("Accept"))
	}
}

func TestAListThatBreaksOffIsNotComplete(t *testing.T) {
	s, _ := load(t, func(n int, _ *http.Request) (int, string) {
		if n == 1 {
			return http.StatusOK, page("t1", "a")
		}
		return status(http.StatusBadGateway, "")
	}, snapshot.List(snapshot.Pods, "shop"))
	if failure, _ := s.Attempt(snapshot.List(snapshot.Pods, "shop")); failure == "" || s.Pods.Known("shop") || !s.Damaged {
		t.Errorf("failure %q, known %v, damaged %v", failure, s.Pods.Known("shop"), s.Damaged)
	}
}

func TestManyObjectsAreOneListUnlessThatIsForbidden(t *testing.T) {
	var needs []snapshot.Need
	for i := range 20 {
		needs = append(needs, snapshot.One(snapshot.Pods, "shop", fmt.Sprint("p", i)))
	}
	if _, requests := load(t, func(int, *http.Request) (int, string) { return http.StatusOK, page("", "p0") }, needs...); len(requests) != 1 {
		t.Errorf("%d requests", len(requests))
	}
	s, _ := load(t, func(_ int, r *http.Request) (int, string) {
		if strings.HasSuffix(r.URL.Path, "/pods") {
			return status(http.StatusForbidden, "Forbidden")
		}
		return status(http.StatusNotFound, "NotFound")
	}, needs...)
	if s.Pods.Presence("shop", "p7") != snapshot.Missing || s.Pods.Presence("shop", "other") != snapshot.Unknown || s.Damaged {
		t.Error("each object should have been asked for by name")
	}
}

func TestSecretsAreReadAsMetadataUnlessTheirKeysAreNeeded(t *testing.T) {
	s, requests := load(t, func(_ int, r *http.Request) (int, string) {
		if strings.HasSuffix(r.URL.Path, "/db") {
			return http.StatusOK, `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"shop","name":"db"},"data":{"url":"aHVudGVyMg=="}}`
		}
		return http.StatusOK, `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","items":[{"metadata":{"namespace":"shop","name":"db"}}]}`
	}, snapshot.List(snapshot.Secrets, "shop"), snapshot.Need{Kind: snapshot.Secrets, Namespace: "shop", Name: "db", Keys: true})
	for _, r := range requests {
		for accepted := range strings.SplitSeq(r.Header.Get("Accept"), ",") {
			if !strings.HasSuffix(r.URL.Path, "/db") && !strings.Contains(accepted, "as=PartialObjectMetadata") {
				t.Errorf("%s accepts %s", r.URL.Path, accepted)
			}
		}
	}
	if got := fmt.Sprint(s.Secrets.Get("shop", "db").Data); got != "map[url:[]]" {
		t.Errorf("kept %s", got)
	}
}
