package browser

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/cli"
	"github.com/whystuck/whystuck/internal/output/report"
)

const shop = "../../examples/shop.yaml"

func textCase(name string) string { return filepath.Join("../text/testdata/cases", name, "input.txt") }

func noEnvironment(string) string { return "" }

func (b *tab) whystuck(args ...string) []byte {
	b.Helper()
	var stdout, stderr bytes.Buffer
	cli.Run(b.Context(), cli.Process{Args: append([]string{"whystuck"}, args...), Stdout: &stdout, Stderr: &stderr, Getenv: noEnvironment})
	if stdout.Len() == 0 {
		b.Fatalf("whystuck %s: %s", args, &stderr)
	}
	return stdout.Bytes()
}

func (b *tab) report(args ...string) (r finding.Report) {
	b.Helper()
	b.must(json.Unmarshal(b.whystuck(append(args, "-o", "json")...), &r))
	return r
}

func (b *tab) file(name, content string) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	b.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (b *tab) read(path string) string {
	b.Helper()
	content, err := os.ReadFile(path)
	b.must(err)
	return string(content)
}

// openSaved opens what the command writes with -o html, and returns its address.
func (b *tab) openSaved(args ...string) string {
	b.Helper()
	address := "file://" + b.file("report.html", string(b.whystuck(append(args, "-o", "html")...)))
	b.open(address)
	return address
}

func (b *tab) openReport(r *finding.Report) string {
	b.Helper()
	var saved strings.Builder
	b.must(report.Write(&saved, r, report.Options{Format: report.HTML}))
	address := "file://" + b.file("report.html", saved.String())
	b.open(address)
	return address
}

// dump is objects in YAML's flow style, as one list.
func dump(objects ...string) string {
	return "apiVersion: v1\nkind: List\nitems:\n- " + strings.Join(objects, "\n- ") + "\n"
}

const (
	created = `creationTimestamp: "2026-01-01T10:00:00Z"`
	dumped  = "--now=2026-01-01T12:00:00Z"
)

func node(name, labels, spec, cpu string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, %s, labels: {%s}}, spec: {%s}, `+
		`status: {allocatable: {cpu: %q, memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}}`, name, created, labels, spec, cpu)
}

func pod(namespace, name, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, %s}, spec: {%s}, status: {%s}}`, namespace, name, created, spec, status)
}

func requesting(cpu string) string {
	return fmt.Sprintf(`containers: [{name: app, image: example.test/app, resources: {requests: {cpu: %q}}}]`, cpu)
}

const running = `phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true, state: {running: {}}}]`

func refused(message string) string {
	return fmt.Sprintf(`phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: %q}]`, message)
}

// failing is a pod whose container cannot be made, for the reason that the message gives.
func failing(namespace, name, message string) string {
	return pod(namespace, name, "nodeName: a, "+requesting("1m"),
		fmt.Sprintf(`phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: CreateContainerError, message: %q}}}]`, message))
}

// largeCluster has 5,000 nodes and a pod that fits none. Each of 1,000 nodes has a taint of its own, and so its own row.
func largeCluster() string {
	objects := []string{
		pod("shop", "checkout", "nodeSelector: {pool: web}, "+requesting("3"), refused("0/5000 nodes are available: 1200 Insufficient cpu.")),
		pod("kube-system", "dns", "nodeName: batch-3999, "+requesting("1"), running),
	}
	for i := range 5000 {
		switch name := fmt.Sprintf("-%04d", i); {
		case i < 1200:
			objects = append(objects, node("web"+name, "pool: web", "", "4"),
				pod("shop", "cart"+name, "nodeName: web"+name+", "+requesting(fmt.Sprintf("%dm", 1400+min(i, 10)*200)), running))
		case i < 1240:
			objects = append(objects, node("web"+name, "pool: web", "unschedulable: true", "2"))
		case i < 4000:
			objects = append(objects, node("batch"+name, "pool: batch", "", fmt.Sprint(2+i%2*6)))
		default:
			objects = append(objects, node("tenant"+name, "pool: tenants", fmt.Sprintf("taints: [{key: tenant, value: t%d, effect: NoSchedule}]", i), "2"))
		}
	}
	return dump(objects...)
}
