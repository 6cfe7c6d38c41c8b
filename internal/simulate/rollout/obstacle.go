package rollout

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Obstacle is what one workload is stuck on when nothing more can happen.
type Obstacle struct {
	Workload finding.Ref
	// Pod is the one that does not get further, or that is refused. It is nil if the workload waits for something that is not simulated.
	Pod *corev1.Pod
	// Portrait is that pod, with its status, in the outcome's World. It is set once that has been made.
	Portrait *corev1.Pod
	// Likely is true if this happens in the most realistic order, and Always if in every one that was tried.
	Likely, Always bool
	// Outdated is true if that pod is of an earlier template.
	Outdated bool
	// Desired is how many pods the workload wants, Made how many up-to-date ones it has, and Ready how many of those are ready.
	Desired, Made, Ready int
	// Lingering is how many outdated pods it still has, with a node or without.
	Lingering int
	// Old are its outdated pods that have a node, and New its up-to-date ones that do.
	Old, New []*corev1.Pod

	// One of these says what the pod is stuck on, unless it is gated or its scheduler is absent.
	Refusals []string
	Conflict *Conflict
	Missing  *kube.ConfigReference
	// Asleep is true if only the scheduler's periodic retry would place it.
	Asleep bool
	// Unplaced is true if no node fits it. Nodes then tells why.
	Unplaced bool

	sim      *simulation
	workload *workload
	end      *state
	// stuck is the pod of that state that is not ready, if there is one.
	stuck *pod
}

// Conflict is a PVC that is attached to another node than the pod's.
type Conflict struct {
	Claim  string
	Holder *corev1.Pod
	// Own is true if the holder is of the same workload, and Outdated if it is of an earlier template.
	Own, Outdated bool
}

// Nodes returns every blocker of every node, for a pod that is unplaced. It is nil if scheduling is left out.
func (o *Obstacle) Nodes() *placement.Result {
	if o.sim.scheduler == nil {
		return nil
	}
	o.sim.setSchedulerView(o.end)
	return o.sim.scheduler.Filter(o.Pod)
}

// Quotas returns the quotas of the workload's namespace as they then stand.
func (o *Obstacle) Quotas() []*corev1.ResourceQuota {
	return o.sim.quotasIn(o.end, o.Workload.Namespace)
}

// Storage returns the snapshot with its PVCs as they then stand.
func (o *Obstacle) Storage() *snapshot.Snapshot { return o.sim.world }

func (sim *simulation) obstacle(w *workload, end *state) *Obstacle {
	o := &Obstacle{Workload: w.ref, Desired: w.desired, sim: sim, workload: w, end: end}
	for i, p := range end.pods {
		if p.workload == w && !p.deleted() {
			o.countPod(p)
			o.considerStuck(&end.pods[i])
		}
	}
	refused := sim.refusedPod(w, end)
	switch {
	case refused != nil && (o.stuck == nil || o.stuck.outdated()):
		o.Pod = refused.spec
		o.Refusals = sim.refusals(end, refused)
	case o.stuck != nil:
		o.explain(*o.stuck)
	}
	return o
}

func (o *Obstacle) countPod(p pod) {
	if p.outdated() {
		o.Lingering++
		if p.hasNode() {
			o.Old = append(o.Old, p.object)
		}
		return
	}
	o.Made++
	if p.phase == ready {
		o.Ready++
	}
	if p.hasNode() {
		o.New = append(o.New, p.object)
	}
}

// considerStuck keeps the first unready pod, and prefers one that is up to date.
func (o *Obstacle) considerStuck(p *pod) {
	if p.phase == ready {
		return
	}
	if o.stuck == nil || (o.stuck.outdated() && !p.outdated()) {
		o.stuck = p
	}
}

// refusedPod returns the pod that the workload's controller fails to create in that state, or nil.
func (sim *simulation) refusedPod(w *workload, s *state) *podModel {
	w.refused = nil
	w.controller(sim, w, s, func(*state) bool { return false })
	return w.refused
}

func (o *Obstacle) explain(stuck pod) {
	switch stuck.phase {
	case notRetried:
		o.Pod = stuck.spec
		o.Asleep = true
	case pending:
		o.Pod = stuck.spec
		o.Outdated = stuck.outdated()
		o.Unplaced = o.sim.isQueued(stuck)
	default:
		o.Pod = stuck.object
		o.Outdated = stuck.outdated()
		o.Missing = stuck.missingConfig
		o.Conflict = o.sim.attachConflict(o.end, stuck)
	}
}
