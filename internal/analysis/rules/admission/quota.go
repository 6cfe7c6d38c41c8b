package admission

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (c *checker) explainQuota(v *rule.Verdict) {
	name := c.refusal.Name
	rule.List(c.Pass, &c.Quotas, c.namespace())
	v.SetSharedCulprit(c.quotaRef())
	v.Variant = string(c.refusal.Sign)
	if name != "" && c.Quotas.Presence(c.namespace(), name) == snapshot.Missing {
		c.markResolved("quota %q is gone", name)
		return
	}
	switch c.refusal.Sign {
	case message.QuotaUsedUp:
		c.explainQuotaUsedUp(v)
	case message.QuotaRequires:
		c.explainQuotaNeedsResources(v)
	case message.QuotaScopeMissing:
		c.explainQuotaScope(v)
	default:
		v.SetSummary("quota %q admits nothing: %s", name, c.refusal.Means)
		v.AddFix(c.refusal.Risk(), "%s", c.refusal.Remedy)
	}
}

func (c *checker) quotaRef() finding.Ref {
	return finding.Ref{Kind: "ResourceQuota", Namespace: c.namespace(), Name: c.refusal.Name}
}

// overage is an entry of a quota that one more object would exceed.
type overage struct {
	name                  corev1.ResourceName
	requested, used, hard resource.Quantity
}

// neededFor returns the hard limit that would admit that many more objects.
func (o overage) neededFor(objects int64) resource.Quantity {
	total := o.requested.DeepCopy()
	total.Mul(objects)
	total.Add(o.used)
	return total
}

// amount writes a figure in the unit of the request, unless that would round it.
func (o overage) amount(figure resource.Quantity) string {
	measured := kube.QuotaResource(o.name)
	text := kube.UnitOf(measured, kube.Units(measured, o.requested)).Number(kube.Units(measured, figure))
	if parsed, err := resource.ParseQuantity(text); err == nil && parsed.Equal(figure) {
		return text
	}
	return figure.String()
}

// describe words the comparison in the unit of the request.
func (o overage) describe(object string) string {
	measured := kube.QuotaResource(o.name)
	requested := kube.Units(measured, o.requested)
	used := kube.Units(measured, o.used)
	hard := kube.Units(measured, o.hard)
	unit := kube.UnitOf(measured, requested)
	return fmt.Sprintf("%s: %s of %s are used and a new %s needs %s, which is %s over the quota",
		o.name, unit.Number(used), unit.Short(hard), object, unit.Short(requested), unit.Short(used+requested-hard))
}

// overages goes by the quota's current status if that is known, and else by the figures in the refusal.
func (c *checker) overages(quota *corev1.ResourceQuota) (overages []overage) {
	status := corev1.ResourceQuotaStatus{Used: c.refusal.Used, Hard: c.refusal.Limited}
	if !c.failure.predicted && c.showsUsage(quota) {
		status = quota.Status
	}
	for _, name := range kube.ResourceNames(c.refusal.Requested) {
		hard, limited := status.Hard[name]
		o := overage{name: name, requested: c.refusal.Requested[name], used: status.Used[name], hard: hard}
		if limited && hard.Cmp(o.neededFor(1)) < 0 {
			overages = append(overages, o)
		}
	}
	return overages
}

// showsUsage is false of a quota whose source may have left out a resource that the refusal names.
func (c *checker) showsUsage(quota *corev1.ResourceQuota) bool {
	if quota == nil || len(quota.Status.Hard) == 0 {
		return false
	}
	for name := range c.refusal.Requested {
		if _, shown := quota.Status.Hard[name]; !shown {
			return c.Shows(quota, snapshot.Spec)
		}
	}
	return true
}

func (c *checker) explainQuotaUsedUp(v *rule.Verdict) {
	name := c.refusal.Name
	object := strings.TrimSuffix(c.refusal.Object, "s")
	quota := c.Quotas.Get(c.namespace(), name)
	overages := c.overages(quota)
	if len(overages) == 0 {
		if quota != nil && len(c.refusal.Requested) > 0 {
			c.markResolved("quota %q has enough left now", name)
			return
		}
		describe := c.Kubectl.On("describe", v.Culprit)
		v.SetSummary("another %s would exceed quota %q", object, name)
		v.ToConfirm(describe)
		v.AddFix(finding.Safe, "see what uses quota %q; free what is not needed, or ask its owner to raise it", name).WithCommands(describe)
		return
	}
	var entries []string
	for _, o := range overages {
		entries = append(entries, string(o.name))
		v.MeasureQuota(c.quotaRef(), o.name, o.requested, o.used, o.hard)
		v.AddDetail("%s", o.describe(object))
		if quota != nil {
			v.Cite(quota, "%s: %s used of %s", o.name, o.amount(o.used), o.amount(o.hard))
		}
	}
	v.SetSummary("another %s would exceed quota %q in %s", object, name, phrase.List(entries, 4))
	c.addQuotaFixes(v, overages)
}

func (c *checker) addQuotaFixes(v *rule.Verdict, overages []overage) {
	missingPods := max(1, int64(c.workload.Desired-c.workload.Existing))
	raised := corev1.ResourceList{}
	var changes []string
	for _, o := range overages {
		needed := o.neededFor(missingPods)
		raised[o.name] = needed
		changes = append(changes, fmt.Sprintf("%s to %s", o.name, o.amount(needed)))
	}
	raise := phrase.List(changes, 4)
	patch := c.Kubectl.On("patch", v.Culprit, "--type=merge", "-p", kubectl.JSON(kubectl.Nest(raised, "spec", "hard")))
	v.AddFix(finding.Safe, "see what uses quota %q; free what is not needed, or ask its owner to raise %s", c.refusal.Name, raise).
		WithCommands(c.Kubectl.On("describe", v.Culprit))
	v.AddWeakeningFix("raise quota %q: %s", c.refusal.Name, raise).
		WithAction(finding.RaiseQuota).
		WithCommands(c.thenRetry(patch)...)
	if c.isSurging() {
		v.AddDetail("the rollout starts a new pod before it stops an old one, so it needs more quota than its replicas use")
		v.AddFix(finding.Restarts, "let %s stop an old pod first: maxSurge 0, maxUnavailable 1", c.owner).WithAction(finding.SetStrategy)
	}
	v.AddFix(finding.Restarts, "request less in %s, if the app can run with less", c.owner).WithAction(finding.SetResources)
}

// isSurging reports whether the refused pod is a Deployment's replacement for pods that still run.
func (c *checker) isSurging() bool {
	deployment, ok := c.Find(c.owner).(*appsv1.Deployment)
	if !ok || deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	return deployment.Status.Replicas > deployment.Status.UpdatedReplicas
}

func (c *checker) explainQuotaNeedsResources(v *rule.Verdict) {
	limitRanges := rule.ListOptional(c.Pass, &c.LimitRanges, c.namespace())
	canSimulate := c.Quotas.Get(c.namespace(), c.refusal.Name) != nil
	if len(limitRanges) > 0 && canSimulate && c.passesNow() {
		c.markResolved("LimitRange %q now sets the defaults that the quota requires", limitRanges[0].Name)
		return
	}
	v.SetSummary("quota %q admits only pods that set %s", c.refusal.Name, c.quotedDetail())
	v.AddDetail("when a quota covers a request or a limit, every container must set it, including init containers and injected sidecars")
	v.AddFix(finding.Restarts, "set them under resources in %s", c.owner).WithAction(finding.SetResources)
	v.AddFix(finding.Restarts, "add a LimitRange with defaults to namespace %s; its limits then apply to every new pod there that sets none",
		c.namespace())
}

func (c *checker) explainQuotaScope(v *rule.Verdict) {
	scope := phrase.Or(message.QuotaScope(c.refusal.Detail), "in the scope "+c.quotedDetail())
	v.SetSummary("pods %s need a ResourceQuota that covers them, and namespace %s has none", scope, c.namespace())
	if class := c.pod.Spec.PriorityClassName; class != "" {
		v.AddDetail("its pods have PriorityClass %s", class)
	}
	v.AddWeakeningFix("if such pods are meant to run in %s, create a ResourceQuota there whose scopeSelector matches them", c.namespace())
	v.AddFix(finding.Restarts, "give %s a priorityClassName that needs no quota", c.owner)
}
