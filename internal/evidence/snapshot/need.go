package snapshot

import (
	"cmp"
	"fmt"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Need is a piece of evidence that a rule asks for. A live source fetches it.
// One that the snapshot cannot meet is reported as unchecked.
type Need struct {
	Kind Kind `json:"kind"`
	// Namespace is empty for the whole cluster.
	Namespace string `json:"namespace,omitempty"`
	// Name is empty for a list. An add-on's objects are only ever listed.
	Name string `json:"name,omitempty"`
	// Selector narrows a list by labels.
	Selector string `json:"selector,omitempty"`
	// Keys asks for the key names of a named Secret or ConfigMap, which is otherwise read as metadata.
	Keys bool `json:"keys,omitempty"`
	// Container and Previous choose a log of the pod called Name.
	Container string `json:"container,omitempty"`
	Previous  bool   `json:"previous,omitempty"`
	// APIVersion and Type give the type of a Custom object: a kind, or any name that kubectl knows.
	APIVersion string `json:"apiVersion,omitempty"`
	Type       string `json:"type,omitempty"`
	// Status asks for the status too in a list of Custom objects, which is otherwise a sample of their metadata.
	Status bool `json:"status,omitempty"`
	// Optional evidence only enriches a finding, so a dump is not faulted for lacking it.
	Optional bool `json:"-"`
}

// List asks for the objects of a kind in a namespace, or in the cluster if it is empty.
func List(kind Kind, namespace string) Need { return Need{Kind: kind, Namespace: namespace} }

// One asks for one object.
func One(kind Kind, namespace, name string) Need {
	return Need{Kind: kind, Namespace: namespace, Name: name}
}

// ListCustom asks for all the objects of a CustomResourceDefinition, named PLURAL.GROUP, with their status.
func ListCustom(crd, namespace string) Need {
	return Need{Kind: Custom, Namespace: namespace, Type: crd, Status: true}
}

// IfAvailable marks the need as optional.
func (n Need) IfAvailable() Need {
	n.Optional = true
	return n
}

// Request is the need without what does not change the way to fetch it.
func (n Need) Request() Need {
	n.Optional = false
	return n
}

// String says what is asked for, without naming single objects.
func (n Need) String() string {
	what := string(n.Kind)
	if n.Kind == Custom {
		what = n.Type + " objects"
	}
	switch r := cmp.Or(n.Kind.Resource(), n.Kind.AddOn()); {
	case n.Namespace != "":
		return fmt.Sprintf("%s in %s", what, n.Namespace)
	case r != nil && r.Namespaced:
		return what + " in all namespaces"
	}
	return what
}

// Meets is true if the snapshot answers the need, be it by showing that the object does not exist.
func (s *Snapshot) Meets(n Need) bool {
	switch {
	case n.Kind == Logs:
		_, found := s.logs[logKey{key{n.Namespace, n.Name}, n.Container, n.Previous}]
		return found
	case n.Kind == Custom:
		return s.findCustomOwner(finding.Ref{Kind: n.Type, Namespace: n.Namespace, Name: n.Name}) != nil
	case n.Name == "":
		return s.Coverage(n.Kind, n.Namespace) >= Listed
	}
	t := n.Kind.Resource().table(s)
	if object := t.object(n.Namespace, n.Name); object != nil {
		return !n.Keys || s.Shows(object, Keys)
	}
	return t.Presence(n.Namespace, n.Name) != Unknown
}

// Attempt says whether the source tried to fetch what is needed, and if so why that failed, if it did.
func (s *Snapshot) Attempt(n Need) (failure string, tried bool) {
	failure, tried = s.failures[n.Request()]
	return failure, tried
}

// Attempted is true if a read of that kind was made for the question, whether or not it succeeded.
// Objects of the kind are then not lacking merely because nobody included them.
func (s *Snapshot) Attempted(kind Kind) bool { return s.index.attempted()[kind] }

func (s *Snapshot) indexAttempts() map[Kind]bool {
	kinds := map[Kind]bool{}
	for need := range s.failures {
		kinds[need.Kind] = true
	}
	return kinds
}

// Pending is true of a need that is not met, and that the source has not tried to fetch.
func (s *Snapshot) Pending(n Need) bool {
	_, tried := s.Attempt(n)
	return !tried && !s.Meets(n)
}
