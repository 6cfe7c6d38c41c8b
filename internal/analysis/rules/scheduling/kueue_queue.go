package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// kueueWait is the explaining of one wait in Kueue's queues.
type kueueWait struct {
	*rule.Pass
	v *rule.Verdict
	// local and cluster are the queues, with no name where that is not known.
	local, cluster finding.Ref
	// text and reason are Kueue's last word, and said what that means.
	text, reason string
	said         message.Fact
}

func newKueueWait(p *rule.Pass, v *rule.Verdict, namespace, local, cluster string) *kueueWait {
	rule.ListOptional(p, &p.LocalQueues, namespace)
	all := rule.ListOptional(p, &p.ClusterQueues, "")
	if queue := p.LocalQueues.Get(namespace, local); queue != nil {
		cluster = phrase.Or(cluster, queue.Spec.ClusterQueue)
	}
	// Whoever pastes one ClusterQueue beside a job means it to be the job's.
	if cluster == "" && len(all) == 1 && p.Pasted(all[0]) {
		cluster = all[0].Name
		v.LimitConfidence(finding.Likely)
	}
	return &kueueWait{Pass: p, v: v, local: finding.Ref{Kind: "LocalQueue", Namespace: namespace, Name: local}, cluster: finding.Ref{Kind: "ClusterQueue", Name: cluster}}
}

// hear reads Kueue's last word, which may name a queue.
func (k *kueueWait) hear() {
	switch k.said = message.Queue(k.text); k.said.Kind {
	case k.local.Kind:
		k.local.Name = phrase.Or(k.local.Name, k.said.Name)
	case k.cluster.Kind:
		if k.LocalQueues.Get(k.local.Namespace, k.local.Name) == nil {
			k.cluster.Name = k.said.Name
		}
	}
}

// title names the queue as nearly as is known.
func (k *kueueWait) title() string {
	switch {
	case k.cluster.Name != "":
		return k.cluster.String()
	case k.local.Name != "":
		return "the ClusterQueue behind LocalQueue " + k.local.Name
	}
	return "its ClusterQueue"
}

// missing goes by the list of queues, or without one by Kueue's word.
func (k *kueueWait) missing(queue finding.Ref, presence snapshot.Presence) bool {
	return queue.Name != "" && (presence == snapshot.Missing || presence != snapshot.Present && k.said.Sign == message.QueueMissing && k.said.Kind == queue.Kind)
}

// brokenQueue explains a queue that admits nothing at all. It is false if neither of the two is such.
func (k *kueueWait) brokenQueue() bool {
	v, local, cluster := k.v, k.LocalQueues.Get(k.local.Namespace, k.local.Name), k.ClusterQueues.Get("", k.cluster.Name)
	var active metav1.Condition
	if cluster != nil {
		active = cluster.Status.Conditions.Get("Active")
	}
	calledInactive := func(queue finding.Ref) bool { return k.said.Sign == message.QueueInactive && k.said.Kind == queue.Kind }
	switch {
	// With no word from Kueue and no queue anywhere, it may not be installed at all.
	case k.missing(k.local, k.LocalQueues.Presence(k.local.Namespace, k.local.Name)) && (k.text != "" || len(k.LocalQueues.All())+len(k.ClusterQueues.All()) > 0):
		v.SetSharedCulprit(k.local)
		v.SetSummary("it asks Kueue for LocalQueue %s, which does not exist", k.local.Name)
		if meant, slip := nearmiss.Find(k.local.Name, k.LocalQueues.Names(k.local.Namespace)); slip {
			v.AddDetail("the name looks like a slip for %s", meant)
		}
		v.AddFix(finding.Safe, "create LocalQueue %s, or correct the label %s", k.local.Name, addon.QueueLabel).WithCommands(k.Kubectl.Command(k.local.Namespace, "get", string(snapshot.LocalQueues)))
	case local != nil && stopped(local.Spec.StopPolicy), calledInactive(k.local) && (local == nil || !k.Shows(local, snapshot.Spec)):
		v.SetSharedCulprit(k.local)
		v.SetSummary("Kueue's LocalQueue %s has been stopped, and admits nothing", k.local.Name)
		v.AddFix(finding.Safe, "ask whoever stopped LocalQueue %s to set its stopPolicy to None once they are done", k.local.Name)
	case k.missing(k.cluster, k.ClusterQueues.Presence("", k.cluster.Name)):
		v.SetSharedCulprit(k.cluster)
		v.SetSummary("its LocalQueue leads to Kueue's %s, which does not exist", k.cluster)
		v.AddFix(finding.Safe, "create %s, or use a LocalQueue that leads to another", k.cluster).WithCommands(k.Kubectl.Command("", "get", string(snapshot.ClusterQueues)))
	case active.Status == metav1.ConditionFalse, active.Status == "" && (calledInactive(k.cluster) || cluster != nil && stopped(cluster.Spec.StopPolicy)):
		fault := message.InactiveQueue(active.Message)
		v.SetSharedCulprit(k.cluster)
		v.SetSummary("Kueue's %s is inactive, and admits nothing", k.cluster)
		if active.Message != "" {
			v.Cite(cluster, "Active is False: %s", phrase.Clip(active.Message, 700))
			v.SetSummary("Kueue's %s admits nothing: %s", k.cluster, phrase.Or(fault.Means, phrase.Quote(active.Message)))
		}
		v.AddFix(finding.Safe, "%s", phrase.Or(fault.Remedy, "read why in its Active condition")).WithCommands(k.Kubectl.On("describe", typed(snapshot.ClusterQueues, "", k.cluster.Name)))
	default:
		return false
	}
	v.Severity = ""
	return true
}

func stopped(policy string) bool { return policy != "" && policy != "None" }

// quota explains a wait in a queue that works.
func (k *kueueWait) quota(describe string) {
	v, said := k.v, k.said
	inspect := phrase.Or(k.Kubectl.On("describe", typed(snapshot.ClusterQueues, "", k.cluster.Name)), k.Kubectl.Command("", "describe", string(snapshot.ClusterQueues)))
	if said.Sign == message.OwnFault {
		v.SetSummary("Kueue holds it: %s", said.Means)
		v.AddDetail("Kueue says: %s", phrase.Quote(k.text))
		v.AddFix(finding.Restarts, "%s", said.Remedy).WithCommands(describe)
		return
	}
	if said.Cause == "" && slices.Contains([]string{"Inadmissible", "Misconfigured", "NoMatchingFlavor", "ExceedsMaxQuota"}, k.reason) {
		v.SetSummary("Kueue will not admit it as it is (%s): %s", k.reason, phrase.Quote(k.text))
		v.AddFix(finding.Safe, "change what Kueue names, in the job or in %s; waiting will not help", k.title()).WithCommands(describe)
		return
	}
	if said.Means == "" {
		v.Severity = finding.Warning
		v.LimitConfidence(finding.Likely)
		v.SetSummary("it waits for Kueue to admit it to %s", k.title())
		if k.text != "" && said.Cause == "" {
			v.AddDetail("Kueue says: %s", phrase.Quote(k.text))
		}
		v.AddFix(finding.Safe, "read the conditions of its Workload; if it has none, it waits behind others or Kueue's controller is down").WithCommands(describe)
		k.numbers()
		return
	}
	v.SetSharedCulprit(k.cluster)
	v.Variant = said.Means
	v.SetSummary("Kueue holds it: %s %s", k.title(), said.Means)
	switch said.Sign {
	case message.QuotaTaken:
		// Waiting for its turn is what a queue is for.
		v.Severity = finding.Warning
		v.AddDetail("it needs %s more %s than is unused", said.Detail, said.Resource)
		v.AddFix(finding.Safe, "wait for admitted workloads to finish, or ask the queue's owner to raise the %s quota of flavor %s", said.Resource, said.Key).WithCommands(inspect)
	case message.OverQuota:
		v.AddDetail("waiting will not help: it would not fit the empty queue")
		v.AddFix(finding.Safe, "ask for less %s, or ask the queue's owner to raise the quota of flavor %s", said.Resource, said.Key).WithCommands(inspect)
	default:
		if said.Detail != "" && !strings.Contains(said.Means, said.Detail) {
			v.AddDetail("Kueue says: %s", phrase.Quote(said.Detail))
		}
		v.AddFix(finding.Safe, "%s", said.Remedy).WithCommands(inspect)
	}
	if message.Preempting(k.text) {
		v.AllowTime(k.Thresholds.NodeComing, "Kueue is preempting other workloads to make room for it")
		v.AddDetail("Kueue is preempting other workloads for it, and waits for them to stop")
	}
	k.numbers()
}

// numbers gives the queue's quota and use of what is short.
func (k *kueueWait) numbers() {
	queue := k.ClusterQueues.Get("", k.cluster.Name)
	if queue == nil {
		return
	}
	name := corev1.ResourceName(k.said.Resource)
	var flavors []addon.Flavor
	for _, group := range queue.Spec.ResourceGroups {
		flavors = append(flavors, group.Flavors...)
	}
	if quota, _, found := amounts(flavors, k.said.Key, name); found {
		text := "has a quota of " + quantity(name, quota) + " in flavor " + k.said.Key
		if _, used, known := amounts(queue.Status.FlavorsReservation, k.said.Key, name); known {
			text += ", with " + kube.Quantity(name, kube.Units(name, used)) + " reserved"
		}
		k.v.Cite(queue, "%s", text)
		k.v.AddDetail("the queue %s", text)
	}
	if n := queue.Status.PendingWorkloads; n > 1 {
		k.v.AddDetail("%d workloads wait in it", n)
	}
}

func amounts(flavors []addon.Flavor, flavor string, name corev1.ResourceName) (quota, total resource.Quantity, found bool) {
	for _, f := range slices.DeleteFunc(slices.Clone(flavors), func(f addon.Flavor) bool { return f.Name != flavor }) {
		for _, r := range f.Resources {
			if r.Name == name {
				return r.NominalQuota, r.Total, true
			}
		}
	}
	return quota, total, false
}

// quantity gives "96 cpu".
func quantity(name corev1.ResourceName, q resource.Quantity) string {
	return kube.Quantity(name, kube.Units(name, q)) + " " + string(name)
}
