package container_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func on(pods ...Part) []Part { return append(pods, Node("a")) }

func web() *Builder { return Pod("web", "20m").On("a") }

func waiting(pod *Builder, reason, message string) *Builder {
	return pod.Started(fmt.Sprintf("state: {waiting: {reason: %s, message: %q}}", reason, message))
}

func backingOff(exit string) *Builder {
	return web().Started("restartCount: 6, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {" + exit + "}}")
}

func TestPulls(t *testing.T) {
	const backOff = `Back-off pulling image "registry.test/app:1"`
	failing := func(pod *Builder, why string) *Builder {
		return waiting(pod, "ImagePullBackOff", backOff).Event("2m", "Failed", `Failed to pull image "registry.test/app:1": `+why).Event("2m", "Failed", "Error: ErrImagePull")
	}
	const secret = "spec: {imagePullSecrets: [{name: regcred}]}"
	Run(t, []Case{
		{Name: "the reason is in an event", Given: on(failing(web(), "manifest unknown")), Want: []string{"ImageNotFound Pod shop/web high confirmed"}},
		{Name: "the event has expired", Given: on(waiting(web(), "ImagePullBackOff", backOff)), Want: []string{"ImagePullFailed Pod shop/web high likely"}},
		{Name: "an event about another image does not count", Want: []string{"ImagePullFailed"},
			Given: on(waiting(web(), "ImagePullBackOff", backOff).Event("9m", "Failed", `Failed to pull image "registry.test/app:0": manifest unknown`))},
		{Name: "the old pods show the tag that works", Want: []string{"ImageNotFound Deployment shop/web high"}, Says: []string{"set image deployment/web app=registry.test/app:0"},
			Given: on(failing(web().Of("ReplicaSet web-2"), "not found: manifest unknown"), Pod("old", "9h").Of("ReplicaSet web-1").Container("image: registry.test/app:0").On("a").Ready())},
		{Name: "the innermost reason counts", Given: on(failing(web(), "rpc error: code = NotFound desc = no match for platform in manifest: not found")), Want: []string{"PlatformMismatch"}},
		{Name: "there is no pull secret", Given: on(failing(web(), "401 Unauthorized")), Want: []string{"ImagePullDenied"}, Says: []string{"no pull secret"}},
		{Name: "the pull secret is in another namespace", Given: on(failing(web().With(secret), "401 Unauthorized"), Object("Secret other/regcred", "")),
			Want: []string{"ImagePullDenied"}, Says: []string{"regcred does not exist", "Namespace other has one"}},
		{Name: "the pull secret is wrong", Given: on(failing(web().With(secret), "401 Unauthorized"), Object("Secret regcred", "")), Want: []string{"ImagePullDenied"}, Says: []string{"are wrong"}},
		{Name: "one registry is one finding", Given: on(failing(web(), "429 Too Many Requests"), failing(Pod("api", "5m").On("a"), "toomanyrequests")), Want: []string{"ImagePullRateLimited Registry registry.test"}},
		{Name: "a slow pull is a wait", Given: on(web().Event("9m", "Pulling", `Pulling image "registry.test/app:1"`)), Waiting: 1},
		{Name: "then it has stalled", Given: on(web().Event("11m", "Pulling", `Pulling image "registry.test/app:1"`)), Want: []string{"ImagePullStalled"}},
	})
}

func TestStarts(t *testing.T) {
	Run(t, []Case{
		{Name: "a back-off hides a start error", Want: []string{"ContainerStartFailed"}, Says: []string{"/run.sh is not executable"},
			Given: on(backingOff(`reason: StartError, exitCode: 128, message: 'unable to start container process: exec: "/run.sh": permission denied: unknown'`))},
		{Name: "and a program of another architecture", Given: on(backingOff("exitCode: 255").Log("app", "exec /app: exec format error")), Want: []string{"PlatformMismatch"}},
		{Name: "a limit in the wrong unit", Want: []string{"OOMKilled"}, Says: []string{"512Mi was probably meant"},
			Given: on(waiting(web().Container("resources: {limits: {memory: 512m}}"), "RunContainerError", "container init was OOM-killed (memory limit too low?)"))},
		{Name: "root is not allowed", Given: on(waiting(web(), "CreateContainerConfigError", "container has runAsNonRoot and image will run as root")), Want: []string{"ContainerConfigError"}},
		{Name: "workloads that lack one Secret are one finding", Want: []string{"ConfigMissing Secret shop/db"},
			Given: on(waiting(web(), "CreateContainerConfigError", `secret "db" not found`), waiting(Pod("api", "5m").On("a"), "CreateContainerConfigError", `secret "db" not found`))},
		{Name: "the next missing thing is named once the first is there", Want: []string{"ConfigMissing"}, Says: []string{`ConfigMap "flags"`},
			Given: on(Object("Secret db", ""), waiting(web().Container("envFrom: [{secretRef: {name: db}}, {configMapRef: {name: flags}}]"), "CreateContainerConfigError", `secret "db" not found`))},
	})
}

func TestExits(t *testing.T) {
	const (
		liveness = "livenessProbe: {httpGet: {path: /health, port: 80}, initialDelaySeconds: 10, periodSeconds: 10, failureThreshold: 3}"
		refused  = "Liveness probe failed: dial tcp: connection refused"
		killing  = "Container app failed liveness probe, will be restarted"
	)
	rerun := func(ago string) *Builder {
		return web().Ready().Started("ready: true, restartCount: 4, state: {running: {startedAt: @" + ago + "}}, lastState: {terminated: {exitCode: 3, startedAt: @182s, finishedAt: @180s}}")
	}
	restarted := func(times int, ago string) *Builder {
		return web().Ready(fmt.Sprintf("restartCount: %d, lastState: {terminated: {exitCode: 137, finishedAt: @%s}}", times, ago))
	}
	Run(t, []Case{
		{Name: "a crash quotes its log with credentials masked", Want: []string{"CrashLoop Pod shop/web high confirmed"}, Says: []string{"code 3", "fatal: cannot reach"}, Omits: []string{"s3cret", "canary-value"},
			Given: on(Object("Secret db", "stringData: {key: canary-value}"), backingOff("exitCode: 3").Log("app", "using canary-value", "fatal: cannot reach postgres://app:s3cret@db/x", "bye"))},
		{Name: "a termination message loses the values of plain settings", Want: []string{"CrashLoop"}, Says: []string{"fatal: *** or ***"}, Omits: []string{"canary"},
			Given: on(Object("ConfigMap app", "data: {password: canary-config}"), backingOff("exitCode: 3, message: 'fatal: canary-plain or canary-config'").Container("env: [{name: REGION, value: canary-plain}]"))},
		{Name: "so does a probe's output", Want: []string{"ProbeKilled"}, Says: []string{"no reply from ***"}, Omits: []string{"canary"},
			Given: on(backingOff("exitCode: 137, startedAt: @2m, finishedAt: @1m").Container(liveness+", env: [{name: REGION, value: canary-plain}]").
				Event("1m", "Unhealthy", "Liveness probe failed: no reply from canary-plain").Event("1m", "Killing", killing))},
		{Name: "a program that finishes is restarted too", Given: on(backingOff("reason: Completed, exitCode: 0")), Want: []string{"CrashLoop"}, Says: []string{"as a Job"}},
		{Name: "memory outweighs a failing probe", Want: []string{"OOMKilled"}, Says: []string{"300Mi"},
			Given: on(backingOff("reason: OOMKilled, exitCode: 137").Container(liveness+", resources: {limits: {memory: 300Mi}}").Event("1m", "Unhealthy", refused))},
		{Name: "137 alone is neither", Given: on(backingOff("reason: Error, exitCode: 137")), Want: []string{"CrashLoop"}},
		{Name: "a probe kills it, though its event is old", Want: []string{"ProbeKilled Pod shop/web high confirmed"}, Says: []string{"GET /health on port 80", "nothing listens"},
			Given: on(backingOff("exitCode: 137, startedAt: @2m, finishedAt: @1m").Container(liveness).Event("15m", "Unhealthy", refused).Event("15m", "Killing", killing))},
		{Name: "it dies sooner than the probe could kill it", Want: []string{"CrashLoop"},
			Given: on(backingOff("exitCode: 137, startedAt: @65s, finishedAt: @1m").Container(liveness).Event("15m", "Killing", killing))},
		{Name: "without events its lifetime points at the probe", Unread: []snapshot.Kind{snapshot.Events}, Want: []string{"ProbeKilled Pod shop/web high possible"},
			Given: on(backingOff("exitCode: 143, startedAt: @100s, finishedAt: @1m").Container(liveness))},
		{Name: "ready for an instant between two crashes is no recovery", Given: on(rerun("1s")), Want: []string{"CrashLoop Pod shop/web high"}},
		{Name: "outlasting the last run is", Given: on(rerun("2m")), Want: []string{"CrashLoop Pod shop/web warning"}},
		{Name: "ready after two recent restarts is a warning", Given: on(restarted(2, "9m")), Want: []string{"CrashLoop Pod shop/web warning"}},
		{Name: "old restarts are nothing", Given: on(restarted(40, "11m"))},
		{Name: "one restart is nothing", Given: on(restarted(1, "1m"))},
		{Name: "unless a probe explains it", Given: on(restarted(1, "1m").Event("1m", "Killing", killing)), Want: []string{"ProbeKilled Pod shop/web warning"}},
		{Name: "a reboot is no crash", Given: on(web().Ready("restartCount: 3, lastState: {terminated: {reason: Unknown, exitCode: 255, finishedAt: @1m}}"))},
		{Name: "an init container crashes", Want: []string{"CrashLoop"}, Says: []string{`Init container "migrate"`}, Given: on(web().With(
			"spec: {initContainers: [{name: migrate}]}, status: {initContainerStatuses: [{name: migrate, restartCount: 3, state: {terminated: {exitCode: 1}}}]}"))},
		{Name: "a workload with no ready pod is critical", Want: []string{"CrashLoop Deployment shop/web critical"},
			Given: on(Object("Deployment web", "spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1}"), backingOff("exitCode: 1").Of("ReplicaSet web-1"))},
	})
}

func TestReadiness(t *testing.T) {
	unready := func(started string) *Builder {
		return web().Container("ports: [{containerPort: 8080}], readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 60}").
			Started("state: {running: {startedAt: @"+started+"}}").Event("1s", "Unhealthy", "Readiness probe failed: connection refused")
	}
	initRuns := func(spec, since string) *Builder {
		return web().With("spec: {initContainers: [{name: wait, " + spec + "}]}, status: {podIP: 10.0.0.1, initContainerStatuses: [{name: wait, ready: true, state: {running: {startedAt: @" + since + "}}}]}")
	}
	Run(t, []Case{
		{Name: "it has thirty seconds past the initial delay", Given: on(unready("89s")), Waiting: 1},
		{Name: "then it is a warning", Given: on(unready("90s")), Want: []string{"ReadinessFailing Pod shop/web warning"}, Says: []string{"declares port 8080, not 80"}},
		{Name: "for five minutes", Given: on(unready("6m")), Want: []string{"ReadinessFailing Pod shop/web high"}},
		{Name: "a probe's arguments are not repeated", Want: []string{"ReadinessFailing"}, Omits: []string{"hunter2"},
			Given: on(web().Container("readinessProbe: {exec: {command: [mysqladmin, -phunter2]}}").Started("state: {running: {startedAt: @9m}}"))},
		{Name: "a startup probe has its own time", Waiting: 1,
			Given: on(web().Container("startupProbe: {tcpSocket: {port: 80}, periodSeconds: 10, failureThreshold: 120}").Started("started: false, state: {running: {startedAt: @15m}}"))},
		{Name: "a gate that nobody sets", Want: []string{"ReadinessFailing"}, Says: []string{"lb.test/healthy"},
			Given: on(web().Ready().With("spec: {readinessGates: [{conditionType: lb.test/healthy}]}").Condition(corev1.PodReady, corev1.ConditionFalse, ""))},
		{Name: "an init container may run for ten minutes", Given: on(initRuns("", "9m")), Waiting: 1},
		{Name: "but no longer", Given: on(initRuns("", "11m").Log("wait", "db:5432 - no response")), Want: []string{"InitContainerBlocked"}, Says: []string{"db:5432"}},
		{Name: "a sidecar is meant to run", Given: on(initRuns("restartPolicy: Always", "19m").Ready())},
	})
}

func TestPostStartHooks(t *testing.T) {
	const spec = "env: [{name: REGION, value: canary-plain}], lifecycle: {postStart: {exec: {command: [register, canary-argument]}}}"
	failed := func(output string) string {
		return `Exec lifecycle hook ([register canary-argument]) for Container "app" in Pod "web_shop(1)" failed - error: command 'register canary-argument' exited with 1: ` + output
	}
	want := []string{"ContainerStartFailed"}
	Run(t, []Case{
		{Name: "a status loses the hook's arguments and the settings", Want: want, Says: []string{"postStart hook fails", "no reply from ***"}, Omits: []string{"canary"},
			Given: on(waiting(web().Container(spec), "PostStartHookError", failed("no reply from canary-plain")))},
		{Name: "so does an event", Want: want, Says: []string{"no reply from ***"}, Omits: []string{"canary"},
			Given: on(backingOff("exitCode: 137").Container(spec).Event("1m", "FailedPostStartHook", failed("no reply from canary-plain")))},
		{Name: "what a hook prints is not the kubelet's word", Want: want, Says: []string{"postStart hook fails"},
			Given: on(waiting(web().Container(spec), "PostStartHookError", failed(`secrets "peer" not found`)))},
	})
}

func TestAMountThatHidesTheProgram(t *testing.T) {
	missing := func(mountPath string) []Part {
		return on(waiting(web().Container("volumeMounts: [{name: conf, mountPath: "+mountPath+"}]"), "CreateContainerError", `exec: "/opt/app/run.sh": stat /opt/app/run.sh: no such file or directory`))
	}
	Run(t, []Case{
		{Name: "is blamed", Given: missing("/opt/app"), Want: []string{"ContainerStartFailed Pod shop/web high likely"}, Says: []string{`volume "conf" is mounted over /opt/app`}, Omits: []string{"to the image"}},
		{Name: "one beside it is not", Given: missing("/opt/ap"), Want: []string{"ContainerStartFailed Pod shop/web high confirmed"}, Says: []string{"the image has no program"}},
	})
}

func TestTheRiskOfAdvice(t *testing.T) {
	const crash = "exitCode: 1, finishedAt: @1m"
	gated := web().Ready().With("spec: {readinessGates: [{conditionType: lb.test/healthy}]}").Condition(corev1.PodReady, corev1.ConditionFalse, "")
	for name, c := range map[string]struct {
		pod  *Builder
		want string
	}{
		"a rollback restarts pods":            {backingOff(crash).Of("ReplicaSet web-1"), "[safe restarts]"},
		"a bare pod has nothing to roll back": {backingOff(crash), "[safe]"},
		"a readiness gate is a safeguard":     {gated, "[safe destructive]"},
	} {
		var risks []string
		for _, f := range (Case{Given: on(c.pod)}).Diagnose(t).Findings[0].Fixes {
			risks = append(risks, string(f.Risk))
		}
		if got := fmt.Sprint(risks); got != c.want {
			t.Errorf("%s: the risks are %s, want %s", name, got, c.want)
		}
	}
}
