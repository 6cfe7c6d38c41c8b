package unexplained

import (
	"fmt"
	"slices"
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

// Pod finds pods that have been unready for long.
var Pod = rule.Rule[*corev1.Pod]{
	Name:     "unexplained pod",
	Reads:    []snapshot.Kind{snapshot.Events},
	Applies:  func(pod *corev1.Pod) bool { return !kube.PodReady(pod) },
	Diagnose: diagnosePod,
}

func diagnosePod(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
	if !p.Shows(pod, snapshot.Status) && pod.Status.Phase != corev1.PodPending {
		return nil
	}
	v := p.Verdict(cause.Unexplained, unreadySince(p, pod))
	v.MarkVague(finding.Possible)
	v.AllowTime(p.Thresholds.Wait, "it is not ready yet")
	onlyAgeIsKnown := kube.ReadinessChangedAt(pod).IsZero() && v.Since.Equal(pod.CreationTimestamp.Time)
	if v.Due() && onlyAgeIsKnown && kube.AnyContainer(pod, kube.Container.HasRun) {
		// A pod that has run may have been ready for most of its age.
		v.Since = time.Time{}
	}
	state := "not ready"
	if pod.Status.Phase != "" {
		state = string(pod.Status.Phase) + " and not ready"
	}
	v.SetSummary("it has been %s%s, and the evidence does not say why", state, p.For(v.Since))

	if exited, running := exitedAndRunning(pod); len(exited) > 0 && len(running) > 0 {
		if !slices.ContainsFunc(running, message.Helper) && !kube.AnyContainer(pod, hasFailed) {
			// The containers of a batch pod need not finish together.
			return rule.NotStuck()
		}
		v.SetSummary("container %s has exited, and the pod cannot finish while %s still runs", phrase.List(exited, 3), phrase.List(running, 3))
		v.AddFix(finding.Restarts, "if %s is a sidecar, make it an init container with restartPolicy: Always in %s", running[0], p.WorkloadRef(pod))
	}
	citeStatus(v, pod)
	citeLastEvents(p, v, pod)
	return v
}

func unreadySince(p *rule.Pass, pod *corev1.Pod) time.Time {
	since := kube.Newest(pod.CreationTimestamp.Time, kube.ReadinessChangedAt(pod))
	for _, c := range kube.Containers(pod) {
		if c.Terminated() != nil {
			since = kube.Newest(since, c.LastExitTime(), p.RebootedAt(pod))
		}
	}
	return since
}

// exitedAndRunning names the containers in those two states. Init containers are meant to exit, so they do not count as exited.
func exitedAndRunning(pod *corev1.Pod) (exited, running []string) {
	for _, c := range kube.Containers(pod) {
		if c.Running() {
			running = append(running, c.Name)
		}
		if c.Terminated() == nil || c.Init {
			continue
		}
		name := c.Name
		if code, known := c.Terminated().Code(); known {
			name += fmt.Sprintf(" (exit code %d)", code)
		}
		exited = append(exited, name)
	}
	return exited, running
}

func hasFailed(c kube.Container) bool { return !c.Init && c.Terminated().Failed() }

func citeStatus(v *rule.Verdict, pod *corev1.Pod) {
	for _, c := range kube.Containers(pod) {
		if waiting := c.Status.State.Waiting; waiting != nil {
			v.Cite(pod, "%s is waiting: %s", c.Title(), strings.TrimSpace(waiting.Reason+" "+phrase.Quote(waiting.Message)))
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionFalse && condition.Message != "" {
			v.Cite(pod, "%s is False: %s", condition.Type, phrase.Quote(condition.Message))
		}
	}
}
