package infer

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// podStatesFromEvents: a pod whose state is not shown, or is older than its events, is in the state that they lead to.
func (in *inference) podStatesFromEvents() {
	for e, pod := range in.pods() {
		if e.Observed(snapshot.Status) && e.Shows(snapshot.Spec) {
			continue
		}
		in.nodeNameFromEvents(e, pod)
		// The scheduler records an event whenever it sets its condition.
		neverTried := podstate.Of(pod) == podstate.Unbound && e.EventsListed && len(e.events) == 0
		if neverTried && e.isSummary() {
			e.markInferred(snapshot.Conditions)
		}
		if in.eventsDecideState(e, pod) {
			in.stateFromEvents(e, pod)
		}
		if scheduled, found := e.events.Latest("Scheduled"); found && kube.PodScheduled(pod) {
			pod.Spec.NodeName = cmp.Or(pod.Spec.NodeName, message.Subject(scheduled.Reason, scheduled.Message).Node)
		}
		evictionFromEvents(e, pod)
		containerNamesFromEvents(e, pod)
		startupFromEvents(e, pod)
	}
}

// nodeNameFromEvents: a pod is on the node that its events name, or whose kubelet reports them.
func (in *inference) nodeNameFromEvents(e *entry, pod *corev1.Pod) {
	isUnbound := podstate.Of(pod) == podstate.Unbound
	for _, event := range e.events {
		if pod.Spec.NodeName != "" {
			return
		}
		// Only trouble on a node outweighs a state that says that the pod has none.
		if !isUnbound || podstate.OfEvent(event.Reason, event.Message) > podstate.Unbound {
			pod.Spec.NodeName = cmp.Or(message.Subject(event.Reason, event.Message).Node, in.kubeletHost(event))
		}
	}
}

func (in *inference) kubeletHost(e snapshot.Event) string {
	fromJournal := in.isBareMessage(e) && e.Reason != message.Eviction
	if e.Object.Source.Component == "kubelet" || fromJournal {
		return e.Object.Source.Host
	}
	return ""
}

func (in *inference) eventsDecideState(e *entry, pod *corev1.Pod) bool {
	switch {
	case len(e.events) == 0:
		return false
	case !e.Shows(snapshot.Status):
		return pod.DeletionTimestamp == nil
	case !e.isSummary():
		return false
	}
	// The events may have been listed after the pod, and show that it has moved on.
	shown := podstate.Of(pod)
	trouble, inTrouble := Trouble(e.events)
	if !inTrouble {
		_, scheduled := e.events.Latest("Scheduled")
		return shown == podstate.Unbound && scheduled
	}
	notStarted := shown == podstate.Unbound || shown == podstate.Creating
	isFurther := trouble.Stage > shown && trouble.Stage <= podstate.Crashing
	return notStarted && isFurther && in.isCurrent(trouble.Event)
}

func (in *inference) stateFromEvents(e *entry, pod *corev1.Pod) {
	if trouble, found := Trouble(e.events); found {
		in.setTroubleState(pod, trouble, e.events)
	} else if word := in.progressStatus(e.events); word != "" {
		podstate.SetStatus(pod, word, corev1.ContainerStatus{Ready: true})
	}
	if pod.Status.Phase == "" {
		return
	}
	e.markInferred(snapshot.Phase)
	if len(pod.Status.ContainerStatuses) > 0 || kube.PodFinished(pod) {
		e.markInferred(snapshot.Status)
	}
}

func (in *inference) setTroubleState(pod *corev1.Pod, trouble TroubleEvent, events snapshot.EventList) {
	container := containerFromEvents(events)
	container.Name = cmp.Or(containerOf(trouble.Event), container.Name)
	switch trouble.Stage {
	case podstate.Unbound:
		pod.Status.Phase = corev1.PodPending
	case podstate.Creating:
		podstate.SetStatus(pod, kube.ContainerCreating, corev1.ContainerStatus{})
	case podstate.Pulling, podstate.Configuring:
		podstate.SetStatus(pod, message.WaitingReason(trouble.Reason, trouble.Message), container)
	case podstate.Crashing:
		word := kube.CrashLoopBackOff
		if trouble.Reason == "Failed" {
			word = kube.RunContainerError
		}
		podstate.SetStatus(pod, word, container)
	case podstate.Unready:
		_, started := events.Latest("Started")
		container.Ready = !in.probeStillFails(trouble.Event, started)
		word := "Running"
		if !container.Ready && message.Probe(trouble.Message).Kind == message.Liveness {
			word = kube.CrashLoopBackOff
		}
		podstate.SetStatus(pod, word, container)
	case podstate.Terminating:
		podstate.SetStatus(pod, "Terminating", corev1.ContainerStatus{Name: container.Name, Ready: true})
		pod.DeletionTimestamp = new(metav1.NewTime(trouble.First))
	default:
		podstate.SetStatus(pod, "Failed", corev1.ContainerStatus{})
		pod.Status.Reason, pod.Status.Message = trouble.Reason, trouble.Message
		if trouble.Reason == "Preempted" {
			podstate.SetCondition(pod, corev1.DisruptionTarget, true).Reason = corev1.PodReasonPreemptionByScheduler
		}
	}
}

// containerFromEvents returns the container that the events name last, and how often they show it to have restarted.
func containerFromEvents(events snapshot.EventList) (container corev1.ContainerStatus) {
	for _, e := range events {
		container.Name = cmp.Or(containerOf(e), container.Name)
		if e.Reason == "Started" {
			container.RestartCount = max(container.RestartCount, e.Count-1)
		}
	}
	return container
}

const (
	// throttledEventGap is the most time between the events of a failure that goes on: the recorder sends one in five minutes.
	throttledEventGap = 6 * time.Minute
	// probeEventGap is the same for a failure that has not yet used up the recorder's burst.
	probeEventGap = time.Minute
	// Many programs fail a probe a few times as they start.
	minProbeFailures     = 3
	maxFailuresAtStartup = 10
)

// probeStillFails is true of a probe that has failed often, and whose next event is not overdue.
func (in *inference) probeStillFails(failure snapshot.Event, justStarted bool) bool {
	if failure.Last.IsZero() {
		return true
	}
	gap := throttledEventGap
	if justStarted && failure.Count < maxFailuresAtStartup {
		gap = probeEventGap
	}
	return failure.Count >= minProbeFailures && in.evidence.Taken.Sub(failure.Last) <= gap
}

// creatingReasons are the events of a pod that is on its way to starting.
var creatingReasons = []string{"Scheduled", "Pulling", "SuccessfulAttachVolume", "AddedInterface"}

// progressStatus returns the STATUS of a pod whose events show no trouble, or nothing if they do not tell.
func (in *inference) progressStatus(events snapshot.EventList) string {
	last := events[len(events)-1]
	started, wasStarted := events.Latest("Started")
	killed, wasKilled := events.Latest("Killing")
	// A list of a namespace's events may stop anywhere, but a pod's own list is whole.
	isOwnList := !in.evidence.Observed(last.Object, snapshot.Subject)
	switch {
	case wasKilled && (!wasStarted || killed.Last.After(started.Last)):
		return "Succeeded"
	case wasStarted && last.Reason != "Pulling":
		return "Running"
	case isOwnList && slices.Contains(creatingReasons, last.Reason):
		return kube.ContainerCreating
	}
	return ""
}

// evictionFromEvents: the STATUS of an evicted pod shows how its container ended, and only the kubelet's event says why.
func evictionFromEvents(e *entry, pod *corev1.Pod) {
	evicted, found := e.events.Latest("Evicted")
	if !found || !kube.PodFinished(pod) || pod.Status.Message != "" || IsAPIEviction(evicted.Reason, evicted.Message) {
		return
	}
	pod.Status.Phase = corev1.PodFailed
	pod.Status.Reason, pod.Status.Message = evicted.Reason, evicted.Message
}

// IsAPIEviction is true of an event about an eviction that a controller asks for. That deletes the pod, unlike a kubelet's.
func IsAPIEviction(reason, text string) bool {
	step, found := message.Disruption(reason, text)
	return found && step.Actor != message.Scheduler && step.Actor != message.Kubelet
}

// containerNamesFromEvents: a container with no name is the one that the last sign of trouble names.
func containerNamesFromEvents(e *entry, pod *corev1.Pod) {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == "" {
				statuses[i].Name = lastTroubledContainer(e.events)
			}
		}
	}
	podstate.MatchContainers(pod)
}

func lastTroubledContainer(events snapshot.EventList) string {
	event, _ := events.LatestWhere(func(e snapshot.Event) bool {
		return containerOf(e) != "" && podstate.OfEvent(e.Reason, e.Message) != podstate.Unknown
	})
	return containerOf(event)
}

// startupFromEvents: an unready container has not started if the last probe to fail was a startup probe.
func startupFromEvents(e *entry, pod *corev1.Pod) {
	failure, found := e.events.Latest("Unhealthy")
	if !found || e.Observed(snapshot.Status) || message.Probe(failure.Message).Kind != message.Startup {
		return
	}
	for _, c := range kube.Containers(pod) {
		mayHaveProbe := c.StartupProbe != nil || !e.Shows(snapshot.ContainerSpecs)
		i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name })
		if i >= 0 && mayHaveProbe && !c.Status.Ready {
			pod.Status.ContainerStatuses[i].Started = new(false)
		}
	}
}

// completionFromLastRestart: a pod that shows Completed with several restarts either exits in a loop, or is a Job's
// that succeeded at a later try. It has succeeded if it has not been restarted lately.
func (in *inference) completionFromLastRestart() {
	for e, pod := range in.pods() {
		if e.Shows(snapshot.StatusDetails) || kube.PodFinished(pod) {
			continue
		}
		for _, c := range kube.Containers(pod) {
			exit, previous := c.Status.State.Terminated, c.Status.LastTerminationState.Terminated
			if exit == nil || exit.Reason != "Completed" {
				continue
			}
			if previous == nil || !in.within(in.Restart, previous.FinishedAt.Time) {
				pod.Status.Phase = corev1.PodSucceeded
			}
		}
	}
}
