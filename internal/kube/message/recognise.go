package message

import (
	"cmp"
	"strings"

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
	// Reclaiming is a kubelet's message about what it lacks, before it evicts pods.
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
	row{pattern: `Event\((?:v1|api)\.ObjectReference\{Kind:"(?P<kind>\w+)", Namespace:"(?P<namespace>[^"]*)", ` +
		`Name:"(?P<name>[^"]+)".*?\): type: '\w+' reason: '(?P<key>\w+)' (?P<detail>.*)`},
	row{pattern: `"Event occurred" .*?object="(?:(?P<namespace>[^"/]+)/)?(?P<name>[^"]+)".*? kind="(?P<kind>\w+)".*? ` +
		`reason="(?P<key>\w+)" message="(?P<detail>.*)"`},
)

const creatable = `(?:pods|deployments|replicasets|statefulsets|daemonsets|jobs|cronjobs|persistentvolumeclaims)`

const karpenterReasons = `incompatible |instance type|exceed limits|limits have been exhausted|` +
	`unsatisfiable topology|did not tolerate|minValues|dynamic resource|persistentvolume|\bpvc\b`

// signatures are wordings that nobody would write by chance. The sign is the
// reason of the event that carries each, and the detail begins where that event's message would.
var signatures = newTable(
	row{pattern: `failing open|dispatcher\.go:\d+\] failed calling webhook|would violate PodSecurity|^Warning: `},

	row{pattern: `(?P<detail>\b0/\d+ nodes are (?:un)?available.*)`, sign: "FailedScheduling"},
	row{pattern: `(?P<detail>no nodes available to schedule pods|pod has unbound (?:immediate )?PersistentVolumeClaims.*|` +
		`running \w+ plugin "\w+": .*|\d+/\d+ tasks in gang unschedulable.*|couldn't assign flavors to pod set .*)`,
		sign: "FailedScheduling"},
	row{pattern: `^(?P<detail>persistentvolumeclaim "[^"]+" (?:not found|is being deleted).*)`, sign: "FailedScheduling"},
	row{pattern: `(?P<detail>(?:queue resource quota insufficient|resource in cluster is overused|` +
		`resource quota insufficient, requested: |Not enough valid tasks for gang-scheduling).*)`,
		sign: "FailedScheduling"},
	row{pattern: `(?P<detail>(?:Failed to|could not) schedule pod\b.*(?:` + karpenterReasons + `).*)`, sign: "FailedScheduling"},
	row{pattern: `(?P<detail>pod didn't trigger scale-up.*)`, sign: "NotTriggerScaleUp"},

	row{pattern: `(?P<detail>(?:Error creating(?: job)?: |create (?:Pod|Claim) \S+ .*in StatefulSet \S+ failed).*(?:forbidden|webhook|` +
		`is invalid|quota).*)`,
		sign: "FailedCreate"},
	row{pattern: `(?P<detail>(?:` + creatable + `(?:\.\w+)? (?:"[^"]*" )?is forbidden: )?User "[^"]+" cannot create (?:resource )?"?` + creatable + `[" ].*)`,
		sign: Rejected},
	row{pattern: `User "[^"]+" cannot `},
	row{pattern: `(?P<detail>(?:The )?[\w.]+ "[^"]*" is (?:forbidden|invalid): .*)`, sign: Rejected},
	row{pattern: `(?P<detail>(?:admission webhook "[^"]+" denied the request|` +
		`(?:Internal error occurred: )?failed calling (?:admission )?webhook "|` +
		`ValidatingAdmissionPolicy '[^']+'.* denied request|insufficient quota to match these scopes).*)`,
		sign: Rejected},
	row{pattern: `(?P<detail>(?:error validating data: |\w+ in version "\w+" cannot be handled as a |` +
		`(?:YAML parse error on \S+ )?error converting YAML to JSON: |no matches for kind "\w+" in version|` +
		`failed to create typed patch object).*)`,
		sign: Rejected},

	row{pattern: `(?P<detail>(?:error killing pod: |failed to "Kill(?:Container|PodSandbox)" for |"?Stop(?:Container|` +
		`PodSandbox) (?:"\w+" )?from runtime service failed|UnmountVolume\.\w+ failed for volume).*)`,
		sign: "FailedKillPod"},
	row{pattern: `(?P<detail>(?:Failed (?:to )?create pod sandbox: |failed to "CreatePodSandbox" for |"?CreatePodSandbox for pod |` +
		`"?RunPodSandbox (?:from runtime service|for .*) failed|"Failed to create sandbox for pod"|` +
		`failed to setup network for sandbox "|NetworkPlugin cni failed to set up pod "|Error adding \S+ to network |` +
		`failed to get sandbox image ").*)`,
		sign: "FailedCreatePodSandBox"},
	row{pattern: `(?P<detail>(?:plugin type="[^"]+".* failed \(add\): |add cmd: failed to assign an IP address|` +
		`failed to allocate for range \d+: no IP addresses|DataStore has no available IP|` +
		`Failed to allocate a private IP/Prefix addresses).*)`,
		sign: "FailedCreatePodSandBox"},
	row{pattern: `(?P<detail>network is not ready: .*NetworkReady=false.*)`, sign: "NetworkNotReady"},
	row{pattern: `(?P<detail>"?(?:container )?runtime network not ready.*NetworkReady=false.*|PLEG is not healthy: .*)`, sign: NodeUnready},

	row{pattern: `(?P<detail>(?:Multi-Attach error|Waiting for detach|AttachVolume\.\w+ failed) for volume "[^"]+".*|` +
		`Could not attach volume "[^"]+" to node .*)`,
		sign: "FailedAttachVolume"},
	row{pattern: `(?P<detail>(?:(?:Mount|Map)Volume\.\w+ (?:initialization )?failed for volume "|` +
		`"?Unable to (?:attach or )?mount volumes(?::| for pod)).*)`,
		sign: "FailedMount"},
	row{pattern: `(?P<detail>Setting volume ownership for \S+ (?:is taking longer|processed \d|and fsGroup set).*)`,
		sign: "VolumePermissionChangeInProgress"},
	row{pattern: `(?P<detail>"?Failed to prepare dynamic resources[:"].*)`, sign: "FailedPrepareDynamicResources"},
	row{pattern: `(?P<detail>failed to provision volume with StorageClass ".*|storageclass\.storage\.k8s\.io "[^"]+" not found)`,
		sign: "ProvisioningFailed"},
	row{pattern: `(?P<detail>waiting for a volume to be created,? either by .*)`, sign: "ExternalProvisioning"},
	row{pattern: `(?P<detail>no persistent volumes available for this claim and no storage class is set)`, sign: "FailedBinding"},

	row{pattern: `(?P<detail>(?:failed to "StartContainer" for "[^"]+" with CrashLoopBackOff|` +
		`back-off (?:\w+ )?restarting failed container).*)`,
		sign: "BackOff"},
	row{pattern: `(?P<detail>(?:failed to "StartContainer" for "|Failed to pull image "|` +
		`"?PullImage (?:"[^"]+" )?from image service failed|failed to pull and unpack image "|` +
		`Failed to apply default image tag "|Container image "[^"]+" is not present with pull policy).*)`,
		sign: "Failed"},
	row{pattern: `(?P<detail>Back-off pulling image ".*)`, sign: "Failed"},
	row{pattern: `(?P<detail>(?:Error: )?(?:couldn't find key \S+ in (?:Secret|ConfigMap) |container has runAsNonRoot and image |` +
		`container's runAsUser breaks non-root policy|failed to create containerd task: |OCI runtime create failed: |` +
		`failed to prepare subPath for volumeMount ).*)`,
		sign: "Failed"},
	row{pattern: `^(?P<detail>(?:Error: )?(?:secret|configmap)s? "[^"]+" not found(?:: CreateContainerConfigError)?)$`, sign: "Failed"},
	row{pattern: `(?P<detail>Container \S+ failed (?:liveness|startup) probe, will be restarted)`, sign: "Killing"},
	row{pattern: `(?P<detail>(?:Liveness|Readiness|Startup) probe (?:failed|errored): .*|"Probe failed" probeType=.*)`, sign: "Unhealthy"},
	row{pattern: `^(?P<detail>(?:exec \S+: |standard_init_linux\.go:\d+: exec user process caused:? "?)(?:exec format error|` +
		`no such file or directory|permission denied).*)`,
		sign: ContainerOutput},

	row{pattern: `(?P<detail>(?:The node was low on resource: |(?:Pod was rejected: |Pod )?The node had condition: \[|` +
		`Usage of EmptyDir volume "|Pod ephemeral local storage usage exceeds |` +
		`Container \S+ exceeded its local ephemeral storage limit).*)`,
		sign: "Evicted"},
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
	if e, found := recorded.find(text); found {
		return Recognised{Reason: e.Key, Message: e.Detail, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}, true
	}
	if step, found := Disruption(Eviction, text); found {
		return Recognised{Reason: Eviction, Message: text, Kind: cmp.Or(step.Kind, "Pod"), Namespace: step.Namespace, Name: step.Name}, true
	}
	fact := signatures.factOf(text)
	if fact.Sign == "" {
		return Recognised{}, false
	}
	reason := string(fact.Sign) + fact.Resource
	start := strings.Index(text, fact.Detail)
	own := withoutLogFields(reason, fact.Detail, text, start)
	if reason == Rejected && Admission(own).Cause == cause.Unexplained {
		return Recognised{}, false
	}
	subject := Subject(reason, text)
	if subject.Kind == "Pod" && subject.Name == "" {
		subject.Name = PodNamed(text[:start])
	}
	return Recognised{Reason: reason, Message: own, Kind: subject.Kind, Namespace: subject.Namespace, Name: subject.Name, Start: start}, true
}

// withoutLogFields returns the message that begins at start in a line of a log, as an event would have it.
func withoutLogFields(reason, message, line string, start int) string {
	if m := karpenterLog().FindStringSubmatch(line); m != nil {
		message = "could not schedule pod, " + m[1]
	}
	// Inside JSON, the message ends where the next field begins.
	if end := nextField().FindStringIndex(message); end != nil && strings.Contains(line[:start], `":`) {
		message = message[:end[0]]
	}
	if m := structuredProbe().FindStringSubmatch(message); m != nil {
		return m[1] + " probe failed: " + m[2]
	}
	if reason == "FailedScheduling" || reason == "FailedMount" {
		return trailingFields().ReplaceAllString(message, "")
	}
	return message
}

// WaitingReason returns the reason that a container shows while a Failed or BackOff event goes on.
func WaitingReason(reason, text string) string {
	if reason == "InspectFailed" || reason == "ErrImageNeverPull" || AboutPull(text) {
		return "ImagePullBackOff"
	}
	if reason == "BackOff" {
		return "CrashLoopBackOff"
	}
	code := ContainerError(text, "").Cause
	if code == cause.ConfigMissing || code == cause.ContainerConfigError || strings.Contains(text, "CreateContainerConfigError") {
		return "CreateContainerConfigError"
	}
	return "RunContainerError"
}
