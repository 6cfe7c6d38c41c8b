package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// What the evidence may lack, as it stands in Untested.
const (
	UnseenTaints      = "the nodes' taints"
	UnseenLabels      = "the nodes' labels"
	UnseenAllocatable = "the nodes' allocatable resources"
	UnseenPods        = "the other pods on the nodes"
	UnseenAffinity    = "its affinity"
	UnseenSpec        = "its requests and tolerations"
	unseenVolumes     = "volumes"
)

// IsUnseen is true of an entry of Untested that names missing evidence.
func IsUnseen(what string) bool {
	return slices.Contains([]string{UnseenTaints, UnseenLabels, UnseenAllocatable, UnseenPods, UnseenAffinity, UnseenSpec, unseenVolumes}, what)
}

func (c *cycle) noteUntested(what string) {
	if !slices.Contains(c.result.Untested, what) {
		c.result.Untested = append(c.result.Untested, what)
	}
}

// noteError records an unsuccessful status unless it is a rejection: the plugin could not decide.
func (c *cycle) noteError(plugin fwk.Plugin, status *fwk.Status) {
	if !status.IsRejected() {
		c.noteUntested(plugin.Name() + " (" + status.Message() + ")")
	}
}

// noteUnseen records what cannot be tested on any node. A blocker that is found all the same is real, but a node that seems to fit may not.
func (c *cycle) noteUnseen(pod *corev1.Pod) {
	if !c.snapshot.Shows(pod, snapshot.ContainerSpecs|snapshot.Tolerations) {
		c.noteUntested(UnseenSpec)
	}
	if !c.snapshot.Shows(pod, snapshot.Spec) {
		c.noteUntested(UnseenAffinity)
	}
	if !c.initial.complete {
		c.noteUntested(UnseenPods)
	}
}

// dropUnreadResourceClaims removes ResourceClaims that the plugin would take for unavailable only because devices were not read.
func (c *cycle) dropUnreadResourceClaims() {
	s := c.snapshot
	devicesKnown := s.ResourceClaims.Known(c.pod.Namespace) && s.ResourceSlices.Known("") && s.DeviceClasses.Known("")
	if len(c.pod.Spec.ResourceClaims) > 0 && !devicesKnown {
		c.pod.Spec.ResourceClaims = nil
		c.noteUntested("devices")
	}
}

// knowsAllRequests is true if every node lists its pods, or if every pod is known with its requests.
func knowsAllRequests(s *snapshot.Snapshot) bool {
	if !slices.ContainsFunc(s.Nodes.All(), func(n *corev1.Node) bool { return !s.ListsPods(n) }) {
		return true
	}
	return s.Pods.Known("") && !slices.ContainsFunc(s.Pods.All(), func(p *corev1.Pod) bool { return !s.Shows(p, snapshot.ContainerSpecs) })
}

// checkEvidence notes what a plugin reads of the node and the evidence does not show.
// It is false if the plugin must not run, because it would reject the node for that gap.
func (c *cycle) checkEvidence(plugin string, node *corev1.Node) bool {
	switch plugin {
	case names.TaintToleration:
		// A gap hides taints, but those that are shown still block.
		c.checkShown(node, snapshot.Taints, UnseenTaints)
	case names.NodeResourcesFit:
		return c.checkShown(node, snapshot.Allocatable, UnseenAllocatable)
	case names.NodeAffinity, names.PodTopologySpread, names.VolumeBinding, names.VolumeZone:
		return c.checkShown(node, snapshot.Labels, UnseenLabels)
	case names.InterPodAffinity:
		// Anti-affinity alone never rejects a node for a missing label.
		return len(fwk.GetPodAffinityTerms(c.pod.Spec.Affinity)) == 0 || c.checkShown(node, snapshot.Labels, UnseenLabels)
	case names.NodeDeclaredFeatures:
		return c.snapshot.Shows(node, snapshot.Spec)
	}
	return true
}

func (c *cycle) checkShown(node *corev1.Node, fields snapshot.Field, what string) bool {
	shown := c.snapshot.Shows(node, fields)
	if !shown {
		c.noteUntested(what)
	}
	return shown
}
