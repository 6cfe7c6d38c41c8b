package message

import (
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// Signs of an autoscaler's message about a pod.
const (
	// NodeComing says that it is adding a node.
	NodeComing Sign = "node coming"
	// NodeChosen is Karpenter's message that the pod fits the fact's Node, which has joined already.
	NodeChosen Sign = "node chosen"
	// LaunchFailed is a node that it tried to add, and could not.
	LaunchFailed Sign = "launch failed"
	AtMaximum    Sign = "at maximum"
	// NoGroupFits is a pod that would not fit a new node either.
	NoGroupFits Sign = "no group fits"
)

var supplies = newTable(
	row{pattern: `pod triggered scale-up: ?(?P<detail>.*)`, sign: NodeComing, means: "cluster-autoscaler is adding a node"},
	row{pattern: `Pod should schedule on:? (?P<detail>(?:(?:nodeclaim|machine)/(?P<name>[\w.-]+), )?node(?:/|: )(?P<node>[\w.-]*\w))`,
		sign:  NodeChosen,
		means: "Karpenter expects it to fit on node $node"},
	row{pattern: `Pod should schedule on:? (?P<detail>(?:nodeclaim/(?P<name>[\w.-]+))?.*)`,
		sign:  NodeComing,
		means: "Karpenter is adding a node"},
	row{pattern: `pod didn't trigger scale-up(?: \([^)]*\))?:? ?(?P<detail>.*)`, means: "cluster-autoscaler will not add a node"},
	row{pattern: `Node scale up in zones .* failed: (?P<detail>.*?)(?:\. Pod is at risk.*)?$`,
		sign:  LaunchFailed,
		means: "the scale-up failed"},
	row{pattern: `^(?:Failed to|could not) schedule pod,? (?P<detail>.*)`, means: "Karpenter will not add a node"},
)

// Nominates is true if an autoscaler's event promises the pod a node.
func (f Fact) Nominates() bool { return f.Sign == NodeComing || f.Sign == NodeChosen }

// Supply reads an autoscaler's event about a pod. The result is false for any other message.
func Supply(text string) (Fact, bool) {
	return supplies.find(normal(text))
}

var obstacles = newTable(
	row{pattern: `in backoff after failed scale-up`,
		sign:   LaunchFailed,
		remedy: "find out why the last scale-up failed, which is often a cloud quota or a zone with no such machines"},
	row{pattern: `max node group size reached`,
		sign:   AtMaximum,
		remedy: "raise the maximum size of the node group, if the pod would fit on its nodes"},
	row{pattern: `max (?:cluster .*limit|total nodes in cluster) reached|exceeds cluster node count limit`,
		remedy: "raise cluster-autoscaler's limit for the whole cluster"},
	row{pattern: `node limits have been exhausted for nodepool \(NodePool=(?P<name>[\w.-]+)`,
		sign:   AtMaximum,
		means:  "NodePool $name has as many nodes as its limits.nodes allows",
		remedy: "raise limits.nodes of NodePool $name"},
	row{pattern: `exceed limits for (?:nodepool|provisioner):? (?:\(NodePool=|")(?P<name>[\w.-]+)`,
		sign:   AtMaximum,
		remedy: "raise the limits of NodePool $name"},
	row{pattern: `not ready for scale-up`,
		sign: LaunchFailed, risk: finding.Restarts,
		remedy: "repair or remove the nodes of the group that are not ready"},
	row{pattern: `nodepool requirements filtered out all`,
		means:  "no instance type meets the requirements of any NodePool, for any pod",
		remedy: "loosen the requirements of a NodePool"},
	row{pattern: `minValues requirement`,
		means:  "too few instance types match both the pod and the NodePool to meet its minValues",
		remedy: "lower minValues in the NodePool's requirements, or let the pod run on more instance types"},
	row{pattern: `no instance type has the required offering|had enough resources, had a required offering`,
		means: "suitable instance types exist, but not in the zones and capacity types that are allowed, " +
			"or the cloud has run out of them",
		remedy: "let the pod and its NodePool use more instance types, zones or capacity types"},
	row{pattern: `Dynamic Resource Allocation requirements that are not yet supported`,
		remedy: "add a node with the devices by other means, such as a NodePool with a fixed number of replicas"},
	row{pattern: `matchFields is not supported`, remedy: "select nodes by their labels instead of matchFields"},
	row{pattern: `^\d+ (?:node\(s\) |Insufficient )`,
		sign:  NoGroupFits,
		means: "the pod would not fit on a new node of any node group either"},
)

// SupplyObstacle reads what keeps an autoscaler from adding a node, from the detail of its refusal.
func SupplyObstacle(detail string) Fact {
	return obstacles.factOf(detail)
}

var supplyReasons = newTable(
	row{pattern: `persistentvolumeclaims? "(?P<name>[^"]+)" not found`, cause: cause.ClaimMissing},
	row{pattern: `persistentvolumeclaim is being deleted(?: \(PersistentVolumeClaim=[\w-]+/(?P<name>[\w.-]+))?`,
		cause: cause.ClaimMissing, sign: BeingDeleted},
	row{pattern: `bound to non-existent persistentvolume`, cause: cause.NoMatchingVolume, sign: VolumeGone},
	row{pattern: `(?:binding mode must be bound|unbound pvc must define|pvc is considered unbound|` +
		`failed to get storage class)(?:.*PersistentVolumeClaim=[\w-]+/(?P<name>[\w.-]+))?`,
		cause: cause.ClaimUnbound},
	row{pattern: `dynamic resource`, cause: cause.DeviceUnavailable},
	row{pattern: `no instance type met (?:all requirements|the scheduling requirements or had a required offering)`,
		cause: cause.NodeSelectorMismatch},
	row{pattern: `no instance type|exceed limits for|limits have been exhausted|filtered out all available instance types|` +
		`minValues requirement|insufficient|max (?:node group size|cluster|total nodes)`,
		cause: cause.InsufficientResources},
	row{pattern: `incompatible volume requirements`, cause: cause.VolumeNodeConflict},
	row{pattern: `incompatible requirements|does not have known values|node affinity/selector|match node selector`,
		cause: cause.NodeSelectorMismatch},
	row{pattern: `did not tolerate (?:taint )?(?:\(taint=)?(?P<key>[^=:\s)]+)(?:=(?P<detail>[^:\s)]*))?`, cause: cause.UntoleratedTaint},
	row{pattern: `unsatisfiable topology constraint for topology spread`, cause: cause.TopologySpreadUnsatisfied},
	row{pattern: `unsatisfiable topology constraint for pod anti-affinity`, cause: cause.PodAntiAffinityConflict},
	row{pattern: `unsatisfiable topology constraint for pod affinity`, cause: cause.PodAffinityUnsatisfied},
	row{pattern: `in backoff after failed scale-up|not ready for scale-up`, cause: cause.InsufficientResources},
)

// SupplyRefusal reads why an autoscaler will not add a node, as a stand-in for a scheduler's verdict.
func SupplyRefusal(detail string) SchedulerMessage {
	// cluster-autoscaler repeats the scheduler's reasons, with counts of node groups in place of nodes.
	quoted := Scheduling("0/0 nodes are available: " + detail).Reasons
	if len(quoted) > 0 && quoted[0].Count > 0 && quoted[0].Cause != "" {
		for i := range quoted {
			quoted[i].Count = 0
		}
		return SchedulerMessage{Nodes: -1, Reasons: quoted}
	}
	if fact, found := supplyReasons.find(detail); found {
		return SchedulerMessage{Nodes: -1, Reasons: []Reason{{Fact: fact, Text: detail}}}
	}
	return SchedulerMessage{Nodes: -1}
}
