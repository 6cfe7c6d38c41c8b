package disruption

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const (
	pvcProtection = "kubernetes.io/pvc-protection"
	pvProtection  = "kubernetes.io/pv-protection"
)

// diagnoseProtected explains a deleted object that a finalizer keeps because something depends on it. It returns nil for any other.
func diagnoseProtected(p *rule.Pass, object kube.Object) *rule.Verdict {
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		return diagnosePVCInUse(p, o)
	case *corev1.PersistentVolume:
		return diagnoseBoundPV(p, o)
	}
	if slices.Contains(object.GetFinalizers(), message.CRDCleanup) {
		return diagnoseCRD(p, object)
	}
	return nil
}

func diagnosePVCInUse(p *rule.Pass, pvc *corev1.PersistentVolumeClaim) *rule.Verdict {
	rule.List(p, &p.Pods, pvc.Namespace)
	users := filter(graph.Mounts.To(p.Snapshot, snapshot.RefOf(pvc)), kube.PodScheduled)
	if len(users) == 0 || !slices.Contains(pvc.Finalizers, pvcProtection) {
		return nil
	}
	v := newDeletionVerdict(p, cause.FinalizerStuck, pvc)
	v.SetSummary("finalizer %s blocks its deletion while %s %s %s it", pvcProtection,
		phrase.Plural(len(users), "pod", "pods"), phrase.List(kube.Names(users), 3), phrase.Plural(len(users), "uses", "use"))
	v.AddDetail("the finalizer is working as intended, but a deletion cannot be undone. The PVC is removed as soon as no pod uses it, " +
		"which also happens when its pod is replaced. A finished pod counts as a user until it is deleted")

	var deleteCommands, barePods []string
	for _, pod := range users {
		if pod.DeletionTimestamp != nil {
			v.PartOf = append(v.PartOf, snapshot.RefOf(pod))
			v.AllowTime(graceToOutlast(p, v, pod), "%s, which uses it, is stopping", pod.Name)
			continue
		}
		deleteCommands = append(deleteCommands, p.Kubectl.On("delete", snapshot.RefOf(pod)))
		if metav1.GetControllerOfNoCopy(pod) == nil && !kube.PodFinished(pod) {
			barePods = append(barePods, pod.Name)
		}
	}
	if slices.ContainsFunc(users, func(pod *corev1.Pod) bool { return keepsRunning(p, pod) }) {
		// Waiting cannot finish the deletion, and the data is at risk from now on.
		v.Grace = 0
	}
	if len(barePods) > 0 {
		v.AddDetail("no controller is known to recreate %s", phrase.List(barePods, 3))
	}

	outcome := "its data stays on the PersistentVolume"
	if v.KeepData(pvc.Namespace, pvc.Name) {
		outcome = "without Retain, its data is lost"
	}
	if pvc.Status.Phase != corev1.ClaimPending {
		v.AddFix(finding.Safe, "if the deletion was a mistake, save the PVC's manifest. After the PVC is gone, create it again with volumeName set, "+
			"and remove the uid from the claimRef of the retained PersistentVolume").
			WithCommands(p.Kubectl.On("get", snapshot.RefOf(pvc), "-o", "yaml"))
	}
	v.AddFix(finding.Destructive, "to finish the deletion, delete the pods that use it. The PVC is then removed, and %s", outcome).
		WithCommands(deleteCommands...)
	return v
}

// keepsRunning reports whether the pod is known to be active, with neither it nor an owner being deleted.
func keepsRunning(p *rule.Pass, pod *corev1.Pod) bool {
	if kube.PodFinished(pod) || !p.Shows(pod, snapshot.Status) {
		return false
	}
	return !slices.ContainsFunc(p.Snapshot.Lineage(pod), func(o snapshot.Owner) bool {
		return o.Object != nil && o.Object.GetDeletionTimestamp() != nil
	})
}

func diagnoseBoundPV(p *rule.Pass, pv *corev1.PersistentVolume) *rule.Verdict {
	// kubectl shows Terminating in place of the phase, so any phase but these counts as Bound.
	unboundPhases := []corev1.PersistentVolumePhase{corev1.VolumeAvailable, corev1.VolumeReleased, corev1.VolumeFailed}
	bound := pv.Spec.ClaimRef != nil && !slices.Contains(unboundPhases, pv.Status.Phase)
	if !bound || !slices.Contains(pv.Finalizers, pvProtection) {
		return nil
	}
	pvcRef := kube.PVCRef(pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name)
	v := newDeletionVerdict(p, cause.FinalizerStuck, pv)
	v.SetSummary("finalizer %s blocks its deletion while it is bound to %s", pvProtection, pvcRef)
	v.AddDetail("the finalizer is working as intended, and the volume can still be used")
	if pvc := rule.GetOptional(p, &p.PVCs, pvcRef.Namespace, pvcRef.Name); pvc != nil {
		if pvc.DeletionTimestamp != nil {
			v.PartOf = []finding.Ref{pvcRef}
		} else {
			// Waiting cannot finish the deletion.
			v.Grace = 0
		}
	}
	v.RetainVolume(pv.Name)
	v.AddFix(finding.Safe, "see which pods use %s. While it is needed, leave the PVC and the PersistentVolume as they are", pvcRef).
		WithCommands(p.Kubectl.On("describe", pvcRef))
	v.AddFix(finding.Destructive, "to finish the deletion, delete %s. Without Retain, its data is lost", pvcRef).
		WithCommands(p.Kubectl.On("delete", pvcRef))
	return v
}

// diagnoseCRD explains a CustomResourceDefinition, which is removed only after its last instance.
func diagnoseCRD(p *rule.Pass, crd kube.Object) *rule.Verdict {
	v := newDeletionVerdict(p, cause.FinalizerStuck, crd)
	if !v.Due() {
		return v
	}
	citeFinalizers(v, crd)
	v.AddDetail("do not remove the finalizer of the CustomResourceDefinition: its instances would stay in etcd, and return when it is installed again")
	instances := instancesWithFinalizers(p, crd.GetName())
	if len(instances) == 0 {
		const columns = "custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers"
		v.Confidence = finding.Likely
		v.SetSummary("finalizer %s blocks its deletion until all its instances are gone", message.CRDCleanup)
		v.AddFix(finding.Safe, "list the remaining instances and their finalizers").
			WithCommands(p.Kubectl.Command("", "get", "-A", "-o", columns, "--", crd.GetName()))
		return v
	}

	var names []string
	for _, instance := range instances {
		ref := snapshot.RefOf(instance)
		names = append(names, ref.String())
		v.PartOf = append(v.PartOf, ref)
	}
	first := instances[0]
	finalizer := first.GetFinalizers()[0]
	v.SetWaitsFor("its %s %s, and finalizer %s holds %s", phrase.Plural(len(names), "instance", "instances"), phrase.List(names, 3),
		finalizer, phrase.Plural(len(names), "that instance", "the first of them"))
	citeFinalizers(v, first)
	explainController(p, v, first, finalizer)
	offerFinalizerRemoval(p, v, first)
	return v
}

// instancesWithFinalizers takes the name of a CustomResourceDefinition, which is PLURAL.GROUP.
func instancesWithFinalizers(p *rule.Pass, crdName string) []kube.Object {
	p.Want(snapshot.Need{Kind: snapshot.Custom, Type: crdName}.IfAvailable())
	type memoKey struct{}
	byGroup := rule.Memo(p, memoKey{}, func() map[string][]kube.Object {
		byGroup := map[string][]kube.Object{}
		for _, object := range p.CustomObjects() {
			if len(object.GetFinalizers()) > 0 {
				group := object.GetObjectKind().GroupVersionKind().Group
				byGroup[group] = append(byGroup[group], object)
			}
		}
		return byGroup
	})
	_, group, _ := strings.Cut(crdName, ".")
	return filter(byGroup[group], func(object kube.Object) bool { return scope.Target{Type: crdName}.Is(snapshot.RefOf(object)) })
}
