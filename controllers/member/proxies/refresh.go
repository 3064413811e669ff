package proxies

import (
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// refresher puts the replicas that serve into each slice that lists any. The importer would write the same, but
// its replica may have died with the proxy's Node. So this runs on every replica, and its requests are slices.
type refresher struct {
	*link.Link
	listing kube.Index[*discoveryv1.EndpointSlice]
}

const (
	// listingKey is the one key of the index.
	listingKey     = ""
	refreshWorkers = 8
)

func setupRefresh(mgr manager.Manager, l *link.Link) (err error) {
	r := &refresher{Link: l}
	r.listing, err = kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, "proxies", listingKeys)
	if err != nil {
		return err
	}
	standingChanged := enqueue.When(func(before, after *coordinationv1.Lease) bool {
		was, _ := replicas.ReportOn(before)
		is, _ := replicas.ReportOn(after)
		return replicas.StandingChanged(was, is)
	})
	options := enqueue.EveryReplicaOptions()
	options.MaxConcurrentReconciles = refreshWorkers
	return builder.ControllerManagedBy(mgr).Named("proxy-refresh").WithOptions(options).
		Watches(&coordinationv1.Lease{}, enqueue.UrgentFirst(r.all, r.inUse),
			builder.WithPredicates(TheirLeases, standingChanged)).
		Complete(converge.RetryingRejections(r))
}

func listingKeys(slice *discoveryv1.EndpointSlice) []string {
	if _, ok := serviceimport.ListsProxies(slice); ok {
		return []string{listingKey}
	}
	return nil
}

func (r *refresher) all(context.Context) (requests []reconcile.Request) {
	for _, slice := range r.listing.Get(listingKey) {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(slice)})
	}
	return requests
}

// inUse returns a test of whether a slice's listeners have had a connection in the last minutes.
func (r *refresher) inUse(ctx context.Context) func(reconcile.Request) bool {
	all, _ := Replicas(ctx, r.Link) // Without them none goes first.
	isRecent := func(port discoveryv1.EndpointPort) bool { return all.Recent(ptr.Deref(port.Port, 0)) }
	return func(req reconcile.Request) bool {
		slice, _ := kube.Peek[discoveryv1.EndpointSlice](ctx, r.Local, req.NamespacedName)
		return slices.ContainsFunc(kube.OrNew(slice).Ports, isRecent)
	}
}

func (r *refresher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	all, err := Replicas(ctx, r.Link)
	if err != nil {
		return reconcile.Result{}, err
	}
	_, err = converge.For[discoveryv1.EndpointSlice](r.Local, nil).Converge(ctx, req.NamespacedName,
		func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
			if current == nil || len(current.Endpoints) == 0 || listingKeys(current) == nil {
				return current
			}
			// With none left it is for the importer to give the traffic to others.
			if endpoints := all.Serving().Endpoints(current.AddressType, current.Endpoints[0]); len(endpoints) > 0 {
				current.Endpoints = endpoints
			}
			return current
		})
	_, err = problem.Split(err) // The importer tells of a slice that cannot be written.
	return reconcile.Result{}, err
}
