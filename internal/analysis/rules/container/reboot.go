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

const (
	// longRun is how long a container must have run for its end to be a single event, and no loop.
	longRun = time.Hour
	// steadyRun is enough for that if other workloads restarted at the same moment.
	steadyRun = 10 * time.Minute
	// fewRestarts is how many restarts an old pod may have collected without a loop.
	fewRestarts = 4
	// sameMoment is how far apart the ends of containers can be that one reboot has stopped.
	sameMoment = time.Minute
	// longestDowntime is how long before a boot a shutdown may have stopped the containers.
	longestDowntime = 30 * time.Minute
	// longestBackOff is the kubelet's longest wait between two starts of a container.
	longestBackOff = 5 * time.Minute
)

// lostWithNode is true of the exit that a runtime reports for the containers it finds dead after a reboot.
func lostWithNode(exit *kube.Exit) bool {
	return exit.Reason == "Unknown" || exit.Reason == "ContainerStatusUnknown"
}

// couldBeShutdown is true of the exits that stopping a node can give: by a signal, by a power cut, or unknown.
func couldBeShutdown(exit *kube.Exit) bool {
	return exit.Reason != "OOMKilled" && slices.Contains([]int32{0, 137, 143, 255, kube.UnknownExitCode}, exit.ExitCode)
}

// endedOnce is true if the container's last end is a single event, such as a reboot of its node.
// The restart count is of the pod's whole life, so it alone does not show a loop.
func (q inquiry) endedOnce(exit *kube.Exit) bool {
	lived, timed := lifetime(exit)
	switch {
	case exit.Reason == "OOMKilled":
		return false
	case q.endedByReboot(exit), q.recoveredAfterReboot(exit):
		return true
	case !couldBeShutdown(exit), q.c.Status.State.Running == nil, q.backsOffOrIsKilled():
		return false
	case timed:
		return lived > steadyRun && q.restartedWithOthers(exit)
	case q.c.Status.RestartCount <= fewRestarts && q.averageRun() > longRun, q.c.Status.Ready && q.averageRun() > 24*time.Hour:
		return true
	}
	return q.averageRun() > steadyRun && q.restartedWithOthers(exit)
}

// averageRun is how long the container has lasted between restarts, over the life of its pod.
func (q inquiry) averageRun() time.Duration {
	bound := kube.ScheduledAt(q.pod)
	if bound.IsZero() {
		return 0
	}
	return q.Now.Sub(bound) / time.Duration(max(1, q.c.Status.RestartCount))
}

// endedByReboot is true if an event shows a reboot at the time of the exit, and the container was not looping before.
func (q inquiry) endedByReboot(exit *kube.Exit) bool {
	boot, ended := q.RebootedAt(q.pod), exit.FinishedAt.Time
	if boot.IsZero() || !couldBeShutdown(exit) || q.backedOffBefore(boot) {
		return false
	}
	if _, timed := lifetime(exit); !timed && q.averageRun() <= steadyRun {
		return false
	}
	if ended.IsZero() {
		return q.Within(sameMoment, boot)
	}
	return ended.After(boot.Add(-longestDowntime)) && ended.Before(boot.Add(sameMoment))
}

// recoveredAfterReboot is true of a container that failed while its node was coming up, and has been ready since.
func (q inquiry) recoveredAfterReboot(exit *kube.Exit) bool {
	boot, running := q.RebootedAt(q.pod), q.c.Status.State.Running
	if boot.IsZero() || running == nil || !q.c.Status.Ready || q.backedOffBefore(boot) {
		return false
	}
	ended := exit.FinishedAt.Time
	whileBooting := ended.After(boot) && ended.Before(boot.Add(longestBackOff))
	lived, _ := lifetime(exit)
	return whileBooting && !q.Within(lived+2*time.Minute, kube.Newest(ended, running.StartedAt.Time))
}

func isRestartBackOff(e snapshot.Event) bool {
	return e.Reason == "BackOff" && !message.AboutPull(e.Message)
}

func (q inquiry) backedOffBefore(t time.Time) bool {
	return slices.ContainsFunc(q.events(), func(e snapshot.Event) bool {
		return isRestartBackOff(e) && q.Current(e) && e.First.Before(t.Add(-sameMoment))
	})
}

// backsOffOrIsKilled is true if a current event shows a back-off, or a kill by a probe.
func (q inquiry) backsOffOrIsKilled() bool {
	return slices.ContainsFunc(q.events(), func(e snapshot.Event) bool {
		return q.Current(e) && (isRestartBackOff(e) || e.Reason == "Killing" && q.killingProbe(e) != "")
	})
}

// restartedWithOthers is true if a container of another workload on the node ended at the same moment, and runs again.
func (q inquiry) restartedWithOthers(exit *kube.Exit) bool {
	type restart struct {
		at  time.Time
		pod *corev1.Pod
	}
	type restartsOn string
	restarts := rule.Memo(q.Pass, restartsOn(q.pod.Spec.NodeName), func() (all []restart) {
		for _, pod := range q.PodsOn(q.pod.Spec.NodeName) {
			for _, c := range kube.Containers(pod) {
				if last := c.LastExit(); last != nil && c.Status.State.Running != nil && couldBeShutdown(last) {
					all = append(all, restart{last.FinishedAt.Time, pod})
				}
			}
		}
		slices.SortStableFunc(all, func(a, b restart) int { return a.at.Compare(b.at) })
		return all
	})
	from, _ := slices.BinarySearchFunc(restarts, exit.FinishedAt.Add(-sameMoment), func(r restart, t time.Time) int { return r.at.Compare(t) })
	// Of a large workload's replicas only so many are looked at.
	const most = 50
	return slices.ContainsFunc(restarts[from:min(from+most, len(restarts))], func(r restart) bool {
		return !r.at.After(exit.FinishedAt.Add(sameMoment)) && q.WorkloadRef(r.pod) != q.author
	})
}

// awaitedAfterReboot gives time to a container that the kubelet holds back only because a reboot has stopped it.
func (q inquiry) awaitedAfterReboot() *rule.Verdict {
	exit := q.c.LastExit()
	if exit == nil || !q.Shows(q.pod, snapshot.Age) || !q.Within(longestBackOff, exit.FinishedAt.Time) || q.backedOffBefore(exit.FinishedAt.Time) {
		return nil
	}
	if !lostWithNode(exit) && (exit.ExitCode == kube.UnknownExitCode || !q.endedByReboot(exit)) {
		return nil
	}
	v := q.Verdict(cause.CrashLoop, exit.FinishedAt.Time)
	v.AllowTime(longestBackOff+time.Second, "%s was stopped with its node or its sandbox, and has yet to be started again", q.c.Title())
	return v
}
