// Package infer works out what the evidence implies and does not show.
package infer

import (
	"context"
	"time"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Limits are the thresholds of a question that inferences depend on.
type Limits struct {
	// Now is the time to diagnose as of.
	Now time.Time
	// Event is how long an event is current.
	Event time.Duration
	// Restart is how long a restart counts against a container.
	Restart time.Duration
	// NewNode is how long a new node may take to become ready.
	NewNode time.Duration
}

// Apply returns the snapshot with all that follows from it.
func Apply(_ context.Context, s *snapshot.Snapshot, _ Limits) *snapshot.Snapshot { return s }
