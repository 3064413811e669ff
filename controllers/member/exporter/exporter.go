// Package exporter publishes a member's Services on the leader: one export for
// the Service, and a shard for each of its EndpointSlices.
package exporter

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
)

// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports,verbs=get;list;watch
// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports/status,verbs=update
// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

type exporter struct {
	*link.Link
	origins  *origin.Finder
	exported kube.Index[*mcs.ServiceExport]
	// memo is good for one View, whose serial it is given.
	memo     export.Memo[uint64]
	patience patience
}

// Setup adds the exporter to mgr.
func Setup(mgr manager.Manager, l *link.Link, origins *origin.Finder) error {
	exported, err := kube.AddIndex(mgr.GetCache(), &mcs.ServiceExport{}, "exporter", func(*mcs.ServiceExport) []string { return nil })
	if err != nil {
		return err
	}
	e := &exporter{Link: l, origins: origins, exported: exported}
	l.Ledger.Expect(e.all)
	own := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		spec := &obj.(*v1alpha1.ResourceExport).Spec
		return spec.Kind != v1alpha1.KindClusterInfo && l.IsSelf(spec.ClusterID)
	})
	self := predicate.NewPredicateFuncs(func(obj client.Object) bool { return l.IsSelf(obj.GetName()) })
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request { return e.all(ctx) })
	return builder.ControllerManagedBy(mgr).Named("exporter").WithOptions(enqueue.ElectedOptions(enqueue.ServiceWorkers)).
		For(&mcs.ServiceExport{}).
		Watches(&corev1.Service{}, &handler.EnqueueRequestForObject{}).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(func(slice *discoveryv1.EndpointSlice) []reconcile.Request {
			if service, ok := origin.ServiceOf(slice); ok {
				return enqueue.Service(service)
			}
			return nil
		})).
		// Whether a preference is mistyped depends on who is in the set, and how long a withdrawal stays, on the lease.
		Watches(&v1alpha1.ClusterSet{}, all, builder.WithPredicates(enqueue.When(func(before, after *v1alpha1.ClusterSet) bool {
			return before.Status.Lease() != after.Status.Lease() ||
				!slices.EqualFunc(before.Status.Peers, after.Status.Peers, func(a, b v1alpha1.Peer) bool { return a.ClusterID == b.ClusterID })
		}))).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, enqueue.ExportedService, own)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, enqueue.ImportedService, enqueue.OfKind(v1alpha1.KindService))).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, all, self, enqueue.When(func(before, after *v1alpha1.MemberCluster) bool {
			return before.Status.State.Gone() != after.Status.State.Gone()
		}))).
		WatchesRawSource(l.Changes(e.all)).
		Complete(e)
}

// all returns every Service that is exported, here or on the leader.
func (e *exporter) all(ctx context.Context) (requests []reconcile.Request) {
	for _, export := range e.exported.All() {
		requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(export))...)
	}
	if state, _ := e.State(ctx); state.Leader != nil { // Without a state there is no View to ask.
		requests = append(requests, enqueue.ServicesOf(state.Leader.Exports(leadercache.OfCluster(state.Set.Spec.ClusterID)))...)
	}
	return requests
}

func (e *exporter) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	state, err := e.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	if state.Set == nil {
		e.Ledger.Want(req, nil)
		return reconcile.Result{}, e.reportLeft(ctx, req.NamespacedName)
	}
	o, err := e.origins.Find(ctx, state.Set, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}

	e.Ledger.Want(req, o.Wanted(state.Set.Spec.ClusterID))
	p := publication{State: state, service: req.NamespacedName, origin: o}
	mayPublish, err := state.MayPublish(ctx)
	if mayPublish {
		err = p.publish(ctx, &e.memo)
		e.Ledger.Tried(state.Leader, req)
	}
	if state.Leader != nil && state.Leader.Err() != nil {
		return reconcile.Result{}, nil // The link wakes us when it knows more.
	}
	if err := errors.Join(err, e.report(ctx, &p, err)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.again.After()}, nil
}
