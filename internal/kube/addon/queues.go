package addon

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The labels, gates and annotations that tie a pod or a Job to its queue.
const (
	QueueLabel = "kueue.x-k8s.io/queue-name"
	// GroupLabel names the Workload that several pods share.
	GroupLabel         = "kueue.x-k8s.io/pod-group-name"
	AdmissionGate      = "kueue.x-k8s.io/admission"
	PodGroupAnnotation = "scheduling.k8s.io/group-name"
)

// Workload is Kueue's request for quota on behalf of a job or of pods.
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		QueueName string `json:"queueName,omitempty"`
		Active    *bool  `json:"active,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Admission struct {
			ClusterQueue string `json:"clusterQueue,omitempty"`
		} `json:"admission,omitzero"`
		AdmissionChecks []AdmissionCheck `json:"admissionChecks,omitempty"`
		Conditions      Conditions       `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// AdmissionCheck is a test that a Workload has to pass once it has its quota.
type AdmissionCheck struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

// DeepCopyObject returns a copy.
func (w *Workload) DeepCopyObject() runtime.Object { return clone(w) }

// Conditions returns those of its status.
func (w *Workload) Conditions() Conditions { return w.Status.Conditions }

// Settled is true once it is admitted or finished.
func (w *Workload) Settled() bool {
	return w.Conditions().True("Admitted") || w.Conditions().True("Finished")
}

// Active is false if a user or Kueue has deactivated it.
func (w *Workload) Active() bool { return w.Spec.Active == nil || *w.Spec.Active }

// QuotaReserved returns the condition that says whether it has its quota. Old releases have only Admitted,
// and a partial object may show a condition without its type.
func (w *Workload) QuotaReserved() metav1.Condition {
	return w.Conditions().Get("QuotaReserved", "Admitted", "")
}

// OnHold is true if its owner needs no pods at present, as a StatefulSet with no replicas does. Kueue then does not queue it.
func (w *Workload) OnHold() bool {
	reserved := w.Conditions().Get("QuotaReserved")
	return reserved.Status == metav1.ConditionFalse && reserved.Reason == "OnHold"
}

// LocalQueue is a namespace's way into a ClusterQueue.
type LocalQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterQueue string `json:"clusterQueue,omitempty"`
		StopPolicy   string `json:"stopPolicy,omitempty"`
	} `json:"spec,omitzero"`
}

// DeepCopyObject returns a copy.
func (q *LocalQueue) DeepCopyObject() runtime.Object { return clone(q) }

// Stopped is true if its stopPolicy keeps it from admitting Workloads.
func (q *LocalQueue) Stopped() bool { return stops(q.Spec.StopPolicy) }

func stops(policy string) bool { return policy != "" && policy != "None" }

// ClusterQueue holds Kueue's quota.
type ClusterQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ResourceGroups []struct {
			Flavors []Flavor `json:"flavors,omitempty"`
		} `json:"resourceGroups,omitempty"`
		StopPolicy string `json:"stopPolicy,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		FlavorsReservation []Flavor   `json:"flavorsReservation,omitempty"`
		PendingWorkloads   int32      `json:"pendingWorkloads,omitempty"`
		Conditions         Conditions `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// Flavor is the quota of one sort of node, or what is taken of it.
type Flavor struct {
	Name      string           `json:"name"`
	Resources []FlavorResource `json:"resources,omitempty"`
}

// FlavorResource is a flavor's quota of one resource, or what is taken of it.
type FlavorResource struct {
	Name         corev1.ResourceName `json:"name"`
	NominalQuota resource.Quantity   `json:"nominalQuota,omitzero"`
	Total        resource.Quantity   `json:"total,omitzero"`
}

// DeepCopyObject returns a copy.
func (q *ClusterQueue) DeepCopyObject() runtime.Object { return clone(q) }

// Stopped is true if its stopPolicy keeps it from admitting Workloads.
func (q *ClusterQueue) Stopped() bool { return stops(q.Spec.StopPolicy) }

// Quota returns the nominal quota of a resource in a flavor.
func (q *ClusterQueue) Quota(flavor string, name corev1.ResourceName) (resource.Quantity, bool) {
	for _, group := range q.Spec.ResourceGroups {
		if r, found := findResource(group.Flavors, flavor, name); found {
			return r.NominalQuota, true
		}
	}
	return resource.Quantity{}, false
}

// Reserved returns how much of that quota Workloads have taken.
func (q *ClusterQueue) Reserved(flavor string, name corev1.ResourceName) (resource.Quantity, bool) {
	r, found := findResource(q.Status.FlavorsReservation, flavor, name)
	return r.Total, found
}

func findResource(flavors []Flavor, flavor string, name corev1.ResourceName) (FlavorResource, bool) {
	for _, f := range flavors {
		for _, r := range f.Resources {
			if f.Name == flavor && r.Name == name {
				return r, true
			}
		}
	}
	return FlavorResource{}, false
}

// PodGroup is a gang of pods that Volcano starts together.
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		MinMember    int32               `json:"minMember,omitempty"`
		MinResources corev1.ResourceList `json:"minResources,omitempty"`
		Queue        string              `json:"queue,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Phase      string     `json:"phase,omitempty"`
		Conditions Conditions `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// DeepCopyObject returns a copy.
func (g *PodGroup) DeepCopyObject() runtime.Object { return clone(g) }

// Conditions returns those of its status. Volcano leaves Unschedulable true after the group has started.
func (g *PodGroup) Conditions() Conditions { return g.Status.Conditions }

// Settled is true once enough of its pods have run.
func (g *PodGroup) Settled() bool {
	return g.Status.Phase == "Running" || g.Status.Phase == "Completed"
}

// Queue holds Volcano's quota.
type Queue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Capability corev1.ResourceList `json:"capability,omitempty"`
		Parent     string              `json:"parent,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		State     string              `json:"state,omitempty"`
		Allocated corev1.ResourceList `json:"allocated,omitempty"`
	} `json:"status,omitzero"`
}

// DeepCopyObject returns a copy.
func (q *Queue) DeepCopyObject() runtime.Object { return clone(q) }

// Capability returns the most of a resource that the queue's groups may use, and whether there is such a cap.
func (q *Queue) Capability(name corev1.ResourceName) (most resource.Quantity, capped bool) {
	most, capped = q.Spec.Capability[name]
	if name == corev1.ResourceCPU || name == corev1.ResourceMemory {
		// Zero means no cap for these two, and none at all of any other resource.
		return most, !most.IsZero()
	}
	return most, capped
}
