// Package disruption explains objects that are being removed, or cannot be.
package disruption

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var finalizerReads = []snapshot.Kind{snapshot.Events, snapshot.Pods, snapshot.Nodes, snapshot.Deployments, snapshot.StatefulSets, snapshot.DaemonSets, snapshot.Jobs, snapshot.PVs}

// Released finds deleted pods that their kubelet is done with, so that only finalizers hold them.
var Released = rule.Rule[*corev1.Pod]{
	Name:  "released pod",
	Reads: finalizerReads,
	Applies: func(pod *corev1.Pod) bool {
		// The kubelet's last act is to set the grace period to zero. So does a forced deletion.
		done := !kube.PodScheduled(pod) || kube.PodFinished(pod) || (pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0)
		return pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0 && done
	},
	Diagnose: func(p *rule.Pass, pod *corev1.Pod) *rule.Verdict { return finalizers(p, pod) },
}

// Terminating finds deleted pods that their kubelet does not stop.
var Terminating = rule.Rule[*corev1.Pod]{
	Name:  "terminating pod",
	Reads: finalizerReads,
	Applies: func(pod *corev1.Pod) bool {
		// A watch shows this state once, as the pod goes.
		gone := kube.PodFinished(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0
		return pod.DeletionTimestamp != nil && !gone
	},
	Diagnose: terminating,
}

// deleted starts a verdict that is due once the object has outstayed its grace period.
func deleted(p *rule.Pass, code cause.Code, object kube.Object) *rule.Verdict {
	v := p.Verdict(code, kube.DeletedAt(object))
	v.AllowTime(object.GetDeletionTimestamp().Sub(v.Since)+p.Thresholds.Deleted, "it is being deleted")
	if _, isPod := object.(*corev1.Pod); isPod && !v.Due() && !p.Shows(object, snapshot.Age) {
		v.Since = time.Time{}
	}
	// Whenever it was deleted, that was after it was created.
	const usualGrace = corev1.DefaultTerminationGracePeriodSeconds * time.Second
	if created := object.GetCreationTimestamp().Time; object.GetDeletionTimestamp().IsZero() && p.Within(usualGrace+p.Thresholds.Deleted-time.Second, created) {
		v.Since = created
		v.AllowTime(usualGrace+p.Thresholds.Deleted, "it is being deleted")
		return v
	}
	if v.Since.IsZero() {
		v.Cite(object, "%s is Terminating", object.GetName())
		return v
	}
	v.Cite(object, "deleted%s", p.Ago(v.Since))
	return v
}

func terminating(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if preempted := preemption(p, pod); preempted != nil && p.Named(pod) && !deleted(p, cause.TerminationStuck, pod).Due() {
		return preempted
	}
	v := deleted(p, cause.TerminationStuck, pod)
	if !v.Due() {
		return v
	}
	var running []string
	for _, c := range kube.Containers(pod) {
		if c.Status.State.Running != nil && c.Name != "" {
			running = append(running, c.Name)
		}
	}
	failure, failed := p.Events(pod).Latest("FailedKillPod")
	if !failed && len(running) == 0 && len(pod.Finalizers) > 0 {
		v = finalizers(p, pod)
		v.LimitConfidence(finding.Likely)
		return v
	}
	node := phrase.Or(pod.Spec.NodeName, "its node")
	v.SetSharedCulprit(kube.NodeRef(pod.Spec.NodeName))
	if failed {
		fact := message.Teardown(failure.Message)
		v.CiteEvent(failure)
		v.SetSummary("the kubelet on %s cannot tear it down: %s", node, phrase.Or(fact.Means, phrase.Quote(fact.Detail)))
		if fact.Means != "" && fact.Detail != "" {
			v.AddDetail("the error: %s", phrase.Quote(fact.Detail))
		}
		if fact.Container != "" {
			v.AddDetail("it fails to kill container %q of %s", fact.Container, pod.Name)
		}
		if fact.Cause == cause.NetworkNotReady {
			v.PartOf = []finding.Ref{v.Culprit}
		}
		v.AddFix(finding.Restarts, "on %s, %s", node, phrase.Or(fact.Remedy, "read the logs of the kubelet and the runtime"))
	} else {
		silentKubelet(p, v, pod, running)
	}
	if len(pod.Finalizers) > 0 {
		v.AddDetail("after that, finalizer %s has to be removed too", phrase.List(pod.Finalizers, 3))
	}
	v.AddFix(finding.Destructive, "once its containers are certainly stopped, remove %s from the API only; its processes, mounts and address may stay on the node, beside its replacement", pod.Name).
		WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod), "--force", "--grace-period=0"))
	return v
}

func silentKubelet(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod, running []string) {
	name := phrase.Or(pod.Spec.NodeName, "its node")
	v.Confidence = finding.Likely
	v.SetSummary("the kubelet on %s has not finished stopping it, and no event says why", name)
	if !p.SawEventsOf(pod) {
		v.SetSummary("the kubelet on %s has not finished stopping it, and the evidence does not say why", name)
	}
	if len(running) > 0 {
		v.AddDetail("container %s of %s is still reported as running", phrase.List(running, 3), pod.Name)
	} else if p.Shows(pod, snapshot.Spec) {
		v.AddDetail("the containers of %s have ended, so a volume that does not unmount is the usual reason", pod.Name)
	}
	remedy := "read the kubelet's log for this pod"
	switch node := rule.Get(p, &p.Nodes, "", pod.Spec.NodeName); {
	case node == nil:
		v.MarkVague(finding.Possible)
		v.AddDetail("a node that is down looks the same")
		v.ToConfirm(p.Kubectl.Command("", "get", "nodes"))
	case kube.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionFalse:
		ready := kube.NodeCondition(node, corev1.NodeReady)
		fact := message.UnreadyNode(ready.Message)
		v.Cite(node, "Ready is False%s: %s", p.For(ready.LastTransitionTime.Time), phrase.Quote(ready.Message))
		v.SetSummary("node %s cannot stop it, because it is not ready: %s", name, phrase.Or(fact.Means, phrase.Quote(ready.Message)))
		v.PartOf, remedy = []finding.Ref{v.Culprit}, phrase.Or(fact.Remedy, remedy)
	}
	if !p.Shows(pod, snapshot.Spec) {
		v.ToConfirm(p.Kubectl.On("get", snapshot.RefOf(pod), "-o", "jsonpath={.metadata.finalizers}"))
	}
	v.AddFix(finding.Restarts, "on %s, %s", name, remedy)
}

// Held finds deleted objects other than pods that finalizers hold.
var Held = rule.Rule[kube.Object]{
	Name:  "held object",
	Reads: finalizerReads,
	Applies: func(object kube.Object) bool {
		_, namespace := object.(*corev1.Namespace)
		return object.GetDeletionTimestamp() != nil && (namespace || len(object.GetFinalizers()) > 0)
	},
	Diagnose: func(p *rule.Pass, object kube.Object) *rule.Verdict {
		if ns, ok := object.(*corev1.Namespace); ok {
			return namespace(p, ns)
		}
		if v := protected(p, object); v != nil {
			return v
		}
		return finalizers(p, object)
	},
}

func namespace(p *rule.Pass, ns *corev1.Namespace) *rule.Verdict {
	v := deleted(p, cause.FinalizerStuck, ns)
	var waits message.NamespaceDeletion
	for _, c := range ns.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			v.Cite(ns, "%s: %s", c.Type, phrase.Quote(c.Message))
			waits.Add(message.NamespaceCondition(c.Message))
		}
	}
	for _, pod := range rule.ListOptional(p, &p.Pods, ns.Name) {
		if pod.DeletionTimestamp != nil {
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
			v.AllowTime(pod.DeletionTimestamp.Add(p.Thresholds.Deleted).Sub(v.Since), "its pods are stopping")
		}
	}
	switch {
	case len(waits.DeadAPIs) > 0:
		v.SetSummary("it cannot be emptied, because the API %s does not answer", phrase.List(waits.DeadAPIs, 3))
		v.AddDetail("its finalizer \"kubernetes\" is removed only once every API has confirmed that nothing is left")
		v.SetSharedCulprit(finding.Ref{Kind: "APIService", Name: message.APIService(waits.DeadAPIs[0])})
		v.AddFix(finding.Safe, "bring back what serves that API").WithCommands(p.Kubectl.On("describe", v.Culprit))
		v.AddFix(finding.Destructive, "if it was uninstalled, remove its registration").WithCommands(p.Kubectl.On("delete", v.Culprit))
	case len(waits.Finalizers) > 0:
		v.SetSummary("objects in it are held by finalizer %s", phrase.List(waits.Finalizers, 3))
		for _, object := range p.Deleted(ns.Name) {
			v.PartOf = append(v.PartOf, snapshot.RefOf(object))
		}
		// A protecting finalizer goes by itself, so any other is the likelier blocker.
		finalizer := waits.Finalizers[max(0, slices.IndexFunc(waits.Finalizers, removable))]
		controller(p, v, ns, finalizer)
		if removable(finalizer) {
			v.AddWeakeningFix("if that controller is gone for good, remove finalizer %s from each of those objects, and none from the namespace; what it would have cleaned up stays behind", finalizer)
		}
	case len(ns.Finalizers) > 0:
		return finalizers(p, ns)
	default:
		v.PartOf, v.Confidence = v.Behind, finding.Likely
		v.SetSummary("its finalizer \"kubernetes\" waits for it to be emptied")
		v.AddFix(finding.Safe, "find why what is left in it does not go; if nothing is left, check that kube-controller-manager runs")
	}
	if len(waits.Resources) > 0 {
		v.AddDetail("left in it: %s", phrase.List(waits.Resources, 5))
		v.ToConfirm(p.Kubectl.Command(ns.Name, "get", waits.Resources[0]))
	}
	return v
}
