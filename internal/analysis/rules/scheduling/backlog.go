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

// backlog is what is known of all the unscheduled pods that the question covers.
//
// Testing every pod on every node takes time in the square of the cluster's size. So in a mass failure only the first
// workloads are tested that way. The others get their cause from an outage, or from a similar pod that was tested.
type backlog struct {
	massFailure bool
	// tested are the sets of replicas that are tested on every node even in a mass failure.
	tested map[finding.Ref]bool
	// precedents holds what such a test found, by the pod's signature.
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
		return &backlog{massFailure: len(waiting) > rule.MassFailure, tested: map[finding.Ref]bool{}, precedents: map[string]precedent{}}
	})
}

// takeTurn is true if the pod is to be tested on every node.
func (b *backlog) takeTurn(pod *corev1.Pod) bool {
	if !b.massFailure {
		return true
	}
	if len(b.tested) < rule.InDepth {
		b.tested[replicasOf(pod)] = true
	}
	return b.tested[replicasOf(pod)]
}

// replicasOf names the controller of pods that can stand for each other, or else the pod itself.
func replicasOf(pod *corev1.Pod) finding.Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	interchangeable := owner != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "Job")
	if !interchangeable || kube.HasEphemeralVolume(pod) {
		return snapshot.RefOf(pod)
	}
	return finding.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}

// signature is equal for pods that ask for the same nodes and that the scheduler rejects for the same reasons, whatever they request.
func (d *diagnosis) signature() string {
	var parts []string
	for _, r := range d.Message.Reasons {
		parts = append(parts, r.Text)
	}
	slices.Sort(parts)
	for _, t := range d.Pod.Spec.Tolerations {
		parts = append(parts, fmt.Sprint("tolerates ", t.Key, "=", t.Value, ":", t.Effect))
	}
	if d.Owner.Kind == "DaemonSet" {
		// Each of its pods asks for another node.
		parts = append(parts, d.Owner.String())
	} else {
		parts = append(parts, fmt.Sprint(placement.NodeRequirements(d.Pod)))
	}
	return strings.Join(parts, "\n")
}

// recordPrecedent notes the cause of a pod that was tested on every node.
func (d *diagnosis) recordPrecedent(v *rule.Verdict) {
	b := backlogOf(d.Pass)
	if !b.massFailure || d.Result == nil || !d.Message.FromDefaultFilters() {
		return
	}
	signature := d.signature()
	if _, known := b.precedents[signature]; !known {
		b.precedents[signature] = precedent{v.Cause, d.Blocker}
	}
}

// fromPrecedent lets a similar pod say which reason in the scheduler's message is the cause. It is nil if there is no such pod.
func (d *diagnosis) fromPrecedent() *rule.Verdict {
	similar, known := backlogOf(d.Pass).precedents[d.signature()]
	if !known {
		return nil
	}
	var v *rule.Verdict
	if reasons := d.Message.About(similar.cause); len(reasons) > 0 {
		d.Reason = slices.MaxFunc(reasons, func(a, b message.Reason) int { return a.Count - b.Count })
		if similar.blocker.Taint != nil {
			d.Blocker = similar.blocker
		}
		v = d.explain(similar.cause)
	} else {
		v = d.fromMessage()
	}
	v.LimitConfidence(finding.Likely)
	v.AddDetail("more than %d workloads are waiting for a node, so this one was not tested on each node. "+
		"Ask about it by name for the full test", rule.MassFailure)
	return v
}
