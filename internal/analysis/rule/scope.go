package rule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// IgnoreAnnotation keeps an object, and all that it owns, out of every report. The value "false" does not.
const IgnoreAnnotation = "whystuck/ignore"

// Covers is true if the question is about the object: itself, an owner, or a pod's node, claim or namespace.
func (p *Pass) Covers(object kube.Object) bool {
	namespace := object.GetNamespace()
	if _, ok := object.(*corev1.Namespace); ok {
		namespace = object.GetName()
	}
	if !p.Scope.Includes(namespace) && !p.Named(object) {
		return false
	}
	if p.Scope.Selector != nil && !p.selected(object) {
		return false
	}
	if len(p.Scope.Targets) == 0 {
		return true
	}
	refs := []finding.Ref{{Kind: "Namespace", Name: namespace}}
	for _, owner := range p.Snapshot.Lineage(object) {
		refs = append(refs, owner.Ref)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		if pod.Spec.NodeName != "" {
			refs = append(refs, kube.NodeRef(pod.Spec.NodeName))
		}
		for _, use := range kube.PVCsOf(pod) {
			refs = append(refs, kube.PVCRef(namespace, use.PVC))
		}
	}
	return slices.ContainsFunc(p.Scope.Targets, func(t scope.Target) bool { return slices.ContainsFunc(refs, t.Is) })
}

// CoversLineage is Covers for a pod that may no longer exist.
func (p *Pass) CoversLineage(lineage snapshot.Lineage) bool {
	for _, owner := range lineage {
		if owner.Object != nil && p.Covers(owner.Object) {
			return true
		}
	}
	named := func(o snapshot.Owner) bool {
		return slices.ContainsFunc(p.Scope.Targets, func(t scope.Target) bool { return t.Is(o.Ref) })
	}
	return p.Scope.Includes(lineage[0].Ref.Namespace) && p.Scope.Selector == nil &&
		(len(p.Scope.Targets) == 0 || slices.ContainsFunc(lineage, named))
}

func (p *Pass) selected(object kube.Object) bool {
	w, ok := kube.WorkloadOf(object)
	return p.Scope.Selector.Matches(labels.Set(object.GetLabels())) || (ok && p.Scope.Selector.Matches(labels.Set(w.Template.Labels)))
}

// Named is true if this very object was asked about.
func (p *Pass) Named(object kube.Object) bool {
	if ns := object.GetNamespace(); len(p.Scope.Targets) == 0 || (ns != "" && p.Scope.Namespace != "" && ns != p.Scope.Namespace) {
		return false
	}
	ref := snapshot.RefOf(object)
	return slices.ContainsFunc(p.Scope.Targets, func(t scope.Target) bool { return t.Name != "" && t.Is(ref) })
}

// Ignored is true if the object or one of its owners opts out.
func Ignored(lineage snapshot.Lineage) bool {
	return slices.ContainsFunc(lineage, func(o snapshot.Owner) bool {
		if o.Object == nil {
			return false
		}
		value, set := o.Object.GetAnnotations()[IgnoreAnnotation]
		if w, ok := kube.WorkloadOf(o.Object); ok && !set {
			value, set = w.Template.Annotations[IgnoreAnnotation]
		}
		return set && value != "false"
	})
}
