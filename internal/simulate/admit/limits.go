package admit

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Limit replays only the LimitRanges, which the API server applies again after webhooks have added their containers.
func Limit(s *snapshot.Snapshot, pod *corev1.Pod) Outcome {
	r := replay{Snapshot: s, pod: pod.DeepCopy()}
	for _, step := range []func() error{r.limitDefaults, r.requestsWithinLimits, r.limits} {
		if err := step(); err != nil {
			r.refusals = append(r.refusals, err.Error())
		}
	}
	return Outcome{Pod: r.pod, Refusals: r.refusals}
}
