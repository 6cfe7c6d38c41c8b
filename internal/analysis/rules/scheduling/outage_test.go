package scheduling_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func TestNodesThatAreDown(t *testing.T) {
	const said = "0/3 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/unreachable: }, 2 Insufficient cpu."
	cpu := func(amount string) string { return "resources: {requests: {cpu: " + amount + "}}" }
	node := func(name, zone string) *Builder {
		return Node(name).With("metadata: {labels: {topology.kubernetes.io/zone: " + zone + "}}")
	}
	lost := func(name, zone string) *Builder {
		return node(name, zone).NotReady(corev1.ConditionUnknown, "20m", "Kubelet stopped posting node status.")
	}
	holder := func(node string) *Builder { return Pod("holder-"+node, "1h").Container(cpu("1500m")).On(node).Ready() }
	web := func(name, age, request string) *Builder {
		return Pod("web-1-"+name, age).Of("ReplicaSet web-1").Container(cpu(request))
	}
	pending := func(request string) *Builder { return web("new", "15m", request).Refused(said) }
	full := func(more ...Part) []Part {
		return slices.Concat([]Part{node("a", "east"), holder("a"), node("b", "west"), holder("b")}, more)
	}
	spread := "metadata: {labels: {app: web}}, spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]}"
	apart := "metadata: {labels: {app: web}}, spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}}"
	var five []Part
	for n := range 5 {
		five = append(five, lost(fmt.Sprint("n", n), "north"))
	}
	patches := []string{"Lower the", "toleration for", "taint node/"}
	Run(t, []Case{
		{Name: "the others are full", Given: full(lost("c", "north"), pending("1")), Want: []string{"NodeUnavailable Deployment shop/web critical confirmed"},
			Says: []string{"would fit on node c (in zone north), but that node is unreachable", "[{Bring node c (in zone north) back, or replace it"}, Omits: patches},
		{Name: "a NotReady node gives its reason", Given: full(node("c", "north").NotReady(corev1.ConditionFalse, "20m", "container runtime is down"), pending("1")),
			Want: []string{"NodeUnavailable"}, Says: []string{"is NotReady", "container runtime"}, Omits: patches},
		{Name: "its Terminating pod does not count", Given: full(lost("c", "north"), web("old", "1h", "1500m").On("c").Ready().Deleted("15m", 30), pending("1500m")),
			Want: []string{"NodeLost"}, Says: []string{"would fit on node c (in zone north), but that node is unreachable", "or replace the node"}, Omits: patches},
		{Name: "two nodes", Given: full(lost("c", "north"), lost("d", "north"), pending("1")), Want: []string{"NodeUnavailable"}, Says: []string{"nodes c and d (all of zone north)"}},
		{Name: "only the node that would take it is named", Given: full(lost("c", "north"), lost("d", "north").With("status: {allocatable: {cpu: 500m}}"), pending("1")),
			Want: []string{"NodeUnavailable"}, Says: []string{"node c (in zone north)"}},
		{Name: "many nodes are counted", Given: full(append(five, pending("1"))...), Want: []string{"NodeUnavailable"}, Says: []string{"5 nodes (all of zone north) are unreachable", "n0, n1, n2, n3 and n4"}},
		{Name: "a spread needs the lost zone", Want: []string{"NodeUnavailable"}, Omits: []string{"maxSkew"}, Given: []Part{node("a", "east"), lost("c", "north"),
			web("up", "1h", "1m").With(spread).On("a").Ready(), pending("1m").With(spread)}},
		{Name: "a volume is in the lost zone", Want: []string{"NodeUnavailable"}, Given: []Part{node("a", "east"), lost("c", "north"),
			Object("PersistentVolumeClaim data", `metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: pv}, status: {phase: Bound}`),
			Object("PersistentVolume pv", "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [north]}]}]}}}"),
			pending("1").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}")}},

		{Name: "too large for the lost node too", Given: full(lost("c", "north"), pending("3")), Want: []string{"InsufficientResources"}, Omits: []string{"Bring"}},
		{Name: "too large for a whole lost zone", Given: full(append(five, pending("3"))...), Want: []string{"InsufficientResources"}, Omits: []string{"Bring"}},
		{Name: "it does not select the lost node", Given: full(lost("c", "north"), pending("1").With("spec: {nodeSelector: {topology.kubernetes.io/zone: east}}")), Want: []string{"InsufficientResources"}},
		{Name: "the lost node is cordoned too", Given: full(lost("c", "north").With("spec: {unschedulable: true}"), pending("1")), Want: []string{"InsufficientResources"}},
		{Name: "the lost node is full of pods that stay", Given: full(lost("c", "north"), holder("c"), pending("1")), Asking: "deployment/web", Want: []string{"InsufficientResources"}},
		{Name: "it was waiting before the node was lost", Given: full(lost("c", "north"), holder("c").Deleted("15m", 30), web("new", "40m", "1").Refused(said)), Asking: "deployment/web", Want: []string{"InsufficientResources"}},
		{Name: "but a later pod can have the room of Terminating ones", Given: full(lost("c", "north"), holder("c").Deleted("15m", 30), pending("1")), Asking: "deployment/web", Want: []string{"NodeUnavailable"}},
		{Name: "its sibling stays on the lost node", Asking: "web-1-new", Want: []string{"PodAntiAffinityConflict"}, Given: []Part{node("a", "east"), lost("c", "north"),
			web("one", "1h", "1m").With(apart).On("a").Ready(), web("two", "1h", "1m").With(apart).On("c").Ready(), pending("1m").With(apart)}},
		{Name: "another node has room by now", Given: full(lost("c", "north"), pending("400m")), Want: []string{"StaleSchedulingVerdict"}},
		{Name: "without the nodes, they still come first", Given: []Part{pending("1")}, Unread: []snapshot.Kind{snapshot.Nodes},
			Want: []string{"InsufficientResources"}, Says: []string{"[{Bring back or replace the unreachable node, if the pod would fit there"}},
	})
}
