package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// SupplyNeeds lists what NodesMayCome reads.
func SupplyNeeds() []snapshot.Need {
	return []snapshot.Need{snapshot.List(snapshot.Nodes, "").IfAvailable(), snapshot.List(snapshot.NodePools, "").IfAvailable(), snapshot.AutoscalerStatus()}
}

// NodesMayCome is true if the cluster has an autoscaler that might add a node for a pod which is stuck on that cause.
func NodesMayCome(p *rule.Pass, pod *corev1.Pod, code cause.Code) bool {
	if !nodeMayMend(code) {
		return false
	}
	pools := p.NodePools.All()
	if slices.ContainsFunc(pools, func(pool *addon.NodePool) bool { return excludes(p, pool, pod).why == "" }) {
		return true
	}
	// Where an autoscaler's own objects were not seen, its traces have to do.
	if len(pools) == 0 && !p.NodePools.Known("") && slices.ContainsFunc(p.Nodes.All(), func(n *corev1.Node) bool { return n.Labels[addon.NodePoolLabel] != "" }) {
		return true
	}
	if status := autoscalerOf(p); status.source != nil {
		mayGrow := len(status.Groups) == 0 || slices.ContainsFunc(status.Groups, func(g message.NodeGroup) bool { return !g.Full() })
		return mayGrow && !status.stale(p)
	}
	return slices.ContainsFunc(p.Pods.All(), func(pod *corev1.Pod) bool { return strings.Contains(pod.Name, "cluster-autoscaler") })
}

// nodeMayMend is true of the causes that some new node could get round.
func nodeMayMend(code cause.Code) bool {
	return anyNodeMends(code) || slices.Contains([]cause.Code{
		cause.NodeSelectorMismatch, cause.UntoleratedTaint, cause.PodAffinityUnsatisfied, cause.TopologySpreadUnsatisfied, cause.VolumeNodeConflict, cause.DeviceUnavailable,
	}, code)
}

// anyNodeMends is true of the causes that one more node of the usual sort gets round.
func anyNodeMends(code cause.Code) bool {
	return slices.Contains([]cause.Code{
		cause.InsufficientResources, cause.TooManyPods, cause.NoNodes, cause.NodeCordoned, cause.NodeUnavailable,
		cause.PodAntiAffinityConflict, cause.HostPortConflict, cause.VolumeLimitExceeded,
	}, code)
}

// askForSupply asks for the objects of whatever could add a node.
func (q *inquiry) askForSupply() {
	if q.tied() {
		return
	}
	if len(rule.ListOptional(q.Pass, &q.NodePools, "")) > 0 {
		rule.ListOptional(q.Pass, &q.NodeClaims, "")
		// Events about objects that have no namespace are kept in this one.
		q.Want(snapshot.List(snapshot.Events, corev1.NamespaceDefault).IfAvailable())
	}
	// Whoever may not read nodes may not read kube-system either, and need not be told so unless an autoscaler has spoken.
	if _, spoke := q.events.Latest("TriggeredScaleUp", "NotTriggerScaleUp"); spoke || q.Nodes.Known("") {
		q.Want(snapshot.AutoscalerStatus())
	}
	if own := ownCluster(q.Pass); own.Name != "" {
		rule.ListOptional(q.Pass, &q.Machines, own.Namespace)
	}
}

// outlook is the asking of whether a node will come for one pod.
type outlook struct {
	*inquiry
	v *rule.Verdict
	// said is an autoscaler's last event about the pod. Its Means is empty if there is none.
	said  message.Fact
	event snapshot.Event
	// coming is true once a node has been seen on its way, and failed once one is known not to make it.
	coming, failed bool
}

// supply says what autoscalers and arriving nodes mean for the pod.
func (q *inquiry) supply(v *rule.Verdict) {
	o := &outlook{inquiry: q, v: v}
	for _, e := range q.events {
		if fact, known := message.Supply(e.Message); known {
			o.said, o.event = fact, e
		}
	}
	own := v.Fixes
	v.Fixes = nil
	if nodeMayMend(v.Cause) && !q.tied() {
		o.autoscaler()
		o.karpenter()
		o.machines()
	}
	if o.lastEvent(); o.said.Means == "" && !o.failed && !q.tied() && q.Within(q.Thresholds.Unscheduled, v.Since) && NodesMayCome(q.Pass, q.pod, v.Cause) {
		v.AllowTime(q.Thresholds.Unscheduled, "the cluster's autoscaler has not answered yet")
	}
	if o.joining() {
		own = slices.DeleteFunc(own, func(f finding.Fix) bool { return slices.Contains(f.Actions, finding.AddNode) })
	}
	// Where nodes come by themselves, what keeps them away is the thing to mend.
	if anyNodeMends(v.Cause) {
		v.Fixes = append(v.Fixes, own...)
	} else {
		v.Fixes = append(own, v.Fixes...)
	}
}

// refused is true if an autoscaler's last word is that no node comes.
func (o *outlook) refused() bool { return o.said.Means != "" && !o.said.Nominates() }

// expect gives the pod time for a node that is on its way.
func (o *outlook) expect(what string) {
	o.coming = true
	o.v.AllowTime(o.Thresholds.NodeComing, "%s", what)
	o.v.AddDetail("%s", what)
}

// lastEvent tells what the autoscaler said, as far as its objects have not told it better.
func (o *outlook) lastEvent() {
	v, said := o.v, o.said
	if said.Means == "" {
		return
	}
	v.CiteEvent(o.event)
	switch {
	case said.Sign == message.NodeComing && !o.coming && !o.failed:
		v.AllowTime(o.Thresholds.NodeComing, "%s", said.Means)
		v.AddDetail("%s (said%s), and none has taken the pod", said.Means, phrase.Or(o.Ago(o.event.Last), " in an event"))
	case said.Sign == message.NodeChosen && !o.coming && !o.failed:
		v.AllowTime(o.Thresholds.NodeComing, "%s, which may still be starting", said.Means)
		v.AddDetail("%s, which has joined already, and so adds no other. Either that node is not initialized yet, or the scheduler disagrees", said.Means)
		v.ToConfirm(o.Kubectl.On("describe", kube.NodeRef(said.Node)))
	case said.Nominates():
	case said.Detail != "":
		v.AddDetail("%s: %s", said.Means, phrase.Quote(said.Detail))
	default:
		v.AddDetail("%s", said.Means)
	}
	obstacle := message.SupplyObstacle(said.Detail)
	if obstacle.Means != "" {
		v.AddDetail("%s", obstacle.Means)
	}
	if e, found := o.events.Latest("FailedScaleUp"); found && obstacle.Sign == message.LaunchFailed {
		if failure, known := message.Supply(e.Message); known {
			v.CiteEvent(e)
			v.AddDetail("%s%s: %s", failure.Means, o.Ago(e.Last), phrase.Quote(failure.Detail))
		}
	}
	if obstacle.Remedy != "" && len(v.Fixes) == 0 {
		v.AddFix(finding.Safe, "%s", obstacle.Remedy)
	}
}

// joining gives time to a node that has joined and is still being set up. It is true if there is one.
func (o *outlook) joining() (found bool) {
	v := o.v
	if o.result != nil {
		for _, n := range o.result.Nodes {
			if n.OnlyBlockedBy(cause.NodeUnavailable) && o.Arriving(n.Node) {
				v.AllowTime(o.Thresholds.NodeComing, "node %s has just joined and is not ready yet", n.Name)
			}
		}
		if len(o.unseen) == 0 || len(o.blocked) > 0 && v.Cause == cause.NodeUnavailable {
			return false
		}
	}
	// Only the scheduler's message tells of the node, and not how old it is.
	i := slices.IndexFunc(o.word.Reasons, func(r message.Reason) bool { return r.Sign == message.Starting })
	if i < 0 || !anyNodeMends(v.Cause) || o.lingers() {
		return false
	}
	count, taint := o.word.Reasons[i].Count, placement.TaintMeaning(o.Snapshot, o.word.Reasons[i].Key)
	state := phrase.Count(max(count, 1), "node") + phrase.Plural(max(count, 1), " has joined and is", " have joined and are") + " still " + taint.Means
	v.AllowTime(o.Thresholds.NodeComing, "%s", state)
	if v.Cause == cause.NodeUnavailable {
		return false
	}
	v.AddDetail("%s, which usually passes within minutes and may make room", state)
	v.AddFix(finding.Safe, "wait for the new node; if it keeps the taint %s, %s", taint.Key, taint.Remedy).
		WithCommands(o.Kubectl.Command("", "get", "nodes", "-o", "custom-columns=NAME:.metadata.name,CREATED:.metadata.creationTimestamp,TAINTS:.spec.taints[*].key"))
	return true
}

// lingers is true if the scheduler has said the same for longer than a node takes to be set up.
func (q *inquiry) lingers() bool {
	e := q.word.event
	return e != nil && !e.First.IsZero() && e.Last.Sub(e.First) >= q.Thresholds.NodeComing
}

// typed names an add-on's object for kubectl, with the group that tells it from other projects' kinds.
func typed(kind snapshot.Kind, namespace, name string) finding.Ref {
	return finding.Ref{Kind: string(kind), Namespace: namespace, Name: name}
}
