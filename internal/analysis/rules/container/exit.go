package container

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// keepsEnding is true of a container between two back-offs: one that has just ended again, or runs after recent restarts.
func (q inquiry) keepsEnding() bool {
	exit := q.c.LastExit()
	if exit == nil || q.c.Status.RestartCount == 0 || lostWithNode(exit) || endedAfterLongRun(exit) {
		return false
	}
	return q.endsAgain(exit) && !q.endedOnce(exit)
}

// endedAfterLongRun is true of one end after a long run, which is not "again and again" whatever the restart count.
func endedAfterLongRun(exit *kube.Exit) bool {
	lived, known := lifetime(exit)
	return known && lived > longRun && exit.Reason != "OOMKilled"
}

// endsAgain is true of a restarted container that has just ended, or has been restarted lately and before.
func (q inquiry) endsAgain(exit *kube.Exit) bool {
	status := q.c.Status
	if ended := status.State.Terminated; ended != nil {
		return ended.ExitCode != 0 || (!q.c.Init && q.pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure && q.pod.Spec.RestartPolicy != corev1.RestartPolicyNever)
	}
	if !q.Within(q.Thresholds.Restart, exit.FinishedAt.Time) || (q.c.Init && exit.ExitCode == 0) {
		// A row does not say when the last restart was, and a back-off or a kill that goes on does.
		return exit.ExitCode == kube.UnknownExitCode && q.backsOffOrIsKilled()
	}
	if status.RestartCount >= 2 {
		return true
	}
	_, probed := q.events().LatestWhere(func(e snapshot.Event) bool { return q.killingProbe(e) != "" && q.Within(q.Thresholds.Restart, e.Last) })
	return probed
}

// restarting explains a container that the kubelet has to start again and again.
func (q inquiry) restarting() *rule.Verdict {
	v := q.ended(q.c.LastExit(), q.c.Status.State.Terminated == nil)
	if n := q.c.Status.RestartCount; n > 0 && n != kube.UnknownRestarts {
		v.AddDetail("it has been restarted %s", phrase.Count(n, "time"))
	}
	if !q.readinessIsDated() && q.averageRun() > steadyRun {
		// The pod is too old to have looped all its life, and nothing says when that began.
		v.Since = time.Time{}
	}
	if first, found := q.events().Latest("BackOff"); found {
		v.Since = kube.Oldest(v.Since, first.First)
	}
	if q.c.Status.Ready && q.c.Status.State.Running != nil {
		if q.betweenEnds() {
			v.AddDetail("it counts as ready for the moments that it runs")
		} else {
			v.Severity = finding.Warning
			v.AddDetail("it is ready at the moment")
		}
		if exit := q.c.LastExit(); exit != nil && kube.PodReady(q.pod) {
			v.Since = exit.FinishedAt.Time
		}
	}
	return v
}

// betweenEnds is true of a container whose last run was brief and whose present one is no different so far.
// Without a readiness probe the kubelet calls it ready at every start, which is no sign of recovery.
func (q inquiry) betweenEnds() bool {
	const brief = time.Minute
	lived, known := lifetime(q.c.LastExit())
	started := q.c.Status.State.Running.StartedAt.Time
	return known && lived < brief && !started.IsZero() && q.Now.Sub(started) < brief
}

// Ended explains the container that made a finished pod fail. It returns nil if none did.
func Ended(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	var failed *kube.Container
	for _, c := range kube.Containers(pod) {
		exit := c.Terminated()
		// The first to fail is the cause; sidecars are stopped after it.
		if exit != nil && (exit.ExitCode != 0 || exit.Reason == "OOMKilled") && !lostWithNode(exit) &&
			(failed == nil || exit.FinishedAt.Before(&failed.Status.State.Terminated.FinishedAt)) {
			failed = &c
		}
	}
	if failed == nil {
		return nil
	}
	v := inquiry{p, pod, *failed, p.WorkloadRef(pod)}.ended(failed.Terminated(), false)
	v.Since = failed.Status.State.Terminated.FinishedAt.Time
	return v
}

// ended tells apart the ways in which a container ends. The exit is nil if it is not known.
func (q inquiry) ended(exit *kube.Exit, previous bool) *rule.Verdict {
	if f, failed := q.failedToStart(exit); failed {
		return q.startError(f)
	}
	v := q.start(cause.CrashLoop)
	if exit != nil {
		v.Cite(q.pod, "%s last ended%s: %s", q.c.Title(), q.endedAgo(exit), describeExit(exit))
	} else {
		v.Cite(q.pod, "%s is CrashLoopBackOff", q.c.Title())
	}
	if exit != nil && exit.Reason == "OOMKilled" {
		q.outOfMemory(v, exit)
		return v
	}
	log, logged := q.ContainerLog(q.pod, q.c, previous)
	if fact, neverRan := message.StartFailureInLog(log.Lines); neverRan && logged {
		v.CiteLog(log, 1)
		q.explainFailure(v, fact, "started")
		return v
	}
	if q.probeKilled(v, exit) {
		return v
	}
	q.crashed(v, exit)
	complaint := ""
	if logged {
		v.CiteLog(log, 8)
		v.Vague = false
		complaint = message.Complaint(log.Lines)
	} else if exit != nil && exit.Message != "" && !q.NoLogs {
		complaint = message.Complaint(strings.Split(strings.TrimSpace(q.MaskOutput(exit.Message)), "\n"))
	}
	if complaint != "" {
		v.AddDetail("its log says: %s", phrase.Quote(complaint))
	} else {
		v.ToConfirm(q.logsCommand(previous))
	}
	if exit == nil || exit.ExitCode != 0 {
		v.AddFix(finding.Safe, "mend what its log complains of; if a rollout brought this, undo it").WithCommands(q.logsCommand(previous))
	}
	return v
}

// endedAgo says nothing of an exit that is only known to be no older than its pod.
func (q inquiry) endedAgo(exit *kube.Exit) string {
	if exit.ExitCode == kube.UnknownExitCode && exit.FinishedAt.Equal(&q.pod.CreationTimestamp) {
		return ""
	}
	return q.Ago(exit.FinishedAt.Time)
}

func (q inquiry) failedToStart(exit *kube.Exit) (failure, bool) {
	refused := exit != nil && (exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun")
	if refused && exit.Message != "" {
		return failure{reason: exit.Reason, text: exit.Message}, true
	}
	e, found := q.lastFailure()
	started, _ := q.events().Latest("Started")
	switch {
	case found && (refused || ((exit == nil || exit.ExitCode == kube.UnknownExitCode && exit.Reason != "OOMKilled") && !started.Last.After(e.Last))):
	case found && e.Reason == "FailedPostStartHook" && (exit == nil || exit.Reason != "OOMKilled") && q.Current(e):
	case refused:
		return failure{reason: exit.Reason}, true
	default:
		return failure{}, false
	}
	return failure{reason: e.Reason, text: e.Message, event: &e}, true
}

func lifetime(exit *kube.Exit) (time.Duration, bool) {
	if exit == nil || exit.StartedAt.Unix() <= 0 || exit.FinishedAt.IsZero() {
		return 0, false
	}
	return exit.FinishedAt.Sub(exit.StartedAt.Time), true
}

func describeExit(exit *kube.Exit) string {
	text := phrase.Or(exit.Reason, "how is not shown")
	if exit.ExitCode != kube.UnknownExitCode {
		text += fmt.Sprintf(", exit code %d", exit.ExitCode)
	}
	if lived, known := lifetime(exit); known {
		text += ", after " + phrase.Duration(lived)
	}
	return text
}

var exitCodes = map[int32]string{
	126: "a shell gives that for a command that is not executable",
	127: "a shell gives that for a command that it cannot find",
	132: "that is SIGILL: the program may need CPU features that this node lacks",
	134: "that is SIGABRT: the program aborted itself",
	137: "that is SIGKILL, which the runtime did not put down to memory. The node's own OOM killer or a probe can be behind it",
	139: "that is SIGSEGV: the program crashed",
	143: "that is SIGTERM: something asked it to stop",
}

func (q inquiry) crashed(v *rule.Verdict, exit *kube.Exit) {
	verb := "keeps exiting"
	if kube.PodFinished(q.pod) {
		verb = "exited"
	}
	after := ""
	if lived, known := lifetime(exit); known {
		after = " after " + phrase.Duration(lived)
		if lived < time.Second {
			after = " at once"
		}
	}
	switch {
	case exit == nil || exit.ExitCode == kube.UnknownExitCode:
		v.MarkVague(finding.Likely)
		v.SetSummary("%s %s", q.c.Title(), verb)
		v.AddDetail("how it ends is not in the evidence; a back-off looks the same for a crash, a kill for memory and a failing probe")
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
	case lostWithNode(exit):
		v.MarkVague(finding.Possible)
		v.SetSummary("%s is in a back-off, and its runtime does not know how it last ended", q.c.Title())
		v.AddDetail("that is how a container ends when its node reboots or its runtime restarts, so exit code %d is not the program's own", exit.ExitCode)
	case exit.ExitCode == 0:
		v.SetSummary("%s finishes with exit code 0%s, and a pod of this kind is restarted whenever it ends", q.c.Title(), after)
		v.AddFix(finding.Restarts, "keep the program of %s in the foreground, or run it as a Job if it is meant to finish", q.author)
	default:
		v.SetSummary("%s %s with code %d%s", q.c.Title(), verb, exit.ExitCode, after)
		if meaning := exitCodes[exit.ExitCode]; meaning != "" {
			v.AddDetail("%s", meaning)
		}
	}
}

func (q inquiry) outOfMemory(v *rule.Verdict, exit *kube.Exit) {
	v.Cause = cause.OOMKilled
	limit := q.c.Resources.Limits.Memory()
	if own := q.pod.Spec.Resources; limit.IsZero() && own != nil {
		limit = own.Limits.Memory()
	}
	switch {
	case !limit.IsZero():
		v.SetSummary("%s is killed for using more than its memory limit of %s", q.c.Title(), limit)
		v.AddFix(finding.Restarts, "raise the memory limit of %s in %s above %s, or make the program use less", q.c.Title(), q.author, limit).WithAction(finding.SetResources)
	case q.Shows(q.pod, snapshot.ContainerSpecs) && q.c.Name != "":
		v.SetSummary("%s is killed for memory; it has no limit, so its node ran out", q.c.Title())
		v.AddFix(finding.Restarts, "request as much memory as it uses in %s, so that it gets a node with that much free", q.author)
	default:
		v.SetSummary("%s is killed for using too much memory", q.c.Title())
		v.AddFix(finding.Restarts, "raise the memory limit of %s in %s, or make the program use less", q.c.Title(), q.author)
	}
	switch lived, known := lifetime(exit); {
	case known && lived < time.Minute:
		v.AddDetail("it lasted %s, so it needs more just to start", phrase.Duration(lived))
	case known:
		v.AddDetail("it lasted %s, so its use grows with load or over time", phrase.Duration(lived))
	}
}
