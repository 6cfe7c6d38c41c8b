// Package startup explains pods that have a node and no running container yet.
package startup

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// transient is how long a step may take, or keep failing, if it usually completes by itself.
const transient = 2 * time.Minute

// Unstarted finds why a scheduled pod has no sandbox: a volume, a device, or the network.
var Unstarted = rule.Rule[*corev1.Pod]{
	Name: "unstarted",
	Reads: []snapshot.Kind{
		snapshot.Events, snapshot.Pods, snapshot.Nodes, snapshot.ConfigMaps, snapshot.Secrets, snapshot.ServiceAccounts,
		snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses, snapshot.VolumeAttachments, snapshot.CSIDrivers, snapshot.CSINodes,
	},
	Applies: isUnstarted,
	Diagnose: func(p *rule.Pass, pod *corev1.Pod) *rule.Verdict {
		c := newChecker(p, pod)
		v := c.diagnose()
		if isStalledSandbox(v) && v.Shared {
			c.noteStalledOnNode(v)
		}
		return v
	},
}

func isUnstarted(pod *corev1.Pod) bool {
	if !kube.PodScheduled(pod) || kube.PodReady(pod) {
		return false
	}
	if kube.PodFinished(pod) || pod.DeletionTimestamp != nil {
		return false
	}
	return !kube.AnyContainer(pod, kube.Container.Running)
}

// checker diagnoses one scheduled pod.
type checker struct {
	*rule.Pass
	pod *corev1.Pod
	// workload is the object in which the user edits the pod's spec.
	workload finding.Ref
	// node is nil if it is not known.
	node *corev1.Node
	history
}

func newChecker(p *rule.Pass, pod *corev1.Pod) *checker {
	c := &checker{Pass: p, pod: pod, workload: p.WorkloadRef(pod)}
	c.node = rule.Get(p, &p.Nodes, "", pod.Spec.NodeName)
	c.history = readHistory(p.Events(pod))
	c.drop(c.isResolved)
	return c
}

func (c *checker) diagnose() *rule.Verdict {
	current := slices.DeleteFunc(slices.Clone(c.failures), func(f failure) bool { return !c.Current(f.Event) })
	if len(current) > 0 {
		return c.fromCurrentFailures(current)
	}
	if c.isPastCreating() {
		return nil
	}
	if _, started := c.EventsOf(c.pod).Latest("Started"); started {
		return c.hangingHook()
	}
	if kube.HasSandbox(c.pod) || (c.hadSandbox && len(c.failures) == 0) {
		return nil
	}
	if v := c.fromNodeCondition(); v != nil {
		return v
	}
	if v := c.fromOldFailures(); v != nil {
		v.LimitConfidence(finding.Likely)
		return v
	}
	if v := c.inferVolume(nil); v != nil {
		return v
	}
	if v := c.inferServiceAccount(); v != nil {
		return v
	}
	return c.stall()
}

func (c *checker) fromCurrentFailures(failures []failure) *rule.Verdict {
	latest := failures[len(failures)-1]
	sandbox := kube.PodCondition(c.pod, corev1.PodReadyToStartContainers)
	recovered := !sandbox.LastTransitionTime.Time.Before(latest.Last) || c.isPastCreating()
	if sandbox.Status == corev1.ConditionTrue && recovered {
		return nil
	}
	return c.explainFailure(mostSpecific(failures))
}

// fromOldFailures explains a pod by events that are no longer current, where they can still be trusted.
func (c *checker) fromOldFailures() *rule.Verdict {
	if len(c.failures) == 0 {
		return nil
	}
	f := mostSpecific(c.failures)
	// The kubelet repeats a sandbox failure every few seconds, so an old one counts only if newer ones may have been left out.
	mayBeOngoing := !c.Observed(c.pod, snapshot.OwnEvents) && !isSymptom(f.fact)
	if f.step != stepVolume && !mayBeOngoing {
		return nil
	}
	return c.explainFailure(f)
}

func (c *checker) explainFailure(f failure) *rule.Verdict {
	switch {
	case f.step == stepVolume:
		return c.volumeFailed(f)
	case f.fact.Cause == cause.DevicePreparationFailed:
		return c.devicesFailed(f)
	}
	return c.sandboxFailed(f)
}

// isPastCreating reports whether a container has got further than waiting for its sandbox.
func (c *checker) isPastCreating() bool {
	return kube.AnyContainer(c.pod, func(container kube.Container) bool {
		return container.Terminated() != nil || container.WaitingOnError()
	})
}

// isResolved reports whether the current state shows that the cause of a failure is gone.
func (c *checker) isResolved(f failure) bool {
	switch {
	case f.Reason == "NetworkNotReady" && c.node != nil:
		return kube.NodeReady(c.node)
	case f.fact.Cause == cause.ServiceAccountMissing:
		return rule.GetOptional(c.Pass, &c.ServiceAccounts, c.pod.Namespace, f.fact.Name) != nil
	case f.fact.Cause == cause.ConfigMissing:
		return config.Satisfied(c.Pass, c.referenceIn(f.fact))
	}
	return false
}

// newVerdict begins a verdict that dates from when the pod was scheduled.
func (c *checker) newVerdict(code cause.Code) *rule.Verdict {
	return c.Verdict(code, kube.ScheduledAt(c.pod))
}

// nodeTitle gives "node worker-1", or "its node" if the name is not known.
func (c *checker) nodeTitle() string {
	if c.pod.Spec.NodeName == "" {
		return "its node"
	}
	return "node " + c.pod.Spec.NodeName
}

func (c *checker) nodeRef() finding.Ref { return kube.NodeRef(c.pod.Spec.NodeName) }

// allowDriverStartup gives a CSI or DRA driver time to register on a new node.
func (c *checker) allowDriverStartup(v *rule.Verdict) {
	if c.node != nil && c.Within(transient, c.node.CreationTimestamp.Time) {
		v.AllowTime(transient, "%s has just joined, and the driver has not started there yet", c.nodeTitle())
	}
}

// summarize states a problem with what its error means. An error of unknown meaning is quoted in the summary instead.
func summarize(v *rule.Verdict, problem string, fact message.Fact) {
	v.SetSummary("%s: %s", problem, meaning(fact))
	if fact.Means != "" && fact.Detail != "" && !strings.Contains(fact.Means, phrase.Quote(fact.Detail)) {
		v.AddDetail("the error: %s", phrase.Quote(fact.Detail))
	}
}

func meaning(fact message.Fact) string { return phrase.Or(fact.Means, phrase.Quote(fact.Detail)) }
