package startup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func (c *checker) explainMissingServiceAccount(v *rule.Verdict, name string) {
	v.SetSharedCulprit(finding.Ref{Kind: "ServiceAccount", Namespace: c.pod.Namespace, Name: name})
	v.SetSummary("ServiceAccount %q no longer exists, so the kubelet gets no token to mount", name)
	v.AddDetail("it was deleted after pod %s was created", c.pod.Name)
	v.AddFix(finding.Safe, "recreate it from its manifest, with any annotations for a cloud identity; the kubelet then retries by itself").
		WithAction(finding.CreateObject).
		WithCommands(c.Kubectl.Create("serviceaccount", c.pod.Namespace, name))
}

// inferServiceAccount finds from state alone that the pod's token cannot be issued.
func (c *checker) inferServiceAccount() *rule.Verdict {
	name := c.pod.Spec.ServiceAccountName
	if name == "" || !slices.ContainsFunc(c.pod.Spec.Volumes, projectsToken) {
		return nil
	}
	rule.GetOptional(c.Pass, &c.ServiceAccounts, c.pod.Namespace, name)
	if c.ServiceAccounts.Presence(c.pod.Namespace, name) != snapshot.Missing {
		return nil
	}
	v := c.newVerdict(cause.ServiceAccountMissing)
	v.Cite(c.pod, "has not started, and mounts a token of ServiceAccount %s", name)
	c.explainMissingServiceAccount(v, name)
	return v
}

func projectsToken(volume corev1.Volume) bool {
	isToken := func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }
	return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, isToken)
}
