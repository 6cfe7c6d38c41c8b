package queue

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// groupNames is how to speak of a PodGroup, which need not be in the evidence.
type groupNames struct {
	title, queue string
	// describe is the command that shows the group.
	describe string
}

func namesOf(p *rule.Pass, g *addon.PodGroup) groupNames {
	names := groupNames{title: "PodGroup " + g.Name, queue: "its queue", describe: pending.Describe(p, snapshot.PodGroups, g.Namespace, g.Name)}
	if g.Spec.Queue != "" {
		names.queue = "queue " + g.Spec.Queue
	}
	return names
}

// explainPodGroup says why Volcano does not start a group.
func explainPodGroup(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) {
	rule.ListOptional(p, &p.VolcanoQueues, "")
	// A group that is in its queue has passed the quota, whatever an old event says.
	queued := g.Status.Phase != "Pending" && g.Status.Phase != ""
	refusal, refused := p.EventsOf(g).LatestWhere(func(e snapshot.Event) bool { return !queued && isEnqueueRefusal(e) })
	if refused {
		v.CiteEvent(refusal)
	}
	var gang message.Gang
	if c := g.Conditions().Get("Unschedulable"); c.Status == metav1.ConditionTrue {
		v.Cite(g, "Unschedulable: %s", phrase.Clip(c.Message, 700))
		gang = message.ReadGang(c.Message)
	}

	if gang.Nodes == "" && explainClosedQueue(p, v, g) {
		return
	}
	if !queued && explainSmallQueue(p, v, g) {
		return
	}
	queueMayBeFull := !refused || message.Enqueue(refusal.Message).Sign == message.QuotaTaken
	if !queued && queueMayBeFull && explainFullQueue(p, v, g) {
		return
	}
	group := namesOf(p, g)
	switch {
	case refused:
		explainEnqueueRefusal(v, group, refusal.Message)
	case g.Status.Phase == "Pending":
		v.LimitConfidence(finding.Likely)
		v.SetSummary("Volcano has not admitted %s to %s", group.title, group.queue)
		v.AddDetail("it does so when the cluster and the queue have enough free resources for the whole group")
		v.AddFix(finding.Safe, "read the PodGroup's events. If there are none, check that Volcano's scheduler is running").
			WithCommands(group.describe)
	case gang.Incomplete():
		explainIncompleteGroup(v, group, gang)
	default:
		v.SetSummary("Volcano starts the pods of %s only together, and cannot place enough of them at once", group.title)
		if g.Spec.MinMember > 0 {
			v.AddDetail("the group needs %s, in %s", phrase.Count(g.Spec.MinMember, "pod"), group.queue)
		}
		if gang.Nodes != "" {
			v.AddDetail("for one of them, Volcano reports: %s", phrase.Quote(gang.Nodes))
		}
		v.AddFix(finding.Safe, "free or add capacity, or lower the group's minMember").WithCommands(group.describe)
	}
}

// explainIncompleteGroup is for a group that has fewer pods than it needs to start.
func explainIncompleteGroup(v *rule.Verdict, group groupNames, gang message.Gang) {
	v.SetSummary("%s has %s, and Volcano starts none until there are %d", group.title, phrase.Count(gang.Pods, "pod"), gang.Min)
	v.AddDetail("more nodes would not help")
	v.AddFix(finding.Safe, "find out why the other pods are not created, or lower the group's minMember to the number of replicas").
		WithCommands(group.describe)
}

// explainEnqueueRefusal explains the event with which one of Volcano's plugins keeps a group Pending.
func explainEnqueueRefusal(v *rule.Verdict, group groupNames, text string) {
	refusal := message.Enqueue(text)
	switch refusal.Sign {
	case message.ClusterFull:
		short := cmp.Or(refusal.Resource, "capacity")
		v.SetSummary("Volcano has not admitted %s: the cluster has too little idle %s for the whole group", group.title, short)
		v.AddDetail("Volcano's overcommit plugin also counts the groups that are already queued")
		v.AddFix(finding.Safe, "wait for other jobs to finish, add nodes with %s, or lower the group's minResources", short).
			WithCommands(group.describe)
	case message.NamespaceQuota:
		explainResourceQuota(v, group, cmp.Or(refusal.Resource, "quota"), text)
	default:
		quota := strings.TrimSpace(refusal.Resource + " quota")
		v.Severity = finding.Warning
		v.SetSummary("Volcano has not admitted %s: %s has too little %s left", group.title, group.queue, quota)
		v.AddFix(finding.Safe, "wait for other jobs in %s to finish, raise its capability, or lower the group's minResources", group.queue).
			WithCommands(group.describe)
	}
}

func explainResourceQuota(v *rule.Verdict, group groupNames, entry, text string) {
	v.SetSummary("Volcano has not admitted %s: a ResourceQuota in its namespace has too little %s left", group.title, entry)
	advice := "wait for other pods in the namespace to finish, make the job smaller, or ask for more %s in the ResourceQuota"
	if figures, known := message.EnqueueQuota(text); known {
		name := kube.QuotaResource(corev1.ResourceName(entry))
		requested, hard := kube.Units(name, figures.Requested), kube.Units(name, figures.Hard)
		unit := kube.UnitOf(name, requested)
		v.AddDetail("the group needs %s, and the quota allows %s, with %s in use",
			unit.Long(requested), unit.Short(hard), unit.Short(kube.Units(name, figures.Used)))
		if requested > hard {
			advice = "make the job smaller, or ask for more %s in the ResourceQuota. It would not fit even if the quota were unused"
		}
	}
	v.AddDetail("more nodes or a larger queue would not help")
	v.AddFix(finding.Safe, advice, entry).WithCommands(group.describe)
}
