package podstate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// otherStatuses are the words of the STATUS column that are no container's reason.
var otherStatuses = []string{"Pending", "Running", "Succeeded", "Failed", "Terminating", "SchedulingGated", "NotReady"}

// IsStatus is true of what the STATUS column of a pod can say.
func IsStatus(word string) bool {
	isReason := kube.IsWaitingReason(word) || kube.IsExitReason(word) || message.Ending(word, "").Cause != ""
	return isReason || strings.HasPrefix(word, "Init:") || slices.Contains(otherStatuses, word)
}

// SetStatus gives a pod the fields from which kubectl makes that STATUS.
// One container status, of which the caller gives the name, the readiness and the restarts, stands for all its containers.
func SetStatus(pod *corev1.Pod, word string, container corev1.ContainerStatus) {
	word, init := strings.CutPrefix(word, "Init:")
	if word == "Pending" || word == corev1.PodReasonSchedulingGated {
		pod.Status.Phase = corev1.PodPending
		if word != "Pending" {
			SetCondition(pod, corev1.PodScheduled, false).Reason = word
		}
		return
	}

	phase := decodeStatus(pod, &container, word, init)
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = nil, nil
	if init {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{container}
	} else {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{container}
	}
	if init && phase == corev1.PodRunning {
		phase = corev1.PodPending
	}
	pod.Status.Phase = phase
	SetCondition(pod, corev1.PodScheduled, true)
	SetCondition(pod, corev1.PodReady, container.Ready)
	MatchContainers(pod)
}

// decodeStatus sets the state of a bound pod's container, and returns the pod's phase.
func decodeStatus(pod *corev1.Pod, container *corev1.ContainerStatus, word string, init bool) corev1.PodPhase {
	ready := container.Ready
	container.Ready = false
	switch {
	case word == "Terminating":
		pod.DeletionTimestamp = &metav1.Time{}
		if ready {
			container.State, container.Ready = Running(), true
		}
	case word == "Running", word == "NotReady":
		container.State, container.Ready = Running(), ready
	case init && strings.Contains(word, "/"):
		container.State = Running()
		// With no address and no step done, the pod may not even have a sandbox.
		if strings.HasPrefix(word, "0/") && pod.Status.PodIP == "" && container.RestartCount == 0 {
			container.State = Waiting(kube.PodInitializing)
		}
	case word == "Unknown" && ready:
		container.State = Running()
		pod.Status.Reason = "NodeLost"
	case word == "Succeeded", word == "Failed":
		return corev1.PodPhase(word)
	case kube.IsExitReason(word), strings.HasPrefix(word, "ExitCode:"):
		container.State.Terminated = exitOf(word)
		return phaseAfterExit(word, container.RestartCount)
	case message.Ending(word, "").Cause != "":
		pod.Status.Reason = word
		return corev1.PodFailed
	default:
		container.State = Waiting(word)
		if container.RestartCount == 0 {
			return corev1.PodPending
		}
	}
	return corev1.PodRunning
}

func exitOf(word string) *corev1.ContainerStateTerminated {
	if text, hasCode := strings.CutPrefix(word, "ExitCode:"); hasCode {
		code, _ := strconv.ParseInt(text, 10, 32)
		return &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: int32(code)}
	}
	if word == "Completed" {
		return &corev1.ContainerStateTerminated{Reason: word}
	}
	return &corev1.ContainerStateTerminated{Reason: word, ExitCode: kube.UnknownExitCode}
}

// phaseAfterExit assumes that a container which has been restarted will be restarted again.
func phaseAfterExit(word string, restarts int32) corev1.PodPhase {
	switch {
	case word == "Completed" && restarts < 2:
		return corev1.PodSucceeded
	case word == "Unknown":
		// The container ended with its node, and the kubelet starts it again.
		return corev1.PodRunning
	case word == "ContainerStatusUnknown", restarts == 0:
		return corev1.PodFailed
	}
	return corev1.PodRunning
}

// Waiting is the state of a container that waits for that reason.
func Waiting(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

// Running is the state of a container that has run since an unknown time.
func Running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
}

// SetCondition sets a condition's status, and returns the condition.
func SetCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool) *corev1.PodCondition {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		i = len(pod.Status.Conditions)
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind})
	}
	condition := &pod.Status.Conditions[i]
	condition.Status = corev1.ConditionFalse
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	return condition
}

// MatchContainers gives the spec a container for every status. A sole container and a status share the name that either has.
func MatchContainers(pod *corev1.Pod) {
	pod.Spec.InitContainers = matchStatuses(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	pod.Spec.Containers = matchStatuses(pod.Spec.Containers, pod.Status.ContainerStatuses)
}

func matchStatuses(containers []corev1.Container, statuses []corev1.ContainerStatus) []corev1.Container {
	for i := range statuses {
		status := &statuses[i]
		if len(containers) == 1 {
			status.Name = cmp.Or(status.Name, containers[0].Name)
			containers[0].Name = cmp.Or(containers[0].Name, status.Name)
		}
		if !slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name }) {
			containers = append(containers, corev1.Container{Name: status.Name, Image: status.Image})
		}
	}
	return containers
}
