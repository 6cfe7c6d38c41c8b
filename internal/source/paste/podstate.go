package paste

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// stage is roughly what a pod is doing, so that two accounts of it can be compared.
type stage int

const (
	unknownStage stage = iota
	unbound
	creating
	pulling
	configuring
	initializing
	crashing
	unready
	ready
	leaving
	failed
	completed
)

var (
	pullReasons   = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"}
	configReasons = []string{"CreateContainerConfigError"}
	crashReasons  = []string{"CrashLoopBackOff", "RunContainerError", "CreateContainerError", "PostStartHookError"}
	exitReasons   = []string{"Error", "OOMKilled", "StartError", "ContainerCannotRun", "Completed", "ContainerStatusUnknown", "Unknown"}
	otherStatuses = []string{"Pending", "Running", "Succeeded", "Failed", "Terminating", "ContainerCreating", "PodInitializing", "SchedulingGated", "NotReady"}
)

// podStatus is true of what the STATUS column of a pod can say.
func podStatus(word string) bool {
	return strings.HasPrefix(word, "Init:") || message.Ending(word, "").Cause != "" ||
		slices.Contains(slices.Concat(pullReasons, configReasons, crashReasons, exitReasons, otherStatuses), word)
}

func stageOf(pod *corev1.Pod) stage {
	switch {
	case pod.DeletionTimestamp != nil:
		return leaving
	case pod.Status.Phase == corev1.PodSucceeded:
		return completed
	case pod.Status.Phase == corev1.PodFailed:
		return failed
	case kube.PodReady(pod):
		return ready
	case !kube.PodScheduled(pod) && pod.Status.Phase == corev1.PodPending:
		return unbound
	}
	found := unknownStage
	for _, c := range kube.Containers(pod) {
		switch reason, exit := c.Waiting().Reason, c.Status.State.Terminated; {
		case slices.Contains(pullReasons, reason):
			return pulling
		case slices.Contains(configReasons, reason):
			return configuring
		case slices.Contains(crashReasons, reason), exit != nil && (!c.Init || exit.ExitCode != 0):
			return crashing
		case c.Status.State.Running != nil && c.Init:
			return initializing
		case c.Status.State.Running != nil:
			found = unready
		case reason != "" && found == unknownStage:
			found = creating
		}
	}
	return found
}

// agrees is true if two accounts can be of one trouble, as a crashing container is by turns running and backing off.
func (s stage) agrees(other stage) bool {
	alike := func(stages ...stage) bool { return slices.Contains(stages, s) && slices.Contains(stages, other) }
	return s == other || alike(crashing, unready) || alike(creating, initializing) || alike(crashing, initializing)
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool) *corev1.PodCondition {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		i, pod.Status.Conditions = len(pod.Status.Conditions), append(pod.Status.Conditions, corev1.PodCondition{Type: kind})
	}
	if pod.Status.Conditions[i].Status = corev1.ConditionFalse; holds {
		pod.Status.Conditions[i].Status = corev1.ConditionTrue
	}
	return &pod.Status.Conditions[i]
}

func waitingFor(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

func running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
}

// setOnlyContainer gives a bound pod one status that stands for all its containers.
func setOnlyContainer(pod *corev1.Pod, phase corev1.PodPhase, status corev1.ContainerStatus, init bool) {
	pod.Status.Phase, pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = phase, nil, []corev1.ContainerStatus{status}
	if init {
		pod.Status.Phase, pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = corev1.PodPending, pod.Status.ContainerStatuses, nil
	}
	setCondition(pod, corev1.PodScheduled, true)
	setCondition(pod, corev1.PodReady, status.Ready)
	matchContainers(pod)
}

// matchContainers makes the spec have a container for every status, and gives a nameless status to the container that it must be about.
func matchContainers(pod *corev1.Pod) {
	match := func(specs *[]corev1.Container, statuses []corev1.ContainerStatus) {
		for i := range statuses {
			if statuses[i].Name == "" && len(*specs) == 1 {
				statuses[i].Name = (*specs)[0].Name
			}
			if len(*specs) == 1 && (*specs)[0].Name == "" {
				(*specs)[0].Name = statuses[i].Name
			}
			if !slices.ContainsFunc(*specs, func(c corev1.Container) bool { return c.Name == statuses[i].Name }) {
				*specs = append(*specs, corev1.Container{Name: statuses[i].Name, Image: statuses[i].Image})
			}
		}
	}
	match(&pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	match(&pod.Spec.Containers, pod.Status.ContainerStatuses)
}

var restartsCell = pattern(`^(\d+)(?: \((\S+) ago\))?`)

func podFromRow(s *parsedObject, pod *corev1.Pod, row cells) {
	pod.Spec.NodeName, pod.Status.PodIP, pod.Status.NominatedNodeName = row["NODE"], row["IP"], row["NOMINATED NODE"]
	if row.has("IP") {
		s.unknown &^= snapshot.PodIP
	}
	have, want := fraction(row["READY"])
	status := corev1.ContainerStatus{Ready: have == want}
	if m := restartsCell().FindStringSubmatch(row["RESTARTS"]); m != nil && m[1] != "0" {
		last := ago(m[2])
		if m[2] == "" {
			// It restarted no longer ago than it was created.
			last = pod.CreationTimestamp
		}
		status.RestartCount = number(m[1])
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: kube.UnknownExitCode, FinishedAt: last}
	}
	word := phrase.Or(row["STATUS"], row["PHASE"])
	if word == "" {
		s.unknown |= snapshot.Status
		return
	}
	setStatus(pod, word, status)
	if open, gates := fraction(row["READINESS GATES"]); open < gates && kube.PodReady(pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: snapshot.Unnamed}}
		setCondition(pod, corev1.ContainersReady, true)
		setCondition(pod, corev1.PodReady, false)
	}
}

// setStatus gives a pod the state that its STATUS column sums up.
func setStatus(pod *corev1.Pod, word string, status corev1.ContainerStatus) {
	word, init := strings.CutPrefix(word, "Init:")
	up := status.Ready
	phase := corev1.PodRunning
	switch status.Ready = false; {
	case word == "Pending" || word == "SchedulingGated":
		if pod.Status.Phase = corev1.PodPending; word != "Pending" {
			setCondition(pod, corev1.PodScheduled, false).Reason = word
		}
		return
	case word == "Terminating":
		pod.DeletionTimestamp = &metav1.Time{}
		if status.State, status.Ready = running(), up; !up {
			status.State = corev1.ContainerState{}
		}
	case word == "Running" || word == "NotReady":
		status.State, status.Ready = running(), up
	case init && strings.Contains(word, "/"):
		// With no address and no step done, it may not have a sandbox at all.
		if status.State = running(); strings.HasPrefix(word, "0/") && pod.Status.PodIP == "" && status.RestartCount == 0 {
			status.State = waitingFor("PodInitializing")
		}
	case word == "Unknown" && up:
		status.State, pod.Status.Reason = running(), "NodeLost"
	case word == "Succeeded" || word == "Failed":
		phase = corev1.PodPhase(word)
	case slices.Contains(exitReasons, word) || strings.HasPrefix(word, "ExitCode:"):
		phase = setExit(&status, word)
	case message.Ending(word, "").Cause != "":
		phase, pod.Status.Reason = corev1.PodFailed, word
	default:
		if status.State = waitingFor(word); status.RestartCount == 0 {
			phase = corev1.PodPending
		}
	}
	if setOnlyContainer(pod, phase, status, init); phase != corev1.PodRunning && phase != corev1.PodPending {
		pod.Status.Phase = phase
	}
}

// setExit records how a container has just ended, and returns the phase of a pod that shows that.
func setExit(status *corev1.ContainerStatus, reason string) corev1.PodPhase {
	exit := &corev1.ContainerStateTerminated{Reason: reason, ExitCode: kube.UnknownExitCode}
	if code, given := strings.CutPrefix(reason, "ExitCode:"); given {
		exit.Reason, exit.ExitCode = "Error", number(code)
	}
	if reason == "Completed" {
		exit.ExitCode = 0
	}
	status.State.Terminated = exit
	// A container that has been restarted will be again. A Job's pod that succeeded at a later try has been too.
	recent := status.LastTerminationState.Terminated != nil && present.Sub(status.LastTerminationState.Terminated.FinishedAt.Time) < 10*time.Minute
	switch {
	case reason == "Completed" && (status.RestartCount < 2 || !recent):
		return corev1.PodSucceeded
	// That is how a container ends with its node, and the kubelet starts it again.
	case reason == "Unknown":
	case status.RestartCount == 0 || reason == "ContainerStatusUnknown":
		return corev1.PodFailed
	}
	return corev1.PodRunning
}

func (e *event) stage() stage {
	if e.knownStage == nil {
		e.knownStage = ptr.To(stageOfEvent(e.Event))
	}
	return *e.knownStage
}

// stageOfEvent says what a pod is doing while it gets such an event. It is unknownStage for an event that shows no trouble.
func stageOfEvent(e *corev1.Event) stage {
	switch e.Reason {
	case "FailedScheduling", "NotTriggerScaleUp", "TriggeredScaleUp", "FailedResourceClaimCreation":
		return unbound
	case "FailedMount", "FailedMapVolume", "FailedAttachVolume", "FailedCreatePodSandBox", "FailedCreatePodContainer", "NetworkNotReady",
		"FailedPrepareDynamicResources", "VolumePermissionChangeInProgress":
		return creating
	case "Failed", "BackOff", "InspectFailed", "ErrImageNeverPull":
		switch message.WaitingReason(e.Reason, e.Message) {
		case "ImagePullBackOff":
			return pulling
		case "CreateContainerConfigError":
			return configuring
		}
		return crashing
	case "FailedPostStartHook", message.ContainerOutput:
		return crashing
	case "Unhealthy":
		return unready
	case "Killing":
		if _, probed := message.ProbeKill(e.Message); probed {
			return crashing
		}
	case "FailedKillPod":
		return leaving
	case "Preempted":
		return failed
	}
	if _, asked := message.Disruption(e.Reason, e.Message); !asked && message.Ending(e.Reason, e.Message).Cause != "" {
		return failed
	}
	return unknownStage
}

// overtakenBy lists the events that show a trouble to have passed.
var overtakenBy = map[stage][]string{
	unbound:     {"Scheduled", "Pulling", "Pulled", "Created", "Started"},
	creating:    {"Pulling", "Pulled", "Created", "Started", "AddedInterface"},
	pulling:     {"Pulled", "Created", "Started"},
	configuring: {"Created", "Started"},
}

// decisive returns the event that says what is wrong with a pod now, or nil. The events are oldest first.
func decisive(events []*event) (worst *event) {
	newSandbox := false
	for _, e := range events {
		newSandbox = newSandbox || (e.Reason == "SandboxChanged" && worst == nil)
		now, was := e.stage(), unknownStage
		if worst != nil {
			was = worst.stage()
		}
		switch {
		// A failing probe goes with a crash, and a failed teardown with a failing sandbox.
		case now == unready && was == crashing, now == leaving && was == creating:
		case now == creating && was > creating && was <= unready && e.Reason == "FailedMount":
		case now != unknownStage:
			worst = e
		case worst != nil && slices.Contains(overtakenBy[was], e.Reason) && e.sameContainer(worst):
			worst = nil
		case worst != nil && e.Reason == "Started" && was == crashing && e.LastTimestamp.After(worst.LastTimestamp.Time):
			// A loop starts its container after each back-off. So does a reboot, but only once or twice.
			looping := worst.Reason == "Killing" || (worst.Reason == "BackOff" && (!newSandbox || worst.Count > 3))
			if !looping {
				worst = nil
			}
		}
	}
	return worst
}

// inferState gives a pod of which only events are known the state that they lead to.
func inferState(pod *corev1.Pod, events []*event) {
	worst, status := decisive(events), corev1.ContainerStatus{}
	var started, killed *event
	for _, e := range events {
		status.Name = phrase.Or(e.container(), status.Name)
		switch e.Reason {
		case "Started":
			started, status.RestartCount = e, max(status.RestartCount, e.Count-1)
		case "Killing":
			killed = e
		}
	}
	if worst == nil {
		inferProgress(pod, events, started, killed)
		return
	}
	status.Name = phrase.Or(worst.container(), status.Name)
	switch worst.stage() {
	case unbound:
		pod.Status.Phase = corev1.PodPending
	case creating:
		setStatus(pod, "ContainerCreating", corev1.ContainerStatus{})
	case pulling, configuring:
		setStatus(pod, message.WaitingReason(worst.Reason, worst.Message), status)
	case crashing:
		if setStatus(pod, "CrashLoopBackOff", status); worst.Reason == "Failed" {
			setStatus(pod, "RunContainerError", status)
		}
	case unready:
		inferProbe(pod, worst, status, started)
	case leaving:
		setStatus(pod, "Terminating", corev1.ContainerStatus{Ready: true, Name: status.Name})
		pod.DeletionTimestamp = ptr.To(worst.FirstTimestamp)
	default:
		setStatus(pod, "Failed", corev1.ContainerStatus{})
		if pod.Status.Reason, pod.Status.Message = worst.Reason, worst.Message; worst.Reason == "Preempted" {
			setCondition(pod, corev1.DisruptionTarget, true).Reason = corev1.PodReasonPreemptionByScheduler
		}
	}
}

// inferProbe takes a probe for still failing only if it has failed often, and lately. A few failures are how many programs start.
func inferProbe(pod *corev1.Pod, failure *event, status corev1.ContainerStatus, started *event) {
	lasting := failure.LastTimestamp.IsZero() || (failure.Count >= 3 && (!relative(failure.LastTimestamp.Time) || present.Sub(failure.LastTimestamp.Time) <= 6*time.Minute))
	if started != nil && failure.Count < 10 && relative(failure.LastTimestamp.Time) {
		lasting = lasting && present.Sub(failure.LastTimestamp.Time) <= time.Minute
	}
	word := "Running"
	if status.Ready = !lasting; lasting && message.Probe(failure.Message).Kind == message.Liveness {
		word = "CrashLoopBackOff"
	}
	setStatus(pod, word, status)
}

func inferProgress(pod *corev1.Pod, events []*event, started, killed *event) {
	last := events[len(events)-1]
	switch {
	case killed != nil && (started == nil || killed.LastTimestamp.After(started.LastTimestamp.Time)):
		setStatus(pod, "Succeeded", corev1.ContainerStatus{})
	case started != nil && last.Reason != "Pulling":
		setStatus(pod, "Running", corev1.ContainerStatus{Ready: true})
	case slices.Contains([]string{"Scheduled", "Pulling", "SuccessfulAttachVolume", "AddedInterface"}, last.Reason) && !last.namesObject:
		setStatus(pod, "ContainerCreating", corev1.ContainerStatus{})
	}
}
