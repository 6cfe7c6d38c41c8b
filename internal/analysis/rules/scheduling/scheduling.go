// Package scheduling explains pods that have no node. It chooses the cause, and explains those of the scheduler's node filters.
// The packages below it explain storage, queues and autoscaling.
package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/autoscaling"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/queue"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/storage"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Unbound finds why a pod has no node.
var Unbound = rule.Rule[*corev1.Pod]{
	Name: "unbound",
	Reads: slices.Concat(placement.Reads, []snapshot.Kind{
		snapshot.Events, snapshot.Namespaces, snapshot.Leases, snapshot.ResourceClaimTemplates,
		snapshot.ConfigMaps, snapshot.NodePools, snapshot.NodeClaims, snapshot.Machines,
		snapshot.KueueWorkloads, snapshot.LocalQueues, snapshot.ClusterQueues, snapshot.PodGroups, snapshot.VolcanoQueues,
	}),
	Applies:  func(pod *corev1.Pod) bool { return !kube.PodScheduled(pod) },
	Diagnose: diagnose,
}

// diagnosis chooses the cause for one pod.
type diagnosis struct {
	*pending.State
	// replaced is the pod's own message, if a later one about a replica has taken its place.
	replaced pending.Message
	// skipsNodes is true of a pod in a mass failure that is not tested on every node.
	skipsNodes bool
}

func diagnose(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	d := &diagnosis{State: pending.New(p, pod)}
	d.wantFilterInputs()
	if !p.Planning {
		d.skipsNodes = len(p.Nodes.All()) > 0 && !backlogOf(p).takeTurn(pod)
		if !d.skipsNodes {
			d.testNodes()
		}
	}
	v := d.decide()
	if v == nil || v.Cause == "" {
		return v
	}
	d.citeMessages(v)
	if d.Result != nil {
		v.Nodes = d.nodeGroups(v.Cause)
	}
	return v
}

func (d *diagnosis) decide() *rule.Verdict {
	if v := diagnoseGates(d.State); v != nil {
		return v
	}
	// All three run, so that a live source fetches what they read in one round.
	if v := cmp.Or(storage.DiagnosePVCs(d.State), queue.DiagnosePendingGroup(d.State), diagnosePreEnqueue(d.State)); v != nil {
		return v
	}
	if d.Message.Text == "" && d.Shows(d.Pod, snapshot.Status|snapshot.Conditions) {
		return diagnoseSilentScheduler(d.State)
	}
	autoscaling.Want(d.State)
	if d.Planning {
		return rule.NotStuck()
	}
	if !d.skipsNodes {
		d.useNewerMessageOfReplica()
	}
	if v := d.diagnoseOutage(); v != nil {
		return v
	}
	v := d.chooseCause()
	if v == nil {
		return nil
	}
	d.recordPrecedent(v)
	d.addContext(v)
	d.adviseOnUnreachableNodes(v)
	return v
}

// explainers word the verdict for each cause that a filter can give.
var explainers = map[cause.Code]func(*pending.State, *rule.Verdict){
	cause.InsufficientResources:     explainResources,
	cause.TooManyPods:               explainPodLimit,
	cause.NodeSelectorMismatch:      explainNodeMismatch,
	cause.UntoleratedTaint:          explainTaint,
	cause.NodeUnavailable:           explainUnavailableNodes,
	cause.NodeCordoned:              explainCordon,
	cause.NoNodes:                   explainNoNodes,
	cause.PodAffinityUnsatisfied:    explainPodAffinity,
	cause.PodAntiAffinityConflict:   explainPodAntiAffinity,
	cause.TopologySpreadUnsatisfied: explainSpread,
	cause.HostPortConflict:          explainHostPort,
	cause.DeviceUnavailable:         explainDevices,
	cause.VolumeNodeConflict:        storage.ExplainNodeConflict,
	cause.VolumeLimitExceeded:       storage.ExplainAttachLimit,
	cause.ClaimInUse:                storage.ExplainPVCInUse,
	cause.ClaimMissing:              storage.ExplainPVC,
	cause.ClaimUnbound:              storage.ExplainPVC,
	cause.NoMatchingVolume:          storage.ExplainPVC,
	cause.ProvisioningFailed:        storage.ExplainPVC,
	cause.QueueWait:                 queue.Explain,
}

// explain returns the verdict for a cause.
func (d *diagnosis) explain(code cause.Code) *rule.Verdict {
	v := d.Start(code)
	if explain, found := explainers[code]; found {
		explain(d.State, v)
		return v
	}
	v.SetSummary("the pod fits on no node: %s", phrase.Quote(cmp.Or(d.Blocker.Detail, d.Reason.Text)))
	v.AddFix(finding.Safe, "read the scheduler's events about the pod").WithCommands(d.Kubectl.On("describe", snapshot.RefOf(d.Pod)))
	return v
}

// addContext adds what other schedulers, autoscalers and preemption mean for the verdict.
func (d *diagnosis) addContext(v *rule.Verdict) {
	if !d.UsesDefaultScheduler() {
		v.AddDetail("the pod uses scheduler %q, whose rules may differ from the default ones tested here", d.Pod.Spec.SchedulerName)
		v.LimitConfidence(finding.Likely)
		if d.Reason.Cause != v.Cause {
			v.LimitConfidence(finding.Possible)
		}
	}
	autoscaling.Explain(d.State, v)
	explainNomination(d.State, v)
	explainPreemptedPredecessor(d.State, v)
}

func (d *diagnosis) citeMessages(v *rule.Verdict) {
	if d.skipsNodes && kube.PodCondition(d.Pod, corev1.PodScheduled).Message == d.Message.Text {
		// The condition says the same, and an event is slow to mask.
		d.Message.Event = nil
	}
	d.Message.Cite(v, d.Pod)
	d.replaced.Cite(v, d.Pod)
	if len(v.Evidence) > 0 {
		return
	}
	switch duration := d.For(v.Since); {
	case snapshot.IsSimulated(d.Pod):
		v.Cite(d.Pod, "would not be scheduled")
	case duration == "":
		v.Cite(d.Pod, "has no node")
	default:
		v.Cite(d.Pod, "has had no node%s", duration)
	}
}

// useNewerMessageOfReplica takes over what the scheduler later said of a replica, if the cluster has grown in between.
// That happens when the evidence was gathered at several times, as in a thread.
func (d *diagnosis) useNewerMessageOfReplica() {
	owner := metav1.GetControllerOfNoCopy(d.Pod)
	ofReplicaSet := owner != nil && owner.Kind == "ReplicaSet"
	if !ofReplicaSet || d.Result != nil || d.Message.Event == nil {
		return
	}
	type key struct{ namespace, replicaSet string }
	latest := rule.Memo(d.Pass, key{d.Pod.Namespace, owner.Name}, d.latestMessageOfReplicas)
	if isNewer(latest, d.Message) && latest.Nodes > d.Message.Nodes {
		latest.Since = d.Message.Since
		d.replaced = d.Message
		d.Message = latest
	}
}

func (d *diagnosis) latestMessageOfReplicas() (latest pending.Message) {
	for _, pod := range d.Siblings(d.Pod) {
		if kube.PodScheduled(pod) {
			continue
		}
		if m := pending.LastMessage(d.Pass, pod, d.EventsOf(pod)); isNewer(m, latest) {
			latest = m
		}
	}
	return latest
}

func isNewer(m, than pending.Message) bool {
	return m.Event != nil && (than.Event == nil || m.Event.Last.After(than.Event.Last))
}
