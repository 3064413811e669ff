package wake

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Later is a source through which a reconciler lets others wake it. The zero value is ready.
type Later struct {
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Start implements source.Source.
func (l *Later) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	l.queue = queue
	return nil
}

// Call returns the way to have req reconciled again.
func (l *Later) Call(req reconcile.Request) Call { return Call{l, req} }

// Call is one request to one controller. Calls are comparable. The zero value wakes nobody.
type Call struct {
	to  *Later
	req reconcile.Request
}

// Wake queues the request, behind real changes.
func (c Call) Wake() {
	if c.to != nil {
		Gently(c.to.queue, c.req)
	}
}

// Gently queues requests at low priority, so that real changes overtake them.
func Gently(queue workqueue.TypedRateLimitingInterface[reconcile.Request], requests ...reconcile.Request) {
	queue.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, requests...)
}
