package message

import (
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// endings are matched against a pod's status reason, a colon, and its status message.
var endings = newTable(
	row{pattern: `^Evicted: .*Usage of EmptyDir volume "(?P<volume>[^"]+)" exceeds the limit "(?P<key>[^"]+)"`,
		cause: cause.NodePressureEviction, sign: PodsOwn,
		means:  "its emptyDir volume $volume grew past its sizeLimit of $key",
		remedy: "raise the volume's sizeLimit, or write less to it"},
	row{pattern: `^Evicted: .*Container (?P<container>\S+) exceeded its local ephemeral storage limit "(?P<key>[^"]+)"`,
		cause: cause.NodePressureEviction, sign: PodsOwn,
		means:  "container $container wrote more than its ephemeral-storage limit of $key",
		remedy: "raise that limit, or write less to logs and the container's own disk"},
	row{pattern: `^Evicted: .*ephemeral local storage usage exceeds the total limit of containers (?P<key>\w+)`,
		cause: cause.NodePressureEviction, sign: PodsOwn,
		means:  "it wrote more than its ephemeral-storage limit of $key",
		remedy: "raise that limit, or write less to logs, emptyDir volumes and the containers' own disks"},
	row{pattern: `^Evicted: .*low on resource: \[?(?P<resource>memory)`,
		cause:  cause.NodePressureEviction,
		means:  "the node was low on memory",
		remedy: "request as much memory as the pods really use, so that the node is not overcommitted"},
	row{pattern: `^Evicted: .*low on resource: \[?(?P<resource>[\w-]+)`,
		cause:  cause.NodePressureEviction,
		means:  "the node was low on $resource",
		noEdit: true,
		remedy: "free $resource, and give the pods requests and limits that match their use"},
	row{pattern: `^Evicted: .*to reclaim"? (?:resourceName=")?(?P<resource>[\w-]+)`,
		cause:  cause.NodePressureEviction,
		means:  "the node was low on $resource",
		noEdit: true,
		remedy: "free $resource, and give the pods requests and limits that match their use"},
	row{pattern: `^Evicted: .*had condition: \[?(?P<resource>\w+)`,
		cause:  cause.NodePressureEviction,
		means:  "the node had $resource",
		noEdit: true,
		remedy: "find and remove the cause of $resource"},
	row{pattern: `^Evicted:`, cause: cause.NodePressureEviction, noEdit: true, remedy: "find which resource ran out"},
	row{pattern: `^Preempting:`, cause: cause.Preempted, means: "the kubelet preempted it for a critical pod"},
	row{pattern: `^(?:Shutdown|NodeShutdown|Terminated):`, cause: cause.NodeLost, sign: Leaving, means: "the node shut down"},
	row{pattern: `^NodeLost:`, cause: cause.NodeLost, means: "the node stopped answering"},
	row{pattern: `^DeadlineExceeded:`,
		cause:  cause.JobFailed,
		means:  "it ran past its activeDeadlineSeconds",
		remedy: "raise activeDeadlineSeconds, or find why it runs so long"},
	row{pattern: `^OutOf(?P<resource>[^:]+):`,
		cause: cause.KubeletRejected,
		means: "the node does not have enough free $resource",
		remedy: "let the default scheduler choose the node; " +
			"static pods, pods that set nodeName and pods of a second scheduler skip its resource check"},
	row{pattern: `^(?:NodeAffinity|MatchNodeSelector):`,
		cause:  cause.KubeletRejected,
		means:  "the node's labels do not match the pod's selector or affinity",
		remedy: "make the selector match the node's labels; if the node has just restarted, recreating the pod is enough"},
	row{pattern: `^(?:NodePorts|PodFitsHostPorts):`,
		cause:  cause.KubeletRejected,
		means:  "a hostPort is already in use",
		remedy: "use another hostPort or another node"},
	row{pattern: `^SysctlForbidden:`,
		cause:  cause.KubeletRejected,
		means:  "the pod sets a sysctl that the kubelet does not allow",
		remedy: "remove the sysctl, or ask the nodes' admins to list it in the kubelet's allowedUnsafeSysctls"},
	row{pattern: `^UnexpectedAdmissionError:`,
		cause:  cause.KubeletRejected,
		means:  "it could not allocate a device or other resource",
		noEdit: true,
		remedy: "check the device plugin"},
	row{pattern: `^(?:TopologyAffinityError|SMTAlignmentError):`,
		cause:  cause.KubeletRejected,
		means:  "its CPU or topology manager cannot align the pod's resources",
		remedy: "request resources that fit one NUMA node and whole cores"},
	row{pattern: `^(?:AppArmor|PodOS\w+|TaintToleration|VolumeAttachmentLimitExceeded|PodFeatureUnsupported|` +
		`PodLevelResourcesNotSupported|SupplementalGroupsPolicyNotSupported):|Pod was rejected`,
		cause:  cause.KubeletRejected,
		remedy: "change the setting that the kubelet's message names, or choose another node"},
)

// Ending reads the reason and message that the kubelet gave a pod as a whole. Its Cause is empty if they are not known.
func Ending(reason, text string) Fact {
	fact := classify(reason+": "+text, nil, endings, "")
	fact.Detail = text
	return fact
}

var preemptions = newTable(
	row{pattern: `Preempted by (?:a pod|(?:pod )?(?P<name>\S+)) on node (?P<key>\S+)`},
)

// Preemption reads a Preempted event. Name is the preemptor's UID, or namespace/name in old releases, and Key the node.
func Preemption(text string) Fact { return classify(text, nil, preemptions, cause.Preempted) }

var teardownSubjects = newTable(
	row{pattern: `"KillContainer" for "(?P<container>[^"]+)"`},
)

var teardowns = newTable(
	row{pattern: `cni plugin not initialized|cni config uninitialized|No CNI configuration file`,
		cause:  cause.NetworkNotReady,
		means:  "the node has no CNI configuration, so its network cannot be torn down",
		remedy: "reinstall the network plugin"},
	row{pattern: `failed to destroy network|failed to teardown pod|failed \(delete\)`,
		cause: cause.TerminationStuck, risk: finding.Restarts,
		means:  "the network plugin fails to tear down its network",
		remedy: "repair or restart the network plugin's pod"},
	row{pattern: `device (?:or resource|is) busy|target is busy|UnmountVolume`,
		cause:  cause.TerminationStuck,
		means:  "one of its mounts is still busy",
		remedy: "find the process that holds the mount"},
	row{pattern: `KillContainer.*(?:DeadlineExceeded|deadline exceeded|did not receive an exit event)`,
		cause: cause.TerminationStuck, risk: finding.Restarts,
		means:  "the runtime cannot stop its process; often the process is blocked on a mount or disk that does not respond",
		remedy: "look for processes in state D; restart the container runtime, or the machine if that does not help"},
	row{pattern: `DeadlineExceeded|deadline exceeded|\.sock.*(?:connection refused|no such file)`,
		cause: cause.TerminationStuck, risk: finding.Restarts,
		means:  "the container runtime does not answer",
		remedy: "restart the container runtime"},
)

// Teardown reads a FailedKillPod event.
func Teardown(text string) Fact {
	fact := classify(text, teardownSubjects, teardowns, cause.TerminationStuck)
	fact.Detail = trailingQuotes().ReplaceAllString(fact.Detail, "")
	return fact
}

var trailingQuotes = lazy(`"\]?$`)

var (
	failedGroup   = lazy(`([\w.-]+/v\w+): `)
	heldFinalizer = lazy(`([\w./-]+) in \d+ resource instances`)
	remainingKind = lazy(`([\w.-]*\w)\.? has \d+ resource instances`)
)

// NamespaceDeletion is what the conditions of a terminating namespace say.
type NamespaceDeletion struct {
	// DeadAPIs are group/versions whose discovery fails.
	DeadAPIs   []string
	Finalizers []string
	// Resources still have objects in the namespace.
	Resources []string
}

// NamespaceCondition reads the message of one of a terminating namespace's conditions.
func NamespaceCondition(text string) (d NamespaceDeletion) {
	for _, m := range failedGroup().FindAllStringSubmatch(text, -1) {
		d.DeadAPIs = append(d.DeadAPIs, m[1])
	}
	for _, m := range heldFinalizer().FindAllStringSubmatch(text, -1) {
		d.Finalizers = append(d.Finalizers, m[1])
	}
	for _, m := range remainingKind().FindAllStringSubmatch(text, -1) {
		d.Resources = append(d.Resources, m[1])
	}
	return d
}

// Add joins what another condition says.
func (d *NamespaceDeletion) Add(other NamespaceDeletion) {
	d.DeadAPIs = append(d.DeadAPIs, other.DeadAPIs...)
	d.Finalizers = append(d.Finalizers, other.Finalizers...)
	d.Resources = append(d.Resources, other.Resources...)
}
