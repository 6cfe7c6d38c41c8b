package snapshot

import (
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// Kind is a sort of evidence, named as kubectl and RBAC name the resource.
type Kind string

// The kinds that rules read.
const (
	Pods                   Kind = "pods"
	Nodes                  Kind = "nodes"
	Namespaces             Kind = "namespaces"
	Events                 Kind = "events"
	Deployments            Kind = "deployments"
	ReplicaSets            Kind = "replicasets"
	ReplicationControllers Kind = "replicationcontrollers"
	StatefulSets           Kind = "statefulsets"
	DaemonSets             Kind = "daemonsets"
	Jobs                   Kind = "jobs"
	CronJobs               Kind = "cronjobs"
	PVCs                   Kind = "persistentvolumeclaims"
	PVs                    Kind = "persistentvolumes"
	StorageClasses         Kind = "storageclasses"
	VolumeAttachments      Kind = "volumeattachments"
	CSIDrivers             Kind = "csidrivers"
	CSINodes               Kind = "csinodes"
	StorageCapacities      Kind = "csistoragecapacities"
	ConfigMaps             Kind = "configmaps"
	Secrets                Kind = "secrets"
	ServiceAccounts        Kind = "serviceaccounts"
	Quotas                 Kind = "resourcequotas"
	LimitRanges            Kind = "limitranges"
	PriorityClasses        Kind = "priorityclasses"
	RuntimeClasses         Kind = "runtimeclasses"
	MutatingWebhooks       Kind = "mutatingwebhookconfigurations"
	ValidatingWebhooks     Kind = "validatingwebhookconfigurations"
	Policies               Kind = "validatingadmissionpolicies"
	PolicyBindings         Kind = "validatingadmissionpolicybindings"
	Services               Kind = "services"
	Ingresses              Kind = "ingresses"
	EndpointSlices         Kind = "endpointslices"
	PDBs                   Kind = "poddisruptionbudgets"
	HPAs                   Kind = "horizontalpodautoscalers"
	Leases                 Kind = "leases"
	ResourceClaims         Kind = "resourceclaims"
	ResourceClaimTemplates Kind = "resourceclaimtemplates"
	ResourceSlices         Kind = "resourceslices"
	DeviceClasses          Kind = "deviceclasses"

	// Logs are containers' last log lines.
	Logs Kind = "pods/log"
	// Custom stands for every other kind. Their objects are kept as *kube.Custom.
	Custom Kind = "custom resources"
)

// WorkloadKinds are the built-in kinds that have a pod template.
var WorkloadKinds = []Kind{Deployments, ReplicaSets, ReplicationControllers, StatefulSets, DaemonSets, Jobs, CronJobs}

// Resource says how the API serves a Kind.
type Resource struct {
	Kind Kind
	// Name is the value of the kind field: "Pod".
	Name  string
	Group string
	// Versions has the current version first, then those that older clusters serve.
	Versions   []string
	Namespaced bool
	ShortNames []string

	goType reflect.Type
	table  func(*Snapshot) table
}

// New returns an empty object of the current version.
func (r *Resource) New() kube.Object { return reflect.New(r.goType.Elem()).Interface().(kube.Object) }

type scope bool

const (
	namespaced  scope = true
	clusterWide scope = false
)

func resource[T kube.Object](kind Kind, groupVersions string, scope scope, field func(*Snapshot) *Table[T], shortNames ...string) *Resource {
	group, versions, _ := strings.Cut(groupVersions, "/")
	goType := reflect.TypeFor[T]()
	return &Resource{
		Kind: kind, Name: goType.Elem().Name(), Group: group, Versions: strings.Split(versions, ","),
		Namespaced: bool(scope), ShortNames: shortNames,
		goType: goType, table: func(s *Snapshot) table { return field(s) },
	}
}

var resources = []*Resource{
	resource(Pods, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.Pod] { return &s.Pods }, "po"),
	resource(Nodes, "/v1", clusterWide, func(s *Snapshot) *Table[*corev1.Node] { return &s.Nodes }, "no"),
	resource(Namespaces, "/v1", clusterWide, func(s *Snapshot) *Table[*corev1.Namespace] { return &s.Namespaces }, "ns"),
	resource(Events, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.Event] { return &s.events }, "ev"),
	resource(Deployments, "apps/v1", namespaced, func(s *Snapshot) *Table[*appsv1.Deployment] { return &s.Deployments }, "deploy"),
	resource(ReplicaSets, "apps/v1", namespaced, func(s *Snapshot) *Table[*appsv1.ReplicaSet] { return &s.ReplicaSets }, "rs"),
	resource(ReplicationControllers, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.ReplicationController] { return &s.ReplicationControllers }, "rc"),
	resource(StatefulSets, "apps/v1", namespaced, func(s *Snapshot) *Table[*appsv1.StatefulSet] { return &s.StatefulSets }, "sts"),
	resource(DaemonSets, "apps/v1", namespaced, func(s *Snapshot) *Table[*appsv1.DaemonSet] { return &s.DaemonSets }, "ds"),
	resource(Jobs, "batch/v1", namespaced, func(s *Snapshot) *Table[*batchv1.Job] { return &s.Jobs }),
	resource(CronJobs, "batch/v1,v1beta1", namespaced, func(s *Snapshot) *Table[*batchv1.CronJob] { return &s.CronJobs }, "cj"),
	resource(PVCs, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.PersistentVolumeClaim] { return &s.PVCs }, "pvc"),
	resource(PVs, "/v1", clusterWide, func(s *Snapshot) *Table[*corev1.PersistentVolume] { return &s.PVs }, "pv"),
	resource(StorageClasses, "storage.k8s.io/v1", clusterWide, func(s *Snapshot) *Table[*storagev1.StorageClass] { return &s.StorageClasses }, "sc"),
	resource(VolumeAttachments, "storage.k8s.io/v1", clusterWide, func(s *Snapshot) *Table[*storagev1.VolumeAttachment] { return &s.VolumeAttachments }),
	resource(CSIDrivers, "storage.k8s.io/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*storagev1.CSIDriver] { return &s.CSIDrivers }),
	resource(CSINodes, "storage.k8s.io/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*storagev1.CSINode] { return &s.CSINodes }),
	resource(StorageCapacities, "storage.k8s.io/v1,v1beta1", namespaced, func(s *Snapshot) *Table[*storagev1.CSIStorageCapacity] { return &s.StorageCapacities }),
	resource(ConfigMaps, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.ConfigMap] { return &s.ConfigMaps }, "cm"),
	resource(Secrets, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.Secret] { return &s.Secrets }),
	resource(ServiceAccounts, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.ServiceAccount] { return &s.ServiceAccounts }, "sa"),
	resource(Quotas, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.ResourceQuota] { return &s.Quotas }, "quota"),
	resource(LimitRanges, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.LimitRange] { return &s.LimitRanges }, "limits"),
	resource(PriorityClasses, "scheduling.k8s.io/v1", clusterWide, func(s *Snapshot) *Table[*schedulingv1.PriorityClass] { return &s.PriorityClasses }, "pc"),
	resource(RuntimeClasses, "node.k8s.io/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*nodev1.RuntimeClass] { return &s.RuntimeClasses }),
	resource(MutatingWebhooks, "admissionregistration.k8s.io/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*admissionv1.MutatingWebhookConfiguration] { return &s.MutatingWebhooks }),
	resource(ValidatingWebhooks, "admissionregistration.k8s.io/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*admissionv1.ValidatingWebhookConfiguration] { return &s.ValidatingWebhooks }),
	resource(Policies, "admissionregistration.k8s.io/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*admissionv1.ValidatingAdmissionPolicy] { return &s.Policies }),
	resource(PolicyBindings, "admissionregistration.k8s.io/v1,v1beta1", clusterWide, func(s *Snapshot) *Table[*admissionv1.ValidatingAdmissionPolicyBinding] { return &s.PolicyBindings }),
	resource(Services, "/v1", namespaced, func(s *Snapshot) *Table[*corev1.Service] { return &s.Services }, "svc"),
	resource(Ingresses, "networking.k8s.io/v1", namespaced, func(s *Snapshot) *Table[*networkingv1.Ingress] { return &s.Ingresses }, "ing"),
	resource(EndpointSlices, "discovery.k8s.io/v1,v1beta1", namespaced, func(s *Snapshot) *Table[*discoveryv1.EndpointSlice] { return &s.EndpointSlices }),
	resource(PDBs, "policy/v1,v1beta1", namespaced, func(s *Snapshot) *Table[*policyv1.PodDisruptionBudget] { return &s.PDBs }, "pdb"),
	resource(HPAs, "autoscaling/v2,v2beta2", namespaced, func(s *Snapshot) *Table[*autoscalingv2.HorizontalPodAutoscaler] { return &s.HPAs }, "hpa"),
	resource(Leases, "coordination.k8s.io/v1", namespaced, func(s *Snapshot) *Table[*coordinationv1.Lease] { return &s.Leases }),
	resource(ResourceClaims, "resource.k8s.io/v1,v1beta2,v1beta1", namespaced, func(s *Snapshot) *Table[*resourcev1.ResourceClaim] { return &s.ResourceClaims }),
	resource(ResourceClaimTemplates, "resource.k8s.io/v1,v1beta2,v1beta1", namespaced, func(s *Snapshot) *Table[*resourcev1.ResourceClaimTemplate] { return &s.ResourceClaimTemplates }),
	resource(ResourceSlices, "resource.k8s.io/v1,v1beta2,v1beta1", clusterWide, func(s *Snapshot) *Table[*resourcev1.ResourceSlice] { return &s.ResourceSlices }),
	resource(DeviceClasses, "resource.k8s.io/v1,v1beta2,v1beta1", clusterWide, func(s *Snapshot) *Table[*resourcev1.DeviceClass] { return &s.DeviceClasses }),
}

var resourcesByType = sync.OnceValue(func() map[reflect.Type]*Resource {
	byType := make(map[reflect.Type]*Resource, len(resources))
	for _, r := range resources {
		byType[r.goType] = r
	}
	return byType
})

func findResource(matches func(*Resource) bool) *Resource {
	if i := slices.IndexFunc(resources, matches); i >= 0 {
		return resources[i]
	}
	return nil
}

// Resource returns how the kind is served. It is nil for Logs, Custom and the kinds of add-ons.
func (k Kind) Resource() *Resource {
	return findResource(func(r *Resource) bool { return r.Kind == k })
}

// ResourceOf returns the resource of a typed object, or nil for a custom one.
func ResourceOf(object kube.Object) *Resource { return resourcesByType()[reflect.TypeOf(object)] }

// ResourceFor returns the resource with that apiVersion and kind field, or nil.
// An empty apiVersion matches any group.
func ResourceFor(apiVersion, name string) *Resource {
	group, _, grouped := strings.Cut(apiVersion, "/")
	switch {
	case !grouped, group == "events.k8s.io":
		group = ""
	case group == "extensions":
		group = appsv1.GroupName
	}
	return findResource(func(r *Resource) bool { return r.Name == name && (r.Group == group || apiVersion == "") })
}

// ResourceCalled resolves a type as people write it for kubectl: "deploy", "Pod", "jobs.batch".
func ResourceCalled(word string) *Resource {
	name, group, qualified := strings.Cut(strings.ToLower(word), ".")
	return findResource(func(r *Resource) bool {
		if !r.isCalled(name) {
			return false
		}
		return !qualified || group == r.Group || group == r.Versions[0]+"."+r.Group || group == "extensions"
	})
}

// isCalled is true of the resource's plural, singular and short names, in lower case.
func (r *Resource) isCalled(name string) bool {
	return name == r.Plural() || strings.EqualFold(name, r.Name) || slices.Contains(r.ShortNames, name)
}

// APIVersion is that of the current version: "apps/v1".
func (r *Resource) APIVersion() string { return path.Join(r.Group, r.Versions[0]) }

// allResources are the built-in resources, followed by those of add-ons.
var allResources = slices.Concat(resources, addOns)

// KindOf returns the kind that has objects of that Go type: a built-in one or an add-on's, or else Custom.
func KindOf[T kube.Object]() Kind {
	var none T
	if r := typedResourceOf(none); r != nil {
		return r.Kind
	}
	return Custom
}

// ObjectsOf returns a namespace's objects of a built-in kind or an add-on's, or all of them if the namespace is empty.
func ObjectsOf[T kube.Object](s *Snapshot, namespace string) []T {
	var none T
	return typedResourceOf(none).table(s).(*Table[T]).In(namespace)
}

// typedResourceOf returns the resource of a built-in object or an add-on's, or nil for a custom one.
func typedResourceOf(object kube.Object) *Resource {
	if r := ResourceOf(object); r != nil {
		return r
	}
	return AddOnOf(object)
}
