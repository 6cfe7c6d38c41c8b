package scheduling

import (
	"strings"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// explainNomination is for a pod for which the scheduler is preempting others.
func explainNomination(s *pending.State, v *rule.Verdict) {
	node := s.Pod.Status.NominatedNodeName
	if node == "" {
		return
	}
	v.AllowTime(s.Thresholds.NodeComing, "a preemption is under way for it on %s", node)
	var terminating []string
	for _, pod := range s.PodsOn(node) {
		if pod.DeletionTimestamp != nil {
			terminating = append(terminating, pod.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
		}
	}
	if len(terminating) == 0 {
		v.AddDetail("a preemption has nominated node %s for the pod", node)
		return
	}
	v.AddDetail("a preemption is under way on %s, and is waiting for %s to terminate", node, phrase.List(terminating, 3))
}

// explainPreemptedPredecessor is for a pod that replaces one which was preempted.
func explainPreemptedPredecessor(s *pending.State, v *rule.Verdict) {
	type key string
	events := rule.Memo(s.Pass, key(s.Pod.Namespace), func() snapshot.EventList { return s.EventsIn(s.Pod.Namespace, "Preempted") })
	e, found := events.LatestWhere(func(e snapshot.Event) bool { return isReplicaName(s, e.Object.InvolvedObject.Name) })
	if !found {
		return
	}
	v.CiteEvent(e)
	v.AddDetail("it replaces %s, which a pod of higher priority preempted%s", e.Object.InvolvedObject.Name, s.Ago(e.Last))
	v.AddFix(finding.Restarts, "give %s a higher priorityClassName if it must not be preempted", s.Owner)
}

// isReplicaName is true if the pod's controller could have given that name to another of its pods.
func isReplicaName(s *pending.State, name string) bool {
	prefix := s.Pod.GenerateName
	if prefix == "" && s.Owner.Kind != "Pod" {
		prefix = s.Pod.Name[:strings.LastIndexByte(s.Pod.Name, '-')+1]
	}
	suffix, hasPrefix := strings.CutPrefix(name, prefix)
	return prefix != "" && hasPrefix && !strings.Contains(suffix, "-")
}
