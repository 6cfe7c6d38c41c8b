package storage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	volumeutil "k8s.io/kubernetes/pkg/apis/storage/util"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// className is that of the PVC's StorageClass. If the PVC does not show it, an event may.
func (u unboundPVC) className() string {
	name := volumehelpers.GetPersistentVolumeClaimClass(u.pvc)
	if name == "" && u.classReportedMissing() {
		return u.last.Name
	}
	return name
}

func (u unboundPVC) classReportedMissing() bool { return u.last.Cause == cause.StorageClassMissing }

func (u unboundPVC) hasNoClass() bool {
	if u.className() != "" {
		return false
	}
	return u.classReportedMissing() || (u.Shows(u.pvc, snapshot.StorageClassName) && !u.provisionerWasAsked())
}

func (u unboundPVC) classIsMissing() bool {
	name := u.className()
	if name == "" || u.StorageOf(u.pvc).Class != nil {
		return false
	}
	return u.StorageClasses.Presence("", name).Absent() || u.classReportedMissing()
}

// hasNoProvisioner is true of a class for static PVs. If the class is not known, the PVC's last event may show that.
func (u unboundPVC) hasNoProvisioner() bool {
	if storage := u.StorageOf(u.pvc); storage.Class != nil {
		return storage.Static()
	}
	return u.last.Cause == cause.NoMatchingVolume
}

func anyOfClass(pvs []*corev1.PersistentVolume, class string) bool {
	return slices.ContainsFunc(pvs, func(pv *corev1.PersistentVolume) bool { return volumehelpers.GetPersistentVolumeClass(pv) == class })
}

func (u unboundPVC) explainNoClass() {
	v, name := u.v, u.pvc.Name
	optsOut := u.pvc.Spec.StorageClassName != nil && u.Shows(u.pvc, snapshot.Spec)
	if anyOfClass(rule.List(u.Pass, &u.PVs, ""), "") || optsOut {
		u.explainNoPV()
		v.AddDetail("the PVC has no StorageClass, so it can only bind to a PersistentVolume that has none")
		return
	}
	v.Cause = cause.StorageClassMissing
	u.listClasses()
	if class := u.DefaultStorageClass(); class != nil {
		v.SetSummary("PVC %q has no StorageClass: it was created before %q became the default, or sets an empty storageClassName", name, class.Name)
		v.AddFix(finding.Restarts, "recreate PVC %q with storageClassName: %s. It holds no data yet", name, class.Name).
			WithAction(finding.SetStorageClass)
		v.AddFix(finding.Safe, "create a PersistentVolume with no StorageClass for PVC %q by hand", name)
		return
	}
	if u.showsDefaultClass() {
		u.explainNoDefaultClass()
		return
	}
	v.LimitConfidence(finding.Likely)
	v.SetSummary("PVC %q has no StorageClass, so nothing provisions a volume for it", name)
	v.AddDetail("the input does not show whether there is a default StorageClass. " +
		"A PVC gets no storage class if there is no default, or if it sets an empty storageClassName")
	v.ToConfirm(u.Kubectl.Command("", "get", "storageclasses"))
	v.AddFix(finding.Safe, "check whether a StorageClass is marked as the default. If not, mark or install one. "+
		"Since Kubernetes 1.28, waiting PVCs then get it")
	v.AddFix(finding.Restarts, "recreate PVC %q with the storageClassName of a class that exists. It holds no data yet", name)
}

// showsDefaultClass is true if the evidence would show a default StorageClass, were there one.
func (u unboundPVC) showsDefaultClass() bool {
	partial := func(class *storagev1.StorageClass) bool { return !u.Shows(class, snapshot.Status) }
	return u.StorageClasses.Known("") && !slices.ContainsFunc(u.StorageClasses.All(), partial)
}

func (u unboundPVC) explainNoDefaultClass() {
	const allowed = "Since Kubernetes 1.28, that is allowed on a PVC that has none"
	v, name := u.v, u.pvc.Name
	v.SetSummary("PVC %q has no StorageClass, and the cluster has no default storage class", name)
	// Giving the PVC a class comes first, since that changes less than a new default for the whole cluster.
	classes := u.StorageClasses.Names("")
	if len(classes) == 1 {
		patch := kubectl.JSON(kubectl.Nest(classes[0], "spec", "storageClassName"))
		v.AddFix(finding.Safe, "set storageClassName: %s on PVC %q. %s", classes[0], name, allowed).
			WithCommands(u.Kubectl.On("patch", snapshot.RefOf(u.pvc), "--type=merge", "-p", patch))
	} else if len(classes) > 1 {
		v.AddFix(finding.Safe, "set storageClassName on PVC %q to the class that suits its data. %s", name, allowed)
	}
	if len(classes) > 0 {
		v.AddFix(finding.Safe, "ask the cluster's owners to make a StorageClass the default, with the annotation %s=true. "+
			"Every waiting PVC without a class then gets it", volumeutil.IsDefaultStorageClassAnnotation)
	}
	v.AddFix(finding.Safe, "install a storage provisioner with a default StorageClass, or create a PersistentVolume for PVC %q by hand", name)
}

func (u unboundPVC) listClasses() {
	classes := u.StorageClasses.Names("")
	switch {
	case len(classes) > 0:
		u.v.AddDetail("the cluster has %s %s", phrase.Plural(len(classes), "StorageClass", "StorageClasses"), phrase.List(classes, 6))
	case u.StorageClasses.Known(""):
		u.v.AddDetail("the cluster has no StorageClasses at all")
	default:
		u.v.ToConfirm(u.Kubectl.Command("", "get", "storageclasses"))
	}
}

func (u unboundPVC) explainMissingClass() {
	v, name := u.v, u.className()
	if !u.classReportedMissing() && u.StorageClasses.Presence("", name) != snapshot.Missing {
		// The list of classes may have been filtered.
		v.LimitConfidence(finding.Likely)
	}
	// Static PVs may share a class name for which there is no StorageClass object.
	if anyOfClass(rule.ListOptional(u.Pass, &u.PVs, ""), name) {
		u.explainNoPV()
		return
	}
	v.Cause = cause.StorageClassMissing
	v.SetSharedCulprit(finding.Ref{Kind: "StorageClass", Name: name})
	v.SetSummary("StorageClass %q does not exist", name)
	v.AddDetail("PVC %q asks for it", u.pvc.Name)

	classes := u.StorageClasses.Names("")
	similar, misspelt := nearmiss.Find(name, classes)
	replacement := "a StorageClass that exists"
	if misspelt {
		v.AddDetail("did you mean %q?", similar)
		replacement = "StorageClass " + phrase.Name(similar)
	} else if len(classes) == 1 {
		replacement = "StorageClass " + phrase.Name(classes[0])
	}
	u.listClasses()
	v.AddFix(finding.Restarts, "recreate PVC %q with %s. A PVC's class cannot be changed, and this one holds no data yet", u.pvc.Name, replacement).
		WithAction(finding.SetStorageClass)
	u.warnOfVolumeClaimTemplate()
	if !misspelt {
		v.AddFix(finding.Safe, "create StorageClass %q", name)
	}
}

func (u unboundPVC) warnOfVolumeClaimTemplate() {
	for _, pod := range u.PodsUsing(u.pvc.Namespace, u.pvc.Name) {
		if owner := u.WorkloadRef(pod); owner.Kind == "StatefulSet" && kube.MadeFor(u.pvc.Name, pod) {
			u.v.AddDetail("%s creates its PVCs from volumeClaimTemplates, which cannot be changed. "+
				"To use another class, delete it with --cascade=orphan and create it again before you delete the PVC", owner)
		}
	}
}
