package lean

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// random fills every field that a pod has, in this release of Kubernetes and in those to come.
func random(seed int64, healthy bool) *corev1.Pod {
	pod := &corev1.Pod{}
	randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewMilliQuantity(c.Int63n(9000), resource.DecimalSI)
		},
		func(t *metav1.Time, c randfill.Continue) { *t = metav1.NewTime(time.Unix(c.Int63n(1<<31), 0)) },
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31()) },
		func(f *metav1.FieldsV1, _ randfill.Continue) {
			*f = *metav1.NewFieldsV1(`{"f:a":{"k:{\"b\":\"}\\\\\"}":{}}}`)
		},
		func(*metav1.TypeMeta, randfill.Continue) {},
	).Fill(pod)
	if healthy {
		pod.DeletionTimestamp, pod.Status.Conditions = nil, append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodInitialized}, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
			for i := range statuses {
				statuses[i].RestartCount, statuses[i].State.Waiting = 0, nil
			}
		}
	}
	return pod
}

func TestItGivesWhatTheSnapshotWouldKeep(t *testing.T) {
	var text, binary Decoder
	for seed := range int64(300) {
		pod := random(seed, seed%4 > 0)
		asJSON, _ := json.Marshal(pod)
		asProtobuf, _ := pod.Marshal()
		var fromJSON, fromProtobuf corev1.Pod
		if json.Unmarshal(asJSON, &fromJSON) != nil || fromProtobuf.Unmarshal(asProtobuf) != nil {
			t.Fatalf("seed %d does not decode", seed)
		}
		// The second time, the shared parts come from memory.
		for range 2 {
			for want, got := range map[*corev1.Pod]*corev1.Pod{&fromJSON: text.JSON(asJSON), &fromProtobuf: binary.Protobuf(asProtobuf)} {
				switch {
				case (got != nil) != snapshot.IsHealthy(want):
					t.Fatalf("seed %d: only a healthy pod is to be decoded, and got %v", seed, got)
				case got != nil && !equality.Semantic.DeepEqual(snapshot.Adopt(want), snapshot.Adopt(got)):
					t.Fatalf("seed %d: %s", seed, cmp.Diff(want, got))
				}
			}
		}
	}
}

func TestReplicasShareTheirContainers(t *testing.T) {
	var d Decoder
	decode := func(name string) *corev1.Pod {
		return d.JSON([]byte(`{"metadata":{"name":"` + name + `"},"spec":{"containers":[{"name":"app","env":[{"name":"POD","value":"` + name + `"}]}]},"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
	}
	if a, b := snapshot.Adopt(decode("a")), snapshot.Adopt(decode("b")); &a.Spec.Containers[0] != &b.Spec.Containers[0] || a.Name != "a" || b.Name != "b" {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestAPodThatHasChangedSharesAgain(t *testing.T) {
	var d Decoder
	changed := func() *corev1.Pod {
		pod := random(1, true)
		pod.Spec.Containers = []corev1.Container{{Name: "app"}}
		return d.Share(pod).(*corev1.Pod)
	}
	if a, b := changed(), changed(); &a.Spec.Containers[0] != &b.Spec.Containers[0] || a.Name != random(1, true).Name {
		t.Errorf("got %v and %v", a, b)
	}
	troubled := random(1, true)
	if troubled.Status.Conditions = nil; d.Share(troubled) != troubled {
		t.Error("a pod that is not ready has to stay whole")
	}
}

func TestOnlyEqualAmountsAreShared(t *testing.T) {
	var d Decoder
	requests := func(name, amounts string) corev1.ResourceList {
		return d.JSON([]byte(`{"spec":{"containers":[{"name":"` + name + `","resources":{"requests":` + amounts + `}}]},"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)).Spec.Containers[0].Resources.Requests
	}
	a, b, c := requests("a", `{"cpu":"1","memory":"1Gi"}`), requests("b", `{"memory":"1Gi","cpu":"1"}`), requests("c", `{"cpu":"1","memory":"1G"}`)
	if reflect.ValueOf(a).Pointer() != reflect.ValueOf(b).Pointer() || c.Memory().String() != "1G" {
		t.Errorf("got %v, %v and %v", a, b, c)
	}
}

func FuzzDecode(f *testing.F) {
	asJSON, _ := json.Marshal(random(1, true))
	asProtobuf, _ := random(1, true).Marshal()
	f.Add(asJSON)
	f.Add(asProtobuf)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		for _, pod := range []*corev1.Pod{new(Decoder).JSON(encoded), new(Decoder).Protobuf(encoded)} {
			if pod != nil && !kube.PodReady(pod) {
				t.Errorf("it has decoded a pod that is not ready: %v", pod)
			}
		}
	})
}
