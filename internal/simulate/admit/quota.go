package admit

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	quotacore "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

func evaluator(object kube.Object) quota.Evaluator {
	r := snapshot.ResourceOf(object)
	// A few kinds are also counted under their bare name, as in "secrets" beside "count/secrets".
	var alias corev1.ResourceName
	switch r.Kind {
	case snapshot.Pods:
		return quotacore.NewPodEvaluator(nil, clock.RealClock{})
	case snapshot.PVCs:
		return quotacore.NewPersistentVolumeClaimEvaluator(nil)
	case snapshot.Services:
		return quotacore.NewServiceEvaluator(nil)
	case snapshot.ConfigMaps, snapshot.Secrets, snapshot.ReplicationControllers:
		alias = corev1.ResourceName(r.Kind)
	}
	return generic.NewObjectCountEvaluator(schema.GroupResource{Group: r.Group, Resource: string(r.Kind)}, nil, alias)
}

// Charge returns copies of the quotas with a new object counted in, or the quota plugin's refusal.
func Charge(quotas []*corev1.ResourceQuota, object kube.Object) ([]*corev1.ResourceQuota, error) {
	values := make([]corev1.ResourceQuota, len(quotas))
	for i, q := range quotas {
		values[i] = *q
	}
	r := snapshot.ResourceOf(object)
	version := schema.GroupVersion{Group: r.Group, Version: r.Versions[0]}
	request := admission.NewAttributesRecord(object, nil, version.WithKind(r.Name), object.GetNamespace(), object.GetName(),
		version.WithResource(string(r.Kind)), "", admission.Create, &metav1.CreateOptions{}, true, nil)
	values, err := resourcequota.CheckRequest(values, request, evaluator(object), nil)
	if err != nil {
		return quotas, err
	}
	charged := slices.Clone(quotas)
	for i := range values {
		charged[i] = &values[i]
	}
	return charged, nil
}

// Usage returns what an object takes of a quota.
func Usage(q *corev1.ResourceQuota, object kube.Object) corev1.ResourceList {
	e := evaluator(object)
	if matches, err := e.Matches(q, object); err != nil || !matches {
		return nil
	}
	usage, _ := e.Usage(object)
	return quota.Mask(usage, quota.ResourceNames(q.Status.Hard))
}

// Quotas returns the quotas of a namespace after a change, with the status that their controller would give them.
// The usage is that from before the change.
func Quotas(before, after *snapshot.Snapshot, namespace string) (quotas []*corev1.ResourceQuota) {
	for _, q := range after.Quotas.In(namespace) {
		q = q.DeepCopy()
		q.Status.Hard = q.Spec.Hard
		q.Status.Used = usedOf(q, before)
		quotas = append(quotas, q)
	}
	return quotas
}

// usedOf returns the usage of each of the quota's entries: as its status reports it, or for a new entry as counted from the objects.
func usedOf(q *corev1.ResourceQuota, s *snapshot.Snapshot) corev1.ResourceList {
	countOnce := sync.OnceValue(func() corev1.ResourceList { return countUsage(q, s) })
	used := corev1.ResourceList{}
	for name := range q.Spec.Hard {
		amount, reported := q.Status.Used[name]
		if !reported {
			amount = countOnce()[name]
		}
		used[name] = amount
	}
	return used
}

func countUsage(q *corev1.ResourceQuota, s *snapshot.Snapshot) (used corev1.ResourceList) {
	for object := range s.Objects() {
		if object.GetNamespace() == q.Namespace && snapshot.ResourceOf(object) != nil {
			used = quota.Add(used, Usage(q, object))
		}
	}
	return used
}
