package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// filterCase has the pod "web" among its objects.
type filterCase struct {
	name   string
	given  []Part
	unread []snapshot.Kind
	// want has a line for each group of nodes, nearest first.
	want     []string
	untested []string
}

func runFilterCases(t *testing.T, cases []filterCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := Case{Given: c.given, Unread: c.unread}.Snapshot()
			cluster, pod := newCluster(t, s), s.Pods.Get(Namespace, "web")
			result := cluster.Filter(pod)
			expect(t, "nodes", describe(result), c.want...)
			expect(t, "untested", result.Untested, c.untested...)

			fitting := placement.Names(result.Where(placement.Node.Fits))
			slices.Sort(fitting)
			expect(t, "the Finder's nodes", namesOf(cluster.NewFinder(pod).Fitting()), fitting...)
		})
	}
}

func newCluster(t *testing.T, s *snapshot.Snapshot) *placement.Cluster {
	t.Helper()
	cluster, err := placement.New(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

func describe(result *placement.Result) (lines []string) {
	for _, group := range result.Groups() {
		line := strings.Join(group.Names, ",")
		for _, b := range group.Blockers {
			line += fmt.Sprintf(" [%s %s]", b.Cause, b.Detail)
		}
		lines = append(lines, line)
	}
	return lines
}

func namesOf(fits []placement.Fit) (names []string) {
	for _, fit := range fits {
		names = append(names, fit.Name)
	}
	return names
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func web(spec string) *Builder {
	return Pod("web", "5m").With("metadata: {labels: {app: web}}, spec: {" + spec + "}")
}

func requesting(pod *Builder, requests string) *Builder {
	return pod.Container("resources: {requests: {" + requests + "}}")
}

func running(name, node, app string) *Builder {
	return Pod(name, "1h").On(node).With("metadata: {labels: {app: " + app + "}}")
}

func labelled(node, labels string) *Builder {
	return Node(node).With("metadata: {labels: {" + labels + "}}")
}

func tainted(node, key string) *Builder {
	return Node(node).With("spec: {taints: [{key: " + key + ", effect: NoSchedule}]}")
}

func affinity(kind, app, topologyKey string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s}]}}", kind, app, topologyKey)
}

const (
	mountsData    = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	spreadsByZone = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]"
)

func boundPVC(accessMode string) *Builder {
	return Object("PersistentVolumeClaim data", `metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}},
		spec: {volumeName: disk, accessModes: [`+accessMode+`]}, status: {phase: Bound}`)
}

func pendingPVC() *Builder {
	return Object("PersistentVolumeClaim data", "spec: {storageClassName: local}, status: {phase: Pending}")
}

func TestEachFilterExplainsItsRejection(t *testing.T) {
	hostPort := "ports: [{containerPort: 53, hostPort: 53, protocol: UDP}]"
	nominated := func(priority string) *Builder {
		return requesting(Pod("next", "1m"), "cpu: 2").With("spec: {priority: " + priority + "}, status: {nominatedNodeName: a}")
	}
	runFilterCases(t, []filterCase{
		{name: "cordon, with its taint",
			given: []Part{web(""), tainted("a", corev1.TaintNodeUnschedulable).With("spec: {unschedulable: true}")},
			want:  []string{"a [NodeCordoned cordoned]"}},
		{name: "taints",
			given: []Part{web("tolerations: [{key: spot, operator: Exists}]"), tainted("a", "gpu"), tainted("b", "spot")},
			want:  []string{"b", "a [UntoleratedTaint taint gpu:NoSchedule]"}},
		{name: "nodeSelector names only the unmet label",
			given: []Part{web("nodeSelector: {disk: ssd, pool: web}"), labelled("a", "pool: web")},
			want:  []string{"a [NodeSelectorMismatch nodeSelector disk=ssd]"}},
		{name: "node affinity names the closest term",
			given: []Part{Node("a"), web(`affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
				{matchExpressions: [{key: gpu, operator: Exists}, {key: spot, operator: Exists}]},
				{matchExpressions: [{key: zone, operator: In, values: [east, west]}]}]}}}`)},
			want: []string{"a [NodeSelectorMismatch node affinity zone in (east, west)]"}},
		{name: "host port",
			given: []Part{web("").Container(hostPort), Node("a"), running("dns", "a", "dns").Container(hostPort)},
			want:  []string{"a [HostPortConflict host port 53/UDP held by dns]"}},
		{name: "pod limit",
			given: []Part{web(""), Node("a").With("status: {allocatable: {pods: 1}}"), running("db", "a", "db")},
			want:  []string{"a [TooManyPods pods: 1 of 1]"}},
		{name: "a finished pod requests nothing",
			given: []Part{requesting(web(""), "cpu: 2"), Node("a"), requesting(running("job", "a", "job"), "cpu: 2").With("status: {phase: Succeeded}")},
			want:  []string{"a"}},
		{name: "a nominated pod counts",
			given: []Part{requesting(web(""), "cpu: 1"), Node("a"), nominated("0")},
			want:  []string{"a [InsufficientResources cpu: 1 CPU short]"}},
		{name: "unless its priority is lower",
			given: []Part{requesting(web(""), "cpu: 1"), Node("a"), nominated("-1")},
			want:  []string{"a"}},
		{name: "pod affinity",
			given: []Part{web(affinity("podAffinity", "db", "zone")), labelled("a", "zone: east"), labelled("b", "zone: west"), Node("c"), running("db", "a", "db")},
			want: []string{"a", "b [PodAffinityUnsatisfied pod affinity: no pod with app=db in the same zone]",
				"c [PodAffinityUnsatisfied pod affinity: no label zone]"}},
		{name: "its own anti-affinity",
			given: []Part{web(affinity("podAntiAffinity", "web", corev1.LabelHostname)), Node("a"), Node("b"), running("web-a", "a", "web"), running("web-b", "b", "web")},
			want:  []string{"a,b [PodAntiAffinityConflict anti-affinity to web-a and 1 more]"}},
		{name: "another pod's anti-affinity",
			given: []Part{web(""), labelled("a", "zone: east"), labelled("b", "zone: east"), labelled("c", "zone: west"),
				running("db", "a", "db").With("spec: {" + affinity("podAntiAffinity", "web", "zone") + "}")},
			want: []string{"c", "a,b [PodAntiAffinityConflict anti-affinity of db]"}},
		{name: "topology spread",
			given: []Part{web(spreadsByZone), labelled("a", "zone: east"), labelled("b", "zone: west"), Node("c"), running("web-a", "a", "web")},
			want:  []string{"b", "a [TopologySpreadUnsatisfied spread over zone: skew 2, at most 1]", "c [TopologySpreadUnsatisfied spread: no label zone]"}},
		{name: "missing PVC",
			given: []Part{web(mountsData), Node("a")},
			want:  []string{"a [ClaimMissing PVC data does not exist]"}},
		{name: "unbound PVC",
			given: []Part{web(mountsData), Node("a"), pendingPVC()},
			want:  []string{"a [ClaimUnbound PVC data is unbound]"}},
		{name: "lost PVC",
			given: []Part{web(mountsData), Node("a"), boundPVC("ReadWriteOnce").With("status: {phase: Lost}")},
			want:  []string{"a [NoMatchingVolume PVC data has lost its PV]"}},
		{name: "no local PV",
			given: []Part{web(mountsData), Node("a"), pendingPVC(),
				Object("StorageClass local", "provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer")},
			want: []string{"a [NoMatchingVolume no PV here for PVC data]"}},
		{name: "PV in another zone",
			given: []Part{web(mountsData), labelled("a", "zone: east"), labelled("b", "zone: west"), boundPVC("ReadWriteOnce"),
				Object("PersistentVolume disk", "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [west]}]}]}}}")},
			want: []string{"b", "a [VolumeNodeConflict PVC data is tied to zone=west]"}},
		{name: "ReadWriteOncePod",
			given: []Part{web(mountsData), Node("a"), boundPVC("ReadWriteOncePod"), Object("PersistentVolume disk", ""),
				running("old", "a", "web").With("spec: {" + mountsData + "}")},
			want: []string{"a [ClaimInUse PVC data is held by old]"}},
	})
}

func TestShortagesHaveOneUnit(t *testing.T) {
	// Each node has 2 CPUs and 4Gi, and a pod on node b requests some of that.
	short := func(request, onB, detail string) filterCase {
		return filterCase{
			name:  request,
			given: []Part{requesting(web(""), request), Node("a"), Node("b"), requesting(running("db", "b", "db"), onB)},
			want:  []string{"a,b [InsufficientResources " + detail + "]"},
		}
	}
	runFilterCases(t, []filterCase{
		short("cpu: 2400m", "", "cpu: 400m short"),
		short("cpu: 2500m", "cpu: 1500m", "cpu: 500m to 2000m short"),
		short("cpu: 4", "", "cpu: 2 CPUs short"),
		short("cpu: 62", "cpu: 1600m", "cpu: 60 to 61.6 CPUs short"),
		short("memory: 4608Mi", "memory: 512Mi", "memory: 512Mi to 1024Mi short"),
		short("memory: 6Gi", "memory: 512Mi", "memory: 2Gi to 2.5Gi short"),
		short("nvidia.com/gpu: 1", "", "has no nvidia.com/gpu"),
	})
}

func TestNearestNodeComesFirst(t *testing.T) {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	hog := func(node, requests string) *Builder { return requesting(running("hog-"+node, node, "hog"), requests) }
	for name, c := range map[string]struct {
		given []Part
		want  []string
	}{
		"full, cordoned, tainted, control plane": {
			[]Part{requesting(web(""), "cpu: 1"), tainted("a", controlPlane), tainted("b", "gpu"), Node("c").With("spec: {unschedulable: true}"), Node("d"), hog("d", "cpu: 2")},
			[]string{"d", "c", "b", "a"}},
		"the smaller shortage": {
			[]Part{requesting(web(""), "cpu: 1"), Node("a"), hog("a", "cpu: 2"), Node("b"), hog("b", "cpu: 1100m")},
			[]string{"b", "a"}},
		"a selected node, however blocked": {
			[]Part{requesting(web("nodeSelector: {pool: web}"), "cpu: 1"), Node("a"), tainted("b", "gpu").With("metadata: {labels: {pool: web}}"), hog("b", "cpu: 2")},
			[]string{"b", "a"}},
		"a GPU request selects the nodes that have one": {
			[]Part{requesting(web(""), "nvidia.com/gpu: 1"), Node("a"), tainted("b", "gpu").With("status: {allocatable: {nvidia.com/gpu: 1}}")},
			[]string{"b", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := Case{Given: c.given}.Snapshot()
			expect(t, "order", placement.Names(newCluster(t, s).Filter(s.Pods.Get(Namespace, "web")).Nodes), c.want...)
		})
	}
}

func TestUnreadKindsBlockNothing(t *testing.T) {
	runFilterCases(t, []filterCase{
		{name: "PVCs", given: []Part{web(mountsData), Node("a")},
			unread: []snapshot.Kind{snapshot.PVCs}, want: []string{"a"}, untested: []string{"volumes"}},
		{name: "PVs", given: []Part{web(mountsData), Node("a"), boundPVC("ReadWriteOnce")},
			unread: []snapshot.Kind{snapshot.PVs}, want: []string{"a"}, untested: []string{"volumes"}},
		{name: "StorageClasses", given: []Part{web(mountsData), Node("a"), pendingPVC()},
			unread: []snapshot.Kind{snapshot.StorageClasses}, want: []string{"a"}, untested: []string{"volumes"}},
		{name: "ResourceSlices", given: []Part{web("resourceClaims: [{name: gpu, resourceClaimName: gpu}]"), Node("a")},
			unread: []snapshot.Kind{snapshot.ResourceSlices}, want: []string{"a"}, untested: []string{"devices"}},
		{name: "pods", given: []Part{web(""), Node("a")},
			unread: []snapshot.Kind{snapshot.Pods}, want: []string{"a"}, untested: []string{placement.UnseenPods}},
	})
}

func TestUnseenNodeFieldsBlockNothing(t *testing.T) {
	const (
		unselected = " [NodeSelectorMismatch nodeSelector pool=web]"
		tooSmall   = " [InsufficientResources cpu: 1 CPU short]"
	)
	full := Case{Given: []Part{requesting(web("nodeSelector: {pool: web}"), "cpu: 3"), Node("a")}}.Snapshot()
	for _, c := range []struct {
		unknown        snapshot.Field
		untested, want string
	}{
		{snapshot.Labels, placement.UnseenLabels, "a" + tooSmall},
		{snapshot.Allocatable, placement.UnseenAllocatable, "a" + unselected},
		{snapshot.Taints, placement.UnseenTaints, "a" + unselected + tooSmall},
	} {
		t.Run(c.untested, func(t *testing.T) {
			builder := snapshot.NewBuilder()
			builder.Cover(snapshot.Pods, "", snapshot.Complete)
			builder.Add(full.Nodes.Get("", "a").DeepCopy(), snapshot.Provenance{Unknown: c.unknown})
			result := newCluster(t, builder.Build()).Filter(full.Pods.Get(Namespace, "web"))
			expect(t, "nodes", describe(result), c.want)
			expect(t, "untested", result.Untested, c.untested)
		})
	}
}
