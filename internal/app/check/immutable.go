package check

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
	"github.com/whystuck/whystuck/internal/source/manifest"
)

// unchangeable is the problem of a field that differs from the cluster's, and may not.
func unchangeable(d *manifest.Document, field string) manifest.Problem {
	problem := manifest.Problem{
		Line: d.LineOf(field), Text: fmt.Sprintf("%s differs from that of the %s in the cluster, and cannot be changed", field, d.Kind), Remedy: "keep " + field + " as it is",
	}
	switch {
	case d.Kind == "PersistentVolumeClaim" || d.Kind == "PersistentVolume":
		problem.Otherwise = finding.Fix{Risk: finding.Restarts, Summary: "Create one with another name, and copy the data to it"}
	case d.Kind == "StatefulSet" && field != "spec.selector":
		problem.Otherwise = finding.Fix{Risk: finding.Restarts, Summary: "First delete the StatefulSet with --cascade=orphan, which leaves its pods running"}
	case d.Object != nil:
		// Deleting a custom resource or its definition may take any amount of data along, so that is not offered.
		problem.Otherwise = finding.Fix{Risk: finding.Destructive, Summary: "Delete the " + d.Kind + " first; what depends on it is interrupted until it is applied again"}
	}
	return problem
}

// immutable faults an update of a field that cannot be changed.
func (c *check) immutable(d *manifest.Document) (problems []manifest.Problem) {
	live := c.before.Find(d.Ref)
	if c.documents[d.Ref] != d || d.Hook() != "" || live == nil || snapshot.ResourceOf(live) == nil || !c.before.Shows(live, snapshot.Spec) {
		return nil
	}
	keep := func(field string, same bool) {
		if !same {
			problems = append(problems, unchangeable(d, field))
		}
	}
	equal := equality.Semantic.DeepEqual
	switch o := c.objects[d.Ref].(type) {
	case *corev1.Service:
		old := live.(*corev1.Service).Spec.ClusterIP
		keep("spec.clusterIP", o.Spec.ClusterIP == "" || old == "" || o.Spec.ClusterIP == old)
	case *appsv1.Deployment:
		keep("spec.selector", equal(o.Spec.Selector, live.(*appsv1.Deployment).Spec.Selector))
	case *appsv1.DaemonSet:
		keep("spec.selector", equal(o.Spec.Selector, live.(*appsv1.DaemonSet).Spec.Selector))
	case *appsv1.StatefulSet:
		old := live.(*appsv1.StatefulSet).Spec
		keep("spec.selector", equal(o.Spec.Selector, old.Selector))
		keep("spec.serviceName", o.Spec.ServiceName == old.ServiceName)
		keep("spec.podManagementPolicy", o.Spec.PodManagementPolicy == old.PodManagementPolicy)
		keep("spec.volumeClaimTemplates", slices.EqualFunc(o.Spec.VolumeClaimTemplates, old.VolumeClaimTemplates, func(a, b corev1.PersistentVolumeClaim) bool {
			return a.Name == b.Name && equal(a.Spec, b.Spec)
		}))
	case *batchv1.Job:
		old := live.(*batchv1.Job)
		suspended := ptr.Deref(old.Spec.Suspend, false)
		keep("spec.template", suspended || kube.SameTemplate(&corev1.PodTemplateSpec{Spec: o.Spec.Template.Spec}, &corev1.PodTemplateSpec{Spec: old.Spec.Template.Spec}))
	case *corev1.PersistentVolumeClaim:
		old := live.(*corev1.PersistentVolumeClaim)
		keep("spec.accessModes", equal(o.Spec.AccessModes, old.Spec.AccessModes))
		keep("spec.storageClassName", o.Spec.StorageClassName == nil || old.Spec.StorageClassName == nil || *o.Spec.StorageClassName == *old.Spec.StorageClassName)
		if why := c.cannotResize(old, o); why != "" && c.Admission == nil {
			problem := unchangeable(d, "spec.resources.requests.storage")
			problem.Because = why
			problems = append(problems, problem)
		}
	}
	return problems
}

// cannotResize says why validation or the PersistentVolumeClaimResize plugin refuses a PVC's new size. It is empty if they do not.
func (c *check) cannotResize(old, resized *corev1.PersistentVolumeClaim) string {
	size := resized.Spec.Resources.Requests.Storage()
	change := size.Cmp(*old.Spec.Resources.Requests.Storage())
	name := volumehelpers.GetPersistentVolumeClaimClass(old)
	switch class := c.after.StorageClasses.Get("", name); {
	case change == 0 || !c.before.Shows(old, snapshot.Status):
		return ""
	case old.Status.Phase != corev1.ClaimBound:
		return "only a bound PVC can be resized"
	case change < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0:
		return "a volume cannot shrink"
	case change > 0 && name == "":
		return "a PVC without a StorageClass cannot be expanded"
	case change > 0 && class != nil && !ptr.Deref(class.AllowVolumeExpansion, false):
		return fmt.Sprintf("StorageClass %q does not have allowVolumeExpansion: true", name)
	}
	return ""
}

// classOf returns the StorageClass of a PVC in the cluster, or nothing.
func (c *check) classOf(claim finding.Ref) string {
	if old := c.before.PVCs.Get(claim.Namespace, claim.Name); old != nil {
		return volumehelpers.GetPersistentVolumeClaimClass(old)
	}
	return ""
}

// skipUpdates notes the changes that a dump cannot tell, because it does not keep the values.
func (c *check) skipUpdates() {
	for _, ref := range c.order {
		kind, d := snapshot.ResourceOf(c.objects[ref]).Kind, c.documents[ref]
		opaque := slices.Contains([]snapshot.Kind{snapshot.Pods, snapshot.ConfigMaps, snapshot.Secrets, snapshot.StorageClasses}, kind)
		isNew := c.before.Presence(kind, ref.Namespace, ref.Name).Absent() || c.before.Namespaces.Presence("", ref.Namespace).Absent()
		if c.Cluster != nil && opaque && !isNew && !d.Invalid && d.Hook() == "" {
			c.skip("whether existing "+string(kind)+" may be changed", "only a live cluster can be asked")
		}
	}
}
