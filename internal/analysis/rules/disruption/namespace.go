package disruption

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnoseNamespace explains a namespace that stays Terminating, from the conditions that its controller sets.
func diagnoseNamespace(p *rule.Pass, namespace *corev1.Namespace) *rule.Verdict {
	v := newDeletionVerdict(p, cause.FinalizerStuck, namespace)
	var remaining message.NamespaceDeletion
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			v.Cite(namespace, "%s: %s", c.Type, phrase.Quote(c.Message))
			remaining.Add(message.NamespaceCondition(c.Message))
		}
	}
	for _, pod := range rule.ListOptional(p, &p.Pods, namespace.Name) {
		if pod.DeletionTimestamp != nil {
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
			v.AllowTime(graceToOutlast(p, v, pod), "its pods are stopping")
		}
	}

	switch {
	case len(remaining.DeadAPIs) > 0:
		explainUnavailableAPIs(p, v, remaining.DeadAPIs)
	case len(remaining.Finalizers) > 0:
		explainHeldContent(p, v, namespace, remaining.Finalizers)
	case len(namespace.Finalizers) > 0:
		return diagnoseFinalizers(p, namespace)
	default:
		v.PartOf = v.Behind
		v.Confidence = finding.Likely
		v.SetSummary(`its finalizer "kubernetes" waits until the namespace is empty`)
		v.AddFix(finding.Safe, "find out why the remaining objects are not deleted. If none remain, check that kube-controller-manager is running")
	}
	if len(remaining.Resources) > 0 {
		v.AddDetail("it still contains %s", phrase.List(remaining.Resources, 5))
		v.ToConfirm(p.Kubectl.Command(namespace.Name, "get", remaining.Resources[0]))
	}
	return v
}

func explainUnavailableAPIs(p *rule.Pass, v *rule.Verdict, apis []string) {
	v.SetSummary("it cannot be emptied, because the API %s does not respond", phrase.List(apis, 3))
	v.AddDetail(`its finalizer "kubernetes" is removed only after every API has confirmed that no objects are left`)
	v.SetSharedCulprit(finding.Ref{Kind: "APIService", Name: message.APIService(apis[0])})
	v.AddFix(finding.Safe, "restore the service behind that API").WithCommands(p.Kubectl.On("describe", v.Culprit))
	v.AddFix(finding.Destructive, "if that service was uninstalled, delete its APIService").WithCommands(p.Kubectl.On("delete", v.Culprit))
}

func explainHeldContent(p *rule.Pass, v *rule.Verdict, namespace *corev1.Namespace, finalizers []string) {
	v.SetSummary("objects in it are held by finalizer %s", phrase.List(finalizers, 3))
	for _, object := range p.Deleted(namespace.Name) {
		v.PartOf = append(v.PartOf, snapshot.RefOf(object))
	}
	finalizer := likeliestBlocker(finalizers)
	explainController(p, v, namespace, finalizer)
	if isRemovable(finalizer) {
		v.AddWeakeningFix("if that controller is gone for good, remove finalizer %s from each of those objects, but not from the namespace. "+
			skipsCleanup, finalizer)
	}
}
