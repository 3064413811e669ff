package consul

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
)

// This file is the short cut for the usual change, that of a shard: only its Service is planned. It is taken while the
// last round for the whole set has converged. Whatever it cannot settle alone, it leaves to another such round.

// followUpRequest has low priority, so that no stream of changes keeps the whole set from being planned.
var followUpRequest = enqueue.Named("follow-up")[0]

// changedServices are those with a shard that no plan has seen. The zero value has none.
type changedServices struct {
	mu   sync.Mutex
	keys sets.Set[types.NamespacedName]
}

func (c *changedServices) note(shard *v1alpha1.ResourceExport) []reconcile.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keys == nil {
		c.keys = sets.New[types.NamespacedName]()
	}
	c.keys.Insert(shard.Spec.Key())
	return []reconcile.Request{followUpRequest}
}

func (c *changedServices) take() (keys sets.Set[types.NamespacedName]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys, c.keys = c.keys, nil
	return keys
}

// baseline is how the last round for the whole set ended. It is zero unless that has converged.
type baseline struct {
	cache *leadercache.Cache
	// flawless is set if it has left no problem, and retained nothing.
	flawless bool
}

// followUp plans the changed Services, and keeps the mirror fresh.
func (s *syncer) followUp(ctx context.Context) reconcile.Result {
	whole := s.later.For(enqueue.SingletonRequest(ctx)[0])
	if s.mirror.takeReread() || s.mirror.Catalog == nil {
		s.baseline = baseline{}
		whole.Enqueue()
	}
	if changed := s.changed.take(); changed.Len() > 0 && !s.settle(ctx, changed, whole) {
		whole.Enqueue()
	}
	return reconcile.Result{RequeueAfter: s.mirror.rereadIfDue(ctx, s.Consul, s.later.For(followUpRequest))}
}

// settle plans and applies for some Services. It reports whether that leaves nothing to do, or to tell.
func (s *syncer) settle(ctx context.Context, changed sets.Set[types.NamespacedName], whole enqueue.Callback) bool {
	cache := s.caches.Current()
	if cache == nil || cache != s.baseline.cache {
		return false
	}
	p, err := s.planSome(ctx, cache, changed, whole)
	if err != nil || p.AsksForNames {
		s.baseline = baseline{}
		return false
	}
	changedAt := s.changedAt.Swap(nil)
	outcome, err := s.apply(ctx, p)
	converged := err == nil && len(outcome.Done) == len(p.changes)
	s.observeLag(changedAt, converged, len(outcome.Done) > 0)
	if !converged {
		s.baseline = baseline{}
		return false
	}
	registered := s.mirror.CountOwn()
	s.gauges.wanted.Set(float64(registered))
	s.gauges.registered.Set(float64(registered))
	return s.baseline.flawless && len(p.Problems) == 0 && p.Retained == 0 && registered > 0
}
