// Package scope says which objects a question is about: namespaces, a label selector and named objects.
package scope

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Saved returns the scope as a saved snapshot records it.
func (s Scope) Saved() snapshot.Scope {
	saved := snapshot.Scope{Namespace: s.Namespace}
	if s.Selector != nil {
		saved.Selector = s.Selector.String()
	}
	for _, t := range s.Targets {
		saved.Targets = append(saved.Targets, snapshot.Target(t))
	}
	return saved
}

// Within narrows the scope to that of a saved snapshot, which may be nil. It fails if
// that leaves out what is asked about, since there the snapshot's silence would pass for health.
func (s Scope) Within(saved *snapshot.Scope) (_ Scope, err error) {
	if saved == nil {
		return s, nil
	}
	asked := s.Saved()
	other := func(namespace string) bool {
		return namespace != "" && saved.Namespace != "" && namespace != saved.Namespace
	}
	unsaved := func(t Target) bool {
		return len(saved.Targets) > 0 && !slices.ContainsFunc(saved.Targets, func(kept snapshot.Target) bool {
			r := snapshot.ResourceCalled(t.Type)
			return (kept.Name == "" || kept.Name == t.Name) && (kept.Type == t.Type || (r != nil && r == snapshot.ResourceCalled(kept.Type)))
		})
	}
	// Without a namespace, a question about a node is one about its pods in all of them.
	wider := func(t Target) bool {
		r := snapshot.ResourceCalled(t.Type)
		if r == nil || r.Namespaced || saved.Namespace == "" || len(saved.Targets) > 0 {
			return false
		} else if r.Kind == snapshot.Namespaces {
			return t.Name != saved.Namespace
		}
		return s.Namespace == ""
	}
	if (s.All && saved.Namespace != "") || slices.ContainsFunc(s.Targets, wider) || slices.ContainsFunc(s.Namespaces(), other) || slices.ContainsFunc(s.Targets, unsaved) || (saved.Selector != "" && asked.Selector != "" && asked.Selector != saved.Selector) {
		return s, fmt.Errorf("the snapshot was taken of %s, and cannot tell about %s", saved, asked)
	}
	if saved.Namespace != "" {
		s.Namespace, s.Several = saved.Namespace, nil
	}
	if len(s.Targets) == 0 {
		for _, t := range saved.Targets {
			s.Targets = append(s.Targets, Target(t))
		}
	}
	if saved.Selector != "" {
		if s.Selector, err = labels.Parse(saved.Selector); err != nil {
			return s, fmt.Errorf("the snapshot's selector is damaged: %w", err)
		}
	}
	return s, nil
}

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
