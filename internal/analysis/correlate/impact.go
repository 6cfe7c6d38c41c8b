package correlate

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// servingKinds are the workloads that should always have a ready pod.
var servingKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"}

// severityOf is critical, unless the rule says otherwise, when a workload that should be serving has no ready pod.
func severityOf(p *rule.Pass, d Diagnosis) finding.Severity {
	if d.Severity != "" {
		return d.Severity
	}
	subject, workload := d.Subject().Object, d.Lineage.Workload()
	isLeaving := subject == nil || subject.GetDeletionTimestamp() != nil
	if !isLeaving && slices.Contains(servingKinds, workload.Ref.Kind) && isDown(p, workload) {
		return finding.Critical
	}
	return finding.High
}

// isDown is true if the evidence shows that the workload has no ready pod.
func isDown(p *rule.Pass, workload snapshot.Owner) bool {
	if w, known := kube.WorkloadOf(workload.Object); known && p.Shows(workload.Object, snapshot.Status) {
		return w.Ready == 0 && w.Desired > 0
	}
	namespace := workload.Ref.Namespace
	return p.Pods.Known(namespace) && !serving(p, namespace)[workload.Ref]
}

// serving returns the workloads of a namespace that have a ready pod.
func serving(p *rule.Pass, namespace string) map[finding.Ref]bool {
	type servingIn string
	return rule.Memo(p, servingIn(namespace), func() map[finding.Ref]bool {
		workloads := map[finding.Ref]bool{}
		for _, pod := range p.Pods.In(namespace) {
			if kube.PodReady(pod) {
				workloads[p.WorkloadRef(pod)] = true
			}
		}
		return workloads
	})
}

// describeBlocked says what else waits because of a verdict, or nothing.
func describeBlocked(p *rule.Pass, d Diagnosis, f finding.Finding) string {
	if len(f.Affected) > 1 {
		var names []string
		for _, ref := range f.Affected {
			if ref != f.Subject {
				names = append(names, ref.String())
			}
		}
		return "It blocks " + phrase.List(names, 12) + "."
	}
	subject := d.Subject().Object
	if subject == nil || hasFinished(d) {
		return ""
	}
	switch o := d.Lineage.Workload().Object.(type) {
	case *appsv1.Deployment:
		old := o.Status.Replicas - o.Status.UpdatedReplicas
		if old > 0 && subject.GetDeletionTimestamp() == nil && !o.Spec.Paused {
			return fmt.Sprintf("It blocks the rollout: %s of the old version %s still there.", phrase.Count(old, "pod"), phrase.Plural(old, "is", "are"))
		}
	case *appsv1.StatefulSet:
		return blockedInStatefulSet(p, d, o)
	case *batchv1.CronJob:
		if o.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(o.Status.Active) > 0 && subject != kube.Object(o) {
			return "Its concurrencyPolicy is Forbid, so every later run is skipped for as long as this one lasts."
		}
	}
	return ""
}

func blockedInStatefulSet(p *rule.Pass, d Diagnosis, set *appsv1.StatefulSet) string {
	w, _ := kube.WorkloadOf(set)
	ordered := w.Rollout().Ordered && p.Shows(set, snapshot.Spec)
	if later := w.Desired - w.Existing; later > 0 && ordered && d.Subject().Ref != w.Ref {
		return fmt.Sprintf("It blocks %s, which %s created only once this one is ready.",
			phrase.Count(later, "later replica"), phrase.Plural(later, "is", "are"))
	}
	// An old pod that is stuck has its own sentence, about replacing it.
	old := outdatedPod(w, d.Lineage)
	needsReplacing := old != nil && old.DeletionTimestamp == nil && d.Cause != cause.NodeLost
	if set.Status.UpdateRevision != set.Status.CurrentRevision && !needsReplacing {
		return "It blocks the rollout, which continues only once this pod is ready."
	}
	return ""
}
