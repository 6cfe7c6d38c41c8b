package message

import "github.com/whystuck/whystuck/internal/api/cause"

// endings are matched against a pod's status reason, a colon, and its status message.
var endings = newTable(
	row{`^Evicted: .*Usage of EmptyDir volume "(?P<volume>[^"]+)" exceeds the limit "(?P<key>[^"]+)"`, cause.NodePressureEviction, PodsOwn, "its emptyDir volume $volume grew past its sizeLimit of $key", "raise the volume's sizeLimit, or write less to it"},
	row{`^Evicted: .*Container (?P<container>\S+) exceeded its local ephemeral storage limit "(?P<key>[^"]+)"`, cause.NodePressureEviction, PodsOwn, "container $container wrote more than its ephemeral-storage limit of $key", "raise that limit, or write less to logs and the container's own disk"},
	row{`^Evicted: .*ephemeral local storage usage exceeds the total limit of containers (?P<key>\w+)`, cause.NodePressureEviction, PodsOwn, "it wrote more than its ephemeral-storage limit of $key", "raise that limit, or write less to logs, emptyDir volumes and the containers' own disks"},
	row{`^Evicted: .*low on resource: \[?(?P<resource>memory)`, cause.NodePressureEviction, "", "the node was low on memory", "request as much memory as the pods really use, so that the node is not overfilled"},
	row{`^Evicted: .*low on resource: \[?(?P<resource>[\w-]+)`, cause.NodePressureEviction, "", "the node was low on $resource", "free $resource there, and give the pods requests and limits that match their use"},
	row{`^Evicted: .*to reclaim"? (?:resourceName=")?(?P<resource>[\w-]+)`, cause.NodePressureEviction, "", "the node was low on $resource", "free $resource there, and give the pods requests and limits that match their use"},
	row{`^Evicted: .*had condition: \[?(?P<resource>\w+)`, cause.NodePressureEviction, "", "the node had $resource", "relieve the node's $resource"},
	row{`^Evicted:`, cause.NodePressureEviction, "", "", "find which resource the node ran out of"},
	row{`^Preempting:`, cause.Preempted, "", "the kubelet made room for a critical pod", ""},
	row{`^(?:Shutdown|NodeShutdown|Terminated):`, cause.NodeLost, Leaving, "the node shut down", ""},
	row{`^NodeLost:`, cause.NodeLost, "", "the node stopped answering", ""},
	row{`^DeadlineExceeded:`, cause.JobFailed, "", "it ran past its activeDeadlineSeconds", "raise activeDeadlineSeconds, or find why it runs so long"},
	row{`^OutOf(?P<resource>[^:]+):`, cause.KubeletRejected, "", "by its own count the node has too little $resource left", "let the default scheduler choose the node; pods that set nodeName, static pods and a second scheduler all bypass its count"},
	row{`^(?:NodeAffinity|MatchNodeSelector):`, cause.KubeletRejected, "", "the node's labels do not match the pod's selector or affinity", "make the selector and the node agree; if the node has just restarted, recreating the pod is enough"},
	row{`^(?:NodePorts|PodFitsHostPorts):`, cause.KubeletRejected, "", "a host port is taken", "use another host port or another node"},
	row{`^SysctlForbidden:`, cause.KubeletRejected, "", "the pod sets a sysctl that the kubelet does not allow", "remove the sysctl, or ask the nodes' owners to list it in the kubelet's allowedUnsafeSysctls"},
	row{`^UnexpectedAdmissionError:`, cause.KubeletRejected, "", "it could not allocate a device or other resource", "check the device plugin on the node"},
	row{`^(?:TopologyAffinityError|SMTAlignmentError):`, cause.KubeletRejected, "", "its CPU or topology manager cannot align the pod's resources", "ask for resources that fit one NUMA node and whole cores"},
	row{`^(?:AppArmor|PodOS\w+|TaintToleration|VolumeAttachmentLimitExceeded|PodFeatureUnsupported|PodLevelResourcesNotSupported|SupplementalGroupsPolicyNotSupported):|Pod was rejected`, cause.KubeletRejected, "", "", "change what the kubelet names, or choose another node"},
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
	row{`cni plugin not initialized|cni config uninitialized|No CNI configuration file`, cause.NetworkNotReady, "", "the node has no CNI configuration, so its network cannot be torn down", "put the network plugin back"},
	row{`failed to destroy network|failed to teardown pod|failed \(delete\)`, cause.TerminationStuck, "", "the network plugin fails to tear down its network", "mend or restart the network plugin's pod"},
	row{`device (?:or resource|is) busy|target is busy|UnmountVolume`, cause.TerminationStuck, "", "one of its mounts is still busy", "find the process that holds the mount"},
	row{`KillContainer.*(?:DeadlineExceeded|deadline exceeded|did not receive an exit event)`, cause.TerminationStuck, "", "the runtime cannot stop its process, which is often blocked on a dead mount or disk", "look for processes in state D; restart the container runtime, or else the machine"},
	row{`DeadlineExceeded|deadline exceeded|\.sock.*(?:connection refused|no such file)`, cause.TerminationStuck, "", "the container runtime does not answer", "restart the container runtime"},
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
