package monitor

import (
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

// recollection picks from one view the events that are to outlive their hour.
type recollection struct {
	*snapshot.Snapshot
	store *history.Store
	// needed are the events about the objects of open findings.
	needed map[finding.Ref]bool
}

// recollect remembers each step of an eviction with all the events of its pod, which tell where and when that lived.
func recollect(view watch.View, store *history.Store) *recollection {
	r := &recollection{view.Snapshot, store, map[finding.Ref]bool{}}
	for _, e := range view.Disruptions {
		about := e.InvolvedObject
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: about.Namespace, Name: about.Name, UID: about.UID}}
		if r.remember(e); about.Kind != "Pod" {
			continue
		}
		for _, other := range r.EventsOf(pod) {
			if other.Reason == "Scheduled" || other.Reason == "Killing" {
				r.remember(other.Object)
			}
		}
	}
	return r
}

func (r *recollection) needs(e *corev1.Event) bool { return r.needed[snapshot.RefOf(e)] }

const (
	// maxRemembered is how many events of one finding are remembered, and maxTold how many of them its timeline is given.
	maxRemembered, maxTold = 2000, 12
	longestMessage         = 4096
)

// behind remembers the events about a finding's objects, and returns the moments for its timeline.
// Events that are no warnings count too, because they show which warnings have been overtaken.
func (r *recollection) behind(f finding.Finding) (moments []history.Moment) {
	if f.Loop != nil {
		for _, moment := range f.Loop.Timeline {
			if !moment.At.IsZero() {
				moments = append(moments, history.Moment{Time: moment.At.UTC(), Kind: history.Disruption, Text: moment.Text})
			}
		}
	}
	if r.Snapshot == nil {
		return moments
	}
	seen, said, remembered := map[finding.Ref]bool{}, map[string]bool{}, 0
	for _, ref := range watch.Concerned(f) {
		object := r.Find(ref)
		if object == nil || seen[ref] || remembered >= maxRemembered {
			continue
		}
		seen[ref] = true
		for _, e := range slices.Backward(r.EventsOf(object)) {
			if mayQuoteSecret(object, e) {
				continue
			}
			r.needed[snapshot.RefOf(e.Object)] = true
			r.remember(e.Object)
			remembered++
			// Replicas all say the same, so each reason is told of the first that has it.
			if first, found := said[e.Reason], said[ref.String()+e.Reason]; (first && !found) || len(moments) >= maxTold || e.First.IsZero() {
				continue
			}
			if moment, worthIt := r.moment(ref, e, f.Loop == nil); worthIt {
				said[e.Reason], said[ref.String()+e.Reason] = true, true
				moments = append(moments, moment)
			}
		}
	}
	slices.Reverse(moments)
	return moments
}

func (r *recollection) moment(ref finding.Ref, e snapshot.Event, disruptions bool) (history.Moment, bool) {
	kind := history.Event
	if _, disrupts := message.Disruption(e.Reason, e.Message); disrupts && disruptions {
		kind = history.Disruption
	} else if !e.Warning || disrupts {
		return history.Moment{}, false
	}
	text := phrase.OneLine(redact.Printable(ref.String() + ": " + e.Reason + ": " + phrase.Clip(r.EventText(e), 700)))
	return history.Moment{Time: e.First.UTC().Truncate(time.Second), Kind: kind, Text: text}, true
}

// mayQuoteSecret is true of a failure to start a program whose name has variables in it, since the runtime quotes that with their values.
func mayQuoteSecret(object kube.Object, e snapshot.Event) bool {
	pod, isPod := object.(*corev1.Pod)
	return isPod && e.Warning && !message.AboutPull(e.Message) && slices.ContainsFunc(kube.Containers(pod), func(c kube.Container) bool {
		return (e.Container == c.Name || e.Container == "") && e.Reason == "Failed" && strings.Contains(append(slices.Concat(c.Command, c.Args), "")[0], "$(")
	})
}

func (r *recollection) remember(e *corev1.Event) {
	if r.Live && !r.store.Remembers(e) {
		kept := e.DeepCopy()
		kept.Message, kept.Annotations, kept.Labels = phrase.Clip(r.EventText(snapshot.Reconcile(e)), longestMessage), nil, nil
		r.store.Remember(kept)
	}
}
