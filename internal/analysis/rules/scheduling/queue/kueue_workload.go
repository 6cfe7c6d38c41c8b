package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnoseWorkload explains a Workload whose owner was created at that time. It returns nil if the Workload is not waiting.
func diagnoseWorkload(p *rule.Pass, w *addon.Workload, created time.Time) *rule.Verdict {
	if !isWaiting(p, w) {
		return nil
	}
	v := startWait(p, w, waitingSince(p, w, created), awaitingKueue)
	k := newKueueWait(p, v, w.Namespace, w.Spec.QueueName, w.Status.Admission.ClusterQueue)
	k.readRefusal(w)
	evicted := w.Conditions().Get("Evicted")
	whyEvicted := cmp.Or(phrase.Quote(evicted.Message), evicted.Reason)
	if !w.Active() {
		ref := pending.Ref(snapshot.KueueWorkloads, w.Namespace, w.Name)
		v.SetSummary("Kueue has given up on it: %s", whyEvicted)
		v.AddFix(finding.Restarts, "fix that, then activate its Workload again").
			WithCommands(p.Kubectl.On("patch", ref, "--type=merge", "-p", `{"spec":{"active":true}}`))
		return v
	}
	if w.QuotaReserved().Status == metav1.ConditionTrue {
		k.explainAdmissionChecks(w)
	} else if !k.explainBrokenQueue() {
		k.explainWorkingQueue(w)
	}
	if evicted.Status == metav1.ConditionTrue {
		v.AddDetail("it was admitted earlier, and then evicted%s: %s", p.Ago(evicted.LastTransitionTime.Time), whyEvicted)
	}
	return v
}

// isWaiting is false of a Workload that has been admitted, or that is not meant to run.
func isWaiting(p *rule.Pass, w *addon.Workload) bool {
	deactivatedByUser := !w.Active() && !message.GaveUp(w.Conditions().Get("Evicted").Reason)
	if w.Settled() || w.OnHold() || deactivatedByUser {
		return false
	}
	if len(w.Conditions()) > 0 {
		return true
	}
	last, found := p.EventsOf(w).Latest(message.KueueSteps...)
	return !found || slices.Contains(message.KueueRefusals, last.Reason)
}

func waitingSince(p *rule.Pass, w *addon.Workload, created time.Time) time.Time {
	if evicted := w.Conditions().Get("Evicted"); evicted.Status == metav1.ConditionTrue {
		return evicted.LastTransitionTime.Time
	}
	last, _ := p.EventsOf(w).Latest(message.KueueSteps...)
	return kube.Oldest(created, w.CreationTimestamp.Time, w.QuotaReserved().LastTransitionTime.Time, last.First)
}

// kueueWait explains one wait in Kueue's queues.
type kueueWait struct {
	*rule.Pass
	v *rule.Verdict
	// local and cluster are the queues. They have no name where that is not known.
	local, cluster finding.Ref
	// text and reason are those of Kueue's last refusal, and refusal is what they mean.
	text, reason string
	refusal      message.Fact
}

func newKueueWait(p *rule.Pass, v *rule.Verdict, namespace, local, cluster string) *kueueWait {
	rule.ListOptional(p, &p.LocalQueues, namespace)
	all := rule.ListOptional(p, &p.ClusterQueues, "")
	if queue := p.LocalQueues.Get(namespace, local); queue != nil {
		cluster = cmp.Or(cluster, queue.Spec.ClusterQueue)
	}
	// The LocalQueue is not known, so the only ClusterQueue in the evidence is probably the job's.
	if cluster == "" && len(all) == 1 && !p.LocalQueues.Presence(namespace, local).Absent() {
		cluster = all[0].Name
		v.LimitConfidence(finding.Likely)
	}
	return &kueueWait{
		Pass:    p,
		v:       v,
		local:   finding.Ref{Kind: "LocalQueue", Namespace: namespace, Name: local},
		cluster: finding.Ref{Kind: "ClusterQueue", Name: cluster},
	}
}

// readRefusal cites Kueue's last refusal, and takes from it the name of a queue that is not known otherwise.
func (k *kueueWait) readRefusal(w *addon.Workload) {
	reserved := w.QuotaReserved()
	last, found := k.EventsOf(w).Latest(message.KueueSteps...)
	switch {
	case reserved.Status != metav1.ConditionTrue && reserved.Message != "":
		k.text, k.reason = reserved.Message, reserved.Reason
		k.v.Cite(w, "has no quota: %s", phrase.Clip(k.text, 700))
	case found && slices.Contains(message.KueueRefusals, last.Reason):
		k.text, k.reason = last.Message, last.Reason
		k.v.CiteEvent(last)
		if !k.Shows(w, snapshot.Status) {
			k.v.LimitConfidence(finding.Likely)
		}
	default:
		k.v.Cite(w, "is not admitted")
	}

	k.refusal = message.Queue(k.text)
	switch k.refusal.Kind {
	case k.local.Kind:
		k.local.Name = cmp.Or(k.local.Name, k.refusal.Name)
	case k.cluster.Kind:
		if k.LocalQueues.Get(k.local.Namespace, k.local.Name) == nil {
			k.cluster.Name = k.refusal.Name
		}
	}
}

// queueTitle names the ClusterQueue as exactly as the evidence allows.
func (k *kueueWait) queueTitle() string {
	switch {
	case k.cluster.Name != "":
		return k.cluster.String()
	case k.local.Name != "":
		return "the ClusterQueue behind LocalQueue " + k.local.Name
	}
	return "its ClusterQueue"
}

// explainAdmissionChecks is for a Workload that has its quota.
func (k *kueueWait) explainAdmissionChecks(w *addon.Workload) {
	v := k.v
	if reserved := w.QuotaReserved().LastTransitionTime.Time; !reserved.IsZero() && !v.Since.IsZero() {
		v.Since = reserved
	}
	// The usual check waits for nodes to be provisioned.
	v.AllowTime(k.Thresholds.NodeComing, "it has its quota, and is waiting for Kueue's admission checks")
	advice := "find out what the controller of the admission check is waiting for"
	unready := slices.IndexFunc(w.Status.AdmissionChecks, func(c addon.AdmissionCheck) bool { return c.State != "Ready" })
	switch {
	case unready >= 0:
		check := w.Status.AdmissionChecks[unready]
		v.SetSummary("it has its quota in %s, but admission check %s is %s", k.queueTitle(), check.Name, check.State)
		if check.Message != "" {
			v.AddDetail("the check says: %s", phrase.Quote(check.Message))
		}
	case w.Conditions().Get("Admitted").Reason == "PendingDelayedTopologyRequests":
		v.SetSummary("it has its quota in %s and has passed its admission checks, but Kueue has not placed it in the topology yet", k.queueTitle())
		advice = "check that the nodes provisioned for it are Ready and have the labels of the Topology"
	default:
		v.SetSummary("it has its quota in %s, and is waiting for Kueue's admission checks", k.queueTitle())
	}
	v.AddFix(finding.Safe, "%s", advice).WithCommands(describeWorkload(k.Pass, w))
}

// explainWorkingQueue is for a Workload that a working queue does not admit.
func (k *kueueWait) explainWorkingQueue(w *addon.Workload) {
	v := k.v
	describe := describeWorkload(k.Pass, w)
	permanent := slices.Contains([]string{"Inadmissible", "Misconfigured", "NoMatchingFlavor", "ExceedsMaxQuota"}, k.reason)
	switch {
	case k.refusal.Sign == message.OwnFault:
		v.SetSummary("Kueue has not admitted it: %s", k.refusal.Means)
		v.AddDetail("Kueue says: %s", phrase.Quote(k.text))
		v.AddFix(finding.Restarts, "%s", k.refusal.Remedy).WithCommands(describe)
	case k.refusal.Cause == "" && permanent:
		v.SetSummary("Kueue will not admit it as it is (%s): %s", k.reason, phrase.Quote(k.text))
		v.AddFix(finding.Safe, "fix what Kueue reports, in the job or in %s. Waiting will not help", k.queueTitle()).WithCommands(describe)
	case k.refusal.Means == "":
		v.Severity = finding.Warning
		v.LimitConfidence(finding.Likely)
		v.SetSummary("it is waiting for Kueue to admit it to %s", k.queueTitle())
		if k.text != "" && k.refusal.Cause == "" {
			v.AddDetail("Kueue says: %s", phrase.Quote(k.text))
		}
		v.AddFix(finding.Safe, "read the conditions of its Workload. If it has none, it is queued behind others or Kueue's controller is down").
			WithCommands(describe)
		k.addQueueUsage()
	default:
		k.explainQuota()
		k.addQueueUsage()
	}
}

func (k *kueueWait) explainQuota() {
	v, refusal := k.v, k.refusal
	describe := cmp.Or(k.describeClusterQueue(), k.Kubectl.Command("", "describe", string(snapshot.ClusterQueues)))
	v.SetSharedCulprit(k.cluster)
	v.Variant = refusal.Means
	v.SetSummary("Kueue has not admitted it: %s %s", k.queueTitle(), refusal.Means)
	switch refusal.Sign {
	case message.QuotaTaken:
		// Waiting for its turn is what a queue is for.
		v.Severity = finding.Warning
		v.AddDetail("the unused quota is short by %s", shortfall(refusal))
		v.AddFix(finding.Safe, "wait for admitted workloads to finish, or ask the queue's owner to raise the %s quota of flavor %s",
			refusal.Resource, refusal.Key).WithCommands(describe)
	case message.OverQuota:
		v.AddDetail("waiting will not help: it would not fit even if the queue were empty")
		v.AddFix(finding.Safe, "request less %s, or ask the queue's owner to raise the quota of flavor %s", refusal.Resource, refusal.Key).
			WithCommands(describe)
	default:
		if !strings.Contains(refusal.Means, refusal.Detail) {
			v.AddDetail("Kueue says: %s", phrase.Quote(refusal.Detail))
		}
		v.AddFix(refusal.Risk(), "%s", refusal.Remedy).WithCommands(describe)
	}
	if message.Preempting(k.text) {
		v.AllowTime(k.Thresholds.NodeComing, "Kueue is preempting other workloads for it")
		v.AddDetail("Kueue is preempting other workloads for it, and is waiting for them to stop")
	}
}

// shortfall gives the amount in Kueue's refusal its unit.
func shortfall(refusal message.Fact) string {
	quantity, err := resource.ParseQuantity(refusal.Detail)
	if err != nil {
		return refusal.Detail + " " + refusal.Resource
	}
	name := corev1.ResourceName(refusal.Resource)
	amount := kube.Units(name, quantity)
	return kube.UnitOf(name, amount).Long(amount)
}

// addQueueUsage gives the ClusterQueue's quota and usage of the resource that is short.
func (k *kueueWait) addQueueUsage() {
	queue := k.ClusterQueues.Get("", k.cluster.Name)
	if queue == nil {
		return
	}
	flavor, name := k.refusal.Key, corev1.ResourceName(k.refusal.Resource)
	if quota, found := queue.Quota(flavor, name); found {
		unit := kube.UnitOf(name, kube.Units(name, quota))
		text := fmt.Sprintf("has a quota of %s in flavor %s", unit.Long(kube.Units(name, quota)), flavor)
		if reserved, known := queue.Reserved(flavor, name); known {
			text += fmt.Sprintf(", with %s reserved", unit.Short(kube.Units(name, reserved)))
		}
		k.v.Cite(queue, "%s", text)
		k.v.AddDetail("the queue %s", text)
	}
	if waiting := queue.Status.PendingWorkloads; waiting > 1 {
		k.v.AddDetail("%d workloads are waiting in the queue", waiting)
	}
}
