package message

import "github.com/whystuck/whystuck/internal/api/cause"

// DriverAbsent is a DRA driver whose plugin has not registered with the kubelet.
const DriverAbsent Sign = "driver absent"

var preparations = newTable(
	row{`DRA driver (?P<driver>\S+) is not registered|plugin (?:name )?(?P<driver>\S+) not found in the list of registered DRA plugins`, cause.DevicePreparationFailed, DriverAbsent, "", ""},
	row{`resourceclaims(?:\.resource\.k8s\.io)? "(?P<name>[^"]+)" not found`, cause.DevicePreparationFailed, PodsOwn, "ResourceClaim $name no longer exists",
		"create ResourceClaim $name again, then replace the pod so that the scheduler allocates it"},
	row{`is not allowed to use (?:Resource)?Claim (?P<name>[\w.-]*\w)`, cause.DevicePreparationFailed, PodsOwn, "ResourceClaim $name is not reserved for the pod",
		"replace the pod; if it sets nodeName, select the node by its labels instead, so that the scheduler reserves the claim"},
	row{`old ResourceClaim with same name (?P<name>\S+) and different UID`, cause.DevicePreparationFailed, "", "the kubelet still holds an earlier ResourceClaim called $name, as it does after a pod was deleted by force",
		"find in the logs of the kubelet and the DRA driver why the earlier claim is not released"},
	row{`ResourceClaim (?P<name>\S+) is being unprepared`, cause.DevicePreparationFailed, Hiccup, "the driver is still releasing ResourceClaim $name from an earlier pod", "read the log of the DRA driver's pod"},
	row{`NodePrepareResources(?: failed)?: .*code = (?:Unavailable|DeadlineExceeded)`, cause.DevicePreparationFailed, "", "the DRA driver does not answer the kubelet", "read the log of the DRA driver's pod, and restart it if it hangs"},
	row{`NodePrepareResources failed for (?:Resource)?claim (?:[\w-]+/)?(?P<name>[\w.-]+): (?P<detail>.*)`, cause.DevicePreparationFailed, "", "the DRA driver fails to prepare ResourceClaim $name", "read the log of the DRA driver's pod"},
)

// Preparation reads a FailedPrepareDynamicResources event.
func Preparation(text string) Fact {
	return classify(text, nil, preparations, cause.DevicePreparationFailed)
}
