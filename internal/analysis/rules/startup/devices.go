package startup

import (
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// devicesFailed explains why the kubelet cannot prepare the devices of the pod's ResourceClaims.
func (c *checker) devicesFailed(f failure) *rule.Verdict {
	fact := f.fact
	v := c.Verdict(fact.Cause, kube.Oldest(kube.ScheduledAt(c.pod), f.First))
	v.CiteEvent(f.Event)
	if fact.Sign == message.DriverAbsent {
		c.explainMissingDRADriver(v, fact.Driver)
		return v
	}
	summarize(v, c.nodeTitle()+" cannot prepare the pod's devices", fact)
	if fact.Sign == message.PodsOwn {
		v.AddFix(finding.Restarts, "%s", fact.Remedy)
		return v
	}
	if fact.Sign == message.Hiccup {
		v.AllowTime(transient, "%s", fact.Means)
	}
	v.AddFix(fact.Risk(), "on %s, %s", c.nodeTitle(), phrase.Or(fact.Remedy, "read the logs of the DRA driver's pod and of the kubelet"))
	return v
}

func (c *checker) explainMissingDRADriver(v *rule.Verdict, driver string) {
	v.SetSharedCulprit(c.nodeRef())
	v.Variant = driver
	v.SetSummary("DRA driver %s is not registered with the kubelet of %s, so its devices cannot be prepared", driver, c.nodeTitle())
	c.allowDriverStartup(v)
	v.AddFix(finding.Safe, "get the kubelet plugin of %s running on %s: find why its pod is down, "+
		"or give its DaemonSet the tolerations and nodeSelector for that node", driver, c.nodeTitle())
	v.ToConfirm(c.Kubectl.Command("", "get", "daemonsets", "-A"))
}
