package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// setSchedulerView makes the scheduler's view of the nodes that of the state. It changes only the pods that differ.
func (sim *simulation) setSchedulerView(s *state) {
	onNodes := make(map[*corev1.Pod]bool, len(s.pods))
	for _, p := range s.pods {
		if p.hasNode() {
			onNodes[p.object] = true
		}
	}
	for object := range sim.placed {
		if !onNodes[object] {
			sim.scheduler.Remove(object)
		}
	}
	for _, p := range s.pods {
		if p.hasNode() && !sim.placed[p.object] {
			sim.scheduler.Place(p.object)
		}
	}
	sim.placed = onNodes

	for object := range sim.preempted {
		if !slices.Contains(s.preempted, object) {
			sim.scheduler.Place(object)
			delete(sim.preempted, object)
		}
	}
	for _, object := range s.preempted {
		if !sim.preempted[object] {
			sim.scheduler.Remove(object)
			sim.preempted[object] = true
		}
	}
}

// isQueued is true of a pending pod that a scheduler looks at: it has no gate, and its scheduler runs.
func (sim *simulation) isQueued(p pod) bool {
	return p.phase == pending && len(p.spec.Spec.SchedulingGates) == 0 && !slices.Contains(sim.Absent, p.spec.Spec.SchedulerName)
}

func (sim *simulation) finderOf(model *podModel) *placement.Finder {
	if model.finder != nil {
		return model.finder
	}
	model.finder = sim.scheduler.NewFinder(model.spec)
	name := model.spec.Spec.SchedulerName
	if name != "" && name != corev1.DefaultSchedulerName && !model.workload.optional {
		sim.doubt("the rules of scheduler " + name)
	}
	return model.finder
}

func (sim *simulation) schedulePods(s *state, o *order, take yield) bool {
	// Pods of one model are interchangeable, so one of each is enough.
	var queue []int
	for i, p := range s.pods {
		sameModel := func(queued int) bool { return s.pods[queued].podModel == p.podModel }
		if sim.isQueued(p) && !slices.ContainsFunc(queue, sameModel) {
			queue = append(queue, i)
		}
	}
	for _, i := range arrange(o, queue) {
		if !sim.schedulePod(s, i, o, take) {
			return false
		}
	}
	return true
}

// schedulePod yields a state for each node that the pod may get, the emptiest first.
func (sim *simulation) schedulePod(s *state, i int, o *order, take yield) bool {
	p := s.pods[i]
	if sim.scheduler == nil {
		// Only a missing PVC rules out every node, whatever the nodes are.
		return sim.lacksPVC(p.podModel) || take(sim.bindPod(s, i, "", nil))
	}
	sim.setSchedulerView(s)
	fits := sim.finderOf(p.podModel).Fitting()
	if len(fits) == 0 {
		if sim.Quick || !sim.missesItsRetry(s, p) {
			return true
		}
		next := s.clone()
		next.pods[i].phase = notRetried
		return take(next)
	}
	slices.SortStableFunc(fits, func(a, b placement.Fit) int { return cmp.Compare(a.Load, b.Load) })
	if sim.anyNodeWillDo {
		for _, fit := range fits {
			sim.usedNodes.Insert(fit.Name)
		}
		fits = arrange(o, fits)[:1]
	}
	for _, fit := range arrange(o, fits) {
		bindings, possible := sim.bindLatePVCs(s, p.podModel, fit.Node)
		if possible && !take(sim.bindPod(s, i, fit.Name, bindings)) {
			return false
		}
	}
	return true
}

// missesItsRetry is true if the anti-affinity of a pod that is going to end keeps this one away, and not the other way round.
// The scheduler does not notice when such a pod has gone, and tries again only when it next flushes its queue.
func (sim *simulation) missesItsRetry(s *state, p pod) bool {
	if p.workload.optional {
		return false
	}
	return slices.ContainsFunc(s.pods, func(other pod) bool {
		willEnd := other.deleted() || (other.outdated() && other.workload.is("Deployment"))
		if !other.hasNode() || !willEnd {
			return false
		}
		return sim.hasAntiAffinity(other.object, p.spec) && !sim.hasAntiAffinity(p.spec, other.object)
	})
}

func (sim *simulation) hasAntiAffinity(from, to *corev1.Pod) bool {
	return slices.ContainsFunc(fwk.GetPodAntiAffinityTerms(from.Spec.Affinity), func(term corev1.PodAffinityTerm) bool {
		return sim.scheduler.Matcher(from, term)(to)
	})
}

// bindPod returns the state in which the pod has that node.
func (sim *simulation) bindPod(s *state, i int, node string, bindings []binding) *state {
	next := s.clone()
	next.bindings = bindings
	p := &next.pods[i]
	p.object = sim.objectOn(node, *p)
	p.phase = bound
	p.placed = true
	if node != "" && !p.workload.optional {
		sim.usedNodes.Insert(node)
	}
	// Only pods that race for a volume need a step of their own to start.
	if len(p.singleNodePVCs) == 0 && sim.canStart(next, *p) {
		sim.markStarted(next, i)
	}
	return next
}

// preempt yields one state in which pods of other workloads have made way for a pending pod of higher priority.
func (sim *simulation) preempt(s *state, take yield) {
	for _, p := range s.pods {
		if !sim.isQueued(p) || ptr.Deref(p.spec.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
			continue
		}
		sim.setSchedulerView(s)
		for _, node := range sim.scheduler.Filter(p.spec).Nodes {
			_, tainted := node.Blocker(cause.UntoleratedTaint)
			if !node.Selected || tainted || node.Fits() {
				continue
			}
			if next := sim.preemptOn(node, s, p); next != nil {
				take(next)
				return
			}
			sim.setSchedulerView(s)
		}
	}
}

// preemptOn removes the node's pods, the lowest priority first, until the pod fits. It returns nil if it never does.
func (sim *simulation) preemptOn(node placement.Node, s *state, p pod) *state {
	priority := corev1helpers.PodPriority
	victims := slices.DeleteFunc(slices.Clone(node.Pods), func(other *corev1.Pod) bool {
		followed := sim.placed[other] || sim.setAside[other]
		return followed || priority(other) >= priority(p.spec)
	})
	slices.SortStableFunc(victims, func(a, b *corev1.Pod) int { return cmp.Compare(priority(a), priority(b)) })
	for i := range victims {
		next := s.clone()
		next.preempted = append(next.preempted, victims[:i+1]...)
		sim.setSchedulerView(next)
		if len(sim.finderOf(p.podModel).Fitting(node.Name)) > 0 {
			return next
		}
	}
	return nil
}
