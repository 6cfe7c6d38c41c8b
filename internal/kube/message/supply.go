package message

import "github.com/whystuck/whystuck/internal/api/cause"

// Signs of an autoscaler's word about a pod.
const (
	// NodeComing is its word that it is adding a node.
	NodeComing Sign = "node coming"
	// NodeChosen is Karpenter's word that the pod fits the fact's Node, which has joined already.
	NodeChosen Sign = "node chosen"
	// LaunchFailed is a node that it tried to add, and could not.
	LaunchFailed Sign = "launch failed"
	AtMaximum    Sign = "at maximum"
	// NoGroupFits is a pod that would not fit a new node either.
	NoGroupFits Sign = "no group fits"
)

var supplies = newTable(
	row{`pod triggered scale-up: ?(?P<detail>.*)`, "", NodeComing, "cluster-autoscaler is adding a node", ""},
	row{`Pod should schedule on:? (?P<detail>(?:(?:nodeclaim|machine)/(?P<name>[\w.-]+), )?node(?:/|: )(?P<node>[\w.-]*\w))`, "", NodeChosen, "Karpenter expects it to fit on node $node", ""},
	row{`Pod should schedule on:? (?P<detail>(?:nodeclaim/(?P<name>[\w.-]+))?.*)`, "", NodeComing, "Karpenter is adding a node", ""},
	row{`pod didn't trigger scale-up(?: \([^)]*\))?:? ?(?P<detail>.*)`, "", "", "cluster-autoscaler will not add a node", ""},
	row{`Node scale up in zones .* failed: (?P<detail>.*?)(?:\. Pod is at risk.*)?$`, "", LaunchFailed, "the scale-up failed", ""},
	row{`^(?:Failed to|could not) schedule pod,? (?P<detail>.*)`, "", "", "Karpenter will not add a node", ""},
)

// Nominates is true if an autoscaler's event promises the pod a node.
func (f Fact) Nominates() bool { return f.Sign == NodeComing || f.Sign == NodeChosen }

// Supply reads an autoscaler's event about a pod. The result is false for any other message.
func Supply(text string) (Fact, bool) {
	var fact Fact
	position := supplies.read(normal(text), &fact)
	return fact, position >= 0
}

var obstacles = newTable(
	row{`in backoff after failed scale-up`, "", LaunchFailed, "", "find why the last scale-up failed, which is often a cloud quota or a zone with no such machines"},
	row{`max node group size reached`, "", AtMaximum, "", "raise the maximum size of the node group, if that is one which would take the pod"},
	row{`max (?:cluster .*limit|total nodes in cluster) reached|exceeds cluster node count limit`, "", "", "", "raise cluster-autoscaler's limit for the whole cluster"},
	row{`node limits have been exhausted for nodepool \(NodePool=(?P<name>[\w.-]+)`, "", AtMaximum, "NodePool $name has as many nodes as its limits.nodes allows", "raise limits.nodes of NodePool $name"},
	row{`exceed limits for (?:nodepool|provisioner):? (?:\(NodePool=|")(?P<name>[\w.-]+)`, "", AtMaximum, "", "raise the limits of NodePool $name"},
	row{`not ready for scale-up`, "", LaunchFailed, "", "mend or remove the nodes of the group that are not ready"},
	row{`nodepool requirements filtered out all`, "", "", "no instance type meets the requirements of any NodePool, whatever the pod", "loosen the requirements of a NodePool"},
	row{`minValues requirement`, "", "", "too few instance types suit both the pod and the NodePool to meet its minValues", "lower minValues in the NodePool's requirements, or let the pod run on more instance types"},
	row{`no instance type has the required offering|had enough resources, had a required offering`, "", "",
		"instance types that would do exist, but not in the zones and capacity types that are allowed, or the cloud has run out of them", "let the pod and its NodePool use more instance types, zones or capacity types"},
	row{`Dynamic Resource Allocation requirements that are not yet supported`, "", "", "", "add a node with the devices by other means, such as a NodePool with a fixed number of replicas"},
	row{`matchFields is not supported`, "", "", "", "select nodes by their labels instead of matchFields"},
	row{`^\d+ (?:node\(s\) |Insufficient )`, "", NoGroupFits, "a new node of any of its groups would not take the pod either", ""},
)

// SupplyObstacle reads what keeps an autoscaler from adding a node, from the detail of its refusal.
func SupplyObstacle(detail string) (fact Fact) {
	obstacles.read(detail, &fact)
	return fact
}

var supplyReasons = newTable(
	row{`persistentvolumeclaims? "(?P<name>[^"]+)" not found`, cause.ClaimMissing, "", "", ""},
	row{`persistentvolumeclaim is being deleted(?: \(PersistentVolumeClaim=[\w-]+/(?P<name>[\w.-]+))?`, cause.ClaimMissing, BeingDeleted, "", ""},
	row{`bound to non-existent persistentvolume`, cause.NoMatchingVolume, VolumeGone, "", ""},
	row{`(?:binding mode must be bound|unbound pvc must define|pvc is considered unbound|failed to get storage class)(?:.*PersistentVolumeClaim=[\w-]+/(?P<name>[\w.-]+))?`, cause.ClaimUnbound, "", "", ""},
	row{`dynamic resource`, cause.DeviceUnavailable, "", "", ""},
	row{`no instance type met (?:all requirements|the scheduling requirements or had a required offering)`, cause.NodeSelectorMismatch, "", "", ""},
	row{`no instance type|exceed limits for|limits have been exhausted|filtered out all available instance types|minValues requirement|insufficient|max (?:node group size|cluster|total nodes)`, cause.InsufficientResources, "", "", ""},
	row{`incompatible volume requirements`, cause.VolumeNodeConflict, "", "", ""},
	row{`incompatible requirements|does not have known values|node affinity/selector|match node selector`, cause.NodeSelectorMismatch, "", "", ""},
	row{`did not tolerate (?:taint )?(?:\(taint=)?(?P<key>[^=:\s)]+)(?:=(?P<detail>[^:\s)]*))?`, cause.UntoleratedTaint, "", "", ""},
	row{`unsatisfiable topology constraint for topology spread`, cause.TopologySpreadUnsatisfied, "", "", ""},
	row{`unsatisfiable topology constraint for pod anti-affinity`, cause.PodAntiAffinityConflict, "", "", ""},
	row{`unsatisfiable topology constraint for pod affinity`, cause.PodAffinityUnsatisfied, "", "", ""},
	row{`in backoff after failed scale-up|not ready for scale-up`, cause.InsufficientResources, "", "", ""},
)

// SupplyRefusal reads why an autoscaler will not add a node, as a stand-in for a scheduler's verdict.
func SupplyRefusal(detail string) SchedulerMessage {
	if verdict := Scheduling("0/0 nodes are available: " + detail); len(verdict.Reasons) > 0 && verdict.Reasons[0].Count > 0 && verdict.Reasons[0].Cause != "" {
		verdict.Nodes = -1
		for i := range verdict.Reasons {
			verdict.Reasons[i].Count = 0
		}
		return verdict
	}
	reason := Reason{Text: detail}
	if supplyReasons.read(detail, &reason.Fact) < 0 {
		return SchedulerMessage{Nodes: -1}
	}
	return SchedulerMessage{Nodes: -1, Reasons: []Reason{reason}}
}
