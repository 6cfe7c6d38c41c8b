package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Builder gathers evidence. It is safe for concurrent use, and may go on
// gathering after Build without changing the snapshots already built.
type Builder struct {
	mutex         sync.Mutex
	shelves       map[Kind]*shelf
	custom        map[finding.Ref]kube.Object
	logs          map[logKey]Log
	provenance    map[kube.Object]Provenance
	failures      map[Need]string
	unreadable    []finding.Unchecked
	unsupported   []Unsupported
	damaged       bool
	rejected      []kube.Workload
	secrets       secrets
	private       *secrets
	undated       bool
	taken, newest time.Time
}

// shelf holds the objects of one kind.
type shelf struct {
	extent
	objects map[key]kube.Object
	// sorted is nil when objects has changed.
	sorted []kube.Object
	// stock is in order, and lies under objects.
	stock []kube.Object
}

// NewBuilder returns an empty builder.
func NewBuilder() *Builder {
	b := &Builder{
		shelves:    map[Kind]*shelf{},
		custom:     map[finding.Ref]kube.Object{},
		logs:       map[logKey]Log{},
		provenance: map[kube.Object]Provenance{},
		failures:   map[Need]string{},
	}
	for _, r := range allResources {
		b.shelves[r.Kind] = &shelf{extent: extent{map[string]Coverage{}, map[key]bool{}}, objects: map[key]kube.Object{}}
	}
	return b
}

// Add takes over an object: one of a built-in type, an add-on's, a *kube.Custom, or the metadata of one.
// If the object is already there, the later state wins.
func (b *Builder) Add(object kube.Object, from Provenance) {
	if metadata, ok := object.(*metav1.PartialObjectMetadata); ok {
		object = &kube.Custom{TypeMeta: metadata.TypeMeta, ObjectMeta: metadata.ObjectMeta}
	}
	if b.private != nil {
		b.notePrivate(object)
	}
	changed := LastChange(object, nil)
	var held secrets
	held.noteObject(object)
	slim(object)

	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.newest = kube.Newest(b.newest, changed)
	b.secrets.add(held)
	if resource := typedResourceOf(object); resource != nil {
		b.addTyped(resource, object, from)
	} else {
		b.addCustom(object, from)
	}
}

func (b *Builder) addTyped(resource *Resource, object kube.Object, from Provenance) {
	shelf := b.shelves[resource.Kind]
	if old, found := shelf.objects[keyOf(object)]; found {
		if !b.supersedes(object, from, old) {
			return
		}
		delete(b.provenance, old)
	}
	shelf.put(object)
	// An add-on's object can be an owner, and owners are looked up among the custom objects.
	if ResourceOf(object) == nil {
		b.custom[RefOf(object)] = object
	}
	b.noteProvenance(object, from)
}

func (b *Builder) addCustom(object kube.Object, from Provenance) {
	if old, found := b.custom[RefOf(object)]; found {
		if AddOnOf(old) != nil || !b.supersedes(object, from, old) {
			return
		}
		delete(b.provenance, old)
	}
	b.custom[RefOf(object)] = object
	b.noteProvenance(object, from)
}

// supersedes is true if the object is a later state than old, or the same state and no less of it is known.
func (b *Builder) supersedes(object kube.Object, from Provenance, old kube.Object) bool {
	if order := compareStates(object, old); order != 0 {
		return order > 0
	}
	return from.Unknown&^b.provenance[old].Unknown == 0
}

func (b *Builder) noteProvenance(object kube.Object, from Provenance) {
	if from != (Provenance{}) {
		b.provenance[object] = from
	}
}

func (s *shelf) put(object kube.Object) {
	s.objects[keyOf(object)] = object
	s.sorted = nil
}

// compareStates orders two states of the object with one name.
func compareStates(a, b kube.Object) int {
	if a.GetUID() != b.GetUID() {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	}
	return compareVersions(a, b)
}

// compareVersions orders resource versions, which are decimal numbers of any length.
func compareVersions(a, b kube.Object) int {
	x, y := a.GetResourceVersion(), b.GetResourceVersion()
	if x == "" || y == "" {
		return 0
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
}

// Cover records that a list was seen, of a namespace or of the whole cluster if it is empty.
func (b *Builder) Cover(kind Kind, namespace string, coverage Coverage) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	known := b.shelves[kind].coverage
	known[namespace] = max(known[namespace], coverage)
}

// Retain drops the objects of a kind for which keep is false, such as those that a newer list lacks.
func (b *Builder) Retain(kind Kind, keep func(kube.Object) bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	shelf := b.shelves[kind]
	maps.DeleteFunc(shelf.objects, func(_ key, o kube.Object) bool { return !keep(o) })
	shelf.sorted = nil
	if kind.AddOn() != nil {
		maps.DeleteFunc(b.custom, func(_ finding.Ref, o kube.Object) bool { return AddOnOf(o) == kind.AddOn() && !keep(o) })
	}
}

// Lack records that an object does not exist.
func (b *Builder) Lack(kind Kind, namespace, name string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.shelves[kind].missing[key{namespace, name}] = true
}

// Attempted records that a need was fetched, with the reason if that failed.
func (b *Builder) Attempted(need Need, failure string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.failures[need.Request()] = failure
}

// Unreadable records a part of the input that could not be understood.
func (b *Builder) Unreadable(what, why string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.unreadable = append(b.unreadable, finding.Unchecked{What: what, Why: why})
}

// Damaged is Unreadable for a part that may well have held something stuck.
func (b *Builder) Damaged(what, why string) {
	b.Unreadable(what, why)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.damaged = true
}

// IsDamaged is true once Damaged has been called.
func (b *Builder) IsDamaged() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.damaged
}

// Count returns how many objects of a kind have been added.
func (b *Builder) Count(kind Kind) int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.shelves[kind].objects)
}

// AddLog keeps the last lines of a container's output.
func (b *Builder) AddLog(log Log) {
	lines := slices.DeleteFunc(slices.Clone(log.Lines), func(line string) bool { return strings.TrimSpace(line) == "" })
	log.Lines = slices.Clone(lines[max(0, len(lines)-LogLines):])
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.logs[logKey{key{log.Namespace, log.Pod}, log.Container, log.Previous}] = log
}

// Undated records that the evidence has ages and no date.
func (b *Builder) Undated() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.undated = true
}

// Conceal takes note of environment values that the objects no longer hold, so that they can be masked.
func (b *Builder) Conceal(variables []corev1.EnvVar) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.secrets.noteEnvironment(variables)
}

// Reject records an object that the API server refused. Its refusal is a FailedCreate event about it.
func (b *Builder) Reject(object *metav1.PartialObjectMetadata, template *corev1.PodTemplateSpec, from Provenance) {
	dropEnvValues(&template.Spec)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if n := len(b.rejected); n == 0 || b.rejected[n-1].Ref != RefOf(object) {
		b.rejected = append(b.rejected, kube.Workload{Object: object, Ref: RefOf(object), Template: template, Desired: 1})
		b.provenance[object] = from
	}
}

// HasManifests is true if any pod or workload lacks its status or its namespace, and so says little on its own.
func (b *Builder) HasManifests() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for object, from := range b.provenance {
		if _, isWorkload := kube.WorkloadOf(object); from.Unknown&Status != 0 && (isWorkload || RefOf(object).Kind == "Pod") {
			return true
		}
	}
	return false
}

// TakenAt records when evidence was gathered. The latest time counts.
func (b *Builder) TakenAt(t time.Time) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.taken = kube.Newest(b.taken, t)
}

// Build returns what has been gathered so far.
func (b *Builder) Build() *Snapshot {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s := &Snapshot{
		Taken:       kube.Newest(b.taken, b.newestChange()).UTC(),
		Clock:       b.clock(),
		Damaged:     b.damaged,
		Rejected:    slices.Clone(b.rejected),
		Unreadable:  slices.Clone(b.unreadable),
		Unsupported: slices.Clone(b.unsupported),
		custom:      maps.Clone(b.custom),
		logs:        make(map[logKey]Log, len(b.logs)),
		provenance:  maps.Clone(b.provenance),
		failures:    maps.Clone(b.failures),
	}
	for _, r := range allResources {
		shelf := b.shelves[r.Kind]
		if shelf.sorted == nil {
			shelf.sorted = slices.SortedFunc(maps.Values(shelf.objects), Order)
		}
		r.table(s).fill(shelf.merged(), extent{maps.Clone(shelf.coverage), maps.Clone(shelf.missing)})
	}
	s.masks = newMasks(s, b.secrets)
	for k, log := range b.logs {
		s.logs[k] = s.maskLog(log)
	}
	if b.private != nil {
		s.private = *b.private
	}
	s.index = newIndex(s)
	return s
}

func (b *Builder) clock() Clock {
	switch {
	case b.undated:
		return AgesOnly
	case b.taken.IsZero():
		return NewestTimestamp
	}
	return ExactTime
}

// newestChange is the newest time in the evidence. A live source goes by its own clock alone, since one object's date may be wrong.
func (b *Builder) newestChange() time.Time {
	if len(b.failures) > 0 {
		return b.taken
	}
	return b.newest
}
