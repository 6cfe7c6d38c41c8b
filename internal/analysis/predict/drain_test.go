package predict_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/check"
)

func TestDrain(t *testing.T) {
	ready := node("a", 4)
	silent := strings.Replace(ready, `"True"`, "Unknown", 1)
	budget := func(generation int, status string) string {
		return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop, uid: b, generation: %d}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}, "+
			"status: {observedGeneration: 1, currentHealthy: 2, desiredHealthy: 1, expectedPods: 2, %s}}", generation, status)
	}
	managed := ownedBy("example.test/v1", "Widget", "w") + ", "
	const (
		finalizer = "finalizers: [archiver.example.test/upload], "
		overdue   = "deletionGracePeriodSeconds: 0, deletionTimestamp: " + longAgo
		inTime    = `deletionGracePeriodSeconds: 30, deletionTimestamp: "2026-01-02T00:00:20Z"`
	)
	finished := func(pod string) string { return strings.Replace(pod, "phase: Running", "phase: Succeeded", 1) }
	for name, test := range map[string]struct {
		node    string
		objects []string
		// cause is that of the only finding, which has says in it. If it is empty, the drain must finish.
		cause, says string
	}{
		"a budget allows one at a time":     {ready, append(running("web", "a"), budget(1, "disruptionsAllowed: 1")), "", ""},
		"a budget is in SyncFailed":         {ready, append(running("web", "a"), budget(1, `disruptionsAllowed: 0, conditions: [{type: DisruptionAllowed, status: "False", reason: SyncFailed, message: no scale}]`)), "EvictionBlocked", "no scale"},
		"a budget's generation is not met":  {ready, append(running("web", "a"), budget(2, "disruptionsAllowed: 1")), "EvictionBlocked", "out of date"},
		"a budget allows none, unexplained": {ready, append(running("web", "a"), budget(1, "disruptionsAllowed: 0")), "EvictionBlocked", "out of date"},
		"a budget has just been used":       {ready, append(running("web", "a"), budget(1, "disruptionsAllowed: 0, disruptedPods: {gone: "+longAgo+"}")), "", ""},

		"the node is silent":              {silent, running("web", "a"), "NodeLost", "kubelet has to confirm"},
		"the node's runtime is down":      {strings.Replace(ready, `"True"`, `"False", message: container runtime is down`, 1), running("web", "a"), "EvictionBlocked", "runtime is down"},
		"the node is out of service":      {strings.Replace(silent, "taints: []", "taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]", 1), running("web", "a"), "", ""},
		"a silent node has finished pods": {silent, []string{finished(runningPod("p", "a", "", ""))}, "", ""},
		"a pod has no grace period":       {silent, []string{runningPod("p", "a", managed, "terminationGracePeriodSeconds: 0")}, "", ""},

		"a finalizer holds a deleted pod":     {ready, []string{runningPod("p", "a", managed+finalizer+overdue, "")}, "FinalizerStuck", "Terminating already"},
		"a finalizer holds a finished pod":    {ready, []string{finished(runningPod("p", "a", finalizer+overdue, ""))}, "FinalizerStuck", "Terminating already"},
		"a kubelet does not stop a pod":       {ready, []string{runningPod("p", "a", managed+"deletionGracePeriodSeconds: 30, deletionTimestamp: "+longAgo, "")}, "TerminationStuck", "Terminating already"},
		"a pod is stopping in time":           {ready, []string{runningPod("p", "a", managed+inTime, "")}, "", ""},
		"a finalizer has no controller":       {ready, []string{runningPod("p", "a", managed+finalizer, "")}, "EvictionBlocked", "no controller"},
		"a finalizer's controller runs":       {ready, append(running("archiver-operator", "b"), runningPod("p", "a", managed+finalizer, "")), "", ""},
		"a finalizer holds another pod":       {ready, append(running("archiver-operator", "b"), runningPod("p", "a", managed+finalizer, ""), runningPod("q", "b", finalizer+overdue, "")), "EvictionBlocked", "still holds Pod shop/q"},
		"the Job controller has a finalizer":  {ready, []string{runningPod("p", "a", ownedBy("batch/v1", "Job", "j")+", finalizers: [batch.kubernetes.io/job-tracking]", "")}, "", ""},
		"a DaemonSet's pod is held, but left": {ready, []string{runningPod("p", "a", ownedBy("apps/v1", "DaemonSet", "d")+", "+finalizer+overdue, "")}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := check.Drain{Nodes: []string{"a"}, Cluster: dumpOf(t, append(test.objects, test.node, node("b", 4))...), Question: question}.Run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			cause, _, _ := strings.Cut(outline(report), " ")
			if cause != test.cause || len(report.Findings) > 1 || report.Drain.Finishes != (cause == "") || !strings.Contains(fmt.Sprint(report.Findings), test.says) {
				t.Errorf("want %q saying %q, got %+v and %+v", test.cause, test.says, report.Findings, report.Drain)
			}
		})
	}
}

func TestWhatADrainWouldLose(t *testing.T) {
	const mounts = "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]"
	deletedPVC := func(policy, pod string) []string {
		return []string{pod,
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop, uid: c, deletionTimestamp: " + longAgo +
				", finalizers: [kubernetes.io/pvc-protection]}, spec: {volumeName: disk}, status: {phase: Bound}}",
			"{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, uid: d}, spec: {persistentVolumeReclaimPolicy: " + policy + "}, status: {phase: Bound}}"}
	}
	job := func(spec, podSpec string) []string {
		return []string{runningPod("etl-1", "a", ownedBy("batch/v1", "Job", "etl"), podSpec),
			"{apiVersion: batch/v1, kind: Job, metadata: {name: etl, namespace: shop, uid: j}, spec: {" + spec + ", " + podTemplate("etl", containers("1")) + "}, status: {active: 1}}"}
	}
	bare := runningPod("tool", "a", "", mounts)
	for name, test := range map[string]struct {
		objects []string
		// says is in the findings, and firstFix in the first of all fixes. If both are empty, there must be no finding.
		says, firstFix string
	}{
		"a bare pod holds a deleted PVC": {deletedPVC("Delete", bare), "would lose data", "Retain"},
		"so does a finished one":         {deletedPVC("Delete", strings.Replace(bare, "Running", "Succeeded", 1)), "would lose data", "Retain"},
		"its replacement waits for it":   {deletedPVC("Delete", runningPod("p", "a", ownedBy("example.test/v1", "Widget", "w"), mounts)), "is being deleted", "Retain"},
		"the PV is retained":             {deletedPVC("Retain", bare), "", ""},
		"a Job fails on a disruption": {job("podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget}]}]}", ""),
			"would fail its Job", "Let Job etl finish"},
		"a Job fails on any exit code": {job("podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}]}", ""),
			"exits with code 143", "Let Job etl finish"},
		"an emptyDir does not hide that": {job("backoffLimit: 0", "volumes: [{name: tmp, emptyDir: {}}]"), "would fail its Job", ""},
		"a Job has retries left":         {job("backoffLimit: 3", ""), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := dumpOf(t, append(test.objects, node("a", 4), node("b", 4))...)
			report, err := check.Drain{Nodes: []string{"a"}, Force: true, Cluster: cluster, Question: question}.Run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if (len(report.Findings) == 0) != (test.says == "") || !strings.Contains(fmt.Sprint(report.Findings), test.says) {
				t.Fatalf("want %q, got %+v", test.says, report.Findings)
			}
			if test.firstFix != "" && !strings.Contains(report.Findings[0].Fixes[0].Summary, test.firstFix) {
				t.Errorf("want %q first, got %+v", test.firstFix, report.Findings[0].Fixes)
			}
		})
	}
}

func TestADrainWithNowhereElseToGo(t *testing.T) {
	drain := func(objects []string, nodes ...string) *finding.Report {
		t.Helper()
		report, err := check.Drain{Nodes: nodes, Cluster: dumpOf(t, objects...), Question: question}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return report
	}

	report := drain(append(running("web", "a"), node("a", 4), node("b", 4)), "a", "b")
	if outline(report) != "NoNodes web" || strings.Contains(fmt.Sprint(report.Findings), "cordon") {
		t.Fatalf("the drain's own cordons are not the problem: %+v", report.Findings)
	}
	if first := report.Findings[0].Fixes[0].Summary; !strings.Contains(first, "add a node") {
		t.Errorf("the first fix is %q", first)
	}

	tolerant := runningPod("p", "a", ownedBy("example.test/v1", "Widget", "w"), "tolerations: [{operator: Exists}]")
	report = drain([]string{tolerant, node("a", 4)}, "a")
	if len(report.Findings) != 1 || report.Findings[0].Severity != finding.Warning || !strings.Contains(report.Findings[0].Summary, "would go to a") {
		t.Errorf("want a warning about the pod that returns, got %+v", report.Findings)
	}
	if !report.Drain.Finishes || report.Drain.Pods[0].Fate != finding.Stays {
		t.Errorf("the drain finishes, and moves nothing: %+v", report.Drain)
	}
}

func TestADrainIsUncertainWithoutThePDBs(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, uid: web}, spec: {nodeName: a, containers: [{name: app}]},
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`
	const pdb = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db, namespace: shop, uid: db}, spec: {selector: {matchLabels: {app: db}}}}`
	for _, test := range []struct {
		objects   []string
		uncertain bool
	}{
		{objects: []string{pod, node("a", 4), node("b", 4)}, uncertain: true},
		{objects: []string{pod, node("a", 4), node("b", 4), pdb}, uncertain: false},
	} {
		report, err := check.Drain{Nodes: []string{"a"}, Force: true, Cluster: dumpOf(t, test.objects...), Question: question}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if !report.Drain.Finishes || report.Drain.Uncertain != test.uncertain {
			t.Errorf("with %d objects: got %+v", len(test.objects), report.Drain)
		}
	}
}
