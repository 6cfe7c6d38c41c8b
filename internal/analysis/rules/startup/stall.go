package startup

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// eventTTL is how long the API server keeps events by default.
const eventTTL = time.Hour

// stall is the verdict for a scheduled pod that does not start when nothing says why.
func (c *checker) stall() *rule.Verdict {
	if !c.Shows(c.pod, snapshot.Status) {
		return nil
	}
	if v := c.hangingHook(); v != nil {
		return v
	}
	v := c.newVerdict(cause.PostBindStartupStall)
	if kube.AnyContainer(c.pod, kube.Container.HasRun) {
		// Its sandbox is being recreated, and the wait began with that.
		v.Since = kube.Newest(v.Since, snapshot.LastChange(c.pod, nil))
	}
	v.Confidence = finding.Likely
	v.AllowTime(c.Thresholds.Stall, "its containers are being created")
	v.SetSharedCulprit(c.nodeRef())
	c.setSeverityByAge(v)
	problem := c.citeStall(v)
	c.describeStall(v)
	if c.SawEventsOf(c.pod) {
		v.SetSummary("%s, and no event says why", problem)
	} else {
		describe := c.Kubectl.On("describe", snapshot.RefOf(c.pod))
		v.MarkVague(finding.Possible)
		v.SetSummary("%s", problem)
		v.AddDetail("its events were not seen; they may point to a volume or a slow image pull")
		v.ToConfirm(describe)
		v.AddFix(finding.Safe, "read the pod's events first").WithCommands(describe)
	}
	v.AddFix(finding.Restarts, "on %s, check the logs of the kubelet and the container runtime for a hung CNI plugin or runtime, "+
		"and restart whichever hangs", c.nodeTitle())
	c.noteUnreadyDaemons(v)
	c.offerCordon(v)
	return v
}

// citeStall cites as much of a stall as the evidence shows, and returns that as a clause.
func (c *checker) citeStall(v *rule.Verdict) (problem string) {
	node := phrase.Capital(c.nodeTitle())
	if c.Shows(c.pod, snapshot.PodIP) {
		v.Cite(c.pod, "scheduled%s, with no container started and no pod IP", c.Ago(v.Since))
		return node + " has neither started the pod nor given it an IP address"
	}
	// kubectl shows Init:0/1 both before the first init container starts and while it runs.
	if len(c.pod.Status.InitContainerStatuses) > 0 && !c.Shows(c.pod, snapshot.ContainerSpecs) {
		v.Cite(c.pod, "no init container has finished%s", c.For(v.Since))
		v.AddDetail("that container may be running and waiting for something, which its log would show")
		return "Its first init container has not finished, and may not have started"
	}
	v.Cite(c.pod, "has started no container%s", c.For(v.Since))
	return node + " has not started the pod"
}

func (c *checker) describeStall(v *rule.Verdict) {
	if kube.PodCondition(c.pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse {
		v.AddDetail("PodReadyToStartContainers is False on %s, so its sandbox and network are not set up", c.pod.Name)
	} else if c.Shows(c.pod, snapshot.Conditions) {
		v.AddDetail("PodReadyToStartContainers is not reported for %s, so it is not known whether it has a sandbox", c.pod.Name)
	}
	unreported := len(c.pod.Status.ContainerStatuses) == 0 && c.pod.Status.StartTime == nil
	if unreported && c.Shows(c.pod, snapshot.Spec) {
		v.AddDetail("the kubelet has never reported a status for this pod")
	}
	if len(c.failures) > 0 {
		last := c.failures[len(c.failures)-1]
		v.CiteEvent(last.Event)
		v.AddDetail("its last error%s was: %s", c.Ago(last.Last), phrase.Quote(last.fact.Detail))
	}
}

// hangingHook finds a postStart hook that does not return. While it runs, the kubelet does not update the pod's status.
func (c *checker) hangingHook() *rule.Verdict {
	containers := kube.Containers(c.pod)
	i := slices.IndexFunc(containers, hasPostStartHook)
	if i < 0 {
		return nil
	}
	container := containers[i]
	started, wasStarted := c.EventsOf(c.pod).About(container.Name).Latest("Started")
	eventWouldShow := c.SawEventsOf(c.pod) && c.Within(eventTTL, kube.ScheduledAt(c.pod))
	if !wasStarted && eventWouldShow {
		return nil
	}
	v := c.newVerdict(cause.ContainerStartFailed)
	v.AllowTime(c.Thresholds.Wait, "its containers are being created")
	v.SetSummary("the postStart hook of %s has not returned, and the pod stays in ContainerCreating until it does", container.Title())
	v.Cite(c.pod, "%s has a postStart hook and is still %s", container.Title(), container.Waiting().Reason)
	if wasStarted {
		v.Confidence = finding.Likely
		v.CiteEvent(started)
	} else {
		v.Confidence = finding.Possible
		v.AddDetail("no event shows that the container was started, so a hung CNI plugin on %s would look the same", c.nodeTitle())
	}
	v.AddFix(finding.Restarts, "in %s, make that hook return, or give it a timeout", c.workload)
	return v
}

func hasPostStartHook(c kube.Container) bool {
	return c.Lifecycle != nil && c.Lifecycle.PostStart != nil
}

// isStalledSandbox reports whether the verdict is about a pod that has waited too long for its sandbox.
func isStalledSandbox(v *rule.Verdict) bool {
	causes := []cause.Code{cause.PostBindStartupStall, cause.SandboxCreationFailed, cause.IPExhaustion}
	return v != nil && slices.Contains(causes, v.Cause) && v.Due()
}

// noteStalledOnNode says how many pods, in the namespaces asked about, are stalled in this way on the pod's node, if several are.
func (c *checker) noteStalledOnNode(v *rule.Verdict) {
	node := c.pod.Spec.NodeName
	if node == "" {
		return
	}
	for _, namespace := range c.Scope.Namespaces() {
		rule.ListOptional(c.Pass, &c.Pods, namespace)
	}
	isStalled := func(pod *corev1.Pod) bool {
		return isUnstarted(pod) && c.Scope.Includes(pod.Namespace) && isStalledSandbox(newChecker(c.Pass, pod).diagnose())
	}
	type stalledOn string
	count := rule.Memo(c.Pass, stalledOn(node), func() int { return len(podsWhere(c.PodsOn(node), isStalled)) })
	if count > 1 {
		v.AddDetail("%d pods are stalled in this way on node %s, which points at its CNI or container runtime", count, node)
	}
}
