package kube

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TemplateOf returns the pod template of a workload, or of a bare pod, or nil.
func TemplateOf(object Object) *corev1.PodTemplateSpec {
	if pod, ok := object.(*corev1.Pod); ok {
		return &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	}
	w, _ := WorkloadOf(object)
	return w.Template
}

// SameTemplate is true if pods of one template count as up to date under the other.
func SameTemplate(a, b *corev1.PodTemplateSpec) bool {
	return a != nil && b != nil && maps.Equal(a.Annotations, b.Annotations) && sameLabelsAndSpec(a, b)
}

// SameButRestarted is true if the templates differ in no more than what `kubectl rollout restart` changes.
func SameButRestarted(a, b *corev1.PodTemplateSpec) bool {
	return equalExcept(RestartedAtAnnotation, a.Annotations, b.Annotations) && sameLabelsAndSpec(a, b)
}

func sameLabelsAndSpec(a, b *corev1.PodTemplateSpec) bool {
	// The API server repeats the ServiceAccount under its old name.
	spec := a.Spec
	spec.DeprecatedServiceAccount = b.Spec.DeprecatedServiceAccount
	return equalExcept(appsv1.DefaultDeploymentUniqueLabelKey, a.Labels, b.Labels) && equality.Semantic.DeepEqual(&spec, &b.Spec)
}

func equalExcept(key string, a, b map[string]string) bool {
	a, b = maps.Clone(a), maps.Clone(b)
	delete(a, key)
	delete(b, key)
	return maps.Equal(a, b)
}
