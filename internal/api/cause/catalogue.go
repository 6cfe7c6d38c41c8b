package cause

// The cause codes. They are public: never rename one or change what it means.
const (
	InvalidManifest             Code = "InvalidManifest"
	QuotaExceeded               Code = "QuotaExceeded"
	LimitRangeViolation         Code = "LimitRangeViolation"
	PodSecurityViolation        Code = "PodSecurityViolation"
	AdmissionDenied             Code = "AdmissionDenied"
	AdmissionWebhookUnavailable Code = "AdmissionWebhookUnavailable"
	RBACForbidden               Code = "RBACForbidden"
	ServiceAccountMissing       Code = "ServiceAccountMissing"
	ClassMissing                Code = "ClassMissing"
	NamespaceTerminating        Code = "NamespaceTerminating"
	ControllerBackOff           Code = "ControllerBackOff"

	InsufficientResources     Code = "InsufficientResources"
	TooManyPods               Code = "TooManyPods"
	NodeSelectorMismatch      Code = "NodeSelectorMismatch"
	UntoleratedTaint          Code = "UntoleratedTaint"
	NodeUnavailable           Code = "NodeUnavailable"
	NodeCordoned              Code = "NodeCordoned"
	NoNodes                   Code = "NoNodes"
	PodAffinityUnsatisfied    Code = "PodAffinityUnsatisfied"
	PodAntiAffinityConflict   Code = "PodAntiAffinityConflict"
	TopologySpreadUnsatisfied Code = "TopologySpreadUnsatisfied"
	HostPortConflict          Code = "HostPortConflict"
	VolumeNodeConflict        Code = "VolumeNodeConflict"
	VolumeLimitExceeded       Code = "VolumeLimitExceeded"
	ClaimMissing              Code = "ClaimMissing"
	ClaimInUse                Code = "ClaimInUse"
	StorageClassMissing       Code = "StorageClassMissing"
	NoMatchingVolume          Code = "NoMatchingVolume"
	ProvisioningFailed        Code = "ProvisioningFailed"
	ClaimUnbound              Code = "ClaimUnbound"
	DeviceUnavailable         Code = "DeviceUnavailable"
	SchedulingGated           Code = "SchedulingGated"
	SchedulerAbsent           Code = "SchedulerAbsent"
	QueueWait                 Code = "QueueWait"
	StaleSchedulingVerdict    Code = "StaleSchedulingVerdict"

	VolumeMultiAttach       Code = "VolumeMultiAttach"
	VolumeAttach            Code = "VolumeAttach"
	VolumeMount             Code = "VolumeMount"
	CSIDriverMissing        Code = "CSIDriverMissing"
	ConfigMissing           Code = "ConfigMissing"
	IPExhaustion            Code = "IPExhaustion"
	NetworkNotReady         Code = "NetworkNotReady"
	SandboxCreationFailed   Code = "SandboxCreationFailed"
	DevicePreparationFailed Code = "DevicePreparationFailed"
	PostBindStartupStall    Code = "PostBindStartupStall"
	KubeletRejected         Code = "KubeletRejected"
	NodeLost                Code = "NodeLost"

	ImageNotFound        Code = "ImageNotFound"
	ImagePullDenied      Code = "ImagePullDenied"
	ImagePullRateLimited Code = "ImagePullRateLimited"
	RegistryUnreachable  Code = "RegistryUnreachable"
	ImagePullFailed      Code = "ImagePullFailed"
	ImagePullStalled     Code = "ImagePullStalled"
	PlatformMismatch     Code = "PlatformMismatch"
	ContainerConfigError Code = "ContainerConfigError"
	ContainerStartFailed Code = "ContainerStartFailed"
	InitContainerBlocked Code = "InitContainerBlocked"
	CrashLoop            Code = "CrashLoop"
	OOMKilled            Code = "OOMKilled"
	ProbeKilled          Code = "ProbeKilled"
	ReadinessFailing     Code = "ReadinessFailing"
	JobFailed            Code = "JobFailed"

	EvictionLoop         Code = "EvictionLoop"
	EvictionBlocked      Code = "EvictionBlocked"
	NodePressureEviction Code = "NodePressureEviction"
	Preempted            Code = "Preempted"
	FinalizerStuck       Code = "FinalizerStuck"
	TerminationStuck     Code = "TerminationStuck"

	Unexplained Code = "Unexplained"
)

var catalogue = []Entry{
	{InvalidManifest, Admission, "unknown, misplaced or invalid field, or YAML that does not parse"},
	{QuotaExceeded, Admission, "a ResourceQuota is used up, or demands requests or limits the pod lacks"},
	{LimitRangeViolation, Admission, "outside a LimitRange's minimum, maximum or ratio"},
	{PodSecurityViolation, Admission, "Pod Security Admission, an OpenShift SCC or an old PodSecurityPolicy refuses it"},
	{AdmissionDenied, Admission, "a webhook or ValidatingAdmissionPolicy answered no"},
	{AdmissionWebhookUnavailable, Admission, "a webhook cannot be called: no endpoints, timeout, bad certificate"},
	{RBACForbidden, Admission, "the controller may not create the pod"},
	{ServiceAccountMissing, Admission, "its ServiceAccount does not exist"},
	{ClassMissing, Admission, "its PriorityClass or RuntimeClass does not exist"},
	{NamespaceTerminating, Admission, "its namespace is being deleted"},
	{ControllerBackOff, Admission, "what refused the pod has been mended, and its controller has not tried again yet"},

	{InsufficientResources, Scheduling, "CPU, memory, ephemeral storage, huge pages or an extended resource"},
	{TooManyPods, Scheduling, "the nodes' pod count limit"},
	{NodeSelectorMismatch, Scheduling, "nodeSelector or required node affinity"},
	{UntoleratedTaint, Scheduling, "a taint someone put there on purpose (control plane, dedicated pool)"},
	{NodeUnavailable, Scheduling, "the nodes that would fit are NotReady, unreachable, uninitialized or under pressure"},
	{NodeCordoned, Scheduling, "the nodes that would fit are cordoned"},
	{NoNodes, Scheduling, "the cluster has no nodes"},
	{PodAffinityUnsatisfied, Scheduling, "required pod affinity"},
	{PodAntiAffinityConflict, Scheduling, "required anti-affinity, its own or an existing pod's"},
	{TopologySpreadUnsatisfied, Scheduling, "a DoNotSchedule spread constraint, or its missing node label"},
	{HostPortConflict, Scheduling, "a host port is taken"},
	{VolumeNodeConflict, Scheduling, "its volume is tied to other nodes or another zone"},
	{VolumeLimitExceeded, Scheduling, "the nodes' attached volume limit"},
	{ClaimMissing, Scheduling, "its PersistentVolumeClaim does not exist, or is being deleted"},
	{ClaimInUse, Scheduling, "a ReadWriteOncePod claim is held by another pod"},
	{StorageClassMissing, Scheduling, "the claim names a class that does not exist, or none and there is no default"},
	{NoMatchingVolume, Scheduling, "no static PersistentVolume fits the claim (size, mode, class, selector, Released)"},
	{ProvisioningFailed, Scheduling, "the provisioner reports an error, or none is running"},
	{ClaimUnbound, Scheduling, "the claim is unbound and the evidence does not say why"},
	{DeviceUnavailable, Scheduling, "a ResourceClaim (DRA) is missing or cannot be allocated"},
	{SchedulingGated, Scheduling, "schedulingGates hold it"},
	{SchedulerAbsent, Scheduling, "no scheduler has looked at it (wrong schedulerName, scheduler down)"},
	{QueueWait, Scheduling, "a batch queue or gang scheduler (Kueue, Volcano, a PodGroup) has not admitted it"},
	{StaleSchedulingVerdict, Scheduling, "the scheduler's last word contradicts the nodes as they are now"},

	{VolumeMultiAttach, Startup, "a single-node volume is in use on, or still attached to, another node"},
	{VolumeAttach, Startup, "attaching fails for another reason"},
	{VolumeMount, Startup, "mounting fails for another reason, or the evidence does not say why"},
	{CSIDriverMissing, Startup, "the volume's CSI driver is not registered on that node"},
	{ConfigMissing, Startup, "a ConfigMap, a Secret or one of their keys is absent"},
	{IPExhaustion, Startup, "the CNI has no address to give"},
	{NetworkNotReady, Startup, "the node has no working CNI plugin or configuration"},
	{SandboxCreationFailed, Startup, "the pod sandbox fails for another reason"},
	{DevicePreparationFailed, Startup, "the kubelet cannot prepare the devices of a ResourceClaim (DRA), as when the driver does not run on the node"},
	{PostBindStartupStall, Startup, "bound, nothing started, no pod IP, and no event says why"},
	{KubeletRejected, Startup, "the kubelet refused it (OutOfcpu, NodeAffinity, UnexpectedAdmissionError, a sysctl)"},
	{NodeLost, Startup, "its node stopped reporting or is gone"},

	{ImageNotFound, Container, "no such repository or tag, an invalid name, or absent under pull policy Never"},
	{ImagePullDenied, Container, "credentials are missing or refused"},
	{ImagePullRateLimited, Container, "the registry or the kubelet throttles pulls"},
	{RegistryUnreachable, Container, "DNS, TLS, proxy or timeout on the way to the registry, for the pause image too"},
	{ImagePullFailed, Container, "the pull fails for another reason, or the evidence does not say why"},
	{ImagePullStalled, Container, "the pull has begun and neither ends nor fails"},
	{PlatformMismatch, Container, "the image is for another architecture or OS"},
	{ContainerConfigError, Container, "the container cannot be configured (runAsNonRoot, a bad subPath)"},
	{ContainerStartFailed, Container, "the runtime cannot start the process (no such file, permission)"},
	{InitContainerBlocked, Container, "an init container runs and never finishes"},
	{CrashLoop, Container, "a container, init containers included, keeps exiting"},
	{OOMKilled, Container, "it is killed for memory, or its limit is too small for it to start at all"},
	{ProbeKilled, Container, "a liveness or startup probe keeps killing it"},
	{ReadinessFailing, Container, "it runs, and a readiness probe or gate keeps it unready"},
	{JobFailed, Container, "a Job gave up (backoff limit, deadline), no later run succeeded, and no other code says why"},

	{EvictionLoop, Disruption, "it is evicted or rolled again and again and comes back to the same state"},
	{EvictionBlocked, Disruption, "a PodDisruptionBudget, a webhook or an annotation blocks a drain"},
	{NodePressureEviction, Disruption, "the kubelet evicted it (memory, disk, its own storage limit)"},
	{Preempted, Disruption, "a pod of higher priority displaced it"},
	{FinalizerStuck, Disruption, "a finalizer holds a deleted object"},
	{TerminationStuck, Disruption, "the kubelet cannot stop it or tear it down"},

	{Unexplained, AnyStage, "it is plainly stuck and no rule knows why; the finding shows what was seen and what to look at next"},
}
