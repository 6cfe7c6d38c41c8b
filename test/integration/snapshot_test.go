package integration

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/output/report"
)

// save takes a snapshot, and returns its path.
func (s *stage) save(args ...string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "saved.json.gz")
	if r := s.whystuck(append([]string{"snapshot", "-o", path}, args...)...); r.code != 0 || r.stdout != "" {
		s.Fatalf("%+v", r)
	}
	return path
}

// offline is whystuck for a file. The kubeconfig is named only so that the commands of fixes name it too.
func (s *stage) offline(stdin string, args ...string) result {
	return run(s.Context(), stdin, append(args, "--kubeconfig", s.Kubeconfig, "-o", "json")...)
}

// expectSaved requires that a snapshot gives the very report that the cluster does.
func (s *stage) expectSaved(args ...string) (path string) {
	s.Helper()
	s.eventually(func() error {
		path = s.save(args...)
		now := later(time.Second)
		live, saved := s.whystuck(append(args, now, "-o", "json")...), s.offline("", "-f", path, now)
		if live.code != saved.code || live.stdout != saved.stdout {
			return fmt.Errorf("%v live, exit %d:\n%s\nsaved, exit %d:\n%s%s", args, live.code, live.stdout, saved.code, saved.stdout, saved.stderr)
		}
		return nil
	})
	return path
}

func TestASnapshotGivesTheSameReport(t *testing.T) {
	s := newStage(t)
	right := s.setTroubles()
	if !slices.ContainsFunc(right.Findings, func(f finding.Finding) bool { return len(verified(f)) > 0 }) {
		t.Errorf("there is no verified fix to compare: %+v", right)
	}
	s.sh("k create rolebinding viewer --clusterrole=view --user=viewer")
	path := s.expectSaved()
	s.expectSaved("-l", "app=stored")
	s.require(s.offline("", "-f", s.expectSaved("--as=viewer")), 1, `"forbidden"`)
	s.require(s.offline("", "-f", path, "deploy/fine"), 0, "a snapshot of namespace $NS, taken 20")
	s.require(s.offline("", "-f", path, "-n", "default"), 2, "was taken of namespace $NS")
	s.require(s.offline("", "-f", s.expectSaved("deploy/large"), "deploy/stored"), 2, "was taken of deploy/large in")
	s.require(s.offline(s.whystuck("snapshot", "-o", "-").stdout, "-f", "-", "-f", s.AuditLog()), 1, "ServiceAccountMissing")

	// A snapshot that fails leaves the last one as it was.
	s.require(s.whystuck("snapshot", "-o", path, "--as=nobody"), 2, "cannot list pods")
	s.require(s.whystuck("snapshot", "-o", filepath.Join(path, "below")), 2, "cannot write")
	if s.require(s.offline("", "-f", path), 1, "InsufficientResources"); len(s.filesBeside(path)) != 1 {
		t.Errorf("it left %v", s.filesBeside(path))
	}
}

func (s *stage) filesBeside(path string) []os.DirEntry {
	files, err := os.ReadDir(filepath.Dir(path))
	s.must(err)
	return files
}

func TestCheckPredictsTheSameFromASnapshot(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	const settings = `containers: [{$APP, args: [--mode=fast], env: [{name: REGION, value: north}], resources: {requests: {cpu: %s}}}]`
	// Neither would survive being taken for changed: the one cannot surge, and the other is immutable.
	running := []string{deployment("web", 1, fmt.Sprintf(settings, "1500m")), job("once", fmt.Sprintf(settings, "10m"))}
	s.apply(append(running, budget("web", "minAvailable: 1"))...)
	s.eventually(s.finished)
	s.settle()
	path := s.save("-A")
	same := func(code int, stdin string, args ...string) finding.Report {
		t.Helper()
		args = append([]string{"check", "-n", s.namespace}, args...)
		live, saved := s.offline(stdin, args...), s.offline(stdin, append(args, "--cluster", path)...)
		a, _ := live.report()
		b, err := saved.report()
		x, _ := json.Marshal([]any{a.Findings, a.Drain})
		y, _ := json.Marshal([]any{b.Findings, b.Drain})
		if err != nil || live.code != code || saved.code != code || string(x) != string(y) {
			t.Errorf("%v: want exit %d twice\nlive: %+v\nsaved: %+v", args, code, live, saved)
		}
		return b
	}
	if r := same(0, s.manifests(running...), "-f", "-"); !strings.Contains(fmt.Sprint(r.Unchecked), "assumed to be unchanged") {
		t.Errorf("it does not say what it assumed: %v", r.Unchecked)
	}
	same(1, s.manifests(deployment("web", 1, fmt.Sprintf(settings, "1600m"))), "-f", "-")
	same(1, s.manifests(deployment("api", 1, requests("cpu: 1")), deployment("other", 1, "volumes: [{name: v, secret: {secretName: absent}}], containers: [{$APP, volumeMounts: [{name: v, mountPath: /v}]}]")), "-f", "-")
	same(1, "", "--drain", "node-a")
	s.require(s.offline(s.manifests(deployment("api", 1, "")), "check", "-f", "-", "-n", "default", "--cluster", s.save()), 0, "resourcequotas in default")
}

// plantCanaries puts a value in every place that must keep it, and repeats it where programs and tools do.
func (s *stage) plantCanaries() (manifests string) {
	const container = `containers: [{$APP, command: [serve, canary-command], args: [canary-argument, --password=canary-flag],
		env: [{name: DB_PASSWORD, value: canary-credential}, {name: REGION, value: canary-plain}, %s],
		livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: X-Auth, value: canary-header}]}}, lifecycle: {postStart: {exec: {command: [sh, -c, echo canary-hook]}}},
		resources: {requests: {cpu: %s}}}]`
	from := func(kind, key string) string {
		return fmt.Sprintf("{name: FROM_%s, valueFrom: {%sKeyRef: {name: settings, key: %s}}}", kind, kind, key)
	}
	objects := []string{
		`v1 Secret settings: metadata: {annotations: {copy: canary-secret}}, stringData: {url: canary-secret}`,
		`v1 ConfigMap settings: data: {mode: canary-config}, binaryData: {blob: ` + base64.StdEncoding.EncodeToString([]byte("canary-binary")) + `}`,
		deployment("fine", 1, fmt.Sprintf(container, from("configMap", "mode")+", {name: API_TOKEN, value: canary-healthy}", "10m")),
		deployment("large", 1, fmt.Sprintf(container, from("secret", "url"), "8")),
		deployment("keyless", 1, fmt.Sprintf(container, from("secret", "uri"), "10m")),
		deployment("crashing", 1, fmt.Sprintf(container, from("secret", "url"), "10m")),
		`v1 Pod bare: spec: {containers: [{$APP, env: [{name: ZONE, value: canary-bare}]}]}`,
		cronJob("nightly", fmt.Sprintf(container, "{name: LATER, value: canary-template}", "10m")),
	}
	s.node("node-a")
	s.apply(objects...)
	s.sh(`for name in fine keyless crashing; do k rollout status --timeout=45s deploy/$name; done; k wait pod/bare --for=condition=Ready
		k annotate deploy --all kapp.k14s.io/original='{"value": "canary-copied"}' kubernetes.io/change-cause='kubectl set env A=canary-recorded' note=canary-template`)
	fail := func(app string, status corev1.ContainerStatus) corev1.Pod {
		pod := s.podOf(app)
		status.Name, status.Image = "app", "example.test/app"
		pod.Status.ContainerStatuses, pod.Status.Conditions = []corev1.ContainerStatus{status}, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		_, err := s.Client.CoreV1().Pods(s.namespace).UpdateStatus(s.Context(), &pod, metav1.UpdateOptions{})
		s.must(err)
		return pod
	}
	waiting := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	fail("keyless", corev1.ContainerStatus{State: waiting("CreateContainerConfigError", s.expand("couldn't find key uri in Secret $NS/settings"))})
	crashing := fail("crashing", corev1.ContainerStatus{RestartCount: 5, State: waiting("CrashLoopBackOff", ""), LastTerminationState: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, FinishedAt: metav1.Now(), Message: "fatal: neither canary-credential nor canary-secret is accepted"},
	}})
	s.event(crashing.Name, "Unhealthy", "Liveness probe failed: tried canary-credential in canary-plain, then token=canary-labelled", 0)
	s.event(s.podOf("fine").Name, "Reloaded", "now using canary-healthy, canary-bare and canary-plain", 0)
	return s.manifests(objects...)
}

func TestACanaryReachesNoOutput(t *testing.T) {
	s := newStage(t)
	manifests := s.plantCanaries()
	// The control plane has no kubelet to give a log.
	s.Plane = new(*s.Plane)
	s.Kubeconfig = s.behind(only(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/log") }, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, "FROM_secret=canary-secret in canary-plain\nfatal: login with canary-credential failed\n")
	}))
	clean := func(what, text string) {
		t.Helper()
		// The second is how the first begins in base64.
		for _, mark := range []string{"canary", "Y2FuYXJ5"} {
			if i := strings.Index(text, mark); i >= 0 {
				t.Errorf("%s has …%s…", what, text[max(0, i-100):min(len(text), i+40)])
			}
		}
	}
	dump, path := s.sh("kubectl get nodes -o yaml; k get deploy,rs,cronjobs,pods,events,secrets,configmaps -o yaml"), s.expectSaved()
	narrow := s.save("deploy/crashing", "deploy/keyless")
	// A narrow snapshot has no reason to read this ConfigMap, and so could not know its value.
	s.event(s.podOf("fine").Name, "Reloaded", "now using canary-config", 0)
	for _, saved := range []string{path, narrow, s.save("-A")} {
		file, err := os.Open(saved)
		s.must(err)
		plain, err := gzip.NewReader(file)
		s.must(err)
		text, err := io.ReadAll(plain)
		s.must(errors.Join(err, file.Close()))
		if clean("the snapshot", string(text)); !strings.Contains(string(text), "fatal: login with ***") || !strings.Contains(dump, "canary-healthy") {
			t.Error("the canaries were not there to be found")
		}
	}
	try := func(formats []report.Format, stdin string, args ...string) {
		for _, format := range formats {
			r := run(t.Context(), stdin, append(args, "--kubeconfig", s.Kubeconfig, "-n", s.namespace, "--full", "-o", string(format))...)
			if clean(fmt.Sprint(args, format), r.stdout+r.stderr); r.code != 1 {
				t.Errorf("%v as %s: %+v", args, format, r)
			}
		}
	}
	try(report.Formats, "")
	try(report.Formats, "", "-f", path)
	try(report.Formats, dump, "-f", "-", "-v")
	try(report.Formats, "", "wait", "deploy/keyless", "deploy/crashing", "--timeout=1s")
	try(report.CheckFormats, manifests, "check", "-f", "-")
	try(report.CheckFormats, manifests, "check", "-f", "-", "--cluster", path)
	try(report.CheckFormats, "", "check", "--drain", "node-a")

	answer, err := s.onStdio("--kubeconfig", s.Kubeconfig).call("explain", `{"namespace": "$NS"}`)
	s.must(err)
	told, err := json.Marshal(answer)
	if clean("the MCP tool's answer", string(told)); err != nil || len(answer.Findings) == 0 {
		t.Errorf("%v: %s", err, told)
	}
}

func TestASnapshotWithoutLogsHasNoTerminationMessages(t *testing.T) {
	s := newStage(t)
	s.apply("v1 Pod api: spec: {nodeName: gone, initContainers: [{name: init, image: i}], containers: [{$APP}, {name: broken, image: i}]}")
	s.sh(`k debug api --image=i -c debug --profile=baseline`)
	ended := func(name, reason, message string) string {
		state := fmt.Sprintf(`{"terminated":{"exitCode":1,"reason":%q,"message":%q}}`, reason, message)
		return fmt.Sprintf(`{"name":%q,"image":"i","imageID":"","ready":false,"restartCount":3,"state":%s,"lastState":%[2]s}`, name, state)
	}
	const tail, startError = "the end of the log", "executable file not found in $PATH"
	s.sh(fmt.Sprintf(`k patch pod api --subresource=status -p '{"status":{"initContainerStatuses":[%s],"containerStatuses":[%s,%s],"ephemeralContainerStatuses":[%s]}}'`,
		ended("init", "Error", tail), ended("app", "OOMKilled", tail), ended("broken", "StartError", startError), ended("debug", "Error", tail)))
	for flag, tails := range map[string]int{"--no-logs=false": 6, "--no-logs": 0} {
		text := s.sh("gzip -dc " + s.save(flag))
		if strings.Count(text, tail) != tails || strings.Count(text, startError) != 2 {
			t.Errorf("%s: want %d ends of logs and the runtime's error:\n%s", flag, tails, text)
		}
	}
}
