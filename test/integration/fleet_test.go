package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestSeveralContextsGiveOneReport(t *testing.T) {
	eu, us := newStage(t), newStage(t)
	eu.node("node-a")
	eu.apply("v1 Pod job: spec: " + withContainer("nodeSelector: {pool: none}"))
	us.apply(deployment("web", 1, requests("cpu: 8")))
	eu.expect(want{is: "NodeSelectorMismatch Pod $NS/job"})
	us.expect(want{is: tooBig})
	idle := newStage(t)

	config, err := clientcmd.LoadFromFile(eu.Kubeconfig)
	eu.must(err)
	config.AuthInfos["expired"] = &clientcmdapi.AuthInfo{Token: "expired"}
	for name, s := range map[string]*stage{"eu": eu, "us": us, "idle": idle} {
		config.Contexts[name] = &clientcmdapi.Context{Cluster: "test", AuthInfo: "test", Namespace: s.namespace}
	}
	config.Contexts["old"] = &clientcmdapi.Context{Cluster: "test", AuthInfo: "expired"}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	eu.must(clientcmd.WriteToFile(*config, path))
	ask := func(args string) result {
		return run(t.Context(), "", append(strings.Fields(args), "--kubeconfig", path)...)
	}

	r := ask("--context eu --context old --context us -o json")
	report, err := r.report()
	eu.must(err)
	if len(report.Findings) != 2 || len(report.Contexts) != 3 || r.code != 1 {
		t.Fatalf("want two findings from three contexts, got %+v", r)
	}
	first, second := report.Findings[0], report.Findings[1]
	if first.Context != "us" || first.Severity != finding.Critical || second.Context != "eu" || !strings.Contains(fmt.Sprint(first.Fixes), "--context us") {
		t.Errorf("the critical one should lead, with commands for its own cluster: %s", r.stdout)
	}
	if !report.Inconclusive || !strings.Contains(report.Contexts[1].Error, "does not accept the credentials") || report.Checked.Pods != 2 {
		t.Errorf("it should say which context it could not diagnose: %s", r.stdout)
	}
	if r := ask("--context eu -o json"); strings.Contains(r.stdout, `"context`) {
		t.Errorf("one context's report names none: %s", r.stdout)
	}

	for _, test := range []struct {
		args string
		code int
		says string
	}{
		{"--context eu --context us", 1, us.expand("[us] Deployment $NS/web")},
		{"--context idle --context old", 2, "in 1 of 2 contexts"},
		{"--context absent --context old", 2, "[absent] cannot use the kubeconfig"},
		{"--context eu --context us --token=secret", 2, "--token cannot be used"},
		{"wait deploy/web --context eu --context us", 2, "only explain takes"},
	} {
		if r := ask(test.args); r.code != test.code || !strings.Contains(r.stdout+r.stderr, test.says) {
			t.Errorf("%s: want exit %d and %q, got %+v", test.args, test.code, test.says, r)
		}
	}
}
