package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The reasons that a runtime or the kubelet gives for a terminated container.
const (
	ExitCompleted     = "Completed"
	ExitError         = "Error"
	ExitOOMKilled     = "OOMKilled"
	ExitStartError    = "StartError"
	ExitCannotRun     = "ContainerCannotRun"
	ExitUnknown       = "Unknown"
	ExitStatusUnknown = "ContainerStatusUnknown"
)

// The exit codes of a process that a signal ended: 128 plus the signal's number.
const (
	CodeSIGKILL = 137
	CodeSIGTERM = 143
)

// IsExitReason reports whether the word is one of the reasons for a terminated container.
func IsExitReason(word string) bool {
	switch word {
	case ExitCompleted, ExitError, ExitOOMKilled, ExitStartError, ExitCannotRun, ExitUnknown, ExitStatusUnknown:
		return true
	}
	return false
}

// Exit is how a container terminated. Its methods accept nil, which is an exit of which nothing is known.
type Exit corev1.ContainerStateTerminated

// Code returns the exit code, if it is known.
func (e *Exit) Code() (code int32, known bool) {
	if e == nil || e.ExitCode == UnknownExitCode {
		return 0, false
	}
	return e.ExitCode, true
}

// CodeKnown reports whether the exit code is known.
func (e *Exit) CodeKnown() bool {
	_, known := e.Code()
	return known
}

// HasCode reports whether the exit code is known to be one of those.
func (e *Exit) HasCode(codes ...int32) bool {
	code, known := e.Code()
	return known && slices.Contains(codes, code)
}

// MayHaveCode reports whether the exit code is one of those, or unknown.
func (e *Exit) MayHaveCode(codes ...int32) bool { return !e.CodeKnown() || e.HasCode(codes...) }

// Succeeded reports whether the container exited with code 0.
func (e *Exit) Succeeded() bool { return e.HasCode(0) }

// Failed reports whether the container exited, and not with code 0. A source that shows Completed also sets that code.
func (e *Exit) Failed() bool { return e != nil && !e.Succeeded() }

// OOMKilled reports whether the runtime says that the container was killed for its memory use.
func (e *Exit) OOMKilled() bool { return e.hasReason(ExitOOMKilled) }

// NeverStarted reports whether the runtime could not start the process, so that the exit code is not the program's.
func (e *Exit) NeverStarted() bool { return e.hasReason(ExitStartError, ExitCannotRun) }

// Lost reports whether the container was found dead, as after a reboot of its node or a restart of its runtime.
func (e *Exit) Lost() bool { return e.hasReason(ExitUnknown, ExitStatusUnknown) }

// Runtime returns how long the container ran, if that is known.
func (e *Exit) Runtime() (ran time.Duration, known bool) {
	// A container that never started has the Unix epoch as its start time.
	if e == nil || e.StartedAt.Unix() <= 0 || e.FinishedAt.IsZero() {
		return 0, false
	}
	return e.FinishedAt.Sub(e.StartedAt.Time), true
}

func (e *Exit) hasReason(reasons ...string) bool {
	return e != nil && slices.Contains(reasons, e.Reason)
}
