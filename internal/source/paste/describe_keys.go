package paste

var (
	// sectionKeys end the list of containers or volumes before them.
	sectionKeys = setOf(`Init Containers, Containers, Ephemeral Containers, Readiness Gates, Conditions, Volumes, QoS Class,
		QoS Tier, Node-Selectors, Tolerations, Topology Spread Constraints, Priority Class Name, Events,
		Volume Claims, OldReplicaSets, NewReplicaSet, Last Schedule Time, Active Jobs, Pod Template, Controlled By`)
	objectKeys = setOf(`Name, Namespace, Priority, PriorityClassName, Runtime Class Name, Service Account, Node, Start Time, Labels,
		Annotations, Status, Termination Grace Period, Reason, Message, SeccompProfile, IP, IPs, Controllers,
		Created By, NominatedNodeName, Resources, CreationTimestamp, Selector, Replicas, StrategyType,
		MinReadySeconds, RollingUpdateStrategy, Pods Status, Update Strategy, Partition, Service Name,
		Pod Management Policy, Node-Selector, Desired Number of Nodes Scheduled, Current Number of Nodes Scheduled,
		Number of Nodes Scheduled with Up-to-date Pods, Number of Nodes Scheduled with Available Pods,
		Number of Nodes Misscheduled, Parallelism, Completions, Completion Mode, Suspend, Backoff Limit,
		Completed At, Duration, Active Deadline Seconds, Pods Statuses, Schedule, Concurrency Policy, Roles, Taints,
		Unschedulable, Lease, HolderIdentity, AcquireTime, RenewTime, Addresses, Capacity, Allocatable, System Info,
		PodCIDR, PodCIDRs, ProviderID, Non-terminated Pods, Allocated resources, StorageClass, Volume, Finalizers,
		Access Modes, VolumeMode, Used By, Mounted By, DataSource, Claim, Reclaim Policy, Node Affinity, Source,
		Type, Driver, IsDefaultClass, Provisioner, Parameters, VolumeBindingMode, ReclaimPolicy,
		AllowVolumeExpansion, Scopes, Min available, Max unavailable, Allowed disruptions, Current, Desired, Total,
		Image pull secrets, Mountable secrets, Tokens, Endpoints, TargetPort, API Version, Kind, Metadata,
		Deletion Timestamp, Spec, Value, GlobalDefault`)
	containerKeys = setOf(`Container ID, Image, Image ID, Port, Ports, Host Port, Host Ports, Command, Args, State, Last State, Ready,
		Restart Count, Limits, Requests, Liveness, Readiness, Startup, Environment Variables from, Environment,
		Environment Variables, Mounts, Volume Mounts, Devices`)
	stateKeys = setOf(`Reason, Message, Exit Code, Signal, Started, Finished`)
	// freeTextKeys hold the user's own text, which may look like anything.
	freeTextKeys = setOf(`Command, Args, Environment, Environment Variables, Annotations, Message, Mounts, Volume Mounts, Parameters,
		Data, System Info, Addresses, Spec, DataSource`)
)

func isKnownKey(key string) bool {
	return sectionKeys[key] || objectKeys[key] || containerKeys[key] || stateKeys[key]
}

var (
	labelLine      = pattern(`^[\w./-]+=\S*$`)
	tolerationLine = pattern(`^(?:[\w./-]*(?:=[\w./-]*)?(?::(?:NoSchedule|PreferNoSchedule|NoExecute))?)(?: ?op=\w+)?(?: for \d+s)?$`)
	amountLine     = pattern(`^[a-z][\w./-]*: +\d\S*$`)
	conditionLine  = pattern(`^Type +Status\b|^[A-Za-z][\w./-]* +(?:True|False|Unknown|<none>)(?: |$)`)
	occupantLine   = pattern(`^Namespace +Name +CPU|^[a-z0-9-]+ +[a-z0-9.-]+ +\S+ \(\d+%\)`)
	allocatedLine  = pattern(`^\(Total limits|^(?:Resource|CPU) +Requests|^[a-z][\w./-]* +\d\S*(?: \(\d+%\))? +\d|^\d\S* \(\d+%\)`)
	limitLine      = pattern(`^Type +Resource +Min|^(?:Container|Pod|PersistentVolumeClaim) +[a-z]\S*(?: +(?:-|\d\S*)){4,5}$`)
	quotaLine      = pattern(`^Resource +Used +Hard$|^[a-z][\w./-]* +\d\S* +\d\S*$`)
	nameLine       = pattern(`^[a-z0-9][\w./-]*(?: \(not found\))?$`)
	containerName  = pattern(`^[a-z0-9][a-z0-9-]*$`)
)

// continuations say what the further lines of a field look like.
var continuations = map[string]lazyRegexp{
	"Labels":                      labelLine,
	"Node-Selectors":              labelLine,
	"Tolerations":                 tolerationLine,
	"Taints":                      tolerationLine,
	"Limits":                      amountLine,
	"Requests":                    amountLine,
	"Capacity":                    amountLine,
	"Allocatable":                 amountLine,
	"Conditions":                  conditionLine,
	"Readiness Gates":             conditionLine,
	"Non-terminated Pods":         occupantLine,
	"Allocated resources":         allocatedLine,
	limitsKey:                     limitLine,
	quotaKey:                      quotaLine,
	"Used By":                     nameLine,
	"Mounted By":                  nameLine,
	"Finalizers":                  nameLine,
	"Image pull secrets":          nameLine,
	"Annotations":                 pattern(`^[a-z][\w./-]*[:=]`),
	"Environment":                 pattern(`^[\w.-]+:(?: |$)`),
	"Environment Variables from":  pattern(` Optional: (?:true|false)$`),
	"Topology Spread Constraints": pattern(` when max skew `),
	"Node Affinity":               pattern(`^Required Terms:|^Term \d+:|^[\w./-]+ (?:in|notin) \[`),
	"Mounts":                      pattern(`^/\S* from `),
	"Data":                        pattern(`^[\w.-]+: +\d+ bytes$`),
}

// The tables that describe prints with no key above them.
const (
	limitsKey = "Resource Limits"
	quotaKey  = "Resource Quotas"
)
