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
	Diagnose: diagnoseLostNode,
}

// UnreadyNode finds running pods that are marked unready only because their node is.
var UnreadyNode = rule.Rule[*corev1.Pod]{
	Name:    "unready node",
	Reads:   []snapshot.Kind{snapshot.Nodes},
	Applies: isMarkedUnready,
	Diagnose: func(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
		return notReadyNode(p, rule.Get(p, &p.Nodes, "", pod.Spec.NodeName))
	},
}

// Node diagnoses a node that is not ready, if it was asked about by name or the evidence is not about pods.
var Node = rule.Rule[*corev1.Node]{
	Name: "node",
	Applies: func(node *corev1.Node) bool {
		return !kube.NodeReady(node)
	},
	Diagnose: func(p *rule.Pass, node *corev1.Node) *rule.Verdict {
		isSubject := p.Named(node) || !isAboutPods(p)
		if !isSubject || p.Arriving(node) {
			return nil
		}
		if rule.Unreachable(node) {
			return unreachableNode(p, node)
		}
		return notReadyNode(p, node)
	},
}

// isAboutPods reports whether pods were looked for, or the evidence shows the state of any.
func isAboutPods(p *rule.Pass) bool {
	type aboutPods struct{}
	return rule.Memo(p, aboutPods{}, func() bool {
		hasPhase := func(pod *corev1.Pod) bool { return pod.Status.Phase != "" }
		return p.Attempted(snapshot.Pods) || slices.ContainsFunc(p.Pods.All(), hasPhase)
	})
}

// isMarkedUnready reports whether the pod is unready although its kubelet last saw every container ready.
// The node controller does that to the pods of a node that is not ready.
func isMarkedUnready(pod *corev1.Pod) bool {
	if !kube.PodUnready(pod) || len(pod.Spec.ReadinessGates) > 0 {
		return false
	}
	return kube.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
}

func diagnoseLostNode(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	v := findLostNode(p, pod)
	if v == nil {
		return nil
	}
	v.SetSharedCulprit(kube.NodeRef(pod.Spec.NodeName))
	if node := p.Nodes.Get("", pod.Spec.NodeName); node != nil && p.UnreachableNodes().Widespread() {
		explainOutage(p, v, node)
	}
	if pod.DeletionTimestamp != nil {
		v.AddDetail("deleted pods stay Terminating until their kubelet confirms that they have stopped")
		v.AddDetail("a StatefulSet does not replace a pod before that")
	}
	return v
}

func findLostNode(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	name := pod.Spec.NodeName
	// The pods of a lost node are marked unready, so a ready pod is no reason to read its node.
	healthy := kube.PodReady(pod) && pod.DeletionTimestamp == nil
	if !healthy {
		rule.Get(p, &p.Nodes, "", name)
	}
	node := p.Nodes.Get("", name)
	switch {
	case node != nil && rule.Unreachable(node):
		return unreachableNode(p, node)
	case node != nil, healthy:
		return nil
	case name == "" && pod.DeletionTimestamp != nil:
		return onlyUnreachableNode(p)
	case name != "" && isNodeDeleted(p, pod):
		return deletedNode(p, pod)
	}
	return inferLostNode(p, pod)
}

func isNodeDeleted(p *rule.Pass, pod *corev1.Pod) bool {
	presence := p.Nodes.Presence("", pod.Spec.NodeName)
	return presence == snapshot.Missing || (presence == snapshot.Unlisted && isMarkedUnready(pod))
}

func deletedNode(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	name := pod.Spec.NodeName
	v := p.Verdict(cause.NodeLost, kube.ReadinessChangedAt(pod))
	v.Cite(pod, "is bound to %s", name)
	if w, ok := kube.WorkloadOf(p.Lineage(pod).Workload().Object); ok && w.Template.Spec.NodeName == name {
		v.SetSummary("%s sets nodeName: %s, and there is no such node", w.Ref, name)
		v.AddFix(finding.Restarts, "correct nodeName in %s, or remove it to let the scheduler choose", w.Ref)
		return v
	}
	v.SetSummary("node %s no longer exists", name)
	v.AddDetail("kube-controller-manager removes the pods of a deleted node within a minute or two")
	v.AddFix(finding.Safe, "check that the machine is gone too, and that kube-controller-manager is running").
		WithCommands(p.Kubectl.Command("", "get", "nodes"))
	v.AddFix(finding.Destructive, "once you are sure that the machine is off, force-delete the pod").
		WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod), "--force", "--grace-period=0"))
	return v
}

func unreachableNode(p *rule.Pass, node *corev1.Node) *rule.Verdict {
	ready := kube.NodeCondition(node, corev1.NodeReady)
	v := p.Verdict(cause.NodeLost, ready.LastTransitionTime.Time)
	v.SetSharedCulprit(snapshot.RefOf(node))
	if p.Shows(node, snapshot.Conditions) {
		v.SetSummary("node %s has stopped reporting", node.Name)
		v.Cite(node, "Ready is Unknown%s: %s", p.For(v.Since), phrase.Quote(ready.Message))
	} else {
		v.Confidence = finding.Likely
		v.SetSummary("node %s is NotReady, and has probably stopped reporting", node.Name)
		v.Cite(node, "%s is NotReady", node.Name)
		v.ToConfirm(p.Kubectl.On("describe", snapshot.RefOf(node)))
	}
	v.AddDetail("its pods still show the last status that it reported")
	addLostNodeFixes(p, v, node.Name)
	return v
}

// onlyUnreachableNode is for a Terminating pod whose node is not shown. If exactly one node is unreachable, that is probably it.
func onlyUnreachableNode(p *rule.Pass) *rule.Verdict {
	unreachable := slices.DeleteFunc(slices.Clone(p.Nodes.All()), func(node *corev1.Node) bool { return !rule.Unreachable(node) })
	if len(unreachable) != 1 {
		return nil
	}
	v := unreachableNode(p, unreachable[0])
	v.LimitConfidence(finding.Likely)
	return v
}

// inferLostNode infers a lost or unready node from its pod, for when the node cannot be read.
func inferLostNode(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	last, _ := p.Events(pod).LatestWhere(func(e snapshot.Event) bool { return e.Reason != "TaintManagerEviction" })
	eventSaysSo := last.Reason == "NodeNotReady"
	statusSaysSo := message.Ending(pod.Status.Reason, pod.Status.Message).Cause == cause.NodeLost
	if !eventSaysSo && !statusSaysSo && !isMarkedUnready(pod) {
		return nil
	}
	v := p.Verdict(cause.NodeLost, kube.ReadinessChangedAt(pod))
	v.Confidence = finding.Likely
	v.SetSummary("%s is not ready, and has probably stopped reporting", strings.TrimSpace("its node "+pod.Spec.NodeName))
	if eventSaysSo {
		v.CiteEvent(last)
	}
	if isMarkedUnready(pod) {
		v.Cite(pod, "Ready is False while ContainersReady is True, which is how the node controller marks the pods of an unready node")
	}
	v.ToConfirm(p.Kubectl.On("describe", kube.NodeRef(pod.Spec.NodeName)))
	addLostNodeFixes(p, v, pod.Spec.NodeName)
	return v
}

func addLostNodeFixes(p *rule.Pass, v *rule.Verdict, node string) {
	v.AddFix(finding.Safe, "bring the machine, its kubelet or its network back, or replace the node")
	v.AddFix(finding.Destructive, "once you are sure that it is powered off, mark it out of service, "+
		"which removes its pods and detaches their volumes").WithCommands(outOfServiceCommand(p, node))
}

func outOfServiceCommand(p *rule.Pass, node string) string {
	taint := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}
	return p.Kubectl.On("taint", kube.NodeRef(node), taint.ToString())
}

// explainOutage rewrites the verdict about one node so that all the unreachable nodes make one finding.
func explainOutage(p *rule.Pass, v *rule.Verdict, node *corev1.Node) {
	rule.ListOptional(p, &p.Nodes, "")
	outage := p.UnreachableNodes()
	v.Detail = nil
	v.Fixes = nil
	v.SetSharedCulprit(rule.ManyNodes)
	v.SetSummary("%s have stopped reporting", outage.Title)
	v.AddDetail("they are %s", outage.Names)
	v.AddDetail("their pods still show the last status that the nodes reported")
	v.AddFix(finding.Safe, "bring the nodes back, or replace them; look first at what they share, such as a zone, a network or a node pool").
		WithCommands(p.Kubectl.Command("", "get", "nodes", "-L", corev1.LabelTopologyZone))
	v.AddFix(finding.Destructive, "once you are sure that a machine is powered off, mark it out of service, "+
		"which removes its pods and detaches their volumes").WithCommands(outOfServiceCommand(p, node.Name))
}

// notReadyNode explains a node whose kubelet itself reports Ready=False. It returns nil for any other.
func notReadyNode(p *rule.Pass, node *corev1.Node) *rule.Verdict {
	if node == nil {
		return nil
	}
	ready := kube.NodeCondition(node, corev1.NodeReady)
	if ready.Status != corev1.ConditionFalse {
		return nil
	}
	fact := message.UnreadyNode(ready.Message)
	if fact.Cause != cause.NetworkNotReady {
		fact.Cause = cause.NodeLost
	}
	if fact.Means == "" {
		fact.Means = phrase.Or(phrase.Quote(ready.Message), "the evidence does not say why")
		fact.Remedy = "read the kubelet's log"
	}
	v := p.Verdict(fact.Cause, ready.LastTransitionTime.Time)
	v.SetSharedCulprit(snapshot.RefOf(node))
	v.SetSummary("node %s is not ready: %s", node.Name, fact.Means)
	v.AddDetail("its pods may still be running, but they are marked unready and get no traffic")
	v.Cite(node, "Ready is False%s: %s", p.For(v.Since), phrase.Or(phrase.Quote(ready.Message), "no message"))
	v.AddFix(finding.Restarts, "on node %s, %s", node.Name, fact.Remedy)
	return v
}
