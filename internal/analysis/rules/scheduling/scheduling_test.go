package scheduling_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// What the nodes themselves show is tested against the real scheduler, in test/integration.

func TestTheMessageAlone(t *testing.T) {
	const (
		selector     = "node(s) didn't match Pod's node affinity/selector"
		controlPlane = "1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }"
	)
	var cases []Case
	for _, c := range []struct {
		name, message, want string
		pod                 *Builder
	}{
		{"the largest count is not the cause", "0/30 nodes are available: 2 Insufficient cpu, 28 " + selector + ".", "InsufficientResources", nil},
		{"the latest filter leads", "0/3 nodes are available: 2 Insufficient cpu, 1 node(s) had volume node affinity conflict.", "VolumeNodeConflict", nil},
		{"the control plane is noise", "0/3 nodes are available: " + controlPlane + ", 2 " + selector + ".", "NodeSelectorMismatch Pod shop/web high likely", nil},
		{"unless it is all there is", "0/1 nodes are available: " + controlPlane + ".", "UntoleratedTaint", nil},
		{"a cordon is tested before the selector", "0/3 nodes are available: 1 node(s) were unschedulable, 2 " + selector + ".", "NodeCordoned Pod shop/web high possible", nil},
		{"another pool's taint is not the cause", "0/3 nodes are available: 1 node(s) had untolerated taint {gpu: true}, 2 " + selector + ".", "NodeSelectorMismatch", nil},
		{"the selected pool's is", "0/3 nodes are available: 1 node(s) had untolerated taint {dedicated: db}, 2 " + selector + ".", "UntoleratedTaint", Pod("web", "5m").With("spec: {nodeSelector: {pool: db}}")},
		{"a pressure taint is a node's trouble", "0/2 nodes are available: " + controlPlane + ", 1 node(s) had taint {node.kubernetes.io/memory-pressure: }, that the pod didn't tolerate.", "NodeUnavailable", nil},
		{"a DaemonSet's pod has one node", "0/9 nodes are available: 1 node(s) had untolerated taint {gpu: true}, 8 " + selector + ".", "UntoleratedTaint", Pod("web", "5m").Of("DaemonSet web")},
		{"the preemption tail is ignored", "0/1 nodes are available: 1 Too many pods. preemption: 0/1 nodes are available: 1 Insufficient cpu.", "TooManyPods", nil},
		{"a gang waits", "3/3 tasks in gang unschedulable: pod group is not ready, 3 Pending, 3 minAvailable", "QueueWait", nil},
		{"an unknown wording is not guessed at", "0/2 nodes are available: 2 node(s) are in the wrong mood.", "Unexplained", nil},
	} {
		if c.pod == nil {
			c.pod = Pod("web", "5m")
		}
		cases = append(cases, Case{Name: c.name, Given: []Part{c.pod.Refused(c.message)}, Unread: []snapshot.Kind{snapshot.Nodes}, Want: []string{c.want}})
	}
	Run(t, cases)
}

func TestTheMessageAndThePresent(t *testing.T) {
	const noCPU = "0/1 nodes are available: 1 Insufficient cpu."
	wanting := func(age, cpu string) *Builder {
		return Pod("web", age).Container("resources: {requests: {cpu: " + cpu + "}}").Refused(noCPU)
	}
	scaleUp := func(pod *Builder) *Builder {
		return pod.Event("1m", "TriggeredScaleUp", "pod triggered scale-up: [{pool 1->2 (max: 5)}]")
	}
	joining := func(age string) Part {
		return Node("new").With("metadata: {creationTimestamp: @"+age+"}, status: {allocatable: {cpu: 8}}").NotReady(corev1.ConditionFalse, age, "NetworkReady=false")
	}
	Run(t, []Case{
		{Name: "a node that fits makes the message stale", Given: []Part{Node("a"), wanting("20m", "1")}, Want: []string{"StaleSchedulingVerdict"}},
		{Name: "but not if the node's other pods were not seen", Given: []Part{Node("a"), wanting("20m", "1")}, Unread: []snapshot.Kind{snapshot.Pods}, Want: []string{"InsufficientResources Pod shop/web high likely"}},
		{Name: "nor for another scheduler", Given: []Part{Node("a"), wanting("20m", "1").With("spec: {schedulerName: custom}")}, Want: []string{"InsufficientResources"}, Says: []string{`scheduler "custom"`}},
		{Name: "a claim has been bound in the wrong zone since", Want: []string{"VolumeNodeConflict"}, Says: []string{"no longer holds"}, Given: []Part{Node("a"),
			Object("PersistentVolumeClaim data", `metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: pv}, status: {phase: Bound}`),
			Object("PersistentVolume pv", "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [c]}]}]}}}"),
			Pod("web", "20m").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}").Refused("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.")}},
		{Name: "a scale-up earns ten minutes", Given: []Part{Node("a"), scaleUp(wanting("9m", "4"))}, Waiting: 1},
		{Name: "and no more", Given: []Part{Node("a"), scaleUp(wanting("11m", "4"))}, Want: []string{"InsufficientResources"}, Says: []string{"cluster-autoscaler is adding a node"}},
		{Name: "so does a node that is joining", Given: []Part{Node("a"), joining("1m"), wanting("3m", "4")}, Waiting: 1},
		{Name: "one that never gets ready is the cause", Given: []Part{Node("a"), joining("15m"), wanting("3m", "4")}, Want: []string{"NodeUnavailable"}, Says: []string{"CNI"}},
		{Name: "an init container sets the request", Want: []string{"InsufficientResources"}, Says: []string{`init container "warm" needs 3`},
			Given: []Part{Node("a"), wanting("5m", "100m").With("spec: {initContainers: [{name: warm, resources: {requests: {cpu: 3}}}]}")}},
		{Name: "a request lacks its unit", Given: []Part{Node("a"), wanting("5m", "500")}, Want: []string{"InsufficientResources"}, Says: []string{"Did you mean 500m?"}},
		{Name: "a nominated pod holds its room", Want: []string{"InsufficientResources Pod shop/web"}, Asking: "web", Given: []Part{Node("a"), wanting("5m", "1"),
			Pod("urgent", "1m").Container("resources: {requests: {cpu: 2}}").With("spec: {priority: 10}, status: {nominatedNodeName: a}").Refused(noCPU)}},
		{Name: "a dead scheduler's lease tells", Want: []string{"SchedulerAbsent Pod shop/web high confirmed"}, Says: []string{"last renewed 20m ago"},
			Given: []Part{Node("a"), Pod("web", "5m"), Object("Lease kube-system/kube-scheduler", `spec: {renewTime: "2026-01-01T11:40:00.000000Z"}`)}},
		{Name: "a provisioner's error is quoted", Want: []string{"ProvisioningFailed"}, Says: []string{"access mode"}, Given: []Part{Node("a"),
			Object("StorageClass fast", "provisioner: disk.test"), Object("PersistentVolumeClaim data", "spec: {storageClassName: fast}, status: {phase: Pending}").
				Event("1m", "ProvisioningFailed", `failed to provision volume with StorageClass "fast": rpc error: code = InvalidArgument desc = Volume capabilities MULTI_NODE_MULTI_WRITER not supported`),
			Pod("web", "5m").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}").Refused("pod has unbound immediate PersistentVolumeClaims")}},
	})
}
