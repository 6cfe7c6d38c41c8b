package scheduling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Testing every waiting pod on every node takes the square of the cluster's size. So in a mass failure only the first
// workloads are tested that way. The others are diagnosed in brief, by an outage or by a like pod that was tested.

// backlog is what is known of all the unbound pods that the question covers.
type backlog struct {
	mass bool
	// tested are the replicas that are tested on every node even in a mass failure.
	tested map[finding.Ref]bool
	// precedents holds what such a test found for each likeness.
	precedents map[string]precedent
}

type precedent struct {
	cause   cause.Code
	blocker placement.Blocker
}

func backlogOf(p *rule.Pass) *backlog {
	type key struct{}
	return rule.Memo(p, key{}, func() *backlog {
		waiting := map[finding.Ref]bool{}
		for _, pod := range p.PodsOn("") {
			if !kube.PodScheduled(pod) && !kube.PodFinished(pod) && p.Covers(pod) {
				waiting[replicasOf(pod)] = true
			}
		}
		return &backlog{mass: len(waiting) > rule.MassFailure, tested: map[finding.Ref]bool{}, precedents: map[string]precedent{}}
	})
}

// brief is true of a pod whose turn comes after those that are tested on every node.
func (b *backlog) brief(pod *corev1.Pod) bool {
	if !b.mass {
		return false
	}
	if len(b.tested) < rule.InDepth {
		b.tested[replicasOf(pod)] = true
	}
	return !b.tested[replicasOf(pod)]
}

// replicasOf names the controller of pods that can stand for each other, or else the pod itself.
func replicasOf(pod *corev1.Pod) finding.Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	ownVolumes := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	if owner == nil || ownVolumes || (owner.Kind != "ReplicaSet" && owner.Kind != "Job") {
		return snapshot.RefOf(pod)
	}
	return finding.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}

// likeness is equal for pods that ask for the same nodes and that the scheduler refuses for the same reasons, whatever they request.
func (q *inquiry) likeness() string {
	var parts []string
	for _, r := range q.word.Reasons {
		parts = append(parts, r.Text)
	}
	slices.Sort(parts)
	for _, t := range q.pod.Spec.Tolerations {
		parts = append(parts, fmt.Sprint("tolerates ", t.Key, "=", t.Value, ":", t.Effect))
	}
	if q.author.Kind == "DaemonSet" {
		// Each of its pods asks for another node.
		return strings.Join(append(parts, q.author.String()), "\n")
	}
	return strings.Join(append(parts, fmt.Sprint(placement.NodeRequirements(q.pod))), "\n")
}

// setPrecedent notes the cause of a pod that was tested on every node.
func (q *inquiry) setPrecedent(v *rule.Verdict) {
	b := backlogOf(q.Pass)
	if !b.mass || q.result == nil || !q.word.understood() {
		return
	}
	if _, known := b.precedents[q.likeness()]; !known {
		b.precedents[q.likeness()] = precedent{v.Cause, q.blocker}
	}
}

// fromPrecedent goes by the scheduler's message, and lets a like pod say which of its reasons is the cause. It is nil if there is no such pod.
func (q *inquiry) fromPrecedent() (v *rule.Verdict) {
	like, known := backlogOf(q.Pass).precedents[q.likeness()]
	if !known {
		return nil
	}
	if reasons := q.word.about(like.cause); len(reasons) == 0 {
		v = q.fromMessage()
	} else {
		q.reason = slices.MaxFunc(reasons, func(a, b message.Reason) int { return a.Count - b.Count })
		if like.blocker.Taint != nil {
			q.blocker = like.blocker
		}
		v = q.start(like.cause)
		q.explain(v)
	}
	v.LimitConfidence(finding.Likely)
	v.AddDetail("more than %d workloads wait for a node, so this one was not tested on each node; name it to have that done", rule.MassFailure)
	return v
}
