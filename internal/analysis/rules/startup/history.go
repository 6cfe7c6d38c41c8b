package startup

import (
	"slices"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// step is the part of a pod's startup that an event is about.
type step int

const (
	stepVolume step = iota
	// stepSandbox includes the node's network and the pod's devices.
	stepSandbox
)

// failure is an event about a step that failed, with what its message says.
type failure struct {
	snapshot.Event
	fact message.Fact
	step step
}

// history is what a pod's events say about its startup.
type history struct {
	// failures are those that no later event shows to be over, oldest first.
	failures []failure
	// hadSandbox is true if an event shows that the pod once had a sandbox.
	hadSandbox bool
}

func readHistory(events snapshot.EventList) history {
	// Each event is compared with those before it, and a kubelet's journal can have thousands.
	const maxEvents = 200
	var h history
	for _, e := range events[max(0, len(events)-maxEvents):] {
		h.add(e)
	}
	return h
}

func (h *history) add(e snapshot.Event) {
	switch e.Reason {
	case "FailedMount", "FailedMapVolume", "FailedAttachVolume", "VolumePermissionChangeInProgress":
		next := failure{e, message.Volume(e.Message), stepVolume}
		if next.fact.Sign != message.SideEffect {
			h.drop(next.supersedes)
			h.failures = append(h.failures, next)
		}
	case "SuccessfulAttachVolume":
		attached := message.Volume(e.Message).Volume
		h.drop(func(f failure) bool { return f.Reason == "FailedAttachVolume" && f.fact.Volume == attached })
	case "NetworkNotReady":
		h.failures = append(h.failures, failure{e, message.Sandbox(e.Message), stepSandbox})
	case "FailedPrepareDynamicResources":
		// The kubelet prepares devices once the volumes are mounted, and again for each attempt at a sandbox.
		h.drop(func(f failure) bool { return f.Last.Before(e.Last) })
		h.failures = append(h.failures, failure{e, message.Preparation(e.Message), stepSandbox})
	case "FailedCreatePodSandBox", "FailedCreatePodContainer", "FailedPodSandBoxStatus":
		// The kubelet creates the sandbox last, so the steps before it have succeeded.
		h.drop(func(f failure) bool { return f.precedesSandbox() && f.Last.Before(e.Last) })
		h.failures = append(h.failures, failure{e, message.Sandbox(e.Message), stepSandbox})
	case "Pulling", "Pulled", "Created", "Started", "Failed", "BackOff", "InspectFailed", kube.ErrImageNeverPull:
		h.failures = nil
		h.hadSandbox = true
	}
}

func (h *history) drop(isOver func(failure) bool) {
	h.failures = slices.DeleteFunc(h.failures, isOver)
}

func (f failure) precedesSandbox() bool {
	return f.step == stepVolume || f.Reason == "NetworkNotReady" || f.fact.Cause == cause.DevicePreparationFailed
}

// supersedes reports whether this failure of a volume shows that it has got past an earlier one.
func (f failure) supersedes(earlier failure) bool {
	sameVolume := earlier.step == stepVolume && f.fact.Volume != "" && f.fact.Volume == earlier.fact.Volume
	if !sameVolume || !earlier.Last.Before(f.Last) {
		return false
	}
	switch {
	case f.fact.Sign == message.ChangingOwner:
		return true
	case earlier.Reason == "FailedAttachVolume" && message.Mounting(f.Message):
		return true
	case earlier.fact.Cause == cause.CSIDriverMissing:
		return f.Reason == earlier.Reason && message.DriverAnswered(f.Message)
	}
	return false
}

// specificity ranks messages by how much they say about the root cause.
type specificity int

const (
	genericSymptom specificity = iota
	temporaryError
	// specificSymptom at least shows which step fails.
	specificSymptom
	unknownError
	knownError
	ownCause
	// rootCause produces other errors as it goes on, which must not hide it.
	rootCause
)

func specificityOf(fact message.Fact) specificity {
	switch {
	case fact.Cause == cause.IPExhaustion, fact.Cause == cause.VolumeMultiAttach:
		return rootCause
	case fact.Sign == message.Aftermath && fact.Cause != cause.VolumeAttach:
		return genericSymptom
	case fact.Sign == message.TimedOut && fact.Cause == cause.VolumeMount:
		return genericSymptom
	case fact.Sign == message.Hiccup:
		return temporaryError
	case fact.Sign == message.TimedOut, fact.Sign == message.Aftermath:
		return specificSymptom
	case !slices.Contains([]cause.Code{cause.SandboxCreationFailed, cause.VolumeMount, cause.VolumeAttach}, fact.Cause):
		return ownCause
	case fact.Means != "":
		return knownError
	}
	return unknownError
}

func isSymptom(fact message.Fact) bool { return specificityOf(fact) <= specificSymptom }

// mostSpecific returns the most specific failure of the step that failed last, and among equals the latest.
func mostSpecific(failures []failure) failure {
	best := failures[len(failures)-1]
	for _, f := range slices.Backward(failures) {
		if f.step == best.step && specificityOf(f.fact) > specificityOf(best.fact) {
			best = f
		}
	}
	// A driver's log has the reason, but only the event has the volume's name.
	for _, f := range failures {
		if best.fact.Volume == "" && f.fact.Cause == best.fact.Cause {
			best.fact.Volume = f.fact.Volume
		}
	}
	return best
}
