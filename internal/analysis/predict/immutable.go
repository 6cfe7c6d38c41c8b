package predict

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// ImmutableField returns the problem of a manifest that changes a field that cannot be changed.
func ImmutableField(m *Manifest, field string) Problem {
	problem := Problem{
		Line:   m.LineOf(field),
		Text:   fmt.Sprintf("%s differs from that of the %s in the cluster, and cannot be changed", field, m.Kind),
		Remedy: "keep " + field + " as it is",
	}
	switch {
	case m.Kind == "PersistentVolumeClaim" || m.Kind == "PersistentVolume":
		problem.Otherwise = finding.Fix{Risk: finding.Restarts, Summary: "Create one with another name, and copy the data to it"}
	case m.Kind == "StatefulSet" && field != "spec.selector":
		problem.Otherwise = finding.Fix{
			Risk:    finding.Restarts,
			Summary: "First delete the StatefulSet with --cascade=orphan, which leaves its pods running",
		}
	case m.Typed != nil:
		// Deleting a custom resource or its definition may delete any amount of data, so that is not offered.
		problem.Otherwise = finding.Fix{
			Risk:    finding.Destructive,
			Summary: "Delete the " + m.Kind + " first. Whatever depends on it is interrupted until it is applied again",
		}
	}
	return problem
}

// updated returns the cluster's object that the manifest updates in place, if its whole spec is known. Otherwise it returns nil.
func (plan *Plan) updated(m *Manifest) kube.Object {
	if !plan.isEffective(m) || m.Hook() != "" {
		return nil
	}
	if existing := plan.existing(m); existing != nil && plan.before.Shows(existing, snapshot.Spec) {
		return existing
	}
	return nil
}

// ImmutableProblems finds the manifest's changes to fields that cannot be changed.
func (plan *Plan) ImmutableProblems(m *Manifest) (problems []Problem) {
	existing := plan.updated(m)
	if existing == nil {
		return nil
	}
	require := func(field string, unchanged bool) {
		if !unchanged {
			problems = append(problems, ImmutableField(m, field))
		}
	}
	equal := equality.Semantic.DeepEqual
	switch o := m.Object.(type) {
	case *corev1.Service:
		old := existing.(*corev1.Service).Spec
		bothSet := o.Spec.ClusterIP != "" && old.ClusterIP != ""
		require("spec.clusterIP", !bothSet || o.Spec.ClusterIP == old.ClusterIP)
	case *appsv1.Deployment:
		require("spec.selector", equal(o.Spec.Selector, existing.(*appsv1.Deployment).Spec.Selector))
	case *appsv1.DaemonSet:
		require("spec.selector", equal(o.Spec.Selector, existing.(*appsv1.DaemonSet).Spec.Selector))
	case *appsv1.StatefulSet:
		old := existing.(*appsv1.StatefulSet).Spec
		sameTemplate := func(a, b corev1.PersistentVolumeClaim) bool { return a.Name == b.Name && equal(a.Spec, b.Spec) }
		require("spec.selector", equal(o.Spec.Selector, old.Selector))
		require("spec.serviceName", o.Spec.ServiceName == old.ServiceName)
		require("spec.podManagementPolicy", o.Spec.PodManagementPolicy == old.PodManagementPolicy)
		require("spec.volumeClaimTemplates", slices.EqualFunc(o.Spec.VolumeClaimTemplates, old.VolumeClaimTemplates, sameTemplate))
	case *batchv1.Job:
		old := existing.(*batchv1.Job).Spec
		sameSpec := kube.SameTemplate(&corev1.PodTemplateSpec{Spec: o.Spec.Template.Spec}, &corev1.PodTemplateSpec{Spec: old.Template.Spec})
		require("spec.template", sameSpec || ptr.Deref(old.Suspend, false))
	case *corev1.PersistentVolumeClaim:
		old := existing.(*corev1.PersistentVolumeClaim).Spec
		bothSet := o.Spec.StorageClassName != nil && old.StorageClassName != nil
		require("spec.accessModes", equal(o.Spec.AccessModes, old.AccessModes))
		require("spec.storageClassName", !bothSet || *o.Spec.StorageClassName == *old.StorageClassName)
	}
	return problems
}

// resizeProblems finds a new size of a PVC that validation or the PersistentVolumeClaimResize plugin would reject.
func (plan *Plan) resizeProblems(m *Manifest) []Problem {
	old, ok := plan.updated(m).(*corev1.PersistentVolumeClaim)
	if !ok || !plan.before.Shows(old, snapshot.Status) {
		return nil
	}
	size := m.Object.(*corev1.PersistentVolumeClaim).Spec.Resources.Requests.Storage()
	change := size.Cmp(*old.Spec.Resources.Requests.Storage())
	className := volumehelpers.GetPersistentVolumeClaimClass(old)
	class := plan.after.StorageClasses.Get("", className)

	problem := ImmutableField(m, "spec.resources.requests.storage")
	switch {
	case change == 0:
		return nil
	case old.Status.Phase != corev1.ClaimBound:
		problem.Because = "only a bound PVC can be resized"
	case change < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0:
		problem.Because = "a volume cannot shrink"
	case change > 0 && className == "":
		problem.Because = "a PVC without a StorageClass cannot be expanded"
	case change > 0 && class != nil && !ptr.Deref(class.AllowVolumeExpansion, false):
		problem.Because = fmt.Sprintf("StorageClass %q does not have allowVolumeExpansion: true", className)
	default:
		return nil
	}
	return []Problem{problem}
}
