package search

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (p *proposer) forTopologySpread(result *placement.Result, node placement.Node, blocker placement.Blocker) (candidates []candidate) {
	spread := blocker.Spread
	switch {
	case spread == nil:
		return nil
	case blocker.Sign == message.LabelMissing:
		candidates = p.correctTopologyKey(spread, node)
	case spread.TooFewDomains():
		candidates = append(candidates, p.removeMinDomains(spread))
	default:
		candidates = append(p.honorNodeTaints(spread, result), p.raiseMaxSkew(spread, node))
	}
	return append(candidates, p.editSpread(spread, proposal{
		action: finding.RelaxSpread, cost: costRelaxed, value: "ScheduleAnyway",
		summary: "set whenUnsatisfiable: ScheduleAnyway on " + p.spreadName(spread),
	}, func(c *corev1.TopologySpreadConstraint) {
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
		c.MinDomains = nil
	}))
}

// editSpread makes the candidate that edits the template's hard constraints with that topologyKey.
// Proposals without a field are alternatives to each other. One with a field can be made along with them.
func (p *proposer) editSpread(spread *placement.Spread, what proposal, edit func(*corev1.TopologySpreadConstraint)) candidate {
	what.field = "spread " + spread.TopologyKey + " " + what.field
	return p.editPodSpec(what, func(spec *corev1.PodSpec) {
		for i, c := range spec.TopologySpreadConstraints {
			if c.TopologyKey == spread.TopologyKey && c.WhenUnsatisfiable == corev1.DoNotSchedule {
				edit(&spec.TopologySpreadConstraints[i])
			}
		}
	})
}

func (p *proposer) spreadName(spread *placement.Spread) string {
	return fmt.Sprintf("the topology spread constraint of %s for %s", p.Workload, spread.TopologyKey)
}

func (p *proposer) correctTopologyKey(spread *placement.Spread, node placement.Node) []candidate {
	meant, isTypo := kube.SimilarNodeLabel(spread.TopologyKey, slices.Sorted(maps.Keys(node.Labels)))
	if !isTypo {
		return nil
	}
	return []candidate{p.editSpread(spread, proposal{
		action: finding.CorrectName, cost: costTypo, value: meant,
		summary: fmt.Sprintf("change topologyKey %s to %s in the topology spread constraint of %s", spread.TopologyKey, meant, p.Workload),
	}, func(c *corev1.TopologySpreadConstraint) { c.TopologyKey = meant })}
}

func (p *proposer) removeMinDomains(spread *placement.Spread) candidate {
	return p.editSpread(spread, proposal{
		action: finding.RelaxSpread, cost: costMild + 5, field: "minDomains",
		summary: "remove minDomains from " + p.spreadName(spread),
	}, func(c *corev1.TopologySpreadConstraint) { c.MinDomains = nil })
}

// honorNodeTaints keeps the nodes whose taints the pod does not tolerate from counting as empty domains.
func (p *proposer) honorNodeTaints(spread *placement.Spread, result *placement.Result) []candidate {
	countsDespiteTaint := func(node placement.Node) bool {
		return node.Selected && slices.ContainsFunc(node.Blockers, func(b placement.Blocker) bool { return b.Taint != nil })
	}
	if ptr.Deref(spread.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor || !slices.ContainsFunc(result.Nodes, countsDespiteTaint) {
		return nil
	}
	return []candidate{p.editSpread(spread, proposal{
		action: finding.RelaxSpread, cost: costMild - 2, field: "nodeTaintsPolicy",
		summary: fmt.Sprintf("set nodeTaintsPolicy: Honor on %s, so that tainted nodes do not count", p.spreadName(spread)),
	}, func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = ptr.To(corev1.NodeInclusionPolicyHonor) })}
}

func (p *proposer) raiseMaxSkew(spread *placement.Spread, node placement.Node) candidate {
	skew := int32(spread.Skew(node.Labels[spread.TopologyKey]))
	return p.editSpread(spread, proposal{
		action: finding.RelaxSpread, cost: costRelaxed - 4 + cost(2*(skew-spread.MaxSkew)), value: phrase.Number(skew),
		summary: fmt.Sprintf("raise maxSkew to %d in %s", skew, p.spreadName(spread)),
	}, func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = skew })
}
