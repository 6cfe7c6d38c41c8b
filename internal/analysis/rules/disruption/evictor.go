package disruption

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// evictor is who asks for an eviction: a well-known program, a user in an audit log, or both. The output calls it the sender.
type evictor struct{ name, user string }

const unknownActor = "something"

func (e evictor) known() bool { return e != evictor{} }

func (e evictor) orUnknown() string { return cmp.Or(e.String(), unknownActor) }

func (e evictor) String() string {
	switch {
	case e.user == "":
		return e.name
	case e.name == "":
		return "user " + e.user
	}
	return e.name + " (user " + e.user + ")"
}

// evictorAdvice says how to stop each well-known evictor.
var evictorAdvice = map[string]string{
	message.Karpenter: `annotate the pods with karpenter.sh/do-not-disrupt: "true", or give the NodePool a longer consolidateAfter`,
	message.Autoscaler: `annotate the pods with cluster-autoscaler.kubernetes.io/safe-to-evict: "false", ` +
		"or find out why each new node counts as unneeded",
	message.Descheduler: "exclude them in the descheduler's policy, or make the scheduler's preferences agree with that policy",
	message.VPA: "check that the VPA admission controller is running, because a new pod without the recommended requests is evicted again. " +
		"Or set updateMode: Initial",
	message.TaintManager: "find out what puts the NoExecute taint on the nodes, and fix the cause. " +
		"Tolerate the taint without tolerationSeconds only if the pods belong there",
	message.Scheduler: "give them a priorityClassName with a higher priority, or add node capacity so that both workloads fit",
	message.Kubelet:   "reduce the pressure on the node, or set the requests to what the pod really uses, so that it gets a node with enough free",
	message.Kured:     "find out why the node still needs a reboot after each one, or why its drain never finishes",
	message.Handler:   "find out why the machine keeps getting termination notices, or move the pods to machines that are not interrupted",
	message.Drain:     "find the script that keeps running that drain",
}

// adviseOnEvictor says how to make the evictor leave the workload alone.
func (l *loop) adviseOnEvictor(by evictor) {
	if advice := evictorAdvice[by.name]; advice != "" {
		l.AddFix(finding.Restarts, "stop %s from removing the pods of %s: %s", by.name, l.evictions.workload(), advice)
	}
	if by.user == "" {
		return
	}
	user := userRef(by.user)
	l.Culprit = cmp.Or(l.Culprit, user)
	for _, w := range l.activeWorkloads() {
		if serviceAccountOf(w) == user {
			l.AddDetail("that ServiceAccount is used by %s", w.Ref)
			l.AddFix(finding.Safe, "read the log of %s to see why it removes the pod", w.Ref).
				WithCommands(l.p.Kubectl.On("logs", w.Ref, "--tail=200"))
			return
		}
	}
	if by.name == "" {
		l.AddFix(finding.Restarts, "find what runs as %s, and stop it or make it skip this workload", by.user)
	}
}

// userRef names the ServiceAccount or the user behind a user name of the audit log.
func userRef(user string) finding.Ref {
	if namespace, name, err := serviceaccount.SplitUsername(user); err == nil {
		return finding.Ref{Kind: "ServiceAccount", Namespace: namespace, Name: name}
	}
	return finding.Ref{Kind: "User", Name: user}
}

func serviceAccountOf(w kube.Workload) finding.Ref {
	return finding.Ref{Kind: "ServiceAccount", Namespace: w.Ref.Namespace, Name: admit.ServiceAccount(&corev1.Pod{Spec: w.Template.Spec})}
}

// activeWorkloads returns the cluster's Deployments, DaemonSets and CronJobs that are meant to run.
func (l *loop) activeWorkloads() []kube.Workload {
	rule.ListOptional(l.p, &l.p.Deployments, "")
	rule.ListOptional(l.p, &l.p.DaemonSets, "")
	rule.ListOptional(l.p, &l.p.CronJobs, "")
	kinds := []string{"Deployment", "DaemonSet", "CronJob"}
	return filter(l.p.Workloads(""), func(w kube.Workload) bool { return !w.Idle && slices.Contains(kinds, w.Ref.Kind) })
}

// findSuspect returns the evictor that has marked the node or a pod, if one has.
func (l *loop) findSuspect() evictor {
	if node := rule.GetOptional(l.p, &l.p.Nodes, "", l.node); node != nil {
		if name, mark := message.Drainer(node); name != "" {
			l.Cite(node, "has %s, which %s sets", mark, name)
			return evictor{name: name}
		}
	}
	for _, pod := range l.p.PodsUnder(l.evictions.workload()) {
		target := kube.PodCondition(pod, corev1.DisruptionTarget)
		if target.Status != corev1.ConditionTrue {
			continue
		}
		l.Cite(pod, "DisruptionTarget: %s", target.Reason)
		if name := message.Disruptor(target.Reason); name != "" {
			return evictor{name: name}
		}
		l.AddDetail("pod %s was removed through the eviction API", pod.Name)
	}
	return evictor{}
}

// explainReason adds the reason that the evictor gives in its events about the pod or the node, and returns it.
func (l *loop) explainReason(by evictor) string {
	reason := filter(l.evictions.steps, func(s step) bool { return s.Actor == by.name }).reason()
	if node := rule.GetOptional(l.p, &l.p.Nodes, "", l.node); node != nil && reason == "" {
		for _, e := range l.p.Events(node) {
			if name, given := message.Motive(e.Reason, e.Message); name != "" && name == by.name {
				l.CiteEvent(e)
				reason = given
			}
		}
	}
	l.addReason(reason)
	if reason == "" && by.name == message.Karpenter {
		l.AddDetail("Karpenter's log says why it removes the node (consolidation, drift, expiry or a spot interruption), " +
			"on the line that starts the disruption")
	}
	return reason
}

func (l *loop) evictionWebhooks() []string {
	rule.ListOptional(l.p, &l.p.ValidatingWebhooks, "")
	return admit.EvictionGuards(l.p.Snapshot, l.evictions.namespace())
}

// evictionAuditPolicy is the smallest audit policy that records who evicts and deletes pods.
const evictionAuditPolicy = `rules:
- level: Metadata
  verbs: [create, delete]
  resources:
  - group: ""
    resources: [pods, pods/eviction]
`

// explainUnknownEvictor says who the evictor may be, and how to find out.
func (l *loop) explainUnknownEvictor() {
	const maxCommands = 4
	l.AddDetail("nothing that was read names the sender")
	var candidates []string
	for _, w := range l.activeWorkloads() {
		if !message.Evicts(w.Ref.Name, w.Template.Spec.Containers) {
			continue
		}
		candidates = append(candidates, w.Ref.String())
		if w.Ref.Kind != "CronJob" && len(l.Next) < maxCommands {
			l.ToConfirm(l.p.Kubectl.On("logs", w.Ref, "--since=1h"))
		}
	}
	switch {
	case len(candidates) > 0:
		l.AddDetail("in this cluster, %s may evict pods. So may anyone with kubectl", phrase.List(candidates, 6))
	case l.p.Deployments.Known(""):
		l.AddDetail("none of the usual senders (Karpenter, cluster-autoscaler, the descheduler, VPA, a node termination handler, kured) " +
			"runs in the cluster. It may be the cloud provider's autoscaler, an operator or a script")
	}
	l.AddFix(finding.Safe, "find the sender in the API server's audit log: pass the log with --audit-log, or with -f next to a dump. "+
		"This audit policy rule records what is needed").WithManifest(evictionAuditPolicy)
}
