package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/kube"
)

// create has a pod made, if admission lets it in.
func (r *run) create(s *state, rev *revision, slot string) *state {
	if rev.template == nil {
		return nil
	}
	m := r.newModel(rev, slot)
	if len(r.refusals(s, m)) > 0 {
		rev.member.refused = m
		return nil
	}
	r.creates = r.creates || !rev.member.optional
	next := s.clone()
	next.pods = append(next.pods, pod{model: m, phase: pending})
	return next
}

// deleteOne yields each way of deleting one of the pods that match: one without a node before one that is unready, and that before any other.
func deleteOne(s *state, matches func(pod) bool, take yield) bool {
	rank := func(p pod) int { return slices.Index([]phase{pending, asleep, bound, broken, ready}, p.phase) }
	var victims []int
	for i, p := range s.pods {
		switch {
		case !p.active() || !matches(p):
		case len(victims) == 0 || rank(p) < rank(s.pods[victims[0]]):
			victims = []int{i}
		case rank(p) == rank(s.pods[victims[0]]) && !slices.ContainsFunc(victims, func(j int) bool { return s.pods[j].node() == p.node() && s.pods[j].model == p.model }):
			victims = append(victims, i)
		}
	}
	for _, i := range victims {
		if !take(s.delete(i)) {
			return false
		}
	}
	return true
}

// keepCount is the controller of a ReplicaSet, a Job and the like, which minds only how many pods there are.
func (r *run) keepCount(m *member, s *state, take yield) bool {
	return r.reconcile(s, m.wanted(), func(p pod) bool { return p.member == m }, take)
}

func (r *run) reconcile(s *state, rev *revision, owns func(pod) bool, take yield) bool {
	// A bare pod can be made again only once its name is free.
	switch have := s.count(func(p pod) bool { return owns(p) && (p.active() || rev.member.ref.Kind == "Pod") }); {
	case have > s.replicas[rev.index]:
		return deleteOne(s, owns, take)
	case have < s.replicas[rev.index]:
		if next := r.create(s, rev, ""); next != nil {
			return take(next)
		}
	}
	return true
}

// replicaSetsOf returns a Deployment's ReplicaSets. It indexes all of a namespace when it first meets that.
func (r *run) replicaSetsOf(d *appsv1.Deployment) []*appsv1.ReplicaSet {
	if r.replicaSets[d.Namespace] == nil {
		byOwner := map[string][]*appsv1.ReplicaSet{}
		for _, set := range r.Before.ReplicaSets.In(d.Namespace) {
			if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.Kind == "Deployment" {
				byOwner[owner.Name] = append(byOwner[owner.Name], set)
			}
		}
		r.replicaSets[d.Namespace] = byOwner
	}
	return r.replicaSets[d.Namespace][d.Name]
}

func (r *run) joinDeployment(m *member, d *appsv1.Deployment) {
	m.control, m.replaces = (*run).controlDeployment, true
	if d.Spec.Paused {
		r.doubt("that " + m.ref.String() + " is paused")
	}
	sets := r.replicaSetsOf(d)
	slices.SortStableFunc(sets, func(a, b *appsv1.ReplicaSet) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	byHash, wanted := map[string]*revision{}, (*revision)(nil)
	for _, set := range sets {
		hash := set.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if byHash[hash] = r.revise(m, &set.Spec.Template, hash, int(ptr.Deref(set.Spec.Replicas, 1))); wanted == nil && kube.SameTemplate(&set.Spec.Template, &d.Spec.Template) {
			wanted = byHash[hash]
		}
	}
	before := kube.TemplateOf(r.Before.Find(m.ref))
	for _, pod := range r.Before.PodsUnder(m.ref) {
		hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if byHash[hash] == nil {
			byHash[hash] = r.revise(m, nil, hash, 0)
			r.doubt("the ReplicaSets of " + m.ref.String())
		}
		rev := byHash[hash]
		if rev.template == nil && pod.DeletionTimestamp == nil {
			rev.replicas++
		}
		m.existing = append(m.existing, existing{pod, rev})
		if _, given := r.Samples[m.ref]; !given && rev.template != nil && (m.sample.Pod == nil || kube.SameTemplate(rev.template, before)) {
			m.sample = Sample{pod, rev.template}
		}
	}
	// When only one ReplicaSet has pods, a change of replicas goes to that one before anything else happens.
	active := slices.DeleteFunc(slices.Clone(m.revisions), func(rev *revision) bool { return rev.replicas == 0 })
	if old, ok := kube.WorkloadOf(r.Before.Find(m.ref)); ok && int(old.Desired) != m.desired && len(active) == 1 {
		active[0].replicas = m.desired
	} else if ok && int(old.Desired) != m.desired && len(active) > 1 {
		r.doubt("scaling " + m.ref.String() + " in the middle of a rollout")
	}
	if wanted == nil {
		r.admitMaker(r.revise(m, &d.Spec.Template, nextHash, 0), &appsv1.ReplicaSet{})
	} else {
		m.revisions = append(slices.DeleteFunc(m.revisions, func(rev *revision) bool { return rev == wanted }), wanted)
	}
}

// Bounds returns how many pods a rolling update may have beyond its replicas, and how many of those may be unavailable.
func Bounds(d *appsv1.Deployment) (surge, unavailable int) {
	replicas, update := int(ptr.Deref(d.Spec.Replicas, 1)), d.Spec.Strategy.RollingUpdate
	if update == nil {
		return 0, replicas
	}
	surge, _ = intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(update.MaxSurge, intstr.FromInt32(0)), replicas, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(update.MaxUnavailable, intstr.FromInt32(0)), replicas, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, min(unavailable, replicas)
}

func (r *run) controlDeployment(m *member, s *state, take yield) bool {
	settled := true
	for _, rev := range m.revisions {
		owns := func(p pod) bool { return p.revision == rev }
		settled = settled && s.count(func(p pod) bool { return owns(p) && p.active() }) <= s.replicas[rev.index]
		if !r.reconcile(s, rev, owns, take) {
			return false
		}
	}
	if !settled {
		return true
	}
	next := s.clone()
	if d := m.object.(*appsv1.Deployment); d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		recreate(m, next)
	} else {
		roll(m, d, next)
	}
	return slices.Equal(next.replicas, s.replicas) || take(next)
}

func recreate(m *member, s *state) {
	old := s.count(func(p pod) bool { return p.member == m && p.outdated() })
	for _, rev := range m.revisions[:len(m.revisions)-1] {
		old, s.replicas[rev.index] = old+s.replicas[rev.index], 0
	}
	if old == 0 {
		s.replicas[m.wanted().index] = m.desired
	}
}

// roll scales the ReplicaSets as one sync of the Deployment controller does.
func roll(m *member, d *appsv1.Deployment, s *state) {
	surge, unavailable := Bounds(d)
	available := func(rev *revision) int {
		return s.count(func(p pod) bool { return p.revision == rev && p.phase == ready })
	}
	total, allAvailable := 0, 0
	for _, rev := range m.revisions {
		total, allAvailable = total+s.replicas[rev.index], allAvailable+available(rev)
	}
	fresh, old := &s.replicas[m.wanted().index], m.revisions[:len(m.revisions)-1]
	if scaled := min(m.desired, *fresh+max(0, m.desired+surge-total)); scaled != *fresh {
		*fresh = scaled
		return
	}
	least := m.desired - unavailable
	spare := total - least - (*fresh - available(m.wanted()))
	if spare <= 0 {
		return
	}
	for _, rev := range old {
		unhealthy := max(0, min(spare, s.replicas[rev.index]-available(rev)))
		s.replicas[rev.index], spare = s.replicas[rev.index]-unhealthy, spare-unhealthy
	}
	spare = allAvailable - least
	for _, rev := range old {
		healthy := max(0, min(spare, s.replicas[rev.index]))
		s.replicas[rev.index], spare = s.replicas[rev.index]-healthy, spare-healthy
	}
}
