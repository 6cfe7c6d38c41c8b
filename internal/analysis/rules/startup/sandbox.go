package startup

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// sandboxFailed explains an event in which the runtime or the CNI plugin fails to set up the pod's sandbox.
func (c *checker) sandboxFailed(f failure) *rule.Verdict {
	fact := f.fact
	v := c.Verdict(fact.Cause, f.First)
	if !c.hadSandbox {
		v.Since = kube.Oldest(kube.ScheduledAt(c.pod), f.First)
	}
	v.CiteEvent(f.Event)
	if fact.Sign != message.PodsOwn && fact.Sign != message.Everywhere {
		v.SetSharedCulprit(c.nodeRef())
	}
	switch {
	case fact.Sign == message.SandboxImage:
		c.explainPauseImage(v, fact)
	case fact.Cause == cause.OOMKilled:
		v.SetSummary("%s", fact.Means)
		c.AddMemoryLimits(v, kube.Containers(c.pod)...)
		v.AddFix(finding.Restarts, "raise the memory limit in %s", c.workload)
	case fact.Sign == message.Everywhere:
		v.Severity = finding.Critical
		summarize(v, "it gets no IP address", fact)
		v.AddFix(fact.Risk(), "%s", fact.Remedy)
	default:
		c.explainSandboxError(v, fact)
	}
	return v
}

func (c *checker) explainSandboxError(v *rule.Verdict, fact message.Fact) {
	if fact.Driver != "" {
		v.AddDetail("the CNI plugin is %s", fact.Driver)
	}
	problem := c.nodeTitle() + " cannot create the pod sandbox"
	switch fact.Cause {
	case cause.IPExhaustion:
		problem = c.nodeTitle() + " has no IP address for new pods"
		v.Severity = finding.Critical
	case cause.NetworkNotReady:
		problem = "the pod network of " + c.nodeTitle() + " is not ready"
		c.allowNodeStartup(v)
	case cause.SandboxCreationFailed:
		c.setSeverityByAge(v)
	}
	summarize(v, problem, fact)
	switch {
	case fact.Sign == message.PodsOwn:
		v.AddFix(finding.Restarts, "in %s, %s", c.workload, fact.Remedy)
		return
	case fact.Remedy == "":
		v.AddFix(finding.Safe, "on %s, read the logs of the CNI plugin's pod and of the container runtime", c.nodeTitle())
	default:
		v.AddFix(finding.Restarts, "on %s, %s", c.nodeTitle(), fact.Remedy)
	}
	c.noteUnreadyDaemons(v)
	if fact.Sign != message.NoCordon {
		c.offerCordon(v)
	}
}

func (c *checker) explainPauseImage(v *rule.Verdict, fact message.Fact) {
	if fact.Cause == cause.RegistryUnreachable && fact.Image != "" {
		v.SetSharedCulprit(finding.Ref{Kind: "Registry", Name: message.Registry(fact.Image)})
		v.Variant = string(message.SandboxImage)
	}
	v.SetSummary("the container runtime cannot pull its %s: %s", strings.TrimSpace("sandbox (pause) image "+fact.Image), meaning(fact))
	v.AddDetail("every pod needs that image, so none can start on %s", c.nodeTitle())
	if fact.Remedy != "" {
		v.AddFix(fact.Risk(), "%s", fact.Remedy)
	}
	v.AddFix(finding.Safe, "point the runtime's sandbox image at a registry that %s can pull from without a pull secret, "+
		"or load the image onto the node", c.nodeTitle())
}

// fromNodeCondition explains a pod that has no event by the Ready condition of its node.
func (c *checker) fromNodeCondition() *rule.Verdict {
	if c.node == nil {
		return nil
	}
	ready := kube.NodeCondition(c.node, corev1.NodeReady)
	if ready.Status != corev1.ConditionFalse {
		return nil
	}
	fact := message.UnreadyNode(ready.Message)
	lacksNetwork := fact.Cause == cause.NetworkNotReady && !c.pod.Spec.HostNetwork
	if !lacksNetwork && fact.Sign != message.RuntimeDown {
		return nil
	}
	v := c.Verdict(fact.Cause, kube.Newest(kube.ScheduledAt(c.pod), ready.LastTransitionTime.Time))
	v.SetSharedCulprit(c.nodeRef())
	v.Cite(c.node, "Ready is False%s: %s", c.For(ready.LastTransitionTime.Time), phrase.Quote(ready.Message))
	v.SetSummary("%s cannot start pods: %s", c.nodeTitle(), fact.Means)
	if !lacksNetwork {
		c.setSeverityByAge(v)
	}
	c.allowNodeStartup(v)
	v.AddFix(finding.Restarts, "on %s, %s", c.nodeTitle(), fact.Remedy)
	c.noteUnreadyDaemons(v)
	return v
}

func (c *checker) setSeverityByAge(v *rule.Verdict) {
	v.Severity = finding.High
	if !v.Since.IsZero() && c.Now.Sub(v.Since) >= c.Thresholds.StallCritical {
		v.Severity = finding.Critical
	}
}

func (c *checker) allowNodeStartup(v *rule.Verdict) {
	if c.node != nil && c.Arriving(c.node) {
		v.AllowTime(c.Thresholds.NodeComing, "%s has just joined, and its network is not set up yet", c.nodeTitle())
	}
}

// noteUnreadyDaemons points at the unready pods on the node that could be its CNI plugin.
func (c *checker) noteUnreadyDaemons(v *rule.Verdict) {
	node := c.pod.Spec.NodeName
	if node == "" {
		return
	}
	type unreadyDaemonsOn string
	daemons := rule.Memo(c.Pass, unreadyDaemonsOn(node), func() []*corev1.Pod {
		return podsWhere(c.PodsOn(node), func(pod *corev1.Pod) bool { return isHostNetworkDaemon(pod) && !kube.PodReady(pod) })
	})
	for _, pod := range daemons {
		if pod != c.pod {
			v.AddDetail("%s/%s, a DaemonSet pod with hostNetwork on that node, is not ready", pod.Namespace, pod.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
		}
	}
	v.ToConfirm(c.Kubectl.Command("", "get", "pods", "-A", "-o", "wide", "--field-selector=spec.nodeName="+node))
}

func isHostNetworkDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return pod.Spec.HostNetwork && owner != nil && owner.Kind == "DaemonSet"
}

func podsWhere(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func (c *checker) offerCordon(v *rule.Verdict) {
	if c.pod.Spec.NodeName == "" || c.workload.Kind == "DaemonSet" {
		return
	}
	v.AddFix(finding.Restarts, "if other nodes are healthy and have capacity, cordon this one for now; "+
		"then delete the stuck pods that have a controller, so that they are scheduled elsewhere").
		WithCommands(c.Kubectl.On("cordon", c.nodeRef()))
}
