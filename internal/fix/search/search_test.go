package search_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// fixesFor searches for a new Deployment with two replicas, on the nodes a and b with 2 CPUs each.
func fixesFor(t *testing.T, podSpec, container string, given ...Part) []finding.Fix {
	t.Helper()
	deployment := Object("Deployment web", `spec: {replicas: 2, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app, `+container+"}], "+podSpec+"}}}")
	s := Case{Given: append([]Part{account, Node("a"), Node("b"), deployment}, given...)}.Snapshot()
	cluster, err := placement.New(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	web := finding.Ref{Kind: "Deployment", Namespace: Namespace, Name: "web"}
	scenario := rollout.Scenario{Before: s, After: s, Cluster: cluster, Workloads: []finding.Ref{web}}
	return search.Search(t.Context(), search.Problem{Scenario: scenario, Stamp: "T1"})
}

func TestWhatTheSearchFinds(t *testing.T) {
	const (
		apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"[{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]}}"
		oneCPU = "resources: {requests: {cpu: 1}}"
	)
	both := func(fields string) []Part { return []Part{Node("a").With(fields), Node("b").With(fields)} }
	for _, c := range []struct {
		name, podSpec, container string
		given                    []Part
		// want begins the summary of each fix, in order. W stands for the workload.
		want []string
	}{
		{name: "nothing is in the way", container: oneCPU},
		{name: "a request is too large", container: "resources: {requests: {cpu: 2500m}}", want: []string{
			"Lower the CPU request of W from 2500m to 2000m, if the app can run with less",
			"Add 2 nodes like a but larger, with 2500m CPU and 4Gi of memory allocatable",
		}},
		{name: "one of several containers is cut", podSpec: "initContainers: [{name: proxy, image: p, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]",
			container: "resources: {requests: {cpu: 2400m}}",
			want:      []string{`Lower the CPU request of W from 2500m to 2000m (container "app" to 1900m), if`, "Add 2 nodes"}},
		{name: "a nodeSelector has a typo", podSpec: "nodeSelector: {disk: nvem}", given: both("metadata: {labels: {disk: nvme}}"),
			want: []string{"Change disk=nvem to disk=nvme in W", "Remove nodeSelector disk=nvem from W"}},
		{name: "the nodes are tainted", given: both("spec: {taints: [{key: team, value: ml, effect: NoSchedule}]}"),
			want: []string{"Add a toleration for team=ml:NoSchedule to W, if it belongs", "Add a node with 1 CPU and 1Gi", "If taint team=ml"}},
		{name: "a taint has two effects", given: both("spec: {taints: [{key: team, value: ml, effect: NoSchedule}, {key: team, value: ml, effect: NoExecute}]}"),
			want: []string{"Add tolerations for team=ml:NoSchedule and team=ml:NoExecute to W, if it belongs", "Add a node", "If taints team=ml"}},
		{name: "the nodes are in one zone", podSpec: apart, given: both("metadata: {labels: {zone: one}}"),
			want: []string{"Change the topologyKey of the anti-affinity of W from zone to kubernetes.io/hostname", "Add a node", "Scale W down to 1"}},
		{name: "the replicas share a host port", podSpec: "nodeSelector: {kubernetes.io/hostname: a}",
			container: "ports: [{containerPort: 80, hostPort: 80}]",
			want:      []string{"Remove host port 80 from W", "Remove nodeSelector kubernetes.io/hostname=a", "Scale W down to 1 replica"}},
		{name: "the quota is too small", container: oneCPU,
			given: []Part{Object("ResourceQuota cpu", "spec: {hard: {requests.cpu: 1500m}}, status: {hard: {requests.cpu: 1500m}, used: {requests.cpu: 0}}")},
			want: []string{
				`Raise quota "cpu": requests.cpu from 1.5 to 2 CPUs`, "Lower the CPU request of W from 1 to 0.75 CPUs", "Scale W down to 1 replica",
			}},
		{name: "a PriorityClass is missing", podSpec: "priorityClassName: urgent",
			want: []string{`Create PriorityClass "urgent" with value 0`, "Remove priorityClassName from W"}},
		{name: "a misspelt one is not created", podSpec: "priorityClassName: urgnet", given: []Part{Object("PriorityClass urgent", "value: 9")},
			want: []string{"Set priorityClassName: urgent in W", "Remove priorityClassName from W"}},
		{name: "two things are in the way", podSpec: "serviceAccountName: dfeault", container: "resources: {requests: {memory: 512Gi}}",
			want: []string{
				"Set serviceAccountName: default in W; and lower the memory request of W from 512Gi to 512Mi", `Create ServiceAccount "dfeault"`,
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, f := range fixesFor(t, c.podSpec, c.container, c.given...) {
				got = append(got, strings.ReplaceAll(f.Summary, "Deployment shop/web", "W"))
			}
			if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}

func TestOnlyAVerifiedFixSaysWhatWasSimulated(t *testing.T) {
	const (
		tooLarge = "resources: {requests: {cpu: 3}}"
		want     = "Simulated the rollout of Deployment shop/web through admission and the scheduler on 2 nodes, but not whether the app starts."
	)
	if f := fixesFor(t, "", tooLarge)[0]; !f.Verified || f.Simulated != want {
		t.Errorf("got %+v, want a verified fix that says %q", f, want)
	}
	f := fixesFor(t, "schedulerName: volcano", tooLarge)[0]
	if f.Verified || f.Simulated != "" || !strings.Contains(f.Outcome, "the rules of scheduler volcano") {
		t.Errorf("with another scheduler, got %+v", f)
	}
}

func TestAReleasedVolumeIsRetainedAsItIsBound(t *testing.T) {
	const shape = "storageClassName: local, accessModes: [ReadWriteOnce]"
	f := fixesFor(t, "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]", "",
		Object("StorageClass local", "provisioner: kubernetes.io/no-provisioner, volumeBindingMode: Immediate"),
		Object("PersistentVolumeClaim data", "spec: {"+shape+", resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}"),
		Object("PersistentVolume disk", "spec: {"+shape+`, capacity: {storage: 5Gi}, hostPath: {path: /tmp/d},
			persistentVolumeReclaimPolicy: Delete, claimRef: {uid: gone, namespace: shop, name: data}}, status: {phase: Released}`),
	)[0]
	want := []string{`kubectl patch persistentvolume/disk -p '{"spec":{"claimRef":{"uid":null},"persistentVolumeReclaimPolicy":"Retain"}}'`}
	if f.Verified || !slices.Equal(f.Commands, want) {
		t.Errorf("got %+v, want %q, not verified", f, want)
	}
}

func TestMerge(t *testing.T) {
	fix := func(summary string, risk finding.Risk, actions ...finding.Action) finding.Fix {
		return finding.Fix{Summary: summary, Risk: risk, Actions: actions}
	}
	var (
		look      = fix("look", finding.Safe)
		askLess   = fix("ask for less", finding.Restarts, finding.SetResources)
		lower     = fix("lower", finding.Restarts, finding.SetResources)
		recreate  = fix("recreate", finding.Destructive, finding.SetResources)
		uncordon  = fix("uncordon", finding.Safe, finding.Uncordon)
		addNode   = fix("add a node", finding.Safe, finding.AddNode)
		slowStart = fix("allow a slow start", finding.Restarts, finding.SetProbe)
	)
	type fixes = []finding.Fix
	for _, c := range []struct {
		advice, found fixes
		want          string
	}{
		{fixes{look, askLess}, nil, "look, ask for less"},
		{fixes{look, askLess}, fixes{lower}, "lower, look"},
		{fixes{askLess}, fixes{recreate}, "ask for less, recreate"},
		{fixes{look}, fixes{uncordon, addNode}, "look, uncordon, add a node"},
		{fixes{askLess}, fixes{uncordon, addNode}, "add a node, uncordon, ask for less"},
		{fixes{look}, fixes{slowStart}, "look, allow a slow start"},
	} {
		var got []string
		for _, f := range search.Merge(c.advice, c.found) {
			got = append(got, f.Summary)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
