// Package integration tests whystuck against a real control plane.
package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/cli"
	"github.com/whystuck/whystuck/test/controlplane"
)

var (
	stopPlane  = func() {}
	startPlane = sync.OnceValues(func() (*controlplane.Plane, error) {
		plane, err := controlplane.Start()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		stopPlane = func() { cancel(); plane.Stop() }
		return plane, plane.ReportPods(ctx)
	})
	namespaces atomic.Int32
)

// asProgram makes the test binary run as whystuck, for tests that need a process to kill.
const asProgram = "WHYSTUCK_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Run(context.Background(), cli.Process{Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}))
	}
	defer func() { stopPlane() }()
	m.Run()
}

// stage is one test's namespace on the shared control plane. Tests that have nodes must not run in parallel.
type stage struct {
	*testing.T
	*controlplane.Plane
	namespace string
	// between is run between the commands of a fix, so that controllers have time to act.
	between string
}

func newStage(t *testing.T) *stage {
	t.Helper()
	controlplane.Require(t)
	plane, err := startPlane()
	if err != nil {
		t.Fatal(err)
	}
	return stageOn(t, plane)
}

func stageOn(t *testing.T, plane *controlplane.Plane) *stage {
	t.Helper()
	s := &stage{T: t, Plane: plane, namespace: fmt.Sprintf("t%d", namespaces.Add(1))}
	_, err := s.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{})
	s.must(err)
	s.eventually(func() error {
		_, err := s.Client.CoreV1().ServiceAccounts(s.namespace).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	t.Cleanup(s.clear)
	return s
}

// clear removes what could reach into the next test: the nodes, and the pods that would take the next ones.
func (s *stage) clear() {
	ctx, all := context.Background(), metav1.ListOptions{}
	now := metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}
	if err := s.Client.CoreV1().Namespaces().Delete(ctx, s.namespace, now); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		s.must(err)
	}
	s.must(s.Client.CoreV1().Pods(s.namespace).DeleteCollection(ctx, now, all))
	// A pod that a finalizer holds would hold resources on the next test's node of that name.
	held, err := s.Client.CoreV1().Pods(s.namespace).List(ctx, all)
	s.must(err)
	for _, pod := range held.Items {
		_, _ = s.Client.CoreV1().Pods(s.namespace).Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	}
	s.must(s.Client.CoreV1().Nodes().DeleteCollection(ctx, now, all))
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) eventually(check func() error) {
	s.Helper()
	err := check()
	for deadline := time.Now().Add(45 * time.Second); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(100 * time.Millisecond)
	}
	s.must(err)
}

// expand fills in the namespace, which also keeps cluster-wide names apart, and the fields that every container and selector has.
func (s *stage) expand(text string) string {
	return strings.NewReplacer("$NS", s.namespace, "$APP", "name: app, image: example.test/app").Replace(text)
}

// sh runs a script in which k is kubectl in the test's namespace.
func (s *stage) sh(script string) string {
	s.Helper()
	out, err := s.Shell(s.expand(`k() { kubectl -n $NS "$@"; }; `+script), "")
	s.must(err)
	return out
}

// apply applies objects, each written as "apiVersion Kind name: the other fields".
func (s *stage) apply(objects ...string) {
	s.Helper()
	_, err := s.Shell("kubectl -n "+s.namespace+" apply -f -", s.manifests(objects...))
	s.must(err)
}

func (s *stage) manifests(objects ...string) string {
	var documents []string
	for _, object := range objects {
		head, body, _ := strings.Cut(object, ":")
		words := strings.Fields(head)
		metadata := "metadata: {name: " + words[2]
		if rest, has := strings.CutPrefix(strings.TrimSpace(body), "metadata: {"); has {
			body = metadata + ", " + rest
		} else {
			body = metadata + "}, " + body
		}
		documents = append(documents, fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", words[0], words[1], body))
	}
	return "---\n" + s.expand(strings.Join(documents, "\n---\n"))
}

// node adds nodes, each written as "name" or "name: changes".
func (s *stage) node(nodes ...string) {
	s.Helper()
	for _, node := range nodes {
		name, changes, _ := strings.Cut(node, ":")
		_, err := s.Client.CoreV1().Nodes().Create(s.Context(), controlplane.Node(s, name, "{"+s.expand(changes)+"}"), metav1.CreateOptions{})
		s.must(err)
	}
}

// deployment writes a Deployment. Unless the pod spec has containers, it gets one.
func deployment(name string, replicas int, podSpec string) string {
	return fmt.Sprintf("apps/v1 Deployment %s: spec: {replicas: %d, %s}", name, replicas, template(name, podSpec))
}

func template(name, podSpec string) string {
	return fmt.Sprintf("selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: %s}", name, withContainer(podSpec))
}

func withContainer(podSpec string) string {
	if !strings.Contains(podSpec, "containers:") {
		podSpec = "containers: [{$APP}], " + podSpec
	}
	return "{" + podSpec + "}"
}

func requests(resources string) string {
	return "containers: [{$APP, resources: {requests: {" + resources + "}}}]"
}

// result is one run of the command.
type result struct {
	code           int
	stdout, stderr string
}

func run(ctx context.Context, stdin string, args ...string) result {
	var stdout, stderr bytes.Buffer
	code := cli.Run(ctx, cli.Process{
		Args: append([]string{"whystuck"}, args...), Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr,
		Getenv: func(string) string { return "" },
	})
	return result{code, stdout.String(), stderr.String()}
}

func (s *stage) whystuck(args ...string) result {
	return run(s.Context(), "", append([]string{"--kubeconfig", s.Kubeconfig, "-n", s.namespace}, args...)...)
}

func (r result) report() (report finding.Report, err error) {
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		return report, fmt.Errorf("exit %d: %s%s", r.code, r.stdout, r.stderr)
	}
	return report, nil
}

// want is the only finding that there must be.
type want struct {
	// is gives the cause and the subject, and culprit the culprit if there must be one.
	is, culprit string
	// says are in the summary, the detail, the nodes or the fixes.
	says []string
}

func (s *stage) check(r result, w want) (finding.Finding, error) {
	report, err := r.report()
	if err != nil {
		return finding.Finding{}, err
	}
	if len(report.Findings) != 1 || r.code != 1 {
		return finding.Finding{}, fmt.Errorf("want one finding and exit 1, got exit %d: %s", r.code, r.stdout)
	}
	f := report.Findings[0]
	told := fmt.Sprint(f.Summary, " ", f.Detail, f.Nodes, f.Fixes)
	if got := fmt.Sprint(f.Cause, " ", f.Subject); got != s.expand(w.is) || (w.culprit != "" && f.Culprit.String() != s.expand(w.culprit)) || len(f.Fixes) == 0 {
		return f, fmt.Errorf("want %s, culprit %q and a fix, got %s", w.is, w.culprit, r.stdout)
	}
	for _, text := range w.says {
		if !strings.Contains(told, s.expand(text)) {
			return f, fmt.Errorf("it does not say %q: %s", text, r.stdout)
		}
	}
	return f, nil
}

// expect waits until the live diagnosis is the wanted one.
func (s *stage) expect(w want, args ...string) (f finding.Finding) {
	s.Helper()
	s.eventually(func() (err error) {
		f, err = s.check(s.whystuck(append(args, "-o", "json")...), w)
		return err
	})
	s.show(args...)
	return f
}

func (s *stage) showing() bool { return os.Getenv("WHYSTUCK_TEST_SHOW") != "" }

func (s *stage) show(args ...string) {
	if s.showing() {
		s.Log("\n" + s.whystuck(args...).stdout)
	}
}

// afterGrace diagnoses as of a time when a gate or an absent scheduler counts.
func afterGrace() string { return later(3 * time.Minute) }

const everything = "pods,deploy,rs,rc,sts,ds,jobs,cronjobs,hpa,events,nodes,ns,pvc,pv,sc,quota,limits,sa,pc,runtimeclasses,svc,endpointslices,csinodes,csidrivers," +
	"csistoragecapacities,mutatingwebhookconfigurations,validatingwebhookconfigurations,resourceclaims,resourceclaimtemplates,resourceslices,deviceclasses"

// expectEverywhere is expect, and then requires the same cause and subject from a dump, describe output and a server.
func (s *stage) expectEverywhere(w want) finding.Finding {
	s.Helper()
	f := s.expect(w)
	now := time.Now().Add(time.Second).UTC().Format(time.RFC3339)
	dump := s.sh("kubectl get -A -o yaml " + everything)
	_, err := s.check(run(s.Context(), dump, "-f", "-", "-n", s.namespace, "-o", "json", "--now", now), want{is: w.is, culprit: w.culprit})
	s.must(err)
	// Text shows less, so a culprit may go unnamed, but the cause is the same.
	args := []string{"-f", "-", "-o", "json", "-n", s.namespace}
	if f.Cause == cause.NamespaceTerminating {
		// Text does not tell since when, so the namespace would count as stuck too.
		args = append(args, f.Subject.Kind+"/"+f.Subject.Name)
	}
	text := s.sh(`for kind in ` + described + `; do echo "$ kubectl -n $NS describe $kind"; k describe $kind 2>&1; done`)
	if _, err := s.check(run(s.Context(), text, args...), want{is: w.is}); err != nil {
		s.Errorf("from describe: %v\n%s", err, text)
	}
	s.expectServed(w)
	return f
}

const described = "pods deploy rs rc sts ds jobs cronjobs nodes pvc pv sc quota limits ns/$NS"

// expectHealthy waits until nothing is stuck or waiting.
func (s *stage) expectHealthy(args ...string) {
	s.Helper()
	s.eventually(func() error {
		r := s.whystuck(append(args, "-o", "json")...)
		if report, err := r.report(); err != nil || r.code != 0 || len(report.Findings)+len(report.Waiting) > 0 {
			return fmt.Errorf("want nothing stuck, got exit %d: %s%s", r.code, r.stdout, r.stderr)
		}
		return nil
	})
}

// later gives the flag that diagnoses as of that much from now.
func later(d time.Duration) string { return "--now=" + time.Now().Add(d).UTC().Format(time.RFC3339) }
