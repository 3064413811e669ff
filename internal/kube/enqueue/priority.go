package enqueue

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// serviceWorkers is how many Services a controller works on at once. They mostly wait for API servers.
const serviceWorkers = 16

// newPriority is that of a Service which is not published yet. It comes even after a resync.
const newPriority = 2 * handler.LowPriority

// ServiceOptions returns the options of an elected controller whose requests are Services.
//
// A Service that is published already goes first. It may have an endpoint to remove,
// whereas a new one only adds, and thousands of those can come at once.
func ServiceOptions(published func(reconcile.Request) bool) controller.Options {
	options := ElectedOptions(serviceWorkers)
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) queue {
		q := priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
		return publishedFirst{q, published}
	}
	return options
}

// BehindFirst adds to ServiceOptions. After a start every Service is queued at low priority, and nearly all turn out
// to need no write. Those that behind can tell have changed meanwhile do not wait for the rest. It must be quick.
func BehindFirst(options controller.Options, behind func(reconcile.Request) bool) controller.Options {
	newQueue := options.NewQueue
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) queue {
		return behindFirst{newQueue(name, limiter).(publishedFirst), behind}
	}
	return options
}

type behindFirst struct {
	publishedFirst
	behind func(reconcile.Request) bool
}

func (q behindFirst) AddWithOpts(o priorityqueue.AddOpts, requests ...reconcile.Request) {
	asked := o.Priority
	for _, req := range requests {
		o.Priority = asked
		if ptr.Deref(asked, 0) < 0 && q.behind(req) {
			o.Priority = nil
		}
		q.publishedFirst.AddWithOpts(o, req)
	}
}

// urgentPriority goes before that of any ordinary event.
const urgentPriority = 100

// UrgentFirst is Always for very many requests, of which some must not wait for the rest.
// For each event, urgency returns the test of whether a request is one of those.
func UrgentFirst(
	requests func(context.Context) []reconcile.Request, urgency func(context.Context) func(reconcile.Request) bool,
) handler.EventHandler {
	return onEvery(func(ctx context.Context, _ client.Object, q queue) {
		isUrgent := urgency(ctx)
		var rest []reconcile.Request
		for _, req := range requests(ctx) {
			if isUrgent(req) {
				q.(priorityqueue.PriorityQueue[reconcile.Request]).
					AddWithOpts(priorityqueue.AddOpts{Priority: new(urgentPriority)}, req)
			} else {
				rest = append(rest, req)
			}
		}
		for _, req := range rest {
			q.Add(req)
		}
	})
}

type publishedFirst struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	published func(reconcile.Request) bool
}

func (q publishedFirst) Add(req reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, req) }

func (q publishedFirst) AddWithOpts(o priorityqueue.AddOpts, requests ...reconcile.Request) {
	// A retry asks for the priority that it had, which may be from before it was published.
	asked := max(ptr.Deref(o.Priority, 0), handler.LowPriority)
	for _, req := range requests {
		o.Priority = new(newPriority)
		if q.published(req) {
			o.Priority = &asked
		}
		q.PriorityQueue.AddWithOpts(o, req)
	}
}
