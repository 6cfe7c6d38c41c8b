// Package pending holds what is known about one pod that has no node. The scheduling rule fills a State,
// and the packages beside this one read it to explain their part.
package pending

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// State is the diagnosis of one unscheduled pod.
type State struct {
	*rule.Pass
	Pod *corev1.Pod
	// Owner is the object whose pod spec people edit.
	Owner     finding.Ref
	PodEvents snapshot.EventList
	Message   Message

	// Result is nil if the pod has not been tested on the nodes.
	Result *placement.Result
	// Untested names what that test could not take into account.
	Untested []string

	// Reason is the entry of the scheduler's message that agrees with the cause, if one does.
	Reason message.Reason
	// Blocked are the nodes that the cause keeps the pod from, nearest first. Blocker is that of the first.
	Blocked []placement.Node
	Blocker placement.Blocker
}

// New starts the diagnosis of a pod.
func New(p *rule.Pass, pod *corev1.Pod) *State {
	s := &State{Pass: p, Pod: pod, Owner: p.WorkloadRef(pod), PodEvents: p.Events(pod)}
	s.Message = LastMessage(p, pod, s.PodEvents)
	for i := range s.Message.Reasons {
		// Only the cluster's NodePools tell a startup taint from one that is meant to stay.
		if r := &s.Message.Reasons[i]; r.Cause == cause.UntoleratedTaint && p.IsStartupTaint(r.Key) {
			r.Cause = cause.NodeUnavailable
			r.Sign = message.Starting
		}
	}
	return s
}

// Start begins a verdict on the pod.
func (s *State) Start(code cause.Code) *rule.Verdict { return s.Verdict(code, s.PendingSince()) }

// PendingSince is when the pod began to wait, or zero if that is not known.
func (s *State) PendingSince() time.Time {
	return kube.Oldest(s.Pod.CreationTimestamp.Time, s.Message.Since)
}

// UsesDefaultScheduler is false if the pod names another scheduler.
func (s *State) UsesDefaultScheduler() bool {
	name := s.Pod.Spec.SchedulerName
	return name == "" || name == corev1.DefaultSchedulerName
}

// AllNodesKnown is true if the evidence has every node.
func (s *State) AllNodesKnown() bool {
	if s.Message.Nodes > 0 && s.Nodes.Coverage("") != snapshot.Complete {
		return len(s.Nodes.All()) >= s.Message.Nodes
	}
	return s.Nodes.Known("")
}

// FullyTested is true if the pod was tested on every node with every filter.
func (s *State) FullyTested() bool { return s.Result != nil && len(s.Untested) == 0 }

// AnyNode is true if the pod was tested on a node that matches.
func (s *State) AnyNode(matches func(placement.Node) bool) bool {
	return s.Result != nil && slices.ContainsFunc(s.Result.Nodes, matches)
}

// Pinned is true if the pod can only ever run on one node.
func (s *State) Pinned() bool {
	if owner := metav1.GetControllerOfNoCopy(s.Pod); owner != nil && owner.Kind == "DaemonSet" {
		return true
	}
	return s.Pod.Spec.NodeSelector[corev1.LabelHostname] != ""
}

// PinnedNode returns the one node that the pod asks for by name, or nothing.
func (s *State) PinnedNode() string {
	alternatives := placement.NodeRequirements(s.Pod)
	if len(alternatives) != 1 {
		return ""
	}
	for _, r := range alternatives[0] {
		aboutName := r.Field || r.Key == corev1.LabelHostname
		if aboutName && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			return r.Values[0]
		}
	}
	return ""
}

// Where names the blocked nodes for a sentence. Without them, it gives the count in the scheduler's message.
func (s *State) Where() string {
	count := s.Reason.Count
	switch {
	case len(s.Blocked) > 0:
		return phrase.Plural(len(s.Blocked), "node ", "nodes ") + phrase.List(placement.Names(s.Blocked), 3)
	case count == 1 && s.PinnedNode() != "" && s.Reason.Cause != cause.NodeSelectorMismatch:
		return "node " + s.PinnedNode()
	case count > 0 && count < s.Message.Nodes:
		return fmt.Sprintf("%d of %d nodes", count, s.Message.Nodes)
	case s.Message.Nodes == 1:
		return "the only node"
	case count == 2:
		return "both nodes"
	case count > 0:
		return "all " + phrase.Count(count, "node")
	}
	return "the nodes"
}

// Plural chooses the form that agrees with Where.
func (s *State) Plural(one, many string) string {
	if len(s.Blocked) > 0 {
		return phrase.Plural(len(s.Blocked), one, many)
	}
	return phrase.Plural(s.Reason.Count, one, many)
}

// MessageOutlastsStartup is true if the scheduler has repeated its message for longer than a node takes to start.
func (s *State) MessageOutlastsStartup() bool {
	e := s.Message.Event
	return e != nil && !e.First.IsZero() && e.Last.Sub(e.First) >= s.Thresholds.NodeComing
}
