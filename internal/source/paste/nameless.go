package paste

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/infer"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// matchNameless finds the object that each piece with no name shows, or makes it an object of its own.
func (j *joiner) matchNameless() {
	pieces := j.nameless
	for _, p := range j.objects {
		if p.object.GetName() == "" {
			pieces = append(pieces, p)
		}
	}
	if len(pieces) == 0 {
		return
	}
	// The weakest pieces go last, when it is known whether they are needed.
	slices.SortStableFunc(pieces, func(a, b *parsedObject) int {
		return cmp.Or(cmp.Compare(b.form, a.form), cmp.Compare(settingOf(a), settingOf(b)), cmp.Compare(a.order, b.order))
	})
	candidates := j.candidates()
	for _, p := range pieces {
		sortEvents(p.events)
		if r := j.match(p, candidates); r != nil {
			j.mergeNameless(r, p)
		} else if j.isAnotherObject(p, candidates) {
			j.addNameless(p, candidates)
		}
	}
}

// setting is what surrounds a piece, from the most trustworthy.
type setting int

const (
	inKubectlOutput setting = iota
	onItsOwnLine
	inSentence
)

func settingOf(p *parsedObject) setting {
	switch {
	case len(p.events) == 0 || !p.events[0].messageOnly:
		return inKubectlOutput
	case p.events[0].quoted:
		return inSentence
	}
	return onItsOwnLine
}

// podStage is the stage that a piece shows a pod to be in, by its status or else by its events.
func (p *parsedObject) podStage() podstate.Stage {
	stage := podstate.Of(p.object.(*corev1.Pod))
	if p.shows(snapshot.Status) || stage > podstate.Creating {
		return stage
	}
	sortEvents(p.events)
	trouble, _ := infer.Trouble(eventList(p.events))
	return trouble.Stage
}

// candidates are the records that a piece with no name can show, in the order of the text.
type candidates struct {
	pods map[podstate.Stage][]*record
	// unhealthyPods are of any stage. healthyPods counts those outside kube-system.
	unhealthyPods []*record
	healthyPods   int
	unreadyNodes  []*record
	// others are by kind.
	others map[string][]*record
}

func (j *joiner) candidates() *candidates {
	c := &candidates{pods: map[podstate.Stage][]*record{}, others: map[string][]*record{}}
	for _, r := range slices.SortedStableFunc(slices.Values(j.records), func(a, b *record) int { return a.order - b.order }) {
		c.add(r)
	}
	return c
}

func (c *candidates) add(r *record) {
	switch o := r.object.(type) {
	case *corev1.Pod:
		c.addPod(r)
		return
	case *corev1.PersistentVolumeClaim:
		if o.Status.Phase == corev1.ClaimBound {
			return
		}
	case *corev1.Node:
		if isUnhealthy(o) {
			c.unreadyNodes = append(c.unreadyNodes, r)
		}
	}
	kind := kindOf(r.object)
	c.others[kind] = append(c.others[kind], r)
}

func (c *candidates) addPod(r *record) {
	stage := r.podStage()
	// A pod that is only named in a list of events is one of many, with nothing to say that a piece is about it.
	if stage == podstate.Unknown && r.form == nameOnly && len(r.events) > 0 {
		return
	}
	c.pods[stage] = append(c.pods[stage], r)
	if !stage.Healthy() {
		c.unhealthyPods = append(c.unhealthyPods, r)
	} else if r.object.GetNamespace() != metav1.NamespaceSystem {
		c.healthyPods++
	}
}

// match returns the record that a piece shows, or nil.
func (j *joiner) match(p *parsedObject, c *candidates) *record {
	kind := kindOf(p.object)
	records := c.others[kind]
	switch p.object.(type) {
	case *corev1.Pod:
		return c.matchPod(p)
	case *corev1.Node:
		return j.matchNode(p, c)
	case *corev1.LimitRange:
		const maxTried = 50
		records = slices.DeleteFunc(slices.Clone(records[:min(len(records), maxTried)]), func(r *record) bool {
			return r.object.GetNamespace() != p.object.GetNamespace()
		})
	}
	return nearest(records, p)
}

func (c *candidates) matchPod(p *parsedObject) *record {
	stage := p.podStage()
	if r := nearest(c.podsThatFit(stage), p); r != nil {
		return r
	}
	isOnlyTrouble := len(c.unhealthyPods) == 1 && settingOf(p) == inKubectlOutput
	if len(c.unhealthyPods) > 0 && (stage == podstate.Unknown || isOnlyTrouble) {
		return nearest(c.unhealthyPods, p)
	}
	// Events beside a single pod, which is ready, tell of its past.
	ready := c.pods[podstate.Ready]
	isOnlyPod := len(c.unhealthyPods) == 0 && c.healthyPods == 1 && len(ready) == 1
	if isOnlyPod && p.form == nameOnly {
		return ready[0]
	}
	return nil
}

// podsThatFit returns the pods of the stage that best fits a piece of that stage.
func (c *candidates) podsThatFit(stage podstate.Stage) []*record {
	if stage == podstate.Unknown {
		return nil
	}
	for _, other := range []podstate.Stage{stage, podstate.Creating, podstate.Initializing, podstate.Crashing, podstate.Unready} {
		if len(c.pods[other]) > 0 && stage.Agrees(other) {
			return c.pods[other]
		}
	}
	// A pod that is Pending in a list may well have a node.
	if len(c.pods[podstate.Unknown]) == 0 && stage == podstate.Creating {
		return c.pods[podstate.Unbound]
	}
	return c.pods[podstate.Unknown]
}

func (j *joiner) matchNode(p *parsedObject, c *candidates) *record {
	if len(p.events) > 0 && p.events[0].Source.Host != "" {
		return j.subjectOfEvent(p.events[0], "Node", p.events[0].Source.Host)
	}
	tellsOfReadiness := latest(p.events, message.NodeUnready) != nil || p.shows(snapshot.Conditions)
	if tellsOfReadiness && len(c.unreadyNodes) > 0 {
		return nearest(c.unreadyNodes, p)
	}
	// Nothing tells which of several nodes a fragment shows.
	if nodes := c.others["Node"]; len(nodes) == 1 {
		return nearest(nodes, p)
	}
	return nil
}

// nearest picks the record that a piece names a part of, else the last before it, else the first after. It is nil if there is none.
func nearest(records []*record, p *parsedObject) *record {
	const reach = 25
	if len(records) == 0 {
		return nil
	}
	var words []string
	for _, e := range p.events[:min(len(p.events), reach)] {
		words = append(words, e.Message)
	}
	if pod, ok := p.object.(*corev1.Pod); ok {
		for _, c := range pod.Spec.Containers {
			words = append(words, c.Name, c.Image)
		}
	}
	text := strings.Join(words, " ")

	after := sort.Search(len(records), func(i int) bool { return records[i].order > p.order })
	best := records[max(0, after-1)]
	for _, r := range records[max(0, after-reach):min(len(records), after+reach)] {
		if stem := kube.NameStem(r.object.GetName()); len(stem) > 2 && strings.Contains(text, stem) {
			best = r
			break
		}
	}
	if !sameType(best.object, p.object) {
		return nil
	}
	return best
}

func (j *joiner) mergeNameless(r *record, p *parsedObject) {
	if p.form == nameOnly {
		r.events = append(r.events, p.events...)
		return
	}
	p.object.SetName(r.object.GetName())
	p.object.SetNamespace(r.object.GetNamespace())
	if p.order >= r.order {
		j.merge(r, p)
		return
	}
	later := r.parsedObject
	r.parsedObject, r.stateForm = *p, p.form
	r.eventsListed = r.eventsListed || p.listsEvents()
	j.merge(r, &later)
}

// isAnotherObject is true if a piece that fits no known object is evidence of one more.
func (j *joiner) isAnotherObject(p *parsedObject, c *candidates) bool {
	switch p.object.(type) {
	case *corev1.Node:
		return len(c.others["Node"]) == 0
	case *corev1.Pod:
	default:
		return true
	}
	if stage := p.podStage(); stage == podstate.Unknown || stage == podstate.Ready {
		return len(j.byKind["Pod"]) == 0
	}
	switch settingOf(p) {
	case onItsOwnLine:
		return c.healthyPods == 0
	case inSentence:
		return c.healthyPods == 0 && len(c.unhealthyPods) == 0
	}
	return true
}

func (j *joiner) addNameless(p *parsedObject, c *candidates) {
	if resource := typeOf(p.object); resource != nil && resource.Namespaced {
		p.object.SetNamespace(cmp.Or(p.object.GetNamespace(), j.defaultNamespace))
	}
	kind, name := kindOf(p.object), snapshot.Unnamed
	if j.find(kind, p.object.GetNamespace(), name) != nil {
		name = fmt.Sprintf("(unnamed %d)", len(j.byKind[kind])+1)
	}
	if kind == "Pod" {
		name = cmp.Or(j.podNameNear(p), name)
	}
	p.object.SetName(name)
	r := j.add(p)
	// Beside healthy pods, the events may be those of a pod that one of them has replaced.
	r.onlyInEvents = kind == "Pod" && p.form == nameOnly && c.healthyPods > 0
	c.add(r)
}

// podNameNear returns the name that stands just before or after a piece, if no known pod has it.
func (j *joiner) podNameNear(p *parsedObject) string {
	const reach = 15
	after := sort.Search(len(j.podNames), func(i int) bool { return j.podNames[i].order > p.order })
	for _, n := range j.podNames[max(0, after-1):min(after+1, len(j.podNames))] {
		isNear := n.file == p.file && max(n.order-p.order, p.order-n.order) <= reach
		if isNear && j.find("Pod", p.object.GetNamespace(), n.name) == nil {
			return n.name
		}
	}
	return ""
}
