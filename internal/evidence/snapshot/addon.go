package snapshot

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// The kinds of add-ons, each named with its group. A cluster need not serve them.
const (
	NodePools      Kind = "nodepools.karpenter.sh"
	NodeClaims     Kind = "nodeclaims.karpenter.sh"
	Machines       Kind = "machines.cluster.x-k8s.io"
	KueueWorkloads Kind = "workloads.kueue.x-k8s.io"
	LocalQueues    Kind = "localqueues.kueue.x-k8s.io"
	ClusterQueues  Kind = "clusterqueues.kueue.x-k8s.io"
	PodGroups      Kind = "podgroups.scheduling.volcano.sh"
	VolcanoQueues  Kind = "queues.scheduling.volcano.sh"
)

// addOns are kept apart from the built-in resources because other projects have kinds of the
// same names. To all but the rules that ask for them, their objects are custom ones.
var addOns = []*Resource{
	resource(NodePools, "karpenter.sh/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*addon.NodePool] { return &s.NodePools }),
	resource(NodeClaims, "karpenter.sh/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*addon.NodeClaim] { return &s.NodeClaims }),
	resource(Machines, "cluster.x-k8s.io/v1beta2,v1beta1", namespaced, func(s *Snapshot) *Table[*addon.Machine] { return &s.Machines }, "ma"),
	resource(KueueWorkloads, "kueue.x-k8s.io/v1beta2,v1beta1", namespaced, func(s *Snapshot) *Table[*addon.Workload] { return &s.KueueWorkloads }, "wl", "kwl", "kueueworkload", "kueueworkloads"),
	resource(LocalQueues, "kueue.x-k8s.io/v1beta2,v1beta1", namespaced, func(s *Snapshot) *Table[*addon.LocalQueue] { return &s.LocalQueues }, "lq"),
	resource(ClusterQueues, "kueue.x-k8s.io/v1beta2,v1beta1", clusterWide, func(s *Snapshot) *Table[*addon.ClusterQueue] { return &s.ClusterQueues }, "cq"),
	resource(PodGroups, "scheduling.volcano.sh/v1beta1", namespaced, func(s *Snapshot) *Table[*addon.PodGroup] { return &s.PodGroups }, "pg"),
	resource(VolcanoQueues, "scheduling.volcano.sh/v1beta1", clusterWide, func(s *Snapshot) *Table[*addon.Queue] { return &s.VolcanoQueues }, "q"),
}

// Plural is the resource's name in a URL and in an RBAC rule.
func (r *Resource) Plural() string {
	plural, _, _ := strings.Cut(string(r.Kind), ".")
	return plural
}

func findAddOn(matches func(*Resource) bool) *Resource {
	if i := slices.IndexFunc(addOns, matches); i >= 0 {
		return addOns[i]
	}
	return nil
}

// AddOn returns how an add-on's kind is served. It is nil for any other kind.
func (k Kind) AddOn() *Resource { return findAddOn(func(r *Resource) bool { return r.Kind == k }) }

// AddOnOf returns the resource of an add-on's typed object, or nil.
func AddOnOf(object kube.Object) *Resource {
	return findAddOn(func(r *Resource) bool { return r.goType == reflect.TypeOf(object) })
}

// AddOnFor returns the add-on's resource with that apiVersion and kind field, or nil.
func AddOnFor(apiVersion, name string) *Resource {
	group, version, _ := strings.Cut(apiVersion, "/")
	return findAddOn(func(r *Resource) bool {
		return r.Name == name && r.Group == group && slices.Contains(r.Versions, version)
	})
}

// AddOnCalled resolves a type as people write it for kubectl: "pg", "NodePool", "workloads.kueue.x-k8s.io".
func AddOnCalled(word string) *Resource {
	name, group, _ := strings.Cut(strings.ToLower(word), ".")
	return findAddOn(func(r *Resource) bool {
		return r.isCalled(name) && strings.HasPrefix(r.Group, group)
	})
}

// Blank returns an empty object that says what type it is, as a custom one must.
func (r *Resource) Blank() kube.Object {
	object := r.New()
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Group: r.Group, Version: r.Versions[0], Kind: r.Name})
	return object
}

// IsStartupTaint is true of a key that Karpenter's nodes start with, and that none of them is meant to keep.
func (s *Snapshot) IsStartupTaint(key string) bool { return s.index.startupTaints()[key] }

func (s *Snapshot) indexStartupTaints() map[string]bool {
	startup, lasting := s.taintsOfUnknownNodePools()
	for _, pool := range s.NodePools.All() {
		startup = append(startup, pool.Spec.Template.Spec.StartupTaints...)
		lasting = append(lasting, pool.Spec.Template.Spec.Taints...)
	}
	for _, nodeClaim := range s.NodeClaims.All() {
		startup = append(startup, nodeClaim.Spec.StartupTaints...)
		lasting = append(lasting, nodeClaim.Spec.Taints...)
	}
	keys := map[string]bool{}
	for _, taint := range startup {
		keys[taint.Key] = true
	}
	for _, taint := range lasting {
		delete(keys, taint.Key)
	}
	return keys
}

// taintsOfUnknownNodePools goes by the nodes of a pool that is not in the evidence:
// a taint that only its uninitialized nodes have is one that is lifted while they start.
func (s *Snapshot) taintsOfUnknownNodePools() (startup, lasting []corev1.Taint) {
	starting := map[string][]corev1.Taint{}
	inService := map[string]bool{}
	for _, node := range s.Nodes.All() {
		pool := node.Labels[addon.NodePoolLabel]
		switch {
		case pool == "" || s.NodePools.Get("", pool) != nil:
		case node.Labels[addon.InitializedLabel] == "true":
			inService[pool] = true
			lasting = append(lasting, node.Spec.Taints...)
		default:
			starting[pool] = append(starting[pool], node.Spec.Taints...)
		}
	}
	for pool := range inService {
		startup = append(startup, starting[pool]...)
	}
	return startup, lasting
}

// AutoscalerStatus asks for the ConfigMap in which cluster-autoscaler reports.
func AutoscalerStatus() Need {
	return Need{Kind: ConfigMaps, Namespace: metav1.NamespaceSystem, Name: addon.AutoscalerStatusName, Keys: true, Optional: true}
}

// autoscalerStatus returns the report in that ConfigMap, and nothing for any other object.
func autoscalerStatus(object kube.Object) string {
	if c, ok := object.(*corev1.ConfigMap); ok && c.Name == addon.AutoscalerStatusName {
		return c.Data[addon.AutoscalerStatusKey]
	}
	return ""
}
