package queue

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// explainBrokenQueue explains a queue that admits nothing at all. It is false if both queues work, as far as is known.
func (k *kueueWait) explainBrokenQueue() bool {
	switch {
	case k.isMissing(k.local, k.LocalQueues.Presence(k.local.Namespace, k.local.Name)) && k.kueueIsInstalled():
		k.explainMissingLocalQueue()
	case k.localQueueIsStopped():
		k.v.SetSharedCulprit(k.local)
		k.v.SetSummary("Kueue's LocalQueue %s is stopped, and admits nothing", k.local.Name)
		k.v.AddFix(finding.Safe, "ask whoever stopped LocalQueue %s to set its stopPolicy to None when they are done", k.local.Name)
	case k.isMissing(k.cluster, k.ClusterQueues.Presence("", k.cluster.Name)):
		k.v.SetSharedCulprit(k.cluster)
		k.v.SetSummary("its LocalQueue points to Kueue's %s, which does not exist", k.cluster)
		k.v.AddFix(finding.Safe, "create %s, or use a LocalQueue that points to another one", k.cluster).
			WithCommands(k.Kubectl.Command("", "get", string(snapshot.ClusterQueues)))
	case k.clusterQueueIsInactive():
		k.explainInactiveClusterQueue()
	default:
		return false
	}
	k.v.Severity = ""
	return true
}

func (k *kueueWait) kueueIsInstalled() bool {
	return k.text != "" || len(k.LocalQueues.All()) > 0 || len(k.ClusterQueues.All()) > 0
}

// reported is true if Kueue's last refusal says that of the queue.
func (k *kueueWait) reported(queue finding.Ref, sign message.Sign) bool {
	return k.refusal.Sign == sign && k.refusal.Kind == queue.Kind
}

// isMissing trusts the list of queues, and without one Kueue's refusal.
func (k *kueueWait) isMissing(queue finding.Ref, presence snapshot.Presence) bool {
	if queue.Name == "" || presence == snapshot.Present {
		return false
	}
	return presence == snapshot.Missing || k.reported(queue, message.QueueMissing)
}

func (k *kueueWait) localQueueIsStopped() bool {
	queue := k.LocalQueues.Get(k.local.Namespace, k.local.Name)
	if queue != nil && queue.Stopped() {
		return true
	}
	policyKnown := queue != nil && k.Shows(queue, snapshot.Spec)
	return !policyKnown && k.reported(k.local, message.QueueInactive)
}

func (k *kueueWait) clusterQueueIsInactive() bool {
	queue := k.ClusterQueues.Get("", k.cluster.Name)
	if queue == nil {
		return k.reported(k.cluster, message.QueueInactive)
	}
	if active := queue.Status.Conditions.Get("Active"); active.Status != "" {
		return active.Status == metav1.ConditionFalse
	}
	return queue.Stopped() || k.reported(k.cluster, message.QueueInactive)
}

func (k *kueueWait) explainMissingLocalQueue() {
	k.v.SetSharedCulprit(k.local)
	k.v.SetSummary("it asks Kueue for LocalQueue %s, which does not exist", k.local.Name)
	if similar, found := nearmiss.Find(k.local.Name, k.LocalQueues.Names(k.local.Namespace)); found {
		k.v.AddDetail("did you mean %q?", similar)
	}
	k.v.AddFix(finding.Safe, "create LocalQueue %s, or correct the label %s", k.local.Name, addon.QueueLabel).
		WithCommands(k.Kubectl.Command(k.local.Namespace, "get", string(snapshot.LocalQueues)))
}

func (k *kueueWait) explainInactiveClusterQueue() {
	queue := k.ClusterQueues.Get("", k.cluster.Name)
	var why string
	if queue != nil {
		why = queue.Status.Conditions.Get("Active").Message
	}
	fault := message.InactiveQueue(why)
	k.v.SetSharedCulprit(k.cluster)
	k.v.SetSummary("Kueue's %s is inactive, and admits nothing", k.cluster)
	if why != "" {
		k.v.Cite(queue, "Active is False: %s", phrase.Clip(why, 700))
		k.v.SetSummary("Kueue's %s admits nothing: %s", k.cluster, cmp.Or(fault.Means, phrase.Quote(why)))
	}
	k.v.AddFix(fault.Risk(), "%s", cmp.Or(fault.Remedy, "read the reason in its Active condition")).WithCommands(k.describeClusterQueue())
}

func (k *kueueWait) describeClusterQueue() string {
	return pending.Describe(k.Pass, snapshot.ClusterQueues, "", k.cluster.Name)
}
