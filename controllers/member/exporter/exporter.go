// Package exporter publishes a member's Services on the leader: one export for
// the Service, and a shard for each of its EndpointSlices.
package exporter

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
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
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
)

// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports,verbs=get;list;watch
// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports/status,verbs=update
// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

type exporter struct {
	*link.Link
	origins *origin.Finder
	onNode  kube.Index[*discoveryv1.EndpointSlice]
	memo    export.Memo[shardInputs]
	granted granted
	pending pending
	// renumberings counts the changes to the Pod CIDRs of Nodes that have an exported endpoint.
	renumberings atomic.Uint64
}

// Setup adds the exporter to mgr.
func Setup(mgr manager.Manager, l *link.Link, origins *origin.Finder) error {
	onNode, err := kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, "exporter", byAgentLease)
	if err != nil {
		return err
	}
	e := &exporter{
		Link:    l,
		origins: origins,
		onNode:  onNode,
		pending: pending{since: map[types.NamespacedName]time.Time{}},
	}
	l.Ledger.Expect(e.all)

	own := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		spec := &obj.(*v1alpha1.ResourceExport).Spec
		return spec.Kind != v1alpha1.KindClusterInfo && l.IsSelf(spec.ClusterID)
	})
	self := predicate.NewPredicateFuncs(func(obj client.Object) bool { return l.IsSelf(obj.GetName()) })
	all, restricted := enqueue.Always(e.all), enqueue.Always(e.restricted)
	return builder.ControllerManagedBy(mgr).Named("exporter").
		WithOptions(enqueue.BehindFirst(enqueue.ServiceOptions(e.isPublished), e.isBehind)).
		For(&mcs.ServiceExport{}).
		Watches(&corev1.Service{}, &handler.EnqueueRequestForObject{}).
		Watches(&mcs.ServiceImport{}, enqueue.By(e.ifExported), builder.WithPredicates(agreementChanged)).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(ofSlice)).
		Watches(&v1alpha1.ClusterSet{}, all, builder.WithPredicates(setChanged)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.ByChange(e.afterTunnelled)).
		Watches(&v1alpha1.ClusterSet{}, restricted, builder.WithPredicates(accessChanged)).
		Watches(&v1alpha1.ClusterInfoImport{}, restricted,
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&coordinationv1.Lease{}, enqueue.By(e.behindLease), builder.WithPredicates(receiptsChanged)).
		Watches(&corev1.Node{}, enqueue.By(e.afterPodCIDRs), builder.WithPredicates(podCIDRsChanged)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, enqueue.ExportedService, own)).
		WatchesRawSource(
			l.Watch(&v1alpha1.ResourceImport{}, enqueue.ImportedService, enqueue.OfKind(v1alpha1.KindService))).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, all, self, admissionChanged)).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, enqueue.ByChange(e.afterGrant))).
		WatchesRawSource(l.Changes(e.all)).
		Complete(converge.RetryingRejections(e))
}

func (e *exporter) isPublished(req reconcile.Request) bool {
	leader, self := e.Connection()
	return leader == nil || slices.ContainsFunc(leader.Exports(leadercache.OfService(req.NamespacedName)),
		func(export *v1alpha1.ResourceExport) bool { return export.Spec.ClusterID == self })
}

func (e *exporter) isBehind(req reconcile.Request) bool {
	leader, self := e.Connection()
	return leader != nil &&
		e.origins.Outdated(self, req.NamespacedName, leader.Exports(leadercache.OfService(req.NamespacedName)))
}

func (e *exporter) ifExported(imported *mcs.ServiceImport) []reconcile.Request {
	if key := client.ObjectKeyFromObject(imported); e.origins.IsExported(key) {
		return enqueue.Service(key)
	}
	return nil
}

// The export names those that are older, and the Agreement tells which they are.
var agreementChanged = enqueue.When(func(before, after *mcs.ServiceImport) bool {
	return before.Annotations[v1alpha1.AnnotationAgreement] != after.Annotations[v1alpha1.AnnotationAgreement]
})

func ofSlice(slice *discoveryv1.EndpointSlice) []reconcile.Request {
	if service, ok := origin.ServiceOf(slice); ok {
		return enqueue.Service(service)
	}
	return nil
}

// Whether a preference is mistyped depends on who is in the set, and how long a withdrawal stays, on the lease.
var setChanged = enqueue.When(func(before, after *v1alpha1.ClusterSet) bool {
	sameID := func(a, b v1alpha1.Peer) bool { return a.ClusterID == b.ClusterID }
	return before.Status.Lease() != after.Status.Lease() ||
		before.HasDeclared() != after.HasDeclared() ||
		!slices.Equal(before.Status.ServiceCIDRs, after.Status.ServiceCIDRs) ||
		before.ProxyOnly() != after.ProxyOnly() ||
		before.Offers(v1alpha1.PathProxy) != after.Offers(v1alpha1.PathProxy) ||
		before.HasAgents() != after.HasAgents() || before.Spec.Ingress != after.Spec.Ingress ||
		!slices.Equal(before.Status.ExportNamespaces, after.Status.ExportNamespaces) ||
		!slices.EqualFunc(before.Status.Peers, after.Status.Peers, sameID)
})

var admissionChanged = enqueue.When(func(before, after *v1alpha1.MemberCluster) bool {
	return before.Status.State.Gone() != after.Status.State.Gone() ||
		!slices.Equal(before.Spec.Namespaces, after.Spec.Namespaces)
})

// all returns every Service that is exported, here or on the leader.
func (e *exporter) all(ctx context.Context) (requests []reconcile.Request) {
	for _, export := range e.origins.Exports() {
		requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(export))...)
	}
	if state, _ := e.State(ctx); state.Leader != nil { // Without a state there is no leader to ask.
		published := state.Leader.Exports(leadercache.OfCluster(state.Set.Spec.ClusterID))
		requests = append(requests, enqueue.ServicesOf(published)...)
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
		e.Updates.Note(req, nil)
		return reconcile.Result{}, e.reportLeft(ctx, req.NamespacedName)
	}
	p, err := e.gather(ctx, state, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	e.Ledger.Want(req, p.origin.Wanted(state.Set.Spec.ClusterID))
	accessErr := e.reportAccess(ctx, p)

	mayPublish, err := state.MayPublish(ctx)
	result := outcome{failure: err}
	if mayPublish && state.Set.HasDeclared() { // Until then, a headless Service's IP families would be a guess.
		result = p.publish(ctx, &e.memo)
		e.Ledger.Tried(state.Leader.Serial, req)
	}
	if state.Leader != nil && state.Leader.Err() != nil {
		return reconcile.Result{}, accessErr // The link enqueues us when it knows more.
	}
	e.Updates.Note(req, result.stale)
	if err := errors.Join(accessErr, result.failure, e.report(ctx, p, result)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.requeue.After()}, nil
}
