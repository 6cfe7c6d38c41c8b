package scope

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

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
func (s Scope) Within(saved *snapshot.Scope) (Scope, error) {
	if saved == nil {
		return s, nil
	}
	if !s.namespacesAreIn(saved) || !s.targetsAreIn(saved) || !s.selectorIsIn(saved) {
		return s, fmt.Errorf("the snapshot was taken of %s, and cannot tell about %s", saved, s.Saved())
	}
	if saved.Namespace != "" {
		s.Namespace = saved.Namespace
		s.Several = nil
	}
	if len(s.Targets) == 0 {
		for _, t := range saved.Targets {
			s.Targets = append(s.Targets, Target(t))
		}
	}
	if saved.Selector == "" {
		return s, nil
	}
	selector, err := labels.Parse(saved.Selector)
	if err != nil {
		return s, fmt.Errorf("the snapshot's selector is damaged: %w", err)
	}
	s.Selector = selector
	return s, nil
}

func (s Scope) namespacesAreIn(saved *snapshot.Scope) bool {
	if saved.Namespace == "" {
		return true
	}
	isOther := func(namespace string) bool { return namespace != "" && namespace != saved.Namespace }
	return !s.All && !slices.ContainsFunc(s.Namespaces(), isOther)
}

func (s Scope) selectorIsIn(saved *snapshot.Scope) bool {
	asked := s.Saved().Selector
	return saved.Selector == "" || asked == "" || asked == saved.Selector
}

func (s Scope) targetsAreIn(saved *snapshot.Scope) bool {
	for _, t := range s.Targets {
		if len(saved.Targets) > 0 && !slices.ContainsFunc(saved.Targets, t.isIn) {
			return false
		}
		if len(saved.Targets) == 0 && saved.Namespace != "" && s.reachesBeyond(t, saved.Namespace) {
			return false
		}
	}
	return true
}

func (t Target) isIn(saved snapshot.Target) bool {
	resource := snapshot.ResourceCalled(t.Type)
	sameType := saved.Type == t.Type || (resource != nil && resource == snapshot.ResourceCalled(saved.Type))
	return sameType && (saved.Name == "" || saved.Name == t.Name)
}

// reachesBeyond is true if a question about the target is also one about other namespaces.
func (s Scope) reachesBeyond(t Target, namespace string) bool {
	resource := snapshot.ResourceCalled(t.Type)
	switch {
	case resource == nil, resource.Namespaced:
		return false
	case resource.Kind == snapshot.Namespaces:
		return t.Name != namespace
	}
	// Without a namespace, a question about a node is one about its pods in all of them.
	return s.Namespace == ""
}
