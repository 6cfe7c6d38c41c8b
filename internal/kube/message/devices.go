package message

import (
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// DriverAbsent is a DRA driver whose plugin has not registered with the kubelet.
const DriverAbsent Sign = "driver absent"

var preparations = newTable(
	row{pattern: `DRA driver (?P<driver>\S+) is not registered|` +
		`plugin (?:name )?(?P<driver>\S+) not found in the list of registered DRA plugins`,
		cause: cause.DevicePreparationFailed, sign: DriverAbsent},
	row{pattern: `resourceclaims(?:\.resource\.k8s\.io)? "(?P<name>[^"]+)" not found`,
		cause: cause.DevicePreparationFailed, sign: PodsOwn, risk: finding.Restarts,
		means:  "ResourceClaim $name no longer exists",
		remedy: "create ResourceClaim $name again, then replace the pod so that the scheduler allocates it"},
	row{pattern: `is not allowed to use (?:Resource)?Claim (?P<name>[\w.-]*\w)`,
		cause: cause.DevicePreparationFailed, sign: PodsOwn, risk: finding.Restarts,
		means: "ResourceClaim $name is not reserved for the pod",
		remedy: "replace the pod; if it sets nodeName, select the node by its labels instead, " +
			"so that the scheduler reserves the ResourceClaim"},
	row{pattern: `old ResourceClaim with same name (?P<name>\S+) and different UID`,
		cause:  cause.DevicePreparationFailed,
		means:  "the kubelet still holds an earlier ResourceClaim called $name, which happens after a pod is force-deleted",
		remedy: "read the logs of the kubelet and the DRA driver to see why the earlier ResourceClaim is not released"},
	row{pattern: `ResourceClaim (?P<name>\S+) is being unprepared`,
		cause: cause.DevicePreparationFailed, sign: Hiccup,
		means:  "the driver is still releasing ResourceClaim $name from an earlier pod",
		remedy: "read the log of the DRA driver's pod"},
	row{pattern: `NodePrepareResources(?: failed)?: .*code = (?:Unavailable|DeadlineExceeded)`,
		cause: cause.DevicePreparationFailed, risk: finding.Restarts,
		means:  "the DRA driver does not answer the kubelet",
		remedy: "read the log of the DRA driver's pod, and restart it if it hangs"},
	row{pattern: `NodePrepareResources failed for (?:Resource)?claim (?:[\w-]+/)?(?P<name>[\w.-]+): (?P<detail>.*)`,
		cause:  cause.DevicePreparationFailed,
		means:  "the DRA driver fails to prepare ResourceClaim $name",
		remedy: "read the log of the DRA driver's pod"},
)

// Preparation reads a FailedPrepareDynamicResources event.
func Preparation(text string) Fact {
	return classify(text, nil, preparations, cause.DevicePreparationFailed)
}
