// Package disruption explains objects that are being removed, or cannot be: deletions, evictions and pods that have ended.
package disruption

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

var finalizerReads = []snapshot.Kind{
	snapshot.Events, snapshot.Pods, snapshot.Nodes, snapshot.Deployments, snapshot.StatefulSets, snapshot.DaemonSets, snapshot.Jobs, snapshot.PVs,
}

// Held finds deleted objects, other than pods, that finalizers hold.
var Held = rule.Rule[kube.Object]{
	Name:  "held object",
	Reads: finalizerReads,
	Applies: func(object kube.Object) bool {
		// A namespace has its own finalizer in its spec.
		_, isNamespace := object.(*corev1.Namespace)
		return object.GetDeletionTimestamp() != nil && (isNamespace || len(object.GetFinalizers()) > 0)
	},
	Diagnose: diagnoseHeld,
}

func diagnoseHeld(p *rule.Pass, object kube.Object) *rule.Verdict {
	if namespace, ok := object.(*corev1.Namespace); ok {
		return diagnoseNamespace(p, namespace)
	}
	if v := diagnoseProtected(p, object); v != nil {
		return v
	}
	return diagnoseFinalizers(p, object)
}

// newDeletionVerdict starts a verdict that is due once the object has outlasted its grace period.
func newDeletionVerdict(p *rule.Pass, code cause.Code, object kube.Object) *rule.Verdict {
	const awaiting = "it is being deleted"
	v := p.Verdict(code, kube.DeletedAt(object))
	v.AllowTime(object.GetDeletionTimestamp().Sub(v.Since)+p.Thresholds.Deleted, awaiting)
	if _, isPod := object.(*corev1.Pod); isPod && !v.Due() && !p.Shows(object, snapshot.Age) {
		v.Since = time.Time{}
	}

	// If the time of the deletion is unknown, a young object cannot have been Terminating for long.
	usualGrace := corev1.DefaultTerminationGracePeriodSeconds*time.Second + p.Thresholds.Deleted
	created := object.GetCreationTimestamp().Time
	switch {
	case object.GetDeletionTimestamp().IsZero() && p.Within(usualGrace-time.Second, created):
		v.Since = created
		v.AllowTime(usualGrace, awaiting)
	case v.Since.IsZero():
		v.Cite(object, "%s is Terminating", object.GetName())
	default:
		v.Cite(object, "deleted%s", p.Ago(v.Since))
	}
	return v
}

// graceToOutlast returns the grace period that lets a verdict wait for another deleted object to go.
func graceToOutlast(p *rule.Pass, v *rule.Verdict, other kube.Object) time.Duration {
	return other.GetDeletionTimestamp().Add(p.Thresholds.Deleted).Sub(v.Since)
}
