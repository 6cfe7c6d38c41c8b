package disruption

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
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

// protected explains a deleted object that a finalizer keeps for the sake of something that depends on it. It is nil for any other.
func protected(p *rule.Pass, object kube.Object) *rule.Verdict {
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		return mountedClaim(p, o)
	case *corev1.PersistentVolume:
		return boundVolume(p, o)
	}
	if slices.Contains(object.GetFinalizers(), message.CRDCleanup) {
		return definitionWithInstances(p, object)
	}
	return nil
}

func mountedClaim(p *rule.Pass, claim *corev1.PersistentVolumeClaim) *rule.Verdict {
	rule.List(p, &p.Pods, claim.Namespace)
	users := slices.DeleteFunc(slices.Clone(p.PodsUsing(claim.Namespace, claim.Name)), func(pod *corev1.Pod) bool { return !kube.PodScheduled(pod) })
	if len(users) == 0 || !slices.Contains(claim.Finalizers, pvcProtection) {
		return nil
	}
	v := deleted(p, cause.FinalizerStuck, claim)
	v.SetSummary("finalizer %s holds it for as long as %s %s %s it", pvcProtection,
		phrase.Plural(len(users), "pod", "pods"), phrase.List(kube.Names(users), 3), phrase.Plural(len(users), "uses", "use"))
	v.AddDetail("that is what the finalizer is for. A deletion cannot be undone: the PVC goes as soon as no pod uses it, even by a restart. A finished pod counts too, until it is deleted")
	var commands, bare []string
	for _, pod := range users {
		if pod.DeletionTimestamp != nil {
			v.PartOf = append(v.PartOf, snapshot.RefOf(pod))
			v.AllowTime(pod.DeletionTimestamp.Add(p.Thresholds.Deleted).Sub(v.Since), "%s, which uses it, is stopping", pod.Name)
			continue
		}
		commands = append(commands, p.Kubectl.On("delete", snapshot.RefOf(pod)))
		if metav1.GetControllerOfNoCopy(pod) == nil && !kube.PodFinished(pod) {
			bare = append(bare, pod.Name)
		}
	}
	if len(bare) > 0 {
		v.AddDetail("no controller is known to recreate %s", phrase.List(bare, 3))
	}
	loss := "its data stays on the PersistentVolume"
	if v.KeepData(claim.Namespace, claim.Name) {
		loss = "without Retain, its data is lost"
	}
	if claim.Status.Phase != corev1.ClaimPending {
		v.AddFix(finding.Safe, "if the deletion was a mistake, save the PVC's manifest. Once it has gone, create it again with volumeName set, and remove the uid from the claimRef of the retained PersistentVolume").
			WithCommands(p.Kubectl.On("get", snapshot.RefOf(claim), "-o", "yaml"))
	}
	v.AddFix(finding.Destructive, "to finish the deletion, delete the pods that use it. The PVC then goes, and %s", loss).WithCommands(commands...)
	return v
}

func boundVolume(p *rule.Pass, volume *corev1.PersistentVolume) *rule.Verdict {
	bound := volume.Spec.ClaimRef
	// kubectl shows Terminating in place of the phase, and the finalizer stays only while that is Bound.
	unbound := slices.Contains([]corev1.PersistentVolumePhase{corev1.VolumeAvailable, corev1.VolumeReleased, corev1.VolumeFailed}, volume.Status.Phase)
	if bound == nil || unbound || !slices.Contains(volume.Finalizers, pvProtection) {
		return nil
	}
	claim := kube.PVCRef(bound.Namespace, bound.Name)
	v := deleted(p, cause.FinalizerStuck, volume)
	v.SetSummary("finalizer %s holds it for as long as it is bound to %s", pvProtection, claim)
	v.AddDetail("that is what the finalizer is for, and the volume keeps working meanwhile")
	if found := rule.GetOptional(p, &p.PVCs, claim.Namespace, claim.Name); found != nil && found.DeletionTimestamp != nil {
		v.PartOf = []finding.Ref{claim}
	}
	v.RetainVolume(volume.Name)
	v.AddFix(finding.Safe, "see which pods use %s; while it is needed, leave both as they are", claim).WithCommands(p.Kubectl.On("describe", claim))
	v.AddFix(finding.Destructive, "to finish the deletion, delete %s. Without Retain, its data is lost", claim).WithCommands(p.Kubectl.On("delete", claim))
	return v
}

// definitionWithInstances explains a CustomResourceDefinition, which goes only after its last instance.
func definitionWithInstances(p *rule.Pass, crd kube.Object) *rule.Verdict {
	v := deleted(p, cause.FinalizerStuck, crd)
	if !v.Due() {
		return v
	}
	v.Cite(crd, "finalizers: %s", strings.Join(crd.GetFinalizers(), ", "))
	v.AddDetail("removing the finalizer of the CustomResourceDefinition would leave its instances in etcd, from where they return when it is installed again")
	held := heldInstances(p, crd.GetName())
	if len(held) == 0 {
		v.Confidence = finding.Likely
		v.SetSummary("finalizer %s holds it until all its instances are gone", message.CRDCleanup)
		v.AddFix(finding.Safe, "list the instances that are left, and the finalizers that hold them").
			WithCommands(p.Kubectl.Command("", "get", "-A", "-o", "custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers", "--", crd.GetName()))
		return v
	}
	var names []string
	for _, instance := range held {
		names, v.PartOf = append(names, snapshot.RefOf(instance).String()), append(v.PartOf, snapshot.RefOf(instance))
	}
	first, finalizer := held[0], held[0].GetFinalizers()[0]
	v.SetSummary("it waits for its %s %s, and finalizer %s holds %s", phrase.Plural(len(held), "instance", "instances"), phrase.List(names, 3), finalizer, phrase.Plural(len(held), "that", "the first"))
	v.Cite(first, "finalizers: %s", strings.Join(first.GetFinalizers(), ", "))
	controller(p, v, first, finalizer)
	offerRemoval(p, v, first)
	return v
}

// heldInstances returns the instances of a CustomResourceDefinition, named PLURAL.GROUP, that have finalizers.
func heldInstances(p *rule.Pass, crd string) (held []kube.Object) {
	p.Want(snapshot.Need{Kind: snapshot.Custom, Type: crd}.IfAvailable())
	_, group, _ := strings.Cut(crd, ".")
	type byGroup struct{}
	index := rule.Memo(p, byGroup{}, func() map[string][]kube.Object {
		index := map[string][]kube.Object{}
		for _, object := range p.CustomObjects() {
			if group := object.GetObjectKind().GroupVersionKind().Group; len(object.GetFinalizers()) > 0 {
				index[group] = append(index[group], object)
			}
		}
		return index
	})
	for _, object := range index[group] {
		if (scope.Target{Type: crd}).Is(snapshot.RefOf(object)) {
			held = append(held, object)
		}
	}
	return held
}
