package snapshot

import (
	"github.com/whystuck/whystuck/internal/kube"
)

// Workloads returns the workloads of a namespace, or of all if it is empty.
func (s *Snapshot) Workloads(namespace string) (all []kube.Workload) {
	all = appendWorkloads(all, s.Deployments.In(namespace))
	all = appendWorkloads(all, s.ReplicaSets.In(namespace))
	all = appendWorkloads(all, s.ReplicationControllers.In(namespace))
	all = appendWorkloads(all, s.StatefulSets.In(namespace))
	all = appendWorkloads(all, s.DaemonSets.In(namespace))
	all = appendWorkloads(all, s.Jobs.In(namespace))
	return appendWorkloads(all, s.CronJobs.In(namespace))
}

func appendWorkloads[T kube.Object](all []kube.Workload, objects []T) []kube.Workload {
	for _, object := range objects {
		w, _ := kube.WorkloadOf(object)
		all = append(all, w)
	}
	return all
}
