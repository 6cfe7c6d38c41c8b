package wait

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// progress is how far one rollout has got.
type progress struct {
	finding.Rollout
	// observed is true once its controller has seen its latest spec, and failed if that has given up on it.
	observed, failed bool
}

// progressOf goes by the same fields as kubectl rollout status.
func progressOf(object kube.Object) progress {
	p := progress{Rollout: finding.Rollout{Subject: snapshot.RefOf(object)}, observed: true}
	w, _ := kube.WorkloadOf(object)
	count := func(generation int64, wanted, updated, ready, old int32) {
		p.observed = generation >= object.GetGeneration()
		p.Done = p.observed && updated >= wanted && ready >= w.Desired && old <= 0
		if p.Status = fmt.Sprintf("%d of %d up to date, %d ready", min(updated, w.Desired), w.Desired, ready); old > 0 {
			p.Status += fmt.Sprintf(", %d old still there", old)
		}
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		count(o.Status.ObservedGeneration, w.Desired, o.Status.UpdatedReplicas, o.Status.AvailableReplicas, o.Status.Replicas-o.Status.UpdatedReplicas)
		for _, c := range o.Status.Conditions {
			if c.Reason == "ProgressDeadlineExceeded" && p.observed && !p.Done {
				p.failed, p.Status = true, p.Status+"; it is past its progress deadline"
			}
		}
		if o.Spec.Paused && p.observed && !p.Done {
			p.Status += "; it is paused"
		}
	case *appsv1.StatefulSet:
		wanted := w.Desired
		if update := o.Spec.UpdateStrategy; update.Type == appsv1.OnDeleteStatefulSetStrategyType {
			wanted = 0
		} else if update.RollingUpdate != nil {
			wanted -= ptr.Deref(update.RollingUpdate.Partition, 0)
		}
		count(o.Status.ObservedGeneration, wanted, o.Status.UpdatedReplicas, o.Status.ReadyReplicas, o.Status.Replicas-w.Desired)
	case *appsv1.DaemonSet:
		wanted := w.Desired
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			wanted = 0
		}
		count(o.Status.ObservedGeneration, wanted, o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable, 0)
	case *appsv1.ReplicaSet:
		count(o.Status.ObservedGeneration, w.Desired, w.Existing, o.Status.AvailableReplicas, 0)
	case *corev1.ReplicationController:
		count(o.Status.ObservedGeneration, w.Desired, w.Existing, o.Status.AvailableReplicas, 0)
	case *batchv1.Job:
		outcome := kube.JobOutcome(o).Type
		p.Done, p.failed = outcome == batchv1.JobComplete, outcome == batchv1.JobFailed
		p.Status = fmt.Sprintf("%d of %d completed, %d active, %d failed", o.Status.Succeeded, ptr.Deref(o.Spec.Completions, 1), o.Status.Active, o.Status.Failed)
	case *corev1.Pod:
		p.Done, p.failed, p.Status = kube.PodReady(o) || o.Status.Phase == corev1.PodSucceeded, o.Status.Phase == corev1.PodFailed, string(o.Status.Phase)
	}
	if !p.observed {
		p.Status = "its controller has not seen the change yet"
	}
	return p
}
