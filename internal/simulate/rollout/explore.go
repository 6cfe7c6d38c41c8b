package rollout

import (
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// component yields the states that one part of Kubernetes can bring about. It returns false once no more are wanted.
type component func(*simulation, *state, *order, yield) bool

// components are in the order in which they usually act: controllers are quick, and pods are slow to end.
var components = []component{
	(*simulation).evictPods,
	(*simulation).runControllers,
	(*simulation).schedulePods,
	(*simulation).startPods,
	(*simulation).finishTerminating,
}

// order is one way of choosing what happens next.
type order struct {
	// reversed takes the last of any choices: the fullest node, the newest pod.
	reversed bool
	// random, if set, takes any.
	random *rand.Rand
	// controllerChoices is how many of a controller's choices are considered.
	controllerChoices int
}

// arrange returns the choices in that order.
func arrange[T any](o *order, choices []T) []T {
	if len(choices) < 2 || (!o.reversed && o.random == nil) {
		return choices
	}
	choices = slices.Clone(choices)
	slices.Reverse(choices)
	if o.random != nil {
		o.random.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	}
	return choices
}

// yieldEach yields the state that a step leads to for each of the pods at those positions.
func yieldEach(positions []int, step func(int) *state, take yield) bool {
	for _, i := range positions {
		if !take(step(i)) {
			return false
		}
	}
	return true
}

const (
	// smallCluster is the number of nodes up to which all orders are searched, and mostStates is where that search gives up.
	smallCluster = 64
	mostStates   = 1500
)

func (sim *simulation) isSmallCluster() bool { return len(sim.world.Nodes.All()) <= smallCluster }

// orders begins with the most realistic, in which the scheduler picks the emptiest node.
func (sim *simulation) orders() []*order {
	const someChoices = 8
	orders := []*order{{controllerChoices: 1}}
	if sim.scheduler == nil {
		return orders
	}
	orders = append(orders, &order{reversed: true, controllerChoices: someChoices})
	for seed := range sim.randomOrders() {
		orders = append(orders, &order{random: rand.New(rand.NewPCG(seed, seed)), controllerChoices: someChoices})
	}
	return orders
}

func (sim *simulation) randomOrders() uint64 {
	switch {
	case sim.anyNodeWillDo:
		return 0
	case sim.isSmallCluster():
		return 6
	}
	return 1
}

// explore tries a few orders. If they all finish and the cluster is small, it searches the rest for one that does not.
func (sim *simulation) explore() *Outcome {
	outcome := &Outcome{sim: sim, Always: true}
	orders := sim.orders()
	for _, o := range orders {
		sim.tryOrder(o, outcome)
		if outcome.end != nil && !sim.Quick {
			break
		}
	}
	likely := outcome.end == outcome.usualEnd
	searchable := !sim.Quick && sim.scheduler != nil && sim.isSmallCluster()
	if outcome.end == nil && searchable {
		outcome.end, outcome.Exhaustive = sim.searchAllOrders()
	}
	if outcome.end == nil {
		return outcome
	}
	for _, w := range sim.unfinished(outcome.end) {
		obstacle := sim.obstacle(w, outcome.end)
		obstacle.Likely = likely
		obstacle.Always = w.failedOrders == len(orders)
		outcome.Obstacles = append(outcome.Obstacles, obstacle)
	}
	return outcome
}

// tryOrder runs one order to its end, and records that in the outcome.
func (sim *simulation) tryOrder(o *order, outcome *Outcome) {
	run := sim.runToEnd
	if sim.inTurns {
		run = sim.runInTurns
	}
	end := run(sim.start, o)
	if outcome.usualEnd == nil {
		outcome.usualEnd = end
		outcome.Pods = end.count(func(p pod) bool { return p.placed && !p.workload.optional })
	}
	unfinished := sim.unfinished(end)
	for _, w := range unfinished {
		w.failedOrders++
	}
	if len(unfinished) == 0 {
		outcome.Always = false
	} else if outcome.end == nil {
		outcome.end = end
	}
}

// runToEnd takes the order's first choice at each step, until nothing more can happen.
func (sim *simulation) runToEnd(s *state, o *order) *state {
	for {
		var next *state
		sim.nextStates(s, o, func(first *state) bool {
			next = first
			return false
		})
		if next == nil {
			return s
		}
		s = next
	}
}

// searchAllOrders looks for an order that ends unfinished. It is exhaustive if it found none and did not have to give up.
func (sim *simulation) searchAllOrders() (stuck *state, exhaustive bool) {
	everyChoice := &order{controllerChoices: MostPods}
	seen := sets.New(sim.start.key())
	stack := []*state{sim.start}
	for len(stack) > 0 {
		if len(seen) > mostStates {
			return nil, false
		}
		s := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		isEnd := true
		sim.nextStates(s, everyChoice, func(next *state) bool {
			isEnd = false
			if key := next.key(); !seen.Has(key) {
				seen.Insert(key)
				stack = append(stack, next)
			}
			return true
		})
		if isEnd && !sim.allFinished(s) {
			return s, false
		}
	}
	return nil, true
}

// nextStates yields every state that can follow.
func (sim *simulation) nextStates(s *state, o *order, take yield) {
	idle := true
	takeAndNote := func(next *state) bool {
		idle = false
		return take(next)
	}
	for _, act := range arrange(o, components) {
		if !act(sim, s, o, takeAndNote) {
			return
		}
	}
	for _, w := range sim.workloads {
		if idle && sim.runsLast(w) && !w.controller(sim, w, s, takeAndNote) {
			return
		}
	}
	// The scheduler preempts only for a pod that fits nowhere.
	if idle && sim.Predicting && sim.scheduler != nil {
		sim.preempt(s, take)
	}
}

// runsLast is true of a CronJob in a prediction, whose next run comes when the rest has settled.
func (sim *simulation) runsLast(w *workload) bool { return sim.Predicting && w.is("CronJob") }

// runsToCompletion is true of a Job or a CronJob in a prediction, whose pods end as soon as they have started.
func (sim *simulation) runsToCompletion(w *workload) bool {
	return sim.Predicting && w.is("Job", "CronJob")
}

func (sim *simulation) runControllers(s *state, o *order, take yield) bool {
	// Which pod a controller deletes is the only choice that it has.
	var choices []*state
	collect := func(next *state) bool {
		choices = append(choices, next)
		return len(choices) < o.controllerChoices
	}
	for _, w := range arrange(o, sim.workloads) {
		if sim.runsLast(w) {
			continue
		}
		choices = nil
		w.controller(sim, w, s, collect)
		for _, next := range arrange(o, choices) {
			if !take(next) {
				return false
			}
		}
	}
	return true
}

func (sim *simulation) allFinished(s *state) bool {
	return !slices.ContainsFunc(sim.workloads, func(w *workload) bool { return !w.optional && !sim.isFinished(w, s) })
}

// unfinished returns the workloads that have to finish, and have not.
func (sim *simulation) unfinished(s *state) []*workload {
	pods := s.podsByWorkload()
	return slices.DeleteFunc(slices.Clone(sim.workloads), func(w *workload) bool {
		return w.optional || sim.isFinished(w, &state{pods: pods[w], replicas: s.replicas})
	})
}

// isFinished is true if the workload has all its pods, ready and, if it replaces them, up to date.
func (sim *simulation) isFinished(w *workload, s *state) bool {
	if sim.runsToCompletion(w) {
		return s.replicas[w.wanted().index] <= 0
	}
	readyPods := 0
	for _, p := range s.pods {
		if p.workload != w || p.deleted() {
			continue
		}
		mustGo := (w.replacesPods && p.outdated()) || sim.awaitsEviction(p)
		if p.phase != ready || mustGo {
			return false
		}
		readyPods++
	}
	return readyPods >= w.desired
}
