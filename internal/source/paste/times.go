package paste

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/infer"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// undated stands in for the moment of a paste that has no date at all.
var undated = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// alignTimes finds the moment at which the texts were copied, and puts their ages and dates on one clock.
func (j *joiner) alignTimes() {
	newest := j.dumps.Taken
	j.eachChangeable(func(object kube.Object, _ *record) {
		newest = kube.Newest(newest, snapshot.LastChange(object, relative))
	})
	// anchored is the earliest that the moment can be by anything other than the dates themselves.
	anchored := j.clock
	for _, r := range j.records {
		anchored = kube.Newest(anchored, r.findWhenCopied())
		if !r.dumped {
			r.noteWhetherAgeIsKnown(j.clock.IsZero(), newest)
		}
	}

	moment := kube.FirstKnown(kube.Newest(anchored, newest), j.Now)
	if moment.IsZero() {
		moment = undated
		j.builder.Undated()
	}
	// Dates alone do not tell how long after the last of them the text was copied.
	if !anchored.IsZero() || newest.IsZero() || j.agesTellTheWaits() {
		j.builder.TakenAt(moment)
	}
	j.eachChangeable(func(object kube.Object, r *record) {
		// A piece that was copied earlier than the rest is taken as it stood then.
		var lag time.Duration
		if r != nil && r.copiedAt.known() && r.form != fullObject {
			lag = moment.Sub(r.copiedAt.nearest(moment))
		}
		eachTime(object, func(t *time.Time) {
			if relative(*t) {
				*t = moment.Add(t.Sub(present))
			} else {
				*t = t.Add(lag)
			}
		})
	})
}

// eachChangeable visits each object and event that is not a dump's own, with the record that it belongs to, if any.
func (j *joiner) eachChangeable(visit func(kube.Object, *record)) {
	for _, r := range j.records {
		if !r.dumped {
			visit(r.object, r)
		}
		for _, e := range r.events {
			visit(e.Event, r)
		}
	}
	for _, e := range slices.Concat(j.loose, j.rejections) {
		visit(e.Event, nil)
	}
}

// findWhenCopied narrows r.copiedAt, and returns the earliest moment at which the object can have been copied, or zero.
func (r *record) findWhenCopied() time.Time {
	pod, isPod := r.object.(*corev1.Pod)
	if isPod && len(r.events) > 0 {
		r.copiedAt = r.copiedAt.and(windowFromEvents(pod, r.events))
	}
	if r.copiedAt.known() {
		r.copiedAt = r.copiedAt.and(window{from: snapshot.LastChange(r.object, relative)})
		return r.copiedAt.from
	}
	hasNoEvents := r.listsEvents() && len(r.events) == 0
	if !isPod || !hasNoEvents || !kube.PodReady(pod) {
		return time.Time{}
	}
	// A restart leaves events, so even the last change lies so far back that those have expired.
	if changed := snapshot.LastChange(pod, relative); !changed.IsZero() {
		return changed.Add(infer.EventTTL)
	}
	return time.Time{}
}

// noteWhetherAgeIsKnown decides if the text shows how long ago the object's times were.
func (r *record) noteWhetherAgeIsKnown(lacksClock bool, newest time.Time) {
	changed := snapshot.LastChange(r.object, relative)
	// The newest date stands in for the present, and so tells nothing of its own age.
	setsThePresent := lacksClock && !r.copiedAt.known() && !changed.IsZero() && !changed.Before(newest)
	isAdrift := setsThePresent && !r.isComplete()

	var known bool
	switch pod, isPod := r.object.(*corev1.Pod); {
	case snapshot.AddOnOf(r.object) != nil:
		known = !isAdrift || len(r.events) > 0
	case !isPod:
		return
	case pod.DeletionTimestamp != nil && isAdrift:
		known = relative(pod.DeletionTimestamp.Time)
	case !pod.DeletionTimestamp.IsZero():
		known = true
	case r.form == describeOutput && len(r.events) > 0 && !slices.ContainsFunc(r.events, (*event).isDatedRow):
		// Nothing ties the description to the age in a row, which may have been copied long before.
	case !pod.CreationTimestamp.IsZero():
		known = true
	default:
		known = r.copiedAt.known() && !kube.PodCreatedAt(pod).IsZero()
	}
	r.unknown |= snapshot.Age
	if known {
		r.unknown &^= snapshot.Age
	}
}

// agesTellTheWaits is true if the texts have ages, and nothing that may be waiting is known by its dates alone.
func (j *joiner) agesTellTheWaits() bool {
	found := slices.ContainsFunc(slices.Concat(j.loose, j.rejections), (*event).hasAge)
	for _, r := range j.records {
		isAged := !r.dumped && hasAge(r.object)
		if isAged || slices.ContainsFunc(r.events, (*event).hasAge) {
			found = true
		} else if mayBeWaiting(r.object) && !snapshot.LastChange(r.object, relative).IsZero() {
			return false
		}
	}
	return found
}

func mayBeWaiting(object kube.Object) bool {
	return object.GetDeletionTimestamp() != nil || isUnhealthy(object)
}

func (e *event) hasAge() bool {
	return relative(e.LastTimestamp.Time) || relative(e.FirstTimestamp.Time)
}

func (e *event) isDatedRow() bool { return !e.messageOnly && !e.LastTimestamp.IsZero() }

func hasAge(object kube.Object) (found bool) {
	eachTime(object, func(t *time.Time) { found = found || relative(*t) })
	return found
}

// windowFromEvents matches the dates in a pod's status with the ages of the events that report the same.
func windowFromEvents(pod *corev1.Pod, events []*event) window {
	w := windowFromStart(pod, events)
	recent := events[max(0, len(events)-manyEvents):]
	for _, c := range kube.Containers(pod) {
		for _, e := range recent {
			isLastStart := e.Reason == "Started" && max(e.Count, 1) == c.Status.RestartCount+1
			if isLastStart && c.Running() && e.container() == c.Name {
				w = w.and(anchor(c.RunningSince(), e.LastTimestamp.Time))
			}
		}
	}
	return w
}

func windowFromStart(pod *corev1.Pod, events []*event) window {
	started := kube.TimeOf(pod.Status.StartTime)
	if scheduled := latest(events, "Scheduled"); scheduled != nil {
		return anchor(started, scheduled.LastTimestamp.Time)
	}
	first := slices.MinFunc(events, func(a, b *event) int {
		return cmp.Or(a.FirstTimestamp.Time, present).Compare(cmp.Or(b.FirstTimestamp.Time, present))
	})
	if started.IsZero() || podstate.OfEvent(first.Reason, first.Message) == podstate.Unbound {
		return window{}
	}
	// The first events may have expired, so this is only the least that the pod's age can be.
	return window{anchor(started, first.FirstTimestamp.Time).from, present}
}

// windowFromTwoViews matches the dates of one view of an object with the ages of another.
func windowFromTwoViews(a, b kube.Object) window {
	x, isPod := a.(*corev1.Pod)
	if !isPod {
		return anchor(a.GetCreationTimestamp().Time, b.GetCreationTimestamp().Time)
	}
	y := b.(*corev1.Pod)
	w := anchor(kube.PodCreatedAt(x), kube.PodCreatedAt(y))
	if restartsOf(x) == restartsOf(y) {
		w = w.and(anchor(lastRestart(x), lastRestart(y)))
	}
	return w
}

func restartsOf(pod *corev1.Pod) (restarts int64) {
	for _, c := range kube.Containers(pod) {
		restarts += int64(c.Status.RestartCount)
	}
	return restarts
}

// lastRestart is when the last of a pod's containers to be restarted had ended, or zero.
func lastRestart(pod *corev1.Pod) (at time.Time) {
	for _, c := range kube.Containers(pod) {
		if exit := c.Status.LastTerminationState.Terminated; exit != nil {
			at = kube.Newest(at, exit.FinishedAt.Time)
		}
	}
	// A row that does not say when dates the restart to the pod's creation.
	if at.Equal(pod.CreationTimestamp.Time) {
		return time.Time{}
	}
	return at
}

var timeType = reflect.TypeFor[time.Time]()

// eachTime visits every time in an object that is set.
func eachTime(object kube.Object, visit func(*time.Time)) {
	walkTimes(reflect.ValueOf(object), visit)
}

func walkTimes(v reflect.Value, visit func(*time.Time)) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			walkTimes(v.Elem(), visit)
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			walkTimes(v.Index(i), visit)
		}
	case reflect.Struct:
		if v.Type() == timeType {
			if t := v.Addr().Interface().(*time.Time); !t.IsZero() {
				visit(t)
			}
			return
		}
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				walkTimes(field, visit)
			}
		}
	}
}

// window is the span in which a text was copied. An age is rounded down, so it tells that only roughly.
type window struct{ from, until time.Time }

func (w window) known() bool { return !w.from.IsZero() }

// and narrows the window by another. Where the two disagree, the later holds.
func (w window) and(other window) window {
	w.from = kube.Newest(w.from, other.from)
	w.until = kube.Newest(w.from, kube.Oldest(w.until, other.until))
	return w
}

// nearest returns the time within the window that is closest to t.
func (w window) nearest(t time.Time) time.Time {
	return kube.Newest(w.from, kube.Oldest(t, w.until))
}

// anchor places a paste by one instant that it gives both as a date and as an age, in either order.
func anchor(dated, aged time.Time) window {
	if relative(dated) {
		dated, aged = aged, dated
	}
	if dated.IsZero() || relative(dated) || !relative(aged) {
		return window{}
	}
	age := present.Sub(aged)
	return window{dated.Add(age), dated.Add(age + rounding(age))}
}

// rounding is the step in which kubectl prints an age of that size.
func rounding(age time.Duration) time.Duration {
	switch {
	case age < 10*time.Minute:
		return time.Second
	case age < 8*time.Hour:
		return time.Minute
	case age < 8*day:
		return time.Hour
	}
	return day
}
