package disruption

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Evictions is the evictions of one workload, across the names that its pods have had.
type Evictions struct {
	// Lineage is that of the pod which was concerned last. It may no longer exist.
	Lineage snapshot.Lineage
	// steps and lives are oldest first.
	steps []step
	lives []life
}

// step is a part of an eviction, with the event that tells it.
type step struct {
	message.Step
	event snapshot.Event
}

func (s step) at() time.Time { return s.event.Last }

// life is one pod, as the event of its being given a node tells of it.
type life struct {
	name, node string
	event      snapshot.Event
	// over is true if that very pod is known to be gone or going.
	over bool
}

// askForEvents asks for the events of each namespace in which a pod has just been replaced. A loop leaves no other trace in the pods.
func askForEvents(p *rule.Pass) {
	asked := map[string]bool{}
	for _, pod := range p.Pods.In(p.Scope.Namespace) {
		if asked[pod.Namespace] || !p.Within(lately/2, pod.CreationTimestamp.Time) {
			continue
		}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind != "Job" && owner.Kind != "Node" && p.Covers(pod) {
			asked[pod.Namespace] = true
			p.Want(snapshot.List(snapshot.Events, pod.Namespace).IfAvailable())
		}
	}
}

// stories gathers stories by workload, in the order in which they begin.
type stories struct {
	*rule.Pass
	all        []*Evictions
	byWorkload map[finding.Ref]*Evictions
	// nameless are the steps that name no pod.
	nameless []step
}

func (ss *stories) of(lineage snapshot.Lineage) *Evictions {
	story := ss.byWorkload[lineage.Top()]
	if story == nil {
		story = &Evictions{Lineage: lineage}
		ss.byWorkload[lineage.Top()], ss.all = story, append(ss.all, story)
	}
	return story
}

// EvictionsByWorkload gathers the steps of all the evictions that the evidence tells of, by workload.
func EvictionsByWorkload(p *rule.Pass) []*Evictions {
	askForEvents(p)
	ss := &stories{Pass: p, byWorkload: map[finding.Ref]*Evictions{}}
	events := p.AllEvents(p.Scope.Namespace)
	for _, e := range events {
		ss.noteStep(e)
	}
	ss.noteLives(events)
	if last := len(ss.nameless) - 1; last >= 0 && !slices.ContainsFunc(ss.all, func(s *Evictions) bool { return len(s.where(message.Refused)) > 0 }) {
		subject := finding.Ref{Kind: "Pod", Namespace: cmp.Or(ss.nameless[last].Namespace, ss.nameless[last].event.Object.Namespace), Name: snapshot.Unnamed}
		if node := ss.nameless[last].Node; node != "" {
			subject = kube.NodeRef(node)
		}
		ss.all = append(ss.all, &Evictions{Lineage: snapshot.Lineage{{Ref: subject}}, steps: ss.nameless})
	}
	for _, s := range ss.all {
		s.settleDeletions()
	}
	return slices.DeleteFunc(ss.all, func(s *Evictions) bool { return len(s.steps) == 0 && len(s.ended()) < often })
}

func (ss *stories) noteStep(e snapshot.Event) {
	told, found := message.Disruption(e.Reason, e.Message)
	// Karpenter says this of every node that it would like to be rid of, with no drain under way.
	if !found || (e.Reason == "DisruptionBlocked" && !ss.Pasted(e.Object)) {
		return
	}
	switch about := e.Object.InvolvedObject; about.Kind {
	case "Pod":
		told.Name, told.Node = cmp.Or(told.Name, about.Name), cmp.Or(told.Node, e.Object.Source.Host)
		told.Namespace = cmp.Or(told.Namespace, about.Namespace, e.Object.Namespace)
	case "Node":
		told.Node = cmp.Or(told.Node, about.Name)
	}
	if told.Name == "" {
		ss.nameless = append(ss.nameless, step{told, e})
		return
	}
	lineage := ss.LineageByName(cmp.Or(told.Namespace, snapshot.UnknownNamespace), told.Name)
	if told.Kind != "" {
		lineage = ss.LineageOf("apps/v1", told.Kind, told.Namespace, told.Name)
	}
	story := ss.of(lineage)
	story.Lineage, story.steps = lineage, append(story.steps, step{told, e})
}

// noteLives adds each pod that was given a node. Every pod has such an event of its own, where a controller's are merged and throttled.
func (ss *stories) noteLives(events snapshot.EventList) {
	type name struct{ namespace, pod string }
	stopped, placed := map[name]time.Time{}, map[name]snapshot.Event{}
	for _, e := range events {
		if about := e.Object.InvolvedObject; e.Reason == "Killing" && message.Stopping(e.Message) {
			stopped[name{e.Object.Namespace, about.Name}] = e.Last
		} else if e.Reason == "Scheduled" {
			placed[name{e.Object.Namespace, about.Name}] = e
		}
	}
	for _, e := range events {
		about := e.Object.InvolvedObject
		if e.Reason != "Scheduled" || about.Kind != "Pod" {
			continue
		}
		key, pod := name{e.Object.Namespace, about.Name}, ss.Pods.Get(e.Object.Namespace, about.Name)
		over := placed[key].Object != e.Object || (pod != nil && pod.DeletionTimestamp != nil) || stopped[key].After(e.Last) ||
			(pod == nil && ss.Pods.Known(key.namespace)) || (pod != nil && pod.UID != about.UID && about.UID != "" && !ss.Pasted(pod))
		lineage := ss.LineageByName(key.namespace, key.pod)
		if kind := lineage.Workload().Ref.Kind; kind != "Job" && kind != "CronJob" && len(lineage) > 1 {
			story := ss.of(lineage)
			story.lives = append(story.lives, life{key.pod, message.Subject(e.Reason, e.Message).Node, e, over})
		}
	}
}

// settleDeletions reads a deletion as the restart that a webhook has asked for, if it follows a denial, and else as one more way of evicting.
func (s *Evictions) settleDeletions() {
	s.dropFinalDeletions()
	denied := map[string]bool{}
	for i, one := range s.steps {
		switch {
		case one.Sign == message.Refused && one.Refuser == message.ByWebhook:
			denied[one.Name] = true
		case one.Sign == message.Deleted && denied[one.Name]:
			s.steps[i].Sign = message.Restarted
		case one.Sign == message.Deleted:
			s.steps[i].Sign = message.Removed
		}
	}
}

// dropFinalDeletions drops the request by which whatever runs a pod confirms that it has stopped. Not every such agent has a kubelet's name.
func (s *Evictions) dropFinalDeletions() {
	removed := map[string]step{}
	s.steps = slices.DeleteFunc(s.steps, func(one step) bool {
		first, leaving := removed[one.Name]
		reborn := func(l life) bool { return l.name == one.Name && l.at().After(first.at()) && !l.at().After(one.at()) }
		if one.Sign == message.Deleted && leaving && one.User != first.User && one.at().Sub(first.at()) < time.Minute && !slices.ContainsFunc(s.lives, reborn) {
			return true
		}
		if one.Sign == message.Deleted || one.Sign == message.Removed {
			removed[one.Name] = one
		}
		return false
	})
}

func (s *Evictions) where(signs ...message.Sign) []step {
	return slices.DeleteFunc(slices.Clone(s.steps), func(one step) bool { return !slices.Contains(signs, one.Sign) })
}

func (s *Evictions) ended() []life {
	return slices.DeleteFunc(slices.Clone(s.lives), func(l life) bool { return !l.over })
}

// home returns the node that the story's pods were last put on, and how many times in a row.
func (s *Evictions) home() (node string, times int) {
	for _, l := range slices.Backward(s.lives) {
		if times > 0 && l.node != node {
			break
		}
		node, times = l.node, times+1
	}
	return cmp.Or(node, last(s.steps, onNode)), times
}

// pod returns the newest of the story's pods that exists, or nil.
func (s *Evictions) pod(p *rule.Pass) (newest *corev1.Pod) {
	if pod, ok := s.Lineage[0].Object.(*corev1.Pod); ok && !kube.PodFinished(pod) {
		return pod
	}
	for _, pod := range p.PodsUnder(s.Lineage.Workload().Ref) {
		if newest == nil || pod.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			newest = pod
		}
	}
	return newest
}

// stem is what a pod's name shares with those of its replacements. A StatefulSet's pod keeps all of it.
func (s *Evictions) stem(pod string) string {
	if cut := strings.LastIndexByte(pod, '-'); cut > 0 && len(pod)-cut == 6 && s.Lineage.Workload().Ref.Kind != "StatefulSet" {
		return pod[:cut]
	}
	return pod
}

// last returns the latest step that has something to say on a matter, and what that is.
func last(steps []step, matter func(step) string) (said string) {
	for _, s := range steps {
		said = cmp.Or(matter(s), said)
	}
	return said
}

func actor(s step) string  { return s.Actor }
func why(s step) string    { return s.Why }
func onNode(s step) string { return s.Node }

// period is the median time between moments that are apart, or zero.
func period[T any](items []T, at func(T) time.Time) time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(items); i++ {
		if gap := at(items[i]).Sub(at(items[i-1])); gap >= time.Second/2 && !at(items[i-1]).IsZero() {
			gaps = append(gaps, gap.Round(time.Second))
		}
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}

func (l life) at() time.Time { return l.event.Last }

func times(steps []step) (n int32) {
	for _, s := range steps {
		n += s.event.Count
	}
	return n
}

func citeSteps(v *rule.Verdict, steps []step, most int) {
	for _, s := range steps[max(0, len(steps)-most):] {
		v.CiteEvent(s.event)
	}
}
