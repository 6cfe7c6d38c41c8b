package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// QueueGate is true of a scheduling gate that a batch queue lifts when it admits the pod.
func QueueGate(name string) bool { return strings.HasPrefix(name, "kueue.x-k8s.io/") }

// Signs of a queue's word.
const (
	// QuotaTaken is quota that others hold for now, and OverQuota more than the queue could ever give.
	QuotaTaken Sign = "quota taken"
	OverQuota  Sign = "over quota"
	// QueueMissing and QueueInactive are about the queue with the fact's Kind and Name.
	QueueMissing  Sign = "queue missing"
	QueueInactive Sign = "queue inactive"
	// NoFlavor is a request for something that the queue does not offer.
	NoFlavor Sign = "no flavor"
	// NoRoom is quota that is there, and nodes that are not.
	NoRoom Sign = "no room"
	// OwnFault is a Workload that no queue would admit as it is. Means then has the Workload for its subject.
	OwnFault Sign = "own fault"
)

const (
	quotaTaken = `insufficient unused quota (?:in cohort )?for (?P<resource>\S+) in flavor (?P<key>[\w.-]+), (?P<detail>\S+) more needed`
	overQuota  = `insufficient quota for (?P<resource>\S+) in flavor (?P<key>[\w.-]+)`
)

// queueWaits puts the shortage that passes first: one flavor that may come free is enough. Key is the flavor.
var queueWaits = newTable(
	row{quotaTaken, cause.QueueWait, QuotaTaken, "has too little unused $resource in flavor $key", ""},
	row{`topology "(?P<name>[^"]+)" (?P<detail>(?:doesn't allow|allows) to fit.*)`, cause.QueueWait, NoRoom, "finds no domain of Topology $name with room for all its pods",
		"free or add nodes within one domain, or ask for a wider topology level, or for a preferred one"},
	row{`no topology domains at level: (?P<detail>[\w./-]*\w)`, cause.QueueWait, NoRoom, "finds no ready node for the topology level $detail", "give the flavor's nodes the label of each level of its Topology"},
	row{overQuota, cause.QueueWait, OverQuota, "could never give it that much $resource in flavor $key", ""},
	row{`resource (?P<resource>\S+) unavailable in ClusterQueue`, cause.QueueWait, NoFlavor, "has no quota for $resource at all", "add $resource to the queue's resource groups, or stop requesting it"},
	row{`Flavor "(?P<key>[^"]+)" does not contain the requested level`, cause.QueueWait, NoFlavor, "has flavor $key, whose Topology lacks the level that it asks for",
		"name a level of the Topology of flavor $key in the annotation kueue.x-k8s.io/podset-required-topology or podset-preferred-topology"},
	row{`no requested topology level[^:]*: (?P<detail>[\w./-]*\w)`, cause.QueueWait, NoFlavor, "has no Topology with the level $detail", "name a level of the flavor's Topology in the pod template's topology annotations"},
	row{`Flavor "(?P<key>[^"]+)" information missing in TAS cache`, cause.QueueWait, NoFlavor, "has flavor $key, whose Topology Kueue does not know", "create the Topology that ResourceFlavor $key names"},
	row{`untolerated taint \{?(?P<detail>[\w./-]+).*? in flavor (?P<key>[\w.-]*\w)`, cause.QueueWait, NoFlavor, "has flavor $key, whose taint $detail it does not tolerate",
		"if it belongs on those nodes, tolerate $detail in its pod template; otherwise give the queue a flavor that suits it"},
	row{`flavor (?P<key>[\w.-]+) doesn't match node affinity`, cause.QueueWait, NoFlavor, "has flavor $key, whose nodeLabels contradict its nodeSelector or node affinity",
		"make the pod's nodeSelector and node affinity agree with one of the queue's ResourceFlavors"},
	row{`Flavor "(?P<key>[^"]+)" does not support TopologyAwareScheduling`, cause.QueueWait, NoFlavor, "has flavor $key, which has no Topology, and it asks for topology-aware scheduling",
		"remove the topology annotation from its pod template, or use a queue with a flavor that has a topologyName"},
	row{`Flavor "(?P<key>[^"]+)" supports only TopologyAwareScheduling`, cause.QueueWait, NoFlavor, "has flavor $key, which takes only workloads that ask for a topology",
		"add the annotation kueue.x-k8s.io/podset-preferred-topology or podset-required-topology to its pod template"},
	row{`flavor (?P<key>[\w.-]+) not found`, cause.QueueWait, NoFlavor, "names flavor $key, which does not exist", "create ResourceFlavor $key, or take it out of the queue"},
	row{`(?P<kind>LocalQueue|ClusterQueue) (?P<name>\S+) (?:doesn't exist|not found|is terminating or missing)`, cause.QueueWait, QueueMissing, "", ""},
	row{`(?P<kind>LocalQueue|ClusterQueue) (?P<name>\S+) is (?:inactive|stopped)`, cause.QueueWait, QueueInactive, "", ""},
	row{`namespace doesn't match ClusterQueue selector`, cause.QueueWait, NoFlavor, "does not take workloads from this namespace", "label the namespace to match the queue's namespaceSelector, or use another queue"},
	row{`waiting for all admitted workloads to be in PodsReady`, cause.QueueWait, NoRoom, "admits nothing until the pods of every admitted workload are ready (waitForPodsReady.blockAdmission)",
		"find the admitted Workload whose PodsReady condition is False, and why its pods do not start"},
	row{`(?:couldn't|failed to) assign flavors to pod set \S+ ?(?P<detail>.*)`, cause.QueueWait, NoFlavor, "has no flavor that suits it", "make the pod's selector and tolerations agree with one of the queue's ResourceFlavors"},
	row{`didn't satisfy LimitRange constraints`, cause.QueueWait, OwnFault, "its requests break a LimitRange of the namespace", "bring its requests within the LimitRange"},
	row{`resources? validation failed`, cause.QueueWait, OwnFault, "its requests and limits are not valid", "keep each request at or below its limit"},
	row{`Admission is gated by: (?P<detail>.*)`, cause.QueueWait, OwnFault, "its admission is gated by $detail", "find why the controller behind $detail has not removed itself from the annotation kueue.x-k8s.io/admission-gated-by"},
	row{`KueueDRAIntegration`, cause.QueueWait, OwnFault, "Kueue cannot count the devices that it claims", "claim devices through a ResourceClaimTemplate, with Kueue's DRA integration switched on"},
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
		var said Fact
		queueWaits.read(withoutHopelessFlavors(podSet), &said)
		if fact.Cause == "" || fact.Sign == QuotaTaken && said.Sign != QuotaTaken && said.Cause != "" {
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

// Preempting is true of Kueue's word that it has begun to evict others for a Workload.
func Preempting(text string) bool { return strings.Contains(text, "Pending the preemption of") }

// KueueRefusals are the reasons of the events with which Kueue says why a Workload has no quota. From 0.19 it can give the finer ones.
var KueueRefusals = []string{
	"Pending", "WaitingForQuota", "ExceedsMaxQuota", "NoMatchingFlavor", "TopologyPlacementFailed", "WaitingForPreemptedWorkloads", "Misconfigured", "Suspended", "PendingEvaluation",
}

// KueueSteps are those, and the reasons of the events that end a wait.
var KueueSteps = append([]string{"QuotaReserved", "Admitted"}, KueueRefusals...)

var inactiveQueues = newTable(
	row{`missing ResourceFlavor\(s\): \[?(?P<name>[\w.,-]*\w)`, "", "", "it names ResourceFlavor $name, which does not exist", "create ResourceFlavor $name, or take it out of the queue"},
	row{`(?P<key>missing|inactive) AdmissionCheck\(s\): \[?(?P<name>[\w.,-]*\w)`, "", "", "its AdmissionCheck $name is $key", "bring AdmissionCheck $name into service, or take it out of the queue"},
	row{`there is no Topology "(?P<name>[^"]+)" for TAS flavor "(?P<key>[^"]+)"`, "", "", "its flavor $key names Topology $name, which does not exist", "create Topology $name, or correct topologyName in ResourceFlavor $key"},
	row{`is terminating`, "", "", "it is being deleted", "use another queue, or create this one again once it has gone"},
	row{`is stopped`, "", "", "it has been stopped", "ask whoever stopped it to set its stopPolicy to None once they are done"},
)

// InactiveQueue reads the message of a ClusterQueue's Active condition.
func InactiveQueue(text string) (fact Fact) {
	inactiveQueues.read(text, &fact)
	return fact
}

// GaveUp is true of the reason with which Kueue deactivates a Workload of its own accord.
func GaveUp(reason string) bool {
	return strings.HasPrefix(reason, "DeactivatedDueTo") || strings.HasPrefix(reason, "InactiveWorkload") && reason != "InactiveWorkload"
}
