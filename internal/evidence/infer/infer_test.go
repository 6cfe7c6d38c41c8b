package infer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

var (
	now    = time.Date(2026, 3, 10, 9, 0, 0, 0, time.UTC)
	limits = Limits{Now: now, Event: 10 * time.Minute, Restart: 10 * time.Minute, NewNode: 10 * time.Minute}
)

const (
	noCPU   = "0/3 nodes are available: 3 Insufficient cpu."
	backOff = "Back-off restarting failed container app in pod web_shop(1)"
	// inRow is what a row of `kubectl get` shows.
	inRow = snapshot.Existence | snapshot.Status | snapshot.Phase | snapshot.Age | snapshot.Times
)

// fact adds something to the evidence.
type fact func(*snapshot.Builder)

func minutesAgo(n int) metav1.Time { return metav1.NewTime(now.Add(-time.Duration(n) * time.Minute)) }

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, CreationTimestamp: minutesAgo(120)}
}

func whole(object kube.Object) fact {
	return func(b *snapshot.Builder) { b.Add(object, snapshot.Provenance{}) }
}

func row(object kube.Object) fact { return rowWithUsers(object, nil) }

func rowWithUsers(object kube.Object, users *snapshot.Users) fact {
	known := snapshot.Provenance{Unknown: snapshot.Everything &^ inRow, Inferred: snapshot.Status | snapshot.Times, Users: users}
	return func(b *snapshot.Builder) { b.Add(object, known) }
}

func pod(name, status string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: meta(name)}
	podstate.SetStatus(p, status, corev1.ContainerStatus{Ready: true})
	return p
}

// event is about an object that is written as "Kind/name".
func event(about string, minutes int, reason, text string) fact {
	kind, name, _ := strings.Cut(about, "/")
	e := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint(about, minutes, reason)},
		InvolvedObject: corev1.ObjectReference{Kind: kind, Name: name},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: text, Count: 5, LastTimestamp: minutesAgo(minutes),
	}
	return whole(e)
}

func build(facts ...fact) *snapshot.Snapshot {
	b := snapshot.NewBuilder()
	b.TakenAt(now)
	for _, add := range facts {
		add(b)
	}
	return b.Build()
}

func apply(t *testing.T, facts ...fact) *snapshot.Snapshot {
	return Apply(t.Context(), build(facts...), limits)
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestPodStateFromEvents(t *testing.T) {
	const absent = podstate.Unknown
	unschedulable := event("Pod/web", 2, "FailedScheduling", noCPU)
	for _, c := range []struct {
		name  string
		given []fact
		want  podstate.Stage
	}{
		{"a current FailedScheduling event implies an unbound pod", []fact{unschedulable}, podstate.Unbound},
		{"a failed mount", []fact{event("Pod/web", 1, "FailedMount", "timed out")}, podstate.Creating},
		{"a failed pull", []fact{event("Pod/web", 1, "BackOff", `Back-off pulling image "web:1"`)}, podstate.Pulling},
		{"a back-off", []fact{event("Pod/web", 1, "BackOff", backOff)}, podstate.Crashing},
		{"a start within a crash loop", []fact{event("Pod/web", 2, "BackOff", backOff), event("Pod/web", 1, "Started", "")}, podstate.Crashing},
		{"a start after the trouble", []fact{unschedulable, event("Pod/web", 1, "Started", "")}, podstate.Ready},
		{"a probe that still fails", []fact{event("Pod/web", 1, "Unhealthy", "Readiness probe failed: 503")}, podstate.Unready},
		{"a probe whose next event is overdue", []fact{event("Pod/web", 8, "Unhealthy", "Readiness probe failed: 503")}, podstate.Ready},
		{"events that have overtaken a row", []fact{row(pod("web", "Pending")), event("Pod/web", 1, "BackOff", backOff)}, podstate.Crashing},
		{"an old event beside a row", []fact{row(pod("web", "Pending")), event("Pod/web", 30, "BackOff", backOff)}, podstate.Unbound},
		{"an observed state", []fact{whole(pod("web", "Running")), unschedulable}, podstate.Ready},
		{"a list that lacks the pod", []fact{unschedulable, func(b *snapshot.Builder) { b.Cover(snapshot.Pods, "shop", snapshot.Listed) }}, absent},
		{"a cluster that was not asked", []fact{unschedulable, func(b *snapshot.Builder) { b.Attempted(snapshot.One(snapshot.Pods, "shop", "db"), "") }}, absent},
		{"old trouble beside other pods", []fact{event("Pod/web", 30, "FailedScheduling", noCPU), whole(pod("db", "Running"))}, absent},
		{"an eviction", []fact{unschedulable, event("Pod/web", 1, "Evicted", "Evicted pod: Underutilized")}, absent},
	} {
		stage := absent
		if web := apply(t, c.given...).Pods.Get("shop", "web"); web != nil {
			stage = podstate.Of(web)
		}
		expect(t, c.name, stage, c.want)
	}
}

func TestWhatIsFilledInIsMarked(t *testing.T) {
	s := apply(t, event("Pod/web-5d8c6b7f49-6wzrk", 3, "BackOff", backOff))
	web := s.Pods.All()[0]
	for _, field := range []snapshot.Field{snapshot.Existence, snapshot.Phase, snapshot.Status, snapshot.Owners, snapshot.Age} {
		expect(t, fmt.Sprintf("field %b", field), s.Knowledge(web, field), snapshot.Inferred)
	}
	expect(t, "spec", s.Knowledge(web, snapshot.Spec), snapshot.NotKnown)
	expect(t, "container", web.Status.ContainerStatuses[0].Name, "app")
	expect(t, "creation", web.CreationTimestamp, minutesAgo(3))
}

func TestTheInputIsNeverChanged(t *testing.T) {
	observed := build(whole(pod("web", "Pending")), event("Pod/web", 1, "BackOff", backOff))
	expect(t, "observed facts", Apply(t.Context(), observed, limits), observed)

	partial := build(row(pod("web", "Pending")), event("Pod/web", 1, "BackOff", backOff))
	once := Apply(t.Context(), partial, limits)
	expect(t, "the input's pod", podstate.Of(partial.Pods.All()[0]), podstate.Unbound)
	expect(t, "a second run", Apply(t.Context(), once, limits), once)
}

func TestOwnersFromNames(t *testing.T) {
	for _, c := range []struct {
		pod    string
		beside fact
		want   string
	}{
		{pod: "web-5d8c6b7f49-6wzrk", want: "Deployment shop/web"},
		{pod: "backup-29551740-6wzrk", want: "CronJob shop/backup"},
		{pod: "db-0", want: "StatefulSet shop/db"},
		{pod: "db-1", want: "Pod shop/db-1"},
		{pod: "db-1", beside: row(pod("db-0", "Running")), want: "StatefulSet shop/db"},
		{pod: "agent-6wzrk", want: "Pod shop/agent-6wzrk"},
		{pod: "agent-6wzrk", beside: row(&appsv1.DaemonSet{ObjectMeta: meta("agent")}), want: "DaemonSet shop/agent"},
	} {
		facts := []fact{row(pod(c.pod, "Pending"))}
		if c.beside != nil {
			facts = append(facts, c.beside)
		}
		s := apply(t, facts...)
		expect(t, c.pod, s.Lineage(s.Pods.Get("shop", c.pod)).Top().String(), c.want)
	}
}

func TestWorkloadsFromPodsAndEvents(t *testing.T) {
	s := apply(t,
		row(&appsv1.StatefulSet{ObjectMeta: meta("db")}), row(pod("db-0", "Running")), row(pod("db-1", "Pending")),
		row(&batchv1.Job{ObjectMeta: meta("load")}), row(pod("load-6wzrk", "Error")),
		event("Job/load", 1, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"),
	)
	job := s.Jobs.Get("shop", "load")
	expect(t, "replicas", s.StatefulSets.Get("shop", "db").Status.Replicas, 2)
	expect(t, "failed pods", job.Status.Failed, 1)
	expect(t, "outcome", kube.JobOutcome(job).Type, batchv1.JobFailed)
}

func TestPassedRejections(t *testing.T) {
	const set = "ReplicaSet/web-5d8c6b7f49"
	rejected := event(set, 5, "FailedCreate", `pods "web-5d8c6b7f49-" is forbidden: error looking up service account shop/web: serviceaccount "web" not found`)
	for _, c := range []struct {
		name   string
		beside fact
		want   bool
	}{
		{"an earlier pod", event(set, 9, "SuccessfulCreate", "Created pod"), true},
		{"a later pod", event(set, 1, "SuccessfulCreate", "Created pod"), false},
		{"a later revision", event("ReplicaSet/web-7c6f9d84b5", 1, "FailedCreate", "denied"), false},
	} {
		s := apply(t, rejected, c.beside)
		_, holds := s.EventsOf(s.ReplicaSets.Get("shop", "web-5d8c6b7f49")).Latest("FailedCreate")
		expect(t, c.name, holds, c.want)
	}
}

func TestPodSpecFromItsTemplateAndPVCs(t *testing.T) {
	db := &appsv1.StatefulSet{ObjectMeta: meta("db")}
	db.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:17"}}
	s := apply(t, whole(db), row(pod("db-0", "Pending")), event("PersistentVolumeClaim/data-db-0", 1, "ProvisioningFailed", "no capacity"))
	got := s.Pods.Get("shop", "db-0")
	expect(t, "image", got.Spec.Containers[0].Image, "postgres:17")
	expect(t, "containers", s.Knowledge(got, snapshot.ContainerSpecs), snapshot.Inferred)
	expect(t, "PVC", kube.PVCsOf(got)[0].PVC, "data-db-0")
	expect(t, "PVC's phase", s.PVCs.Get("shop", "data-db-0").Status.Phase, corev1.ClaimPending)
}

func TestCompletionFromLastRestart(t *testing.T) {
	for minutes, want := range map[int]corev1.PodPhase{2: corev1.PodRunning, 30: corev1.PodSucceeded} {
		p := &corev1.Pod{ObjectMeta: meta("load")}
		exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: minutesAgo(minutes)}}
		podstate.SetStatus(p, "Completed", corev1.ContainerStatus{RestartCount: 4, LastTerminationState: exit})
		expect(t, fmt.Sprint(minutes, " minutes"), apply(t, row(p)).Pods.All()[0].Status.Phase, want)
	}
}

func TestDeletionTimeFromReplacement(t *testing.T) {
	replacement := pod("web-5d8c6b7f49-x2k4p", "Running")
	replacement.CreationTimestamp = minutesAgo(20)
	s := apply(t, row(pod("web-5d8c6b7f49-6wzrk", "Terminating")), row(replacement))
	expect(t, "deleted at", kube.DeletedAt(s.Pods.Get("shop", "web-5d8c6b7f49-6wzrk")), minutesAgo(20).Time)
}

func notReadyNode(minutes int) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node-a", CreationTimestamp: minutesAgo(minutes)},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}},
	}
}

func TestNodeReadinessAndTaints(t *testing.T) {
	for _, c := range []struct {
		name  string
		given []fact
		want  string
	}{
		{"a silent kubelet", []fact{row(notReadyNode(120))}, corev1.TaintNodeUnreachable},
		{"a new node", []fact{row(notReadyNode(2))}, corev1.TaintNodeNotReady},
		{"a kubelet that reports on a pod", []fact{row(notReadyNode(120)), event("Pod/web", 1, "NetworkNotReady", "no CNI")}, corev1.TaintNodeNotReady},
		{"only the kubelet's complaint", []fact{event("Node/node-a", 1, message.NodeUnready, "PLEG is not healthy")}, corev1.TaintNodeNotReady},
	} {
		expect(t, c.name, apply(t, c.given...).Nodes.Get("", "node-a").Spec.Taints[0].Key, c.want)
	}
	expect(t, "nodes that are only a name", len(apply(t, event("Node/node-a", 1, "Rebooted", "")).Nodes.All()), 0)
}

func TestPodsFromNodes(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	listed := &corev1.Pod{ObjectMeta: meta("db")}
	listed.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpu("1")}}}
	s := apply(t, rowWithUsers(notReadyNode(120), &snapshot.Users{Pods: []*corev1.Pod{listed}, Count: 3, Requests: cpu("2500m")}))
	var millicores int64
	for _, p := range s.PodsOn("node-a") {
		requests := kube.Requests(p)
		millicores += requests.Cpu().MilliValue()
	}
	expect(t, "pods", len(s.PodsOn("node-a")), 3)
	expect(t, "requests", millicores, 2500)
}

func TestLogsAndTheirContainers(t *testing.T) {
	log := func(container string) fact {
		return func(b *snapshot.Builder) {
			b.AddLog(snapshot.Log{Namespace: "shop", Pod: "web", Container: container, Lines: []string{"no database"}})
		}
	}
	s := apply(t, event("Pod/web", 1, "BackOff", backOff), log(""))
	web := s.Pods.All()[0]
	_, found := s.Log(web, kube.Containers(web)[0], false)
	expect(t, "a log that names no container", found, true)

	web = apply(t, row(pod("web", "Init:0/1")), log("migrate")).Pods.All()[0]
	expect(t, "an init container with a log", podstate.Of(web), podstate.Initializing)
}

func BenchmarkCompleteDump(b *testing.B) {
	facts := []fact{func(b *snapshot.Builder) { b.Cover(snapshot.Pods, "", snapshot.Complete) }}
	for i := range 150_000 {
		name := fmt.Sprint("web-", i)
		facts = append(facts, whole(pod(name, "Running")))
		if i%10 == 0 {
			facts = append(facts, event("Pod/"+name, 1, "BackOff", backOff))
		}
	}
	s := build(facts...)
	for b.Loop() {
		Apply(b.Context(), s, limits)
	}
}
