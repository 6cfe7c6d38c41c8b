package scheduling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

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

func describeClaim(claim *corev1.PersistentVolumeClaim) string {
	parts := []string{string(claim.Status.Phase)}
	if size := claim.Spec.Resources.Requests.Storage(); !size.IsZero() {
		parts = append(parts, size.String())
	}
	for _, mode := range claim.Spec.AccessModes {
		parts = append(parts, string(mode))
	}
	if class := volumehelpers.GetPersistentVolumeClaimClass(claim); class != "" {
		parts = append(parts, "class "+class)
	}
	return strings.TrimPrefix(strings.Join(parts, ", "), ", ")
}

// misfits says why a volume cannot serve the claim. It is empty if it can.
func (c claimInquiry) misfits(pv *corev1.PersistentVolume) (reasons []string) {
	claim := c.claim
	switch holder := pv.Spec.ClaimRef; {
	case pv.DeletionTimestamp != nil:
		reasons = append(reasons, "is being deleted")
	case pv.Status.Phase == corev1.VolumeReleased:
		reasons = append(reasons, "is Released, with the data of "+earlierClaim(pv))
	case pv.Status.Phase == corev1.VolumeFailed:
		reasons = append(reasons, "is Failed")
	case holder != nil && !volumehelpers.IsVolumeBoundToClaim(pv, claim):
		reasons = append(reasons, fmt.Sprintf("belongs to claim %s/%s", holder.Namespace, holder.Name))
	}
	if size := pv.Spec.Capacity.Storage(); !size.IsZero() && size.Cmp(*claim.Spec.Resources.Requests.Storage()) < 0 {
		reasons = append(reasons, "has only "+size.String())
	}
	if len(pv.Spec.AccessModes) > 0 && !volumehelpers.CheckAccessModes(claim, pv) {
		reasons = append(reasons, fmt.Sprintf("has access modes %v", pv.Spec.AccessModes))
	}
	if claim.Spec.VolumeMode != nil && pv.Spec.VolumeMode != nil && volumehelpers.CheckVolumeModeMismatches(&claim.Spec, &pv.Spec) {
		reasons = append(reasons, fmt.Sprintf("has volume mode %s", ptr.Deref(pv.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)))
	}
	classesShown := c.Shows(pv, snapshot.StorageClassName) && c.Shows(claim, snapshot.StorageClassName)
	if class := volumehelpers.GetPersistentVolumeClass(pv); classesShown && class != volumehelpers.GetPersistentVolumeClaimClass(claim) {
		reasons = append(reasons, fmt.Sprintf("has class %q", class))
	}
	selects := claim.Spec.Selector != nil && c.Shows(pv, snapshot.Labels)
	if selector, err := metav1.LabelSelectorAsSelector(claim.Spec.Selector); selects && err == nil && !selector.Matches(labels.Set(pv.Labels)) {
		reasons = append(reasons, "lacks the labels "+selector.String())
	}
	return reasons
}

func (c claimInquiry) available() bool {
	return slices.ContainsFunc(c.PVs.All(), func(pv *corev1.PersistentVolume) bool { return len(c.misfits(pv)) == 0 })
}

func (c claimInquiry) noVolume() {
	c.v.Cause = cause.NoMatchingVolume
	rule.List(c.Pass, &c.PVs, "")
	c.v.SetSummary("no PersistentVolume fits claim %q", c.claim.Name)
	c.v.AddDetail("the claim is %s, and nothing provisions volumes for it", describeClaim(c.claim))
	switch {
	case !c.available():
	case !c.Shows(c.claim, snapshot.Spec):
		c.v.LimitConfidence(finding.Likely)
		c.v.AddDetail("the size, access modes and selector that it asks for are not shown, and one of those must be what the free volume lacks")
		c.v.ToConfirm(c.Kubectl.On("get", snapshot.RefOf(c.claim), "-o", "yaml"))
	default:
		c.v.AllowTime(c.Thresholds.Unscheduled, "claim %q is about to be bound", c.claim.Name)
		c.v.LimitConfidence(finding.Possible)
	}
	c.candidates()
	c.v.AddFix(finding.Safe, "create a PersistentVolume with the class, size and access mode of claim %q", c.claim.Name)
}

// candidates says what is wrong with the volumes that come closest.
func (c claimInquiry) candidates() {
	class := volumehelpers.GetPersistentVolumeClaimClass(c.claim)
	near := slices.DeleteFunc(slices.Clone(c.PVs.All()), func(pv *corev1.PersistentVolume) bool {
		return pv.Status.Phase == corev1.VolumeBound && volumehelpers.GetPersistentVolumeClass(pv) != class
	})
	distance := func(pv *corev1.PersistentVolume) int {
		if pv.Status.Phase == corev1.VolumeBound {
			return 10
		} else if volumehelpers.GetPersistentVolumeClass(pv) != class {
			// Those of the claim's own class were meant for it, so they come first.
			return 3 + len(c.misfits(pv))
		}
		return len(c.misfits(pv))
	}
	slices.SortStableFunc(near, func(a, b *corev1.PersistentVolume) int { return distance(a) - distance(b) })
	for _, pv := range near[:min(len(near), 4)] {
		reasons := c.misfits(pv)
		switch location := placement.Location(pv); {
		case len(reasons) == 0 && location != "":
			c.v.AddDetail("volume %s would fit, but is tied to %s", pv.Name, location)
		case len(reasons) > 0:
			c.v.AddDetail("volume %s %s", pv.Name, phrase.List(reasons, 5))
		case !c.Shows(c.claim, snapshot.Spec):
			c.v.AddDetail("volume %s is free, with %s and access modes %v", pv.Name, pv.Spec.Capacity.Storage(), pv.Spec.AccessModes)
		}
		if len(reasons) == 1 && pv.Status.Phase == corev1.VolumeReleased && pv.DeletionTimestamp == nil {
			c.release(pv)
		}
	}
	switch {
	case !c.PVs.Known(""):
		c.v.ToConfirm(c.Kubectl.Command("", "get", "persistentvolumes"))
	case len(near) == 0:
		c.v.AddDetail("there is no free volume at all")
	}
}

// release offers a Released volume to the claim. The patch reserves it, since any PVC could take one with no claimRef.
func (c claimInquiry) release(pv *corev1.PersistentVolume) {
	reservation := struct {
		Namespace       string  `json:"namespace"`
		Name            string  `json:"name"`
		UID             *string `json:"uid"`
		ResourceVersion *string `json:"resourceVersion"`
	}{Namespace: c.claim.Namespace, Name: c.claim.Name}
	command := ""
	if c.claim.Namespace != finding.UnknownNamespace {
		command = c.Kubectl.On("patch", snapshot.RefOf(pv), "--type=merge", "-p", kubectl.JSON(kubectl.Nest(reservation, "spec", "claimRef")))
	}
	if kube.ReleasedBy(pv, c.claim) {
		c.v.AddFix(finding.Safe, "bind the Released volume %s to PVC %q again, by removing the uid from its claimRef; it has the data of the earlier PVC of that name", pv.Name, c.claim.Name).
			WithAction(finding.ReleaseVolume).WithCommands(command)
		return
	}
	c.v.AddFix(finding.Destructive, "only if PVC %q is meant to have the data of %s, point the claimRef of the Released volume %s at it; its pods can then read and overwrite that data", c.claim.Name, earlierClaim(pv), pv.Name).
		WithAction(finding.ReleaseVolume).WithCommands(command)
}

// earlierClaim names the PVC whose data a Released volume has.
func earlierClaim(pv *corev1.PersistentVolume) string {
	if pv.Spec.ClaimRef == nil {
		return "an earlier PVC"
	}
	return "PVC " + pv.Spec.ClaimRef.Namespace + "/" + pv.Spec.ClaimRef.Name
}

// namedVolume is for a claim that names its volume and is not bound to it.
func (c claimInquiry) namedVolume() {
	v, name := c.v, c.claim.Spec.VolumeName
	v.Cause = cause.NoMatchingVolume
	mismatch, refused := c.Events(c.claim).Latest("VolumeMismatch")
	switch pv := rule.Get(c.Pass, &c.PVs, "", name); {
	case pv == nil && (c.PVs.Presence("", name).Absent() || c.claim.Status.Phase == corev1.ClaimLost):
		v.SetSummary("claim %q is for volume %s, which does not exist", c.claim.Name, name)
		v.AddFix(finding.Safe, "create or restore PersistentVolume %s", name)
	case pv != nil && len(c.misfits(pv)) > 0:
		v.SetSummary("claim %q is for volume %s, which %s", c.claim.Name, name, phrase.List(c.misfits(pv), 5))
		if pv.Status.Phase == corev1.VolumeReleased && pv.DeletionTimestamp == nil {
			c.release(pv)
		}
		if pv.Spec.ClaimRef != nil && !volumehelpers.IsVolumeBoundToClaim(pv, c.claim) && !kube.ReleasedBy(pv, c.claim) {
			v.AddFix(finding.Safe, "check that %s is the volume that was meant, since it has the data of %s; if not, create a PersistentVolume for this PVC and name that", name, earlierClaim(pv)).
				WithCommands(c.Kubectl.On("describe", snapshot.RefOf(pv)))
			break
		}
		v.AddFix(finding.Safe, "make volume %s and the claim agree", name)
	case refused && (pv == nil || c.Pasted(pv) || c.Pasted(c.claim)):
		v.SetSummary("claim %q is for volume %s, which does not suit it: %s", c.claim.Name, name, phrase.Quote(message.Innermost(mismatch.Message)))
		v.AddFix(finding.Safe, "make volume %s and the claim agree", name)
	default:
		v.LimitConfidence(finding.Possible)
		v.AllowTime(c.Thresholds.Unscheduled, "claim %q is about to be bound", c.claim.Name)
		v.SetSummary("claim %q is for volume %s and has not been bound to it", c.claim.Name, name)
		v.AddFix(finding.Safe, "compare their class, size and access modes").WithCommands(c.Kubectl.On("describe", finding.Ref{Kind: "PersistentVolume", Name: name}))
	}
}

// tiedVolume returns a volume of the pod that only some nodes can reach, and its claim.
func (q *inquiry) tiedVolume() (*corev1.PersistentVolume, string) {
	for _, use := range kube.PVCsOf(q.pod) {
		if pv := q.PVOf(q.pod.Namespace, use.PVC); pv != nil && placement.Location(pv) != "" && (q.blocker.Claim == "" || q.blocker.Claim == use.PVC) {
			return pv, use.PVC
		}
	}
	// Someone who pastes one volume beside a pod means that pod's.
	if all := q.PVs.All(); len(all) == 1 && !q.Shows(q.pod, snapshot.PodVolumes) && all[0].Spec.ClaimRef != nil && placement.Location(all[0]) != "" {
		return all[0], all[0].Spec.ClaimRef.Name
	}
	return nil, ""
}

func (q *inquiry) volumeElsewhere(v *rule.Verdict) {
	pv, claim := q.tiedVolume()
	if pv == nil {
		v.SetSummary("its volume is tied to another zone or node than %s", q.where())
		v.ToConfirm(q.Kubectl.Command("", "describe", "persistentvolumes"))
		v.AddFix(finding.Safe, "make room on a node that the volume can reach, or add one there")
		return
	}
	location := placement.Location(pv)
	v.Culprit = kube.PVCRef(q.pod.Namespace, claim)
	v.Cite(pv, "can be used only on nodes with %s", location)
	v.SetSummary("the volume of claim %q is tied to %s, and no node that the pod may use is there", claim, location)
	if demands := placement.NodeRequirements(q.pod)[0]; len(demands) > 0 {
		v.AddDetail("the pod itself asks for %s", phrase.List(texts(demands), 5))
	}
	if q.result != nil && q.allNodes() {
		there := q.result.Where(func(n placement.Node) bool { return placement.Reachable(pv, n.Node) })
		if len(there) == 0 && len(q.Leaving) > 0 {
			v.AddDetail("no other node is there")
		} else if len(there) == 0 {
			v.AddDetail("the cluster has no node there")
		} else if !there[0].Fits() {
			v.AddDetail("node %s is there, but blocked: %s", there[0].Name, there[0].Blockers[0].Detail)
		}
	}
	v.AddFix(finding.Safe, "let %s run on a node with %s, adding one if need be", q.author, location).WithAction(finding.AddNode)
	v.AddFix(finding.Destructive, "restore the data to a new volume where the pod can run, in a class with volumeBindingMode: WaitForFirstConsumer")
}

func (q *inquiry) volumeLimit(v *rule.Verdict) {
	v.SetSummary("%s %s as many volumes attached as %s can take", q.where(), q.agree("has", "have"), q.agree("it", "they"))
	if len(q.blocked) > 0 {
		if node := q.CSINodes.Get("", q.blocked[0].Name); node != nil {
			for _, driver := range node.Spec.Drivers {
				if driver.Allocatable != nil && driver.Allocatable.Count != nil {
					v.AddDetail("node %s allows %s of driver %s", node.Name, phrase.Count(*driver.Allocatable.Count, "volume"), driver.Name)
				}
			}
		}
	}
	v.AddFix(finding.Safe, "add a node, or use a machine type that takes more disks")
	v.AddFix(finding.Restarts, "move a pod with volumes off %s", q.agree(q.where(), "one of those nodes"))
}

func (q *inquiry) claimInUse(v *rule.Verdict) {
	holder := q.blocker.Holder
	if holder == nil {
		v.SetSummary("one of its claims is ReadWriteOncePod, and another pod holds it")
		if uses := kube.PVCsOf(q.pod); len(uses) == 1 {
			v.SetSummary("claim %q is ReadWriteOncePod, and another pod holds it", uses[0].PVC)
		}
		if i := slices.IndexFunc(q.Pods.In(q.pod.Namespace), func(p *corev1.Pod) bool { return kube.PodReady(p) && q.WorkloadRef(p) == q.author }); i >= 0 {
			v.AddDetail("that is probably %s, its own other pod", q.Pods.In(q.pod.Namespace)[i].Name)
			v.AddFix(finding.Restarts, "run one replica of %s with strategy Recreate, so that the old pod stops first", q.author).WithAction(finding.SetStrategy)
		}
		v.ToConfirm(q.Kubectl.Command(q.pod.Namespace, "describe", "pvc"))
		v.AddFix(finding.Restarts, "stop the other pod first, or give each pod its own claim")
		return
	}
	v.SetSharedCulprit(kube.PVCRef(q.pod.Namespace, q.blocker.Claim))
	v.SetSummary("claim %q is ReadWriteOncePod, and %s on %s holds it", q.blocker.Claim, holder.Name, holder.Spec.NodeName)
	if holder.DeletionTimestamp != nil {
		v.Behind = append(v.Behind, snapshot.RefOf(holder))
		v.AllowTime(holder.DeletionTimestamp.Add(q.Thresholds.Deleted).Sub(v.Since), "%s, which holds its claim, is stopping", holder.Name)
	}
	if q.WorkloadRef(holder) == q.author {
		v.AddFix(finding.Restarts, "run one replica of %s with strategy Recreate, so that the old pod stops first", q.author).WithAction(finding.SetStrategy)
	}
	v.AddFix(finding.Restarts, "stop %s, or give each pod its own claim", holder.Name)
}
