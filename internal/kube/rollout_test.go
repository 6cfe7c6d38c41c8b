package kube

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func decodeWorkload[T any, P interface {
	*T
	Object
}](t *testing.T, text string) Workload {
	t.Helper()
	object := P(new(T))
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	w, _ := WorkloadOf(object)
	return w
}

func TestBounds(t *testing.T) {
	deployment := func(spec string) Workload { return decodeWorkload[appsv1.Deployment](t, "spec: {"+spec+"}") }
	for name, c := range map[string]struct {
		workload           Workload
		surge, unavailable int
	}{
		"surge rounds up, and unavailable down": {deployment("replicas: 10, strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}"), 3, 2},
		"both round to nothing":                 {deployment("replicas: 3, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}"), 0, 1},
		"no more unavailable than replicas":     {deployment("replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 5}}"), 0, 2},
		"Recreate":                              {deployment("replicas: 4, strategy: {type: Recreate}"), 0, 4},
		"a StatefulSet":                         {decodeWorkload[appsv1.StatefulSet](t, "spec: {replicas: 5}"), 0, 1},
		"a DaemonSet that surges": {decodeWorkload[appsv1.DaemonSet](t, `
spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}}
status: {desiredNumberScheduled: 15}`), 2, 0},
	} {
		if surge, unavailable := c.workload.Bounds(); surge != c.surge || unavailable != c.unavailable {
			t.Errorf("%s: got %d and %d, want %d and %d", name, surge, unavailable, c.surge, c.unavailable)
		}
	}
}

func TestThePodsOfAStatefulSetInARollout(t *testing.T) {
	set := decodeWorkload[appsv1.StatefulSet](t, `
metadata: {name: db}
spec: {ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 1}}}
status: {currentRevision: old, updateRevision: new}`)
	if got, want := set.Rollout(), (Rollout{Ordered: true, Partition: 1, Unfinished: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, c := range []struct {
		name, revision  string
		outdated, below bool
	}{
		{"db-5", "old", true, true},
		{"db-6", "old", true, false},
		{"db-7", "new", false, false},
		{"db-x", "", false, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: c.name, Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: c.revision}}}
		if set.Outdates(pod) != c.outdated || set.BelowPartition(pod) != c.below {
			t.Errorf("%s: outdated is %v, and below the partition %v", c.name, set.Outdates(pod), set.BelowPartition(pod))
		}
	}
}

func TestTemplateEquality(t *testing.T) {
	template := func(text string) *corev1.PodTemplateSpec {
		return decodeWorkload[appsv1.ReplicaSet](t, "spec: {template: {"+text+"}}").Template
	}
	base := template("spec: {hostname: a}")
	for _, c := range []struct {
		other              string
		same, butRestarted bool
	}{
		{"metadata: {labels: {pod-template-hash: x}}, spec: {hostname: a}", true, true},
		{"metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}, spec: {hostname: a}", false, true},
		{"metadata: {annotations: {checksum/config: x}}, spec: {hostname: a}", false, false},
		{"spec: {hostname: b}", false, false},
	} {
		other := template(c.other)
		if SameTemplate(base, other) != c.same || SameButRestarted(base, other) != c.butRestarted {
			t.Errorf("%s: same is %v, and same but restarted %v", c.other, SameTemplate(base, other), SameButRestarted(base, other))
		}
	}
}
