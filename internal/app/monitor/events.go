package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/watch"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

const (
	// maxStoredEvents is how many events of one finding are stored, and maxEventMoments how many go into its timeline.
	maxStoredEvents = 2000
	maxEventMoments = 12
	// maxStoredMessage is in characters.
	maxStoredMessage = 4096
)

// eventKeeper picks from one view the events that should outlive the hour for which Kubernetes keeps them.
type eventKeeper struct {
	// snapshot is nil if the report came without its evidence.
	snapshot *snapshot.Snapshot
	store    *history.Store
	// stores is false if the evidence never changes, so that its events cannot expire.
	stores bool
	// needed are the events about the objects of open findings.
	needed map[finding.Ref]bool
}

// newEventKeeper stores each step of an eviction, with the events that show where and when its pod ran.
func newEventKeeper(view watch.View, store *history.Store, stores bool) *eventKeeper {
	k := &eventKeeper{snapshot: view.Snapshot, store: store, stores: stores, needed: map[finding.Ref]bool{}}
	for _, disruption := range view.Disruptions {
		k.keep(disruption)
		about := disruption.InvolvedObject
		if about.Kind != "Pod" {
			continue
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: about.Namespace, Name: about.Name, UID: about.UID}}
		for _, e := range k.snapshot.EventsOf(pod) {
			if e.Reason == "Scheduled" || e.Reason == "Killing" {
				k.keep(e.Object)
			}
		}
	}
	return k
}

func (k *eventKeeper) isNeeded(e *corev1.Event) bool { return k.needed[snapshot.RefOf(e)] }

// keep stores a masked copy of the event.
func (k *eventKeeper) keep(e *corev1.Event) {
	if !k.stores || k.store.Remembers(e) {
		return
	}
	masked := e.DeepCopy()
	masked.Message = phrase.Clip(k.snapshot.EventText(snapshot.Reconcile(e)), maxStoredMessage)
	masked.Annotations = nil
	masked.Labels = nil
	k.store.Remember(masked)
}

// keepEventsOf stores the events about a finding's objects, and returns the moments for its timeline.
// It stores Normal events too, because they show which warnings are outdated.
func (k *eventKeeper) keepEventsOf(f finding.Finding) []history.Moment {
	moments := loopMoments(f.Loop)
	if k.snapshot == nil {
		return moments
	}
	visited := map[finding.Ref]bool{}
	// Replicas all have the same events, so each reason is shown only for the first object that has it.
	shownFor := map[string]finding.Ref{}
	stored := 0
	for _, ref := range watch.Concerned(f) {
		object := k.snapshot.Find(ref)
		if object == nil || visited[ref] || stored >= maxStoredEvents {
			continue
		}
		visited[ref] = true
		for _, e := range slices.Backward(k.snapshot.EventsOf(object)) {
			if mayQuoteSecret(object, e) {
				continue
			}
			k.needed[snapshot.RefOf(e.Object)] = true
			k.keep(e.Object)
			stored++

			first, shown := shownFor[e.Reason]
			if (shown && first != ref) || len(moments) >= maxEventMoments {
				continue
			}
			if moment, ok := k.toMoment(f, ref, e); ok {
				shownFor[e.Reason] = ref
				moments = append(moments, moment)
			}
		}
	}
	slices.Reverse(moments)
	return moments
}

func loopMoments(loop *finding.Loop) (moments []history.Moment) {
	if loop == nil {
		return nil
	}
	for _, moment := range loop.Timeline {
		if !moment.At.IsZero() {
			moments = append(moments, history.Moment{Time: moment.At.UTC(), Kind: history.Disruption, Text: moment.Text})
		}
	}
	return moments
}

// toMoment is false for an event that does not belong in the finding's timeline.
func (k *eventKeeper) toMoment(f finding.Finding, about finding.Ref, e snapshot.Event) (history.Moment, bool) {
	if e.First.IsZero() {
		return history.Moment{}, false
	}
	kind, belongs := history.Event, e.Warning
	if _, isDisruption := message.Disruption(e.Reason, e.Message); isDisruption {
		// A loop has its disruptions in its own timeline.
		kind, belongs = history.Disruption, f.Loop == nil
	}
	if !belongs {
		return history.Moment{}, false
	}
	text := fmt.Sprintf("%s: %s: %s", about, e.Reason, phrase.Clip(k.snapshot.EventText(e), 700))
	return history.Moment{Time: e.First.UTC().Truncate(time.Second), Kind: kind, Text: phrase.OneLine(redact.Printable(text))}, true
}

// mayQuoteSecret is true for a failure to start a program whose name has variables in it. The runtime quotes it with their values.
func mayQuoteSecret(object kube.Object, e snapshot.Event) bool {
	pod, isPod := object.(*corev1.Pod)
	failedToStart := e.Warning && e.Reason == "Failed" && !message.AboutPull(e.Message)
	if !isPod || !failedToStart {
		return false
	}
	return kube.AnyContainer(pod, func(c kube.Container) bool {
		argv := slices.Concat(c.Command, c.Args)
		concerned := e.Container == c.Name || e.Container == ""
		return concerned && len(argv) > 0 && strings.Contains(argv[0], "$(")
	})
}
