package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// initDeployment gives a Deployment one revision for each of its ReplicaSets, and one more if its template is new.
func (sim *simulation) initDeployment(w *workload, view kube.Workload) {
	w.controller = (*simulation).syncDeployment
	w.replacesPods = true
	w.maxSurge, w.maxUnavailable = view.Bounds()
	if view.Rollout().Paused {
		sim.doubt("that " + w.ref.String() + " is paused")
	}

	var wanted *revision
	byHash := map[string]*revision{}
	for _, set := range sim.replicaSetsOf(w.ref) {
		rev := sim.addRevision(w, &set.Spec.Template, set.Labels[appsv1.DefaultDeploymentUniqueLabelKey], int(ptr.Deref(set.Spec.Replicas, 1)))
		byHash[rev.hash] = rev
		if wanted == nil && kube.SameTemplate(rev.template, view.Template) {
			wanted = rev
		}
	}
	sim.assignDeploymentPods(w, byHash)
	sim.applyScaling(w)

	if wanted == nil {
		wanted = sim.addRevision(w, view.Template, nextHash, 0)
		sim.chargeOwner(wanted, &appsv1.ReplicaSet{})
		return
	}
	others := slices.DeleteFunc(w.revisions, func(rev *revision) bool { return rev == wanted })
	w.revisions = append(others, wanted)
}

// replicaSetsOf returns a Deployment's ReplicaSets, oldest first. It indexes all of a namespace when it first meets that.
func (sim *simulation) replicaSetsOf(deployment finding.Ref) []*appsv1.ReplicaSet {
	byOwner := sim.replicaSets[deployment.Namespace]
	if byOwner == nil {
		byOwner = map[string][]*appsv1.ReplicaSet{}
		for _, set := range sim.Before.ReplicaSets.In(deployment.Namespace) {
			if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.Kind == "Deployment" {
				byOwner[owner.Name] = append(byOwner[owner.Name], set)
			}
		}
		sim.replicaSets[deployment.Namespace] = byOwner
	}
	owned := byOwner[deployment.Name]
	slices.SortStableFunc(owned, func(a, b *appsv1.ReplicaSet) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return owned
}

// assignDeploymentPods gives each pod to the revision of its hash, and picks the sample: if possible, a pod of the latest template.
func (sim *simulation) assignDeploymentPods(w *workload, byHash map[string]*revision) {
	latest := kube.TemplateOf(sim.Before.Find(w.ref))
	_, sampleGiven := sim.Samples[w.ref]
	for _, pod := range sim.Before.PodsUnder(w.ref) {
		hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if byHash[hash] == nil {
			byHash[hash] = sim.addRevision(w, nil, hash, 0)
			sim.doubt(unseenReplicaSets + w.ref.String())
		}
		rev := byHash[hash]
		w.existing = append(w.existing, existingPod{pod, rev})
		if rev.template == nil {
			// Without its ReplicaSet, only the pods tell how far a revision is scaled.
			if pod.DeletionTimestamp == nil {
				rev.replicas++
			}
			continue
		}
		if !sampleGiven && (w.sample.Pod == nil || kube.SameTemplate(rev.template, latest)) {
			w.sample = Sample{pod, rev.template}
		}
	}
}

// applyScaling gives a change of replicas to the only ReplicaSet that has any, as the controller does before anything else.
func (sim *simulation) applyScaling(w *workload) {
	before, existed := kube.WorkloadOf(sim.Before.Find(w.ref))
	if !existed || int(before.Desired) == w.desired {
		return
	}
	active := slices.DeleteFunc(slices.Clone(w.revisions), func(rev *revision) bool { return rev.replicas == 0 })
	switch {
	case len(active) == 1:
		active[0].replicas = w.desired
	case len(active) > 1:
		sim.doubt("scaling " + w.ref.String() + " in the middle of a rollout")
	}
}

// syncDeployment runs the controllers of a Deployment's ReplicaSets, and once they have no pod to delete, its own.
func (sim *simulation) syncDeployment(w *workload, s *state, take yield) bool {
	hasSurplus := false
	for _, rev := range w.revisions {
		owns := func(p pod) bool { return p.revision == rev }
		hasSurplus = hasSurplus || s.count(func(p pod) bool { return owns(p) && !p.deleted() }) > s.replicas[rev.index]
		if !sim.manageReplicas(s, rev, owns, take) {
			return false
		}
	}
	if hasSurplus {
		return true
	}
	next := s.clone()
	if w.object.(*appsv1.Deployment).Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		scaleForRecreate(w, next)
	} else {
		scaleForRollingUpdate(w, next)
	}
	return slices.Equal(next.replicas, s.replicas) || take(next)
}

// scaleForRecreate scales the old ReplicaSets to zero, and the new one up once all their pods have gone.
func scaleForRecreate(w *workload, s *state) {
	old := s.count(func(p pod) bool { return p.workload == w && p.outdated() })
	for _, rev := range w.oldRevisions() {
		old += s.replicas[rev.index]
		s.replicas[rev.index] = 0
	}
	if old == 0 {
		s.replicas[w.wanted().index] = w.desired
	}
}

// scaleForRollingUpdate is one sync of the Deployment controller. It scales the new ReplicaSet if it can, and else the old ones down.
func scaleForRollingUpdate(w *workload, s *state) {
	available := func(rev *revision) int {
		return s.count(func(p pod) bool { return p.revision == rev && p.phase == ready })
	}
	var total, totalAvailable int
	for _, rev := range w.revisions {
		total += s.replicas[rev.index]
		totalAvailable += available(rev)
	}

	newReplicas := s.replicas[w.wanted().index]
	mayAdd := max(0, w.desired+w.maxSurge-total)
	if scaled := min(w.desired, newReplicas+mayAdd); scaled != newReplicas {
		s.replicas[w.wanted().index] = scaled
		return
	}

	minAvailable := w.desired - w.maxUnavailable
	newUnavailable := newReplicas - available(w.wanted())
	mayRemove := total - minAvailable - newUnavailable
	if mayRemove <= 0 {
		return
	}
	// Unhealthy replicas go first, since that costs no availability.
	for _, rev := range w.oldRevisions() {
		unhealthy := max(0, min(mayRemove, s.replicas[rev.index]-available(rev)))
		s.replicas[rev.index] -= unhealthy
		mayRemove -= unhealthy
	}
	mayRemove = totalAvailable - minAvailable
	for _, rev := range w.oldRevisions() {
		healthy := max(0, min(mayRemove, s.replicas[rev.index]))
		s.replicas[rev.index] -= healthy
		mayRemove -= healthy
	}
}
