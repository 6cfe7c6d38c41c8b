package kube

import (
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Workload is what the built-in kinds with a pod template have in common.
type Workload struct {
	Object   Object
	Ref      finding.Ref
	Template *corev1.PodTemplateSpec
	// Desired, Existing and Ready count pods, as the controller last reported them.
	Desired, Existing, Ready int32
	// Idle is true if it is meant to make no pods now: finished, suspended, paused, scaled to zero or deleted.
	Idle bool
}

// WorkloadOf views an object as a workload, if it is one.
func WorkloadOf(object Object) (Workload, bool) {
	var w Workload
	switch o := object.(type) {
	case *appsv1.Deployment:
		w = Workload{Template: &o.Spec.Template, Desired: ptr.Deref(o.Spec.Replicas, 1), Existing: o.Status.Replicas, Ready: o.Status.ReadyReplicas, Idle: o.Spec.Paused}
	case *appsv1.ReplicaSet:
		w = Workload{Template: &o.Spec.Template, Desired: ptr.Deref(o.Spec.Replicas, 1), Existing: o.Status.Replicas, Ready: o.Status.ReadyReplicas}
	case *corev1.ReplicationController:
		w = Workload{Template: o.Spec.Template, Desired: ptr.Deref(o.Spec.Replicas, 1), Existing: o.Status.Replicas, Ready: o.Status.ReadyReplicas}
	case *appsv1.StatefulSet:
		w = Workload{Template: &o.Spec.Template, Desired: ptr.Deref(o.Spec.Replicas, 1), Existing: o.Status.Replicas, Ready: o.Status.ReadyReplicas}
	case *appsv1.DaemonSet:
		w = Workload{Template: &o.Spec.Template, Desired: o.Status.DesiredNumberScheduled, Existing: o.Status.CurrentNumberScheduled, Ready: o.Status.NumberReady}
	case *batchv1.Job:
		w = Workload{Template: &o.Spec.Template, Desired: podsWanted(o), Existing: o.Status.Active, Ready: ptr.Deref(o.Status.Ready, 0)}
		w.Idle = ptr.Deref(o.Spec.Suspend, false) || JobOutcome(o).Type != ""
	case *batchv1.CronJob:
		w = Workload{Template: &o.Spec.JobTemplate.Spec.Template, Idle: ptr.Deref(o.Spec.Suspend, false)}
	default:
		return Workload{}, false
	}
	if w.Template == nil {
		w.Template = &corev1.PodTemplateSpec{}
	}
	w.Object, w.Ref = object, finding.Ref{Kind: reflect.TypeOf(object).Elem().Name(), Namespace: object.GetNamespace(), Name: object.GetName()}
	w.Idle = w.Idle || object.GetDeletionTimestamp() != nil || (w.Desired == 0 && w.Ref.Kind != "CronJob")
	return w, true
}

func podsWanted(job *batchv1.Job) int32 {
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	switch {
	case job.Spec.Completions != nil:
		return max(0, min(parallelism, *job.Spec.Completions-job.Status.Succeeded))
	case job.Status.Succeeded > 0:
		return job.Status.Active
	}
	return parallelism
}

// JobOutcome returns the condition that ended a Job, or an empty one.
func JobOutcome(job *batchv1.Job) (outcome batchv1.JobCondition) {
	for _, c := range job.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		switch c.Type {
		case batchv1.JobFailed, batchv1.JobFailureTarget:
			outcome, outcome.Type = c, batchv1.JobFailed
		case batchv1.JobComplete, batchv1.JobSuccessCriteriaMet:
			outcome, outcome.Type = c, batchv1.JobComplete
		}
	}
	return outcome
}

// Scale sets the replicas of a workload that has that field.
func Scale(object Object, replicas int32) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas = &replicas
	case *appsv1.StatefulSet:
		o.Spec.Replicas = &replicas
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = &replicas
	}
}

// OwnPVCs returns the claims that a StatefulSet makes for the pod with that ordinal.
func OwnPVCs(set *appsv1.StatefulSet, ordinal string) (claims []*corev1.PersistentVolumeClaim) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name = set.Namespace, template.Name+"-"+set.Name+"-"+ordinal
		claims = append(claims, claim)
	}
	return claims
}

// PodFor returns the name of the pod for which a StatefulSet makes the claim. It is false if that is not one of its claims.
func PodFor(set *appsv1.StatefulSet, claim string) (string, bool) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		if ordinal, own := strings.CutPrefix(claim, template.Name+"-"+set.Name+"-"); own && ordinal != "" && strings.Trim(ordinal, "0123456789") == "" {
			return set.Name + "-" + ordinal, true
		}
	}
	return "", false
}
