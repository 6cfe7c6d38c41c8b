package startup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func (q *inquiry) serviceAccountMissing(v *rule.Verdict, name string) {
	v.SetSharedCulprit(finding.Ref{Kind: "ServiceAccount", Namespace: q.pod.Namespace, Name: name})
	v.SetSummary("ServiceAccount %q no longer exists, so the kubelet gets no token to mount", name)
	v.AddDetail("it was deleted after pod %s had been admitted", q.pod.Name)
	v.AddFix(finding.Safe, "create it again from its manifest, with any annotations that give it a cloud identity; the kubelet then tries again by itself").
		WithAction(finding.CreateObject).WithCommands(q.Kubectl.Create("serviceaccount", q.pod.Namespace, name))
}

// inferServiceAccount finds from state alone that the pod's token cannot be issued.
func (q *inquiry) inferServiceAccount() *rule.Verdict {
	name := q.pod.Spec.ServiceAccountName
	if name == "" || !slices.ContainsFunc(q.pod.Spec.Volumes, projectsToken) {
		return nil
	}
	if rule.GetOptional(q.Pass, &q.ServiceAccounts, q.pod.Namespace, name); q.ServiceAccounts.Presence(q.pod.Namespace, name) != snapshot.Missing {
		return nil
	}
	v := q.start(cause.ServiceAccountMissing)
	v.Cite(q.pod, "has not started, and mounts a token of ServiceAccount %s", name)
	q.serviceAccountMissing(v, name)
	return v
}

func projectsToken(volume corev1.Volume) bool {
	return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil })
}
