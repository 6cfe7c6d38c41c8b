package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/queue"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnoseGates returns nil for a pod that has no scheduling gates.
func diagnoseGates(s *pending.State) *rule.Verdict {
	var gates []string
	for _, gate := range s.Pod.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
	}
	if len(gates) == 0 && kube.PodCondition(s.Pod, corev1.PodScheduled).Reason != corev1.PodReasonSchedulingGated {
		return nil
	}
	v := s.Start(cause.SchedulingGated)
	v.AllowTime(s.Thresholds.Unscheduled, "a scheduling gate holds it")
	if len(gates) == 0 {
		return diagnoseUnnamedGates(s, v)
	}
	v.Cite(s.Pod, "schedulingGates: %s", phrase.List(gates, 5))
	if slices.ContainsFunc(gates, message.QueueGate) {
		return queue.DiagnoseGate(s, v, gates)
	}
	removeGates := kubectl.JSON(kubectl.Nest([]string(nil), "spec", "schedulingGates"))
	v.SetSummary("the pod is held by scheduling %s %s", phrase.Plural(len(gates), "gate", "gates"), phrase.List(gates, 3))
	v.AddDetail("the scheduler ignores a gated pod. The controller that a gate is named after should remove it")
	v.AddFix(finding.Safe, "find out why the controller behind %s has not removed the gate", gates[0])
	v.AddWeakeningFix("if no controller is going to, remove the gates by hand. That skips whatever they wait for").
		WithAction(finding.LiftGate).
		WithCommands(s.Kubectl.On("patch", snapshot.RefOf(s.Pod), "--type=merge", "-p", removeGates))
	return v
}

func diagnoseUnnamedGates(s *pending.State, v *rule.Verdict) *rule.Verdict {
	if queue.HasWorkload(s) {
		return queue.DiagnoseGate(s, v, []string{addon.AdmissionGate})
	}
	v.SetSummary("the pod has scheduling gates, and the scheduler ignores it until they are removed")
	v.ToConfirm(s.Kubectl.On("get", snapshot.RefOf(s.Pod), "-o", "jsonpath={.spec.schedulingGates}"))
	v.AddFix(finding.Safe, "find the controller that the gate is named after, and why it has not removed the gate")
	return v
}

// diagnosePreEnqueue is for a pod that another of the scheduler's PreEnqueue plugins holds back.
// The scheduler never tries such a pod, so it gets neither an event nor a PodScheduled condition.
func diagnosePreEnqueue(s *pending.State) *rule.Verdict {
	if s.Message.Text != "" {
		return nil
	}
	v := s.Start(cause.DeviceUnavailable)
	if explainAwaitedResourceClaim(s, v) {
		v.AllowTime(s.Thresholds.Unscheduled, "it is waiting for a ResourceClaim")
		v.Cite(s.Pod, "Pending%s with no message from a scheduler", s.For(v.Since))
		v.AddDetail("the scheduler does not try a pod until all its ResourceClaims exist, and does not report that")
		return v
	}
	if s.Shows(s.Pod, snapshot.Status|snapshot.Conditions) && s.UsesDefaultScheduler() {
		return diagnoseSchedulingGroup(s)
	}
	return nil
}

// explainAwaitedResourceClaim is false unless the pod waits for a ResourceClaim to exist.
func explainAwaitedResourceClaim(s *pending.State, v *rule.Verdict) bool {
	uses := s.Pod.Spec.ResourceClaims
	if len(uses) == 0 {
		// The event tells even where the pod's ResourceClaims are not shown.
		return explainFailedCreation(s, v)
	}
	if !s.Shows(s.Pod, snapshot.Status|snapshot.Conditions) {
		return false
	}
	for _, use := range uses {
		if explainMissingResourceClaim(s, v, use) || explainUncreatedResourceClaim(s, v, use) {
			return true
		}
	}
	if !s.UsesDefaultScheduler() {
		return false
	}
	for _, use := range uses {
		name := ptr.Deref(use.ResourceClaimName, "")
		if name != "" && s.ResourceClaims.Get(s.Pod.Namespace, name) == nil {
			v.MarkVague(finding.Possible)
			v.SetSummary("the pod is probably waiting for ResourceClaim %q, which is not in the input", name)
			v.ToConfirm(s.Kubectl.Command(s.Pod.Namespace, "get", string(snapshot.ResourceClaims)))
			v.AddFix(finding.Safe, "check that ResourceClaim %q exists. If it does, check kube-scheduler", name)
			return true
		}
	}
	return false
}

// explainUncreatedResourceClaim is false unless kube-controller-manager has yet to create the ResourceClaim from its template.
func explainUncreatedResourceClaim(s *pending.State, v *rule.Verdict, use corev1.PodResourceClaim) bool {
	template := ptr.Deref(use.ResourceClaimTemplateName, "")
	if _, created := resourceClaimName(s.Pod, use); created || template == "" {
		return false
	}
	if explainFailedCreation(s, v) {
		return true
	}
	v.SetSummary("no ResourceClaim has been created for the pod from ResourceClaimTemplate %q", template)
	v.LimitConfidence(finding.Likely)
	v.AddFix(finding.Safe, "check that the template exists, and that kube-controller-manager is running").
		WithCommands(s.Kubectl.Command(s.Pod.Namespace, "get", "resourceclaimtemplates"))
	return true
}

// explainFailedCreation is false unless kube-controller-manager has said why it creates no ResourceClaim.
func explainFailedCreation(s *pending.State, v *rule.Verdict) bool {
	e, found := s.PodEvents.Latest("FailedResourceClaimCreation")
	if !found {
		return false
	}
	v.CiteEvent(e)
	v.SetSummary("kube-controller-manager cannot create the pod's ResourceClaim: %s", phrase.Quote(e.Message))
	v.AddFix(finding.Safe, "fix that error. The controller then tries again").
		WithCommands(s.Kubectl.Command(s.Pod.Namespace, "get", "resourceclaimtemplates,resourcequotas"))
	return true
}

// diagnoseSchedulingGroup is for Kubernetes' own gang scheduling, whose PodGroups are not read.
func diagnoseSchedulingGroup(s *pending.State) *rule.Verdict {
	group := s.Pod.Spec.SchedulingGroup
	if group == nil || group.PodGroupName == nil {
		return nil
	}
	name := *group.PodGroupName
	v := s.Start(cause.QueueWait)
	v.LimitConfidence(finding.Likely)
	v.AllowTime(s.Thresholds.Unscheduled, "it is waiting for the rest of its PodGroup")
	v.Cite(s.Pod, "Pending%s with no message from a scheduler, and belongs to PodGroup %s", s.For(v.Since), name)
	v.SetSummary("the pod is waiting for PodGroup %s to exist and to have its minCount of pods", name)
	v.AddDetail("until then the scheduler does not try the pod, and does not report that")
	v.AddFix(finding.Safe, "check that the PodGroup exists, and that all its pods have been created").
		WithCommands(pending.Describe(s.Pass, "podgroups.scheduling.k8s.io", s.Pod.Namespace, name))
	return v
}
