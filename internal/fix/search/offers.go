package search

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
)

// Offer words changes as a fix that is not verified. It is empty if they cannot be made.
func (p Problem) Offer(changes ...fix.Change) []finding.Fix {
	plan, err := fix.New(p.situation(), changes)
	if err != nil {
		return nil
	}
	return []finding.Fix{plan.Fix(p.Kubectl)}
}

// Guess offers a patch for what goes wrong inside a pod's container, which no replay can verify.
func (p Problem) Guess(code cause.Code, pod *corev1.Pod) []finding.Fix {
	workload := p.Workloads[0]
	for _, c := range kube.Containers(pod) {
		edit := func(action finding.Action, summary string, change func(*corev1.Container)) []finding.Fix {
			return p.Offer(fix.Change{Action: action, Summary: summary, Targets: p.Workloads[:1], Edit: fix.EditSpec(func(spec *corev1.PodSpec) {
				if i := slices.IndexFunc(containers(spec), func(own *corev1.Container) bool { return own.Name == c.Name }); i >= 0 {
					change(containers(spec)[i])
				}
			})})
		}
		switch exit, limit := c.LastExit(), c.Resources.Limits.Memory().Value(); {
		case exit == nil:
		case code == cause.OOMKilled && exit.Reason == "OOMKilled" && limit > 0:
			doubled := quantity(corev1.ResourceMemory, max(2*limit, 64<<20))
			return edit(finding.SetResources, fmt.Sprintf("raise the memory limit of %s in %s to %s, which is a guess; or make the program use less", c.Title(), workload, doubled.String()),
				func(own *corev1.Container) { put(&own.Resources.Limits, corev1.ResourceMemory, doubled) })
		case code == cause.ProbeKilled && c.StartupProbe != nil && !c.Status.Ready:
			tries := 4 * max(3, c.StartupProbe.FailureThreshold)
			return edit(finding.SetProbe, fmt.Sprintf("if it only starts slowly, raise the failureThreshold of its startup probe to %d in %s", tries, workload), func(own *corev1.Container) {
				if own.StartupProbe != nil {
					own.StartupProbe.FailureThreshold = tries
				}
			})
		case code == cause.ProbeKilled && c.LivenessProbe != nil && c.LivenessProbe.Exec == nil && (c.LivenessProbe.HTTPGet == nil || len(c.LivenessProbe.HTTPGet.HTTPHeaders) == 0):
			// A command or a header may hold a credential, and is not copied into a report.
			return edit(finding.SetProbe, fmt.Sprintf("if it only starts slowly, give %s in %s a startupProbe that allows it 5 minutes", c.Title(), workload), func(own *corev1.Container) {
				own.StartupProbe = &corev1.Probe{ProbeHandler: c.LivenessProbe.ProbeHandler, PeriodSeconds: 10, FailureThreshold: 30}
			})
		}
	}
	return nil
}

// Merge puts the fixes that were found before a rule's advice, and drops the advice that they make concrete.
// One that loses data or removes a safeguard never leads.
func Merge(advice, found []finding.Fix) []finding.Fix {
	found = slices.Clone(found)
	for i := range found {
		found[i].Rate()
	}
	advice = slices.DeleteFunc(slices.Clone(advice), func(a finding.Fix) bool {
		return len(a.Actions) > 0 && slices.ContainsFunc(found, func(f finding.Fix) bool {
			return slices.Contains(f.Actions, a.Actions[0]) && (f.Harmless() || !a.Harmless())
		})
	})
	// A probe that tests the wrong thing is likelier than a slow start.
	if len(found) == 0 || found[0].Harmless() && !slices.Contains(found[0].Actions, finding.SetProbe) {
		return append(found, advice...)
	}
	// Advice that only looks is what to do before a drastic step. Otherwise a concrete fix is worth more than general advice.
	lead := min(1, len(advice))
	if lead > 0 && len(advice[0].Actions) > 0 && !found[0].Harmless() && slices.ContainsFunc(found, finding.Fix.Harmless) {
		lead = 0
	}
	all := slices.Concat(advice[:lead], found, advice[lead:])
	if i := slices.IndexFunc(all, finding.Fix.Harmless); i > 0 {
		return slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	return all
}
