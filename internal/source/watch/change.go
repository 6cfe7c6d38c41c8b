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
		if e.Object.Namespace != "" {
			refs = append(refs, e.Object)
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
		// It may have been fixed while it was being diagnosed, when its changes were not yet signalled.
		if !s.concerned[ref] && s.passed[ref] {
			s.signal()
		}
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

// maxNoted bounds what is noted between two diagnoses, which may be far apart while the view is stale.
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

// matters is false of the changes that a healthy cluster is full of. The next routine diagnosis still takes them into account.
func (s *Source) matters(kind snapshot.Kind, ref finding.Ref, old, now kube.Object) bool {
	inScope := s.namespaces[0] == "" || slices.Contains(s.namespaces, ref.Namespace)
	switch {
	case kind == snapshot.Events:
		e, present := now.(*corev1.Event)
		return present && inScope && e.Type == corev1.EventTypeWarning
	case kind == snapshot.Nodes:
		return old == nil || now == nil || !sameNode(old.(*corev1.Node), now.(*corev1.Node))
	case s.concerned[ref]:
		return true
	case kind == snapshot.Pods:
		before, _ := old.(*corev1.Pod)
		after, present := now.(*corev1.Pod)
		return inScope && present && showsFault(before, after)
	case slices.Contains(snapshot.WorkloadKinds, kind):
		return inScope && refused(now)
	}
	hasFindings := len(s.concerned) > 0
	listed := s.asked[snapshot.List(kind, ref.Namespace)] || s.asked[snapshot.List(kind, "")]
	return s.asked[snapshot.One(kind, ref.Namespace, ref.Name)] || (hasFindings && listed)
}

// showsFault is true of a pod that has a sign of being stuck at once, or that has stopped being ready for no reason.
func showsFault(before, pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodFailed || kube.PodCondition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse {
		return true
	}
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
		return false
	}
	if before != nil && gotWorse(before, pod) {
		return true
	}
	return kube.AnyContainer(pod, func(c kube.Container) bool { return c.Terminated().Failed() || c.WaitingOnError() })
}

func gotWorse(before, after *corev1.Pod) bool {
	becameUnready := kube.PodReady(before) && !kube.PodReady(after)
	return becameUnready || restarts(after) > restarts(before)
}

func restarts(pod *corev1.Pod) (n int32) {
	for _, c := range kube.Containers(pod) {
		n += c.Status.RestartCount
	}
	return n
}

// sameNode is true if the two states differ in no more than their heartbeats.
func sameNode(a, b *corev1.Node) bool {
	sameCondition := func(x, y corev1.NodeCondition) bool { return x.Type == y.Type && x.Status == y.Status }
	return maps.Equal(a.Labels, b.Labels) &&
		equality.Semantic.DeepEqual(a.Spec, b.Spec) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable) &&
		slices.EqualFunc(a.Status.Conditions, b.Status.Conditions, sameCondition)
}

// refused is true of a ReplicaSet that cannot create its pods. Other controllers say so only in a warning.
func refused(workload kube.Object) bool {
	set, ok := workload.(*appsv1.ReplicaSet)
	return ok && len(set.Status.Conditions) > 0
}
