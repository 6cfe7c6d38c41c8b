package snapshot

import (
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/whystuck/whystuck/internal/kube"
)

// Coverage says how much of a kind was seen. Absence means something only from Listed up.
type Coverage int

const (
	// Unread means that no list of the kind was seen. Single objects may have been.
	Unread Coverage = iota
	// Listed means that a list was seen which names or a selector may have narrowed.
	Listed
	// Complete means that every object was seen.
	Complete
)

// Presence is what the evidence says about one object.
type Presence int

const (
	// Unknown means that the evidence does not tell.
	Unknown Presence = iota
	// Present means that the object was seen.
	Present
	// Unlisted means that it is not in a list that is probably whole.
	Unlisted
	// Missing means that it does not exist.
	Missing
)

// Absent is true if the object is missing, or probably so.
func (p Presence) Absent() bool { return p == Unlisted || p == Missing }

type key struct{ namespace, name string }

func keyOf(o kube.Object) key { return key{o.GetNamespace(), o.GetName()} }

func (k key) compare(other key) int {
	if k.namespace != other.namespace {
		return strings.Compare(k.namespace, other.namespace)
	}
	return strings.Compare(k.name, other.name)
}

// extent records what is known about the objects of a kind that were not seen.
type extent struct {
	// coverage is by namespace; the empty one stands for the whole cluster.
	coverage map[string]Coverage
	missing  map[key]bool
}

func (e extent) known() extent { return e }

// Coverage says how much was seen in a namespace, or in the whole cluster if it is empty.
func (e extent) Coverage(namespace string) Coverage {
	return max(e.coverage[namespace], e.coverage[""])
}

// Known is true if a list was seen for the namespace, or for the whole cluster if it is empty.
func (e extent) Known(namespace string) bool { return e.Coverage(namespace) >= Listed }

// Table holds the objects of one kind, ordered by namespace and name.
// Callers must not change the objects or the slices that it returns.
type Table[T kube.Object] struct {
	extent
	items []T
}

// table is a Table of any kind.
type table interface {
	fill(sorted []kube.Object, e extent)
	change(changed map[key]kube.Object)
	object(namespace, name string) kube.Object
	objects() iter.Seq[kube.Object]
	known() extent
	Presence(namespace, name string) Presence
	Coverage(namespace string) Coverage
}

func (t *Table[T]) fill(sorted []kube.Object, e extent) {
	t.extent = e
	t.items = make([]T, len(sorted))
	for i, o := range sorted {
		t.items[i] = o.(T)
	}
}

func (t *Table[T]) find(namespace, name string) (int, bool) {
	return slices.BinarySearchFunc(t.items, key{namespace, name}, func(o T, k key) int { return keyOf(o).compare(k) })
}

func (t *Table[T]) object(namespace, name string) kube.Object {
	if i, found := t.find(namespace, name); found {
		return t.items[i]
	}
	return nil
}

func (t *Table[T]) objects() iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		for _, object := range t.items {
			if !yield(object) {
				return
			}
		}
	}
}

// Get returns the object, or nil.
func (t *Table[T]) Get(namespace, name string) (object T) {
	if i, found := t.find(namespace, name); found {
		object = t.items[i]
	}
	return object
}

// All returns every object.
func (t *Table[T]) All() []T { return t.items }

// In returns the objects of a namespace, or all of them if it is empty.
func (t *Table[T]) In(namespace string) []T {
	if namespace == "" {
		return t.items
	}
	from, _ := t.find(namespace, "")
	rest := t.items[from:]
	n := sort.Search(len(rest), func(i int) bool { return rest[i].GetNamespace() != namespace })
	return rest[:n:n]
}

// Names returns the names of the objects of a namespace.
func (t *Table[T]) Names(namespace string) []string { return kube.Names(t.In(namespace)) }

// Presence says whether the object exists.
func (t *Table[T]) Presence(namespace, name string) Presence {
	switch _, found := t.find(namespace, name); {
	case found:
		return Present
	case t.missing[key{namespace, name}], t.Coverage(namespace) == Complete:
		return Missing
	case t.Known(namespace):
		return Unlisted
	}
	return Unknown
}
