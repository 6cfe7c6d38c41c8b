package storage

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// ExplainPVC is for a fault of a PVC that only the scheduler's message or a node's filter shows.
func ExplainPVC(s *pending.State, v *rule.Verdict) {
	name := cmp.Or(s.Blocker.PVC, s.Reason.Name, onlyPVC(s.Pod))
	title := pvcTitle(name)
	if name != "" {
		v.SetSharedCulprit(kube.PVCRef(s.Pod.Namespace, name))
		v.ToConfirm(s.Kubectl.On("describe", v.Culprit))
	} else {
		v.ToConfirm(s.Kubectl.Command(s.Pod.Namespace, "describe", "pvc"))
	}
	sign := s.Reason.Sign
	if len(s.Blocked) > 0 {
		sign = s.Blocker.Sign
	}
	switch {
	case v.Cause == cause.ClaimMissing && sign == message.BeingDeleted:
		explainDeletedPVC(s, v, name)
	case v.Cause == cause.ClaimMissing:
		v.Next = []string{s.Kubectl.Command("", "get", "pvc", "-A")}
		explainMissingPVC(s, v, kube.PVCUse{PVC: name})
	case v.Cause == cause.ClaimUnbound:
		explainUnknownReason(v, title)
	case sign == message.VolumeGone:
		v.SetSummary("%s is bound to a PersistentVolume that no longer exists", title)
		v.AddFix(finding.Safe, "restore the PersistentVolume. Its disk may still exist")
		v.AddFix(finding.Destructive, "if the data is gone for good, recreate the PVC, which then starts empty")
	case sign == message.NoCapacity:
		v.SetSummary("the CSI driver reports too little free storage for %s on %s", title, s.Where())
		v.AddFix(finding.Safe, "free or add storage there, or request a smaller volume")
	case sign == message.BindTimedOut:
		v.LimitConfidence(finding.Likely)
		v.SetSummary("the scheduler chose a node, but no volume was provisioned for %s in time", title)
		v.AddFix(finding.Safe, "check that the provisioner of the PVC's StorageClass is installed and running, and read its log")
	default:
		v.SetSummary("no available PersistentVolume on %s matches %s", s.Where(), title)
		if pvc := s.PVCs.Get(s.Pod.Namespace, name); pvc != nil {
			unboundPVC{Pass: s.Pass, pvc: pvc, v: v}.explainClosestPVs()
		}
		v.AddFix(finding.Safe, "create a PersistentVolume with the PVC's StorageClass, size and access mode on a node that the pod can use")
	}
}

// onlyPVC is empty unless the pod has exactly one PVC.
func onlyPVC(pod *corev1.Pod) string {
	if uses := kube.PVCsOf(pod); len(uses) == 1 {
		return uses[0].PVC
	}
	return ""
}

func pvcTitle(name string) string {
	if name == "" {
		return "one of the pod's PVCs"
	}
	return "PVC " + phrase.Name(name)
}

// RestrictedPV returns a PV of the pod that only some nodes can reach, and the name of its PVC. The PV is nil if there is none.
func RestrictedPV(s *pending.State) (*corev1.PersistentVolume, string) {
	for _, use := range kube.PVCsOf(s.Pod) {
		if s.Blocker.PVC != "" && s.Blocker.PVC != use.PVC {
			continue
		}
		if pv := s.PVOf(s.Pod.Namespace, use.PVC); pv != nil && placement.Location(pv) != "" {
			return pv, use.PVC
		}
	}
	// Someone who shows one PV beside a pod without its volumes means that it is that pod's.
	if all := s.PVs.All(); len(all) == 1 && !s.Shows(s.Pod, snapshot.PodVolumes) {
		if pv := all[0]; pv.Spec.ClaimRef != nil && placement.Location(pv) != "" {
			return pv, pv.Spec.ClaimRef.Name
		}
	}
	return nil, ""
}

// ExplainNodeConflict is for a volume that is in another zone, or on another node, than the pod can use.
func ExplainNodeConflict(s *pending.State, v *rule.Verdict) {
	pv, pvc := RestrictedPV(s)
	if pv == nil {
		v.SetSummary("the pod's volume is tied to a zone or node, and cannot be used on %s", s.Where())
		v.ToConfirm(s.Kubectl.Command("", "describe", "persistentvolumes"))
		v.AddFix(finding.Safe, "free capacity on a node that can reach the volume, or add a node there")
		return
	}
	location := placement.Location(pv)
	v.Culprit = kube.PVCRef(s.Pod.Namespace, pvc)
	v.Cite(pv, "can only be used on nodes with %s", location)
	v.SetSummary("the volume of PVC %q is tied to %s, and the pod cannot run on any node there", pvc, location)
	if required := placement.NodeRequirements(s.Pod)[0]; len(required) > 0 {
		v.AddDetail("the pod itself requires %s", phrase.List(placement.Strings(required), 5))
	}
	if s.Result != nil && s.AllNodesKnown() {
		explainNodesAtPV(s, v, pv)
	}
	v.AddFix(finding.Safe, "let %s run on a node with %s, and add one if there is none", s.Owner, location).WithAction(finding.AddNode)
	v.AddFix(finding.Destructive, "restore the data to a new volume where the pod can run, "+
		"in a StorageClass with volumeBindingMode: WaitForFirstConsumer")
}

func explainNodesAtPV(s *pending.State, v *rule.Verdict, pv *corev1.PersistentVolume) {
	there := s.Result.Where(func(n placement.Node) bool { return kube.PVReachable(pv, n.Node) })
	switch {
	case len(there) == 0 && len(s.Leaving) > 0:
		v.AddDetail("no other node is there")
	case len(there) == 0:
		v.AddDetail("the cluster has no node there")
	case !there[0].Fits():
		v.AddDetail("node %s is there, but is ruled out: %s", there[0].Name, there[0].Blockers[0].Detail)
	}
}

// ExplainAttachLimit is for nodes that can attach no more volumes.
func ExplainAttachLimit(s *pending.State, v *rule.Verdict) {
	v.SetSummary("%s %s reached the limit of attached volumes", s.Where(), s.Plural("has", "have"))
	v.AddFix(finding.Safe, "add a node, or use a machine type that can attach more disks")
	v.AddFix(finding.Restarts, "move a pod with volumes off %s", s.Plural(s.Where(), "one of those nodes"))
	if len(s.Blocked) == 0 {
		return
	}
	node := s.CSINodes.Get("", s.Blocked[0].Name)
	if node == nil {
		return
	}
	for _, driver := range node.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			v.AddDetail("node %s allows %s of driver %s", node.Name, phrase.Count(*driver.Allocatable.Count, "volume"), driver.Name)
		}
	}
}

// ExplainPVCInUse is for a ReadWriteOncePod PVC that another pod has.
func ExplainPVCInUse(s *pending.State, v *rule.Verdict) {
	holder := s.Blocker.Holder
	if holder == nil {
		explainUnknownHolder(s, v)
		return
	}
	v.SetSharedCulprit(kube.PVCRef(s.Pod.Namespace, s.Blocker.PVC))
	v.SetSummary("PVC %q is ReadWriteOncePod, and pod %s on %s is using it", s.Blocker.PVC, holder.Name, holder.Spec.NodeName)
	if holder.DeletionTimestamp != nil {
		v.Behind = append(v.Behind, snapshot.RefOf(holder))
		deadline := holder.DeletionTimestamp.Add(s.Thresholds.Deleted)
		v.AllowTime(deadline.Sub(v.Since), "%s, which is using its PVC, is stopping", holder.Name)
	}
	if s.WorkloadRef(holder) == s.Owner {
		adviseRecreate(s, v)
	}
	v.AddFix(finding.Restarts, "stop %s, or give each pod its own PVC", holder.Name)
}

func explainUnknownHolder(s *pending.State, v *rule.Verdict) {
	v.SetSummary("%s is ReadWriteOncePod, and another pod is using it", pvcTitle(onlyPVC(s.Pod)))
	for _, pod := range s.Pods.In(s.Pod.Namespace) {
		if kube.PodReady(pod) && s.WorkloadRef(pod) == s.Owner {
			v.AddDetail("that is probably %s, a pod of the same workload", pod.Name)
			adviseRecreate(s, v)
			break
		}
	}
	v.ToConfirm(s.Kubectl.Command(s.Pod.Namespace, "describe", "pvc"))
	v.AddFix(finding.Restarts, "stop the other pod first, or give each pod its own PVC")
}

func adviseRecreate(s *pending.State, v *rule.Verdict) {
	v.AddFix(finding.Restarts, "run one replica of %s with strategy Recreate, so that the old pod stops first", s.Owner).
		WithAction(finding.SetStrategy)
}
