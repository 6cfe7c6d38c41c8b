package disruption

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// EvictionsByWorkload groups the steps of all the evictions in the evidence by workload, in the order in which they began.
func EvictionsByWorkload(p *rule.Pass) []*Evictions {
	wantEventsOfNewPods(p)
	c := &collector{Pass: p, byWorkload: map[finding.Ref]*Evictions{}}
	events := p.AllEvents(p.Scope.Namespace)
	for _, e := range events {
		c.addStep(e)
	}
	c.addBindings(events)
	c.addStepsWithoutPod()
	for _, e := range c.all {
		e.dropFinalDeletions()
		e.classifyDeletions()
	}
	return filter(c.all, func(e *Evictions) bool { return len(e.steps) > 0 || len(e.gonePods()) >= minRepeats })
}

// wantEventsOfNewPods asks for the events of each namespace that has a new pod. An eviction loop leaves no other trace in the pods.
func wantEventsOfNewPods(p *rule.Pass) {
	wanted := map[string]bool{}
	for _, pod := range p.Pods.In(p.Scope.Namespace) {
		if wanted[pod.Namespace] || !p.Within(repeatWindow/2, pod.CreationTimestamp.Time) {
			continue
		}
		owner := metav1.GetControllerOfNoCopy(pod)
		mayBeReplacement := owner != nil && owner.Kind != "Job" && owner.Kind != "Node"
		if mayBeReplacement && p.Covers(pod) {
			wanted[pod.Namespace] = true
			p.Want(snapshot.List(snapshot.Events, pod.Namespace).IfAvailable())
		}
	}
}

type collector struct {
	*rule.Pass
	all        []*Evictions
	byWorkload map[finding.Ref]*Evictions
	// withoutPod are the steps that name no pod.
	withoutPod steps
}

func (c *collector) evictionsOf(lineage snapshot.Lineage) *Evictions {
	e := c.byWorkload[lineage.Top()]
	if e == nil {
		e = &Evictions{Lineage: lineage}
		c.byWorkload[lineage.Top()] = e
		c.all = append(c.all, e)
	}
	return e
}

func (c *collector) addStep(event snapshot.Event) {
	parsed, ok := message.Disruption(event.Reason, event.Message)
	if !ok {
		return
	}
	// Karpenter reports this for every node that it would like to remove, with no drain under way. So it counts
	// only in an excerpt, whose author picked it out, and not as one of a cluster's own event objects.
	if event.Reason == "DisruptionBlocked" && c.Observed(event.Object, snapshot.Metadata) {
		return
	}
	s := step{parsed, event}
	about := event.Object.InvolvedObject
	switch about.Kind {
	case "Pod":
		s.Name = cmp.Or(s.Name, about.Name)
		s.Namespace = cmp.Or(s.Namespace, about.Namespace, event.Object.Namespace)
		s.Node = cmp.Or(s.Node, event.Object.Source.Host)
	case "Node":
		s.Node = cmp.Or(s.Node, about.Name)
	}
	if s.Name == "" {
		c.withoutPod = append(c.withoutPod, s)
		return
	}
	lineage := c.LineageByName(cmp.Or(s.Namespace, snapshot.UnknownNamespace), s.Name)
	if s.Kind != "" {
		lineage = c.LineageOf("apps/v1", s.Kind, s.Namespace, s.Name)
	}
	e := c.evictionsOf(lineage)
	e.Lineage = lineage
	e.steps = append(e.steps, s)
}

// addStepsWithoutPod makes a subject of the steps that name no pod, unless a refusal that names one says more.
func (c *collector) addStepsWithoutPod() {
	if len(c.withoutPod) == 0 || slices.ContainsFunc(c.all, (*Evictions).hasRefusals) {
		return
	}
	last := c.withoutPod.last()
	subject := finding.Ref{Kind: "Pod", Namespace: cmp.Or(last.Namespace, last.event.Object.Namespace), Name: snapshot.Unnamed}
	if last.Node != "" {
		subject = kube.NodeRef(last.Node)
	}
	c.all = append(c.all, &Evictions{Lineage: snapshot.Lineage{{Ref: subject}}, steps: c.withoutPod})
}

// addBindings reads the Scheduled events. Each pod has its own, whereas a controller's events are merged and throttled.
func (c *collector) addBindings(events snapshot.EventList) {
	type podName struct{ namespace, name string }
	nameIn := func(e snapshot.Event) podName { return podName{e.Object.Namespace, e.Object.InvolvedObject.Name} }
	lastStopped := map[podName]time.Time{}
	lastScheduled := map[podName]*corev1.Event{}
	for _, e := range events {
		switch {
		case e.Reason == "Killing" && message.Stopping(e.Message):
			lastStopped[nameIn(e)] = e.Last
		case e.Reason == "Scheduled":
			lastScheduled[nameIn(e)] = e.Object
		}
	}
	for _, e := range events {
		if e.Reason != "Scheduled" || e.Object.InvolvedObject.Kind != "Pod" {
			continue
		}
		pod := nameIn(e)
		lineage := c.LineageByName(pod.namespace, pod.name)
		if len(lineage) == 1 || isBatch(lineage.Workload().Ref) {
			continue
		}
		scheduledAgain := lastScheduled[pod] != e.Object
		gone := scheduledAgain || lastStopped[pod].After(e.Last) || c.podIsGone(e.Object)
		evictions := c.evictionsOf(lineage)
		node := message.Subject(e.Reason, e.Message).Node
		evictions.bindings = append(evictions.bindings, binding{pod: pod.name, node: node, event: e, gone: gone})
	}
}

// podIsGone reports whether the pod that an event is about is missing, being deleted, or replaced by one of the same name.
func (c *collector) podIsGone(event *corev1.Event) bool {
	about := event.InvolvedObject
	pod := c.Pods.Get(event.Namespace, about.Name)
	if pod == nil {
		return c.Pods.Known(event.Namespace)
	}
	uidsKnown := about.UID != "" && c.Observed(pod, snapshot.Metadata)
	return pod.DeletionTimestamp != nil || (uidsKnown && pod.UID != about.UID)
}

func isBatch(workload finding.Ref) bool { return workload.Kind == "Job" || workload.Kind == "CronJob" }

// dropFinalDeletions drops the request with which a node's agent confirms that a pod has stopped. Not every agent has a kubelet's user name.
func (e *Evictions) dropFinalDeletions() {
	lastRemoval := map[string]step{}
	var kept steps
	for _, s := range e.steps {
		if removal, found := lastRemoval[s.Name]; found && e.confirms(s, removal) {
			continue
		}
		if s.Sign == message.Deleted || s.Sign == message.Removed {
			lastRemoval[s.Name] = s
		}
		kept = append(kept, s)
	}
	e.steps = kept
}

// confirms reports whether a step is another user's deletion of the very pod that has just been removed.
func (e *Evictions) confirms(s, removal step) bool {
	if s.Sign != message.Deleted || s.User == removal.User || s.at().Sub(removal.at()) >= time.Minute {
		return false
	}
	recreatedBetween := func(b binding) bool { return b.pod == s.Name && b.at().After(removal.at()) && !b.at().After(s.at()) }
	return !slices.ContainsFunc(e.bindings, recreatedBetween)
}

// classifyDeletions reads a deletion after a webhook's denial as the restart that the webhook asked for, and any other as an eviction.
func (e *Evictions) classifyDeletions() {
	denied := map[string]bool{}
	for i, s := range e.steps {
		switch {
		case s.Sign == message.Refused && s.Refuser == message.ByWebhook:
			denied[s.Name] = true
		case s.Sign == message.Deleted && denied[s.Name]:
			e.steps[i].Sign = message.Restarted
		case s.Sign == message.Deleted:
			e.steps[i].Sign = message.Removed
		}
	}
}
