package predict

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// resourceClaimRefs returns the ResourceClaims and ResourceClaimTemplates that the pod names.
func resourceClaimRefs(pod *corev1.Pod) (refs []finding.Ref) {
	for _, use := range pod.Spec.ResourceClaims {
		switch {
		case use.ResourceClaimName != nil:
			refs = append(refs, finding.Ref{Kind: "ResourceClaim", Namespace: pod.Namespace, Name: *use.ResourceClaimName})
		case use.ResourceClaimTemplateName != nil:
			refs = append(refs, finding.Ref{Kind: "ResourceClaimTemplate", Namespace: pod.Namespace, Name: *use.ResourceClaimTemplateName})
		}
	}
	return refs
}

func resourceClaimNeeds(pod *corev1.Pod) (needs []snapshot.Need) {
	for _, ref := range resourceClaimRefs(pod) {
		needs = append(needs, snapshot.One(kindOf(ref), ref.Namespace, ref.Name))
	}
	return needs
}

// diagnoseResourceClaims finds workloads that name a missing ResourceClaim or template. The simulation leaves devices out.
func (c *prediction) diagnoseResourceClaims(p *rule.Pass) (all []correlate.Diagnosis) {
	for _, m := range c.Workloads() {
		for _, ref := range resourceClaimRefs(c.PodOf(m.Ref)) {
			presence := c.after.Presence(kindOf(ref), ref.Namespace, ref.Name)
			// The input may have it in an API version that the rules do not read.
			if !presence.Absent() || slices.ContainsFunc(c.manifests, func(other *Manifest) bool { return other.Ref == ref }) {
				continue
			}
			d := newDiagnosis(p, m, cause.DeviceUnavailable)
			d.Severity = finding.High
			d.SetSharedCulprit(ref)
			d.SetSummary("%s %q is neither in namespace %s nor in the input", ref.Kind, ref.Name, ref.Namespace)
			d.AddDetail("the scheduler does not try to place a pod until all its ResourceClaims exist")
			d.AddFix(finding.Safe, "create %s %q, or correct its name in %s", ref.Kind, ref.Name, m.Ref)
			if presence == snapshot.Unlisted {
				d.LimitConfidence(finding.Likely)
			}
			if c.mayCreateObjects {
				downgrade(d, mayBeCreated)
			}
			all = append(all, d)
			break
		}
	}
	return all
}
