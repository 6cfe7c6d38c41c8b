package queue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

func volcanoQueueRef(name string) finding.Ref { return finding.Ref{Kind: "Queue", Name: name} }

func describeVolcanoQueue(p *rule.Pass, name string) string {
	return pending.Describe(p, snapshot.VolcanoQueues, "", name)
}

// explainClosedQueue explains a group whose queue is missing or not Open. It is false for any other.
func explainClosedQueue(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) bool {
	name := g.Spec.Queue
	queue := p.VolcanoQueues.Get("", name)
	switch {
	case name != "" && p.VolcanoQueues.Presence("", name) == snapshot.Missing:
		v.SetSummary("it asks Volcano for queue %s, which does not exist", name)
		v.AddFix(finding.Safe, "create queue %s, or use another one", name).
			WithCommands(p.Kubectl.Command("", "get", string(snapshot.VolcanoQueues)))
	case queue != nil && queue.Status.State != "" && queue.Status.State != "Open":
		v.Cite(queue, "is %s", queue.Status.State)
		v.SetSummary("Volcano's queue %s is %s, and admits nothing", name, queue.Status.State)
		v.AddFix(finding.Safe, "ask whoever closed queue %s to open it when they are done", name).WithCommands(describeVolcanoQueue(p, name))
	default:
		return false
	}
	v.SetSharedCulprit(volcanoQueueRef(name))
	return true
}

// explainSmallQueue explains a group that would not fit even in the empty queue. It is false for any other.
func explainSmallQueue(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) bool {
	s, short := firstShortage(p, g, func(*addon.Queue) corev1.ResourceList { return nil })
	if !short {
		return false
	}
	unit := kube.UnitOf(s.resource, s.needed)
	needed, capability := unit.Long(s.needed), unit.Long(s.capability)
	v.Culprit = volcanoQueueRef(s.queue.Name)
	v.Cite(s.queue, "has a capability of %s", capability)
	v.SetSummary("it needs %s to start, but Volcano's queue %s is capped at %s", needed, s.queue.Name, capability)
	v.AddDetail("waiting will not help: PodGroup %s would not fit even if the queue were empty", g.Name)
	v.AddFix(finding.Safe, "ask the owner of queue %s to raise its capability to at least %s, or make the job smaller", s.queue.Name, needed).
		WithCommands(describeVolcanoQueue(p, s.queue.Name))
	return true
}

// explainFullQueue explains a group for which other jobs leave too little of the queue. It is false for any other.
func explainFullQueue(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) bool {
	s, short := firstShortage(p, g, func(queue *addon.Queue) corev1.ResourceList { return queue.Status.Allocated })
	if !short {
		return false
	}
	unit := kube.UnitOf(s.resource, s.needed)
	v.SetSharedCulprit(volcanoQueueRef(s.queue.Name))
	v.Variant = string(s.resource)
	v.Severity = finding.Warning
	v.Cite(s.queue, "has a capability of %s", unit.Long(s.capability))
	v.SetSummary("Volcano has not admitted it: queue %s has too little %s left", s.queue.Name, s.resource)
	v.AddDetail("PodGroup %s needs %s, and other jobs use %s of the queue's %s",
		g.Name, unit.Long(s.needed), unit.Number(s.used), unit.Short(s.capability))
	v.AddFix(finding.Safe, "wait for other jobs in queue %s to finish, or ask its owner to raise its capability", s.queue.Name).
		WithCommands(describeVolcanoQueue(p, s.queue.Name))
	return true
}

// queueShortage is a resource of which a queue cannot give a group enough. The amounts are in the scheduler's units.
type queueShortage struct {
	queue                    *addon.Queue
	resource                 corev1.ResourceName
	needed, used, capability int64
}

// firstShortage tests the group's minResources, on top of what is used, against each queue's capability.
func firstShortage(p *rule.Pass, g *addon.PodGroup, used func(*addon.Queue) corev1.ResourceList) (queueShortage, bool) {
	for _, queue := range queueAndAncestors(p, g.Spec.Queue) {
		for _, name := range kube.ResourceNames(g.Spec.MinResources) {
			capability, capped := queue.Capability(name)
			s := queueShortage{
				queue:      queue,
				resource:   name,
				needed:     kube.Units(name, g.Spec.MinResources[name]),
				used:       kube.Units(name, used(queue)[name]),
				capability: kube.Units(name, capability),
			}
			if capped && s.needed != 0 && s.needed+s.used > s.capability {
				return s, true
			}
		}
	}
	return queueShortage{}, false
}

// queueAndAncestors returns the queues that cap a group, as far as they are known.
func queueAndAncestors(p *rule.Pass, name string) (queues []*addon.Queue) {
	queue := p.VolcanoQueues.Get("", name)
	for queue != nil && !slices.Contains(queues, queue) {
		queues = append(queues, queue)
		queue = p.VolcanoQueues.Get("", queue.Spec.Parent)
	}
	return queues
}
