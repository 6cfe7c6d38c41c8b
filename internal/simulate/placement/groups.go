package placement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// Alike groups the nodes that have the same blockers, nearest first.
func (r *Result) Alike() (groups [][]Node) {
	var keys []string
	keyOf := func(i int) string {
		keys = keys[:0]
		for j := range r.Nodes[i].Blockers {
			keys = append(keys, r.Nodes[i].Blockers[j].Key)
		}
		slices.Sort(keys)
		return strings.Join(keys, "\n")
	}
	for _, indexes := range groupIndexes(len(r.Nodes), keyOf) {
		groups = append(groups, pick(r.Nodes, indexes))
	}
	return groups
}

// Groups describes those groups for the report. Their lists are shared between calls.
func (r *Result) Groups() []finding.NodeGroup {
	if r.groups == nil {
		r.groups = []finding.NodeGroup{}
		for _, nodes := range r.Alike() {
			group := finding.NodeGroup{Names: Names(nodes), Blockers: []finding.Blocker{}}
			for _, b := range nodes[0].Blockers {
				group.Blockers = append(group.Blockers, finding.Blocker{Cause: b.Cause, Detail: groupDetail(b, nodes)})
			}
			r.groups = append(r.groups, group)
		}
	}
	return slices.Clone(r.groups)
}

// groupDetail describes a blocker of the group's first node so that it holds for all the nodes.
func groupDetail(first Blocker, nodes []Node) string {
	var amounts []int64
	holders := map[*corev1.Pod]bool{}
	sameDetail := true
	for _, n := range nodes {
		b := n.Blockers[slices.IndexFunc(n.Blockers, func(b Blocker) bool { return b.Key == first.Key })]
		sameDetail = sameDetail && b.Detail == first.Detail
		if b.Shortage != nil {
			amounts = append(amounts, b.Shortage.Short())
		} else {
			holders[b.Holder] = true
		}
	}
	switch {
	case sameDetail:
		return first.Detail
	case first.Cause == cause.TooManyPods:
		return "pods: at the limit"
	case first.Shortage != nil:
		return first.Shortage.describe(slices.Min(amounts), slices.Max(amounts))
	}
	return fmt.Sprintf("%s and %d more", first.Detail, len(holders)-1)
}

// groupIndexes groups the indexes below count by their keys, in the order in which the keys first appear.
func groupIndexes(count int, keyOf func(int) string) (groups [][]int) {
	groupByKey := map[string]int{}
	for i := range count {
		key := keyOf(i)
		group, seen := groupByKey[key]
		if !seen {
			group = len(groups)
			groupByKey[key] = group
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], i)
	}
	return groups
}
