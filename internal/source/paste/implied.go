package paste

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// A piece of a pod's status may lack its phase or a condition that the rest of that same piece implies. Pieces are merged
// by those, so they are added here and not in package infer. The provenance marks such a status as inferred.

func hasContainerStatuses(pod *corev1.Pod) bool {
	return len(pod.Status.InitContainerStatuses)+len(pod.Status.ContainerStatuses) > 0
}

func hasAnyStatus(pod *corev1.Pod) bool {
	return pod.Status.Phase != "" || len(pod.Status.Conditions) > 0 || hasContainerStatuses(pod)
}

func lacksCondition(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return kube.PodCondition(pod, condition).Status == ""
}

func allReady(statuses []corev1.ContainerStatus) bool {
	return len(statuses) > 0 && !slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
}

// describedPhase returns the printed phase, or the one that the rest implies if that line is cut or says Terminating.
func describedPhase(pod *corev1.Pod, printed string) corev1.PodPhase {
	switch phase := corev1.PodPhase(printed); phase {
	case corev1.PodPending, corev1.PodRunning, corev1.PodFailed, corev1.PodSucceeded:
		return phase
	}
	switch {
	case pod.Status.Reason == "Evicted":
		return corev1.PodFailed
	case hasContainerStatuses(pod), pod.DeletionTimestamp != nil:
		return corev1.PodRunning
	case len(pod.Status.Conditions) > 0:
		return corev1.PodPending
	}
	return ""
}

func (d *description) addImpliedConditions(s *parsedObject, pod *corev1.Pod) {
	if hasContainerStatuses(pod) || pod.Spec.NodeName != "" || pod.Status.Phase != corev1.PodPending {
		podstate.SetCondition(pod, corev1.PodScheduled, true)
	}
	if hasContainerStatuses(pod) && lacksCondition(pod, corev1.PodReady) {
		podstate.SetCondition(pod, corev1.PodReady, allReady(pod.Status.ContainerStatuses))
		s.readyGuessed = !slices.ContainsFunc(d.containers, func(c *describedContainer) bool { return c.has("Ready") })
	}
}

// completeStatus adds what is implied to a status that was read from YAML, JSON or chosen fields.
func completeStatus(s *parsedObject, pod *corev1.Pod) {
	lacksSpec := s.unknown&snapshot.Spec != 0
	hasStarted := hasContainerStatuses(pod) || kube.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
	if hasStarted && !kube.PodScheduled(pod) {
		podstate.SetCondition(pod, corev1.PodScheduled, true)
	}
	if hasContainerStatuses(pod) {
		podstate.MatchContainers(pod)
		if lacksCondition(pod, corev1.PodReady) {
			podstate.SetCondition(pod, corev1.PodReady, allReady(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)))
		}
	}
	if pod.Status.Phase == "" && s.unknown&snapshot.Status == 0 {
		pod.Status.Phase = impliedPhase(pod, hasStarted)
	}
	if !lacksSpec {
		return
	}
	for _, gate := range message.ClosedGates(kube.PodCondition(pod, corev1.PodReady).Message) {
		pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: corev1.PodConditionType(gate)})
	}
	// Conditions alone do not show what a bound pod's containers are doing.
	isUnready := !kube.PodReady(pod) && !kube.PodFinished(pod)
	if !hasStarted && kube.PodScheduled(pod) && isUnready {
		s.unknown |= snapshot.Status
	}
}

func impliedPhase(pod *corev1.Pod, hasStarted bool) corev1.PodPhase {
	switch {
	case pod.Status.Reason == "Evicted":
		return corev1.PodFailed
	case hasStarted:
		return corev1.PodRunning
	}
	return corev1.PodPending
}
