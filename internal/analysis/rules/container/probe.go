package container

import (
	"cmp"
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

// earliestKill is the least time that a failing probe lets a container run.
func earliestKill(probe *corev1.Probe) time.Duration {
	retries := time.Duration(max(0, probe.FailureThreshold-1))
	return seconds(probe.InitialDelaySeconds) + retries*seconds(probe.PeriodSeconds)
}

// latestKill is the longest that a container can run if it never passes the probe.
func (c checker) latestKill(probe *corev1.Probe) time.Duration {
	const slack = 2 * time.Second
	grace := ptr.Deref(c.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	failing := earliestKill(probe) + 2*seconds(probe.PeriodSeconds) + seconds(probe.TimeoutSeconds)
	return failing + time.Duration(grace)*time.Second + slack
}

// probe returns the container's probe of that kind, or nil.
func (c checker) probe(kind string) *corev1.Probe {
	switch kind {
	case message.Liveness:
		return c.container.LivenessProbe
	case message.Readiness:
		return c.container.ReadinessProbe
	case message.Startup:
		return c.container.StartupProbe
	}
	return nil
}

// killingProbe returns the kind of probe if the event is about one that can kill this container.
func (c checker) killingProbe(e snapshot.Event) string {
	switch e.Reason {
	case "Killing":
		kill, byProbe := message.ProbeKill(e.Message)
		if byProbe && c.mayBeNamed(kill.Container) {
			return kill.Kind
		}
	case "Unhealthy":
		kind := message.Probe(e.Message).Kind
		mayBeOwn := e.Container != "" || c.probe(kind) != nil || !c.knowsSpec()
		if kind != message.Readiness && mayBeOwn {
			return kind
		}
	}
	return ""
}

// mayBeNamed compares the container's name with another, of which either may be unknown.
func (c checker) mayBeNamed(name string) bool {
	return name == "" || c.container.Name == "" || name == c.container.Name
}

// probeKill is the evidence that a probe stopped the container.
type probeKill struct {
	kind       string
	confidence finding.Confidence
	// killing and unhealthy are the latest events with those reasons, or nil.
	killing, unhealthy *snapshot.Event
}

func latest(events snapshot.EventList, reason string) *snapshot.Event {
	if e, found := events.Latest(reason); found {
		return &e
	}
	return nil
}

// suspectProbe picks the probe that would have killed the container, if any did.
func (c checker) suspectProbe() probeKill {
	events := c.events().Where(func(e snapshot.Event) bool { return c.killingProbe(e) != "" })
	kill := probeKill{kind: message.Liveness, killing: latest(events, "Killing"), unhealthy: latest(events, "Unhealthy")}
	if e := cmp.Or(kill.killing, kill.unhealthy); e != nil {
		kill.kind = c.killingProbe(*e)
	} else if c.container.StartupProbe != nil {
		kill.kind = message.Startup
	}
	return kill
}

// findProbeKill reports whether a probe caused the exit. A crashing program fails its probes too, so the events alone do not prove it.
func (c checker) findProbeKill(exit *kube.Exit) (probeKill, bool) {
	kill := c.suspectProbe()
	probe := c.probe(kill.kind)
	onSchedule := false
	if ran, known := exit.Runtime(); known && probe != nil {
		if ran < earliestKill(probe)-time.Second {
			return kill, false
		}
		onSchedule = ran <= c.latestKill(probe)
	}
	switch {
	// Events are throttled, so the last kill may have none of its own. Its timing then has to fit.
	case kill.killing != nil && (fitsKill(exit, *kill.killing) || onSchedule):
		kill.confidence = finding.Confirmed
	case failedEnough(kill.unhealthy, probe) && c.mayBeSignalled(exit):
		kill.confidence = finding.Likely
	case onSchedule && exit.HasCode(kube.CodeSIGKILL, kube.CodeSIGTERM) && !c.SawEventsOf(c.pod):
		kill.confidence = finding.Possible
	default:
		return kill, false
	}
	return kill, true
}

// signalCodes are the exit codes of a container that the kubelet stops. A program that handles SIGTERM exits with 0.
var signalCodes = []int32{0, kube.CodeSIGKILL, kube.CodeSIGTERM}

// fitsKill reports whether the exit looks like a kill, or the Killing event falls in the run that it ended.
func fitsKill(exit *kube.Exit, killing snapshot.Event) bool {
	return exit.MayHaveCode(signalCodes...) || !killing.Last.Before(exit.StartedAt.Time)
}

func (c checker) mayBeSignalled(exit *kube.Exit) bool {
	if exit == nil {
		return !c.Observed(c.pod, snapshot.Status)
	}
	return exit.MayHaveCode(signalCodes...)
}

// failedEnough reports whether the probe has failed often enough to kill.
func failedEnough(unhealthy *snapshot.Event, probe *corev1.Probe) bool {
	if unhealthy == nil {
		return false
	}
	const defaultFailureThreshold = 3
	return unhealthy.Count >= defaultFailureThreshold || (probe != nil && unhealthy.Count >= probe.FailureThreshold)
}

func (c checker) explainProbeKill(v *rule.Verdict, kill probeKill, exit *kube.Exit) {
	v.Cause = cause.ProbeKilled
	v.Confidence = kill.confidence
	switch kill.confidence {
	case finding.Confirmed:
		v.CiteEvent(*kill.killing)
	case finding.Possible:
		v.AddDetail("its events were not seen, but it runs just as long as that probe allows, and then a signal stops it")
		v.ToConfirm(c.describeCommand())
	}
	fact := c.explainProbe(v, kill.kind, kill.unhealthy, "keeps killing "+c.title())
	if probe := c.probe(kill.kind); probe != nil {
		allowed := earliestKill(probe) + seconds(probe.PeriodSeconds)
		v.AddDetail("the container has about %s to pass it (a delay of %ds, then %s %ds apart)",
			phrase.Duration(allowed), probe.InitialDelaySeconds, phrase.Count(probe.FailureThreshold, "failure"), probe.PeriodSeconds)
	}
	if exit.HasCode(kube.CodeSIGKILL) {
		v.AddDetail("exit code 137 comes from that kill, not from a lack of memory")
	}
	if fact.Sign == message.WrongRequest {
		// The program has started, since it answers.
		v.NoSearch = true
		return
	}
	advice := "if it is just slow to start, give %s a startupProbe with a large enough failureThreshold"
	if kill.kind == message.Startup {
		advice = "if it is just slow to start, raise the failureThreshold of that probe in %s"
	}
	v.AddFix(finding.Restarts, advice, c.workload).WithAction(finding.SetProbe)
}

// explainProbe says what a probe does and what answer it got, and returns that answer. The event is nil if there is none.
func (c checker) explainProbe(v *rule.Verdict, kind string, unhealthy *snapshot.Event, effect string) message.Fact {
	text := ""
	if unhealthy != nil {
		v.CiteEvent(*unhealthy)
		text = unhealthy.Message
	}
	fact := message.Probe(text)
	if fact.Means != "" {
		effect += ": " + fact.Means
	}
	action, port := describeProbe(c.probe(kind))
	v.SetSummary("the %s probe%s %s", kind, action, effect)
	if fact.Detail != "" {
		v.AddDetail("the probe's error: %s", phrase.Quote(c.MaskOutput(fact.Detail)))
	}
	if mayBeWrongPort := fact.Sign == message.NotListening || fact.Sign == message.TimedOut || fact.Means == ""; mayBeWrongPort {
		c.noteUndeclaredPort(v, port)
	}
	if fact.Remedy == "" {
		v.AddFix(finding.Restarts, "fix what makes the %s probe fail (see the container's log), or correct the probe in %s", kind, c.workload)
	} else {
		c.addRemedy(v, fact)
	}
	return fact
}

// describeProbe gives " (TCP port 80)" and the port, as far as they are known.
func describeProbe(probe *corev1.Probe) (action string, port *intstr.IntOrString) {
	switch {
	case probe == nil:
		return "", nil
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

func (c checker) noteUndeclaredPort(v *rule.Verdict, port *intstr.IntOrString) {
	if port == nil || port.Type != intstr.Int {
		return
	}
	var declared []string
	for _, p := range c.container.Ports {
		declared = append(declared, phrase.Number(p.ContainerPort))
	}
	if len(declared) > 0 && !slices.Contains(declared, port.String()) {
		v.AddDetail("the container declares port %s, not %s", phrase.List(declared, 4), port)
	}
}
