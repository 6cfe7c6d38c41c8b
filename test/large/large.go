// Package large generates a large cluster, for benchmarks and for the tests of what only such a cluster sets off.
package large

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/kube"
)

// Cluster has 30 two-container pods for each node, in Deployments of 10. One pod in a hundred is unschedulable, for one of five causes.
type Cluster struct {
	Nodes int
	Now   time.Time
	// Lone gives each unschedulable pod a Deployment of its own, so that no two have the same diagnosis.
	Lone bool
}

const (
	podsPerNode = 30
	replicas    = 10
	namespaces  = 100
	hash        = "5d8f7c6b94"
)

// StuckWorkloads is how many findings there are to be.
func (c Cluster) StuckWorkloads() int {
	if c.Lone {
		return c.stuckPods()
	}
	return c.stuckPods() / replicas
}

func (c Cluster) stuckPods() int { return c.Nodes * podsPerNode / 100 }

func (c Cluster) ago() metav1.Time {
	return metav1.NewTime(c.Now.Add(-2 * time.Hour).Truncate(time.Second))
}

func parse[T any](format string, args ...any) (value T) {
	utilruntime.Must(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &value))
	return value
}

// Objects yields the nodes, what the namespaces need, and each Deployment with its ReplicaSet and its pods.
func (c Cluster) Objects() iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		g := &generator{Cluster: c, dice: rand.New(rand.NewPCG(1, 2))}
		all := func(objects ...kube.Object) bool {
			for _, object := range objects {
				if !yield(object) {
					return false
				}
			}
			return true
		}
		for n := range c.Nodes {
			if !yield(g.node(n)) {
				return
			}
		}
		for n := range namespaces {
			name := fmt.Sprint("team", n)
			if !all(&corev1.Namespace{ObjectMeta: g.meta("", name), Status: corev1.NamespaceStatus{Phase: corev1.NamespaceActive}},
				&corev1.ServiceAccount{ObjectMeta: g.meta(name, "default")}, &corev1.ConfigMap{ObjectMeta: g.meta(name, "kube-root-ca.crt")}) {
				return
			}
		}
		for n := range c.StuckWorkloads() + (c.Nodes*podsPerNode-c.stuckPods())/replicas {
			if !all(g.workload(n)...) {
				return
			}
		}
	}
}

type generator struct {
	Cluster
	dice   *rand.Rand
	placed int
}

func (g *generator) word(n int, alphabet string) string {
	word := make([]byte, n)
	for i := range word {
		word[i] = alphabet[g.dice.IntN(len(alphabet))]
	}
	return string(word)
}

const hex, suffixes = "0123456789abcdef", "bcdfghjklmnpqrstvwxz2456789"

func (g *generator) meta(namespace, name string) metav1.ObjectMeta {
	uid := strings.Join([]string{g.word(8, hex), g.word(4, hex), g.word(4, hex), g.word(4, hex), g.word(12, hex)}, "-")
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(uid), CreationTimestamp: g.ago()}
}

func nodeName(n int) string { return fmt.Sprintf("node-%04d", n) }

func (g *generator) node(n int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: g.meta("", nodeName(n))}
	node.Labels = map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelTopologyZone: fmt.Sprint("zone-", n%3), "pool": "general"}
	if n%20 == 0 {
		node.Labels["pool"], node.Spec.Taints = "batch", []corev1.Taint{{Key: "dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule}}
	}
	if n < 3 {
		node.Labels["role"] = "edge"
	}
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110")}
	node.Status.Capacity, node.Status.NodeInfo.KubeletVersion = node.Status.Allocatable, "v1.34.3"
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: g.ago(), LastHeartbeatTime: metav1.NewTime(g.Now)}}
	return node
}

const (
	usualSpec = `{containers: [
		{name: app, image: "registry.example.test/team/%s:1.2.3", ports: [{containerPort: 8080}], resources: {requests: {cpu: %dm, memory: 256Mi}, limits: {memory: 512Mi}},
		 env: [{name: MODE, value: production}, {name: UPSTREAM, value: "https://upstream.example.test/v1"}], readinessProbe: {httpGet: {path: /ready, port: 8080}}},
		{name: proxy, image: "registry.example.test/mesh/proxy:2.0.1", resources: {requests: {cpu: 20m, memory: 64Mi}}}], %s}`
	ownPods = `labelSelector: {matchLabels: {app: %s}}`
	apart   = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, ` + ownPods + `}]}}`
	spread  = `topologySpreadConstraints: [{maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, ` + ownPods + `}]`
)

// template returns the pod template of the nth workload, and how many replicas that has.
func (g *generator) template(n int, name string) (corev1.PodTemplateSpec, int32) {
	cpu, more, count := 100+n%100, "", int32(replicas)
	switch stuck := n < g.StuckWorkloads(); {
	case stuck && n%5 == 0:
		more = "nodeSelector: {pool: genreal}"
	case stuck && n%5 == 1:
		cpu += 8000
	case stuck && n%5 == 2:
		cpu, more = cpu+5000, fmt.Sprintf(spread, name)
	case stuck && n%5 == 3:
		more = "nodeSelector: {pool: batch}, " + fmt.Sprintf(apart, name)
	case stuck:
		more = fmt.Sprintf(`affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, `+ownPods+`}]}}`, "cache-of-"+name)
	case n%20 == 0:
		more = fmt.Sprintf(apart, name)
	case n%20 == 1:
		more = fmt.Sprintf(spread, name)
	}
	if n < g.StuckWorkloads() && g.Lone {
		count = 1
	}
	labels := map[string]string{"app": name, "app.kubernetes.io/version": "1.2.3"}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: parse[corev1.PodSpec](usualSpec, name, cpu, more)}, count
}

func (g *generator) workload(n int) []kube.Object {
	name, namespace := fmt.Sprint("app", n), fmt.Sprint("team", n%namespaces)
	template, count := g.template(n, name)
	ready := count
	if n < g.StuckWorkloads() {
		ready = 0
	}
	d := &appsv1.Deployment{ObjectMeta: g.meta(namespace, name), Spec: appsv1.DeploymentSpec{Replicas: &count, Selector: metav1.SetAsLabelSelector(map[string]string{"app": name}), Template: template},
		Status: appsv1.DeploymentStatus{Replicas: count, UpdatedReplicas: count, ReadyReplicas: ready, AvailableReplicas: ready}}
	appsdefaults.SetObjectDefaults_Deployment(d)
	set := &appsv1.ReplicaSet{ObjectMeta: g.meta(namespace, name+"-"+hash), Spec: appsv1.ReplicaSetSpec{Replicas: &count, Selector: d.Spec.Selector, Template: *d.Spec.Template.DeepCopy()},
		Status: appsv1.ReplicaSetStatus{Replicas: count, ReadyReplicas: ready, AvailableReplicas: ready}}
	set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	set.Labels, set.OwnerReferences = set.Spec.Template.Labels, []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	objects := []kube.Object{d, set}
	for range count {
		objects = append(objects, g.pod(set, ready > 0))
	}
	return objects
}
