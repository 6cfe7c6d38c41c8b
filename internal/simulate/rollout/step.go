package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// steps yields every state that can follow, in the order that the temper prefers.
func (r *run) steps(s *state, t *temper, take yield) {
	some := false
	counted := func(next *state) bool { some = true; return take(next) }
	for _, actor := range arrange(t, t.actors) {
		if !actor(r, s, t, counted) {
			return
		}
	}
	// A CronJob runs when the rest has settled, and the scheduler preempts only for a pod that fits nowhere.
	for _, m := range r.members {
		if !some && r.scheduled(m) && !m.control(r, m, s, counted) {
			return
		}
	}
	if !some && r.Predicting && r.fork != nil {
		r.preempt(s, take)
	}
}

func (r *run) scheduled(m *member) bool { return r.Predicting && m.ref.Kind == "CronJob" }

func (r *run) controllers(s *state, t *temper, take yield) bool {
	for _, m := range arrange(t, r.members) {
		if r.scheduled(m) {
			continue
		}
		// Which pod a controller deletes is the only choice that it has.
		var choices []*state
		if m.control(r, m, s, func(next *state) bool { choices = append(choices, next); return len(choices) < t.choices }); len(choices) == 0 {
			continue
		}
		for _, next := range arrange(t, choices) {
			if !take(next) {
				return false
			}
		}
	}
	return true
}

func (r *run) scheduler(s *state, t *temper, take yield) bool {
	var waiting []int
	for i, p := range s.pods {
		if p.phase == pending && !r.held(p.model) && !slices.ContainsFunc(waiting, func(j int) bool { return s.pods[j].model == p.model }) {
			waiting = append(waiting, i)
		}
	}
	for _, i := range arrange(t, waiting) {
		if r.fork == nil {
			if len(r.absentClaims(s.pods[i].model)) == 0 && !take(r.place(s, i, "", nil)) {
				return false
			}
			continue
		}
		r.show(s)
		fits := r.seek(s.pods[i].model).Fitting()
		if len(fits) == 0 && !r.Quick && r.shunned(s, s.pods[i]) {
			next := s.clone()
			if next.pods[i].phase = asleep; !take(next) {
				return false
			}
		}
		slices.SortStableFunc(fits, func(a, b placement.Fit) int { return cmp.Compare(a.Load, b.Load) })
		if r.independent && len(fits) > 0 {
			for _, fit := range fits {
				r.landed[fit.Name] = true
			}
			fits = arrange(t, fits)[:1]
		}
		for _, fit := range arrange(t, fits) {
			if bindings, possible := r.bind(s, s.pods[i].model, fit.Node); possible && !take(r.place(s, i, fit.Name, bindings)) {
				return false
			}
		}
	}
	return true
}

// shunned is true if the anti-affinity of a pod that is going to end keeps this one away, and none of its own keeps it from that pod.
// The scheduler does not notice when such a pod has gone, and tries again only when it next flushes its queue.
func (r *run) shunned(s *state, p pod) bool {
	shuns := func(a, b *corev1.Pod) bool {
		return slices.ContainsFunc(fwk.GetPodAntiAffinityTerms(a.Spec.Affinity), func(term corev1.PodAffinityTerm) bool { return r.fork.Matcher(a, term)(b) })
	}
	return !p.member.optional && slices.ContainsFunc(s.pods, func(other pod) bool {
		return !other.unbound() && (!other.active() || (other.outdated() && other.member.ref.Kind == "Deployment")) && shuns(other.object, p.spec) && !shuns(p.spec, other.object)
	})
}

// absentClaims returns the claims of a pod that are known not to exist, which rules out any node at all.
func (r *run) absentClaims(m *model) []kube.PVCUse {
	return slices.DeleteFunc(kube.PVCsOf(m.spec), func(use kube.PVCUse) bool {
		return !r.world.PVCs.Presence(m.spec.Namespace, use.PVC).Absent()
	})
}

// bind finds static volumes for the pod's unbound claims. The plugin would offer one volume to every pod.
func (r *run) bind(s *state, m *model, node *corev1.Node) (bindings []binding, possible bool) {
	bindings = slices.Clip(s.bindings)
	for _, claim := range m.late {
		if i := slices.IndexFunc(bindings, func(b binding) bool { return b.claim == claim }); i >= 0 {
			if !placement.Reachable(bindings[i].volume, node) {
				return nil, false
			}
			continue
		}
		taken := map[string]*corev1.PersistentVolume{}
		for _, b := range bindings {
			taken[b.volume.Name] = b.volume
		}
		if volume, _ := volumehelpers.FindMatchingVolume(claim, r.world.PVs.All(), node, taken, true, true); volume != nil {
			bindings = append(bindings, binding{claim, volume})
		} else if class := r.classOf(claim); class.Provisioner == volumehelpers.NotSupportedProvisioner {
			return nil, false
		} else if !m.member.optional {
			r.rely(class)
		}
	}
	return bindings, true
}

func (r *run) place(s *state, i int, node string, bindings []binding) *state {
	next := s.clone()
	p := &next.pods[i]
	p.phase, p.object, p.placed, next.bindings = bound, r.occupant(*p, node), true, bindings
	if node != "" && !p.member.optional {
		r.landed[node] = true
	}
	if len(p.exclusive) == 0 && r.startable(next, *p) {
		r.start(next, i)
	}
	return next
}

func (r *run) kubelets(s *state, t *temper, take yield) bool {
	var starting []int
	for i, p := range s.pods {
		if p.phase == bound && r.startable(s, p) {
			starting = append(starting, i)
		}
	}
	for _, i := range arrange(t, starting) {
		next := s.clone()
		if r.start(next, i); !take(next) {
			return false
		}
	}
	return true
}

func (r *run) start(s *state, i int) {
	p := &s.pods[i]
	p.phase, p.attached = ready, true
	if r.Predicting && p.member.batch() {
		s.replicas[p.member.wanted().index]--
		s.pods = slices.Delete(s.pods, i, i+1)
	}
}

func (r *run) startable(s *state, p pod) bool {
	if node := r.world.Nodes.Get("", p.node()); node != nil && !r.Predicting && kube.NodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue {
		return false
	}
	_, conflict := r.conflict(s, p)
	return p.missing == nil && !conflict
}

// conflict finds a claim of the pod that is attached to another node.
func (r *run) conflict(s *state, p pod) (Conflict, bool) {
	for _, claim := range p.exclusive {
		if holder := r.holders[claim]; holder != nil && holder.Spec.NodeName != p.node() && !p.attached && r.fork != nil {
			return Conflict{Claim: claim.name, Holder: holder}, true
		}
		for _, other := range s.pods {
			if other.attached && other.node() != p.node() && !p.attached && slices.Contains(other.exclusive, claim) {
				return Conflict{Claim: claim.name, Holder: other.object, Own: other.member == p.member, Outdated: other.outdated()}, true
			}
		}
	}
	return Conflict{}, false
}

func (r *run) departures(s *state, t *temper, take yield) bool {
	var going []int
	for i, p := range s.pods {
		if p.phase == leaving {
			going = append(going, i)
		}
	}
	for _, i := range arrange(t, going) {
		next := s.clone()
		if next.pods = slices.Delete(next.pods, i, i+1); !take(next) {
			return false
		}
	}
	return true
}

// preempt makes room for one waiting pod by evicting other workloads' pods of lower priority.
func (r *run) preempt(s *state, take yield) {
	for _, p := range s.pods {
		priority := corev1helpers.PodPriority(p.spec)
		if policy := p.spec.Spec.PreemptionPolicy; p.phase != pending || r.held(p.model) || (policy != nil && *policy == corev1.PreemptNever) {
			continue
		}
		r.show(s)
		for _, node := range r.fork.Filter(p.spec).Nodes {
			if _, tainted := node.Blocker(cause.UntoleratedTaint); !node.Meant || tainted || node.Fits() {
				continue
			}
			victims := slices.DeleteFunc(slices.Clone(node.Pods), func(v *corev1.Pod) bool { return r.placed[v] || r.aside[v] || corev1helpers.PodPriority(v) >= priority })
			slices.SortStableFunc(victims, func(a, b *corev1.Pod) int {
				return cmp.Compare(corev1helpers.PodPriority(a), corev1helpers.PodPriority(b))
			})
			for i := range victims {
				next := s.clone()
				next.evicted = append(next.evicted, victims[:i+1]...)
				if r.show(next); len(r.seek(p.model).Fitting(node.Name)) > 0 {
					take(next)
					return
				}
			}
			r.show(s)
		}
	}
}
