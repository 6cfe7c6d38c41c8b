package autoscaling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// autoscalerStatus is what cluster-autoscaler reports in its ConfigMap.
type autoscalerStatus struct {
	message.AutoscalerStatus
	source *corev1.ConfigMap
}

// statusOf returns nil if the evidence has no status.
func statusOf(p *rule.Pass) *autoscalerStatus {
	type key struct{}
	return rule.Memo(p, key{}, func() *autoscalerStatus {
		for _, c := range p.ConfigMaps.All() {
			if c.Name != addon.AutoscalerStatusName {
				continue
			}
			if status, ok := message.ReadStatus(c.Data[addon.AutoscalerStatusKey]); ok {
				return &autoscalerStatus{status, c}
			}
		}
		return nil
	})
}

// isStale is true if the status has not been rewritten, which a running autoscaler does every few seconds.
func (s *autoscalerStatus) isStale(p *rule.Pass) bool {
	if s.Written.IsZero() || !p.Observed(s.source, snapshot.Times) {
		return false
	}
	return !p.Within(p.Thresholds.Event, s.Written)
}

func (s *autoscalerStatus) groups(matches func(message.NodeGroup) bool) []message.NodeGroup {
	return slices.DeleteFunc(slices.Clone(s.Groups), func(g message.NodeGroup) bool { return !matches(g) })
}

func isFailing(g message.NodeGroup) bool { return g.Backoff || g.Unhealthy }

func canGrow(g message.NodeGroup) bool { return !g.Full() && !isFailing(g) }

func clusterAutoscalerMayAdd(p *rule.Pass) bool {
	status := statusOf(p)
	if status == nil {
		return slices.ContainsFunc(p.Pods.All(), func(pod *corev1.Pod) bool { return strings.Contains(pod.Name, "cluster-autoscaler") })
	}
	allFull := len(status.Groups) > 0 && len(status.groups(message.NodeGroup.Full)) == len(status.Groups)
	return !allFull && !status.isStale(p)
}

func (u *scaleUp) explainClusterAutoscaler() {
	v := u.v
	status := statusOf(u.Pass)
	switch {
	case status == nil:
	case status.isStale(u.Pass):
		v.Cite(status.source, "last written%s", u.Ago(status.Written))
		v.AddDetail("cluster-autoscaler last wrote its status%s, so it is probably not running", u.Ago(status.Written))
		v.AddFix(finding.Safe, "get cluster-autoscaler running again, if this cluster still uses it")
	case status.Initializing:
		v.Cite(status.source, "its status is Initializing")
		v.AddDetail("cluster-autoscaler is still initializing, and adds no nodes until it is done")
		v.AddFix(finding.Safe, "read cluster-autoscaler's log. If it stays Initializing, it keeps restarting or cannot reach the cloud provider")
	case status.Halted:
		u.failed = true
		v.Cite(status.source, "the cluster's health is Unhealthy")
		v.AddDetail("cluster-autoscaler has stopped scaling, because too many nodes are not ready")
		v.AddFix(finding.Safe, "repair or remove the nodes that are not ready, so that cluster-autoscaler resumes").
			WithCommands(u.Kubectl.Command("", "get", "nodes"))
	default:
		u.explainNodeGroups(status)
	}
}

// explainNodeGroups reports on the groups that concern the pod. The status does not say which those are, so the pod's event decides.
func (u *scaleUp) explainNodeGroups(status *autoscalerStatus) {
	anyGroup := !u.answered() && AnyNodeHelps(u.v.Cause)
	concerns := func(g message.NodeGroup) bool {
		chosen := u.answer.Sign == message.NodeComing && strings.Contains(u.answer.Detail, g.Name+" ")
		return anyGroup || chosen
	}
	if growing := status.groups(func(g message.NodeGroup) bool { return g.Growing && concerns(g) }); len(growing) > 0 {
		g := growing[0]
		u.v.Cite(status.source, "node group %s: scale-up in progress, %d ready of %d", g.Name, g.Ready, g.Target)
		u.expectNode("cluster-autoscaler is growing node group %s to %s, with %d ready so far", g.Name, phrase.Count(g.Target, "node"), g.Ready)
		return
	}

	// With no event, the pod's group is certain to be among those that cannot grow only if none can.
	certain := !anyGroup || !slices.ContainsFunc(status.Groups, canGrow)
	launchFailed := u.answer.Sign == message.LaunchFailed || u.answerGives(message.LaunchFailed)
	failing := status.groups(func(g message.NodeGroup) bool { return isFailing(g) && (launchFailed || concerns(g)) })
	for _, g := range failing[:min(len(failing), 3)] {
		u.explainFailingGroup(status, g, certain)
	}
	if anyGroup || u.answerGives(message.AtMaximum) {
		u.explainFullGroups(status, certain)
	}
}

// answerGives is true if one of the reasons in the autoscaler's event has that sign.
func (u *scaleUp) answerGives(sign message.Sign) bool {
	reasons := strings.Split(u.answer.Detail, ", ")
	return slices.ContainsFunc(reasons, func(reason string) bool { return message.SupplyObstacle(reason).Sign == sign })
}

func (u *scaleUp) explainFailingGroup(status *autoscalerStatus, g message.NodeGroup, certain bool) {
	why := "has too many nodes that are not ready, so cluster-autoscaler does not grow it"
	if g.Backoff {
		why = "is in back-off after a failed scale-up"
	}
	if g.Error != "" {
		why += ": " + phrase.Quote(g.Error)
	}
	u.v.Cite(status.source, "node group %s %s", g.Name, why)
	u.v.AddDetail("node group %s %s", g.Name, why)
	if g.Lost > 0 {
		u.v.AddDetail("%d of its machines never joined the cluster", g.Lost)
	}
	if certain {
		u.failed = true
		u.v.AddFix(finding.Safe, "fix what stops node group %s from growing, or add a group with another machine type or zone", g.Name).
			WithCommands(u.Kubectl.On("describe", snapshot.RefOf(status.source)))
	}
}

func (u *scaleUp) explainFullGroups(status *autoscalerStatus, certain bool) {
	var names, sizes []string
	for _, g := range status.groups(message.NodeGroup.Full) {
		names = append(names, g.Name)
		sizes = append(sizes, fmt.Sprintf("%s (%s)", g.Name, phrase.Count(g.Max, "node")))
	}
	if len(names) == 0 {
		return
	}
	u.v.Cite(status.source, "at maxSize: %s", phrase.List(sizes, 5))
	format := phrase.Plural(len(names), "node group %s is at its maximum size", "node groups %s are at their maximum size")
	u.v.AddDetail(format, phrase.List(sizes, 3))
	if certain {
		u.v.AddFix(finding.Safe, "ask the cluster's owners to raise the maximum size of node group %s", phrase.Either(names[:min(len(names), 3)]))
	}
}
