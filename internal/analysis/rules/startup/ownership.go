package startup

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// changingOwner explains a mount that waits while the kubelet gives every file to the pod's fsGroup.
func (q *inquiry) changingOwner(v *rule.Verdict, m mount, fact message.Fact) {
	v.AllowTime(2*time.Minute, "the kubelet is changing the owner of the files in %s", m)
	v.SetSummary("the kubelet is changing the owner of every file in %s to the pod's fsGroup, and starts no container until it is done", m)
	if fact.Key != "" {
		v.AddDetail("it has done %s files so far", fact.Key)
	}
	if context := q.pod.Spec.SecurityContext; context != nil && ptr.Deref(context.FSGroupChangePolicy, "") == corev1.FSGroupChangeOnRootMismatch {
		v.AddDetail("fsGroupChangePolicy is OnRootMismatch already, so this happens once, because the volume's root had another group or mode")
		v.AddFix(finding.Safe, "let it finish; a new pod would begin again from the first file")
		return
	}
	v.AddDetail("that happens at every start, unless fsGroupChangePolicy is OnRootMismatch")
	v.AddFix(finding.Restarts, "set securityContext.fsGroupChangePolicy: OnRootMismatch in %s, which skips this wherever the volume's root already has that group", q.author)
	v.AddFix(finding.Safe, "if this is the volume's first start with that fsGroup, let it finish first; a new pod would begin again")
}
