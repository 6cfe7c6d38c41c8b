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
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// progress is how far one rollout has got.
type progress struct {
	finding.Rollout
	// observed is true once its controller has seen its latest spec.
	observed bool
	// failed is true if its controller has given up on it.
	failed bool
}

func (p progress) underWay() bool { return p.observed && !p.Done }

// progressOf goes by the same fields as kubectl rollout status.
func progressOf(object kube.Object) progress {
	var p progress
	switch o := object.(type) {
	case *corev1.Pod:
		p = podProgress(o)
	case *batchv1.Job:
		p = jobProgress(o)
	case *appsv1.Deployment:
		p = deploymentProgress(o)
	default:
		p = replicaProgress(object)
	}
	p.Subject = snapshot.RefOf(object)
	return p
}

func podProgress(pod *corev1.Pod) progress {
	p := progress{observed: true, failed: pod.Status.Phase == corev1.PodFailed}
	p.Done = kube.PodReady(pod) || pod.Status.Phase == corev1.PodSucceeded
	p.Status = string(pod.Status.Phase)
	return p
}

func jobProgress(job *batchv1.Job) progress {
	outcome := kube.JobOutcome(job).Type
	p := progress{observed: true, failed: outcome == batchv1.JobFailed}
	p.Done = outcome == batchv1.JobComplete
	p.Status = fmt.Sprintf("%d of %d completed, %d active, %d failed",
		job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1), job.Status.Active, job.Status.Failed)
	return p
}

func deploymentProgress(deployment *appsv1.Deployment) progress {
	p := replicaProgress(deployment)
	if !p.underWay() {
		return p
	}
	if _, pastDeadline := kube.DeadlineExceeded(deployment); pastDeadline {
		p.failed = true
		p.Status += "; it is past its progress deadline"
	}
	if deployment.Spec.Paused {
		p.Status += "; it is paused"
	}
	return p
}

// replicaCounts are what a controller's status says about its pods.
type replicaCounts struct {
	observedGeneration  int64
	updated, ready, old int32
}

func countsOf(w kube.Workload) replicaCounts {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		s := o.Status
		return replicaCounts{s.ObservedGeneration, s.UpdatedReplicas, s.AvailableReplicas, s.Replicas - s.UpdatedReplicas}
	case *appsv1.StatefulSet:
		s := o.Status
		return replicaCounts{s.ObservedGeneration, s.UpdatedReplicas, s.ReadyReplicas, s.Replicas - w.Desired}
	case *appsv1.DaemonSet:
		return replicaCounts{o.Status.ObservedGeneration, o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable, 0}
	case *appsv1.ReplicaSet:
		return replicaCounts{o.Status.ObservedGeneration, w.Existing, o.Status.AvailableReplicas, 0}
	case *corev1.ReplicationController:
		return replicaCounts{o.Status.ObservedGeneration, w.Existing, o.Status.AvailableReplicas, 0}
	}
	return replicaCounts{}
}

func replicaProgress(object kube.Object) progress {
	w, _ := kube.WorkloadOf(object)
	counts := countsOf(w)
	p := progress{observed: counts.observedGeneration >= object.GetGeneration()}
	if !p.observed {
		p.Status = "its controller has not seen the change yet"
		return p
	}
	strategy := w.Rollout()
	allUpdated := strategy.OnDelete || counts.updated >= w.Desired-strategy.Partition
	p.Done = allUpdated && counts.ready >= w.Desired && counts.old <= 0
	p.Status = fmt.Sprintf("%d of %d up to date, %d ready", min(counts.updated, w.Desired), w.Desired, counts.ready)
	if counts.old > 0 {
		p.Status += fmt.Sprintf(", %s left", phrase.Count(counts.old, "old pod"))
	}
	return p
}
