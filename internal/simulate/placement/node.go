package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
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
				blockers = append(blockers, Blocker{Cause: cause.HostPortConflict, Key: key, Detail: key + " held by " + PodName(neighbour.GetPod(), t.pod.Namespace), Holder: neighbour.GetPod(), Port: want.HostPort})
				break
			}
		}
	}
	return blockers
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
