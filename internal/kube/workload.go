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
		w = replicated(&o.Spec.Template, o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas)
		w.Idle = w.Idle || o.Spec.Paused
	case *appsv1.ReplicaSet:
		w = replicated(&o.Spec.Template, o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas)
	case *corev1.ReplicationController:
		w = replicated(o.Spec.Template, o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas)
	case *appsv1.StatefulSet:
		w = replicated(&o.Spec.Template, o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas)
	case *appsv1.DaemonSet:
		w = counted(&o.Spec.Template, o.Status.DesiredNumberScheduled, o.Status.CurrentNumberScheduled, o.Status.NumberReady)
	case *batchv1.Job:
		w = counted(&o.Spec.Template, podsWanted(o), o.Status.Active, ptr.Deref(o.Status.Ready, 0))
		w.Idle = w.Idle || ptr.Deref(o.Spec.Suspend, false) || JobOutcome(o).Type != ""
	case *batchv1.CronJob:
		w = Workload{Template: &o.Spec.JobTemplate.Spec.Template, Idle: ptr.Deref(o.Spec.Suspend, false)}
	default:
		return Workload{}, false
	}
	if w.Template == nil {
		w.Template = &corev1.PodTemplateSpec{}
	}
	w.Object = object
	w.Ref = finding.Ref{Kind: reflect.TypeOf(object).Elem().Name(), Namespace: object.GetNamespace(), Name: object.GetName()}
	w.Idle = w.Idle || object.GetDeletionTimestamp() != nil
	return w, true
}

func replicated(template *corev1.PodTemplateSpec, replicas *int32, existing, ready int32) Workload {
	return counted(template, ptr.Deref(replicas, 1), existing, ready)
}

func counted(template *corev1.PodTemplateSpec, desired, existing, ready int32) Workload {
	return Workload{Template: template, Desired: desired, Existing: existing, Ready: ready, Idle: desired == 0}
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
			outcome = c
			outcome.Type = batchv1.JobFailed
		case batchv1.JobComplete, batchv1.JobSuccessCriteriaMet:
			outcome = c
			outcome.Type = batchv1.JobComplete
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

// OwnPVCs returns the PVCs that a StatefulSet makes for the pod with that ordinal.
func OwnPVCs(set *appsv1.StatefulSet, ordinal string) (pvcs []*corev1.PersistentVolumeClaim) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		pvc := template.DeepCopy()
		pvc.Namespace = set.Namespace
		pvc.Name = template.Name + "-" + set.Name + "-" + ordinal
		pvcs = append(pvcs, pvc)
	}
	return pvcs
}

// PodFor returns the name of the pod for which a StatefulSet makes the PVC. It is false if that is not one of its PVCs.
func PodFor(set *appsv1.StatefulSet, pvc string) (string, bool) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		ordinal, hasPrefix := strings.CutPrefix(pvc, template.Name+"-"+set.Name+"-")
		isNumber := ordinal != "" && strings.Trim(ordinal, "0123456789") == ""
		if hasPrefix && isNumber {
			return set.Name + "-" + ordinal, true
		}
	}
	return "", false
}
