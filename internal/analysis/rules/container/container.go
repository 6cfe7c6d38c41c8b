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
	Name:  "failing container",
	Reads: Reads,
	Applies: func(pod *corev1.Pod) bool {
		restarted := func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 }
		return kube.PodScheduled(pod) && (!kube.PodReady(pod) ||
			slices.ContainsFunc(pod.Status.ContainerStatuses, restarted) || slices.ContainsFunc(pod.Status.InitContainerStatuses, restarted))
	},
	Diagnose: judge,
}

// inquiry is the judging of one container.
type inquiry struct {
	*rule.Pass
	pod    *corev1.Pod
	c      kube.Container
	author finding.Ref
}

func (q inquiry) events() snapshot.EventList { return q.Events(q.pod).About(q.c.Name) }

func judge(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	var verdicts []*rule.Verdict
	author := p.WorkloadRef(pod)
	for _, c := range kube.Containers(pod) {
		if v := (inquiry{p, pod, c, author}).judge(); v != nil {
			verdicts = append(verdicts, v)
		}
	}
	if len(verdicts) == 0 {
		return readinessGate(p, pod, author)
	}
	// One container's failure often keeps the others unready, so readiness comes last.
	weight := func(v *rule.Verdict) int {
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
	slices.SortStableFunc(verdicts, func(a, b *rule.Verdict) int { return weight(a) - weight(b) })
	lead := verdicts[0]
	for _, other := range verdicts[1:] {
		if other.Due() && other.Summary != lead.Summary {
			lead.AddDetail("besides that: %s", phrase.Lower(other.Summary))
		}
	}
	return lead
}

func (q inquiry) judge() *rule.Verdict {
	switch waiting := q.c.Waiting(); waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		return q.pull(waiting)
	case "CreateContainerConfigError":
		return q.unconfigured(waiting)
	case "CreateContainerError", "RunContainerError", "PreCreateHookError", "PreStartHookError", "PostStartHookError":
		return q.startError(q.reasonFor(waiting))
	case "CrashLoopBackOff":
		if v := q.awaitedAfterReboot(); v != nil {
			return v
		}
		return q.restarting()
	}
	if q.keepsEnding() {
		return q.restarting()
	}
	switch {
	case q.c.Status.State.Running != nil && q.c.Init:
		return q.initBlocked()
	case q.c.Status.State.Running != nil && !q.c.Status.Ready:
		return q.unready()
	case q.c.Status.State.Running == nil && q.c.Status.State.Terminated == nil:
		return q.pulling()
	}
	return nil
}

// start begins a verdict that dates from when the pod stopped being ready, or was bound.
func (q inquiry) start(code cause.Code) *rule.Verdict {
	since := kube.ScheduledAt(q.pod)
	if ready := kube.PodCondition(q.pod, corev1.ContainersReady); ready.Status == corev1.ConditionFalse {
		since = kube.Newest(since, ready.LastTransitionTime.Time)
	}
	return q.Verdict(code, since)
}

// readinessIsDated is true if the evidence says when the pod's containers stopped being ready. Its age does not.
func (q inquiry) readinessIsDated() bool {
	return !kube.PodCondition(q.pod, corev1.ContainersReady).LastTransitionTime.Time.IsZero()
}

func (q inquiry) logsCommand(previous bool) string {
	args := []string{}
	if q.c.Name != "" {
		args = append(args, "-c", q.c.Name)
	}
	if previous {
		args = append(args, "--previous")
	}
	return q.Kubectl.On("logs", snapshot.RefOf(q.pod), args...)
}
