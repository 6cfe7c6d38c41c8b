package paste

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// sortEvents orders events as rules will see them: by time, the undated first, and else as they were printed.
func sortEvents(events []*event) {
	slices.SortStableFunc(events, func(a, b *event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
}

// adopt gives every event its object, and finds which object each piece with no name is of.
func (j *joining) adopt() {
	var nameless []*parsedObject
	for _, block := range j.eventBlocks {
		byKind := map[string]*parsedObject{}
		for _, e := range block {
			about := e.InvolvedObject
			switch resource := snapshot.ResourceFor("", about.Kind); {
			case about.Name != "":
				j.attach(e)
			case e.Reason == "FailedCreate":
				j.rejections = append(j.rejections, e)
			case resource == nil || isEviction(e):
				j.loose = append(j.loose, e)
			case byKind[about.Kind] == nil:
				byKind[about.Kind] = &parsedObject{object: resource.New(), form: nameOnly, unknown: snapshot.Everything, place: e.place}
				nameless = append(nameless, byKind[about.Kind])
				fallthrough
			default:
				byKind[about.Kind].events = append(byKind[about.Kind].events, e)
			}
		}
	}
	for _, s := range j.objects {
		if s.object.GetName() == "" {
			nameless = append(nameless, s)
		}
	}
	for _, r := range j.of("Pod") {
		if len(r.events) > manyEvents {
			sortEvents(r.events)
			r.events = countRepeats(r.events)
		}
	}
	// What is only quoted in a sentence goes last, so that it can see whether it is needed.
	slices.SortStableFunc(nameless, func(a, b *parsedObject) int {
		return cmp.Or(cmp.Compare(b.form, a.form), cmp.Compare(hearsay(a), hearsay(b)), a.order-b.order)
	})
	candidates := j.candidates()
	for _, s := range nameless {
		sortEvents(s.events)
		if r := j.match(s, candidates); r != nil {
			j.into(r, s)
		} else if j.standsAlone(s, candidates) {
			j.giveName(s, candidates)
		}
	}
}

func isEviction(e *event) bool {
	step, found := message.Disruption(e.Reason, e.Message)
	return found && step.Actor != message.Scheduler && step.Actor != message.Kubelet
}

func hearsay(s *parsedObject) int {
	switch {
	case len(s.events) == 0 || !s.events[0].messageOnly:
		return 0
	case s.events[0].quoted:
		return 2
	}
	return 1
}

func (j *joining) attach(e *event) {
	about := &e.InvolvedObject
	j.mentionWorkload(e)
	for _, kind := range []string{"ReplicaSet", "DaemonSet", "StatefulSet", "Job", "Deployment", "CronJob", "Pod"} {
		if about.Kind == "" && j.find(kind, e.Namespace, about.Name) != nil {
			about.Kind = kind
		}
	}
	if about.Kind == "" && e.Reason == "FailedCreate" {
		j.rejections = append(j.rejections, e)
	} else if r := j.mention(about.Kind, e.Namespace, about.Name, e.place); r != nil && (about.UID == "" || r.object.GetUID() == "" || about.UID == r.object.GetUID() || about.Kind == "Node") {
		r.events = append(r.events, e)
	} else {
		j.loose = append(j.loose, e)
	}
}

// candidates are the records that a piece with no name can be of, in the order of the text.
type candidates struct {
	byStage map[stage][]*record
	byKind  map[string][]*record
	// troubled are the pods that are not well, and well counts those outside kube-system that are.
	troubled []*record
	well     int
}

func stageOfSighting(s *parsedObject) stage {
	pod := s.object.(*corev1.Pod)
	if s.unknown&snapshot.Status == 0 || stageOf(pod) > creating {
		return stageOf(pod)
	}
	sortEvents(s.events)
	if worst := decisive(s.events); worst != nil {
		return worst.stage()
	}
	return unknownStage
}

func (j *joining) candidates() *candidates {
	c := &candidates{byStage: map[stage][]*record{}, byKind: map[string][]*record{}}
	for _, r := range slices.SortedStableFunc(slices.Values(j.records), func(a, b *record) int { return a.order - b.order }) {
		c.note(r)
	}
	return c
}

func (c *candidates) note(r *record) {
	switch o := r.object.(type) {
	case *corev1.Pod:
		at := stageOfSighting(&r.parsedObject)
		// A pod that is only named in a list of events is one of many, with nothing to say that a piece is about it.
		if at == unknownStage && r.form == nameOnly && len(r.events) > 0 {
			return
		}
		if c.byStage[at] = append(c.byStage[at], r); at != ready && at != completed {
			c.troubled = append(c.troubled, r)
		} else if o.Namespace != metav1.NamespaceSystem {
			c.well++
		}
		return
	case *corev1.PersistentVolumeClaim:
		if o.Status.Phase == corev1.ClaimBound {
			return
		}
	case *corev1.Node:
		if kube.NodeCondition(o, corev1.NodeReady).Status != corev1.ConditionTrue {
			c.byKind[unreadyNodes] = append(c.byKind[unreadyNodes], r)
		}
	}
	c.byKind[kindOf(r.object)] = append(c.byKind[kindOf(r.object)], r)
}

const unreadyNodes = "unready nodes"

// nearest picks the record that a piece names a part of, else the last before it, else the first after.
func nearest(records []*record, s *parsedObject) *record {
	if len(records) == 0 {
		return nil
	}
	const reach = 25
	at := sort.Search(len(records), func(i int) bool { return records[i].order > s.order })
	var words strings.Builder
	for _, e := range s.events[:min(len(s.events), reach)] {
		words.WriteString(e.Message + " ")
	}
	if pod, ok := s.object.(*corev1.Pod); ok {
		for _, c := range pod.Spec.Containers {
			words.WriteString(c.Name + " " + c.Image + " ")
		}
	}
	for _, r := range records[max(0, at-reach):min(len(records), at+reach)] {
		if stem := stemOf(r.object.GetName()); len(stem) > 2 && strings.Contains(words.String(), stem) {
			return r
		}
	}
	return records[max(0, at-1)]
}

func (j *joining) match(s *parsedObject, c *candidates) *record {
	if _, isPod := s.object.(*corev1.Pod); !isPod {
		return j.matchOther(s, c)
	}
	at := stageOfSighting(s)
	for _, other := range []stage{at, creating, initializing, crashing, unready, unknownStage} {
		if r := nearest(c.byStage[other], s); r != nil && at != unknownStage && (other == unknownStage || at.agrees(other)) {
			return r
		}
	}
	switch {
	// A pod that is Pending in a list may well have a node.
	case at == creating && len(c.byStage[unbound]) > 0:
		return nearest(c.byStage[unbound], s)
	case len(c.troubled) > 0 && (at == unknownStage || (len(c.troubled) == 1 && hearsay(s) == 0)):
		return nearest(c.troubled, s)
	case len(c.troubled) == 0 && c.well == 1 && len(c.byStage[ready]) == 1 && s.form == nameOnly:
		return c.byStage[ready][0]
	}
	return nil
}

func (j *joining) matchOther(s *parsedObject, c *candidates) *record {
	kind := kindOf(s.object)
	records := c.byKind[kind]
	switch {
	case kind == "LimitRange":
		return nearest(slices.DeleteFunc(slices.Clone(records[:min(len(records), 50)]), func(r *record) bool { return r.object.GetNamespace() != s.object.GetNamespace() }), s)
	case kind != "Node":
	case len(s.events) > 0 && s.events[0].Source.Host != "":
		return j.mention(kind, "", s.events[0].Source.Host, s.place)
	case len(c.byKind[unreadyNodes]) > 0 && (latest(s.events, message.NodeUnready) != nil || s.unknown&snapshot.Conditions == 0):
		records = c.byKind[unreadyNodes]
	case len(records) > 1:
		// Which of several nodes a fragment is of is anyone's guess.
		return nil
	}
	if r := nearest(records, s); r != nil && reflect.TypeOf(r.object) == reflect.TypeOf(s.object) {
		return r
	}
	return nil
}

func (j *joining) into(r *record, s *parsedObject) {
	if s.form == nameOnly {
		r.events = append(r.events, s.events...)
		return
	}
	s.object.SetName(r.object.GetName())
	s.object.SetNamespace(r.object.GetNamespace())
	if s.order >= r.order {
		r.merge(s)
		return
	}
	later := r.parsedObject
	r.parsedObject, r.stateForm = *s, s.form
	r.merge(&later)
}

// standsAlone is true if a piece that fits no known object is evidence of one more.
func (j *joining) standsAlone(s *parsedObject, c *candidates) bool {
	switch s.object.(type) {
	case *corev1.Pod:
	case *corev1.Node:
		return len(c.byKind["Node"]) == 0
	default:
		return true
	}
	worst := decisive(s.events)
	switch at := stageOfSighting(s); {
	case at == unknownStage || at == ready:
		return len(j.of("Pod")) == 0
	case hearsay(s) > 0:
		return c.well == 0 && (hearsay(s) == 1 || len(c.troubled) == 0)
	}
	return c.well == 0 || worst == nil || worst.current()
}

func (j *joining) giveName(s *parsedObject, c *candidates) {
	name := snapshot.Unnamed
	if r := typeOf(s.object); r != nil && r.Namespaced {
		s.object.SetNamespace(cmp.Or(s.object.GetNamespace(), j.fallback))
	}
	if n := len(j.of(kindOf(s.object))); j.find(kindOf(s.object), s.object.GetNamespace(), name) != nil {
		name = fmt.Sprintf("(unnamed %d)", n+1)
	}
	if _, isPod := s.object.(*corev1.Pod); isPod {
		name = cmp.Or(j.hinted(s), name)
	}
	s.object.SetName(name)
	c.note(j.add(s))
}

// hinted returns the name that stands just before or after a piece, if no known pod has it.
func (j *joining) hinted(s *parsedObject) string {
	const reach = 15
	after := sort.Search(len(j.podNames), func(i int) bool { return j.podNames[i].order > s.order })
	for _, h := range j.podNames[max(0, after-1):min(after+1, len(j.podNames))] {
		if h.file == s.file && max(h.order-s.order, s.order-h.order) <= reach && j.find("Pod", s.object.GetNamespace(), h.name) == nil {
			return h.name
		}
	}
	return ""
}
