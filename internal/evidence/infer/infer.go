// Package infer works out what the evidence implies and does not show: a pod's state from its events, its owner from its name.
// It does the same for every source, marks what it fills in as inferred, and never changes an object that is observed in full.
package infer

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// Limits are the thresholds of a question that inferences depend on.
type Limits struct {
	// Now is the time to diagnose as of.
	Now time.Time
	// Event is how long an event is current.
	Event time.Duration
	// Restart is how long a restart counts against a container.
	Restart time.Duration
	// NewNode is how long a new node may take to become ready.
	NewNode time.Duration
}

// steps are the inferences. Each may use what those above it have found.
var steps = []func(*inference){
	(*inference).exitsFromRestarts,
	(*inference).sidecarsFromStates,
	(*inference).ownersFromNames,
	(*inference).countsFromPods,
	(*inference).jobOutcomesFromEvents,
	(*inference).dropPassedRejections,
	(*inference).dropPodsThatAreGone,
	(*inference).podSpecsFromTemplates,
	(*inference).podStatesFromEvents,
	(*inference).completionFromLastRestart,
	(*inference).initContainersFromLogs,
	(*inference).podTimesFromEvents,
	(*inference).deletionTimesFromReplacements,
	(*inference).dropPodsWithoutState,
	(*inference).pvcPhasesFromEvents,
	(*inference).podVolumesFromPVCs,
	(*inference).nodeReadinessFromEvents,
	(*inference).taintsFromConditions,
	(*inference).podsFromNodes,
	(*inference).containersOfLogs,
}

// Apply returns the snapshot with all that follows from it. If nothing does, or ctx ends, that is the snapshot itself.
func Apply(ctx context.Context, s *snapshot.Snapshot, limits Limits) *snapshot.Snapshot {
	if s.HasInferences() {
		return s
	}
	in := &inference{Limits: limits, evidence: s, byRef: map[finding.Ref]*entry{}, byKind: map[string][]*entry{}}
	in.copyPartialObjects()
	in.objectsFromEvents()
	for _, step := range steps {
		if ctx.Err() != nil {
			return s
		}
		step(in)
	}
	return in.result()
}

// inference is one run of the steps. It works on copies of the partial objects, so a complete dump costs it nearly nothing.
type inference struct {
	Limits
	evidence *snapshot.Snapshot

	entries []*entry
	byRef   map[finding.Ref]*entry
	byKind  map[string][]*entry

	passedEvents []kube.Object
	logs         []snapshot.Log
}

// entry is an object with what is known of it.
type entry struct {
	snapshot.Provenance
	object kube.Object
	// events are set only for a partial object.
	events snapshot.EventList
	// partial is false of an object that is observed in full, and so must not be changed.
	partial bool
	// onlyInEvents is true if nothing but events shows that the object ever existed.
	onlyInEvents bool
	gone         bool
}

// markInferred notes that those fields have been filled in.
func (e *entry) markInferred(fields snapshot.Field) {
	e.Unknown &^= fields
	e.Inferred |= fields
}

// isSummary is true if the state is known only as `kubectl get` sums it up.
func (e *entry) isSummary() bool {
	return e.Observed(snapshot.Phase) && !e.Shows(snapshot.StatusDetails)
}

func (in *inference) copyPartialObjects() {
	var objects []kube.Object
	for object := range in.evidence.Partial() {
		if hasInferences(object) {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, snapshot.Order)
	for _, object := range objects {
		in.add(snapshot.Copy(object), in.evidence.Provenance(object))
	}
}

// hasInferences is true of the kinds that some step completes.
func hasInferences(object kube.Object) bool {
	switch object.(type) {
	case *corev1.Pod, *corev1.Node, *corev1.PersistentVolumeClaim, *addon.Workload:
		return true
	}
	_, isWorkload := kube.WorkloadOf(object)
	return isWorkload
}

func (in *inference) add(object kube.Object, known snapshot.Provenance) *entry {
	e := &entry{Provenance: known, object: object, events: in.evidence.EventsOf(object), partial: true}
	ref := snapshot.RefOf(object)
	in.entries = append(in.entries, e)
	in.byRef[ref] = e
	in.byKind[ref.Kind] = append(in.byKind[ref.Kind], e)
	return e
}

// addNamed adds an object of which only the name is known.
func (in *inference) addNamed(object kube.Object, origin string) *entry {
	e := in.add(object, snapshot.Provenance{Origin: origin, Unknown: snapshot.Everything})
	e.markInferred(snapshot.Existence)
	return e
}

// find returns a partial or an observed object, or nil.
func (in *inference) find(kind, namespace, name string) *entry {
	ref := finding.Ref{Kind: kind, Namespace: namespace, Name: name}
	if e, isPartial := in.byRef[ref]; isPartial {
		return e
	}
	if object := in.evidence.Find(ref); object != nil {
		return &entry{Provenance: in.evidence.Provenance(object), object: object}
	}
	return nil
}

// partials yields the partial objects of a built-in type that are not gone.
func partials[T kube.Object](in *inference) iter.Seq2[*entry, T] {
	var none T
	entries := in.byKind[snapshot.ResourceOf(none).Name]
	return func(yield func(*entry, T) bool) {
		for _, e := range entries {
			object, ok := e.object.(T)
			if ok && !e.gone && !yield(e, object) {
				return
			}
		}
	}
}

func (in *inference) pods() iter.Seq2[*entry, *corev1.Pod] { return partials[*corev1.Pod](in) }

// observed returns those of the snapshot's objects that have no partial copy.
func observed[T kube.Object](in *inference, objects []T) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(object T) bool { return in.byRef[snapshot.RefOf(object)] != nil })
}

// podNamespaces returns the namespaces that have a partial pod.
func (in *inference) podNamespaces() []string {
	namespaces := map[string]bool{}
	for _, pod := range in.pods() {
		namespaces[pod.Namespace] = true
	}
	return slices.Sorted(maps.Keys(namespaces))
}

// podsAndNeighbours returns the partial pods, and the observed ones in their namespaces.
func (in *inference) podsAndNeighbours() (pods []*corev1.Pod) {
	for _, namespace := range in.podNamespaces() {
		pods = append(pods, observed(in, in.evidence.Pods.In(namespace))...)
	}
	for _, pod := range in.pods() {
		pods = append(pods, pod)
	}
	return pods
}

// within is true if the time lies no further back than span. An unknown time does not.
func (in *inference) within(span time.Duration, t time.Time) bool {
	return !t.IsZero() && in.Now.Sub(t) <= span
}

// isCurrent is true of an event that is recent, or undated.
func (in *inference) isCurrent(e snapshot.Event) bool {
	return e.Last.IsZero() || in.within(in.Event, e.Last)
}

func (in *inference) result() *snapshot.Snapshot {
	found := snapshot.Inferences{Objects: map[kube.Object]snapshot.Provenance{}, Gone: in.passedEvents, Logs: in.logs}
	for _, e := range in.entries {
		switch {
		case !e.gone:
			found.Objects[e.object] = e.Provenance
		case !e.onlyInEvents:
			found.Gone = append(found.Gone, e.object)
		}
	}
	if len(found.Objects)+len(found.Gone)+len(found.Logs) == 0 {
		return in.evidence
	}
	return in.evidence.WithInferences(found)
}
