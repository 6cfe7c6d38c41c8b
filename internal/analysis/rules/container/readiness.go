package container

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

// unready explains a container that is running and not ready.
func (c checker) unready() *rule.Verdict {
	kind := c.pendingProbe()
	failures := c.events().Where(func(e snapshot.Event) bool { return e.Reason == "Unhealthy" && message.Probe(e.Message).Kind == kind })
	unhealthy := latest(failures, "Unhealthy")
	noSignOfProbe := c.probe(kind) == nil && unhealthy == nil
	if noSignOfProbe && c.knowsSpec() {
		return nil
	}
	v := c.newVerdict(cause.ReadinessFailing)
	c.timeUnready(v, kind, unhealthy)
	v.Cite(c.pod, "%s is running and not ready%s", c.title(), c.For(v.Since))
	c.explainProbe(v, kind, unhealthy, "keeps "+c.title()+" unready")
	if unhealthy == nil {
		v.LimitConfidence(finding.Likely)
		v.Vague = noSignOfProbe
		v.ToConfirm(c.describeCommand())
	}
	v.AddDetail("an unready pod gets no traffic from Services")
	v.ToConfirm(c.logsCommand(false))
	return v
}

// pendingProbe returns the kind of probe that the running container has yet to pass.
func (c checker) pendingProbe() string {
	mayHaveStartupProbe := c.container.StartupProbe != nil || !c.Observed(c.pod, snapshot.ContainerSpecs)
	if mayHaveStartupProbe && !ptr.Deref(c.container.Status.Started, true) {
		return message.Startup
	}
	return message.Readiness
}

// timeUnready sets since when the container has been unready, how long that may last, and how severe it is by now.
func (c checker) timeUnready(v *rule.Verdict, kind string, unhealthy *snapshot.Event) {
	var firstFailure time.Time
	if unhealthy != nil {
		firstFailure = unhealthy.First
	}
	v.Since = kube.FirstKnown(kube.Newest(v.Since, c.container.RunningSince(), c.container.LastExitTime()), firstFailure)
	grace := c.unreadyGrace(kind, v.Since, unhealthy != nil)
	v.AllowTime(grace, "%s is running and has not passed its %s probe yet", c.title(), kind)
	if startup := c.container.StartupProbe; startup != nil {
		// Readiness is probed only once the startup probe has passed, and the first failure shows when that was.
		startupEnd := c.container.RunningSince().Add(earliestKill(startup) + time.Minute)
		if isBetween(firstFailure, v.Since, startupEnd) {
			v.Since = firstFailure
		}
	}
	if c.Within(c.Thresholds.UnreadyWarning, v.Since) {
		v.Severity = finding.Warning
	}
	if v.Due() && !v.Since.IsZero() && !c.knowsUnreadySince() {
		// It may have been ready for most of its run. Only the probe's first failure says otherwise.
		v.Since = firstFailure
		v.Grace = 0
	}
}

// unreadyGrace is how long a container that is unready since that time may stay so.
func (c checker) unreadyGrace(kind string, since time.Time, probeFailed bool) time.Duration {
	probe := c.probe(kind)
	switch {
	case probe == nil && (kind == message.Startup || !probeFailed):
		return c.Thresholds.Wait
	case kind == message.Startup:
		// A startup probe kills the container when its time is up. Until then the container is only slow.
		return max(c.Thresholds.Wait, earliestKill(probe)+2*seconds(probe.PeriodSeconds))
	}
	remainingOf := func(delay time.Duration) time.Duration {
		return max(0, c.container.RunningSince().Add(delay).Sub(since))
	}
	grace := c.Thresholds.Unready
	if probe != nil {
		grace += remainingOf(seconds(probe.InitialDelaySeconds))
	}
	if c.container.StartupProbe != nil && !probeFailed {
		// Nothing records when the startup probe passed, so assume that it took all its time.
		grace += remainingOf(earliestKill(c.container.StartupProbe))
	}
	return grace
}

// closedReadinessGate explains a pod that is not ready although all its containers are.
func closedReadinessGate(p *rule.Pass, pod *corev1.Pod, workload finding.Ref) *rule.Verdict {
	containersReady := kube.PodCondition(pod, corev1.ContainersReady)
	if containersReady.Status != corev1.ConditionTrue || kube.PodReady(pod) {
		return nil
	}
	i := slices.IndexFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return kube.PodCondition(pod, gate.ConditionType).Status != corev1.ConditionTrue
	})
	if i < 0 {
		return nil
	}
	gate := pod.Spec.ReadinessGates[i].ConditionType
	v := p.Verdict(cause.ReadinessFailing, kube.Newest(containersReady.LastTransitionTime.Time, kube.ReadinessChangedAt(pod)))
	v.AllowTime(p.Thresholds.Unready, "readiness gate %s is not True yet", gate)
	if p.Within(p.Thresholds.UnreadyWarning, v.Since) {
		v.Severity = finding.Warning
	}
	if gate == snapshot.Unnamed {
		explainUnnamedGate(p, v, pod)
		return v
	}
	condition := kube.PodCondition(pod, gate)
	v.SetSummary("its containers are ready, but readiness gate %s is not", gate)
	v.Cite(pod, "condition %s is %s", gate, phrase.Or(string(condition.Status), "not True"))
	if condition.Status == "" && p.Shows(pod, snapshot.Conditions) {
		v.AddDetail("nothing has ever set that condition, so its controller may not be running")
	} else if why := phrase.Or(condition.Message, condition.Reason); why != "" {
		v.AddDetail("its controller says: %s", phrase.Quote(why))
	}
	v.AddFix(finding.Safe, "check the controller that sets %s (often a load balancer controller) and its health check", gate)
	v.AddWeakeningFix("if nothing is meant to set it, remove the gate from %s. Its pods then count as ready without that check", workload)
	return v
}

func explainUnnamedGate(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod) {
	v.MarkVague(finding.Confirmed)
	v.SetSummary("its containers are ready, but a readiness gate is not")
	v.Cite(pod, "has a readiness gate that is not True")
	v.AddFix(finding.Safe, "find the gate in the pod's conditions, and check the controller that sets it").
		WithCommands(p.Kubectl.On("describe", snapshot.RefOf(pod)))
}

// initBlocked explains an init container that keeps running.
func (c checker) initBlocked() *rule.Verdict {
	started := c.container.RunningSince()
	v := c.Verdict(cause.InitContainerBlocked, started)
	if started.IsZero() {
		v.Since = kube.Newest(kube.ScheduledAt(c.pod), c.container.LastExitTime(), c.RebootedAt(c.pod))
	}
	v.AllowTime(c.Thresholds.Wait, "%s is running", c.title())
	if !v.Due() && c.Shows(c.pod, snapshot.Age) {
		return v
	}
	v.Vague = c.container.Name == ""
	v.SetSummary("%s has been running%s, and the other containers cannot start until it finishes", c.title(), c.For(started))
	v.Cite(c.pod, "%s is running", c.title())
	if log, found := c.ContainerLog(c.pod, c.container, false); found {
		v.CiteLog(log, 4)
		v.AddDetail("its log says: %s", phrase.Quote(message.Complaint(log.Lines)))
	} else {
		v.ToConfirm(c.logsCommand(false))
	}
	v.AddFix(finding.Safe, "find what it is waiting for in its log, and bring that up").WithCommands(c.logsCommand(false))
	v.AddFix(finding.Restarts, "if it is meant to keep running, make it a sidecar with restartPolicy: Always in %s", c.workload)
	return v
}
