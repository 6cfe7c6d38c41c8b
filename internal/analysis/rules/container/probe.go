package container

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// patience is the least time that a probe lets a container live.
func patience(probe *corev1.Probe) time.Duration {
	return seconds(probe.InitialDelaySeconds) + seconds(max(0, probe.FailureThreshold-1))*time.Duration(probe.PeriodSeconds)
}

func (q inquiry) probe(kind string) *corev1.Probe {
	return map[string]*corev1.Probe{message.Liveness: q.c.LivenessProbe, message.Readiness: q.c.ReadinessProbe, message.Startup: q.c.StartupProbe}[kind]
}

// killingProbe returns the kind of probe if the event is about one that kills this container.
func (q inquiry) killingProbe(e snapshot.Event) string {
	if fact, kill := message.ProbeKill(e.Message); kill && e.Reason == "Killing" && (fact.Container == "" || q.c.Name == "" || fact.Container == q.c.Name) {
		return fact.Kind
	}
	if kind := message.Probe(e.Message).Kind; e.Reason == "Unhealthy" && kind != message.Readiness && (e.Container != "" || q.probe(kind) != nil || !q.Shows(q.pod, snapshot.ContainerSpecs) || q.c.Name == "") {
		return kind
	}
	return ""
}

// probeKilled is true, and words the verdict, if a probe ended the container.
// A crashing program fails its probes too, so the events alone do not prove it.
func (q inquiry) probeKilled(v *rule.Verdict, exit *kube.Exit) bool {
	events := q.events().Where(func(e snapshot.Event) bool { return q.killingProbe(e) != "" })
	kill, killed := events.Latest("Killing")
	failure, failed := events.Latest("Unhealthy")
	kind := message.Liveness
	switch {
	case killed:
		kind = q.killingProbe(kill)
	case failed:
		kind = q.killingProbe(failure)
	case q.c.StartupProbe != nil:
		kind = message.Startup
	}
	probe := q.probe(kind)
	lived, timed := lifetime(exit)
	if probe != nil && timed && lived < patience(probe)-time.Second {
		return false
	}
	signalled := exit == nil || slices.Contains([]int32{0, 137, 143, kube.UnknownExitCode}, exit.ExitCode)
	switch {
	// Events are throttled, so that the last kill may have none of its own.
	case killed && (signalled || !kill.Last.Before(exit.StartedAt.Time) || (probe != nil && timed && q.onSchedule(probe, lived))):
		v.CiteEvent(kill)
	case failed && signalled && (exit != nil || q.Pasted(q.pod)) && (failure.Count >= 3 || probe != nil && failure.Count >= probe.FailureThreshold):
		v.Confidence = finding.Likely
	case !q.SawEventsOf(q.pod) && probe != nil && timed && (exit.ExitCode == 137 || exit.ExitCode == 143) && q.onSchedule(probe, lived):
		v.Confidence = finding.Possible
		v.AddDetail("its events were not seen, but it lives just as long as that probe allows and then ends by a signal")
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
	default:
		return false
	}
	v.Cause = cause.ProbeKilled
	q.explainProbe(v, kind, failure, "keeps killing "+q.c.Title())
	if probe != nil {
		v.AddDetail("the probe gives it about %s (a delay of %ds, then %d failures %ds apart)",
			phrase.Duration(patience(probe)+seconds(probe.PeriodSeconds)), probe.InitialDelaySeconds, probe.FailureThreshold, probe.PeriodSeconds)
	}
	if exit != nil && exit.ExitCode == 137 {
		v.AddDetail("exit code 137 is that kill, not a lack of memory")
	}
	if kind == message.Startup {
		v.AddFix(finding.Restarts, "if it only starts slowly, raise the failureThreshold of that probe in %s", q.author).WithAction(finding.SetProbe)
	} else {
		v.AddFix(finding.Restarts, "if it only starts slowly, give %s a startupProbe with a large enough failureThreshold", q.author).WithAction(finding.SetProbe)
	}
	return true
}

// onSchedule is true if a container lived as long as one does that never passes the probe.
func (q inquiry) onSchedule(probe *corev1.Probe, lived time.Duration) bool {
	grace := time.Duration(ptr.Deref(q.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	return lived <= patience(probe)+2*seconds(probe.PeriodSeconds)+seconds(probe.TimeoutSeconds)+grace+2*time.Second
}

func describeProbe(probe *corev1.Probe) (text string, port *intstr.IntOrString) {
	switch {
	case probe == nil:
	case probe.HTTPGet != nil:
		return fmt.Sprintf(" (GET %s on port %s)", probe.HTTPGet.Path, &probe.HTTPGet.Port), &probe.HTTPGet.Port
	case probe.TCPSocket != nil:
		return fmt.Sprintf(" (TCP port %s)", &probe.TCPSocket.Port), &probe.TCPSocket.Port
	case probe.GRPC != nil:
		return fmt.Sprintf(" (gRPC on port %d)", probe.GRPC.Port), ptr.To(intstr.FromInt32(probe.GRPC.Port))
	case probe.Exec != nil && len(probe.Exec.Command) > 0:
		// The arguments may hold a password.
		return fmt.Sprintf(" (runs %s)", phrase.FirstWord(probe.Exec.Command[0])), nil
	}
	return "", nil
}

// explainProbe words what a probe does and what it got. The event is empty if there is none.
func (q inquiry) explainProbe(v *rule.Verdict, kind string, failure snapshot.Event, effect string) {
	how, port := describeProbe(q.probe(kind))
	fact := message.Probe(failure.Message)
	v.SetSummary("the %s probe%s %s", kind, how, effect)
	if failure.Reason != "" {
		v.CiteEvent(failure)
	}
	if fact.Means != "" {
		v.SetSummary("the %s probe%s %s: %s", kind, how, effect, fact.Means)
	}
	if fact.Detail != "" {
		v.AddDetail("the probe gets: %s", phrase.Quote(q.MaskOutput(fact.Detail)))
	}
	declared := make([]string, len(q.c.Ports))
	for i, p := range q.c.Ports {
		declared[i] = phrase.Number(p.ContainerPort)
	}
	if port != nil && port.Type == intstr.Int && len(declared) > 0 && !slices.Contains(declared, port.String()) && (fact.Sign != "" || fact.Means == "") {
		v.AddDetail("the container declares port %s, not %s", phrase.List(declared, 4), port)
	}
	v.AddFix(finding.Restarts, "in %s, %s", q.author, phrase.Or(fact.Remedy, "mend what the "+kind+" probe finds, which the container's log may name, or the probe if it tests the wrong thing"))
}

func (q inquiry) unready() *rule.Verdict {
	started := q.c.Status.State.Running.StartedAt.Time
	kind := message.Readiness
	if (q.c.StartupProbe != nil || q.Pasted(q.pod)) && q.c.Status.Started != nil && !*q.c.Status.Started {
		kind = message.Startup
	}
	probe := q.probe(kind)
	failure, failed := q.events().LatestWhere(func(e snapshot.Event) bool { return e.Reason == "Unhealthy" && message.Probe(e.Message).Kind == kind })
	if probe == nil && !failed && q.Shows(q.pod, snapshot.ContainerSpecs) && q.c.Name != "" {
		return nil
	}
	v := q.start(cause.ReadinessFailing)
	v.Since = kube.Newest(v.Since, started, q.c.LastExitTime())
	if v.Since.IsZero() {
		v.Since = failure.First
	}
	grace := q.Thresholds.Unready
	if probe != nil {
		grace += max(0, started.Add(seconds(probe.InitialDelaySeconds)).Sub(v.Since))
	}
	// Readiness is tested only once the startup probe has passed, and nothing records when that was.
	if q.c.StartupProbe != nil && !failed {
		grace += max(0, started.Add(patience(q.c.StartupProbe)).Sub(v.Since))
	} else if q.c.StartupProbe != nil && failure.First.After(v.Since) && failure.First.Before(started.Add(patience(q.c.StartupProbe)+time.Minute)) {
		v.Since = failure.First
	}
	// A startup probe kills the container when its time is up. Until then it is only slow.
	if kind == message.Startup || (probe == nil && !failed) {
		grace = q.Thresholds.Wait
		if probe != nil {
			grace = max(grace, patience(probe)+2*seconds(probe.PeriodSeconds))
		}
	}
	v.AllowTime(grace, "%s runs and has not passed its %s probe yet", q.c.Title(), kind)
	if q.Within(q.Thresholds.UnreadyWarning, v.Since) {
		v.Severity = finding.Warning
	}
	if v.Due() && !v.Since.IsZero() && !q.readinessIsDated() {
		// It may have been ready for most of its run. Only the probe's first failure tells otherwise.
		v.Since, v.Grace = failure.First, 0
	}
	v.Cite(q.pod, "%s is running and not ready%s", q.c.Title(), q.For(v.Since))
	q.explainProbe(v, kind, failure, "keeps "+q.c.Title()+" unready")
	if !failed {
		v.LimitConfidence(finding.Likely)
		v.Vague = probe == nil
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
	}
	v.AddDetail("an unready pod gets no traffic from Services")
	v.ToConfirm(q.logsCommand(false))
	return v
}

func readinessGate(p *rule.Pass, pod *corev1.Pod, author finding.Ref) *rule.Verdict {
	containers := kube.PodCondition(pod, corev1.ContainersReady)
	if containers.Status != corev1.ConditionTrue || kube.PodReady(pod) {
		return nil
	}
	for _, gate := range pod.Spec.ReadinessGates {
		condition := kube.PodCondition(pod, gate.ConditionType)
		if condition.Status == corev1.ConditionTrue {
			continue
		}
		v := p.Verdict(cause.ReadinessFailing, kube.Newest(containers.LastTransitionTime.Time, kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time))
		v.AllowTime(p.Thresholds.Unready, "readiness gate %s has not opened yet", gate.ConditionType)
		if p.Within(p.Thresholds.UnreadyWarning, v.Since) {
			v.Severity = finding.Warning
		}
		v.SetSummary("its containers are ready, but readiness gate %s is not", gate.ConditionType)
		if gate.ConditionType == snapshot.Unnamed {
			v.MarkVague(finding.Confirmed)
			v.SetSummary("its containers are ready, but a readiness gate is not")
			v.Cite(pod, "has a readiness gate that is not open")
			v.AddFix(finding.Safe, "find the gate in the pod's conditions, and check the controller that sets it").WithCommands(p.Kubectl.On("describe", snapshot.RefOf(pod)))
			return v
		}
		v.Cite(pod, "condition %s is %s", gate.ConditionType, phrase.Or(string(condition.Status), "not True"))
		if condition.Status == "" && p.Shows(pod, snapshot.Conditions) {
			v.AddDetail("nothing has ever set that condition, so its controller may not be running")
		} else if why := phrase.Or(condition.Message, condition.Reason); why != "" {
			v.AddDetail("its controller says: %s", phrase.Quote(why))
		}
		v.AddFix(finding.Safe, "check the controller that sets %s, often a load balancer's, and its health check", gate.ConditionType)
		v.AddFix(finding.Restarts, "remove the gate from %s if nothing is meant to set it", author)
		return v
	}
	return nil
}

func (q inquiry) initBlocked() *rule.Verdict {
	v := q.Verdict(cause.InitContainerBlocked, q.c.Status.State.Running.StartedAt.Time)
	if v.Since.IsZero() {
		v.Since = kube.Newest(kube.ScheduledAt(q.pod), q.c.LastExitTime(), q.RebootedAt(q.pod))
	}
	v.AllowTime(q.Thresholds.Wait, "%s is running", q.c.Title())
	if !v.Due() && q.Shows(q.pod, snapshot.Age) {
		return v
	}
	v.Vague = q.c.Name == ""
	v.SetSummary("%s has been running%s, and nothing after it starts until it ends", q.c.Title(), q.For(q.c.Status.State.Running.StartedAt.Time))
	v.Cite(q.pod, "%s is running", q.c.Title())
	if log, logged := q.ContainerLog(q.pod, q.c, false); logged {
		v.CiteLog(log, 4)
		v.AddDetail("its log says: %s", phrase.Quote(message.Complaint(log.Lines)))
	} else {
		v.ToConfirm(q.logsCommand(false))
	}
	v.AddFix(finding.Safe, "bring up what it waits for; its log usually names it").WithCommands(q.logsCommand(false))
	v.AddFix(finding.Restarts, "if it is meant to keep running, make it a sidecar with restartPolicy: Always in %s", q.author)
	return v
}
