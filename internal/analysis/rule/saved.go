package rule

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
