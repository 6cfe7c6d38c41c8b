package disruption

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnosePreemption returns a verdict if a pod of higher priority preempted this one, and nil otherwise.
func diagnosePreemption(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	condition := kube.PodCondition(pod, corev1.DisruptionTarget)
	hasCondition := condition.Reason == corev1.PodReasonPreemptionByScheduler
	if !hasCondition && !p.Named(pod) {
		return nil
	}
	event, hasEvent := p.Events(pod).Latest("Preempted")
	if !hasCondition && !hasEvent {
		return nil
	}

	v := p.Verdict(cause.Preempted, kube.Oldest(condition.LastTransitionTime.Time, event.First))
	if hasEvent {
		v.CiteEvent(event)
	} else {
		v.Cite(pod, "DisruptionTarget: %s", phrase.Quote(condition.Message))
	}
	preemption := message.Preemption(event.Message)
	preemptor := "a pod of higher priority"
	if other := findPreemptor(p.Pods.All(), preemption.Name); other != nil {
		v.Culprit = p.WorkloadRef(other)
		preemptor = v.Culprit.String() + ", which has a higher priority,"
	}
	v.SetSummary("%s preempted it on %s", preemptor, cmp.Or(pod.Spec.NodeName, preemption.Key, "its node"))
	if pod.Spec.Priority != nil {
		v.AddDetail("its own priority is %d", *pod.Spec.Priority)
	}
	v.AddFix(finding.Safe, "add node capacity, so that both pods fit")
	v.AddFix(finding.Restarts, "if it must not be preempted, give %s a priorityClassName with a higher priority", p.WorkloadRef(pod))
	return v
}

func findPreemptor(pods []*corev1.Pod, id string) *corev1.Pod {
	for _, pod := range pods {
		if identifies(id, pod.UID, pod.Namespace, pod.Name) {
			return pod
		}
	}
	return nil
}

// identifies reports whether the id in a Preempted event is that pod's. The scheduler writes a UID, or NAMESPACE/NAME in older releases.
func identifies(id string, uid types.UID, namespace, name string) bool {
	return id != "" && (id == string(uid) || id == namespace+"/"+name)
}

// preemptingWorkload returns the workload that a Preempted event blames, even if only events are left of its pod.
func preemptingWorkload(p *rule.Pass, preempted snapshot.Event) (finding.Ref, bool) {
	id := message.Preemption(preempted.Message).Name
	if pod := findPreemptor(rule.ListOptional(p, &p.Pods, ""), id); pod != nil {
		return p.WorkloadRef(pod), true
	}
	for _, e := range p.AllEvents("") {
		if about := e.Object.InvolvedObject; identifies(id, about.UID, about.Namespace, about.Name) {
			return p.LineageByName(about.Namespace, about.Name).Workload().Ref, true
		}
	}
	return finding.Ref{}, false
}
