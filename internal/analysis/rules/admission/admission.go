// Package admission explains workloads whose pods are never created.
package admission

import (
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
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
	Applies:  func(w kube.Workload) bool { return !w.Idle || unreported(w) },
	Diagnose: judge,
}

// unreported is true of a DaemonSet that seems to want no pods only because
// the controller of older releases writes no status for as long as it fails.
func unreported(w kube.Workload) bool {
	ds, ok := w.Object.(*appsv1.DaemonSet)
	return ok && ds.DeletionTimestamp == nil && (ds.Status.ObservedGeneration == 0 || ds.Status.ObservedGeneration < ds.Generation)
}

func judge(p *rule.Pass, w kube.Workload) *rule.Verdict {
	if !lacksPods(p, w) {
		return nil
	}
	last := lastWord(p, w)
	pod := admit.PodFrom(w)
	if last.text != "" {
		refused := newInquiry(p, w, pod, last)
		if v := refused.explain(); v != nil {
			return v
		}
		if v := replayed(p, w, pod, last, refused.Cause); v != nil {
			return v
		}
		if !p.Shows(w.Object, snapshot.Status) {
			return nil
		}
		return backOff(p, w, refused)
	}
	if waitsItsTurn(p, w) || !p.Shows(w.Object, snapshot.Status) {
		return nil
	}
	if v := replayed(p, w, pod, word{since: w.Object.GetCreationTimestamp().Time}, ""); v != nil || last.condition == "" {
		return v
	}
	v := p.Verdict(cause.Unexplained, last.since)
	v.MarkVague(finding.Confirmed)
	v.LastResort = true
	v.SetSummary("the API server refuses to create its pods, and the evidence does not say why")
	v.Cite(w.Object, "has the condition %s", last.condition)
	v.ToConfirm(p.Kubectl.Command(w.Ref.Namespace, "get", "events", "--field-selector=reason=FailedCreate"))
	v.AddFix(finding.Safe, "read the refusal in its conditions, which describe does not print").WithCommands(p.Kubectl.On("get", w.Ref, "-o", "jsonpath={.status.conditions}"))
	return v
}

// lacksPods is true if the controller should be creating something now.
func lacksPods(p *rule.Pass, w kube.Workload) bool {
	switch o := w.Object.(type) {
	case *batchv1.CronJob:
		return Overdue(p, o)
	case *appsv1.Deployment:
		// Its ReplicaSet has the fresher word.
		short := slices.ContainsFunc(replicaSetsOf(p, w.Ref), func(rs *appsv1.ReplicaSet) bool {
			owned, _ := kube.WorkloadOf(rs)
			_, told := p.EventsOf(rs).Latest("FailedCreate")
			return owned.Existing < owned.Desired && (told || p.Shows(rs, snapshot.ContainerSpecs))
		})
		_, told := p.EventsOf(o).Latest("FailedCreate")
		return told || !short && (failure(w).condition != "" || w.Existing < w.Desired)
	case *appsv1.DaemonSet:
		return unreported(w) || w.Existing < w.Desired || o.Status.UpdatedNumberScheduled < w.Desired
	case *appsv1.StatefulSet:
		// In older releases its status, too, stands still while it fails.
		stale := p.Pods.Coverage(o.Namespace) == snapshot.Complete && !p.Pasted(o) && len(p.PodsOf(w.Ref)) < int(w.Desired)
		return w.Existing < w.Desired || stale
	}
	return w.Existing < w.Desired
}

// replicaSetsOf returns the ReplicaSets that a Deployment controls.
func replicaSetsOf(p *rule.Pass, deployment finding.Ref) []*appsv1.ReplicaSet {
	type byOwner struct{}
	return rule.Memo(p, byOwner{}, func() map[finding.Ref][]*appsv1.ReplicaSet {
		sets := map[finding.Ref][]*appsv1.ReplicaSet{}
		for _, rs := range p.ReplicaSets.All() {
			if owner := metav1.GetControllerOfNoCopy(rs); owner != nil {
				ref := finding.Ref{Kind: owner.Kind, Namespace: rs.Namespace, Name: owner.Name}
				sets[ref] = append(sets[ref], rs)
			}
		}
		return sets
	})[deployment]
}

// Overdue is true if a CronJob has missed its last run, or its schedule cannot be read.
func Overdue(p *rule.Pass, job *batchv1.CronJob) bool {
	spec := job.Spec.Schedule
	if job.Spec.TimeZone != nil {
		spec = "TZ=" + *job.Spec.TimeZone + " " + spec
	}
	schedule, err := parseSchedule(spec)
	last := kube.Newest(job.CreationTimestamp.Time, kube.TimeOf(job.Status.LastScheduleTime))
	return err != nil || schedule.Next(last.UTC()).Before(p.Now)
}

func parseSchedule(spec string) (schedule cron.Schedule, err error) {
	// The parser panics on a time zone with nothing after it.
	defer func() {
		if recover() != nil {
			schedule, err = cron.ParseStandard("")
		}
	}()
	return cron.ParseStandard(spec)
}

// waitsItsTurn is true if the controller holds back on purpose, so that a pod which would be refused proves nothing.
func waitsItsTurn(p *rule.Pass, w kube.Workload) bool {
	switch o := w.Object.(type) {
	case *appsv1.StatefulSet:
		unready := slices.ContainsFunc(p.PodsOf(w.Ref), func(pod *corev1.Pod) bool { return !kube.PodReady(pod) })
		return o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && (unready || w.Ready < w.Existing)
	case *appsv1.DaemonSet:
		return w.Existing >= w.Desired
	case *batchv1.Job:
		return o.Status.Failed+o.Status.Succeeded > 0
	case *batchv1.CronJob:
		return true
	}
	return false
}

// replayed looks for a refusal that the pod would meet now, other than one of the cause that has passed.
func replayed(p *rule.Pass, w kube.Workload, pod *corev1.Pod, last word, passed cause.Code) *rule.Verdict {
	if len(pod.Spec.Containers) == 0 || !p.Shows(w.Object, snapshot.ContainerSpecs) {
		return nil
	}
	for _, need := range admit.Needs(pod) {
		p.Want(need.IfAvailable())
	}
	for _, text := range admit.Replay(p.Snapshot, pod).Refusals {
		next := newInquiry(p, w, pod, word{text: text, since: last.since})
		if next.Cause == passed || (next.Cause == cause.PodSecurityViolation && !p.Shows(w.Object, snapshot.Spec)) {
			continue
		}
		if v := next.explain(); v != nil {
			v.LimitConfidence(finding.Likely)
			v.Cite(w.Object, "its pod template, replayed against the present: %s", text)
			// A controller that has not complained may simply not have tried yet.
			if last.text == "" && p.Coverage(snapshot.Events, w.Ref.Namespace) >= snapshot.Listed && next.Cause != cause.NamespaceTerminating {
				v.AllowTime(10*time.Second, "its controller has not created its pods yet")
			}
			return v
		}
	}
	return nil
}

func backOff(p *rule.Pass, w kube.Workload, passed *inquiry) *rule.Verdict {
	if waitsItsTurn(p, w) && w.Ref.Kind != "Job" {
		return nil
	}
	v := p.Verdict(cause.ControllerBackOff, passed.word.since)
	v.Confidence, v.Severity, v.LastResort = finding.Likely, finding.Warning, true
	v.AllowTime(time.Minute, "what refused its pods has passed, and its controller will try again")
	v.SetSummary("what refused its pods has passed (%s), but the controller has not tried again", passed.mended)
	v.AddDetail("%s has %d of %s. A controller that keeps failing waits up to 1,000 s between tries, and only a change to the workload wakes it", w.Ref, w.Existing, phrase.Count(w.Desired, "pod"))
	passed.word.cite(v, w.Object)
	v.AddFix(finding.Safe, "wake the controller with a harmless change").WithAction(finding.WakeController).WithCommands(Nudge(p, w.Ref))
	return v
}

// Outlasted explains the refusal that kept a Job from having any pod until its deadline. It is nil if there was none, or it has passed.
func Outlasted(p *rule.Pass, w kube.Workload) *rule.Verdict {
	job, ok := w.Object.(*batchv1.Job)
	if !ok || kube.JobOutcome(job).Reason != batchv1.JobReasonDeadlineExceeded || hadPods(p, job) {
		return nil
	}
	last := lastWord(p, w)
	if last.text == "" {
		return nil
	}
	v := newInquiry(p, w, admit.PodFrom(w), last).explain()
	if v == nil {
		return nil
	}
	if p.Pasted(job) {
		v.LimitConfidence(finding.Likely)
	}
	v.AddDetail("Job %s passed its deadline meanwhile, and a failed Job never restarts, so run it again once that is mended", job.Name)
	// No change finishes this Job, so there is nothing for a replay to verify.
	for i := range v.Fixes {
		v.Fixes[i].Actions = nil
	}
	return v
}

// hadPods is true if a Job's counts, or a pod that is named after it, show that it had one. Text may lack the counts.
func hadPods(p *rule.Pass, job *batchv1.Job) bool {
	return job.Status.Failed+job.Status.Succeeded > 0 || (p.Pasted(job) && slices.ContainsFunc(p.Pods.In(job.Namespace), func(pod *corev1.Pod) bool {
		return strings.HasPrefix(pod.Name, job.Name+"-") && len(pod.Name) == len(job.Name+"-xxxxx")
	}))
}

// Foresee explains a refusal that a workload, or its pod, would meet if it were applied.
func Foresee(p *rule.Pass, w kube.Workload, refusal string) *rule.Verdict {
	q := newInquiry(p, w, admit.PodFrom(w), word{text: refusal, fresh: true})
	v := q.explain()
	if v != nil {
		v.Cite(w.Object, "admission would say: %s", phrase.Clip(refusal, 700))
	}
	return v
}

// Nudge is a command that makes a workload's controller try again at once.
func Nudge(p *rule.Pass, workload finding.Ref) string {
	return p.Kubectl.On("annotate", workload, "--overwrite", "whystuck/nudge="+p.Stamp())
}

// inquiry is the explaining of one refusal.
type inquiry struct {
	*rule.Pass
	message.Refusal
	workload kube.Workload
	// pod is the one that is refused, as far as it is known.
	pod    *corev1.Pod
	author finding.Ref
	word   word
	// mended says what has changed, once explain has found that the refusal no longer holds.
	mended string
}

func newInquiry(p *rule.Pass, w kube.Workload, pod *corev1.Pod, last word) *inquiry {
	return &inquiry{Pass: p, Refusal: message.Admission(last.text), workload: w, pod: pod, author: p.WorkloadRef(w.Object), word: last}
}

// explain checks the refusal against the present. It returns nil if that has passed.
func (q *inquiry) explain() *rule.Verdict {
	v := q.Verdict(q.Cause, q.word.since)
	q.word.cite(v, q.workload.Object)
	switch q.Cause {
	case cause.QuotaExceeded:
		q.quota(v)
	case cause.LimitRangeViolation:
		q.limitRange(v)
	case cause.PodSecurityViolation:
		q.security(v)
	case cause.AdmissionDenied:
		q.denied(v)
	case cause.AdmissionWebhookUnavailable:
		q.unreachable(v)
	case cause.RBACForbidden:
		q.forbidden(v)
	case cause.ServiceAccountMissing:
		q.serviceAccount(v)
	case cause.ClassMissing:
		q.class(v)
	case cause.NamespaceTerminating:
		q.terminating(v)
	case cause.InvalidManifest:
		q.invalid(v)
	default:
		v.SetSummary("the API server refuses to create its %s: %s", q.Object, phrase.Quote(q.Detail))
		v.AddFix(finding.Safe, "read the refusal in full").WithCommands(q.Kubectl.On("describe", q.workload.Ref))
	}
	if q.word.fresh {
		return v
	}
	if q.mended != "" {
		return nil
	}
	// A fragment that shows no counts has these by default.
	if w := q.workload; w.Existing < w.Desired && q.Shows(w.Object, snapshot.Status) && (w.Desired > 1 || !q.Pasted(w.Object)) {
		v.AddDetail("%s has %d of %s", w.Ref, w.Existing, phrase.Count(w.Desired, "pod"))
	}
	return v
}

func (q *inquiry) namespace() string { return q.workload.Ref.Namespace }

// triesAgain is false of a bare pod and of a Job that has ended, for which no controller can be woken.
func (q *inquiry) triesAgain() bool {
	return q.workload.Ref.Kind != "Pod" && (q.workload.Ref.Kind != "Job" || !q.workload.Idle)
}

// thenNudge returns the commands followed by a nudge, for a change that the controller does not notice.
func (q *inquiry) thenNudge(commands ...string) []string {
	if nudge := Nudge(q.Pass, q.workload.Ref); nudge != "" && q.triesAgain() {
		return append(commands, nudge)
	}
	return commands
}
