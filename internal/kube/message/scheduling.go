package message

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// Signs of a scheduler's reason.
const (
	// NotItsNode is a node that was never considered, because the pod names another.
	NotItsNode Sign = "not its node"
	// UnnamedTaint is a taint that the message does not name, and so may be a node's trouble.
	UnnamedTaint Sign = "unnamed taint"
	// OthersAntiAffinity is the anti-affinity of a pod that is already there.
	OthersAntiAffinity Sign = "existing pod's anti-affinity"
	// EitherAffinity is the line that old schedulers add to both affinity and anti-affinity.
	EitherAffinity Sign = "affinity or anti-affinity"
	LabelMissing   Sign = "topology label missing"
	BeingDeleted   Sign = "being deleted"
	VolumeGone     Sign = "volume gone"
	NoCapacity     Sign = "no storage capacity"
	// FeatureMissing is a node whose kubelet does not declare a feature that the pod uses.
	FeatureMissing Sign = "feature missing"
	// BindTimedOut is a node that was chosen, and a volume that never came for it.
	BindTimedOut Sign = "bind timed out"
)

// SchedulerMessage is a scheduler's message about a pod that it could not place.
type SchedulerMessage struct {
	// Nodes is how many nodes it had, or -1 if it does not say.
	Nodes   int
	Reasons []Reason
}

// Reason is one entry of a verdict. Its Cause is empty for a wording that is not known.
type Reason struct {
	Fact
	// Count is how many nodes failed first on this, or 0 if it is about the pod as a whole.
	Count int
	// Filter is larger for a test that the scheduler makes later.
	Filter int
	Text   string
}

// reasons lists the wordings from the scheduler's last filter to its first.
var reasons = newTable(
	row{pattern: `pod ?group is (?:not ready|unschedulable)|gang.*unschedulable|tasks in gang|for gang-scheduling|min ?(?:member|` +
		`available|count)|cannot find enough sibling pods`,
		cause: cause.QueueWait},
	row{pattern: `resource quota insufficient|resource in cluster is overused|couldn't assign flavors to pod set`, cause: cause.QueueWait},
	row{pattern: `no nodes available to schedule pods`, cause: cause.NoNodes},
	row{pattern: `binding volumes: |failed to bind volumes|AssumePodVolumes failed`, cause: cause.ProvisioningFailed, sign: BindTimedOut},
	row{pattern: `persistentvolumeclaims? "(?P<name>[^"]+)" not found`, cause: cause.ClaimMissing},
	row{pattern: `persistentvolumeclaim "(?P<name>[^"]+)" is being deleted`, cause: cause.ClaimMissing, sign: BeingDeleted},
	row{pattern: `waiting for ephemeral volume controller to create the persistentvolumeclaim "(?P<name>[^"]+)"`,
		cause: cause.ClaimMissing},
	row{pattern: `bound to non-existent (?:pv|persistentvolume)|persistentvolume "[^"]+" not found`,
		cause: cause.NoMatchingVolume, sign: VolumeGone},
	row{pattern: `unbound (?:immediate )?PersistentVolumeClaims|PersistentVolumeClaim is not bound`, cause: cause.ClaimUnbound},

	row{pattern: `didn't match Pod's required features`, cause: cause.NodeSelectorMismatch, sign: FeatureMissing},
	row{pattern: `cannot allocate all claims|resource ?claim|device ?class|resource class|allocat(?:e|ing) devices|\bDRA (?:requests|` +
		`limits|overhead)`,
		cause: cause.DeviceUnavailable},
	row{pattern: `existing pods anti-affinity`, cause: cause.PodAntiAffinityConflict, sign: OthersAntiAffinity},
	row{pattern: `didn't match pod anti-affinity`, cause: cause.PodAntiAffinityConflict},
	row{pattern: `didn't match pod affinity rules`, cause: cause.PodAffinityUnsatisfied},
	row{pattern: `didn't match pod affinity/anti-affinity|MatchInterPodAffinity`,
		cause: cause.PodAntiAffinityConflict, sign: EitherAffinity},
	row{pattern: `topology spread constraints \(missing required label`, cause: cause.TopologySpreadUnsatisfied, sign: LabelMissing},
	row{pattern: `topology spread constraints`, cause: cause.TopologySpreadUnsatisfied},
	row{pattern: `no available volume zone|volume node affinity conflict|PersistentVolume's node affinity|NoVolumeZoneConflict|` +
		`didn't satisfy plugin\(s\) \[VolumeBinding\]`,
		cause: cause.VolumeNodeConflict},
	row{pattern: `didn't find available persistent volumes to bind`, cause: cause.NoMatchingVolume},
	row{pattern: `did not have enough free storage`, cause: cause.ProvisioningFailed, sign: NoCapacity},
	row{pattern: `(?P<driver>\S+) CSI driver is not installed`, cause: cause.CSIDriverMissing},
	row{pattern: `exceed max volume count|Insufficient attachable-volumes`, cause: cause.VolumeLimitExceeded},
	row{pattern: `ReadWriteOncePod`, cause: cause.ClaimInUse},
	row{pattern: `had no available disk`, cause: cause.VolumeMultiAttach},
	row{pattern: `Too many pods|Insufficient pods|pod number exceeded`, cause: cause.TooManyPods},
	row{pattern: `Insufficient (?P<resource>[\w./-]*\w)|resource fit failed`, cause: cause.InsufficientResources},
	row{pattern: `free ports for the requested pod ports|PodFitsHostPorts`, cause: cause.HostPortConflict},
	row{pattern: `node affinity/selector|Pod's node affinity|match node selector|MatchNodeSelector|affinity terms conflict|` +
		`scheduler-enforced node affinity`,
		cause: cause.NodeSelectorMismatch},
	row{pattern: `taint \{(?P<key>[^:}\s]+):? ?(?P<detail>[^}]*)\}`, cause: cause.UntoleratedTaint},
	row{pattern: `untolerated taint|taints that the pod didn't tolerate|PodToleratesNodeTaints`,
		cause: cause.UntoleratedTaint, sign: UnnamedTaint},
	row{pattern: `were not ready|had (?:disk|memory|pid) pressure|were out of disk|had unavailable network|had unknown conditions`,
		cause: cause.NodeUnavailable},
	row{pattern: `were unschedulable`, cause: cause.NodeCordoned},
	row{pattern: `didn't satisfy plugin\(s\) \[Node(?:Affinity|Name)|filtered out by the prefilter result|` +
		`didn't match the requested (?:node|host) ?name`,
		cause: cause.NodeSelectorMismatch, sign: NotItsNode},
)

var (
	nodeCount      = lazy(`0/(\d+) nodes are (?:un)?available:? ?`)
	preemptionPart = lazy(`(?:[.,]? ?(?:no new claims to deallocate|still not schedulable|` +
		`(?:deallocation and )?(?:deallocation|deletion) of (?:PodGroup )?ResourceClaims? completed)|[.,]? ?preemption:).*$`)
	reasonStart = lazy(`(?:^|, )(\d+) `)
)

// Scheduling reads a FailedScheduling message. It leaves out the part about
// preemption, which says what would not help and never why the pod is stuck.
func Scheduling(text string) SchedulerMessage {
	text = preemptionPart().ReplaceAllString(strings.Join(strings.Fields(normal(text)), " "), "")
	verdict := SchedulerMessage{Nodes: -1}
	var starts [][]int
	if head := nodeCount().FindStringSubmatchIndex(text); head != nil {
		verdict.Nodes, _ = strconv.Atoi(text[head[2]:head[3]])
		text = text[head[1]:]
		starts = reasonStart().FindAllStringSubmatchIndex(text, -1)
	}
	if len(starts) == 0 || starts[0][0] > 0 {
		if strings.Trim(text, ". ") != "" {
			verdict.Reasons = []Reason{SchedulingReason(text)}
		}
		return verdict
	}
	for i, start := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		reason := SchedulingReason(text[start[1]:end])
		reason.Count, _ = strconv.Atoi(text[start[2]:start[3]])
		verdict.Reasons = append(verdict.Reasons, reason)
	}
	return verdict
}

// SchedulingReason reads what one filter says about one node.
func SchedulingReason(text string) Reason {
	reason := Reason{Text: strings.TrimRight(text, ". ")}
	if position := reasons.read(reason.Text, &reason.Fact); position >= 0 {
		reason.Filter = len(reasons.rows) - position
	}
	if reason.Cause == cause.UntoleratedTaint && reason.Key != "" {
		taint := Taint(reason.Key)
		reason.Cause, reason.Sign = taint.Cause, taint.Sign
	}
	return reason
}

// Signs of a taint.
const (
	// SystemOnly marks nodes that are kept for the cluster's own components.
	SystemOnly Sign = "system only"
	// Starting marks a node that has joined and is not set up yet.
	Starting Sign = "starting"
	// Leaving marks a node that is being removed.
	Leaving Sign = "leaving"
)

const notSetUp, checkAgent = "not set up yet", "check the agent that should remove the taint"

var taints = newTable(
	row{pattern: `^` + corev1.TaintNodeUnschedulable + `$`, cause: cause.NodeCordoned, means: "cordoned"},
	row{pattern: `^` + corev1.TaintNodeNotReady + `$`,
		cause:  cause.NodeUnavailable,
		means:  "NotReady",
		remedy: "get the kubelet back to Ready"},
	row{pattern: `^` + corev1.TaintNodeUnreachable + `$`,
		cause: cause.NodeUnavailable, risk: finding.Restarts,
		means:  "unreachable",
		remedy: "restart or replace the machine, or its kubelet"},
	row{pattern: `^node\.kubernetes\.io/(?:disk-pressure|out-of-disk)$`,
		cause:  cause.NodeUnavailable,
		means:  "under disk pressure",
		remedy: "free disk space (images, logs, emptyDir volumes) or make the disk larger"},
	row{pattern: `^` + corev1.TaintNodeMemoryPressure + `$`,
		cause: cause.NodeUnavailable, risk: finding.Restarts,
		means:  "under memory pressure",
		remedy: "find the pods that use more memory than they request, and limit or move them"},
	row{pattern: `^` + corev1.TaintNodePIDPressure + `$`,
		cause:  cause.NodeUnavailable,
		means:  "under PID pressure",
		remedy: "find the pod that leaks processes"},
	row{pattern: `^` + corev1.TaintNodeNetworkUnavailable + `$`,
		cause: cause.NodeUnavailable, sign: Starting,
		means:  "without a pod network",
		remedy: "check the network plugin's pod, or the cloud's route controller"},
	row{pattern: `^node\.(?:cloudprovider\.kubernetes\.io|cluster\.x-k8s\.io)/uninitialized$`,
		cause: cause.NodeUnavailable, sign: Starting,
		means:  "uninitialized",
		remedy: "check the cloud controller manager, which has to initialize it"},
	row{pattern: `/agent-not-ready$|^karpenter\.sh/unregistered$|^cni\.istio\.io/not-ready$|^readiness\.k8s\.io/|^(?:startup|` +
		`ignore)-taint\.cluster-autoscaler\.kubernetes\.io/`,
		cause: cause.NodeUnavailable, sign: Starting,
		means:  notSetUp,
		remedy: checkAgent},
	row{pattern: `^node\.kubernetes\.io/out-of-service$|^node\.cloudprovider\.kubernetes\.io/shutdown$`,
		cause:  cause.NodeUnavailable,
		means:  "shut down",
		remedy: "start or replace the machine"},
	row{pattern: `^ToBeDeletedByClusterAutoscaler$|^karpenter\.sh/disrupt(?:ed|ion)$|^aws-node-termination-handler/|` +
		`^cloud\.google\.com/impending-node-termination$`,
		cause: cause.NodeUnavailable, sign: Leaving,
		means:  "being removed",
		remedy: "add a node in its place"},
	row{pattern: `^node-role\.kubernetes\.io/(?:control-?plane|master|etcd)$|^CriticalAddonsOnly$|` +
		`^components\.gke\.io/gke-managed-components$|^eks\.amazonaws\.com/compute-type$|^virtual-kubelet\.io/provider$`,
		cause: cause.UntoleratedTaint, sign: SystemOnly},
)

// Taint says what a taint's key stands for: a node's trouble, a cordon, or someone's choice.
func Taint(key string) Fact {
	fact := Fact{Cause: cause.UntoleratedTaint}
	taints.read(key, &fact)
	fact.Key = key
	return fact
}

// StartupTaint is Taint for a key that new nodes are known to start with, and that an agent is to lift.
func StartupTaint(key string) Fact {
	if fact := Taint(key); fact.Cause != cause.UntoleratedTaint {
		return fact
	}
	return Fact{Cause: cause.NodeUnavailable, Sign: Starting, Key: key, Means: notSetUp, Remedy: checkAgent + " " + key}
}

var absentDeviceClasses = newTable(row{pattern: `device class (?P<name>\S+) does not exist`})

// AbsentDeviceClass returns the DeviceClass that one of the scheduler's reasons says is not there.
func AbsentDeviceClass(text string) string {
	return absentDeviceClasses.factOf(text).Name
}
