package registry

import (
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
)

// watchLife bounds how long a watch outlasts its caller's rights.
const watchLife = 30 * time.Minute

// Watch looks at a record when it changes, and when it is due to expire. A slow caller skips states, and holds up nobody.
func (s *service) Watch(ctx context.Context, request *rpc.FindRequest, stream *connect.ServerStream[rpc.WatchResponse]) error {
	if _, err := s.gate.allow(ctx, "watch", request.GetNamespace()); err != nil {
		return err
	}
	defer s.watches.Add(-1)
	if s.watches.Add(1) > int64(s.Watches) {
		return refusef(connect.CodeResourceExhausted, "this replica serves %d watches, which is the most", s.Watches)
	}
	ctx, cancel := context.WithTimeout(ctx, watchLife)
	defer cancel()
	due := workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, due.ShutDown)
	defer context.AfterFunc(s.closing, cancel)()
	notice := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil && name.Namespace == request.GetNamespace() {
			due.Add(name.Name)
		}
	}
	registration, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: notice, DeleteFunc: notice, UpdateFunc: func(_, obj any) { notice(obj) }})
	if err != nil {
		return err
	}
	defer s.informer.RemoveEventHandler(registration) //nolint:errcheck // It was added.

	sent, first := map[string]*v1alpha1.LeasedEndpoint{}, &rpc.WatchResponse{}
	for _, record := range s.live(request) {
		sent[record.Name], first.Records = record, append(first.Records, recordOf(record))
	}
	for err = stream.Send(first); err == nil; {
		name, ended := due.Get()
		if due.Done(name); ended {
			return nil
		}
		record, failed := s.store.Read(ctx, client.ObjectKey{Namespace: request.GetNamespace(), Name: name})
		switch was := sent[name]; {
		case failed != nil:
			return explain(failed)
		case record != nil && record.Live(time.Now()) && slices.Contains([]string{"", record.Spec.Service}, request.GetService()):
			due.AddAfter(name, time.Until(record.Spec.ExpiresAt.Time))
			if sent[name] = record; was == nil || records.Changed(was, record) {
				err = stream.Send(&rpc.WatchResponse{Records: []*rpc.Record{recordOf(record)}})
			}
		case was != nil:
			delete(sent, name)
			err = stream.Send(&rpc.WatchResponse{Gone: []string{name}})
		}
	}
	return err
}
