package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/whystuck/whystuck/internal/app/mcp"
)

// agent is the SDK's client.
type agent struct {
	*stage
	session *sdk.ClientSession
}

func (s *stage) agent(transport sdk.Transport) agent {
	s.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(s.Context(), transport, nil)
	s.must(err)
	// On stdio this also shows that the program exits with 0 when its client hangs up.
	s.Cleanup(func() { s.must(session.Close()) })
	return agent{s, session}
}

func (s *stage) onStdio(args ...string) agent {
	s.Helper()
	self, err := os.Executable()
	s.must(err)
	cmd := exec.Command(self, append([]string{"mcp"}, args...)...)
	cmd.Env = []string{asProgram + "=1"}
	return s.agent(&sdk.CommandTransport{Command: cmd})
}

// bearer sends a token with each request.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func (v *served) overHTTP(token string) agent {
	v.Helper()
	return v.agent(&sdk.StreamableClientTransport{Endpoint: v.url + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}})
}

func (s *stage) file(content string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "file")
	s.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// call takes the arguments as JSON, with a %q for each value.
func (a agent) call(tool, arguments string, values ...any) (answer mcp.Answer, _ error) {
	a.Helper()
	result, err := a.session.CallTool(a.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(a.expand(fmt.Sprintf(arguments, values...)))})
	a.must(err)
	if text := result.Content[0].(*sdk.TextContent).Text; result.IsError {
		return answer, errors.New(text)
	} else if a.showing() {
		a.Log(text)
	}
	structured, err := json.Marshal(result.StructuredContent)
	a.must(err)
	return answer, json.Unmarshal(structured, &answer)
}

// finds checks that an answer has just these findings, each as "Cause Kind namespace/name".
func (a agent) finds(answer mcp.Answer, err error) func(wanted ...string) mcp.Answer {
	return func(wanted ...string) mcp.Answer {
		a.Helper()
		a.must(err)
		var got []string
		for _, f := range answer.Findings {
			got = append(got, fmt.Sprint(f.Cause, " ", f.Subject))
		}
		if strings.Join(got, ", ") != a.expand(strings.Join(wanted, ", ")) || (answer.Verdict == mcp.Stuck) != (len(wanted) > 0) {
			a.Fatalf("want %q, got %+v", wanted, answer)
		}
		return answer
	}
}

func (a agent) refuses(reason, tool, arguments string, values ...any) {
	a.Helper()
	if answer, err := a.call(tool, arguments, values...); err == nil || !strings.Contains(err.Error(), reason) {
		a.Errorf("%s %s: want %q, got %v, %+v", tool, arguments, reason, err, answer)
	}
}

func TestAnAgentCallsEveryTool(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply(deployment("db", 1, ""), "policy/v1 PodDisruptionBudget db: spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}")
	s.sh("k wait --timeout=2m --for=jsonpath={.status.currentHealthy}=1 pdb/db")
	s.node("node-b")
	s.apply(deployment("web", 1, requests("cpu: 3")))
	s.expect(want{is: tooBig})
	s.sh("k wait --timeout=2m deploy/web --for=jsonpath={.status.updatedReplicas}=1")
	s.settle()
	const versions = "k get pods,deploy,nodes -o custom-columns=:metadata.resourceVersion"
	before, described := s.sh(versions), s.sh("k describe pod -l app=web")
	const token = "a-token-for-this-test"

	for name, connect := range map[string]func(*stage) agent{
		"stdio": func(s *stage) agent { return s.onStdio("--kubeconfig", s.Kubeconfig) },
		"http":  func(s *stage) agent { return s.serve("-A", "--token-file", s.file(token)).overHTTP(token) },
	} {
		t.Run(name, func(t *testing.T) {
			a := connect(&stage{T: t, Plane: s.Plane, namespace: s.namespace})
			listed, err := a.session.ListTools(t.Context(), nil)
			a.must(err)
			unsound := func(tool *sdk.Tool) bool { return tool.OutputSchema == nil || !tool.Annotations.ReadOnlyHint }
			if len(listed.Tools) != 4 || slices.ContainsFunc(listed.Tools, unsound) {
				t.Errorf("want four read-only tools with output schemas, got %+v", listed.Tools)
			}

			f := a.finds(a.call("explain", `{"namespace": "$NS"}`))(tooBig).Findings[0]
			if len(f.Nodes) == 0 || !f.Fixes[0].Verified || len(f.Fixes[0].Commands) == 0 {
				t.Errorf("want the nodes and a verified fix: %+v", f)
			}
			a.finds(a.call("explain", `{"namespace": "$NS", "target": "deploy/web"}`))(tooBig)
			a.finds(a.call("explain", `{"namespace": "$NS", "selector": "app=db"}`))()
			a.refuses("there is no deploy/absent", "explain", `{"namespace": "$NS", "target": "deploy/absent"}`)

			a.finds(a.call("diagnose_text", `{"text": %q}`, described))(tooBig)

			manifests := s.manifests(deployment("api", 1, "nodeSelector: {pool: none}"))
			a.finds(a.call("check_manifests", `{"namespace": "$NS", "manifests": %q}`, manifests))("NodeSelectorMismatch Deployment $NS/api")
			if offline := a.finds(a.call("check_manifests", `{"offline": true, "manifests": %q}`, manifests))(); len(offline.Unchecked) == 0 {
				t.Errorf("offline, it should say what it could not check: %+v", offline)
			}

			if drain := a.finds(a.call("check_drain", `{"nodes": ["node-a"]}`))("EvictionBlocked Deployment $NS/db").Drain; drain.Finishes || !strings.Contains(drain.Pods[0], "stays") {
				t.Errorf("the budget should block it: %+v", drain)
			}
			if drain := a.finds(a.call("check_drain", `{"nodes": ["node-b"]}`))().Drain; !drain.Finishes {
				t.Errorf("an empty node drains: %+v", drain)
			}
			a.refuses("node-z", "check_drain", `{"nodes": ["node-z"]}`)
		})
	}
	if after := s.sh(versions); after != before {
		t.Errorf("the cluster has changed from %s to %s", before, after)
	}

	t.Run("with no cluster", func(t *testing.T) {
		s := &stage{T: t, Plane: s.Plane, namespace: s.namespace}
		a := s.onStdio("--kubeconfig", s.file(""))
		a.finds(a.call("diagnose_text", `{"text": %q}`, described))(tooBig)
		a.refuses("no kubeconfig", "explain", `{}`)
		a.refuses("set offline", "check_manifests", `{"manifests": "kind: Pod"}`)
	})
}

func TestToolsOverHTTPAreBehindTheServersGuards(t *testing.T) {
	s := newStage(t)
	const token = "a-token-for-this-test"
	v := s.serve("-n", s.namespace, "--token-file", s.file(token), "--allow-host", "whystuck.example.test")
	for _, test := range []struct {
		token, host, origin string
		code                int
	}{
		{token, "", "", http.StatusOK},
		{token, "whystuck.example.test", "", http.StatusOK},
		{"", "", "", http.StatusUnauthorized},
		{"wrong", "", "", http.StatusUnauthorized},
		{token, "other.example.test", "", http.StatusForbidden},
		{token, "", "http://other.example.test", http.StatusForbidden},
	} {
		request, err := http.NewRequest(http.MethodPost, v.url+"/mcp", strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`))
		s.must(err)
		request.Host, request.Header = test.host, http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Origin": {test.origin}}
		response, err := bearer(test.token).RoundTrip(request)
		s.must(err)
		if _ = response.Body.Close(); response.StatusCode != test.code {
			t.Errorf("%+v: got %s", test, response.Status)
		}
	}

	// Its credentials could read more than it was told to serve.
	a := v.overHTTP(token)
	a.finds(a.call("explain", `{}`))()
	const confined = "only about these namespaces"
	a.refuses(confined, "explain", `{"namespace": "default"}`)
	a.refuses(confined, "check_drain", `{"nodes": ["node-a"]}`)
	a.refuses(confined, "check_manifests", `{"namespace": "default", "manifests": %q}`, s.manifests(deployment("web", 1, "")))
}
