package registry

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/endpoints"
)

// watchTimeout bounds how long a watch outlasts its caller's rights.
const watchTimeout = 30 * time.Minute

// Watch sends the live records of a Service or a Namespace, and then each change.
func (s *service) Watch(
	ctx context.Context, request *rpc.FindRequest, stream *connect.ServerStream[rpc.WatchResponse],
) error {
	if err := checkComplete(request); err != nil {
		return err
	}
	if _, err := s.access.allow(ctx, "watch", request.GetNamespace()); err != nil {
		return err
	}
	defer s.watches.Add(-1)
	if s.watches.Add(1) > int64(s.limits.Watches) {
		return refusef(connect.CodeResourceExhausted,
			"this replica serves %d watches, which is the most", s.limits.Watches)
	}
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()

	w := &watch{
		request: request,
		stream:  stream,
		store:   s.store,
		queue:   workqueue.NewTypedDelayingQueue[string](),
		sent:    map[string]*v1alpha1.LeasedEndpoint{},
	}
	context.AfterFunc(ctx, w.queue.ShutDown)
	registration, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    w.enqueue,
		UpdateFunc: func(_, obj any) { w.enqueue(obj) },
		DeleteFunc: w.enqueue,
	})
	if err != nil {
		return err
	}
	defer s.informer.RemoveEventHandler(registration) //nolint:errcheck // It was added.
	return w.run(ctx, s.liveRecords(request))
}

// watch is one call of Watch.
type watch struct {
	request *rpc.FindRequest
	stream  *connect.ServerStream[rpc.WatchResponse]
	store   *records.Store
	// queue has the name of each record that has changed or is due to expire. Since it has only names, a slow caller
	// skips states and delays nobody.
	queue workqueue.TypedDelayingInterface[string]
	// sent has the records that the caller knows, by name.
	sent map[string]*v1alpha1.LeasedEndpoint
}

func (w *watch) enqueue(obj any) {
	if key, err := cache.DeletionHandlingObjectToName(obj); err == nil && key.Namespace == w.request.GetNamespace() {
		w.queue.Add(key.Name)
	}
}

// run sends the initial records in one message, and then the changes until the queue is shut down.
func (w *watch) run(ctx context.Context, initial []*v1alpha1.LeasedEndpoint) error {
	for _, record := range initial {
		w.sent[record.Name] = record
	}
	err := w.stream.Send(&rpc.WatchResponse{Records: recordsOf(initial)})
	for err == nil {
		name, shutDown := w.queue.Get()
		if shutDown {
			return nil
		}
		w.queue.Done(name)
		err = w.sendChange(ctx, name)
	}
	return err
}

// sendChange tells the caller if a record is new, changed or gone. A renewal is no change.
func (w *watch) sendChange(ctx context.Context, name string) error {
	record, err := w.store.Read(ctx, client.ObjectKey{Namespace: w.request.GetNamespace(), Name: name})
	switch known := w.sent[name]; {
	case err != nil:
		return connect.NewError(connect.CodeUnavailable, err)
	case record != nil && w.store.Live(record) && w.asksFor(record):
		w.queue.AddAfter(name, w.store.NextCheck(record))
		w.sent[name] = record
		if known == nil || endpoints.RecordChanged(known, record) {
			return w.stream.Send(&rpc.WatchResponse{Records: []*rpc.Record{recordOf(record)}})
		}
	case known != nil:
		delete(w.sent, name)
		return w.stream.Send(&rpc.WatchResponse{Gone: []string{name}})
	}
	return nil
}

func (w *watch) asksFor(record *v1alpha1.LeasedEndpoint) bool {
	return w.request.GetService() == "" || w.request.GetService() == record.Spec.Service
}
