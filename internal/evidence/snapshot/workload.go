package snapshot

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/whystuck/whystuck/internal/api/finding"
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

// HPAOf returns the HorizontalPodAutoscaler that sets a workload's replicas, or nil.
func (s *Snapshot) HPAOf(workload finding.Ref) *autoscalingv2.HorizontalPodAutoscaler {
	for _, scaler := range s.HPAs.In(workload.Namespace) {
		if target := scaler.Spec.ScaleTargetRef; target.Kind == workload.Kind && target.Name == workload.Name {
			return scaler
		}
	}
	return nil
}
