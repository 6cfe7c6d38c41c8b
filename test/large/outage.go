package large

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/kube"
)

// Packed is a cluster of nearly full nodes in three zones, with five Deployments of six pods for each node. No two Deployments
// have the same requests. Some spread over zones or nodes, keep their pods apart, have a PodDisruptionBudget or a zonal volume.
type Packed struct {
	Nodes   int
	Now     time.Time
	Failure Failure
	// OneNamespace puts everything in one namespace, in place of one for every 15 Deployments.
	OneNamespace bool
	NoEvents     bool
	// Constrained gives every Deployment both a zone spread and an anti-affinity.
	Constrained bool
}

const (
	zones          = 3
	packedReplicas = 6
	// HitZone is the zone that a failure of nodes strikes.
	HitZone = "zone-1"
	hitZone = 1
)

type packer struct {
	*generator
	Packed
	// next is the turn of each zone's nodes, and requested the millicores on each node.
	next      [zones]int
	requested []int64
	// pods counts those of each namespace.
	pods map[string]int
}

// Objects yields each Deployment with what belongs to it, then the namespaces and the nodes.
func (c Packed) Objects() iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		p := &packer{Packed: c, requested: make([]int64, c.Nodes), pods: map[string]int{},
			generator: &generator{Cluster: Cluster{Nodes: c.Nodes, Now: c.Now}, dice: rand.New(rand.NewPCG(1, 2))},
		}
		all := func(objects []kube.Object) bool {
			for _, object := range objects {
				if _, event := object.(*corev1.Event); (!event || !c.NoEvents) && !yield(object) {
					return false
				}
			}
			return true
		}
		for n := range 5 * c.Nodes {
			if !all(p.deployment(n)) {
				return
			}
		}
		all(append(p.namespaces(), p.nodes()...))
	}
}

func (p *packer) namespaces() (objects []kube.Object) {
	for _, name := range slices.Sorted(maps.Keys(p.pods)) {
		objects = append(objects, &corev1.Namespace{ObjectMeta: p.meta("", name), Status: corev1.NamespaceStatus{Phase: corev1.NamespaceActive}},
			&corev1.ServiceAccount{ObjectMeta: p.meta(name, "default")}, &corev1.ConfigMap{ObjectMeta: p.meta(name, "kube-root-ca.crt")})
		if p.Failure == QuotaFull {
			full := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(p.pods[name]), resource.DecimalSI)}
			objects = append(objects, &corev1.ResourceQuota{ObjectMeta: p.meta(name, "pods"), Spec: corev1.ResourceQuotaSpec{Hard: full}, Status: corev1.ResourceQuotaStatus{Hard: full, Used: full}})
		}
	}
	return objects
}

// nodes have less CPU left than the smallest pod requests.
func (p *packer) nodes() (nodes []kube.Object) {
	for n, requested := range p.requested {
		node := p.node(n)
		node.Labels["pool"], node.Spec.Taints = fmt.Sprint("pool-", n%zones), nil
		node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(requested+int64(n%150), resource.DecimalSI)
		if n%zones == hitZone {
			p.strike(node)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

const (
	zoneSpread = `{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, ` + ownPods + `}`
	nodeSpread = `{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, ` + ownPods + `}`
)

// zonal is true of a Deployment whose pods all run in the zone of their volume.
func (p *packer) zonal(n int) bool { return n%50 == 4 && !p.Constrained }

func (p *packer) spec(n int, name string) corev1.PodSpec {
	var more string
	switch {
	case p.Constrained:
		more = fmt.Sprintf("topologySpreadConstraints: ["+zoneSpread+"], "+apart, name, name)
	case p.zonal(n):
		more = fmt.Sprintf("volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}]", name)
	case n%5 == 1:
		more = fmt.Sprintf("topologySpreadConstraints: ["+zoneSpread+"]", name)
	case n%10 == 2:
		more = fmt.Sprintf(apart, name)
	case n%20 == 5:
		more = fmt.Sprintf("topologySpreadConstraints: ["+nodeSpread+"]", name)
	}
	spec := parse[corev1.PodSpec](usualSpec, name, 180+n*37%120, more)
	spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(int64(200<<20+n<<10), resource.BinarySI)
	return spec
}

func (p *packer) deployment(n int) []kube.Object {
	name, namespace := fmt.Sprint("app", n), fmt.Sprint("team", n/15)
	if p.OneNamespace {
		namespace = "team0"
	}
	labels := map[string]string{"app": name}
	d := &appsv1.Deployment{ObjectMeta: p.meta(namespace, name), Spec: appsv1.DeploymentSpec{Replicas: ptr.To[int32](packedReplicas), Selector: metav1.SetAsLabelSelector(labels),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: p.spec(n, name)},
	}}
	appsdefaults.SetObjectDefaults_Deployment(d)
	set := p.replicaSet(d, hash, packedReplicas)
	objects := []kube.Object{d, set}
	for replica := range packedReplicas {
		zone := replica % zones
		if p.zonal(n) {
			zone = n / 50 % zones
		}
		pod := p.running(set, zone)
		if zone == hitZone {
			objects = append(objects, p.displace(set, pod)...)
		} else {
			objects = append(objects, p.keep(set, pod))
		}
	}
	objects = append(objects, p.refuse(set)...)
	d.Status = appsv1.DeploymentStatus{Replicas: set.Status.Replicas, UpdatedReplicas: set.Status.Replicas, ReadyReplicas: set.Status.ReadyReplicas, AvailableReplicas: set.Status.ReadyReplicas}
	objects = append(objects, p.enlarge(d)...)
	if n%10 == 3 {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: p.meta(namespace, name), Spec: parse[policyv1.PodDisruptionBudgetSpec](`{minAvailable: 4, selector: {matchLabels: {app: %s}}}`, name)}
		budget.Status = policyv1.PodDisruptionBudgetStatus{ExpectedPods: packedReplicas, DesiredHealthy: 4, CurrentHealthy: d.Status.ReadyReplicas, DisruptionsAllowed: d.Status.ReadyReplicas - 4}
		objects = append(objects, budget)
	}
	if p.zonal(n) {
		objects = append(objects, p.volume(namespace, name, n/50%zones)...)
	}
	return objects
}

func (p *packer) replicaSet(d *appsv1.Deployment, hash string, replicas int32) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: p.meta(d.Namespace, d.Name+"-"+hash), Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: d.Spec.Selector, Template: *d.Spec.Template.DeepCopy()}}
	set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	set.Labels, set.OwnerReferences = set.Spec.Template.Labels, []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	return set
}

// running makes a pod on the zone's next node.
func (p *packer) running(set *appsv1.ReplicaSet, zone int) *corev1.Pod {
	pod, node := p.pod(set, true), zone+zones*(p.next[zone]%(len(p.requested)/zones))
	pod.Spec.NodeName = nodeName(node)
	requests := kube.Requests(pod)
	p.next[zone]++
	p.requested[node] += requests.Cpu().MilliValue()
	return pod
}

// keep counts a pod in the status of its ReplicaSet.
func (p *packer) keep(set *appsv1.ReplicaSet, pod *corev1.Pod) *corev1.Pod {
	p.pods[pod.Namespace]++
	set.Status.Replicas++
	if kube.PodReady(pod) {
		set.Status.ReadyReplicas++
		set.Status.AvailableReplicas++
	}
	return pod
}

func (p *packer) volume(namespace, name string, zone int) []kube.Object {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: p.meta(namespace, name), Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
		Spec: parse[corev1.PersistentVolumeClaimSpec](`{volumeName: pv-%s, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}`, name)}
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	volume := &corev1.PersistentVolume{ObjectMeta: p.meta("", "pv-"+name), Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
		Spec: parse[corev1.PersistentVolumeSpec](`{accessModes: [ReadWriteMany], capacity: {storage: 1Gi}, csi: {driver: files.example.test, volumeHandle: %s}, claimRef: {namespace: %s, name: %s},
			nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-%d]}]}]}}}`, name, namespace, name, zone)}
	return []kube.Object{claim, volume}
}
