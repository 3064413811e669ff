package simulate

import (
	"context"
	"reflect"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/kube/converge"
)

// cache is a process's informers of one store. Each kind lags on its own, as each has a watch of its own.
type cache struct {
	converge.Cluster
	objects objects
	watches map[kind]*watch
	// ended is set with its process, or when the store is restored.
	ended bool
}

type watch struct {
	*task
	pending      []event
	stalledUntil time.Time
}

// informer makes the caches of one process, one after another.
type informer struct {
	scheduler *scheduler
	from      connection
	// handle is told of each event, once the cache has it.
	handle  func(client.Object)
	kinds   []kind
	tasks   []*task
	current *cache
}

func newInformer(
	s *scheduler, p *process, from connection, handle func(client.Object), kinds ...client.Object,
) *informer {
	i := &informer{scheduler: s, from: from, handle: handle}
	for _, obj := range kinds {
		k := reflect.TypeOf(obj)
		i.kinds = append(i.kinds, k)
		i.tasks = append(i.tasks, p.add(func() (time.Duration, error) { return i.deliver(k) }))
	}
	return i
}

// synced returns the cache, or nil if there is none.
func (i *informer) synced() *cache {
	if i.current == nil || i.current.ended {
		return nil
	}
	return i.current
}

// list makes a new cache.
func (i *informer) list() error {
	if i.from.down() {
		return errUnreachable
	}
	i.end()
	c := &cache{objects: i.from.store.objects.clone(), watches: map[kind]*watch{}}
	c.Cluster = converge.NewCluster(cachedClient{i.from, c.objects}, i.from)
	for n, k := range i.kinds {
		c.watches[k] = &watch{task: i.tasks[n]}
	}
	i.from.store.caches = append(i.from.store.caches, c)
	i.current = c
	return nil
}

func (i *informer) end() {
	if i.current != nil {
		i.current.ended = true
	}
}

// stall holds up the events of one kind.
func (i *informer) stall(until time.Time) {
	if c := i.synced(); c != nil {
		c.watches[pick(i.scheduler.Rand, i.kinds)].stalledUntil = until
	}
}

// deliver passes on the first few events of a kind.
func (i *informer) deliver(k kind) (time.Duration, error) {
	c := i.synced()
	if c == nil || len(c.watches[k].pending) == 0 {
		return 0, nil
	}
	w := c.watches[k]
	if i.from.down() || lasts(w.stalledUntil) {
		return 0, errUnreachable
	}
	count := 1 + i.scheduler.IntN(len(w.pending))
	for _, e := range w.pending[:count] {
		c.objects.apply(e)
		i.handle(e.object)
	}
	if w.pending = slices.Delete(w.pending, 0, count); len(w.pending) > 0 {
		w.Enqueue()
	}
	return 0, nil
}

func (c *cache) receive(e event) {
	if w := c.watches[reflect.TypeOf(e.object)]; w != nil {
		w.pending = append(w.pending, e)
		w.Enqueue()
	}
}

type cachedClient struct {
	connection
	cached objects
}

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, o ...client.GetOption) error {
	return c.cached.Get(ctx, key, into, o...)
}
