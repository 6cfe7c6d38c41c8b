package podstate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestSetStatus(t *testing.T) {
	for _, c := range []struct {
		word     string
		ready    bool
		restarts int32
		phase    corev1.PodPhase
		stage    Stage
	}{
		{"Pending", false, 0, corev1.PodPending, Unbound},
		{"ContainerCreating", false, 0, corev1.PodPending, Creating},
		{"ImagePullBackOff", false, 0, corev1.PodPending, Pulling},
		{"CreateContainerConfigError", false, 0, corev1.PodPending, Configuring},
		{"Init:0/2", false, 0, corev1.PodPending, Creating},
		{"Init:1/2", false, 0, corev1.PodPending, Initializing},
		{"Init:CrashLoopBackOff", false, 4, corev1.PodPending, Crashing},
		{"CrashLoopBackOff", false, 4, corev1.PodRunning, Crashing},
		{"OOMKilled", false, 4, corev1.PodRunning, Crashing},
		{"Error", false, 0, corev1.PodFailed, Failed},
		{"Evicted", false, 0, corev1.PodFailed, Failed},
		{"Completed", false, 1, corev1.PodSucceeded, Completed},
		{"Running", false, 0, corev1.PodRunning, Unready},
		{"Running", true, 0, corev1.PodRunning, Ready},
		{"Terminating", true, 0, corev1.PodRunning, Terminating},
	} {
		pod := &corev1.Pod{}
		SetStatus(pod, c.word, corev1.ContainerStatus{Ready: c.ready, RestartCount: c.restarts})
		if !IsStatus(c.word) || pod.Status.Phase != c.phase || Of(pod) != c.stage {
			t.Errorf("%+v: the phase is %s and the stage %d", c, pod.Status.Phase, Of(pod))
		}
	}
}
