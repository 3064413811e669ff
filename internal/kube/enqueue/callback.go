package enqueue

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Callbacks is a source through which a reconciler lets others requeue its requests. The zero value is ready.
type Callbacks struct {
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Start implements source.Source.
func (c *Callbacks) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c.queue = queue
	return nil
}

// For returns the way to have req reconciled again.
func (c *Callbacks) For(req reconcile.Request) Callback { return Callback{c, req} }

// Callback is one request to one controller. Callbacks are comparable. The zero value enqueues nothing.
type Callback struct {
	to  *Callbacks
	req reconcile.Request
}

// Enqueue queues the request, behind real changes.
func (c Callback) Enqueue() {
	if c.to != nil {
		AtLowPriority(c.to.queue, c.req)
	}
}

// AtLowPriority queues requests at low priority, so that real changes overtake them.
func AtLowPriority(queue workqueue.TypedRateLimitingInterface[reconcile.Request], requests ...reconcile.Request) {
	queue.(priorityqueue.PriorityQueue[reconcile.Request]).
		AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, requests...)
}
