package disruption

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Released finds deleted pods that their kubelet is done with, so that only finalizers hold them.
var Released = rule.Rule[*corev1.Pod]{
	Name:  "released pod",
	Reads: finalizerReads,
	Applies: func(pod *corev1.Pod) bool {
		kubeletIsDone := !kube.PodScheduled(pod) || kube.PodFinished(pod) || hasZeroGrace(pod)
		return pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0 && kubeletIsDone
	},
	Diagnose: func(p *rule.Pass, pod *corev1.Pod) *rule.Verdict { return diagnoseFinalizers(p, pod) },
}

// Terminating finds deleted pods that their kubelet does not stop.
var Terminating = rule.Rule[*corev1.Pod]{
	Name:  "terminating pod",
	Reads: finalizerReads,
	Applies: func(pod *corev1.Pod) bool {
		// A watch shows this state once, as the pod goes.
		gone := kube.PodFinished(pod) && hasZeroGrace(pod)
		return pod.DeletionTimestamp != nil && !gone
	},
	Diagnose: diagnoseTerminating,
}

// hasZeroGrace is true after a forced deletion, and after the kubelet has confirmed that the pod has stopped.
func hasZeroGrace(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

func diagnoseTerminating(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	preempted := diagnosePreemption(p, pod)
	v := newDeletionVerdict(p, cause.TerminationStuck, pod)
	if !v.Due() {
		if preempted != nil && p.Named(pod) {
			return preempted
		}
		return v
	}

	running := runningContainers(pod)
	failure, killFailed := p.Events(pod).Latest("FailedKillPod")
	if !killFailed && len(running) == 0 && len(pod.Finalizers) > 0 {
		v = diagnoseFinalizers(p, pod)
		v.LimitConfidence(finding.Likely)
		return v
	}

	v.SetSharedCulprit(kube.NodeRef(pod.Spec.NodeName))
	if killFailed {
		explainFailedKill(v, pod, failure)
	} else {
		explainSilentKubelet(p, v, pod, running)
	}
	if len(pod.Finalizers) > 0 {
		v.AddDetail("after that, finalizer %s must be removed too", phrase.List(pod.Finalizers, 3))
	}
	v.AddFix(finding.Destructive, "if you are sure that its containers have stopped, force-delete %s. This removes only the API object: "+
		"its processes, mounts and IP address may stay on the node while its replacement starts", pod.Name).
		WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod), "--force", "--grace-period=0"))
	return v
}

func runningContainers(pod *corev1.Pod) (names []string) {
	for _, c := range kube.Containers(pod) {
		if c.Running() && c.Name != "" {
			names = append(names, c.Name)
		}
	}
	return names
}

func nodeNameOf(pod *corev1.Pod) string { return phrase.Or(pod.Spec.NodeName, "its node") }

func explainFailedKill(v *rule.Verdict, pod *corev1.Pod, failure snapshot.Event) {
	fact := message.Teardown(failure.Message)
	v.CiteEvent(failure)
	v.SetSummary("the kubelet on %s cannot stop it: %s", nodeNameOf(pod), phrase.Or(fact.Means, phrase.Quote(fact.Detail)))
	if fact.Means != "" && fact.Detail != "" {
		v.AddDetail("the error is: %s", phrase.Quote(fact.Detail))
	}
	if fact.Container != "" {
		v.AddDetail("it cannot kill container %q of %s", fact.Container, pod.Name)
	}
	if fact.Cause == cause.NetworkNotReady {
		v.PartOf = []finding.Ref{v.Culprit}
	}
	v.AddFix(finding.Restarts, "on %s, %s", nodeNameOf(pod), phrase.Or(fact.Remedy, "read the logs of the kubelet and the container runtime"))
}

// explainSilentKubelet is for a pod that stays Terminating with no event about it.
func explainSilentKubelet(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod, running []string) {
	v.Confidence = finding.Likely
	unexplained := "the input does not say why"
	if p.SawEventsOf(pod) {
		unexplained = "no event says why"
	}
	v.SetSummary("the kubelet on %s has not finished stopping it, and %s", nodeNameOf(pod), unexplained)
	if len(running) > 0 {
		v.AddDetail("container %s of %s is still reported as running", phrase.List(running, 3), pod.Name)
	} else if p.Shows(pod, snapshot.Spec) {
		v.AddDetail("the containers of %s have stopped, so the usual reason is a volume that does not unmount", pod.Name)
	}

	advice := "read the kubelet's log for this pod"
	node := rule.Get(p, &p.Nodes, "", pod.Spec.NodeName)
	if node == nil {
		v.MarkVague(finding.Possible)
		v.AddDetail("the node may also be down")
		v.ToConfirm(p.Kubectl.Command("", "get", "nodes"))
	} else if ready := kube.NodeCondition(node, corev1.NodeReady); ready.Status == corev1.ConditionFalse {
		fact := message.UnreadyNode(ready.Message)
		v.Cite(node, "Ready is False%s: %s", p.For(ready.LastTransitionTime.Time), phrase.Quote(ready.Message))
		v.SetSummary("node %s cannot stop it, because the node is not ready: %s", node.Name, phrase.Or(fact.Means, phrase.Quote(ready.Message)))
		v.PartOf = []finding.Ref{v.Culprit}
		advice = phrase.Or(fact.Remedy, advice)
	}
	if !p.Shows(pod, snapshot.Spec) {
		v.ToConfirm(p.Kubectl.On("get", snapshot.RefOf(pod), "-o", "jsonpath={.metadata.finalizers}"))
	}
	v.AddFix(finding.Restarts, "on %s, %s", nodeNameOf(pod), advice)
}
