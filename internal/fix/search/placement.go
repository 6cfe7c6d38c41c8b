package search

import (
	"cmp"
	"slices"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// nearest is how many sorts of node are looked at for one obstacle.
const nearest = 5

// placement proposes, for each of the nearest sorts of node, ways to remove all its blockers.
func (b *block) placement() (options []moves) {
	result := b.Nodes()
	if result == nil {
		var ms moves
		for _, use := range kube.PVCsOf(b.Pod) {
			ms = append(ms, b.misnamedClaim(use.PVC)...)
		}
		return each(ms)
	}
	groups := result.Alike()
	for _, like := range groups[:min(len(groups), nearest)] {
		options = append(options, b.unblock(result, like)...)
	}
	return slices.Concat(options, each(b.moreNodes(result)), each(b.fewer(b.Ready)))
}

// unblock varies the answer to one blocker at a time, and takes the cheapest for the rest.
func (b *block) unblock(result *placement.Result, like []placement.Node) (options []moves) {
	var answers []moves
	for _, blocker := range like[0].Blockers {
		ms := b.answers(result, like, blocker)
		if len(ms) == 0 {
			return nil
		}
		slices.SortStableFunc(ms, func(a, b move) int { return cmp.Compare(a.cost, b.cost) })
		answers = append(answers, ms)
	}
	for varied := range answers {
		for i, answer := range answers[varied] {
			if i == 0 && varied > 0 {
				continue
			}
			var option moves
			for _, ms := range answers {
				option = option.with(ms[:1])
			}
			option = slices.DeleteFunc(option, func(m move) bool { return m.key == answers[varied][0].key })
			options = append(options, moves{answer}.with(slices.DeleteFunc(option, func(m move) bool { return m.key == answer.key })))
		}
	}
	return options
}

// answers returns the moves that would each remove one blocker of some like nodes.
func (b *block) answers(result *placement.Result, like []placement.Node, blocker placement.Blocker) moves {
	n := like[0]
	var oldFirst moves
	if slices.ContainsFunc(n.Pods, b.isOld) || b.isOld(blocker.Holder) || (blocker.Spread != nil && len(b.Old) > 0) {
		oldFirst = b.oldPodsFirst(blocker.Cause == cause.ClaimInUse)
	}
	if blocker.Holder != nil && !b.isOld(blocker.Holder) {
		oldFirst = nil
	}
	switch blocker.Cause {
	case cause.InsufficientResources:
		if blocker.Shortage == nil {
			return nil
		} else if blocker.Shortage.TooBig() {
			oldFirst = nil
		}
		return append(oldFirst, b.smaller(result, n, blocker.Shortage.Resource)...)
	case cause.TooManyPods, cause.VolumeLimitExceeded, cause.ClaimInUse:
		return oldFirst
	case cause.NodeCordoned:
		return b.uncordon(n)
	case cause.UntoleratedTaint:
		return b.taint(n, blocker)
	case cause.NodeSelectorMismatch:
		return b.selector(result, n, blocker)
	case cause.PodAffinityUnsatisfied:
		return b.affinity(blocker)
	case cause.PodAntiAffinityConflict:
		return append(oldFirst, b.antiAffinity(blocker)...)
	case cause.TopologySpreadUnsatisfied:
		return append(oldFirst, b.spread(n, blocker)...)
	case cause.HostPortConflict:
		return append(oldFirst, b.hostPort(result, blocker)...)
	case cause.ClaimMissing:
		return b.misnamedClaim(blocker.Claim)
	case cause.ClaimUnbound, cause.NoMatchingVolume:
		return b.unboundClaim(blocker.Claim)
	}
	return nil
}
