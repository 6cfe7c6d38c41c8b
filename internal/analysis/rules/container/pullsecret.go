package container

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// explainPullDenied tells apart no pull secret, a missing one and a wrong one. A registry answers all three alike.
func (c checker) explainPullDenied(v *rule.Verdict, fact message.Fact, registry string) {
	var secrets []string
	for _, secret := range c.pod.Spec.ImagePullSecrets {
		secrets = append(secrets, secret.Name)
	}
	missing := c.missingPullSecrets(v, secrets)
	v.SetSharedCulprit(finding.Ref{Kind: "Registry", Name: registry})
	v.Variant = c.pod.Namespace + "/" + strings.Join(secrets, ",")
	mayNotExist := fact.Sign == message.HiddenOrAbsent
	if mayNotExist && len(missing) == 0 {
		v.Confidence = finding.Likely
		v.Variant += "/" + c.container.Image
	}
	switch {
	case len(missing) > 0:
		c.explainMissingPullSecret(v, missing, registry)
	case len(secrets) > 0:
		c.explainWrongPullSecret(v, secrets, registry)
	case c.Shows(c.pod, snapshot.Spec):
		v.AddDetail("it has no pull secret, so only the node's own credentials were tried")
		v.AddFix(finding.Restarts, "create a pull secret for %s and list it under imagePullSecrets in %s, or grant the nodes access",
			registry, c.workload)
	default:
		v.ToConfirm(c.Kubectl.On("get", snapshot.RefOf(c.pod), "-o", "jsonpath={.spec.imagePullSecrets}"))
		v.AddFix(finding.Restarts, "give %s a pull secret with working credentials for %s, in its own namespace", c.workload, registry)
	}
	if mayNotExist {
		v.AddFix(finding.Restarts, "check the repository name for a typo")
	}
}

func (c checker) missingPullSecretEvent() (snapshot.Event, bool) {
	return c.Events(c.pod).Latest("FailedToRetrieveImagePullSecret")
}

// missingPullSecrets returns those that do not exist. If only an event says so, it cites that.
func (c checker) missingPullSecrets(v *rule.Verdict, secrets []string) (missing []string) {
	for _, name := range secrets {
		rule.GetOptional(c.Pass, &c.Secrets, c.pod.Namespace, name)
		if c.Secrets.Presence(c.pod.Namespace, name).Absent() {
			missing = append(missing, name)
		}
	}
	e, found := c.missingPullSecretEvent()
	if len(missing) > 0 || !found {
		return missing
	}
	existsNow := func(name string) bool { return c.Secrets.Get(c.pod.Namespace, name) != nil }
	missing = slices.DeleteFunc(message.MissingPullSecrets(e.Message), existsNow)
	if len(missing) > 0 {
		v.CiteEvent(e)
	}
	return missing
}

func (c checker) explainMissingPullSecret(v *rule.Verdict, missing []string, registry string) {
	namespace := c.pod.Namespace
	name := missing[0]
	v.Culprit = finding.Ref{Kind: kube.SecretKind, Namespace: namespace, Name: name}
	v.AddDetail("pull secret %s does not exist in namespace %s", phrase.List(missing, 3), namespace)
	config.NoteOtherNamespace(v, c.Secrets.All(), name)
	existing := kube.Names(rule.ListOptional(c.Pass, &c.Secrets, namespace))
	if similar, found := nearmiss.Find(name, existing); found {
		v.AddFix(finding.Restarts, "refer to Secret %q in %s", similar, c.workload)
	}
	v.AddFix(finding.Safe, "create Secret %q in namespace %s, of type %s, with credentials for %s",
		name, namespace, corev1.SecretTypeDockerConfigJson, registry)
}

func (c checker) explainWrongPullSecret(v *rule.Verdict, secrets []string, registry string) {
	name := secrets[0]
	v.Culprit = finding.Ref{Kind: kube.SecretKind, Namespace: c.pod.Namespace, Name: name}
	v.AddDetail("it has pull secret %s, so those credentials are wrong, have expired, or are not for %s", phrase.List(secrets, 3), registry)
	if secret := c.Secrets.Get(c.pod.Namespace, name); secret != nil && secret.Type == corev1.SecretTypeOpaque {
		v.AddDetail("Secret %q is of type Opaque, which the kubelet ignores for pulls", name)
	}
	v.AddFix(finding.Safe, "put working credentials for %s in Secret %q", registry, name)
}
