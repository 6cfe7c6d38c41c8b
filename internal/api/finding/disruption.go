package finding

import "time"

// Loop is a cycle that a workload's pods go through again and again.
type Loop struct {
	// Count is how many turns the evidence has, and PeriodSeconds how long one takes, if that is known.
	Count         int        `json:"count"`
	PeriodSeconds int        `json:"periodSeconds,omitempty"`
	Steps         []LoopStep `json:"steps"`
	// Timeline has the last moments, oldest first.
	Timeline []Moment `json:"timeline,omitempty"`
}

// LoopStep is one role in a loop.
type LoopStep struct {
	Actor string `json:"actor"`
	Does  string `json:"does"`
	// Break is true of the step at which the loop is best broken.
	Break bool `json:"break,omitempty"`
}

// Moment is one thing that happened. Pasted text may give its age and no date.
type Moment struct {
	At   time.Time `json:"at,omitzero"`
	Age  string    `json:"age,omitempty"`
	Text string    `json:"text"`
}

// Drain is what draining some nodes would come to.
type Drain struct {
	Nodes []string `json:"nodes"`
	// Finishes is true if every pod would be evicted and go, wherever its replacement ends up.
	Finishes bool `json:"finishes"`
	// Uncertain is true if that answer rests on something that could not be read or foreseen.
	Uncertain bool   `json:"uncertain,omitempty"`
	Pods      []Move `json:"pods"`
}

// Move is what would become of one pod.
type Move struct {
	Pod  string `json:"pod"`
	From string `json:"from"`
	Fate Fate   `json:"fate"`
	// To is a node that its replacement may well get, and Why what keeps it.
	To  string `json:"to,omitempty"`
	Why string `json:"why,omitempty"`
}

// Fate is how a pod fares in a drain.
type Fate string

// The fates.
const (
	Moves Fate = "moves"
	// Stranded is a pod whose replacement gets no node, and Lost one that has no replacement.
	Stranded Fate = "pending"
	Lost     Fate = "lost"
	Stays    Fate = "stays"
)
