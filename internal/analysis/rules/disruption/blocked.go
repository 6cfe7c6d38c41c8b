package disruption

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Blocked finds evictions that were refused and have not gone through since.
var Blocked = rule.Rule[*Evictions]{
	Name:     "blocked eviction",
	Reads:    []snapshot.Kind{snapshot.PDBs, snapshot.Nodes},
	Applies:  func(s *Evictions) bool { return len(s.where(message.Refused)) > 0 },
	Diagnose: blocked,
}

func blocked(p *rule.Pass, s *Evictions) *rule.Verdict {
	over := map[string]bool{}
	for _, one := range s.where(message.Refused, message.Removed, message.Restarted) {
		over[one.Name] = one.Sign != message.Refused
	}
	refusals := slices.DeleteFunc(s.where(message.Refused), func(r step) bool {
		pod := p.Pods.Get(r.Namespace, r.Name)
		// Only an object that was not pasted has a date to hold against that of the refusal.
		dated := pod != nil && !p.Pasted(pod)
		return over[r.Name] || (r.Name != "" && p.Pods.Presence(r.Namespace, r.Name) == snapshot.Missing) ||
			((p.Live || dated) && !p.Current(r.event)) || (dated && !r.at().IsZero() && pod.CreationTimestamp.After(r.at()))
	})
	if len(refusals) == 0 {
		return nil
	}
	latest := refusals[len(refusals)-1]
	latest.Node, latest.RefuserName = last(refusals, onNode), last(refusals, func(r step) string { return r.RefuserName })
	v := p.Verdict(cause.EvictionBlocked, refusals[0].event.First)
	v.Severity = finding.High
	citeSteps(v, refusals, 2)
	what := "pod " + latest.Name
	if latest.Name == "" {
		what = "a pod"
	}
	if latest.Node != "" && latest.Node != snapshot.Unnamed {
		what += " from node " + latest.Node
	}
	lead := fmt.Sprintf("%s cannot evict %s", phrase.Or(senderOf(refusals).String(), "a drain"), what)
	switch latest.Refuser {
	case message.ByBudget:
		budget := budgetOf(p, s.Lineage, latest.RefuserName)
		if overlapping := covering(p, s.Lineage); len(overlapping) > 1 {
			ExplainPDBs(p, v, lead, overlapping, s.Lineage)
		} else if budget != nil && budget.Status.DisruptionsAllowed > 0 && !p.Pasted(budget) {
			return nil
		} else if latest.Overlap && (budget == nil || p.Pasted(budget)) {
			explainOverlap(p, v, lead, s.Lineage)
		} else {
			explainBudget(p, v, lead, budget, latest.RefuserName, s.Lineage)
			awaitReplacement(p, v, budget, s.Lineage)
		}
	case message.ByWebhook:
		v.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: latest.RefuserName})
		v.SetSummary("%s: %s denies it", lead, strings.TrimSpace("admission webhook "+latest.RefuserName))
		v.AddFix(finding.Safe, "read the webhook's reason; one that has an operator move the pod instead needs that operator running, and the node cordoned")
	default:
		v.SetSummary("%s: the annotation %s forbids it", lead, latest.RefuserName)
		v.AddFix(finding.Safe, "ask its owners whether the pod may be moved now, or wait for its work to end")
		v.AddWeakeningFix("if the pod may be moved, remove that annotation from it, and from the template that it is made from")
	}
	return v
}

// awaitReplacement gives time to a drain that waits, as its budget means it to, for the pod before to be replaced.
func awaitReplacement(p *rule.Pass, v *rule.Verdict, budget *policyv1.PodDisruptionBudget, lineage snapshot.Lineage) {
	if budget == nil || budget.Status.DesiredHealthy >= budget.Status.ExpectedPods {
		return
	}
	for _, pod := range p.PodsUnder(lineage.Workload().Ref) {
		began := kube.Newest(pod.CreationTimestamp.Time, kube.DeletedAt(pod))
		if (!kube.PodReady(pod) || pod.DeletionTimestamp != nil) && p.Within(p.Thresholds.Wait, began) {
			v.Since = kube.Oldest(v.Since, began)
			v.AllowTime(began.Add(p.Thresholds.Wait).Sub(v.Since), "a drain waits for pod %s, as PodDisruptionBudget %q demands", pod.Name, budget.Name)
		}
	}
}

// covers is true if the budget selects the pod, or, where its selector is not shown, is named after the pod's workload.
func covers(p *rule.Pass, budget *policyv1.PodDisruptionBudget, lineage snapshot.Lineage) bool {
	if pod := lineage[0].Object; pod != nil && budget.Spec.Selector != nil && p.Shows(pod, snapshot.Labels) {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err == nil && selector.Matches(labels.Set(pod.GetLabels()))
	}
	name := strings.Trim(strings.NewReplacer("pdb", "", "budget", "").Replace(budget.Name), "-")
	return (budget.Spec.Selector != nil || !p.Shows(budget, snapshot.Spec)) && name != "" && strings.HasPrefix(lineage[0].Ref.Name, name+"-")
}

// budgetOf returns the budget that refuses a pod's eviction, or nil.
func budgetOf(p *rule.Pass, lineage snapshot.Lineage, name string) *policyv1.PodDisruptionBudget {
	var spent []*policyv1.PodDisruptionBudget
	for _, budget := range rule.List(p, &p.PDBs, lineage[0].Ref.Namespace) {
		if budget.Name == name || (name == "" && covers(p, budget, lineage)) {
			return budget
		}
		if budget.Status.DisruptionsAllowed == 0 && budget.Spec.Selector == nil {
			spent = append(spent, budget)
		}
	}
	if len(spent) == 1 && name == "" {
		return spent[0]
	}
	return nil
}

// covering returns the budgets whose selectors are known to match a pod.
func covering(p *rule.Pass, lineage snapshot.Lineage) []*policyv1.PodDisruptionBudget {
	pod := lineage[0].Object
	return slices.DeleteFunc(slices.Clone(p.PDBs.In(lineage[0].Ref.Namespace)), func(b *policyv1.PodDisruptionBudget) bool {
		return pod == nil || b.Spec.Selector == nil || !p.Shows(pod, snapshot.Labels) || !covers(p, b, lineage)
	})
}

// ExplainPDBs words why the budgets that cover a pod keep it from being evicted. The summary begins with lead.
func ExplainPDBs(p *rule.Pass, v *rule.Verdict, lead string, budgets []*policyv1.PodDisruptionBudget, lineage snapshot.Lineage) {
	if len(budgets) == 1 {
		explainBudget(p, v, lead, budgets[0], "", lineage)
		return
	}
	v.SetSharedCulprit(snapshot.RefOf(budgets[0]))
	v.SetSummary("%s: it is covered by PodDisruptionBudgets %s, and the eviction API refuses any pod that has more than one", lead, phrase.List(kube.Names(budgets), 4))
	for _, budget := range budgets {
		v.Cite(budget, "selects %s", placement.SelectorText(budget.Spec.Selector))
	}
	v.AddFix(finding.Safe, "narrow their selectors until only one covers %s", lineage.Workload().Ref)
}

// explainOverlap is for a pod that is said to have several budgets, where their selectors are not shown.
func explainOverlap(p *rule.Pass, v *rule.Verdict, lead string, lineage snapshot.Lineage) {
	namespace := lineage[0].Ref.Namespace
	v.SetSummary("%s: more than one PodDisruptionBudget covers it, and the eviction API refuses any such pod, whatever each allows", lead)
	if budgets := p.PDBs.In(namespace); len(budgets) > 1 {
		v.AddDetail("its namespace has %s", phrase.List(kube.Names(budgets), 6))
	}
	v.AddFix(finding.Safe, "narrow their selectors until only one covers %s", lineage.Workload().Ref)
	v.ToConfirm(p.Kubectl.Command(namespace, "describe", "poddisruptionbudgets"))
}

func explainBudget(p *rule.Pass, v *rule.Verdict, lead string, budget *policyv1.PodDisruptionBudget, name string, lineage snapshot.Lineage) {
	author := lineage.Workload()
	if budget != nil && budget.Spec.MinAvailable == nil && budget.Spec.MaxUnavailable == nil && !p.Shows(budget, snapshot.Spec) {
		budget, name = nil, budget.Name
	}
	if budget == nil {
		v.SetSummary("%s: %s allows no disruption", lead, strings.TrimSpace("its PodDisruptionBudget "+name))
		v.ToConfirm(p.Kubectl.Command(lineage[0].Ref.Namespace, "describe", "poddisruptionbudgets"))
		if author.Ref.Kind == "Pod" {
			v.AddFix(finding.Safe, "see what that budget demands; an operator may keep it at zero until it has moved the work of pod %s elsewhere", author.Ref.Name)
		} else {
			v.AddFix(finding.Safe, "give %s a replica more than its budget demands, or mend the replicas that are not ready", author.Ref)
		}
		return
	}
	v.SetSharedCulprit(snapshot.RefOf(budget))
	v.SetSummary("%s: PodDisruptionBudget %q allows no disruption", lead, budget.Name)
	demand := "maxUnavailable " + budget.Spec.MaxUnavailable.String()
	if budget.Spec.MinAvailable != nil {
		demand = "minAvailable " + budget.Spec.MinAvailable.String()
	}
	v.Cite(budget, "%s, %s allowed", demand, phrase.Count(budget.Status.DisruptionsAllowed, "disruption"))
	switch w, known := kube.WorkloadOf(author.Object); {
	case known && p.Shows(w.Object, snapshot.Status) && w.Ready < w.Desired:
		v.AddDetail("it has %s, and only %d of the %s of %s are ready", demand, w.Ready, phrase.Count(w.Desired, "replica"), w.Ref)
		v.Behind = []finding.Ref{w.Ref}
		v.AddFix(finding.Safe, "mend the replicas of %s that are not ready", w.Ref)
		if pod, ok := lineage[0].Object.(*corev1.Pod); ok && !kube.PodReady(pod) {
			v.AddWeakeningFix("let the budget give up pods that are not ready anyway").
				WithCommands(p.Kubectl.On("patch", v.Culprit, "--type=merge", "-p", `{"spec":{"unhealthyPodEvictionPolicy":"AlwaysAllow"}}`))
		}
	case known && p.Shows(w.Object, snapshot.Status):
		if budget.Status.DesiredHealthy < budget.Status.ExpectedPods {
			v.AddDetail("it has %s, and only %d of the %s that it selects are ready", demand, budget.Status.CurrentHealthy, phrase.Count(budget.Status.ExpectedPods, "pod"))
			break
		}
		v.AddDetail("it has %s and %s has %s, so no eviction can ever be allowed", demand, w.Ref, phrase.Count(w.Desired, "replica"))
		if budget.Spec.MinAvailable != nil && !strings.HasSuffix(demand, "100%") && w.Ref.Kind != "DaemonSet" {
			enough := max(w.Desired, budget.Status.DesiredHealthy, budget.Spec.MinAvailable.IntVal) + 1
			v.AddFix(finding.Restarts, "if the app can run as several, run %s of %s", phrase.Count(enough, "replica"), w.Ref).WithCommands(p.Kubectl.On("scale", w.Ref, fmt.Sprintf("--replicas=%d", enough)))
		}
	default:
		v.AddDetail("it has %s", demand)
	}
	if len(v.Fixes) == 0 {
		v.AddFix(finding.Safe, "see which pods PodDisruptionBudget %q counts as healthy, and ask its owners how this one is meant to be moved", budget.Name).WithCommands(p.Kubectl.On("describe", v.Culprit))
	}
	if most := budget.Spec.MaxUnavailable; most != nil && strings.TrimSuffix(most.String(), "%") != "0" {
		v.AddWeakeningFix("raise maxUnavailable of PodDisruptionBudget %q, if the workload can bear that", budget.Name)
		return
	}
	v.AddWeakeningFix("let PodDisruptionBudget %q allow one disruption, with maxUnavailable: 1", budget.Name).
		WithCommands(p.Kubectl.On("patch", v.Culprit, "--type=merge", "-p", `{"spec":{"minAvailable":null,"maxUnavailable":1}}`))
}

// Pinned finds pods on a cordoned node whose budget allows no disruption, so that a drain of that node cannot end.
var Pinned = rule.Rule[*corev1.Pod]{
	Name:  "pinned pod",
	Reads: []snapshot.Kind{snapshot.Events, snapshot.PDBs, snapshot.Nodes},
	Applies: func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		return pod.Status.Phase == corev1.PodRunning && pod.Spec.NodeName != "" && (owner == nil || (owner.Kind != "DaemonSet" && owner.Kind != "Node"))
	},
	Diagnose: pinned,
}

type spentIn string

func pinned(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if v := annotated(p, pod); v != nil {
		return v
	}
	spent := rule.Memo(p, spentIn(pod.Namespace), func() []*policyv1.PodDisruptionBudget {
		return slices.DeleteFunc(slices.Clone(rule.ListOptional(p, &p.PDBs, pod.Namespace)), func(b *policyv1.PodDisruptionBudget) bool {
			return b.Status.DisruptionsAllowed > 0 || !p.Shows(b, snapshot.Status)
		})
	})
	if len(spent) == 0 && len(p.PDBs.In(pod.Namespace)) < 2 {
		return nil
	}
	lineage := p.Snapshot.Lineage(pod)
	budgets := covering(p, lineage)
	if i := slices.IndexFunc(spent, func(b *policyv1.PodDisruptionBudget) bool { return covers(p, b, lineage) }); len(budgets) < 2 && i < 0 {
		return nil
	} else if len(budgets) < 2 {
		budgets = spent[i : i+1]
	}
	node := rule.GetOptional(p, &p.Nodes, "", pod.Spec.NodeName)
	if node == nil || !draining(node) {
		return nil
	}
	v := p.Verdict(cause.EvictionBlocked, time.Time{})
	v.Confidence, v.Severity = finding.Possible, finding.Warning
	v.Cite(node, "is cordoned or being removed, and still has pod %s", pod.Name)
	drainer, mark := message.Drainer(node)
	if drainer != "" {
		v.Confidence = finding.Likely
		v.Cite(node, "has %s", mark)
	}
	ExplainPDBs(p, v, fmt.Sprintf("%s cannot evict pod %s from node %s", phrase.Or(drainer, "a drain"), pod.Name, node.Name), budgets, lineage)
	if len(budgets) == 1 {
		awaitReplacement(p, v, budgets[0], lineage)
	}
	return v
}

// annotated finds a pod that Karpenter will not evict from a node which it is already removing.
func annotated(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	annotation, sender := message.Pins(pod.Annotations)
	if sender != message.Karpenter {
		return nil
	}
	node := rule.GetOptional(p, &p.Nodes, "", pod.Spec.NodeName)
	if node == nil || !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "karpenter.sh/disrupt") }) {
		return nil
	}
	v := p.Verdict(cause.EvictionBlocked, kube.DeletedAt(node))
	v.Confidence, v.Severity = finding.Likely, finding.Warning
	if e, failing := p.Events(node).Latest("FailedDraining"); failing {
		v.Confidence, v.Severity, v.Since = finding.Confirmed, finding.High, e.First
		v.CiteEvent(e)
	}
	v.SetSummary("Karpenter is removing node %s and will not evict pod %s, which has the annotation %s", node.Name, pod.Name, annotation)
	v.Cite(pod, "has %s", annotation)
	v.AddFix(finding.Safe, "ask its owners whether the pod may be moved now, or wait for its work to end")
	v.AddWeakeningFix("if the pod may be moved now, remove that annotation from it").WithCommands(p.Kubectl.On("annotate", snapshot.RefOf(pod), annotation+"-"))
	v.AddWeakeningFix("give the NodePool a terminationGracePeriod, after which such pods are removed anyway")
	return v
}

func draining(node *corev1.Node) bool {
	drainer, _ := message.Drainer(node)
	return drainer != "" || node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return message.Taint(t.Key).Sign == message.Leaving })
}
