// Package rollout simulates what controllers, admission and the scheduler would
// do with some workloads after a change: all replicas, surge, old pods that are
// still in place, quota and the attaching of volumes. Kubernetes promises neither
// the order of those steps nor the scheduler's choice of node, so it tries many.
//
// A state holds the pods of one moment. Each component (a workload's controller,
// the scheduler, the kubelets) is a function that yields the states that it could
// bring about next, and explore follows those until nothing more can happen.
//
// It assumes that a pod becomes ready once it has its node, its volumes and its configuration.
package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Scenario is a change and the workloads to follow through it.
type Scenario struct {
	// After is an overlay of Before, or Before itself.
	Before, After *snapshot.Snapshot
	// Cluster is the scheduler's view of Before. If it is nil, scheduling is left out.
	Cluster *placement.Cluster
	// Workloads must all finish. Others compete with them, and need not.
	Workloads, Others []finding.Ref
	// Deleted are pods that someone deletes along with the change.
	Deleted []*corev1.Pod
	// Evict are pods that someone evicts as soon as their PDBs allow. Their workloads are followed too.
	Evict []*corev1.Pod
	// Samples show what the real admission makes of the workloads' pods. By default, the pods that exist do.
	Samples map[finding.Ref]Sample
	// Absent are the schedulers that do not run.
	Absent []string
	// Predicting asks what is likely, and not what is certain: Jobs end, and pods preempt others.
	Predicting bool
	// Patient lets the other workloads' Jobs end too.
	Patient bool
	// Quick tries a few orders, each to its end, and does not look through them all. It takes any number of workloads.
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
	// Always is true if no order that was tried finishes.
	Always bool
	// Waits is true if it counts on the end of other workloads' pods that are still there.
	Waits bool
	// Doubts are what the simulation had to leave out, so that its end proves nothing. Each is a noun phrase.
	Doubts []string
	// Assumptions are what it had good reason to take for granted. Each is a clause.
	Assumptions []string
	// Pods is how many pods are given a node, and Nodes where, in any order that was tried.
	Pods  int
	Nodes []string
	// Creates is true if a new pod has to pass admission.
	Creates bool
	// Exhaustive is true if every order and every choice of node was tried.
	Exhaustive bool
	// TooLarge are the workloads that a quick simulation has left out, because each alone has more than MostPods.
	TooLarge []finding.Ref

	sim *simulation
	// end is where the obstacles are met, and usualEnd where the most realistic order ends.
	end, usualEnd *state
}

// Finishes is true if every workload ends with all its pods up to date and ready, in every order that was tried.
func (o *Outcome) Finishes() bool { return len(o.Obstacles) == 0 }

// MostPods is the size of the largest scenario that is simulated.
const MostPods = 1000

// ErrTooLarge is a scenario of more than MostPods pods.
var ErrTooLarge = errors.New("it has too many pods to simulate")

// simulation holds all that the states of one scenario have in common.
type simulation struct {
	Scenario
	// world is After with its PVCs bound.
	world *snapshot.Snapshot
	start *state

	workloads []*workload
	revisions []*revision
	models    []*podModel
	// tooLarge are the workloads that are left out.
	tooLarge []finding.Ref

	// scheduler is a fork of Cluster that setSchedulerView keeps in step with one state. It is nil if scheduling is left out.
	scheduler *placement.Cluster
	// placed are the followed pods that the scheduler has now, and preempted the other pods that it lacks.
	placed, preempted map[*corev1.Pod]bool
	// anyNodeWillDo is true if it cannot matter which of its fitting nodes a pod gets.
	anyNodeWillDo bool
	// inTurns is true if the workloads take turns. setAside are then the bound pods of those whose turn it is not.
	inTurns  bool
	setAside map[*corev1.Pod]bool

	// quotas are by namespace.
	quotas map[string]*quotaAccount
	// replicaSets are those of Before, by namespace and Deployment.
	replicaSets map[string]map[string][]*appsv1.ReplicaSet
	// pvcHolders are the bound pods of other workloads that use a PVC of the followed pods.
	pvcHolders map[types.NamespacedName]*corev1.Pod
	// pvcRefusals say why admission does not let a new PVC in.
	pvcRefusals map[types.NamespacedName]string
	// kubeletVersion is that of the newest kubelet, once it has been needed.
	kubeletVersion *version.Version
	lastUID        int

	// These go into the outcome.
	creates, waits      bool
	usedNodes           sets.Set[string]
	doubts, assumptions []string
}

// Simulate runs the scenario to its end.
func Simulate(s Scenario) (*Outcome, error) {
	sim := &simulation{
		Scenario:    s,
		world:       s.After,
		placed:      map[*corev1.Pod]bool{},
		preempted:   map[*corev1.Pod]bool{},
		quotas:      map[string]*quotaAccount{},
		replicaSets: map[string]map[string][]*appsv1.ReplicaSet{},
		pvcHolders:  map[types.NamespacedName]*corev1.Pod{},
		pvcRefusals: map[types.NamespacedName]string{},
		usedNodes:   sets.New[string](),
	}
	if err := sim.prepare(); err != nil {
		return nil, err
	}
	outcome := sim.explore()
	for _, model := range sim.models {
		if model.finder != nil && !model.workload.optional {
			sim.doubt(model.finder.Untested()...)
		}
	}
	outcome.TooLarge = sim.tooLarge
	outcome.Waits = sim.waits
	outcome.Creates = sim.creates
	outcome.Doubts = sim.doubts
	outcome.Assumptions = sim.assumptions
	outcome.Nodes = slices.Sorted(maps.Keys(sim.usedNodes))
	return outcome, nil
}

func (sim *simulation) prepare() error {
	if err := sim.followWorkloads(); err != nil {
		return err
	}
	if len(sim.Evict) > MostPods {
		return ErrTooLarge
	}
	for _, pod := range sim.Evict {
		sim.followEvicted(pod)
	}
	if !sim.Predicting {
		sim.followQuotaCompetitors()
	}
	sim.settlePVCs()
	if sim.Cluster != nil {
		scheduler, err := sim.Cluster.Fork(sim.world)
		if err != nil {
			return fmt.Errorf("setting up the scheduler's plugins: %w", err)
		}
		sim.scheduler = scheduler
	}
	sim.start = sim.firstState()
	sim.anyNodeWillDo = len(sim.Evict) == 0 && sim.podsAreIndependent(sim.start)
	return nil
}

// followWorkloads follows the workloads that the scenario names.
func (sim *simulation) followWorkloads() error {
	totalPods := 0
	for i, ref := range slices.Concat(sim.Workloads, sim.Others) {
		optional := i >= len(sim.Workloads)
		w, err := sim.newWorkload(ref, optional)
		if err != nil {
			return err
		}
		if sim.Quick && w.desired > MostPods {
			sim.tooLarge = append(sim.tooLarge, ref)
			continue
		}
		sim.workloads = append(sim.workloads, w)
		totalPods += w.desired
		if totalPods > MostPods && !sim.Quick {
			return ErrTooLarge
		}
	}
	sim.inTurns = sim.Quick && (totalPods > MostPods || len(sim.workloads) > MostTogether)
	return nil
}

const unseenReplicaSets = "the ReplicaSets of "

// IsUnseen is true of a doubt that names missing evidence, and not a limit of the simulation.
func IsUnseen(doubt string) bool {
	return placement.IsUnseen(doubt) || strings.HasPrefix(doubt, unseenReplicaSets)
}

func (sim *simulation) doubt(what ...string) { sim.doubts = appendNew(sim.doubts, what...) }

func appendNew(have []string, more ...string) []string {
	for _, text := range more {
		if !slices.Contains(have, text) {
			have = append(have, text)
		}
	}
	return have
}
