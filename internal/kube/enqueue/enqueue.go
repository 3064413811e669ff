// Package enqueue has the few ways in which Atoll's controllers queue their work.
// It imports no other part of Atoll but the API types.
package enqueue

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// SingletonRequest is the one request of a controller that has one thing to look after.
func SingletonRequest(context.Context) []reconcile.Request { return Named("only") }

// Singleton queues the SingletonRequest for every event.
var Singleton = Always(SingletonRequest)

// Always queues the same requests for every event.
func Always(requests func(context.Context) []reconcile.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		return requests(ctx)
	})
}

// Named returns the request for a name without a Namespace.
func Named(name string) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: name}}}
}

// By queues the requests that an object of type T maps to.
func By[T client.Object](requests func(T) []reconcile.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		return requests(obj.(T))
	})
}

// ByChange queues the requests that a change to an object maps to. before is nil for a creation, and after for a
// deletion. The initial list is no change.
func ByChange[T client.Object](requests func(before, after T) []reconcile.Request) handler.EventHandler {
	add := func(q queue, before, after client.Object) {
		was, _ := before.(T)
		is, _ := after.(T)
		for _, req := range requests(was, is) {
			q.Add(req)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			if !e.IsInInitialList {
				add(q, nil, e.Object)
			}
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { add(q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { add(q, e.Object, nil) },
	}
}

// Later is By at low priority.
func Later[T client.Object](requests func(T) []reconcile.Request) handler.EventHandler {
	return onEvery(func(_ context.Context, obj client.Object, q queue) { AtLowPriority(q, requests(obj.(T))...) })
}

// After queues the SingletonRequest a while after an event, so that one reconcile covers many.
func After(delay time.Duration) handler.EventHandler {
	return onEvery(func(ctx context.Context, _ client.Object, q queue) { q.AddAfter(SingletonRequest(ctx)[0], delay) })
}

// onEvery calls add with the object as each event leaves it.
func onEvery(add func(context.Context, client.Object, queue)) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { add(ctx, e.ObjectNew, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, e.Object, q) },
	}
}

// ElectedOptions returns the options of a controller that runs on the elected replica.
// Its watches start on the standby too, so that a handover finds warm caches.
func ElectedOptions(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		EnableWarmup:            new(true),
		// The default backs off to a quarter of an hour, and a dead endpoint would linger that long.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](
			10*time.Millisecond, 5*time.Second),
	}
}

// EveryReplicaOptions returns the options of a controller that does not wait to be elected.
func EveryReplicaOptions() controller.Options {
	options := ElectedOptions(1)
	options.NeedLeaderElection, options.EnableWarmup = new(false), nil
	return options
}

// OfKind passes the ResourceExports and ResourceImports of some kinds.
func OfKind(kinds ...v1alpha1.ResourceKind) predicate.Predicate {
	return predicate.NewPredicateFuncs(func(obj client.Object) bool {
		switch obj := obj.(type) {
		case *v1alpha1.ResourceExport:
			return slices.Contains(kinds, obj.Spec.Kind)
		case *v1alpha1.ResourceImport:
			return slices.Contains(kinds, obj.Spec.Kind)
		}
		return false
	})
}

// SingletonOnMessage queues the SingletonRequest for every message on a channel.
var SingletonOnMessage = handler.TypedEnqueueRequestsFromMapFunc(
	func(ctx context.Context, _ struct{}) []reconcile.Request { return SingletonRequest(ctx) })

// Service returns the request for a Service.
func Service(key types.NamespacedName) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: key}}
}

// ExportedService queues the Service that a ResourceExport is about.
var ExportedService = By(func(e *v1alpha1.ResourceExport) []reconcile.Request { return Service(e.Spec.Key()) })

// ImportedService queues the Service that a ResourceImport is about.
var ImportedService = By(func(i *v1alpha1.ResourceImport) []reconcile.Request { return Service(i.Spec.Key()) })

// When passes creations and deletions, and the updates that matter.
func When[T client.Object](matters func(before, after T) bool) predicate.Predicate {
	return predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool { return matters(e.ObjectOld.(T), e.ObjectNew.(T)) },
	}
}

// OnCreateOrDelete passes creations and deletions.
var OnCreateOrDelete = When(func(_, _ client.Object) bool { return false })

// ServicesOf returns the Services that some exports are about.
func ServicesOf(exports []*v1alpha1.ResourceExport) (requests []reconcile.Request) {
	for _, export := range exports {
		if export.Spec.Kind == v1alpha1.KindService {
			requests = append(requests, Service(export.Spec.Key())...)
		}
	}
	return requests
}

// Soonest gathers the times at which a reconcile must run again. The zero value has none.
// Within is safe for concurrent use.
type Soonest struct {
	mu    sync.Mutex
	after time.Duration
}

// Within asks for a reconcile after d at the latest. Zero asks for none.
func (s *Soonest) Within(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d > 0 && (s.after == 0 || d < s.after) {
		s.after = d
	}
}

// After is the RequeueAfter that serves every request.
func (s *Soonest) After() time.Duration { return s.after }
