package rule

import (
	"context"

	"github.com/whystuck/whystuck/internal/evidence/infer"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Infer returns the snapshot with what follows from it under the question's thresholds. NewPass calls it.
// Call it first only to read a snapshot outside a pass, or to lay an overlay on it.
func (q Question) Infer(ctx context.Context, s *snapshot.Snapshot) *snapshot.Snapshot {
	return infer.Apply(ctx, s, infer.Limits{
		Now:     kube.FirstKnown(q.Now, s.Taken),
		Event:   q.Thresholds.Event,
		Restart: q.Thresholds.Restart,
		NewNode: q.Thresholds.NodeComing,
	})
}
