package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Event is an event of either API with its several kinds of time and count reconciled.
type Event struct {
	Reason  string
	Message string
	// Container is set when the event is about one container of a pod.
	Container   string
	Warning     bool
	Count       int32
	First, Last time.Time
	Object      *corev1.Event
}

// About names the object that the event is about.
func (e Event) About() finding.Ref {
	about := e.Object.InvolvedObject
	return finding.Ref{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}
}

// EventList is a list of events, oldest first.
type EventList []Event

// Latest returns the newest event that has one of the reasons.
func (h EventList) Latest(reasons ...string) (Event, bool) {
	return h.LatestWhere(func(e Event) bool { return slices.Contains(reasons, e.Reason) })
}

// LatestWhere returns the newest event that matches.
func (h EventList) LatestWhere(matches func(Event) bool) (Event, bool) {
	for _, e := range slices.Backward(h) {
		if matches(e) {
			return e, true
		}
	}
	return Event{}, false
}

// Where returns the events that match.
func (h EventList) Where(matches func(Event) bool) EventList {
	return slices.DeleteFunc(slices.Clone(h), func(e Event) bool { return !matches(e) })
}

// About returns the events that are about the container, or about no container in particular.
func (h EventList) About(container string) EventList {
	return h.Where(func(e Event) bool { return e.Container == "" || e.Container == container })
}

// EventsOf returns the events about this object, and not about an earlier one of the same name.
func (s *Snapshot) EventsOf(object kube.Object) EventList {
	// The kubelet knows a static pod by a UID of its own making, and a node by its name.
	mirrored := object.GetAnnotations()[corev1.MirrorPodAnnotationKey]
	return EventList(s.index.events()[RefOf(object)]).Where(func(e Event) bool {
		if uid := e.Object.InvolvedObject.UID; uid != "" && object.GetUID() != "" {
			return uid == object.GetUID() || string(uid) == mirrored || string(uid) == object.GetName()
		}
		return e.Last.IsZero() || !e.Last.Before(object.GetCreationTimestamp().Time)
	})
}

// SawEventsOf is true if the object's events were looked at, so that their silence means something.
func (s *Snapshot) SawEventsOf(object kube.Object) bool {
	return s.events.Known(object.GetNamespace()) || s.provenance[object].EventsListed || len(s.EventsOf(object)) > 0
}

// EventsIn returns the events of a namespace with that reason, whatever they are about.
func (s *Snapshot) EventsIn(namespace, reason string) (events EventList) {
	for _, e := range s.events.In(namespace) {
		if e.Reason == reason {
			events = append(events, Reconcile(e))
		}
	}
	slices.SortStableFunc(events, chronological)
	return events
}

// AllEvents returns the events of a namespace, or of all if it is empty, and those about nodes.
func (s *Snapshot) AllEvents(namespace string) (events EventList) {
	for _, e := range s.events.All() {
		if namespace == "" || e.Namespace == namespace || e.InvolvedObject.Kind == "Node" {
			events = append(events, Reconcile(e))
		}
	}
	slices.SortStableFunc(events, chronological)
	return events
}

// SourceOfEvent names an event for evidence: by file and line if it has them, else by its object.
func (s *Snapshot) SourceOfEvent(e Event) string {
	if origin := cmp.Or(s.origins[e.Object], s.provenance[e.Object].Origin); origin != "" {
		return origin
	}
	return e.About().String()
}

func (s *Snapshot) indexEvents() map[finding.Ref][]Event {
	byObject := map[finding.Ref][]Event{}
	for _, e := range s.events.All() {
		about := finding.Ref{Kind: e.InvolvedObject.Kind, Namespace: e.InvolvedObject.Namespace, Name: e.InvolvedObject.Name}
		if r := ResourceFor("", about.Kind); r != nil && r.Namespaced && about.Namespace == "" {
			about.Namespace = e.Namespace
		}
		byObject[about] = append(byObject[about], Reconcile(e))
	}
	for _, events := range byObject {
		slices.SortStableFunc(events, chronological)
	}
	return byObject
}

// chronological breaks ties by the order of writing, because most event times are whole seconds.
func chronological(a, b Event) int {
	return cmp.Or(cmp.Compare(a.Last.Unix(), b.Last.Unix()), compareVersions(a.Object, b.Object))
}

// Reconcile makes one of the several ways in which events give their times and counts.
func Reconcile(e *corev1.Event) Event {
	event := Event{
		Reason: e.Reason, Message: e.Message, Warning: e.Type == corev1.EventTypeWarning, Count: max(e.Count, 1), Object: e,
		First: kube.FirstKnown(e.FirstTimestamp.Time, e.EventTime.Time, e.LastTimestamp.Time, e.CreationTimestamp.Time),
	}
	event.Last = kube.Newest(event.First, e.LastTimestamp.Time)
	if e.Series != nil {
		event.Count = max(event.Count, e.Series.Count)
		event.Last = kube.Newest(event.Last, e.Series.LastObservedTime.Time)
	}
	if _, name, found := strings.Cut(e.InvolvedObject.FieldPath, "{"); found {
		event.Container = strings.TrimSuffix(name, "}")
	}
	return event
}
