package infer

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// logsWithPods yields each log with its pod, in the order of their containers' names.
func (in *inference) logsWithPods() iter.Seq2[snapshot.Log, *entry] {
	logs := slices.SortedFunc(in.evidence.Logs(), func(a, b snapshot.Log) int { return cmp.Compare(a.Container, b.Container) })
	return func(yield func(snapshot.Log, *entry) bool) {
		for _, log := range logs {
			pod := in.find("Pod", log.Namespace, log.Pod)
			if pod != nil && !yield(log, pod) {
				return
			}
		}
	}
}

// initContainersFromLogs: "Init:0/1" does not tell whether the init container has started. One that has a log has.
func (in *inference) initContainersFromLogs() {
	for log, e := range in.logsWithPods() {
		pod := e.object.(*corev1.Pod)
		statuses := pod.Status.InitContainerStatuses
		if log.Container == "" || !e.isSummary() || len(statuses) != 1 || podstate.Of(pod) != podstate.Creating {
			continue
		}
		statuses[0].Name = log.Container
		statuses[0].State = podstate.Running()
		podstate.MatchContainers(pod)
	}
}

// containersOfLogs: a log that names no container is of the one in trouble, and a container with no name is the one that a log names.
func (in *inference) containersOfLogs() {
	for log, e := range in.logsWithPods() {
		name, found := containerOfLog(e.object.(*corev1.Pod), log)
		// A partial pod may have gained variables from Secrets, for which its log has to be masked again.
		if found && (name != log.Container || e.partial) {
			log.Container = name
			in.logs = append(in.logs, log)
		}
	}
}

func containerOfLog(pod *corev1.Pod, log snapshot.Log) (string, bool) {
	for _, c := range kube.Containers(pod) {
		mayBeMeant := c.Name == "" || (log.Container == "" && !c.Init)
		isOnlyOne := !c.Init && len(pod.Spec.Containers) == 1
		if c.Name == log.Container || (mayBeMeant && (isOnlyOne || !c.Status.Ready)) {
			return c.Name, true
		}
	}
	return "", false
}
