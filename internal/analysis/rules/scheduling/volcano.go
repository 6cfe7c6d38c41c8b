package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Unqueued finds Volcano PodGroups that have no pods, because those are made only once the group is in its queue.
var Unqueued = rule.Rule[*addon.PodGroup]{
	Name:  "unqueued",
	Reads: []snapshot.Kind{snapshot.Events, snapshot.VolcanoQueues},
	Applies: func(g *addon.PodGroup) bool {
		// Volcano makes such a group for pods that exist already, and it may outlive them.
		adopted := strings.HasPrefix(g.Name, "podgroup-")
		return g.Status.Phase == "Pending" && g.DeletionTimestamp == nil && !adopted
	},
	Diagnose: func(p *rule.Pass, g *addon.PodGroup) *rule.Verdict {
		if slices.ContainsFunc(p.Pods.In(g.Namespace), func(pod *corev1.Pod) bool { return member(p, pod, g) }) {
			return nil
		}
		since, events := g.CreationTimestamp.Time, p.Events(g)
		for _, e := range events {
			since = kube.Oldest(since, e.First)
		}
		v := startWait(p, g, since, "Volcano has not let it into its queue yet")
		switch {
		case p.Shows(g, snapshot.Status) || len(events) == 0:
			v.Cite(g, "is Pending")
		case message.Unqueued(events[len(events)-1].Message):
			v.LimitConfidence(finding.Likely)
			v.CiteEvent(events[len(events)-1])
		default:
			// Only its events are known, and the last shows that it has moved on.
			return nil
		}
		gang(p, v, g)
		v.AddDetail("Volcano's job controller makes no pods while a group is Pending")
		return v
	},
}

// Podless finds the PodGroups of Volcano's own Jobs that are in their queue, and whose pods are not being created.
// The group of another controller may come before its pods, or outlive them.
var Podless = rule.Rule[*addon.PodGroup]{
	Name:  "podless",
	Reads: []snapshot.Kind{snapshot.Events},
	Applies: func(g *addon.PodGroup) bool {
		owner := metav1.GetControllerOfNoCopy(g)
		return g.Status.Phase == "Inqueue" && g.DeletionTimestamp == nil && owner != nil && strings.HasPrefix(owner.APIVersion, "batch.volcano.sh/")
	},
	Diagnose: func(p *rule.Pass, g *addon.PodGroup) *rule.Verdict {
		job := metav1.GetControllerOfNoCopy(g).Name
		// Volcano names each pod after its Job.
		ofTheJob := func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, job+"-") }
		if g.Spec.MinMember == 0 || !p.Pods.Known(g.Namespace) || slices.ContainsFunc(p.Pods.In(g.Namespace), ofTheJob) {
			return nil
		}
		since := g.CreationTimestamp.Time
		for _, e := range p.Events(g) {
			if message.Enqueue(e.Message).Cause != "" {
				since = kube.Newest(since, e.Last)
			}
		}
		v := p.Verdict(cause.Unexplained, since)
		v.MarkVague(finding.Possible)
		v.AllowTime(p.Thresholds.Unscheduled, "Volcano has not created its pods yet")
		v.Cite(g, "is Inqueue, and has no pods")
		v.SetSummary("Volcano has let PodGroup %s into its queue, and none of its pods has been created", g.Name)
		v.AddFix(finding.Safe, "read the events of the Volcano Job, which name a quota or a webhook that refuses its pods; if it has none, check that Volcano's controller runs").
			WithCommands(p.Kubectl.On("describe", typed("jobs.batch.volcano.sh", g.Namespace, job)))
		return v
	},
}

// uidLength is that of the suffix with which Volcano makes a job's name its group's.
const uidLength = len("-00000000-0000-0000-0000-000000000000")

// member is true if the pod is of the group. Where text does not show that, their names tell.
func member(p *rule.Pass, pod *corev1.Pod, g *addon.PodGroup) bool {
	if name := pod.Annotations[addon.PodGroupAnnotation]; name != "" || !p.Pasted(pod) {
		return name == g.Name
	}
	job := g.Name
	if cut := len(job) - uidLength; cut > 0 && strings.Count(job[cut:], "-") == 5 {
		job = job[:cut]
	}
	return strings.HasPrefix(pod.Name, job+"-")
}

// podGroup returns the pod's Volcano group, or nil.
func (q *inquiry) podGroup() *addon.PodGroup {
	if name := q.pod.Annotations[addon.PodGroupAnnotation]; name != "" {
		rule.ListOptional(q.Pass, &q.PodGroups, q.pod.Namespace)
		rule.ListOptional(q.Pass, &q.VolcanoQueues, "")
		return q.PodGroups.Get(q.pod.Namespace, name)
	}
	groups := q.PodGroups.In(q.pod.Namespace)
	if i := slices.IndexFunc(groups, func(g *addon.PodGroup) bool { return member(q.Pass, q.pod, g) }); i >= 0 {
		return groups[i]
	}
	return nil
}

// unqueued covers a pod whose group Volcano keeps out of its queue, which it need not tell the pod.
func (q *inquiry) unqueued() *rule.Verdict {
	g := q.podGroup()
	if g == nil || g.Status.Phase != "Pending" || (q.word.text == "" && len(g.Conditions())+len(q.EventsOf(g)) == 0) {
		return nil
	}
	v := startWait(q.Pass, q.pod, kube.Oldest(q.pod.CreationTimestamp.Time, q.word.since), "Volcano has not let it into its queue yet")
	gang(q.Pass, v, g)
	return v
}

// queue explains a pod that a gang scheduler has refused.
func (q *inquiry) queue(v *rule.Verdict) {
	if g := q.podGroup(); g != nil {
		gang(q.Pass, v, g)
		return
	}
	describe := q.Kubectl.Command(q.pod.Namespace, "describe", "podgroups")
	switch kueue, said := message.Queue(q.word.text), message.ReadGang(q.word.text); {
	case kueue.Means != "":
		v.SetSummary("Kueue holds it: its ClusterQueue %s", kueue.Means)
		v.AddFix(finding.Safe, "%s", phrase.Or(kueue.Remedy, "ask for less, or free or raise the quota of flavor "+kueue.Key)).
			WithCommands(q.Kubectl.Command(q.pod.Namespace, "describe", string(snapshot.KueueWorkloads)))
	case message.Enqueue(q.word.text).Cause != "":
		group{v: v, title: "its PodGroup", queue: "its queue", describe: describe}.refused(q.word.text)
	case said.Incomplete():
		group{v: v, title: "its PodGroup", describe: describe}.incomplete(said)
	default:
		v.SetSummary("its gang scheduler or queue has not admitted it: %s", phrase.Quote(q.word.text))
		v.AddDetail("such pods start only when the whole group fits, and its queue has quota for it")
		v.AddFix(finding.Safe, "read the status of its PodGroup, then free or add room, or lower the group's minimum").WithCommands(describe)
	}
}

// group words the verdict on a PodGroup, which need not be in the evidence.
type group struct {
	v *rule.Verdict
	// title and queue name the group and its queue, and describe is the command that shows the group.
	title, queue, describe string
}

func groupOf(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) group {
	named := group{v: v, title: "PodGroup " + g.Name, queue: "its queue", describe: p.Kubectl.On("describe", typed(snapshot.PodGroups, g.Namespace, g.Name))}
	if g.Spec.Queue != "" {
		named.queue = "queue " + g.Spec.Queue
	}
	return named
}

// gang explains why Volcano does not start a group.
func gang(p *rule.Pass, v *rule.Verdict, g *addon.PodGroup) {
	rule.ListOptional(p, &p.VolcanoQueues, "")
	// A group that is in its queue has passed the quota, whatever an old event says.
	queued := g.Status.Phase != "Pending" && g.Status.Phase != ""
	refusal, refused := p.EventsOf(g).LatestWhere(func(e snapshot.Event) bool { return !queued && message.Enqueue(e.Message).Cause != "" })
	if refused {
		v.CiteEvent(refusal)
	}
	var said message.Gang
	if c := g.Conditions().Get("Unschedulable"); c.Status == metav1.ConditionTrue {
		v.Cite(g, "Unschedulable: %s", phrase.Clip(c.Message, 700))
		said = message.ReadGang(c.Message)
	}
	named, blamesQueue := groupOf(p, v, g), !refused || message.Enqueue(refusal.Message).Sign == message.QuotaTaken
	switch {
	case said.Nodes == "" && queueIsShut(p, v, g):
	case !queued && (overCapability(p, v, g) || blamesQueue && queueIsFull(p, v, g)):
	case refused:
		named.refused(refusal.Message)
	case g.Status.Phase == "Pending":
		v.LimitConfidence(finding.Likely)
		v.SetSummary("Volcano has not let %s into %s", named.title, named.queue)
		v.AddDetail("it does so once the cluster and the queue have room for the whole group")
		v.AddFix(finding.Safe, "read the group's events; if it has none, check that Volcano's scheduler runs").WithCommands(named.describe)
	case said.Incomplete():
		named.incomplete(said)
	default:
		v.SetSummary("Volcano starts the pods of %s only together, and cannot place enough of them at once", named.title)
		if g.Spec.MinMember > 0 {
			v.AddDetail("the group needs %s, in %s", phrase.Count(g.Spec.MinMember, "pod"), named.queue)
		}
		if said.Nodes != "" {
			v.AddDetail("of one pod it says: %s", phrase.Quote(said.Nodes))
		}
		v.AddFix(finding.Safe, "free or add room, or lower the group's minMember").WithCommands(named.describe)
	}
}

// incomplete explains a group that has fewer pods than it needs to start.
func (g group) incomplete(said message.Gang) {
	g.v.SetSummary("%s has %s, and Volcano starts none until there are %d", g.title, phrase.Count(said.Pods, "pod"), said.Min)
	g.v.AddDetail("more room would not help")
	g.v.AddFix(finding.Safe, "find why the other pods are not created, or lower the group's minMember to the number of replicas").WithCommands(g.describe)
}

// refused explains the event with which one of Volcano's plugins keeps a group Pending.
func (g group) refused(text string) {
	v, said := g.v, message.Enqueue(text)
	switch said.Sign {
	case message.ClusterFull:
		short := phrase.Or(said.Resource, "capacity")
		v.SetSummary("Volcano holds %s: the cluster has too little idle %s for the whole group", g.title, short)
		v.AddDetail("its overcommit plugin counts what the groups that are already queued need as well")
		v.AddFix(finding.Safe, "wait for other jobs to finish, add nodes with %s, or lower the group's minResources", short).WithCommands(g.describe)
	case message.NamespaceQuota:
		entry := phrase.Or(said.Resource, "quota")
		v.SetSummary("Volcano holds %s: a ResourceQuota of its namespace has too little %s left", g.title, entry)
		figures, known := message.EnqueueQuota(text)
		if known {
			v.AddDetail("the group needs %s, and the quota allows %s, with %s in use", &figures.Requested, &figures.Hard, &figures.Used)
		}
		v.AddDetail("room in the cluster or in the queue would not help")
		if known && figures.Requested.Cmp(figures.Hard) > 0 {
			v.AddFix(finding.Safe, "make the job smaller, or have %s raised in the ResourceQuota; it would not fit even the unused quota", entry).WithCommands(g.describe)
			return
		}
		v.AddFix(finding.Safe, "wait for other pods of the namespace to end, make the job smaller, or have %s raised in the ResourceQuota", entry).WithCommands(g.describe)
	default:
		v.Severity = finding.Warning
		v.SetSummary("Volcano holds %s: %s has too little %s left for it", g.title, g.queue, strings.TrimSpace(said.Resource+" quota"))
		v.AddFix(finding.Safe, "wait for other jobs of %s to finish, raise its capability, or lower the group's minResources", g.queue).WithCommands(g.describe)
	}
}
