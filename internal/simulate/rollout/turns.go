package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// MostTogether is how many workloads a quick simulation interleaves. That takes time with the cube of their
// number, so more take turns: each rolls out as far as it can while the others stand still.
const MostTogether = 20

// InTurns is true if the workloads were too many to be simulated together.
func (o *Outcome) InTurns() bool { return o.sim.inTurns }

// turn is the workloads that roll out together, because they share a volume that attaches to one node.
type turn struct {
	workloads []*workload
	revisions []*revision
	// pods are theirs alone, and replicas has an entry for each of their revisions.
	pods     []pod
	replicas []int
}

// runInTurns is runToEnd for a large scenario. Those that get stuck have another turn for as long as any moves on,
// since a later workload may free a node or quota, or be what an earlier one has to run beside.
func (sim *simulation) runInTurns(start *state, o *order) *state {
	turns := sim.splitIntoTurns(start)
	restore := sim.setAllAside(start)
	end := &state{replicas: slices.Clone(start.replicas), bindings: start.bindings, preempted: start.preempted}
	waiting := cronJobsLast(arrange(o, turns))
	for anyMoved := true; anyMoved; {
		anyMoved = false
		waiting = slices.DeleteFunc(waiting, func(t *turn) bool {
			moved, finished := sim.runTurn(t, end, o)
			anyMoved = anyMoved || moved
			return finished
		})
	}
	restore()

	for _, t := range turns {
		end.pods = append(end.pods, t.pods...)
		for i, rev := range t.revisions {
			end.replicas[rev.index] = t.replicas[i]
		}
	}
	return end
}

// setAllAside prepares for the first turn. The function that it returns makes the simulation follow all workloads again.
func (sim *simulation) setAllAside(start *state) (restore func()) {
	workloads := sim.workloads
	bases := map[*quotaAccount][]*corev1.ResourceQuota{}
	for _, w := range workloads {
		account := sim.quotaAccount(w.ref.Namespace)
		bases[account] = account.base
	}
	if sim.scheduler != nil {
		sim.setSchedulerView(start)
	}
	sim.setAside = map[*corev1.Pod]bool{}
	sim.endTurn(start.pods)

	return func() {
		indexRevisions(sim.revisions)
		for account, base := range bases {
			account.base = base
		}
		sim.workloads = workloads
		sim.placed = sim.setAside
		sim.setAside = nil
	}
}

// runTurn runs one turn's workloads until nothing more can happen. shared holds the bindings and preemptions of all.
func (sim *simulation) runTurn(t *turn, shared *state, o *order) (moved, finished bool) {
	sim.beginTurn(t)
	before := &state{pods: t.pods, replicas: t.replicas, bindings: shared.bindings, preempted: shared.preempted}
	after := sim.runToEnd(before, o)
	if sim.scheduler != nil {
		sim.setSchedulerView(after)
	}
	sim.endTurn(after.pods)

	t.pods = after.pods
	t.replicas = after.replicas
	shared.bindings = after.bindings
	shared.preempted = after.preempted
	return after != before, sim.allFinished(after)
}

// beginTurn makes the turn's workloads and pods the only ones that are followed.
func (sim *simulation) beginTurn(t *turn) {
	sim.workloads = t.workloads
	indexRevisions(t.revisions)
	sim.adjustUsed(t.pods, quota.Subtract)
	sim.placed = map[*corev1.Pod]bool{}
	for _, p := range t.pods {
		if p.hasNode() {
			sim.placed[p.object] = true
			delete(sim.setAside, p.object)
		}
	}
}

// endTurn leaves pods on their nodes and in their quotas, although no state has them.
func (sim *simulation) endTurn(pods []pod) {
	sim.adjustUsed(pods, quota.Add)
	for _, p := range pods {
		if p.hasNode() {
			sim.setAside[p.object] = true
		}
	}
}

func indexRevisions(revisions []*revision) {
	for i, rev := range revisions {
		rev.index = i
	}
}

// cronJobsLast returns a copy in which the CronJobs come when the rest has settled.
func cronJobsLast(turns []*turn) []*turn {
	var first, last []*turn
	for _, t := range turns {
		if t.workloads[0].is("CronJob") {
			last = append(last, t)
		} else {
			first = append(first, t)
		}
	}
	return append(first, last...)
}

func (sim *simulation) splitIntoTurns(s *state) (turns []*turn) {
	pods := s.podsByWorkload()
	for _, group := range sim.groupBySharedPVCs() {
		t := &turn{workloads: group}
		for _, w := range group {
			t.revisions = append(t.revisions, w.revisions...)
			t.pods = append(t.pods, pods[w]...)
		}
		for _, rev := range t.revisions {
			t.replicas = append(t.replicas, s.replicas[rev.index])
		}
		turns = append(turns, t)
	}
	return turns
}

// groupBySharedPVCs groups the workloads that share an exclusive PVC, directly or through others.
func (sim *simulation) groupBySharedPVCs() (groups [][]*workload) {
	users := map[types.NamespacedName][]*workload{}
	for _, w := range sim.workloads {
		for _, name := range sim.exclusivePVCs(w) {
			users[name] = append(users[name], w)
		}
	}
	grouped := map[*workload]bool{}
	for _, first := range sim.workloads {
		var group []*workload
		for queue := []*workload{first}; len(queue) > 0; queue = queue[1:] {
			w := queue[0]
			if grouped[w] {
				continue
			}
			grouped[w] = true
			group = append(group, w)
			for _, name := range sim.exclusivePVCs(w) {
				queue = append(queue, users[name]...)
				delete(users, name)
			}
		}
		if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// exclusivePVCs returns the workload's PVCs that only one node, or only one pod, can use at a time.
func (sim *simulation) exclusivePVCs(w *workload) []types.NamespacedName {
	return slices.DeleteFunc(w.pvcNames(), func(name types.NamespacedName) bool {
		pvc := sim.world.PVCs.Get(name.Namespace, name.Name)
		if pvc == nil {
			return true
		}
		singleNode, _ := sim.world.StorageOf(pvc).Exclusive()
		return !singleNode && !kube.SinglePod(pvc)
	})
}
