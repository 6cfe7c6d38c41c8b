package paste

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// emit gives the builder what the texts have added or changed.
func (j *joiner) emit() {
	j.emitLogs()
	provenance := map[*record]snapshot.Provenance{}
	var events []*event
	for _, r := range j.records {
		// This comes first, since binding may give the object a UID that the text does not show.
		if !r.dumped && !r.onlyInEvents {
			provenance[r] = r.provenance()
		}
		events = append(events, j.bindEvents(r)...)
	}
	for _, e := range j.loose {
		if e.dumped == nil {
			events = append(events, e)
		}
	}
	events = append(events, j.rejections...)

	j.removeReplaced(events)
	for _, r := range j.records {
		j.builder.Conceal(r.environment)
		if !r.dumped && !r.onlyInEvents {
			j.builder.Add(r.object, provenance[r])
		}
	}
	for _, e := range j.rejections {
		j.emitRejected(e)
	}
	for i, e := range events {
		j.emitEvent(e, i+1)
	}
	j.emitCoverage()
}

// bindEvents makes a record's events refer to its object, and returns those that the builder does not have yet.
func (j *joiner) bindEvents(r *record) []*event {
	isFromText := func(e *event) bool { return e.dumped == nil }
	if (r.dumped || r.onlyInEvents) && !slices.ContainsFunc(r.events, isFromText) {
		return nil
	}
	if _, isPod := r.object.(*corev1.Pod); isPod {
		r.events = countRepeats(r.events)
	}
	for _, e := range r.events {
		about := &e.InvolvedObject
		about.Kind, about.Name = kindOf(r.object), r.object.GetName()
		e.Namespace = r.object.GetNamespace()
		if r.form == fullObject && (about.UID != "" || !isFromText(e)) {
			continue
		}
		// Without a UID the event would be matched by its time, and an age is too rough for that.
		if r.object.GetUID() == "" {
			j.makeChangeable(&r.parsedObject)
			r.object.SetUID(types.UID(snapshot.RefOf(r.object).String()))
		}
		about.UID = r.object.GetUID()
	}
	return r.events
}

func (j *joiner) removeReplaced(emitted []*event) {
	for _, e := range emitted {
		if e.dumped != nil {
			j.replaced[e.dumped] = true
		}
	}
	kinds := map[snapshot.Kind]bool{}
	for object := range j.replaced {
		kinds[snapshot.ResourceOf(object).Kind] = true
	}
	for kind := range kinds {
		j.builder.Retain(kind, func(object kube.Object) bool { return !j.replaced[object] })
	}
}

// emitEvent numbers the events, since their order breaks ties between equal times.
func (j *joiner) emitEvent(e *event, serial int) {
	known := e.provenance()
	about := &e.InvolvedObject
	about.Namespace = e.Namespace
	if resource := snapshot.ResourceFor("", about.Kind); resource != nil && !resource.Namespaced {
		about.Namespace = ""
	}
	if name := e.container(); name != "" && about.FieldPath == "" {
		about.FieldPath = "spec.containers{" + name + "}"
	}
	e.Name = fmt.Sprintf("%09d", serial)
	e.Namespace = cmp.Or(e.Namespace, j.defaultNamespace)
	e.ResourceVersion = cmp.Or(e.ResourceVersion, strconv.Itoa(serial))
	j.builder.Add(e.Event, known)
}

// emitRejected adds the object that a rejection is about, with its pod template if the texts have its manifest.
func (j *joiner) emitRejected(e *event) {
	about := e.InvolvedObject
	object := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{Kind: about.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: about.Name},
	}
	template := &corev1.PodTemplateSpec{}
	if manifest := j.find(about.Kind, e.Namespace, about.Name); manifest != nil {
		if pod, ok := manifest.object.(*corev1.Pod); ok {
			template.Spec = pod.Spec
		} else if w, ok := kube.WorkloadOf(manifest.object); ok {
			template = w.Template
		}
	}
	j.builder.Reject(object, template.DeepCopy(), snapshot.Provenance{Origin: e.place.String(), Unknown: snapshot.Everything})
}

func (j *joiner) emitCoverage() {
	for _, l := range j.listings {
		resource := snapshot.ResourceFor("", strings.Replace(l.kind, "Endpoints", "EndpointSlice", 1))
		switch {
		case resource == nil:
		case resource.Kind == snapshot.Nodes && len(j.byKind["Node"]) > 0:
			// People cut the rows of nodes that they think beside the point, and say nothing of it.
			j.builder.Cover(resource.Kind, "", min(l.coverage, snapshot.Listed))
		case !resource.Namespaced || l.all:
			j.builder.Cover(resource.Kind, "", l.coverage)
		case l.namespace != "":
			j.builder.Cover(resource.Kind, l.namespace, l.coverage)
		}
	}
	for _, missing := range j.notFound {
		switch resource := snapshot.ResourceFor("", missing.kind); {
		case resource == nil:
		case resource.Namespaced:
			j.builder.Lack(resource.Kind, cmp.Or(missing.namespace, j.defaultNamespace), missing.name)
		default:
			j.builder.Lack(resource.Kind, "", missing.name)
		}
	}
}
