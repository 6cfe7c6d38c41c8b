package admit

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func snapshotOf(objects ...kube.Object) *snapshot.Snapshot {
	builder := snapshot.NewBuilder()
	builder.Cover(snapshot.PriorityClasses, "", snapshot.Complete)
	for _, object := range objects {
		builder.Add(object, snapshot.Provenance{})
	}
	return builder.Build()
}

func TestAPodMayNotContradictItsClasses(t *testing.T) {
	s := snapshotOf(
		fromYAML[schedulingv1.PriorityClass](t, "{metadata: {name: high}, value: 100}"),
		fromYAML[schedulingv1.PriorityClass](t, "{metadata: {name: a-default}, value: 5, globalDefault: true}"),
		fromYAML[schedulingv1.PriorityClass](t, "{metadata: {name: z-default}, value: 7, globalDefault: true}"),
		fromYAML[nodev1.RuntimeClass](t, "{metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {pool: isolated}}}"),
	)
	for spec, want := range map[string]string{
		"priorityClassName: high, priority: 100":           "",
		"priorityClassName: high, priority: 0":             "priority (0) must not be provided",
		"priorityClassName: system-node-critical":          "",
		"priorityClassName: high, preemptionPolicy: Never": "PreemptionPolicy (Never) must not be provided",
		"priority: 5": "",
		"priority: 7": "computed 5",
		"runtimeClassName: kata, nodeSelector: {pool: isolated}": "",
		"runtimeClassName: kata, nodeSelector: {pool: general}":  "conflict: runtimeClass.scheduling.nodeSelector[pool]",
		"runtimeClassName: kata, overhead: {cpu: '0.25'}":        "",
		"runtimeClassName: kata, overhead: {cpu: 1}":             "doesn't match",
		"overhead: {cpu: 1}": "without corresponding RuntimeClass",
		"runtimeClassName: not-in-evidence, overhead: {cpu: '1'}": "",
	} {
		got := strings.Join(Prepare(s, fromYAML[corev1.Pod](t, "spec: {"+spec+"}")).Refusals, "; ")
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
		if said := message.Admission(got); got != "" && (said.Cause != cause.InvalidManifest || said.Remedy == "") {
			t.Errorf("%s: %q is read as %+v", spec, got, said.Fact)
		}
	}
}

func TestOtherPodsShowWhetherExtendedResourcesAreTolerated(t *testing.T) {
	const (
		gpu       = "containers: [{name: app, resources: {requests: {example.test/gpu: 1}}}]"
		tolerates = ", tolerations: [{key: example.test/gpu, operator: Exists, effect: NoSchedule}]"
	)
	node := func() kube.Object {
		return fromYAML[corev1.Node](t, "{metadata: {name: gpu}, status: {allocatable: {example.test/gpu: 2}}}")
	}
	pod := func(more string) kube.Object {
		return fromYAML[corev1.Pod](t, "{metadata: {name: p, namespace: ns, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: set, controller: true}]}, spec: {nodeName: gpu, "+gpu+more+"}}")
	}
	set := func(more string) kube.Object {
		return fromYAML[appsv1.ReplicaSet](t, "{metadata: {name: set, namespace: ns}, spec: {template: {spec: {"+gpu+more+"}}}}")
	}
	for want, s := range map[PluginState]*snapshot.Snapshot{
		PluginOn:      snapshotOf(node(), pod(tolerates), set("")),
		PluginOff:     snapshotOf(node(), pod(""), set("")),
		PluginMaybeOn: snapshotOf(node(), pod(tolerates)),
		PluginUnknown: snapshotOf(node(), pod(tolerates), set(tolerates)),
	} {
		admitted := Prepare(s, fromYAML[corev1.Pod](t, "spec: {"+gpu+"}")).Pod
		if got := ExtendedTolerationPlugin(s); got != want || (len(admitted.Spec.Tolerations) == 1) != (want == PluginOn) {
			t.Errorf("got state %d and %v, want state %d", got, admitted.Spec.Tolerations, want)
		}
	}
}
