package predict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/check"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

var question = rule.Question{Thresholds: rule.DefaultThresholds()}

// dumpOf reads objects as the output of kubectl get -A -o yaml. Without any, there is no cluster.
func dumpOf(t testing.TB, objects ...string) *snapshot.Snapshot {
	t.Helper()
	if len(objects) == 0 {
		return nil
	}
	objects = append(slices.Clip(objects), "{apiVersion: v1, kind: Namespace, metadata: {name: shop, uid: shop}}")
	// Pods of several namespaces show that the dump is of all.
	for _, namespace := range []string{"kube-system", "monitoring"} {
		objects = append(objects, strings.Replace(runningPod("agent", "elsewhere", "", ""), "shop", namespace, 1))
	}
	text := "apiVersion: v1\nkind: List\nitems:\n- " + strings.Join(objects, "\n- ") + "\n"
	s, err := files.Load(t.Context(), []string{files.Stdin}, files.Options{Stdin: strings.NewReader(text)})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func checkManifests(t testing.TB, cluster *snapshot.Snapshot, manifests ...string) *finding.Report {
	t.Helper()
	documents, err := manifest.Load(manifest.Input{Paths: []string{files.Stdin}, Stdin: strings.NewReader("---\n" + strings.Join(manifests, "\n---\n")), Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	report, err := check.Run(t.Context(), check.Request{Documents: documents, Cluster: cluster, Question: question})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// outline gives the cause and the subject's name of each finding.
func outline(report *finding.Report) string {
	var parts []string
	for _, f := range report.Findings {
		parts = append(parts, fmt.Sprint(f.Cause, " ", f.Subject.Name))
	}
	return strings.Join(parts, ", ")
}

const longAgo = `"2026-01-01T00:00:00Z"`

func node(name string, cpus int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %[1]s, uid: %[1]s, labels: {kubernetes.io/hostname: %[1]s}}, spec: {taints: []}, `+
		`status: {allocatable: {cpu: %d, memory: 999Gi, pods: 250}, conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-01-02T00:00:00Z"}]}}`, name, cpus)
}

func containers(cpu string) string {
	return "containers: [{name: app, image: app, resources: {requests: {cpu: " + cpu + "}}}]"
}

// runningPod is a ready pod that requests 100m. metadata and spec are further fields.
func runningPod(name, node, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, namespace: shop, uid: %[1]s, creationTimestamp: %s, %s}, spec: {nodeName: %s, %s, %s}, `+
		`status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, name, longAgo, metadata, node, containers("100m"), spec)
}

func ownedBy(apiVersion, kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]", apiVersion, kind, name)
}

func podTemplate(name, spec string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {%s}}", name, spec)
}

func workload(kind, name string, replicas int, spec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: shop}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}}, %[4]s}}", kind, name, replicas, podTemplate(name, spec))
}

// running returns a Deployment of the cluster, with its ReplicaSet and two pods.
func running(name, node string) []string {
	exists := func(object, metadata string) string {
		return strings.TrimSuffix(strings.Replace(object, "namespace: shop", "namespace: shop, uid: a, "+metadata, 1), "}") + ", status: {replicas: 2, readyReplicas: 2}}"
	}
	hashed := "labels: {app: " + name + ", pod-template-hash: abc}, "
	set := strings.Replace(workload("ReplicaSet", name, 2, containers("100m")), "name: "+name, "name: "+name+"-abc", 1)
	return []string{
		exists(workload("Deployment", name, 2, containers("100m")), ""), exists(set, hashed+ownedBy("apps/v1", "Deployment", name)),
		runningPod(name+"-abc-1", node, hashed+ownedBy("apps/v1", "ReplicaSet", name+"-abc"), ""), runningPod(name+"-abc-2", node, hashed+ownedBy("apps/v1", "ReplicaSet", name+"-abc"), ""),
	}
}

func deployments(n int, cpu string) (manifests []string) {
	for i := range n {
		manifests = append(manifests, workload("Deployment", fmt.Sprint("app", i), 2, containers(cpu)))
	}
	return manifests
}

func TestAWorkloadWhosePodsAloneAreInTheDump(t *testing.T) {
	for _, cpu := range []string{"1", "8"} {
		spec := containers(cpu)
		job := podTemplate("web", "restartPolicy: Never, "+spec)
		for kind, test := range map[string]struct{ pod, owner, manifest string }{
			"Deployment":  {"web-abc-x", ownedBy("apps/v1", "ReplicaSet", "web-abc"), workload("Deployment", "web", 1, spec)},
			"ReplicaSet":  {"web-x", ownedBy("apps/v1", "ReplicaSet", "web"), workload("ReplicaSet", "web", 2, spec)},
			"StatefulSet": {"web-0", ownedBy("apps/v1", "StatefulSet", "web"), workload("StatefulSet", "web", 1, spec)},
			"DaemonSet":   {"web-x", ownedBy("apps/v1", "DaemonSet", "web"), strings.Replace(workload("DaemonSet", "web", 1, spec), "replicas: 1, ", "", 1)},
			"Job":         {"web-x", ownedBy("batch/v1", "Job", "web"), "{apiVersion: batch/v1, kind: Job, metadata: {name: web}, spec: {parallelism: 2, " + job + "}}"},
			"CronJob":     {"web-29453760-x", ownedBy("batch/v1", "Job", "web-29453760"), "{apiVersion: batch/v1, kind: CronJob, metadata: {name: web}, spec: {schedule: '@daily', jobTemplate: {spec: {" + job + "}}}}"},
			"ReplicationController": {"web-x", ownedBy("v1", "ReplicationController", "web"),
				"{apiVersion: v1, kind: ReplicationController, metadata: {name: web}, spec: {replicas: 2, " + podTemplate("web", spec) + "}}"},
		} {
			t.Run(kind+" with "+cpu, func(t *testing.T) {
				cluster := dumpOf(t, node("a", 4), runningPod(test.pod, "a", "labels: {app: web, pod-template-hash: abc}, "+test.owner, ""))
				want := map[string]string{"8": "InsufficientResources web"}[cpu]
				if report := checkManifests(t, cluster, test.manifest); outline(report) != want || report.Inconclusive {
					t.Errorf("want %q, got %+v", want, report)
				}
			})
		}
	}
}

// Beside many workloads that request nothing, the same ones take turns, and must come to the same end.
func TestTakingTurnsGivesTheSameFindings(t *testing.T) {
	const beside = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: later}}}]}}, "
	quota := func(used string) string {
		return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: shop, uid: q}, spec: {hard: {requests.cpu: 1}}, status: {hard: {requests.cpu: 1}, used: {requests.cpu: " + used + "}}}"
	}
	verified := func(f finding.Fix) bool { return f.Verified }
	first := func(cpu string) string { return workload("Deployment", "first", 1, containers(cpu)) }
	later := func(cpu string) string { return workload("Deployment", "later", 1, containers(cpu)) }
	for name, test := range map[string]struct {
		cluster, input []string
		want           string
	}{
		"each fits, but not both":            {[]string{node("a", 4)}, []string{first("3"), later("3")}, "InsufficientResources later"},
		"each is within the quota, not both": {[]string{node("a", 4), quota("0")}, []string{first("600m"), later("600m")}, "QuotaExceeded later"},
		"a later one frees the quota":        {append(running("later", "a"), node("a", 4), quota("200m")), []string{first("900m"), later("100m")}, ""},
		"a later one frees the node":         {append(running("later", "a"), node("a", 1)), []string{first("900m"), later("100m")}, ""},
		"it has to run beside a later one":   {[]string{node("a", 4)}, []string{workload("Deployment", "first", 1, beside+containers("1")), later("1")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			for _, padding := range [][]string{nil, deployments(2*rollout.MostTogether, "0")} {
				report := checkManifests(t, dumpOf(t, test.cluster...), slices.Concat(test.input[:1], padding, test.input[1:])...)
				if outline(report) != test.want || report.Inconclusive || (test.want != "" && !slices.ContainsFunc(report.Findings[0].Fixes, verified)) {
					t.Errorf("beside %d others: want %q with a verified fix, got %+v", len(padding), test.want, report)
				}
			}
		})
	}
}

func TestALargeInputIsReplayedWhole(t *testing.T) {
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 1199}}}"
	if report := checkManifests(t, nil, append(deployments(600, "10m"), quota)...); outline(report) != "QuotaExceeded app599" {
		t.Errorf("the last of 1,200 pods is one too many: %+v", report)
	}
	report := checkManifests(t, nil, workload("Deployment", "huge", rollout.MostPods+1, containers("1")))
	if !report.Inconclusive || !strings.Contains(fmt.Sprint(report.Unchecked), "the rollout of Deployment shop/huge") {
		t.Errorf("a workload that is too large gives no all-clear: %+v", report)
	}
}

func TestAPVCIsResizedOnlyIfItsClassAllows(t *testing.T) {
	claim := func(size, metadata, status string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop" + metadata + "}, spec: {accessModes: [ReadWriteOnce], storageClassName: disk, resources: {requests: {storage: " + size + "}}}" + status + "}"
	}
	const class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: example.test/disk"
	cluster := dumpOf(t, class+"}", claim("5Gi", ", uid: a", ", status: {phase: Bound, capacity: {storage: 5Gi}}"))
	for says, input := range map[string][]string{
		"cannot shrink":        {claim("1Gi", "", "")},
		"allowVolumeExpansion": {claim("9Gi", "", "")},
		"":                     {claim("9Gi", "", ""), class + ", allowVolumeExpansion: true}"},
	} {
		if report := checkManifests(t, cluster, input...); len(report.Findings) != min(len(says), 1) || !strings.Contains(fmt.Sprint(report.Findings), says) {
			t.Errorf("want %q, got %+v", says, report)
		}
	}
}

func TestNodePorts(t *testing.T) {
	service := func(name string, port int) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: shop}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}", name, port)
	}
	report := checkManifests(t, dumpOf(t, service("old", 30001)), service("taken", 30001), service("low", 8080))
	if outline(report) != "InvalidManifest taken" || !strings.Contains(fmt.Sprint(report.Unchecked), "nodePort 8080") {
		t.Errorf("got %+v", report)
	}
}

// BenchmarkCheck shows how the time grows with the number of Deployments, of two pods each. The cluster has 30 nodes.
func BenchmarkCheck(b *testing.B) {
	var nodes []string
	for i := range 30 {
		nodes = append(nodes, node(fmt.Sprint("node", i), 64))
	}
	for _, scene := range []string{"offline", "new", "update", "stuck"} {
		for _, n := range []int{100, 300, 1000} {
			b.Run(fmt.Sprint(scene, "/", n), func(b *testing.B) {
				input, objects, stuck := deployments(n, "50m"), slices.Clone(nodes), 0
				switch scene {
				case "offline":
					objects = nil
				case "update":
					for i := range n {
						objects = append(objects, running(fmt.Sprint("app", i), fmt.Sprint("node", i%len(nodes)))...)
					}
				case "stuck":
					stuck = n / 10
					copy(input, deployments(stuck, "100"))
				}
				cluster := dumpOf(b, objects...)
				for b.Loop() {
					if report := checkManifests(b, cluster, input...); report.Inconclusive || len(report.Findings) != stuck {
						b.Fatalf("want %d findings, got %s; unchecked: %v", stuck, outline(report), report.Unchecked)
					}
				}
			})
		}
	}
}

func TestNoFalseAllClear(t *testing.T) {
	web := func(spec string) string { return workload("Deployment", "web", 1, spec+", "+containers("1")) }
	const (
		limits = "{apiVersion: v1, kind: LimitRange, metadata: {name: house, namespace: shop, uid: l}, " +
			"spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 10Gi}}]}}"
		gpuClaim = "{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpu, namespace: shop, uid: g}, " +
			"spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu}}]}}}"
	)
	pvcSpec := func(size string) string {
		return "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}"
	}
	db := func(size string) string {
		return strings.Replace(workload("StatefulSet", "db", 1, containers("1")), "replicas: 1",
			"replicas: 1, volumeClaimTemplates: [{metadata: {name: data}, "+pvcSpec(size)+"}]", 1)
	}
	envFrom := func(field string) string {
		return workload("Deployment", "web", 1, "containers: [{name: app, image: app, envFrom: [{"+field+": {name: c}}]}]")
	}
	a := node("a", 4)
	for name, test := range map[string]struct {
		cluster      []string
		manifest     string
		want         string
		unchecked    string
		inconclusive bool
	}{
		"a dump has no nodes":         {cluster: []string{limits}, manifest: web("hostname: a"), unchecked: "nodes", inconclusive: true},
		"and there is nothing to run": {cluster: []string{limits}, manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"},
		"there is no cluster":         {manifest: web("hostname: a"), unchecked: "the cluster's nodes"},

		"a dump has no ConfigMaps": {cluster: []string{a}, manifest: envFrom("configMapRef"), unchecked: "configmaps in shop"},
		"a dump has no Secrets":    {cluster: []string{a}, manifest: envFrom("secretRef"), unchecked: "secrets in shop"},
		"a class is not in a dump": {cluster: []string{a}, manifest: web("priorityClassName: urgent"), unchecked: "priorityclasses"},
		"a priority has no class":  {cluster: []string{a}, manifest: web("priority: 1000"), unchecked: "priorityclasses"},

		"a PVC template is within the LimitRange": {cluster: []string{a, limits}, manifest: db("10Gi")},
		"a PVC template exceeds the LimitRange":   {cluster: []string{a, limits}, manifest: db("100Gi"), want: "LimitRangeViolation db"},
		"a PVC exceeds the LimitRange": {cluster: []string{a, limits}, want: "LimitRangeViolation data",
			manifest: "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " + pvcSpec("100Gi") + "}"},

		"a ResourceClaim exists": {cluster: []string{a, gpuClaim}, manifest: web("resourceClaims: [{name: c, resourceClaimName: gpu}]")},
		"a ResourceClaim is missing": {cluster: []string{a, gpuClaim}, want: "DeviceUnavailable web",
			manifest: web("resourceClaims: [{name: c, resourceClaimName: tpu}]")},
		"a dump has no ResourceClaimTemplates": {cluster: []string{a}, unchecked: "resourceclaimtemplates in shop",
			manifest: web("resourceClaims: [{name: c, resourceClaimTemplateName: gpu}]")},
	} {
		t.Run(name, func(t *testing.T) {
			report := checkManifests(t, dumpOf(t, test.cluster...), test.manifest)
			if got := outline(report); got != test.want || report.Inconclusive != test.inconclusive {
				t.Errorf("got %q, inconclusive %t; want %q, %t", got, report.Inconclusive, test.want, test.inconclusive)
			}
			if !strings.Contains(fmt.Sprint(report.Unchecked), test.unchecked) {
				t.Errorf("want %q to be unchecked, got %v", test.unchecked, report.Unchecked)
			}
		})
	}
}

func TestSharedPVCsAndHooks(t *testing.T) {
	pvc := func(mode string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [" + mode + "], resources: {requests: {storage: 1Gi}}}}"
	}
	const (
		mounts    = "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}], "
		onA       = "nodeSelector: {kubernetes.io/hostname: a}, "
		besideWeb = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}, "
	)
	mounting := func(name string, replicas int, spec string) string {
		return workload("Deployment", name, replicas, mounts+spec+containers("1"))
	}
	job := func(name, hook, spec string) string {
		return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: '%s'}}, spec: {%s}}",
			name, hook, podTemplate(name, "restartPolicy: Never, "+spec+containers("1")))
	}
	rwo := pvc("ReadWriteOnce")
	for name, test := range map[string]struct {
		input []string
		want  cause.Code
	}{
		"one pod":                     {[]string{rwo, mounting("web", 1, "")}, ""},
		"two replicas":                {[]string{rwo, mounting("web", 2, "")}, cause.VolumeMultiAttach},
		"two replicas on one node":    {[]string{rwo, mounting("web", 2, onA)}, ""},
		"two workloads":               {[]string{rwo, mounting("web", 1, ""), mounting("api", 1, "")}, cause.VolumeMultiAttach},
		"one follows the other":       {[]string{rwo, mounting("web", 1, ""), mounting("api", 1, besideWeb)}, ""},
		"two Jobs take turns":         {[]string{rwo, job("a", "", mounts), job("b", "", mounts)}, ""},
		"ReadWriteOncePod":            {[]string{pvc("ReadWriteOncePod"), mounting("web", 2, onA)}, cause.ClaimInUse},
		"an early hook needs the PVC": {[]string{rwo, job("a", "pre-install", mounts)}, cause.ClaimMissing},
		"a late hook needs the PVC":   {[]string{rwo, job("a", "post-install", mounts)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			report := checkManifests(t, nil, test.input...)
			if got, _, _ := strings.Cut(outline(report), " "); got != string(test.want) || len(report.Findings) > 1 {
				t.Errorf("got %q, want %q", outline(report), test.want)
			}
		})
	}
}
