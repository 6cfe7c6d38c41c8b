package disruption

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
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
	Diagnose: diagnoseEnded,
}

// A failure or an eviction is a pattern once it has happened minRepeats times within repeatWindow.
const (
	minRepeats   = 3
	repeatWindow = time.Hour
)

func diagnoseEnded(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if pod.Status.Phase == corev1.PodSucceeded && pod.Status.Reason != "Evicted" {
		return rule.NotStuck()
	}
	lineage := p.Lineage(pod)
	owner, ownerKnown := nearestOwnerWithStatus(p, lineage)
	job, _ := owner.Object.(*batchv1.Job)
	failures := recentFailures(p, pod)

	var harmless bool
	switch {
	case p.Named(pod):
	case !ownerKnown:
		ownedByJob := len(lineage) > 1 && lineage[1].Ref.Kind == "Job"
		harmless = ownedByJob && laterAttemptWorks(p, pod)
	case job != nil:
		harmless = isHarmlessAttempt(p, job, owner.Idle, pod)
	default:
		replaced := failures < minRepeats && owner.Ready >= owner.Desired
		harmless = owner.Idle || replaced
	}
	if harmless {
		return rule.NotStuck()
	}

	v := explainEnding(p, pod)
	saysNoMoreThanJob := slices.Contains([]cause.Code{cause.CrashLoop, cause.Unexplained, cause.JobFailed}, v.Cause)
	switch {
	case job != nil && hasFailed(job) && saysNoMoreThanJob:
		return explainJobFailure(p, job, v)
	case failures >= minRepeats:
		v.AddDetail("%s of %s have failed in the last hour", phrase.Count(failures, "pod"), p.WorkloadRef(pod))
		addKubeletLoop(p, v, pod)
	case job == nil:
		v.LastResort = !p.Named(pod)
		ownerIsShort := ownerKnown && owner.Ready < owner.Desired
		// If even the pod's own status is only inferred, it takes a ready sibling to show that the workload still runs.
		mayStillRun := p.Observed(pod, snapshot.Status) || slices.ContainsFunc(p.Siblings(pod), kube.PodReady)
		if !ownerIsShort && mayStillRun {
			v.Severity = finding.Warning
		}
	}
	return v
}

// nearestOwnerWithStatus returns the nearest workload above a pod whose state is known.
func nearestOwnerWithStatus(p *rule.Pass, lineage snapshot.Lineage) (kube.Workload, bool) {
	for _, owner := range lineage[1:] {
		w, ok := kube.WorkloadOf(owner.Object)
		if !ok || w.Ref.Kind == "CronJob" {
			continue
		}
		job, isJob := w.Object.(*batchv1.Job)
		finishedJob := isJob && kube.JobOutcome(job).Type != ""
		if finishedJob || p.Shows(w.Object, snapshot.Status) {
			return w, true
		}
	}
	return kube.Workload{}, false
}

// endedAt returns when a finished pod ended, or the latest time before that which its status shows.
func endedAt(pod *corev1.Pod) time.Time {
	ended := kube.Newest(pod.CreationTimestamp.Time, kube.PodCondition(pod, corev1.DisruptionTarget).LastTransitionTime.Time)
	for _, c := range kube.Containers(pod) {
		if exit := c.Terminated(); exit != nil {
			ended = kube.Newest(ended, exit.FinishedAt.Time)
		}
	}
	return ended
}

func failedRecently(p *rule.Pass, pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && p.Within(repeatWindow, endedAt(pod))
}

// recentFailures counts the pods of the same controller that have failed recently.
func recentFailures(p *rule.Pass, pod *corev1.Pod) int {
	type memoKey struct{ firstSibling *corev1.Pod }
	siblings := p.Siblings(pod)
	return rule.Memo(p, memoKey{siblings[0]}, func() int {
		return len(filter(siblings, func(sibling *corev1.Pod) bool { return failedRecently(p, sibling) }))
	})
}

// endingOf returns the reason and the message with which the pod was ended.
func endingOf(p *rule.Pass, pod *corev1.Pod) (reason, text string) {
	reason, text = pod.Status.Reason, pod.Status.Message
	if e, found := p.Events(pod).Latest(reason); found && text == "" {
		text = e.Message
	}
	if target := kube.PodCondition(pod, corev1.DisruptionTarget); reason == "" && target.Reason == "DeletionByPodGC" {
		return "NodeLost", target.Message
	}
	return reason, text
}

func explainEnding(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if v := diagnosePreemption(p, pod); v != nil {
		return v
	}
	reason, text := endingOf(p, pod)
	fact := message.Ending(reason, text)
	if fact.Cause == "" {
		if v := container.Ended(p, pod); v != nil {
			return v
		}
		fact.Cause = cause.Unexplained
	}

	v := p.Verdict(fact.Cause, endedAt(pod))
	onlyCreationKnown := v.Since.Equal(pod.CreationTimestamp.Time)
	if onlyCreationKnown && fact.Cause != cause.KubeletRejected && !p.Within(repeatWindow, v.Since) {
		// It may have run for most of its age.
		v.Since = time.Time{}
	}
	v.Cite(pod, "%s: %s", phrase.Or(reason, string(pod.Status.Phase)), phrase.Or(phrase.Quote(text), "no message"))
	switch fact.Cause {
	case cause.NodePressureEviction:
		v.SetSummary("the kubelet on %s evicted it: %s", nodeNameOf(pod), phrase.Or(fact.Means, "the input does not say why"))
		if fact.Sign != message.PodsOwn {
			v.SetSharedCulprit(kube.NodeRef(pod.Spec.NodeName))
		}
	case cause.KubeletRejected:
		v.SetSummary("the kubelet on %s rejected it (%s): %s", nodeNameOf(pod), reason, phrase.Or(fact.Means, phrase.Quote(text)))
		if pod.Spec.NodeName != "" {
			v.Culprit = kube.NodeRef(pod.Spec.NodeName)
		}
	case cause.Unexplained:
		v.MarkVague(finding.Possible)
		v.SetSummary("it has failed, and the input does not say why")
	default:
		v.SetSummary("it was stopped on %s because %s", nodeNameOf(pod), fact.Means)
	}
	if text == "" {
		v.Vague = v.Vague || fact.Means == ""
		v.ToConfirm(p.Kubectl.On("describe", snapshot.RefOf(pod)))
	} else if fact.Means != "" {
		v.AddDetail("the kubelet says: %s", phrase.Quote(text))
	}
	switch {
	case fact.NoEdit:
		v.AddFix(finding.Restarts, "on %s, %s", nodeNameOf(pod), fact.Remedy)
	case fact.Remedy != "":
		v.AddFix(finding.Restarts, "for %s, %s", p.WorkloadRef(pod), fact.Remedy)
	}
	adviseOnEndedPod(p, v, pod)
	return v
}

func adviseOnEndedPod(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod) {
	if p.WorkloadRef(pod).Kind == "Pod" {
		v.AddFix(finding.Restarts, "save the spec of %s, delete the pod and create it again. "+
			"A failed pod never restarts, and no controller recreates this one", pod.Name)
		return
	}
	v.AddFix(finding.Safe, "read the status of %s. The pod uses no resources, and its controller creates a replacement if one is needed", pod.Name).
		WithCommands(p.Kubectl.On("describe", snapshot.RefOf(pod)))
	v.AddFix(finding.Destructive, "delete %s after you have read it. Its status and logs are deleted with it", pod.Name).
		WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod)))
}

// addKubeletLoop adds the cycle to the verdict if one kubelet keeps evicting or rejecting the workload's pods.
func addKubeletLoop(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod) {
	node := pod.Spec.NodeName
	action := map[cause.Code]string{cause.NodePressureEviction: "evicts the pod", cause.KubeletRejected: "rejects the pod"}[v.Cause]
	if node == "" || action == "" {
		return
	}
	victims := filter(p.Siblings(pod), func(other *corev1.Pod) bool { return other.Spec.NodeName == node && failedRecently(p, other) })
	if len(victims) < minRepeats {
		return
	}
	type memoKey struct{ firstVictim *corev1.Pod }
	v.Loop = rule.Memo(p, memoKey{victims[0]}, func() *finding.Loop {
		slices.SortStableFunc(victims, func(a, b *corev1.Pod) int { return endedAt(a).Compare(endedAt(b)) })
		return &finding.Loop{
			Count:         len(victims),
			PeriodSeconds: int(medianInterval(victims, endedAt).Seconds()),
			Steps: []finding.LoopStep{
				{Actor: "the kubelet on " + node, Does: action, Break: true},
				{Actor: "its controller", Does: fmt.Sprintf("creates a new pod, which goes to %s again: %s", node, whySameKubelet(p, v, pod))},
			},
		}
	})
}

func whySameKubelet(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod) string {
	toleratesPressure := func(t corev1.Toleration) bool { return t.Key == "" || message.Pressure(t.Key) }
	switch {
	case templateSetsNodeName(p, pod):
		return "its template sets nodeName"
	case p.WorkloadRef(pod).Kind == "DaemonSet":
		return "a DaemonSet tolerates pressure taints"
	case v.Cause == cause.KubeletRejected:
		return "the scheduler does not run the kubelet's check"
	case !v.Shared:
		return "it exceeds its own limit"
	case slices.ContainsFunc(pod.Spec.Tolerations, toleratesPressure):
		return "it tolerates the pressure taint"
	}
	return "the node's pressure taint is removed between evictions"
}
