package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (q *inquiry) devices(v *rule.Verdict) {
	v.SetSummary("no node can give pod %s the devices that its ResourceClaims ask for", q.pod.Name)
	for _, use := range q.pod.Spec.ResourceClaims {
		if q.deviceClaim(v, use) {
			return
		}
	}
	if class := message.AbsentDeviceClass(q.reason.Text); class != "" && q.DeviceClasses.Get("", class) == nil {
		absentClass(v, class)
		return
	}
	for _, claim := range q.ResourceClaims.In(q.pod.Namespace) {
		if claim.Status.Allocation == nil {
			v.AddDetail("claim %q is not allocated", claim.Name)
		}
	}
	if q.reason.Text != "" {
		v.AddDetail("the scheduler says: %s", phrase.Quote(q.reason.Text))
	}
	q.deviceHolders(v)
	v.ToConfirm(q.Kubectl.Command("", "get", "resourceclaims,resourceslices,deviceclasses", "-A", "-o", "yaml"))
	v.AddFix(finding.Safe, "free a device or add a node that has one, and check that the claim's selectors match it")
}

func absentClass(v *rule.Verdict, name string) {
	v.SetSharedCulprit(finding.Ref{Kind: "DeviceClass", Name: name})
	v.SetSummary("DeviceClass %q does not exist", name)
	v.AddFix(finding.Safe, "install the driver that brings that class, or correct its name in the claim")
}

// deviceClaimName returns the ResourceClaim that one of the pod's uses stands for. It is false until one has been made from its template.
func (q *inquiry) deviceClaimName(use corev1.PodResourceClaim) (name string, made bool) {
	named, _, err := resourceclaim.Name(q.pod, &use)
	return ptr.Deref(named, ""), err == nil
}

// lacksDeviceClaim is true, and words the verdict, if the ResourceClaim is not there to be allocated.
func (q *inquiry) lacksDeviceClaim(v *rule.Verdict, use corev1.PodResourceClaim) bool {
	namespace, template := q.pod.Namespace, ptr.Deref(use.ResourceClaimTemplateName, "")
	name, made := q.deviceClaimName(use)
	switch claim := q.ResourceClaims.Get(namespace, name); {
	case !made && template != "" && q.ResourceClaimTemplates.Presence(namespace, template).Absent():
		q.absentObject(v, "ResourceClaimTemplate", template, q.ResourceClaimTemplates.Names(namespace))
	case name != "" && q.ResourceClaims.Presence(namespace, name).Absent():
		q.absentObject(v, "ResourceClaim", name, q.ResourceClaims.Names(namespace))
	case claim != nil && claim.DeletionTimestamp != nil:
		v.SetSharedCulprit(snapshot.RefOf(claim))
		v.Cite(claim, "deleted%s", q.Ago(claim.DeletionTimestamp.Time))
		v.SetSummary("ResourceClaim %q is being deleted, so no new pod may use it", name)
		v.AddFix(finding.Safe, "create it again once the pods that still use it have ended and it has gone, or name another in %s", q.author).WithCommands(q.Kubectl.On("describe", snapshot.RefOf(claim)))
	default:
		return false
	}
	return true
}

func (q *inquiry) absentObject(v *rule.Verdict, kind, name string, existing []string) {
	v.SetSharedCulprit(finding.Ref{Kind: kind, Namespace: q.pod.Namespace, Name: name})
	v.SetSummary("%s %q does not exist", kind, name)
	if meant, slip := nearmiss.Find(name, existing); slip {
		v.AddDetail("there is one called %q", meant)
		v.AddFix(finding.Restarts, "name %s %s in %s", kind, meant, q.author)
	}
	v.AddFix(finding.Safe, "create it in namespace %s, or correct its name in %s", q.pod.Namespace, q.author)
}

// deviceClaim is true, and words the verdict, if this claim is why the pod waits.
func (q *inquiry) deviceClaim(v *rule.Verdict, use corev1.PodResourceClaim) bool {
	if q.lacksDeviceClaim(v, use) {
		return true
	}
	name, _ := q.deviceClaimName(use)
	claim := q.ResourceClaims.Get(q.pod.Namespace, name)
	if claim == nil || claim.Status.Allocation != nil {
		return false
	}
	v.Culprit = snapshot.RefOf(claim)
	var classes []string
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil {
			classes = append(classes, request.Exactly.DeviceClassName)
			v.AddDetail("claim %q asks for %s of class %s", claim.Name, phrase.Count(max(1, request.Exactly.Count), "device"), request.Exactly.DeviceClassName)
		}
		// The scheduler refuses the whole claim if any alternative names a class that is missing.
		for _, alternative := range request.FirstAvailable {
			classes = append(classes, alternative.DeviceClassName)
		}
	}
	if i := slices.IndexFunc(classes, func(class string) bool { return q.DeviceClasses.Presence("", class).Absent() }); i >= 0 {
		absentClass(v, classes[i])
		return true
	}
	v.SetSummary("no node has free devices for ResourceClaim %q", claim.Name)
	if q.ResourceSlices.Known("") {
		published := 0
		for _, slice := range q.ResourceSlices.All() {
			published += len(slice.Spec.Devices)
		}
		v.AddDetail("drivers publish %s in all", phrase.Count(published, "device"))
	}
	q.deviceHolders(v)
	v.AddFix(finding.Safe, "free a device or add a node that has one, and check that the selectors of claim %q match it", claim.Name)
	return true
}

func (q *inquiry) deviceHolders(v *rule.Verdict) {
	allocated := slices.DeleteFunc(slices.Clone(q.ResourceClaims.All()), func(c *resourcev1.ResourceClaim) bool { return c.Status.Allocation == nil })
	holders := kube.Names(allocated)
	for i, claim := range allocated {
		if len(claim.Status.ReservedFor) > 0 {
			holders[i] += " (pod " + claim.Status.ReservedFor[0].Name + ")"
		}
	}
	if len(holders) > 0 {
		v.AddDetail("devices are held by %s %s", phrase.Plural(len(holders), "claim", "claims"), phrase.List(holders, 4))
	}
}
