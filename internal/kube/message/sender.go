package message

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// senders are matched against a user's name and user agent, or a workload's name and images.
var senders = newTable(
	row{pattern: `karpenter`, actor: Karpenter},
	row{pattern: `cluster-?autoscaler`, actor: Autoscaler},
	row{pattern: `descheduler`, actor: Descheduler},
	row{pattern: `vpa-updater|vertical-pod-autoscaler-updater`, actor: VPA},
	row{pattern: `termination-handler|spot-interrupt`, actor: Handler},
	row{pattern: `\bkured\b`, actor: Kured},
	row{pattern: `kube-system:(?:node-controller|taint-eviction-controller)`, actor: TaintManager},
	row{pattern: `^system:kube-scheduler`, actor: Scheduler},
	row{pattern: `strimzi-cluster-operator`, actor: "the Strimzi operator"},
	row{pattern: `\bkubectl(?:\.exe)?/`, actor: Drain},
)

// Evicts is true of a workload that, going by its name or its images, may well evict pods.
func Evicts(name string, containers []corev1.Container) bool {
	for _, c := range containers {
		name += " " + c.Image
	}
	// Strimzi and images of kubectl are far more often there for other work.
	if sender, known := senders.find(name); known && sender.actor != Drain && !strings.Contains(name, "strimzi") {
		return true
	}
	return evictorName().MatchString(name) && !strings.Contains(name, "drain-cleaner")
}

var evictorName = lazy(`evict|drain|rebalanc|reaper|chaos|upgrade-controller`)

// Drainer returns the sender that has marked a node as one that it is emptying, and the mark.
func Drainer(node *corev1.Node) (sender, mark string) {
	for _, t := range node.Spec.Taints {
		switch {
		case strings.HasPrefix(t.Key, "karpenter.sh/disrupt"):
			return Karpenter, "the taint " + t.Key
		case t.Key == "ToBeDeletedByClusterAutoscaler":
			return Autoscaler, "the taint " + t.Key
		case strings.HasPrefix(t.Key, "aws-node-termination-handler/"), t.Key == "cloud.google.com/impending-node-termination":
			return Handler, "the taint " + t.Key
		}
	}
	if key := "weave.works/kured-reboot-in-progress"; node.Annotations[key] != "" {
		return Kured, "the annotation " + key
	}
	if node.DeletionTimestamp != nil && slices.Contains(node.Finalizers, "karpenter.sh/termination") {
		return Karpenter, "the finalizer karpenter.sh/termination"
	}
	return "", ""
}

// Disruptor returns the sender that the reason of a pod's DisruptionTarget condition names, if it names one.
func Disruptor(reason string) string {
	switch reason {
	case "DeletionByTaintManager":
		return TaintManager
	case corev1.PodReasonPreemptionByScheduler:
		return Scheduler
	case corev1.PodReasonTerminationByKubelet:
		return Kubelet
	}
	return ""
}

var motives = newTable(
	row{pattern: `^DisruptionTerminating: Disrupting Node(?:Claim)?: (?P<detail>.*)`, actor: Karpenter},
	row{pattern: `^(?:SpotInterrupted|SpotRebalanceRecommendation|InstanceStopping|InstanceUnhealthy): (?P<detail>.*)`, actor: Karpenter},
	row{pattern: `^ScaleDown: (?P<detail>.*(?:toBeDeleted|unschedulable|removed).*)`, actor: Autoscaler},
	row{pattern: `^(?:SpotInterruption|RebalanceRecommendation|ScheduledEvent|ASGLifecycle|SQSTermination): (?P<detail>.*)`,
		actor: Handler},
)

// Motive reads an event about a node, in which a sender says why it is emptying that.
func Motive(reason, text string) (sender, why string) {
	fact := motives.factOf(reason + ": " + normal(text))
	return fact.actor, fact.Detail
}

// Stopping is true of the kubelet's event for a container whose pod is ending, as against one that a probe has killed.
func Stopping(text string) bool { return strings.HasPrefix(normal(text), "Stopping container") }

// Mentions is true if a message has the name as a word of its own.
func Mentions(text, name string) bool { return slices.Contains(strings.Fields(text), name) }

// Pressure is true of the key of a taint that marks a node under pressure.
func Pressure(key string) bool {
	return strings.HasPrefix(key, "node.kubernetes.io/") && strings.HasSuffix(key, "-pressure")
}

// Audit is the reason of the event that stands for a request in an audit log.
const Audit = "Audit"

// Audited words a request in an audit log. The answer is empty if it was granted.
func Audited(evicts bool, user, agent, answer string) string {
	verb, outcome := "deleted", ""
	if evicts {
		verb = "evicted"
	}
	if answer != "" {
		verb, outcome = "was refused", ": "+answer
	}
	return user + " (" + strings.NewReplacer("(", "", ")", "").Replace(agent) + ") " + verb + outcome
}

var audited = lazy(`^(.*?) \(([^)]*)\) (deleted|evicted|was refused)(?:: (.*))?$`)

func readAudited(text string) (Step, bool) {
	m := audited().FindStringSubmatch(text)
	if m == nil {
		return Step{}, false
	}
	user, agent, verb, answer := m[1], m[2], m[3], m[4]
	step := Step{Sign: Removed, Actor: senders.factOf(user + " " + agent).actor, User: user}
	switch verb {
	case "deleted":
		step.Sign = Deleted
		step.Deletion = true
		// With kubectl as the agent, a deletion may as well be `kubectl delete`.
		if step.Actor == Drain {
			step.Actor = ""
		}
	case "was refused":
		refuser, found := refusers.find(answer)
		if !found {
			return Step{}, false
		}
		step.Sign = Refused
		step.Refuser = refuser.actor
		step.RefuserName = refuser.Name + refuser.Key
		step.Overlap = refuser.Sign == overlap
	}
	return step, true
}

// ScaledUp is true of a Deployment's event about a ReplicaSet that it has made larger.
func ScaledUp(text string) bool { return strings.Contains(text, "Scaled up") }

var upkeep = lazy(`(?i)drift|expir|forceful|spot|interrupt`)

// Upkeep is true of a sender that, for that reason, empties nodes whatever runs on them.
func Upkeep(sender, why string) bool {
	if sender == Karpenter {
		return upkeep().MatchString(why)
	}
	return sender == Drain || sender == Kured || sender == Handler
}
