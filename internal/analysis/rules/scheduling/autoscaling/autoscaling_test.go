package autoscaling_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/autoscaling"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

var short = []string{"InsufficientResources Pod shop/web"}

// crowded is a pod for which Node("a") is too small.
func crowded(age string) *Builder {
	return Pod("web", age).Container("resources: {requests: {cpu: 4}}").Refused("0/1 nodes are available: 1 Insufficient cpu.")
}

func status(text string) Part {
	return Object("ConfigMap kube-system/cluster-autoscaler-status", "data: {status: "+strconv.Quote(text)+"}")
}

// newer and older write the status of one group, with a maximum of 5, in each format.
func newer(target int, scaleUp string) Part {
	return status(fmt.Sprintf(`time: 2026-01-01 11:59:50.5 +0000 UTC
clusterWide: {health: {status: Healthy}}
nodeGroups:
- name: https://compute.test/zones/a/instanceGroups/pool
  health: {status: Healthy, nodeCounts: {registered: {total: 1, ready: 1}}, cloudProviderTarget: %d, minSize: 1, maxSize: 5}
  scaleUp: {status: %s}`, target, scaleUp))
}

func older(written, health string, target int, scaleUp string) Part {
	return status(fmt.Sprintf(`Cluster-autoscaler status at 2026-01-01 %s:00.1 +0000 UTC:
Cluster-wide:
  Health:      %s (ready=1 unready=0 registered=1 longUnregistered=0)
  ScaleUp:     NoActivity (ready=1 registered=1)

NodeGroups:
  Name:        pool
  Health:      Healthy (ready=1 unready=0 (resourceUnready=0) registered=1 longUnregistered=1 cloudProviderTarget=%d (minSize=1, maxSize=5))
               LastProbeTime:      2026-01-01 11:59:00.1 +0000 UTC m=+571.7
  ScaleUp:     %s (ready=1 cloudProviderTarget=%[3]d)`, written, health, target, scaleUp))
}

func TestClusterAutoscaler(t *testing.T) {
	const backoff = "Backoff, backoffInfo: {errorCode: QUOTA_EXCEEDED, errorMessage: no more CPUs in this region}"
	declined := func(why string) Part {
		return crowded("3m").Event("1m", "NotTriggerScaleUp", "pod didn't trigger scale-up: "+why)
	}
	triggered := crowded("3m").Event("2m", "TriggeredScaleUp", "pod triggered scale-up: [{https://compute.test/zones/a/instanceGroups/pool 1->2 (max: 5)}]")
	Run(t, []Case{
		{Name: "a group is at its maximum", Given: []Part{Node("a"), newer(5, "NoActivity"), declined("1 max node group size reached")}, Want: short,
			Says: []string{"Node group pool (5 nodes) is at its maximum size", "raise the maximum size of node group pool"}},
		{Name: "in the older format, with the events gone", Given: []Part{Node("a"), older("11:59", "Healthy", 5, "NoActivity"), crowded("3m")}, Want: short, Says: []string{"raise the maximum size of node group pool"}},
		{Name: "the event alone tells as much", Given: []Part{Node("a"), declined("1 max node group size reached")}, Want: short, Says: []string{"Raise the maximum size"}},
		{Name: "a full group that would not fit is not blamed", Given: []Part{Node("a"), newer(5, "NoActivity"), declined("1 Insufficient cpu")}, Want: short,
			Says: []string{"would not fit on a new node"}, Omits: []string{"maximum size"}},
		{Name: "a failed scale-up ends the grace", Given: []Part{Node("a"), newer(1, backoff), triggered}, Want: short, Says: []string{"back-off", "QUOTA_EXCEEDED: no more CPUs"}},
		{Name: "machines that never joined", Given: []Part{Node("a"), older("11:59", "Healthy", 2, "Backoff"), declined("1 in backoff after failed scale-up")}, Want: short, Says: []string{"1 of its machines never joined"}},
		{Name: "a scale-up is under way", Given: []Part{Node("a"), newer(2, "InProgress"), triggered}, Waiting: 1},
		{Name: "even to the maximum, and with no event", Given: []Part{Node("a"), older("11:59", "Healthy", 5, "InProgress"), crowded("3m")}, Waiting: 1},
		{Name: "but not for ever", Given: []Part{Node("a"), newer(2, "InProgress"), crowded("15m")}, Want: short, Says: []string{"growing node group pool to 2 nodes, with 1 ready"}},
		{Name: "nor for a pod that it has declined", Given: []Part{Node("a"), newer(2, "InProgress"), declined("1 Insufficient cpu")}, Want: short},
		{Name: "an old status is not believed", Given: []Part{Node("a"), older("09:00", "Healthy", 2, "InProgress"), crowded("3m")}, Want: short, Says: []string{"probably not running"}},
		{Name: "nor one whose time comes last", Want: short, Says: []string{"probably not running"}, Given: []Part{Node("a"), crowded("3m"),
			status("clusterWide:\n  health: {status: Healthy}\nnodeGroups:\n- name: pool\n  scaleUp: {status: InProgress}\ntime: 2026-01-01 09:00:00.5 +0000 UTC\n")}},
		{Name: "it has not got past starting", Given: []Part{Node("a"), crowded("3m"), status("autoscalerStatus: Initializing\ntime: 2026-01-01 11:59:50 +0000 UTC\n")}, Want: short, Says: []string{"still initializing"}},
		{Name: "it halts in an unhealthy cluster", Given: []Part{Node("a"), older("11:59", "Unhealthy", 1, "NoActivity"), crowded("3m")}, Want: short, Says: []string{"too many nodes are not ready"}},
		{Name: "a status that is none is passed over", Given: []Part{Node("a"), status("{{ hunter2"), crowded("3m")}, Want: short, Omits: []string{"autoscaler", "hunter2"}},
		{Name: "a back-off is no finding once the pod runs", Given: []Part{Node("a"), newer(5, backoff), Pod("web", "9m").On("a").Ready()}},
	})
}

func pool(template, rest string) *Builder {
	return Object("NodePool main", "spec: {template: {"+template+"}}").With(rest)
}

func requiring(requirement string) *Builder {
	return pool("spec: {requirements: [{"+requirement+"}]}", "")
}

func claim(age, conditions string) *Builder {
	return Object("NodeClaim main-x7d4p", "metadata: {creationTimestamp: @"+age+"}, status: {conditions: ["+conditions+"]}")
}

func TestKarpenter(t *testing.T) {
	const (
		awaited  = "{type: Launched, status: Unknown, reason: AwaitingReconciliation, message: object is awaiting reconciliation}"
		launched = `{type: Launched, status: "True"}`
		failed   = "{type: Launched, status: Unknown, reason: LaunchFailed, message: not authorized to run instances}"
	)
	nominated := func(age string) Part {
		return crowded(age).Event("1m", "Nominated", "Pod should schedule on: nodeclaim/main-x7d4p")
	}
	selecting := func(selector string) Part { return crowded("3m").With("spec: {nodeSelector: {" + selector + "}}") }
	mismatch, open := []string{"NodeSelectorMismatch"}, pool("", "")
	atLimit := pool("", "spec: {limits: {cpu: 64}}, status: {resources: {cpu: 62}}")
	tainted := pool("spec: {taints: [{key: team, value: ml, effect: NoSchedule}]}", "")
	Run(t, []Case{
		{Name: "a limit", Given: []Part{Node("a"), atLimit, crowded("3m")}, Want: short, Says: []string{"62 of 64 CPUs in use", "raise the cpu limit of NodePool main"}},
		{Name: "a taint", Given: []Part{Node("a"), tainted, crowded("3m")}, Want: short, Says: []string{"taint team=ml:NoSchedule"}},
		{Name: "that is tolerated", Given: []Part{Node("a"), tainted, crowded("3m").With("spec: {tolerations: [{key: team, operator: Exists}]}")}, Want: short, Omits: []string{"No NodePool"}},
		{Name: "a requirement", Given: []Part{Node("a"), requiring("key: kubernetes.io/arch, operator: In, values: [amd64]"), selecting("beta.kubernetes.io/arch: arm64")}, Want: mismatch,
			Says: []string{"allows only kubernetes.io/arch=amd64, and the pod needs kubernetes.io/arch=arm64"}},
		{Name: "a bound", Given: []Part{Node("a"), requiring(`key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ["6"]`), selecting(`karpenter.k8s.aws/instance-generation: "5"`)}, Want: mismatch, Says: []string{"No NodePool"}},
		{Name: "that is met", Given: []Part{Node("a"), requiring(`key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ["6"]`), selecting(`karpenter.k8s.aws/instance-generation: "6"`)}, Want: mismatch, Omits: []string{"No NodePool"}},
		{Name: "a label that it does not define", Given: []Part{Node("a"), open, selecting("team: ml")}, Want: mismatch, Says: []string{"does not give its nodes the label team=ml"}},
		{Name: "one that it leaves to the pod", Given: []Part{Node("a"), requiring("key: team, operator: Exists"), selecting("team: ml")}, Want: mismatch, Omits: []string{"No NodePool"}},
		{Name: "one that the cloud gives", Given: []Part{Node("a"), open, selecting("topology.kubernetes.io/zone: b")}, Want: mismatch, Omits: []string{"No NodePool"}},
		{Name: "a node class that is not ready", Want: short, Says: []string{"no subnets match"},
			Given: []Part{Node("a"), crowded("3m"), pool("", `status: {conditions: [{type: Ready, status: "False"}, {type: NodeClassReady, status: "False", message: no subnets match}]}`)}},
		{Name: "nodes that never register", Want: short, Says: []string{"failed to launch or to join"},
			Given: []Part{Node("a"), crowded("3m"), pool("", `status: {conditions: [{type: NodeRegistrationHealthy, status: "False", message: timed out}]}`)}},
		{Name: "a claim is on its way", Given: []Part{Node("a"), open, claim("5s", awaited), crowded("3m")}, Waiting: 1},
		{Name: "and has used up the limit", Given: []Part{Node("a"), atLimit, claim("1m", launched), nominated("3m")}, Waiting: 1},
		{Name: "one of another pool earns nothing", Given: []Part{Node("a"), tainted, claim("1m", launched), crowded("3m")}, Want: short},
		{Name: "a failed launch ends the grace", Given: []Part{Node("a"), open, claim("1m", failed), nominated("2m")}, Want: short, Says: []string{"cannot launch NodeClaim main-x7d4p: not authorized"}},
		{Name: "a machine does not join", Given: []Part{Node("a"), open, claim("12m", launched), nominated("12m")}, Want: short, Says: []string{"has not joined"}},
		{Name: "a startup taint stays", Want: short, Says: []string{"StartupTaint"},
			Given: []Part{Node("a"), open, nominated("20m"), claim("20m", launched+`, {type: Registered, status: "True"}, {type: Initialized, status: Unknown, message: StartupTaint "cni" still exists}`)}},
		{Name: "the cloud has no capacity", Want: short, Says: []string{"more instance types"},
			Given: []Part{Node("a"), open, nominated("20m"), claim("1m", awaited).Deleted("5s", 0).Event("1m", "InsufficientCapacityError", "NodeClaim main-x7d4p event: creating instance, insufficient capacity")}},
		{Name: "a pool that is not known to be ready makes no node", Want: short, Says: []string{"is not ready"},
			Given: []Part{Node("a"), crowded("3m"), pool("", `status: {conditions: [{type: Ready, status: Unknown, reason: ReconcilingDependents}]}`)}},
		{Name: "a hook holds up the registration", Want: short, Says: []string{"RegistrationHookPending"}, Omits: []string{"has not joined"},
			Given: []Part{Node("a"), open, nominated("12m"), claim("12m", launched+`, {type: Registered, status: Unknown, reason: RegistrationHookPending, message: placement}`)}},
		{Name: "a finished claim says nothing", Given: []Part{Node("a"), open, claim("1m", `{type: Ready, status: "True"}`), crowded("3m")}, Want: short, Omits: []string{"NodeClaim"}},
		{Name: "a failed launch is no finding once the pod runs", Given: []Part{Node("a"), atLimit, claim("20m", failed), Pod("web", "20m").On("a").Ready()}},
	})
}

func TestKarpentersEvents(t *testing.T) {
	unread := []snapshot.Kind{snapshot.Nodes, snapshot.NodePools, snapshot.NodeClaims, snapshot.PVCs}
	refused := func(why string) []Part {
		return []Part{Pod("web", "5m").Event("1m", "FailedScheduling", "Failed to schedule pod, "+why).Refused("")}
	}
	chosen := func(where string) Part {
		return crowded("3m").Event("1m", "Nominated", "Pod should schedule on: "+where)
	}
	noNewNode := []string{"is adding a node"}
	Run(t, []Case{
		{Name: "a taint", Given: refused("did not tolerate taint (taint=team=ml:NoSchedule)"), Unread: unread, Want: []string{"UntoleratedTaint"}, Says: []string{"team=ml"}},
		{Name: "a limit on nodes", Given: refused("node limits have been exhausted for nodepool (NodePool=main)"), Unread: unread, Want: short, Says: []string{"Raise limits.nodes of NodePool main"}},
		{Name: "requirements that nothing meets", Given: refused("nodepool requirements filtered out all available instance types"), Unread: unread, Want: short, Says: []string{"Loosen the requirements"}},
		{Name: "labels that no instance type has", Given: refused("no instance type met all requirements, requirements=x In [y], resources={}"), Unread: unread, Want: []string{"NodeSelectorMismatch"}},
		{Name: "a volume's zone", Given: refused("incompatible volume requirements, key topology.kubernetes.io/zone, a not in b"), Unread: unread, Want: []string{"VolumeNodeConflict"}},
		{Name: "a claim that is being deleted", Given: refused("persistentvolumeclaim is being deleted (PersistentVolumeClaim=shop/data)"), Unread: unread, Want: []string{"ClaimMissing"}, Says: []string{"data"}},
		{Name: "a node in service is chosen", Given: []Part{Node("a"), pool("", ""), claim("1h", `{type: Ready, status: "True"}`), chosen("nodeclaim/main-x7d4p, node/a")},
			Want: short, Says: []string{"No new node is coming"}, Omits: noNewNode},
		{Name: "or one that Karpenter did not make", Given: []Part{Node("a"), pool("", ""), claim("1m", ""), chosen("node/a")}, Want: short, Omits: noNewNode},
		{Name: "a chosen node that was not seen may be starting", Given: []Part{chosen("nodeclaim/main-x7d4p, node/a")}, Unread: unread, Waiting: 1, Omits: noNewNode},
	})
}

func TestStartupTaints(t *testing.T) {
	const taint = "{key: cache.test/warming, effect: NoSchedule}"
	node := func(age, taint string) *Builder {
		return Node("new").With("metadata: {creationTimestamp: @" + age + "}, spec: {taints: [" + taint + "]}, status: {allocatable: {cpu: 8}}")
	}
	starting, unavailable := pool("spec: {startupTaints: ["+taint+"]}", ""), []string{"NodeUnavailable"}
	Run(t, []Case{
		{Name: "earn ten minutes", Given: []Part{node("2m", taint), starting, crowded("3m")}, Waiting: 1},
		{Name: "and are never to be tolerated", Given: []Part{node("40m", taint), starting, crowded("40m")}, Want: unavailable, Says: []string{"remove the taint cache.test/warming"}, Omits: []string{"toleration"}},
		{Name: "the NodeClaim tells as much", Given: []Part{node("40m", taint), claim("40m", "").With("spec: {startupTaints: [" + taint + "]}"), crowded("40m")}, Want: unavailable},
		{Name: "and so do the message and the pool", Unread: []snapshot.Kind{snapshot.Nodes}, Want: unavailable,
			Given: []Part{starting, Pod("web", "40m").Refused("0/1 nodes are available: 1 node(s) had untolerated taint {cache.test/warming: }.")}},
		{Name: "a node that overstays is blamed before a full one", Want: unavailable,
			Given: []Part{Node("full").With("status: {allocatable: {cpu: 4}}"), Pod("hog", "1h").Container("resources: {requests: {cpu: 3}}").On("full").Ready(), node("40m", taint), starting, crowded("40m")}},
		{Name: "without the pool, its other nodes tell", Unread: []snapshot.Kind{snapshot.NodePools, snapshot.NodeClaims}, Want: unavailable, Given: []Part{crowded("40m"),
			node("40m", taint).With("metadata: {labels: {karpenter.sh/nodepool: main}}"), Node("a").With(`metadata: {labels: {karpenter.sh/nodepool: main, karpenter.sh/initialized: "true"}}`)}},
		{Name: "a readiness rule's taint needs no pool", Given: []Part{node("2m", "{key: readiness.k8s.io/network, effect: NoSchedule}"), crowded("3m")}, Waiting: 1},
		{Name: "a pool's lasting taint is none", Given: []Part{node("2m", taint), pool("spec: {taints: ["+taint+"]}", ""), crowded("3m")}, Want: []string{"UntoleratedTaint"}},
	})
}

func TestClusterAPI(t *testing.T) {
	node := Node("a").With("metadata: {annotations: {cluster.x-k8s.io/cluster-name: own, cluster.x-k8s.io/cluster-namespace: fleet}}")
	machine := func(cluster, age, status string) Part {
		return Object("Machine fleet/md-0-abcde", fmt.Sprintf("metadata: {creationTimestamp: @%s}, spec: {clusterName: %s}, status: {%s}", age, cluster, status))
	}
	Run(t, []Case{
		{Name: "a Machine is on its way", Given: []Part{node, machine("own", "2m", "phase: Provisioning"), crowded("3m")}, Waiting: 1},
		{Name: "for another cluster", Given: []Part{node, machine("other", "2m", "phase: Provisioning"), crowded("3m")}, Want: short, Omits: []string{"Machine"}},
		{Name: "it has failed", Given: []Part{node, machine("own", "2m", "phase: Failed, failureMessage: no such image"), crowded("3m")}, Want: short, Says: []string{"md-0-abcde has failed: no such image"}},
		{Name: "in v1beta2", Given: []Part{node, machine("own", "2m", "phase: Provisioning, deprecated: {v1beta1: {failureMessage: no such image}}"), crowded("3m")}, Want: short, Says: []string{"has failed"}},
		{Name: "it hangs", Want: short, Says: []string{"no node for 40m", "cloning the template"},
			Given: []Part{node, crowded("3m"), machine("own", "40m", `phase: Provisioning, conditions: [{type: InfrastructureReady, status: "False", message: cloning the template}]`)}},
		{Name: "it runs", Given: []Part{node, machine("own", "40m", "phase: Running, nodeRef: {name: a}"), crowded("3m")}, Want: short, Omits: []string{"Machine"}},
	})
}

func TestAnUninitializedNode(t *testing.T) {
	const (
		taint = "node.cloudprovider.kubernetes.io/uninitialized"
		said  = "0/3 nodes are available: 1 node(s) had untolerated taint {" + taint + ": true}, 2 Insufficient cpu."
	)
	node := func(age string) Part {
		return Node("new").With("metadata: {creationTimestamp: @" + age + "}, spec: {taints: [{key: " + taint + ", effect: NoSchedule}]}, status: {allocatable: {cpu: 8}}")
	}
	blind := []snapshot.Kind{snapshot.Nodes}
	replica := func(name, age string) *Builder { return Pod(name, age).Of("ReplicaSet web-7ff4875b47") }
	Run(t, []Case{
		{Name: "earns ten minutes", Given: []Part{Node("a"), node("2m"), crowded("3m")}, Waiting: 1},
		{Name: "and then is the cause", Given: []Part{Node("a"), node("12m"), crowded("3m")}, Want: []string{"NodeUnavailable"}, Says: []string{"uninitialized", "cloud controller"}},
		{Name: "the message alone earns them too", Given: []Part{Pod("web", "3m").Refused(said)}, Unread: blind, Waiting: 1},
		{Name: "a message that has not changed since blames the node", Given: []Part{Pod("web", "30m").Event("1m", "FailedScheduling", said).Since("30m")}, Unread: blind, Want: []string{"NodeUnavailable Pod shop/web high likely"}},
		{Name: "a later replica tells of a node that was added", Unread: blind, Want: []string{"InsufficientResources"}, Says: []string{"2 of 3 nodes", "still uninitialized"}, Omits: []string{"Add a node"}, Given: []Part{
			replica("web-7ff4875b47-aaaaa", "90m").Event("5m", "FailedScheduling", "0/2 nodes are available: 2 Insufficient cpu."), replica("web-7ff4875b47-bbbbb", "3m").Event("2m", "FailedScheduling", said)}},
	})
}

func TestWhetherNodesMayCome(t *testing.T) {
	labelled := Node("a").With("metadata: {labels: {karpenter.sh/nodepool: main}}")
	for want, cases := range map[bool][]Case{
		true: {
			{Name: "a pool suits", Given: []Part{pool("", "")}},
			{Name: "a group has room", Given: []Part{newer(2, "NoActivity")}},
			{Name: "the pools cannot be read", Given: []Part{labelled}, Unread: []snapshot.Kind{snapshot.NodePools}},
		},
		false: {
			{Name: "there is no autoscaler", Given: []Part{Node("a")}},
			{Name: "the pool is too small", Given: []Part{labelled, pool("", "spec: {limits: {cpu: 2}}")}},
			{Name: "the autoscaler is dead", Given: []Part{older("09:00", "Healthy", 2, "NoActivity")}},
			{Name: "every group is full", Given: []Part{newer(5, "NoActivity"), Pod("cluster-autoscaler-1", "1h")}},
		},
	} {
		for _, c := range cases {
			c.Given = append(c.Given, crowded("1m"))
			p := rule.NewPass(t.Context(), c.Snapshot(), rule.Question{Now: Now, Thresholds: rule.DefaultThresholds()})
			pod := p.Pods.Get(Namespace, "web")
			if got := autoscaling.NodesMayCome(p, pod, cause.InsufficientResources); got != want || autoscaling.NodesMayCome(p, pod, cause.ClaimMissing) {
				t.Errorf("%s: got %v for a lack of room, want %v, and false for a missing claim", c.Name, got, want)
			}
		}
	}
}
