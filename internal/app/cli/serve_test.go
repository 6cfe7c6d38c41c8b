package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// serving runs a server until the test ends, and returns a function that asks it.
func serving(t *testing.T, token string, args ...string) func(method, path, token, body string) (int, string) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	said, stderr := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer func() { _ = stderr.Close() }()
		code <- Run(ctx, Process{Args: append([]string{"whystuck", "serve", "--listen=127.0.0.1:0"}, args...), Stderr: stderr, Getenv: func(name string) string {
			return map[string]string{tokenVariable: token}[name]
		}})
	}()
	t.Cleanup(func() {
		_ = said.Close()
		if stop(); <-code != exitHealthy {
			t.Error("a server that is stopped should exit with 0")
		}
	})
	line, _ := bufio.NewReader(said).ReadString('\n')
	url, found := strings.CutPrefix(strings.TrimSpace(line), "whystuck: serving on ")
	if !found {
		t.Fatal(line)
	}
	return func(method, path, token, body string) (int, string) {
		request, _ := http.NewRequest(method, url+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		answer, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(answer)
	}
}

func TestServeGivesTheReportOfExplainWithNoCluster(t *testing.T) {
	dump, err := os.ReadFile(example)
	if err != nil {
		t.Fatal(err)
	}
	_, fromFile := serving(t, "", "-f", example)(http.MethodGet, "/api/v1/findings", "", "")
	offline := serving(t, "sesame", "--offline")
	_, pasted := offline(http.MethodPost, "/api/v1/diagnose", "sesame", string(dump))
	for served, args := range map[*string][]string{&fromFile: {"-f", example}, &pasted: {"-f", "-"}} {
		var got, want finding.Report
		_ = json.Unmarshal([]byte(*served), &got)
		_ = json.Unmarshal([]byte(run(t, string(dump), append([]string{"whystuck", "-o", "json"}, args...)...).stdout), &want)
		if len(want.Findings) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%v: want %+v, got %s", args, want, *served)
		}
	}
	if code, _ := offline(http.MethodGet, "/api/v1/status", "wrong", ""); code != http.StatusUnauthorized {
		t.Errorf("a token counts on loopback too, but got %d", code)
	}
	if _, body := offline(http.MethodGet, "/api/v1/findings", "sesame", ""); !strings.Contains(body, "the server is offline") {
		t.Errorf("no cluster is not a healthy one: %s", body)
	}
}

func TestServeRefusesToStart(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for args, says := range map[string]string{
		"--offline --listen nonsense":     "not an address",
		"--offline --token-file " + empty: "there is no token",
		"--offline --data " + t.TempDir(): "none of the others",
		"--namespaces a,B":                `"B" is not the name of a namespace`,
		"-A --namespaces a,b":             "none of the others",
		"--now 2026-01-01T10:00:00Z":      "only with -f",
		"-f absent.yaml":                  "cannot read absent.yaml",
		"-A":                              "no kubeconfig with a cluster",
	} {
		if r := run(t, "", append([]string{"whystuck", "serve", "--listen=127.0.0.1:0", "--kubeconfig", empty}, strings.Fields(args)...)...); r.code != exitCannotTell || !strings.Contains(r.stderr, says) {
			t.Errorf("%s: want exit 2 and %q, got %+v", args, says, r)
		}
	}
}

func TestBeyondLoopbackATokenIsDemanded(t *testing.T) {
	for _, test := range []struct {
		ip, token       string
		noAuth, allowed bool
	}{
		{"127.0.0.1", "", false, true}, {"::1", "", false, true}, {"", "", false, false}, {"0.0.0.0", "", false, false}, {"::", "", false, false},
		{"0.0.0.0", "sesame", false, true}, {"0.0.0.0", "", true, true}, {"0.0.0.0", " \n", false, false},
	} {
		s := &serve{Process: Process{Getenv: func(string) string { return test.token }}, noAuth: test.noAuth}
		if _, err := s.token(&net.TCPAddr{IP: net.ParseIP(test.ip)}); (err == nil) != test.allowed {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
