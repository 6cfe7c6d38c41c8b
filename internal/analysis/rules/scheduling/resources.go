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
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// measuredNodes is how many of the nearest nodes have their shortages given as numbers.
const measuredNodes = 5

func explainResources(s *pending.State, v *rule.Verdict) {
	if s.Blocker.Shortage == nil {
		explainResourcesFromMessage(s, v)
		return
	}
	short := *s.Blocker.Shortage
	name, unit := short.Resource, short.Unit()
	request := unit.Long(short.Requested)
	candidate := "node"
	if len(s.Blocked) < len(s.Result.Nodes) {
		candidate = "eligible node"
	}
	largest, free := largestAndFree(s.Blocked, name)
	switch {
	case largest == 0:
		v.SetSummary("the pod requests %s, but no %s has any", request, candidate)
		citeListedResource(s, v, name)
		adviseOnAbsentResource(s, v, name)
		return
	case largest < short.Requested:
		v.SetSummary("the pod requests %s, which is too big for any %s: the largest has %s allocatable", request, candidate, unit.Short(largest))
		suggestSmallerUnit(v, name, short.Requested, largest)
	case free >= short.Requested:
		v.SetSummary("the pod requests %s, but the free %s is fragmented: %s have %s free in total, and at most %s on one node",
			request, kube.ResourceTitle(name), phrase.Count(len(s.Blocked), "node"), unit.Short(free), unit.Short(short.Free()))
	case short.Free() == 0:
		v.SetSummary("the pod requests %s, but every %s is full", request, candidate)
	default:
		v.SetSummary("the pod requests %s, but every %s is too full: none has more than %s free", request, candidate, unit.Short(short.Free()))
	}
	measure(s, v)
	nearest := s.Blocked[0]
	for _, b := range nearest.Blockers {
		if b.Cause == cause.InsufficientResources && b.Shortage != nil {
			explainShortage(s, v, nearest, *b.Shortage)
		}
	}
	adviseOnShortage(s, v, nearest, short)
}

// largestAndFree returns the most that one of the nodes has allocatable, and what those that are short have free in total.
func largestAndFree(nodes []placement.Node, name corev1.ResourceName) (largest, free int64) {
	for _, n := range nodes {
		if short := n.Shortage(name); short != nil {
			largest = max(largest, short.Allocatable)
			free += short.Free()
		} else {
			largest = max(largest, kube.Units(name, n.Status.Allocatable[name]))
		}
	}
	return largest, free
}

// measure gives no numbers if the nodes' other pods are not known, since the nodes would then seem empty.
func measure(s *pending.State, v *rule.Verdict) {
	if slices.Contains(s.Untested, placement.UnseenPods) {
		return
	}
	for _, n := range s.Blocked[:min(measuredNodes, len(s.Blocked))] {
		for _, b := range n.Blockers {
			if short := b.Shortage; short != nil {
				v.Measure(snapshot.RefOf(n.Node), short.Resource, short.Requested, short.Used, short.Allocatable)
			}
		}
	}
}

func explainShortage(s *pending.State, v *rule.Verdict, n placement.Node, short placement.Shortage) {
	unit := short.Unit()
	allocatable, missing := unit.Short(short.Allocatable), unit.Short(short.Short())
	v.AddDetail("it requests %s%s", unit.Long(short.Requested), requestBreakdown(s.Pod, short.Resource))
	switch {
	case short.Allocatable == 0:
		v.AddDetail("node %s has none allocatable", n.Name)
	case short.Used == 0:
		v.AddDetail("node %s has %s allocatable, so even with all of that free it is short by %s", n.Name, allocatable, missing)
	default:
		v.AddDetail("node %s has %s allocatable and %s already requested, so it is short by %s", n.Name, allocatable, unit.Short(short.Used), missing)
	}
	if users, _ := largestUsers(s, n, short.Resource, unit); users != "" && !short.TooBig() {
		v.AddDetail("the node's %s is requested by %s", kube.ResourceTitle(short.Resource), users)
	}
}

func adviseOnShortage(s *pending.State, v *rule.Verdict, n placement.Node, short placement.Shortage) {
	name, unit := short.Resource, short.Unit()
	if short.Free() > 0 && !corehelpers.IsExtendedResourceName(name) {
		v.AddFix(finding.Restarts, "lower the total %s request of %s to %s, if the app can run with less",
			kube.ResourceTitle(name), s.Owner, kube.Quantity(name, short.Free())).WithAction(finding.SetResources)
	}
	if !short.TooBig() {
		v.AddFix(finding.Restarts, "free %s on %s by moving other pods or lowering their requests", unit.Long(short.Short()), n.Name)
	}
	if s.Pinned() {
		advisePriority(s, v)
		return
	}
	v.AddFix(finding.Safe, "add a node with at least %s allocatable, on top of what its DaemonSet pods request", unit.Long(short.Requested)).
		WithAction(finding.AddNode)
}

func advisePriority(s *pending.State, v *rule.Verdict) {
	v.AddFix(finding.Restarts, "give %s a priorityClassName high enough to preempt other pods on its node", s.Owner)
}

// requestBreakdown says what makes up the pod's request: " (app 500m + proxy 100m)".
func requestBreakdown(pod *corev1.Pod, name corev1.ResourceName) string {
	amount := func(list corev1.ResourceList) int64 { return kube.Units(name, list[name]) }
	if own := pod.Spec.Resources; own != nil && amount(own.Requests) > 0 {
		return " (set for the pod as a whole)"
	}
	var parts []string
	var lastName, initTitle string
	var running, largestInit int64
	for _, c := range kube.Containers(pod) {
		request := amount(c.Resources.Requests)
		if c.Init && request > largestInit {
			largestInit, initTitle = request, c.Title()
		}
		if !c.Init && request != 0 {
			running += request
			lastName = c.Name
			// Each part is quoted as its author wrote it.
			parts = append(parts, c.Name+" "+kube.Quantity(name, request))
		}
	}
	overhead := amount(pod.Spec.Overhead)
	switch {
	case largestInit > 0 && amount(kube.Requests(pod)) > running+overhead:
		return fmt.Sprintf(" (%s needs %s, more than the containers that follow it)", initTitle, kube.UnitOf(name, largestInit).Short(largestInit))
	case overhead > 0:
		parts = append(parts, "runtime overhead "+kube.Quantity(name, overhead))
	case len(parts) == 0:
		return ""
	case len(parts) == 1:
		return " (container " + lastName + ")"
	}
	return " (" + strings.Join(parts, " + ") + ")"
}

// largestUsers names the workloads that request most of a resource on a node, and adds up what those few request.
func largestUsers(s *pending.State, n placement.Node, name corev1.ResourceName, unit kube.Unit) (names string, total int64) {
	const named = 3
	used := map[string]int64{}
	for _, pod := range n.Pods {
		amount := int64(1)
		if name != corev1.ResourcePods {
			amount = kube.Units(name, kube.Requests(pod)[name])
		}
		if amount > 0 && pod.Namespace != snapshot.UnknownNamespace {
			used[s.Snapshot.Lineage(pod).Top().String()] += amount
		}
	}
	owners := slices.SortedFunc(maps.Keys(used), func(a, b string) int { return cmp.Or(cmp.Compare(used[b], used[a]), cmp.Compare(a, b)) })
	for i, owner := range owners {
		if i < named {
			total += used[owner]
		}
		owners[i] = fmt.Sprintf("%s (%s)", owner, unit.Short(used[owner]))
	}
	return phrase.List(owners, named), total
}

// suggestSmallerUnit points out a request of 100 or more CPUs or Gi that would fit in the next smaller unit.
func suggestSmallerUnit(v *rule.Verdict, name corev1.ResourceName, requested, largest int64) {
	const cpu, gi, mi = 1000, 1 << 30, 1 << 20
	suspicious := func(unit, smaller int64) bool {
		return requested >= 100*unit && requested%unit == 0 && requested/unit*smaller <= largest
	}
	switch {
	case name == corev1.ResourceCPU && suspicious(cpu, 1):
		v.AddDetail("a request of %d means whole CPUs. Did you mean %dm?", requested/cpu, requested/cpu)
	case name == corev1.ResourceMemory && suspicious(gi, mi):
		v.AddDetail("did you mean %dMi?", requested/gi)
	}
}

// citeListedResource cites the first node that lists the resource at all.
func citeListedResource(s *pending.State, v *rule.Verdict, name corev1.ResourceName) {
	for _, n := range s.Result.Nodes {
		capacity, listed := n.Status.Capacity[name]
		if !listed {
			continue
		}
		allocatable := n.Status.Allocatable[name]
		v.Cite(n.Node, "%s: capacity %s, allocatable %s", name, capacity.String(), allocatable.String())
		if allocatable.IsZero() {
			v.AddDetail("node %s lists %s, but has none allocatable", n.Name, name)
		}
		return
	}
}

func adviseOnAbsentResource(s *pending.State, v *rule.Verdict, name corev1.ResourceName) {
	if corehelpers.IsExtendedResourceName(name) {
		v.AddFix(finding.Safe, "check that the device plugin for %s is running on the nodes that have the hardware, or add such a node", name)
	} else {
		v.AddFix(finding.Safe, "configure a node to provide %s", name)
	}
	v.AddFix(finding.Restarts, "remove %s from the resources of %s, if the app does not need it", name, s.Owner)
}

// nodeListingZero returns a node that lists a resource with an amount of zero. It is nil if any known node has some.
func nodeListingZero(nodes []*corev1.Node, name corev1.ResourceName) (first *corev1.Node) {
	for _, node := range nodes {
		amount, listed := node.Status.Allocatable[name]
		if !amount.IsZero() {
			return nil
		}
		if listed && first == nil {
			first = node
		}
	}
	return first
}

func explainResourcesFromMessage(s *pending.State, v *rule.Verdict) {
	reasons := s.Message.About(cause.InsufficientResources)
	titles, requests := explainReportedShortages(s, v, reasons)
	lacking := phrase.Either(titles)
	switch {
	case s.Pinned() && s.PinnedNode() != "":
		v.SetSummary("there is not enough free %s on %s, the only node that the pod can run on", lacking, s.PinnedNode())
	case s.Pinned():
		v.SetSummary("there is not enough free %s on the only node that the pod can run on", lacking)
	case len(requests) > 0:
		v.SetSummary("the pod requests %s, but %s %s too little free %s", phrase.List(requests, 4), s.Where(), s.Plural("has", "have"), lacking)
	case len(s.Blocked) == 0 && s.Reason.Count > 1 && s.Reason.Count >= s.Message.Nodes:
		v.SetSummary("%s of the %d nodes has enough free %s", noneOf(s.Reason.Count), s.Reason.Count, lacking)
	default:
		v.SetSummary("there is not enough free %s on %s", lacking, s.Where())
	}
	if len(reasons) == 1 {
		name := corev1.ResourceName(reasons[0].Resource)
		if node := nodeListingZero(s.Nodes.All(), name); node != nil {
			v.AddDetail("node %s has no allocatable %s at all", node.Name, name)
			adviseOnAbsentResource(s, v, name)
			// Otherwise, nodes that are not shown may have some, all of it in use.
			if len(s.Nodes.All()) >= s.Reason.Count {
				return
			}
		}
	}
	v.AddDetail("the scheduler counts what pods request, not what they use, so an idle node can be full")
	v.AddFix(finding.Restarts, "lower the %s request of %s, or of the other pods on the nodes", lacking, s.Owner)
	if s.Pinned() {
		advisePriority(s, v)
		return
	}
	v.AddFix(finding.Safe, "add a node, or use larger nodes").WithAction(finding.AddNode)
}

func noneOf(count int) string {
	if count == 2 {
		return "neither"
	}
	return "none"
}

// explainReportedShortages returns the resources that the scheduler calls insufficient, and the pod's known requests for them.
func explainReportedShortages(s *pending.State, v *rule.Verdict, reasons []message.Reason) (titles, requests []string) {
	podRequests := kube.Requests(s.Pod)
	for _, r := range reasons {
		name := corev1.ResourceName(r.Resource)
		// Karpenter and older releases of Volcano do not say which resource is short.
		title := cmp.Or(kube.ResourceTitle(name), "CPU or memory")
		titles = append(titles, title)
		if quantity, known := podRequests[name]; known {
			amount := kube.Units(name, quantity)
			request := kube.UnitOf(name, amount).Long(amount)
			requests = append(requests, request)
			v.AddDetail("it requests %s%s", request, requestBreakdown(s.Pod, name))
		}
		if len(reasons) > 1 {
			v.AddDetail("%s too little free %s", nodesHave(r.Count), title)
		}
	}
	return titles, requests
}

func explainPodLimit(s *pending.State, v *rule.Verdict) {
	v.SetSummary("%s %s the maximum number of pods", s.Where(), s.Plural("already runs", "already run"))
	if short := s.Blocker.Shortage; short != nil {
		n := s.Blocked[0]
		measure(s, v)
		v.AddDetail("node %s has %s and allows %d", n.Name, phrase.Count(short.Used, "pod"), short.Allocatable)
		ownersKnown := !slices.ContainsFunc(n.Pods, func(pod *corev1.Pod) bool { return !s.Observed(pod, snapshot.Metadata) })
		if users, pods := largestUsers(s, n, corev1.ResourcePods, short.Unit()); users != "" && ownersKnown {
			if isMajority := 2*pods > short.Used; isMajority {
				v.AddDetail("most belong to %s", users)
			} else {
				v.AddDetail("they include pods of %s", users)
			}
		}
	}
	v.AddDetail("the limit is the kubelet's maxPods. Cloud network plugins derive it from the machine type")
	v.AddFix(finding.Restarts, "move or remove a pod from %s", s.Plural(s.Where(), "one of those nodes"))
	v.AddFix(finding.Safe, "add a node, or raise maxPods if the pod network has enough addresses")
}
