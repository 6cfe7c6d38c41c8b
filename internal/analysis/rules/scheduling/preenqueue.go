package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// notEnqueued covers a pod that one of the scheduler's PreEnqueue plugins holds back. The scheduler
// never tries such a pod, so it gets neither an event nor a PodScheduled condition.
func (q *inquiry) notEnqueued() *rule.Verdict {
	if q.word.text != "" {
		return nil
	}
	// The event tells even where the pod's claims do not show, as in kubectl describe.
	if v := q.start(cause.DeviceUnavailable); len(q.pod.Spec.ResourceClaims) == 0 && q.failedDeviceClaim(v) {
		return q.awaitingDeviceClaim(v)
	}
	if !q.Shows(q.pod, snapshot.Status|snapshot.Conditions) {
		return nil
	}
	for _, use := range q.pod.Spec.ResourceClaims {
		if v := q.start(cause.DeviceUnavailable); q.lacksDeviceClaim(v, use) || q.unmadeDeviceClaim(v, use) {
			return q.awaitingDeviceClaim(v)
		}
	}
	if name := q.pod.Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		return nil
	}
	for _, use := range q.pod.Spec.ResourceClaims {
		if v := q.start(cause.DeviceUnavailable); q.unseenDeviceClaim(v, use) {
			return q.awaitingDeviceClaim(v)
		}
	}
	return q.awaitingGroup()
}

func (q *inquiry) awaitingDeviceClaim(v *rule.Verdict) *rule.Verdict {
	v.AllowTime(q.Thresholds.Unscheduled, "it waits for a ResourceClaim")
	v.Cite(q.pod, "Pending%s with no word from a scheduler", q.For(v.Since))
	v.AddDetail("the scheduler does not try a pod until all its ResourceClaims exist, and does not report that")
	return v
}

// unmadeDeviceClaim is true, and words the verdict, if kube-controller-manager has not made the claim from its template.
func (q *inquiry) unmadeDeviceClaim(v *rule.Verdict, use corev1.PodResourceClaim) bool {
	template := ptr.Deref(use.ResourceClaimTemplateName, "")
	if _, made := q.deviceClaimName(use); made || template == "" {
		return false
	}
	if q.failedDeviceClaim(v) {
		return true
	}
	v.SetSummary("no ResourceClaim has been made for it from ResourceClaimTemplate %q", template)
	v.LimitConfidence(finding.Likely)
	v.AddFix(finding.Safe, "check that the template exists, and that kube-controller-manager runs").WithCommands(q.Kubectl.Command(q.pod.Namespace, "get", "resourceclaimtemplates"))
	return true
}

// failedDeviceClaim is true, and words the verdict, if kube-controller-manager has said why it makes no claim.
func (q *inquiry) failedDeviceClaim(v *rule.Verdict) bool {
	e, found := q.events.Latest("FailedResourceClaimCreation")
	if !found {
		return false
	}
	v.CiteEvent(e)
	v.SetSummary("kube-controller-manager cannot make its ResourceClaim: %s", phrase.Quote(e.Message))
	v.AddFix(finding.Safe, "change what that error names; the controller then tries again").WithCommands(q.Kubectl.Command(q.pod.Namespace, "get", "resourceclaimtemplates,resourcequotas"))
	return true
}

// unseenDeviceClaim is true, and words the verdict, if the evidence does not tell whether a claim that the pod names exists.
func (q *inquiry) unseenDeviceClaim(v *rule.Verdict, use corev1.PodResourceClaim) bool {
	name := ptr.Deref(use.ResourceClaimName, "")
	if name == "" || q.ResourceClaims.Get(q.pod.Namespace, name) != nil {
		return false
	}
	v.MarkVague(finding.Possible)
	v.SetSummary("it probably waits for ResourceClaim %q, which is not in the evidence", name)
	v.ToConfirm(q.Kubectl.Command(q.pod.Namespace, "get", string(snapshot.ResourceClaims)))
	v.AddFix(finding.Safe, "check that ResourceClaim %q exists; if it does, check kube-scheduler", name)
	return true
}

// awaitingGroup covers Kubernetes' own gang scheduling, whose PodGroups are not read.
func (q *inquiry) awaitingGroup() *rule.Verdict {
	if q.pod.Spec.SchedulingGroup == nil || q.pod.Spec.SchedulingGroup.PodGroupName == nil {
		return nil
	}
	name := *q.pod.Spec.SchedulingGroup.PodGroupName
	v := q.start(cause.QueueWait)
	v.LimitConfidence(finding.Likely)
	v.AllowTime(q.Thresholds.Unscheduled, "it waits for the rest of its PodGroup")
	v.Cite(q.pod, "Pending%s with no word from a scheduler, and is of PodGroup %s", q.For(v.Since), name)
	v.SetSummary("it waits for PodGroup %s to exist and to have its minCount of pods", name)
	v.AddDetail("until then the scheduler does not try the pod, and does not report that")
	v.AddFix(finding.Safe, "check that the PodGroup exists, and that all its pods have been created").WithCommands(q.Kubectl.On("describe", typed("podgroups.scheduling.k8s.io", q.pod.Namespace, name)))
	return v
}
