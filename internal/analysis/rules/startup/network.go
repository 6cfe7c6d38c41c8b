package startup

import (
	"slices"
	"strings"
	"time"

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

func specificity(f message.Fact) int {
	switch {
	case f.Cause == cause.IPExhaustion, f.Cause == cause.VolumeMultiAttach:
		return 7
	case f.Sign == message.Aftermath && f.Cause != cause.VolumeAttach, f.Sign == message.TimedOut && f.Cause == cause.VolumeMount:
		return 0
	case f.Sign == message.Hiccup:
		return 1
	case f.Sign == message.TimedOut, f.Sign == message.Aftermath:
		return 2
	case f.Cause != cause.SandboxCreationFailed && f.Cause != cause.VolumeMount && f.Cause != cause.VolumeAttach:
		return 6
	case f.Means != "":
		return 5
	}
	return 4
}

func (q *inquiry) networkTrouble(t trouble) *rule.Verdict {
	fact := t.fact
	v := q.Verdict(fact.Cause, kube.Oldest(kube.ScheduledAt(q.pod), t.First))
	if q.progressed {
		v.Since = t.First
	}
	v.CiteEvent(t.Event)
	if fact.Sign != message.PodsOwn && fact.Sign != message.Everywhere {
		v.SetSharedCulprit(q.nodeRef())
	}
	switch {
	case fact.Sign == message.SandboxImage:
		q.pauseImage(v, fact)
		return v
	case fact.Cause == cause.OOMKilled:
		v.SetSummary("%s", fact.Means)
		q.AddMemoryLimits(v, kube.Containers(q.pod)...)
		v.AddFix(finding.Restarts, "raise the memory limit in %s", q.author)
		return v
	case fact.Sign == message.Everywhere:
		v.Severity = finding.Critical
		v.SetSummary("it gets no IP address: %s", fact.Means)
		v.AddDetail("the error: %s", phrase.Quote(fact.Detail))
		v.AddFix(finding.Safe, "%s", fact.Remedy)
		return v
	case fact.Cause == cause.IPExhaustion:
		v.Severity = finding.Critical
		v.SetSummary("%s has no IP address for new pods: %s", q.nodeName(), fact.Means)
	case fact.Cause == cause.NetworkNotReady:
		v.SetSummary("the pod network of %s is not ready: %s", q.nodeName(), fact.Means)
		q.allowForArrival(v)
	case fact.Means != "":
		v.SetSummary("%s cannot create the pod sandbox: %s", q.nodeName(), fact.Means)
	default:
		v.SetSummary("%s cannot create the pod sandbox: %s", q.nodeName(), phrase.Quote(fact.Detail))
		fact.Remedy = "read the logs of the network plugin's pod and of the container runtime"
	}
	if fact.Cause == cause.SandboxCreationFailed {
		q.escalate(v)
	}
	if fact.Driver != "" {
		v.AddDetail("the network plugin is %s", fact.Driver)
	}
	if !strings.Contains(v.Summary, phrase.Quote(fact.Detail)) {
		v.AddDetail("the error: %s", phrase.Quote(fact.Detail))
	}
	if fact.Sign == message.PodsOwn {
		v.AddFix(finding.Restarts, "in %s, %s", q.author, fact.Remedy)
		return v
	}
	v.AddFix(finding.Restarts, "on %s, %s", q.nodeName(), fact.Remedy)
	if q.agents(v); fact.Sign != message.NoCordon {
		q.moveAway(v)
	}
	return v
}

func (q *inquiry) pauseImage(v *rule.Verdict, fact message.Fact) {
	why := fact.Means
	if why == "" {
		why = phrase.Quote(fact.Detail)
	}
	if fact.Cause == cause.RegistryUnreachable && fact.Image != "" {
		v.SetSharedCulprit(finding.Ref{Kind: "Registry", Name: message.Registry(fact.Image)})
		v.Variant = string(message.SandboxImage)
	}
	v.SetSummary("the runtime cannot pull its %s: %s", strings.TrimSpace("sandbox (pause) image "+fact.Image), why)
	v.AddDetail("no pod can start on %s without it, whatever its own image", q.nodeName())
	if fact.Remedy != "" {
		v.AddFix(finding.Safe, "%s", fact.Remedy)
	}
	v.AddFix(finding.Safe, "point the runtime's sandbox image at a registry that %s can pull from without a pull secret, or load it there", q.nodeName())
}

// escalate sets the severity of a stall or a failing sandbox by its age.
func (q *inquiry) escalate(v *rule.Verdict) {
	if v.Severity = finding.High; !v.Since.IsZero() && q.Now.Sub(v.Since) >= q.Thresholds.StallCritical {
		v.Severity = finding.Critical
	}
}

func (q *inquiry) allowForArrival(v *rule.Verdict) {
	if q.node != nil && q.Arriving(q.node) {
		v.AllowTime(q.Thresholds.NodeComing, "%s has just joined, and its network is not set up yet", q.nodeName())
	}
}

// agents points at the node's own daemons that are not ready, since the network plugin is one of them.
func (q *inquiry) agents(v *rule.Verdict) {
	if q.pod.Spec.NodeName == "" {
		return
	}
	type unreadyDaemonsOn string
	daemons := rule.Memo(q.Pass, unreadyDaemonsOn(q.pod.Spec.NodeName), func() []*corev1.Pod {
		return slices.DeleteFunc(slices.Clone(q.PodsOn(q.pod.Spec.NodeName)), func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOfNoCopy(pod)
			return !pod.Spec.HostNetwork || owner == nil || owner.Kind != "DaemonSet" || kube.PodReady(pod)
		})
	})
	for _, pod := range daemons {
		if pod != q.pod {
			v.AddDetail("%s/%s, a daemon on that node's own network, is not ready", pod.Namespace, pod.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
		}
	}
	v.ToConfirm(q.Kubectl.Command("", "get", "pods", "-A", "-o", "wide", "--field-selector=spec.nodeName="+q.pod.Spec.NodeName))
}

func (q *inquiry) moveAway(v *rule.Verdict) {
	if q.pod.Spec.NodeName != "" && q.author.Kind != "DaemonSet" {
		v.AddFix(finding.Restarts, "if other nodes work and have room, meanwhile keep new pods off it; delete the stuck ones that have an owner to have them placed elsewhere").WithCommands(q.Kubectl.On("cordon", q.nodeRef()))
	}
}

// unreadyNode explains a pod with no event by what its node says.
func (q *inquiry) unreadyNode() *rule.Verdict {
	if q.node == nil {
		return nil
	}
	ready := kube.NodeCondition(q.node, corev1.NodeReady)
	fact := message.UnreadyNode(ready.Message)
	network := fact.Cause == cause.NetworkNotReady && !q.pod.Spec.HostNetwork
	if ready.Status != corev1.ConditionFalse || (!network && fact.Sign != message.RuntimeDown) {
		return nil
	}
	v := q.Verdict(fact.Cause, kube.Newest(kube.ScheduledAt(q.pod), ready.LastTransitionTime.Time))
	v.SetSharedCulprit(q.nodeRef())
	v.Cite(q.node, "Ready is False%s: %s", q.For(ready.LastTransitionTime.Time), phrase.Quote(ready.Message))
	v.SetSummary("%s cannot start pods: %s", q.nodeName(), fact.Means)
	if !network {
		q.escalate(v)
	}
	q.allowForArrival(v)
	v.AddFix(finding.Restarts, "on %s, %s", q.nodeName(), fact.Remedy)
	q.agents(v)
	return v
}

func (q *inquiry) stall() *rule.Verdict {
	if !q.Shows(q.pod, snapshot.Status) {
		return nil
	}
	if v := q.hangingHook(); v != nil {
		return v
	}
	v := q.Verdict(cause.PostBindStartupStall, kube.ScheduledAt(q.pod))
	if slices.ContainsFunc(kube.Containers(q.pod), func(c kube.Container) bool { return c.LastExit() != nil }) {
		// It has run before, and its sandbox is being made anew.
		v.Since = kube.Newest(v.Since, snapshot.LastChange(q.pod, nil))
	}
	v.Confidence = finding.Likely
	v.AllowTime(q.Thresholds.Stall, "its containers are being created")
	v.SetSharedCulprit(q.nodeRef())
	q.escalate(v)
	stalled := q.citeStall(v)
	v.SetSummary("%s, and no event says why", stalled)
	switch {
	case kube.PodCondition(q.pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse:
		v.AddDetail("PodReadyToStartContainers is False on %s, so its sandbox and network are not set up", q.pod.Name)
	case q.Shows(q.pod, snapshot.Conditions):
		v.AddDetail("PodReadyToStartContainers is not reported for %s, so whether it has a sandbox is not known", q.pod.Name)
	}
	if len(q.pod.Status.ContainerStatuses) == 0 && q.pod.Status.StartTime == nil && q.Shows(q.pod, snapshot.Spec) {
		v.AddDetail("the kubelet has never reported on this pod at all")
	}
	if n := len(q.troubles); n > 0 {
		v.CiteEvent(q.troubles[n-1].Event)
		v.AddDetail("its last complaint,%s, was: %s", q.Ago(q.troubles[n-1].Last), phrase.Quote(q.troubles[n-1].fact.Detail))
	}
	if !q.SawEventsOf(q.pod) {
		v.MarkVague(finding.Possible)
		v.SetSummary("%s", stalled)
		v.AddDetail("its events were not seen, and may name a volume or a slow pull")
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
		v.AddFix(finding.Safe, "read the pod's events first").WithCommands(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
	}
	v.AddFix(finding.Restarts, "on %s, look for a hung network plugin or container runtime in the logs of the kubelet and the runtime, and restart it", q.nodeName())
	q.agents(v)
	q.moveAway(v)
	return v
}

// citeStall cites as much of a stall as the evidence shows, and returns that as a clause.
func (q *inquiry) citeStall(v *rule.Verdict) string {
	node := phrase.Capital(q.nodeName())
	switch {
	case q.Shows(q.pod, snapshot.PodIP):
		v.Cite(q.pod, "bound%s, with no container started and no pod IP", q.Ago(v.Since))
		return node + " has neither started the pod nor given it an IP address"
	// Init:0/1 is shown both before the first init container starts and while it runs.
	case len(q.pod.Status.InitContainerStatuses) > 0 && !q.Shows(q.pod, snapshot.ContainerSpecs):
		v.Cite(q.pod, "no init container has finished%s", q.For(v.Since))
		v.AddDetail("that container may be running and waiting for something, which its log would show")
		return "Its first init container has not finished, and may not have started"
	}
	v.Cite(q.pod, "has started no container%s", q.For(v.Since))
	return node + " has not started the pod"
}

// hangingHook covers a postStart hook that does not return, during which the kubelet reports nothing new of the pod.
func (q *inquiry) hangingHook() *rule.Verdict {
	containers := kube.Containers(q.pod)
	i := slices.IndexFunc(containers, func(c kube.Container) bool { return c.Lifecycle != nil && c.Lifecycle.PostStart != nil })
	if i < 0 {
		return nil
	}
	started, seen := q.EventsOf(q.pod).About(containers[i].Name).Latest("Started")
	if !seen && q.SawEventsOf(q.pod) && q.Within(time.Hour, kube.ScheduledAt(q.pod)) {
		return nil
	}
	v := q.start(cause.ContainerStartFailed)
	v.Confidence = finding.Likely
	v.AllowTime(q.Thresholds.Wait, "its containers are being created")
	v.SetSummary("the postStart hook of %s has not returned, and the pod counts as being created until it does", containers[i].Title())
	v.Cite(q.pod, "%s has a postStart hook and is still %s", containers[i].Title(), containers[i].Waiting().Reason)
	if seen {
		v.CiteEvent(started)
	} else {
		v.Confidence = finding.Possible
		v.AddDetail("no event shows that the container was started, so a hung network plugin on %s would look the same", q.nodeName())
	}
	v.AddFix(finding.Restarts, "make that hook in %s end, or give it a time limit", q.author)
	return v
}

func ofTheNetwork(v *rule.Verdict) bool {
	return v.Cause == cause.PostBindStartupStall || v.Cause == cause.SandboxCreationFailed || v.Cause == cause.IPExhaustion
}

type stalledOn string

// countOnNode says how many pods, in the namespaces asked about, are stalled in this way on the pod's node.
func (q *inquiry) countOnNode(v *rule.Verdict) {
	node := q.pod.Spec.NodeName
	if node == "" || !v.Due() || !v.Shared {
		return
	}
	for _, namespace := range q.Scope.Namespaces() {
		rule.ListOptional(q.Pass, &q.Pods, namespace)
	}
	count := rule.Memo(q.Pass, stalledOn(node), func() int {
		return len(slices.DeleteFunc(slices.Clone(q.PodsOn(node)), func(pod *corev1.Pod) bool {
			if !unstarted(pod) || !q.Scope.Includes(pod.Namespace) {
				return true
			}
			other := newInquiry(q.Pass, pod).diagnose()
			return other == nil || !ofTheNetwork(other) || !other.Due()
		}))
	})
	if count > 1 {
		v.AddDetail("%d pods are stalled in this way on node %s, which points at its CNI or container runtime", count, node)
	} else {
		v.AddDetail("1 pod is stalled in this way on node %s", node)
	}
}
