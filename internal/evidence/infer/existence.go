package infer

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// objectsFromEvents: an event implies its object, unless a list of that kind lacks it.
func (in *inference) objectsFromEvents() {
	// A cluster is asked for what the question needs, so what is not there is beside the point.
	if in.evidence.Attempted(snapshot.Pods) {
		return
	}
	// Beside pods that are observed, the routine events of other objects add nothing.
	needsWarning := len(in.evidence.Pods.All()) > len(in.byKind["Pod"])
	neverCreated := map[finding.Ref]bool{}
	for _, w := range in.evidence.Rejected {
		neverCreated[w.Ref] = true
	}
	for event := range in.evidence.EventObjects() {
		about := event.InvolvedObject
		isRoutine := event.Type != corev1.EventTypeWarning && about.Kind != "Pod"
		if about.Name == "" || (needsWarning && isRoutine) {
			continue
		}
		if object := in.missingSubject(event); object != nil && !neverCreated[snapshot.RefOf(object)] {
			in.addFromEvents(object, in.evidence.Provenance(event).Origin)
		}
	}
}

// missingSubject returns a blank object for an event to be about. It is nil if the evidence has that object, or rules it out.
func (in *inference) missingSubject(event *corev1.Event) kube.Object {
	about := event.InvolvedObject
	resource := cmp.Or(snapshot.ResourceFor(about.APIVersion, about.Kind), queueResource(event))
	if resource == nil {
		return nil
	}
	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(about.Namespace, event.Namespace)
	}
	// A list cannot rule out an object whose name is not known.
	isListed := in.evidence.Coverage(resource.Kind, namespace) >= snapshot.Listed && !strings.HasPrefix(about.Name, "(")
	if isListed || in.find(about.Kind, namespace, about.Name) != nil {
		return nil
	}
	object := resource.New()
	if resource.Kind.AddOn() != nil {
		object = resource.Blank()
	}
	object.SetNamespace(namespace)
	object.SetName(about.Name)
	return object
}

// queueResource returns the type of a Kueue Workload or a Volcano PodGroup, if the event shows one in a queue.
func queueResource(event *corev1.Event) *snapshot.Resource {
	switch kind := event.InvolvedObject.Kind; {
	case kind == "Workload" && slices.Contains(message.KueueSteps, event.Reason):
		return snapshot.KueueWorkloads.AddOn()
	case kind == "PodGroup" && message.Unqueued(event.Message):
		return snapshot.PodGroups.AddOn()
	}
	return nil
}

func (in *inference) addFromEvents(object kube.Object, origin string) {
	// Of several objects that had the name in turn, only the last can still exist. A node's events have its name for a UID.
	events := in.evidence.EventsOf(object)
	if _, isNode := object.(*corev1.Node); !isNode && len(events) > 0 {
		object.SetUID(events[len(events)-1].Object.InvolvedObject.UID)
	}
	e := in.addNamed(object, origin)
	e.onlyInEvents = true
	if group, ok := object.(*addon.PodGroup); ok {
		group.Status.Phase = "Pending"
	}
	if snapshot.AddOnOf(object) != nil {
		e.markInferred(snapshot.Age)
	}
}

// dropPodsThatAreGone: events outlive their pod. One that only events show is gone if it was evicted,
// or if its trouble is old while the evidence tells of the present.
func (in *inference) dropPodsThatAreGone() {
	hasCurrentTrouble := false
	showsPods := map[string]bool{}
	for _, pod := range in.podsAndNeighbours() {
		e := in.byRef[finding.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}]
		if e == nil || e.Observed(snapshot.Existence) {
			showsPods[pod.Namespace] = true
		}
	}
	for e := range in.pods() {
		if trouble, found := Trouble(e.events); found && in.isCurrent(trouble.Event) {
			hasCurrentTrouble = true
		}
	}
	for e, pod := range in.pods() {
		if !e.onlyInEvents {
			continue
		}
		trouble, found := Trouble(e.events)
		isOld := found && !in.isCurrent(trouble.Event)
		tellsOfPresent := hasCurrentTrouble || showsPods[pod.Namespace]
		e.gone = (isOld && tellsOfPresent) || wasEvicted(e.events)
	}
}

// wasEvicted is true if the pod was removed after it was last scheduled.
func wasEvicted(events snapshot.EventList) bool {
	for _, e := range slices.Backward(events) {
		if e.Reason == "Scheduled" {
			return false
		}
		step, _ := message.Disruption(e.Reason, e.Message)
		if step.Sign == message.Removed && e.Reason != "Preempted" {
			return true
		}
	}
	return false
}

// dropPodsWithoutState: a pod that is only named, and whose events imply no state, is no subject.
func (in *inference) dropPodsWithoutState() {
	for e, pod := range in.pods() {
		e.gone = !e.Observed(snapshot.Existence) && pod.Status.Phase == ""
	}
}
