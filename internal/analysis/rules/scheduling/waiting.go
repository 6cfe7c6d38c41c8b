package scheduling

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (q *inquiry) gated() *rule.Verdict {
	var gates []string
	for _, gate := range q.pod.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
	}
	if len(gates) == 0 && kube.PodCondition(q.pod, corev1.PodScheduled).Reason != corev1.PodReasonSchedulingGated {
		return nil
	}
	v := q.start(cause.SchedulingGated)
	v.AllowTime(q.Thresholds.Unscheduled, "a scheduling gate holds it")
	if len(gates) == 0 && workloadFor(q.Pass, q.pod) != nil {
		return q.kueueGate(v, []string{addon.AdmissionGate})
	}
	if len(gates) == 0 {
		v.SetSummary("scheduling gates hold it, and no scheduler looks at it until they are lifted")
		v.ToConfirm(q.Kubectl.On("get", snapshot.RefOf(q.pod), "-o", "jsonpath={.spec.schedulingGates}"))
		v.AddFix(finding.Safe, "find the controller that the gate is named after, and why it has not lifted it")
		return v
	}
	v.Cite(q.pod, "schedulingGates: %s", phrase.List(gates, 5))
	if slices.ContainsFunc(gates, message.QueueGate) {
		return q.kueueGate(v, gates)
	}
	v.SetSummary("it is held by scheduling %s %s, which %s not been lifted", phrase.Plural(len(gates), "gate", "gates"), phrase.List(gates, 3), phrase.Plural(len(gates), "has", "have"))
	v.AddDetail("no scheduler looks at a gated pod. Lifting a gate is up to the controller that it is named after")
	v.AddFix(finding.Safe, "find why the controller behind %s has not lifted it", gates[0])
	v.AddWeakeningFix("if nothing is going to, lift the gates by hand; what they wait for is then skipped").WithAction(finding.LiftGate).
		WithCommands(q.Kubectl.On("patch", snapshot.RefOf(q.pod), "--type=merge", "-p", kubectl.JSON(kubectl.Nest([]string(nil), "spec", "schedulingGates"))))
	return v
}

// silence is for a pod that no scheduler has said anything about.
func (q *inquiry) silence() *rule.Verdict {
	name := q.pod.Spec.SchedulerName
	if v := q.unseenClaim(); v != nil {
		return v
	}
	v := q.start(cause.SchedulerAbsent)
	v.AllowTime(q.Thresholds.Unscheduled, "no scheduler has looked at it yet")
	v.Cite(q.pod, "Pending%s with no node, no PodScheduled condition and no word from a scheduler", q.For(v.Since))
	if name == "" && !q.Shows(q.pod, snapshot.Spec) {
		v.Confidence = finding.Likely
		v.SetSharedCulprit(finding.Ref{Kind: "Scheduler", Name: corev1.DefaultSchedulerName})
		v.SetSummary("no scheduler has looked at it: either kube-scheduler is down, or the pod names a scheduler that does not run")
		v.ToConfirm(q.Kubectl.On("get", snapshot.RefOf(q.pod), "-o", "jsonpath={.spec.schedulerName}"))
		q.defaultScheduler(v)
		return v
	}
	if name == "" || name == corev1.DefaultSchedulerName {
		v.SetSharedCulprit(finding.Ref{Kind: "Scheduler", Name: corev1.DefaultSchedulerName})
		v.SetSummary("kube-scheduler has not looked at it, so it is down or cut off from the API server")
		q.defaultScheduler(v)
		return v
	}
	v.SetSharedCulprit(finding.Ref{Kind: "Scheduler", Name: name})
	v.SetSummary("it asks for scheduler %q, which has not looked at it", name)
	v.AddDetail("the default scheduler leaves such a pod alone, and nothing reports a scheduler that does not exist")
	if meant, slip := nearmiss.Find(name, []string{corev1.DefaultSchedulerName}); slip {
		v.AddDetail("the name looks like a slip for %s", meant)
	}
	if placed := q.lastPlacedBy(name); placed.After(v.Since) {
		v.Confidence = finding.Possible
		v.AddDetail("that scheduler did place another pod%s, so it runs and may be holding this one in a queue", q.Ago(placed))
	}
	v.AddFix(finding.Safe, "install or restart scheduler %q", name)
	v.AddFix(finding.Restarts, "remove schedulerName from %s to use the default scheduler", q.author).WithAction(finding.SetScheduler)
	return v
}

// unseenClaim covers a scheduler that has chosen a node and waits for a volume, which it does in silence for ten minutes.
func (q *inquiry) unseenClaim() *rule.Verdict {
	uses := kube.PVCsOf(q.pod)
	i := slices.IndexFunc(uses, func(use kube.PVCUse) bool { return q.PVCs.Get(q.pod.Namespace, use.PVC) == nil })
	v := q.start(cause.ClaimUnbound)
	if name := q.pod.Spec.SchedulerName; i < 0 || (name != "" && name != corev1.DefaultSchedulerName) || (!v.Since.IsZero() && !q.Within(11*time.Minute, v.Since)) {
		return nil
	}
	v.MarkVague(finding.Possible)
	v.AllowTime(q.Thresholds.Unscheduled, "it has no node yet")
	v.SetSharedCulprit(kube.PVCRef(q.pod.Namespace, uses[i].PVC))
	v.SetSummary("it probably waits for a volume for claim %q, which is not in the evidence", uses[i].PVC)
	v.AddDetail("no scheduler has said anything. That is how a wait for a provisioner looks, and also how a scheduler that is down does")
	v.ToConfirm(q.Kubectl.On("describe", v.Culprit))
	v.AddFix(finding.Safe, "read the claim's events; if it is bound, check kube-scheduler")
	return v
}

type scheduler string

// lastPlacedBy returns when that scheduler last bound a pod, as far as the pods tell.
func (q *inquiry) lastPlacedBy(name string) time.Time {
	return rule.Memo(q.Pass, scheduler(name), func() (last time.Time) {
		for _, pod := range q.Pods.All() {
			// A pod that names its node gets the condition from the kubelet, but only a scheduler leaves an event.
			if pod.Spec.SchedulerName == name && pod.Spec.NodeName != "" {
				if e, found := q.EventsOf(pod).Latest("Scheduled"); found {
					last = kube.Newest(last, e.Last)
				}
			}
		}
		return last
	})
}

func (q *inquiry) defaultScheduler(v *rule.Verdict) {
	lease := rule.GetOptional(q.Pass, &q.Leases, metav1.NamespaceSystem, "kube-scheduler")
	switch placed := q.lastPlacedBy(corev1.DefaultSchedulerName); {
	case lease != nil && lease.Spec.RenewTime != nil && !q.Within(time.Minute, lease.Spec.RenewTime.Time):
		v.Cite(lease, "last renewed%s", q.Ago(lease.Spec.RenewTime.Time))
		v.AddDetail("its leader lease was last renewed%s; a live scheduler renews it every few seconds", q.Ago(lease.Spec.RenewTime.Time))
	case lease != nil && lease.Spec.RenewTime != nil, placed.After(v.Since.Add(time.Minute)):
		v.Confidence = finding.Possible
		v.AddDetail("the scheduler shows signs of life, so it may be far behind or unable to write to this pod")
	default:
		v.LimitConfidence(finding.Likely)
	}
	for _, pod := range q.Pods.In(metav1.NamespaceSystem) {
		if pod.Labels["component"] == "kube-scheduler" && !kube.PodReady(pod) {
			v.AddDetail("its pod %s is not ready", pod.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
		}
	}
	v.AddFix(finding.Safe, "bring kube-scheduler back; on a managed cluster, tell the provider").
		WithCommands(q.Kubectl.Command(metav1.NamespaceSystem, "get", "pods", "-l", "component=kube-scheduler", "-o", "wide"))
}

func (q *inquiry) noNodes(v *rule.Verdict) {
	v.SetSharedCulprit(finding.Ref{Kind: "Cluster", Name: "nodes"})
	v.SetSummary("the cluster has no nodes")
	v.AddDetail("pod %s has nowhere to run. A machine that runs but is not listed has failed to join", q.pod.Name)
	v.AddFix(finding.Safe, "add a node, or read the kubelet's log on one that should have joined; it needs a way to the API server and an identity that the cluster accepts")
}

func (q *inquiry) preemption(v *rule.Verdict) {
	if node := q.pod.Status.NominatedNodeName; node != "" {
		v.AllowTime(q.Thresholds.NodeComing, "a preemption is making room for it on %s", node)
		var leaving []string
		for _, pod := range q.PodsOn(node) {
			if pod.DeletionTimestamp != nil {
				leaving = append(leaving, pod.Name)
				v.Behind = append(v.Behind, snapshot.RefOf(pod))
			}
		}
		if len(leaving) > 0 {
			v.AddDetail("a preemption is under way on %s, and waits for %s to end", node, phrase.List(leaving, 3))
		} else {
			v.AddDetail("a preemption has promised it room on %s", node)
		}
	}
	type displaced string
	events := rule.Memo(q.Pass, displaced(q.pod.Namespace), func() snapshot.EventList { return q.EventsIn(q.pod.Namespace, "Preempted") })
	if e, found := events.LatestWhere(q.predecessor); found {
		v.CiteEvent(e)
		v.AddDetail("it replaces %s, which a pod of higher priority preempted%s", e.Object.InvolvedObject.Name, q.Ago(e.Last))
		v.AddFix(finding.Restarts, "give %s a higher priorityClassName if it must not be displaced", q.author)
	}
}

func names(nodes []placement.Node) string { return phrase.List(placement.Names(nodes), 3) }
