package paste

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func (d *description) workload(s *parsedObject) {
	s.showIf(d.top.has("Replicas", "Desired Number of Nodes Scheduled", "Pods Statuses", "Schedule"), snapshot.Status)
	replicas := counts(d.top.get("Replicas"))
	pods := counts(d.top.get("Pods Status") + d.top.get("Pods Statuses"))
	var desired *int32
	if d.top.has("Replicas") {
		desired = new(replicas["desired"])
	}
	switch o := s.object.(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas = desired
		d.deployment(o, replicas)
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = desired
		o.Status = appsv1.ReplicaSetStatus{Replicas: replicas["current"], ReadyReplicas: pods["Running"]}
		s.readyGuessed = true
	case *corev1.ReplicationController:
		o.Spec.Replicas = desired
		o.Status = corev1.ReplicationControllerStatus{Replicas: replicas["current"], ReadyReplicas: pods["Running"]}
		s.readyGuessed = true
	case *appsv1.StatefulSet:
		o.Spec.Replicas = desired
		o.Spec.PodManagementPolicy = appsv1.PodManagementPolicyType(d.top.get("Pod Management Policy"))
		o.Status = appsv1.StatefulSetStatus{Replicas: replicas["total"], ReadyReplicas: pods["Running"]}
		s.readyGuessed = true
	case *appsv1.DaemonSet:
		o.Status = appsv1.DaemonSetStatus{
			DesiredNumberScheduled: number(d.top.get("Desired Number of Nodes Scheduled")),
			CurrentNumberScheduled: number(d.top.get("Current Number of Nodes Scheduled")),
			UpdatedNumberScheduled: number(d.top.get("Number of Nodes Scheduled with Up-to-date Pods")),
			NumberReady:            number(d.top.get("Number of Nodes Scheduled with Available Pods")),
		}
	case *batchv1.Job:
		d.job(o, pods)
	case *batchv1.CronJob:
		d.cronJob(o)
	}
}

func (d *description) cronJob(o *batchv1.CronJob) {
	o.Spec.Schedule = d.top.get("Schedule")
	o.Spec.ConcurrencyPolicy = batchv1.ConcurrencyPolicy(d.top.get("Concurrency Policy"))
	o.Spec.Suspend = new(d.top.get("Suspend") == "True")
	o.Status.LastScheduleTime = optional(date(d.top.get("Last Schedule Time")))
	for name := range strings.FieldsSeq(strings.ReplaceAll(d.top.get("Active Jobs"), ",", " ")) {
		o.Status.Active = append(o.Status.Active, corev1.ObjectReference{Name: name})
	}
}

func (d *description) deployment(o *appsv1.Deployment, replicas map[string]int32) {
	o.Status = appsv1.DeploymentStatus{Replicas: replicas["total"], UpdatedReplicas: replicas["updated"], ReadyReplicas: replicas["available"]}
	o.Spec.Strategy.Type = appsv1.DeploymentStrategyType(d.top.get("StrategyType"))
	if m := rollingUpdate().FindStringSubmatch(d.top.get("RollingUpdateStrategy")); m != nil {
		o.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxUnavailable: new(intstr.Parse(m[1])), MaxSurge: new(intstr.Parse(m[2])),
		}
	}
	conditions, _ := d.conditions("Conditions")
	for _, c := range conditions {
		o.Status.Conditions = append(o.Status.Conditions, appsv1.DeploymentCondition{
			Type: appsv1.DeploymentConditionType(c.Type), Status: corev1.ConditionStatus(c.Status), Reason: c.Reason,
		})
		o.Spec.Paused = o.Spec.Paused || c.Reason == "DeploymentPaused"
	}
}

func (d *description) job(o *batchv1.Job, pods map[string]int32) {
	started := date(d.top.get("Start Time"))
	o.CreationTimestamp = started
	o.Status = batchv1.JobStatus{
		Active: pods["Active"] + pods["Running"], Succeeded: pods["Succeeded"], Failed: pods["Failed"], StartTime: optional(started),
	}
	o.Spec.Suspend = new(d.top.get("Suspend") == "true")
	o.Spec.Completions = optionalNumber(d.top.get("Completions"))
	o.Spec.Parallelism = optionalNumber(d.top.get("Parallelism"))
	if text := d.top.get("Active Deadline Seconds"); text != "" {
		o.Spec.ActiveDeadlineSeconds = new(int64(number(strings.TrimSuffix(text, "s"))))
	}
	// describe does not print conditions, but these two follow from what it does print.
	switch limit := d.top.get("Backoff Limit"); {
	case d.top.has("Completed At"):
		endJob(o, batchv1.JobComplete, "", date(d.top.get("Completed At")))
	case limit != "" && o.Status.Failed > number(limit):
		endJob(o, batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded, metav1.Time{})
	}
}
