package queue_test

import (
	"strconv"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func TestKueue(t *testing.T) {
	const (
		assign   = "couldn't assign flavors to pod set main: "
		taken    = assign + "insufficient unused quota for cpu in flavor spot, 12 more needed"
		admitted = `status: {conditions: [{type: QuotaReserved, status: "True"}, {type: Admitted, status: "True"}]}`
	)
	job := func(name string) *Builder {
		return Object("Job "+name, "metadata: {labels: {kueue.x-k8s.io/queue-name: team}}, spec: {suspend: true}")
	}
	workload := func(owner, said string) *Builder {
		return Object("Workload of-"+owner[4:], `spec: {queueName: team}, status: {conditions: [{type: QuotaReserved, status: "False", message: `+strconv.Quote(said)+`}]}`).Of(owner)
	}
	local := Object("LocalQueue team", "spec: {clusterQueue: research}")
	cluster := func(active string) Part {
		return Object("ClusterQueue research", `spec: {resourceGroups: [{flavors: [{name: spot, resources: [{name: cpu, nominalQuota: 64}]}]}]},
			status: {pendingWorkloads: 3, flavorsReservation: [{name: spot, resources: [{name: cpu, total: 60}]}], conditions: [{type: Active, `+active+`}]}`)
	}
	working, held := cluster(`status: "True"`), []string{"QueueWait Job shop/train"}
	gated := func(age string) Part {
		return Pod("step", age).With("spec: {schedulingGates: [{name: kueue.x-k8s.io/admission}]}")
	}
	given := func(parts ...Part) []Part { return append(parts, local, working) }
	refusal := func(said string) []Part { return given(job("train"), workload("Job train", said)) }
	never := []string{"QueueWait Job shop/train high"}
	Run(t, []Case{
		{Name: "others hold the quota", Given: given(job("train"), workload("Job train", taken)), Want: []string{"QueueWait Job shop/train warning confirmed"},
			Says: []string{"ClusterQueue research does not have enough unused cpu quota in flavor spot", "short by 12 CPUs", "64 CPUs in flavor spot, with 60 CPUs reserved", "3 workloads"}},
		{Name: "all that wait for it are one finding", Given: given(job("train"), workload("Job train", taken), job("tune"), workload("Job tune", taken)), Want: []string{"QueueWait ClusterQueue research"}},
		{Name: "it could never fit", Given: given(job("train"), workload("Job train", assign+"insufficient quota for cpu in flavor spot, request > maximum capacity (96 > 64)")),
			Want: []string{"QueueWait Job shop/train high"}, Says: []string{"Waiting will not help"}},
		{Name: "a resource is not covered", Given: given(job("train"), workload("Job train", assign+"resource nvidia.com/gpu unavailable in ClusterQueue")), Want: held, Says: []string{"no quota for nvidia.com/gpu"}},
		{Name: "the LocalQueue is misspelt", Given: []Part{job("train"), workload("Job train", "LocalQueue team doesn't exist"), Object("LocalQueue teams", "")}, Want: held, Says: []string{`Did you mean "teams"?`}},
		{Name: "the ClusterQueue is missing", Given: []Part{job("train"), workload("Job train", "ClusterQueue research doesn't exist"), local}, Want: held, Says: []string{"ClusterQueue research, which does not exist"}},
		{Name: "an inactive queue holds a gated pod", Want: []string{"QueueWait Pod shop/step high"}, Says: []string{"Create ResourceFlavor spot"},
			Given: []Part{gated("5m"), workload("Pod step", "ClusterQueue research is inactive"), local, cluster(`status: "False", message: "Can't admit new workloads: references missing ResourceFlavor(s): spot."`)}},
		{Name: "a queue that works again is not blamed", Given: given(job("train"), workload("Job train", "ClusterQueue research is inactive")), Want: held, Omits: []string{"admits nothing"}},
		{Name: "the queues cannot be read", Given: []Part{job("train"), workload("Job train", taken)}, Unread: []snapshot.Kind{snapshot.LocalQueues, snapshot.ClusterQueues}, Want: held, Says: []string{"behind LocalQueue team"}},
		{Name: "nor the Workloads", Given: []Part{job("train")}, Unread: []snapshot.Kind{snapshot.KueueWorkloads, snapshot.LocalQueues}, Want: []string{"QueueWait Job shop/train warning likely"}},
		{Name: "Kueue is not there", Given: []Part{job("train")}, Want: []string{"QueueWait Job shop/train warning possible"}, Says: []string{"no Workload"}},
		{Name: "an admission check is pending", Want: held, Says: []string{"admission check capacity is Pending"}, Given: given(job("train"),
			workload("Job train", "").With(`status: {conditions: [{type: QuotaReserved, status: "True", lastTransitionTime: @20m}], admissionChecks: [{name: capacity, state: Pending}]}`))},
		{Name: "the owner is of a kind with no pods", Want: []string{"QueueWait RayJob shop/train"},
			Given: given(workload("Job train", taken).With("metadata: {ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: train, controller: true}]}"))},
		{Name: "Kueue has given up", Want: held, Says: []string{"given up"}, Given: given(job("train"),
			workload("Job train", "").With(`spec: {active: false}, status: {conditions: [{type: Evicted, status: "True", reason: DeactivatedDueToAdmissionCheck, lastTransitionTime: @20m}]}`))},
		{Name: "the first minute is no fault", Given: given(gated("20s"), workload("Pod step", taken).With("metadata: {creationTimestamp: @20s}")), Waiting: 1},
		{Name: "a topology level is unknown", Given: refusal(assign + `Flavor "spot" does not contain the requested level`), Want: never, Says: []string{"flavor spot, whose Topology lacks the level"}},
		{Name: "no domain has room", Given: refusal(assign + `topology "racks" allows to fit only 2 out of 4 pod(s)`), Want: held, Says: []string{"Topology racks", "only 2 out of 4"}, Omits: []string{"tolerations"}},
		{Name: "a flavor is tainted", Given: refusal(assign + "untolerated taint {spot true NoSchedule <nil>} in flavor spot"), Want: never, Says: []string{"whose taint spot"}},
		{Name: "an unknown reason is quoted", Given: refusal(assign + "the moon is full"), Want: held, Says: []string{"the moon is full"}},
		{Name: "one resource that never fits spoils its flavor", Given: refusal(taken + ", insufficient quota for memory in flavor spot, request > maximum capacity (9 > 8)"), Want: never},
		{Name: "but not another", Given: refusal(taken + ", insufficient quota for cpu in flavor small, request > maximum capacity (9 > 8)"), Want: []string{"QueueWait Job shop/train warning"}},
		{Name: "one pod set that never fits spoils the rest", Given: refusal(taken + "; couldn't assign flavors to pod set workers: resource nvidia.com/gpu unavailable in ClusterQueue"), Want: never},
		{Name: "a LimitRange refuses it", Given: refusal("resources didn't satisfy LimitRange constraints: requests must not be above the limitRange max"), Want: never, Says: []string{"LimitRange"}},
		{Name: "an unknown misconfiguration is no ordinary wait", Want: never,
			Given: given(job("train"), workload("Job train", "").With(`status: {conditions: [{type: QuotaReserved, status: "False", reason: Misconfigured, message: invalid namespace selector}]}`))},
		{Name: "an event has one of the finer reasons", Want: never,
			Given: given(job("train"), Object("Workload of-train", "spec: {queueName: team}").Of("Job train").Event("1m", "ExceedsMaxQuota", assign+"insufficient quota for cpu in flavor spot"))},
		{Name: "it is on hold", Given: given(job("train"), workload("Job train", "").With(`status: {conditions: [{type: QuotaReserved, status: "False", reason: OnHold, message: Job is on hold}]}`))},
		{Name: "someone has deactivated it", Given: given(job("train"), workload("Job train", taken).With("spec: {active: false}"))},
		{Name: "someone has suspended a Job of no queue", Given: given(Object("Job train", "spec: {suspend: true}"))},
		{Name: "it has been admitted", Given: given(job("train"), workload("Job train", "").With(admitted).Event("5m", "Pending", taken))},
	})
}

func TestVolcano(t *testing.T) {
	group := func(phase string) *Builder {
		return Object("PodGroup sim", "spec: {minMember: 6, queue: weather, minResources: {cpu: 96}}, status: {phase: "+phase+"}")
	}
	queue := func(fields string) Part { return Object("Queue weather", fields) }
	member := func() *Builder {
		return Pod("sim-0", "20m").With("metadata: {annotations: {scheduling.k8s.io/group-name: sim}}, spec: {schedulerName: volcano}")
	}
	const quota = "queue resource quota insufficient"
	pending := func(said string) Part { return group("Pending").Event("1m", "Unschedulable", said) }
	held, small := []string{"QueueWait PodGroup shop/sim"}, queue("spec: {capability: {cpu: 64}}")
	Run(t, []Case{
		{Name: "a group with no pods is over the capability", Given: []Part{group("Pending"), small}, Want: []string{"QueueWait PodGroup shop/sim high confirmed"}, Says: []string{"needs 96 CPUs", "capped at 64 CPUs"}},
		{Name: "others hold the quota", Given: []Part{group("Pending"), queue("spec: {capability: {cpu: 128}}, status: {allocated: {cpu: 100}}")}, Want: []string{"QueueWait PodGroup shop/sim warning"}, Says: []string{"use 100 of the queue's 128 CPUs"}},
		{Name: "the queue is closed", Given: []Part{group("Pending"), queue("status: {state: Closed}")}, Want: held, Says: []string{"is Closed"}},
		{Name: "zero is a cap on an extended resource", Want: held, Says: []string{"capped at 0 nvidia.com/gpu"},
			Given: []Part{group("Pending").With("spec: {minResources: {nvidia.com/gpu: 1}}"), queue("spec: {capability: {cpu: 0, nvidia.com/gpu: 0}}")}},
		{Name: "a parent queue caps it", Given: []Part{group("Pending"), queue("spec: {parent: science}"), Object("Queue science", "spec: {parent: weather, capability: {cpu: 64}}")}, Want: held, Says: []string{"queue science is capped"}},
		{Name: "the queue names what it lacks", Given: []Part{pending(quota + ": insufficient cpu, insufficient memory"), queue("")}, Want: held, Says: []string{"too little cpu, memory quota"}},
		{Name: "the cluster is overused", Given: []Part{pending("resource in cluster is overused: overused cpu"), queue("")}, Want: held, Says: []string{"too little idle cpu"}},
		{Name: "a ResourceQuota holds it", Want: held, Says: []string{"requests.memory", "needs 2Gi", "allows 1Gi", "with 0Gi in use", "would not fit even"}, Given: []Part{queue(""),
			pending("resource quota insufficient, requested: map[requests.memory:{{2147483648 0} {<nil>}  BinarySI}], used: map[requests.memory:{{0 0} {<nil>} 0 DecimalSI}], limited: map[requests.memory:{{1073741824 0} {<nil>} 1Gi BinarySI}]")}},
		{Name: "the gang has too few pods", Want: []string{"QueueWait Pod shop/sim-0"}, Says: []string{"has 1 pod", "until there are 6"}, Given: []Part{Node("a"), queue(""), member().Refused("pod group is not ready, 1 Pending, 6 minAvailable"),
			group("Inqueue").With(`status: {conditions: [{type: Unschedulable, status: "True", message: "5/1 tasks in gang unschedulable: pod group is not ready, 1 Pending, 6 minAvailable"}]}`)}},
		{Name: "a Job's pods are not created", Want: []string{"Unexplained"}, Says: []string{"none of its pods"},
			Given: []Part{queue(""), group("Inqueue").With("metadata: {ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: sim, controller: true}]}")}},
		{Name: "the queue is missing", Given: []Part{group("Pending")}, Want: held, Says: []string{"does not exist"}},
		{Name: "the queue cannot be read", Given: []Part{group("Pending").Event("1m", "Unschedulable", quota)}, Unread: []snapshot.Kind{snapshot.VolcanoQueues}, Want: held, Says: []string{"queue weather has too little quota"}},
		{Name: "a pod that Volcano has told nothing", Given: []Part{Node("a"), member(), small, group("Pending").Event("1m", "Unschedulable", quota)}, Want: []string{"QueueWait Pod shop/sim-0"}, Says: []string{"capped"}},
		{Name: "nor its group", Given: []Part{Node("a"), member(), small, group("Pending")}, Want: []string{"SchedulerAbsent"}},
		{Name: "a queued gang does not fit", Want: []string{"QueueWait Pod shop/sim-0"}, Says: []string{"only together", "6 pods"}, Omits: []string{"quota"},
			Given: []Part{Node("a"), small, group("Inqueue").Event("9m", "Unschedulable", quota), member().Refused("pod group is not ready, 6 Pending, 6 minAvailable")}},
		{Name: "the first minute is no fault", Given: []Part{group("Pending").With("metadata: {creationTimestamp: @10s}"), small}, Waiting: 1},
		{Name: "a running group keeps its old condition", Given: []Part{small, group("Running").With(`status: {conditions: [{type: Unschedulable, status: "True"}]}`)}},
		{Name: "a group has outlived its pods", Given: []Part{small, Object("PodGroup podgroup-1234", "status: {phase: Pending}")}},
	})
}
