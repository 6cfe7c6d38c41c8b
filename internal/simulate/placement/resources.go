package placement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/kube"
)

// Shortage is a resource of which a node has too little, in the scheduler's units.
type Shortage struct {
	Resource                     corev1.ResourceName
	Requested, Used, Allocatable int64
}

// Free is what the node has left.
func (s Shortage) Free() int64 { return max(0, s.Allocatable-s.Used) }

// Short is how much more the pod needs.
func (s Shortage) Short() int64 { return s.Requested - (s.Allocatable - s.Used) }

// TooBig is true if the pod would not fit even on the empty node.
func (s Shortage) TooBig() bool { return s.Requested > s.Allocatable }

// Unit is that in which the pod's request is written.
func (s Shortage) Unit() kube.Unit { return kube.UnitOf(s.Resource, s.Requested) }

// describe says by how much some nodes are short, in one unit: "cpu: 400m short", "cpu: 60 to 63.6 CPUs short".
// The unit is the request's, unless the least amount is under one CPU or one Gi.
func (s Shortage) describe(least, most int64) string {
	const oneCPU, oneGi = 1000, 1 << 30
	isCPU := s.Resource == corev1.ResourceCPU
	scale := s.Requested
	if least < oneCPU || (!isCPU && least < oneGi) {
		scale = least
	}
	unit := kube.UnitOf(s.Resource, scale)
	amount := unit.Number(most)
	if isCPU && scale%oneCPU == 0 {
		// Whole CPUs have no suffix to show their unit.
		amount = unit.Short(most)
	}
	if least != most {
		amount = unit.Number(least) + " to " + amount
	}
	return string(s.Resource) + ": " + amount + " short"
}

func (c *cycle) explainResources(info fwk.NodeInfo, status *fwk.Status) (blockers []Blocker) {
	for _, shortage := range c.lackingResources(info, status.Message()) {
		if shortage.Resource == corev1.ResourcePods {
			shortage.Used = int64(len(info.GetPods()))
			shortage.Allocatable = int64(info.GetAllocatable().GetAllowedPodNumber())
		} else {
			shortage.Used = amountOf(info.GetRequested(), shortage.Resource)
			shortage.Allocatable = amountOf(info.GetAllocatable(), shortage.Resource)
		}
		blockers = append(blockers, shortageBlocker(&shortage))
	}
	slices.SortFunc(blockers, func(a, b Blocker) int { return strings.Compare(a.Key, b.Key) })
	return blockers
}

// lackingResources returns shortages with only the resource and the pod's request. Adding up
// the requests is slow, so it is done once for each message: the same message means the same resources.
func (c *cycle) lackingResources(info fwk.NodeInfo, text string) []Shortage {
	if c.lackingByMessage[text] == nil {
		options := noderesources.ResourceRequestsOptions{EnablePodLevelResources: true, EnableDRAExtendedResource: true}
		for _, r := range noderesources.Fits(c.pod, info, c.devices, options) {
			c.lackingByMessage[text] = append(c.lackingByMessage[text], Shortage{Resource: r.ResourceName, Requested: r.Requested})
		}
	}
	return c.lackingByMessage[text]
}

func shortageBlocker(s *Shortage) Blocker {
	blocker := Blocker{Cause: cause.InsufficientResources, Key: string(s.Resource), Shortage: s}
	switch {
	case s.Resource == corev1.ResourcePods:
		blocker.Cause = cause.TooManyPods
		blocker.Detail = fmt.Sprintf("pods: %d of %d", s.Used, s.Allocatable)
	case s.Allocatable == 0:
		blocker.Detail = "has no " + string(s.Resource)
		blocker.Key = blocker.Detail
	default:
		blocker.Detail = s.describe(s.Short(), s.Short())
	}
	return blocker
}

func amountOf(r fwk.Resource, name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.GetMilliCPU()
	case corev1.ResourceMemory:
		return r.GetMemory()
	case corev1.ResourceEphemeralStorage:
		return r.GetEphemeralStorage()
	}
	return r.GetScalarResources()[name]
}
