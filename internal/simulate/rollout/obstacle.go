package rollout

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Obstacle is what one workload is stuck on when nothing more can happen.
type Obstacle struct {
	Workload finding.Ref
	// Pod is the one that does not get further, or that is refused. It is nil if the workload waits for something that is not replayed.
	Pod *corev1.Pod
	// Portrait is that pod in the outcome's World, once that has been made.
	Portrait *corev1.Pod
	// Likely is true if this happens in the most realistic order, and Always if in every one that was tried.
	Likely, Always bool
	// Outdated is true if that pod is of an earlier template.
	Outdated bool
	// Desired is how many pods the workload wants, Made how many up-to-date ones it has, and Ready how many of those are ready.
	Desired, Made, Ready int
	// Lingering is how many outdated pods it still has, with a node or without.
	Lingering int
	// Old are its outdated pods that still hold room, and New its up-to-date ones that do.
	Old, New []*corev1.Pod

	// One of these says what the pod is stuck on, unless it is gated or its scheduler is absent.
	Refusals []string
	Conflict *Conflict
	Missing  *kube.ConfigReference
	// Asleep is true if only the scheduler's periodic retry would place it.
	Asleep bool
	// Unplaced is true if no node fits it. Nodes then tells why.
	Unplaced bool

	run    *run
	member *member
	end    *state
	// position is that of the pod in the state, or -1.
	position int
}

// Conflict is a claim that is attached to another node than the pod's.
type Conflict struct {
	Claim  string
	Holder *corev1.Pod
	// Own is true if the holder is of the same workload, and Outdated if it is of an earlier template.
	Own, Outdated bool
}

// Nodes returns every blocker of every node, for a pod that is unplaced. It is nil if placement is left out.
func (o *Obstacle) Nodes() *placement.Result {
	if o.run.fork == nil {
		return nil
	}
	o.run.show(o.end)
	return o.run.fork.Filter(o.Pod)
}

// Quotas returns the quotas of the workload's namespace as they then stand.
func (o *Obstacle) Quotas() []*corev1.ResourceQuota { return o.run.quotas(o.end, o.Workload.Namespace) }

// Storage returns the snapshot with its claims as they then stand.
func (o *Obstacle) Storage() *snapshot.Snapshot { return o.run.world }

func (r *run) obstacle(m *member, end *state) *Obstacle {
	o := &Obstacle{Workload: m.ref, Desired: m.desired, run: r, member: m, end: end, position: -1}
	var stuck *pod
	for i, p := range end.pods {
		if p.member != m || !p.active() {
			continue
		}
		if p.phase != ready && (stuck == nil || (stuck.outdated() && !p.outdated())) {
			stuck, o.position = &p, i
		}
		switch {
		case !p.outdated():
			if o.Made++; p.phase == ready {
				o.Ready++
			}
			if !p.unbound() {
				o.New = append(o.New, p.object)
			}
		case !p.unbound():
			o.Old = append(o.Old, p.object)
			fallthrough
		default:
			o.Lingering++
		}
	}
	m.refused = nil
	m.control(r, m, end, func(*state) bool { return false })
	switch {
	case m.refused != nil && (stuck == nil || stuck.outdated()):
		o.Pod, o.Refusals = m.refused.spec, r.refusals(end, m.refused)
	case stuck == nil:
	case stuck.phase == asleep:
		o.Pod, o.Asleep = stuck.spec, true
	case stuck.phase == pending:
		o.Pod, o.Outdated, o.Unplaced = stuck.spec, stuck.outdated(), !r.held(stuck.model)
	default:
		o.Pod, o.Outdated, o.Missing = stuck.object, stuck.outdated(), stuck.missing
		if conflict, found := r.conflict(end, *stuck); found {
			o.Conflict = &conflict
		}
	}
	return o
}

// World returns the snapshot as it is when the obstacles have been met: with the pods, claims and quotas of that moment.
func (o *Outcome) World() *snapshot.Snapshot {
	r, change := o.run, snapshot.Overlay{}
	for _, m := range r.members {
		for _, e := range m.existing {
			change.Remove = append(change.Remove, e.Pod)
		}
		for _, quota := range r.quotas(o.end, m.ref.Namespace) {
			change.Put = append(change.Put, quota)
		}
	}
	for _, victim := range o.end.evicted {
		change.Remove = append(change.Remove, victim)
	}
	bindings := slices.Clone(o.end.bindings)
	isBound := map[*corev1.PersistentVolumeClaim]bool{}
	for _, b := range bindings {
		isBound[b.claim] = true
	}
	for _, p := range o.end.pods {
		for _, claim := range p.late {
			if !p.unbound() && !isBound[claim] {
				isBound[claim] = true
				bindings = append(bindings, binding{claim, provision(claim, r.classOf(claim))})
			}
		}
	}
	for _, b := range bindings {
		change.Put = append(change.Put, b.objects()...)
	}
	portraits := r.portraits(o.end.pods)
	for _, portrait := range portraits {
		change.Put = append(change.Put, portrait)
	}
	for _, obstacle := range o.Obstacles {
		if obstacle.position >= 0 {
			obstacle.Portrait = portraits[obstacle.position]
		}
	}
	return r.world.With(change)
}

// portraits portrays the pods, and numbers those that would have the same name.
func (r *run) portraits(pods []pod) []*corev1.Pod {
	portraits, named := make([]*corev1.Pod, len(pods)), map[finding.Ref]int{}
	for i, p := range pods {
		portraits[i] = r.portray(p)
		ref := snapshot.RefOf(portraits[i])
		if named[ref]++; named[ref] > 1 {
			portraits[i].Name = fmt.Sprintf("%s-(new-%d)", p.member.ref.Name, named[ref])
		}
	}
	return portraits
}

// portray gives a pod the status that it would have.
func (r *run) portray(p pod) *corev1.Pod {
	if p.object != nil && !p.placed {
		return snapshot.Copy(p.object)
	}
	object := r.occupant(p, p.node())
	condition := func(kind corev1.PodConditionType, status corev1.ConditionStatus, reason string) {
		object.Status.Conditions = append(object.Status.Conditions, corev1.PodCondition{Type: kind, Status: status, Reason: reason})
	}
	object.CreationTimestamp, object.Status = metav1.Time{}, corev1.PodStatus{Phase: corev1.PodPending}
	switch {
	case p.phase == pending && !r.held(p.model):
		condition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonUnschedulable)
	case p.phase == pending:
	case p.phase == ready:
		object.Status.Phase = corev1.PodRunning
		condition(corev1.PodReady, corev1.ConditionTrue, "")
		fallthrough
	default:
		condition(corev1.PodScheduled, corev1.ConditionTrue, "")
	}
	return object
}
