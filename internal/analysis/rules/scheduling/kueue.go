package scheduling

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var kueueKinds = []snapshot.Kind{snapshot.Events, snapshot.KueueWorkloads, snapshot.LocalQueues, snapshot.ClusterQueues}

// HeldJob finds Jobs that Kueue keeps suspended. Any other suspended Job is meant to be so.
var HeldJob = rule.Rule[kube.Workload]{
	Name:    "held job",
	Reads:   kueueKinds,
	Applies: func(w kube.Workload) bool { return suspended(w.Object) },
	Diagnose: func(p *rule.Pass, job kube.Workload) *rule.Verdict {
		queue := job.Object.GetLabels()[addon.QueueLabel]
		if queue != "" {
			rule.ListOptional(p, &p.KueueWorkloads, job.Ref.Namespace)
		}
		if w := workloadFor(p, job.Object); w != nil {
			return unadmitted(p, w, job.Object.GetCreationTimestamp().Time)
		}
		if queue == "" {
			return nil
		}
		v := startWait(p, job.Object, job.Object.GetCreationTimestamp().Time, "Kueue has not admitted it yet")
		v.Confidence, v.Severity = finding.Likely, finding.Warning
		v.Cite(job.Object, "is suspended, and has the label %s=%s", addon.QueueLabel, queue)
		v.SetSummary("it stays suspended until Kueue admits it through LocalQueue %s", queue)
		noWorkload(p, v, job.Ref.Namespace, queue)
		return v
	},
}

func suspended(object kube.Object) bool {
	job, ok := object.(*batchv1.Job)
	return ok && ptr.Deref(job.Spec.Suspend, false) && job.DeletionTimestamp == nil && kube.JobOutcome(job).Type == ""
}

// Unadmitted finds Kueue Workloads that wait on behalf of something which has no pod or Job to show for it.
var Unadmitted = rule.Rule[*addon.Workload]{
	Name:    "unadmitted",
	Reads:   kueueKinds,
	Applies: func(w *addon.Workload) bool { return !w.Settled() && w.DeletionTimestamp == nil },
	Diagnose: func(p *rule.Pass, w *addon.Workload) *rule.Verdict {
		for _, reference := range w.OwnerReferences {
			// It is one of several variants that Kueue tries for another Workload, of which one is enough.
			if reference.Kind == "Workload" {
				return nil
			}
			ref := finding.Ref{Kind: reference.Kind, Namespace: w.Namespace, Name: reference.Name}
			switch owner := p.Find(ref).(type) {
			case *corev1.Pod:
				return nil
			case *batchv1.Job:
				last, told := p.EventsOf(owner).Latest("Suspended", "Resumed", "Completed")
				if suspended(owner) || (told && last.Reason != "Suspended") || owner.Status.Active > 0 || kube.JobOutcome(owner).Type != "" {
					return nil
				}
			}
			if len(p.PodsUnder(ref)) > 0 {
				return nil
			}
		}
		return unadmitted(p, w, time.Time{})
	},
}

type workloadsIn string

// workloadFor returns the Workload of a pod or a Job, or of one of its owners. It is nil if none is known.
func workloadFor(p *rule.Pass, object kube.Object) *addon.Workload {
	namespace := object.GetNamespace()
	if w := p.KueueWorkloads.Get(namespace, object.GetLabels()[addon.GroupLabel]); w != nil {
		return w
	}
	byOwner := rule.Memo(p, workloadsIn(namespace), func() map[finding.Ref]*addon.Workload {
		index := map[finding.Ref]*addon.Workload{}
		for _, w := range p.KueueWorkloads.In(namespace) {
			for _, owner := range w.OwnerReferences {
				ref := finding.Ref{Kind: owner.Kind, Namespace: namespace, Name: owner.Name}
				if index[ref] == nil || w.CreationTimestamp.After(index[ref].CreationTimestamp.Time) {
					index[ref] = w
				}
			}
		}
		return index
	})
	for _, owner := range p.Snapshot.Lineage(object) {
		if w := byOwner[owner.Ref]; w != nil {
			return w
		}
	}
	return nil
}

// kueueGate explains a pod that one of Kueue's gates holds.
func (q *inquiry) kueueGate(gate *rule.Verdict, gates []string) *rule.Verdict {
	rule.ListOptional(q.Pass, &q.KueueWorkloads, q.pod.Namespace)
	w := workloadFor(q.Pass, q.pod)
	if w != nil {
		if v := unadmitted(q.Pass, w, q.pod.CreationTimestamp.Time); v != nil {
			v.Evidence, v.Severity = append(gate.Evidence, v.Evidence...), ""
			return v
		}
	}
	gate.Cause = cause.QueueWait
	gate.SetSummary("Kueue has not admitted it, and holds it with gate %s", phrase.List(gates, 3))
	switch {
	case w == nil:
		noWorkload(q.Pass, gate, q.pod.Namespace, q.pod.Labels[addon.QueueLabel])
		return gate
	case w.Conditions().True("Admitted"):
		gate.Since = kube.Newest(gate.Since, w.Conditions().Get("Admitted").LastTransitionTime.Time)
		gate.SetSummary("Kueue has admitted its Workload %s, and has not lifted gate %s", w.Name, phrase.List(gates, 3))
	case !ptr.Deref(w.Spec.Active, true):
		gate.AddDetail("someone has deactivated its Workload %s", w.Name)
	}
	gate.AddFix(finding.Safe, "read the conditions of its Workload, and check that Kueue's controller runs").WithCommands(q.Kubectl.On("describe", typed(snapshot.KueueWorkloads, w.Namespace, w.Name)))
	return gate
}

// noWorkload goes by the queues alone.
func noWorkload(p *rule.Pass, v *rule.Verdict, namespace, queue string) {
	switch k := newKueueWait(p, v, namespace, queue, ""); {
	case k.brokenQueue():
	case p.KueueWorkloads.Coverage(namespace) == snapshot.Complete:
		v.LimitConfidence(finding.Possible)
		v.AddDetail("it has no Workload, which Kueue makes at once for what it manages")
		v.AddFix(finding.Safe, "check that Kueue is installed, runs, and manages this namespace; the pods of a group get their Workload only when all of them exist")
	default:
		v.AddFix(finding.Safe, "read the conditions of its Workload, which say what the queue lacks").WithCommands(p.Kubectl.Command(namespace, "describe", string(snapshot.KueueWorkloads)))
	}
}

// startWait begins the verdict on something that a queue holds.
func startWait(p *rule.Pass, object kube.Object, since time.Time, awaiting string) *rule.Verdict {
	v := p.Verdict(cause.QueueWait, since)
	if v.AllowTime(p.Thresholds.Unscheduled, "%s", awaiting); snapshot.AddOnOf(object) != nil && !p.Shows(object, snapshot.Age) && !v.Due() {
		v.Since = time.Time{}
	}
	return v
}

// unadmitted explains a Workload whose owner was made at that time. It returns nil if the Workload does not wait, or is not meant to run.
func unadmitted(p *rule.Pass, w *addon.Workload, created time.Time) *rule.Verdict {
	conditions, events := w.Conditions(), p.EventsOf(w)
	reserved, evicted := conditions.Get("QuotaReserved", "Admitted", ""), conditions.Get("Evicted")
	last, told := events.Latest(message.KueueSteps...)
	refused := told && slices.Contains(message.KueueRefusals, last.Reason)
	inactive := !ptr.Deref(w.Spec.Active, true)
	setAside := w.OnHold() || inactive && !message.GaveUp(evicted.Reason)
	if w.Settled() || setAside || (len(conditions) == 0 && told && !refused) {
		return nil
	}
	since := kube.Oldest(created, w.CreationTimestamp.Time, reserved.LastTransitionTime.Time, last.First)
	if evicted.Status == metav1.ConditionTrue {
		since = evicted.LastTransitionTime.Time
	}
	v := startWait(p, w, since, "Kueue has not admitted it yet")
	k := newKueueWait(p, v, w.Namespace, w.Spec.QueueName, w.Status.Admission.ClusterQueue)
	switch {
	case reserved.Status != metav1.ConditionTrue && reserved.Message != "":
		k.text, k.reason = reserved.Message, reserved.Reason
		v.Cite(w, "has no quota: %s", phrase.Clip(k.text, 700))
	case refused:
		k.text, k.reason = last.Message, last.Reason
		if v.CiteEvent(last); !p.Shows(w, snapshot.Status) {
			v.LimitConfidence(finding.Likely)
		}
	default:
		v.Cite(w, "is not admitted")
	}
	k.hear()
	describe := p.Kubectl.On("describe", typed(snapshot.KueueWorkloads, w.Namespace, w.Name))
	switch {
	case inactive:
		v.SetSummary("Kueue has given up on it: %s", phrase.Or(phrase.Quote(evicted.Message), evicted.Reason))
		v.AddFix(finding.Restarts, "mend that, then activate its Workload again").
			WithCommands(p.Kubectl.On("patch", typed(snapshot.KueueWorkloads, w.Namespace, w.Name), "--type=merge", "-p", `{"spec":{"active":true}}`))
		return v
	case reserved.Status == metav1.ConditionTrue:
		k.checks(w, reserved.LastTransitionTime.Time, describe)
	case k.brokenQueue():
	default:
		k.quota(describe)
	}
	if evicted.Status == metav1.ConditionTrue {
		v.AddDetail("it was admitted before, and evicted%s: %s", p.Ago(evicted.LastTransitionTime.Time), phrase.Or(phrase.Quote(evicted.Message), evicted.Reason))
	}
	return v
}

// checks is for a Workload that has its quota.
func (k *kueueWait) checks(w *addon.Workload, reserved time.Time, describe string) {
	v := k.v
	if !reserved.IsZero() && !v.Since.IsZero() {
		v.Since = reserved
	}
	// The usual check waits for nodes to be provisioned.
	v.AllowTime(k.Thresholds.NodeComing, "it has its quota, and waits for Kueue's admission checks")
	v.SetSummary("it has its quota in %s, and waits for Kueue's admission checks", k.title())
	if i := slices.IndexFunc(w.Status.AdmissionChecks, func(c addon.AdmissionCheck) bool { return c.State != "Ready" }); i >= 0 {
		check := w.Status.AdmissionChecks[i]
		v.SetSummary("it has its quota in %s, but admission check %s is %s", k.title(), check.Name, check.State)
		if check.Message != "" {
			v.AddDetail("the check says: %s", phrase.Quote(check.Message))
		}
	} else if w.Conditions().Get("Admitted").Reason == "PendingDelayedTopologyRequests" {
		v.SetSummary("it has its quota in %s and has passed its admission checks, but Kueue has found it no place in the topology yet", k.title())
		v.AddFix(finding.Safe, "check that the nodes which were provisioned for it are ready, and have the labels of the Topology").WithCommands(describe)
		return
	}
	v.AddFix(finding.Safe, "find what the controller of the check waits for").WithCommands(describe)
}
