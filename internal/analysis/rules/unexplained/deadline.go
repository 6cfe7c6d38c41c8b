package unexplained

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// PastDeadline finds Deployments whose controller has given up on the rollout. It gives way to any pod that says why.
var PastDeadline = rule.Rule[kube.Workload]{
	Name:  "rollout past its deadline",
	Reads: []snapshot.Kind{snapshot.Events},
	Applies: func(w kube.Workload) bool {
		_, exceeded := deadlineExceeded(w)
		return exceeded
	},
	Diagnose: pastDeadline,
}

// deadlineExceeded returns the condition that says so, unless the spec has changed since or the Deployment is meant to rest.
func deadlineExceeded(w kube.Workload) (appsv1.DeploymentCondition, bool) {
	d, isDeployment := w.Object.(*appsv1.Deployment)
	if !isDeployment || w.Idle {
		return appsv1.DeploymentCondition{}, false
	}
	if observed := d.Status.ObservedGeneration; observed != 0 && observed < d.Generation {
		return appsv1.DeploymentCondition{}, false
	}
	for _, c := range d.Status.Conditions {
		if c.Reason == "ProgressDeadlineExceeded" {
			return c, true
		}
	}
	return appsv1.DeploymentCondition{}, false
}

func pastDeadline(p *rule.Pass, w kube.Workload) *rule.Verdict {
	condition, _ := deadlineExceeded(w)
	v := p.Verdict(cause.Unexplained, condition.LastTransitionTime.Time)
	v.Confidence, v.LastResort, v.GaveUp = finding.Possible, true, true
	v.SetSummary("its rollout has made no progress and is past its progress deadline, and the evidence does not say why")
	v.Cite(w.Object, "has exceeded its progress deadline")
	// The line of `kubectl rollout status` that tells of the deadline has no counts.
	if w.Object.(*appsv1.Deployment).Spec.Selector != nil || p.Shows(w.Object, snapshot.Labels) {
		v.Cite(w.Object, "wants %s; %d exist and %d are ready", phrase.Count(w.Desired, "pod"), w.Existing, w.Ready)
	}
	if len(p.PodsUnder(w.Ref)) == 0 && !p.Pods.Known(w.Ref.Namespace) {
		v.AddDetail("its new pods would show the cause, and they are not in the input")
	}
	citeLast(p, v, w.Object)
	v.ToConfirm(p.Kubectl.Command(w.Ref.Namespace, "get", "pods,replicasets,events", "-o", "yaml"))
	return v
}
