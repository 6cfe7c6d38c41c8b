package config

import (
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

func unpublished(p *rule.Pass, v *rule.Verdict, r kube.ConfigReference) {
	by := r.Publisher()
	v.AllowTime(time.Minute, "%s has yet to put ConfigMap %q in the namespace", by, r.Name)
	v.AddDetail("%s should put it there within seconds. It may be down, be set to leave this namespace out, or have been refused", by)
	v.AddFix(finding.Safe, "read the log of %s, and look for a quota or a webhook that refuses ConfigMaps in namespace %s", by, r.Namespace)
	v.ToConfirm(p.Kubectl.Command(r.Namespace, "get", "resourcequotas"))
}
