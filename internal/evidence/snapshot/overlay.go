package snapshot

import (
	"maps"
	"slices"

	"github.com/whystuck/whystuck/internal/kube"
)

// Overlay is a change to a snapshot that is only simulated.
type Overlay struct {
	// Put are objects of the built-in kinds that are added, or take the place of those with their names.
	Put []kube.Object
	// Remove are objects that are gone.
	Remove []kube.Object
	// Origins cite objects by file and line.
	Origins map[kube.Object]string
}

// With returns the snapshot as it would be after the change. Only the tables that it touches are copied.
func (s *Snapshot) With(o Overlay) *Snapshot {
	next := *s
	changes := tableChanges{}
	for _, object := range o.Remove {
		changes.note(ResourceOf(object), object, nil)
	}
	for _, object := range o.Put {
		changes.note(ResourceOf(object), object, object)
	}
	changes.applyTo(&next)
	if changes[Pods.Resource()] != nil || changes[Events.Resource()] != nil {
		next.index = newIndex(&next)
	}
	if len(o.Origins) > 0 {
		next.origins = maps.Clone(o.Origins)
		maps.Copy(next.origins, s.origins)
	}
	return &next
}

// tableChanges holds what some objects become, by table. A nil object is removed.
type tableChanges map[*Resource]map[key]kube.Object

// note passes over an object that has no resource, and so no table.
func (c tableChanges) note(resource *Resource, object, becomes kube.Object) {
	if resource == nil {
		return
	}
	if c[resource] == nil {
		c[resource] = map[key]kube.Object{}
	}
	c[resource][keyOf(object)] = becomes
}

func (c tableChanges) applyTo(s *Snapshot) {
	for resource, changed := range c {
		resource.table(s).change(changed)
	}
}

// change replaces, adds and, for a nil object, removes.
func (t *Table[T]) change(changed map[key]kube.Object) {
	items := make([]T, 0, len(t.items)+len(changed))
	done := 0
	for _, k := range slices.SortedFunc(maps.Keys(changed), key.compare) {
		i, found := t.find(k.namespace, k.name)
		items = append(items, t.items[done:i]...)
		done = i
		if found {
			done++
		}
		if object := changed[k]; object != nil {
			items = append(items, object.(T))
		}
	}
	t.items = append(items, t.items[done:]...)
}

// Same is true if the two tables are one, because no overlay has come between them.
func (t *Table[T]) Same(other *Table[T]) bool {
	return len(t.items) == len(other.items) && (len(t.items) == 0 || &t.items[0] == &other.items[0])
}

// Copy returns a copy of an object that may be changed.
func Copy[T kube.Object](object T) T { return object.DeepCopyObject().(T) }

// Adopt makes an object from outside fit for an overlay, as a Builder would. It takes the object over.
func Adopt[T kube.Object](object T) T {
	slim(object)
	return object
}
