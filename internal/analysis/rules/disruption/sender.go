package disruption

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// sender is who asks for an eviction: a program that is known by name, a user in an audit log, or both.
type sender struct{ name, user string }

func senderOf(steps []step) sender {
	return sender{last(steps, actor), last(steps, func(s step) string { return s.User })}
}

func (s sender) String() string {
	switch {
	case s.user == "":
		return s.name
	case s.name == "":
		return "user " + s.user
	}
	return s.name + " (user " + s.user + ")"
}

// remedies say how to stop each sender from coming back.
var remedies = map[string]string{
	message.Karpenter:    "annotate its pods karpenter.sh/do-not-disrupt: \"true\", or give the NodePool a longer consolidateAfter",
	message.Autoscaler:   "annotate its pods cluster-autoscaler.kubernetes.io/safe-to-evict: \"false\", or find why each new node counts as unneeded",
	message.Descheduler:  "exclude it in the descheduler's policy, or make the scheduler's preferences agree with that policy",
	message.VPA:          "check that the VPA admission controller runs, since new pods that do not get the recommendation are evicted again; or set updateMode: Initial",
	message.TaintManager: "find what puts the NoExecute taint on its nodes, and mend the reason for that; tolerate the taint with no tolerationSeconds only if the pods belong there",
	message.Scheduler:    "give it a higher priorityClassName, or add room so that both fit",
	message.Kubelet:      "relieve the node of that pressure, or request what the pod really uses so that it gets a node with room",
	message.Kured:        "find why the node still wants a reboot after each one, or why its drain never ends",
	message.Handler:      "find why the machine keeps being announced as ending, or move it to machines that are not interrupted",
	message.Drain:        "find the script that keeps running that drain",
}

// stop says how to make the sender leave the pod alone.
func (l *loop) stop(from sender) {
	if remedy := remedies[from.name]; remedy != "" {
		l.AddFix(finding.Restarts, "stop %s from removing the pods of %s: %s", from.name, l.story.Lineage.Workload().Ref, remedy)
	}
	if from.user == "" {
		return
	}
	l.Culprit = cmp.Or(l.Culprit, finding.Ref{Kind: "User", Name: from.user})
	account, isAccount := strings.CutPrefix(from.user, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(account, ":")
	if isAccount && l.Culprit.Kind == "User" {
		l.Culprit = finding.Ref{Kind: "ServiceAccount", Namespace: namespace, Name: name}
	}
	for _, w := range l.running() {
		if isAccount && w.Ref.Namespace == namespace && admit.ServiceAccount(&corev1.Pod{Spec: w.Template.Spec}) == name {
			l.AddDetail("that account is used by %s", w.Ref)
			l.AddFix(finding.Safe, "read in the log of %s why it wants the pod gone", w.Ref).WithCommands(l.p.Kubectl.On("logs", w.Ref, "--tail=200"))
			return
		}
	}
	if from.name == "" {
		l.AddFix(finding.Safe, "find what runs as %s, and stop it or have it leave this workload alone", from.user)
	}
}

// running returns the cluster's Deployments, DaemonSets and CronJobs that are not at rest.
func (l *loop) running() []kube.Workload {
	rule.ListOptional(l.p, &l.p.Deployments, "")
	rule.ListOptional(l.p, &l.p.DaemonSets, "")
	rule.ListOptional(l.p, &l.p.CronJobs, "")
	return slices.DeleteFunc(l.p.Workloads(""), func(w kube.Workload) bool {
		return w.Idle || !slices.Contains([]string{"Deployment", "DaemonSet", "CronJob"}, w.Ref.Kind)
	})
}

// suspect returns the sender that has left its mark on the node or the pod, if one has.
func (l *loop) suspect() sender {
	if node := rule.GetOptional(l.p, &l.p.Nodes, "", l.node); node != nil {
		if name, mark := message.Drainer(node); name != "" {
			l.Cite(node, "has %s, which %s sets", mark, name)
			return sender{name: name}
		}
	}
	for _, pod := range l.p.PodsUnder(l.story.Lineage.Workload().Ref) {
		target := kube.PodCondition(pod, corev1.DisruptionTarget)
		if target.Status != corev1.ConditionTrue {
			continue
		}
		l.Cite(pod, "DisruptionTarget: %s", target.Reason)
		if name := message.Disruptor(target.Reason); name != "" {
			return sender{name: name}
		}
		l.AddDetail("pod %s was removed through the eviction API", pod.Name)
	}
	return sender{}
}

// motive returns why the sender is at it, from its own word on the pod or the node.
func (l *loop) motive(from sender) string {
	reason := last(slices.DeleteFunc(slices.Clone(l.story.steps), func(s step) bool { return s.Actor != from.name }), why)
	if node := rule.GetOptional(l.p, &l.p.Nodes, "", l.node); node != nil && reason == "" {
		for _, e := range l.p.Events(node) {
			if name, said := message.Motive(e.Reason, e.Message); name != "" && name == from.name {
				l.CiteEvent(e)
				reason = said
			}
		}
	}
	if reason != "" {
		l.AddDetail("its reason: %s", reason)
	} else if from.name == message.Karpenter {
		l.AddDetail("why it is removing the node (consolidation, drift, expiry or a spot interruption) is in its log, on the line that begins the disruption")
	}
	return reason
}

func (l *loop) evictionWebhooks() []string {
	rule.ListOptional(l.p, &l.p.ValidatingWebhooks, "")
	return admit.EvictionGuards(l.p.Snapshot, l.story.Lineage[0].Ref.Namespace)
}

// unknownSender says that the sender is not known, who it may be, and how to find out.
func (l *loop) unknownSender() {
	l.AddDetail("nothing in the evidence names the sender")
	var candidates []string
	for _, w := range l.running() {
		if message.Evicts(w.Ref.Name, w.Template.Spec.Containers) {
			if candidates = append(candidates, w.Ref.String()); w.Ref.Kind != "CronJob" && len(l.Next) < 4 {
				l.ToConfirm(l.p.Kubectl.On("logs", w.Ref, "--since=1h"))
			}
		}
	}
	switch {
	case len(candidates) > 0:
		l.AddDetail("of what runs in the cluster, %s may evict pods; so may anyone with kubectl", phrase.List(candidates, 6))
	case l.p.Deployments.Known(""):
		l.AddDetail("none of the usual senders (Karpenter, cluster-autoscaler, the descheduler, VPA, a node termination handler, kured) runs in the cluster. A provider's own autoscaler, an operator or a script may be at it")
	}
	l.AddFix(finding.Safe, "name the sender from the API server's audit log: give that with --audit-log, or with -f beside a dump. This rule in the audit policy records what is needed").
		WithManifest("rules:\n- level: Metadata\n  verbs: [create, delete]\n  resources:\n  - group: \"\"\n    resources: [pods, pods/eviction]\n")
}
