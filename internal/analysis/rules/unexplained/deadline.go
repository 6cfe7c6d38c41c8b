package unexplained

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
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

// deadlineExceeded returns the condition that says so, unless the spec has changed since or the Deployment is paused or scaled to zero.
func deadlineExceeded(w kube.Workload) (appsv1.DeploymentCondition, bool) {
	d, isDeployment := w.Object.(*appsv1.Deployment)
	if !isDeployment || w.Idle {
		return appsv1.DeploymentCondition{}, false
	}
	if observed := d.Status.ObservedGeneration; observed != 0 && observed < d.Generation {
		return appsv1.DeploymentCondition{}, false
	}
	return kube.DeadlineExceeded(d)
}

func pastDeadline(p *rule.Pass, w kube.Workload) *rule.Verdict {
	condition, _ := deadlineExceeded(w)
	v := lastResort(p, condition.LastTransitionTime.Time)
	v.GaveUp = true
	v.SetSummary("its rollout made no progress before its progress deadline, and the evidence does not say why")
	v.Cite(w.Object, "has exceeded its progress deadline")
	hasPods := len(p.PodsUnder(w.Ref)) > 0
	if knowsCounts(p, w) {
		citeCounts(p, v, w)
	} else if !hasPods {
		// Nothing shows that the old pods have stopped serving.
		v.Severity = finding.High
	}
	if !hasPods && !p.Pods.Known(w.Ref.Namespace) {
		v.AddDetail("its new pods would show the cause, but they are not in the input")
	}
	citeLastEvents(p, v, w.Object)
	v.ToConfirm(p.Kubectl.Command(w.Ref.Namespace, "get", "pods,replicasets,events", "-o", "yaml"))
	return v
}

// knowsCounts is false of a Deployment of which only the condition is known, as from `kubectl rollout status`.
func knowsCounts(p *rule.Pass, w kube.Workload) bool {
	return w.Object.(*appsv1.Deployment).Spec.Selector != nil || p.Shows(w.Object, snapshot.Labels)
}
