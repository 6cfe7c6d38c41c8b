package scheduling

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func explainDevices(s *pending.State, v *rule.Verdict) {
	for _, use := range s.Pod.Spec.ResourceClaims {
		if explainMissingResourceClaim(s, v, use) {
			return
		}
		name, _ := resourceClaimName(s.Pod, use)
		if claim := s.ResourceClaims.Get(s.Pod.Namespace, name); claim != nil && claim.Status.Allocation == nil {
			explainUnallocatedResourceClaim(s, v, claim)
			return
		}
	}
	if class := message.AbsentDeviceClass(s.Reason.Text); class != "" && s.DeviceClasses.Get("", class) == nil {
		explainMissingDeviceClass(v, class)
		return
	}
	v.SetSummary("no node can give pod %s the devices that its ResourceClaims ask for", s.Pod.Name)
	for _, claim := range s.ResourceClaims.In(s.Pod.Namespace) {
		if claim.Status.Allocation == nil {
			v.AddDetail("ResourceClaim %q is not allocated", claim.Name)
		}
	}
	if s.Reason.Text != "" {
		v.AddDetail("the scheduler says: %s", phrase.Quote(s.Reason.Text))
	}
	mentionDeviceUsers(s, v)
	v.ToConfirm(s.Kubectl.Command("", "get", "resourceclaims,resourceslices,deviceclasses", "-A", "-o", "yaml"))
	v.AddFix(finding.Safe, "free a device or add a node that has one, and check that the ResourceClaim's selectors match it")
}

// resourceClaimName returns the ResourceClaim that an entry of the pod stands for. It is false until one is created from its template.
func resourceClaimName(pod *corev1.Pod, use corev1.PodResourceClaim) (name string, created bool) {
	named, _, err := resourceclaim.Name(pod, &use)
	return ptr.Deref(named, ""), err == nil
}

// explainMissingResourceClaim is false unless the ResourceClaim or its template is missing or being deleted.
func explainMissingResourceClaim(s *pending.State, v *rule.Verdict, use corev1.PodResourceClaim) bool {
	namespace := s.Pod.Namespace
	template := ptr.Deref(use.ResourceClaimTemplateName, "")
	name, created := resourceClaimName(s.Pod, use)
	claim := s.ResourceClaims.Get(namespace, name)
	switch {
	case !created && template != "" && s.ResourceClaimTemplates.Presence(namespace, template).Absent():
		explainMissingObject(s, v, "ResourceClaimTemplate", template, s.ResourceClaimTemplates.Names(namespace))
	case name != "" && s.ResourceClaims.Presence(namespace, name).Absent():
		explainMissingObject(s, v, "ResourceClaim", name, s.ResourceClaims.Names(namespace))
	case claim != nil && claim.DeletionTimestamp != nil:
		v.SetSharedCulprit(snapshot.RefOf(claim))
		v.Cite(claim, "deleted%s", s.Ago(claim.DeletionTimestamp.Time))
		v.SetSummary("ResourceClaim %q is being deleted, so no new pod can use it", name)
		v.AddFix(finding.Safe, "wait until its pods have ended and it is gone, then create it again. Or use another one in %s", s.Owner).
			WithCommands(s.Kubectl.On("describe", snapshot.RefOf(claim)))
	default:
		return false
	}
	return true
}

func explainMissingObject(s *pending.State, v *rule.Verdict, kind, name string, existing []string) {
	v.SetSharedCulprit(finding.Ref{Kind: kind, Namespace: s.Pod.Namespace, Name: name})
	v.SetSummary("%s %q does not exist", kind, name)
	if similar, found := nearmiss.Find(name, existing); found {
		v.AddDetail("did you mean %q?", similar)
		v.AddFix(finding.Restarts, "use %s %s in %s", kind, similar, s.Owner)
	}
	v.AddFix(finding.Safe, "create it in namespace %s, or correct its name in %s", s.Pod.Namespace, s.Owner)
}

func explainMissingDeviceClass(v *rule.Verdict, name string) {
	v.SetSharedCulprit(finding.Ref{Kind: "DeviceClass", Name: name})
	v.SetSummary("DeviceClass %q does not exist", name)
	v.AddFix(finding.Safe, "install the driver that provides that DeviceClass, or correct its name in the ResourceClaim")
}

func explainUnallocatedResourceClaim(s *pending.State, v *rule.Verdict, claim *resourcev1.ResourceClaim) {
	v.Culprit = snapshot.RefOf(claim)
	var classes []string
	for _, request := range claim.Spec.Devices.Requests {
		if exact := request.Exactly; exact != nil {
			classes = append(classes, exact.DeviceClassName)
			v.AddDetail("ResourceClaim %q asks for %s of class %s", claim.Name, phrase.Count(max(1, exact.Count), "device"), exact.DeviceClassName)
		}
		// The scheduler rejects the whole ResourceClaim if any alternative names a class that is missing.
		for _, alternative := range request.FirstAvailable {
			classes = append(classes, alternative.DeviceClassName)
		}
	}
	for _, class := range classes {
		if s.DeviceClasses.Presence("", class).Absent() {
			explainMissingDeviceClass(v, class)
			return
		}
	}
	v.SetSummary("no node has free devices for ResourceClaim %q", claim.Name)
	if s.ResourceSlices.Known("") {
		published := 0
		for _, slice := range s.ResourceSlices.All() {
			published += len(slice.Spec.Devices)
		}
		v.AddDetail("the drivers publish %s in total", phrase.Count(published, "device"))
	}
	mentionDeviceUsers(s, v)
	v.AddFix(finding.Safe, "free a device or add a node that has one, and check that the selectors of ResourceClaim %q match it", claim.Name)
}

func mentionDeviceUsers(s *pending.State, v *rule.Verdict) {
	var users []string
	for _, claim := range s.ResourceClaims.All() {
		switch {
		case claim.Status.Allocation == nil:
		case len(claim.Status.ReservedFor) > 0:
			users = append(users, fmt.Sprintf("%s (pod %s)", claim.Name, claim.Status.ReservedFor[0].Name))
		default:
			users = append(users, claim.Name)
		}
	}
	if len(users) > 0 {
		v.AddDetail("devices are allocated to %s %s", phrase.Plural(len(users), "ResourceClaim", "ResourceClaims"), phrase.List(users, 4))
	}
}
