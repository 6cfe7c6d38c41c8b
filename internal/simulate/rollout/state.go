package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// phase is how far a pod has got. Its letter goes into a state's key.
type phase byte

const (
	pending phase = 'p'
	// notRetried is a pending pod that the scheduler will not try again for 5 minutes, although it may fit.
	notRetried phase = 'n'
	// bound has a node, and waits for its volumes and its configuration.
	bound phase = 'b'
	ready phase = 'r'
	// failing is a pod that was there before the change, and is unready for a reason that is not simulated.
	failing phase = 'f'
	// terminating has been deleted, and still uses its node and its quota. stuckTerminating will go on doing so.
	terminating      phase = 't'
	stuckTerminating phase = 's'
)

// pod is one pod in one state.
type pod struct {
	*podModel
	phase phase
	// object is what the scheduler sees of it. It is nil for a pod that is new and has no node yet.
	object *corev1.Pod
	// attached is true if it has its volumes, and placed if it got its node in the simulation.
	attached, placed bool
}

func (p pod) node() string {
	if p.object == nil {
		return ""
	}
	return p.object.Spec.NodeName
}

func (p pod) hasNode() bool  { return p.phase != pending && p.phase != notRetried }
func (p pod) deleted() bool  { return p.phase == terminating || p.phase == stuckTerminating }
func (p pod) outdated() bool { return p.revision != p.workload.wanted() }

// state is one moment. It is never changed once a step has yielded it.
type state struct {
	pods []pod
	// replicas is what each revision is scaled to.
	replicas []int
	// bindings are the static PVs that PVCs have taken.
	bindings []binding
	// preempted are pods of other workloads.
	preempted []*corev1.Pod
}

// yield takes one possible next state, and returns false if no more are wanted.
type yield = func(*state) bool

func (s *state) clone() *state {
	return &state{
		pods:      slices.Clone(s.pods),
		replicas:  slices.Clone(s.replicas),
		bindings:  slices.Clip(s.bindings),
		preempted: slices.Clip(s.preempted),
	}
}

// key is equal for states that differ only in which of several like pods is where.
func (s *state) key() string {
	parts := make([]string, 0, len(s.pods)+len(s.bindings))
	for _, p := range s.pods {
		attached := "-"
		if p.attached {
			attached = "+"
		}
		parts = append(parts, strconv.Itoa(p.id)+string(p.phase)+attached+p.node())
	}
	for _, b := range s.bindings {
		parts = append(parts, b.pvc.Name+"="+b.pv.Name)
	}
	slices.Sort(parts)
	return fmt.Sprint(s.replicas, strings.Join(parts, " "))
}

func (s *state) count(matches func(pod) bool) (n int) {
	for _, p := range s.pods {
		if matches(p) {
			n++
		}
	}
	return n
}

// positions returns the indexes of the pods that match.
func (s *state) positions(matches func(pod) bool) (positions []int) {
	for i, p := range s.pods {
		if matches(p) {
			positions = append(positions, i)
		}
	}
	return positions
}

func (s *state) podsByWorkload() map[*workload][]pod {
	pods := map[*workload][]pod{}
	for _, p := range s.pods {
		pods[p.workload] = append(pods[p.workload], p)
	}
	return pods
}

// podsBySlot returns the positions of a workload's pods in each slot, and those of its pods in a slot that it no longer has.
func (s *state) podsBySlot(w *workload) (slots map[string][]int, surplus []int) {
	slots = make(map[string][]int, len(w.slots))
	for _, slot := range w.slots {
		slots[slot] = nil
	}
	for i, p := range s.pods {
		if p.workload != w {
			continue
		}
		if others, wanted := slots[p.slot]; wanted {
			slots[p.slot] = append(others, i)
		} else if !p.deleted() {
			surplus = append(surplus, i)
		}
	}
	return slots, surplus
}

// deletePod returns the state in which that pod has been deleted. One without a node goes at once.
func (s *state) deletePod(i int) *state {
	if !s.pods[i].hasNode() {
		return s.withoutPod(i)
	}
	object := *s.pods[i].object
	object.DeletionTimestamp = &metav1.Time{}
	next := s.clone()
	next.pods[i].phase = terminating
	next.pods[i].object = &object
	return next
}

func (s *state) withoutPod(i int) *state {
	next := s.clone()
	next.pods = slices.Delete(next.pods, i, i+1)
	return next
}

// objectOn makes the object for a pod on a node. Only a StatefulSet's and a bare pod's name can be foreseen.
func (sim *simulation) objectOn(node string, p pod) *corev1.Pod {
	object := *p.spec
	if p.object != nil {
		object = *p.object
	} else if !p.workload.is("StatefulSet", "Pod") {
		object.Name += "-(new)"
	}
	sim.lastUID++
	object.UID = types.UID(snapshot.SimulatedUID + strconv.Itoa(sim.lastUID))
	object.Spec.NodeName = node
	return &object
}
