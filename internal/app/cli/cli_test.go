package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/api/finding"
)

const (
	example     = "../../../examples/shop.yaml"
	savedSample = "../../source/saved/testdata/version1.json.gz"
)

type result struct {
	code           int
	stdout, stderr string
}

func run(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := Run(t.Context(), Process{Args: args, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr, Getenv: func(string) string { return "" }})
	return result{code, stdout.String(), stderr.String()}
}

func pod(status string) string {
	return `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop", "creationTimestamp": "2026-01-01T10:00:00Z"},
		"spec": {"nodeName": "a", "containers": [{"name": "app"}]}, "status": {` + status + `}}`
}

func TestExitCodes(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	ready, stalled := pod(`"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]`), pod(`"phase": "Pending"`)
	for _, test := range []struct {
		args, stdin string
		code        int
		says        string
	}{
		{"-f -", ready, 0, "Nothing is stuck"},
		{"-f -", stalled, 2, "--now"},
		{"explain -f - --now 2026-01-01T10:11:00Z", stalled, 1, "PostBindStartupStall"},
		{"-f - --now 2026-01-01T10:11:00Z --stall-wait 20m", stalled, 0, "will count as stuck in 9m"},
		{"-f - --now 2026-01-01T10:11:00Z --fail-on critical", stalled, 0, "PostBindStartupStall"},
		{"-f -", ready + `{"apiVersion": "v1", "kind": "Po`, 2, "cut short"},
		{"-f -", pod(""), 2, "manifests"},
		{"-f - -n other", ready, 2, "no pods or workloads in namespace other"},
		{"-f - deploy/web", ready, 2, "there is no deploy/web"},
		{"-f -", "The pod is Pending, maybe OOMKilled.\nStatus: not good. We think there is Insufficient cpu.\n", 2, "kubectl describe pod NAME"},
		{"-f " + savedSample + " ns/t1", "", 1, "StorageClassMissing"},
		{"-f " + savedSample + " ns/default", "", 2, "cannot tell about ns/default"},
		{"-f " + savedSample + " node/node-a", "", 2, "cannot tell about node/node-a"},
		{"-f " + savedSample + " -n other", "", 2, "cannot tell about namespace other"},
		{"-f " + savedSample + " -A", "", 2, "cannot tell about all namespaces"},
		{"serve --listen 127.0.0.1:0 -f " + savedSample + " -A", "", 2, "cannot tell about all namespaces"},
		{"-f absent.yaml", "", 2, "cannot read absent.yaml"},
		{"--kubeconfig " + empty, "", 2, "no kubeconfig with a cluster"},
		{"--bogus", "", 2, "unknown flag"},
		{"-f - -o xml", ready, 2, "not an output format"},
		{"-f - --now today", ready, 2, "not a time"},
		{"-f - --fail-on dire", ready, 2, "not a severity"},
		{"-f - -l a=(", ready, 2, "--selector"},
		{"causes oomkilled", "", 0, "killed for memory"},
		{"causes OOMKiled", "", 2, "did you mean OOMKilled"},
		{"completion bash", "", 0, "__start_whystuck"},
		{"__complete causes VolumeM", "", 0, "VolumeMultiAttach"},
		{"--version", "", 0, "whystuck "},
		{"version", "", 0, "whystuck "},
	} {
		r := run(t, test.stdin, append([]string{"whystuck"}, strings.Fields(test.args)...)...)
		told := r.stdout
		if test.code == 2 {
			told = r.stderr
		}
		if r.code != test.code || !strings.Contains(told, test.says) {
			t.Errorf("%s: want exit %d and %q, got %+v", test.args, test.code, test.says, r)
		}
	}
}

func TestTheExampleGivesTheSameReportInEveryFormatAndRun(t *testing.T) {
	first := run(t, "", "whystuck", "-f", example, "-o", "json")
	var fromJSON, fromYAML finding.Report
	if err := json.Unmarshal([]byte(first.stdout), &fromJSON); err != nil || len(fromJSON.Findings) != 3 || first.code != 1 {
		t.Fatalf("%v: %+v", err, first)
	}
	for range 5 {
		if again := run(t, "", "whystuck", "-f", example, "-o", "json"); again != first {
			t.Fatalf("two runs differ:\n%s\n%s", first.stdout, again.stdout)
		}
	}
	if err := yaml.UnmarshalStrict([]byte(run(t, "", "whystuck", "-f", example, "-o", "yaml").stdout), &fromYAML); err != nil || !reflect.DeepEqual(fromJSON, fromYAML) {
		t.Errorf("the YAML differs: %v", err)
	}
}

func TestAHealthyReportHasEmptyArrays(t *testing.T) {
	r := run(t, pod(`"phase": "Succeeded"`), "whystuck", "-f", "-", "-o", "json")
	if !strings.Contains(r.stdout, `"findings": []`) || !strings.Contains(r.stdout, `"apiVersion": "whystuck/v1"`) {
		t.Errorf("got %+v", r)
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	hostile := pod(`"phase": "Pending", "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "CreateContainerError", "message": "a\u001b[2J\u0007\r\u009bb"}}}]`)
	for _, format := range []string{"text", "markdown", "yaml"} {
		r := run(t, strings.Replace(hostile, `"web"`, `"w\u001b[1mb"`, 1), "whystuck", "-f", "-", "-o", format)
		if r.code != 1 || strings.ContainsAny(r.stdout, "\x1b\a\r\u009b") {
			t.Errorf("%s: %q", format, r.stdout)
		}
	}
}

func TestAsAKubectlPlugin(t *testing.T) {
	if r := run(t, "", "/bin/kubectl-whystuck", "--help"); !strings.Contains(r.stdout, "kubectl whystuck [POD") {
		t.Errorf("got %+v", r)
	}
	if r := run(t, "", "kubectl_complete-whystuck", "-o", ""); !strings.Contains(r.stdout, "markdown") {
		t.Errorf("got %+v", r)
	}
}

const pasted = `Our pod keeps crashing, any ideas?

$ kubectl -n shop describe pod web-0
Name:         web-0
Namespace:    shop
Annotations:  token: canary-annotation
Status:       Running
Containers:
  app:
    Image:  app:1
    Args:
      --password=canary-argument
    State:          Waiting
      Reason:       CrashLoopBackOff
    Last State:     Terminated
      Reason:       Error
      Exit Code:    1
    Restart Count:  5
    Environment:
      DB_PASSWORD:  canary-secret
      REGION:       canary-plain
    Mounts:         <none>
$ kubectl -n shop logs web-0
starting in canary-plain with Authorization: Bearer canary0token
fatal: login with canary-secret failed
`

func TestValuesInAPasteNeverReachTheOutput(t *testing.T) {
	for _, format := range []string{"text", "json", "yaml", "markdown", "html"} {
		r := run(t, pasted, "whystuck", "-f", "-", "-v", "-o", format)
		if told := r.stdout + r.stderr; r.code != 1 || strings.Contains(told, "canary") || !strings.Contains(told, "fatal: login with") {
			t.Errorf("%s: %+v", format, r)
		}
	}
}

func TestVerboseSaysWhatEachLineWasReadAs(t *testing.T) {
	const want = "stdin:1: ignored\nstdin:3: a command\nstdin:4-22: describe output\nstdin:23: a command\nstdin:24-25: a container's log\n"
	if r := run(t, pasted, "whystuck", "-f", "-", "-v"); r.stderr != want || !strings.Contains(r.stdout, "stdin:24") {
		t.Errorf("got %+v", r)
	}
}
