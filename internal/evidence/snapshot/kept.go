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
		b.noteProvenance(kept.Object, kept.from)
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
			shelf.put(object)
		}
	}
}

// merged returns the stocked and the added objects in one order.
func (s *shelf) merged() []kube.Object {
	if len(s.stock) == 0 {
		return s.sorted
	}
	if len(s.sorted) == 0 {
		return s.stock
	}
	merged := make([]kube.Object, 0, len(s.stock)+len(s.sorted))
	stock := s.stock
	for _, added := range s.sorted {
		i, stocked := slices.BinarySearchFunc(stock, added, Order)
		merged = append(merged, stock[:i]...)
		stock = stock[i:]
		switch {
		case !stocked:
			merged = append(merged, added)
		// The stocked state of the autoscaler's status is always the newer, but it lacks the value.
		case compareStates(added, stock[0]) >= 0, autoscalerStatus(added) != "":
			merged = append(merged, added)
			stock = stock[1:]
		}
	}
	return append(merged, stock...)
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
				shelf.put(object)
			}
		}
		maps.Copy(shelf.coverage, theirs.coverage)
		maps.Copy(shelf.missing, theirs.missing)
	}
	for ref, object := range other.custom {
		if AddOnOf(object) != nil {
			b.custom[ref] = object
		} else {
			b.addCustom(object, other.provenance[object])
		}
	}
	b.secrets.add(other.secrets)
	maps.Copy(b.logs, other.logs)
	maps.Copy(b.provenance, other.provenance)
	maps.Copy(b.failures, other.failures)
	b.unreadable = append(b.unreadable, other.unreadable...)
	b.damaged = b.damaged || other.damaged
}
