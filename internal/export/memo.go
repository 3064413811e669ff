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
// costs the same in a Service of any size. Forgetting is always safe. T is all
// else that the copies depend on. The zero value is ready.
type Memo[T comparable] struct {
	mu       sync.Mutex
	services map[types.NamespacedName]memoEntry[T]
}

type memoEntry[T comparable] struct {
	given   T
	settled Settled
}

// Recall returns what was last kept for a Service, if the same was given then.
func (m *Memo[T]) Recall(service types.NamespacedName, given T) Settled {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry := m.services[service]; entry.given == given {
		return entry.settled
	}
	return nil
}

// Keep replaces what is known of a Service.
func (m *Memo[T]) Keep(service types.NamespacedName, given T, settled Settled) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.services == nil {
		m.services = map[types.NamespacedName]memoEntry[T]{}
	}
	if delete(m.services, service); len(settled) > 0 {
		m.services[service] = memoEntry[T]{given, settled}
	}
}
