package predict

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
)

// diagnoseAdmission explains the pods that a dry run has rejected, and the objects that the simulation of admission rejects.
func (c *prediction) diagnoseAdmission(p *rule.Pass) (all []correlate.Diagnosis) {
	quotas := map[string][]*corev1.ResourceQuota{}
	for _, ref := range c.refs {
		object := c.after.Find(ref)
		if refusal := c.dryRuns.RefusedPods[ref]; refusal != "" {
			all = append(all, explainRefusal(p, ref, object, refusal))
			continue
		}
		// A bare pod is admitted in the simulation of the rollouts.
		if ref.Namespace == "" || ref.Kind == "Pod" || c.dryRunOf(c.byRef[ref]).Refusal != "" {
			continue
		}
		if _, loaded := quotas[ref.Namespace]; !loaded {
			quotas[ref.Namespace] = admit.Quotas(c.before, c.after, ref.Namespace)
		}
		var err error
		if c.isNew(ref) {
			quotas[ref.Namespace], err = admit.Object(c.after, quotas[ref.Namespace], object)
		}
		if err == nil {
			err = c.checkPVCLimits(ref, object)
		}
		if err != nil {
			all = append(all, explainRefusal(p, ref, object, err.Error()))
		}
	}
	return all
}

func (c *prediction) isNew(ref finding.Ref) bool {
	return c.offline || c.before.Presence(kindOf(ref), ref.Namespace, ref.Name).Absent()
}

// checkPVCLimits holds the PVCs that the simulation does not create against the LimitRanges. It creates only those known to be absent.
func (c *prediction) checkPVCLimits(ref finding.Ref, object kube.Object) error {
	if c.before.Find(ref) != nil || len(c.after.LimitRanges.In(ref.Namespace)) == 0 {
		return nil
	}
	var pvcs []*corev1.PersistentVolumeClaim
	if pvc, ok := object.(*corev1.PersistentVolumeClaim); ok {
		pvcs = append(pvcs, pvc)
	}
	if set, ok := object.(*appsv1.StatefulSet); ok && slices.Contains(c.workloads, ref) {
		pvcs = slices.DeleteFunc(firstPVCs(set), func(pvc *corev1.PersistentVolumeClaim) bool {
			return c.after.PVCs.Presence(pvc.Namespace, pvc.Name) != snapshot.Unknown
		})
	}
	for _, pvc := range pvcs {
		if _, err := admit.PVC(c.after, nil, pvc); err != nil {
			return err
		}
	}
	return nil
}

// firstPVCs returns the PVCs that a StatefulSet creates for its first pod.
func firstPVCs(set *appsv1.StatefulSet) []*corev1.PersistentVolumeClaim {
	return kube.OwnPVCs(set, "0")
}

// diagnoseDryRunRefusals explains the manifests that the API server's admission has rejected.
func (c *prediction) diagnoseDryRunRefusals(p *rule.Pass) (all []correlate.Diagnosis) {
	for _, m := range c.manifests {
		refusal := c.dryRunOf(m).Refusal
		if refusal == "" {
			continue
		}
		var object kube.Object = &metav1.PartialObjectMetadata{
			TypeMeta:   m.TypeMeta,
			ObjectMeta: metav1.ObjectMeta{Namespace: m.Ref.Namespace, Name: m.Ref.Name},
		}
		if c.isEffective(m) {
			object = c.after.Find(m.Ref)
		}
		d := explainRefusal(p, m.Ref, object, refusal)
		citeManifest(d, m)
		all = append(all, d)
	}
	return all
}

// refusedByDryRun reports whether the API server has rejected the workload or its pod.
func (c *prediction) refusedByDryRun(workload finding.Ref) bool {
	return c.dryRuns.RefusedPods[workload] != "" || c.dryRunOf(c.byRef[workload]).Refusal != ""
}

func explainRefusal(p *rule.Pass, ref finding.Ref, object kube.Object, refusal string) correlate.Diagnosis {
	w := kube.Workload{Object: object, Ref: ref, Template: cmp.Or(kube.TemplateOf(object), &corev1.PodTemplateSpec{})}
	v := admission.ExplainPredicted(p, w, refusal)
	v.Severity = finding.High
	return correlate.Diagnosis{Verdict: v, Lineage: snapshot.Lineage{{Ref: ref, Object: object}}}
}
