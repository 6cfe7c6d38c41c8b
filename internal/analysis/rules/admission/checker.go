package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// checker explains one refusal, and checks that it still holds.
type checker struct {
	*rule.Pass
	// workload is the object whose controller was refused, such as a ReplicaSet.
	workload kube.Workload
	// owner is the object in which the user edits the pod template, such as that ReplicaSet's Deployment.
	owner finding.Ref
	// pod is the one that is refused, as far as it is known.
	pod     *corev1.Pod
	failure failure
	refusal message.Refusal
	// resolved says what has changed, once explain has found that the refusal no longer holds.
	resolved string
}

func newChecker(p *rule.Pass, w kube.Workload, f failure) *checker {
	return &checker{
		Pass:     p,
		workload: w,
		owner:    p.WorkloadRef(w.Object),
		pod:      admit.PodFrom(w),
		failure:  f,
		refusal:  message.Admission(f.text),
	}
}

// explain returns nil if the current state shows that the refusal is resolved. A predicted one never is.
func (c *checker) explain() *rule.Verdict {
	v := c.Verdict(c.refusal.Cause, c.failure.since)
	c.failure.cite(v, c.workload.Object)
	c.explainCause(v)
	if c.failure.predicted {
		return v
	}
	if c.resolved != "" {
		return nil
	}
	if c.workload.Existing < c.workload.Desired && c.knowsPodCount() {
		c.notePodCount(v)
	}
	return v
}

func (c *checker) explainCause(v *rule.Verdict) {
	switch c.refusal.Cause {
	case cause.QuotaExceeded:
		c.explainQuota(v)
	case cause.LimitRangeViolation:
		c.explainLimitRange(v)
	case cause.PodSecurityViolation:
		c.explainPodSecurity(v)
	case cause.AdmissionDenied:
		c.explainDenied(v)
	case cause.AdmissionWebhookUnavailable:
		c.explainUnreachableWebhook(v)
	case cause.RBACForbidden:
		c.explainForbidden(v)
	case cause.ServiceAccountMissing:
		c.explainMissingServiceAccount(v)
	case cause.ClassMissing:
		c.explainMissingClass(v)
	case cause.NamespaceTerminating:
		c.explainTerminatingNamespace(v)
	case cause.InvalidManifest:
		c.explainInvalid(v)
	default:
		v.SetSummary("the API server refuses to create its %s: %s", c.refusal.Object, c.quotedDetail())
		v.AddFix(finding.Safe, "read the full error").WithCommands(c.Kubectl.On("describe", c.workload.Ref))
	}
}

func (c *checker) markResolved(format string, args ...any) { c.resolved = fmt.Sprintf(format, args...) }

func (c *checker) namespace() string { return c.workload.Ref.Namespace }

func (c *checker) quotedDetail() string { return phrase.Quote(c.refusal.Detail) }

// knowsPodCount is false if the counts may be mere defaults: a workload with no counts reads as wanting one pod.
func (c *checker) knowsPodCount() bool {
	if c.Observed(c.workload.Object, snapshot.Status) {
		return true
	}
	return c.Shows(c.workload.Object, snapshot.Status) && c.workload.Desired > 1
}

func (c *checker) notePodCount(v *rule.Verdict) {
	v.AddDetail("%s has %d of %s", c.workload.Ref, c.workload.Existing, phrase.Count(c.workload.Desired, "pod"))
}

// knowsRefusedPod reports whether the refusal is of a pod whose whole template is known.
func (c *checker) knowsRefusedPod() bool {
	return c.refusal.Object == "pods" && len(c.pod.Spec.Containers) > 0 && c.Shows(c.workload.Object, snapshot.Spec)
}

// passesNow reports whether simulated admission no longer gives the pod this kind of refusal.
func (c *checker) passesNow() bool {
	if !c.knowsRefusedPod() {
		return false
	}
	return !slices.ContainsFunc(admit.Simulate(c.Snapshot, c.pod).Refusals, func(text string) bool {
		simulated := message.Admission(text)
		return simulated.Cause == c.refusal.Cause && simulated.Sign == c.refusal.Sign
	})
}

// hasActiveController is false of a bare pod and of a finished Job, which nothing will try to create again.
func (c *checker) hasActiveController() bool {
	if c.workload.Ref.Kind == "Job" {
		return !c.workload.Idle
	}
	return c.workload.Ref.Kind != "Pod"
}

// retryCommand makes the workload's controller try again at once.
func (c *checker) retryCommand() string {
	return c.Kubectl.On("annotate", c.workload.Ref, "--overwrite", "whystuck/nudge="+c.Stamp())
}

// thenRetry adds the retry command to commands whose change the controller would not notice.
func (c *checker) thenRetry(commands ...string) []string {
	if retry := c.retryCommand(); retry != "" && c.hasActiveController() {
		return append(commands, retry)
	}
	return commands
}
