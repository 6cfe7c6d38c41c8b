package graph_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/kube"
)

func TestEdges(t *testing.T) {
	const mounts = "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"
	s := Case{Given: []Part{
		Object("Deployment web", ""),
		Object("ReplicaSet web-1", "").Of("Deployment web"),
		Object("ReplicaSet loose", ""),
		Pod("a", "1h").Of("ReplicaSet web-1").On("n1").With("metadata: {labels: {app: web}}, " + mounts),
		Pod("b", "1h").With(mounts),
		Object("Pod other/c", "metadata: {labels: {app: web}}, "+mounts),
		Object("Service web", "spec: {selector: {app: web}}"),
		Object("Service external", ""),
		Object("HorizontalPodAutoscaler scaler", "spec: {scaleTargetRef: {kind: Deployment, name: web}}"),
	}}.Snapshot()
	ref := func(kind, name string) finding.Ref { return finding.Ref{Kind: kind, Namespace: Namespace, Name: name} }
	a, b, web := s.Pods.Get(Namespace, "a"), s.Pods.Get(Namespace, "b"), ref("Deployment", "web")

	for _, c := range []struct {
		name string
		got  any
		want string
	}{
		{"a Deployment's ReplicaSets", kube.Names(graph.OwnedBy[*appsv1.ReplicaSet]().To(s, web)), "[web-1]"},
		{"a pod's controller", graph.OwnedBy[*corev1.Pod]().From(s, a), "[ReplicaSet shop/web-1]"},
		{"a pod's node, which is not in the evidence", graph.RunsOn.From(s, a), "[Node n1]"},
		{"a pod without a node", graph.RunsOn.From(s, b), "[]"},
		{"a node's pods", kube.Names(graph.RunsOn.To(s, kube.NodeRef("n1"))), "[a]"},
		{"a PVC's pods, in its own namespace", kube.Names(graph.Mounts.To(s, kube.PVCRef(Namespace, "data"))), "[a b]"},
		{"a Service's pods, in its own namespace", graph.Selects.From(s, s.Services.Get(Namespace, "web")), "[Pod shop/a]"},
		{"a Service without a selector", graph.Selects.From(s, s.Services.Get(Namespace, "external")), "[]"},
		{"a pod's Services", kube.Names(graph.Selects.To(s, ref("Pod", "a"))), "[web]"},
		{"a workload's autoscaler", graph.HPAOf(s, web).Name, "scaler"},
		{"a namesake of another kind", graph.HPAOf(s, ref("StatefulSet", "web")) == nil, "true"},
		{"a shared PVC", graph.UsedByAnother(s, web, "data"), "true"},
		{"an unused PVC", graph.UsedByAnother(s, web, "logs"), "false"},
		{"a pod's context", graph.Context(s, a), "[Pod shop/a ReplicaSet shop/web-1 Deployment shop/web Node n1 PersistentVolumeClaim shop/data]"},
	} {
		if got := fmt.Sprint(c.got); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
