package rollout

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Fate is what becomes of a pod whose eviction is asked for.
type Fate struct {
	Pod *corev1.Pod
	// Budgets are those that keep it where it is. It is empty if it is evicted.
	Budgets []*policyv1.PodDisruptionBudget
	// Node is where its replacement goes. It is empty if there is none, or if that stays Pending.
	Node     string
	Replaced bool
}

// joinEvicted follows the workload of a pod that is to be evicted. Where that is not a plain one, the pod stands for itself.
func (r *run) joinEvicted(pod *corev1.Pod) {
	author := r.Before.Lineage(pod).Workload()
	if slices.ContainsFunc(r.members, func(m *member) bool { return m.ref == author.Ref }) {
		return
	}
	if w, ok := kube.WorkloadOf(author.Object); ok && !w.Idle && w.Desired <= MostPods && author.Ref.Kind != "Job" && author.Ref.Kind != "CronJob" &&
		slices.ContainsFunc(r.Before.PodsUnder(author.Ref), func(own *corev1.Pod) bool { return own == pod }) && (author.Ref.Kind != "Deployment" || r.Before.ReplicaSets.Known(pod.Namespace)) {
		if _, err := r.join(author.Ref, false); err == nil {
			return
		}
	}
	next := *pod
	next.Spec.NodeName = ""
	m := &member{ref: snapshot.RefOf(pod), object: &next, desired: 1, verbatim: true, control: (*run).keepCount}
	// A drain evicts the pod of a DaemonSet only if that is gone.
	orphan := author.Ref.Kind == "DaemonSet" && author.APIVersion == "apps/v1"
	if metav1.GetControllerOfNoCopy(pod) == nil || orphan || EndsItsJob(r.Before, pod) {
		m.desired, m.control = 0, func(*run, *member, *state, yield) bool { return true }
	}
	m.existing = []existing{{pod, r.revise(m, kube.TemplateOf(&next), "", m.desired)}}
	r.members = append(r.members, m)
}

// EndsItsJob is true of a pod whose eviction would count as the last failure that its Job allows.
func EndsItsJob(s *snapshot.Snapshot, pod *corev1.Pod) bool {
	lineage := s.Lineage(pod)
	job, ok := lineage[min(1, len(lineage)-1)].Object.(*batchv1.Job)
	if !ok || job.Spec.BackoffLimit == nil || job.Status.Failed < *job.Spec.BackoffLimit {
		return false
	}
	return !slices.ContainsFunc(ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules, func(rule batchv1.PodFailurePolicyRule) bool {
		return rule.Action == batchv1.PodFailurePolicyActionIgnore &&
			slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool { return c.Type == corev1.DisruptionTarget })
	})
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}

// blocking returns the budgets for which the eviction API refuses the pod.
func (r *run) blocking(s *state, p pod) []*policyv1.PodDisruptionBudget {
	budgets := slices.DeleteFunc(slices.Clone(r.After.PDBs.In(p.spec.Namespace)), func(b *policyv1.PodDisruptionBudget) bool { return !covers(b, p.object) })
	if p.object.Status.Phase == corev1.PodPending {
		return nil
	} else if len(budgets) != 1 {
		return budgets
	}
	budget := budgets[0]
	healthy := func(s *state) int32 {
		return int32(s.count(func(p pod) bool { return p.phase == ready && covers(budget, p.spec) }))
	}
	spare := budget.Status.CurrentHealthy - budget.Status.DesiredHealthy
	upToDate := !kube.PDBStalled(budget)
	if upToDate {
		spare += healthy(s) - healthy(r.first)
	}
	always := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	allowed := upToDate && spare > 0 && budget.Status.ExpectedPods > 0
	// An unready pod does not use up a disruption.
	exempt := p.phase != ready && (always || (spare >= 0 && budget.Status.DesiredHealthy > 0))
	if allowed || exempt {
		return nil
	}
	return budgets
}

func (r *run) awaitsEviction(p pod) bool { return p.active() && slices.Contains(r.Evict, p.object) }

func (r *run) evictions(s *state, t *temper, take yield) bool {
	var evictable []int
	for i, p := range s.pods {
		if r.awaitsEviction(p) && len(r.blocking(s, p)) == 0 {
			evictable = append(evictable, i)
		}
	}
	for _, i := range arrange(t, evictable) {
		if !take(s.delete(i)) {
			return false
		}
	}
	return true
}

// Fates says, for the order that the obstacles are from or else the most realistic one, what becomes of each pod to be evicted.
func (o *Outcome) Fates() (fates []Fate) {
	r, end := o.run, o.end
	if end == nil {
		end = o.usual
	}
	taken := map[int]bool{}
	for _, victim := range r.Evict {
		fate := Fate{Pod: victim}
		was := r.first.pods[max(0, slices.IndexFunc(r.first.pods, func(p pod) bool { return p.object == victim }))]
		if i := slices.IndexFunc(end.pods, func(p pod) bool { return p.object == victim }); i >= 0 {
			fate.Budgets = r.blocking(end, end.pods[i])
		}
		fate.Replaced = len(fate.Budgets) == 0 && was.member.desired > 0
		for i, p := range end.pods {
			if fate.Replaced && fate.Node == "" && p.member == was.member && p.slot == was.slot && p.placed && !taken[i] {
				fate.Node, taken[i] = p.node(), true
			}
		}
		fates = append(fates, fate)
	}
	return fates
}
