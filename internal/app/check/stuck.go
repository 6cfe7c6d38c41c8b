package check

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/admission"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/analysis/rules/startup"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// stuck has the rules explain what the replay has ended on.
func (c *check) stuck(p *rule.Pass) (judged []correlate.Diagnosis) {
	for _, o := range c.obstacles {
		// A bad order that is unlikely is worth telling only where nothing but luck prevents it.
		if o.Pod == nil || (!o.Likely && o.Conflict == nil) || c.refused[o.Workload] != "" || c.refusalOf(o.Workload) != "" {
			continue
		}
		if j := c.explain(p, o); j.Verdict != nil && j.Cause != "" {
			c.weigh(p, o, j)
			judged = append(judged, j)
		}
	}
	return judged
}

func (c *check) explain(p *rule.Pass, o *rollout.Obstacle) correlate.Diagnosis {
	lineage := p.Snapshot.Lineage(c.after.Find(o.Workload))
	if len(o.Refusals) > 0 {
		w := c.workload(o.Workload, o.Desired, o.Made+o.Lingering)
		return correlate.Diagnosis{Verdict: admission.Foresee(p, w, o.Refusals[0]), Lineage: lineage}
	}
	if o.Missing != nil {
		v := p.Verdict(cause.ConfigMissing, time.Time{})
		config.Explain(p, v, *o.Missing, o.Workload)
		v.Detail = v.Detail[:len(v.Detail)-1]
		return correlate.Diagnosis{Verdict: v, Lineage: lineage}
	}
	pod, judge := o.Portrait, scheduling.Unbound.Diagnose
	switch node := kube.TemplateOf(c.after.Find(o.Workload)).Spec.NodeName; {
	case o.Conflict != nil:
		judge = startup.Unstarted.Diagnose
	case kube.PodScheduled(pod) && o.Outdated && o.Workload.Kind == "StatefulSet":
		judge = diagnose.Pod
	case kube.PodScheduled(pod):
		return correlate.Diagnosis{}
	case node != "" && !o.Outdated && c.after.Nodes.Get("", node) == nil:
		v := p.Verdict(cause.NodeSelectorMismatch, time.Time{})
		v.SetSummary("it sets nodeName: %s, and there is no such node", node)
		v.AddDetail("such a pod bypasses the scheduler, never starts, and is deleted again")
		v.AddFix(finding.Safe, "remove nodeName from %s, or name a node that exists", o.Workload)
		return correlate.Diagnosis{Verdict: v, Lineage: lineage}
	}
	v := judge(p, pod)
	if v != nil && c.before.Pods.Get(pod.Namespace, pod.Name) == nil {
		v.Evidence = slices.DeleteFunc(v.Evidence, func(e finding.Evidence) bool { return e.Source == p.Source(pod) })
	}
	if v != nil && o.Outdated {
		v.AddDetail("that is pod %s as it is now, which its controller will not replace until it is ready or deleted", pod.Name)
		v.Fixes = nil
		v.AddFix(finding.Restarts, "once the manifests are applied, delete that pod").WithCommands(p.Kubectl.On("delete", snapshot.RefOf(pod)))
	}
	return correlate.Diagnosis{Verdict: v, Lineage: lineage}
}

// workload views a workload, or a bare pod, as having that many pods.
func (c *check) workload(ref finding.Ref, desired, existing int) kube.Workload {
	object := c.after.Find(ref)
	return kube.Workload{Object: object, Ref: ref, Template: kube.TemplateOf(object), Desired: int32(desired), Existing: int32(existing)}
}

// weigh lowers a verdict that something outside the evidence may yet prove wrong.
func (c *check) weigh(p *rule.Pass, o *rollout.Obstacle, j correlate.Diagnosis) {
	doubt := func(format string, args ...any) {
		j.LimitConfidence(finding.Possible)
		j.Severity = finding.Warning
		j.AddDetail(format, args...)
	}
	if j.Severity == "" {
		if j.Severity = finding.High; o.Ready+len(o.Old) == 0 && !slices.Contains([]string{"Job", "CronJob", "Pod"}, o.Workload.Kind) {
			j.Severity = finding.Critical
		}
	}
	if _, update := c.before.Find(o.Workload).(*appsv1.Deployment); update && o.Lingering > 0 {
		j.AddDetail("the rollout would stop with %d of %d pods up to date", o.Ready, o.Desired)
	} else if o.Ready > 0 {
		j.AddDetail("%d of its %d pods would run", o.Ready, o.Desired)
	}
	if !o.Always {
		j.LimitConfidence(finding.Likely)
		j.AddDetail("whether it comes to that depends on the nodes that the scheduler picks")
	}
	switch {
	case o.Missing != nil && c.before.ConfigPresence(*o.Missing) == snapshot.Present:
		doubt("the %s in the cluster has that key, which stays unless an earlier version of this manifest put it there", o.Missing.Kind)
	case j.Cause == cause.ConfigMissing && c.makers:
		doubt("a hook or a custom resource in the input may create it")
	case j.Cause == cause.SchedulingGated, j.Cause == cause.QueueWait:
		doubt("whether that will happen cannot be foreseen")
	case j.Cause == cause.UntoleratedTaint && c.pluginMayTolerate(o):
		const plugin = "the ExtendedResourceToleration admission plugin would add that toleration, and the evidence does not show whether the API server runs it"
		if admit.ExtendedTolerationPlugin(c.before) == admit.PluginMaybeOn {
			doubt(plugin)
		} else {
			j.LimitConfidence(finding.Likely)
			j.AddDetail(plugin)
		}
	case j.Cause == cause.SchedulerAbsent:
		j.LimitConfidence(finding.Likely)
		j.SetSummary("it asks for scheduler %q, which has placed no pod in this cluster", o.Pod.Spec.SchedulerName)
	case o.Unplaced && o.Workload.Kind != "DaemonSet" && scheduling.NodesMayCome(p, o.Portrait, j.Cause):
		doubt("the cluster has an autoscaler, which may add a node for it")
	}
}

// pluginMayTolerate is true if a node's taint is named after an extended resource that the pod requests, and
// neither a dry run nor another pod has shown whether admission adds the toleration.
func (c *check) pluginMayTolerate(o *rollout.Obstacle) bool {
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

// unadmitted explains the pods that the real admission has refused, and the new objects that the replay of admission refuses.
func (c *check) unadmitted(p *rule.Pass) (judged []correlate.Diagnosis) {
	quotas := map[string][]*corev1.ResourceQuota{}
	for _, ref := range c.order {
		refusal, object := c.refused[ref], c.after.Find(ref)
		if _, seen := quotas[ref.Namespace]; !seen && ref.Namespace != "" {
			quotas[ref.Namespace] = admit.Quotas(c.before, c.after, ref.Namespace)
		}
		if refusal == "" && c.refusalOf(ref) == "" && ref.Namespace != "" && ref.Kind != "Pod" && c.isNew(object) {
			var err error
			if quotas[ref.Namespace], err = admit.Object(c.after, quotas[ref.Namespace], object); err != nil {
				refusal = err.Error()
			}
		}
		if refusal != "" {
			judged = append(judged, explainRefusal(p, ref, object, refusal))
		}
	}
	return judged
}

func (c *check) isNew(object kube.Object) bool {
	return c.Cluster == nil || c.before.Presence(snapshot.ResourceOf(object).Kind, object.GetNamespace(), object.GetName()).Absent()
}

// refusalOf returns why the real admission does not let in the object itself, or nothing.
func (c *check) refusalOf(ref finding.Ref) string {
	if answer := c.dryRuns[c.documents[ref]]; answer != nil {
		return answer.refusal
	}
	return ""
}

// refusedByServer explains the documents that the real admission has refused.
func (c *check) refusedByServer(p *rule.Pass) (judged []correlate.Diagnosis) {
	for _, d := range c.Documents {
		answer := c.dryRuns[d]
		if answer == nil || answer.refusal == "" {
			continue
		}
		var object kube.Object = &metav1.PartialObjectMetadata{TypeMeta: d.TypeMeta, ObjectMeta: metav1.ObjectMeta{Namespace: d.Ref.Namespace, Name: d.Ref.Name}}
		if c.documents[d.Ref] == d {
			object = c.after.Find(d.Ref)
		}
		j := explainRefusal(p, d.Ref, object, answer.refusal)
		pointAt(j, d)
		judged = append(judged, j)
	}
	return judged
}

func explainRefusal(p *rule.Pass, ref finding.Ref, object kube.Object, refusal string) correlate.Diagnosis {
	w := kube.Workload{Object: object, Ref: ref, Template: cmp.Or(kube.TemplateOf(object), &corev1.PodTemplateSpec{})}
	v := admission.Foresee(p, w, refusal)
	v.Severity = finding.High
	return correlate.Diagnosis{Verdict: v, Lineage: snapshot.Lineage{{Ref: ref, Object: object}}}
}
