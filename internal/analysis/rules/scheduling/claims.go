package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// claims follows pod → claim → class → volume, and returns the first fault that holds on every node.
func (q *inquiry) claims() (verdict *rule.Verdict) {
	for _, use := range kube.PVCsOf(q.pod) {
		v := q.claim(use)
		if v != nil && (verdict == nil || (!verdict.Due() && v.Due())) {
			verdict = v
		}
	}
	return verdict
}

func (q *inquiry) claim(use kube.PVCUse) *rule.Verdict {
	claim := q.PVCs.Get(q.pod.Namespace, use.PVC)
	switch presence := q.PVCs.Presence(q.pod.Namespace, use.PVC); {
	case presence == snapshot.Missing && !q.Pasted(q.pod), presence == snapshot.Missing && q.word.silent(), presence.Absent() && q.word.says(cause.ClaimMissing):
		v := q.start(cause.ClaimMissing)
		q.missingClaim(v, use)
		return v
	case claim == nil:
		return nil
	case claim.DeletionTimestamp != nil:
		v := q.start(cause.ClaimMissing)
		q.deletedClaim(v, use.PVC)
		v.Cite(claim, "deleted%s", q.Ago(claim.DeletionTimestamp.Time))
		return v
	case placement.Bound(claim):
		if rule.Get(q.Pass, &q.PVs, "", claim.Spec.VolumeName) != nil || q.PVs.Presence("", claim.Spec.VolumeName) != snapshot.Missing {
			return nil
		}
	}
	v := q.start(cause.ClaimUnbound)
	v.SetSharedCulprit(snapshot.RefOf(claim))
	timedOut := slices.ContainsFunc(q.word.Reasons, func(r message.Reason) bool { return r.Sign == message.BindTimedOut })
	if !(claimInquiry{q.Pass, claim, v, timedOut}).unbound(q.word.says(cause.ClaimUnbound)) {
		return nil
	}
	return v
}

func (q *inquiry) missingClaim(v *rule.Verdict, use kube.PVCUse) {
	v.SetSharedCulprit(kube.PVCRef(q.pod.Namespace, use.PVC))
	v.SetSummary("claim %q does not exist in namespace %s", use.PVC, q.pod.Namespace)
	switch meant, slip := nearmiss.Find(use.PVC, q.PVCs.Names(q.pod.Namespace)); {
	case use.Ephemeral:
		v.AddDetail("kube-controller-manager makes it from the pod's ephemeral volume %q", use.Volume)
		if e, failed := q.events.Latest("FailedBinding"); failed {
			v.CiteEvent(e)
			v.AddDetail("that fails: %s", phrase.Quote(message.Innermost(e.Message)))
		} else {
			v.AllowTime(q.Thresholds.Unscheduled, "the claim of its ephemeral volume has not been made yet")
		}
		v.AddFix(finding.Safe, "remove what keeps claims from being created in namespace %s", q.pod.Namespace)
		return
	case q.author.Kind == "StatefulSet" && kube.MadeFor(use.PVC, q.pod):
		v.AddDetail("a StatefulSet makes a pod's claims when it creates the pod, and this one was deleted after that")
		v.AddFix(finding.Safe, "if its data matters, look for its Released volume or a snapshot, and create PVC %q from that", use.PVC).WithCommands(q.Kubectl.Command("", "get", "persistentvolumes"))
		v.AddFix(finding.Destructive, "if it can start without its data, delete the pod, so that it is made again with a new, empty claim").WithCommands(q.Kubectl.On("delete", snapshot.RefOf(q.pod)))
		return
	case slip && q.UsedByAnother(q.author, meant):
		v.AddDetail("there is one called %q, which another workload uses", meant)
	case slip:
		v.AddDetail("there is one called %q", meant)
		v.AddFix(finding.Restarts, "set claimName: %s in %s", meant, q.author).WithAction(finding.CorrectName)
	default:
		if like, found := nearmiss.FindAffixed(use.PVC, q.PVCs.Names(q.pod.Namespace)); found {
			v.AddDetail("there is one called %q", like)
			v.AddFix(finding.Restarts, "if that has its data, set claimName: %s in %s", like, q.author)
		}
	}
	v.AddFix(finding.Safe, "create claim %q in namespace %s, or correct claimName in %s", use.PVC, q.pod.Namespace, q.author)
}

func (q *inquiry) deletedClaim(v *rule.Verdict, name string) {
	v.SetSharedCulprit(kube.PVCRef(q.pod.Namespace, name))
	v.SetSummary("claim %q is being deleted, and no new pod may use it", name)
	users := slices.DeleteFunc(slices.Clone(q.PodsUsing(q.pod.Namespace, name)), func(p *corev1.Pod) bool { return !kube.PodScheduled(p) })
	if len(users) > 0 {
		v.AddDetail("it stays for as long as %s %s it", phrase.List(kube.Names(users), 3), phrase.Plural(len(users), "uses", "use"))
	}
	v.KeepData(q.pod.Namespace, name)
	v.AddFix(finding.Restarts, "a deletion cannot be undone: once the data is kept, let the PVC go and create it again, with volumeName set to its retained PersistentVolume")
}

// claimInMessage explains a claim's trouble that only the scheduler's message or one node's filter shows.
func (q *inquiry) claimInMessage(v *rule.Verdict) {
	name := q.blocker.Claim
	if name == "" {
		name = q.reason.Name
	}
	if uses := kube.PVCsOf(q.pod); name == "" && len(uses) == 1 {
		name = uses[0].PVC
	}
	which := "one of its claims"
	if name != "" {
		which = "claim " + phrase.Name(name)
		v.SetSharedCulprit(kube.PVCRef(q.pod.Namespace, name))
		v.ToConfirm(q.Kubectl.On("describe", v.Culprit))
	} else {
		v.ToConfirm(q.Kubectl.Command(q.pod.Namespace, "describe", "pvc"))
	}
	sign := q.reason.Sign
	if len(q.blocked) > 0 {
		sign = q.blocker.Sign
	}
	switch {
	case v.Cause == cause.ClaimMissing && sign == message.BeingDeleted:
		q.deletedClaim(v, name)
	case v.Cause == cause.ClaimMissing:
		v.Next = []string{q.Kubectl.Command("", "get", "pvc", "-A")}
		q.missingClaim(v, kube.PVCUse{PVC: name})
	case v.Cause == cause.ClaimUnbound:
		v.MarkVague(finding.Confirmed)
		v.SetSummary("%s is not bound to a volume, and the evidence does not say why", which)
		v.AddFix(finding.Safe, "read the claim's events, which name the missing class, volume or provisioner")
	case sign == message.VolumeGone:
		v.SetSummary("%s is bound to a PersistentVolume that no longer exists", which)
		v.AddFix(finding.Safe, "restore the PersistentVolume, whose disk may still exist")
		v.AddFix(finding.Destructive, "if the data is gone for good, recreate the PVC, which then starts empty")
	case sign == message.NoCapacity:
		v.SetSummary("the storage driver reports too little room for %s on %s", which, q.where())
		v.AddFix(finding.Safe, "free or add storage there, or ask for less")
	case sign == message.BindTimedOut:
		v.LimitConfidence(finding.Likely)
		v.SetSummary("a node was chosen, but no volume was provisioned for %s in time", which)
		v.AddFix(finding.Safe, "check that the provisioner of the claim's class is installed and running, and read its log")
	default:
		v.SetSummary("no free PersistentVolume on %s fits %s", q.where(), which)
		if claim := q.PVCs.Get(q.pod.Namespace, name); claim != nil {
			claimInquiry{Pass: q.Pass, claim: claim, v: v}.candidates()
		}
		v.AddFix(finding.Safe, "create a PersistentVolume of the claim's class, size and access mode on a node that the pod may use")
	}
}
