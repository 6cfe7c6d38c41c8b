package rollout

import "slices"

// syncReplicas is the controller of a ReplicaSet, a Job and the like, which minds only how many pods there are.
func (sim *simulation) syncReplicas(w *workload, s *state, take yield) bool {
	return sim.manageReplicas(s, w.wanted(), func(p pod) bool { return p.workload == w }, take)
}

// manageReplicas creates or deletes one pod, to bring the number that it owns nearer to the revision's replicas.
func (sim *simulation) manageReplicas(s *state, rev *revision, owns func(pod) bool, take yield) bool {
	// A bare pod can be made again only once its name is free.
	countsDeleted := rev.workload.is("Pod")
	have := s.count(func(p pod) bool { return owns(p) && (countsDeleted || !p.deleted()) })
	want := s.replicas[rev.index]
	if have > want {
		return yieldEach(deletionCandidates(s, owns), s.deletePod, take)
	}
	if have < want {
		if next := sim.createPod(s, rev, ""); next != nil {
			return take(next)
		}
	}
	return true
}

// createPod returns the state with one more pod, or nil if admission does not let it in.
func (sim *simulation) createPod(s *state, rev *revision, slot string) *state {
	if rev.template == nil {
		return nil
	}
	model := sim.modelOfNewPod(rev, slot)
	if len(sim.refusals(s, model)) > 0 {
		rev.workload.refused = model
		return nil
	}
	if !rev.workload.optional {
		sim.creates = true
	}
	next := s.clone()
	next.pods = append(next.pods, pod{podModel: model, phase: pending})
	return next
}

// deletionOrder is how a controller picks a pod to delete: one without a node, then one that is unready, then any other.
var deletionOrder = []phase{pending, notRetried, bound, failing, ready}

// deletionCandidates returns the positions of the pods that a controller may delete next. Like pods on one node count once.
func deletionCandidates(s *state, owns func(pod) bool) (candidates []int) {
	bestRank := len(deletionOrder)
	for i, p := range s.pods {
		if p.deleted() || !owns(p) {
			continue
		}
		alike := func(j int) bool { return s.pods[j].node() == p.node() && s.pods[j].podModel == p.podModel }
		switch rank := slices.Index(deletionOrder, p.phase); {
		case rank < bestRank:
			bestRank = rank
			candidates = []int{i}
		case rank == bestRank && !slices.ContainsFunc(candidates, alike):
			candidates = append(candidates, i)
		}
	}
	return candidates
}
