package predict

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/autoscaling"
	"github.com/whystuck/whystuck/internal/analysis/rules/startup"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnoseObstacles has the rules explain where the simulation has stopped.
func (c *prediction) diagnoseObstacles(p *rule.Pass) (all []correlate.Diagnosis) {
	for _, o := range c.obstacles {
		// An unlikely order of events is worth reporting only for a volume conflict, which nothing but luck prevents.
		worthReporting := o.Likely || o.Conflict != nil
		if o.Pod == nil || !worthReporting || c.refusedByDryRun(o.Workload) {
			continue
		}
		v := c.explainObstacle(p, o)
		if v == nil || v.Cause == "" {
			continue
		}
		d := correlate.Diagnosis{Verdict: v, Lineage: p.Snapshot.Lineage(c.after.Find(o.Workload))}
		c.addImpact(d, o)
		c.addDoubts(p, d, o)
		all = append(all, d)
	}
	return all
}

func (c *prediction) explainObstacle(p *rule.Pass, o *rollout.Obstacle) *rule.Verdict {
	object := c.after.Find(o.Workload)
	template := kube.TemplateOf(object)
	nodeName := template.Spec.NodeName
	switch {
	case len(o.Refusals) > 0:
		w := kube.Workload{Object: object, Ref: o.Workload, Template: template, Desired: int32(o.Desired), Existing: int32(o.Made + o.Lingering)}
		return admission.ExplainPredicted(p, w, o.Refusals[0])
	case o.Missing != nil:
		return explainMissingConfig(p, o)
	case o.Conflict != nil:
		return c.diagnosePod(p, o, startup.Unstarted.Diagnose)
	case kube.PodScheduled(o.Portrait):
		// Only a StatefulSet waits for an old pod that is not ready.
		if o.Outdated && o.Workload.Kind == "StatefulSet" {
			return c.diagnosePod(p, o, diagnose.Pod)
		}
		return nil
	case nodeName != "" && !o.Outdated && c.after.Nodes.Get("", nodeName) == nil:
		return explainMissingNode(p, o.Workload, nodeName)
	}
	v := c.diagnosePod(p, o, scheduling.Unbound.Diagnose)
	if v != nil && v.Cause == cause.NodeCordoned && c.cordonsAreTheDrains() {
		return c.explainNoNodeLeft(p, o.Workload)
	}
	return v
}

func explainMissingConfig(p *rule.Pass, o *rollout.Obstacle) *rule.Verdict {
	v := p.Verdict(cause.ConfigMissing, time.Time{})
	config.ExplainPredicted(p, v, *o.Missing, o.Workload)
	return v
}

func explainMissingNode(p *rule.Pass, workload finding.Ref, nodeName string) *rule.Verdict {
	v := p.Verdict(cause.NodeSelectorMismatch, time.Time{})
	v.SetSummary("it sets nodeName: %s, and there is no such node", nodeName)
	v.AddDetail("such a pod bypasses the scheduler, never starts, and is then deleted")
	v.AddFix(finding.Safe, "remove nodeName from %s, or name a node that exists", workload)
	return v
}

// diagnosePod runs a rule on the pod that the simulation is stuck on.
func (c *prediction) diagnosePod(p *rule.Pass, o *rollout.Obstacle, run func(*rule.Pass, *corev1.Pod) *rule.Verdict) *rule.Verdict {
	pod := o.Portrait
	v := run(p, pod)
	if v == nil {
		return nil
	}
	if simulated := c.before.Pods.Get(pod.Namespace, pod.Name) == nil; simulated {
		v.Evidence = slices.DeleteFunc(v.Evidence, func(e finding.Evidence) bool { return e.Source == p.Source(pod) })
	}
	if o.Outdated {
		v.AddDetail("this is about the existing pod %s, which its controller will not replace until it is ready or deleted", pod.Name)
		v.Fixes = nil
		v.AddFix(finding.Restarts, "after you apply the manifests, delete that pod").WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod)))
	}
	return v
}

// addImpact says how much of the workload would run, and sets the severity if the rule has not.
func (c *prediction) addImpact(d correlate.Diagnosis, o *rollout.Obstacle) {
	if d.Severity == "" {
		d.Severity = finding.High
		serves := !slices.Contains([]string{"Job", "CronJob", "Pod"}, o.Workload.Kind)
		if serves && o.Ready+len(o.Old) == 0 {
			d.Severity = finding.Critical
		}
	}
	_, updatesDeployment := c.before.Find(o.Workload).(*appsv1.Deployment)
	switch {
	case updatesDeployment && o.Lingering > 0:
		d.AddDetail("the rollout would stop with %d of %d pods up to date", o.Ready, o.Desired)
	case o.Ready > 0:
		d.AddDetail("%d of its %d pods would run", o.Ready, o.Desired)
	}
}

const mayBeCreated = "a hook or a custom resource in the input may create it"

// downgrade makes a verdict a warning, because something outside the evidence may prove it wrong.
func downgrade(d correlate.Diagnosis, why string) {
	d.LimitConfidence(finding.Possible)
	d.Severity = finding.Warning
	d.AddDetail("%s", phrase.Capital(why))
}

// addDoubts lowers a verdict that the real cluster may not bear out.
func (c *prediction) addDoubts(p *rule.Pass, d correlate.Diagnosis, o *rollout.Obstacle) {
	if !o.Always {
		d.LimitConfidence(finding.Likely)
		d.AddDetail("whether this happens depends on the nodes that the scheduler picks")
	}
	switch {
	case o.Missing != nil && c.before.ConfigPresence(*o.Missing) == snapshot.Present:
		downgrade(d, "the "+o.Missing.Kind+" in the cluster has that key. It stays there unless an earlier version of this manifest added it")
	case d.Cause == cause.ConfigMissing && c.mayCreateObjects:
		downgrade(d, mayBeCreated)
	case d.Cause == cause.SchedulingGated, d.Cause == cause.QueueWait:
		downgrade(d, "whether that will happen cannot be predicted")
	case d.Cause == cause.UntoleratedTaint && c.admissionMayAddToleration(o):
		const why = "the ExtendedResourceToleration admission plugin would add that toleration, but it is not known whether the API server runs it"
		if admit.ExtendedTolerationPlugin(c.before) == admit.PluginMaybeOn {
			downgrade(d, why)
		} else {
			d.LimitConfidence(finding.Likely)
			d.AddDetail(why)
		}
	case d.Cause == cause.SchedulerAbsent:
		d.LimitConfidence(finding.Likely)
		d.SetSummary("it asks for scheduler %q, which has not scheduled any pod in this cluster", o.Pod.Spec.SchedulerName)
	case o.Unplaced && o.Workload.Kind != "DaemonSet" && autoscaling.NodesMayCome(p, o.Portrait, d.Cause):
		downgrade(d, "the cluster has an autoscaler, which may add a node for it")
	}
}

// admissionMayAddToleration reports whether a node's taint is named after an extended resource that the pod requests,
// and neither a dry run nor another pod has shown whether admission adds the toleration.
func (c *prediction) admissionMayAddToleration(o *rollout.Obstacle) bool {
	added := admit.ExtendedTolerations(o.Pod)
	if len(added) == 0 || c.scenario.Samples[o.Workload].Pod != nil {
		return false
	}
	if state := admit.ExtendedTolerationPlugin(c.before); state == admit.PluginOn || state == admit.PluginOff {
		return false
	}
	tolerated := func(taint corev1.Taint) bool {
		return slices.ContainsFunc(added, func(t corev1.Toleration) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
	}
	return slices.ContainsFunc(c.after.Nodes.All(), func(node *corev1.Node) bool { return slices.ContainsFunc(node.Spec.Taints, tolerated) })
}
