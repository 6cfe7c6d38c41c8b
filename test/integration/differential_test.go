package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// oracle is a real scheduler with the default plugins and one extender, which
// is handed exactly the nodes that passed them and so learns the whole set.
type oracle struct {
	*stage
	mutex    sync.Mutex
	feasible map[string][]string
}

const keepAnnotation = "example.test/keep"

func newOracle(s *stage) *oracle {
	o := &oracle{stage: s, feasible: map[string][]string{}}
	extender := httptest.NewServer(http.HandlerFunc(o.filter))
	s.Cleanup(extender.Close)
	config := filepath.Join(s.TempDir(), "scheduler.yaml")
	s.must(os.WriteFile(config, fmt.Appendf([]byte("---\n"), `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
		leaderElection: {leaderElect: false}, clientConnection: {kubeconfig: %q, qps: 1000, burst: 1000}, profiles: [{schedulerName: oracle}],
		extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true}]}`, s.Kubeconfig, extender.URL), 0o600))
	scheduler, err := s.Launch("kube-scheduler", "--config="+config, "--secure-port=0")
	s.must(err)
	s.Cleanup(scheduler.Stop)
	return o
}

// filter lets a pod that is to be kept have the first of its nodes, so that a seed always builds the same cluster.
func (o *oracle) filter(w http.ResponseWriter, r *http.Request) {
	var args extenderv1.ExtenderArgs
	if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
		o.Error(err)
		return
	}
	names := slices.Sorted(slices.Values(*args.NodeNames))
	o.mutex.Lock()
	o.feasible[args.Pod.Name] = names
	o.mutex.Unlock()
	if args.Pod.Annotations[keepAnnotation] == "" {
		names = nil
	}
	_ = json.NewEncoder(w).Encode(extenderv1.ExtenderFilterResult{NodeNames: ptr.To(names[:min(1, len(names))])})
}

// ask submits a pod. It returns the pod as it was created, the nodes that fit, and the node that it got if any.
func (o *oracle) ask(pod *corev1.Pod) (created *corev1.Pod, feasible []string, node string) {
	pods := o.Client.CoreV1().Pods(o.namespace)
	pod.Spec.SchedulerName = "oracle"
	created, err := pods.Create(o.Context(), pod, metav1.CreateOptions{})
	o.must(err)
	for deadline := time.Now().Add(time.Minute); len(pod.Status.Conditions) == 0; time.Sleep(2 * time.Millisecond) {
		if pod, err = pods.Get(o.Context(), pod.Name, metav1.GetOptions{}); err != nil || time.Now().After(deadline) {
			o.Fatalf("the scheduler did not answer: %v", err)
		}
	}
	if pod.Spec.NodeName == "" {
		o.must(pods.Delete(o.Context(), pod.Name, metav1.DeleteOptions{}))
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return created, o.feasible[pod.Name], pod.Spec.NodeName
}

type dice struct{ *rand.Rand }

func (d dice) pick(options ...string) string { return options[d.IntN(len(options))] }

// maybe returns one of the options, with a comma, once in n times.
func (d dice) maybe(n int, options ...string) string {
	if d.IntN(n) > 0 {
		return ""
	}
	return d.pick(options...) + ", "
}

func (d dice) node(name string) string {
	return fmt.Sprintf(`%s: metadata: {labels: {%s%s}}, spec: {%s taints: [%s%s]}, status: {allocatable: {%s cpu: %q, memory: %s, pods: %q}}`, name,
		d.pick("", "topology.kubernetes.io/zone: a, ", "topology.kubernetes.io/zone: a, ", "topology.kubernetes.io/zone: b, ", "topology.kubernetes.io/zone: c, "),
		d.pick("", "pool: web, ", "pool: web, ", "pool: batch, ")+d.pick(`size: "1"`, `size: "5"`), d.maybe(10, "unschedulable: true"),
		d.maybe(4, "{key: dedicated, value: gpu, effect: NoSchedule}", "{key: dedicated, value: db, effect: NoSchedule}", "{key: soft, effect: PreferNoSchedule}"),
		d.maybe(10, "{key: node.kubernetes.io/disk-pressure, effect: NoSchedule}"), d.maybe(3, `example.test/gpu: "2"`),
		d.pick("2", "4", "8"), d.pick("4Gi", "16Gi"), d.pick("3", "8", "110"))
}

func (d dice) term() string {
	return fmt.Sprintf("{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}", d.topology(), d.app())
}

func (d dice) app() string      { return d.pick("web", "db", "cache", "queue", "cron") }
func (d dice) topology() string { return d.pick(corev1.LabelHostname, corev1.LabelTopologyZone) }

func (d dice) resources() string {
	return fmt.Sprintf("resources: {limits: {%s}, requests: {cpu: %s, memory: %s}}", d.maybe(12, "example.test/gpu: 1"),
		d.pick("0", "100m", "250m", "500m", "1", "3"), d.pick("0", "128Mi", "1Gi", "3Gi"))
}

func (d dice) pod(t *testing.T, name string, claims []string) *corev1.Pod {
	keep, volumes := d.pick("", "keep"), ""
	if d.IntN(5) == 0 {
		// A pod that is kept would bind a waiting claim, at a moment that the test cannot see.
		claim := d.pick(claims...)
		if volumes = "{name: data, persistentVolumeClaim: {claimName: " + claim + "}}"; strings.HasPrefix(claim, "late") {
			keep = ""
		}
	}
	app := d.app()
	text := fmt.Sprintf(`{metadata: {name: %s, labels: {app: %s}, annotations: {%s: %q}}, spec: {containers: [{name: a, image: a, %s%s}], initContainers: [%s],
		%s%s affinity: {%s%s%s}, %s volumes: [%s]}}`, name, app, keepAnnotation, keep,
		d.maybe(6, "ports: [{containerPort: 80, hostPort: 80}]", "ports: [{containerPort: 80, hostPort: 80, protocol: UDP}]", "ports: [{containerPort: 80, hostPort: 80, hostIP: 10.0.0.1}]"), d.resources(),
		d.maybe(5, "{name: i, image: a, "+d.resources()+"}", "{name: s, image: a, restartPolicy: Always, "+d.resources()+"}"),
		d.maybe(4, "nodeSelector: {pool: web}", "nodeSelector: {pool: batch}"),
		d.maybe(3, "tolerations: [{key: dedicated, operator: Exists}]", "tolerations: [{key: dedicated, value: gpu}]", "tolerations: [{operator: Exists}]"),
		d.maybe(5, "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: ["+d.pick(`{matchExpressions: [{key: size, operator: Gt, values: ["2"]}]}`,
			"{matchExpressions: [{key: pool, operator: NotIn, values: [web]}]}", "{matchExpressions: [{key: pool, operator: DoesNotExist}]}, {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}")+"]}}"),
		d.maybe(7, "podAffinity: "+d.term()), d.maybe(7, "podAntiAffinity: "+d.term()),
		d.maybe(4, fmt.Sprintf("topologySpreadConstraints: [{%s maxSkew: %s, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]",
			d.maybe(2, "nodeTaintsPolicy: Honor", "nodeAffinityPolicy: Ignore", "minDomains: 4"), d.pick("1", "2"), d.topology(), app)), volumes)
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(text), &pod); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return &pod
}

// storage makes claims of each sort, and adds them to the builder once they have settled.
func (o *oracle) storage(b *snapshot.Builder) []string {
	named := func(name string) string { return "storageClassName: $NS, volumeName: " + name + "-$NS" }
	o.apply("storage.k8s.io/v1 StorageClass $NS: provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer",
		volume("zonal", "ReadWriteOnce", "5Gi", tiedTo(corev1.LabelTopologyZone, "a")), claim("zonal", "ReadWriteOnce", named("zonal")),
		volume("shared", "ReadWriteMany", "5Gi", ""), claim("shared", "ReadWriteMany", named("shared")),
		volume("free", "ReadOnlyMany", "5Gi", tiedTo("pool", "web")), claim("late", "ReadOnlyMany", "storageClassName: $NS"))
	o.sh("k wait pvc/zonal pvc/shared --for=jsonpath={.status.phase}=Bound; k wait pv/free-$NS --for=jsonpath={.status.phase}=Available")
	claims, err := o.Client.CoreV1().PersistentVolumeClaims(o.namespace).List(o.Context(), metav1.ListOptions{})
	o.must(err)
	volumes, err := o.Client.CoreV1().PersistentVolumes().List(o.Context(), metav1.ListOptions{})
	o.must(err)
	class, err := o.Client.StorageV1().StorageClasses().Get(o.Context(), o.namespace, metav1.GetOptions{})
	o.must(err)
	for i := range claims.Items {
		b.Add(&claims.Items[i], snapshot.Provenance{})
	}
	for i := range volumes.Items {
		b.Add(&volumes.Items[i], snapshot.Provenance{})
	}
	b.Add(class, snapshot.Provenance{})
	for _, kind := range []snapshot.Kind{snapshot.Pods, snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses} {
		b.Cover(kind, "", snapshot.Complete)
	}
	return []string{"zonal", "zonal", "shared", "late", "late", "absent"}
}

// newNodes replaces the nodes, and waits until the scheduler knows just the new ones.
func (o *oracle) newNodes(d dice, round int, b *snapshot.Builder) {
	o.must(o.Client.CoreV1().Pods(o.namespace).DeleteCollection(o.Context(), metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}, metav1.ListOptions{}))
	o.must(o.Client.CoreV1().Nodes().DeleteCollection(o.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	b.Retain(snapshot.Pods, func(kube.Object) bool { return false })
	b.Retain(snapshot.Nodes, func(kube.Object) bool { return false })
	for i := range 4 + d.IntN(8) {
		o.node(d.node(fmt.Sprintf("r%d-n%02d", round, i)))
	}
	nodes, err := o.Client.CoreV1().Nodes().List(o.Context(), metav1.ListOptions{})
	o.must(err)
	for i := range nodes.Items {
		b.Add(&nodes.Items[i], snapshot.Provenance{})
	}
	o.eventually(func() error {
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("probe-", time.Now().UnixNano())}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "a", Image: "a"}}, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		}}
		if _, seen, _ := o.ask(probe); !slices.Equal(seen, b.Build().Nodes.Names("")) {
			return fmt.Errorf("the scheduler has nodes %v", seen)
		}
		return nil
	})
}

func TestPlacementAgreesWithTheRealScheduler(t *testing.T) {
	const rounds, podsPerRound = 20, 50
	o, d, b := newOracle(newStage(t)), dice{rand.New(rand.NewPCG(1, 2))}, snapshot.NewBuilder()
	claims := o.storage(b)
	unschedulable, blockers := 0, map[string]int{}
	for round := range rounds {
		o.newNodes(d, round, b)
		for i := range podsPerRound {
			pod, feasible, node := o.ask(d.pod(t, fmt.Sprintf("r%d-p%d", round, i), claims))
			cluster, err := placement.New(t.Context(), b.Build())
			o.must(err)
			result := cluster.Filter(pod)
			cluster.Close()
			if ours := slices.Sorted(slices.Values(placement.Names(result.Where(placement.Node.Fits)))); !slices.Equal(ours, feasible) || len(result.Untested) > 0 {
				t.Errorf("pod %s: we say %v (untested: %v), the scheduler %v\n%+v", pod.Name, ours, result.Untested, feasible, result.Groups())
			}
			for _, n := range result.Nodes {
				for _, blocker := range n.Blockers {
					blockers[string(blocker.Cause)]++
				}
			}
			if len(feasible) == 0 {
				unschedulable++
			}
			if pod.Spec.NodeName = node; node != "" {
				b.Add(pod, snapshot.Provenance{})
			}
		}
	}
	t.Logf("%d pods, %d of them unschedulable; blockers met: %v", rounds*podsPerRound, unschedulable, blockers)
	if unschedulable < 100 || unschedulable > 900 || len(blockers) < 13 || blockers["Unexplained"] > 0 {
		t.Error("the random pods should meet every kind of blocker, and each blocker should have a cause")
	}
}
