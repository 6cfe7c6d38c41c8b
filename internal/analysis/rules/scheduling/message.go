package scheduling

import (
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/autoscaling"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// fromMessage takes the cause from the scheduler's message, with whatever the known nodes add to it.
func (d *diagnosis) fromMessage() *rule.Verdict {
	reasons := d.rankedReasons()
	if len(reasons) == 0 {
		return d.unknownMessage()
	}
	first := reasons[0]
	d.Reason = first
	if d.Result != nil {
		d.focusOnReason()
	}
	v := d.explain(d.Reason.Cause)
	others := slices.DeleteFunc(reasons[1:], func(r message.Reason) bool { return r.Cause == first.Cause || d.relevanceOf(r) == irrelevant })
	// An autoscaler's reasons are about new nodes, so they do not show why the existing ones are ruled out.
	aboutNodes := d.Reason.Count > 0 || d.Message.FromAutoscaler
	if len(others) > 0 || (aboutNodes && len(d.Blocked) == 0) {
		v.LimitConfidence(finding.Likely)
	}
	d.mentionOtherReasons(v, others)
	if !d.FullyTested() {
		d.suggestMoreEvidence(v)
	}
	return v
}

// focusOnReason finds the known nodes that the chosen reason is about.
func (d *diagnosis) focusOnReason() {
	for _, n := range d.Result.Nodes {
		code := d.Reason.Cause
		if d.Reason.Sign == message.UnnamedTaint && n.BlockedBy(cause.NodeUnavailable) {
			code = cause.NodeUnavailable
		}
		b, blocked := n.Blocker(code)
		if !blocked || !d.reasonMayMean(n, b) {
			continue
		}
		if d.explainsReason(b) {
			d.Reason.Cause = code
			d.focus(code, n)
		}
		return
	}
}

// reasonMayMean is true if the chosen reason may be about this blocker, on a node that matters to the pod.
func (d *diagnosis) reasonMayMean(n placement.Node, b placement.Blocker) bool {
	otherTaint := b.Taint != nil && d.Reason.Key != "" && b.Taint.Key != d.Reason.Key
	unselected := !n.Selected && b.Cause != cause.NodeSelectorMismatch
	if otherTaint || unselected {
		return false
	}
	if n.Reserved && b.Taint == nil {
		return false
	}
	return !n.System || d.Reason.Count <= 1 || d.relevanceOf(d.Reason) == irrelevant
}

// explainsReason is false if what the scheduler saw may differ from this blocker.
func (d *diagnosis) explainsReason(b placement.Blocker) bool {
	if b.Cause == cause.NodeSelectorMismatch && d.Result.Nodes[0].Selected {
		// Nodes that seem to have the labels must fail on an affinity that is not shown.
		return false
	}
	if d.Reason.Resource == "" {
		return true
	}
	return b.Shortage != nil && string(b.Shortage.Resource) == d.Reason.Resource && d.AllNodesKnown()
}

func (d *diagnosis) mentionOtherReasons(v *rule.Verdict, others []message.Reason) {
	// A node that is starting gets a sentence of its own.
	startingIsExplained := autoscaling.AnyNodeHelps(v.Cause) && !d.MessageOutlastsStartup()
	var texts []string
	for _, r := range others {
		if r.Sign == message.EitherAffinity || (r.Sign == message.Starting && startingIsExplained) {
			continue
		}
		texts = append(texts, phrase.Number(r.Count)+" "+r.Text)
	}
	mayHideNodes := d.mayHideMatchingNodes(v.Cause, others)
	othersAreIrrelevant := d.Pinned() && !mayHideNodes
	if len(texts) == 0 || othersAreIrrelevant {
		return
	}
	v.AddDetail("the other nodes are ruled out for other reasons: %s", strings.Join(texts, "; "))
	switch {
	case mayHideNodes:
		v.AddDetail("the scheduler checks cordons and taints before labels, " +
			"so its message does not show whether the cordoned or tainted nodes have the labels")
		v.LimitConfidence(finding.Possible)
	case v.Cause == cause.PodAffinityUnsatisfied, v.Cause == cause.VolumeNodeConflict:
		v.AddDetail("if the node that the pod needs is one of those, fix that first")
	}
}

// mayHideMatchingNodes is true if the message has both a label mismatch and a reason that is checked before labels, and one is the cause.
func (d *diagnosis) mayHideMatchingNodes(code cause.Code, others []message.Reason) bool {
	beforeLabels := func(r message.Reason) bool {
		return r.Cause != cause.NodeSelectorMismatch && d.relevanceOf(r) <= maybeSelectedNodes
	}
	if code == cause.NodeSelectorMismatch {
		return slices.ContainsFunc(others, beforeLabels)
	}
	return beforeLabels(d.Reason) && d.Message.Says(cause.NodeSelectorMismatch)
}

func (d *diagnosis) suggestMoreEvidence(v *rule.Verdict) {
	switch v.Cause {
	case cause.InsufficientResources, cause.TooManyPods:
		v.ToConfirm(d.Kubectl.Command("", "describe", "nodes"))
	case cause.NodeSelectorMismatch, cause.UntoleratedTaint, cause.NodeUnavailable, cause.NodeCordoned, cause.VolumeNodeConflict:
		if len(d.Blocked) == 0 {
			v.ToConfirm(d.Kubectl.Command("", "get", "nodes", "-o", "yaml"))
		}
	case cause.PodAffinityUnsatisfied, cause.PodAntiAffinityConflict, cause.TopologySpreadUnsatisfied, cause.HostPortConflict:
		v.ToConfirm(d.Kubectl.Command("", "get", "nodes,pods", "-A", "-o", "yaml"))
	}
	if !d.Shows(d.Pod, snapshot.Spec) {
		v.ToConfirm(d.Kubectl.On("get", snapshot.RefOf(d.Pod), "-o", "yaml"))
	}
}

// unknownMessage is for a message that is not kube-scheduler's own, such as another scheduler's or an extender's.
func (d *diagnosis) unknownMessage() *rule.Verdict {
	if d.Message.Text == "" {
		return nil
	}
	v := d.Start(cause.Unexplained)
	v.MarkVague(finding.Possible)
	if d.Message.GivesNoReason() {
		v.SetSummary("the scheduler cannot place the pod, and the input does not show why")
	} else {
		v.SetSummary("the scheduler cannot place the pod, for a reason that is not one of Kubernetes' own: %s", phrase.Quote(d.Message.Text))
	}
	v.AddFix(finding.Safe, "read the pod's events and the scheduler's log").WithCommands(d.Kubectl.On("describe", snapshot.RefOf(d.Pod)))
	return v
}
