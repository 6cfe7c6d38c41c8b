package rollout_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

const (
	surgeOnly       = "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	unavailableOnly = "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"
	recreate        = "strategy: {type: Recreate}"

	mountsData    = "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]"
	readsConfig   = "initContainers: [{name: setup, image: app, envFrom: [{configMapRef: {name: settings}}]}]"
	onePerNode    = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + webOnThisNode + "]}}"
	webOnThisNode = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}"
	claimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk, " + oneGi + "}}]"
	oneGi         = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
)

// app writes the spec of a pod of that version. Every node has 2 CPUs.
func app(version int, cpu string, more ...string) string {
	containers := fmt.Sprintf("containers: [{name: app, image: 'app:%d', resources: {requests: {cpu: %s}}}]", version, cpu)
	return strings.Join(append(more, containers), ", ")
}

func workload(kindAndName, fields, podSpec string) *Builder {
	_, name, _ := strings.Cut(kindAndName, " ")
	name = strings.TrimSuffix(name, "-old")
	const spec = "spec: {selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %s}}, spec: {%s}}, %s}"
	return Object(kindAndName, fmt.Sprintf(spec, name, name, podSpec, fields))
}

func web(replicas int, strategy, podSpec string) *Builder {
	return workload("Deployment web", fmt.Sprintf("replicas: %d, %s", replicas, strategy), podSpec)
}

func readyPod(name, owner, podSpec, node string) *Builder {
	label, _, _ := strings.Cut(name, "-")
	return Pod(name, "1h").Of(owner).With("metadata: {labels: {app: " + label + "}}, spec: {" + podSpec + "}").On(node).Ready()
}

// runningWeb is a Deployment with a ready pod on each of those nodes.
func runningWeb(strategy, podSpec string, nodes ...string) []Part {
	set := workload("ReplicaSet web-old", fmt.Sprintf("replicas: %d", len(nodes)), podSpec).Of("Deployment web")
	parts := []Part{web(len(nodes), strategy, podSpec), set.With("metadata: {labels: {pod-template-hash: old}}")}
	for i, node := range nodes {
		parts = append(parts, readyPod(fmt.Sprintf("web-old-%d", i), "ReplicaSet web-old", podSpec, node))
	}
	return parts
}

func runningAgent(strategy, cpu string) []Part {
	return []Part{
		workload("DaemonSet agent", strategy, app(1, cpu)),
		readyPod("agent-a", "DaemonSet agent", app(1, cpu), "a"),
		readyPod("agent-b", "DaemonSet agent", app(1, cpu), "b"),
	}
}

func cpuQuota(hard, used string) *Builder {
	const fields = "spec: {hard: {requests.cpu: %s}}, status: {hard: {requests.cpu: %s}, used: {requests.cpu: %s}}"
	return Object("ResourceQuota cpu", fmt.Sprintf(fields, hard, hard, used))
}

var attachedDisk = []Part{
	Object("PersistentVolumeClaim data", `metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}},
		spec: {volumeName: disk, `+oneGi+`}, status: {phase: Bound}`),
	Object("PersistentVolume disk", "spec: {accessModes: [ReadWriteOnce], csi: {driver: ebs.csi.aws.com, volumeHandle: v}}"),
}

func parts(some ...Part) []Part { return some }

// scenario applies objects to a cluster of the nodes a and b, and follows the workloads among them.
func scenario(t *testing.T, given, applied []Part) rollout.Scenario {
	t.Helper()
	before := Case{Given: slices.Concat(parts(Node("a"), Node("b"), Object("ServiceAccount default", "")), given)}.Snapshot()
	before.Taken = Now
	cluster, err := placement.New(t.Context(), before)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	objects := slices.Collect(Case{Given: applied}.Snapshot().Objects())
	s := rollout.Scenario{Before: before, After: before.With(snapshot.Overlay{Put: objects}), Cluster: cluster}
	for _, object := range objects {
		if slices.Contains(snapshot.WorkloadKinds, snapshot.ResourceOf(object).Kind) {
			s.Workloads = append(s.Workloads, snapshot.RefOf(object))
		}
	}
	return s
}

func simulate(t *testing.T, s rollout.Scenario) *rollout.Outcome {
	t.Helper()
	outcome, err := rollout.Simulate(s)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func describe(outcome *rollout.Outcome) string {
	if outcome.Finishes() {
		return fmt.Sprintf("%d placed on %v", outcome.Pods, outcome.Nodes)
	}
	o, what := outcome.Obstacles[0], "waiting"
	switch {
	case len(o.Refusals) > 0:
		what = "refused"
	case o.Conflict != nil:
		what = "PVC " + o.Conflict.Claim + " is attached elsewhere"
	case o.Missing != nil:
		what = o.Missing.Name + " is missing"
	case o.Asleep:
		what = "not retried"
	case o.Unplaced:
		what = "unschedulable"
	}
	if !o.Likely {
		what += " in some order"
	}
	return fmt.Sprintf("%s: %d of %d ready, %d old", what, o.Ready, o.Desired, o.Lingering)
}

func TestRollouts(t *testing.T) {
	const (
		daemonSurge  = "updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
		daemonInTurn = "updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"
	)
	predicting := func(s *rollout.Scenario) { s.Predicting = true }
	runningDB := func(fields string) []Part {
		return parts(workload("StatefulSet db", fields, app(1, "1500m")),
			readyPod("db-0", "StatefulSet db", app(1, "1500m"), "a"), readyPod("db-1", "StatefulSet db", app(1, "1500m"), "b"))
	}
	fullOfJobs := parts(readyPod("etl-1", "Job etl", app(1, "2"), "a"), readyPod("etl-2", "Job etl", app(1, "2"), "b"))
	for _, c := range []struct {
		name           string
		given, applied []Part
		with           func(*rollout.Scenario)
		want, doubt    string
	}{
		{name: "a new Deployment", applied: parts(web(2, surgeOnly, app(1, "1500m"))), want: "2 placed on [a b]"},
		{name: "one replica too many", applied: parts(web(3, surgeOnly, app(1, "1500m"))), want: "unschedulable: 2 of 3 ready, 0 old"},
		{name: "without nodes only admission counts", applied: parts(web(3, surgeOnly, app(1, "9"))),
			with: func(s *rollout.Scenario) { s.Cluster = nil }, want: "3 placed on []"},
		{name: "no node fits the surge", given: runningWeb(surgeOnly, app(1, "1500m"), "a", "b"),
			applied: parts(web(2, surgeOnly, app(2, "1500m"))), want: "unschedulable: 0 of 2 ready, 2 old"},
		{name: "an old pod may stop first", given: runningWeb(surgeOnly, app(1, "1500m"), "a", "b"),
			applied: parts(web(2, unavailableOnly, app(2, "1500m"))), want: "2 placed on [a b]"},
		{name: "Recreate", given: runningWeb(surgeOnly, app(1, "1500m"), "a", "b"),
			applied: parts(web(2, recreate, app(2, "2"))), want: "2 placed on [a b]"},
		{name: "scaling down places nothing", given: runningWeb(surgeOnly, app(1, "1"), "a", "b"),
			applied: parts(web(1, surgeOnly, app(1, "1"))), want: "0 placed on []"},
		{name: "a paused Deployment", applied: parts(web(1, "paused: true, "+surgeOnly, app(1, "1"))),
			want: "1 placed on [a b]", doubt: "paused"},
		{name: "the quota has no surge", given: append(runningWeb(surgeOnly, app(1, "1"), "a"), cpuQuota("1", "1")),
			applied: parts(web(1, surgeOnly, app(2, "1"))), want: "refused: 0 of 1 ready, 1 old"},
		{name: "an old pod gives its quota back", given: append(runningWeb(surgeOnly, app(1, "1"), "a"), cpuQuota("1", "1")),
			applied: parts(web(1, recreate, app(2, "1"))), want: "1 placed on [a b]"},
		{name: "an old pod keeps the volume", given: append(runningWeb(surgeOnly, app(1, "1", mountsData), "a"), attachedDisk...),
			applied: parts(web(1, surgeOnly, app(2, "1", mountsData))), want: "PVC data is attached elsewhere: 0 of 1 ready, 1 old"},
		{name: "Recreate frees the volume", given: append(runningWeb(surgeOnly, app(1, "1", mountsData), "a"), attachedDisk...),
			applied: parts(web(1, recreate, app(2, "1", mountsData))), want: "1 placed on [a b]"},
		{name: "the scheduler may pick the wrong node", given: append(runningWeb(surgeOnly, app(1, "100m", mountsData), "a"),
			append(parts(readyPod("etl-1", "Job etl", app(1, "1"), "b")), attachedDisk...)...),
			applied: parts(web(1, surgeOnly, app(2, "100m", mountsData))),
			want:    "PVC data is attached elsewhere in some order: 0 of 1 ready, 1 old"},
		{name: "the old pods' anti-affinity", given: runningWeb(surgeOnly, app(1, "1", onePerNode), "a", "b"),
			applied: parts(web(2, unavailableOnly, app(2, "1"))), want: "not retried: 0 of 2 ready, 1 old"},
		{name: "a missing ConfigMap", applied: parts(web(1, surgeOnly, app(1, "1", readsConfig))),
			want: "settings is missing: 0 of 1 ready, 0 old"},
		{name: "a scheduling gate", applied: parts(web(1, surgeOnly, app(1, "1", "schedulingGates: [{name: hold}]"))),
			want: "waiting: 0 of 1 ready, 0 old"},
		{name: "another scheduler", applied: parts(web(1, surgeOnly, app(1, "1", "schedulerName: volcano"))),
			want: "1 placed on [a b]", doubt: "scheduler volcano"},
		{name: "a webhook's sidecar counts", given: parts(web(1, recreate, app(1, "1")), runningWeb(recreate, app(1, "1"), "a")[1],
			readyPod("web-old-0", "ReplicaSet web-old", app(1, "1",
				"initContainers: [{name: mesh, restartPolicy: Always, resources: {requests: {cpu: 600m}}}]"), "a")),
			applied: parts(web(1, recreate, app(2, "1500m"))), want: "unschedulable: 0 of 1 ready, 0 old"},
		{name: "another pending pod may take the freed CPU",
			given:   append(runningWeb(recreate, app(1, "2"), "a", "b"), Pod("other", "5m").With("spec: {"+app(1, "2")+"}")),
			applied: parts(web(2, recreate, app(2, "2"))), want: "unschedulable: 1 of 2 ready, 0 old"},

		{name: "a StatefulSet replaces its pods in place", given: runningDB("replicas: 2"),
			applied: parts(workload("StatefulSet db", "replicas: 2", app(2, "1500m"))), want: "2 placed on [a b]"},
		{name: "it stops at its first bad pod", given: runningDB("replicas: 2"),
			applied: parts(workload("StatefulSet db", "replicas: 2", app(2, "3"))), want: "unschedulable: 0 of 2 ready, 1 old"},
		{name: "OnDelete replaces none", given: runningDB("replicas: 2"),
			applied: parts(workload("StatefulSet db", "replicas: 2, updateStrategy: {type: OnDelete}", app(2, "3"))), want: "0 placed on []"},
		{name: "its PVCs are provisioned", given: parts(Object("StorageClass disk", "provisioner: example.com/disk")),
			applied: parts(workload("StatefulSet db", "replicas: 2, "+claimTemplate, app(1, "1500m"))),
			want:    "2 placed on [a b]", doubt: "provisioner example.com/disk"},
		{name: "one static PV serves one PVC", given: parts(
			Object("StorageClass disk", "provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer"),
			Object("PersistentVolume one", `spec: {storageClassName: disk, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
				hostPath: {path: /d}}, status: {phase: Available}`)),
			applied: parts(workload("StatefulSet db", "replicas: 2, "+claimTemplate, app(1, "1"))), want: "unschedulable: 1 of 2 ready, 0 old"},

		{name: "a DaemonSet replaces its pods in place", given: runningAgent(daemonInTurn, "1500m"),
			applied: parts(workload("DaemonSet agent", daemonInTurn, app(2, "1500m"))), want: "2 placed on [a b]"},
		{name: "its surge does not fit", given: runningAgent(daemonSurge, "1500m"),
			applied: parts(workload("DaemonSet agent", daemonSurge, app(2, "1500m"))), want: "unschedulable: 0 of 2 ready, 2 old"},

		{name: "a Job's pods may never end", applied: parts(workload("Job etl", "parallelism: 3", app(1, "2"))),
			want: "unschedulable: 2 of 3 ready, 0 old"},
		{name: "a prediction lets them end", applied: parts(workload("Job etl", "parallelism: 3", app(1, "2"))),
			with: predicting, want: "0 placed on [a b]"},
		{name: "other Jobs keep their nodes", given: fullOfJobs, applied: parts(web(1, surgeOnly, app(1, "1"))),
			with: predicting, want: "unschedulable: 0 of 1 ready, 0 old"},
		{name: "unless the scenario is patient", given: fullOfJobs, applied: parts(web(1, surgeOnly, app(1, "1"))),
			with: func(s *rollout.Scenario) { s.Patient = true }, want: "1 placed on [a b]"},
		{name: "a prediction preempts", given: append(parts(Object("PriorityClass high", "value: 10")), fullOfJobs...),
			applied: parts(web(1, surgeOnly, app(1, "1", "priorityClassName: high"))), with: predicting, want: "1 placed on [a]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := scenario(t, c.given, c.applied)
			if c.with != nil {
				c.with(&s)
			}
			outcome := simulate(t, s)
			if got := describe(outcome); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if doubts := strings.Join(outcome.Doubts, "; "); !strings.Contains(doubts, c.doubt) || (doubts == "") != (c.doubt == "") {
				t.Errorf("the doubts are %q, want %q", doubts, c.doubt)
			}
		})
	}
}

func TestManyWorkloadsTakeTurns(t *testing.T) {
	var applied []Part
	for i := range rollout.MostTogether + 1 {
		applied = append(applied, workload(fmt.Sprintf("Deployment w%02d", i), "replicas: 1, "+surgeOnly, app(1, "200m")))
	}
	s := scenario(t, nil, applied)
	s.Quick = true
	outcome := simulate(t, s)
	last := finding.Ref{Kind: "Deployment", Namespace: Namespace, Name: "w20"}
	if !outcome.InTurns() || len(outcome.Obstacles) != 1 || outcome.Obstacles[0].Workload != last {
		t.Fatalf("in turns: %v, obstacles: %+v; want only %s stuck", outcome.InTurns(), outcome.Obstacles, last)
	}
	if _, after := outcome.Settled(); len(after.Pods.All()) != 20 {
		t.Errorf("%d pods have settled, want 20", len(after.Pods.All()))
	}
	if world := outcome.World(); len(world.Pods.All()) != 21 || outcome.Obstacles[0].Portrait.Name != "w20-(new)" {
		t.Errorf("the end has %d pods and %s is stuck, want 21 and w20-(new)", len(world.Pods.All()), outcome.Obstacles[0].Portrait.Name)
	}
}

func TestTooManyPods(t *testing.T) {
	s := scenario(t, nil, parts(web(rollout.MostPods+1, surgeOnly, app(1, "1m"))))
	if _, err := rollout.Simulate(s); !errors.Is(err, rollout.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
	s.Quick = true
	if got := simulate(t, s).TooLarge; !slices.Equal(got, s.Workloads) {
		t.Errorf("a quick simulation left out %v, want %v", got, s.Workloads)
	}
}

func TestEvictions(t *testing.T) {
	pdb := func(healthy, desired int) Part {
		const fields = `spec: {selector: {matchLabels: {app: web}}},
			status: {expectedPods: %d, currentHealthy: %d, desiredHealthy: %d, disruptionsAllowed: %d}`
		return Object("PodDisruptionBudget web", fmt.Sprintf(fields, healthy, healthy, desired, healthy-desired))
	}
	twoSmall := runningWeb(surgeOnly, app(1, "500m"), "a", "a")
	crowded := append(runningWeb(surgeOnly, app(1, "1"), "a", "a"), readyPod("etl-1", "Job etl", app(1, "2"), "b"))
	for name, c := range map[string]struct {
		given []Part
		want  []string
	}{
		"the pods move":                  {twoSmall, []string{"b", "b"}},
		"a PDB lets them go one by one":  {append(parts(pdb(2, 1)), twoSmall...), []string{"b", "b"}},
		"a PDB needs them all":           {append(parts(pdb(2, 2)), twoSmall...), []string{"PDB web", "PDB web"}},
		"the first replacement is stuck": {append(parts(pdb(2, 1)), crowded...), []string{"pending", "PDB web"}},
		"a bare pod is lost":             {parts(Pod("lone", "1h").On("a").Ready()), []string{"gone"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t, c.given, parts(Node("a").With("spec: {unschedulable: true}")))
			s.Evict, s.Predicting = s.Before.PodsOn("a"), true
			var got []string
			for _, fate := range simulate(t, s).Fates() {
				switch {
				case len(fate.Budgets) > 0:
					got = append(got, "PDB "+fate.Budgets[0].Name)
				case !fate.Replaced:
					got = append(got, "gone")
				case fate.Node == "":
					got = append(got, "pending")
				default:
					got = append(got, fate.Node)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestJobFailureOf(t *testing.T) {
	disrupted := func(action string) string {
		return "{action: " + action + `, onPodConditions: [{type: DisruptionTarget, status: "True"}]}`
	}
	exits := func(action, operator, codes string) string {
		return "{action: " + action + ", onExitCodes: {operator: " + operator + ", values: [" + codes + "]}}"
	}
	policy := func(rules ...string) string {
		return ", podFailurePolicy: {rules: [" + strings.Join(rules, ", ") + "]}"
	}
	for _, c := range []struct {
		spec     string
		evicted  int
		field    rollout.JobField
		exitCode int32
	}{
		{"backoffLimit: 6", 2, "", 0},
		{"backoffLimit: 0", 1, rollout.BackoffLimit, 0},
		{"backoffLimit: 1", 1, "", 0},
		{"backoffLimit: 1", 2, rollout.BackoffLimit, 0},
		{"backoffLimit: 99, backoffLimitPerIndex: 0", 1, rollout.BackoffLimitPerIndex, 0},
		{"backoffLimit: 99, backoffLimitPerIndex: 1", 2, "", 0},
		{"backoffLimit: 0" + policy(disrupted("Ignore")), 1, "", 0},
		{"backoffLimit: 0" + policy(disrupted("Count"), disrupted("Ignore")), 1, rollout.BackoffLimit, 0},
		{"backoffLimit: 6" + policy(disrupted("FailJob")), 1, rollout.PodFailurePolicy, 0},
		{"backoffLimit: 6" + policy(disrupted("Ignore"), exits("FailJob", "NotIn", "42")), 1, "", 0},
		{"backoffLimit: 6" + policy(exits("FailJob", "NotIn", "42"), disrupted("Ignore")), 1, rollout.PodFailurePolicy, 143},
		{"backoffLimit: 6" + policy(exits("FailJob", "In", "137")), 1, rollout.PodFailurePolicy, 137},
		{"backoffLimit: 6" + policy(exits("FailJob", "In", "42")), 1, "", 0},
		{"backoffLimit: 0" + policy(exits("Ignore", "In", "137, 143")), 1, "", 0},
	} {
		pod := func(name string) Part { return readyPod(name, "Job etl", app(1, "1"), "a") }
		s := Case{Given: parts(workload("Job etl", c.spec, app(1, "1")), pod("etl-1"), pod("etl-2"))}.Snapshot()
		var got rollout.JobFailure
		if failure := rollout.JobFailureOf(s, s.Pods.All()[0], s.Pods.All()[:c.evicted]); failure != nil {
			got = *failure
		}
		if got.Field != c.field || got.ExitCode != c.exitCode {
			t.Errorf("with %s and %d evicted: got %q on exit code %d, want %q on %d", c.spec, c.evicted, got.Field, got.ExitCode, c.field, c.exitCode)
		}
	}
}
