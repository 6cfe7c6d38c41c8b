// Package unexplained reports what is plainly stuck when no other rule knows why.
package unexplained

import (
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// citeLastEvents adds what every unexplained verdict ends with: the object's last events, and how to see more.
func citeLastEvents(p *rule.Pass, v *rule.Verdict, object kube.Object) {
	const cited = 3
	events := p.Events(object)
	for _, e := range events[max(0, len(events)-cited):] {
		v.CiteEvent(e)
	}
	if warning, found := events.LatestWhere(func(e snapshot.Event) bool { return e.Warning }); found {
		v.CiteEvent(warning)
		v.AddDetail("its last warning was %s%s", warning.Reason, p.Ago(warning.Last))
	}
	if len(v.Evidence) == 0 {
		v.Cite(object, "is not ready")
	}
	ref := snapshot.RefOf(object)
	v.AddFix(finding.Safe, "read its events and its status").WithCommands(p.Kubectl.On("describe", ref))
	v.ToConfirm(p.Kubectl.On("describe", ref), p.Kubectl.On("get", ref, "-o", "yaml"))
}

// lastResort begins a verdict that gives way to any other about the same workload.
func lastResort(p *rule.Pass, since time.Time) *rule.Verdict {
	v := p.Verdict(cause.Unexplained, since)
	v.Confidence = finding.Possible
	v.LastResort = true
	return v
}
