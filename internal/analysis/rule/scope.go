package rule

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// IgnoreAnnotation keeps an object, and all that it owns, out of every report. The value "false" does not.
const IgnoreAnnotation = "whystuck/ignore"

// Scope is what was asked about.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// All is true if all namespaces were asked for in so many words, and not for want of a choice.
	All bool
	// Several, if set, are the only namespaces that are asked about. Namespace is then empty.
	Several []string
	// Selector is nil for any labels.
	Selector labels.Selector
	// Targets is empty for everything in the namespace.
	Targets []Target
}

// Namespaces returns the namespaces that are asked about, of which the empty one stands for all.
func (s Scope) Namespaces() []string {
	if len(s.Several) > 0 {
		return s.Several
	}
	return []string{s.Namespace}
}

// Includes is true of a namespace that is asked about.
func (s Scope) Includes(namespace string) bool {
	if len(s.Several) > 0 {
		return slices.Contains(s.Several, namespace)
	}
	return s.Namespace == "" || s.Namespace == namespace
}

// Target is an object that was asked about by name, or all of a type.
type Target struct {
	// Type is as the user wrote it: "deploy", "kafkas.kafka.strimzi.io".
	Type string
	// Name is empty for every object of the type.
	Name string
	// APIVersion is set for a custom type once a cluster has resolved it. Type is then its kind.
	APIVersion string
}

func (t Target) String() string { return strings.TrimSuffix(t.Type+"/"+t.Name, "/") }

// ParseTargets reads arguments as kubectl does: POD, TYPE/NAME, or TYPE followed by names.
func ParseTargets(args []string) ([]Target, error) {
	var targets []Target
	kind := "pod"
	if len(args) == 1 && (args[0] == "all" || strings.Contains(args[0], ",")) {
		for word := range strings.SplitSeq(args[0], ",") {
			if word == "all" {
				return nil, nil
			}
			targets = append(targets, Target{Type: word})
		}
		return targets, nil
	}
	if len(args) > 0 && snapshot.ResourceCalled(args[0]) != nil {
		if kind, args = args[0], args[1:]; len(args) == 0 {
			return []Target{{Type: kind}}, nil
		}
	}
	for _, arg := range args {
		target := Target{Type: kind, Name: arg}
		if before, after, found := strings.Cut(arg, "/"); found {
			target = Target{Type: before, Name: after}
		}
		if target.Type == "" || target.Name == "" || strings.Contains(target.Name, "/") {
			return nil, fmt.Errorf("%q is neither a pod's name nor TYPE/NAME", arg)
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// Is reports whether the target stands for that object.
func (t Target) Is(ref finding.Ref) bool {
	if t.Name != "" && t.Name != ref.Name {
		return false
	}
	if r := snapshot.ResourceCalled(t.Type); r != nil {
		return r.Name == ref.Kind
	}
	word, _, _ := strings.Cut(strings.ToLower(t.Type), ".")
	kind := strings.ToLower(ref.Kind)
	return word == kind || word == kind+"s" || word == kind+"es" || word == strings.TrimSuffix(kind, "y")+"ies"
}

// Covers is true if the question is about the object: itself, an owner, or a pod's node, claim or namespace.
func (p *Pass) Covers(object snapshot.Object) bool {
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
			refs = append(refs, snapshot.NodeRef(pod.Spec.NodeName))
		}
		for _, use := range snapshot.ClaimsOf(pod) {
			refs = append(refs, snapshot.ClaimRef(namespace, use.Claim))
		}
	}
	return slices.ContainsFunc(p.Scope.Targets, func(t Target) bool { return slices.ContainsFunc(refs, t.Is) })
}

// CoversLineage is Covers for a pod that may no longer exist.
func (p *Pass) CoversLineage(lineage snapshot.Lineage) bool {
	for _, owner := range lineage {
		if owner.Object != nil && p.Covers(owner.Object) {
			return true
		}
	}
	named := func(o snapshot.Owner) bool {
		return slices.ContainsFunc(p.Scope.Targets, func(t Target) bool { return t.Is(o.Ref) })
	}
	return p.Scope.Includes(lineage[0].Ref.Namespace) && p.Scope.Selector == nil &&
		(len(p.Scope.Targets) == 0 || slices.ContainsFunc(lineage, named))
}

func (p *Pass) selected(object snapshot.Object) bool {
	w, ok := snapshot.WorkloadOf(object)
	return p.Scope.Selector.Matches(labels.Set(object.GetLabels())) || (ok && p.Scope.Selector.Matches(labels.Set(w.Template.Labels)))
}

// Named is true if this very object was asked about.
func (p *Pass) Named(object snapshot.Object) bool {
	if ns := object.GetNamespace(); len(p.Scope.Targets) == 0 || (ns != "" && p.Scope.Namespace != "" && ns != p.Scope.Namespace) {
		return false
	}
	ref := snapshot.RefOf(object)
	return slices.ContainsFunc(p.Scope.Targets, func(t Target) bool { return t.Name != "" && t.Is(ref) })
}

// Ignored is true if the object or one of its owners opts out.
func Ignored(lineage snapshot.Lineage) bool {
	return slices.ContainsFunc(lineage, func(o snapshot.Owner) bool {
		if o.Object == nil {
			return false
		}
		value, set := o.Object.GetAnnotations()[IgnoreAnnotation]
		if w, ok := snapshot.WorkloadOf(o.Object); ok && !set {
			value, set = w.Template.Annotations[IgnoreAnnotation]
		}
		return set && value != "false"
	})
}
