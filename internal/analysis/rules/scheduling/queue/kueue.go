package queue

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const awaitingKueue = "Kueue has not admitted it yet"

var kueueKinds = []snapshot.Kind{snapshot.Events, snapshot.KueueWorkloads, snapshot.LocalQueues, snapshot.ClusterQueues}

// HeldJob finds Jobs that Kueue keeps suspended. Any other Job is suspended on purpose.
var HeldJob = rule.Rule[kube.Workload]{
	Name:     "held job",
	Reads:    kueueKinds,
	Applies:  func(w kube.Workload) bool { return isSuspendedJob(w.Object) },
	Diagnose: diagnoseHeldJob,
}

// Unadmitted finds Kueue Workloads that wait, and that have no pod or Job to report it on.
var Unadmitted = rule.Rule[*addon.Workload]{
	Name:    "unadmitted",
	Reads:   kueueKinds,
	Applies: func(w *addon.Workload) bool { return !w.Settled() && w.DeletionTimestamp == nil },
	Diagnose: func(p *rule.Pass, w *addon.Workload) *rule.Verdict {
		for _, owner := range w.OwnerReferences {
			if ownerAnswersFor(p, finding.Ref{Kind: owner.Kind, Namespace: w.Namespace, Name: owner.Name}) {
				return nil
			}
		}
		return diagnoseWorkload(p, w, time.Time{})
	},
}

func isSuspendedJob(object kube.Object) bool {
	job, ok := object.(*batchv1.Job)
	if !ok || job.DeletionTimestamp != nil {
		return false
	}
	return ptr.Deref(job.Spec.Suspend, false) && kube.JobOutcome(job).Type == ""
}

func diagnoseHeldJob(p *rule.Pass, job kube.Workload) *rule.Verdict {
	localQueue := job.Object.GetLabels()[addon.QueueLabel]
	created := job.Object.GetCreationTimestamp().Time
	if localQueue != "" {
		rule.ListOptional(p, &p.KueueWorkloads, job.Ref.Namespace)
	}
	if w := workloadOf(p, job.Object); w != nil {
		return diagnoseWorkload(p, w, created)
	}
	if localQueue == "" {
		return nil
	}
	v := startWait(p, job.Object, created, awaitingKueue)
	v.Confidence = finding.Likely
	v.Severity = finding.Warning
	v.Cite(job.Object, "is suspended, and has the label %s=%s", addon.QueueLabel, localQueue)
	v.SetSummary("it stays suspended until Kueue admits it through LocalQueue %s", localQueue)
	explainWithoutWorkload(p, v, job.Ref.Namespace, localQueue)
	return v
}

// ownerAnswersFor is true if another rule reports on a Workload's owner, or the owner has moved on.
func ownerAnswersFor(p *rule.Pass, ref finding.Ref) bool {
	if ref.Kind == "Workload" {
		// Kueue tries several variants of that Workload, and one is enough.
		return true
	}
	switch owner := p.Find(ref).(type) {
	case *corev1.Pod:
		return true
	case *batchv1.Job:
		if isSuspendedJob(owner) || hasStarted(p, owner) {
			return true
		}
	}
	return len(p.PodsUnder(ref)) > 0
}

func hasStarted(p *rule.Pass, job *batchv1.Job) bool {
	if job.Status.Active > 0 || kube.JobOutcome(job).Type != "" {
		return true
	}
	last, found := p.EventsOf(job).Latest("Suspended", "Resumed", "Completed")
	return found && last.Reason != "Suspended"
}

// workloadOf returns the Workload of a pod or a Job, or of one of its owners. It is nil if none is known.
func workloadOf(p *rule.Pass, object kube.Object) *addon.Workload {
	namespace := object.GetNamespace()
	if w := p.KueueWorkloads.Get(namespace, object.GetLabels()[addon.GroupLabel]); w != nil {
		return w
	}
	byOwner := newestWorkloadByOwner(p, namespace)
	for _, owner := range p.Snapshot.Lineage(object) {
		if w := byOwner[owner.Ref]; w != nil {
			return w
		}
	}
	return nil
}

func newestWorkloadByOwner(p *rule.Pass, namespace string) map[finding.Ref]*addon.Workload {
	type key string
	return rule.Memo(p, key(namespace), func() map[finding.Ref]*addon.Workload {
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
}

// HasWorkload is true if Kueue has a Workload for the pod.
func HasWorkload(s *pending.State) bool { return workloadOf(s.Pass, s.Pod) != nil }

// DiagnoseGate explains a pod that one of Kueue's gates holds. It builds on the verdict about the gates.
func DiagnoseGate(s *pending.State, gated *rule.Verdict, gates []string) *rule.Verdict {
	rule.ListOptional(s.Pass, &s.KueueWorkloads, s.Pod.Namespace)
	gated.Cause = cause.QueueWait
	gated.SetSummary("Kueue has not admitted it, and holds it with scheduling gate %s", phrase.List(gates, 3))
	w := workloadOf(s.Pass, s.Pod)
	if w == nil {
		explainWithoutWorkload(s.Pass, gated, s.Pod.Namespace, s.Pod.Labels[addon.QueueLabel])
		return gated
	}
	if v := diagnoseWorkload(s.Pass, w, s.Pod.CreationTimestamp.Time); v != nil {
		v.Evidence = append(gated.Evidence, v.Evidence...)
		v.Severity = ""
		return v
	}
	switch {
	case w.Conditions().True("Admitted"):
		gated.Since = kube.Newest(gated.Since, w.Conditions().Get("Admitted").LastTransitionTime.Time)
		gated.SetSummary("Kueue has admitted its Workload %s, but has not removed scheduling gate %s", w.Name, phrase.List(gates, 3))
	case !w.Active():
		gated.AddDetail("someone has deactivated its Workload %s", w.Name)
	}
	gated.AddFix(finding.Safe, "read the conditions of its Workload, and check that Kueue's controller is running").
		WithCommands(describeWorkload(s.Pass, w))
	return gated
}

func describeWorkload(p *rule.Pass, w *addon.Workload) string {
	return pending.Describe(p, snapshot.KueueWorkloads, w.Namespace, w.Name)
}

func explainWithoutWorkload(p *rule.Pass, v *rule.Verdict, namespace, localQueue string) {
	if newKueueWait(p, v, namespace, localQueue, "").explainBrokenQueue() {
		return
	}
	if p.KueueWorkloads.Coverage(namespace) != snapshot.Complete {
		v.AddFix(finding.Safe, "read the conditions of its Workload, which say what it is waiting for").
			WithCommands(p.Kubectl.Command(namespace, "describe", string(snapshot.KueueWorkloads)))
		return
	}
	v.LimitConfidence(finding.Possible)
	v.AddDetail("it has no Workload. Kueue creates one at once for everything that it manages")
	v.AddFix(finding.Safe, "check that Kueue is running and manages this namespace. A pod group gets its Workload only when all its pods exist")
}
