package disruption

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/analysis/rules/container"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Ended finds pods that finished badly, where that still matters.
var Ended = rule.Rule[*corev1.Pod]{
	Name:  "ended pod",
	Reads: slices.Concat(container.Reads, snapshot.WorkloadKinds, []snapshot.Kind{snapshot.Pods, snapshot.Custom}),
	Applies: func(pod *corev1.Pod) bool {
		return kube.PodFinished(pod) || message.Ending(pod.Status.Reason, pod.Status.Message).Cause == cause.KubeletRejected
	},
	Diagnose: ended,
}

const (
	// often is how many pods of one controller must end badly within lately for that to be a pattern.
	often  = 3
	lately = time.Hour
)

func ended(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if pod.Status.Phase == corev1.PodSucceeded && pod.Status.Reason != "Evicted" {
		return rule.NotStuck()
	}
	lineage := p.Lineage(pod)
	var owner kube.Workload
	var known bool
	if len(lineage) > 1 {
		owner, known = standingOwner(p, lineage)
	}
	job, _ := owner.Object.(*batchv1.Job)
	repeats := failedLately(p, pod)
	switch {
	case p.Named(pod):
	case !known:
		if len(lineage) > 1 && lineage[1].Ref.Kind == "Job" && recovered(p, pod) {
			return rule.NotStuck()
		}
	case job != nil:
		outcome := kube.JobOutcome(job).Type
		mayPass := outcome == "" && (owner.Idle || retriesFirstFailure(p, job, pod) || recovered(p, pod))
		if outcome == batchv1.JobComplete || superseded(p, job) || mayPass {
			return rule.NotStuck()
		}
	case owner.Idle, repeats < often && owner.Ready >= owner.Desired:
		return rule.NotStuck()
	}
	v := whyEnded(p, pod)
	if job != nil && kube.JobOutcome(job).Type == batchv1.JobFailed && (v.Cause == cause.CrashLoop || v.Cause == cause.Unexplained || v.Cause == cause.JobFailed) {
		return gaveUp(p, job, v)
	}
	switch {
	case repeats >= often:
		v.AddDetail("%s of %s have ended badly within the last hour", phrase.Count(repeats, "pod"), p.WorkloadRef(pod))
		kubeletLoop(p, v, pod)
	case job == nil:
		v.LastResort = !p.Named(pod)
		if (!known || owner.Ready >= owner.Desired) && (!p.Pasted(pod) || slices.ContainsFunc(p.Siblings(pod), kube.PodReady)) {
			v.Severity = finding.Warning
		}
	}
	return v
}

// retriesFirstFailure is true of a Job that has failed once and goes on. A table of Jobs may not show that one has given up.
func retriesFirstFailure(p *rule.Pass, job *batchv1.Job, pod *corev1.Pod) bool {
	goesOn := p.Shows(job, snapshot.Conditions) || job.Status.Active+job.Status.Succeeded > 0 || p.Within(p.Thresholds.Unscheduled, endedAt(pod))
	return job.Status.Failed < 2 && goesOn
}

// standingOwner returns the nearest workload above a pod whose state is known.
func standingOwner(p *rule.Pass, lineage snapshot.Lineage) (kube.Workload, bool) {
	for _, owner := range lineage[1:] {
		if w, ok := kube.WorkloadOf(owner.Object); ok && w.Ref.Kind != "CronJob" {
			job, isJob := w.Object.(*batchv1.Job)
			if p.Shows(w.Object, snapshot.Status) || (isJob && kube.JobOutcome(job).Type != "") {
				return w, true
			}
		}
	}
	return kube.Workload{}, false
}

// endedAt is when a finished pod ended, as nearly as it tells.
func endedAt(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time, kube.PodCondition(pod, corev1.DisruptionTarget).LastTransitionTime.Time}
	for _, c := range kube.Containers(pod) {
		if exit := c.Status.State.Terminated; exit != nil {
			times = append(times, exit.FinishedAt.Time)
		}
	}
	return kube.Newest(times...)
}

func failedLately(p *rule.Pass, pod *corev1.Pod) int {
	type family struct{ first *corev1.Pod }
	siblings := p.Siblings(pod)
	return rule.Memo(p, family{siblings[0]}, func() (n int) {
		for _, sibling := range siblings {
			if sibling.Status.Phase == corev1.PodFailed && p.Within(lately, endedAt(sibling)) {
				n++
			}
		}
		return n
	})
}

// recovered is true if a later attempt of the pod's Job has succeeded, or has been running for longer than attempts take to fail.
func recovered(p *rule.Pass, pod *corev1.Pod) bool {
	return slices.ContainsFunc(p.Siblings(pod), func(later *corev1.Pod) bool {
		steady := kube.PodReady(later) && !p.Within(p.Thresholds.Restart, later.CreationTimestamp.Time)
		return later.CreationTimestamp.After(pod.CreationTimestamp.Time) && (later.Status.Phase == corev1.PodSucceeded || steady)
	})
}

func whyEnded(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if v := preemption(p, pod); v != nil {
		return v
	}
	reason, text := pod.Status.Reason, pod.Status.Message
	if e, found := p.Events(pod).Latest(reason); found && text == "" {
		text = e.Message
	}
	if disruption := kube.PodCondition(pod, corev1.DisruptionTarget); reason == "" && disruption.Reason == "DeletionByPodGC" {
		reason, text = "NodeLost", disruption.Message
	}
	fact := message.Ending(reason, text)
	if fact.Cause == "" {
		if v := container.Ended(p, pod); v != nil {
			return v
		}
		fact.Cause = cause.Unexplained
	}
	v := p.Verdict(fact.Cause, endedAt(pod))
	if v.Since.Equal(pod.CreationTimestamp.Time) && fact.Cause != cause.KubeletRejected && !p.Within(lately, v.Since) {
		// It may have run for most of its age.
		v.Since = time.Time{}
	}
	v.Cite(pod, "%s: %s", phrase.Or(reason, string(pod.Status.Phase)), phrase.Or(phrase.Quote(text), "no message"))
	node, author := phrase.Or(pod.Spec.NodeName, "its node"), p.WorkloadRef(pod)
	switch fact.Cause {
	case cause.NodePressureEviction:
		v.SetSummary("the kubelet on %s evicted it: %s", node, phrase.Or(fact.Means, "the evidence does not say for what"))
		if fact.Sign != message.PodsOwn {
			v.SetSharedCulprit(kube.NodeRef(pod.Spec.NodeName))
		}
	case cause.KubeletRejected:
		v.SetSummary("the kubelet on %s refused it (%s): %s", node, reason, phrase.Or(fact.Means, phrase.Quote(text)))
		v.Culprit = kube.NodeRef(pod.Spec.NodeName)
	case cause.Unexplained:
		v.MarkVague(finding.Possible)
		v.SetSummary("it has failed, and the evidence does not say why")
	default:
		v.SetSummary("it was ended on %s because %s", node, fact.Means)
	}
	if text == "" {
		v.Vague = v.Vague || fact.Means == ""
		v.ToConfirm(p.Kubectl.On("describe", snapshot.RefOf(pod)))
	} else if fact.Means != "" {
		v.AddDetail("the kubelet says: %s", phrase.Quote(text))
	}
	if pod.Spec.NodeName == "" {
		v.Culprit = finding.Ref{}
	}
	if fact.Remedy != "" {
		v.AddFix(finding.Restarts, "for %s, %s", author, fact.Remedy)
	}
	if author.Kind == "Pod" {
		v.AddFix(finding.Restarts, "a pod that has ended never runs again, and nothing recreates this one: save the spec of %s, then delete it and create it anew", pod.Name)
	} else {
		v.AddFix(finding.Safe, "read what %s recorded; it holds no resources, and its controller makes another if one is due", pod.Name).WithCommands(p.Kubectl.On("describe", snapshot.RefOf(pod)))
		v.AddFix(finding.Destructive, "delete %s once you have read it; its status and logs go with it", pod.Name).WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod)))
	}
	return v
}

// preemption returns a verdict if a pod of higher priority displaced this one.
func preemption(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	condition := kube.PodCondition(pod, corev1.DisruptionTarget)
	marked := condition.Reason == corev1.PodReasonPreemptionByScheduler
	if !marked && !p.Named(pod) {
		return nil
	}
	e, told := p.Events(pod).Latest("Preempted")
	if !marked && !told {
		return nil
	}
	v := p.Verdict(cause.Preempted, kube.Oldest(condition.LastTransitionTime.Time, e.First))
	by := "a pod of higher priority"
	if told {
		v.CiteEvent(e)
		name := message.Preemption(e.Message).Name
		if i := slices.IndexFunc(p.Pods.All(), func(other *corev1.Pod) bool {
			return name != "" && (string(other.UID) == name || other.Namespace+"/"+other.Name == name)
		}); i >= 0 {
			v.Culprit = p.WorkloadRef(p.Pods.All()[i])
			by = v.Culprit.String() + ", which has a higher priority,"
		}
	} else {
		v.Cite(pod, "DisruptionTarget: %s", phrase.Quote(condition.Message))
	}
	v.SetSummary("%s displaced it from %s", by, phrase.Or(pod.Spec.NodeName, phrase.Or(message.Preemption(e.Message).Key, "its node")))
	if pod.Spec.Priority != nil {
		v.AddDetail("its own priority is %d", *pod.Spec.Priority)
	}
	v.AddFix(finding.Safe, "add room, so that both fit")
	v.AddFix(finding.Restarts, "give %s a higher priorityClassName if it must not be displaced", p.WorkloadRef(pod))
	return v
}

// GaveUp finds Jobs that have failed for good.
var GaveUp = rule.Rule[kube.Workload]{
	Name:  "failed job",
	Reads: slices.Concat(admission.Reads, []snapshot.Kind{snapshot.Jobs, snapshot.CronJobs}),
	Applies: func(w kube.Workload) bool {
		job, ok := w.Object.(*batchv1.Job)
		return ok && kube.JobOutcome(job).Type == batchv1.JobFailed && job.DeletionTimestamp == nil
	},
	Diagnose: func(p *rule.Pass, w kube.Workload) *rule.Verdict {
		job := w.Object.(*batchv1.Job)
		if superseded(p, job) && !p.Named(job) {
			return rule.NotStuck()
		}
		if v := admission.Outlasted(p, w); v != nil {
			return v
		}
		v := gaveUp(p, job, nil)
		v.LastResort = true
		return v
	},
}

// superseded is true of a CronJob's run that a later one has made good, or whose CronJob is suspended.
func superseded(p *rule.Pass, job *batchv1.Job) bool {
	owner := metav1.GetControllerOfNoCopy(job)
	if owner == nil || owner.Kind != "CronJob" {
		return false
	}
	if cron := rule.GetOptional(p, &p.CronJobs, job.Namespace, owner.Name); cron != nil {
		if w, _ := kube.WorkloadOf(cron); w.Idle || kube.TimeOf(cron.Status.LastSuccessfulTime).After(job.CreationTimestamp.Time) {
			return true
		}
	}
	return slices.ContainsFunc(rule.ListOptional(p, &p.Jobs, job.Namespace), func(later *batchv1.Job) bool {
		theirs := metav1.GetControllerOfNoCopy(later)
		return theirs != nil && theirs.Name == owner.Name && later.CreationTimestamp.After(job.CreationTimestamp.Time) && kube.JobOutcome(later).Type == batchv1.JobComplete
	})
}

// gaveUp words a Job's failure, with what is known of an attempt if that is not nil.
func gaveUp(p *rule.Pass, job *batchv1.Job, attempt *rule.Verdict) *rule.Verdict {
	outcome := kube.JobOutcome(job)
	v := p.Verdict(cause.JobFailed, outcome.LastTransitionTime.Time)
	v.Cite(job, "Failed: %s: %s", outcome.Reason, phrase.Quote(outcome.Message))
	remedy := "mend what makes its pods fail"
	switch outcome.Reason {
	case batchv1.JobReasonDeadlineExceeded:
		deadline := "its deadline"
		if seconds := job.Spec.ActiveDeadlineSeconds; seconds != nil {
			deadline += " of " + phrase.Duration(time.Duration(*seconds)*time.Second)
		}
		v.SetSummary("Job %s ran past %s and was stopped", job.Name, deadline)
		v.AddDetail("the deadline also runs while its pods wait for a node or an image")
		remedy = "raise activeDeadlineSeconds, or find why it takes so long"
	case batchv1.JobReasonBackoffLimitExceeded:
		v.SetSummary("Job %s reached its backoff limit and gave up", job.Name)
		if job.Status.Failed > 0 {
			v.SetSummary("Job %s gave up after %s", job.Name, phrase.Count(job.Status.Failed, "failed attempt"))
		}
	default:
		v.SetSummary("Job %s has failed: %s", job.Name, phrase.Or(phrase.Quote(outcome.Message), phrase.Or(outcome.Reason, "the evidence does not say why")))
	}
	if attempt != nil && attempt.Cause == cause.CrashLoop {
		v.Detail = slices.Concat(v.Detail, []string{attempt.Summary}, attempt.Detail)
		v.Evidence, v.Next = append(v.Evidence, attempt.Evidence...), attempt.Next
	} else {
		v.ToConfirm(p.Kubectl.On("describe", snapshot.RefOf(job)))
	}
	v.AddFix(finding.Restarts, "%s in %s, then run it again; a failed Job never restarts", remedy, p.WorkloadRef(job))
	return v
}
