package paste

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// align finds the moment of the paste, and turns every date into an age as of it.
// It returns zero if the texts have ages only.
func (j *joining) align() (moment time.Time) {
	var newest time.Time
	j.eachObject(func(object kube.Object, _ *record) {
		newest = kube.Newest(newest, snapshot.LastChange(object, relative))
	})
	for _, r := range j.records {
		changed := snapshot.LastChange(r.object, relative)
		r.deletionAged = relative(kube.TimeOf(r.object.GetDeletionTimestamp()))
		if pod, ok := r.object.(*corev1.Pod); ok {
			r.moment = r.moment.and(momentOf(pod, r.events))
			// A restart leaves events, so with none shown even the last lies that far back.
			if r.unknown&snapshot.OwnEvents == 0 && r.form == describeOutput && len(r.events) == 0 && kube.PodReady(pod) && !changed.IsZero() && !r.moment.known() {
				moment = kube.Newest(moment, changed.Add(eventsLast))
			}
		}
		r.adrift = !r.moment.known() && j.clock.IsZero() && !changed.IsZero() && !changed.Before(newest) && r.file != ""
		if r.moment.known() {
			r.moment = r.moment.and(window{from: changed})
		}
		moment = kube.Newest(moment, r.moment.from)
	}
	moment, j.newest = kube.Newest(moment, newest, j.clock), newest
	j.eachObject(func(object kube.Object, r *record) {
		// A piece that was copied earlier than the rest is taken as it stood then.
		own := moment
		if r != nil && r.moment.known() && r.form != fullObject {
			own = r.moment.nearest(moment)
		}
		eachTime(object, func(t *time.Time) {
			if relative(*t) {
				j.hasAges = true
			} else {
				*t = present.Add(t.Sub(own))
			}
		})
	})
	return moment
}

// momentOf matches the dates in a pod's status with the ages of the events that report the same.
func momentOf(pod *corev1.Pod, events []*event) (moment window) {
	if scheduled := latest(events, "Scheduled"); scheduled != nil {
		moment = anchor(kube.TimeOf(pod.Status.StartTime), scheduled.LastTimestamp.Time)
	} else if len(events) > 0 && pod.Status.StartTime != nil {
		first := slices.MinFunc(events, func(a, b *event) int {
			return cmp.Or(a.FirstTimestamp.Time, present).Compare(cmp.Or(b.FirstTimestamp.Time, present))
		})
		if first.stage() != unbound {
			// The first events may have expired, so this is only the least that the pod's age can be.
			moment = window{anchor(pod.Status.StartTime.Time, first.FirstTimestamp.Time).from, present}
		}
	}
	for _, c := range kube.Containers(pod) {
		for _, e := range events[max(0, len(events)-50):] {
			if running := c.Status.State.Running; running != nil && e.Reason == "Started" && e.container() == c.Name && max(e.Count, 1) == c.Status.RestartCount+1 {
				moment = moment.and(anchor(running.StartedAt.Time, e.LastTimestamp.Time))
			}
		}
	}
	return moment
}

// eachObject visits every object, and every event with the record that it belongs to, if any.
func (j *joining) eachObject(visit func(kube.Object, *record)) {
	for _, r := range j.records {
		visit(r.object, r)
		for _, e := range r.events {
			visit(e.Event, r)
		}
	}
	for _, e := range slices.Concat(j.loose, j.rejections) {
		visit(e.Event, nil)
	}
}

// undated stands in for the moment of a paste that has no date at all.
var undated = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func (j *joining) emit(moment time.Time) {
	// Dates alone do not tell how long after the last of them the text was copied.
	onlyDates := !j.hasAges && moment.Equal(j.newest) && !moment.IsZero() && j.clock.IsZero()
	if moment = cmp.Or(moment, j.Now); moment.IsZero() {
		moment = undated
		j.builder.Undated()
	}
	if !onlyDates {
		j.builder.TakenAt(moment)
	}
	j.eachObject(func(object kube.Object, _ *record) {
		eachTime(object, func(t *time.Time) {
			if relative(*t) {
				*t = moment.Add(t.Sub(present))
			}
		})
	})
	j.emitLogs()
	serial := 0
	emitEvent := func(e *event) {
		serial++
		e.InvolvedObject.Namespace = e.Namespace
		if r := snapshot.ResourceFor("", e.InvolvedObject.Kind); r != nil && !r.Namespaced {
			e.InvolvedObject.Namespace = ""
		}
		if name := e.container(); name != "" && e.InvolvedObject.FieldPath == "" {
			e.InvolvedObject.FieldPath = "spec.containers{" + name + "}"
		}
		e.Name, e.Namespace, e.ResourceVersion = fmt.Sprintf("%09d", serial), cmp.Or(e.Namespace, j.fallback), cmp.Or(e.ResourceVersion, strconv.Itoa(serial))
		j.builder.Add(e.Event, e.provenance())
	}
	for _, r := range j.records {
		for _, e := range r.events {
			// The record has the event by its name, and an age is too rough to tell it from an earlier object's.
			e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Namespace = kindOf(r.object), r.object.GetName(), r.object.GetNamespace()
			if r.form != fullObject || e.InvolvedObject.UID == "" && e.file != "" {
				r.object.SetUID(cmp.Or(r.object.GetUID(), types.UID(snapshot.RefOf(r.object).String())))
				e.InvolvedObject.UID = r.object.GetUID()
			}
			emitEvent(e)
		}
		j.builder.Conceal(r.environment)
		if !r.gone && (r.form != nameOnly || keptWhenMentioned(r)) {
			j.builder.Add(r.object, r.provenance())
		}
	}
	for _, e := range j.loose {
		emitEvent(e)
	}
	for _, e := range j.rejections {
		j.emitRejection(e)
		emitEvent(e)
	}
	j.emitCoverage()
}

func (r *record) provenance() snapshot.Provenance {
	known := snapshot.Provenance{Origin: r.String(), Unknown: r.unknown}
	if r.nodePods != nil {
		known.Users = &snapshot.Users{}
	}
	if r.form != fullObject || r.object.GetResourceVersion() == "" && known.Origin != "" {
		known.Inferred = snapshot.Everything &^ r.unknown
	}
	return known
}

// keptWhenMentioned is false for a node that is only a name, which would pass for one of the cluster's.
func keptWhenMentioned(r *record) bool {
	node, isNode := r.object.(*corev1.Node)
	return !isNode || len(node.Status.Conditions) > 0
}

func (j *joining) emitRejection(e *event) {
	about := e.InvolvedObject
	object := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: about.Kind}, ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: about.Name}}
	template := &corev1.PodTemplateSpec{}
	if manifest := j.find(about.Kind, e.Namespace, about.Name); manifest != nil {
		if pod, ok := manifest.object.(*corev1.Pod); ok {
			template.Spec = pod.Spec
		} else if w, ok := kube.WorkloadOf(manifest.object); ok {
			template = w.Template
		}
	}
	j.builder.Reject(object, template, snapshot.Provenance{Origin: e.place.String(), Unknown: snapshot.Everything})
}

func (j *joining) emitCoverage() {
	for _, l := range j.listings {
		resource := snapshot.ResourceFor("", strings.Replace(l.kind, "Endpoints", "EndpointSlice", 1))
		switch {
		case resource == nil:
		// People cut the rows of nodes that they think beside the point, and say nothing of it.
		case resource.Kind == snapshot.Nodes && len(j.of("Node")) > 0:
			j.builder.Cover(resource.Kind, "", min(l.coverage, snapshot.Listed))
		case !resource.Namespaced || l.all:
			j.builder.Cover(resource.Kind, "", l.coverage)
		case l.namespace != "":
			j.builder.Cover(resource.Kind, l.namespace, l.coverage)
		}
	}
	for _, a := range j.notFound {
		if resource := snapshot.ResourceFor("", a.kind); resource != nil && resource.Namespaced {
			j.builder.Lack(resource.Kind, cmp.Or(a.namespace, j.fallback), a.name)
		} else if resource != nil {
			j.builder.Lack(resource.Kind, "", a.name)
		}
	}
}

func (e *event) provenance() snapshot.Provenance {
	if e.file == "" {
		return snapshot.Provenance{}
	}
	return snapshot.Provenance{Origin: e.place.String(), Inferred: snapshot.Metadata | snapshot.Times}
}
