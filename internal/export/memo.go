package export

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Versions are the resourceVersions of a source and of its copy.
type Versions struct{ Source, Copy string }

// Settled has, by name, the versions at which each copy was found to be right.
type Settled map[string]Versions

// Memo lets a reconcile skip the shards that have not changed, so that one change
// costs the same in a Service of any size. Forgetting is always safe. The inputs,
// of type T, are all else that the copies depend on. The zero value is ready.
type Memo[T comparable] struct{ services sync.Map }

type memoEntry[T comparable] struct {
	inputs  T
	settled Settled
}

// Recall returns what was last kept for a Service, if its inputs were the same then.
func (m *Memo[T]) Recall(service types.NamespacedName, inputs T) Settled {
	stored, _ := m.services.Load(service)
	if entry, ok := stored.(memoEntry[T]); ok && entry.inputs == inputs {
		return entry.settled
	}
	return nil
}

// Keep replaces what is known of a Service.
func (m *Memo[T]) Keep(service types.NamespacedName, inputs T, settled Settled) {
	if len(settled) == 0 {
		m.services.Delete(service)
	} else {
		m.services.Store(service, memoEntry[T]{inputs, settled})
	}
}
