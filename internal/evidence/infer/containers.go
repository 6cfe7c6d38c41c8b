package infer

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// exitsFromRestarts: a container that is shown with its last exit and no state is in back-off,
// and an unready one that runs after a restart has exited before.
func (in *inference) exitsFromRestarts() {
	for e, pod := range in.pods() {
		if e.Observed(snapshot.Status) {
			continue
		}
		for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
			for i := range statuses {
				completeContainerStatus(&statuses[i])
			}
		}
	}
}

func completeContainerStatus(status *corev1.ContainerStatus) {
	showsExit := status.LastTerminationState.Terminated != nil
	runsUnready := status.State.Running != nil && !status.Ready
	switch {
	case showsExit && !status.Ready && status.State == (corev1.ContainerState{}):
		status.State = podstate.Waiting(kube.CrashLoopBackOff)
	case !showsExit && runsUnready && status.RestartCount > 0:
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: kube.UnknownExitCode}
	}
}

// sidecarsFromStates: describe lists a sidecar as an init container. Only a sidecar has probes, or runs beside later containers.
func (in *inference) sidecarsFromStates() {
	for e, pod := range in.pods() {
		if e.Observed(snapshot.Spec) {
			continue
		}
		initialized := kube.PodCondition(pod, corev1.PodInitialized).Status == corev1.ConditionTrue || pod.Status.Phase == corev1.PodRunning
		laterHasRun := false
		for _, c := range slices.Backward(kube.Containers(pod)) {
			hasProbe := cmp.Or(c.ReadinessProbe, c.LivenessProbe, c.StartupProbe) != nil
			keepsRunning := c.Running() || c.State() == kube.ContainerBackingOff
			othersWentOn := laterHasRun || (initialized && c.Status.Ready)
			if c.Init && (hasProbe || (keepsRunning && othersWentOn)) {
				c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
			laterHasRun = laterHasRun || c.HasRun()
		}
	}
}
