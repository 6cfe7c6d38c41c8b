package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// A fault breaks something and checks its diagnosis.
type fault func(*stage)

func says(code cause.Code, texts ...string) want { return want{cause: code, says: texts} }

var faults = map[string]fault{
	"killed-kubelet":  killedKubelet,
	"hanging-cni":     hangingCNI,
	"exhausted-range": exhaustedRange,
	"no-cni":          noCNI,
	"stuck-teardown":  stuckTeardown,

	"pull-secrets":         pullSecrets,
	"unreachable-registry": unreachableRegistry,
	"unknown-tag":          broken("image: '127.0.0.1:5000/app:2'", says(cause.ImageNotFound, "127.0.0.1:5000/app:2")),
	"invalid-image":        broken("image: 'local.test/App:1'", says(cause.ImageNotFound, "local.test/App:1")),
	"never-pulled":         broken("image: 'local.test/app:1', imagePullPolicy: Never", says(cause.ImageNotFound, "Never")),

	"refused-root-ca": refusedRootCA,
	"missing-volume":  missingVolume,
	"missing-key":     broken("env: [{name: A, valueFrom: {configMapKeyRef: {name: kube-root-ca.crt, key: colour}}}]", says(cause.ConfigMissing, "colour")),
	"root-image":      broken("securityContext: {runAsNonRoot: true}", says(cause.ContainerConfigError, "root")),
	"no-command":      broken("command: [serve]", says(cause.ContainerStartFailed, "serve")),
	"blocked-init":    blockedInit,
	"crash": broken("command: [sh, -c, 'echo fatal: bad config >&2; exit 3']",
		want{cause: cause.CrashLoop, severity: finding.Critical, says: []string{"code 3", "fatal: bad config"}}),
	// containerd misses a kill for memory that comes just as the container starts or ends.
	"out-of-memory": broken("command: [sh, -c, 'sleep 2; dd if=/dev/zero of=/dev/null bs=128M count=1; code=$?; sleep 2; exit $code'], resources: {limits: {memory: 32Mi}}",
		says(cause.OOMKilled, "memory limit of 32Mi")),
	"liveness": broken("command: [httpd, -f, -p, '8080', -h, /tmp], livenessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 2, timeoutSeconds: 10}",
		says(cause.ProbeKilled, "liveness", "/healthz", "404")),
	"startup":   broken("startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}", says(cause.ProbeKilled, "startup probe", "8080")),
	"readiness": broken("readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}", says(cause.ReadinessFailing, "readiness probe", "8080"), "--ready-wait=5s"),

	"healthy": healthy,
}

func TestFaults(t *testing.T) {
	c := startCluster(t)
	// They mostly wait, so all run at once, which t.Parallel would not allow on a small machine.
	var running sync.WaitGroup
	var ran atomic.Int32
	for name, run := range faults {
		running.Go(func() { t.Run(name, func(t *testing.T) { ran.Add(1); run(c.stage(t, name)) }) })
	}
	running.Wait()
	if !t.Failed() && int(ran.Load()) == len(faults) {
		checkWhole(t, c)
	}
}

// checkWhole requires that faults of one node or registry neither swallow nor multiply the others when all are diagnosed together.
func checkWhole(t *testing.T, c *cluster) {
	flags := []string{"--stall-wait=0s", "--other-wait=0s", "--node-wait=0s", "--delete-wait=0s", "--ready-wait=5s"}
	list := func(scope string) (found []string) {
		report, err := c.diagnose(append(flags, scope)...)
		must(t, err)
		for _, f := range report.Findings {
			found = append(found, fmt.Sprint(f.Cause, " ", f.Subject, " ", f.Pods))
		}
		return found
	}
	var parts []string
	for name := range faults {
		parts = append(parts, list("--namespace="+name)...)
	}
	whole := list("-A")
	slices.Sort(parts)
	if slices.Sort(whole); !slices.Equal(parts, whole) {
		t.Errorf("the namespaces have\n%s\nand the cluster has\n%s", strings.Join(parts, "\n"), strings.Join(whole, "\n"))
	}
}
