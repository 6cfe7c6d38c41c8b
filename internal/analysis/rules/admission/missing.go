package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (c *checker) explainMissingServiceAccount(v *rule.Verdict) {
	name := c.refusal.Name
	existing := kube.Names(rule.ListOptional(c.Pass, &c.ServiceAccounts, c.namespace()))
	if rule.Get(c.Pass, &c.ServiceAccounts, c.namespace(), name) != nil {
		c.markResolved("ServiceAccount %q exists now", name)
		return
	}
	v.SetSharedCulprit(finding.Ref{Kind: "ServiceAccount", Namespace: c.namespace(), Name: name})
	v.SetSummary("ServiceAccount %q does not exist in namespace %s", name, c.namespace())
	if similar, found := nearmiss.Find(name, existing); found {
		v.AddDetail("did you mean %q?", similar)
		v.AddFix(finding.Restarts, "set serviceAccountName: %s in %s", similar, c.owner).WithAction(finding.CorrectName)
	}
	if name == "default" {
		v.AddDetail("kube-controller-manager creates that ServiceAccount in every new namespace within seconds")
		v.AllowTime(c.Thresholds.Unscheduled, "its namespace is new and has no default ServiceAccount yet")
	}
	v.AddFix(finding.Safe, "create it, with whatever roles the program needs").
		WithAction(finding.CreateObject).
		WithCommands(c.thenRetry(c.Kubectl.Create("serviceaccount", c.namespace(), name))...)
}

// explainMissingClass covers a PriorityClass or a RuntimeClass.
func (c *checker) explainMissingClass(v *rule.Verdict) {
	class := finding.Ref{Kind: c.refusal.Kind, Name: c.refusal.Name}
	v.SetSharedCulprit(class)
	v.SetSummary("%s %q does not exist", class.Kind, class.Name)
	if class.Kind == "PriorityClass" {
		existing := kube.Names(rule.List(c.Pass, &c.PriorityClasses, ""))
		c.addClassFixes(v, "priorityClassName", existing, "")
		v.AddFix(finding.Restarts, "remove priorityClassName from %s", c.owner).WithAction(finding.RemoveClass)
	} else {
		existing := kube.Names(rule.List(c.Pass, &c.RuntimeClasses, ""))
		c.addClassFixes(v, "runtimeClassName", existing, c.classWithHandler(v, class.Name))
		v.AddWeakeningFix("remove runtimeClassName from %s, which loses whatever isolation that runtime gives", c.owner).
			WithAction(finding.RemoveClass)
	}
	if c.Find(class) != nil {
		c.markResolved("%s %q exists now", class.Kind, class.Name)
	}
}

// classWithHandler finds the RuntimeClass that was meant if the pod names its handler by mistake, and says so.
func (c *checker) classWithHandler(v *rule.Verdict, handler string) string {
	for _, class := range c.RuntimeClasses.All() {
		if class.Handler == handler {
			v.AddDetail("%s is the handler of RuntimeClass %q; a pod names the class, not the handler", handler, class.Name)
			return class.Name
		}
	}
	return ""
}

// addClassFixes offers to correct the field, to the intended class if that is known or else to a similar name.
// Only if there is neither does it offer to create the class.
func (c *checker) addClassFixes(v *rule.Verdict, field string, existing []string, intended string) {
	if len(existing) > 0 {
		v.AddDetail("the cluster has %s", phrase.List(existing, 8))
	}
	if intended == "" {
		intended, _ = nearmiss.Find(c.refusal.Name, existing)
	}
	if intended != "" {
		v.AddFix(finding.Restarts, "set %s: %s in %s", field, intended, c.owner).WithAction(finding.CorrectName)
		return
	}
	v.AddFix(finding.Safe, "create %s %q", c.refusal.Kind, c.refusal.Name).WithAction(finding.CreateObject)
}

func (c *checker) explainTerminatingNamespace(v *rule.Verdict) {
	name := c.refusal.Name
	v.SetSharedCulprit(finding.Ref{Kind: "Namespace", Name: name})
	namespace := rule.Get(c.Pass, &c.Namespaces, "", name)
	if namespace != nil && namespace.Status.Phase == corev1.NamespaceActive {
		c.markResolved("namespace %s is active again", name)
		return
	}
	v.SetSummary("namespace %s is being deleted, so nothing new can be created in it", name)
	if namespace != nil && namespace.DeletionTimestamp != nil {
		v.Cite(namespace, "deleted%s", c.Ago(namespace.DeletionTimestamp.Time))
	}
	v.Behind = []finding.Ref{v.Culprit}
	v.AddFix(finding.Safe, "a deletion cannot be undone: wait until %s is gone and create it again, or use another namespace", name)
	v.AddFix(finding.Safe, "if it is still there after a few minutes, its conditions say what blocks the deletion")
	v.ToConfirm(c.Kubectl.On("get", v.Culprit, "-o", "yaml"))
}
