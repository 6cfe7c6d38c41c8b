package message

import (
	"strings"
	"sync"
)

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
	return podNames.factOf(text).Name
}

var pvcMentions = newTable(
	row{pattern: `(?:claim|PVC)[ =]"(?P<namespace>[\w-]+)/(?P<name>[\w.-]+)"`},
)

var refusedMentions = newTable(
	row{pattern: `(?:create Pod \S+|for Pod \S+) in (?P<kind>StatefulSet) (?P<name>\S+) failed`},
	row{pattern: `sync "(?P<namespace>[\w-]+)/(?P<name>[\w.-]+)" failed with`},
	row{pattern: `(?P<kind>\w+)/(?P<namespace>[\w-]+)/(?P<name>[\w.-]+) dry-run failed`},
	row{pattern: `mapping not found for name: "(?P<name>[^"]+)" namespace: "(?P<namespace>[^"]*)".* no matches for kind "(?P<kind>\w+)"`},
	row{pattern: `cannot patch "(?P<name>[^"]+)" with kind (?P<kind>\w+)`},
	row{pattern: `(?P<kind>[a-z]+)(?:\.[\w.]+)? "(?P<name>[^"]*)" is (?:forbidden|invalid)`},
	row{pattern: `ValidationError\((?P<kind>\w+)[.)]`},
	row{pattern: `(?P<kind>\w+) in version "\w+" cannot be handled`},
	row{pattern: `resource (?P<kind>\w+)/(?P<namespace>[\w-]*)/(?P<name>[\w.-]+) was blocked`},
	row{pattern: `cannot create (?:resource )?"?(?P<kind>\w+)`},
	row{pattern: `error (?:when \w+|validating|parsing) "?(?P<key>[^":\s]+)`},
)

var refusedNamespaces = newTable(
	row{pattern: `(?:in the namespace "|in namespace )(?P<namespace>[a-z0-9-]+)|service account (?P<namespace>[a-z0-9-]+)/`},
)

// Subject says what an event with that reason is about: its kind if the reason
// tells, and its name if the message does. For a refusal, Key may name a file.
func Subject(reason, text string) (subject Fact) {
	text = normal(text)
	subject.Kind = InvolvedKind(reason)
	switch {
	case reason == Rejected || reason == "FailedCreate":
		refusedNamespaces.read(text, &subject)
		refusedMentions.read(text, &subject)
	case subject.Kind == "Pod":
		podMentions.read(text, &subject)
	case subject.Kind == "PersistentVolumeClaim":
		pvcMentions.read(text, &subject)
	}
	return subject
}

// reasonsByKind lists the reasons of events that only one kind gets.
var reasonsByKind = map[string]string{
	"Pod": `Scheduled FailedScheduling TriggeredScaleUp NotTriggerScaleUp Nominated Preempted Pulling Pulled Created
		Started Failed BackOff Killing Unhealthy InspectFailed ErrImageNeverPull FailedMount FailedMapVolume
		FailedAttachVolume SuccessfulAttachVolume FailedCreatePodSandBox FailedCreatePodContainer SandboxChanged
		NetworkNotReady AddedInterface FailedKillPod FailedPostStartHook FailedPreStopHook FailedSync
		FailedToRetrieveImagePullSecret Evicted EvictedByVPA Descheduled TaintManagerEviction
		FailedPrepareDynamicResources FailedResourceClaimCreation VolumePermissionChangeInProgress
		UnexpectedAdmissionError TopologyAffinityError SysctlForbidden NodeAffinity ExceededGracePeriod ` + ContainerOutput,
	"PersistentVolumeClaim": `WaitForFirstConsumer WaitForPodScheduled ExternalProvisioning Provisioning ProvisioningFailed
		ProvisioningSucceeded VolumeMismatch FailedBinding ClaimLost`,
	"Node": `NodeReady NodeSchedulable NodeNotSchedulable RegisteredNode ScaleDownFailed FailedDraining DisruptionBlocked
		EvictionThresholdMet Rebooted ` + NodeUnready,
	"Deployment": "ScalingReplicaSet",
	"Job":        "BackoffLimitExceeded",
}

var kindByReason = sync.OnceValue(func() map[string]string {
	byReason := map[string]string{}
	for kind, reasons := range reasonsByKind {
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
	return kindByReason()[reason]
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
	return containerMentions.factOf(normal(text)).Container
}
