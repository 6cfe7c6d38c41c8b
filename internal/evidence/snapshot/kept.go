package snapshot

import (
	"maps"
	"slices"

	"github.com/whystuck/whystuck/internal/kube"
)

// Kept is an object that has been slimmed once and is never changed again, so that it can be in one snapshot after another.
type Kept struct {
	kube.Object
	from Provenance
	held *secrets
}

// Keep takes over an object of a built-in kind.
func Keep(object kube.Object, from Provenance) *Kept {
	var held secrets
	held.noteObject(object)
	slim(object)
	kept := &Kept{Object: object, from: from}
	if len(held.certain)+len(held.possible) > 0 {
		kept.held = &held
	}
	return kept
}

// Order is the order of a table: by namespace and name.
func Order[T kube.Object](a, b T) int { return keyOf(a).compare(keyOf(b)) }

// Stock adds many objects of one kind at little cost. They must be in Order, and come after those stocked before.
// An object that is also added in another way takes the place of its stocked state unless it is older.
func (b *Builder) Stock(kind Kind, objects []*Kept) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	shelf := b.shelves[kind]
	shelf.stock = slices.Grow(shelf.stock, len(objects))
	for _, kept := range objects {
		shelf.stock = append(shelf.stock, kept.Object)
		if kept.from != (Provenance{}) {
			b.provenance[kept.Object] = kept.from
		}
		if kept.held != nil {
			b.secrets.add(*kept.held)
		}
	}
}

// Recall adds objects of one kind that are no longer to be had from their source. They must be fit for a snapshot, and are not changed.
func Recall[T kube.Object](b *Builder, objects []T) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, object := range objects {
		shelf := b.shelves[ResourceOf(object).Kind]
		if _, stocked := slices.BinarySearchFunc(shelf.stock, kube.Object(object), Order); !stocked {
			shelf.objects[keyOf(object)], shelf.sorted = object, nil
		}
	}
}

func (s *shelf) merged() []kube.Object {
	if len(s.stock) == 0 {
		return s.sorted
	} else if len(s.sorted) == 0 {
		return s.stock
	}
	// The stocked state of the autoscaler's status is always the newer, and has no value.
	merged, rest := make([]kube.Object, 0, len(s.stock)+len(s.sorted)), s.stock
	for _, object := range s.sorted {
		i, stocked := slices.BinarySearchFunc(rest, object, Order)
		if merged, rest = append(merged, rest[:i]...), rest[i:]; !stocked {
			merged = append(merged, object)
		} else if compareStates(object, rest[0]) >= 0 || autoscalerStatus(object) != "" {
			merged, rest = append(merged, object), rest[1:]
		}
	}
	return append(merged, rest...)
}

// Absorb adds what a live source has gathered in another builder, which must be done gathering.
func (b *Builder) Absorb(other *Builder) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for kind, theirs := range other.shelves {
		shelf := b.shelves[kind]
		for k, object := range theirs.objects {
			// An object may have been read twice, once with its keys and once without.
			if old, found := shelf.objects[k]; !found || other.provenance[object].Unknown&^b.provenance[old].Unknown == 0 {
				shelf.objects[k], shelf.sorted = object, nil
			}
		}
		maps.Copy(shelf.coverage, theirs.coverage)
		maps.Copy(shelf.missing, theirs.missing)
	}
	for ref, object := range other.custom {
		if AddOnOf(b.custom[ref]) == nil {
			b.custom[ref] = object
		}
	}
	b.secrets.add(other.secrets)
	maps.Copy(b.logs, other.logs)
	maps.Copy(b.provenance, other.provenance)
	maps.Copy(b.failures, other.failures)
	b.unreadable, b.damaged = append(b.unreadable, other.unreadable...), b.damaged || other.damaged
}
