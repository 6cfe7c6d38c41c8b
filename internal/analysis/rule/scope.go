package rule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// IgnoreAnnotation keeps an object, and all that it owns, out of every report. The value "false" does not.
const IgnoreAnnotation = "whystuck/ignore"

// Covers is true if the question is about the object: itself, an owner, its namespace, or a pod's node or PVC.
func (p *Pass) Covers(object kube.Object) bool {
	namespace := object.GetNamespace()
	if _, ok := object.(*corev1.Namespace); ok {
		namespace = object.GetName()
	}
	switch {
	case !p.Scope.Includes(namespace) && !p.Named(object):
		return false
	case p.Scope.Selector != nil && !p.selected(object):
		return false
	case len(p.Scope.Targets) == 0, p.Scope.IsTarget(finding.Ref{Kind: "Namespace", Name: namespace}):
		return true
	}
	return slices.ContainsFunc(graph.Context(p.Snapshot, object), p.Scope.IsTarget)
}

// CoversLineage is true if the question is about a subject or any of its owners. The subject need no longer exist.
func (p *Pass) CoversLineage(lineage snapshot.Lineage) bool {
	for _, owner := range lineage {
		if owner.Object != nil && p.Covers(owner.Object) {
			return true
		}
	}
	if !p.Scope.Includes(lineage[0].Ref.Namespace) || p.Scope.Selector != nil {
		return false
	}
	isTarget := func(o snapshot.Owner) bool { return p.Scope.IsTarget(o.Ref) }
	return len(p.Scope.Targets) == 0 || slices.ContainsFunc(lineage, isTarget)
}

func (p *Pass) selected(object kube.Object) bool {
	if p.Scope.Selector.Matches(labels.Set(object.GetLabels())) {
		return true
	}
	w, ok := kube.WorkloadOf(object)
	return ok && p.Scope.Selector.Matches(labels.Set(w.Template.Labels))
}

// Named is true if this very object was asked about.
func (p *Pass) Named(object kube.Object) bool {
	namespace := object.GetNamespace()
	elsewhere := namespace != "" && p.Scope.Namespace != "" && namespace != p.Scope.Namespace
	if len(p.Scope.Targets) == 0 || elsewhere {
		return false
	}
	ref := snapshot.RefOf(object)
	return slices.ContainsFunc(p.Scope.Targets, func(t scope.Target) bool { return t.Name != "" && t.Is(ref) })
}

// Ignored is true if the object or one of its owners opts out.
func Ignored(lineage snapshot.Lineage) bool {
	return slices.ContainsFunc(lineage, func(o snapshot.Owner) bool { return o.Object != nil && optsOut(o.Object) })
}

func optsOut(object kube.Object) bool {
	value, set := object.GetAnnotations()[IgnoreAnnotation]
	if w, ok := kube.WorkloadOf(object); ok && !set {
		value, set = w.Template.Annotations[IgnoreAnnotation]
	}
	return set && value != "false"
}
