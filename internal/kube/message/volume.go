package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// Signs of a failed mount or attachment.
const (
	// SideEffect is a message that another fault causes, and that says nothing about the volume.
	SideEffect Sign = "side effect"
	// Hiccup is a failure that usually passes at the next try.
	Hiccup Sign = "hiccup"
	// ChangingOwner is a kubelet that is giving every file of a volume to the pod's fsGroup. Key is how many it has done.
	ChangingOwner Sign = "changing owner"
)

var volumeSubjects = newTable(
	row{pattern: `for volume "(?P<volume>[^"]+)"`},
	row{pattern: `Setting volume ownership for \S*/volumes/[^/]+/(?P<volume>[\w.-]+)`},
	row{pattern: `unmounted volumes=\[(?P<volume>[^\]]*)\]`},
)

var volumes = newTable(
	row{`object "[^"]*"/"[^"]*" not registered`, "", SideEffect, "", ""},
	row{`Setting volume ownership for [^\s,]+(?:, processed (?P<key>\d+) files)?`, cause.VolumeMount, ChangingOwner, "the kubelet is changing the owner of its files", ""},
	row{`serviceaccounts? "(?P<name>[^"]+)" not found`, cause.ServiceAccountMissing, "", "", ""},
	row{`not authorized to request tokens for audience "(?P<key>[^"]*)"|audience "(?P<key>[^"]*)" not found in pod spec`, cause.VolumeMount, "", "the API server does not let the kubelet request a token for that audience",
		"name the audience in the pod's projected volume or the CSIDriver's tokenRequests, or grant nodes the verb request-serviceaccounts-token-audience for it"},
	row{`does not have TokenRequest endpoints enabled`, cause.VolumeMount, "", "the API server issues no ServiceAccount tokens", "give kube-apiserver a service account issuer and a signing key"},
	row{`failed to fetch token: .*(?:no relationship found between node|UID in the bound object reference|pods? "[^"]+" not found)`, cause.VolumeMount, Hiccup, "the API server does not know this pod to be on the node", "if that lasts, replace the pod"},
	row{`failed to fetch token: .*Unauthorized`, cause.VolumeMount, "", "the API server does not accept the kubelet's credentials", "renew the kubelet's client certificate, and check the node's clock"},
	row{`failed to fetch token: .*(?:is forbidden|is invalid|denied the request)`, cause.VolumeMount, "", "the API server refuses to issue the pod's ServiceAccount token", "change what the refusal names"},
	row{`ClusterTrustBundle: .*"(?P<name>[^"]+)" not found`, cause.VolumeMount, "", "ClusterTrustBundle $name does not exist", "create it, or correct its name in the projected volume"},
	row{`matched zero ClusterTrustBundles`, cause.VolumeMount, "", "no ClusterTrustBundle has its signerName and labels", "publish the signer's bundle, or correct the projected volume"},
	row{`PodCertificateRequest was permanently (?:denied|failed)`, cause.VolumeMount, "", "the signer has turned down its PodCertificateRequest", "change what the signer names, then replace the pod"},
	row{`credential bundle is not issued yet|no credentials yet for key`, cause.VolumeMount, Hiccup, "no signer has answered its PodCertificateRequest", "check the signerName of the projected volume, and that the signer's controller runs"},
	row{`failed to sync (?:secret|configmap) cache|couldn't propagate object cache|failed to fetch token`, cause.VolumeMount, Hiccup, "the kubelet could not get it from the API server", "check the node's connection to the API server"},
	row{`\b(?P<kind>secret|configmap)s? "(?P<name>[^"]+)" not found`, cause.ConfigMissing, "", "", ""},
	row{`references non-existent (?P<kind>secret|config) key: (?P<key>[\w.-]+)`, cause.ConfigMissing, "", "", ""},
	row{`driver name (?P<driver>\S+) not found in the list of registered CSI drivers`, cause.CSIDriverMissing, "", "", ""},
	row{`CSINode \S+ does not contain driver (?P<driver>[\w.-]*\w)`, cause.CSIDriverMissing, "", "", ""},

	row{`error processing PVC \S*?(?P<name>[\w.-]+)"?: .*persistentvolumeclaims? "[^"]+" not found`, cause.ClaimMissing, "", "does not exist", "create the claim, or correct claimName"},
	row{`error processing PVC \S*?(?P<name>[\w.-]+)"?: PVC is being deleted`, cause.ClaimMissing, "", "is being deleted", "keep the data by setting the reclaim policy of its PersistentVolume to Retain; only then let the claim go and create it again"},
	row{`error processing PVC \S*?(?P<name>[\w.-]+)"?: PVC (?:is not bound|\S+ has non-bound phase)`, cause.ClaimUnbound, "", "is not bound", "read the claim's events; a pod that sets nodeName never gets a WaitForFirstConsumer claim bound"},

	row{`(?:Multi-Attach error|Waiting for detach).*already used by pod\(s\) (?P<name>[\w.-]+)`, cause.VolumeMultiAttach, "", "", ""},
	row{`Multi-Attach error|Waiting for detach|already exclusively attached`, cause.VolumeMultiAttach, "", "", ""},
	row{`rbd image \S+ is still being used`, cause.VolumeMultiAttach, OnTheNode, "another host still has the RBD image mapped", "unmap the image on the old host, or fence that client"},
	row{`already attached to|volume is attached$|VolumeInUse|RESOURCE_IN_USE_BY_ANOTHER_RESOURCE|is already being used by|attached to (?:a different|another) (?:instance|node|server|droplet)|currently attached to different node|already published (?:to|at|on) (?:a different|another) node`, cause.VolumeMultiAttach, OnTheNode,
		"the storage provider still has it attached to another machine", "detach it from that machine at the provider, once nothing there writes to it"},

	row{`UnauthorizedOperation|AuthorizationFailed|not authorized to perform|AccessDenied|PERMISSION_DENIED`, "", "", "the driver's cloud identity lacks a permission", "grant the driver's role the permission that the error names"},
	row{`InvalidVolume\.NotFound|volume .*(?:does not exist|could not be found)|disk .*(?:was not|not) found`, "", "", "the disk no longer exists at the provider", "restore the disk from a snapshot or a backup; a new claim would start empty"},
	row{`ZoneMismatch|not in the same (?:availability )?zone`, "", "", "the disk is in another zone than the node", "run the pod in the disk's zone"},
	row{`maximum number of data disks|AttachmentLimitExceeded`, "", "", "the machine has all the disks that it can take", "move pods with volumes off the node, or use a larger machine type"},
	row{`you might need a /sbin/mount\.\S+ helper|mount\.\w+: (?:command )?not found`, cause.VolumeMount, "", "the node has no mount helper for this type of file system (nfs, cifs)", "install the client tools, such as nfs-common or cifs-utils"},
	row{`access denied by server|mount error\(13\)`, cause.VolumeMount, "", "the file server refuses the node", "allow the node's address in the export, or correct the credentials"},
	row{`reason given by server: No such file`, cause.VolumeMount, "", "the file server has no such export", "correct the path, or create it on the server"},
	row{`Failed to resolve .*\bfs-\w+\.efs\.`, cause.VolumeMount, "", "the EFS file system's name does not resolve on the node", "check the file system's id, that it has a mount target in the node's zone, and that the VPC has DNS hostnames on"},
	row{`Failed to resolve (?:server|")|could not resolve address`, cause.VolumeMount, "", "the node cannot resolve the file server's name", "use an address or a name that the node's own DNS knows"},
	row{`mount\S*: Connection (?:timed out|refused)|No route to host`, cause.VolumeMount, "", "the node cannot reach the file server", "open the way from the node to the server"},
	row{`hostPath type check failed: (?P<detail>\S*/docker\.sock is not a socket.*)`, cause.VolumeMount, "", "the node has no Docker socket, as is usual where the runtime is containerd or CRI-O", "drop that hostPath volume and do without Docker's socket, or run on nodes that have Docker"},
	row{`apparently in use by the system|already mounted or mount point busy`, cause.VolumeMount, "", "something else on the node holds the device", "find what holds it; if that is multipathd, exclude the device in multipath.conf"},
	row{`hostPath type check failed: (?P<detail>.*)`, cause.VolumeMount, "", "the host path is missing or of another type", "create the path, or correct the hostPath volume"},
	row{`NewMounter initialization failed.*path "[^"]+" does not exist`, cause.VolumeMount, "", "the local volume's path does not exist on the node", "create or mount the path"},
	row{`UNEXPECTED INCONSISTENCY|'fsck' found errors|bad superblock|structure needs cleaning`, cause.VolumeMount, "", "its file system is damaged or of another type", "take a snapshot, then check the file system by hand"},
	row{`An operation with the given Volume ID \S+ already exists|operation .*already in progress`, cause.VolumeMount, Aftermath, "an earlier attempt still hangs in the driver", "read the log of the driver's pod, and restart it"},
	row{`timed out waiting for external-attacher of (?P<driver>\S+)|Attach(?:ment)? timeout for volume`, cause.VolumeAttach, Aftermath, "the CSI controller did not attach it in time", "read the log of the driver's controller pod"},
	row{`unmounted volumes=`, cause.VolumeMount, TimedOut, "", ""},
)

// Volume reads a FailedMount, FailedMapVolume, FailedAttachVolume or VolumePermissionChangeInProgress message.
func Volume(text string) Fact {
	fact := classify(text, volumeSubjects, volumes, "")
	switch {
	case fact.Cause == cause.ConfigMissing:
		fact.Kind = configKind(fact.Kind)
	case fact.Cause != "", fact.Sign == SideEffect:
	case strings.Contains(text, "AttachVolume."), strings.Contains(text, "ould not attach volume"):
		fact.Cause = cause.VolumeAttach
	default:
		fact.Cause = cause.VolumeMount
	}
	return fact
}

// Mounting is true of a failure in a step that the kubelet takes only once the volume is attached.
func Mounting(text string) bool {
	return strings.Contains(text, "MountVolume.MountDevice failed") || strings.Contains(text, "MountVolume.SetUp failed")
}

// DriverAnswered is true of a failure that a CSI driver itself has reported.
func DriverAnswered(text string) bool {
	return strings.Contains(text, "rpc error: code = ") && !strings.Contains(text, "code = Unavailable")
}

// Signs of an event on a claim.
const (
	// AwaitsPod is a claim that binds only when its pod has a node. It is no fault.
	AwaitsPod Sign = "awaits pod"
	// AwaitsProvisioner is a claim that has been handed to a provisioner.
	AwaitsProvisioner Sign = "awaits provisioner"
	// Provisioning is a provisioner's word that it has begun.
	Provisioning Sign = "provisioning"
)

var claims = newTable(
	row{`storageclass(?:\.storage\.k8s\.io)? "(?P<name>[^"]+)" not found`, cause.StorageClassMissing, "", "", ""},
	row{`no persistent volumes available for this claim and no storage class is set`, cause.StorageClassMissing, "", "", ""},
	row{`waiting for first consumer|waiting for pods? \S+ to be scheduled`, "", AwaitsPod, "", ""},
	row{`waiting for a volume to be created,? either by (?:the )?external provisioner ["'](?P<driver>[^"']+)`, "", AwaitsProvisioner, "", ""},
	row{`External provisioner is provisioning|Successfully provisioned`, "", Provisioning, "", ""},
	row{`Cannot bind to requested volume|already bound to a different claim|lost (?:its|reference to) PersistentVolume`, cause.NoMatchingVolume, "", "", ""},
	row{`no volume plugin matched`, cause.NoMatchingVolume, "", "", ""},
	row{`UnauthorizedOperation|AuthorizationFailed|not authorized to perform|AccessDenied|NoCredentialProviders|failed to refresh cached credentials|WebIdentityErr`, cause.ProvisioningFailed, "", "its cloud identity is missing or lacks a permission", "give the provisioner's ServiceAccount a role that may create volumes"},
	row{`capabilities .*not supported|access ?modes? .*(?:not supported|unsupported|invalid)|unsupported access mode|only support.*ReadWriteOnce|multi node access modes are only`, cause.ProvisioningFailed, "", "it does not support the claim's access mode or volume mode", "if it holds no data, recreate the claim with a mode that the driver supports, or in a class that has it"},
	row{`QUOTA_EXCEEDED|quota.*exceeded|LimitExceeded|ResourceExhausted|not enough (?:free )?space|insufficient (?:storage|capacity)`, cause.ProvisioningFailed, "", "the storage behind it is full or over quota", "free or add storage, or ask for less"},
)

// Claim reads an event on a PersistentVolumeClaim. What it does not know it takes for a provisioner's error.
func Claim(text string) Fact { return classify(text, nil, claims, cause.ProvisioningFailed) }

// Attach reads the error in a VolumeAttachment.
func Attach(text string) Fact { return classify(text, nil, volumes, "").orElse(cause.VolumeAttach) }

func (f Fact) orElse(code cause.Code) Fact {
	if f.Cause == "" {
		f.Cause = code
	}
	return f
}
