package admission

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/util/parsers"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// lacksPods reports whether the workload's controller should be creating something now.
func lacksPods(p *rule.Pass, w kube.Workload) bool {
	tooFew := w.Existing < w.Desired
	switch o := w.Object.(type) {
	case *batchv1.CronJob:
		return Overdue(p, o)
	case *appsv1.Deployment:
		return deploymentLacksPods(p, w)
	case *appsv1.DaemonSet:
		return tooFew || isUnreportedDaemonSet(w) || o.Status.UpdatedNumberScheduled < w.Desired
	case *appsv1.StatefulSet:
		// In older releases its status is not updated while creation fails, so count the pods too.
		return tooFew || (canCountPods(p, w) && len(p.PodsOf(w.Ref)) < int(w.Desired))
	}
	return tooFew
}

// canCountPods reports whether every pod is known, and can be matched to the workload by its UID.
func canCountPods(p *rule.Pass, w kube.Workload) bool {
	return p.Pods.Coverage(w.Ref.Namespace) == snapshot.Complete && p.Observed(w.Object, snapshot.Metadata)
}

// isUnreportedDaemonSet reports whether a DaemonSet's status is out of date, so that it may only seem to want no pods.
// The controller of older releases writes no status for as long as it fails.
func isUnreportedDaemonSet(w kube.Workload) bool {
	set, ok := w.Object.(*appsv1.DaemonSet)
	if !ok || set.DeletionTimestamp != nil {
		return false
	}
	return set.Status.ObservedGeneration == 0 || set.Status.ObservedGeneration < set.Generation
}

// deploymentLacksPods is false if one of its ReplicaSets will be diagnosed instead, because that has the more recent error.
func deploymentLacksPods(p *rule.Pass, w kube.Workload) bool {
	if hasFailedCreate(p, w.Object) {
		return true
	}
	for _, set := range replicaSetsOf(p, w.Ref) {
		owned, _ := kube.WorkloadOf(set)
		canBeDiagnosed := hasFailedCreate(p, set) || p.Shows(set, snapshot.ContainerSpecs)
		if owned.Existing < owned.Desired && canBeDiagnosed {
			return false
		}
	}
	return w.Existing < w.Desired || failureCondition(w).condition != ""
}

func hasFailedCreate(p *rule.Pass, object kube.Object) bool {
	_, found := p.EventsOf(object).Latest("FailedCreate")
	return found
}

func replicaSetsOf(p *rule.Pass, deployment finding.Ref) []*appsv1.ReplicaSet {
	type byOwner struct{}
	index := rule.Memo(p, byOwner{}, func() map[finding.Ref][]*appsv1.ReplicaSet {
		sets := map[finding.Ref][]*appsv1.ReplicaSet{}
		for _, set := range p.ReplicaSets.All() {
			if owner := metav1.GetControllerOfNoCopy(set); owner != nil {
				ref := finding.Ref{Kind: owner.Kind, Namespace: set.Namespace, Name: owner.Name}
				sets[ref] = append(sets[ref], set)
			}
		}
		return sets
	})
	return index[deployment]
}

// isWaitingOnPurpose reports whether the controller may be holding back pods, so that a simulated refusal proves nothing.
func isWaitingOnPurpose(p *rule.Pass, w kube.Workload) bool {
	switch o := w.Object.(type) {
	case *appsv1.StatefulSet:
		if o.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
			return false
		}
		isUnready := func(pod *corev1.Pod) bool { return !kube.PodReady(pod) }
		return w.Ready < w.Existing || slices.ContainsFunc(p.PodsOf(w.Ref), isUnready)
	case *appsv1.DaemonSet:
		return w.Existing >= w.Desired
	case *batchv1.Job:
		return o.Status.Failed+o.Status.Succeeded > 0
	case *batchv1.CronJob:
		return true
	}
	return false
}

// Overdue reports whether a CronJob has missed its last run, or its schedule cannot be parsed.
func Overdue(p *rule.Pass, cronJob *batchv1.CronJob) bool {
	spec := cronJob.Spec.Schedule
	if cronJob.Spec.TimeZone != nil {
		spec = "TZ=" + *cronJob.Spec.TimeZone + " " + spec
	}
	schedule, err := parsers.ParseCronScheduleWithPanicRecovery(spec)
	if err != nil {
		return true
	}
	last := kube.Newest(cronJob.CreationTimestamp.Time, kube.TimeOf(cronJob.Status.LastScheduleTime))
	return schedule.Next(last.UTC()).Before(p.Now)
}
