package kube

import (
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	deploymentutil "k8s.io/kubectl/pkg/util/deployment"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"
)

// RestartedAtAnnotation is what `kubectl rollout restart` changes in a pod template.
const RestartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"

// daemonSetGenerationLabel says which generation of a DaemonSet's template a pod was made from.
const daemonSetGenerationLabel = "pod-template-generation"

// DeadlineExceeded returns the condition by which a Deployment's controller says that its rollout has made no progress in time.
func DeadlineExceeded(d *appsv1.Deployment) (appsv1.DeploymentCondition, bool) {
	for _, c := range d.Status.Conditions {
		if c.Reason == deploymentutil.TimedOutReason {
			return c, true
		}
	}
	return appsv1.DeploymentCondition{}, false
}

// Rollout is how a workload's controller replaces pods after a change of the template, and how far it has got.
type Rollout struct {
	// Paused is true of a paused Deployment.
	Paused bool
	// OnDelete is true if a pod is replaced only when someone deletes it.
	OnDelete bool
	// Ordered is true of a StatefulSet that goes on to the next pod only once the last one is ready.
	Ordered bool
	// Partition is how many of a StatefulSet's first pods stay on the old template.
	Partition int32
	// Unfinished is true if the controller reports pods of an earlier template, or has yet to see the present one.
	Unfinished bool
	// ProgressedAt is when a Deployment's controller last reported progress. It is zero for other kinds.
	ProgressedAt time.Time
}

// Rollout returns the state of the workload's rollout. It is empty for the kinds that have none.
func (w Workload) Rollout() Rollout {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		return deploymentRollout(o)
	case *appsv1.StatefulSet:
		return statefulSetRollout(o)
	case *appsv1.DaemonSet:
		return daemonSetRollout(o)
	}
	return Rollout{}
}

func deploymentRollout(d *appsv1.Deployment) Rollout {
	rollout := Rollout{
		Paused:     d.Spec.Paused,
		Unfinished: d.Status.UpdatedReplicas < d.Status.Replicas || d.Status.ObservedGeneration < d.Generation,
	}
	progressing := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing)
	if progressing != nil && progressing.Status == corev1.ConditionTrue {
		rollout.ProgressedAt = progressing.LastUpdateTime.Time
	}
	return rollout
}

func statefulSetRollout(set *appsv1.StatefulSet) Rollout {
	rollout := Rollout{
		OnDelete:   set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
		Ordered:    set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		Unfinished: set.Status.UpdateRevision != set.Status.CurrentRevision || set.Status.ObservedGeneration < set.Generation,
	}
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		rollout.Partition = ptr.Deref(update.Partition, 0)
	}
	return rollout
}

func daemonSetRollout(set *appsv1.DaemonSet) Rollout {
	pods := max(set.Status.DesiredNumberScheduled, set.Status.CurrentNumberScheduled)
	return Rollout{
		OnDelete:   set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
		Unfinished: set.Status.UpdatedNumberScheduled < pods || set.Status.ObservedGeneration < set.Generation,
	}
}

// Revision returns the number that the Deployment controller has given a Deployment or a ReplicaSet. Numbers begin at 1.
func (w Workload) Revision() (revision int64, known bool) {
	if w.Object == nil {
		return 0, false
	}
	revision, err := deploymentutil.Revision(w.Object)
	if err != nil || revision <= 0 {
		return 0, false
	}
	return revision, true
}

// Outdates is true if the pod's labels show that it was made from an earlier template of this StatefulSet or DaemonSet.
// For a Deployment's pod, compare the template of its ReplicaSet with SameTemplate.
func (w Workload) Outdates(pod *corev1.Pod) bool {
	differ := func(have, want string) bool { return have != "" && want != "" && have != want }
	switch o := w.Object.(type) {
	case *appsv1.StatefulSet:
		return differ(pod.Labels[appsv1.ControllerRevisionHashLabelKey], o.Status.UpdateRevision)
	case *appsv1.DaemonSet:
		return differ(pod.Labels[daemonSetGenerationLabel], o.Annotations[appsv1.DeprecatedTemplateGeneration])
	}
	return false
}

// FirstOrdinal returns the ordinal of a StatefulSet's first pod.
func (w Workload) FirstOrdinal() int {
	if set, ok := w.Object.(*appsv1.StatefulSet); ok && set.Spec.Ordinals != nil {
		return int(set.Spec.Ordinals.Start)
	}
	return 0
}

// BelowPartition is true of a StatefulSet's pod that is meant to stay on the old template, and would be made from that again.
func (w Workload) BelowPartition(pod *corev1.Pod) bool {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, w.Ref.Name+"-"))
	partition := int(w.Rollout().Partition)
	return err == nil && partition > 0 && ordinal-w.FirstOrdinal() < partition
}

// Bounds returns how many pods a rolling update may add beyond the desired number, and how many of that number may be unavailable.
// A Deployment that is recreated adds none, and may lose all.
func (w Workload) Bounds() (surge, unavailable int) {
	desired := int(w.Desired)
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		update := o.Spec.Strategy.RollingUpdate
		if update == nil {
			return 0, desired
		}
		// The API server refuses the values that would make any of these fail.
		extra, missing, _ := deploymentutil.ResolveFenceposts(update.MaxSurge, update.MaxUnavailable, w.Desired)
		return int(extra), min(int(missing), desired)
	case *appsv1.StatefulSet:
		if update := o.Spec.UpdateStrategy.RollingUpdate; update != nil {
			unavailable, _ = intstr.GetScaledValueFromIntOrPercent(orZero(update.MaxUnavailable), desired, false)
		}
		return 0, max(unavailable, 1)
	case *appsv1.DaemonSet:
		surge, _ = daemonutil.SurgeCount(o, desired)
		unavailable, _ = daemonutil.UnavailableCount(o, desired)
		if surge == 0 {
			unavailable = max(unavailable, 1)
		}
		return surge, unavailable
	}
	return 0, desired
}

func orZero(value *intstr.IntOrString) *intstr.IntOrString {
	return intstr.ValueOrDefault(value, intstr.FromInt32(0))
}
