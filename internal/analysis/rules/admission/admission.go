// Package admission explains workloads whose pods are never created.
package admission

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Reads lists the kinds that explaining a refusal may read.
var Reads = []snapshot.Kind{
	snapshot.Events, snapshot.Pods, snapshot.Namespaces, snapshot.Quotas, snapshot.LimitRanges, snapshot.ServiceAccounts,
	snapshot.PriorityClasses, snapshot.RuntimeClasses, snapshot.MutatingWebhooks, snapshot.ValidatingWebhooks,
	snapshot.PolicyBindings, snapshot.Services, snapshot.EndpointSlices,
}

// Refused finds workloads that lack pods because the API server refuses to create them.
var Refused = rule.Rule[kube.Workload]{
	Name:     "refused",
	Reads:    Reads,
	Applies:  func(w kube.Workload) bool { return !w.Idle || isUnreportedDaemonSet(w) },
	Diagnose: diagnose,
}

const (
	// firstAttempt is how long a controller may take to act on a new workload.
	firstAttempt = 10 * time.Second
	// promptRetry is how soon a controller tries again while its back-off is still short.
	promptRetry = time.Minute
	// longestBackOff is the most that a controller's work queue delays a retry: 1,000 seconds.
	longestBackOff = "17 minutes"
)

func diagnose(p *rule.Pass, w kube.Workload) *rule.Verdict {
	if !lacksPods(p, w) {
		return nil
	}
	last := lastFailure(p, w)
	c := newChecker(p, w, last)
	if last.text != "" {
		return c.fromReportedRefusal()
	}
	if isWaitingOnPurpose(p, w) || !p.Shows(w.Object, snapshot.Status) {
		return nil
	}
	if v := c.simulate(w.Object.GetCreationTimestamp().Time); v != nil {
		return v
	}
	if last.condition != "" {
		return c.refusedWithoutReason()
	}
	return nil
}

// fromReportedRefusal explains what the controller last reported or, if that is resolved, what keeps the pods away now.
func (c *checker) fromReportedRefusal() *rule.Verdict {
	if v := c.explain(); v != nil {
		return v
	}
	if v := c.simulate(c.failure.since); v != nil {
		return v
	}
	return c.controllerBackOff()
}

// simulate looks for a refusal that the pod would meet now, other than the one that is resolved.
func (c *checker) simulate(since time.Time) *rule.Verdict {
	if len(c.pod.Spec.Containers) == 0 || !c.Shows(c.workload.Object, snapshot.ContainerSpecs) {
		return nil
	}
	for _, need := range admit.Needs(c.pod) {
		c.Want(need.IfAvailable())
	}
	for _, text := range admit.Simulate(c.Snapshot, c.pod).Refusals {
		next := newChecker(c.Pass, c.workload, failure{text: text, since: since})
		if v := c.explainSimulated(next); v != nil {
			return v
		}
	}
	return nil
}

func (c *checker) explainSimulated(next *checker) *rule.Verdict {
	code := next.refusal.Cause
	reported := c.failure.text != ""
	if reported && code == c.refusal.Cause {
		return nil
	}
	// A template that is known only in part would fail Pod Security for the fields that it leaves out.
	if code == cause.PodSecurityViolation && !c.Shows(c.workload.Object, snapshot.Spec) {
		return nil
	}
	v := next.explain()
	if v == nil {
		return nil
	}
	v.LimitConfidence(finding.Likely)
	v.Cite(c.workload.Object, "simulated admission of its pod template: %s", next.failure.text)
	mayNotHaveTried := !reported && c.Coverage(snapshot.Events, c.namespace()) >= snapshot.Listed
	if mayNotHaveTried && code != cause.NamespaceTerminating {
		v.AllowTime(firstAttempt, "its controller has not created its pods yet")
	}
	return v
}

// controllerBackOff is the verdict when nothing refuses the pods any more, and the controller has yet to notice.
func (c *checker) controllerBackOff() *rule.Verdict {
	w := c.workload
	if !c.Shows(w.Object, snapshot.Status) {
		return nil
	}
	if w.Ref.Kind != "Job" && isWaitingOnPurpose(c.Pass, w) {
		return nil
	}
	v := c.Verdict(cause.ControllerBackOff, c.failure.since)
	v.Confidence = finding.Likely
	v.Severity = finding.Warning
	v.LastResort = true
	v.AllowTime(promptRetry, "its pods are no longer refused, and its controller will retry")
	v.SetSummary("its pods are no longer refused (%s), but the controller has not retried yet", c.resolved)
	c.notePodCount(v)
	v.AddDetail("after repeated failures a controller waits up to %s between attempts, unless the workload changes", longestBackOff)
	c.failure.cite(v, w.Object)
	v.AddFix(finding.Safe, "make the controller retry now, by adding an annotation").
		WithAction(finding.WakeController).
		WithCommands(c.retryCommand())
	return v
}

func (c *checker) refusedWithoutReason() *rule.Verdict {
	v := c.Verdict(cause.Unexplained, c.failure.since)
	v.MarkVague(finding.Confirmed)
	v.LastResort = true
	v.SetSummary("the API server refuses to create its pods, and the evidence does not say why")
	v.Cite(c.workload.Object, "has the condition %s", c.failure.condition)
	v.ToConfirm(c.Kubectl.Command(c.namespace(), "get", "events", "--field-selector=reason=FailedCreate"))
	v.AddFix(finding.Safe, "read the message in its conditions, which kubectl describe does not print").
		WithCommands(c.Kubectl.On("get", c.workload.Ref, "-o", "jsonpath={.status.conditions}"))
	return v
}

// RefusedUntilDeadline explains the refusal that kept a Job from having any pod until its deadline. It is nil if there was none, or it is resolved.
func RefusedUntilDeadline(p *rule.Pass, w kube.Workload) *rule.Verdict {
	job, ok := w.Object.(*batchv1.Job)
	if !ok || kube.JobOutcome(job).Reason != batchv1.JobReasonDeadlineExceeded || hadPods(p, job) {
		return nil
	}
	last := lastFailure(p, w)
	if last.text == "" {
		return nil
	}
	v := newChecker(p, w, last).explain()
	if v == nil {
		return nil
	}
	if !p.Observed(job, snapshot.Status) {
		v.LimitConfidence(finding.Likely)
	}
	v.AddDetail("Job %s has since passed its deadline. A failed Job never restarts, so run it again after the fix", job.Name)
	// No change finishes this Job, so there is nothing for a simulation to verify.
	for i := range v.Fixes {
		v.Fixes[i].Actions = nil
	}
	return v
}

// hadPods goes by the Job's counts. If those may be missing, a pod that is named after the Job is enough.
func hadPods(p *rule.Pass, job *batchv1.Job) bool {
	if job.Status.Failed+job.Status.Succeeded > 0 {
		return true
	}
	isNamedAfterJob := func(pod *corev1.Pod) bool {
		suffix, found := strings.CutPrefix(pod.Name, job.Name+"-")
		return found && len(suffix) == len("xxxxx")
	}
	return !p.Observed(job, snapshot.Status) && slices.ContainsFunc(p.Pods.In(job.Namespace), isNamedAfterJob)
}

// ExplainPredicted explains a refusal that a workload, or its pod, would meet if it were applied.
func ExplainPredicted(p *rule.Pass, w kube.Workload, refusal string) *rule.Verdict {
	v := newChecker(p, w, failure{text: refusal, predicted: true}).explain()
	v.Cite(w.Object, "admission would say: %s", phrase.Clip(refusal, maxCited))
	return v
}
