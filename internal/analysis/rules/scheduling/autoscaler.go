package scheduling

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

// autoscaler is cluster-autoscaler's status. Its source is nil if none was seen.
type autoscaler struct {
	message.AutoscalerStatus
	source *corev1.ConfigMap
}

type autoscalerKey struct{}

func autoscalerOf(p *rule.Pass) autoscaler {
	return rule.Memo(p, autoscalerKey{}, func() autoscaler {
		for _, c := range p.ConfigMaps.All() {
			if c.Name != addon.AutoscalerStatusName {
				continue
			}
			if status, ok := message.ReadStatus(c.Data[addon.AutoscalerStatusKey]); ok {
				return autoscaler{status, c}
			}
		}
		return autoscaler{}
	})
}

// stale is true if the status has not been renewed, which a running autoscaler does every few seconds.
func (a autoscaler) stale(p *rule.Pass) bool {
	// The pieces of a paste are copied at different times.
	return !a.Written.IsZero() && !p.Pasted(a.source) && !p.Within(p.Thresholds.Event, a.Written)
}

func (a autoscaler) where(matches func(message.NodeGroup) bool) []message.NodeGroup {
	return slices.DeleteFunc(slices.Clone(a.Groups), func(g message.NodeGroup) bool { return !matches(g) })
}

func failing(g message.NodeGroup) bool { return g.Backoff || g.Unhealthy }

// autoscaler reads cluster-autoscaler's status. That does not say which groups would take the pod, so its events choose what is told.
func (o *outlook) autoscaler() {
	v, status := o.v, autoscalerOf(o.Pass)
	switch {
	case status.source == nil:
		return
	case status.stale(o.Pass):
		v.Cite(status.source, "last written%s", o.Ago(status.Written))
		v.AddDetail("cluster-autoscaler last wrote its status%s, so it is probably not running", o.Ago(status.Written))
		v.AddFix(finding.Safe, "bring cluster-autoscaler back, if this cluster still uses it")
		return
	case status.Initializing:
		v.Cite(status.source, "its status is Initializing")
		v.AddDetail("cluster-autoscaler is still initializing, and adds no node until it is done")
		v.AddFix(finding.Safe, "read cluster-autoscaler's log; one that stays Initializing is restarting, or cannot reach the cloud")
		return
	case status.Halted:
		o.failed = true
		v.Cite(status.source, "the cluster's health is Unhealthy")
		v.AddDetail("cluster-autoscaler has stopped, because too many nodes are not ready")
		v.AddFix(finding.Safe, "mend or remove the nodes that are not ready, so that cluster-autoscaler goes on").WithCommands(o.Kubectl.Command("", "get", "nodes"))
		return
	}
	gives := func(sign message.Sign) bool {
		return slices.ContainsFunc(strings.Split(o.said.Detail, ", "), func(reason string) bool { return message.SupplyObstacle(reason).Sign == sign })
	}
	unasked := o.said.Means == "" && anyNodeMends(v.Cause)
	chosen := func(g message.NodeGroup) bool {
		return o.said.Sign == message.NodeComing && strings.Contains(o.said.Detail, g.Name+" ")
	}
	if growing := status.where(func(g message.NodeGroup) bool { return g.Growing && (chosen(g) || unasked) }); len(growing) > 0 {
		g := growing[0]
		v.Cite(status.source, "node group %s: scale-up in progress, %d ready of %d", g.Name, g.Ready, g.Target)
		o.expect(fmt.Sprintf("cluster-autoscaler is growing node group %s to %s, with %d ready so far", g.Name, phrase.Count(g.Target, "node"), g.Ready))
		return
	}
	// With no event, only groups that are all held up are certain to include the pod's.
	all := unasked && !slices.ContainsFunc(status.Groups, func(g message.NodeGroup) bool { return !g.Full() && !failing(g) })
	failed := status.where(func(g message.NodeGroup) bool {
		return failing(g) && (unasked || chosen(g) || gives(message.LaunchFailed) || o.said.Sign == message.LaunchFailed)
	})
	for _, g := range failed[:min(len(failed), 3)] {
		o.failingGroup(status, g, all || !unasked)
	}
	if full := status.where(message.NodeGroup.Full); len(full) > 0 && (unasked || gives(message.AtMaximum)) {
		var names, sizes []string
		for _, g := range full {
			names, sizes = append(names, g.Name), append(sizes, fmt.Sprintf("%s (%s)", g.Name, phrase.Count(g.Max, "node")))
		}
		v.Cite(status.source, "at maxSize: %s", phrase.List(sizes, 5))
		v.AddDetail("node %s %s %s maximum size", phrase.Plural(len(full), "group", "groups"), phrase.List(sizes, 3), phrase.Plural(len(full), "is at its", "are at their"))
		if all || !unasked {
			v.AddFix(finding.Safe, "ask the cluster's owners to raise the maximum size of node group %s", phrase.Either(names[:min(len(names), 3)]))
		}
	}
}

func (o *outlook) failingGroup(status autoscaler, g message.NodeGroup, concerned bool) {
	why := "has too many nodes that are not ready, so cluster-autoscaler does not grow it"
	if g.Backoff {
		why = "is in back-off after a failed scale-up"
	}
	if g.Error != "" {
		why += ": " + phrase.Quote(g.Error)
	}
	o.v.Cite(status.source, "node group %s %s", g.Name, why)
	o.v.AddDetail("node group %s %s", g.Name, why)
	if g.Lost > 0 {
		o.v.AddDetail("%d of its machines never joined the cluster", g.Lost)
	}
	if concerned {
		o.failed = true
		o.v.AddFix(finding.Safe, "mend what keeps node group %s from growing, or add a group of another machine type or zone", g.Name).
			WithCommands(o.Kubectl.On("describe", snapshot.RefOf(status.source)))
	}
}
