package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

var cordoned = Blocker{Cause: cause.NodeCordoned, Key: "cordoned", Detail: "cordoned"}

// asWorded is a blocker in the plugin's own words.
func asWorded(plugin string, status *fwk.Status) Blocker {
	reason := message.SchedulingReason(status.Message())
	switch {
	case plugin == names.DynamicResources:
		reason.Cause = cause.DeviceUnavailable
	case plugin == names.NodeDeclaredFeatures:
		reason.Cause = cause.NodeSelectorMismatch
	case reason.Cause == "":
		reason.Cause = cause.Unexplained
	}
	detail := strings.TrimPrefix(reason.Text, "node(s) ")
	return Blocker{Cause: reason.Cause, Sign: reason.Sign, Key: detail, Detail: detail}
}

func (t *trial) taints(node *corev1.Node) (blockers []Blocker) {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect == corev1.TaintEffectPreferNoSchedule || corev1helpers.TolerationsTolerateTaint(logr.Discard(), t.pod.Spec.Tolerations, taint, false) {
			continue
		}
		plain := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
		blocker, known := t.tainted[plain]
		if !known {
			blocker = t.taintBlocker(taint)
			t.tainted[plain] = blocker
		}
		if blocker.Taint != nil {
			blocker.Taint = taint
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}

// TaintMeaning says what a taint's key stands for in this cluster.
func TaintMeaning(s *snapshot.Snapshot, key string) message.Fact {
	if s.IsStartupTaint(key) {
		return message.StartupTaint(key)
	}
	return message.Taint(key)
}

func (t *trial) taintBlocker(taint *corev1.Taint) Blocker {
	meaning := TaintMeaning(t.snapshot, taint.Key)
	blocker := Blocker{Cause: meaning.Cause, Sign: meaning.Sign, Detail: "taint " + taint.ToString(), Taint: taint}
	switch meaning.Cause {
	case cause.NodeCordoned:
		blocker = cordoned
	case cause.NodeUnavailable:
		blocker.Detail = fmt.Sprintf("%s (taint %s)", meaning.Means, taint.Key)
	}
	blocker.Key = blocker.Detail
	return blocker
}

// NodeRequirement is one thing that a pod asks of a node's labels or name.
type NodeRequirement struct {
	corev1.NodeSelectorRequirement
	// Field is true if it is about the node's name.
	Field bool
	// Selector is true if it comes from nodeSelector and not from node affinity.
	Selector bool
}

// NodeRequirements returns the pod's alternatives: a node must meet all the demands of one of them.
func NodeRequirements(pod *corev1.Pod) [][]NodeRequirement {
	var selector []NodeRequirement
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		requirement := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeSelector[key]}}
		selector = append(selector, NodeRequirement{NodeSelectorRequirement: requirement, Selector: true})
	}
	var alternatives [][]NodeRequirement
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			alternatives = append(alternatives, append(slices.Clone(selector), NodeRequirementsOf(term)...))
		}
	}
	if len(alternatives) == 0 {
		return [][]NodeRequirement{selector}
	}
	return alternatives
}

// NodeRequirementsOf splits a term of a node selector.
func NodeRequirementsOf(term corev1.NodeSelectorTerm) (demands []NodeRequirement) {
	for _, requirement := range term.MatchExpressions {
		demands = append(demands, NodeRequirement{NodeSelectorRequirement: requirement})
	}
	for _, requirement := range term.MatchFields {
		demands = append(demands, NodeRequirement{NodeSelectorRequirement: requirement, Field: true})
	}
	return demands
}

// MetBy is true if the node meets the demand.
func (d NodeRequirement) MetBy(node *corev1.Node) bool {
	if !d.Field && d.Operator == corev1.NodeSelectorOpIn {
		value, has := node.Labels[d.Key]
		return has && slices.Contains(d.Values, value)
	}
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{d.NodeSelectorRequirement}}
	if d.Field {
		term.MatchExpressions, term.MatchFields = nil, term.MatchExpressions
	}
	met, _ := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}).Match(node)
	return met
}

// String writes the demand as a label selector would.
func (d NodeRequirement) String() string {
	values := strings.Join(d.Values, ", ")
	switch {
	case d.Operator == corev1.NodeSelectorOpIn && len(d.Values) == 1:
		return d.Key + "=" + values
	case d.Operator == corev1.NodeSelectorOpExists:
		return d.Key
	case d.Operator == corev1.NodeSelectorOpDoesNotExist:
		return "!" + d.Key
	case d.Operator == corev1.NodeSelectorOpGt:
		return d.Key + ">" + values
	case d.Operator == corev1.NodeSelectorOpLt:
		return d.Key + "<" + values
	}
	return fmt.Sprintf("%s %s (%s)", d.Key, strings.ToLower(string(d.Operator)), values)
}

// selectors names what the node lacks for the alternative that it comes closest to.
func (t *trial) selectors(node *corev1.Node) (closest []Blocker) {
	if t.demands == nil {
		for _, demands := range NodeRequirements(t.pod) {
			t.demands = append(t.demands, demandBlockers(demands))
		}
	}
	for i, unmet := range t.demands {
		if met := func(b Blocker) bool { return b.Demand.MetBy(node) }; slices.ContainsFunc(unmet, met) {
			unmet = slices.DeleteFunc(slices.Clone(unmet), met)
		}
		if i == 0 || len(unmet) < len(closest) {
			closest = unmet
		}
	}
	return closest
}

func demandBlockers(demands []NodeRequirement) (blockers []Blocker) {
	for _, d := range demands {
		detail := "node affinity " + d.String()
		if d.Selector {
			detail = "selector " + d.String()
		}
		blockers = append(blockers, Blocker{Cause: cause.NodeSelectorMismatch, Key: detail, Detail: detail, Demand: &d})
	}
	return blockers
}

func (t *trial) ports(info fwk.NodeInfo) (blockers []Blocker) {
	for _, want := range schedulerutil.GetHostPorts(t.pod) {
		for _, neighbour := range info.GetPods() {
			held := fwk.HostPortInfo{}
			for _, port := range schedulerutil.GetHostPorts(neighbour.GetPod()) {
				held.Add(port.HostIP, string(port.Protocol), port.HostPort)
			}
			if held.CheckConflict(want.HostIP, string(want.Protocol), want.HostPort) {
				key := fmt.Sprintf("host port %d", want.HostPort)
				if want.Protocol != "" && want.Protocol != corev1.ProtocolTCP {
					key += "/" + string(want.Protocol)
				}
				blockers = append(blockers, Blocker{Cause: cause.HostPortConflict, Key: key, Detail: key + " held by " + t.podName(neighbour.GetPod()), Holder: neighbour.GetPod(), Port: want.HostPort})
				break
			}
		}
	}
	return blockers
}

// podName leaves out the namespace of a pod that shares the judged pod's.
func (t *trial) podName(pod *corev1.Pod) string {
	if pod.Namespace == t.pod.Namespace {
		return pod.Name
	}
	return pod.Namespace + "/" + pod.Name
}

func (t *trial) shortages(info fwk.NodeInfo, status *fwk.Status) (blockers []Blocker) {
	// The same words mean the same resources, and adding up the pod's requests is slow.
	words := status.Message()
	if t.lacking[words] == nil {
		for _, lack := range noderesources.Fits(t.pod, info, t.devices, noderesources.ResourceRequestsOptions{EnablePodLevelResources: true, EnableDRAExtendedResource: true}) {
			t.lacking[words] = append(t.lacking[words], Shortage{Resource: lack.ResourceName, Requested: lack.Requested})
		}
	}
	for _, s := range t.lacking[words] {
		if s.Used, s.Allocatable = amountOf(info.GetRequested(), s.Resource), amountOf(info.GetAllocatable(), s.Resource); s.Resource == corev1.ResourcePods {
			s.Used, s.Allocatable = int64(len(info.GetPods())), int64(info.GetAllocatable().GetAllowedPodNumber())
		}
		blocker := Blocker{Cause: cause.InsufficientResources, Key: string(s.Resource), Shortage: &s}
		switch {
		case s.Resource == corev1.ResourcePods:
			blocker.Cause, blocker.Detail = cause.TooManyPods, fmt.Sprintf("pods: %d of %d", s.Used, s.Allocatable)
		case s.Allocatable == 0:
			blocker.Detail = "has no " + string(s.Resource)
			blocker.Key = blocker.Detail
		default:
			blocker.Detail = string(s.Resource) + ": " + kube.Quantity(s.Resource, s.Short()) + " short"
		}
		blockers = append(blockers, blocker)
	}
	slices.SortFunc(blockers, func(a, b Blocker) int { return strings.Compare(a.Key, b.Key) })
	return blockers
}

// Factual is true of the keys of labels that state a fact about the machine, which labelling would not make true.
func Factual(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix(domain, "kubernetes.io") && domain != "node-role.kubernetes.io"
}

// Eligible returns, in order, the nodes that the pod asks for and whose taints it tolerates, whatever runs there.
func Eligible(s *snapshot.Snapshot, pod *corev1.Pod) (names []string) {
	selector := nodeaffinity.GetRequiredNodeAffinity(pod)
	for _, node := range s.Nodes.All() {
		selected, _ := selector.Match(node)
		_, kept := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, false)
		if selected && !kept && (pod.Spec.NodeName == "" || pod.Spec.NodeName == node.Name) {
			names = append(names, node.Name)
		}
	}
	return names
}
