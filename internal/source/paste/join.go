package paste

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// joining makes one snapshot of all the pieces.
type joining struct {
	*Reader
	Options
	builder *snapshot.Builder
	records []*record
	byName  map[identity]*record
	byKind  map[string][]*record
	// loose are events whose object is not known to exist.
	loose []*event
	// fallback is the namespace of what has none.
	fallback string
	// hasAges is true if the texts give an age, which counts back from the moment at which they were copied.
	hasAges bool
	// newest is the latest date in them.
	newest time.Time
}

type identity struct{ kind, namespace, name string }

// record is all that is known of one object.
type record struct {
	parsedObject
	// stateForm is the form of the sighting that its state comes from.
	stateForm form
	// moment is when it was pasted, if a date and an age of its own tell.
	moment window
	// adrift is true if it has dates, and nothing tells how long ago they were.
	adrift bool
	// deletionAged is true if the text says how long ago it was deleted, which holds whenever the text was copied.
	deletionAged bool
	// gone is true if it turns out not to exist.
	gone bool
}

func kindOf(object kube.Object) string { return snapshot.RefOf(object).Kind }

func (j *joining) find(kind, namespace, name string) *record {
	if r := snapshot.ResourceFor("", kind); r != nil && !r.Namespaced {
		namespace = ""
	}
	return j.byName[identity{kind, namespace, name}]
}

func (j *joining) of(kind string) []*record { return j.byKind[kind] }

func (j *joining) add(s *parsedObject) *record {
	r := &record{parsedObject: *s, stateForm: s.form}
	id := identityOf(s.object)
	j.records, j.byName[id], j.byKind[id.kind] = append(j.records, r), r, append(j.byKind[id.kind], r)
	return r
}

// mention returns the record of an object that something refers to, making one if need be. It is nil for a kind that no rule reads.
func (j *joining) mention(kind, namespace, name string, at place) *record {
	resource := snapshot.ResourceFor("", kind)
	if r := j.find(kind, namespace, name); r != nil || resource == nil {
		return r
	}
	object := resource.New()
	if object.SetName(name); resource.Namespaced {
		object.SetNamespace(namespace)
	}
	return j.add(&parsedObject{object: object, form: nameOnly, unknown: snapshot.Everything, place: at})
}

// takeDumps makes sightings of the objects from dumps. They come where the last dump stood in a text, or else first.
func (j *joining) takeDumps() {
	var dumped []*parsedObject
	var events []*event
	for object, from := range j.builder.Drain() {
		if e, isEvent := object.(*corev1.Event); isEvent {
			events = append(events, fromDump(e, place{}))
		} else {
			dumped = append(dumped, wholeSighting(object, from, place{}))
		}
	}
	j.objects, j.eventBlocks = slices.Insert(j.objects, j.dumpedAt, dumped...), append(j.eventBlocks, events)
}

func (j *joining) mergeNamed() {
	for _, s := range j.objects {
		if s.object.GetName() == "" {
			continue
		}
		if r := j.find(kindOf(s.object), s.object.GetNamespace(), s.object.GetName()); r != nil && reflect.TypeOf(r.object) == reflect.TypeOf(s.object) {
			r.merge(s)
		} else if r == nil {
			j.add(s)
		}
	}
}

// merge takes in a later sighting. The later state wins, and the fuller account of the spec.
func (r *record) merge(later *parsedObject) {
	earlier := r.object
	r.moment = r.moment.and(anchor(created(earlier), created(later.object))).and(anchor(lastRestart(earlier, later.object), lastRestart(later.object, earlier)))
	base, other := later.object, earlier
	if r.form > later.form || (r.form == later.form && later.unknown&^r.unknown&snapshot.Spec != 0) {
		base, other = earlier, later.object
	} else {
		r.form, r.place = later.form, later.place
	}
	if r.readyGuessed && later.form == tableRow {
		completeFromRow(earlier, later.object)
	} else if later.readyGuessed && r.stateForm == tableRow {
		completeFromRow(later.object, earlier)
	}
	newer, older := later.object, earlier
	if r.keepsState(later) {
		newer, older = earlier, later.object
	} else {
		r.stateForm, r.readyGuessed = later.form, later.readyGuessed
		r.unknown = r.unknown&^snapshot.Conditions | later.unknown&snapshot.Conditions
	}
	combine(base, other, newer, older)
	r.object, r.unknown = base, r.unknown&(later.unknown|snapshot.Conditions)
	r.events, r.usedBy, r.environment = append(r.events, later.events...), append(r.usedBy, later.usedBy...), append(r.environment, later.environment...)
	if later.nodePods != nil {
		r.nodePods = later.nodePods
	}
}

// completeFromRow gives a pod whose description was filtered the readiness and the time of the last restart that its row has.
func completeFromRow(object, row kube.Object) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod || len(row.(*corev1.Pod).Status.ContainerStatuses) == 0 {
		return
	}
	summary, allReady := row.(*corev1.Pod).Status.ContainerStatuses[0], true
	for i := range pod.Status.ContainerStatuses {
		c := &pod.Status.ContainerStatuses[i]
		if exit, last := c.LastTerminationState.Terminated, summary.LastTerminationState.Terminated; exit != nil && last != nil && exit.FinishedAt.IsZero() {
			exit.FinishedAt = last.FinishedAt
		}
		c.Ready = c.State.Running != nil && (summary.Ready || (c.Ready && len(pod.Status.ContainerStatuses) > 1))
		allReady = allReady && c.Ready
	}
	setCondition(pod, corev1.PodReady, allReady)
}

// created is when a pod started, or failing that when an object was made.
func created(object kube.Object) time.Time {
	if pod, ok := object.(*corev1.Pod); ok && pod.CreationTimestamp.IsZero() {
		scheduled, initialized := kube.PodCondition(pod, corev1.PodScheduled), kube.PodCondition(pod, corev1.PodInitialized)
		return kube.Oldest(kube.TimeOf(pod.Status.StartTime), scheduled.LastTransitionTime.Time, initialized.LastTransitionTime.Time)
	}
	return object.GetCreationTimestamp().Time
}

// lastRestart is when a pod's container last ended, if another sighting counts as many restarts and so means the same end.
func lastRestart(object, other kube.Object) (at time.Time) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return at
	}
	var surplus int32
	for _, c := range kube.Containers(pod) {
		if surplus += c.Status.RestartCount; c.Status.LastTerminationState.Terminated != nil {
			at = kube.Newest(at, c.Status.LastTerminationState.Terminated.FinishedAt.Time)
		}
	}
	for _, c := range kube.Containers(other.(*corev1.Pod)) {
		surplus -= c.Status.RestartCount
	}
	// A row that does not say when dates the restart to the pod's creation.
	if surplus != 0 || at.Equal(pod.CreationTimestamp.Time) {
		return time.Time{}
	}
	return at
}

// keepsState is true if a later sighting shows no state, or only sums up the one that is known.
func (r *record) keepsState(later *parsedObject) bool {
	if shown := r.unknown&snapshot.Status == 0; later.unknown&snapshot.Status != 0 || !shown {
		return shown || (later.unknown&snapshot.Status != 0 && r.stateForm > later.form)
	}
	switch was := r.object.(type) {
	case addon.Progressing:
		return later.form < r.stateForm && was.Settled() == settled(later.object)
	case *corev1.Pod:
		now := later.object.(*corev1.Pod)
		return later.form < r.stateForm && (stageOf(was).agrees(stageOf(now)) || (now.Status.Phase == corev1.PodPending && !kube.PodScheduled(now) && was.Status.Phase == corev1.PodPending))
	case *corev1.Node:
		isReady := func(n *corev1.Node) bool {
			return kube.NodeCondition(n, corev1.NodeReady).Status == corev1.ConditionTrue
		}
		return later.form < r.stateForm && isReady(was) == isReady(later.object.(*corev1.Node))
	}
	return later.readyGuessed && !r.readyGuessed && sameCount(r.object, later.object)
}

func sameCount(a, b kube.Object) bool {
	x, _ := kube.WorkloadOf(a)
	y, _ := kube.WorkloadOf(b)
	return x.Existing == y.Existing
}

// combine fills the gaps of base from other, and gives it the state of newer. Newer and older are the same two objects.
func combine(base, other, newer, older kube.Object) {
	status := func(o kube.Object) reflect.Value { return reflect.ValueOf(o).Elem().FieldByName("Status") }
	state := reflect.Value{}
	if status(newer).IsValid() {
		state = reflect.New(status(newer).Type()).Elem()
		state.Set(status(newer))
	}
	deleted := newer.GetDeletionTimestamp()
	if known := older.GetDeletionTimestamp(); known != nil && (deleted.IsZero() && (deleted != nil || !hasState(newer))) {
		deleted = known
	}
	keepSpecOfState(base, newer)
	previous := older.DeepCopyObject().(kube.Object)
	fillGaps(reflect.ValueOf(base).Elem(), reflect.ValueOf(other).Elem())
	if state.IsValid() {
		status(base).Set(state)
	}
	base.SetDeletionTimestamp(deleted)
	keepLasting(base, previous)
	keepAddOnState(base, previous)
}

func hasState(object kube.Object) bool {
	pod, isPod := object.(*corev1.Pod)
	return !isPod || pod.Status.Phase != ""
}

// keepSpecOfState gives base the parts of a spec that a row reports as state.
func keepSpecOfState(base, newer kube.Object) {
	switch n := newer.(type) {
	case *corev1.Pod:
		if n.Spec.NodeName != "" {
			base.(*corev1.Pod).Spec.NodeName = n.Spec.NodeName
		}
	case *appsv1.Deployment:
		base.(*appsv1.Deployment).Spec.Replicas = cmp.Or(n.Spec.Replicas, base.(*appsv1.Deployment).Spec.Replicas)
	case *appsv1.StatefulSet:
		base.(*appsv1.StatefulSet).Spec.Replicas = cmp.Or(n.Spec.Replicas, base.(*appsv1.StatefulSet).Spec.Replicas)
	case *appsv1.ReplicaSet:
		base.(*appsv1.ReplicaSet).Spec.Replicas = cmp.Or(n.Spec.Replicas, base.(*appsv1.ReplicaSet).Spec.Replicas)
	}
}

// keepLasting restores from an earlier state what a later one could not show.
func keepLasting(object, earlier kube.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		was := earlier.(*corev1.Pod)
		o.Status.StartTime, o.Status.PodIP = cmp.Or(o.Status.StartTime, was.Status.StartTime), cmp.Or(o.Status.PodIP, was.Status.PodIP)
		if o.Status.Phase == was.Status.Phase {
			o.Status.Reason, o.Status.Message = cmp.Or(o.Status.Reason, was.Status.Reason), cmp.Or(o.Status.Message, was.Status.Message)
		}
		matchContainers(o)
	case *corev1.Node:
		was := earlier.(*corev1.Node)
		if len(o.Status.Allocatable) == 0 {
			o.Status.Allocatable, o.Status.Capacity = was.Status.Allocatable, was.Status.Capacity
		}
	case *appsv1.Deployment:
		was, desired := earlier.(*appsv1.Deployment).Status, ptr.Deref(o.Spec.Replicas, 1)
		hasFinished := o.Status.ReadyReplicas > was.ReadyReplicas && min(o.Status.ReadyReplicas, o.Status.UpdatedReplicas) >= desired
		if len(o.Status.Conditions) == 0 && o.Status.UpdatedReplicas == was.UpdatedReplicas && !hasFinished {
			o.Status.Conditions = was.Conditions
		}
	}
}

// fillGaps sets what is empty in one value from another.
func fillGaps(into, from reflect.Value) {
	switch {
	case !into.CanSet():
	case into.IsZero(), (into.Kind() == reflect.Slice || into.Kind() == reflect.Map) && into.Len() == 0:
		into.Set(from)
	case into.Kind() == reflect.Struct && composite(into.Type()):
		for i := range into.NumField() {
			fillGaps(into.Field(i), from.Field(i))
		}
	case into.Kind() == reflect.Map:
		for key, value := range from.Seq2() {
			if !into.MapIndex(key).IsValid() {
				into.SetMapIndex(key, value)
			}
		}
	case into.Type() == reflect.TypeFor[[]corev1.Container]():
		fillContainers(into.Interface().([]corev1.Container), from.Interface().([]corev1.Container))
	}
}

func fillContainers(into, from []corev1.Container) {
	for i := range into[:min(len(into), 50)] {
		k := slices.IndexFunc(from, func(c corev1.Container) bool {
			return c.Name == into[i].Name || (len(from) == 1 && len(into) == 1 && (c.Name == "" || into[i].Name == ""))
		})
		if k >= 0 {
			fillGaps(reflect.ValueOf(&into[i]).Elem(), reflect.ValueOf(from[k]))
		}
	}
}
