package integration

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// before123 answers as a cluster that serves HorizontalPodAutoscalers as autoscaling/v2beta2, and not as v2.
func before123(w http.ResponseWriter, r *http.Request, next http.Handler) {
	const current, beta = "autoscaling/v2", "autoscaling/v2beta2"
	switch {
	case strings.Contains(r.URL.Path, current+"/"):
		refuse(http.StatusNotFound, "NotFound", "")(w, r, next)
	case strings.Contains(r.URL.Path, beta+"/"):
		r.URL.Path = strings.Replace(r.URL.Path, beta, current, 1)
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_, _ = io.Copy(w, bytes.NewReader(bytes.ReplaceAll(answer.Body.Bytes(), []byte(current), []byte(beta))))
	default:
		next.ServeHTTP(w, r)
	}
}

func TestTheAutoscalersOfClustersBefore123(t *testing.T) {
	s := newStage(t)
	s.node("a", "b")
	s.apply(autoscaler(3, 5))
	manifest := s.manifests(deployment("web", 1, affinity("podAntiAffinity", "web")))
	require := func(source string, r result) {
		if r.code != 1 || !strings.Contains(r.stdout, "2 of its 3 pods") {
			t.Errorf("%s: the autoscaler's minimum of 3 was not seen: %+v", source, r)
		}
	}
	require("live", run(s.Context(), manifest, "check", "-f", "-", "-n", s.namespace, "--kubeconfig", s.behind(before123)))

	nodes := s.sh("k get nodes,ns,sa -o json")
	for version, dump := range map[string]string{
		"v1":      s.sh("k get hpa.v1.autoscaling -o json"),
		"v2beta2": strings.ReplaceAll(s.sh("k get hpa.v2.autoscaling -o json"), `"autoscaling/v2"`, `"autoscaling/v2beta2"`),
	} {
		const noPods = `{"apiVersion": "v1", "kind": "PodList", "items": []}`
		require(version, run(s.Context(), manifest, "check", "-f", "-", "-n", s.namespace, "--cluster", s.file(nodes+dump+noPods)))
	}
}
