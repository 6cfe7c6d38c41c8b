package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// QueueGate is true of a scheduling gate that a batch queue lifts when it admits the pod.
func QueueGate(name string) bool { return strings.HasPrefix(name, "kueue.x-k8s.io/") }

// Signs of a queue's message.
const (
	// QuotaTaken is quota that others hold for now, and OverQuota more than the queue could ever give.
	QuotaTaken Sign = "quota taken"
	OverQuota  Sign = "over quota"
	// QueueMissing and QueueInactive are about the queue with the fact's Kind and Name.
	QueueMissing  Sign = "queue missing"
	QueueInactive Sign = "queue inactive"
	// NoFlavor is a request for something that the queue does not offer.
	NoFlavor Sign = "no flavor"
	// NoNodeFits is quota that is there, and nodes that are not.
	NoNodeFits Sign = "no node fits"
	// OwnFault is a Workload that no queue would admit as it is. Means then has the Workload for its subject.
	OwnFault Sign = "own fault"
)

const (
	quotaTaken = `insufficient unused quota (?:in cohort )?for (?P<resource>\S+) in flavor (?P<key>[\w.-]+), (?P<detail>\S+) more needed`
	overQuota  = `insufficient quota for (?P<resource>\S+) in flavor (?P<key>[\w.-]+)`
)

// queueWaits puts the shortage that passes first: one flavor that may come free is enough. Key is the flavor.
var queueWaits = newTable(
	row{pattern: quotaTaken, cause: cause.QueueWait, sign: QuotaTaken, means: "does not have enough unused $resource quota in flavor $key"},
	row{pattern: `topology "(?P<name>[^"]+)" (?P<detail>(?:doesn't allow|allows) to fit.*)`,
		cause: cause.QueueWait, sign: NoNodeFits,
		means:  "finds no domain of Topology $name that fits all its pods",
		remedy: "free or add nodes within one domain, or ask for a wider topology level, or for a preferred one"},
	row{pattern: `no topology domains at level: (?P<detail>[\w./-]*\w)`,
		cause: cause.QueueWait, sign: NoNodeFits,
		means:  "finds no ready node for the topology level $detail",
		remedy: "give the flavor's nodes the label of each level of its Topology"},
	row{pattern: overQuota, cause: cause.QueueWait, sign: OverQuota, means: "has less $resource quota in flavor $key than it requests"},
	row{pattern: `resource (?P<resource>\S+) unavailable in ClusterQueue`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has no quota for $resource at all",
		remedy: "add $resource to the queue's resource groups, or stop requesting it"},
	row{pattern: `Flavor "(?P<key>[^"]+)" does not contain the requested level`,
		cause: cause.QueueWait, sign: NoFlavor,
		means: "has flavor $key, whose Topology lacks the level that it asks for",
		remedy: "name a level of the Topology of flavor $key in the annotation kueue.x-k8s.io/podset-required-topology or " +
			"podset-preferred-topology"},
	row{pattern: `no requested topology level[^:]*: (?P<detail>[\w./-]*\w)`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has no Topology with the level $detail",
		remedy: "name a level of the flavor's Topology in the pod template's topology annotations"},
	row{pattern: `Flavor "(?P<key>[^"]+)" information missing in TAS cache`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has flavor $key, whose Topology Kueue does not know",
		remedy: "create the Topology that ResourceFlavor $key names"},
	row{pattern: `untolerated taint \{?(?P<detail>[\w./-]+).*? in flavor (?P<key>[\w.-]*\w)`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has flavor $key, whose taint $detail it does not tolerate",
		remedy: "if it belongs on those nodes, tolerate $detail in its pod template; otherwise give the queue a flavor that matches it"},
	row{pattern: `flavor (?P<key>[\w.-]+) doesn't match node affinity`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has flavor $key, whose nodeLabels contradict its nodeSelector or node affinity",
		remedy: "make the pod's nodeSelector and node affinity match one of the queue's ResourceFlavors"},
	row{pattern: `Flavor "(?P<key>[^"]+)" does not support TopologyAwareScheduling`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has flavor $key, which has no Topology, and it asks for topology-aware scheduling",
		remedy: "remove the topology annotation from its pod template, or use a queue with a flavor that has a topologyName"},
	row{pattern: `Flavor "(?P<key>[^"]+)" supports only TopologyAwareScheduling`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has flavor $key, which takes only workloads that ask for a topology",
		remedy: "add the annotation kueue.x-k8s.io/podset-preferred-topology or podset-required-topology to its pod template"},
	row{pattern: `flavor (?P<key>[\w.-]+) not found`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "names flavor $key, which does not exist",
		remedy: "create ResourceFlavor $key, or remove it from the queue"},
	row{pattern: `(?P<kind>LocalQueue|ClusterQueue) (?P<name>\S+) (?:doesn't exist|not found|is terminating or missing)`,
		cause: cause.QueueWait, sign: QueueMissing},
	row{pattern: `(?P<kind>LocalQueue|ClusterQueue) (?P<name>\S+) is (?:inactive|stopped)`, cause: cause.QueueWait, sign: QueueInactive},
	row{pattern: `namespace doesn't match ClusterQueue selector`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "does not take workloads from this namespace",
		remedy: "label the namespace to match the queue's namespaceSelector, or use another queue"},
	row{pattern: `waiting for all admitted workloads to be in PodsReady`,
		cause: cause.QueueWait, sign: NoNodeFits,
		means:  "admits nothing until the pods of every admitted workload are ready (waitForPodsReady.blockAdmission)",
		remedy: "find the admitted Workload whose PodsReady condition is False, and why its pods do not start"},
	row{pattern: `(?:couldn't|failed to) assign flavors to pod set \S+ ?(?P<detail>.*)`,
		cause: cause.QueueWait, sign: NoFlavor,
		means:  "has no flavor that matches it",
		remedy: "make the pod's selector and tolerations match one of the queue's ResourceFlavors"},
	row{pattern: `didn't satisfy LimitRange constraints`,
		cause: cause.QueueWait, sign: OwnFault,
		means:  "its requests violate a LimitRange of the namespace",
		remedy: "bring its requests within the LimitRange"},
	row{pattern: `resources? validation failed`,
		cause: cause.QueueWait, sign: OwnFault,
		means:  "its requests and limits are not valid",
		remedy: "keep each request at or below its limit"},
	row{pattern: `Admission is gated by: (?P<detail>.*)`,
		cause: cause.QueueWait, sign: OwnFault,
		means:  "its admission is gated by $detail",
		remedy: "find out why the controller behind $detail has not removed itself from the annotation kueue.x-k8s.io/admission-gated-by"},
	row{pattern: `KueueDRAIntegration`,
		cause: cause.QueueWait, sign: OwnFault,
		means:  "Kueue cannot count the devices that it claims",
		remedy: "claim devices through a ResourceClaimTemplate, with Kueue's DRA integration switched on"},
)

var (
	podSetStart = lazy(`; (couldn't assign flavors)`)
	takenClause = lazy(quotaTaken)
	overClause  = lazy(overQuota)
)

// Queue reads why Kueue does not admit a Workload. Means has the queue for its subject. Cause is empty for any other message.
func Queue(text string) (fact Fact) {
	// Every pod set has to fit, so one that never will outweighs those that only wait.
	for podSet := range strings.SplitSeq(podSetStart().ReplaceAllString(normal(text), "\x00$1"), "\x00") {
		said, found := queueWaits.find(withoutHopelessFlavors(podSet))
		neverFits := found && said.Sign != QuotaTaken
		if fact.Cause == "" || (neverFits && fact.Sign == QuotaTaken) {
			fact = said
		}
	}
	return fact
}

// withoutHopelessFlavors drops the passing shortages of each flavor that could never hold another of the pod set's resources.
func withoutHopelessFlavors(podSet string) string {
	hopeless := map[string]bool{}
	for _, m := range overClause().FindAllStringSubmatch(podSet, -1) {
		hopeless[m[overClause().SubexpIndex("key")]] = true
	}
	return takenClause().ReplaceAllStringFunc(podSet, func(clause string) string {
		if hopeless[takenClause().FindStringSubmatch(clause)[takenClause().SubexpIndex("key")]] {
			return ""
		}
		return clause
	})
}

// Preempting is true of Kueue's message that it has begun to evict others for a Workload.
func Preempting(text string) bool { return strings.Contains(text, "Pending the preemption of") }

// KueueRefusals are the reasons of the events with which Kueue says why a Workload has no quota. From 0.19 it can give the finer ones.
var KueueRefusals = []string{
	"Pending", "WaitingForQuota", "ExceedsMaxQuota", "NoMatchingFlavor", "TopologyPlacementFailed",
	"WaitingForPreemptedWorkloads", "Misconfigured", "Suspended", "PendingEvaluation",
}

// KueueSteps are those, and the reasons of the events that end a wait.
var KueueSteps = append([]string{"QuotaReserved", "Admitted"}, KueueRefusals...)

var inactiveQueues = newTable(
	row{pattern: `missing ResourceFlavor\(s\): \[?(?P<name>[\w.,-]*\w)`,
		means:  "it names ResourceFlavor $name, which does not exist",
		remedy: "create ResourceFlavor $name, or remove it from the queue"},
	row{pattern: `(?P<key>missing|inactive) AdmissionCheck\(s\): \[?(?P<name>[\w.,-]*\w)`,
		means:  "its AdmissionCheck $name is $key",
		remedy: "create or activate AdmissionCheck $name, or remove it from the queue"},
	row{pattern: `there is no Topology "(?P<name>[^"]+)" for TAS flavor "(?P<key>[^"]+)"`,
		means:  "its flavor $key names Topology $name, which does not exist",
		remedy: "create Topology $name, or correct topologyName in ResourceFlavor $key"},
	row{pattern: `is terminating`, means: "it is being deleted", remedy: "use another queue, or create this one again once it has gone"},
	row{pattern: `is stopped`,
		means:  "it has been stopped",
		remedy: "ask whoever stopped it to set its stopPolicy to None once they are done"},
)

// InactiveQueue reads the message of a ClusterQueue's Active condition.
func InactiveQueue(text string) Fact {
	return inactiveQueues.factOf(text)
}

// GaveUp is true of the reason with which Kueue deactivates a Workload of its own accord.
func GaveUp(reason string) bool {
	return strings.HasPrefix(reason, "DeactivatedDueTo") || strings.HasPrefix(reason, "InactiveWorkload") && reason != "InactiveWorkload"
}
