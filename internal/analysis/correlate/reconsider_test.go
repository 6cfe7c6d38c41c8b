package correlate_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

const (
	noMatch   = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
	restarted = "metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}"
	badImage  = "state: {waiting: {reason: InvalidImageName}}"
)

func template(disk string) string {
	return "template: {spec: {nodeSelector: {disktype: " + disk + "}, containers: [{name: app, image: registry.test/app:1}]}}"
}

func pending(name, age, disk string) *Builder {
	return Pod(name, age).With("spec: {nodeSelector: {disktype: " + disk + "}}").Refused(noMatch)
}

func with(parts ...Part) []Part {
	return append(parts, Node("a").With("metadata: {labels: {disktype: ssd}}"), Node("b"), Object("ServiceAccount default", ""))
}

func TestADeploymentWhoseTemplateWasCorrected(t *testing.T) {
	deployment := func(disk, progressed, more string) Part {
		return Object("Deployment web", fmt.Sprintf(`spec: {replicas: 1, %s, %s}, status: {replicas: 2, updatedReplicas: 1,
			conditions: [{type: Progressing, status: "True", lastUpdateTime: @%s}]}`, template(disk), more, progressed))
	}
	set := func(name, disk string) *Builder {
		return Object("ReplicaSet "+name, "spec: {replicas: 1, "+template(disk)+"}, status: {replicas: 1}").Of("Deployment web")
	}
	old := func() Part { return pending("old", "30m", "sdd").Of("ReplicaSet web-1") }
	starting := func() *Builder { return Pod("new", "9s").Of("ReplicaSet web-2").On("a") }
	rolling := func(parts ...Part) []Part {
		return with(append(parts, deployment("ssd", "9s", ""), set("web-2", "ssd"))...)
	}
	cases := []Case{
		{Name: "a selector", Given: rolling(set("web-1", "sdd"), old(), starting()), Waiting: 1},
		{Name: "an image", Given: rolling(set("web-1", "hdd"), Pod("old", "30m").Of("ReplicaSet web-1").On("a").State(badImage), starting()), Waiting: 1},
		{Name: "a ServiceAccount", Waiting: 1, Given: rolling(starting(), set("web-1", "hdd").With("status: {replicas: 0}").
			Event("2m", "FailedCreate", `Error creating: pods "web-" is forbidden: error looking up service account shop/biulder: serviceaccount "biulder" not found`))},
		{Name: "only the pods are known", Given: with(old(), starting()), Unread: snapshot.WorkloadKinds, Waiting: 1},
	}
	for _, c := range cases {
		if waiting := c.Diagnose(t).Waiting; len(waiting) != 1 || !strings.Contains(waiting[0].Reason, "a newer template is rolling out") {
			t.Errorf("%s: it waits for %+v", c.Name, waiting)
		}
	}
	Run(t, append(cases, []Case{
		{Name: "the correction has a typo of its own", Want: []string{"NodeSelectorMismatch Deployment shop/web"}, Says: []string{"disktype=ssf"}, Omits: []string{"disktype=sdd"},
			Given: with(deployment("ssf", "5m", ""), set("web-1", "sdd"), set("web-2", "ssf"), old(), pending("new", "5m", "ssf").Of("ReplicaSet web-2"))},
		{Name: "the new pod has another fault", Want: []string{"ImageNotFound", "NodeSelectorMismatch"}, Omits: []string{"label node", "kubectl -n shop patch"},
			Given: rolling(set("web-1", "sdd"), old(), starting().State(badImage))},
		{Name: "the rollout has stopped moving", Want: []string{"NodeSelectorMismatch"}, Says: []string{"rollout status"}, Omits: []string{"label node"},
			Given: with(deployment("ssd", "20m", ""), set("web-1", "sdd"), set("web-2", "ssd"), old())},
		{Name: "a restart corrects nothing", Want: []string{"NodeSelectorMismatch"}, Says: []string{"disktype=sdd"}, Omits: []string{"newer template"},
			Given: with(deployment("sdd", "9s", "").(*Builder).With("spec: {template: {"+restarted+"}}"),
				set("web-1", "sdd"), set("web-2", "sdd").With("spec: {template: {"+restarted+"}}"), old(), starting())},
		{Name: "nor does it if only the pods are known", Want: []string{"NodeSelectorMismatch"}, Unread: snapshot.WorkloadKinds,
			Given: with(old(), starting().With(restarted+", spec: {nodeSelector: {disktype: sdd}}"))},
		{Name: "the rollout is paused", Want: []string{"NodeSelectorMismatch"}, Says: []string{"rollout resume"},
			Given: with(deployment("ssd", "9s", "paused: true"), set("web-1", "sdd"), old())},
		{Name: "it is the newer template that is stuck", Want: []string{"NodeSelectorMismatch"}, Says: []string{"disktype=ssd"},
			Given: with(deployment("sdd", "9s", ""), set("web-1", "sdd"), set("web-2", "ssd"), old(), starting().Ready())},
		{Name: "an old revision still serves, and only the pods are known", Want: []string{"NodeSelectorMismatch"}, Unread: snapshot.WorkloadKinds,
			Given: with(old(), starting(), Pod("serving", "9h").Of("ReplicaSet web-2").On("a").Ready())},
	}...))
}

func TestOtherWorkloadsWhoseTemplateWasCorrected(t *testing.T) {
	set := func(spec string) Part {
		return Object("StatefulSet db", "spec: {replicas: 2, "+template("ssd")+", "+spec+"}, status: {replicas: 2, currentRevision: db-1, updateRevision: db-2}")
	}
	const rolling = "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}"
	oldReplica := pending("db-0", "30m", "sdd").Of("StatefulSet db").With("metadata: {labels: {controller-revision-hash: db-1}}")
	newReplica := Pod("db-1", "9s").Of("StatefulSet db").With("metadata: {labels: {controller-revision-hash: db-2}}").On("a")
	daemons := func(strategy string) Part {
		return Object("DaemonSet agent", `metadata: {annotations: {deprecated.daemonset.template.generation: "2"}}, spec: {updateStrategy: {type: `+strategy+`}, `+template("ssd")+`},
			status: {desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 1}`)
	}
	daemon := func(name, age, generation string) *Builder {
		return Pod(name, age).Of("DaemonSet agent").With(`metadata: {labels: {pod-template-generation: "` + generation + `"}}`).On("a")
	}
	stale := []string{"label node", `"nodeSelector"`}
	Run(t, []Case{
		{Name: "an ordered StatefulSet keeps its bad pod", Given: with(set(rolling), oldReplica), Want: []string{"NodeSelectorMismatch"}, Says: []string{"does not replace", "delete pod/db-0"}, Omits: stale},
		{Name: "so does one with OnDelete", Given: with(set("podManagementPolicy: Parallel, updateStrategy: {type: OnDelete}"), oldReplica, newReplica),
			Want: []string{"NodeSelectorMismatch"}, Says: []string{"OnDelete", "delete pod/db-0"}, Omits: stale},
		{Name: "a Parallel one replaces it", Given: with(set("podManagementPolicy: Parallel, "+rolling), oldReplica, newReplica), Waiting: 1},
		{Name: "below the partition a deletion brings the same pod back", Given: with(set("updateStrategy: {rollingUpdate: {partition: 1}}"), oldReplica),
			Want: []string{"NodeSelectorMismatch"}, Omits: []string{"created again from that"}},
		{Name: "a DaemonSet replaces it", Given: with(daemons("RollingUpdate"), daemon("old", "1h", "1").State(badImage), daemon("new", "9s", "2")), Waiting: 1},
		{Name: "unless it has OnDelete", Given: with(daemons("OnDelete"), daemon("old", "1h", "1").State(badImage), daemon("new", "9s", "2")), Want: []string{"ImageNotFound"}, Says: []string{"delete pod/old"}},
		{Name: "a CronJob's run keeps its template", Want: []string{"NodeSelectorMismatch CronJob"}, Says: []string{"delete job/run-1"}, Omits: stale,
			Given: with(Object("CronJob run", `metadata: {generation: 2}, spec: {schedule: "@yearly", jobTemplate: {spec: {`+template("ssd")+`}}}`),
				Object("Job run-1", "spec: {"+template("sdd")+"}, status: {active: 1}").Of("CronJob run"), pending("x", "30m", "sdd").Of("Job run-1"))},
	})
}

func TestACronJobWhoseRunsPileUp(t *testing.T) {
	const spec = "template: {spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 1500m}}}]}}"
	run := func(name string) *Builder {
		return Object("Job "+name, "spec: {"+spec+"}, status: {active: 1}").Of("CronJob run")
	}
	pod := func(name, job string) *Builder {
		return Pod(name, "30m").Of("Job " + job).Container("name: app, resources: {requests: {cpu: 1500m}}")
	}
	cron := Object("CronJob run", `spec: {schedule: "@yearly", jobTemplate: {spec: {`+spec+`}}}`)
	edited := Object("CronJob run", `metadata: {generation: 2}, spec: {schedule: "@yearly", jobTemplate: {spec: {`+strings.Replace(spec, "image: app", "image: app2", 1)+`}}}`)
	quota := Object("ResourceQuota cpu", "spec: {hard: {requests.cpu: 2}}, status: {hard: {requests.cpu: 2}, used: {requests.cpu: 1500m}}")
	const refusal = `Error creating: pods "p" is forbidden: exceeded quota: cpu, requested: requests.cpu=1500m, used: requests.cpu=1500m, limited: requests.cpu=2`
	waiting := pod("y", "run-2").Refused("0/1 nodes are available: 1 Insufficient cpu.")
	Run(t, []Case{
		{Name: "they fill the nodes", Given: []Part{Node("a"), cron, run("run-1"), pod("x", "run-1").On("a").Ready(), run("run-2"), waiting},
			Want: []string{"InsufficientResources CronJob"}, Says: []string{"concurrencyPolicy", "logs job/run-1"}, Omits: []string{"create job", "Add a node"}},
		{Name: "the template has been edited since", Want: []string{"InsufficientResources CronJob"}, Says: []string{"concurrencyPolicy"},
			Given: []Part{Node("a"), edited, run("run-1"), pod("x", "run-1").On("a").Ready(), run("run-2"), waiting}},
		{Name: "another workload waits for the same quota", Want: []string{"QuotaExceeded"},
			Says: []string{"concurrencyPolicy"}, Omits: []string{"patch resourcequota"},
			Given: []Part{Node("a"), quota, cron, run("run-1"), pod("x", "run-1").On("a").Ready(),
				run("run-2").With("status: {active: 0}").Event("2m", "FailedCreate", refusal),
				Object("ReplicaSet web", "spec: {replicas: 1, "+spec+"}").Event("2m", "FailedCreate", refusal).Since("50m")}},
		{Name: "another workload fills them", Given: []Part{Node("a"), cron, pod("x", "other").On("a").Ready(), run("run-2"), waiting},
			Want: []string{"InsufficientResources CronJob"}, Omits: []string{"concurrencyPolicy"}},
	})
}
