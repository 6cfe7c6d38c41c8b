package scheduling

import (
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// chooseCause goes by the nodes as they are now where the evidence allows that, and else by the scheduler's message.
func (d *diagnosis) chooseCause() *rule.Verdict {
	if len(d.Nodes.All()) == 0 && d.Nodes.Coverage("") == snapshot.Complete && d.Message.Nodes <= 0 {
		return d.explain(cause.NoNodes)
	}
	if d.skipsNodes {
		if v := d.fromPrecedent(); v != nil {
			return v
		}
		d.skipsNodes = false
		d.testNodes()
	}
	if d.Result == nil || d.Message.Says(cause.QueueWait) {
		return d.fromMessage()
	}
	if d.AnyNode(placement.Node.Fits) {
		if d.retestedEveryReason() {
			return d.staleMessage()
		}
		return d.fromMessage()
	}
	if nearest := d.nearestNode(); d.canTrust(nearest) {
		return d.fromNode(nearest)
	}
	return d.fromMessage()
}

// nearestNode is the node to explain, when none fits. One that was added and never finished starting comes before those that are full.
func (d *diagnosis) nearestNode() placement.Node {
	overdue := d.Result.WhereCached("never finished starting", func(n placement.Node) bool {
		if n.Any(func(b placement.Blocker) bool { return b.Sign != message.Starting }) {
			return false
		}
		return !n.CreationTimestamp.IsZero() && !d.Within(d.Thresholds.NodeComing, n.CreationTimestamp.Time)
	})
	if len(overdue) > 0 {
		return overdue[0]
	}
	return d.Result.Nodes[0]
}

// canTrust is true if what was left untested cannot make another node, or another blocker, the one that matters.
func (d *diagnosis) canTrust(nearest placement.Node) bool {
	code := nearest.Blockers[0].Cause
	schedulerAgrees := d.Message.Says(code)
	switch {
	case d.FullyTested():
		return true
	case !d.AllNodesKnown():
		// Only a pod that is pinned to one node leaves no doubt about the others.
		return d.Pinned() && nearest.Selected && schedulerAgrees
	case d.Message.GivesNoReason():
		return true
	case code == cause.PodAffinityUnsatisfied || code == cause.TopologySpreadUnsatisfied:
		return schedulerAgrees && d.Pods.Known(d.Pod.Namespace) && d.Observed(d.Pod, snapshot.Spec)
	}
	// An affinity or a toleration that is not shown could make another node the nearest.
	return schedulerAgrees || d.Shows(d.Pod, snapshot.Spec)
}

func (d *diagnosis) fromNode(nearest placement.Node) *rule.Verdict {
	code := nearest.Blockers[0].Cause
	d.focus(code, nearest)
	v := d.explain(code)
	if others := otherBlockers(nearest, v.Cause); len(others) > 0 && v.Cause != cause.NodeSelectorMismatch {
		reasons := phrase.Plural(len(others), "another reason", "other reasons")
		v.AddDetail("node %s is also ruled out for %s: %s", nearest.Name, reasons, phrase.List(others, 4))
	}
	if len(d.Untested) > 0 && d.Reason.Cause == "" {
		v.LimitConfidence(finding.Likely)
	}
	if d.Message.FromDefaultFilters() && !d.messageCovers(nearest) {
		v.AddDetail("the scheduler's last message gives another reason, which no longer holds")
	}
	return v
}

// focus sets the blocked nodes: those with a blocker of the cause that are as near as the nearest in all else.
func (d *diagnosis) focus(code cause.Code, nearest placement.Node) {
	d.Blocker, _ = nearest.Blocker(code)
	others := len(otherBlockers(nearest, code))
	d.Blocked = d.Result.WhereCached(string(code)+" like "+nearest.Name, func(n placement.Node) bool {
		sameRole := n.Selected == nearest.Selected && n.Reserved == nearest.Reserved && n.System == nearest.System
		return sameRole && n.BlockedBy(code) && len(otherBlockers(n, code)) <= others
	})
	if reasons := d.Message.About(code); len(reasons) > 0 && d.Reason.Cause == "" {
		d.Reason = reasons[0]
	}
}

func otherBlockers(n placement.Node, code cause.Code) (details []string) {
	for _, b := range n.Blockers {
		if b.Cause != code {
			details = append(details, b.Detail)
		}
	}
	return details
}

// messageCovers is true if the message names one of the node's blockers, or the scheduler skipped some nodes.
// It names only the first blocker of each node.
func (d *diagnosis) messageCovers(n placement.Node) bool {
	return n.Any(func(b placement.Blocker) bool { return d.Message.Says(b.Cause) }) || d.Message.HasSign(message.NotItsNode)
}
