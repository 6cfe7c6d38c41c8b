package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// Signs of a failed sandbox or an unready node.
const (
	// SandboxImage is a failure to pull the pause image.
	SandboxImage Sign = "sandbox image"
	// TimedOut is a call that got no answer, and so no reason.
	TimedOut Sign = "timed out"
	// Aftermath is a failure that an earlier one left behind.
	Aftermath Sign = "aftermath"
	// PodsOwn is a failure that the pod's spec causes, on any node.
	PodsOwn Sign = "the pod's own"
	// Everywhere is a failure that every node has alike, and NoCordon one of a node that a cordon would not get round.
	Everywhere Sign = "everywhere"
	NoCordon   Sign = "no cordon"
	// RuntimeDown is a container runtime that does not answer.
	RuntimeDown Sign = "runtime down"
)

var sandboxSubjects = newTable(
	row{pattern: `plugin type="(?P<driver>[^"]+)"`},
	row{pattern: `CNI network "(?P<driver>[^"]+)"`},
)

const (
	noCNIRemedy  = "install the network plugin, or find why its pod does not run there"
	freeIPRemedy = "widen the address range or run fewer pods there"
)

var sandboxes = newTable(
	row{`Could not allocate IP in range`, cause.IPExhaustion, Everywhere, "the Whereabouts range of one of its networks, which all nodes share, is used up",
		"widen the range in that network's NetworkAttachmentDefinition, or release the addresses of pods that are gone"},
	row{`SubnetIsFull|SubnetFull|InsufficientFreeAddressesInSubnet`, cause.IPExhaustion, NoCordon, "its subnet is full", "find the subnet that pods draw on, and add addresses to it or free some; other nodes share it"},
	row{`no IP addresses available in (?:range set|network): ?(?P<key>[\w.:/,-]*\w)`, cause.IPExhaustion, "", "every address in $key is taken", freeIPRemedy + "; if few pods run there, remove the stale reservations under /var/lib/cni/networks"},
	row{`failed to assign an IP address to container|InsufficientCidrBlocks|no available IP/Prefix addresses`, cause.IPExhaustion, "", "the VPC CNI has no address to assign",
		"free or add addresses in the node's subnet (with prefix delegation, whole /28 blocks), or lower the node's max pods to what its ENIs carry; ipamd.log says which"},
	row{`No available addresses|no IPs available|not enough IPs available|Failed to allocate (?:pool|address)`, cause.IPExhaustion, "", "the network plugin has no free address", freeIPRemedy},
	row{`range is full|all CIDR ranges are exhausted|No more IPs available|all pod CIDR ranges are exhausted|no more free affine blocks|Assigned 0 out of \d+ requested|failed to request \d+ IPv\d addresses|no available IP|NoAvailableAddress|IP pool.* exhausted|IP_SPACE_EXHAUSTED|no more IP|no free ip`, cause.IPExhaustion, "",
		"the network plugin's pool is used up", freeIPRemedy},

	row{`container init was OOM-killed|memory limit too low|unable to set memory limit`, cause.OOMKilled, PodsOwn, "the memory limit is too small for the sandbox to start", ""},
	row{`no runtime for "(?P<name>[^"]+)" is configured|failed to find runtime handler (?P<key>\S+)|RuntimeHandler "[^"]*" not supported`, cause.SandboxCreationFailed, NoCordon, "the runtime has no handler for the pod's RuntimeClass", "install the handler, or give the RuntimeClass a node selector for the nodes that have it"},
	row{`sethostname: invalid argument|failed to construct FQDN|write (?:sysctl|/proc/sys)|open /proc/sys/|cannot load seccomp profile`, cause.SandboxCreationFailed, PodsOwn, "the runtime rejects a setting of the pod", "correct the setting that the error names"},

	row{`cni plugin not initialized|cni config uninitialized|No CNI configuration file|no networks found in|NetworkPluginNotReady|network plugin is not ready|NetworkReady=false`, cause.NetworkNotReady, "", "it has no CNI configuration", noCNIRemedy},
	row{`failed to find plugin "(?P<name>[^"]+)" in path`, cause.NetworkNotReady, "", "the CNI binary $name is not installed", "install the CNI plugins in the directory that the runtime searches"},
	row{`/run/flannel/subnet\.env`, cause.NetworkNotReady, "", "flannel has not written its subnet file", "find why the flannel pod does not run there; often the node has no podCIDR"},
	row{`stat /var/lib/calico/nodename`, cause.NetworkNotReady, "", "calico-node has not started", "find why the calico-node pod does not run there"},
	row{`unable to connect to Cilium (?:daemon|agent)|cilium\.sock`, cause.NetworkNotReady, "", "the Cilium agent does not answer", "find why the cilium pod does not run there"},
	row{`127\.0\.0\.1:50051.*connection refused`, cause.NetworkNotReady, "", "the VPC CNI's ipamd does not answer", "find why the aws-node pod does not run there"},
	row{`127\.0\.0\.1:6784.*connection refused`, cause.NetworkNotReady, "", "Weave Net does not answer", "find why the weave-net pod does not run there"},
	row{`incompatible CNI versions|readinessindicatorfile`, cause.NetworkNotReady, "", "its CNI configuration is not usable", noCNIRemedy},

	row{`unauthorized`, cause.SandboxCreationFailed, "", "the API server refuses the token of the network plugin", "restart the network plugin's pod, which writes a fresh token"},
	row{`already has an IP address different from`, cause.SandboxCreationFailed, "", "the node's bridge still has an address from an earlier pod range", "delete the bridge so that the network plugin makes it anew"},
	row{`(?:containerd|crio|cri-dockerd|dockershim|docker)\.sock.*(?:connection refused|no such file)|Cannot connect to the Docker daemon|container runtime is down`, cause.SandboxCreationFailed, RuntimeDown, "the container runtime does not answer", "restart the container runtime"},
	row{`no space left on device|too many open files|cannot allocate memory`, cause.SandboxCreationFailed, "", "the node has run out of a resource", "free what the error names, or restart the node"},
	row{`failed to reserve sandbox name|name is reserved|is already in use by container`, cause.SandboxCreationFailed, Aftermath, "an earlier attempt still hangs in the runtime", "look for a hung network plugin or a slow disk, and restart the container runtime"},
	row{`DeadlineExceeded|context deadline exceeded|operation timeout|signal: killed`, cause.SandboxCreationFailed, TimedOut, "the runtime gave no answer in time, which most often means that the CNI plugin hangs", "look at the network plugin's pod and the container runtime's log, and restart whichever hangs"},
)

var sandboxImage = lazy(`sandbox image|failed pulling image|creating pod sandbox.*(?:initializing source|pinging container registry)`)

// Sandbox reads why a pod's sandbox or its network could not be set up, or torn down.
func Sandbox(text string) Fact {
	if sandboxImage().MatchString(text) {
		fact := Pull(text)
		fact.Sign = SandboxImage
		return fact
	}
	return classify(text, sandboxSubjects, sandboxes, cause.SandboxCreationFailed)
}

var unreadyNodes = newTable(
	row{`container runtime is down|PLEG is not healthy`, cause.SandboxCreationFailed, RuntimeDown, "its container runtime is down or hangs", "restart the container runtime"},
	row{`NetworkReady=false|NetworkPluginNotReady|network plugin is not ready`, cause.NetworkNotReady, Starting, "it has no working CNI configuration", noCNIRemedy},
	row{`status check may not have completed yet|CSINode is not yet initialized|missing node capacity`, cause.NodeUnavailable, Starting, "its kubelet is still starting", "read the kubelet's log"},
	row{`node is shutting down`, cause.NodeUnavailable, Leaving, "it is shutting down", "start or replace the machine"},
)

// UnreadyNode reads the message of a node's Ready condition when that is False.
func UnreadyNode(text string) Fact {
	return classify(strings.Trim(text, "[]"), nil, unreadyNodes, cause.NodeUnavailable)
}
