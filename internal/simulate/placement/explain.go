package placement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// explain turns a plugin's rejection of a node into blockers. There is always at least one.
func (c *cycle) explain(plugin string, status *fwk.Status, info fwk.NodeInfo) []Blocker {
	var blockers []Blocker
	switch plugin {
	case names.NodeUnschedulable:
		blockers = []Blocker{cordoned}
	case names.TaintToleration:
		blockers = c.explainTaints(info.Node())
	case names.NodeAffinity:
		blockers = c.explainNodeAffinity(info.Node())
	case names.NodePorts:
		blockers = c.explainPorts(info)
	case names.NodeResourcesFit:
		blockers = c.explainResources(info, status)
	case names.PodTopologySpread:
		blockers = c.explainSpread(info.Node())
	case names.InterPodAffinity:
		blockers = c.explainPodAffinity(info.Node(), status)
	case names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone:
		blockers = c.explainVolumes(info.Node(), status)
	}
	if len(blockers) == 0 {
		blockers = []Blocker{blockerFromMessage(plugin, status.Message())}
	}
	return blockers
}

// blockerFromMessage is a blocker that says no more than the plugin did.
func blockerFromMessage(plugin, text string) Blocker {
	reason := message.SchedulingReason(text)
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

func (c *cycle) explainPorts(info fwk.NodeInfo) (blockers []Blocker) {
	pods := info.GetPods()
	for _, port := range schedulerutil.GetHostPorts(c.pod) {
		i := slices.IndexFunc(pods, func(other fwk.PodInfo) bool { return usesHostPort(other.GetPod(), port) })
		if i < 0 {
			continue
		}
		holder := pods[i].GetPod()
		key := fmt.Sprintf("host port %d", port.HostPort)
		if port.Protocol != "" && port.Protocol != corev1.ProtocolTCP {
			key += "/" + string(port.Protocol)
		}
		detail := key + " held by " + PodName(holder, c.pod.Namespace)
		blockers = append(blockers, Blocker{Cause: cause.HostPortConflict, Key: key, Detail: detail, Holder: holder, Port: port.HostPort})
	}
	return blockers
}

func usesHostPort(pod *corev1.Pod, port corev1.ContainerPort) bool {
	used := fwk.HostPortInfo{}
	for _, own := range schedulerutil.GetHostPorts(pod) {
		used.Add(own.HostIP, string(own.Protocol), own.HostPort)
	}
	return used.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort)
}
