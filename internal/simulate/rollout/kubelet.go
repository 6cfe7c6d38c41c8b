package rollout

import (
	"slices"

	"github.com/whystuck/whystuck/internal/kube"
)

func (sim *simulation) startPods(s *state, o *order, take yield) bool {
	startable := s.positions(func(p pod) bool { return p.phase == bound && sim.canStart(s, p) })
	start := func(i int) *state {
		next := s.clone()
		sim.markStarted(next, i)
		return next
	}
	return yieldEach(arrange(o, startable), start, take)
}

func (sim *simulation) finishTerminating(s *state, o *order, take yield) bool {
	ending := s.positions(func(p pod) bool { return p.phase == terminating })
	return yieldEach(arrange(o, ending), s.withoutPod, take)
}

// markStarted changes a state that has not been yielded yet.
func (sim *simulation) markStarted(s *state, i int) {
	p := &s.pods[i]
	p.phase = ready
	p.attached = true
	if sim.runsToCompletion(p.workload) {
		s.replicas[p.workload.wanted().index]--
		s.pods = slices.Delete(s.pods, i, i+1)
	}
}

func (sim *simulation) canStart(s *state, p pod) bool {
	node := sim.world.Nodes.Get("", p.node())
	nodeIsDown := node != nil && !kube.NodeReady(node)
	if nodeIsDown && !sim.Predicting {
		return false
	}
	return p.missingConfig == nil && sim.attachConflict(s, p) == nil
}

// attachConflict returns a PVC of the pod that is attached to another node, or nil.
func (sim *simulation) attachConflict(s *state, p pod) *Conflict {
	if p.attached {
		return nil
	}
	for _, pvc := range p.singleNodePVCs {
		holder := sim.pvcHolders[pvc]
		if holder != nil && holder.Spec.NodeName != p.node() && sim.scheduler != nil {
			return &Conflict{Claim: pvc.Name, Holder: holder}
		}
		for _, other := range s.pods {
			if other.attached && other.node() != p.node() && slices.Contains(other.singleNodePVCs, pvc) {
				return &Conflict{Claim: pvc.Name, Holder: other.object, Own: other.workload == p.workload, Outdated: other.outdated()}
			}
		}
	}
	return nil
}
