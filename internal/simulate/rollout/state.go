package rollout

import (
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
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

type phase byte

const (
	pending phase = 'p'
	// asleep is a pending pod that the scheduler will not try again for 5 minutes, although it may fit.
	asleep phase = 'a'
	// bound has a node, and waits for its volumes and its configuration.
	bound phase = 'b'
	ready phase = 'r'
	// broken is a pod that was there before the change, and fails for a reason that is not replayed.
	broken phase = 'x'
	// leaving has been deleted and still holds its room, and stranded is one that has been leaving for too long already.
	leaving  phase = 'l'
	stranded phase = 's'
)

// pod is one pod in one state.
type pod struct {
	*model
	phase phase
	// object is what stands on its node. It is nil for a pod that is new and has none yet.
	object *corev1.Pod
	// attached is true if it has its volumes, and placed if it got its node in the replay.
	attached, placed bool
}

func (p pod) node() string {
	if p.object == nil {
		return ""
	}
	return p.object.Spec.NodeName
}

func (p pod) unbound() bool  { return p.phase == pending || p.phase == asleep }
func (p pod) active() bool   { return p.phase != leaving && p.phase != stranded }
func (p pod) outdated() bool { return p.revision != p.member.wanted() }

// state is one moment. It is never changed once a step has returned it.
type state struct {
	pods []pod
	// replicas is what each revision is scaled to.
	replicas []int
	// bindings are the static volumes that claims have taken.
	bindings []binding
	// evicted are other workloads' pods that were preempted.
	evicted []*corev1.Pod
}

type binding struct {
	claim  *corev1.PersistentVolumeClaim
	volume *corev1.PersistentVolume
}

// yield takes one possible next state, and is false if no more are wanted.
type yield = func(*state) bool

func (s *state) clone() *state {
	return &state{slices.Clone(s.pods), slices.Clone(s.replicas), slices.Clip(s.bindings), slices.Clip(s.evicted)}
}

// key is equal for states that differ only in which of several like pods is where.
func (s *state) key() string {
	parts := make([]string, 0, len(s.pods)+len(s.bindings))
	for _, p := range s.pods {
		parts = append(parts, strconv.Itoa(p.id)+string(p.phase)+strconv.FormatBool(p.attached)[:1]+p.node())
	}
	for _, b := range s.bindings {
		parts = append(parts, b.claim.Name+"="+b.volume.Name)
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

// delete has a pod deleted. One without a node goes at once.
func (s *state) delete(i int) *state {
	next := s.clone()
	if p := &next.pods[i]; p.unbound() {
		next.pods = slices.Delete(next.pods, i, i+1)
	} else {
		object := *p.object
		object.DeletionTimestamp = &metav1.Time{}
		p.phase, p.object = leaving, &object
	}
	return next
}

// show makes the scheduler's view that of the state.
func (r *run) show(s *state) {
	wanted := make(map[*corev1.Pod]bool, len(s.pods))
	for _, p := range s.pods {
		if !p.unbound() {
			wanted[p.object] = true
		}
	}
	for object := range r.placed {
		if !wanted[object] {
			r.fork.Remove(object)
		}
	}
	for _, p := range s.pods {
		if !p.unbound() && !r.placed[p.object] {
			r.fork.Place(p.object)
		}
	}
	r.placed = wanted
	for object := range r.evicted {
		if !slices.Contains(s.evicted, object) {
			r.fork.Place(object)
			delete(r.evicted, object)
		}
	}
	for _, object := range s.evicted {
		if !r.evicted[object] {
			r.fork.Remove(object)
			r.evicted[object] = true
		}
	}
}

// occupant makes the object for a pod on a node. Only a StatefulSet's and a bare pod's name can be foreseen.
func (r *run) occupant(p pod, node string) *corev1.Pod {
	object := *p.spec
	if p.object != nil {
		object = *p.object
	} else if kind := p.member.ref.Kind; kind != "StatefulSet" && kind != "Pod" {
		object.Name += "-(new)"
	}
	r.serial++
	object.UID, object.Spec.NodeName = types.UID(snapshot.SimulatedUID+strconv.Itoa(r.serial)), node
	return &object
}

// begin makes the first state, from the pods that are there.
func (r *run) begin() *state {
	s, own := &state{}, map[string]bool{}
	for _, m := range r.members {
		for _, e := range m.existing {
			own[e.Namespace+"/"+e.Name] = true
		}
	}
	r.noteOutsiders(own)
	for _, m := range r.members {
		for _, e := range m.existing {
			r.enter(s, e)
		}
	}
	r.openLedgers(s)
	for i, p := range slices.Backward(s.pods) {
		if p.active() && slices.Contains(r.Deleted, p.object) {
			s = s.delete(i)
		}
	}
	if r.fork != nil && !r.Predicting {
		r.joinRivals(s, own)
	}
	for _, rev := range r.revisions {
		s.replicas = append(s.replicas, rev.replicas)
	}
	return s
}

func (r *run) enter(s *state, e existing) {
	if patched := r.After.Pods.Get(e.Namespace, e.Name); patched != nil && !kube.PodScheduled(e.Pod) && !slices.Contains(r.Deleted, e.Pod) {
		e.Pod = patched
	}
	p := pod{model: r.existingModel(e), object: e.Pod, attached: kube.HasMounted(e.Pod)}
	switch {
	case !kube.PodScheduled(e.Pod) && e.DeletionTimestamp != nil:
		return
	case !kube.PodScheduled(e.Pod):
		p.phase = pending
	case e.DeletionTimestamp != nil && r.overdue(e.Pod):
		p.phase = stranded
	case e.DeletionTimestamp != nil:
		p.phase = leaving
	case kube.PodReady(e.Pod):
		p.phase, p.attached = ready, true
	case r.failing(p):
		p.phase = broken
		if !p.member.optional && Current(r.Before, r.Before.Find(p.member.ref), e.Pod) {
			r.doubt(fmt.Sprintf("why pod %s is not ready", e.Name))
		}
	default:
		p.phase = bound
	}
	if !p.unbound() {
		r.placed[e.Pod] = true
	}
	s.pods = append(s.pods, p)
}

func (r *run) overdue(pod *corev1.Pod) bool {
	return r.Before.Taken.Sub(pod.DeletionTimestamp.Time) > time.Minute
}

// failing is true of a bound, unready pod that is neither just starting nor waiting for something that is replayed.
func (r *run) failing(p pod) bool {
	lacked := false
	for _, ref := range kube.ConfigReferences(p.spec) {
		lacked = lacked || r.Before.ConfigPresence(ref).Absent()
	}
	if lacked || (!p.attached && len(p.exclusive) > 0) {
		return false
	}
	for _, c := range kube.Containers(p.object) {
		if reason := c.Waiting().Reason; c.Status.RestartCount > 0 || (reason != "" && reason != "ContainerCreating" && reason != "PodInitializing") {
			return true
		}
	}
	return r.Before.Taken.Sub(kube.ScheduledAt(p.object)) > 2*time.Minute
}

// noteOutsiders lets the other pods go that are on their way out.
func (r *run) noteOutsiders(own map[string]bool) {
	for _, object := range r.Before.Deleted("") {
		if pod, ok := object.(*corev1.Pod); ok && r.fork != nil && !own[pod.Namespace+"/"+pod.Name] && !r.overdue(pod) {
			r.fork.Remove(pod)
			r.waits = true
		}
	}
	for _, pod := range r.Before.Pods.All() {
		if !r.Patient || r.fork == nil {
			break
		}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "Job" && !kube.PodFinished(pod) && !own[pod.Namespace+"/"+pod.Name] {
			r.fork.Remove(pod)
			r.waits = true
		}
	}
	for _, claim := range r.claimNames() {
		for _, pod := range r.Before.PodsUsing(claim.namespace, claim.name) {
			if !own[pod.Namespace+"/"+pod.Name] && pod.Spec.NodeName != "" && !kube.PodFinished(pod) && (pod.DeletionTimestamp == nil || r.overdue(pod)) &&
				(r.holders[claim] == nil || kube.HasMounted(pod) && !kube.HasMounted(r.holders[claim])) {
				r.holders[claim] = pod
			}
		}
	}
}

// mostRivals is how many other waiting pods are followed, and mostCandidates how many different ones are tested for that.
const mostRivals, mostCandidates = 40, 300

// joinRivals follows the other waiting pods that could take room which the change frees or adds.
// Of too many it follows none, since the replay then proves nothing either way.
func (r *run) joinRivals(s *state, own map[string]bool) {
	var opened []string
	for _, node := range r.After.Nodes.All() {
		if !r.After.Nodes.Same(&r.Before.Nodes) && node != r.Before.Nodes.Get("", node.Name) {
			opened = append(opened, node.Name)
		}
	}
	for _, p := range s.pods {
		if !p.unbound() && (p.outdated() || !p.active()) {
			opened = appendNew(opened, p.node())
		}
	}
	if len(opened) == 0 {
		return
	}
	r.show(&state{})
	var rivals []pod
	bySibling := map[*corev1.Pod]*model{}
	for _, waiting := range r.Before.PodsOn("") {
		if own[waiting.Namespace+"/"+waiting.Name] || kube.PodFinished(waiting) || waiting.DeletionTimestamp != nil || len(waiting.Spec.SchedulingGates) > 0 {
			continue
		}
		first := r.Before.Siblings(waiting)[0]
		if owner := metav1.GetControllerOfNoCopy(waiting); owner != nil && (owner.Kind == "StatefulSet" || owner.Kind == "DaemonSet") {
			first = waiting
		}
		like, seen := bySibling[first]
		if !seen && len(bySibling) == mostCandidates {
			r.doubt(fmt.Sprintf("more than %s that wait for a node", phrase.Count(mostCandidates, "other workload")))
			return
		}
		if !seen && len(r.fork.Seek(waiting).Fitting(opened...)) > 0 {
			m := &member{ref: snapshot.RefOf(waiting), optional: true}
			like = r.addModel(r.revise(m, nil, "", 0), modelKey{existing: true}, waiting)
		}
		if bySibling[first] = like; like == nil {
			continue
		}
		if len(rivals) == mostRivals {
			r.doubt(fmt.Sprintf("more than %s that wait for the same room", phrase.Count(mostRivals, "other pod")))
			return
		}
		rivals = append(rivals, pod{model: like, phase: pending, object: waiting})
	}
	s.pods = append(s.pods, rivals...)
}

// isIndependent is true if all the pods to be placed are alike, and fit or do not fit each node by itself.
func (r *run) isIndependent(s *state) bool {
	if len(r.members) != 1 || slices.ContainsFunc(s.pods, func(p pod) bool { return p.phase == pending && (p.outdated() || p.member.optional) }) {
		return false
	}
	m := r.members[0]
	if slices.ContainsFunc(m.revisions, func(rev *revision) bool {
		return rev != m.wanted() && rev.replicas > s.count(func(p pod) bool { return p.revision == rev })
	}) {
		return false
	}
	plain := func(spec *corev1.PodSpec) bool {
		return len(placement.Terms(spec))+len(spec.TopologySpreadConstraints)+len(kube.PVCsOf(&corev1.Pod{Spec: *spec})) == 0
	}
	return plain(&r.newModel(m.wanted(), append(m.slots, "")[0]).spec.Spec) && !slices.ContainsFunc(s.pods, func(p pod) bool { return !plain(&p.spec.Spec) })
}
