package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	controlPlaneNode = "master: spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}"
	mountsData       = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
)

func inZone(name, zone string) string {
	return fmt.Sprintf("%s: metadata: {labels: {topology.kubernetes.io/zone: %s}}", name, zone)
}

func podOn(name, node, podSpec string) string {
	return fmt.Sprintf("v1 Pod %[1]s: metadata: {labels: {app: %[1]s}}, spec: %s", name, withContainer("nodeName: "+node+", "+podSpec))
}

func affinity(kind, app string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}]}}", kind, app)
}

func claim(name, mode, fields string) string {
	return fmt.Sprintf("v1 PersistentVolumeClaim %s: spec: {accessModes: [%s], resources: {requests: {storage: 5Gi}}, %s}", name, mode, fields)
}

func volume(name, mode, size, fields string) string {
	return fmt.Sprintf("v1 PersistentVolume %s-$NS: spec: {accessModes: [%s], capacity: {storage: %s}, storageClassName: $NS, csi: {driver: disk.example.test, volumeHandle: %[1]s-$NS}, %[4]s}", name, mode, size, fields)
}

func tiedTo(key, value string) string {
	return fmt.Sprintf("nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}", key, value)
}

func deviceClaim(name string) string {
	return "resource.k8s.io/v1 ResourceClaim " + name + ": spec: {devices: {requests: [{name: card, exactly: {deviceClassName: card-$NS}}]}}"
}

func usesDevice(name string) string {
	return "resourceClaims: [{name: card, resourceClaimName: " + name + "}]"
}

func TestScheduling(t *testing.T) {
	const web = " Deployment $NS/web"
	tests := []struct {
		name  string
		nodes []string
		// before is applied, and has to be running, before stuck is.
		before, stuck []string
		want          want
	}{
		{"too big for any node", []string{"node-a", "node-b"}, nil,
			[]string{deployment("web", 3, "containers: [{$APP, resources: {requests: {cpu: 2500m}}}, {name: proxy, image: proxy, resources: {requests: {cpu: 100m}}}]")},
			want{"InsufficientResources" + web, "", []string{"too big for any node", "app 2500m + proxy 100m", "600m short"}}},
		{"the free CPU is fragmented", []string{"node-a", "node-b"},
			[]string{podOn("hog-a", "node-a", requests("cpu: 1200m")), podOn("hog-b", "node-b", requests("cpu: 1300m"))},
			[]string{deployment("web", 1, requests("cpu: 1"))},
			want{"InsufficientResources" + web, "", []string{"fragmented", "short by 0.2 CPUs", "Pod $NS/hog-a (1.2 CPUs)"}}},
		{"the workers are full beside an empty control plane", []string{"node-a", controlPlaneNode},
			[]string{podOn("hog", "node-a", requests("memory: 3584Mi"))},
			[]string{deployment("web", 1, requests("memory: 1Gi"))},
			want{"InsufficientResources" + web, "", []string{"too full", "512Mi short", "taint node-role.kubernetes.io/control-plane:NoSchedule"}}},
		{"the selected pool is full among many others", []string{"a", "b", "c", "node-a: metadata: {labels: {pool: web}}"},
			[]string{podOn("hog", "node-a", requests("cpu: 2"))},
			[]string{deployment("web", 1, "nodeSelector: {pool: web}, "+requests("cpu: 100m"))},
			want{"InsufficientResources" + web, "", []string{"node-a", "nodeSelector pool=web"}}},
		{"no node has the hardware", []string{"node-a"}, nil,
			[]string{deployment("web", 1, "containers: [{$APP, resources: {limits: {example.test/gpu: 1}}}]")},
			want{"InsufficientResources" + web, "", []string{"device plugin for example.test/gpu"}}},
		{"the node is at its pod limit", []string{`node-a: status: {allocatable: {pods: "1"}}`},
			[]string{podOn("first", "node-a", "")}, []string{deployment("web", 1, "")},
			want{"TooManyPods" + web, "", []string{"allows 1"}}},
		{"a label is misspelt", []string{"a: metadata: {labels: {disktype: nvme-fast}}", "b: metadata: {labels: {disktype: nvme-fast}}", "c"}, nil,
			[]string{deployment("web", 1, "nodeSelector: {disktype: nvme-fats}")},
			want{"NodeSelectorMismatch" + web, "", []string{"disktype=nvme-fats, but 2 nodes have disktype=nvme-fast"}}},
		{"the selected node is tainted and short too", []string{"plain", "gpu: metadata: {labels: {pool: gpu}}, spec: {taints: [{key: dedicated, value: gpu, effect: NoSchedule}]}"},
			[]string{podOn("hog", "gpu", requests("cpu: 2"))},
			[]string{deployment("web", 1, "nodeSelector: {pool: gpu}, "+requests("cpu: 100m"))},
			want{"UntoleratedTaint" + web, "", []string{"dedicated=gpu:NoSchedule", "cpu: 100m short"}}},
		{"the worker is under pressure", []string{controlPlaneNode, "node-a: spec: {taints: [{key: node.kubernetes.io/disk-pressure, effect: NoSchedule}]}"}, nil,
			[]string{deployment("web", 1, "")}, want{"NodeUnavailable" + web, "Node node-a", []string{"disk pressure"}}},
		{"the worker is cordoned", []string{controlPlaneNode, "node-a: spec: {unschedulable: true}"}, nil,
			[]string{deployment("web", 1, ""), deployment("api", 1, "")}, want{"NodeCordoned Node node-a", "", []string{"uncordon node/node-a"}}},
		{"there are no nodes", nil, nil, []string{deployment("web", 1, "")}, want{is: "NoNodes" + web}},
		{"the pod that it must be near does not exist", []string{"node-a"}, nil,
			[]string{deployment("web", 1, affinity("podAffinity", "cache"))},
			want{"PodAffinityUnsatisfied" + web, "", []string{"app=cache", "No pod has those labels"}}},
		{"there are more replicas than nodes", []string{"node-a", "node-b"}, nil,
			[]string{deployment("web", 3, affinity("podAntiAffinity", "web"))},
			want{"PodAntiAffinityConflict" + web, "", []string{"on node-a", "can fit only 2"}}},
		{"another pod keeps it away", []string{"node-a"},
			[]string{podOn("loner", "node-a", affinity("podAntiAffinity", "web"))}, []string{deployment("web", 1, "")},
			want{"PodAntiAffinityConflict" + web, "Pod $NS/loner", []string{"loner on node-a"}}},
		{"a tainted zone counts as empty", []string{inZone("node-a", "a"), inZone("node-b", "b") + ", spec: {taints: [{key: dedicated, effect: NoSchedule}]}"}, nil,
			[]string{deployment("web", 2, "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]")},
			want{"TopologySpreadUnsatisfied" + web, "", []string{"b has 0 and a has 1", "nodeTaintsPolicy: Honor"}}},
		{"a DaemonSet's host port is taken", []string{"node-a", "node-b"},
			[]string{podOn("old", "node-a", "containers: [{$APP, ports: [{containerPort: 80, hostPort: 9100}]}]")},
			[]string{"apps/v1 DaemonSet agent: spec: {" + template("agent", "containers: [{$APP, ports: [{containerPort: 80, hostPort: 9100}]}]") + "}"},
			want{"HostPortConflict DaemonSet $NS/agent", "Pod $NS/old", []string{"Host port 9100 is already used by old on node-a"}}},
		{"the volume is in another zone", []string{inZone("node-a", "a")}, nil,
			[]string{volume("disk", "ReadWriteOnce", "5Gi", tiedTo("topology.kubernetes.io/zone", "c")), claim("data", "ReadWriteOnce", "storageClassName: $NS"), deployment("web", 1, mountsData)},
			want{"VolumeNodeConflict" + web, "PersistentVolumeClaim $NS/data", []string{"topology.kubernetes.io/zone=c"}}},
		{"the node has all the volumes it can take", []string{"full-node"},
			[]string{"storage.k8s.io/v1 CSINode full-node: spec: {drivers: [{name: disk.example.test, nodeID: one, allocatable: {count: 1}}]}",
				volume("one", "ReadWriteOnce", "5Gi", ""), volume("two", "ReadWriteOnce", "5Gi", ""),
				claim("first", "ReadWriteOnce", "storageClassName: $NS"), claim("data", "ReadWriteOnce", "storageClassName: $NS"),
				deployment("first", 1, "volumes: [{name: data, persistentVolumeClaim: {claimName: first}}]")},
			[]string{deployment("web", 1, mountsData)}, want{"VolumeLimitExceeded" + web, "", []string{"allows 1 volume of driver disk.example.test"}}},
		{"the claim does not exist", []string{"node-a"}, nil, []string{deployment("web", 1, mountsData)},
			want{"ClaimMissing" + web, "PersistentVolumeClaim $NS/data", nil}},
		{"a ReadWriteOncePod claim is held", []string{"node-a"},
			[]string{volume("disk", "ReadWriteOncePod", "5Gi", ""), claim("data", "ReadWriteOncePod", "storageClassName: $NS"), podOn("holder", "node-a", mountsData)},
			[]string{deployment("web", 1, mountsData)}, want{"ClaimInUse" + web, "PersistentVolumeClaim $NS/data", []string{"holder on node-a"}}},
		{"the class does not exist", []string{"node-a"}, nil,
			[]string{claim("data", "ReadWriteOnce", "storageClassName: premium"), deployment("web", 1, mountsData)},
			want{"StorageClassMissing" + web, "StorageClass premium", nil}},
		{"there is no default class", []string{"node-a"}, nil, []string{claim("data", "ReadWriteOnce", ""), deployment("web", 1, mountsData)},
			want{"StorageClassMissing" + web, "PersistentVolumeClaim $NS/data", []string{"no default"}}},
		{"the only volume is too small", []string{"node-a"}, nil,
			[]string{"storage.k8s.io/v1 StorageClass $NS: provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer",
				volume("disk", "ReadWriteOnce", "1Gi", ""), claim("data", "ReadWriteOnce", "storageClassName: $NS"), deployment("web", 1, mountsData),
				strings.Replace(volume("another", "ReadWriteOnce", "5Gi", ""), "storageClassName: $NS", "storageClassName: other", 1)},
			want{"NoMatchingVolume" + web, "PersistentVolumeClaim $NS/data", []string{"disk-$NS has only 1Gi"}}},
		{"the only volume is on another node", []string{"node-a"}, nil,
			[]string{"storage.k8s.io/v1 StorageClass $NS: provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer",
				volume("disk", "ReadWriteOnce", "5Gi", tiedTo("kubernetes.io/hostname", "gone")), claim("data", "ReadWriteOnce", "storageClassName: $NS"), deployment("web", 1, mountsData)},
			want{"NoMatchingVolume" + web, "PersistentVolumeClaim $NS/data", []string{"only be used on nodes with kubernetes.io/hostname=gone"}}},
		{"no provisioner runs", []string{"node-a"}, nil,
			[]string{"storage.k8s.io/v1 StorageClass $NS: provisioner: absent.example.test", claim("data", "ReadWriteOnce", "storageClassName: $NS"), deployment("web", 1, mountsData)},
			want{"ProvisioningFailed" + web, "Provisioner absent.example.test", nil}},
		{"no provisioner runs for the node that was chosen", []string{"node-a"}, nil,
			[]string{"storage.k8s.io/v1 StorageClass $NS: provisioner: absent.example.test, volumeBindingMode: WaitForFirstConsumer",
				claim("data", "ReadWriteOnce", "storageClassName: $NS"), deployment("web", 1, mountsData)},
			want{"ProvisioningFailed" + web, "Provisioner absent.example.test", nil}},
		{"a claim that waits for its pod is not the cause", []string{"node-a"}, nil,
			[]string{"storage.k8s.io/v1 StorageClass $NS: provisioner: absent.example.test, volumeBindingMode: WaitForFirstConsumer",
				claim("data", "ReadWriteOnce", "storageClassName: $NS"), deployment("web", 1, mountsData+", "+requests("cpu: 8"))},
			want{is: "InsufficientResources" + web}},
		{"the only device is taken", []string{"node-a"},
			[]string{"resource.k8s.io/v1 DeviceClass card-$NS: spec: {}", deviceClaim("first"), deviceClaim("second"), deployment("first", 1, usesDevice("first")),
				"resource.k8s.io/v1 ResourceSlice cards-$NS: spec: {driver: card.example.test, nodeName: node-a, pool: {name: $NS, generation: 1, resourceSliceCount: 1}, devices: [{name: card-0}]}"},
			[]string{deployment("web", 1, usesDevice("second"))},
			want{"DeviceUnavailable" + web, "ResourceClaim $NS/second", []string{"ResourceClaim first (pod first-"}}},
		{"the device class does not exist", []string{"node-a"}, nil, []string{deviceClaim("first"), deployment("web", 1, usesDevice("first"))},
			want{"DeviceUnavailable" + web, "DeviceClass card-$NS", nil}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newStage(t)
			s.node(test.nodes...)
			if test.before != nil {
				s.apply(test.before...)
				s.expectHealthy()
			}
			s.apply(test.stuck...)
			covered := 0
			for _, group := range s.expectEverywhere(test.want).Nodes {
				covered += len(group.Names)
			}
			if covered != len(test.nodes) {
				t.Errorf("the finding covers %d nodes of %d", covered, len(test.nodes))
			}
		})
	}
}

func TestWaitsCountOnlyAfterAMinute(t *testing.T) {
	for podSpec, w := range map[string]want{
		"schedulingGates: [{name: example.test/approval}]":    {"SchedulingGated Deployment $NS/web", "", []string{"example.test/approval"}},
		"schedulingGates: [{name: kueue.x-k8s.io/admission}]": {"QueueWait Deployment $NS/web", "", []string{"Kueue"}},
		"schedulerName: gang":                                 {"SchedulerAbsent Deployment $NS/web", "Scheduler gang", nil},
	} {
		t.Run(podSpec, func(t *testing.T) {
			s := newStage(t)
			s.node("node-a")
			s.apply(deployment("web", 1, podSpec))
			s.expect(w, later(2*time.Minute))
			if report, err := s.whystuck("-o", "json").report(); err != nil || len(report.Findings) != 0 || len(report.Waiting) != 1 {
				t.Errorf("at first it should only be waiting: %+v, %v", report, err)
			}
		})
	}
}

func TestARolloutBlocksItself(t *testing.T) {
	s := newStage(t)
	s.node("node-a", "node-b")
	s.apply(deployment("web", 2, affinity("podAntiAffinity", "web")))
	s.expectHealthy()
	s.sh("k set image deploy/web app=example.test/app:2")
	s.expectEverywhere(want{"PodAntiAffinityConflict Deployment $NS/web", "", []string{"blocks itself", "2 pods of the old version"}})
}

func TestAPreemptionEarnsTime(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply("scheduling.k8s.io/v1 PriorityClass high-$NS: value: 1000",
		"v1 Pod victim: metadata: {finalizers: [example.test/hold]}, spec: {nodeName: node-a, "+requests("cpu: 2")+"}")
	s.expectHealthy()
	s.apply(deployment("web", 1, "priorityClassName: high-$NS, "+requests("cpu: 1")))
	s.expect(want{"InsufficientResources Deployment $NS/web", "", []string{"preemption is under way on node-a", "victim"}}, "deploy/web", later(11*time.Minute))
	if r := s.whystuck("deploy/web"); r.code != 0 {
		t.Errorf("it should not count yet: %s", r.stdout)
	}
	s.expect(want{"FinalizerStuck Pod $NS/victim", "", []string{"example.test/hold"}}, "victim", later(11*time.Minute))
}

// The scheduler that refused the pod is stopped before the node is freed, so its word stays.
func TestTheSchedulersMessageIsOutOfDate(t *testing.T) {
	s := newStage(t)
	s.node("node-a: spec: {unschedulable: true}")
	s.apply(deployment("web", 1, ""))
	s.expect(want{is: "NodeCordoned Deployment $NS/web"})
	s.Scheduler.Stop()
	defer func() { s.must(s.StartScheduler()) }()
	s.sh("kubectl uncordon node-a")
	s.expect(want{"StaleSchedulingVerdict Deployment $NS/web", "", []string{"now fits on node-a"}}, later(2*time.Minute))

	s.apply(deployment("api", 1, ""))
	s.expect(want{"SchedulerAbsent Deployment $NS/api", "Scheduler default-scheduler", nil}, "deploy/api", later(2*time.Minute))
}
