// Package autoscaling says whether cluster-autoscaler, Karpenter or Cluster API will add a node for a pod, and if not, why.
package autoscaling

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Needs lists what NodesMayCome reads.
func Needs() []snapshot.Need {
	return []snapshot.Need{
		snapshot.List(snapshot.Nodes, "").IfAvailable(),
		snapshot.List(snapshot.NodePools, "").IfAvailable(),
		snapshot.AutoscalerStatus(),
	}
}

// NodesMayCome is true if the cluster has an autoscaler that might add a node for a pod which is stuck on that cause.
func NodesMayCome(p *rule.Pass, pod *corev1.Pod, code cause.Code) bool {
	return SomeNodeHelps(code) && (karpenterMayAdd(p, pod) || clusterAutoscalerMayAdd(p))
}

// AnyNodeHelps is true of the causes that one more ordinary node solves.
func AnyNodeHelps(code cause.Code) bool {
	switch code {
	case cause.InsufficientResources, cause.TooManyPods, cause.NoNodes, cause.NodeCordoned, cause.NodeUnavailable,
		cause.PodAntiAffinityConflict, cause.HostPortConflict, cause.VolumeLimitExceeded:
		return true
	}
	return false
}

// SomeNodeHelps is true of the causes that the right new node could solve.
func SomeNodeHelps(code cause.Code) bool {
	switch code {
	case cause.NodeSelectorMismatch, cause.UntoleratedTaint, cause.PodAffinityUnsatisfied, cause.TopologySpreadUnsatisfied,
		cause.VolumeNodeConflict, cause.DeviceUnavailable:
		return true
	}
	return AnyNodeHelps(code)
}

// Want asks for the objects of whatever could add a node for the pod.
func Want(s *pending.State) {
	if s.Pinned() {
		return
	}
	if len(rule.ListOptional(s.Pass, &s.NodePools, "")) > 0 {
		rule.ListOptional(s.Pass, &s.NodeClaims, "")
		// Events about objects that have no namespace are kept in this one.
		s.Want(snapshot.List(snapshot.Events, corev1.NamespaceDefault).IfAvailable())
	}
	// A user who may not read nodes may not read kube-system either. That is worth reporting only if there is an autoscaler.
	if _, hasAutoscaler := s.PodEvents.Latest("TriggeredScaleUp", "NotTriggerScaleUp"); hasAutoscaler || s.Nodes.Known("") {
		s.Want(snapshot.AutoscalerStatus())
	}
	if cluster := clusterOfNodes(s.Pass); cluster.Name != "" {
		rule.ListOptional(s.Pass, &s.Machines, cluster.Namespace)
	}
}

// scaleUp is what is known of a new node for one pod.
type scaleUp struct {
	*pending.State
	v *rule.Verdict
	// event is an autoscaler's last one about the pod, and answer is what it means. Both are empty if there is none.
	event  snapshot.Event
	answer message.Fact
	// coming is true once a node is known to be on its way, and failed once one is known not to arrive.
	coming, failed bool
}

// Explain adds to the verdict what autoscalers and starting nodes mean for the pod.
func Explain(s *pending.State, v *rule.Verdict) {
	u := &scaleUp{State: s, v: v}
	for _, e := range s.PodEvents {
		if fact, known := message.Supply(e.Message); known {
			u.event, u.answer = e, fact
		}
	}
	podFixes := v.Fixes
	v.Fixes = nil
	if SomeNodeHelps(v.Cause) && !s.Pinned() {
		u.explainClusterAutoscaler()
		u.explainKarpenter()
		u.explainMachines()
	}
	u.explainAnswer()
	if u.answerIsDue() {
		v.AllowTime(s.Thresholds.Unscheduled, "the cluster's autoscaler has not responded yet")
	}
	u.allowForKnownStartingNodes()
	if u.explainReportedStartingNodes() {
		podFixes = slices.DeleteFunc(podFixes, func(f finding.Fix) bool { return slices.Contains(f.Actions, finding.AddNode) })
	}
	// If any new node would do, the first thing to fix is why none comes.
	if AnyNodeHelps(v.Cause) {
		v.Fixes = append(v.Fixes, podFixes...)
	} else {
		v.Fixes = append(podFixes, v.Fixes...)
	}
}

func (u *scaleUp) answered() bool { return u.answer.Means != "" }

// refused is true if an autoscaler last said that it adds no node.
func (u *scaleUp) refused() bool { return u.answered() && !u.answer.Nominates() }

// answerIsDue is true if the pod is so new that an autoscaler may not have seen it yet.
func (u *scaleUp) answerIsDue() bool {
	if u.answered() || u.failed || u.Pinned() {
		return false
	}
	return u.Within(u.Thresholds.Unscheduled, u.v.Since) && NodesMayCome(u.Pass, u.Pod, u.v.Cause)
}

// expectNode gives the pod time for a node that is on its way.
func (u *scaleUp) expectNode(format string, args ...any) {
	u.coming = true
	u.v.AllowTime(u.Thresholds.NodeComing, format, args...)
	u.v.AddDetail(format, args...)
}

// explainAnswer reports the autoscaler's last event.
func (u *scaleUp) explainAnswer() {
	if !u.answered() {
		return
	}
	u.v.CiteEvent(u.event)
	switch {
	case u.answer.Nominates():
		u.explainNomination()
	case u.answer.Detail != "":
		u.v.AddDetail("%s: %s", u.answer.Means, phrase.Quote(u.answer.Detail))
	default:
		u.v.AddDetail("%s", u.answer.Means)
	}
	u.explainObstacle(message.SupplyObstacle(u.answer.Detail))
}

func (u *scaleUp) explainNomination() {
	if u.coming || u.failed {
		// The autoscaler's objects have already told more.
		return
	}
	v, means := u.v, u.answer.Means
	switch u.answer.Sign {
	case message.NodeComing:
		v.AllowTime(u.Thresholds.NodeComing, "%s", means)
		v.AddDetail("%s (reported%s), but the pod is still not scheduled", means, cmp.Or(u.Ago(u.event.Last), " in an event"))
	case message.NodeChosen:
		v.AllowTime(u.Thresholds.NodeComing, "%s, which may still be starting", means)
		v.AddDetail("%s. That node has already joined, so no other is added. Either it is not initialized yet, or the scheduler disagrees", means)
		v.ToConfirm(u.Kubectl.On("describe", kube.NodeRef(u.answer.Node)))
	}
}

func (u *scaleUp) explainObstacle(obstacle message.Fact) {
	if obstacle.Means != "" {
		u.v.AddDetail("%s", obstacle.Means)
	}
	if e, found := u.PodEvents.Latest("FailedScaleUp"); found && obstacle.Sign == message.LaunchFailed {
		if failure, known := message.Supply(e.Message); known {
			u.v.CiteEvent(e)
			u.v.AddDetail("%s%s: %s", failure.Means, u.Ago(e.Last), phrase.Quote(failure.Detail))
		}
	}
	if obstacle.Remedy != "" && len(u.v.Fixes) == 0 {
		u.v.AddFix(obstacle.Risk(), "%s", obstacle.Remedy)
	}
}

// allowForKnownStartingNodes gives the pod time if it would fit on a node that has just joined.
func (u *scaleUp) allowForKnownStartingNodes() {
	if u.Result == nil {
		return
	}
	for _, n := range u.Result.Nodes {
		if n.OnlyBlockedBy(cause.NodeUnavailable) && u.Arriving(n.Node) {
			u.v.AllowTime(u.Thresholds.NodeComing, "node %s has just joined and is not ready yet", n.Name)
		}
	}
}

// explainReportedStartingNodes is for starting nodes of which only the scheduler's message tells, so that their age is not known.
// It is true if it advises to wait for them.
func (u *scaleUp) explainReportedStartingNodes() bool {
	v := u.v
	nodesAreKnown := u.FullyTested() || (len(u.Blocked) > 0 && v.Cause == cause.NodeUnavailable)
	i := slices.IndexFunc(u.Message.Reasons, func(r message.Reason) bool { return r.Sign == message.Starting })
	if nodesAreKnown || i < 0 {
		return false
	}
	if !AnyNodeHelps(v.Cause) || u.MessageOutlastsStartup() {
		return false
	}
	count := max(u.Message.Reasons[i].Count, 1)
	taint := placement.TaintMeaning(u.Snapshot, u.Message.Reasons[i].Key)
	state := fmt.Sprintf("%d %s still %s", count, phrase.Plural(count, "node has joined and is", "nodes have joined and are"), taint.Means)
	v.AllowTime(u.Thresholds.NodeComing, "%s", state)
	if v.Cause == cause.NodeUnavailable {
		return false
	}
	const columns = "custom-columns=NAME:.metadata.name,CREATED:.metadata.creationTimestamp,TAINTS:.spec.taints[*].key"
	v.AddDetail("%s. That usually ends within minutes, and the pod may then fit", state)
	v.AddFix(finding.Safe, "wait for the new node. If it keeps the taint %s, %s", taint.Key, taint.Remedy).
		WithCommands(u.Kubectl.Command("", "get", "nodes", "-o", columns))
	return true
}
