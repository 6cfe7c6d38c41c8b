package scheduling

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

const (
	// volumeBindWait is the scheduler's ten minutes of waiting for a volume, and a minute for it to report the timeout.
	volumeBindWait = 11 * time.Minute
	// schedulerLag is far longer than a working scheduler takes to renew its Lease or to try a new pod.
	schedulerLag = time.Minute
)

// diagnoseSilentScheduler is for a pod on which no scheduler has reported anything.
func diagnoseSilentScheduler(s *pending.State) *rule.Verdict {
	if v := diagnoseUnseenPVC(s); v != nil {
		return v
	}
	name := s.Pod.Spec.SchedulerName
	v := s.Start(cause.SchedulerAbsent)
	v.SetSharedCulprit(finding.Ref{Kind: "Scheduler", Name: cmp.Or(name, corev1.DefaultSchedulerName)})
	v.AllowTime(s.Thresholds.Unscheduled, "no scheduler has tried it yet")
	v.Cite(s.Pod, "Pending%s with no node, no PodScheduled condition and no event from a scheduler", s.For(v.Since))
	if !s.UsesDefaultScheduler() {
		explainCustomScheduler(s, v, name)
		return v
	}
	v.SetSummary("kube-scheduler has not tried to schedule the pod, so it is down or cannot reach the API server")
	if name == "" && !s.Shows(s.Pod, snapshot.Spec) {
		v.Confidence = finding.Likely
		v.SetSummary("no scheduler has tried the pod: either kube-scheduler is down, or the pod names a scheduler that is not running")
		v.ToConfirm(s.Kubectl.On("get", snapshot.RefOf(s.Pod), "-o", "jsonpath={.spec.schedulerName}"))
	}
	explainDefaultScheduler(s, v)
	return v
}

// diagnoseUnseenPVC allows for a scheduler that has chosen a node and is waiting for a volume. It reports nothing while it waits.
func diagnoseUnseenPVC(s *pending.State) *rule.Verdict {
	uses := kube.PVCsOf(s.Pod)
	i := slices.IndexFunc(uses, func(use kube.PVCUse) bool { return s.PVCs.Get(s.Pod.Namespace, use.PVC) == nil })
	since := s.PendingSince()
	mayStillWait := since.IsZero() || s.Within(volumeBindWait, since)
	if i < 0 || !s.UsesDefaultScheduler() || !mayStillWait {
		return nil
	}
	v := s.Start(cause.ClaimUnbound)
	v.MarkVague(finding.Possible)
	v.AllowTime(s.Thresholds.Unscheduled, "it has no node yet")
	v.SetSharedCulprit(kube.PVCRef(s.Pod.Namespace, uses[i].PVC))
	v.SetSummary("the pod is probably waiting for a volume for PVC %q, which is not in the input", uses[i].PVC)
	v.AddDetail("the scheduler has reported nothing. That happens while it waits for a provisioner, but also when it is down")
	v.ToConfirm(s.Kubectl.On("describe", v.Culprit))
	v.AddFix(finding.Safe, "read the PVC's events. If it is bound, check kube-scheduler")
	return v
}

func explainCustomScheduler(s *pending.State, v *rule.Verdict, name string) {
	v.SetSummary("the pod asks for scheduler %q, which has not tried to schedule it", name)
	if similar, found := nearmiss.Find(name, []string{corev1.DefaultSchedulerName}); found {
		v.AddDetail("did you mean %q?", similar)
	}
	v.AddDetail("the default scheduler ignores such a pod, and Kubernetes reports no error for a scheduler that does not exist")
	if scheduled := lastScheduledBy(s.Pass, name); scheduled.After(v.Since) {
		v.Confidence = finding.Possible
		v.AddDetail("that scheduler placed another pod%s, so it is running and may be holding this one in a queue", s.Ago(scheduled))
	}
	v.AddFix(finding.Safe, "install or restart scheduler %q", name)
	v.AddFix(finding.Restarts, "remove schedulerName from %s to use the default scheduler", s.Owner).WithAction(finding.SetScheduler)
}

func explainDefaultScheduler(s *pending.State, v *rule.Verdict) {
	lease := rule.GetOptional(s.Pass, &s.Leases, metav1.NamespaceSystem, "kube-scheduler")
	hasLease := lease != nil && lease.Spec.RenewTime != nil
	switch {
	case hasLease && !s.Within(schedulerLag, lease.Spec.RenewTime.Time):
		renewed := s.Ago(lease.Spec.RenewTime.Time)
		v.Cite(lease, "last renewed%s", renewed)
		v.AddDetail("its leader Lease was last renewed%s. A running scheduler renews it every few seconds", renewed)
	case hasLease, lastScheduledBy(s.Pass, corev1.DefaultSchedulerName).After(v.Since.Add(schedulerLag)):
		v.Confidence = finding.Possible
		v.AddDetail("the scheduler seems to be running, so it may be far behind, or unable to update this pod")
	default:
		v.LimitConfidence(finding.Likely)
	}
	for _, pod := range s.Pods.In(metav1.NamespaceSystem) {
		if pod.Labels["component"] == "kube-scheduler" && !kube.PodReady(pod) {
			v.AddDetail("the scheduler's pod %s is not ready", pod.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
		}
	}
	v.AddFix(finding.Safe, "get kube-scheduler running again. On a managed cluster, contact the provider").
		WithCommands(s.Kubectl.Command(metav1.NamespaceSystem, "get", "pods", "-l", "component=kube-scheduler", "-o", "wide"))
}

// lastScheduledBy returns when that scheduler last bound a pod, as far as the events tell.
func lastScheduledBy(p *rule.Pass, scheduler string) time.Time {
	type key string
	return rule.Memo(p, key(scheduler), func() (last time.Time) {
		for _, pod := range p.Pods.All() {
			if pod.Spec.SchedulerName != scheduler || pod.Spec.NodeName == "" {
				continue
			}
			// A pod that names its node gets the condition from the kubelet, but only a scheduler leaves an event.
			if e, found := p.EventsOf(pod).Latest("Scheduled"); found {
				last = kube.Newest(last, e.Last)
			}
		}
		return last
	})
}
