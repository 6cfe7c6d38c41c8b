package container

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// exitCodeMeanings explain the codes that come from a shell or a signal, and not from the program.
var exitCodeMeanings = map[int32]string{
	126: "A shell exits with 126 when a command is not executable",
	127: "A shell exits with 127 when it cannot find a command",
	132: "Code 132 is SIGILL: the program may need CPU features that this node lacks",
	134: "Code 134 is SIGABRT: the program aborted itself",
	137: "Code 137 is SIGKILL. The runtime did not report an OOM kill, but the node's own OOM killer or a probe may have sent it",
	139: "Code 139 is SIGSEGV: the program crashed",
	143: "Code 143 is SIGTERM: something asked it to stop",
}

// Ended explains the container that made a finished pod fail. It returns nil if none did.
func Ended(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	failed := slices.DeleteFunc(kube.Containers(pod), func(c kube.Container) bool { return !failsPod(c.Terminated()) })
	if len(failed) == 0 {
		return nil
	}
	// The first to fail is the cause; sidecars are stopped after it.
	first := slices.MinFunc(failed, func(a, b kube.Container) int { return a.LastExitTime().Compare(b.LastExitTime()) })
	v := checker{p, pod, first, p.WorkloadRef(pod)}.explainExit(first.Terminated())
	v.Since = first.LastExitTime()
	return v
}

func failsPod(exit *kube.Exit) bool {
	return (exit.Failed() || exit.OOMKilled()) && !exit.Lost()
}

// explainExit tells apart the ways in which a container exits. The exit is nil if the evidence does not show it.
func (c checker) explainExit(exit *kube.Exit) *rule.Verdict {
	if err, found := c.startErrorBehind(exit); found {
		return c.startFailed(err)
	}
	v := c.newVerdict(cause.CrashLoop)
	c.citeExit(v, exit)
	if exit.OOMKilled() {
		c.explainOOMKill(v, exit)
		return v
	}
	log, hasLog := c.ContainerLog(c.pod, c.container, c.exitIsInPreviousLog())
	if fact, neverRan := message.StartFailureInLog(log.Lines); neverRan && hasLog {
		v.CiteLog(log, 1)
		c.explainStartError(v, fact, "started")
		return v
	}
	if kill, found := c.findProbeKill(exit); found {
		c.explainProbeKill(v, kill, exit)
		return v
	}
	c.explainCrash(v, exit)
	if hasLog {
		v.Vague = false
		v.CiteLog(log, 8)
		c.pointToLog(v, exit, message.Complaint(log.Lines))
	} else {
		c.pointToLog(v, exit, c.errorInTerminationMessage(exit))
	}
	return v
}

// exitIsInPreviousLog reports whether kubectl logs needs --previous to show the run that failed.
func (c checker) exitIsInPreviousLog() bool { return c.container.Terminated() == nil }

func (c checker) citeExit(v *rule.Verdict, exit *kube.Exit) {
	if exit == nil {
		v.Cite(c.pod, "%s is in CrashLoopBackOff", c.title())
		return
	}
	when := c.Ago(exit.FinishedAt.Time)
	if !exit.CodeKnown() && exit.FinishedAt.Equal(&c.pod.CreationTimestamp) {
		// Such an exit is only known to be no older than its pod.
		when = ""
	}
	how := phrase.Or(exit.Reason, "reason unknown")
	if code, known := exit.Code(); known {
		how += fmt.Sprintf(", exit code %d", code)
	}
	if ran, known := exit.Runtime(); known {
		how += ", after " + phrase.Duration(ran)
	}
	v.Cite(c.pod, "%s last exited%s: %s", c.title(), when, how)
}

func (c checker) explainCrash(v *rule.Verdict, exit *kube.Exit) {
	verb := "keeps exiting"
	if kube.PodFinished(c.pod) {
		verb = "exited"
	}
	code, known := exit.Code()
	switch {
	case !known:
		v.MarkVague(finding.Likely)
		v.SetSummary("%s %s", c.title(), verb)
		v.AddDetail("the evidence does not show its exit code, so this may be a crash, an OOM kill or a failing probe")
		v.ToConfirm(c.describeCommand())
	case exit.Lost():
		v.MarkVague(finding.Possible)
		v.SetSummary("%s is in CrashLoopBackOff, and the runtime does not know how it last exited", c.title())
		v.AddDetail("this happens when the node reboots or the runtime restarts, so exit code %d does not come from the program", code)
	case code == 0:
		v.SetSummary("%s finishes with exit code 0%s, and its restartPolicy restarts it every time", c.title(), afterRunning(exit))
		v.AddFix(finding.Restarts, "keep the program of %s in the foreground, or run it as a Job if it is meant to finish", c.workload)
	default:
		v.SetSummary("%s %s with code %d%s", c.title(), verb, code, afterRunning(exit))
		if meaning := exitCodeMeanings[code]; meaning != "" {
			v.AddDetail("%s", meaning)
		}
	}
}

// afterRunning gives " after 3s", or nothing if it is not known how long the container ran.
func afterRunning(exit *kube.Exit) string {
	ran, known := exit.Runtime()
	switch {
	case !known:
		return ""
	case ran < time.Second:
		return " right after starting"
	}
	return " after " + phrase.Duration(ran)
}

func (c checker) errorInTerminationMessage(exit *kube.Exit) string {
	if exit == nil || exit.Message == "" || c.NoLogs {
		return ""
	}
	output := strings.TrimSpace(c.MaskOutput(exit.Message))
	return message.Complaint(strings.Split(output, "\n"))
}

// pointToLog quotes the error that the program logged, or says how to read it.
func (c checker) pointToLog(v *rule.Verdict, exit *kube.Exit, logged string) {
	command := c.logsCommand(c.exitIsInPreviousLog())
	advice := "fix the error in its log"
	if logged != "" {
		v.AddDetail("its log says: %s", phrase.Quote(logged))
	} else {
		advice = "read its log to see why it exits"
		v.ToConfirm(command)
	}
	if exit.Succeeded() {
		return
	}
	v.AddFix(finding.Safe, "%s", advice).WithCommands(command)
	if hasRollouts := !slices.Contains([]string{"Pod", "Job", "CronJob"}, c.workload.Kind); hasRollouts {
		v.AddFix(finding.Restarts, "if this began with a rollout, roll %s back", c.workload)
	}
}

func (c checker) explainOOMKill(v *rule.Verdict, exit *kube.Exit) {
	v.Cause = cause.OOMKilled
	limit := c.memoryLimit()
	switch {
	case !limit.IsZero():
		v.SetSummary("%s is killed for using more than its memory limit of %s", c.title(), limit)
		v.AddFix(finding.Restarts, "raise the memory limit of %s in %s above %s, or make the program use less", c.title(), c.workload, limit).
			WithAction(finding.SetResources)
	case c.knowsSpec():
		v.SetSummary("%s is OOMKilled; it has no memory limit, so its node ran out of memory", c.title())
		v.AddFix(finding.Restarts, "in %s, request as much memory as it uses, so that it is scheduled on a node with enough", c.workload)
	default:
		v.SetSummary("%s is killed for using too much memory", c.title())
		v.AddFix(finding.Restarts, "raise the memory limit of %s in %s, or make the program use less", c.title(), c.workload)
	}
	ran, known := exit.Runtime()
	if !known {
		return
	}
	if ran < briefRun {
		v.AddDetail("it ran for only %s, so it needs more memory just to start", phrase.Duration(ran))
	} else {
		v.AddDetail("it ran for %s, so its memory use grows with load or over time", phrase.Duration(ran))
	}
}

// memoryLimit returns the container's own limit, or else the pod's.
func (c checker) memoryLimit() *resource.Quantity {
	limit := c.container.Resources.Limits.Memory()
	if limit.IsZero() && c.pod.Spec.Resources != nil {
		return c.pod.Spec.Resources.Limits.Memory()
	}
	return limit
}
