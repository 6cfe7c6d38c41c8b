// Package container explains pods whose sandbox is up and whose image or process fails.
package container

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Reads lists the kinds that explaining a container may read.
var Reads = []snapshot.Kind{snapshot.Events, snapshot.Logs, snapshot.Nodes, snapshot.Secrets, snapshot.ConfigMaps}

// Failing finds the container that keeps a pod from being, or staying, ready.
var Failing = rule.Rule[*corev1.Pod]{
	Name:     "failing container",
	Reads:    Reads,
	Applies:  isUnreadyOrRestarted,
	Diagnose: diagnosePod,
}

// isUnreadyOrRestarted runs for every pod of a cluster, so it reads the statuses in place and allocates nothing.
func isUnreadyOrRestarted(pod *corev1.Pod) bool {
	if !kube.PodScheduled(pod) {
		return false
	}
	if !kube.PodReady(pod) {
		return true
	}
	restarted := func(status corev1.ContainerStatus) bool { return status.RestartCount > 0 }
	return slices.ContainsFunc(pod.Status.ContainerStatuses, restarted) || slices.ContainsFunc(pod.Status.InitContainerStatuses, restarted)
}

func diagnosePod(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	var verdicts []*rule.Verdict
	workload := p.WorkloadRef(pod)
	for _, c := range kube.Containers(pod) {
		if v := (checker{p, pod, c, workload}).diagnose(); v != nil {
			verdicts = append(verdicts, v)
		}
	}
	if len(verdicts) == 0 {
		return closedReadinessGate(p, pod, workload)
	}
	slices.SortStableFunc(verdicts, func(a, b *rule.Verdict) int { return rank(a) - rank(b) })
	first := verdicts[0]
	for _, other := range verdicts[1:] {
		if other.Due() && other.Summary != first.Summary {
			first.AddDetail("also, %s", phrase.Lower(other.Summary))
		}
	}
	return first
}

// rank is lowest for the likeliest root cause. One container's failure often makes the others crash or stay unready.
func rank(v *rule.Verdict) int {
	switch {
	case !v.Due():
		return 3
	case v.Cause == cause.ReadinessFailing:
		return 2
	case v.Cause == cause.CrashLoop, v.Cause == cause.ProbeKilled:
		return 1
	}
	return 0
}

// checker diagnoses one container of a pod.
type checker struct {
	*rule.Pass
	pod       *corev1.Pod
	container kube.Container
	// workload is the object in which the user edits the pod's spec.
	workload finding.Ref
}

func (c checker) diagnose() *rule.Verdict {
	switch c.container.State() {
	case kube.ContainerPullFailed:
		return c.pullFailed()
	case kube.ContainerConfigFailed:
		return c.configFailed()
	case kube.ContainerStartFailed:
		return c.startFailed(c.waitingError())
	case kube.ContainerBackingOff:
		if v := c.awaitingRestartAfterReboot(); v != nil {
			return v
		}
		return c.crashLoop()
	}
	switch {
	case c.isCrashLooping():
		return c.crashLoop()
	case c.container.Terminated() != nil:
		return nil
	case !c.container.Running():
		return c.pullStalled()
	case c.container.Init:
		return c.initBlocked()
	case !c.container.Status.Ready:
		return c.unready()
	}
	return nil
}

// newVerdict begins a verdict that dates from when the pod stopped being ready, or was scheduled.
func (c checker) newVerdict(code cause.Code) *rule.Verdict {
	since := kube.ScheduledAt(c.pod)
	if ready := kube.PodCondition(c.pod, corev1.ContainersReady); ready.Status == corev1.ConditionFalse {
		since = kube.Newest(since, ready.LastTransitionTime.Time)
	}
	return c.Verdict(code, since)
}

// knowsUnreadySince reports whether the evidence says when the pod's containers stopped being ready.
func (c checker) knowsUnreadySince() bool {
	return !kube.PodCondition(c.pod, corev1.ContainersReady).LastTransitionTime.Time.IsZero()
}

// knowsSpec reports whether the container's resources and probes are known, so that a missing one is really not set.
func (c checker) knowsSpec() bool {
	return c.container.Name != "" && c.Shows(c.pod, snapshot.ContainerSpecs)
}

func (c checker) events() snapshot.EventList { return c.Events(c.pod).About(c.container.Name) }

func (c checker) title() string { return c.container.Title() }

func (c checker) describeCommand() string { return c.Kubectl.On("describe", snapshot.RefOf(c.pod)) }

func (c checker) logsCommand(previous bool) string {
	var args []string
	if c.container.Name != "" {
		args = append(args, "-c", c.container.Name)
	}
	if previous {
		args = append(args, "--previous")
	}
	return c.Kubectl.On("logs", snapshot.RefOf(c.pod), args...)
}
