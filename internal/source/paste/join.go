package paste

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// joiner makes one record of all the pieces that show the same object.
type joiner struct {
	*Reader
	Options
	builder *snapshot.Builder
	// dumps is what the builder had before.
	dumps *snapshot.Snapshot
	// replaced are the objects and events of the dumps that give way to changed copies.
	replaced map[kube.Object]bool

	records []*record
	byName  map[identity]*record
	byKind  map[string][]*record
	// loose are the events that belong to no record.
	loose []*event
	// nameless are the runs of events that are about one object and do not name it.
	nameless []*parsedObject
	// defaultNamespace is the namespace of what has none.
	defaultNamespace string
}

func newJoiner(r *Reader, builder *snapshot.Builder, options Options) *joiner {
	return &joiner{
		Reader: r, Options: options, builder: builder,
		replaced: map[kube.Object]bool{}, byName: map[identity]*record{}, byKind: map[string][]*record{},
	}
}

type identity struct{ kind, namespace, name string }

func kindOf(object kube.Object) string { return snapshot.RefOf(object).Kind }

func identityOf(object kube.Object) identity {
	return identity{kindOf(object), object.GetNamespace(), object.GetName()}
}

// record is all that the texts show of one object.
type record struct {
	parsedObject
	// stateForm is the form of the piece that its state comes from.
	stateForm form
	// copiedAt is when it was copied, if a date and an age of its own tell.
	copiedAt window
	// eventsListed is true if a description shows all its events.
	eventsListed bool
	// onlyInEvents is true if the object may be long gone, since events outlive it. Only its events are passed on.
	onlyInEvents bool
}

func (p *parsedObject) shows(fields snapshot.Field) bool { return p.unknown&fields == 0 }

func (p *parsedObject) listsEvents() bool {
	return p.form == describeOutput && p.shows(snapshot.OwnEvents)
}

// isComplete is true of an object in JSON or YAML that has not been cut.
func (p *parsedObject) isComplete() bool { return p.form == fullObject && p.shows(snapshot.Spec) }

func (j *joiner) find(kind, namespace, name string) *record {
	if r := snapshot.ResourceFor("", kind); r != nil && !r.Namespaced {
		namespace = ""
	}
	return j.byName[identity{kind, namespace, name}]
}

func (j *joiner) add(p *parsedObject) *record {
	r := &record{parsedObject: *p, stateForm: p.form, eventsListed: p.listsEvents()}
	id := identityOf(p.object)
	j.records = append(j.records, r)
	j.byName[id] = r
	j.byKind[id.kind] = append(j.byKind[id.kind], r)
	return r
}

// subjectOfEvent returns the record of an object that an event names, making one if need be. It is nil for a kind that no rule reads.
func (j *joiner) subjectOfEvent(e *event, kind, name string) *record {
	resource := snapshot.ResourceFor("", kind)
	if r := j.find(kind, e.Namespace, name); r != nil || resource == nil {
		return r
	}
	object := resource.New()
	object.SetName(name)
	if resource.Namespaced {
		object.SetNamespace(e.Namespace)
	}
	r := j.add(&parsedObject{object: object, form: nameOnly, unknown: snapshot.Everything, place: e.place})
	// An event with no column for its object is from the description of one that exists.
	r.onlyInEvents = e.namesObject || e.messageOnly
	return r
}

// addDumps lets the texts refer to the objects from dumps. Those come where the last dump stood in a text, or else first.
func (j *joiner) addDumps() {
	j.dumps = j.builder.Build()
	var objects []*parsedObject
	var events []*event
	for object := range j.dumps.Objects() {
		if original, isEvent := object.(*corev1.Event); isEvent {
			e := fromDump(new(*original), place{})
			e.dumped = original
			events = append(events, e)
			continue
		}
		resource := snapshot.ResourceOf(object)
		if resource == nil {
			continue
		}
		p := &parsedObject{object: object, form: fullObject, unknown: j.dumps.Provenance(object).Unknown, dumped: true}
		lacksIdentity := object.GetName() == "" || (resource.Namespaced && object.GetNamespace() == "")
		if lacksIdentity || !p.shows(snapshot.Status) {
			j.makeChangeable(p)
		}
		objects = append(objects, p)
	}
	j.objects = slices.Insert(j.objects, j.dumpedAt, objects...)
	j.eventBlocks = append(j.eventBlocks, events)
}

// makeChangeable replaces a dump's own object with a copy.
func (j *joiner) makeChangeable(p *parsedObject) {
	if !p.dumped {
		return
	}
	j.replaced[p.object] = true
	copied := parsedInFull(snapshot.Copy(p.object), snapshot.Provenance{Unknown: p.unknown}, place{})
	p.object, p.unknown = copied.object, copied.unknown
	p.dumped = false
}

// mergeNamed makes a record of each object that has a name.
func (j *joiner) mergeNamed() {
	for _, p := range j.objects {
		id := identityOf(p.object)
		if id.name == "" {
			continue
		}
		switch r := j.find(id.kind, id.namespace, id.name); {
		case r == nil:
			j.add(p)
		case sameType(r.object, p.object):
			j.merge(r, p)
		}
	}
}

// sameType tells apart the kinds of different API groups that share a name.
func sameType(a, b kube.Object) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }
