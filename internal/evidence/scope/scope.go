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

// Scope is what was asked about.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// All is true if all namespaces were asked for explicitly, and not merely because none was given.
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

// ParseTargets reads arguments as kubectl does: POD, TYPE/NAME, TYPE followed by names, or TYPE,TYPE.
func ParseTargets(args []string) ([]Target, error) {
	if len(args) == 0 {
		return nil, nil
	}
	first, rest := args[0], args[1:]
	isType := snapshot.ResourceCalled(first) != nil
	switch {
	case len(rest) == 0 && (isType || first == "all" || strings.Contains(first, ",")):
		return wholeTypes(strings.Split(first, ",")), nil
	case isType:
		return namedTargets(first, rest)
	}
	return namedTargets("pod", args)
}

func wholeTypes(types []string) (targets []Target) {
	if slices.Contains(types, "all") {
		return nil
	}
	for _, word := range types {
		targets = append(targets, Target{Type: word})
	}
	return targets
}

func namedTargets(defaultType string, args []string) (targets []Target, _ error) {
	for _, arg := range args {
		target := Target{Type: defaultType, Name: arg}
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

// IsTarget is true if one of the targets stands for that object.
func (s Scope) IsTarget(ref finding.Ref) bool {
	return slices.ContainsFunc(s.Targets, func(t Target) bool { return t.Is(ref) })
}

// Kind returns the target's built-in kind, or snapshot.Custom.
func (t Target) Kind() snapshot.Kind {
	if r := snapshot.ResourceCalled(t.Type); r != nil {
		return r.Kind
	}
	return snapshot.Custom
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
	return slices.Contains([]string{kind, kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies"}, word)
}
