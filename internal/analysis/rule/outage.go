package rule

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// ManyNodes is the culprit of a finding that blames several nodes together.
var ManyNodes = finding.Ref{Kind: "Cluster", Name: "nodes"}

// Outage is some nodes that are down.
type Outage struct {
	Nodes []*corev1.Node
	// Since is when the first of them went down, or zero if that is not known.
	Since time.Time
	// Title names or counts them, with their zones: "node c (zone b)", "300 nodes (all of zone b)".
	Title string
	// Names lists the first of them.
	Names string
	// State is "unreachable", "NotReady", or both.
	State string
}

// Widespread is true of so many nodes that they are reported as one failure, and not one by one.
func (o Outage) Widespread() bool { return len(o.Nodes) >= 5 }

// Unreachable is true of a node whose kubelet has stopped reporting.
func Unreachable(node *corev1.Node) bool {
	if ready := kube.NodeCondition(node, corev1.NodeReady); ready.Status != "" {
		return ready.Status == corev1.ConditionUnknown
	}
	return hasTaint(node, corev1.TaintNodeUnreachable)
}

// UnreachableNodes returns the known nodes that have stopped reporting.
func (p *Pass) UnreachableNodes() Outage {
	type key struct{}
	return Memo(p, key{}, func() Outage {
		return p.OutageOf(slices.DeleteFunc(slices.Clone(p.Nodes.All()), func(node *corev1.Node) bool { return !Unreachable(node) }))
	})
}

// DownNodes returns those together with the NotReady ones, except any that have just joined.
func (p *Pass) DownNodes() Outage {
	type key struct{}
	return Memo(p, key{}, func() Outage {
		var down []*corev1.Node
		for _, node := range p.Nodes.All() {
			notReady := kube.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionFalse
			if Unreachable(node) || (notReady && !p.Arriving(node)) {
				down = append(down, node)
			}
		}
		return p.OutageOf(down)
	})
}

// OutageOf describes nodes that are down.
func (p *Pass) OutageOf(nodes []*corev1.Node) Outage {
	o := Outage{Nodes: nodes, Names: phrase.List(kube.Names(nodes), 10), Title: phrase.Count(len(nodes), "node")}
	unreachable := 0
	for _, node := range nodes {
		o.Since = kube.Oldest(o.Since, kube.NodeCondition(node, corev1.NodeReady).LastTransitionTime.Time)
		if Unreachable(node) {
			unreachable++
		}
	}
	switch unreachable {
	case len(nodes):
		o.State = "unreachable"
	case 0:
		o.State = "NotReady"
	default:
		o.State = "unreachable or NotReady"
	}
	if !o.Widespread() {
		o.Title = phrase.Plural(len(nodes), "node ", "nodes ") + o.Names
	}
	if zones := p.zonesOf(nodes); zones != "" {
		o.Title += " (" + zones + ")"
	}
	return o
}

// zonesOf gives "all of zone b", "in zone b" or "all 300 of zone b and 2 in zone c", or nothing if no node has a zone.
func (p *Pass) zonesOf(nodes []*corev1.Node) string {
	type key struct{}
	sizes := Memo(p, key{}, func() map[string]int { return countByZone(p.Nodes.All()) })
	counts := countByZone(nodes)
	var parts []string
	for _, zone := range slices.Sorted(maps.Keys(counts)) {
		count := counts[zone]
		whole := count > 1 && count == sizes[zone] && p.Nodes.Known("")
		switch {
		case count == len(nodes) && whole:
			return "all of zone " + zone
		case count == len(nodes):
			return "in zone " + zone
		case whole:
			parts = append(parts, fmt.Sprintf("all %d of zone %s", count, zone))
		default:
			parts = append(parts, fmt.Sprintf("%d in zone %s", count, zone))
		}
	}
	return phrase.List(parts, 4)
}

func countByZone(nodes []*corev1.Node) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		if zone := phrase.Or(node.Labels[corev1.LabelTopologyZone], node.Labels[corev1.LabelFailureDomainBetaZone]); zone != "" {
			counts[zone]++
		}
	}
	return counts
}
