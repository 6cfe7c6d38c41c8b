// Package startup explains pods that have a node and no container yet.
package startup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Unstarted finds why a bound pod has no sandbox: a volume, a device, or the network.
var Unstarted = rule.Rule[*corev1.Pod]{
	Name: "unstarted",
	Reads: []snapshot.Kind{
		snapshot.Events, snapshot.Pods, snapshot.Nodes, snapshot.ConfigMaps, snapshot.Secrets, snapshot.ServiceAccounts,
		snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses, snapshot.VolumeAttachments, snapshot.CSIDrivers, snapshot.CSINodes,
	},
	Applies: unstarted,
	Diagnose: func(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
		q := newInquiry(p, pod)
		v := q.diagnose()
		if v != nil && ofTheNetwork(v) {
			q.countOnNode(v)
		}
		return v
	},
}

func unstarted(pod *corev1.Pod) bool {
	running := func(c kube.Container) bool { return c.Status.State.Running != nil }
	return kube.PodScheduled(pod) && !kube.PodReady(pod) && !kube.PodFinished(pod) && pod.DeletionTimestamp == nil &&
		!slices.ContainsFunc(kube.Containers(pod), running)
}

// inquiry is the judging of one bound pod.
type inquiry struct {
	*rule.Pass
	pod    *corev1.Pod
	author finding.Ref
	// node is nil if it is not known.
	node *corev1.Node
	// troubles are the failures of volumes and the network that nothing has overtaken, oldest first.
	troubles []trouble
	// progressed is true if an event shows that the pod once had a sandbox.
	progressed bool
}

// trouble is an event about a volume or the sandbox, with what it says.
type trouble struct {
	snapshot.Event
	fact   message.Fact
	volume bool
}

func (t trouble) beforeSandbox() bool {
	return t.volume || t.Reason == "NetworkNotReady" || t.fact.Cause == cause.DevicePreparationFailed
}

// overtakenBy is true if a later failure of the same volume shows that the step which failed before has passed.
func (t trouble) overtakenBy(e snapshot.Event, fact message.Fact) bool {
	if !t.volume || fact.Volume == "" || t.fact.Volume != fact.Volume || !t.Last.Before(e.Last) {
		return false
	}
	if fact.Sign == message.ChangingOwner {
		return true
	}
	return (t.Reason == "FailedAttachVolume" && message.Mounting(e.Message)) || (t.fact.Cause == cause.CSIDriverMissing && e.Reason == t.Reason && message.DriverAnswered(e.Message))
}

func newInquiry(p *rule.Pass, pod *corev1.Pod) *inquiry {
	q := &inquiry{Pass: p, pod: pod, author: p.WorkloadRef(pod), node: rule.Get(p, &p.Nodes, "", pod.Spec.NodeName)}
	// Each event is held against those before it, and a journal can have thousands.
	const mostEvents = 200
	events := p.Events(pod)
	for _, e := range events[max(0, len(events)-mostEvents):] {
		switch e.Reason {
		case "FailedMount", "FailedMapVolume", "FailedAttachVolume", "VolumePermissionChangeInProgress":
			if fact := message.Volume(e.Message); fact.Sign != message.SideEffect {
				q.drop(func(t trouble) bool { return t.overtakenBy(e, fact) })
				q.troubles = append(q.troubles, trouble{e, fact, true})
			}
		case "SuccessfulAttachVolume":
			attached := message.Volume(e.Message).Volume
			q.drop(func(t trouble) bool { return t.Reason == "FailedAttachVolume" && t.fact.Volume == attached })
		case "NetworkNotReady":
			q.troubles = append(q.troubles, trouble{e, message.Sandbox(e.Message), false})
		case "FailedPrepareDynamicResources":
			// The kubelet prepares devices once the volumes are mounted, and anew for each try at a sandbox.
			q.drop(func(t trouble) bool { return t.Last.Before(e.Last) })
			q.troubles = append(q.troubles, trouble{e, message.Preparation(e.Message), false})
		case "FailedCreatePodSandBox", "FailedCreatePodContainer", "FailedPodSandBoxStatus":
			// The kubelet makes the sandbox last, so what it tests earlier has passed.
			q.drop(func(t trouble) bool { return t.beforeSandbox() && t.Last.Before(e.Last) })
			q.troubles = append(q.troubles, trouble{e, message.Sandbox(e.Message), false})
		case "Pulling", "Pulled", "Created", "Started", "Failed", "BackOff", "InspectFailed", "ErrImageNeverPull":
			q.troubles, q.progressed = nil, true
		}
	}
	return q
}

func (q *inquiry) drop(overtaken func(trouble) bool) {
	q.troubles = slices.DeleteFunc(q.troubles, overtaken)
}

func (q *inquiry) diagnose() *rule.Verdict {
	q.drop(q.passed)
	current := slices.DeleteFunc(slices.Clone(q.troubles), func(t trouble) bool { return !q.Current(t.Event) })
	sandbox := kube.PodCondition(q.pod, corev1.PodReadyToStartContainers)
	if len(current) > 0 {
		latest := current[len(current)-1]
		if sandbox.Status == corev1.ConditionTrue && (!sandbox.LastTransitionTime.Time.Before(latest.Last) || q.pastCreating()) {
			return nil
		}
		if latest.volume {
			return q.volumeTrouble(mostTelling(current, true))
		}
		return q.sandboxTrouble(mostTelling(current, false))
	}
	if _, started := q.EventsOf(q.pod).Latest("Started"); started && !q.pastCreating() {
		return q.hangingHook()
	}
	if sandbox.Status == corev1.ConditionTrue || q.pastCreating() || (q.progressed && len(q.troubles) == 0) || (q.pod.Status.PodIP != "" && !q.pod.Spec.HostNetwork) {
		return nil
	}
	if v := q.unreadyNode(); v != nil {
		return v
	}
	if n := len(q.troubles); n > 0 && q.troubles[n-1].volume {
		v := q.volumeTrouble(mostTelling(q.troubles, true))
		v.LimitConfidence(finding.Likely)
		return v
	}
	// Text shows only the events that someone chose, and the last of them is then all there is to go on.
	if n := len(q.troubles); n > 0 && q.Pasted(q.pod) && specificity(mostTelling(q.troubles, false).fact) > 2 {
		v := q.sandboxTrouble(mostTelling(q.troubles, false))
		v.LimitConfidence(finding.Likely)
		return v
	}
	if v := q.inferVolume(nil); v != nil {
		return v
	}
	if v := q.inferServiceAccount(); v != nil {
		return v
	}
	return q.stall()
}

func (q *inquiry) sandboxTrouble(t trouble) *rule.Verdict {
	if t.fact.Cause == cause.DevicePreparationFailed {
		return q.deviceTrouble(t)
	}
	return q.networkTrouble(t)
}

// pastCreating is true if a container has got further than waiting for its sandbox.
func (q *inquiry) pastCreating() bool {
	return slices.ContainsFunc(kube.Containers(q.pod), func(c kube.Container) bool {
		reason := c.Waiting().Reason
		return c.Status.State.Terminated != nil || (reason != "" && reason != "ContainerCreating" && reason != "PodInitializing")
	})
}

// passed is true if the present shows that what an event complains of has been mended.
func (q *inquiry) passed(t trouble) bool {
	if t.Reason == "NetworkNotReady" && q.node != nil {
		return kube.NodeCondition(q.node, corev1.NodeReady).Status == corev1.ConditionTrue
	}
	if t.fact.Cause == cause.ServiceAccountMissing {
		return rule.GetOptional(q.Pass, &q.ServiceAccounts, q.pod.Namespace, t.fact.Name) != nil
	}
	return t.fact.Cause == cause.ConfigMissing && config.Satisfied(q.Pass, q.reference(t.fact))
}

// mostTelling returns the most specific trouble of one family, and among equals the latest.
func mostTelling(troubles []trouble, volume bool) (best trouble) {
	bestRank := -1
	for _, t := range troubles {
		if rank := specificity(t.fact); t.volume == volume && rank >= bestRank {
			best, bestRank = t, rank
		}
	}
	// A driver's log has the reason, and only the event the volume's name.
	for _, t := range troubles {
		if best.fact.Volume == "" && t.fact.Cause == best.fact.Cause {
			best.fact.Volume = t.fact.Volume
		}
	}
	return best
}

func (q *inquiry) nodeName() string {
	if q.pod.Spec.NodeName == "" {
		return "its node"
	}
	return "node " + q.pod.Spec.NodeName
}

func (q *inquiry) nodeRef() finding.Ref { return kube.NodeRef(q.pod.Spec.NodeName) }
