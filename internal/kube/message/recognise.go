package message

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// Reasons for what components say only in their logs, or in an error to a client.
const (
	// Rejected is a request that the API server refused.
	Rejected = "Rejected"
	// ContainerOutput is a line that only a container's log can have.
	ContainerOutput = "ContainerOutput"
	// NodeUnready is a kubelet's own reason for being NotReady.
	NodeUnready = "NodeUnready"
	// Reclaiming is a kubelet's word on what it lacks, before it evicts pods.
	Reclaiming = "Reclaiming"
	// Eviction is any step in an eviction that has no event of its own.
	Eviction = "Eviction"
)

// Recognised is a message that stands alone, or in a log, as the event that it would be.
type Recognised struct {
	Reason, Message string
	// Kind, Namespace and Name are its subject, as far as it tells.
	Kind, Namespace, Name string
	// Start is where in the text the component's own words begin.
	Start int
}

// recorded are events as components log them. Key is the reason.
var recorded = newTable(
	row{pattern: `Event\((?:v1|api)\.ObjectReference\{Kind:"(?P<kind>\w+)", Namespace:"(?P<namespace>[^"]*)", Name:"(?P<name>[^"]+)".*?\): type: '\w+' reason: '(?P<key>\w+)' (?P<detail>.*)`},
	row{pattern: `"Event occurred" .*?object="(?:(?P<namespace>[^"/]+)/)?(?P<name>[^"]+)".*? kind="(?P<kind>\w+)".*? reason="(?P<key>\w+)" message="(?P<detail>.*)"`},
)

const creatable = `(?:pods|deployments|replicasets|statefulsets|daemonsets|jobs|cronjobs|persistentvolumeclaims)`

const karpenterReasons = `incompatible |instance type|exceed limits|limits have been exhausted|unsatisfiable topology|did not tolerate|minValues|dynamic resource|persistentvolume|\bpvc\b`

// signatures are wordings that nobody would write by chance. The sign is the
// reason of the event that carries each, and the detail begins where that event's message would.
var signatures = newTable(
	row{pattern: `failing open|dispatcher\.go:\d+\] failed calling webhook|would violate PodSecurity|^Warning: `},

	row{pattern: `(?P<detail>\b0/\d+ nodes are (?:un)?available.*)`, sign: "FailedScheduling"},
	row{pattern: `(?P<detail>no nodes available to schedule pods|pod has unbound (?:immediate )?PersistentVolumeClaims.*|running \w+ plugin "\w+": .*|\d+/\d+ tasks in gang unschedulable.*|couldn't assign flavors to pod set .*)`, sign: "FailedScheduling"},
	row{pattern: `^(?P<detail>persistentvolumeclaim "[^"]+" (?:not found|is being deleted).*)`, sign: "FailedScheduling"},
	row{pattern: `(?P<detail>(?:queue resource quota insufficient|resource in cluster is overused|resource quota insufficient, requested: |Not enough valid tasks for gang-scheduling).*)`, sign: "FailedScheduling"},
	row{pattern: `(?P<detail>(?:Failed to|could not) schedule pod\b.*(?:` + karpenterReasons + `).*)`, sign: "FailedScheduling"},
	row{pattern: `(?P<detail>pod didn't trigger scale-up.*)`, sign: "NotTriggerScaleUp"},

	row{pattern: `(?P<detail>(?:Error creating(?: job)?: |create (?:Pod|Claim) \S+ .*in StatefulSet \S+ failed).*(?:forbidden|webhook|is invalid|quota).*)`, sign: "FailedCreate"},
	row{pattern: `(?P<detail>(?:` + creatable + `(?:\.\w+)? (?:"[^"]*" )?is forbidden: )?User "[^"]+" cannot create (?:resource )?"?` + creatable + `[" ].*)`, sign: Rejected},
	row{pattern: `User "[^"]+" cannot `},
	row{pattern: `(?P<detail>(?:The )?[\w.]+ "[^"]*" is (?:forbidden|invalid): .*)`, sign: Rejected},
	row{pattern: `(?P<detail>(?:admission webhook "[^"]+" denied the request|(?:Internal error occurred: )?failed calling (?:admission )?webhook "|ValidatingAdmissionPolicy '[^']+'.* denied request|insufficient quota to match these scopes).*)`, sign: Rejected},
	row{pattern: `(?P<detail>(?:error validating data: |\w+ in version "\w+" cannot be handled as a |(?:YAML parse error on \S+ )?error converting YAML to JSON: |no matches for kind "\w+" in version|failed to create typed patch object).*)`, sign: Rejected},

	row{pattern: `(?P<detail>(?:error killing pod: |failed to "Kill(?:Container|PodSandbox)" for |"?Stop(?:Container|PodSandbox) (?:"\w+" )?from runtime service failed|UnmountVolume\.\w+ failed for volume).*)`, sign: "FailedKillPod"},
	row{pattern: `(?P<detail>(?:Failed (?:to )?create pod sandbox: |failed to "CreatePodSandbox" for |"?CreatePodSandbox for pod |"?RunPodSandbox (?:from runtime service|for .*) failed|"Failed to create sandbox for pod"|failed to setup network for sandbox "|NetworkPlugin cni failed to set up pod "|Error adding \S+ to network |failed to get sandbox image ").*)`, sign: "FailedCreatePodSandBox"},
	row{pattern: `(?P<detail>(?:plugin type="[^"]+".* failed \(add\): |add cmd: failed to assign an IP address|failed to allocate for range \d+: no IP addresses|DataStore has no available IP|Failed to allocate a private IP/Prefix addresses).*)`, sign: "FailedCreatePodSandBox"},
	row{pattern: `(?P<detail>network is not ready: .*NetworkReady=false.*)`, sign: "NetworkNotReady"},
	row{pattern: `(?P<detail>"?(?:container )?runtime network not ready.*NetworkReady=false.*|PLEG is not healthy: .*)`, sign: NodeUnready},

	row{pattern: `(?P<detail>(?:Multi-Attach error|Waiting for detach|AttachVolume\.\w+ failed) for volume "[^"]+".*|Could not attach volume "[^"]+" to node .*)`, sign: "FailedAttachVolume"},
	row{pattern: `(?P<detail>(?:(?:Mount|Map)Volume\.\w+ (?:initialization )?failed for volume "|"?Unable to (?:attach or )?mount volumes(?::| for pod)).*)`, sign: "FailedMount"},
	row{pattern: `(?P<detail>Setting volume ownership for \S+ (?:is taking longer|processed \d|and fsGroup set).*)`, sign: "VolumePermissionChangeInProgress"},
	row{pattern: `(?P<detail>"?Failed to prepare dynamic resources[:"].*)`, sign: "FailedPrepareDynamicResources"},
	row{pattern: `(?P<detail>failed to provision volume with StorageClass ".*|storageclass\.storage\.k8s\.io "[^"]+" not found)`, sign: "ProvisioningFailed"},
	row{pattern: `(?P<detail>waiting for a volume to be created,? either by .*)`, sign: "ExternalProvisioning"},
	row{pattern: `(?P<detail>no persistent volumes available for this claim and no storage class is set)`, sign: "FailedBinding"},

	row{pattern: `(?P<detail>(?:failed to "StartContainer" for "[^"]+" with CrashLoopBackOff|back-off (?:\w+ )?restarting failed container).*)`, sign: "BackOff"},
	row{pattern: `(?P<detail>(?:failed to "StartContainer" for "|Failed to pull image "|"?PullImage (?:"[^"]+" )?from image service failed|failed to pull and unpack image "|Failed to apply default image tag "|Container image "[^"]+" is not present with pull policy).*)`, sign: "Failed"},
	row{pattern: `(?P<detail>Back-off pulling image ".*)`, sign: "Failed"},
	row{pattern: `(?P<detail>(?:Error: )?(?:couldn't find key \S+ in (?:Secret|ConfigMap) |container has runAsNonRoot and image |container's runAsUser breaks non-root policy|failed to create containerd task: |OCI runtime create failed: |failed to prepare subPath for volumeMount ).*)`, sign: "Failed"},
	row{pattern: `^(?P<detail>(?:Error: )?(?:secret|configmap)s? "[^"]+" not found(?:: CreateContainerConfigError)?)$`, sign: "Failed"},
	row{pattern: `(?P<detail>Container \S+ failed (?:liveness|startup) probe, will be restarted)`, sign: "Killing"},
	row{pattern: `(?P<detail>(?:Liveness|Readiness|Startup) probe (?:failed|errored): .*|"Probe failed" probeType=.*)`, sign: "Unhealthy"},
	row{pattern: `^(?P<detail>(?:exec \S+: |standard_init_linux\.go:\d+: exec user process caused:? "?)(?:exec format error|no such file or directory|permission denied).*)`, sign: ContainerOutput},

	row{pattern: `(?P<detail>(?:The node was low on resource: |(?:Pod was rejected: |Pod )?The node had condition: \[|Usage of EmptyDir volume "|Pod ephemeral local storage usage exceeds |Container \S+ exceeded its local ephemeral storage limit).*)`, sign: "Evicted"},
	row{pattern: `(?P<detail>"?eviction manager: must evict pod\(s\) to reclaim.*)`, sign: Reclaiming},
	row{pattern: `(?P<detail>"?eviction manager: pod (?:\S+ )?is evicted successfully.*)`, sign: "Evicted"},
	row{pattern: `(?P<detail>Node didn't have enough resource: (?P<resource>[\w./-]+), .*)`, sign: "OutOf"},
	row{pattern: `(?P<detail>Preempted by (?:pod )?\S+ on node \S+)`, sign: "Preempted"},
)

var (
	structuredProbe = lazy(`"Probe failed" probeType="(\w+)".* output="(.*)"`)
	karpenterLog    = lazy(`"could not schedule pod",.*"error": ?"(.*)"`)
	nextField       = lazy(`", ?"\w+":`)
	trailingFields  = lazy(`"? (?:pod|podUID|logger|node|image|containerName|podSandboxID)=["{].*$`)
)

// Recognise finds a component's message in a line of a log, or one that was pasted alone.
func Recognise(text string) (Recognised, bool) {
	text = normal(text)
	var fact Fact
	if recorded.read(text, &fact) >= 0 {
		return Recognised{Reason: fact.Key, Message: fact.Detail, Kind: fact.Kind, Namespace: fact.Namespace, Name: fact.Name}, true
	}
	if step, found := Disruption(Eviction, text); found {
		return Recognised{Reason: Eviction, Message: text, Kind: cmp.Or(step.Kind, "Pod"), Namespace: step.Namespace, Name: step.Name}, true
	}
	if signatures.read(text, &fact) < 0 || fact.Sign == "" {
		return Recognised{}, false
	}
	said := Recognised{Reason: string(fact.Sign) + fact.Resource, Message: fact.Detail, Start: strings.Index(text, fact.Detail)}
	if m := karpenterLog().FindStringSubmatch(text); m != nil {
		said.Message = "could not schedule pod, " + m[1]
	}
	// Inside JSON, the message ends where the next field begins.
	if end := nextField().FindStringIndex(said.Message); end != nil && strings.Contains(text[:said.Start], `":`) {
		said.Message = said.Message[:end[0]]
	}
	subject := Subject(said.Reason, text)
	if subject.Kind == "Pod" && subject.Name == "" {
		subject.Name = PodNamed(text[:said.Start])
	}
	said.Kind, said.Namespace, said.Name = subject.Kind, subject.Namespace, subject.Name
	switch m := structuredProbe().FindStringSubmatch(said.Message); {
	case m != nil:
		said.Message = m[1] + " probe failed: " + m[2]
	case said.Reason == "FailedScheduling", said.Reason == "FailedMount":
		said.Message = trailingFields().ReplaceAllString(said.Message, "")
	case said.Reason == Rejected && Admission(said.Message).Cause == cause.Unexplained:
		return Recognised{}, false
	}
	return said, true
}

var podMentions = newTable(
	row{pattern: `Successfully assigned (?:(?P<namespace>[^/\s]+)/)?(?P<name>[\w.-]+) to (?P<node>[\w.-]*\w)`},
	row{pattern: `\bpod="(?P<namespace>[\w-]+)/(?P<name>[\w.-]+)"`},
	row{pattern: `"pod": ?"(?P<namespace>[\w-]+)/(?P<name>[\w.-]+)"`},
	row{pattern: `"pod": ?\{"name": ?"(?P<name>[\w.-]+)", ?"namespace": ?"(?P<namespace>[\w-]+)"`},
	row{pattern: `sandbox k8s_(?P<name>[a-z0-9.-]+)_(?P<namespace>[a-z0-9-]+)_[0-9a-f-]{32,36}_\d`},
	row{pattern: `(?P<name>[a-z0-9.-]+)_(?P<namespace>[a-z0-9-]+)\([0-9a-f-]{8,}\)`},
	row{pattern: `pod "(?P<name>[a-z0-9.-]+)_(?P<namespace>[a-z0-9-]+)"`},
	row{pattern: `(?:Error adding |k8s_)(?P<namespace>[a-z0-9-]+)_(?P<name>[a-z0-9.-]+)/`},
	row{pattern: `PodSandboxMetadata\{Name:(?P<name>[\w.-]+),Uid:[\w-]+,Namespace:(?P<namespace>[\w-]+)`},
	// An unmount knows its pod only by the UID.
	row{pattern: `\) pod "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f-]{22}" \(UID`},
	row{pattern: `\) pod "(?P<name>[\w.-]+)" \(UID`},
	row{pattern: `schedule (?:pod )?(?P<namespace>[a-z0-9-]+)/(?P<name>[\w.-]+)`},
)

var podNames = newTable(
	row{pattern: `\bpods?/(?P<name>[a-z0-9][a-z0-9.-]*[a-z0-9])`},
	row{pattern: `(?P<name>[a-z0-9][a-z0-9.-]*) \(Pod\)`},
	row{pattern: `(?:^|[\s"/])(?P<name>[a-z0-9][a-z0-9-]*-[4-9bcdf]{8,10}-[b-df-hj-np-tv-xz2-9]{5})\b`},
)

// PodNamed returns the pod that another tool's words name, by its kind or by the form of its name.
func PodNamed(text string) string {
	var fact Fact
	podNames.read(text, &fact)
	return fact.Name
}

var claimMentions = newTable(
	row{pattern: `(?:claim|PVC)[ =]"(?P<namespace>[\w-]+)/(?P<name>[\w.-]+)"`},
)

var refusedMentions = newTable(
	row{pattern: `(?:create Pod \S+|for Pod \S+) in (?P<kind>StatefulSet) (?P<name>\S+) failed`},
	row{pattern: `sync "(?P<namespace>[\w-]+)/(?P<name>[\w.-]+)" failed with`},
	row{pattern: `(?P<kind>\w+)/(?P<namespace>[\w-]+)/(?P<name>[\w.-]+) dry-run failed`},
	row{pattern: `cannot patch "(?P<name>[^"]+)" with kind (?P<kind>\w+)`},
	row{pattern: `(?P<kind>[a-z]+)(?:\.[\w.]+)? "(?P<name>[^"]*)" is (?:forbidden|invalid)`},
	row{pattern: `ValidationError\((?P<kind>\w+)[.)]`},
	row{pattern: `(?P<kind>\w+) in version "\w+" cannot be handled`},
	row{pattern: `resource (?P<kind>\w+)/(?P<namespace>[\w-]*)/(?P<name>[\w.-]+) was blocked`},
	row{pattern: `cannot create (?:resource )?"?(?P<kind>\w+)`},
	row{pattern: `error (?:when \w+|validating|parsing) "?(?P<key>[^":\s]+)`},
)

var refusedNamespaces = newTable(
	row{pattern: `(?:in the namespace "|service account |in namespace )(?P<namespace>[a-z0-9-]+)`},
)

// Subject says what an event with that reason is about: its kind if the reason
// tells, and its name if the message does. For a refusal, Key may name a file.
func Subject(reason, text string) (subject Fact) {
	text = normal(text)
	switch subject.Kind = InvolvedKind(reason); {
	case reason == Rejected || reason == "FailedCreate":
		refusedNamespaces.read(text, &subject)
		refusedMentions.read(text, &subject)
	case subject.Kind == "Pod":
		podMentions.read(text, &subject)
	case subject.Kind == "PersistentVolumeClaim":
		claimMentions.read(text, &subject)
	}
	return subject
}

var bearers = map[string]string{
	"Pod": `Scheduled FailedScheduling TriggeredScaleUp NotTriggerScaleUp Nominated Preempted Pulling Pulled Created Started Failed BackOff Killing Unhealthy
		InspectFailed ErrImageNeverPull FailedMount FailedMapVolume FailedAttachVolume SuccessfulAttachVolume FailedCreatePodSandBox FailedCreatePodContainer SandboxChanged
		NetworkNotReady AddedInterface FailedKillPod FailedPostStartHook FailedPreStopHook FailedSync FailedToRetrieveImagePullSecret Evicted EvictedByVPA Descheduled
		TaintManagerEviction FailedPrepareDynamicResources FailedResourceClaimCreation VolumePermissionChangeInProgress
		UnexpectedAdmissionError TopologyAffinityError SysctlForbidden NodeAffinity ExceededGracePeriod ` + ContainerOutput,
	"PersistentVolumeClaim": "WaitForFirstConsumer WaitForPodScheduled ExternalProvisioning Provisioning ProvisioningFailed ProvisioningSucceeded VolumeMismatch FailedBinding ClaimLost",
	"Node":                  "NodeReady NodeSchedulable NodeNotSchedulable RegisteredNode ScaleDownFailed FailedDraining DisruptionBlocked EvictionThresholdMet Rebooted " + NodeUnready,
	"Deployment":            "ScalingReplicaSet",
	"Job":                   "BackoffLimitExceeded",
}

var bearerByReason = sync.OnceValue(func() map[string]string {
	byReason := map[string]string{}
	for kind, reasons := range bearers {
		for _, reason := range strings.Fields(reasons) {
			byReason[reason] = kind
		}
	}
	return byReason
})

// InvolvedKind returns the kind of object that gets events with that reason, or nothing if several kinds do.
func InvolvedKind(reason string) string {
	if strings.HasPrefix(reason, "OutOf") {
		return "Pod"
	}
	return bearerByReason()[reason]
}

var containerMentions = newTable(
	row{pattern: `^(?:Created|Started|Stopping) container:? (?P<container>[a-z0-9-]+)$`},
	row{pattern: `^Container (?P<container>[a-z0-9-]+) failed `},
	row{pattern: `failed container[ =](?P<container>[a-z0-9-]+) (?:in )?pod`},
	row{pattern: `"StartContainer" for "(?P<container>[a-z0-9-]+)"`},
	row{pattern: `, container: (?P<container>[a-z0-9-]+)\)`},
	row{pattern: `failed to start container "(?P<container>[a-z0-9-]{1,63})"`},
)

// Container returns the container that a pod's event names, if it names one.
func Container(text string) string {
	var fact Fact
	containerMentions.read(normal(text), &fact)
	return fact.Container
}

// WaitingReason returns the reason that a container shows while a Failed or BackOff event goes on.
func WaitingReason(reason, text string) string {
	switch fact := ContainerError(text, ""); {
	case reason == "InspectFailed", reason == "ErrImageNeverPull", AboutPull(text):
		return "ImagePullBackOff"
	case reason == "BackOff":
		return "CrashLoopBackOff"
	case slices.Contains([]cause.Code{cause.ConfigMissing, cause.ContainerConfigError}, fact.Cause), strings.Contains(text, "CreateContainerConfigError"):
		return "CreateContainerConfigError"
	}
	return "RunContainerError"
}

// Answers are what kubectl prints in place of objects.
const (
	NoResources Sign = "no resources"
	NotFound    Sign = "not found"
	Forbidden   Sign = "forbidden"
	// NotStarted is `kubectl logs` on a container that waits. Key is the reason.
	NotStarted Sign = "not started"
	// RolledOut and RolloutStalled are how `kubectl rollout status` ends.
	RolledOut      Sign = "rolled out"
	RolloutStalled Sign = "rollout stalled"
	// Chatter is a line of kubectl's own that says nothing about the cluster.
	Chatter Sign = "chatter"
)

var answers = newTable(
	row{pattern: `^No resources found(?: in (?P<namespace>[a-z0-9-]+) namespace)?`, sign: NoResources},
	row{pattern: `^Error from server \(NotFound\): (?P<kind>[a-z.0-9]+) "(?P<name>[^"]+)" not found`, sign: NotFound},
	row{pattern: `^Error from server \(Forbidden\): .*cannot (?:list|get) resource "(?P<kind>[\w/]+)"`, sign: Forbidden},
	row{pattern: `container "(?P<container>[^"]+)" in pod "(?P<name>[^"]+)" is waiting to start: (?P<key>.*\w)`, sign: NotStarted},
	row{pattern: `^deployment "(?P<name>[^"]+)" successfully rolled out`, sign: RolledOut},
	row{pattern: `^error: deployment "(?P<name>[^"]+)" exceeded its progress deadline`, sign: RolloutStalled},
	row{pattern: `^(?:Waiting for (?:deployment|rollout)|Found \d+ pods, using|Defaulted container "|Defaulting container name|error: a container name must be|unable to retrieve container logs|Error from server \(BadRequest\): (?:previous|a container)|\^C$)`, sign: Chatter},
)

// Answer reads a line that kubectl printed in place of what was asked for.
func Answer(text string) (Fact, bool) {
	var fact Fact
	position := answers.read(text, &fact)
	return fact, position >= 0
}
