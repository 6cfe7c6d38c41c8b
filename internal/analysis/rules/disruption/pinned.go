package disruption

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Pinned finds pods that cannot be evicted from a node that is being drained, even if no refusal has been seen.
var Pinned = rule.Rule[*corev1.Pod]{
	Name:  "pinned pod",
	Reads: []snapshot.Kind{snapshot.Events, snapshot.PDBs, snapshot.Nodes},
	Applies: func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		skippedByDrains := owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
		return pod.Status.Phase == corev1.PodRunning && pod.Spec.NodeName != "" && !skippedByDrains
	},
	Diagnose: diagnosePinned,
}

func diagnosePinned(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if v := diagnoseDoNotDisrupt(p, pod); v != nil {
		return v
	}
	// Matching every pod with every PodDisruptionBudget takes long, so rule out the usual node first.
	if node := p.Nodes.Get("", pod.Spec.NodeName); node != nil && !isDraining(node) {
		return nil
	}
	pdbs := pinningPDBs(p, pod)
	if len(pdbs) == 0 {
		return nil
	}
	node := rule.GetOptional(p, &p.Nodes, "", pod.Spec.NodeName)
	if node == nil || !isDraining(node) {
		return nil
	}

	v := p.Verdict(cause.EvictionBlocked, time.Time{})
	v.Confidence = finding.Possible
	v.Severity = finding.Warning
	v.Cite(node, "is cordoned or being removed, and still has pod %s", pod.Name)
	drainer, mark := message.Drainer(node)
	if drainer != "" {
		v.Confidence = finding.Likely
		v.Cite(node, "has %s", mark)
	}
	lineage := p.Snapshot.Lineage(pod)
	ExplainPDBs(p, v, cannotEvict(drainer, pod.Name, node.Name), pdbs, lineage)
	if len(pdbs) == 1 {
		waitForReplacement(p, v, pdbs[0], lineage)
	}
	return v
}

// pinningPDBs returns the pod's PodDisruptionBudgets if it has several, or if its only one allows no disruption.
func pinningPDBs(p *rule.Pass, pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	type memoKey string
	exhausted := rule.Memo(p, memoKey(pod.Namespace), func() []*policyv1.PodDisruptionBudget {
		return filter(rule.ListOptional(p, &p.PDBs, pod.Namespace), func(pdb *policyv1.PodDisruptionBudget) bool {
			return !kube.PDBAllowsDisruption(pdb) && p.Shows(pdb, snapshot.Status)
		})
	})
	// This runs for every running pod, so the common case must be cheap.
	if len(exhausted) == 0 && len(p.PDBs.In(pod.Namespace)) < 2 {
		return nil
	}
	lineage := p.Snapshot.Lineage(pod)
	if selecting := selectingPDBs(p, lineage); len(selecting) > 1 {
		return selecting
	}
	for i, pdb := range exhausted {
		if probablySelects(p, pdb, lineage) {
			return exhausted[i : i+1]
		}
	}
	return nil
}

// diagnoseDoNotDisrupt finds a pod that Karpenter will not evict from a node that it is already removing.
func diagnoseDoNotDisrupt(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	annotation, honoredBy := message.Pins(pod.Annotations)
	if honoredBy != message.Karpenter {
		return nil
	}
	node := rule.GetOptional(p, &p.Nodes, "", pod.Spec.NodeName)
	isDisruptionTaint := func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "karpenter.sh/disrupt") }
	if node == nil || !slices.ContainsFunc(node.Spec.Taints, isDisruptionTaint) {
		return nil
	}

	v := p.Verdict(cause.EvictionBlocked, kube.DeletedAt(node))
	v.Confidence = finding.Likely
	v.Severity = finding.Warning
	if e, found := p.Events(node).Latest("FailedDraining"); found {
		v.Confidence = finding.Confirmed
		v.Severity = finding.High
		v.Since = e.First
		v.CiteEvent(e)
	}
	v.SetSummary("Karpenter is removing node %s and will not evict pod %s, which has the annotation %s", node.Name, pod.Name, annotation)
	v.Cite(pod, "has %s", annotation)
	v.AddFix(finding.Safe, askOwnersAdvice)
	v.AddWeakeningFix("if the pod can be moved now, remove that annotation from it").
		WithCommands(p.Kubectl.On("annotate", snapshot.RefOf(pod), annotation+"-"))
	v.AddWeakeningFix("give the NodePool a terminationGracePeriod, after which such pods are removed anyway")
	return v
}

// isDraining reports whether the node is cordoned, or marked for removal.
func isDraining(node *corev1.Node) bool {
	if drainer, _ := message.Drainer(node); drainer != "" || node.Spec.Unschedulable {
		return true
	}
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return message.Taint(t.Key).Sign == message.Leaving })
}
