// Package rollout replays what controllers, admission and the scheduler would
// do with some workloads after a change: all replicas, surge, old pods that are
// still in place, quota and the attaching of volumes. Nothing promises the order
// of those steps, or the scheduler's choice of node, so it tries many.
//
// It takes for granted that a pod which has its node, its volumes and its configuration becomes ready.
package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Scenario is a change and the workloads to follow through it.
type Scenario struct {
	// After is an overlay of Before, or Before itself.
	Before, After *snapshot.Snapshot
	// Cluster is the scheduler's view of Before. If it is nil, placement is left out.
	Cluster *placement.Cluster
	// Workloads must all finish. Others compete with them, and need not.
	Workloads, Others []finding.Ref
	// Deleted are pods that someone deletes along with the change.
	Deleted []*corev1.Pod
	// Evict are pods that someone evicts as soon as their budgets allow. Their workloads are followed too.
	Evict []*corev1.Pod
	// Samples show what the real admission makes of the workloads' pods. By default, the pods that exist do.
	Samples map[finding.Ref]Sample
	// Absent are the schedulers that do not run.
	Absent []string
	// Predicting asks what is likely, and not what is certain: Jobs end, and pods preempt others.
	Predicting bool
	// Patient lets the other workloads' Jobs end too.
	Patient bool
	// Quick tries a few orders, each to its end, and does not seek them all. It takes any number of workloads.
	Quick bool
}

// Sample is a real pod with the template that it was made from. The difference is what webhooks add.
type Sample struct {
	Pod      *corev1.Pod
	Template *corev1.PodTemplateSpec
}

// Outcome is what becomes of a scenario.
type Outcome struct {
	// Obstacles has one entry for each workload that is stuck in the first order that does not finish. It is empty if all orders do.
	Obstacles []*Obstacle
	// Always is true if no order that was tried finishes, and Waits if room was freed by pods of others that are yet to end.
	Always, Waits bool
	// Doubts are what the replay had to pass over, so that its end proves nothing. Caveats are what it took for granted with reason.
	Doubts, Caveats []string
	// Pods is how many pods are given a node, and Nodes where, in any order that was tried.
	Pods  int
	Nodes []string
	// Creates is true if a new pod has to pass admission.
	Creates bool
	// Exhaustive is true if every order and every choice of node was tried.
	Exhaustive bool
	// TooLarge are the workloads that a quick replay has left out, because each alone has more than MostPods.
	TooLarge []finding.Ref

	run *run
	// end is where the obstacles are met, and usual where the most realistic order ends.
	end, usual *state
}

// Finishes is true if every workload ends with all its pods up to date and ready, in every order that was tried.
func (o *Outcome) Finishes() bool { return len(o.Obstacles) == 0 }

// MostPods is the size of the largest scenario that is replayed.
const MostPods = 1000

// ErrTooLarge is a scenario of more than MostPods pods.
var ErrTooLarge = errors.New("it has too many pods to replay")

// run is the replay of one scenario.
type run struct {
	Scenario
	// world is After with its claims bound.
	world *snapshot.Snapshot
	// fork is nil if placement is left out. placed are the followed pods that it has at present, and evicted the others that it lacks.
	fork            *placement.Cluster
	placed, evicted map[*corev1.Pod]bool
	// inTurns is true if the members take turns. aside are then the pods on nodes of those whose turn it is not.
	inTurns  bool
	aside    map[*corev1.Pod]bool
	tooLarge []finding.Ref

	first     *state
	members   []*member
	revisions []*revision
	models    []*model
	ledgers   map[string]*ledger
	// replicaSets are those of Before, by namespace and Deployment.
	replicaSets map[string]map[string][]*appsv1.ReplicaSet
	// holders are the pods of other workloads that have a claim which attaches to one node, by namespace and claim.
	holders map[claimName]*corev1.Pod
	// refusedClaims are new claims that admission does not let in.
	refusedClaims map[claimName]string

	// kubelet is the version of the newest kubelet, once that has been needed.
	kubelet *version.Version

	// independent is true if it cannot matter which of its fitting nodes a pod gets.
	independent     bool
	creates, waits  bool
	landed          map[string]bool
	serial          int
	doubts, caveats []string
}

// Replay plays the scenario to its end.
func Replay(s Scenario) (*Outcome, error) {
	r := &run{Scenario: s, world: s.After, placed: map[*corev1.Pod]bool{}, evicted: map[*corev1.Pod]bool{}, ledgers: map[string]*ledger{},
		holders: map[claimName]*corev1.Pod{}, refusedClaims: map[claimName]string{}, landed: map[string]bool{},
		replicaSets: map[string]map[string][]*appsv1.ReplicaSet{},
	}
	start, err := r.prepare()
	if err != nil {
		return nil, err
	}
	o := r.explore(start)
	o.TooLarge = r.tooLarge
	for _, m := range r.models {
		if m.seeker != nil && !m.member.optional {
			r.doubt(m.seeker.Untested()...)
		}
	}
	o.Waits, o.Creates, o.Doubts, o.Caveats, o.Nodes = r.waits, r.creates, r.doubts, r.caveats, slices.Sorted(maps.Keys(r.landed))
	return o, nil
}

func (r *run) prepare() (*state, error) {
	total := 0
	for i, ref := range slices.Concat(r.Workloads, r.Others) {
		m, err := r.join(ref, i >= len(r.Workloads))
		if err != nil {
			return nil, err
		}
		if r.Quick && m.desired > MostPods {
			r.members, r.tooLarge = r.members[:len(r.members)-1], append(r.tooLarge, ref)
		} else if total += m.desired; total > MostPods && !r.Quick {
			return nil, ErrTooLarge
		}
	}
	r.inTurns = r.Quick && (total > MostPods || len(r.members) > MostTogether)
	if len(r.Evict) > MostPods {
		return nil, ErrTooLarge
	}
	for _, pod := range r.Evict {
		r.joinEvicted(pod)
	}
	if !r.Predicting {
		r.joinQuotaRivals()
	}
	r.settleClaims()
	if r.Cluster != nil {
		var err error
		if r.fork, err = r.Cluster.Fork(r.world); err != nil {
			return nil, fmt.Errorf("setting up the scheduler's plugins: %w", err)
		}
	}
	start := r.begin()
	r.first, r.independent = start, len(r.Evict) == 0 && r.isIndependent(start)
	return start, nil
}

func (r *run) doubt(what ...string) { r.doubts = appendNew(r.doubts, what...) }

func appendNew(have []string, more ...string) []string {
	for _, text := range more {
		if !slices.Contains(have, text) {
			have = append(have, text)
		}
	}
	return have
}
