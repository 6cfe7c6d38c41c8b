// Package scheduling explains pods that have no node.
package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Unbound finds why a pod has no node.
var Unbound = rule.Rule[*corev1.Pod]{
	Name: "unbound",
	Reads: []snapshot.Kind{
		snapshot.Events, snapshot.Pods, snapshot.Nodes, snapshot.Namespaces, snapshot.Leases,
		snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses, snapshot.VolumeAttachments, snapshot.CSIDrivers, snapshot.CSINodes, snapshot.StorageCapacities,
		snapshot.ResourceClaims, snapshot.ResourceClaimTemplates, snapshot.ResourceSlices, snapshot.DeviceClasses,
		snapshot.ConfigMaps, snapshot.NodePools, snapshot.NodeClaims, snapshot.Machines,
		snapshot.KueueWorkloads, snapshot.LocalQueues, snapshot.ClusterQueues, snapshot.PodGroups, snapshot.VolcanoQueues,
	},
	Applies:  func(pod *corev1.Pod) bool { return !kube.PodScheduled(pod) },
	Diagnose: judge,
}

// inquiry is the judging of one unbound pod.
type inquiry struct {
	*rule.Pass
	pod    *corev1.Pod
	author finding.Ref
	events snapshot.EventList
	word   word
	// earlier is the pod's own word, if a later one about a replica has taken its place.
	earlier word

	// brief is true of a pod in a mass failure that is not tested on every node.
	brief bool
	// result is nil if it is not, or the nodes are not known.
	result *placement.Result
	// unseen says what placement could not take into account. It is empty if that saw everything.
	unseen []string

	// reason is the entry of the scheduler's message that agrees with the cause, if one does.
	reason message.Reason
	// blocked are the nodes that the cause keeps the pod from, nearest first, and blocker is the first one's.
	blocked []placement.Node
	blocker placement.Blocker
}

func judge(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	q := &inquiry{Pass: p, pod: pod, author: p.WorkloadRef(pod), events: p.Events(pod)}
	q.word = lastWord(pod, q.events)
	q.markStartupTaints()
	q.askForPlacement()
	q.brief = !p.Planning && len(p.Nodes.All()) > 0 && backlogOf(p).brief(pod)
	if !p.Planning && !q.brief {
		q.place()
	}
	v := q.decide()
	if v == nil || v.Cause == "" {
		return v
	}
	if q.brief && kube.PodCondition(pod, corev1.PodScheduled).Message == q.word.text {
		// The condition says the same, and an event is slow to mask.
		q.word.event = nil
	}
	q.word.cite(v, pod)
	q.earlier.cite(v, pod)
	if len(v.Evidence) == 0 {
		v.Cite(pod, "has had no node%s", p.For(v.Since))
	}
	if q.result != nil {
		v.Nodes = q.groups(v.Cause)
	}
	return v
}

func (q *inquiry) decide() *rule.Verdict {
	if v := q.gated(); v != nil {
		return v
	}
	claim, unqueued, held := q.claims(), q.unqueued(), q.notEnqueued()
	switch {
	case claim != nil:
		return claim
	case unqueued != nil:
		return unqueued
	case held != nil:
		return held
	case q.word.text == "" && q.Shows(q.pod, snapshot.Status|snapshot.Conditions):
		return q.silence()
	case q.Planning:
		q.askForSupply()
		return rule.NotStuck()
	}
	q.askForSupply()
	if !q.brief {
		q.catchUp()
	}
	if v := q.outage(); v != nil {
		// Bringing the nodes back comes before anything that an autoscaler needs.
		first := v.Fixes[0]
		v.Fixes = v.Fixes[1:]
		q.addContext(v)
		v.Fixes = slices.Insert(v.Fixes, 0, first)
		return v
	}
	v := q.lead()
	if v == nil {
		return nil
	}
	q.setPrecedent(v)
	q.addContext(v)
	q.adviseOnUnreachable(v)
	return v
}

// addContext adds what other schedulers, autoscalers and preemption mean for the verdict.
func (q *inquiry) addContext(v *rule.Verdict) {
	q.otherScheduler(v)
	q.supply(v)
	q.preemption(v)
}

func (q *inquiry) start(code cause.Code) *rule.Verdict {
	return q.Verdict(code, kube.Oldest(q.pod.CreationTimestamp.Time, q.word.since))
}

// askForPlacement asks for all that the filters read about this pod.
func (q *inquiry) askForPlacement() {
	rule.List(q.Pass, &q.Nodes, "")
	if len(kube.PVCsOf(q.pod)) > 0 {
		rule.List(q.Pass, &q.PVCs, q.pod.Namespace)
	}
	if len(q.pod.Spec.ResourceClaims) > 0 {
		rule.List(q.Pass, &q.ResourceClaims, q.pod.Namespace)
		rule.ListOptional(q.Pass, &q.ResourceClaimTemplates, q.pod.Namespace)
		rule.List(q.Pass, &q.DeviceClasses, "")
	}
	if len(q.Nodes.All()) == 0 || !q.Nodes.Known("") {
		rule.ListOptional(q.Pass, &q.Pods, q.pod.Namespace)
		return
	}
	for _, need := range placement.Needs(q.Snapshot, q.pod) {
		if need.Kind != snapshot.Pods || slices.ContainsFunc(q.Nodes.All(), func(n *corev1.Node) bool { return !q.ListsPods(n) }) {
			q.Want(need)
		}
	}
	if failure, _ := q.Attempt(snapshot.List(snapshot.Pods, "")); failure != "" {
		rule.ListOptional(q.Pass, &q.Pods, q.pod.Namespace)
	}
	if rule.Memo(q.Pass, selectsNamespaces{}, func() bool { return slices.ContainsFunc(q.Pods.All(), placement.SelectsNamespaces) }) {
		rule.List(q.Pass, &q.Namespaces, "")
	}
}

type selectsNamespaces struct{}

const unseenNodes = "the other nodes"

func (q *inquiry) place() {
	if len(q.Nodes.All()) == 0 {
		return
	}
	cluster, err := q.Placement()
	if err != nil {
		q.unseen = []string{err.Error()}
		return
	}
	q.result = cluster.Filter(q.pod)
	if len(q.Leaving) > 0 {
		if staying := q.result.Where(func(n placement.Node) bool { return !slices.Contains(q.Leaving, n.Name) }); len(staying) > 0 {
			q.result = &placement.Result{Nodes: staying, Untested: q.result.Untested}
		}
	}
	q.unseen = slices.Clone(q.result.Untested)
	if !q.allNodes() {
		q.unseen = append(q.unseen, unseenNodes)
	}
}

// allNodes is true if the snapshot has every node.
func (q *inquiry) allNodes() bool {
	if q.word.Nodes > 0 && q.Nodes.Coverage("") != snapshot.Complete {
		return len(q.Nodes.All()) >= q.word.Nodes
	}
	return q.Nodes.Known("")
}

func (q *inquiry) groups(code cause.Code) []finding.NodeGroup {
	groups := q.result.Groups()
	unseen := slices.DeleteFunc(slices.Clone(q.unseen), func(what string) bool { return what == unseenNodes })
	for i := range groups {
		if len(groups[i].Blockers) == 0 {
			groups[i].Untested = phrase.List(unseen, 3)
		} else if q.mayTolerate() {
			groups[i].Blockers = doubtTaints(groups[i].Blockers)
		}
	}
	// A node that could not be tested is no nearer than one that is known to fail only on the cause.
	unknown := len(groups) > 0 && groups[0].Untested != ""
	other := func(b finding.Blocker) bool { return b.Cause != code }
	if unknown && code != cause.NodeSelectorMismatch && len(groups) > 1 && !slices.ContainsFunc(groups[1].Blockers, other) {
		groups[0], groups[1] = groups[1], groups[0]
	}
	return groups
}

// explain words the verdict for its cause.
func (q *inquiry) explain(v *rule.Verdict) {
	explainers := map[cause.Code]func(*rule.Verdict){
		cause.InsufficientResources:     q.resources,
		cause.TooManyPods:               q.podCount,
		cause.NodeSelectorMismatch:      q.selectorOrFeature,
		cause.UntoleratedTaint:          q.taint,
		cause.NodeUnavailable:           q.unavailable,
		cause.NodeCordoned:              q.cordon,
		cause.NoNodes:                   q.noNodes,
		cause.PodAffinityUnsatisfied:    q.affinity,
		cause.PodAntiAffinityConflict:   q.antiAffinity,
		cause.TopologySpreadUnsatisfied: q.spread,
		cause.HostPortConflict:          q.hostPort,
		cause.VolumeNodeConflict:        q.volumeElsewhere,
		cause.VolumeLimitExceeded:       q.volumeLimit,
		cause.ClaimInUse:                q.claimInUse,
		cause.ClaimMissing:              q.claimInMessage,
		cause.ClaimUnbound:              q.claimInMessage,
		cause.NoMatchingVolume:          q.claimInMessage,
		cause.ProvisioningFailed:        q.claimInMessage,
		cause.DeviceUnavailable:         q.devices,
		cause.QueueWait:                 q.queue,
	}
	if explain, found := explainers[v.Cause]; found {
		explain(v)
		return
	}
	why := q.blocker.Detail
	if why == "" {
		why = q.reason.Text
	}
	v.SetSummary("no node takes it: %s", phrase.Quote(why))
	v.AddFix(finding.Safe, "read what the scheduler says of it").WithCommands(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
}

// otherScheduler lowers the confidence in what the default filters found for a pod that another scheduler places.
func (q *inquiry) otherScheduler(v *rule.Verdict) {
	name := q.pod.Spec.SchedulerName
	if name == "" || name == corev1.DefaultSchedulerName {
		return
	}
	v.AddDetail("it is placed by scheduler %q, whose rules may differ from the default ones tested here", name)
	if v.LimitConfidence(finding.Likely); q.reason.Cause != v.Cause {
		v.LimitConfidence(finding.Possible)
	}
}

// where words the blocked nodes, or failing those the count in the scheduler's message.
func (q *inquiry) where() string {
	switch {
	case len(q.blocked) > 0:
		return phrase.Plural(len(q.blocked), "node ", "nodes ") + phrase.List(placement.Names(q.blocked), 3)
	case q.reason.Count == 1 && q.ownNode() != "" && q.reason.Cause != cause.NodeSelectorMismatch:
		return "node " + q.ownNode()
	case q.reason.Count > 0 && q.reason.Count < q.word.Nodes:
		return phrase.Count(q.reason.Count, "node") + " of " + phrase.Number(q.word.Nodes)
	case q.word.Nodes == 1:
		return "the only node"
	case q.reason.Count == 2:
		return "both nodes"
	case q.reason.Count > 0:
		return "all " + phrase.Count(q.reason.Count, "node")
	}
	return "the nodes"
}

// ownNode returns the one node that the pod asks for by name, or nothing.
func (q *inquiry) ownNode() string {
	alternatives := placement.NodeRequirements(q.pod)
	for _, d := range alternatives[0] {
		if len(alternatives) == 1 && (d.Field || d.Key == corev1.LabelHostname) && d.Operator == corev1.NodeSelectorOpIn && len(d.Values) == 1 {
			return d.Values[0]
		}
	}
	return ""
}

// agree chooses the verb form that agrees with where.
func (q *inquiry) agree(one, many string) string {
	if len(q.blocked) > 0 {
		return phrase.Plural(len(q.blocked), one, many)
	}
	return phrase.Plural(q.reason.Count, one, many)
}

// predecessor is true if an event is about a pod that this one replaces.
func (q *inquiry) predecessor(e snapshot.Event) bool {
	name := e.Object.InvolvedObject.Name
	prefix := q.pod.GenerateName
	if cut := strings.LastIndexByte(q.pod.Name, '-'); prefix == "" && q.author.Kind != "Pod" && cut > 0 {
		prefix = q.pod.Name[:cut+1]
	}
	return prefix != "" && strings.HasPrefix(name, prefix) && !strings.Contains(name[len(prefix):], "-")
}
