package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (q *inquiry) resources(v *rule.Verdict) {
	if q.blocker.Shortage == nil {
		q.resourcesByMessage(v)
		return
	}
	s, nearest := *q.blocker.Shortage, q.blocked[0]
	amount := func(units int64) string { return kube.Quantity(s.Resource, units) }
	var largest, free int64
	for _, n := range q.blocked {
		if other := shortage(n, s.Resource); other != nil {
			largest, free = max(largest, other.Allocatable), free+other.Free()
		} else {
			largest = max(largest, kube.Units(s.Resource, n.Status.Allocatable[s.Resource]))
		}
	}
	needs := fmt.Sprintf("%s %s", amount(s.Requested), s.Resource)
	among := "node"
	if len(q.blocked) < len(q.result.Nodes) {
		among = "node that it may use"
	}
	switch {
	case largest == 0:
		v.SetSummary("it needs %s, and no %s has any", needs, among)
		q.absentResource(v, s.Resource)
		return
	case largest < s.Requested:
		v.SetSummary("it needs %s, which is too big for any %s: the largest has %s even when empty", needs, among, amount(largest))
		q.unitSlip(v, s.Resource, s.Requested, largest)
	case free >= s.Requested:
		v.SetSummary("it needs %s, and the free room is fragmented: %s is free across %s, but only %s on the roomiest", needs, amount(free), phrase.Count(len(q.blocked), "node"), amount(s.Free()))
	default:
		v.SetSummary("it needs %s, and every %s is full: the roomiest has %s free", needs, among, amount(s.Free()))
	}
	q.measure(v)
	for _, b := range nearest.Blockers {
		if b.Cause == cause.InsufficientResources && b.Shortage != nil {
			q.arithmetic(v, nearest, *b.Shortage)
		}
	}
	if s.Free() > 0 && !corehelpers.IsExtendedResourceName(s.Resource) {
		v.AddFix(finding.Restarts, "lower the %s request of %s to %s in all, if it can do with that", s.Resource, q.author, amount(s.Free())).WithAction(finding.SetResources)
	}
	if !s.TooBig() {
		v.AddFix(finding.Restarts, "free %s %s on %s by moving or shrinking other pods", amount(s.Short()), s.Resource, nearest.Name)
	}
	if q.tied() {
		v.AddFix(finding.Restarts, "give %s a priorityClassName high enough to displace other pods from its node", q.author)
	} else {
		v.AddFix(finding.Safe, "add a node with at least %s allocatable beyond its DaemonSets", needs).WithAction(finding.AddNode)
	}
}

// measuredNodes is how many of the nearest nodes have their shortages given as numbers.
const measuredNodes = 5

// measure gives no numbers if the nodes' other pods were not seen, since the room would seem free.
func (q *inquiry) measure(v *rule.Verdict) {
	if slices.Contains(q.unseen, placement.UnseenPods) {
		return
	}
	for _, n := range q.blocked[:min(measuredNodes, len(q.blocked))] {
		for _, b := range n.Blockers {
			if s := b.Shortage; s != nil {
				v.Measure(snapshot.RefOf(n.Node), s.Resource, s.Requested, s.Used, s.Allocatable)
			}
		}
	}
}

func shortage(n placement.Node, name corev1.ResourceName) *placement.Shortage {
	for _, b := range n.Blockers {
		if b.Shortage != nil && b.Shortage.Resource == name {
			return b.Shortage
		}
	}
	return nil
}

func (q *inquiry) arithmetic(v *rule.Verdict, n placement.Node, s placement.Shortage) {
	amount := func(units int64) string { return kube.Quantity(s.Resource, units) }
	v.AddDetail("it requests %s %s%s. Node %s has %s allocatable and %s requested, so it is %s short",
		amount(s.Requested), s.Resource, q.breakdown(s.Resource), n.Name, amount(s.Allocatable), amount(s.Used), amount(s.Short()))
	if holders := q.holders(n, s.Resource); holders != "" && !s.TooBig() {
		v.AddDetail("its %s is held by %s", s.Resource, holders)
	}
}

// breakdown says what makes up the pod's request: " (app 500m + proxy 100m)".
func (q *inquiry) breakdown(name corev1.ResourceName) string {
	units := func(list corev1.ResourceList) int64 { return kube.Units(name, list[name]) }
	if own := q.pod.Spec.Resources; own != nil && units(own.Requests) > 0 {
		return " (set for the pod as a whole)"
	}
	var parts []string
	var running int64
	var largestInit kube.Container
	for _, c := range kube.Containers(q.pod) {
		switch request := units(c.Resources.Requests); {
		case request == 0:
		case !c.Init:
			running += request
			parts = append(parts, c.Name+" "+kube.Quantity(name, request))
		case largestInit.Container == nil || request > units(largestInit.Resources.Requests):
			largestInit = c
		}
	}
	overhead := units(q.pod.Spec.Overhead)
	if largestInit.Container != nil && units(kube.Requests(q.pod)) > running+overhead {
		return fmt.Sprintf(" (%s needs %s, more than the containers that follow it)", largestInit.Title(), kube.Quantity(name, units(largestInit.Resources.Requests)))
	}
	if overhead > 0 {
		parts = append(parts, "runtime overhead "+kube.Quantity(name, overhead))
	}
	switch len(parts) {
	case 0:
		return ""
	case 1:
		return " (container " + strings.Fields(parts[0])[0] + ")"
	}
	return " (" + strings.Join(parts, " + ") + ")"
}

// holders names the workloads that request most of a resource on a node.
func (q *inquiry) holders(n placement.Node, name corev1.ResourceName) string {
	held := map[string]int64{}
	for _, pod := range n.Pods {
		units := kube.Units(name, kube.Requests(pod)[name])
		if name == corev1.ResourcePods {
			units = 1
		}
		if units > 0 && pod.Namespace != snapshot.UnknownNamespace {
			held[q.Snapshot.Lineage(pod).Top().String()] += units
		}
	}
	owners := slices.SortedFunc(maps.Keys(held), func(a, b string) int { return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a, b)) })
	for i, owner := range owners {
		owners[i] = fmt.Sprintf("%s (%s)", owner, kube.Quantity(name, held[owner]))
	}
	return phrase.List(owners, 3)
}

// unitSlip points out a request that would be ordinary in the next smaller unit.
func (q *inquiry) unitSlip(v *rule.Verdict, name corev1.ResourceName, requested, largest int64) {
	switch {
	case name == corev1.ResourceCPU && requested >= 100_000 && requested%1000 == 0 && requested/1000 <= largest:
		v.AddDetail("%d means whole cores; %dm may be what was meant", requested/1000, requested/1000)
	case name == corev1.ResourceMemory && requested >= 100<<30 && requested%(1<<30) == 0 && requested>>10 <= largest:
		v.AddDetail("%dMi may be what was meant", requested>>30)
	}
}

func (q *inquiry) absentResource(v *rule.Verdict, name corev1.ResourceName) {
	for _, n := range q.result.Nodes {
		if capacity, listed := n.Status.Capacity[name]; listed {
			allocatable := n.Status.Allocatable[name]
			v.Cite(n.Node, "%s: capacity %s, allocatable %s", name, capacity.String(), allocatable.String())
			if allocatable.IsZero() {
				v.AddDetail("node %s lists %s with none allocatable", n.Name, name)
			}
			break
		}
	}
	q.provide(v, name)
}

// provide says how to get a resource of which the nodes have none.
func (q *inquiry) provide(v *rule.Verdict, name corev1.ResourceName) {
	if corehelpers.IsExtendedResourceName(name) {
		v.AddFix(finding.Safe, "check that the device plugin for %s runs on the nodes that have the hardware, or add such a node", name)
	} else {
		v.AddFix(finding.Safe, "set aside %s on a node", name)
	}
	v.AddFix(finding.Restarts, "remove %s from the resources of %s if it does not need it", name, q.author)
}

// shownWithout returns a node that lists a resource with an amount of zero, if no known node has any.
func (q *inquiry) shownWithout(name corev1.ResourceName) (found *corev1.Node) {
	for _, node := range q.Nodes.All() {
		switch amount, listed := node.Status.Allocatable[name]; {
		case !amount.IsZero():
			return nil
		case listed && found == nil:
			found = node
		}
	}
	return found
}

func (q *inquiry) resourcesByMessage(v *rule.Verdict) {
	var lacking, needs []string
	requests := kube.Requests(q.pod)
	reasons := q.word.about(cause.InsufficientResources)
	for _, r := range reasons {
		name := corev1.ResourceName(r.Resource)
		// Karpenter and older releases of Volcano do not say which resource is short.
		r.Resource = phrase.Or(r.Resource, "cpu or memory")
		lacking = append(lacking, r.Resource)
		if request, known := requests[name]; known {
			needs = append(needs, kube.Quantity(name, kube.Units(name, request))+" "+r.Resource)
			v.AddDetail("it requests %s%s", needs[len(needs)-1], q.breakdown(name))
		}
		if len(reasons) > 1 {
			v.AddDetail("%s %s too little %s", phrase.Count(r.Count, "node"), phrase.Plural(r.Count, "has", "have"), r.Resource)
		}
	}
	what := strings.Join(lacking, " or ")
	v.SetSummary("too little %s is free on %s", what, q.where())
	switch {
	case q.tied():
		v.SetSummary("too little %s is free on %s", what, strings.TrimPrefix(q.ownNode()+", the one node that it can run on", ", "))
	case len(needs) > 0:
		v.SetSummary("it needs %s, and too little is free on %s", phrase.List(needs, 4), q.where())
	}
	if node := q.shownWithout(corev1.ResourceName(what)); node != nil {
		v.AddDetail("node %s has no allocatable %s at all", node.Name, what)
		// Nodes that are not shown may have some, all of it taken.
		if q.provide(v, corev1.ResourceName(what)); len(q.Nodes.All()) >= q.reason.Count {
			return
		}
	}
	v.AddDetail("the scheduler counts what pods request, not what they use, so an idle node can be full")
	v.AddFix(finding.Restarts, "lower the %s request of %s, or of the pods that hold the room", what, q.author)
	if q.tied() {
		v.AddFix(finding.Restarts, "give %s a priorityClassName high enough to displace other pods from its node", q.author)
	} else {
		v.AddFix(finding.Safe, "add a node, or use larger ones").WithAction(finding.AddNode)
	}
}

func (q *inquiry) podCount(v *rule.Verdict) {
	v.SetSummary("%s %s as many pods as %s may", q.where(), q.agree("runs", "run"), q.agree("it", "they"))
	if s := q.blocker.Shortage; s != nil {
		q.measure(v)
		n := q.blocked[0]
		v.AddDetail("node %s has %s and allows %d", n.Name, phrase.Count(s.Used, "pod"), s.Allocatable)
		if holders := q.holders(n, corev1.ResourcePods); holders != "" && !q.Pasted(n.Node) {
			v.AddDetail("most are of %s", holders)
		}
	}
	v.AddDetail("the limit is the kubelet's maxPods, which cloud network plugins derive from the machine type")
	v.AddFix(finding.Restarts, "move or remove a pod from %s", q.agree(q.where(), "one of those nodes"))
	v.AddFix(finding.Safe, "add a node, or raise maxPods if the pod network has the addresses")
}
