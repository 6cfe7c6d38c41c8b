package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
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
	row{pattern: `object "[^"]*"/"[^"]*" not registered`, sign: SideEffect},
	row{pattern: `Setting volume ownership for [^\s,]+(?:, processed (?P<key>\d+) files)?`,
		cause: cause.VolumeMount, sign: ChangingOwner,
		means: "the kubelet is changing the owner of its files"},
	row{pattern: `serviceaccounts? "(?P<name>[^"]+)" not found`, cause: cause.ServiceAccountMissing},
	row{pattern: `not authorized to request tokens for audience "(?P<key>[^"]*)"|audience "(?P<key>[^"]*)" not found in pod spec`,
		cause: cause.VolumeMount,
		means: "the API server does not let the kubelet request a token for that audience",
		remedy: "name the audience in the pod's projected volume or the CSIDriver's tokenRequests, " +
			"or grant nodes the verb request-serviceaccounts-token-audience for it"},
	row{pattern: `does not have TokenRequest endpoints enabled`,
		cause:  cause.VolumeMount,
		means:  "the API server issues no ServiceAccount tokens",
		remedy: "give kube-apiserver a service account issuer and a signing key"},
	row{pattern: `failed to fetch token: .*(?:no relationship found between node|UID in the bound object reference|` +
		`pods? "[^"]+" not found)`,
		cause: cause.VolumeMount, sign: Hiccup, risk: finding.Restarts,
		means:  "the API server does not see this pod on the node",
		remedy: "if that continues, replace the pod"},
	row{pattern: `failed to fetch token: .*Unauthorized`,
		cause:  cause.VolumeMount,
		means:  "the API server does not accept the kubelet's credentials",
		remedy: "renew the kubelet's client certificate, and check the node's clock"},
	row{pattern: `failed to fetch token: .*(?:is forbidden|is invalid|denied the request)`,
		cause:  cause.VolumeMount,
		means:  "the API server refuses to issue the pod's ServiceAccount token",
		remedy: "fix the problem that the API server's error names"},
	row{pattern: `ClusterTrustBundle: .*"(?P<name>[^"]+)" not found`,
		cause:  cause.VolumeMount,
		means:  "ClusterTrustBundle $name does not exist",
		remedy: "create it, or correct its name in the projected volume"},
	row{pattern: `matched zero ClusterTrustBundles`,
		cause:  cause.VolumeMount,
		means:  "no ClusterTrustBundle has its signerName and labels",
		remedy: "publish the signer's bundle, or correct the projected volume"},
	row{pattern: `PodCertificateRequest was permanently (?:denied|failed)`,
		cause: cause.VolumeMount, risk: finding.Restarts,
		means:  "the signer has denied its PodCertificateRequest",
		remedy: "fix the problem that the signer's message names, then replace the pod"},
	row{pattern: `credential bundle is not issued yet|no credentials yet for key`,
		cause: cause.VolumeMount, sign: Hiccup,
		means:  "no signer has answered its PodCertificateRequest",
		remedy: "check the signerName of the projected volume, and that the signer's controller is running"},
	row{pattern: `failed to sync (?:secret|configmap) cache|couldn't propagate object cache|failed to fetch token`,
		cause: cause.VolumeMount, sign: Hiccup,
		means:  "the kubelet could not get it from the API server",
		remedy: "check the node's connection to the API server"},
	row{pattern: `\b(?P<kind>secret|configmap)s? "(?P<name>[^"]+)" not found`, cause: cause.ConfigMissing},
	row{pattern: `references non-existent (?P<kind>secret|config) key: (?P<key>[\w.-]+)`, cause: cause.ConfigMissing},
	row{pattern: `driver name (?P<driver>\S+) not found in the list of registered CSI drivers`, cause: cause.CSIDriverMissing},
	row{pattern: `CSINode \S+ does not contain driver (?P<driver>[\w.-]*\w)`, cause: cause.CSIDriverMissing},

	row{pattern: `error processing PVC \S*?(?P<name>[\w.-]+)"?: .*persistentvolumeclaims? "[^"]+" not found`,
		cause:  cause.ClaimMissing,
		means:  "does not exist",
		remedy: "create the PVC, or correct claimName"},
	row{pattern: `error processing PVC \S*?(?P<name>[\w.-]+)"?: PVC is being deleted`,
		cause: cause.ClaimMissing,
		means: "is being deleted",
		remedy: "keep the data by setting the reclaim policy of its PersistentVolume to Retain; " +
			"only then let the PVC be deleted, and create it again"},
	row{pattern: `error processing PVC \S*?(?P<name>[\w.-]+)"?: PVC (?:is not bound|\S+ has non-bound phase)`,
		cause:  cause.ClaimUnbound,
		means:  "is not bound",
		remedy: "read the PVC's events; a WaitForFirstConsumer PVC is never bound for a pod that sets nodeName"},

	row{pattern: `(?:Multi-Attach error|Waiting for detach).*already used by pod\(s\) (?P<name>[\w.-]+)`, cause: cause.VolumeMultiAttach},
	row{pattern: `Multi-Attach error|Waiting for detach|already exclusively attached`, cause: cause.VolumeMultiAttach},
	row{pattern: `rbd image \S+ is still being used`,
		cause: cause.VolumeMultiAttach, sign: OnTheNode, risk: finding.Destructive,
		means:  "another host still has the RBD image mapped",
		remedy: "unmap the image on the old host, or fence that client"},
	row{pattern: `already attached to|volume is attached$|VolumeInUse|RESOURCE_IN_USE_BY_ANOTHER_RESOURCE|is already being used by|` +
		`attached to (?:a different|another) (?:instance|node|server|droplet)|currently attached to different node|` +
		`already published (?:to|at|on) (?:a different|another) node`,
		cause: cause.VolumeMultiAttach, sign: OnTheNode, risk: finding.Destructive,
		means:  "the storage provider still has it attached to another machine",
		remedy: "detach it from that machine at the provider, once nothing there writes to it"},

	row{pattern: `UnauthorizedOperation|AuthorizationFailed|not authorized to perform|AccessDenied|PERMISSION_DENIED`,
		means:  "the driver's cloud identity lacks a permission",
		remedy: "ask the owner of the driver's cloud role to grant it the permission that the error names"},
	row{pattern: `InvalidVolume\.NotFound|volume .*(?:does not exist|could not be found)|disk .*(?:was not|not) found`,
		means:  "the disk no longer exists at the provider",
		remedy: "restore the disk from a snapshot or a backup; a new PVC would start empty"},
	row{pattern: `ZoneMismatch|not in the same (?:availability )?zone`,
		means:  "the disk is in another zone than the node",
		remedy: "run the pod in the disk's zone"},
	row{pattern: `maximum number of data disks|AttachmentLimitExceeded`,
		risk:   finding.Restarts,
		means:  "the machine has reached its limit of attached disks",
		remedy: "move pods with volumes off the node, or use a larger machine type"},
	row{pattern: `you might need a /sbin/mount\.\S+ helper|mount\.\w+: (?:command )?not found`,
		cause:  cause.VolumeMount,
		means:  "the node has no mount helper for this type of file system (nfs, cifs)",
		remedy: "install the client tools, such as nfs-common or cifs-utils"},
	row{pattern: `access denied by server|mount error\(13\)`,
		cause:  cause.VolumeMount,
		means:  "the file server refuses the node",
		remedy: "allow the node's address in the export, or correct the credentials"},
	row{pattern: `reason given by server: No such file`,
		cause:  cause.VolumeMount,
		means:  "the file server has no such export",
		remedy: "correct the path, or create it on the server"},
	row{pattern: `Failed to resolve .*\bfs-\w+\.efs\.`,
		cause:  cause.VolumeMount,
		means:  "the EFS file system's name does not resolve on the node",
		remedy: "check the file system's id, that it has a mount target in the node's zone, and that the VPC has DNS hostnames on"},
	row{pattern: `Failed to resolve (?:server|")|could not resolve address`,
		cause:  cause.VolumeMount,
		means:  "the node cannot resolve the file server's name",
		remedy: "use an address or a name that the node's own DNS knows"},
	row{pattern: `mount\S*: Connection (?:timed out|refused)|No route to host`,
		cause:  cause.VolumeMount,
		means:  "the node cannot reach the file server",
		remedy: "allow traffic from the node to the file server"},
	row{pattern: `hostPath type check failed: (?P<detail>\S*/docker\.sock is not a socket.*)`,
		cause:  cause.VolumeMount,
		means:  "the node has no Docker socket, as is usual where the runtime is containerd or CRI-O",
		remedy: "remove that hostPath volume and stop using the Docker socket, or run on nodes that have Docker"},
	row{pattern: `apparently in use by the system|already mounted or mount point busy`,
		cause:  cause.VolumeMount,
		means:  "something else on the node holds the device",
		remedy: "find what holds it; if that is multipathd, exclude the device in multipath.conf"},
	row{pattern: `hostPath type check failed: (?P<detail>.*)`,
		cause:  cause.VolumeMount,
		means:  "the host path is missing or of another type",
		remedy: "create the path, or correct the hostPath volume"},
	row{pattern: `NewMounter initialization failed.*path "[^"]+" does not exist`,
		cause:  cause.VolumeMount,
		means:  "the local volume's path does not exist on the node",
		remedy: "create or mount the path"},
	row{pattern: `UNEXPECTED INCONSISTENCY|'fsck' found errors|bad superblock|structure needs cleaning`,
		cause:  cause.VolumeMount,
		means:  "its file system is damaged or of another type",
		remedy: "take a snapshot, then check the file system by hand"},
	row{pattern: `An operation with the given Volume ID \S+ already exists|operation .*already in progress`,
		cause: cause.VolumeMount, sign: Aftermath, risk: finding.Restarts,
		means:  "an earlier attempt still hangs in the driver",
		remedy: "read the log of the driver's pod, and restart it"},
	row{pattern: `timed out waiting for external-attacher of (?P<driver>\S+)|Attach(?:ment)? timeout for volume`,
		cause: cause.VolumeAttach, sign: Aftermath,
		means:  "the CSI controller did not attach it in time",
		remedy: "read the log of the driver's controller pod"},
	row{pattern: `unmounted volumes=`, cause: cause.VolumeMount, sign: TimedOut},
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

// Signs of an event on a PVC.
const (
	// AwaitsPod is a PVC that binds only when its pod has a node. It is no fault.
	AwaitsPod Sign = "awaits pod"
	// AwaitsProvisioner is a PVC that has been handed to a provisioner.
	AwaitsProvisioner Sign = "awaits provisioner"
	// Provisioning is a provisioner's message that it has begun.
	Provisioning Sign = "provisioning"
)

var pvcEvents = newTable(
	row{pattern: `storageclass(?:\.storage\.k8s\.io)? "(?P<name>[^"]+)" not found`, cause: cause.StorageClassMissing},
	row{pattern: `no persistent volumes available for this claim and no storage class is set`, cause: cause.StorageClassMissing},
	row{pattern: `waiting for first consumer|waiting for pods? \S+ to be scheduled`, sign: AwaitsPod},
	row{pattern: `waiting for a volume to be created,? either by (?:the )?external provisioner ["'](?P<driver>[^"']+)`,
		sign: AwaitsProvisioner},
	row{pattern: `External provisioner is provisioning|Successfully provisioned`, sign: Provisioning},
	row{pattern: `Cannot bind to requested volume|already bound to a different claim|lost (?:its|reference to) PersistentVolume`,
		cause: cause.NoMatchingVolume},
	row{pattern: `no volume plugin matched`, cause: cause.NoMatchingVolume},
	row{pattern: `UnauthorizedOperation|AuthorizationFailed|not authorized to perform|AccessDenied|NoCredentialProviders|` +
		`failed to refresh cached credentials|WebIdentityErr`,
		cause:  cause.ProvisioningFailed,
		means:  "its cloud identity is missing or lacks a permission",
		remedy: "give the provisioner's ServiceAccount a role that may create volumes"},
	row{pattern: `capabilities .*not supported|access ?modes? .*(?:not supported|unsupported|invalid)|unsupported access mode|` +
		`only support.*ReadWriteOnce|multi node access modes are only`,
		cause: cause.ProvisioningFailed, risk: finding.Restarts,
		means: "it does not support the PVC's access mode or volume mode",
		remedy: "if it holds no data, recreate the PVC with a mode that the driver supports, " +
			"or with a StorageClass that supports this one"},
	row{pattern: `QUOTA_EXCEEDED|quota.*exceeded|LimitExceeded|ResourceExhausted|not enough (?:free )?space|insufficient (?:storage|` +
		`capacity)`,
		cause:  cause.ProvisioningFailed,
		means:  "the storage behind it is full or over quota",
		remedy: "free or add storage, or request less"},
)

// Claim reads an event on a PersistentVolumeClaim. What it does not know it takes for a provisioner's error.
func Claim(text string) Fact { return classify(text, nil, pvcEvents, cause.ProvisioningFailed) }

// Attach reads the error in a VolumeAttachment.
func Attach(text string) Fact { return classify(text, nil, volumes, "").orElse(cause.VolumeAttach) }

func (f Fact) orElse(code cause.Code) Fact {
	if f.Cause == "" {
		f.Cause = code
	}
	return f
}
