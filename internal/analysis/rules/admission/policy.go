package admission

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	psaapi "k8s.io/pod-security-admission/api"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// maxReason is how many characters of a policy's own explanation are shown.
const maxReason = 900

func (c *checker) explainPodSecurity(v *rule.Verdict) {
	if c.refusal.Sign != message.SecurityStandard {
		c.explainOtherSecurityPolicy(v)
		return
	}
	level := c.refusal.Name
	violations := c.refusal.Detail
	v.Culprit = finding.Ref{Kind: "Namespace", Name: c.namespace()}
	if namespace := c.citeEnforceLabel(v); namespace != nil && admit.Enforced(namespace).String() != level {
		// The label has changed since the refusal.
		enforced := admit.Enforced(namespace)
		if c.passesNow() {
			c.markResolved("namespace %s now enforces %s", namespace.Name, enforced.Level)
			return
		}
		if current := admit.Violations(enforced, c.pod); current != "" {
			level = enforced.String()
			violations = current
		}
	}
	v.SetSummary("namespace %s enforces Pod Security level %q, which its pods do not meet", c.namespace(), level)
	v.AddDetail("the violations: %s", phrase.Clip(violations, maxReason))
	v.AddFix(finding.Restarts, "change those fields in %s", c.owner).WithAction(finding.SetSecurityContext)
	v.AddWeakeningFix("if it really needs them, run it in a namespace with a lower level, or lower the label %s of %s, "+
		"which weakens security for every pod there", psaapi.EnforceLevelLabel, c.namespace()).WithAction(finding.LowerPodSecurity)
}

// citeEnforceLabel returns the namespace if it sets its own level. Without the label it has the cluster's default, which cannot be read.
func (c *checker) citeEnforceLabel(v *rule.Verdict) *corev1.Namespace {
	namespace := rule.Get(c.Pass, &c.Namespaces, "", c.namespace())
	if namespace == nil || namespace.Labels[psaapi.EnforceLevelLabel] == "" {
		return nil
	}
	v.Cite(namespace, "%s=%s", psaapi.EnforceLevelLabel, namespace.Labels[psaapi.EnforceLevelLabel])
	return namespace
}

// explainOtherSecurityPolicy covers OpenShift's SecurityContextConstraints and the former PodSecurityPolicy.
func (c *checker) explainOtherSecurityPolicy(v *rule.Verdict) {
	v.SetSummary("its pods are refused because %s", c.refusal.Means)
	if c.refusal.Detail != "" {
		v.AddDetail("the violations: %s", phrase.Clip(c.refusal.Detail, maxCited))
	}
	v.AddFix(finding.Restarts, "in %s, %s", c.owner, c.refusal.Remedy)
}

// explainDenied covers a webhook or a ValidatingAdmissionPolicy that answers no.
func (c *checker) explainDenied(v *rule.Verdict) {
	denied := c.refusal.Object
	if denied == "pods" && !message.AboutPodCreation(c.failure.text) {
		denied = "request"
	}
	if c.refusal.Sign == message.PolicyDenied {
		c.blamePolicy(v)
		v.SetSummary("ValidatingAdmissionPolicy %q denies the %s", c.refusal.Name, denied)
	} else {
		if hook := c.blameWebhook(v); hook.configuration != nil {
			v.Cite(hook.configuration, "has webhook %s", c.refusal.Name)
		}
		v.SetSummary("admission webhook %q denies the %s", c.refusal.Name, denied)
	}
	if reason := phrase.OneLine(c.refusal.Detail); reason != "" {
		v.AddDetail("it says: %s", phrase.Clip(reason, maxReason))
	}
	v.AddFix(finding.Restarts, "change %s to meet that requirement", c.owner)
	if c.mayBeOutOfDate() {
		v.LimitConfidence(finding.Likely)
		v.AddDetail("this denial may be out of date, because the controller waits up to %s between attempts", longestBackOff)
		v.AddFix(finding.Safe, "if the rule has changed since, make the controller retry now").WithCommands(c.retryCommand())
	}
	v.AddFix(finding.Safe, "ask the owners of %s for an exception for namespace %s", c.refusal.Name, c.namespace())
}

// blamePolicy also marks the refusal as resolved if the policy's binding no longer denies.
func (c *checker) blamePolicy(v *rule.Verdict) {
	v.SetSharedCulprit(finding.Ref{Kind: "ValidatingAdmissionPolicy", Name: c.refusal.Name})
	if !c.bindingMayDeny(c.refusal.Key) {
		c.markResolved("policy %q no longer denies", c.refusal.Name)
	}
}

func (c *checker) bindingMayDeny(name string) bool {
	binding := rule.GetOptional(c.Pass, &c.PolicyBindings, "", name)
	if binding == nil {
		return name == "" || c.PolicyBindings.Presence("", name) != snapshot.Missing
	}
	return !c.Shows(binding, snapshot.Spec) || slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny)
}

// mayBeOutOfDate reports whether the controller has not tried for a while. A denial cannot be simulated, so only a retry would tell.
func (c *checker) mayBeOutOfDate() bool {
	if c.failure.predicted || !c.hasActiveController() {
		return false
	}
	event := c.failure.event
	if event == nil {
		return true
	}
	return !event.Last.IsZero() && !c.Within(promptRetry, event.Last)
}

// explainForbidden covers a controller that RBAC does not allow to create the object.
func (c *checker) explainForbidden(v *rule.Verdict) {
	user := c.refusal.Name
	if user == "" {
		v.SetSummary("its controller is not allowed to create its %s: %s", c.refusal.Object, c.quotedDetail())
		v.AddFix(finding.Safe, "let the controller of %s update that object's finalizers subresource", c.owner)
		return
	}
	verb := c.refusal.Key
	resource := c.refusal.Resource
	namespace := cmp.Or(c.refusal.Namespace, c.namespace())
	subject, subjectFlag := rbacSubject(user)
	v.SetSharedCulprit(subject)
	v.SetSummary("%s is not allowed to %s %s in namespace %s", subject, verb, resource, namespace)
	if missing := message.AbsentRoles(c.failure.text); len(missing) > 0 {
		roles := phrase.List(missing, 4)
		v.AddDetail("it is bound to %s, which %s not exist", roles, phrase.Plural(len(missing), "does", "do"))
		v.AddFix(finding.Safe, "restore %s", phrase.Plural(len(missing), roles, "whichever of "+roles+" gave that permission"))
	}
	v.AddFix(finding.Safe, "check that it is meant to %s %s here, and whether its Role or RoleBinding was changed", verb, resource).
		WithCommands(c.Kubectl.Command(namespace, "get", "rolebindings", "-o", "wide"))
	role := verb + "-" + strings.ReplaceAll(resource, "/", "-")
	createRole := c.Kubectl.Command(namespace, "create", "role", role, "--verb="+verb, "--resource="+resource)
	bindRole := c.Kubectl.Command(namespace, "create", "rolebinding", role, "--role="+role, subjectFlag)
	v.AddWeakeningFix("grant it that permission; it may need others too").WithCommands(c.thenRetry(createRole, bindRole)...)
	v.ToConfirm(c.Kubectl.Command(namespace, "auth", "can-i", "--list", "--as="+user))
}

// rbacSubject returns who a user name stands for, and the flag that names it to `kubectl create rolebinding`.
func rbacSubject(user string) (subject finding.Ref, flag string) {
	qualified, isServiceAccount := strings.CutPrefix(user, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(qualified, ":")
	if !isServiceAccount || name == "" {
		return finding.Ref{Kind: "User", Name: user}, "--user=" + user
	}
	return finding.Ref{Kind: "ServiceAccount", Namespace: namespace, Name: name}, "--serviceaccount=" + qualified
}
