package container

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const (
	// minRestarts is how many restarts make a loop, unless a probe is known to kill the container.
	minRestarts = 2
	// briefRun is a run too short to show that the program got through its startup.
	briefRun = time.Minute
)

// isCrashLooping reports whether a container that is not in CrashLoopBackOff right now keeps exiting all the same.
func (c checker) isCrashLooping() bool {
	exit := c.container.LastExit()
	if exit == nil || !c.container.Restarted() {
		return false
	}
	if exit.Lost() || followsLongRun(exit) {
		return false
	}
	return c.exitedAgain(exit) && !c.isOneOffExit(exit)
}

// followsLongRun reports whether the container ran for so long that its exit is no loop, whatever the restart count.
func followsLongRun(exit *kube.Exit) bool {
	ran, known := exit.Runtime()
	return known && ran > longRun && !exit.OOMKilled()
}

// exitedAgain reports whether a restarted container has just exited, or did so recently and not for the first time.
func (c checker) exitedAgain(exit *kube.Exit) bool {
	if c.container.Terminated() != nil {
		return exit.Failed() || c.restartsAfterSuccess()
	}
	if c.container.Init && exit.Succeeded() {
		return false
	}
	if !c.Within(c.Thresholds.Restart, exit.FinishedAt.Time) {
		// Without an exit code the exit time is only a guess too, so rely on the events.
		return !exit.CodeKnown() && c.hasBackOffOrProbeKill()
	}
	if restarts, known := c.container.Restarts(); !known || restarts >= minRestarts {
		return true
	}
	return slices.ContainsFunc(c.events(), func(e snapshot.Event) bool {
		return c.killingProbe(e) != "" && c.Within(c.Thresholds.Restart, e.Last)
	})
}

func (c checker) restartsAfterSuccess() bool {
	policy := c.pod.Spec.RestartPolicy
	return !c.container.Init && policy != corev1.RestartPolicyOnFailure && policy != corev1.RestartPolicyNever
}

// crashLoop explains a container that the kubelet keeps restarting.
func (c checker) crashLoop() *rule.Verdict {
	v := c.explainExit(c.container.LastExit())
	if restarts, _ := c.container.Restarts(); restarts > 0 {
		v.AddDetail("it has been restarted %s", phrase.Count(restarts, "time"))
	}
	if !c.knowsUnreadySince() && c.averageRun() > steadyRun {
		// The pod is too old to have looped all its life, and nothing says when the loop began.
		v.Since = time.Time{}
	}
	if backOff, found := c.events().Latest("BackOff"); found {
		v.Since = kube.Oldest(v.Since, backOff.First)
	}
	if c.container.Running() && c.container.Status.Ready {
		c.noteReadyNow(v)
	}
	return v
}

func (c checker) noteReadyNow(v *rule.Verdict) {
	if c.isBetweenCrashes() {
		v.AddDetail("it is Ready only for the few seconds between crashes")
	} else {
		v.Severity = finding.Warning
		v.AddDetail("it is ready at the moment")
	}
	if exit := c.container.LastExit(); exit != nil && kube.PodReady(c.pod) {
		v.Since = exit.FinishedAt.Time
	}
}

// isBetweenCrashes reports whether both the last run and, so far, the current one were brief.
// Without a readiness probe the kubelet calls a container ready at every start, which is no sign of recovery.
func (c checker) isBetweenCrashes() bool {
	ran, known := c.container.LastExit().Runtime()
	if !known || ran >= briefRun {
		return false
	}
	started := c.container.RunningSince()
	return !started.IsZero() && c.Now.Sub(started) < briefRun
}
