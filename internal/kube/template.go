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
	if a == nil || b == nil {
		return false
	}
	without := func(labels map[string]string) map[string]string {
		labels = maps.Clone(labels)
		delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
		return labels
	}
	// The API server repeats the account under its old name.
	spec := a.Spec
	spec.DeprecatedServiceAccount = b.Spec.DeprecatedServiceAccount
	return maps.Equal(without(a.Labels), without(b.Labels)) && maps.Equal(a.Annotations, b.Annotations) && equality.Semantic.DeepEqual(&spec, &b.Spec)
}
