package leadercache

import (
	"context"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Sources gives controllers sources that outlive any one Cache. The zero value is
// ready. Watch is called during set-up, before the first Sync.
type Sources struct {
	kinds []client.Object

	mu      sync.Mutex
	current *Cache
	attach  []func(*Cache)
	notify  []func()
}

// Watch is a source of the events on one kind. Each new Cache replays all its objects, at low priority.
func (s *Sources) Watch(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	s.kinds = append(s.kinds, kind)
	return source.Func(func(ctx context.Context, q queue) error {
		attach := func(c *Cache) {
			informer, err := c.informers.GetInformer(c.ctx, kind)
			if err == nil {
				err = (&source.Informer{Informer: informer, Handler: h, Predicates: predicates}).Start(ctx, q)
			}
			if err != nil {
				c.end(err)
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.attach = append(s.attach, attach)
		if s.current != nil {
			attach(s.current)
		}
		return nil
	})
}

// Changes is a source that queues requests at its start and whenever a Cache is
// gained or lost. They have low priority, so that real changes overtake them.
func (s *Sources) Changes(requests func(context.Context) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, q queue) error {
		notify := func() { enqueue.AtLowPriority(q, requests(ctx)...) }
		s.mu.Lock()
		s.notify = append(s.notify, notify)
		s.mu.Unlock()
		go notify()
		return nil
	})
}

// Publish makes c, which is synced or nil, the source of events, and enqueues every controller's work.
func (s *Sources) Publish(c *Cache) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = c
	if c != nil {
		for _, attach := range s.attach {
			attach(c)
		}
	}
	for _, notify := range s.notify {
		go notify()
	}
}

// Sync lists every watched kind into c. It returns once the cache is complete, or c has ended.
func (s *Sources) Sync(c *Cache) error {
	if err := s.prepare(c); err != nil {
		c.end(err)
		return err
	}
	c.listing.Store(true)
	c.history.begin()
	first := c.conn.Load()
	go func() { c.end(c.informers.Start(log.IntoContext(c.ctx, log.Log.V(1)))) }()
	if !c.informers.WaitForCacheSync(first.ctx) {
		c.end(ErrDisconnected) // Half a list cannot be resumed.
		return c.Err()
	}
	c.reader = withdrawal.NewReader(clock.RealClock{}, c.AllExports(), c.Members())
	go c.resumeAfterGaps()
	return c.Err()
}

func (s *Sources) prepare(c *Cache) (err error) {
	c.informers, err = cache.New(c.config, cache.Options{
		HTTPClient:                  c.http,
		Scheme:                      kube.Scheme,
		Mapper:                      mapper,
		DefaultNamespaces:           map[string]cache.Config{c.Namespace: {}},
		DefaultTransform:            cache.TransformStripManagedFields(),
		ReaderFailOnMissingInformer: true,
		NewInformer:                 c.newInformer,
		DefaultWatchErrorHandler:    func(_ context.Context, _ *toolscache.Reflector, err error) { c.end(err) },
	})
	if err != nil {
		return err
	}
	for _, kind := range s.kinds {
		if _, err := c.informers.GetInformer(c.ctx, kind); err != nil {
			return err
		}
	}
	c.Cluster = converge.NewCluster(cachedClient{Client: c.Direct, informers: c.informers}, c.Direct)
	return nil
}
