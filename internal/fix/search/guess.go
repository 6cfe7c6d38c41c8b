package search

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
)

// Offer describes changes as a fix that is not verified. It is empty if they cannot be made.
func (p Problem) Offer(changes ...fix.Change) []finding.Fix {
	plan, err := fix.New(p.situation(), changes)
	if err != nil {
		return nil
	}
	return []finding.Fix{plan.Fix(p.Kubectl)}
}

// Guess offers a patch for what goes wrong inside a pod's container, which no simulation can verify.
func (p Problem) Guess(code cause.Code, pod *corev1.Pod) []finding.Fix {
	for _, c := range kube.Containers(pod) {
		switch {
		case c.LastExit() == nil:
		case code == cause.OOMKilled:
			if c.LastExit().OOMKilled() && c.Resources.Limits.Memory().Value() > 0 {
				return p.doubleMemoryLimit(c)
			}
		case code == cause.ProbeKilled:
			if c.StartupProbe != nil && !c.Status.Ready {
				return p.extendStartupProbe(c)
			}
			if canCopyProbe(c.LivenessProbe) {
				return p.addStartupProbe(c)
			}
		}
	}
	return nil
}

func (p Problem) doubleMemoryLimit(c kube.Container) []finding.Fix {
	const leastLimit = 64 << 20
	limit := quantity(corev1.ResourceMemory, max(2*c.Resources.Limits.Memory().Value(), leastLimit))
	summary := fmt.Sprintf("raise the memory limit of %s in %s to %s, which is a guess; or make the app use less memory",
		c.Title(), p.Workloads[0], limit.String())
	trial := fmt.Sprintf("a memory limit of %s for %s, which is a guess", limit.String(), c.Title())
	return p.offerContainerEdit(c, guess{finding.SetResources, summary, trial}, func(own *corev1.Container) {
		setResource(&own.Resources.Limits, corev1.ResourceMemory, limit)
	})
}

func (p Problem) extendStartupProbe(c kube.Container) []finding.Fix {
	threshold := 4 * max(3, c.StartupProbe.FailureThreshold)
	summary := fmt.Sprintf("if the app is only slow to start, raise the failureThreshold of its startup probe to %d in %s",
		threshold, p.Workloads[0])
	trial := fmt.Sprintf("a failureThreshold of %d for the startup probe", threshold)
	return p.offerContainerEdit(c, guess{finding.SetProbe, summary, trial}, func(own *corev1.Container) {
		if own.StartupProbe != nil {
			own.StartupProbe.FailureThreshold = threshold
		}
	})
}

// canCopyProbe is false of a probe with a command or a header, which may hold a credential that must not get into a report.
func canCopyProbe(probe *corev1.Probe) bool {
	if probe == nil || probe.Exec != nil {
		return false
	}
	return probe.HTTPGet == nil || len(probe.HTTPGet.HTTPHeaders) == 0
}

func (p Problem) addStartupProbe(c kube.Container) []finding.Fix {
	summary := fmt.Sprintf("if the app is only slow to start, give %s in %s a startupProbe that allows it 5 minutes", c.Title(), p.Workloads[0])
	trial := fmt.Sprintf("a startupProbe that allows %s 5 minutes", c.Title())
	return p.offerContainerEdit(c, guess{finding.SetProbe, summary, trial}, func(own *corev1.Container) {
		own.StartupProbe = &corev1.Probe{ProbeHandler: c.LivenessProbe.ProbeHandler, PeriodSeconds: 10, FailureThreshold: 30}
	})
}

// guess describes an edit to a container. Its summary is a clause, and its trial a noun phrase for the new setting.
type guess struct {
	action         finding.Action
	summary, trial string
}

// offerContainerEdit edits that container in the template of the first workload.
func (p Problem) offerContainerEdit(c kube.Container, g guess, edit func(*corev1.Container)) []finding.Fix {
	editSpec := fix.EditSpec(func(spec *corev1.PodSpec) {
		if own := containerNamed(spec, c.Name); own != nil {
			edit(own)
		}
	})
	fixes := p.Offer(fix.Change{Action: g.action, Summary: g.summary, Targets: p.Workloads[:1], Edit: editSpec})
	target := p.Workloads[0]
	isImmutable := target.Kind == "Pod" || target.Kind == "Job"
	if isImmutable && len(fixes) > 0 && !fixes[0].Harmless() {
		// The rule's advice stays in front of a destructive fix, so this one says only what it adds.
		fixes[0].Summary = fmt.Sprintf("To try %s, recreate %s", g.trial, target)
	}
	return fixes
}
