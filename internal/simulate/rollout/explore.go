package rollout

import (
	"math/rand/v2"
	"slices"
)

// actor yields the states that one sort of component can bring about. It is false once no more are wanted.
type actor func(*run, *state, *temper, yield) bool

// temper is one way of choosing what happens next.
type temper struct {
	actors []actor
	// contrary takes the last of any choices: the fullest node, the newest pod. With dice, it takes any.
	contrary bool
	dice     *rand.Rand
	// choices is how many of a controller's are considered.
	choices int
}

func arrange[T any](t *temper, choices []T) []T {
	if len(choices) < 2 || (!t.contrary && t.dice == nil) {
		return choices
	}
	choices = slices.Clone(choices)
	if slices.Reverse(choices); t.dice != nil {
		t.dice.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	}
	return choices
}

const (
	// smallCluster is the number of nodes up to which all orders are sought, and mostStates is where that search gives up.
	smallCluster = 64
	mostStates   = 1500
)

// tempers begins with what usually happens: controllers are quick, the scheduler picks the emptiest node, and pods are slow to end.
func (r *run) tempers() []*temper {
	actors := []actor{(*run).evictions, (*run).controllers, (*run).scheduler, (*run).kubelets, (*run).departures}
	tempers := []*temper{{actors: actors, choices: 1}}
	if r.fork == nil {
		return tempers
	}
	tempers = append(tempers, &temper{actors: actors, contrary: true, choices: 8})
	random := 6
	if r.independent {
		random = 0
	} else if len(r.world.Nodes.All()) > smallCluster {
		random = 1
	}
	for seed := range uint64(random) {
		tempers = append(tempers, &temper{actors: actors, choices: 8, dice: rand.New(rand.NewPCG(seed, seed))})
	}
	return tempers
}

// play follows one temper until nothing more can happen.
func (r *run) play(s *state, t *temper) *state {
	for {
		var next *state
		if r.steps(s, t, func(step *state) bool { next = step; return false }); next == nil {
			return s
		}
		s = next
	}
}

func (r *run) explore(start *state) *Outcome {
	o := &Outcome{run: r, Always: true}
	tempers, likely, play := r.tempers(), false, r.play
	if r.inTurns {
		play = r.playInTurns
	}
	for i, t := range tempers {
		end := play(start, t)
		if i == 0 {
			o.usual = end
			o.Pods = end.count(func(p pod) bool { return p.placed && !p.member.optional })
		}
		unfinished := r.unfinished(end)
		for _, m := range unfinished {
			m.failures++
		}
		if len(unfinished) == 0 {
			o.Always = false
		} else if o.end == nil {
			o.end, likely = end, i == 0
		}
		if o.end != nil && !r.Quick {
			break
		}
	}
	if o.end == nil && !r.Quick && r.fork != nil && len(r.world.Nodes.All()) <= smallCluster {
		o.end, o.Exhaustive = r.search(start, &temper{actors: tempers[0].actors, choices: MostPods})
	}
	if o.end != nil {
		for _, m := range r.unfinished(o.end) {
			obstacle := r.obstacle(m, o.end)
			obstacle.Likely, obstacle.Always = likely, m.failures == len(tempers)
			o.Obstacles = append(o.Obstacles, obstacle)
		}
	}
	return o
}

// search looks through all orders for one that ends unfinished. It is exhaustive if it did not have to give up.
func (r *run) search(start *state, t *temper) (stuck *state, exhaustive bool) {
	seen, open := map[string]bool{start.key(): true}, []*state{start}
	for len(open) > 0 {
		if len(seen) > mostStates {
			return nil, false
		}
		s, ends := open[len(open)-1], true
		open = open[:len(open)-1]
		r.steps(s, t, func(next *state) bool {
			if ends = false; !seen[next.key()] {
				seen[next.key()], open = true, append(open, next)
			}
			return true
		})
		if ends && !r.finished(s) {
			return s, false
		}
	}
	return nil, true
}

func (r *run) finished(s *state) bool {
	return !slices.ContainsFunc(r.members, func(m *member) bool { return !m.optional && !r.done(m, s) })
}

// unfinished returns the members that have to finish, and have not.
func (r *run) unfinished(s *state) []*member {
	pods := s.byMember()
	return slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool {
		return m.optional || r.done(m, &state{pods: pods[m], replicas: s.replicas})
	})
}

// done is true if the member has all its pods, ready and, if it replaces them, up to date.
func (r *run) done(m *member, s *state) bool {
	if r.Predicting && m.batch() {
		return s.replicas[m.wanted().index] <= 0
	}
	up := 0
	for _, p := range s.pods {
		if p.member != m || !p.active() {
			continue
		}
		if p.phase != ready || (m.replaces && p.outdated()) || r.awaitsEviction(p) {
			return false
		}
		up++
	}
	return up >= m.desired
}
