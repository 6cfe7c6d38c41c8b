package message

import (
	"cmp"
	"strings"
)

// The parts that a message can play in an eviction.
const (
	// Asked is a request for an eviction whose outcome the message does not give.
	Asked Sign = "asked"
	// Removed is a pod that was evicted or deleted.
	Removed Sign = "removed"
	// Refused is an eviction that a PDB, a webhook or an annotation kept from happening.
	Refused Sign = "refused"
	// Marked is a pod that a webhook has marked for its operator to restart, and StillMarked one that it finds marked already.
	Marked      Sign = "marked"
	StillMarked Sign = "still marked"
	// Restarted is a pod that its operator has restarted.
	Restarted Sign = "restarted"
	// Deleted is a pod that a user deleted, for whatever reason.
	Deleted Sign = "deleted"
	// Rolled is a whole workload that a controller has restarted.
	Rolled Sign = "rolled"
)

// What can refuse an eviction, as it appears in Step.Refuser.
const (
	ByBudget     = "PodDisruptionBudget"
	ByWebhook    = "Webhook"
	ByAnnotation = "annotation"
)

// Step is one message's part in an eviction.
type Step struct {
	Sign Sign
	// Namespace and Name are the pod's, and Node its node's, as far as the message tells.
	Namespace, Name, Node string
	// Kind is set if Name is a workload's.
	Kind string
	// Actor wrote the message: the sender of an eviction, or the operator that restarts the pod. Why is its reason.
	Actor, Why string
	// User is who made the request, if it is from an audit log, and Deletion is true if that did not use the eviction API.
	User     string
	Deletion bool
	// Refuser is one of the By constants, and RefuserName the PDB's, the webhook's or the annotation's name.
	Refuser, RefuserName string
	// Overlap is true if the refusal is for having more than one PDB, whatever each allows.
	Overlap bool
}

// The senders of evictions.
const (
	Karpenter    = "Karpenter"
	Autoscaler   = "cluster-autoscaler"
	Descheduler  = "the descheduler"
	VPA          = "the VPA updater"
	Drain        = "kubectl drain"
	TaintManager = "the taint manager"
	Scheduler    = "the scheduler"
	Kubelet      = "the kubelet"
	Kured        = "kured"
	Handler      = "a node termination handler"
	Reloader     = "Reloader"
)

const (
	podPath = `(?P<namespace>[a-z0-9-]+)/(?P<name>[a-z0-9.-]*[a-z0-9])`
	// drainError is from kubectl's drain library, which controllers use too.
	drainError    = `error when evicting pods?[/ ]"(?P<name>[^"]+)"(?: -n "(?P<namespace>[^"]+)")?`
	podInSentence = `Pod (?P<name>\S+) in namespace (?P<namespace>[a-z0-9-]+)`
)

// evictions are matched against an event's reason, a colon, and its message. Detail is the actor's reason.
var evictions = newTable(
	row{pattern: `^Evicted: Evicted pod(?:: (?P<detail>.*))?`, sign: Removed, actor: Karpenter},
	row{pattern: `^Evicted: (?P<detail>The node was low on resource: [\w-]+|(?:Pod was rejected: |Pod )?The node had condition: \[\w+\])`,
		sign: Removed, actor: Kubelet},
	row{pattern: `^PodEviction: Pod evicted due to node drain(?: \(node (?P<node>[\w.-]+)\))?`, sign: Removed, actor: Handler},
	row{pattern: `^EvictedByVPA: .*?(?P<detail>to apply resource recommendation)?\.?$`, sign: Removed, actor: VPA},
	row{pattern: `pod evict(?:ed|ion) (?:from (?P<node>\S+) node )?by sigs\.k8s\.io/descheduler$`, sign: Removed, actor: Descheduler},
	row{pattern: `evictions\.go:\d+\] "Evicted pod" pod="` + podPath + `"(?:.* strategy="(?P<detail>\w+)")?(?:.* node="(?P<node>[^"]+)")?`,
		sign: Removed, actor: Descheduler},
	row{pattern: `^ScaleDown: deleting pod for (?P<detail>node scale down)`, sign: Removed, actor: Autoscaler},
	row{pattern: `^TaintManagerEviction: Marking for deletion`, sign: Removed, actor: TaintManager},
	row{pattern: `^Preempted: Preempted by .* on node (?P<node>\S+)`, sign: Removed, actor: Scheduler},
	row{pattern: `updater\.go:\d+\] "?evicting pod"? (?:pod=")?(?:(?P<namespace>[a-z0-9-]+)/)?(?P<name>[a-z0-9.-]+)`,
		sign: Removed, actor: VPA},

	row{pattern: `(?:\.go:\d+\]|level=\w+) .*` + drainError, sign: Refused, actor: "a controller's drain"},
	row{pattern: drainError, sign: Refused, actor: Drain},
	row{pattern: `failed when evicting pod (?P<name>[a-z0-9.-]*[a-z0-9])(?:.*PDB debug info: (?P<namespace>[a-z0-9-]+)/)?`,
		sign: Refused, actor: "the node pool's upgrade"},
	row{pattern: `Eviction blocked by Too many Requests \(usually a pdb\): \[?(?P<name>[a-z0-9.-]*[a-z0-9])`,
		sign: Refused, actor: "the node pool's upgrade"},
	row{pattern: `: pod/(?P<name>[a-z0-9.-]+) evicted$`, sign: Removed, actor: Drain},
	row{pattern: `: evicting pod (?:` + podPath + `|"(?P<key>[^"]+)")$`, sign: Asked, actor: Drain},
	row{pattern: `failed to evict pod ` + podPath + ` within allowed timeout`, sign: Refused, actor: Autoscaler},
	row{pattern: `node (?P<node>\S+) cannot be removed: (?:not enough pod disruption budget to move|` +
		`pod annotated as not safe to evict present:) (?:(?P<namespace>[a-z0-9-]+)/)?(?P<name>[a-z0-9.-]+)`,
		sign: Refused, actor: Autoscaler},
	row{pattern: `evicting pod,? .*(?:denied the request|violates a PDB|disruption budget).*"pod": ?"` + podPath,
		sign: Refused, actor: Karpenter},
	row{pattern: `evicting pod ` + podPath + ` violates a PDB`, sign: Refused, actor: Karpenter},
	row{pattern: `pod "?` + podPath + `"? has "?karpenter\.sh/do-not-(?:disrupt|evict)|pod has "karpenter\.sh/do-not-disrupt" annotation`,
		sign: Refused, actor: Karpenter},
	row{pattern: `pdb (?:"?\S+ )?prevents pod evictions`, sign: Refused, actor: Karpenter},
	row{pattern: `Cannot evict pod as it would violate the pod's disruption budget|has more than one PodDisruptionBudget`, sign: Refused},

	row{pattern: `(?P<detail>Changes detected in '[^']+' of type '\w+').*Updated '(?P<name>[^']+)' of type '(?P<kind>\w+)' in namespace ` +
		`'(?P<namespace>[^']+)'`,
		sign: Rolled, actor: Reloader},
	row{pattern: `Received eviction webhook for ` + podInSentence, sign: Asked},
	row{pattern: `Denying request for eviction of ` + podInSentence, sign: Refused},
	row{pattern: podInSentence + ` is already annotated for restart`, sign: StillMarked},
	row{pattern: podInSentence + ` should be annotated for restart`, sign: Marked},
	row{pattern: `\w+\((?P<namespace>[a-z0-9-]+)/[\w.-]+\): Rolling pod (?P<name>[a-z0-9.-]+)`,
		sign: Restarted, actor: "the Strimzi operator"},
)

const overlap Sign = "overlap"

var refusers = newTable(
	row{pattern: `admission webhook "(?P<name>[^"]+)" denied`, actor: ByWebhook},
	row{pattern: `io\.str\S*ValidatingWebhook|Denying request for eviction`, actor: ByWebhook},
	row{pattern: `(?P<name>karpenter\.sh/do-not-(?:disrupt|evict))`, actor: ByAnnotation},
	row{pattern: `not safe to evict`, actor: ByAnnotation, name: "cluster-autoscaler.kubernetes.io/safe-to-evict"},
	row{pattern: `pdb "?(?P<namespace>[a-z0-9-]+)/(?P<name>[a-z0-9.-]+)"? prevents|PodDisruptionBudget=\[?(?P<key>[a-z0-9./-]+)`,
		actor: ByBudget},
	row{pattern: `blocked by pdb (?P<name>[a-z0-9.-]+)|The disruption budget (?P<key>[a-z0-9.-]+) (?:needs|is still|does not)`,
		actor: ByBudget},
	row{pattern: `more than one PodDisruptionBudget|conflicting disruption budgets`, sign: overlap, actor: ByBudget},
	row{pattern: `disruption ?budget|\bPDB\b`, actor: ByBudget},
)

var drainedNodes = newTable(
	row{pattern: `drain node /?(?P<node>[a-z0-9.-]*[a-z0-9])`},
)

// Disruption reads an event, or a line of a log with the reason Eviction. It is true if that is a step in an eviction.
func Disruption(reason, text string) (Step, bool) {
	if reason == Audit {
		return readAudited(text)
	}
	text = reason + ": " + normal(text)
	fact, found := evictions.find(text)
	if !found {
		return Step{}, false
	}
	step := Step{
		Sign: fact.Sign, Actor: fact.actor, Why: fact.Detail,
		Kind: fact.Kind, Namespace: fact.Namespace, Name: cmp.Or(fact.Name, fact.Key), Node: fact.Node,
	}
	// The descheduler may give its strategy as the event's reason.
	if step.Actor == Descheduler && reason != Eviction && reason != "Descheduled" {
		step.Why = cmp.Or(step.Why, reason)
	}
	if step.Sign == Refused {
		return withRefuser(step, text)
	}
	return step, true
}

// withRefuser adds what refused an eviction. It is false if the text does not say.
func withRefuser(step Step, text string) (Step, bool) {
	refuser, found := refusers.find(text)
	if !found {
		return Step{}, false
	}
	namespace, name := refuser.Namespace, cmp.Or(refuser.Key, refuser.Name)
	if before, after, qualified := strings.Cut(refuser.Key, "/"); qualified {
		namespace, name = before, after
	}
	step.Refuser = refuser.actor
	step.RefuserName = name
	step.Overlap = refuser.Sign == overlap
	step.Namespace = cmp.Or(step.Namespace, namespace)
	step.Node = cmp.Or(step.Node, drainedNodes.factOf(text).Node)
	return step, true
}

var creations = newTable(row{pattern: `^Created? pod:? (?P<name>\S+)`})

// Created returns the pod that a SuccessfulCreate event names.
func Created(text string) string {
	return creations.factOf(normal(text)).Name
}

// Pins returns the annotation that keeps a node's remover from evicting a pod, and who honours it.
func Pins(annotations map[string]string) (annotation, sender string) {
	for _, pin := range []struct{ key, value, sender string }{
		{"karpenter.sh/do-not-disrupt", "true", Karpenter},
		{"karpenter.sh/do-not-evict", "true", Karpenter},
		{"cluster-autoscaler.kubernetes.io/safe-to-evict", "false", Autoscaler},
	} {
		if strings.Trim(annotations[pin.key], `"`) == pin.value {
			return pin.key, pin.sender
		}
	}
	return "", ""
}
