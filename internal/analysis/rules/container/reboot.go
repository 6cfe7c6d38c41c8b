package container

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// The restart count covers a pod's whole life, and every reboot of its node adds to it. This file tells reboots from crash loops.

const (
	// longRun is how long a container must have run for its exit to be a one-off.
	longRun = time.Hour
	// steadyRun is enough for that if other workloads restarted at the same moment.
	steadyRun = 10 * time.Minute
	// fewRestarts is how many restarts an old pod may have collected without a loop.
	fewRestarts = 4
	// sameMoment is how far apart the exits that one reboot causes can be.
	sameMoment = time.Minute
	// longestDowntime is how long before a boot the shutdown may have stopped the containers.
	longestDowntime = 30 * time.Minute
	// longestBackOff is the kubelet's longest wait between two starts of a container.
	longestBackOff = 5 * time.Minute
)

// couldBeShutdown reports whether stopping a node can give this exit. A runtime reports 255 after a power cut.
func couldBeShutdown(exit *kube.Exit) bool {
	return !exit.OOMKilled() && exit.MayHaveCode(0, kube.CodeSIGKILL, kube.CodeSIGTERM, 255)
}

// isOneOffExit reports whether the container's last exit is a single event, such as a reboot of its node.
func (c checker) isOneOffExit(exit *kube.Exit) bool {
	if exit.OOMKilled() {
		return false
	}
	if c.stoppedByReboot(exit) || c.recoveredAfterReboot(exit) {
		return true
	}
	if !couldBeShutdown(exit) || !c.container.Running() || c.hasBackOffOrProbeKill() {
		return false
	}
	if _, known := exit.Runtime(); !known && c.restartsRarely() {
		return true
	}
	return c.ranSteadily(exit) && c.restartedWithOthers(exit)
}

// averageRun is how long the container has run between restarts, over the life of its pod. It is zero if that is not known.
func (c checker) averageRun() time.Duration {
	scheduled := kube.ScheduledAt(c.pod)
	restarts, known := c.container.Restarts()
	if !known || scheduled.IsZero() {
		return 0
	}
	return c.Now.Sub(scheduled) / time.Duration(max(1, restarts))
}

func (c checker) hasFewRestarts() bool {
	restarts, known := c.container.Restarts()
	return known && restarts <= fewRestarts
}

// restartsRarely reports whether the pod's age and restart count alone rule out a loop.
func (c checker) restartsRarely() bool {
	if c.hasFewRestarts() && c.averageRun() > longRun {
		return true
	}
	return c.container.Status.Ready && c.averageRun() > 24*time.Hour
}

// restartsTooOftenForReboots reports whether the container has restarted more often than any node reboots.
func (c checker) restartsTooOftenForReboots() bool {
	average := c.averageRun()
	if average == 0 || c.hasFewRestarts() {
		return false
	}
	if c.pod.Spec.NodeName == "" {
		// Pods that restarted together may not even share a node, so ask for more.
		return average < 6*longRun
	}
	return average < longRun
}

// ranSteadily reports whether the container was stable before the exit.
func (c checker) ranSteadily(exit *kube.Exit) bool {
	ran, known := exit.Runtime()
	if !known {
		ran = c.averageRun()
	}
	return ran > steadyRun && !c.restartsTooOftenForReboots()
}

// stoppedByReboot reports whether an event shows a reboot at the time of the exit, and the container was not looping before.
func (c checker) stoppedByReboot(exit *kube.Exit) bool {
	boot := c.RebootedAt(c.pod)
	if boot.IsZero() || !couldBeShutdown(exit) || c.backedOffBefore(boot) {
		return false
	}
	if _, known := exit.Runtime(); !known && !c.ranSteadily(exit) {
		return false
	}
	if exit.FinishedAt.IsZero() {
		return c.Within(sameMoment, boot)
	}
	return isBetween(exit.FinishedAt.Time, boot.Add(-longestDowntime), boot.Add(sameMoment))
}

// recoveredAfterReboot reports whether the container failed while its node was coming up, and has been ready since.
func (c checker) recoveredAfterReboot(exit *kube.Exit) bool {
	boot := c.RebootedAt(c.pod)
	readyNow := c.container.Running() && c.container.Status.Ready
	if boot.IsZero() || !readyNow || c.backedOffBefore(boot) {
		return false
	}
	if !isBetween(exit.FinishedAt.Time, boot, boot.Add(longestBackOff)) {
		return false
	}
	// The current run has to outlast the failed one by a clear margin.
	ran, _ := exit.Runtime()
	restarted := kube.Newest(exit.FinishedAt.Time, c.container.RunningSince())
	return !c.Within(ran+2*time.Minute, restarted)
}

func isBetween(t, from, to time.Time) bool { return t.After(from) && t.Before(to) }

func (c checker) isCurrentBackOff(e snapshot.Event) bool {
	return e.Reason == "BackOff" && !message.AboutPull(e.Message) && c.Current(e)
}

func (c checker) isCurrentProbeKill(e snapshot.Event) bool {
	return e.Reason == "Killing" && c.killingProbe(e) != "" && c.Current(e)
}

func (c checker) backedOffBefore(t time.Time) bool {
	return slices.ContainsFunc(c.events(), func(e snapshot.Event) bool {
		return c.isCurrentBackOff(e) && e.First.Before(t.Add(-sameMoment))
	})
}

func (c checker) hasBackOffOrProbeKill() bool {
	events := c.events()
	return slices.ContainsFunc(events, c.isCurrentBackOff) || slices.ContainsFunc(events, c.isCurrentProbeKill)
}

// restart is an exit that a shutdown could have caused, of a container that is running again.
type restart struct {
	at  time.Time
	pod *corev1.Pod
}

// restartsOnNode returns those of the pod's node, oldest first.
func (c checker) restartsOnNode() []restart {
	type restartsOn string
	return rule.Memo(c.Pass, restartsOn(c.pod.Spec.NodeName), func() (restarts []restart) {
		for _, pod := range c.PodsOn(c.pod.Spec.NodeName) {
			for _, container := range kube.Containers(pod) {
				exit := container.LastExit()
				if exit != nil && container.Running() && couldBeShutdown(exit) {
					restarts = append(restarts, restart{exit.FinishedAt.Time, pod})
				}
			}
		}
		slices.SortStableFunc(restarts, func(a, b restart) int { return a.at.Compare(b.at) })
		return restarts
	})
}

// restartedWithOthers reports whether a container of another workload on the node exited at the same moment.
func (c checker) restartedWithOthers(exit *kube.Exit) bool {
	// The limit keeps the search short when the node has very many replicas of this workload.
	const maxCompared = 50
	restarts := c.restartsOnNode()
	first, _ := slices.BinarySearchFunc(restarts, exit.FinishedAt.Add(-sameMoment), func(r restart, t time.Time) int {
		return r.at.Compare(t)
	})
	candidates := restarts[first:min(first+maxCompared, len(restarts))]
	return slices.ContainsFunc(candidates, func(r restart) bool {
		return !r.at.After(exit.FinishedAt.Add(sameMoment)) && c.WorkloadRef(r.pod) != c.workload
	})
}

// awaitingRestartAfterReboot gives time to a container that is in CrashLoopBackOff only because a reboot stopped it.
func (c checker) awaitingRestartAfterReboot() *rule.Verdict {
	exited := c.container.LastExitTime()
	recent := c.Shows(c.pod, snapshot.Age) && c.Within(longestBackOff, exited)
	if !recent || c.backedOffBefore(exited) {
		return nil
	}
	exit := c.container.LastExit()
	byReboot := exit.Lost() || (exit.CodeKnown() && c.stoppedByReboot(exit))
	if !byReboot {
		return nil
	}
	v := c.Verdict(cause.CrashLoop, exited)
	v.AllowTime(longestBackOff+time.Second, "%s was stopped with its node or its sandbox, and has not been restarted yet", c.title())
	return v
}
