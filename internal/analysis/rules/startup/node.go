package startup

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// LostNode finds pods whose node has stopped reporting or is gone. Whatever else such a pod shows is out of date.
var LostNode = rule.Rule[*corev1.Pod]{
	Name:  "lost node",
	Reads: []snapshot.Kind{snapshot.Nodes, snapshot.Events},
	Applies: func(pod *corev1.Pod) bool {
		// A finished pod that is being deleted waits for its finalizers, not for a kubelet.
		return kube.PodScheduled(pod) && !kube.PodFinished(pod)
	},
	Diagnose: lostNode,
}

func lostNode(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	name := pod.Spec.NodeName
	node := p.Nodes.Get("", name)
	// The node controller marks the pods of a lost node unready, so a ready pod is no reason to read its node.
	troubled := !kube.PodReady(pod) || pod.DeletionTimestamp != nil
	if troubled {
		node = rule.Get(p, &p.Nodes, "", name)
	}
	var v *rule.Verdict
	switch presence := p.Nodes.Presence("", name); {
	case node != nil:
		v = silentNode(p, node)
	case !troubled:
	case name == "" && pod.DeletionTimestamp != nil:
		v = soleSilentNode(p)
	case name != "" && (presence == snapshot.Missing || (presence == snapshot.Unlisted && markedUnready(pod))):
		v = p.Verdict(cause.NodeLost, kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time)
		v.SetSummary("node %s no longer exists", name)
		v.AddDetail("kube-controller-manager removes the pods of a deleted node within a minute or two")
		v.Cite(pod, "is bound to %s", name)
		if w, ok := kube.WorkloadOf(p.Lineage(pod).Workload().Object); ok && w.Template.Spec.NodeName == name {
			v.SetSummary("%s sets nodeName: %s, and there is no such node", w.Ref, name)
			v.Detail = nil
			v.AddFix(finding.Restarts, "correct nodeName in %s, or remove it to let the scheduler choose", w.Ref)
			break
		}
		v.AddFix(finding.Safe, "check that the machine is gone too, and that kube-controller-manager runs").WithCommands(p.Kubectl.Command("", "get", "nodes"))
		v.AddFix(finding.Destructive, "once the machine is certainly off, remove what is left of the pod").WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod), "--force", "--grace-period=0"))
	default:
		v = hearsay(p, pod)
	}
	if v == nil {
		return nil
	}
	v.SetSharedCulprit(kube.NodeRef(phrase.Or(name, v.Culprit.Name)))
	if node != nil && p.UnreachableNodes().Widespread() {
		blameOutage(p, v, node)
	}
	if pod.DeletionTimestamp != nil {
		v.AddDetail("deleted pods stay Terminating, because only their kubelet can confirm that they have stopped; a StatefulSet replaces none until then")
	}
	return v
}

// blameOutage makes one finding of all the nodes that have stopped reporting, of which this is one.
func blameOutage(p *rule.Pass, v *rule.Verdict, node *corev1.Node) {
	rule.ListOptional(p, &p.Nodes, "")
	outage := p.UnreachableNodes()
	v.SetSharedCulprit(rule.ManyNodes)
	v.SetSummary("%s have stopped reporting", outage.Title)
	v.Detail, v.Fixes = nil, nil
	v.AddDetail("they are %s", outage.Names)
	v.AddDetail("their pods show the state that they had when the nodes fell silent")
	v.AddFix(finding.Safe, "bring the nodes back, or replace them; look first at what they share, such as a zone, a network or a node pool").
		WithCommands(p.Kubectl.Command("", "get", "nodes", "-L", corev1.LabelTopologyZone))
	v.AddFix(finding.Destructive, "mark each machine that is certainly powered off as out of service, which removes its pods and detaches their volumes").WithCommands(outOfService(p, node.Name))
}

// markedUnready is true if the pod is unready although its kubelet last saw every container ready.
func markedUnready(pod *corev1.Pod) bool {
	return kube.PodCondition(pod, corev1.PodReady).Status == corev1.ConditionFalse &&
		kube.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue && len(pod.Spec.ReadinessGates) == 0
}

func silentNode(p *rule.Pass, node *corev1.Node) *rule.Verdict {
	if !rule.Unreachable(node) {
		return nil
	}
	ready := kube.NodeCondition(node, corev1.NodeReady)
	v := p.Verdict(cause.NodeLost, ready.LastTransitionTime.Time)
	v.SetSummary("node %s has stopped reporting", node.Name)
	if p.Shows(node, snapshot.Conditions) {
		v.Cite(node, "Ready is Unknown%s: %s", p.For(v.Since), phrase.Quote(ready.Message))
	} else {
		v.Confidence = finding.Likely
		v.SetSummary("node %s is NotReady, and has probably stopped reporting", node.Name)
		v.Cite(node, "%s is NotReady", node.Name)
		v.ToConfirm(p.Kubectl.On("describe", snapshot.RefOf(node)))
	}
	v.AddDetail("its pods show the state that they had when it fell silent")
	adviseLost(p, v, node.Name)
	return v
}

// soleSilentNode blames the one dead node for a pod that does not terminate and whose node is not shown.
func soleSilentNode(p *rule.Pass) (v *rule.Verdict) {
	for _, node := range p.Nodes.All() {
		if silent := silentNode(p, node); silent != nil && v != nil {
			return nil
		} else if silent != nil {
			v, silent.Culprit = silent, snapshot.RefOf(node)
			v.LimitConfidence(finding.Likely)
		}
	}
	return v
}

func adviseLost(p *rule.Pass, v *rule.Verdict, node string) {
	v.AddFix(finding.Safe, "bring the machine, its kubelet or its network back, or replace the node")
	v.AddFix(finding.Destructive, "once it is certainly powered off, mark it out of service, which removes its pods and detaches their volumes").WithCommands(outOfService(p, node))
}

// hearsay infers a lost or unready node from its pod, for when the node cannot be read.
func hearsay(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	last, found := p.Events(pod).LatestWhere(func(e snapshot.Event) bool { return e.Reason != "TaintManagerEviction" })
	told := (found && last.Reason == "NodeNotReady") || message.Ending(pod.Status.Reason, pod.Status.Message).Cause == cause.NodeLost
	if !told && !markedUnready(pod) {
		return nil
	}
	v := p.Verdict(cause.NodeLost, kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time)
	v.Confidence = finding.Likely
	v.SetSummary("%s is not ready, and has probably stopped reporting", strings.TrimSpace("its node "+pod.Spec.NodeName))
	if found && last.Reason == "NodeNotReady" {
		v.CiteEvent(last)
	}
	if markedUnready(pod) {
		v.Cite(pod, "Ready is False while ContainersReady is True, which is how the node controller marks the pods of an unready node")
	}
	v.ToConfirm(p.Kubectl.On("describe", kube.NodeRef(pod.Spec.NodeName)))
	adviseLost(p, v, pod.Spec.NodeName)
	return v
}

// UnreadyNode finds running pods that count as unready only because their node does.
var UnreadyNode = rule.Rule[*corev1.Pod]{
	Name:    "unready node",
	Reads:   []snapshot.Kind{snapshot.Nodes},
	Applies: markedUnready,
	Diagnose: func(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
		return unreadyNode(p, rule.Get(p, &p.Nodes, "", pod.Spec.NodeName))
	},
}

// LoneNode judges a node that is not ready when it is all that was asked about.
var LoneNode = rule.Rule[*corev1.Node]{
	Name: "lone node",
	Applies: func(node *corev1.Node) bool {
		return kube.NodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue
	},
	Diagnose: func(p *rule.Pass, node *corev1.Node) *rule.Verdict {
		type noPods struct{}
		alone := !p.Live && rule.Memo(p, noPods{}, func() bool {
			return !slices.ContainsFunc(p.Pods.All(), func(pod *corev1.Pod) bool { return pod.Status.Phase != "" })
		})
		if (!alone && !p.Named(node)) || p.Arriving(node) {
			return nil
		}
		if v := silentNode(p, node); v != nil {
			v.SetSharedCulprit(snapshot.RefOf(node))
			return v
		}
		return unreadyNode(p, node)
	},
}

func unreadyNode(p *rule.Pass, node *corev1.Node) *rule.Verdict {
	if node == nil || kube.NodeCondition(node, corev1.NodeReady).Status != corev1.ConditionFalse {
		return nil
	}
	ready := kube.NodeCondition(node, corev1.NodeReady)
	fact := message.UnreadyNode(ready.Message)
	if fact.Cause != cause.NetworkNotReady {
		fact.Cause = cause.NodeLost
	}
	if fact.Means == "" {
		fact.Means, fact.Remedy = phrase.Or(phrase.Quote(ready.Message), "the evidence does not say why"), "read the kubelet's log"
	}
	v := p.Verdict(fact.Cause, ready.LastTransitionTime.Time)
	v.SetSharedCulprit(snapshot.RefOf(node))
	v.SetSummary("node %s is not ready: %s", node.Name, fact.Means)
	v.AddDetail("its pods may still run, but count as unready and get no traffic")
	v.Cite(node, "Ready is False%s: %s", p.For(v.Since), phrase.Or(phrase.Quote(ready.Message), "no message"))
	v.AddFix(finding.Restarts, "on node %s, %s", node.Name, fact.Remedy)
	return v
}
