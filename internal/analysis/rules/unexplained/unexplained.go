// Package unexplained reports what is plainly stuck when no other rule knows why.
package unexplained

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Pod finds pods that have been unready for long.
var Pod = rule.Rule[*corev1.Pod]{
	Name:     "unexplained pod",
	Reads:    []snapshot.Kind{snapshot.Events},
	Applies:  func(pod *corev1.Pod) bool { return !kube.PodReady(pod) },
	Diagnose: pod,
}

func pod(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if !p.Shows(pod, snapshot.Status) && pod.Status.Phase != corev1.PodPending {
		return nil
	}
	since := kube.Newest(pod.CreationTimestamp.Time, kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time)
	hasRun := false
	for _, c := range kube.Containers(pod) {
		hasRun = hasRun || c.LastExit() != nil || c.Status.State.Running != nil
		if c.Status.State.Terminated != nil {
			since = kube.Newest(since, c.LastExitTime(), p.RebootedAt(pod))
		}
	}
	v := p.Verdict(cause.Unexplained, since)
	v.MarkVague(finding.Possible)
	v.AllowTime(p.Thresholds.Wait, "it is not ready yet")
	// A pod that has run may have been ready for most of its age.
	if v.Due() && hasRun && kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time.IsZero() && since.Equal(pod.CreationTimestamp.Time) {
		since, v.Since = time.Time{}, time.Time{}
	}
	v.SetSummary("it has been %s and not ready%s, and the evidence does not say why", phrase.Or(string(pod.Status.Phase), "there"), p.For(since))
	var ended, running []string
	for _, c := range kube.Containers(pod) {
		switch state := c.Status.State; {
		case state.Waiting != nil:
			v.Cite(pod, "%s is waiting: %s %s", c.Title(), state.Waiting.Reason, phrase.Quote(state.Waiting.Message))
		case state.Terminated != nil && !c.Init && state.Terminated.ExitCode == kube.UnknownExitCode:
			ended = append(ended, c.Name)
		case state.Terminated != nil && !c.Init:
			ended = append(ended, fmt.Sprintf("%s (exit code %d)", c.Name, state.Terminated.ExitCode))
		case state.Running != nil:
			running = append(running, c.Name)
		}
	}
	if len(ended) > 0 && len(running) > 0 {
		if !slices.ContainsFunc(running, message.Helper) && !slices.ContainsFunc(pod.Status.ContainerStatuses, failed) {
			return rule.NotStuck()
		}
		v.SetSummary("container %s has ended, and the pod cannot finish while %s still runs", phrase.List(ended, 3), phrase.List(running, 3))
		v.AddFix(finding.Restarts, "if %s is only a helper, make it an init container with restartPolicy: Always in %s", running[0], p.WorkloadRef(pod))
	}
	for _, c := range pod.Status.Conditions {
		if c.Status == corev1.ConditionFalse && c.Message != "" {
			v.Cite(pod, "%s is False: %s", c.Type, phrase.Quote(c.Message))
		}
	}
	citeLast(p, v, pod)
	return v
}

func failed(c corev1.ContainerStatus) bool {
	return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
}

func citeLast(p *rule.Pass, v *rule.Verdict, object kube.Object) {
	events := p.Events(object)
	for _, e := range events[max(0, len(events)-3):] {
		v.CiteEvent(e)
	}
	if warning, found := events.LatestWhere(func(e snapshot.Event) bool { return e.Warning }); found {
		v.CiteEvent(warning)
		v.AddDetail("its last warning was %s%s", warning.Reason, p.Ago(warning.Last))
	}
	ref := snapshot.RefOf(object)
	if len(v.Evidence) == 0 {
		v.Cite(object, "is not ready")
	}
	v.AddFix(finding.Safe, "read its events and its status").WithCommands(p.Kubectl.On("describe", ref))
	v.ToConfirm(p.Kubectl.On("describe", ref), p.Kubectl.On("get", ref, "-o", "yaml"))
}

// Workload finds workloads that have lacked pods for long.
var Workload = rule.Rule[kube.Workload]{
	Name:  "unexplained workload",
	Reads: []snapshot.Kind{snapshot.Events},
	Applies: func(w kube.Workload) bool {
		if owner := metav1.GetControllerOfNoCopy(w.Object); w.Idle || (owner != nil && owner.Kind == "Deployment") {
			return false
		}
		switch o := w.Object.(type) {
		case *batchv1.Job:
			return w.Existing == 0 && o.Spec.ManagedBy == nil
		case *appsv1.Deployment:
			return w.Ready < w.Desired || o.Status.UpdatedReplicas < w.Desired
		}
		return w.Ready < w.Desired
	},
	Diagnose: workload,
}

func workload(p *rule.Pass, w kube.Workload) *rule.Verdict {
	since := shortSince(p, w)
	if !p.Shows(w.Object, snapshot.Status) {
		return nil
	}
	if since.IsZero() && w.Ref.Kind == "Job" {
		return nil
	} else if since.IsZero() {
		// Nothing tells how long it has been short, so it can only be listed as waiting.
		since = p.Now
	}
	v := p.Verdict(cause.Unexplained, since)
	v.Confidence, v.LastResort = finding.Possible, true
	v.AllowTime(p.Thresholds.Wait, "it has %d of %s ready", w.Ready, phrase.Count(w.Desired, "pod"))
	// A table shows how old a workload is, which is only how long it may have been short.
	if v.Due() && w.Object.GetGeneration() == 0 && since.Equal(w.Object.GetCreationTimestamp().Time) {
		since, v.Since, v.Grace = time.Time{}, time.Time{}, 0
	}
	v.SetSummary("it has had %d of %s ready%s, and the evidence does not say why", w.Ready, phrase.Count(w.Desired, "pod"), p.For(since))
	if w.Ready >= w.Desired {
		v.SetSummary("its rollout has made no progress%s, and the evidence does not say why", p.For(since))
	}
	v.Cite(w.Object, "wants %s; %d exist and %d are ready", phrase.Count(w.Desired, "pod"), w.Existing, w.Ready)
	if w.Existing == 0 && p.Shows(w.Object, snapshot.Spec) && p.SawEventsOf(w.Object) {
		v.AddDetail("no pod exists and nothing was refused, so check that kube-controller-manager runs")
	}
	if !v.Due() {
		return v
	}
	citeLast(p, v, w.Object)
	v.ToConfirm(p.Kubectl.Command(w.Ref.Namespace, "get", "pods,replicasets,events"))
	return v
}

// shortSince returns a time since which the workload has certainly been short, or zero.
func shortSince(p *rule.Pass, w kube.Workload) time.Time {
	if d, ok := w.Object.(*appsv1.Deployment); ok && len(d.Status.Conditions) > 0 && !d.Status.Conditions[0].LastTransitionTime.IsZero() {
		var since time.Time
		for _, c := range d.Status.Conditions {
			if c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionFalse {
				since = kube.Oldest(since, c.LastTransitionTime.Time)
			}
		}
		return since
	}
	if job, ok := w.Object.(*batchv1.Job); ok && (job.Status.Failed+job.Status.Succeeded > 0 || p.Pasted(job)) {
		return time.Time{}
	}
	hasPod := slices.ContainsFunc(p.PodsOf(w.Ref), func(pod *corev1.Pod) bool { return !kube.PodFinished(pod) })
	// A controller makes a first pod within a second, so a workload that is seen with none has most likely been so for long.
	if set, ok := w.Object.(*appsv1.StatefulSet); w.Existing == 0 && !hasPod && (w.Object.GetGeneration() <= 1 || (ok && set.Status.ObservedGeneration == set.Generation && !p.Live)) {
		return w.Object.GetCreationTimestamp().Time
	}
	return time.Time{}
}

// Idle explains a workload that was asked about by name, has nothing wrong with it, and still does not do what was hoped.
var Idle = rule.Rule[kube.Workload]{
	Name:  "idle workload",
	Reads: []snapshot.Kind{snapshot.Nodes},
	Applies: func(w kube.Workload) bool {
		return w.Ref.Kind == "DaemonSet" && w.Desired == 0 || w.Ref.Kind == "CronJob" && !w.Idle
	},
	Diagnose: func(p *rule.Pass, w kube.Workload) *rule.Verdict {
		if !p.Named(w.Object) {
			return nil
		}
		if job, ok := w.Object.(*batchv1.CronJob); ok {
			return skipped(p, job)
		}
		return scheduling.NoNodeWanted(p, w)
	},
}

func skipped(p *rule.Pass, job *batchv1.CronJob) *rule.Verdict {
	if job.Spec.ConcurrencyPolicy != batchv1.ForbidConcurrent || len(job.Status.Active) == 0 || !admission.Overdue(p, job) {
		return nil
	}
	active := finding.Ref{Kind: "Job", Namespace: job.Namespace, Name: job.Status.Active[0].Name}
	v := p.Verdict(cause.Unexplained, kube.TimeOf(job.Status.LastScheduleTime))
	v.Confidence, v.Severity, v.LastResort = finding.Possible, finding.Warning, true
	v.AllowTime(p.Thresholds.Wait, "%s is still running, so the next run is skipped", active)
	v.SetSummary("%s has been running%s, and under concurrencyPolicy Forbid every later run is skipped", active, p.For(v.Since))
	v.Cite(job, "last scheduled%s", p.Ago(v.Since))
	v.AddFix(finding.Safe, "read the log of that run, to see whether it is slow or hangs").WithCommands(p.Kubectl.On("logs", active, "--tail=100"))
	v.AddFix(finding.Destructive, "if that run hangs, delete it, which loses what it has not finished, and set activeDeadlineSeconds in the job template").WithCommands(p.Kubectl.On("delete", active))
	return v
}
