package leadercache

import (
	"context"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Sources gives controllers sources that outlive any one View. The zero value is
// ready. Watch is called during set-up, before the first Sync.
type Sources struct {
	kinds []client.Object

	mu      sync.Mutex
	current *Cache
	attach  []func(*Cache)
	notify  []func()
}

// Watch is a source of the events on one kind. Each new View replays all its objects, at low priority.
func (f *Sources) Watch(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	f.kinds = append(f.kinds, kind)
	return source.Func(func(ctx context.Context, q queue) error {
		attach := func(v *Cache) {
			informer, err := v.informers.GetInformer(v.ctx, kind)
			if err == nil {
				err = (&source.Informer{Informer: informer, Handler: h, Predicates: predicates}).Start(ctx, q)
			}
			if err != nil {
				v.end(err)
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.attach = append(f.attach, attach)
		if f.current != nil {
			attach(f.current)
		}
		return nil
	})
}

// Changes is a source that queues requests at its start and whenever a View is
// gained or lost. They have low priority, so that real changes overtake them.
func (f *Sources) Changes(requests func(context.Context) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, q queue) error {
		notify := func() { enqueue.AtLowPriority(q, requests(ctx)...) }
		f.mu.Lock()
		f.notify = append(f.notify, notify)
		f.mu.Unlock()
		go notify()
		return nil
	})
}

// Publish makes v, which is synced or nil, the source of events, and wakes every controller.
func (f *Sources) Publish(v *Cache) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current = v
	if v != nil {
		for _, attach := range f.attach {
			attach(v)
		}
	}
	for _, notify := range f.notify {
		go notify()
	}
}

// Sync lists every watched kind into v. It returns once the cache is complete, or v has ended.
func (f *Sources) Sync(v *Cache) error {
	if err := f.prepare(v); err != nil {
		v.end(err)
		return err
	}
	v.listing.Store(true)
	go func() { v.end(v.informers.Start(log.IntoContext(v.ctx, log.Log.V(1)))) }()
	if v.informers.WaitForCacheSync(v.ctx) {
		v.noteFirstList()
	}
	return v.Err()
}

func (f *Sources) prepare(v *Cache) (err error) {
	v.informers, err = cache.New(v.config, cache.Options{
		HTTPClient: v.http, Scheme: kube.Scheme, Mapper: mapper,
		DefaultNamespaces:           map[string]cache.Config{v.Namespace: {}},
		DefaultTransform:            cache.TransformStripManagedFields(),
		ReaderFailOnMissingInformer: true,
		NewInformer:                 v.newInformer,
		DefaultWatchErrorHandler:    func(_ context.Context, _ *toolscache.Reflector, err error) { v.end(err) },
	})
	if err != nil {
		return err
	}
	for _, kind := range f.kinds {
		if _, err := v.informers.GetInformer(v.ctx, kind); err != nil {
			return err
		}
	}
	cached, err := client.New(v.config, client.Options{
		HTTPClient: v.http, Scheme: kube.Scheme, Mapper: mapper, Cache: &client.CacheOptions{Reader: v.informers},
	})
	v.Cluster = converge.NewCluster(cached, v.Direct)
	return err
}
