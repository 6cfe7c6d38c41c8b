// Package cause is the catalogue of root causes. The `causes` command and
// docs/causes.md are both made from it.
package cause

import (
	"slices"
	"strings"
)

// Code names one root cause.
type Code string

// Stage is how far a pod got before it stopped.
type Stage string

// The stages, in the order in which a pod passes them.
const (
	Admission  Stage = "admission"
	Scheduling Stage = "scheduling"
	Startup    Stage = "startup"
	Container  Stage = "container"
	Disruption Stage = "disruption"
	AnyStage   Stage = "any"
)

// Meaning says what it is to be stuck at the stage.
func (s Stage) Meaning() string {
	switch s {
	case Admission:
		return "the pod is never created"
	case Scheduling:
		return "no node is chosen"
	case Startup:
		return "a node is chosen, no container has started"
	case Container:
		return "the image or the process"
	case Disruption:
		return "it is being removed, or cannot be"
	default:
		return "at any stage"
	}
}

// Entry describes one cause.
type Entry struct {
	Code    Code   `json:"code"`
	Stage   Stage  `json:"stage"`
	Meaning string `json:"meaning"`
}

var catalogue []Entry

// define adds a cause to the catalogue.
func define(code Code, stage Stage, meaning string) Code {
	catalogue = append(catalogue, Entry{Code: code, Stage: stage, Meaning: meaning})
	return code
}

// All returns the catalogue, ordered by stage.
func All() []Entry { return slices.Clone(catalogue) }

// Lookup finds a code, in any letter case.
func Lookup(code string) (Entry, bool) {
	for _, entry := range catalogue {
		if strings.EqualFold(string(entry.Code), code) {
			return entry, true
		}
	}
	return Entry{}, false
}

// Stage returns the stage that the code belongs to.
func (c Code) Stage() Stage {
	entry, _ := Lookup(string(c))
	return entry.Stage
}
