package rollout

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// MostTogether is how many workloads a quick replay interleaves. That takes time with the cube of their
// number, so more take turns: each rolls out as far as it can while the others stand still.
const MostTogether = 20

// turn is the members that roll out together, because they share a volume that attaches to one node.
type turn struct {
	members   []*member
	revisions []*revision
	// pods are theirs alone, and replicas has an entry for each of their revisions.
	pods     []pod
	replicas []int
}

// playInTurns is play for a large scenario. Those that get stuck have another turn for as long as any moves on,
// since a later workload may free room or quota, or be what an earlier one has to run beside.
func (r *run) playInTurns(start *state, t *temper) *state {
	members, turns := r.members, r.splitIntoTurns(start)
	quotas := map[*ledger][]*corev1.ResourceQuota{}
	for _, m := range members {
		l := r.ledgerOf(m.ref.Namespace)
		quotas[l] = l.quotas
	}
	if r.fork != nil {
		r.show(start)
	}
	r.aside = map[*corev1.Pod]bool{}
	r.setAside(start.pods)

	end := &state{replicas: slices.Clone(start.replicas), bindings: start.bindings, evicted: start.evicted}
	waiting := cronJobsLast(arrange(t, turns))
	for moved := true; moved; {
		moved = false
		waiting = slices.DeleteFunc(waiting, func(g *turn) bool {
			stepped, finished := r.playTurn(g, end, t)
			moved = moved || stepped
			return finished
		})
	}

	for i, rev := range r.revisions {
		rev.index = i
	}
	for _, g := range turns {
		end.pods = append(end.pods, g.pods...)
		for i, rev := range g.revisions {
			end.replicas[rev.index] = g.replicas[i]
		}
	}
	for l, opening := range quotas {
		l.quotas = opening
	}
	r.members, r.placed, r.aside = members, r.aside, nil
	return end
}

// playTurn plays one turn's members until nothing more can happen. shared holds the bindings and preemptions of all.
func (r *run) playTurn(g *turn, shared *state, t *temper) (stepped, finished bool) {
	r.members = g.members
	for i, rev := range g.revisions {
		rev.index = i
	}
	r.takeUp(g.pods)
	before := &state{pods: g.pods, replicas: g.replicas, bindings: shared.bindings, evicted: shared.evicted}
	after := r.play(before, t)
	if r.fork != nil {
		r.show(after)
	}
	r.setAside(after.pods)
	g.pods, g.replicas, shared.bindings, shared.evicted = after.pods, after.replicas, after.bindings, after.evicted
	return after != before, r.finished(after)
}

// setAside leaves pods on their nodes and in their quotas, although no state has them.
func (r *run) setAside(pods []pod) {
	r.book(pods, quota.Add)
	for _, p := range pods {
		if !p.unbound() {
			r.aside[p.object] = true
		}
	}
}

// takeUp undoes setAside, and makes these the only pods that are followed.
func (r *run) takeUp(pods []pod) {
	r.book(pods, quota.Subtract)
	r.placed = map[*corev1.Pod]bool{}
	for _, p := range pods {
		if !p.unbound() {
			r.placed[p.object] = true
			delete(r.aside, p.object)
		}
	}
}

// cronJobsLast returns a copy in which the CronJobs come when the rest has settled.
func cronJobsLast(turns []*turn) []*turn {
	var first, last []*turn
	for _, g := range turns {
		if g.members[0].ref.Kind == "CronJob" {
			last = append(last, g)
		} else {
			first = append(first, g)
		}
	}
	return append(first, last...)
}

func (r *run) splitIntoTurns(s *state) (turns []*turn) {
	users := map[claimName][]*member{}
	for _, m := range r.members {
		for _, name := range r.exclusiveClaims(m) {
			users[name] = append(users[name], m)
		}
	}
	pods, seen := s.byMember(), map[*member]bool{}
	for _, first := range r.members {
		g := &turn{}
		for open := []*member{first}; len(open) > 0; open = open[1:] {
			m := open[0]
			if seen[m] {
				continue
			}
			seen[m] = true
			g.members, g.revisions, g.pods = append(g.members, m), append(g.revisions, m.revisions...), append(g.pods, pods[m]...)
			for _, name := range r.exclusiveClaims(m) {
				open = append(open, users[name]...)
				delete(users, name)
			}
		}
		for _, rev := range g.revisions {
			g.replicas = append(g.replicas, s.replicas[rev.index])
		}
		if len(g.members) > 0 {
			turns = append(turns, g)
		}
	}
	return turns
}

func (r *run) exclusiveClaims(m *member) []claimName {
	return slices.DeleteFunc(m.claimNames(), func(name claimName) bool {
		claim := r.world.PVCs.Get(name.namespace, name.name)
		if claim == nil {
			return true
		}
		exclusive, _ := placement.Exclusive(r.world, claim)
		return !exclusive && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
	})
}

func (s *state) byMember() map[*member][]pod {
	pods := map[*member][]pod{}
	for _, p := range s.pods {
		pods[p.member] = append(pods[p.member], p)
	}
	return pods
}

// InTurns is true if the workloads were too many to be replayed together.
func (o *Outcome) InTurns() bool { return o.run.inTurns }

// Settled returns the scenario's two snapshots once the workloads that are not stuck have rolled out, and the others have not begun.
// A fix for one of those can be replayed against them, without replaying all the rest again.
func (o *Outcome) Settled() (before, after *snapshot.Snapshot) {
	r, stuck := o.run, map[*member]bool{}
	for _, obstacle := range o.Obstacles {
		stuck[obstacle.member] = true
	}
	var pods snapshot.Overlay
	var others []kube.Object
	claims, namespaces := map[claimName]bool{}, map[string]bool{}
	for _, m := range r.members {
		if namespaces[m.ref.Namespace] = true; stuck[m] {
			continue
		}
		for _, e := range m.existing {
			pods.Remove = append(pods.Remove, e.Pod)
		}
		for _, name := range m.claimNames() {
			claims[name] = true
			others = append(others, r.claimAndVolume(name)...)
		}
	}
	for _, b := range o.end.bindings {
		if claims[claimName{b.claim.Namespace, b.claim.Name}] {
			others = append(others, b.objects()...)
		}
	}
	for _, victim := range o.end.evicted {
		pods.Remove = append(pods.Remove, victim)
	}
	rolledOut := slices.DeleteFunc(slices.Clone(o.end.pods), func(p pod) bool { return stuck[p.member] })
	for _, portrait := range r.portraits(rolledOut) {
		pods.Put = append(pods.Put, portrait)
	}
	notBegun := slices.DeleteFunc(slices.Clone(r.first.pods), func(p pod) bool { return !stuck[p.member] })
	settled := &state{pods: slices.Concat(rolledOut, notBegun)}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		for _, q := range r.quotas(settled, namespace) {
			others = append(others, q)
		}
	}
	return r.Before.With(pods), r.After.With(pods).With(snapshot.Overlay{Put: others})
}

// claimAndVolume returns a PVC and its volume, as far as they exist once claims have been bound.
func (r *run) claimAndVolume(name claimName) []kube.Object {
	claim := r.world.PVCs.Get(name.namespace, name.name)
	if claim == nil {
		return nil
	}
	if volume := r.world.PVs.Get("", claim.Spec.VolumeName); volume != nil {
		return []kube.Object{claim, volume}
	}
	return []kube.Object{claim}
}
