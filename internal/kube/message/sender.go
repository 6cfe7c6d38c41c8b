package message

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// senders are matched against a user's name and user agent, or a workload's name and images.
var senders = newTable(
	row{pattern: `karpenter`, means: Karpenter},
	row{pattern: `cluster-?autoscaler`, means: Autoscaler},
	row{pattern: `descheduler`, means: Descheduler},
	row{pattern: `vpa-updater|vertical-pod-autoscaler-updater`, means: VPA},
	row{pattern: `termination-handler|spot-interrupt`, means: Handler},
	row{pattern: `\bkured\b`, means: Kured},
	row{pattern: `kube-system:(?:node-controller|taint-eviction-controller)`, means: TaintManager},
	row{pattern: `^system:kube-scheduler`, means: Scheduler},
	row{pattern: `strimzi-cluster-operator`, means: "the Strimzi operator"},
	row{pattern: `\bkubectl(?:\.exe)?/`, means: Drain},
)

// Evicts is true of a workload that, going by its name or its images, may well evict pods.
func Evicts(name string, containers []corev1.Container) bool {
	for _, c := range containers {
		name += " " + c.Image
	}
	var fact Fact
	known := senders.read(name, &fact) >= 0 && fact.Means != Drain && !strings.Contains(name, "strimzi")
	return known || (evictorName().MatchString(name) && !strings.Contains(name, "drain-cleaner"))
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
	return map[string]string{"DeletionByTaintManager": TaintManager, corev1.PodReasonPreemptionByScheduler: Scheduler, corev1.PodReasonTerminationByKubelet: Kubelet}[reason]
}

var motives = newTable(
	row{pattern: `^DisruptionTerminating: Disrupting Node(?:Claim)?: (?P<detail>.*)`, means: Karpenter},
	row{pattern: `^(?:SpotInterrupted|SpotRebalanceRecommendation|InstanceStopping|InstanceUnhealthy): (?P<detail>.*)`, means: Karpenter},
	row{pattern: `^ScaleDown: (?P<detail>.*(?:toBeDeleted|unschedulable|removed).*)`, means: Autoscaler},
	row{pattern: `^(?:SpotInterruption|RebalanceRecommendation|ScheduledEvent|ASGLifecycle|SQSTermination): (?P<detail>.*)`, means: Handler},
)

// Motive reads an event about a node, in which a sender says why it is emptying that.
func Motive(reason, text string) (sender, why string) {
	var fact Fact
	motives.read(reason+": "+normal(text), &fact)
	return fact.Means, fact.Detail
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
	var sender, refuser Fact
	senders.read(m[1]+" "+m[2], &sender)
	step := Step{Sign: Removed, Actor: sender.Means, User: m[1]}
	switch m[3] {
	case "deleted":
		if step.Sign, step.Deletion = Deleted, true; step.Actor == Drain {
			step.Actor = ""
		}
	case "was refused":
		if refusers.read(m[4], &refuser) < 0 {
			return Step{}, false
		}
		step.Sign, step.Refuser, step.RefuserName, step.Overlap = Refused, refuser.Means, refuser.Name+refuser.Key, refuser.Sign == overlap
	}
	return step, true
}

// ScaledUp is true of a Deployment's event about a ReplicaSet that it has made larger.
func ScaledUp(text string) bool { return strings.Contains(text, "Scaled up") }

var upkeep = lazy(`(?i)drift|expir|forceful|spot|interrupt`)

// Upkeep is true of a sender that, for that reason, empties nodes whatever runs on them.
func Upkeep(sender, why string) bool {
	return sender == Drain || sender == Kured || sender == Handler || (sender == Karpenter && upkeep().MatchString(why))
}
