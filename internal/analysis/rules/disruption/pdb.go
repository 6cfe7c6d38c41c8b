package disruption

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// canMatchSelector reports whether the evidence has both the PodDisruptionBudget's selector and the pod's labels.
func canMatchSelector(p *rule.Pass, pdb *policyv1.PodDisruptionBudget, pod kube.Object) bool {
	return pod != nil && pdb.Spec.Selector != nil && p.Shows(pod, snapshot.Labels)
}

// selectingPDBs returns the PodDisruptionBudgets that are known to select the lineage's pod.
func selectingPDBs(p *rule.Pass, lineage snapshot.Lineage) []*policyv1.PodDisruptionBudget {
	pod := lineage[0].Object
	return filter(p.PDBs.In(lineage[0].Ref.Namespace), func(pdb *policyv1.PodDisruptionBudget) bool {
		return canMatchSelector(p, pdb, pod) && kube.PDBSelectorMatches(pdb, pod.GetLabels())
	})
}

// probablySelects goes by the selector if it can, and otherwise by whether the PodDisruptionBudget is named after the pod's workload.
func probablySelects(p *rule.Pass, pdb *policyv1.PodDisruptionBudget, lineage snapshot.Lineage) bool {
	if pod := lineage[0].Object; canMatchSelector(p, pdb, pod) {
		return kube.PDBSelectorMatches(pdb, pod.GetLabels())
	}
	if pdb.Spec.Selector == nil && p.Shows(pdb, snapshot.Spec) {
		return false
	}
	workload := strings.Trim(strings.NewReplacer("pdb", "", "budget", "").Replace(pdb.Name), "-")
	return workload != "" && strings.HasPrefix(lineage[0].Ref.Name, workload+"-")
}

// refusingPDB returns the PodDisruptionBudget that refused the pod's eviction, or nil. The name is empty if the refusal gave none.
func refusingPDB(p *rule.Pass, lineage snapshot.Lineage, name string) *policyv1.PodDisruptionBudget {
	var candidates []*policyv1.PodDisruptionBudget
	for _, pdb := range rule.List(p, &p.PDBs, lineage[0].Ref.Namespace) {
		switch {
		case pdb.Name == name:
			return pdb
		case name != "":
		case probablySelects(p, pdb, lineage):
			return pdb
		case pdb.Spec.Selector == nil && !kube.PDBAllowsDisruption(pdb):
			candidates = append(candidates, pdb)
		}
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	return nil
}

// waitForReplacement gives a drain time while the PodDisruptionBudget makes it wait for the previous pod's replacement.
func waitForReplacement(p *rule.Pass, v *rule.Verdict, pdb *policyv1.PodDisruptionBudget, lineage snapshot.Lineage) {
	if kube.PDBNeedsEveryPod(pdb) {
		return
	}
	for _, pod := range p.PodsUnder(lineage.Workload().Ref) {
		unavailable := !kube.PodReady(pod) || pod.DeletionTimestamp != nil
		since := kube.Newest(pod.CreationTimestamp.Time, kube.DeletedAt(pod))
		if unavailable && p.Within(p.Thresholds.Wait, since) {
			v.Since = kube.Oldest(v.Since, since)
			v.AllowTime(since.Add(p.Thresholds.Wait).Sub(v.Since), "a drain waits for pod %s, as PodDisruptionBudget %q requires", pod.Name, pdb.Name)
		}
	}
}

const narrowSelectorsAdvice = "narrow their selectors until only one selects the pods of %s"

// ExplainPDBs says why the PodDisruptionBudgets that select a pod block its eviction. The summary begins with lead.
func ExplainPDBs(p *rule.Pass, v *rule.Verdict, lead string, pdbs []*policyv1.PodDisruptionBudget, lineage snapshot.Lineage) {
	if len(pdbs) == 1 {
		explainPDB(p, v, lead, pdbs[0], lineage)
		return
	}
	v.SetSharedCulprit(snapshot.RefOf(pdbs[0]))
	v.SetSummary("%s: PodDisruptionBudgets %s select it, and the eviction API refuses any pod that has more than one",
		lead, phrase.List(kube.Names(pdbs), 4))
	for _, pdb := range pdbs {
		v.Cite(pdb, "selects %s", placement.SelectorText(pdb.Spec.Selector))
	}
	v.AddFix(finding.Safe, narrowSelectorsAdvice, lineage.Workload().Ref)
}

// explainUnseenOverlap is for a refusal that reports several PodDisruptionBudgets whose selectors are not in the evidence.
func explainUnseenOverlap(p *rule.Pass, v *rule.Verdict, lead string, lineage snapshot.Lineage) {
	namespace := lineage[0].Ref.Namespace
	v.SetSummary("%s: more than one PodDisruptionBudget selects it, and the eviction API refuses such a pod even if each allows a disruption", lead)
	if pdbs := p.PDBs.In(namespace); len(pdbs) > 1 {
		v.AddDetail("its namespace has %s", phrase.List(kube.Names(pdbs), 6))
	}
	v.AddFix(finding.Safe, narrowSelectorsAdvice, lineage.Workload().Ref)
	v.ToConfirm(p.Kubectl.Command(namespace, "describe", "poddisruptionbudgets"))
}

// explainUnseenPDB is for a PodDisruptionBudget of which at most the name is known.
func explainUnseenPDB(p *rule.Pass, v *rule.Verdict, lead, name string, lineage snapshot.Lineage) {
	v.SetSummary("%s: %s allows no disruption", lead, strings.TrimSpace("its PodDisruptionBudget "+name))
	v.ToConfirm(p.Kubectl.Command(lineage[0].Ref.Namespace, "describe", "poddisruptionbudgets"))
	workload := lineage.Workload().Ref
	if workload.Kind == "Pod" {
		v.AddFix(finding.Safe, "read that PodDisruptionBudget. An operator may allow no disruption until it has moved the work of pod %s elsewhere",
			workload.Name)
		return
	}
	v.AddFix(finding.Restarts, "run one more replica of %s than its PodDisruptionBudget requires, or fix the replicas that are not ready", workload)
}

func explainPDB(p *rule.Pass, v *rule.Verdict, lead string, pdb *policyv1.PodDisruptionBudget, lineage snapshot.Lineage) {
	hasSetting := pdb.Spec.MinAvailable != nil || pdb.Spec.MaxUnavailable != nil
	if !hasSetting && !p.Shows(pdb, snapshot.Spec) {
		explainUnseenPDB(p, v, lead, pdb.Name, lineage)
		return
	}
	v.SetSharedCulprit(snapshot.RefOf(pdb))
	v.SetSummary("%s: PodDisruptionBudget %q allows no disruption", lead, pdb.Name)
	v.Cite(pdb, "%s, %s allowed", settingOf(pdb), phrase.Count(pdb.Status.DisruptionsAllowed, "disruption"))

	w, known := workloadWithStatus(p, lineage)
	switch {
	case !known:
		v.AddDetail("it has %s", settingOf(pdb))
	case w.Ready < w.Desired:
		explainUnreadyReplicas(p, v, pdb, w, lineage[0].Object)
	case kube.PDBNeedsEveryPod(pdb):
		explainTooFewReplicas(p, v, pdb, w)
	default:
		v.AddDetail("it has %s, and only %d of the %s that it selects are ready",
			settingOf(pdb), pdb.Status.CurrentHealthy, phrase.Count(pdb.Status.ExpectedPods, "pod"))
	}
	if len(v.Fixes) == 0 {
		v.AddFix(finding.Safe, "see which pods PodDisruptionBudget %q counts as healthy, and ask its owners how this pod should be moved", pdb.Name).
			WithCommands(p.Kubectl.On("describe", v.Culprit))
	}
	offerLooserPDB(p, v, pdb)
}

// settingOf gives "minAvailable 2" or "maxUnavailable 10%".
func settingOf(pdb *policyv1.PodDisruptionBudget) string {
	if pdb.Spec.MinAvailable != nil {
		return "minAvailable " + pdb.Spec.MinAvailable.String()
	}
	return "maxUnavailable " + pdb.Spec.MaxUnavailable.String()
}

func explainUnreadyReplicas(p *rule.Pass, v *rule.Verdict, pdb *policyv1.PodDisruptionBudget, w kube.Workload, subject kube.Object) {
	v.AddDetail("it has %s, and only %d of the %s of %s are ready", settingOf(pdb), w.Ready, phrase.Count(w.Desired, "replica"), w.Ref)
	v.Behind = []finding.Ref{w.Ref}
	v.AddFix(finding.Safe, "fix the replicas of %s that are not ready", w.Ref)
	if pod, ok := subject.(*corev1.Pod); ok && !kube.PodReady(pod) {
		v.AddWeakeningFix("let the PodDisruptionBudget allow the eviction of pods that are not ready").
			WithCommands(p.Kubectl.On("patch", v.Culprit, "--type=merge", "-p", `{"spec":{"unhealthyPodEvictionPolicy":"AlwaysAllow"}}`))
	}
}

func explainTooFewReplicas(p *rule.Pass, v *rule.Verdict, pdb *policyv1.PodDisruptionBudget, w kube.Workload) {
	v.AddDetail("it has %s and %s has %s, so it can never allow an eviction", settingOf(pdb), w.Ref, phrase.Count(w.Desired, "replica"))
	minAvailable := pdb.Spec.MinAvailable
	if minAvailable == nil || minAvailable.String() == "100%" || w.Ref.Kind == "DaemonSet" {
		return
	}
	enough := max(w.Desired, pdb.Status.DesiredHealthy, minAvailable.IntVal) + 1
	v.AddFix(finding.Restarts, "if the app supports several replicas, run %s of %s", phrase.Count(enough, "replica"), w.Ref).
		WithCommands(p.Kubectl.On("scale", w.Ref, fmt.Sprintf("--replicas=%d", enough)))
}

func offerLooserPDB(p *rule.Pass, v *rule.Verdict, pdb *policyv1.PodDisruptionBudget) {
	if limit := pdb.Spec.MaxUnavailable; limit != nil && strings.TrimSuffix(limit.String(), "%") != "0" {
		v.AddWeakeningFix("raise maxUnavailable of PodDisruptionBudget %q, if the app can run with fewer pods", pdb.Name)
		return
	}
	v.AddWeakeningFix("let PodDisruptionBudget %q allow one disruption, with maxUnavailable: 1", pdb.Name).
		WithCommands(p.Kubectl.On("patch", v.Culprit, "--type=merge", "-p", `{"spec":{"minAvailable":null,"maxUnavailable":1}}`))
}
