// Package queue explains jobs and pods that Kueue or Volcano holds back.
package queue

import (
	"cmp"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Explain is for a pod that a queue or a gang scheduler has refused.
func Explain(s *pending.State, v *rule.Verdict) {
	if g := podGroupOf(s); g != nil {
		explainPodGroup(s.Pass, v, g)
		return
	}
	text := s.Message.Text
	group := groupNames{title: "its PodGroup", queue: "its queue", describe: s.Kubectl.Command(s.Pod.Namespace, "describe", "podgroups")}
	kueue := message.Queue(text)
	gang := message.ReadGang(text)
	switch {
	case kueue.Means != "":
		v.SetSummary("Kueue has not admitted it: its ClusterQueue %s", kueue.Means)
		v.AddFix(kueue.Risk(), "%s", cmp.Or(kueue.Remedy, "request less, or free or raise the quota of flavor "+kueue.Key)).
			WithCommands(s.Kubectl.Command(s.Pod.Namespace, "describe", string(snapshot.KueueWorkloads)))
	case message.Enqueue(text).Cause != "":
		explainEnqueueRefusal(v, group, text)
	case gang.Incomplete():
		explainIncompleteGroup(v, group, gang)
	default:
		v.SetSummary("its gang scheduler or queue has not admitted it: %s", phrase.Quote(text))
		v.AddDetail("these pods start only when the whole group fits and its queue has enough quota")
		v.AddFix(finding.Safe, "read the status of its PodGroup, then free or add capacity, or lower the group's minMember").
			WithCommands(group.describe)
	}
}

// startWait begins the verdict on an object that a queue holds.
func startWait(p *rule.Pass, object kube.Object, since time.Time, awaiting string) *rule.Verdict {
	v := p.Verdict(cause.QueueWait, since)
	v.AllowTime(p.Thresholds.Unscheduled, "%s", awaiting)
	// The object may be much older than its events, so they cannot show that the wait is short.
	ageUnknown := snapshot.AddOnOf(object) != nil && !p.Shows(object, snapshot.Age)
	if ageUnknown && !v.Due() {
		v.Since = time.Time{}
	}
	return v
}
