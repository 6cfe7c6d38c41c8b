package admit

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1conversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

func applyLimitDefaults(s *snapshot.Snapshot, pod *corev1.Pod) error {
	return forEachLimitRange(s, pod, limitranger.PodMutateLimitFunc)
}

func checkLimitRanges(s *snapshot.Snapshot, pod *corev1.Pod) error {
	return forEachLimitRange(s, pod, limitranger.PodValidateLimitFunc)
}

// forEachLimitRange runs one of LimitRanger's functions, which take the API server's internal pod type.
func forEachLimitRange(s *snapshot.Snapshot, pod *corev1.Pod, apply func(*corev1.LimitRange, *core.Pod) error) error {
	limitRanges := s.LimitRanges.In(pod.Namespace)
	if len(limitRanges) == 0 {
		return nil
	}
	var internal core.Pod
	if err := corev1conversion.Convert_v1_Pod_To_core_Pod(pod, &internal, nil); err != nil {
		return err
	}
	var errs []error
	for _, limitRange := range limitRanges {
		errs = append(errs, apply(limitRange, &internal))
	}
	errs = append(errs, corev1conversion.Convert_core_Pod_To_v1_Pod(&internal, pod, nil))
	return errors.Join(errs...)
}

func checkPVCLimitRanges(s *snapshot.Snapshot, pvc *corev1.PersistentVolumeClaim) error {
	var internal core.PersistentVolumeClaim
	if err := corev1conversion.Convert_v1_PersistentVolumeClaim_To_core_PersistentVolumeClaim(pvc, &internal, nil); err != nil {
		return err
	}
	var errs []error
	for _, limitRange := range s.LimitRanges.In(pvc.Namespace) {
		errs = append(errs, limitranger.PersistentVolumeClaimValidateLimitFunc(limitRange, &internal))
	}
	return errors.Join(errs...)
}

// checkRequestsWithinLimits is the one part of validation that a valid template can
// fail as a pod, because a LimitRange's default limit is added in between.
func checkRequestsWithinLimits(_ *snapshot.Snapshot, pod *corev1.Pod) error {
	return cmp.Or(requestOverLimit("containers", pod.Spec.Containers), requestOverLimit("initContainers", pod.Spec.InitContainers))
}

func requestOverLimit(list string, containers []corev1.Container) error {
	for i, c := range containers {
		for _, name := range kube.ResourceNames(c.Resources.Requests) {
			request := c.Resources.Requests[name]
			limit, limited := c.Resources.Limits[name]
			if !limited || request.Cmp(limit) <= 0 {
				continue
			}
			path := field.NewPath("spec", list).Index(i).Child("resources", "requests")
			reason := fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String())
			return fmt.Errorf("the pod is invalid: %w", field.Invalid(path, request.String(), reason))
		}
	}
	return nil
}
