package paste

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

var restartsCell = pattern(`^(\d+)(?: \((\S+) ago\))?`)

func podFromRow(s *parsedObject, pod *corev1.Pod, row cells) {
	pod.Spec.NodeName = row["NODE"]
	pod.Status.PodIP = row["IP"]
	pod.Status.NominatedNodeName = row["NOMINATED NODE"]
	if row.has("IP") {
		s.unknown &^= snapshot.PodIP
	}
	word := cmp.Or(row["STATUS"], row["PHASE"])
	if word == "" {
		s.unknown |= snapshot.Status
		return
	}
	podstate.SetStatus(pod, word, containerFromRow(pod, row))
	if open, gates := fraction(row["READINESS GATES"]); open < gates && kube.PodReady(pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: snapshot.Unnamed}}
		podstate.SetCondition(pod, corev1.ContainersReady, true)
		podstate.SetCondition(pod, corev1.PodReady, false)
	}
}

// containerFromRow reads READY and RESTARTS into one status, which stands for all the pod's containers.
func containerFromRow(pod *corev1.Pod, row cells) corev1.ContainerStatus {
	ready, all := fraction(row["READY"])
	status := corev1.ContainerStatus{Ready: ready == all}
	m := restartsCell().FindStringSubmatch(row["RESTARTS"])
	if m == nil || m[1] == "0" {
		return status
	}
	restartedAt := ago(m[2])
	if m[2] == "" {
		// It restarted no longer ago than it was created.
		restartedAt = pod.CreationTimestamp
	}
	status.RestartCount = number(m[1])
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: kube.UnknownExitCode, FinishedAt: restartedAt}
	return status
}
