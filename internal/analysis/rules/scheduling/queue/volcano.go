package queue

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
)

const awaitingVolcano = "Volcano has not admitted it to its queue yet"

// Unqueued finds Volcano PodGroups that have no pods, because those are created only once the group is in its queue.
var Unqueued = rule.Rule[*addon.PodGroup]{
	Name:  "unqueued",
	Reads: []snapshot.Kind{snapshot.Events, snapshot.VolcanoQueues},
	Applies: func(g *addon.PodGroup) bool {
		// Volcano creates such a group for pods that exist already, and it may outlive them.
		adopted := strings.HasPrefix(g.Name, "podgroup-")
		return g.Status.Phase == "Pending" && g.DeletionTimestamp == nil && !adopted
	},
	Diagnose: diagnoseUnqueued,
}

// Podless finds the PodGroups of Volcano's own Jobs that are in their queue, and whose pods are not being created.
// The group of another controller may come before its pods, or outlive them.
var Podless = rule.Rule[*addon.PodGroup]{
	Name:  "podless",
	Reads: []snapshot.Kind{snapshot.Events},
	Applies: func(g *addon.PodGroup) bool {
		owner := metav1.GetControllerOfNoCopy(g)
		ofVolcanoJob := owner != nil && strings.HasPrefix(owner.APIVersion, "batch.volcano.sh/")
		return ofVolcanoJob && g.Status.Phase == "Inqueue" && g.DeletionTimestamp == nil
	},
	Diagnose: diagnosePodless,
}

func diagnoseUnqueued(p *rule.Pass, g *addon.PodGroup) *rule.Verdict {
	if slices.ContainsFunc(p.Pods.In(g.Namespace), func(pod *corev1.Pod) bool { return isMember(p, pod, g) }) {
		return nil
	}
	since := g.CreationTimestamp.Time
	events := p.Events(g)
	for _, e := range events {
		since = kube.Oldest(since, e.First)
	}
	v := startWait(p, g, since, awaitingVolcano)
	switch {
	case p.Shows(g, snapshot.Status) || len(events) == 0:
		v.Cite(g, "is Pending")
	case message.Unqueued(events[len(events)-1].Message):
		v.LimitConfidence(finding.Likely)
		v.CiteEvent(events[len(events)-1])
	default:
		// Only its events are known, and the last shows that it has moved on.
		return nil
	}
	explainPodGroup(p, v, g)
	v.AddDetail("Volcano's job controller creates no pods while the PodGroup is Pending")
	return v
}

func diagnosePodless(p *rule.Pass, g *addon.PodGroup) *rule.Verdict {
	job := metav1.GetControllerOfNoCopy(g).Name
	ofTheJob := func(pod *corev1.Pod) bool { return isNamedAfter(pod, job) }
	if g.Spec.MinMember == 0 || !p.Pods.Known(g.Namespace) || slices.ContainsFunc(p.Pods.In(g.Namespace), ofTheJob) {
		return nil
	}
	since := g.CreationTimestamp.Time
	for _, e := range p.Events(g).Where(isEnqueueRefusal) {
		since = kube.Newest(since, e.Last)
	}
	v := p.Verdict(cause.Unexplained, since)
	v.MarkVague(finding.Possible)
	v.AllowTime(p.Thresholds.Unscheduled, "Volcano has not created its pods yet")
	v.Cite(g, "is Inqueue, and has no pods")
	v.SetSummary("Volcano has admitted PodGroup %s to its queue, but none of its pods has been created", g.Name)
	v.AddFix(finding.Safe, "read the events of the Volcano Job, which name any quota or webhook that rejects its pods. "+
		"If there are none, check that Volcano's controller is running").
		WithCommands(pending.Describe(p, "jobs.batch.volcano.sh", g.Namespace, job))
	return v
}

// DiagnosePendingGroup is for a pod whose PodGroup Volcano keeps out of its queue. Volcano need not report that on the pod.
func DiagnosePendingGroup(s *pending.State) *rule.Verdict {
	g := podGroupOf(s)
	if g == nil || g.Status.Phase != "Pending" {
		return nil
	}
	volcanoIsRunning := s.Message.Text != "" || len(g.Conditions()) > 0 || len(s.EventsOf(g)) > 0
	if !volcanoIsRunning {
		return nil
	}
	v := startWait(s.Pass, s.Pod, s.PendingSince(), awaitingVolcano)
	explainPodGroup(s.Pass, v, g)
	return v
}

// podGroupOf returns the pod's Volcano PodGroup, or nil.
func podGroupOf(s *pending.State) *addon.PodGroup {
	if name := s.Pod.Annotations[addon.PodGroupAnnotation]; name != "" {
		rule.ListOptional(s.Pass, &s.PodGroups, s.Pod.Namespace)
		rule.ListOptional(s.Pass, &s.VolcanoQueues, "")
		return s.PodGroups.Get(s.Pod.Namespace, name)
	}
	for _, g := range s.PodGroups.In(s.Pod.Namespace) {
		if isMember(s.Pass, s.Pod, g) {
			return g
		}
	}
	return nil
}

// isMember is true if the pod belongs to the group. Where its annotations are not known, their names tell.
func isMember(p *rule.Pass, pod *corev1.Pod, g *addon.PodGroup) bool {
	if name := pod.Annotations[addon.PodGroupAnnotation]; name != "" || p.Observed(pod, snapshot.Metadata) {
		return name == g.Name
	}
	// Volcano names a group after its Job and that Job's UID.
	job := g.Name
	if cut := len(job) - len("-00000000-0000-0000-0000-000000000000"); cut > 0 && strings.Count(job[cut:], "-") == 5 {
		job = job[:cut]
	}
	return isNamedAfter(pod, job)
}

func isNamedAfter(pod *corev1.Pod, job string) bool { return strings.HasPrefix(pod.Name, job+"-") }

func isEnqueueRefusal(e snapshot.Event) bool { return message.Enqueue(e.Message).Cause != "" }
