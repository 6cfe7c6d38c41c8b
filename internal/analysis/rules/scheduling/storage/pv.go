package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// mismatches says why a PV cannot serve the PVC. Each entry continues a sentence that begins with the PV.
func (u unboundPVC) mismatches(pv *corev1.PersistentVolume) (reasons []string) {
	pvc := u.pvc
	if why := whyUnavailable(pv, pvc); why != "" {
		reasons = append(reasons, why)
	}
	if size := pv.Spec.Capacity.Storage(); !size.IsZero() && size.Cmp(*pvc.Spec.Resources.Requests.Storage()) < 0 {
		reasons = append(reasons, "has only "+size.String())
	}
	if len(pv.Spec.AccessModes) > 0 && !volumehelpers.CheckAccessModes(pvc, pv) {
		reasons = append(reasons, fmt.Sprintf("has access modes %v", pv.Spec.AccessModes))
	}
	modesKnown := pvc.Spec.VolumeMode != nil && pv.Spec.VolumeMode != nil
	if modesKnown && volumehelpers.CheckVolumeModeMismatches(&pvc.Spec, &pv.Spec) {
		reasons = append(reasons, fmt.Sprintf("has volumeMode %s", *pv.Spec.VolumeMode))
	}
	classesKnown := u.Shows(pv, snapshot.StorageClassName) && u.Shows(pvc, snapshot.StorageClassName)
	if classesKnown && !u.sameClass(pv) {
		reasons = append(reasons, fmt.Sprintf("has StorageClass %q", volumehelpers.GetPersistentVolumeClass(pv)))
	}
	if pvc.Spec.Selector != nil && u.Shows(pv, snapshot.Labels) {
		selector, err := metav1.LabelSelectorAsSelector(pvc.Spec.Selector)
		if err == nil && !selector.Matches(labels.Set(pv.Labels)) {
			reasons = append(reasons, "lacks the labels "+selector.String())
		}
	}
	return reasons
}

func whyUnavailable(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) string {
	switch {
	case pv.DeletionTimestamp != nil:
		return "is being deleted"
	case kube.PVReleased(pv):
		return fmt.Sprintf("is %s, with the data of %s", pv.Status.Phase, holderOf(pv))
	case heldByAnother(pv, pvc):
		return "belongs to " + holderOf(pv)
	}
	return ""
}

func heldByAnother(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) bool {
	return pv.Spec.ClaimRef != nil && !volumehelpers.IsVolumeBoundToClaim(pv, pvc)
}

// holderOf names the PVC whose data a PV has.
func holderOf(pv *corev1.PersistentVolume) string {
	if pv.Spec.ClaimRef == nil {
		return "an earlier PVC"
	}
	return "PVC " + pv.Spec.ClaimRef.Namespace + "/" + pv.Spec.ClaimRef.Name
}

func isReusable(pv *corev1.PersistentVolume) bool {
	return kube.PVReleased(pv) && pv.DeletionTimestamp == nil
}

func (u unboundPVC) sameClass(pv *corev1.PersistentVolume) bool {
	return volumehelpers.GetPersistentVolumeClass(pv) == volumehelpers.GetPersistentVolumeClaimClass(u.pvc)
}

func (u unboundPVC) hasFreePV() bool {
	return slices.ContainsFunc(rule.List(u.Pass, &u.PVs, ""), func(pv *corev1.PersistentVolume) bool { return len(u.mismatches(pv)) == 0 })
}

func (u unboundPVC) mayHaveFreePV() bool { return u.hasFreePV() || !u.PVs.Known("") }

// explainNoPV is for a PVC that only an existing PV can serve.
func (u unboundPVC) explainNoPV() {
	v := u.v
	v.Cause = cause.NoMatchingVolume
	v.SetSummary("no PersistentVolume matches PVC %q", u.pvc.Name)
	v.AddDetail("nothing provisions volumes for the PVC (%s)", summarize(u.pvc))
	switch {
	case !u.hasFreePV():
	case u.Shows(u.pvc, snapshot.Spec):
		v.AllowTime(u.Thresholds.Unscheduled, "PVC %q is about to be bound", u.pvc.Name)
		v.LimitConfidence(finding.Possible)
	default:
		v.LimitConfidence(finding.Likely)
		v.AddDetail("the input does not show the PVC's size, access modes and selector. One of those must rule out the available volume")
		v.ToConfirm(u.Kubectl.On("get", snapshot.RefOf(u.pvc), "-o", "yaml"))
	}
	u.explainClosestPVs()
	v.AddFix(finding.Safe, "create a PersistentVolume with the StorageClass, size and access mode of PVC %q", u.pvc.Name)
}

// closestPVs returns the PVs that may have been meant for the PVC, the closest match first.
func (u unboundPVC) closestPVs() []*corev1.PersistentVolume {
	const otherClass, bound = 3, 10
	distance := func(pv *corev1.PersistentVolume) int {
		switch {
		case pv.Status.Phase == corev1.VolumeBound:
			return bound
		case !u.sameClass(pv):
			return otherClass + len(u.mismatches(pv))
		}
		return len(u.mismatches(pv))
	}
	pvs := slices.DeleteFunc(slices.Clone(u.PVs.All()), func(pv *corev1.PersistentVolume) bool {
		return pv.Status.Phase == corev1.VolumeBound && !u.sameClass(pv)
	})
	slices.SortStableFunc(pvs, func(a, b *corev1.PersistentVolume) int { return distance(a) - distance(b) })
	return pvs[:min(len(pvs), 4)]
}

func (u unboundPVC) explainClosestPVs() {
	closest := u.closestPVs()
	for _, pv := range closest {
		reasons := u.mismatches(pv)
		switch {
		case len(reasons) > 0:
			u.v.AddDetail("PV %s %s", pv.Name, phrase.List(reasons, 5))
		case placement.Location(pv) != "":
			u.v.AddDetail("PV %s matches, but can only be used on nodes with %s", pv.Name, placement.Location(pv))
		case !u.Shows(u.pvc, snapshot.Spec):
			u.v.AddDetail("PV %s is available, with %s and access modes %v", pv.Name, pv.Spec.Capacity.Storage(), pv.Spec.AccessModes)
		}
		if len(reasons) == 1 && isReusable(pv) {
			u.offerReleasedPV(pv)
		}
	}
	switch {
	case !u.PVs.Known(""):
		u.v.ToConfirm(u.Kubectl.Command("", "get", "persistentvolumes"))
	case len(closest) == 0:
		u.v.AddDetail("no PersistentVolume is available at all")
	}
}

func (u unboundPVC) offerReleasedPV(pv *corev1.PersistentVolume) {
	if kube.PVLosingData(pv) {
		u.v.RetainVolume(pv.Name)
	}
	var advice rule.Advice
	if kube.ReleasedBy(pv, u.pvc) {
		advice = u.v.AddFix(finding.Safe, "bind the %s volume %s to PVC %q again, by removing the uid from its claimRef. "+
			"It has the data of the earlier PVC of that name", pv.Status.Phase, pv.Name, u.pvc.Name)
	} else {
		advice = u.v.AddFix(finding.Destructive, "only if PVC %q is meant to have the data of %s, point the claimRef of the "+
			"%s volume %s at it. Its pods can then read and overwrite that data", u.pvc.Name, holderOf(pv), pv.Status.Phase, pv.Name)
	}
	advice.WithAction(finding.ReleaseVolume).WithCommands(u.reserveCommand(pv))
}

// reserveCommand points the PV's claimRef at the PVC. Removing the claimRef would let any PVC take the volume.
func (u unboundPVC) reserveCommand(pv *corev1.PersistentVolume) string {
	if u.pvc.Namespace == finding.UnknownNamespace {
		return ""
	}
	claimRef := struct {
		Namespace       string  `json:"namespace"`
		Name            string  `json:"name"`
		UID             *string `json:"uid"`
		ResourceVersion *string `json:"resourceVersion"`
	}{Namespace: u.pvc.Namespace, Name: u.pvc.Name}
	return u.Kubectl.On("patch", snapshot.RefOf(pv), "--type=merge", "-p", kubectl.JSON(kubectl.Nest(claimRef, "spec", "claimRef")))
}

// explainNamedPV is for a PVC that names its PV and is not bound to it.
func (u unboundPVC) explainNamedPV() {
	v, name := u.v, u.pvc.Spec.VolumeName
	v.Cause = cause.NoMatchingVolume
	pv := rule.Get(u.Pass, &u.PVs, "", name)
	gone := u.PVs.Presence("", name).Absent() || u.pvc.Status.Phase == corev1.ClaimLost
	bothObserved := pv != nil && u.Observed(pv, snapshot.Spec) && u.Observed(u.pvc, snapshot.Spec)
	mismatch, reported := u.events.Latest("VolumeMismatch")
	switch {
	case pv == nil && gone:
		v.SetSummary("PVC %q refers to PV %s, which does not exist", u.pvc.Name, name)
		v.AddFix(finding.Safe, "create or restore PersistentVolume %s", name)
	case pv != nil && len(u.mismatches(pv)) > 0:
		u.explainMismatchedPV(pv)
	case reported && !bothObserved:
		v.SetSummary("PVC %q refers to PV %s, which does not match it: %s", u.pvc.Name, name, phrase.Quote(message.Innermost(mismatch.Message)))
		v.AddFix(finding.Safe, "change PV %s or the PVC so that they match", name)
	default:
		v.LimitConfidence(finding.Possible)
		v.AllowTime(u.Thresholds.Unscheduled, "PVC %q is about to be bound", u.pvc.Name)
		v.SetSummary("PVC %q refers to PV %s, but is not bound to it", u.pvc.Name, name)
		v.AddFix(finding.Safe, "compare their StorageClass, size and access modes").
			WithCommands(u.Kubectl.On("describe", finding.Ref{Kind: "PersistentVolume", Name: name}))
	}
}

func (u unboundPVC) explainMismatchedPV(pv *corev1.PersistentVolume) {
	u.v.SetSummary("PVC %q refers to PV %s, which %s", u.pvc.Name, pv.Name, phrase.List(u.mismatches(pv), 5))
	if isReusable(pv) {
		u.offerReleasedPV(pv)
	}
	if !heldByAnother(pv, u.pvc) || kube.ReleasedBy(pv, u.pvc) {
		u.v.AddFix(finding.Safe, "change PV %s or the PVC so that they match", pv.Name)
		return
	}
	u.v.AddFix(finding.Safe, "check that %s is the right volume, since it has the data of %s. "+
		"If not, create a PersistentVolume for this PVC and refer to that", pv.Name, holderOf(pv)).
		WithCommands(u.Kubectl.On("describe", snapshot.RefOf(pv)))
}
