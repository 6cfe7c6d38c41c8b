package fix

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// risk says what the commands do to what is running. Whether they remove a safeguard follows from the actions.
func (p *Plan) risk() finding.Risk {
	if slices.ContainsFunc(p.doomed(), p.holdsWork) {
		return finding.Destructive
	}
	for _, e := range p.edits {
		ref := snapshot.RefOf(e.before)
		if !p.Unapplied[ref] && (e.recreate || slices.Contains(p.Workloads, ref)) {
			return finding.Restarts
		}
	}
	return finding.Safe
}

// doomed returns the objects that the commands delete, be it to create them again.
func (p *Plan) doomed() (objects []kube.Object) {
	for _, e := range p.edits {
		if e.recreate && !p.Unapplied[snapshot.RefOf(e.before)] {
			objects = append(objects, e.before)
		}
	}
	for _, ref := range p.remove {
		if object := p.Find(ref); object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// holdsWork is true of a Job that has made progress, and of a bare pod that has started and so may have files of its own.
func (p *Plan) holdsWork(object kube.Object) bool {
	switch o := object.(type) {
	case *batchv1.Job:
		return o.Status.Succeeded > 0 || slices.ContainsFunc(p.PodsOf(snapshot.RefOf(o)), kube.PodReady)
	case *corev1.Pod:
		return slices.Contains(p.Workloads, snapshot.RefOf(o)) && kube.HasMounted(o)
	}
	return false
}
