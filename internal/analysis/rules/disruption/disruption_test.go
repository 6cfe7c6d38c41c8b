package disruption_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func on(parts ...Part) []Part { return append(parts, Node("a")) }

func TestDeletion(t *testing.T) {
	running := func() *Builder { return Pod("web", "9h").On("a").Ready() }
	const mountsData = "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}"
	claim := func() *Builder {
		return Object("PersistentVolumeClaim data", "status: {phase: Bound}").Deleted("5m", 0, "kubernetes.io/pvc-protection")
	}
	Run(t, []Case{
		{Name: "a pod has its grace period and a minute", Given: on(running().Deleted("89s", 30)), Waiting: 1},
		{Name: "then the kubelet is late", Given: on(running().Deleted("90s", 30)), Want: []string{"TerminationStuck Pod shop/web high likely"}},
		{Name: "a container that cannot be killed comes before a finalizer", Want: []string{"TerminationStuck Pod shop/web high confirmed"}, Says: []string{"state D", "example.test/x"},
			Given: on(running().Deleted("1h", 30, "example.test/x").Event("1m", "FailedKillPod", `error killing pod: failed to "KillContainer" for "app" with KillContainerError: "DeadlineExceeded"`))},
		{Name: "a finalizer's controller is alive", Want: []string{"FinalizerStuck Pod shop/web"}, Says: []string{"Deployment mesh/kuma-controller, which is running"},
			Given: on(running().Deleted("1h", 0, "kuma.io/drain"), Object("Deployment mesh/kuma-controller", "status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1}"))},
		{Name: "the manager that set it names its controller", Want: []string{"FinalizerStuck"}, Says: []string{"Deployment shop/sweeper, which has no ready pod"},
			Given: on(Object("Deployment sweeper", "spec: {replicas: 0}"), running().Deleted("1h", 0, "example.com/cleanup").
				With(`metadata: {managedFields: [{manager: sweeper, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"example.com/cleanup"': {}}}}}]}`))},
		{Name: "a Job's pod outlives its Job", Want: []string{"FinalizerStuck Job shop/once"}, Says: []string{"no longer exists"},
			Given: on(running().Of("Job once").With("status: {phase: Succeeded}").Deleted("9h", 0, "batch.kubernetes.io/job-tracking"))},
		{Name: "a claim is protected while in use", Given: on(claim(), running().With(mountsData)), Want: []string{"FinalizerStuck PersistentVolumeClaim shop/data"}, Says: []string{"pod web uses it"}},
		{Name: "a claim that waits for a stuck pod is part of that", Given: on(claim(), running().With(mountsData).Deleted("5m", 30)), Want: []string{"TerminationStuck"}, Says: []string{"PersistentVolumeClaim shop/data"}},
		{Name: "a dead API holds every namespace", Want: []string{"FinalizerStuck APIService v1beta1.metrics.k8s.io"}, Given: on(running(), deadAPI("old"), deadAPI("older"))},
	})
}

func deadAPI(namespace string) Part {
	return Object("Namespace "+namespace, `status: {phase: Terminating, conditions: [{type: NamespaceDeletionDiscoveryFailure, status: "True",
		message: "Discovery failed for some groups, 1 failing: unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: stale GroupVersion discovery"}]}`).Deleted("1h", 0)
}

func TestEndedPods(t *testing.T) {
	ended := func(name, age, reason, message string) *Builder {
		return Pod(name, age).Of("ReplicaSet web-1").On("a").With(fmt.Sprintf("status: {phase: Failed, reason: %q, message: %q}", reason, message))
	}
	evicted := func(name, age string) *Builder {
		return ended(name, age, "Evicted", "The node was low on resource: memory.")
	}
	owner := func(ready int) Part {
		return Object("ReplicaSet web-1", fmt.Sprintf("spec: {replicas: 1}, status: {replicas: 1, readyReplicas: %d}", ready))
	}
	Run(t, []Case{
		{Name: "an evicted pod that was replaced is nothing", Given: on(owner(1), evicted("x", "5m"))},
		{Name: "unless it is asked about", Given: on(owner(1), evicted("x", "5m")), Asking: "x", Want: []string{"NodePressureEviction"}},
		{Name: "or it keeps happening", Given: on(owner(1), evicted("x", "5m"), evicted("y", "15m"), evicted("z", "25m")), Want: []string{"NodePressureEviction ReplicaSet shop/web-1 high"}, Says: []string{"3 pods"}},
		{Name: "old ones do not add up", Given: on(owner(1), evicted("x", "5h"), evicted("y", "6h"), evicted("z", "7h"))},
		{Name: "or its owner is short", Given: on(owner(0), evicted("x", "5m")), Want: []string{"NodePressureEviction"}},
		{Name: "or unknown", Given: on(evicted("x", "5m")), Unread: snapshot.WorkloadKinds, Want: []string{"NodePressureEviction Deployment shop/web warning"}},
		{Name: "a stuck replacement matters more", Want: []string{"ImageNotFound"},
			Given: on(owner(0), evicted("x", "5m"), Pod("y", "4m").Of("ReplicaSet web-1").On("a").State("state: {waiting: {reason: InvalidImageName}}"))},
		{Name: "the kubelet refused it", Given: on(owner(0), ended("x", "5m", "OutOfcpu", "Pod was rejected: Node didn't have enough resource: cpu")), Want: []string{"KubeletRejected"}},
		{Name: "it was preempted", Want: []string{"Preempted"}, Says: []string{"Pod shop/urgent"}, Given: on(owner(0), Pod("urgent", "1m").On("a").Ready(), ended("x", "5m", "", "").
			With(fmt.Sprintf(`status: {conditions: [{type: DisruptionTarget, status: "True", reason: %s}]}`, corev1.PodReasonPreemptionByScheduler)).Event("1m", "Preempted", "Preempted by pod uid-urgent on node a"))},
		{Name: "a completed pod is nothing", Given: on(Pod("done", "9h").On("a").With("status: {phase: Succeeded}"))},
	})
}

func TestJobs(t *testing.T) {
	const failed = `status: {failed: 3, conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded, lastTransitionTime: @5m}]}`
	attempt := func(name, exit string) *Builder {
		return Pod(name, "10m").Of("Job run-1").On("a").Started("state: {terminated: {"+exit+"}}").With("status: {phase: Failed}").Log("app", "error: no such table")
	}
	cron := func(fields string) Part {
		return Object("CronJob run", `spec: {schedule: "@yearly", `+fields+`}, status: {lastScheduleTime: @1h}`)
	}
	Run(t, []Case{
		{Name: "a Job gave up", Given: on(Object("Job run-1", failed), attempt("x", "exitCode: 2")), Want: []string{"JobFailed Job shop/run-1"}, Says: []string{"3 failed attempts", "code 2", "no such table"}},
		{Name: "its pods are gone", Given: on(Object("Job run-1", failed)), Want: []string{"JobFailed"}},
		{Name: "its condition gives no reason", Given: on(Object("Job run-1", `status: {conditions: [{type: Failed, status: "True"}]}`)),
			Want: []string{"JobFailed"}, Omits: []string{"Failed: :"}},
		{Name: "another code says why", Given: on(Object("Job run-1", failed), attempt("x", "reason: OOMKilled, exitCode: 137")), Want: []string{"OOMKilled Job shop/run-1"}},
		{Name: "one failed attempt is nothing", Given: on(Object("Job run-1", "status: {failed: 1}"), attempt("x", "exitCode: 2"))},
		{Name: "two are a crash loop", Given: on(Object("Job run-1", "status: {failed: 2}"), attempt("x", "exitCode: 2"), attempt("y", "exitCode: 2")), Want: []string{"CrashLoop Job shop/run-1"}},
		{Name: "a later run made it good", Given: on(cron(""), Object("Job run-1", failed).Of("CronJob run"), attempt("x", "exitCode: 2"),
			Object("Job run-2", `metadata: {creationTimestamp: @2m}, status: {succeeded: 1, conditions: [{type: Complete, status: "True"}]}`).Of("CronJob run"))},
		{Name: "its CronJob is suspended", Given: on(cron("suspend: true"), Object("Job run-1", failed).Of("CronJob run"))},
		{Name: "a stuck run holds up the later ones", Want: []string{"PostBindStartupStall CronJob shop/run"}, Says: []string{"Forbid"},
			Given: on(Object("CronJob run", `spec: {schedule: "* * * * *", concurrencyPolicy: Forbid}, status: {active: [{name: run-1}]}`),
				Object("Job run-1", "status: {active: 1}").Of("CronJob run"), Pod("x", "1h").Of("Job run-1").On("a"))},
	})
}
