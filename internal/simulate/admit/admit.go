// Package admit simulates the API server's built-in admission with Kubernetes'
// own code, and answers in the API server's own words. It cannot run webhooks
// or policies, and it skips each plugin whose objects were not read.
package admit

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1conversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Outcome is what admission does to a pod.
type Outcome struct {
	// Pod has the defaults that admission adds.
	Pod *corev1.Pod
	// Refusals has every refusal, in the order of the plugins. The API server would stop at the first.
	Refusals []string
}

// Needs lists what Simulate reads for the pod.
func Needs(pod *corev1.Pod) []snapshot.Need {
	needs := []snapshot.Need{
		snapshot.One(snapshot.Namespaces, "", pod.Namespace),
		snapshot.List(snapshot.LimitRanges, pod.Namespace),
		snapshot.List(snapshot.Quotas, pod.Namespace),
		snapshot.One(snapshot.ServiceAccounts, pod.Namespace, ServiceAccount(pod)),
	}
	if name := pod.Spec.PriorityClassName; name != "" {
		needs = append(needs, snapshot.One(snapshot.PriorityClasses, "", name))
	}
	if name := ptr.Deref(pod.Spec.RuntimeClassName, ""); name != "" {
		needs = append(needs, snapshot.One(snapshot.RuntimeClasses, "", name))
	}
	return needs
}

// PodFrom makes the pod that a controller would send.
func PodFrom(w kube.Workload) *corev1.Pod {
	template := w.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = w.Ref.Namespace
	pod.Name = w.Ref.Name
	corev1conversion.SetObjectDefaults_Pod(pod)
	return pod
}

// ServiceAccount returns the name of the ServiceAccount that the pod runs as.
func ServiceAccount(pod *corev1.Pod) string { return cmp.Or(pod.Spec.ServiceAccountName, "default") }

// Simulate admits a copy of the pod.
func Simulate(s *snapshot.Snapshot, pod *corev1.Pod) Outcome {
	outcome := Prepare(s, pod)
	if _, err := Charge(s.Quotas.In(pod.Namespace), outcome.Pod); err != nil {
		outcome.Refusals = append(outcome.Refusals, err.Error())
	}
	return outcome
}

// Prepare is Simulate without its last step, the quota.
func Prepare(s *snapshot.Snapshot, pod *corev1.Pod) Outcome {
	return run(s, pod,
		checkPodNamespace,
		applyLimitDefaults,
		checkServiceAccount,
		applyPriority,
		applyExtendedTolerations,
		applyRuntimeClass,
		checkRequestsWithinLimits,
		checkLimitRanges,
		checkPodSecurity,
	)
}

// Limit simulates only the LimitRanges, which the API server applies again after webhooks have added their containers.
func Limit(s *snapshot.Snapshot, pod *corev1.Pod) Outcome {
	return run(s, pod, applyLimitDefaults, checkRequestsWithinLimits, checkLimitRanges)
}

// Object admits a new object other than a pod, and returns the quotas with it counted in.
func Object(s *snapshot.Snapshot, quotas []*corev1.ResourceQuota, object kube.Object) ([]*corev1.ResourceQuota, error) {
	if err := checkNamespace(s, object.GetNamespace()); err != nil {
		return quotas, err
	}
	if pvc, ok := object.(*corev1.PersistentVolumeClaim); ok {
		return PVC(s, quotas, pvc)
	}
	return Charge(quotas, object)
}

// PVC admits a new PersistentVolumeClaim, and returns the quotas with it counted in.
func PVC(s *snapshot.Snapshot, quotas []*corev1.ResourceQuota, pvc *corev1.PersistentVolumeClaim) ([]*corev1.ResourceQuota, error) {
	if err := checkPVCLimitRanges(s, pvc); err != nil {
		return quotas, apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), pvc.Name, err)
	}
	return Charge(quotas, pvc)
}

// plugin is one step of admission. It may change the pod, and returns its refusal.
type plugin func(*snapshot.Snapshot, *corev1.Pod) error

func run(s *snapshot.Snapshot, pod *corev1.Pod, plugins ...plugin) Outcome {
	outcome := Outcome{Pod: pod.DeepCopy()}
	for _, admit := range plugins {
		if err := admit(s, outcome.Pod); err != nil {
			outcome.Refusals = append(outcome.Refusals, err.Error())
		}
	}
	return outcome
}

func checkPodNamespace(s *snapshot.Snapshot, pod *corev1.Pod) error {
	return checkNamespace(s, pod.Namespace)
}

// checkNamespace is the NamespaceLifecycle plugin.
func checkNamespace(s *snapshot.Snapshot, name string) error {
	if namespace := s.Namespaces.Get("", name); namespace != nil && namespace.Status.Phase == corev1.NamespaceTerminating {
		return fmt.Errorf("unable to create new content in namespace %s because it is being terminated", name)
	}
	return nil
}

func checkServiceAccount(s *snapshot.Snapshot, pod *corev1.Pod) error {
	name := ServiceAccount(pod)
	if s.ServiceAccounts.Presence(pod.Namespace, name).Absent() {
		return fmt.Errorf("error looking up service account %s/%s: serviceaccount %q not found", pod.Namespace, name, name)
	}
	return nil
}
