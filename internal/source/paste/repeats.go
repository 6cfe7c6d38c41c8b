package paste

import (
	"slices"

	"github.com/whystuck/whystuck/internal/kube"
)

// manyEvents is more than an API server usually has about one pod. A journal has a line for each try.
const manyEvents = 50

var (
	// retried are the failures that a kubelet or a scheduler reports again and again.
	retried = []string{
		"BackOff", "Failed", "Unhealthy", "FailedScheduling", "FailedMount", "FailedMapVolume",
		"FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady", "FailedKillPod",
	}
	// runtimeID is that of a container or a sandbox, which is new at each try.
	runtimeID = pattern(`[0-9a-f]{64}`)
)

// countRepeats makes one event of a failure's repeats, as the event recorder does, if there are many.
func countRepeats(events []*event) []*event {
	if len(events) <= manyEvents {
		return events
	}
	sortEvents(events)
	type failure struct{ reason, container, message string }
	latest := map[failure]*event{}
	var kept []*event
	for _, e := range slices.Backward(events) {
		if !slices.Contains(retried, e.Reason) || e.file == "" {
			kept = append(kept, e)
			continue
		}
		key := failure{e.Reason, e.InvolvedObject.FieldPath, runtimeID().ReplaceAllString(e.Message, "")}
		if later := latest[key]; later != nil {
			later.Count = max(later.Count, 1) + max(e.Count, 1)
			later.FirstTimestamp.Time = kube.Oldest(later.FirstTimestamp.Time, e.FirstTimestamp.Time)
			continue
		}
		latest[key] = e
		kept = append(kept, e)
	}
	slices.Reverse(kept)
	return kept
}
