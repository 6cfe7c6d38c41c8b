package unexplained

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Workload finds workloads that have lacked ready pods for long.
var Workload = rule.Rule[kube.Workload]{
	Name:     "unexplained workload",
	Reads:    []snapshot.Kind{snapshot.Events},
	Applies:  lacksPods,
	Diagnose: diagnoseWorkload,
}

func lacksPods(w kube.Workload) bool {
	owner := metav1.GetControllerOfNoCopy(w.Object)
	ownedByDeployment := owner != nil && owner.Kind == "Deployment"
	if w.Idle || ownedByDeployment {
		return false
	}
	switch o := w.Object.(type) {
	case *batchv1.Job:
		return w.Existing == 0 && o.Spec.ManagedBy == nil
	case *appsv1.Deployment:
		return w.Ready < w.Desired || o.Status.UpdatedReplicas < w.Desired
	}
	return w.Ready < w.Desired
}

func diagnoseWorkload(p *rule.Pass, w kube.Workload) *rule.Verdict {
	if !p.Shows(w.Object, snapshot.Status) {
		return nil
	}
	v := timedVerdict(p, w)
	if v == nil {
		return nil
	}
	switch {
	case w.Ready >= w.Desired:
		v.SetSummary("its rollout has made no progress%s, and the evidence does not say why", p.For(v.Since))
	case v.Since.IsZero():
		v.SetSummary("it has %s ready, and the evidence does not say why", readyPods(w))
	default:
		v.SetSummary("it has had %s ready%s, and the evidence does not say why", readyPods(w), p.For(v.Since))
	}
	citeCounts(p, v, w)
	noPodAndNoEvent := w.Existing == 0 && p.SawEventsOf(w.Object)
	if noPodAndNoEvent && p.Shows(w.Object, snapshot.Spec) {
		v.AddDetail("no pod exists and no pod was refused, so check that kube-controller-manager is running")
	}
	if v.Due() {
		citeLastEvents(p, v, w.Object)
		v.ToConfirm(p.Kubectl.Command(w.Ref.Namespace, "get", "pods,replicasets,events"))
	}
	return v
}

func readyPods(w kube.Workload) string {
	return fmt.Sprintf("%d of %s", w.Ready, phrase.Count(w.Desired, "pod"))
}

func citeCounts(p *rule.Pass, v *rule.Verdict, w kube.Workload) {
	if p.Observed(w.Object, snapshot.Status) {
		v.Cite(w.Object, "%s ready, %d created", readyPods(w), w.Existing)
	} else {
		v.Cite(w.Object, "%s ready", readyPods(w))
	}
}

// timedVerdict begins a verdict that dates from when the workload began to lack pods. It is nil for a Job if that is not known.
func timedVerdict(p *rule.Pass, w kube.Workload) *rule.Verdict {
	created := w.Object.GetCreationTimestamp().Time
	v := lastResort(p, lackingSince(p, w))
	v.AllowTime(p.Thresholds.Wait, "it has %s ready", readyPods(w))
	switch {
	case !v.Since.IsZero():
		// Without its generation, a workload's age is only the longest that it can have lacked pods.
		onlyAgeIsKnown := w.Object.GetGeneration() == 0 && v.Since.Equal(created)
		if v.Due() && onlyAgeIsKnown {
			v.Since = time.Time{}
			v.Grace = 0
		}
	case w.Ref.Kind == "Job":
		return nil
	case isDownWithPodsUnseen(p, w):
		// Nothing else will report this outage, so only a new workload gets more time.
		if p.Within(p.Thresholds.Wait, created) {
			v.Since = created
		}
	default:
		// It may be in a normal rollout, so it can only be listed as waiting.
		v.Since = p.Now
	}
	return v
}

// isDownWithPodsUnseen reports whether no pod of the workload is ready, and the evidence has left its pods out.
func isDownWithPodsUnseen(p *rule.Pass, w kube.Workload) bool {
	if w.Ready > 0 || len(p.PodsUnder(w.Ref)) > 0 {
		return false
	}
	return !p.Attempted(snapshot.Pods)
}

// lackingSince returns a time since which the workload has certainly lacked pods, or zero.
func lackingSince(p *rule.Pass, w kube.Workload) time.Time {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		if conditions := o.Status.Conditions; len(conditions) > 0 && !conditions[0].LastTransitionTime.IsZero() {
			return unavailableSince(conditions)
		}
	case *batchv1.Job:
		mayHaveHadPods := o.Status.Failed+o.Status.Succeeded > 0 || !p.Observed(o, snapshot.Status)
		if mayHaveHadPods {
			return time.Time{}
		}
	}
	if neverHadPods(p, w) {
		return w.Object.GetCreationTimestamp().Time
	}
	return time.Time{}
}

func unavailableSince(conditions []appsv1.DeploymentCondition) time.Time {
	for _, c := range conditions {
		if c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionFalse {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// neverHadPods is a guess. A controller creates a pod within a second, so a workload that is seen with none has probably always been so.
func neverHadPods(p *rule.Pass, w kube.Workload) bool {
	isActive := func(pod *corev1.Pod) bool { return !kube.PodFinished(pod) }
	if w.Existing > 0 || slices.ContainsFunc(p.PodsOf(w.Ref), isActive) {
		return false
	}
	if w.Object.GetGeneration() <= 1 {
		return true
	}
	// A StatefulSet that was edited has no pod for a moment while it replaces its only one, and repeated reads would hit that moment.
	set, ok := w.Object.(*appsv1.StatefulSet)
	return ok && set.Status.ObservedGeneration == set.Generation && !p.Attempted(snapshot.Pods)
}
