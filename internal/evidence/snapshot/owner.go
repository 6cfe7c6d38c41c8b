package snapshot

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Owner is one link of a chain of ownership.
type Owner struct {
	Ref        finding.Ref
	APIVersion string
	// Object is nil if the owner is known only by name.
	Object kube.Object
}

// Lineage is an object followed by its controller, that one's controller, and so on.
type Lineage []Owner

// Top returns the last owner.
func (l Lineage) Top() finding.Ref { return l[len(l)-1].Ref }

// Workload returns the highest link that holds a pod spec which people edit:
// the Deployment rather than its ReplicaSet, or a pod that has no such owner.
func (l Lineage) Workload() Owner {
	for _, owner := range slices.Backward(l) {
		if r := ResourceFor(owner.APIVersion, owner.Ref.Kind); r != nil && slices.Contains(WorkloadKinds, r.Kind) {
			if r.Kind == ReplicaSets {
				break
			}
			return owner
		}
	}
	return l[len(l)-1]
}

// Lineage follows controller references upwards. Where an owner was not seen,
// it still names a Deployment or CronJob from the way that those name their children.
func (s *Snapshot) Lineage(object kube.Object) Lineage {
	apiVersion := object.GetObjectKind().GroupVersionKind().GroupVersion().String()
	lineage := Lineage{{Ref: RefOf(object), APIVersion: apiVersion, Object: object}}
	for {
		reference := metav1.GetControllerOfNoCopy(object)
		// A static pod's mirror is owned by its node, which does not manage it.
		if reference == nil || reference.Kind == "Node" {
			return lineage
		}
		owner := s.resolve(object.GetNamespace(), reference)
		if slices.ContainsFunc(lineage, func(o Owner) bool { return o.Ref == owner.Ref }) {
			return lineage
		}
		lineage = append(lineage, owner)
		if owner.Object == nil {
			return append(lineage, s.ownerByNaming(object, owner.Ref)...)
		}
		object = owner.Object
	}
}

func (s *Snapshot) resolve(namespace string, reference *metav1.OwnerReference) Owner {
	owner := Owner{Ref: finding.Ref{Kind: reference.Kind, Namespace: namespace, Name: reference.Name}, APIVersion: reference.APIVersion}
	if r := ResourceFor(reference.APIVersion, reference.Kind); r != nil {
		owner.Object = r.table(s).object(namespace, reference.Name)
	} else if custom := s.findCustomOwner(owner.Ref); custom != nil {
		owner.Object = custom
		owner.Ref.Namespace = custom.GetNamespace()
	}
	if owner.Object != nil && differ(owner.Object.GetUID(), reference.UID) {
		owner.Object = nil
	}
	return owner
}

// findCustomOwner also looks among the cluster-scoped objects, since a reference does not say which its owner is.
func (s *Snapshot) findCustomOwner(ref finding.Ref) kube.Object {
	if object := s.findCustom(ref); object != nil {
		return object
	}
	return s.findCustom(finding.Ref{Kind: ref.Kind, Name: ref.Name})
}

// differ is true if both UIDs are known, and are those of different objects.
func differ(a, b types.UID) bool { return a != "" && b != "" && a != b }

func (s *Snapshot) ownerByNaming(pod kube.Object, controller finding.Ref) Lineage {
	stem, suffix := kube.SplitSuffix(controller.Name)
	if stem == "" {
		return nil
	}
	parent := metav1.OwnerReference{Name: stem}
	switch {
	case controller.Kind == "ReplicaSet" && suffix == pod.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]:
		parent.APIVersion, parent.Kind = "apps/v1", "Deployment"
	case controller.Kind == "Job" && scheduledFor(suffix, pod.GetCreationTimestamp().Time):
		parent.APIVersion, parent.Kind = "batch/v1", "CronJob"
	default:
		return nil
	}
	owner := s.resolve(controller.Namespace, &parent)
	if owner.Object != nil {
		return s.Lineage(owner.Object)
	}
	return Lineage{owner}
}

// scheduledFor is true if suffix is a CronJob's scheduled time, in minutes
// (seconds before 1.21), that lies shortly before created.
func scheduledFor(suffix string, created time.Time) bool {
	n, err := strconv.ParseInt(suffix, 10, 32)
	if err != nil {
		return false
	}
	return slices.ContainsFunc([]time.Time{time.Unix(n*60, 0), time.Unix(n, 0)}, func(t time.Time) bool {
		lag := created.Sub(t)
		return lag > -time.Minute && lag < 30*24*time.Hour
	})
}
