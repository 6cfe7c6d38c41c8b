package infer

import (
	"slices"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// TroubleEvent is an event that shows a pod to be held up, with the stage at which it is.
type TroubleEvent struct {
	snapshot.Event
	Stage podstate.Stage
}

// progressReasons are the events that show a pod to have got past a stage.
var progressReasons = map[podstate.Stage][]string{
	podstate.Unbound:     {"Scheduled", "Pulling", "Pulled", "Created", "Started"},
	podstate.Creating:    {"Pulling", "Pulled", "Created", "Started", "AddedInterface"},
	podstate.Pulling:     {"Pulled", "Created", "Started"},
	podstate.Configuring: {"Created", "Started"},
}

// Trouble returns the event that says what is wrong with a pod now. It is false if there is none, or the pod has got past it.
func Trouble(events snapshot.EventList) (trouble TroubleEvent, found bool) {
	hasNewSandbox := false
	for _, e := range events {
		if e.Reason == "SandboxChanged" && trouble.Stage == podstate.Unknown {
			hasNewSandbox = true
		}
		next := TroubleEvent{e, podstate.OfEvent(e.Reason, e.Message)}
		switch {
		case next.isSideEffectOf(trouble):
		case next.Stage != podstate.Unknown:
			trouble = next
		case trouble.isEndedBy(e, hasNewSandbox):
			trouble = TroubleEvent{}
		}
	}
	return trouble, trouble.Stage != podstate.Unknown
}

func (t TroubleEvent) isSideEffectOf(earlier TroubleEvent) bool {
	switch t.Stage {
	case podstate.Unready:
		// A crashing container fails its probes.
		return earlier.Stage == podstate.Crashing
	case podstate.Terminating:
		// A sandbox that cannot be set up often cannot be torn down.
		return earlier.Stage == podstate.Creating
	case podstate.Creating:
		// The kubelet keeps refreshing the volumes of a pod that has got past mounting them.
		return t.Reason == "FailedMount" && earlier.Stage > podstate.Creating && earlier.Stage <= podstate.Unready
	}
	return false
}

func (t TroubleEvent) isEndedBy(later snapshot.Event, hasNewSandbox bool) bool {
	if t.Stage != podstate.Crashing {
		return slices.Contains(progressReasons[t.Stage], later.Reason) && mayShareContainer(later, t.Event)
	}
	if later.Reason != "Started" || !later.Last.After(t.Last) {
		return false
	}
	// A crash loop starts its container after each back-off. So does a reboot, but only once or twice.
	afterReboot := hasNewSandbox && t.Count <= 3
	isLoop := t.Reason == "Killing" || (t.Reason == "BackOff" && !afterReboot)
	return !isLoop
}

// mayShareContainer is false only if two events are plainly about different containers.
func mayShareContainer(a, b snapshot.Event) bool {
	if x, y := containerOf(a), containerOf(b); x != "" && y != "" {
		return x == y
	}
	x, y := message.Pull(a.Message).Image, message.Pull(b.Message).Image
	return x == "" || y == "" || message.SameImage(x, y)
}

func containerOf(e snapshot.Event) string {
	if e.Container != "" {
		return e.Container
	}
	return message.Container(e.Message)
}

// isBareMessage is true of a message from a log or a sentence, which was never recorded as an event.
func (in *inference) isBareMessage(e snapshot.Event) bool {
	return !in.evidence.Observed(e.Object, snapshot.Reason)
}
