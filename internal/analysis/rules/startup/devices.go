package startup

import (
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// deviceTrouble explains why the kubelet cannot prepare the devices of the pod's ResourceClaims.
func (q *inquiry) deviceTrouble(t trouble) *rule.Verdict {
	fact := t.fact
	v := q.Verdict(fact.Cause, kube.Oldest(kube.ScheduledAt(q.pod), t.First))
	v.CiteEvent(t.Event)
	if fact.Sign == message.DriverAbsent {
		q.deviceDriverAbsent(v, fact.Driver)
		return v
	}
	v.SetSummary("%s cannot prepare the pod's devices: %s", q.nodeName(), phrase.Or(fact.Means, phrase.Quote(fact.Detail)))
	if fact.Means != "" {
		v.AddDetail("the error: %s", phrase.Quote(fact.Detail))
	}
	if fact.Sign == message.PodsOwn {
		v.AddFix(finding.Restarts, "%s", fact.Remedy)
		return v
	}
	if fact.Sign == message.Hiccup {
		v.AllowTime(2*time.Minute, "%s", fact.Means)
	}
	v.AddFix(finding.Safe, "on %s, %s", q.nodeName(), phrase.Or(fact.Remedy, "read the logs of the DRA driver's pod and of the kubelet"))
	return v
}

func (q *inquiry) deviceDriverAbsent(v *rule.Verdict, driver string) {
	v.SetSharedCulprit(q.nodeRef())
	v.Variant = driver
	v.SetSummary("DRA driver %s is not registered with the kubelet of %s, so its devices cannot be prepared", driver, q.nodeName())
	if q.node != nil && q.Within(2*time.Minute, q.node.CreationTimestamp.Time) {
		v.AllowTime(2*time.Minute, "%s has just joined, and the driver has not started there yet", q.nodeName())
	}
	v.AddFix(finding.Safe, "make the kubelet plugin of %s run on %s: find why its pod is down, or give its DaemonSet the tolerations and selector for that node", driver, q.nodeName())
	v.ToConfirm(q.Kubectl.Command("", "get", "daemonsets", "-A"))
}
