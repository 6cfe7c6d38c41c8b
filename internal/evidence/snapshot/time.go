package snapshot

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

const (
	// nodeReportInterval is the most that a Ready node's heartbeat lags: the kubelet's nodeStatusReportFrequency, with its jitter.
	nodeReportInterval = 5*time.Minute + 30*time.Second
	// nodeLeaseDuration is the most that its Lease lags.
	nodeLeaseDuration = 40 * time.Second
)

// Clock says how well the time of the evidence is known.
type Clock int

const (
	// NewestTimestamp means that Taken is only the newest time in the evidence, which may have been gathered much later.
	NewestTimestamp Clock = iota
	// ExactTime means that Taken is when the evidence was gathered.
	ExactTime
	// AgesOnly means that the evidence has ages and no date. Taken is a stand-in, from which the ages are counted back.
	AgesOnly
)

// HasDates is false if the times in the evidence are only stand-ins, which are not to be shown.
func (s *Snapshot) HasDates() bool { return s.Clock != AgesOnly }

// TakenBy returns the latest time at which the evidence can have been gathered, or zero if nothing in it tells.
func (s *Snapshot) TakenBy() (latest time.Time) {
	if s.Clock != NewestTimestamp {
		return s.Taken
	}
	for _, node := range s.Nodes.All() {
		ready := kube.NodeCondition(node, corev1.NodeReady)
		if ready.Status != corev1.ConditionTrue {
			continue
		}
		bounds := []time.Time{ready.LastHeartbeatTime.Add(nodeReportInterval)}
		if lease := s.Leases.Get(corev1.NamespaceNodeLease, node.Name); lease != nil && lease.Spec.RenewTime != nil {
			bounds = append(bounds, lease.Spec.RenewTime.Add(nodeLeaseDuration))
		}
		for _, bound := range bounds {
			// A heartbeat that is overdue even by the evidence's own timestamps says nothing of the time.
			if !bound.Before(s.Taken) {
				latest = kube.Oldest(latest, bound)
			}
		}
	}
	return latest
}

// LastChange is the newest moment that the object is known to have lived through, of those that are not to be ignored.
func LastChange(object kube.Object, ignore func(time.Time) bool) time.Time {
	times := append(make([]time.Time, 0, 16), object.GetCreationTimestamp().Time, kube.DeletedAt(object))
	for _, entry := range object.GetManagedFields() {
		times = append(times, kube.TimeOf(entry.Time))
	}
	switch o := object.(type) {
	case *corev1.Event:
		times = append(times, Reconcile(o).Last)
	case *corev1.Pod:
		times = append(times, kube.TimeOf(o.Status.StartTime))
		for _, c := range o.Status.Conditions {
			times = append(times, c.LastTransitionTime.Time)
		}
		for _, statuses := range [][]corev1.ContainerStatus{o.Status.InitContainerStatuses, o.Status.ContainerStatuses} {
			for i := range statuses {
				if running := statuses[i].State.Running; running != nil {
					times = append(times, running.StartedAt.Time)
				}
				if exit := (kube.Container{Status: statuses[i]}).LastExit(); exit != nil {
					times = append(times, exit.FinishedAt.Time)
				}
			}
		}
	case *corev1.Node:
		for _, c := range o.Status.Conditions {
			times = append(times, c.LastHeartbeatTime.Time, c.LastTransitionTime.Time)
		}
	case *corev1.Namespace:
		for _, c := range o.Status.Conditions {
			times = append(times, c.LastTransitionTime.Time)
		}
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			times = append(times, c.LastUpdateTime.Time)
		}
	case *appsv1.ReplicaSet:
		for _, c := range o.Status.Conditions {
			times = append(times, c.LastTransitionTime.Time)
		}
	case *batchv1.Job:
		for _, c := range o.Status.Conditions {
			times = append(times, c.LastTransitionTime.Time)
		}
	case addon.Progressing:
		for _, c := range o.Conditions() {
			times = append(times, c.LastTransitionTime.Time)
		}
	case *kube.Custom:
		for _, c := range o.Status.Conditions {
			times = append(times, c.LastTransitionTime.Time)
		}
	case *coordinationv1.Lease:
		if o.Spec.RenewTime != nil {
			times = append(times, o.Spec.RenewTime.Time)
		}
	}
	if ignore != nil {
		times = slices.DeleteFunc(times, ignore)
	}
	return kube.Newest(times...)
}
