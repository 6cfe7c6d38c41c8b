package message

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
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
	row{`pod ?group is (?:not ready|unschedulable)|gang.*unschedulable|tasks in gang|for gang-scheduling|min ?(?:member|available|count)|cannot find enough sibling pods`, cause.QueueWait, "", "", ""},
	row{`resource quota insufficient|resource in cluster is overused|couldn't assign flavors to pod set`, cause.QueueWait, "", "", ""},
	row{`no nodes available to schedule pods`, cause.NoNodes, "", "", ""},
	row{`binding volumes: |failed to bind volumes|AssumePodVolumes failed`, cause.ProvisioningFailed, BindTimedOut, "", ""},
	row{`persistentvolumeclaims? "(?P<name>[^"]+)" not found`, cause.ClaimMissing, "", "", ""},
	row{`persistentvolumeclaim "(?P<name>[^"]+)" is being deleted`, cause.ClaimMissing, BeingDeleted, "", ""},
	row{`waiting for ephemeral volume controller to create the persistentvolumeclaim "(?P<name>[^"]+)"`, cause.ClaimMissing, "", "", ""},
	row{`bound to non-existent (?:pv|persistentvolume)|persistentvolume "[^"]+" not found`, cause.NoMatchingVolume, VolumeGone, "", ""},
	row{`unbound (?:immediate )?PersistentVolumeClaims|PersistentVolumeClaim is not bound`, cause.ClaimUnbound, "", "", ""},

	row{`didn't match Pod's required features`, cause.NodeSelectorMismatch, FeatureMissing, "", ""},
	row{`cannot allocate all claims|resource ?claim|device ?class|resource class|allocat(?:e|ing) devices|\bDRA (?:requests|limits|overhead)`, cause.DeviceUnavailable, "", "", ""},
	row{`existing pods anti-affinity`, cause.PodAntiAffinityConflict, OthersAntiAffinity, "", ""},
	row{`didn't match pod anti-affinity`, cause.PodAntiAffinityConflict, "", "", ""},
	row{`didn't match pod affinity rules`, cause.PodAffinityUnsatisfied, "", "", ""},
	row{`didn't match pod affinity/anti-affinity|MatchInterPodAffinity`, cause.PodAntiAffinityConflict, EitherAffinity, "", ""},
	row{`topology spread constraints \(missing required label`, cause.TopologySpreadUnsatisfied, LabelMissing, "", ""},
	row{`topology spread constraints`, cause.TopologySpreadUnsatisfied, "", "", ""},
	row{`no available volume zone|volume node affinity conflict|PersistentVolume's node affinity|NoVolumeZoneConflict|didn't satisfy plugin\(s\) \[VolumeBinding\]`, cause.VolumeNodeConflict, "", "", ""},
	row{`didn't find available persistent volumes to bind`, cause.NoMatchingVolume, "", "", ""},
	row{`did not have enough free storage`, cause.ProvisioningFailed, NoCapacity, "", ""},
	row{`(?P<driver>\S+) CSI driver is not installed`, cause.CSIDriverMissing, "", "", ""},
	row{`exceed max volume count|Insufficient attachable-volumes`, cause.VolumeLimitExceeded, "", "", ""},
	row{`ReadWriteOncePod`, cause.ClaimInUse, "", "", ""},
	row{`had no available disk`, cause.VolumeMultiAttach, "", "", ""},
	row{`Too many pods|Insufficient pods|pod number exceeded`, cause.TooManyPods, "", "", ""},
	row{`Insufficient (?P<resource>[\w./-]*\w)|resource fit failed`, cause.InsufficientResources, "", "", ""},
	row{`free ports for the requested pod ports|PodFitsHostPorts`, cause.HostPortConflict, "", "", ""},
	row{`node affinity/selector|Pod's node affinity|match node selector|MatchNodeSelector|affinity terms conflict|scheduler-enforced node affinity`, cause.NodeSelectorMismatch, "", "", ""},
	row{`taint \{(?P<key>[^:}\s]+):? ?(?P<detail>[^}]*)\}`, cause.UntoleratedTaint, "", "", ""},
	row{`untolerated taint|taints that the pod didn't tolerate|PodToleratesNodeTaints`, cause.UntoleratedTaint, UnnamedTaint, "", ""},
	row{`were not ready|had (?:disk|memory|pid) pressure|were out of disk|had unavailable network|had unknown conditions`, cause.NodeUnavailable, "", "", ""},
	row{`were unschedulable`, cause.NodeCordoned, "", "", ""},
	row{`didn't satisfy plugin\(s\) \[Node(?:Affinity|Name)|filtered out by the prefilter result|didn't match the requested (?:node|host) ?name`, cause.NodeSelectorMismatch, NotItsNode, "", ""},
)

var (
	verdictHead = lazy(`0/(\d+) nodes are (?:un)?available:? ?`)
	verdictTail = lazy(`(?:[.,]? ?(?:no new claims to deallocate|still not schedulable|(?:deallocation and )?(?:deallocation|deletion) of (?:PodGroup )?ResourceClaims? completed)|[.,]? ?preemption:).*$`)
	reasonStart = lazy(`(?:^|, )(\d+) `)
)

// Scheduling reads a FailedScheduling message. It leaves out the part about
// preemption, which says what would not help and never why the pod is stuck.
func Scheduling(text string) SchedulerMessage {
	text = verdictTail().ReplaceAllString(strings.Join(strings.Fields(normal(text)), " "), "")
	verdict := SchedulerMessage{Nodes: -1}
	var starts [][]int
	if head := verdictHead().FindStringSubmatchIndex(text); head != nil {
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

const notSetUp, checkAgent = "not set up yet", "check the agent that has to lift the taint"

var taints = newTable(
	row{`^` + corev1.TaintNodeUnschedulable + `$`, cause.NodeCordoned, "", "cordoned", ""},
	row{`^` + corev1.TaintNodeNotReady + `$`, cause.NodeUnavailable, "", "NotReady", "bring its kubelet back to Ready"},
	row{`^` + corev1.TaintNodeUnreachable + `$`, cause.NodeUnavailable, "", "unreachable", "restart or replace the machine, or its kubelet"},
	row{`^node\.kubernetes\.io/(?:disk-pressure|out-of-disk)$`, cause.NodeUnavailable, "", "under disk-pressure", "free disk space (images, logs, emptyDir volumes) or grow the disk"},
	row{`^` + corev1.TaintNodeMemoryPressure + `$`, cause.NodeUnavailable, "", "under memory-pressure", "find the pods that use more memory than they request, and limit or move them"},
	row{`^` + corev1.TaintNodePIDPressure + `$`, cause.NodeUnavailable, "", "under pid-pressure", "find the pod that leaks processes"},
	row{`^` + corev1.TaintNodeNetworkUnavailable + `$`, cause.NodeUnavailable, Starting, "without a pod network", "check the network plugin's pod on it, or the cloud's route controller"},
	row{`^node\.(?:cloudprovider\.kubernetes\.io|cluster\.x-k8s\.io)/uninitialized$`, cause.NodeUnavailable, Starting, "uninitialized", "check the cloud controller manager, which has to initialize it"},
	row{`/agent-not-ready$|^karpenter\.sh/unregistered$|^cni\.istio\.io/not-ready$|^readiness\.k8s\.io/|^(?:startup|ignore)-taint\.cluster-autoscaler\.kubernetes\.io/`, cause.NodeUnavailable, Starting, notSetUp, checkAgent},
	row{`^node\.kubernetes\.io/out-of-service$|^node\.cloudprovider\.kubernetes\.io/shutdown$`, cause.NodeUnavailable, "", "shut down", "start or replace the machine"},
	row{`^ToBeDeletedByClusterAutoscaler$|^karpenter\.sh/disrupt(?:ed|ion)$|^aws-node-termination-handler/|^cloud\.google\.com/impending-node-termination$`, cause.NodeUnavailable, Leaving, "being removed", "add a node in its place"},
	row{`^node-role\.kubernetes\.io/(?:control-?plane|master|etcd)$|^CriticalAddonsOnly$|^components\.gke\.io/gke-managed-components$|^eks\.amazonaws\.com/compute-type$|^virtual-kubelet\.io/provider$`, cause.UntoleratedTaint, SystemOnly, "", ""},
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
	var fact Fact
	absentDeviceClasses.read(text, &fact)
	return fact.Name
}
