package scheduling

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func explainSpread(s *pending.State, v *rule.Verdict) {
	spread := s.Blocker.Spread
	key := spreadKey(s)
	if s.Blocker.Sign == message.LabelMissing || (spread == nil && s.Reason.Sign == message.LabelMissing) {
		v.SetSummary("the pod must be spread over %s, a label that %s %s not have", key, s.Where(), s.Plural("does", "do"))
		v.AddFix(finding.Restarts, "ask the nodes' owners to label them with %s, or change %s to use a topologyKey that they have", key, s.Owner)
		v.AddFix(finding.Restarts, "set whenUnsatisfiable: ScheduleAnyway in %s", s.Owner).WithAction(finding.RelaxSpread)
		return
	}
	if spread != nil {
		explainSkew(s, v, spread)
	} else {
		v.SetSummary("on %s, the pod would violate its topology spread constraint over %s", s.Where(), key)
		if slices.ContainsFunc([]cause.Code{cause.UntoleratedTaint, cause.NodeUnavailable, cause.NodeCordoned}, s.Message.Says) {
			adviseNodeTaintsPolicy(s, v, "the tainted or cordoned nodes")
		}
	}
	v.AddFix(finding.Restarts, "set whenUnsatisfiable: ScheduleAnyway, or a larger maxSkew, in %s", s.Owner).WithAction(finding.RelaxSpread)
}

func spreadKey(s *pending.State) string {
	if s.Blocker.Spread != nil {
		return s.Blocker.Spread.TopologyKey
	}
	for _, c := range s.Pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			return c.TopologyKey
		}
	}
	return "its topologyKey"
}

func explainSkew(s *pending.State, v *rule.Verdict, spread *placement.Spread) {
	key := spread.TopologyKey
	v.SetSummary("on %s, the skew over %s would be %d, but maxSkew is %d", s.Where(), key, spread.Skew(s.Blocked[0].Labels[key]), spread.MaxSkew)
	var counts []string
	for _, domain := range slices.SortedFunc(maps.Keys(spread.Counts), spread.Compare) {
		counts = append(counts, fmt.Sprintf("%s has %d", domain, spread.Counts[domain]))
	}
	v.AddDetail("of the pods with %s, %s", placement.SelectorText(spread.LabelSelector), phrase.List(counts, 8))
	if spread.TooFewDomains() {
		v.AddDetail("minDomains is %d, but the nodes cover only %s, so the skew is measured from zero",
			ptr.Deref(spread.MinDomains, 1), phrase.Count(len(counts), "domain"))
		v.AddFix(finding.Safe, "add a node with another value of %s, or lower minDomains", key)
		return
	}
	emptiest := s.Result.Where(func(n placement.Node) bool {
		count, counted := spread.Counts[n.Labels[key]]
		inEmptiestDomain := counted && count == spread.Minimum
		return inEmptiestDomain && n.Selected && !n.Fits()
	})
	if len(emptiest) == 0 {
		return
	}
	n := emptiest[0]
	v.AddDetail("the pod would have to go to %s, where node %s is ruled out: %s", n.Labels[key], n.Name, n.Blockers[0].Detail)
	if n.Blockers[0].Taint != nil {
		adviseNodeTaintsPolicy(s, v, listNodes(emptiest))
	}
}

func adviseNodeTaintsPolicy(s *pending.State, v *rule.Verdict, nodes string) {
	v.AddDetail("the constraint still counts %s as having too few pods, although the pod cannot run there", nodes)
	v.AddFix(finding.Restarts, "set nodeTaintsPolicy: Honor on the constraint in %s, so that such nodes do not count", s.Owner).
		WithAction(finding.RelaxSpread)
}
