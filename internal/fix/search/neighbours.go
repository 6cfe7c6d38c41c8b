package search

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// termLists returns a spec's required and preferred terms of affinity, or of anti-affinity.
func termLists(spec *corev1.PodSpec, anti bool) (*[]corev1.PodAffinityTerm, *[]corev1.WeightedPodAffinityTerm) {
	switch a := spec.Affinity; {
	case a != nil && anti && a.PodAntiAffinity != nil:
		return &a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	case a != nil && !anti && a.PodAffinity != nil:
		return &a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	return new([]corev1.PodAffinityTerm), new([]corev1.WeightedPodAffinityTerm)
}

// term makes a move on the workload's own term that a blocker is about. If change returns false, the term becomes a preference.
func (b *block) term(blocker placement.Blocker, anti bool, action finding.Action, price cost, change func(*corev1.PodAffinityTerm) bool, format string, args ...any) move {
	// The pod's term has what the API server has merged into it, so it is told by its place.
	own, _ := termLists(&b.Pod.Spec, anti)
	written, _ := termLists(b.template(), anti)
	was := ""
	if i := slices.IndexFunc(*own, func(t corev1.PodAffinityTerm) bool { return t.String() == blocker.Term.String() }); i >= 0 && i < len(*written) {
		was = (*written)[i].String()
	}
	return b.spec(action, price, "term "+was, func(spec *corev1.PodSpec) {
		required, preferred := termLists(spec, anti)
		if i := slices.IndexFunc(*required, func(t corev1.PodAffinityTerm) bool { return t.String() == was }); i >= 0 && !change(&(*required)[i]) {
			*preferred = append(*preferred, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: (*required)[i]})
			*required = slices.Delete(*required, i, i+1)
		}
	}, format, args...)
}

func prefer(*corev1.PodAffinityTerm) bool { return false }

func byNode(t *corev1.PodAffinityTerm) bool {
	t.TopologyKey = corev1.LabelHostname
	return true
}

func (b *block) affinity(blocker placement.Blocker) (options moves) {
	if blocker.Term == nil {
		return nil
	}
	term := *blocker.Term
	if blocker.Sign == message.LabelMissing {
		options = append(options, b.term(blocker, false, finding.RelaxAffinity, mild, byNode, "group nodes by %s in the pod affinity of %s", corev1.LabelHostname, b.Workload))
	}
	anywhere := term
	anywhere.Namespaces, anywhere.NamespaceSelector = nil, placement.AnyNamespace
	selects, selectsAnywhere := b.Cluster.Matcher(b.Pod, term), b.Cluster.Matcher(b.Pod, anywhere)
	idle := func(pod *corev1.Pod) bool { return !kube.PodScheduled(pod) || kube.PodFinished(pod) }
	running := slices.DeleteFunc(slices.Clone(b.world.CandidatePods(term.LabelSelector)), idle)
	switch i := slices.IndexFunc(running, selectsAnywhere); {
	case slices.ContainsFunc(running, selects) || term.LabelSelector == nil:
	case i >= 0:
		options = append(options, b.term(blocker, false, finding.CorrectName, slip, func(t *corev1.PodAffinityTerm) bool {
			t.Namespaces = append(t.Namespaces, running[i].Namespace)
			return true
		}, "let the pod affinity of %s look in namespace %s", b.Workload, running[i].Namespace))
	default:
		options = append(options, b.misspeltPartner(blocker, slices.DeleteFunc(slices.Clone(b.world.Pods.In(b.Pod.Namespace)), idle))...)
	}
	return append(options, b.term(blocker, false, finding.RelaxAffinity, loose+10, prefer, "make the affinity of %s to %s preferred, not required", b.Workload, placement.SelectorText(term.LabelSelector)))
}

// misspeltPartner corrects a label's value that no pod has to one that some pod nearly has.
func (b *block) misspeltPartner(blocker placement.Blocker, running []*corev1.Pod) (options moves) {
	wanted := map[string]string{}
	maps.Copy(wanted, blocker.Term.LabelSelector.MatchLabels)
	for _, e := range blocker.Term.LabelSelector.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn && len(e.Values) == 1 {
			wanted[e.Key] = e.Values[0]
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		var values []string
		for _, pod := range running {
			if value, has := pod.Labels[key]; has && (len(values) == 0 || value != values[len(values)-1]) {
				values = append(values, value)
			}
		}
		meant, found := nearmiss.Find(wanted[key], values)
		if !found || slices.Contains(values, wanted[key]) {
			continue
		}
		options = append(options, b.term(blocker, false, finding.CorrectName, slip, func(t *corev1.PodAffinityTerm) bool {
			if _, has := t.LabelSelector.MatchLabels[key]; has {
				t.LabelSelector.MatchLabels[key] = meant
			}
			for i, e := range t.LabelSelector.MatchExpressions {
				if e.Key == key {
					t.LabelSelector.MatchExpressions[i].Values = []string{meant}
				}
			}
			return true
		}, "change %s=%s to %s=%s in the pod affinity of %s", key, wanted[key], key, meant, b.Workload))
	}
	return options
}

func (b *block) antiAffinity(blocker placement.Blocker) (options moves) {
	if blocker.Term == nil || blocker.Sign == message.OthersAntiAffinity {
		return nil
	}
	if key := blocker.Term.TopologyKey; key != corev1.LabelHostname {
		options = append(options, b.term(blocker, true, finding.RelaxAffinity, loose-5, byNode, "let the anti-affinity of %s keep pods on different nodes, and no longer in a different %s", b.Workload, key))
	}
	return append(options, b.term(blocker, true, finding.RelaxAffinity, loose, prefer, "make the anti-affinity of %s preferred, not required", b.Workload))
}

func (b *block) spread(n placement.Node, blocker placement.Blocker) (options moves) {
	s := blocker.Spread
	if s == nil {
		return nil
	}
	relax := func(action finding.Action, price cost, what string, change func(*corev1.TopologySpreadConstraint), format string, args ...any) {
		options = append(options, b.spec(action, price, "spread "+s.TopologyKey+what, func(spec *corev1.PodSpec) {
			for i, c := range spec.TopologySpreadConstraints {
				if c.TopologyKey == s.TopologyKey && c.WhenUnsatisfiable == corev1.DoNotSchedule {
					change(&spec.TopologySpreadConstraints[i])
				}
			}
		}, format, args...))
	}
	key, slipped := nearmiss.FindKey(s.TopologyKey, slices.Sorted(maps.Keys(n.Labels)))
	switch {
	case blocker.Sign == message.LabelMissing && slipped:
		relax(finding.CorrectName, slip, "", func(c *corev1.TopologySpreadConstraint) { c.TopologyKey = key }, "spread %s over %s, in place of %s", b.Workload, key, s.TopologyKey)
	case blocker.Sign == message.LabelMissing:
	case s.TooFewDomains():
		relax(finding.RelaxSpread, mild+5, "domains", func(c *corev1.TopologySpreadConstraint) { c.MinDomains = nil }, "remove minDomains from the spread of %s over %s", b.Workload, s.TopologyKey)
	default:
		tainted := func(other placement.Node) bool {
			return other.Meant && slices.ContainsFunc(other.Blockers, func(blocker placement.Blocker) bool { return blocker.Taint != nil })
		}
		if ptr.Deref(s.NodeTaintsPolicy, "") != corev1.NodeInclusionPolicyHonor && slices.ContainsFunc(b.Nodes().Nodes, tainted) {
			relax(finding.RelaxSpread, mild-2, "taints", func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = ptr.To(corev1.NodeInclusionPolicyHonor) },
				"set nodeTaintsPolicy: Honor on the spread of %s over %s, so that nodes which it cannot use do not count", b.Workload, s.TopologyKey)
		}
		skew := int32(s.Skew(n.Labels[s.TopologyKey]))
		relax(finding.RelaxSpread, loose-4+cost(2*(skew-s.MaxSkew)), "", func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = skew }, "raise maxSkew to %d in the spread of %s over %s", skew, b.Workload, s.TopologyKey)
	}
	relax(finding.RelaxSpread, loose, "", func(c *corev1.TopologySpreadConstraint) {
		c.WhenUnsatisfiable, c.MinDomains = corev1.ScheduleAnyway, nil
	},
		"set whenUnsatisfiable: ScheduleAnyway on the spread of %s over %s", b.Workload, s.TopologyKey)
	return options
}

func setHostPorts(spec *corev1.PodSpec, change func(int32) int32) {
	for _, c := range containers(spec) {
		for i, port := range c.Ports {
			c.Ports[i].HostPort = change(port.HostPort)
		}
	}
}

func (b *block) hostPort(result *placement.Result, blocker placement.Blocker) (options moves) {
	// On the host's network the port is the program's own, which no patch of the pod changes.
	if b.Pod.Spec.HostNetwork {
		return nil
	}
	taken := map[int32]bool{}
	for _, pod := range append(slices.Concat(podsOf(result)...), b.Pod) {
		for _, port := range schedulerutil.GetHostPorts(pod) {
			taken[port.HostPort] = true
		}
	}
	move := func(action finding.Action, price cost, to int32, format string, args ...any) {
		options = append(options, b.spec(action, price, "host port "+phrase.Number(blocker.Port), func(spec *corev1.PodSpec) {
			setHostPorts(spec, func(port int32) int32 {
				if port == blocker.Port {
					return to
				}
				return port
			})
		}, format, args...))
	}
	free := blocker.Port
	for taken[free] {
		free++
	}
	if !slices.Contains(b.New, blocker.Holder) && !b.isOld(blocker.Holder) {
		move(finding.ChangeHostPort, loose, free, "move %s from host port %d to %d, and tell its clients", b.Workload, blocker.Port, free)
	}
	move(finding.DropHostPort, drastic-5, 0, "drop host port %d from %s, and reach it through a Service", blocker.Port, b.Workload)
	return options
}

func podsOf(result *placement.Result) (pods [][]*corev1.Pod) {
	for _, n := range result.Nodes {
		pods = append(pods, n.Pods)
	}
	return pods
}
