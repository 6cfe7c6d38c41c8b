package predict

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/disruption"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (r *drainPrediction) diagnoseDrain(p *rule.Pass) (all []correlate.Diagnosis) {
	add := func(pod *corev1.Pod, v *rule.Verdict) {
		if v != nil {
			all = append(all, correlate.Diagnosis{Verdict: v, Lineage: r.before.Lineage(pod)})
		}
	}
	stuckReplacements := r.diagnoseObstacles(p)
	for _, d := range stuckReplacements {
		d.AddDetail("this would happen after %s %s drained", phrase.List(r.Nodes, 3), phrase.Plural(len(r.Nodes), "is", "are"))
	}
	for _, fate := range r.fates {
		switch {
		case len(fate.Budgets) > 0:
			add(fate.Pod, r.explainBlockingPDBs(p, fate, stuckReplacements))
		case r.returns(fate):
			add(fate.Pod, explainReturn(p, fate))
		}
	}
	for _, pod := range r.pods {
		add(pod, r.diagnoseDataLoss(p, pod, stuckReplacements))
		add(pod, r.diagnoseJobFailure(p, pod))
		add(pod, r.diagnoseEviction(p, pod))
		if v, why := r.diagnoseTermination(p, pod); v != nil {
			r.stays[pod] = why
			add(pod, v)
		}
	}
	return r.asPredictions(append(all, stuckReplacements...))
}

func newEvictionVerdict(p *rule.Pass, pod *corev1.Pod, severity finding.Severity) *rule.Verdict {
	v := p.Verdict(cause.EvictionBlocked, time.Time{})
	v.Severity = severity
	v.Cite(pod, "runs on %s", pod.Spec.NodeName)
	return v
}

// cordonsAreTheDrains reports whether there is a drain, and no node is cordoned but those that it drains.
func (c *prediction) cordonsAreTheDrains() bool {
	cordonedByOthers := func(node *corev1.Node) bool {
		return node.Spec.Unschedulable && !slices.Contains(c.draining, node.Name)
	}
	return len(c.draining) > 0 && !slices.ContainsFunc(c.before.Nodes.All(), cordonedByOthers)
}

// explainNoNodeLeft is for a replacement that fits only the drained nodes. Uncordoning those would undo the drain.
func (c *prediction) explainNoNodeLeft(p *rule.Pass, workload finding.Ref) *rule.Verdict {
	v := p.Verdict(cause.NoNodes, time.Time{})
	v.SetSummary("the drain leaves no node that its pods can run on")
	for _, name := range c.draining[:min(len(c.draining), 3)] {
		v.Cite(c.before.Nodes.Get("", name), "would be drained")
	}
	v.AddFix(finding.Safe, "before the drain, add a node that %s can run on", workload).WithAction(finding.AddNode)
	if len(c.draining) > 1 {
		v.AddFix(finding.Safe, "drain fewer nodes at a time")
	}
	return v
}

func explainReturn(p *rule.Pass, fate rollout.Fate) *rule.Verdict {
	workload := p.WorkloadRef(fate.Pod)
	v := newEvictionVerdict(p, fate.Pod, finding.Warning)
	v.Confidence = finding.Likely
	v.SetSummary("the replacement of pod %s would go to %s, which is being drained", fate.Pod.Name, fate.Node)
	v.AddDetail("a cordon does not stop a pod that tolerates the taint %s or sets nodeName. The drain would finish, but the node would not be empty",
		corev1.TaintNodeUnschedulable)
	v.AddFix(finding.Restarts, "before the drain, narrow the tolerations of %s or remove its nodeName", workload)
	return v
}

func (r *drainPrediction) explainBlockingPDBs(p *rule.Pass, fate rollout.Fate, stuckReplacements []correlate.Diagnosis) *rule.Verdict {
	pod, pdb := fate.Pod, fate.Budgets[0]
	lineage := r.before.Lineage(pod)
	v := newEvictionVerdict(p, pod, finding.High)
	lead := fmt.Sprintf("the drain of %s would never evict pod %s", pod.Spec.NodeName, pod.Name)
	onlyPDB := len(fate.Budgets) == 1
	if onlyPDB && kube.PDBStalled(pdb) {
		explainStalledPDB(p, v, lead, pdb)
		return v
	}
	i := slices.IndexFunc(stuckReplacements, func(d correlate.Diagnosis) bool { return d.Lineage.Top() == lineage.Top() })
	waitsForReplacement := onlyPDB && kube.PDBAllowsDisruption(pdb) && i >= 0
	if !waitsForReplacement {
		disruption.ExplainPDBs(p, v, lead, fate.Budgets, lineage)
		return v
	}

	v.SetSharedCulprit(snapshot.RefOf(pdb))
	v.Behind = []finding.Ref{lineage.Top()}
	waits := fmt.Sprintf("PodDisruptionBudget %q waits for the replacement of an evicted pod", pdb.Name)
	// The replacement is only a warning if an autoscaler may add a node for it.
	if replacement := stuckReplacements[i]; replacement.Severity == finding.Warning {
		v.Confidence = replacement.Confidence
		v.Severity = finding.Warning
		v.SetSummary("the drain of %s would evict pod %s only if a node is added: %s", pod.Spec.NodeName, pod.Name, waits)
		r.stays[pod] = "until a node is added"
	} else {
		v.SetSummary("%s: %s, which would not become ready", lead, waits)
	}
	v.AddFix(finding.Safe, "first make sure that the replacement can run")
	return v
}

func explainStalledPDB(p *rule.Pass, v *rule.Verdict, lead string, pdb *policyv1.PodDisruptionBudget) {
	v.SetSharedCulprit(snapshot.RefOf(pdb))
	if failure, failed := kube.PDBSyncFailure(pdb); failed {
		v.SetSummary("%s: PodDisruptionBudget %q is in SyncFailed, and allows no disruption: %s", lead, pdb.Name, phrase.Quote(failure))
		v.AddDetail("with maxUnavailable or a percentage, every pod that it selects needs a controller with a scale subresource. " +
			"Its counts of healthy pods are from before the failure")
		v.Cite(pdb, "DisruptionAllowed is False, SyncFailed: %s", phrase.Quote(failure))
		v.AddFix(finding.Safe, "narrow the selector of PodDisruptionBudget %q, "+
			"or change the labels of the pods that it should not select, such as a Job's", pdb.Name).
			WithCommands(p.Kubectl.Command(pdb.Namespace, "get", "pods", "--show-labels", "-l", metav1.FormatLabelSelector(pdb.Spec.Selector)))
		v.AddFix(finding.Safe, "give it a minAvailable that is a whole number and keeps as many pods up. That needs no scale subresource")
		return
	}
	v.LimitConfidence(finding.Likely)
	v.SetSummary("%s: the status of PodDisruptionBudget %q is out of date, and the eviction API refuses until it is updated", lead, pdb.Name)
	v.AddDetail("the update normally takes a moment. If it takes longer, the disruption controller is not running, or fails on this object")
	v.Cite(pdb, "generation %d, observedGeneration %d, disruptionsAllowed %d",
		pdb.Generation, pdb.Status.ObservedGeneration, pdb.Status.DisruptionsAllowed)
	v.AddFix(finding.Safe, "read its events, and check that kube-controller-manager is running").WithCommands(p.Kubectl.On("describe", v.Culprit))
}

// diagnoseEviction finds what stands in the way of one pod's eviction, other than a PodDisruptionBudget.
func (r *drainPrediction) diagnoseEviction(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if denial, denied := r.denials[pod]; denied {
		return explainDenial(p, pod, denial)
	}
	if flag := r.missingFlag(pod); flag != "" {
		return explainMissingFlag(p, pod, flag)
	}
	if !isActive(pod) {
		return nil
	}
	if annotation, honoredBy := message.Pins(pod.Annotations); annotation != "" {
		v := newEvictionVerdict(p, pod, finding.Warning)
		v.SetSummary("pod %s has the annotation %s: kubectl drain evicts it anyway, but %s would not", pod.Name, annotation, honoredBy)
		v.AddFix(finding.Safe, "ask the pod's owners whether it can be moved now")
		return v
	}
	if webhooks := r.unaskedWebhooks[pod]; len(webhooks) > 0 {
		v := newEvictionVerdict(p, pod, finding.Warning)
		v.Confidence = finding.Possible
		v.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: webhooks[0]})
		v.SetSummary("admission webhook %q can deny evictions, and could not be asked", webhooks[0])
		v.AddFix(finding.Safe, "ask it with a dry run").
			WithCommands(p.Kubectl.On("drain", kube.NodeRef(pod.Spec.NodeName), "--ignore-daemonsets", "--dry-run=server"))
		return v
	}
	return nil
}

func explainDenial(p *rule.Pass, pod *corev1.Pod, denial message.Refusal) *rule.Verdict {
	v := newEvictionVerdict(p, pod, finding.High)
	if denial.Sign == message.PolicyDenied {
		v.SetSharedCulprit(finding.Ref{Kind: "ValidatingAdmissionPolicy", Name: denial.Name})
		v.SetSummary("ValidatingAdmissionPolicy %q would refuse the eviction: %s", denial.Name, phrase.Quote(denial.Detail))
		v.AddFix(finding.Safe, "do what its message says, or ask the policy's owners")
		return v
	}
	v.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: denial.Name})
	v.SetSummary("admission webhook %q would refuse the eviction: %s", denial.Name, phrase.Quote(denial.Detail))
	v.AddFix(finding.Safe, disruption.WebhookDenialAdvice)
	return v
}

func explainMissingFlag(p *rule.Pass, pod *corev1.Pod, flag string) *rule.Verdict {
	v := newEvictionVerdict(p, pod, finding.High)
	node := pod.Spec.NodeName
	if flag == forceFlag {
		v.SetSummary("kubectl would refuse to drain %s: pod %s has no controller, so nothing would recreate it", node, pod.Name)
		v.AddFix(finding.Safe, "create it on another node first, or put it in a Deployment")
		v.AddFix(finding.Destructive, "drain with --force, which deletes the pod for good")
		return v
	}
	v.SetSharedCulprit(kube.NodeRef(node))
	v.SetSummary("kubectl would refuse to drain %s, because pods there keep local data in emptyDir volumes", node)
	v.Cite(pod, "has emptyDir %s", phrase.List(emptyDirs(pod), 3))
	v.AddFix(finding.Safe, "look at what the emptyDir volumes hold, and copy out what you need to keep")
	v.AddFix(finding.Destructive, "if they hold only caches and temporary files, drain with --delete-emptydir-data")
	return v
}
