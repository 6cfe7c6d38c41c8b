package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const untestedOtherNodes = "the other nodes"

// wantFilterInputs asks for all that the scheduler's filters read about this pod.
func (d *diagnosis) wantFilterInputs() {
	namespace := d.Pod.Namespace
	nodes := rule.List(d.Pass, &d.Nodes, "")
	if len(kube.PVCsOf(d.Pod)) > 0 {
		rule.List(d.Pass, &d.PVCs, namespace)
	}
	if len(d.Pod.Spec.ResourceClaims) > 0 {
		rule.List(d.Pass, &d.ResourceClaims, namespace)
		rule.ListOptional(d.Pass, &d.ResourceClaimTemplates, namespace)
		rule.List(d.Pass, &d.DeviceClasses, "")
	}
	if len(nodes) == 0 || !d.Nodes.Known("") {
		rule.ListOptional(d.Pass, &d.Pods, namespace)
		return
	}
	needsPods := slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return !d.ListsPods(n) })
	for _, need := range placement.Needs(d.Snapshot, d.Pod) {
		if need.Kind != snapshot.Pods || needsPods {
			d.Want(need)
		}
	}
	if failure, _ := d.Attempt(snapshot.List(snapshot.Pods, "")); failure != "" {
		rule.ListOptional(d.Pass, &d.Pods, namespace)
	}
	if anyPodSelectsNamespaces(d.Pass) {
		rule.List(d.Pass, &d.Namespaces, "")
	}
}

func anyPodSelectsNamespaces(p *rule.Pass) bool {
	type key struct{}
	return rule.Memo(p, key{}, func() bool { return slices.ContainsFunc(p.Pods.All(), placement.SelectsNamespaces) })
}

// testNodes runs the scheduler's filters on the known nodes.
func (d *diagnosis) testNodes() {
	if len(d.Nodes.All()) == 0 {
		return
	}
	cluster, err := d.Placement()
	if err != nil {
		d.Untested = []string{err.Error()}
		return
	}
	d.Result = withoutNodes(cluster.Filter(d.Pod), d.Leaving)
	d.Untested = slices.Clone(d.Result.Untested)
	if !d.AllNodesKnown() {
		d.Untested = append(d.Untested, untestedOtherNodes)
	}
}

// withoutNodes leaves out the named nodes, unless those are all that there are.
func withoutNodes(result *placement.Result, leaving []string) *placement.Result {
	if len(leaving) == 0 {
		return result
	}
	staying := result.Where(func(n placement.Node) bool { return !slices.Contains(leaving, n.Name) })
	if len(staying) == 0 {
		return result
	}
	return &placement.Result{Nodes: staying, Untested: result.Untested}
}

// nodeGroups lists the nodes with their blockers, for the report.
func (d *diagnosis) nodeGroups(code cause.Code) []finding.NodeGroup {
	groups := d.Result.Groups()
	untested := slices.DeleteFunc(slices.Clone(d.Untested), func(what string) bool { return what == untestedOtherNodes })
	for i := range groups {
		if len(groups[i].Blockers) == 0 {
			groups[i].Untested = phrase.List(untested, 3)
		} else if mayTolerate(d.State) {
			groups[i].Blockers = qualifyTaints(groups[i].Blockers)
		}
	}
	if len(groups) < 2 || groups[0].Untested == "" || code == cause.NodeSelectorMismatch {
		return groups
	}
	// A node that could not be tested is no nearer than one that is known to fail only on the cause.
	if !slices.ContainsFunc(groups[1].Blockers, func(b finding.Blocker) bool { return b.Cause != code }) {
		groups[0], groups[1] = groups[1], groups[0]
	}
	return groups
}
