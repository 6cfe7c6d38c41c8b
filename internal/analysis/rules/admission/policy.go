package admission

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	psaapi "k8s.io/pod-security-admission/api"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (q *inquiry) security(v *rule.Verdict) {
	if q.Sign != message.SecurityStandard {
		v.SetSummary("its pods are refused because %s", q.Means)
		if q.Detail != "" {
			v.AddDetail("what they object to: %s", phrase.Clip(q.Detail, 700))
		}
		v.AddFix(finding.Restarts, "in %s, %s", q.author, q.Remedy)
		return
	}
	level, violations := q.Name, q.Detail
	v.Culprit = finding.Ref{Kind: "Namespace", Name: q.namespace()}
	// With no label the level is the cluster's default, which cannot be read.
	if ns := rule.Get(q.Pass, &q.Namespaces, "", q.namespace()); ns != nil && ns.Labels[psaapi.EnforceLevelLabel] != "" {
		enforced := admit.Enforced(ns)
		v.Cite(ns, "%s=%s", psaapi.EnforceLevelLabel, ns.Labels[psaapi.EnforceLevelLabel])
		switch now := admit.Violations(enforced, q.pod); {
		case enforced.String() == level:
		case q.passes(cause.PodSecurityViolation, message.SecurityStandard):
			q.mended = fmt.Sprintf("namespace %s now enforces %s", ns.Name, enforced.Level)
			return
		case now != "":
			level, violations = enforced.String(), now
		}
	}
	v.SetSummary("namespace %s enforces Pod Security level %q, which its pods do not meet", q.namespace(), level)
	v.AddDetail("what the level forbids: %s", phrase.Clip(violations, 900))
	v.AddFix(finding.Restarts, "change those fields in %s", q.author).WithAction(finding.SetSecurityContext)
	v.AddWeakeningFix("if it really needs them, run it in a namespace with a lower level, or lower the label %s of %s, which weakens every pod there", psaapi.EnforceLevelLabel, q.namespace()).WithAction(finding.LowerPodSecurity)
}

func (q *inquiry) forbidden(v *rule.Verdict) {
	if q.Name == "" {
		v.SetSummary("its controller may not create its %s: %s", q.Object, phrase.Quote(q.Detail))
		v.AddFix(finding.Safe, "let the controller of %s update that object's finalizers subresource", q.author)
		return
	}
	namespace := q.namespace()
	if q.Namespace != "" {
		namespace = q.Namespace
	}
	v.SetSharedCulprit(finding.Ref{Kind: "User", Name: q.Name})
	who := "--user=" + q.Name
	if account, found := strings.CutPrefix(q.Name, "system:serviceaccount:"); found {
		who = "--serviceaccount=" + account
		accountNamespace, name, _ := strings.Cut(account, ":")
		v.SetSharedCulprit(finding.Ref{Kind: "ServiceAccount", Namespace: accountNamespace, Name: name})
	}
	v.SetSummary("%s may not %s %s in namespace %s", v.Culprit, q.Key, q.Resource, namespace)
	if absent := message.AbsentRoles(q.word.text); len(absent) > 0 {
		v.AddDetail("it is bound to %s, which %s not exist", phrase.List(absent, 4), phrase.Plural(len(absent), "does", "do"))
		v.AddFix(finding.Safe, "restore %s%s", phrase.Plural(len(absent), "", "the one that gave that right, of "), phrase.List(absent, 4))
	}
	role := q.Key + "-" + strings.ReplaceAll(q.Resource, "/", "-")
	v.AddFix(finding.Safe, "check that it is meant to %s %s here, and whether its Role or RoleBinding was changed", q.Key, q.Resource).WithCommands(q.Kubectl.Command(namespace, "get", "rolebindings", "-o", "wide"))
	v.AddWeakeningFix("grant it that right; it may need more than this first one").WithCommands(q.thenNudge(
		q.Kubectl.Command(namespace, "create", "role", role, "--verb="+q.Key, "--resource="+q.Resource),
		q.Kubectl.Command(namespace, "create", "rolebinding", role, "--role="+role, who))...)
	v.ToConfirm(q.Kubectl.Command(namespace, "auth", "can-i", "--list", "--as="+q.Name))
}

func (q *inquiry) serviceAccount(v *rule.Verdict) {
	accounts := kube.Names(rule.ListOptional(q.Pass, &q.ServiceAccounts, q.namespace()))
	if rule.Get(q.Pass, &q.ServiceAccounts, q.namespace(), q.Name) != nil {
		q.mended = fmt.Sprintf("ServiceAccount %q exists now", q.Name)
		return
	}
	v.SetSharedCulprit(finding.Ref{Kind: "ServiceAccount", Namespace: q.namespace(), Name: q.Name})
	v.SetSummary("ServiceAccount %q does not exist in namespace %s", q.Name, q.namespace())
	if meant, found := nearmiss.Find(q.Name, accounts); found {
		v.AddDetail("there is one called %q", meant)
		v.AddFix(finding.Restarts, "set serviceAccountName: %s in %s", meant, q.author).WithAction(finding.CorrectName)
	}
	if q.Name == "default" {
		v.AddDetail("kube-controller-manager makes that account in every new namespace within seconds")
		v.AllowTime(q.Thresholds.Unscheduled, "its namespace is new and has no default ServiceAccount yet")
	}
	v.AddFix(finding.Safe, "create it, with whatever roles the program needs").WithAction(finding.CreateObject).WithCommands(q.thenNudge(q.Kubectl.Create("serviceaccount", q.namespace(), q.Name))...)
}

func (q *inquiry) class(v *rule.Verdict) {
	var names []string
	meant, field := "", "priorityClassName"
	if q.Kind == "PriorityClass" {
		names = kube.Names(rule.List(q.Pass, &q.PriorityClasses, ""))
	} else {
		field = "runtimeClassName"
		for _, class := range rule.List(q.Pass, &q.RuntimeClasses, "") {
			if names = append(names, class.Name); class.Handler == q.Name {
				meant = class.Name
				v.AddDetail("%s is the handler of RuntimeClass %q; a pod names the class, not the handler", q.Name, meant)
			}
		}
	}
	v.SetSharedCulprit(finding.Ref{Kind: q.Kind, Name: q.Name})
	if q.Find(v.Culprit) != nil {
		q.mended = fmt.Sprintf("%s %q exists now", q.Kind, q.Name)
		return
	}
	v.SetSummary("%s %q does not exist", q.Kind, q.Name)
	if len(names) > 0 {
		v.AddDetail("the cluster has %s", phrase.List(names, 8))
	}
	if meant == "" {
		meant, _ = nearmiss.Find(q.Name, names)
	}
	if meant != "" {
		v.AddFix(finding.Restarts, "set %s: %s in %s", field, meant, q.author).WithAction(finding.CorrectName)
	}
	v.AddFix(finding.Safe, "create %s %q", q.Kind, q.Name).WithAction(finding.CreateObject)
	if q.Kind == "RuntimeClass" {
		v.AddWeakeningFix("remove %s from %s, which loses whatever isolation that runtime gives", field, q.author).WithAction(finding.RemoveClass)
		return
	}
	v.AddFix(finding.Restarts, "remove %s from %s", field, q.author).WithAction(finding.RemoveClass)
}

func (q *inquiry) terminating(v *rule.Verdict) {
	v.SetSharedCulprit(finding.Ref{Kind: "Namespace", Name: q.Name})
	ns := rule.Get(q.Pass, &q.Namespaces, "", q.Name)
	if ns != nil && ns.Status.Phase == corev1.NamespaceActive {
		q.mended = fmt.Sprintf("namespace %s is active again", q.Name)
		return
	}
	v.SetSummary("namespace %s is being deleted, so nothing new can be created in it", q.Name)
	if ns != nil && ns.DeletionTimestamp != nil {
		v.Cite(ns, "deleted%s", q.Ago(ns.DeletionTimestamp.Time))
	}
	v.Behind = []finding.Ref{v.Culprit}
	v.AddFix(finding.Safe, "a deletion cannot be undone: wait until %s is gone and create it again, or use another namespace", q.Name)
	v.AddFix(finding.Safe, "if it does not go within minutes, its conditions say what holds it")
	v.ToConfirm(q.Kubectl.On("get", v.Culprit, "-o", "yaml"))
}
