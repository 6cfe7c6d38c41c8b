package admit

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1conversion "k8s.io/kubernetes/pkg/apis/core/v1"
	quotacore "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	"k8s.io/utils/clock"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

func evaluator(object kube.Object) quota.Evaluator {
	r := snapshot.ResourceOf(object)
	legacy := corev1.ResourceName("")
	switch r.Kind {
	case snapshot.Pods:
		return quotacore.NewPodEvaluator(nil, clock.RealClock{})
	case snapshot.PVCs:
		return quotacore.NewPersistentVolumeClaimEvaluator(nil)
	case snapshot.Services:
		return quotacore.NewServiceEvaluator(nil)
	case snapshot.ConfigMaps, snapshot.Secrets, snapshot.ReplicationControllers:
		legacy = corev1.ResourceName(r.Kind)
	}
	return generic.NewObjectCountEvaluator(schema.GroupResource{Group: r.Group, Resource: string(r.Kind)}, nil, legacy)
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
// What is used is what was there before the change.
func Quotas(before, after *snapshot.Snapshot, namespace string) (quotas []*corev1.ResourceQuota) {
	for _, q := range after.Quotas.In(namespace) {
		q = q.DeepCopy()
		q.Status.Hard = q.Spec.Hard
		known, counted := q.Status.Used, corev1.ResourceList{}
		if slices.ContainsFunc(quota.ResourceNames(q.Spec.Hard), func(name corev1.ResourceName) bool { _, has := known[name]; return !has }) {
			for object := range before.Objects() {
				if object.GetNamespace() == namespace && snapshot.ResourceOf(object) != nil {
					counted = quota.Add(counted, Usage(q, object))
				}
			}
		}
		q.Status.Used = corev1.ResourceList{}
		for name := range q.Spec.Hard {
			used, has := known[name]
			if !has {
				used = counted[name]
			}
			q.Status.Used[name] = used
		}
		quotas = append(quotas, q)
	}
	return quotas
}

// Object admits a new object other than a pod, and returns the quotas with it counted in.
func Object(s *snapshot.Snapshot, quotas []*corev1.ResourceQuota, object kube.Object) ([]*corev1.ResourceQuota, error) {
	lifecycle := replay{Snapshot: s, pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace()}}}
	if err := lifecycle.namespace(); err != nil {
		return quotas, err
	}
	if claim, ok := object.(*corev1.PersistentVolumeClaim); ok {
		return PVC(s, quotas, claim)
	}
	return Charge(quotas, object)
}

// PVC admits a new claim, and returns the quotas with it counted in.
func PVC(s *snapshot.Snapshot, quotas []*corev1.ResourceQuota, claim *corev1.PersistentVolumeClaim) ([]*corev1.ResourceQuota, error) {
	var internal core.PersistentVolumeClaim
	errs := []error{corev1conversion.Convert_v1_PersistentVolumeClaim_To_core_PersistentVolumeClaim(claim, &internal, nil)}
	for _, limits := range s.LimitRanges.In(claim.Namespace) {
		errs = append(errs, limitranger.PersistentVolumeClaimValidateLimitFunc(limits, &internal))
	}
	if err := errors.Join(errs...); err != nil {
		return quotas, apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), claim.Name, err)
	}
	return Charge(quotas, claim)
}
