// Package snapshot holds the evidence about a cluster: typed objects, and what
// is not known. Every source fills a Builder; every rule reads a Snapshot.
package snapshot

import (
	"cmp"
	"time"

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

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// Snapshot is immutable, and safe for concurrent use.
type Snapshot struct {
	Pods                   Table[*corev1.Pod]
	Nodes                  Table[*corev1.Node]
	Namespaces             Table[*corev1.Namespace]
	Deployments            Table[*appsv1.Deployment]
	ReplicaSets            Table[*appsv1.ReplicaSet]
	ReplicationControllers Table[*corev1.ReplicationController]
	StatefulSets           Table[*appsv1.StatefulSet]
	DaemonSets             Table[*appsv1.DaemonSet]
	Jobs                   Table[*batchv1.Job]
	CronJobs               Table[*batchv1.CronJob]
	PVCs                   Table[*corev1.PersistentVolumeClaim]
	PVs                    Table[*corev1.PersistentVolume]
	StorageClasses         Table[*storagev1.StorageClass]
	VolumeAttachments      Table[*storagev1.VolumeAttachment]
	CSIDrivers             Table[*storagev1.CSIDriver]
	CSINodes               Table[*storagev1.CSINode]
	StorageCapacities      Table[*storagev1.CSIStorageCapacity]
	// ConfigMaps and Secrets keep their keys and never their values, but for cluster-autoscaler's status.
	ConfigMaps             Table[*corev1.ConfigMap]
	Secrets                Table[*corev1.Secret]
	ServiceAccounts        Table[*corev1.ServiceAccount]
	Quotas                 Table[*corev1.ResourceQuota]
	LimitRanges            Table[*corev1.LimitRange]
	PriorityClasses        Table[*schedulingv1.PriorityClass]
	RuntimeClasses         Table[*nodev1.RuntimeClass]
	MutatingWebhooks       Table[*admissionv1.MutatingWebhookConfiguration]
	ValidatingWebhooks     Table[*admissionv1.ValidatingWebhookConfiguration]
	Policies               Table[*admissionv1.ValidatingAdmissionPolicy]
	PolicyBindings         Table[*admissionv1.ValidatingAdmissionPolicyBinding]
	Services               Table[*corev1.Service]
	Ingresses              Table[*networkingv1.Ingress]
	EndpointSlices         Table[*discoveryv1.EndpointSlice]
	PDBs                   Table[*policyv1.PodDisruptionBudget]
	HPAs                   Table[*autoscalingv2.HorizontalPodAutoscaler]
	Leases                 Table[*coordinationv1.Lease]
	ResourceClaims         Table[*resourcev1.ResourceClaim]
	ResourceClaimTemplates Table[*resourcev1.ResourceClaimTemplate]
	ResourceSlices         Table[*resourcev1.ResourceSlice]
	DeviceClasses          Table[*resourcev1.DeviceClass]

	NodePools      Table[*addon.NodePool]
	NodeClaims     Table[*addon.NodeClaim]
	Machines       Table[*addon.Machine]
	KueueWorkloads Table[*addon.Workload]
	LocalQueues    Table[*addon.LocalQueue]
	ClusterQueues  Table[*addon.ClusterQueue]
	PodGroups      Table[*addon.PodGroup]
	VolcanoQueues  Table[*addon.Queue]

	// Taken is when the evidence was gathered, or else its newest timestamp.
	Taken time.Time
	// Clock says how well that time is known.
	Clock Clock
	// Rejected are objects that the API server refused to take, each as a workload that lacks its one pod.
	Rejected []kube.Workload
	// Saved is set if the evidence was read back from a saved snapshot, which holds only what that scope needed.
	Saved *Scope
	// Damaged is true if a part of the evidence was lost by accident, so that finding nothing proves nothing.
	Damaged bool
	// Unreadable lists the parts of the input that could not be understood.
	Unreadable []finding.Unchecked
	// Unsupported lists the objects that could be stuck and that no rule diagnoses. One may appear more than once.
	Unsupported []Unsupported

	events     Table[*corev1.Event]
	custom     map[finding.Ref]kube.Object
	logs       map[logKey]Log
	provenance map[kube.Object]Provenance
	// origins are those of the objects that an overlay has added.
	origins map[kube.Object]string
	masks   masks
	// private are further values to mask if the snapshot is saved.
	private  secrets
	failures map[Need]string
	index    index

	hasInferences bool
}

// Coverage says how much of a kind was seen in a namespace, or in the cluster if it is empty.
func (s *Snapshot) Coverage(kind Kind, namespace string) Coverage {
	return cmp.Or(kind.Resource(), kind.AddOn()).table(s).Coverage(namespace)
}

// HasAny is true if the evidence has an object of a built-in kind.
func (s *Snapshot) HasAny(kind Kind) bool {
	if r := kind.Resource(); r != nil {
		for range r.table(s).objects() {
			return true
		}
	}
	return false
}

// Presence says whether an object of a built-in kind exists.
func (s *Snapshot) Presence(kind Kind, namespace, name string) Presence {
	return kind.Resource().table(s).Presence(namespace, name)
}

// Find returns the object of any kind, or nil.
func (s *Snapshot) Find(ref finding.Ref) kube.Object {
	if r := ResourceFor("", ref.Kind); r != nil {
		if object := r.table(s).object(ref.Namespace, ref.Name); object != nil {
			return object
		}
	}
	return s.findCustom(ref)
}

func (s *Snapshot) findCustom(ref finding.Ref) kube.Object {
	if object, found := s.custom[ref]; found {
		return object
	}
	return nil
}

// RefOf names an object.
func RefOf(object kube.Object) finding.Ref {
	kind := object.GetObjectKind().GroupVersionKind().Kind
	if r := ResourceOf(object); r != nil {
		kind = r.Name
	}
	return finding.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}
