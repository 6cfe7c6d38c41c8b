package scheduling

import (
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// selectorOrFeature tells the nodes that lack a label from those whose kubelet does not declare a feature that the pod uses.
func (q *inquiry) selectorOrFeature(v *rule.Verdict) {
	if q.reason.Sign != message.FeatureMissing && q.blocker.Sign != message.FeatureMissing {
		q.selector(v)
		return
	}
	v.SetSummary("it uses a feature that the kubelet does not declare on %s", q.where())
	v.AddFix(finding.Safe, "add nodes whose kubelet has that feature, or do without it in %s", q.author).
		WithCommands(q.Kubectl.Command("", "get", "nodes", "-o", "custom-columns=NAME:.metadata.name,FEATURES:.status.declaredFeatures"))
}
