package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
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
	noCNIRemedy  = "install the network plugin, or find out why its pod is not running there"
	freeIPRemedy = "widen the address range or run fewer pods there"
)

var sandboxes = newTable(
	row{pattern: `Could not allocate IP in range`,
		cause: cause.IPExhaustion, sign: Everywhere,
		means:  "the Whereabouts range of one of its networks, which all nodes share, is used up",
		remedy: "widen the range in that network's NetworkAttachmentDefinition, or release the addresses of pods that are gone"},
	row{pattern: `SubnetIsFull|SubnetFull|InsufficientFreeAddressesInSubnet`,
		cause: cause.IPExhaustion, sign: NoCordon,
		means:  "its subnet is full",
		remedy: "find the subnet that pods get their addresses from, and add addresses to it or free some; other nodes share it"},
	row{pattern: `no IP addresses available in (?:range set|network): ?(?P<key>[\w.:/,-]*\w)`,
		cause:  cause.IPExhaustion,
		means:  "every address in $key is in use",
		remedy: freeIPRemedy + "; if few pods run there, remove the stale reservations under /var/lib/cni/networks"},
	row{pattern: `failed to assign an IP address to container|InsufficientCidrBlocks|no available IP/Prefix addresses`,
		cause: cause.IPExhaustion,
		means: "the VPC CNI has no address to assign",
		remedy: "free or add addresses in the node's subnet (with prefix delegation, whole /28 blocks), " +
			"or lower the node's max pods to what its ENIs support; ipamd.log shows which is needed"},
	row{pattern: `No available addresses|no IPs available|not enough IPs available|Failed to allocate (?:pool|address)`,
		cause:  cause.IPExhaustion,
		means:  "the network plugin has no free address",
		remedy: freeIPRemedy},
	row{pattern: `range is full|all CIDR ranges are exhausted|No more IPs available|all pod CIDR ranges are exhausted|` +
		`no more free affine blocks|Assigned 0 out of \d+ requested|failed to request \d+ IPv\d addresses|no available IP|` +
		`NoAvailableAddress|IP pool.* exhausted|IP_SPACE_EXHAUSTED|no more IP|no free ip`,
		cause:  cause.IPExhaustion,
		means:  "the network plugin's pool is used up",
		remedy: freeIPRemedy},

	row{pattern: `container init was OOM-killed|memory limit too low|unable to set memory limit`,
		cause: cause.OOMKilled, sign: PodsOwn,
		means: "the memory limit is too low for the sandbox to start"},
	row{pattern: `no runtime for "(?P<name>[^"]+)" is configured|failed to find runtime handler (?P<key>\S+)|` +
		`RuntimeHandler "[^"]*" not supported`,
		cause: cause.SandboxCreationFailed, sign: NoCordon,
		means:  "the runtime has no handler for the pod's RuntimeClass",
		remedy: "install the handler, or give the RuntimeClass a nodeSelector for the nodes that have it"},
	row{pattern: `sethostname: invalid argument|failed to construct FQDN|write (?:sysctl|/proc/sys)|open /proc/sys/|` +
		`cannot load seccomp profile`,
		cause: cause.SandboxCreationFailed, sign: PodsOwn,
		means:  "the runtime rejects a setting of the pod",
		remedy: "correct the setting that the error names"},

	row{pattern: `cni plugin not initialized|cni config uninitialized|No CNI configuration file|no networks found in|` +
		`NetworkPluginNotReady|network plugin is not ready|NetworkReady=false`,
		cause:  cause.NetworkNotReady,
		means:  "it has no CNI configuration",
		remedy: noCNIRemedy},
	row{pattern: `failed to find plugin "(?P<name>[^"]+)" in path`,
		cause:  cause.NetworkNotReady,
		means:  "the CNI binary $name is not installed",
		remedy: "install the CNI plugins in the directory that the runtime searches"},
	row{pattern: `/run/flannel/subnet\.env`,
		cause:  cause.NetworkNotReady,
		means:  "flannel has not written its subnet file",
		remedy: "find out why the flannel pod is not running there; often the node has no podCIDR"},
	row{pattern: `stat /var/lib/calico/nodename`,
		cause:  cause.NetworkNotReady,
		means:  "calico-node has not started",
		remedy: "find out why the calico-node pod is not running there"},
	row{pattern: `unable to connect to Cilium (?:daemon|agent)|cilium\.sock`,
		cause:  cause.NetworkNotReady,
		means:  "the Cilium agent does not answer",
		remedy: "find out why the cilium pod is not running there"},
	row{pattern: `127\.0\.0\.1:50051.*connection refused`,
		cause:  cause.NetworkNotReady,
		means:  "the VPC CNI's ipamd does not answer",
		remedy: "find out why the aws-node pod is not running there"},
	row{pattern: `127\.0\.0\.1:6784.*connection refused`,
		cause:  cause.NetworkNotReady,
		means:  "Weave Net does not answer",
		remedy: "find out why the weave-net pod is not running there"},
	row{pattern: `incompatible CNI versions|readinessindicatorfile`,
		cause:  cause.NetworkNotReady,
		means:  "its CNI configuration is not usable",
		remedy: noCNIRemedy},

	row{pattern: `unauthorized`,
		cause: cause.SandboxCreationFailed, risk: finding.Restarts,
		means:  "the API server refuses the token of the network plugin",
		remedy: "restart the network plugin's pod, which writes a fresh token"},
	row{pattern: `already has an IP address different from`,
		cause:  cause.SandboxCreationFailed,
		means:  "the node's bridge still has an address from an earlier pod range",
		remedy: "delete the bridge so that the network plugin recreates it", risk: finding.Restarts},
	row{pattern: `(?:containerd|crio|cri-dockerd|dockershim|docker)\.sock.*(?:connection refused|no such file)|` +
		`Cannot connect to the Docker daemon|container runtime is down`,
		cause: cause.SandboxCreationFailed, sign: RuntimeDown, risk: finding.Restarts,
		means:  "the container runtime does not answer",
		remedy: "restart the container runtime"},
	row{pattern: `no space left on device|too many open files|cannot allocate memory`,
		cause:  cause.SandboxCreationFailed,
		means:  "the node has run out of a resource",
		remedy: "free the resource that the error names, or restart the node", risk: finding.Restarts},
	row{pattern: `failed to reserve sandbox name|name is reserved|is already in use by container`,
		cause: cause.SandboxCreationFailed, sign: Aftermath, risk: finding.Restarts,
		means:  "an earlier attempt still hangs in the runtime",
		remedy: "look for a hung network plugin or a slow disk, and restart the container runtime"},
	row{pattern: `DeadlineExceeded|context deadline exceeded|operation timeout|signal: killed`,
		cause: cause.SandboxCreationFailed, sign: TimedOut, risk: finding.Restarts,
		means:  "the runtime did not answer in time, which usually means that the CNI plugin hangs",
		remedy: "look at the network plugin's pod and the container runtime's log, and restart whichever hangs"},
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
	row{pattern: `container runtime is down|PLEG is not healthy`,
		cause: cause.SandboxCreationFailed, sign: RuntimeDown, risk: finding.Restarts,
		means:  "its container runtime is down or hangs",
		remedy: "restart the container runtime"},
	row{pattern: `NetworkReady=false|NetworkPluginNotReady|network plugin is not ready`,
		cause: cause.NetworkNotReady, sign: Starting,
		means:  "it has no working CNI configuration",
		remedy: noCNIRemedy},
	row{pattern: `status check may not have completed yet|CSINode is not yet initialized|missing node capacity`,
		cause: cause.NodeUnavailable, sign: Starting,
		means:  "its kubelet is still starting",
		remedy: "read the kubelet's log"},
	row{pattern: `node is shutting down`,
		cause: cause.NodeUnavailable, sign: Leaving,
		means:  "it is shutting down",
		remedy: "start or replace the machine"},
)

// UnreadyNode reads the message of a node's Ready condition when that is False.
func UnreadyNode(text string) Fact {
	return classify(strings.Trim(text, "[]"), nil, unreadyNodes, cause.NodeUnavailable)
}
