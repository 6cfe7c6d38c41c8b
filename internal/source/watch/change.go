package watch

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

func podRef(namespace, name string) finding.Ref {
	return finding.Ref{Kind: "Pod", Namespace: namespace, Name: name}
}

// Concerned lists the objects that a finding is about or cites.
func Concerned(f finding.Finding) []finding.Ref {
	refs := append([]finding.Ref{f.Subject, f.Culprit}, f.Affected...)
	for _, pod := range f.Pods {
		namespace, name, _ := strings.Cut(pod, "/")
		refs = append(refs, podRef(namespace, name))
	}
	for _, e := range f.Evidence {
		kind, name, _ := strings.Cut(e.Source, " ")
		if namespace, name, qualified := strings.Cut(name, "/"); qualified {
			refs = append(refs, finding.Ref{Kind: kind, Namespace: namespace, Name: name})
		}
	}
	return refs
}

// Concern tells the source of the latest findings, so that it signals every change to what they are about.
func (s *Source) Concern(findings []finding.Finding) {
	concerned := map[finding.Ref]bool{}
	for _, f := range findings {
		for _, ref := range Concerned(f) {
			concerned[ref] = true
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for ref := range concerned {
		// It may have been mended while it was being judged, and that change passed as one of no concern.
		if s.concerned[ref] || !s.passed[ref] {
			continue
		}
		s.signal()
	}
	s.concerned = concerned
	clear(s.passed)
}

// changed is told of every change. One of old and now is nil if the object is new or gone.
func (s *Source) changed(kind snapshot.Kind, old, now kube.Object) {
	object := now
	if now == nil {
		object = old
	}
	s.outdate(kind, object, now == nil)
	ref := snapshot.RefOf(object)
	event, isEvent := now.(*corev1.Event)
	switch {
	case isEvent && s.noteDisruption(event), s.matters(kind, ref, old, now):
		s.signal()
	case old != nil && kind != snapshot.Events && len(s.passed) < maxNoted:
		s.passed[ref] = true
	}
}

// maxNoted bounds what is noted between two judgements, which may be far apart while the view is stale.
const maxNoted = 10_000

func (s *Source) noteDisruption(e *corev1.Event) bool {
	// These make up nearly all events, and tell of no eviction.
	if slices.Contains([]string{"Scheduled", "Pulling", "Pulled", "Created", "Started", "SuccessfulCreate", "ScalingReplicaSet"}, e.Reason) {
		return false
	}
	_, told := message.Disruption(e.Reason, e.Message)
	if told && len(s.disruptions) < maxNoted {
		s.disruptions[snapshot.RefOf(e)] = e
	}
	return told
}

// matters is false of the changes that a healthy cluster is full of. They are taken into account all the same, at the next routine judgement.
func (s *Source) matters(kind snapshot.Kind, ref finding.Ref, old, now kube.Object) bool {
	judged := s.namespaces[0] == "" || slices.Contains(s.namespaces, ref.Namespace)
	switch kind {
	case snapshot.Events:
		e, present := now.(*corev1.Event)
		return present && judged && e.Type == corev1.EventTypeWarning
	case snapshot.Pods:
		before, _ := old.(*corev1.Pod)
		after, _ := now.(*corev1.Pod)
		return s.concerned[ref] || (judged && after != nil && showsFault(before, after))
	case snapshot.Nodes:
		return old == nil || now == nil || !sameNode(old.(*corev1.Node), now.(*corev1.Node))
	}
	if slices.Contains(snapshot.WorkloadKinds, kind) {
		return s.concerned[ref] || (judged && now != nil && refused(now))
	}
	return s.concerned[ref] || s.asked[snapshot.One(kind, ref.Namespace, ref.Name)] || (len(s.concerned) > 0 && (s.asked[snapshot.List(kind, ref.Namespace)] || s.asked[snapshot.List(kind, "")]))
}

// showsFault is true of a pod that has a sign of being stuck at once, or that has stopped being ready for no reason.
func showsFault(before, pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodFailed || kube.PodCondition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse {
		return true
	}
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
		return false
	}
	if before != nil && ((kube.PodReady(before) && !kube.PodReady(pod)) || restarts(pod) > restarts(before)) {
		return true
	}
	return slices.ContainsFunc(kube.Containers(pod), func(c kube.Container) bool {
		ended := c.Status.State.Terminated
		return (ended != nil && ended.ExitCode != 0) || !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, c.Waiting().Reason)
	})
}

func restarts(pod *corev1.Pod) (n int32) {
	for _, c := range kube.Containers(pod) {
		n += c.Status.RestartCount
	}
	return n
}

// sameNode is true if the two states differ in no more than their heartbeats.
func sameNode(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && equality.Semantic.DeepEqual(a.Spec, b.Spec) && equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable) &&
		slices.EqualFunc(a.Status.Conditions, b.Status.Conditions, func(x, y corev1.NodeCondition) bool { return x.Type == y.Type && x.Status == y.Status })
}

// refused is true of a ReplicaSet that cannot create its pods. Other controllers say so only in a warning.
func refused(workload kube.Object) bool {
	set, ok := workload.(*appsv1.ReplicaSet)
	return ok && len(set.Status.Conditions) > 0
}
