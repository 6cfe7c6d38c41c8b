// Package rule defines what a rule is and what it is given. The rules
// themselves are in internal/analysis/rules, one package a stage.
package rule

import (
	"time"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Rule diagnoses one sort of subject, such as a pod, a workload or a custom object. It knows neither
// where the evidence came from nor how its verdict is shown. To run, it must be in the registry of package diagnose.
type Rule[T any] struct {
	Name string
	// Reads lists every kind that Diagnose may ask for, other than the kinds of subjects and their owners.
	Reads []snapshot.Kind
	// Applies is a quick look at the subject alone.
	Applies func(T) bool
	// Diagnose returns nil to leave the subject to the next rule.
	Diagnose func(*Pass, T) *Verdict
}

// Thresholds say how long a wait may last before it counts as stuck.
type Thresholds struct {
	// NodeComing is for an unschedulable pod while a node is being added or a preemption runs.
	NodeComing time.Duration
	// Unscheduled is for a pod that is gated, or that no scheduler has tried.
	Unscheduled time.Duration
	// Unready is for a running pod, past its probe's initial delay.
	Unready time.Duration
	// UnreadyWarning is how long an unready pod is only a warning.
	UnreadyWarning time.Duration
	// Restart is how long a restart counts against a container that runs again.
	Restart time.Duration
	// Stall is for a bound pod with nothing started and no event.
	Stall time.Duration
	// StallCritical is when a stall or a failing sandbox becomes critical.
	StallCritical time.Duration
	// Wait is for a pull, an init container and any other wait.
	Wait time.Duration
	// Deleted is for a deleted object, past its grace period.
	Deleted time.Duration
	// Event is how long an event is current.
	Event time.Duration
}

// DefaultThresholds returns the documented thresholds.
func DefaultThresholds() Thresholds {
	return Thresholds{
		NodeComing:     10 * time.Minute,
		Unscheduled:    time.Minute,
		Unready:        30 * time.Second,
		UnreadyWarning: 5 * time.Minute,
		Restart:        10 * time.Minute,
		Stall:          10 * time.Minute,
		StallCritical:  30 * time.Minute,
		Wait:           10 * time.Minute,
		Deleted:        time.Minute,
		Event:          10 * time.Minute,
	}
}
