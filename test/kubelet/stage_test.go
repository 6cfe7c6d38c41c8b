package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// stage is one fault's namespace.
type stage struct {
	*testing.T
	*cluster
	namespace string
}

func (c *cluster) stage(t *testing.T, namespace string) *stage {
	s := &stage{t, c, namespace}
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := s.shell(`k -n "$1" describe pods`, "", namespace)
			t.Log(out)
		}
	})
	s.open()
	return s
}

// sh runs a script in which kn is kubectl in the namespace.
func (s *stage) sh(script string) {
	s.Helper()
	s.feed(script, "")
}

func (s *stage) feed(script, stdin string) {
	s.Helper()
	_, err := s.shell(`NS=$1; kn() { k -n "$NS" "$@"; }; `+script, stdin, s.namespace)
	must(s.T, err)
}

// open creates the namespace, and waits for the account and the CA that all pods need.
func (s *stage) open() {
	s.Helper()
	s.sh(`k create namespace "$NS"; await 300 kn get serviceaccount/default configmap/kube-root-ca.crt`)
}

func (s *stage) apply(objects ...string) {
	s.Helper()
	s.feed("kn apply --server-side --validate=false -f -", "---\n"+strings.Join(objects, "\n---\n"))
}

func (s *stage) awaitRollout(name string) {
	s.Helper()
	s.sh("kn rollout status --timeout=5m deployment/" + name)
}

// onCNI makes a node's network plugin run a script before each ADD or DEL.
func (s *stage) onCNI(node, command, script string) {
	s.Helper()
	s.feed(fmt.Sprintf("cat >%[1]s.new; mv %[1]s.new %[1]s", node+"/cni/"+command), script)
}

// deployment writes a Deployment on one node. Its container sleeps unless its fields say otherwise.
// Its pods are never evicted, however long a slow machine leaves them on a broken node.
func deployment(name string, replicas int, node, container string, podSpec ...string) string {
	if !strings.Contains(container, "image:") {
		container = "image: 'local.test/busybox:1', " + container
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
		template: {metadata: {labels: {app: %[1]s}}, spec: {nodeSelector: {kubernetes.io/hostname: %[3]s}, terminationGracePeriodSeconds: 1,
		tolerations: [{operator: Exists, effect: NoExecute}], containers: [{name: app, %[4]s}], %[5]s}}}}`,
		name, replicas, node, container, strings.Join(podSpec, ", "))
}

// diagnose runs the binary in the cluster's network. The exit code has to agree with the report.
func (c *cluster) diagnose(args ...string) (report finding.Report, err error) {
	out, err := c.whystuck(append(args, "-o", "json")...)
	var exit *exec.ExitError
	found := errors.As(err, &exit) && exit.ExitCode() == 1
	if err != nil && !found {
		return report, err
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		return report, fmt.Errorf("%w: %s", err, out)
	}
	if found != (len(report.Findings) > 0) {
		return report, fmt.Errorf("the exit code disagrees with the report: %s", out)
	}
	return report, nil
}

func (c *cluster) whystuck(args ...string) (string, error) {
	return c.shell(`innet "$@"`, "", slices.Concat([]string{c.binary, "--kubeconfig=admin.conf"}, args)...)
}

// want is one finding.
type want struct {
	cause cause.Code
	// subject and culprit are written as the report prints them. The culprit is checked only if it is given.
	subject, culprit string
	pods             int
	severity         finding.Severity
	// says are in the summary or the detail.
	says []string
}

func (w want) matches(f finding.Finding) bool {
	unsaid := func(text string) bool { return !strings.Contains(f.Summary+" "+f.Detail, text) }
	return f.Cause == w.cause && f.Subject.String() == w.subject && len(f.Pods) == w.pods && len(f.Fixes) > 0 && !slices.ContainsFunc(w.says, unsaid) &&
		(w.culprit == "" || f.Culprit.String() == w.culprit) && (w.severity == "" || f.Severity == w.severity)
}

func matchAll(wants []want, report finding.Report) bool {
	unmet := func(w want) bool { return !slices.ContainsFunc(report.Findings, w.matches) }
	return len(report.Findings) == len(wants) && len(report.Unchecked) == 0 && !slices.ContainsFunc(wants, unmet)
}

// A kubelet's retries take a pod through several states, so an answer counts only once it has been given this many times in a row.
const steady = 4

// expect waits until the findings are the wanted ones and no others. No other cause may be named on the way there.
func (s *stage) expect(flags []string, wants ...want) (report finding.Report) {
	s.Helper()
	flags = slices.Concat([]string{"-n", s.namespace}, flags)
	deadline := time.Now().Add(4 * time.Minute)
	for inRow := 0; inRow < steady; time.Sleep(2 * time.Second) {
		var err error
		report, err = s.diagnose(flags...)
		must(s.T, err)
		misleads := slices.ContainsFunc(report.Findings, func(f finding.Finding) bool {
			return !slices.ContainsFunc(wants, func(w want) bool { return w.cause == f.Cause })
		})
		if inRow++; !matchAll(wants, report) {
			inRow = 0
		}
		if misleads || (inRow == 0 && time.Now().After(deadline)) {
			got, _ := json.MarshalIndent(report, "", "  ")
			s.Fatalf("want %+v, got %s", wants, got)
		}
	}
	if os.Getenv("WHYSTUCK_TEST_SHOW") != "" {
		out, _ := s.whystuck(flags...)
		s.Log("\n" + out)
	}
	return report
}

// later gives the flag that diagnoses as of that much from now.
func later(d time.Duration) string { return "--now=" + time.Now().Add(d).UTC().Format(time.RFC3339) }
