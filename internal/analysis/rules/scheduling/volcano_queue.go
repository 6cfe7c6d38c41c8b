package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

func queueRef(name string) finding.Ref { return finding.Ref{Kind: "Queue", Name: name} }

func describeQueue(p *rule.Pass, name string) string {
	return p.Kubectl.On("describe", typed(snapshot.VolcanoQueues, "", name))
}

// queueIsShut explains a group whose queue is missing or not Open. It is false for any other.
func queueIsShut(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) bool {
	name := g.Spec.Queue
	switch queue := p.VolcanoQueues.Get("", name); {
	case name != "" && p.VolcanoQueues.Presence("", name) == snapshot.Missing:
		v.SetSummary("it asks Volcano for queue %s, which does not exist", name)
		v.AddFix(finding.Safe, "create queue %s, or name another", name).WithCommands(p.Kubectl.Command("", "get", string(snapshot.VolcanoQueues)))
	case queue != nil && queue.Status.State != "" && queue.Status.State != "Open":
		v.Cite(queue, "is %s", queue.Status.State)
		v.SetSummary("Volcano's queue %s is %s, and admits nothing", name, queue.Status.State)
		v.AddFix(finding.Safe, "ask whoever closed queue %s to open it once they are done", name).WithCommands(describeQueue(p, name))
	default:
		return false
	}
	v.SetSharedCulprit(queueRef(name))
	return true
}

// queuesOf returns the group's queue and that queue's ancestors, as far as they are known. Each of them caps the group.
func queuesOf(p *rule.Pass, g *addon.PodGroup) (queues []*addon.Queue) {
	for queue := p.VolcanoQueues.Get("", g.Spec.Queue); queue != nil && !slices.Contains(queues, queue); queue = p.VolcanoQueues.Get("", queue.Spec.Parent) {
		queues = append(queues, queue)
	}
	return queues
}

// queueShortage is a resource of which a queue cannot give a group enough.
type queueShortage struct {
	queue              *addon.Queue
	name               corev1.ResourceName
	needed, held, most resource.Quantity
}

// firstShortage tests the group's minResources, on top of what others hold, against each queue's capability.
func firstShortage(p *rule.Pass, g *addon.PodGroup, held func(*addon.Queue) corev1.ResourceList) (queueShortage, bool) {
	for _, queue := range queuesOf(p, g) {
		for _, name := range kube.ResourceNames(g.Spec.MinResources) {
			most, capped := queue.Spec.Capability[name]
			// Zero means no cap for these two, and none at all of any other resource.
			if most.IsZero() && (name == corev1.ResourceCPU || name == corev1.ResourceMemory) {
				continue
			}
			s := queueShortage{queue, name, g.Spec.MinResources[name], held(queue)[name], most}
			if capped && !s.needed.IsZero() && kube.Units(name, s.needed)+kube.Units(name, s.held) > kube.Units(name, most) {
				return s, true
			}
		}
	}
	return queueShortage{}, false
}

// overCapability explains a group that would not fit its queue if that were empty. It is false for any other.
func overCapability(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) bool {
	s, short := firstShortage(p, g, func(*addon.Queue) corev1.ResourceList { return nil })
	if !short {
		return false
	}
	needed, most := quantity(s.name, s.needed), quantity(s.name, s.most)
	v.Culprit = queueRef(s.queue.Name)
	v.Cite(s.queue, "has a capability of %s", most)
	v.SetSummary("it needs %s to start, and Volcano's queue %s is capped at %s", needed, s.queue.Name, most)
	v.AddDetail("waiting will not help: PodGroup %s would not fit the empty queue", g.Name)
	v.AddFix(finding.Safe, "ask its owner to raise the capability of queue %s to at least %s, or make the job smaller", s.queue.Name, needed).WithCommands(describeQueue(p, s.queue.Name))
	return true
}

// queueIsFull explains a group for which other jobs leave too little of the queue. It is false for any other.
func queueIsFull(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) bool {
	s, short := firstShortage(p, g, func(queue *addon.Queue) corev1.ResourceList { return queue.Status.Allocated })
	if !short {
		return false
	}
	v.SetSharedCulprit(queueRef(s.queue.Name))
	v.Variant, v.Severity = string(s.name), finding.Warning
	v.Cite(s.queue, "has a capability of %s", quantity(s.name, s.most))
	v.SetSummary("Volcano holds it: queue %s has too little %s left", s.queue.Name, s.name)
	v.AddDetail("PodGroup %s needs %s, and other jobs hold %s of the queue's %s", g.Name, quantity(s.name, s.needed), kube.Quantity(s.name, kube.Units(s.name, s.held)), quantity(s.name, s.most))
	v.AddFix(finding.Safe, "wait for other jobs of queue %s to finish, or ask its owner to raise its capability", s.queue.Name).WithCommands(describeQueue(p, s.queue.Name))
	return true
}
