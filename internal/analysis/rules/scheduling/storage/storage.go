// Package storage explains PVCs that are missing or unbound, and volumes that keep a pod off the nodes.
package storage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// UnusedPVC explains an unbound PVC that no known pod uses.
var UnusedPVC = rule.Rule[*corev1.PersistentVolumeClaim]{
	Name:  "unused PVC",
	Reads: []snapshot.Kind{snapshot.Events, snapshot.StorageClasses, snapshot.PVs, snapshot.CSIDrivers},
	Applies: func(pvc *corev1.PersistentVolumeClaim) bool {
		return !kube.PVCBound(pvc) && pvc.DeletionTimestamp == nil
	},
	Diagnose: diagnoseUnused,
}

func diagnoseUnused(p *rule.Pass, pvc *corev1.PersistentVolumeClaim) *rule.Verdict {
	isUnfinished := func(pod *corev1.Pod) bool { return !kube.PodFinished(pod) }
	if slices.ContainsFunc(p.PodsUsing(pvc.Namespace, pvc.Name), isUnfinished) {
		return nil
	}
	blocksNothing := !p.Named(pvc) && showsEveryUser(p, pvc.Namespace)
	if blocksNothing && !isFailing(p, pvc) {
		return nil
	}
	return diagnoseUnbound(p, pvc, pending.Message{}, p.Verdict(cause.ClaimUnbound, pvc.CreationTimestamp.Time))
}

// isFailing is true if the cluster reports that the PVC is broken, and not just that it waits for a pod or a PV.
func isFailing(p *rule.Pass, pvc *corev1.PersistentVolumeClaim) bool {
	if pvc.Status.Phase == corev1.ClaimLost {
		return true
	}
	return slices.ContainsFunc(p.Events(pvc), func(e snapshot.Event) bool { return e.Warning && p.Current(e) })
}

// showsEveryUser is true if the evidence has all the pods of the namespace with their volumes.
// A PVC that none of them uses then blocks nothing.
func showsEveryUser(p *rule.Pass, namespace string) bool {
	if p.Attempted(snapshot.Pods) {
		return true
	}
	if len(p.Pods.All()) == 0 || !p.Pods.Known(namespace) {
		return false
	}
	type key string
	return rule.Memo(p, key(namespace), func() bool {
		return !slices.ContainsFunc(p.Pods.In(namespace), func(pod *corev1.Pod) bool { return !p.Shows(pod, snapshot.PodVolumes) })
	})
}

// DiagnosePVCs returns the first fault of the pod's PVCs that holds on every node, or nil.
// One that is past its grace period comes before one that is not.
func DiagnosePVCs(s *pending.State) (first *rule.Verdict) {
	for _, use := range kube.PVCsOf(s.Pod) {
		v := diagnosePVC(s, use)
		if v == nil {
			continue
		}
		if first == nil || (v.Due() && !first.Due()) {
			first = v
		}
	}
	return first
}

func diagnosePVC(s *pending.State, use kube.PVCUse) *rule.Verdict {
	pvc := s.PVCs.Get(s.Pod.Namespace, use.PVC)
	switch {
	case isMissing(s, use.PVC):
		v := s.Start(cause.ClaimMissing)
		explainMissingPVC(s, v, use)
		return v
	case pvc == nil:
		return nil
	case pvc.DeletionTimestamp != nil:
		v := s.Start(cause.ClaimMissing)
		explainDeletedPVC(s, v, use.PVC)
		v.Cite(pvc, "deleted%s", s.Ago(pvc.DeletionTimestamp.Time))
		return v
	case kube.PVCBound(pvc):
		rule.Get(s.Pass, &s.PVs, "", pvc.Spec.VolumeName)
		if s.PVs.Presence("", pvc.Spec.VolumeName) != snapshot.Missing {
			return nil
		}
	}
	return diagnoseUnbound(s.Pass, pvc, s.Message, s.Start(cause.ClaimUnbound))
}

func isMissing(s *pending.State, pvc string) bool {
	presence := s.PVCs.Presence(s.Pod.Namespace, pvc)
	if s.Message.Says(cause.ClaimMissing) {
		return presence.Absent()
	}
	// If the pod's volumes are only inferred, another reason from the scheduler counts for more.
	trusted := s.Observed(s.Pod, snapshot.PodVolumes) || s.Message.GivesNoReason()
	return presence == snapshot.Missing && trusted
}

func explainMissingPVC(s *pending.State, v *rule.Verdict, use kube.PVCUse) {
	namespace := s.Pod.Namespace
	v.SetSharedCulprit(kube.PVCRef(namespace, use.PVC))
	v.SetSummary("PVC %q does not exist in namespace %s", use.PVC, namespace)
	switch {
	case use.Ephemeral:
		explainMissingEphemeralPVC(s, v, use)
	case s.Owner.Kind == "StatefulSet" && kube.MadeFor(use.PVC, s.Pod):
		v.AddDetail("a StatefulSet creates a pod's PVCs when it creates the pod, and this one was deleted after that")
		v.KeepReleasedData(namespace, use.PVC)
		v.AddFix(finding.Safe, "if its data matters, look for its Released volume or a snapshot, and create PVC %q from that", use.PVC).
			WithCommands(s.Kubectl.Command("", "get", "persistentvolumes"))
		v.AddFix(finding.Destructive, "if the app can start without its data, delete the pod. It is then recreated with a new, empty PVC").
			WithCommands(s.Kubectl.On("delete", snapshot.RefOf(s.Pod)))
	default:
		v.KeepReleasedData(namespace, use.PVC)
		suggestSimilarPVC(s, v, use.PVC)
		v.AddFix(finding.Safe, "create PVC %q in namespace %s, or correct claimName in %s", use.PVC, namespace, s.Owner)
	}
}

func explainMissingEphemeralPVC(s *pending.State, v *rule.Verdict, use kube.PVCUse) {
	v.AddDetail("kube-controller-manager should create it from the pod's ephemeral volume %q", use.Volume)
	if e, failed := s.PodEvents.Latest("FailedBinding"); failed {
		v.CiteEvent(e)
		v.AddDetail("that fails: %s", phrase.Quote(message.Innermost(e.Message)))
	} else {
		v.AllowTime(s.Thresholds.Unscheduled, "the PVC of its ephemeral volume has not been created yet")
	}
	v.AddFix(finding.Safe, "fix what stops PVCs from being created in namespace %s", s.Pod.Namespace)
}

func suggestSimilarPVC(s *pending.State, v *rule.Verdict, name string) {
	existing := s.PVCs.Names(s.Pod.Namespace)
	if similar, found := nearmiss.Find(name, existing); found {
		if s.UsedByAnother(s.Owner, similar) {
			v.AddDetail("there is a PVC %q, but another workload uses it", similar)
			return
		}
		v.AddDetail("did you mean %q?", similar)
		v.AddFix(finding.Restarts, "set claimName: %s in %s", similar, s.Owner).WithAction(finding.CorrectName)
		return
	}
	if similar, found := nearmiss.FindAffixed(name, existing); found {
		v.AddDetail("there is a PVC with a similar name, %q", similar)
		v.AddFix(finding.Restarts, "if that PVC has the app's data, set claimName: %s in %s", similar, s.Owner)
	}
}

func explainDeletedPVC(s *pending.State, v *rule.Verdict, name string) {
	namespace := s.Pod.Namespace
	v.SetSharedCulprit(kube.PVCRef(namespace, name))
	v.SetSummary("PVC %q is being deleted, so no new pod can use it", name)
	users := slices.DeleteFunc(slices.Clone(s.PodsUsing(namespace, name)), func(p *corev1.Pod) bool { return !kube.PodScheduled(p) })
	if len(users) > 0 {
		v.AddDetail("it stays Terminating for as long as %s %s it", phrase.List(kube.Names(users), 3), phrase.Plural(len(users), "uses", "use"))
	}
	v.KeepData(namespace, name)
	v.AddFix(finding.Restarts, "a deletion cannot be undone. Once the data is safe, let the PVC go and create it again, "+
		"with volumeName set to its retained PersistentVolume")
}
