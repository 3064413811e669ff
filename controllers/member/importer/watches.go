package importer

import (
	"context"
	"slices"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/controllers/member/proxies"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport"
)

// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceimports,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceimports/status,verbs=update
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=get;list;watch;create;update;delete
// OpenShift asks for this of whoever writes a slice with the cluster's own addresses.
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices/restricted,verbs=create
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

// anyService is the key under which an index has all that Atoll derived.
const anyService = ""

// splitters is the key under which it has those slices. No Service has it, since it lacks a Namespace.
const splitters = "splitters"

func setupServices(mgr manager.Manager, l *link.Link, origins *origin.Finder) error {
	s := &services{Link: l, origins: origins, retained: newRetainedSlices(), justClosed: utilcache.NewExpiring()}
	s.lag = newPropagationLag()
	s.networks.ownNodes.Derive = nodeAddresses
	s.allocator = sync.OnceValue(s.restoreListeners)
	if err := s.addIndexes(mgr.GetCache()); err != nil {
		return err
	}

	// Our own shards are no news: we have their sources.
	news := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		spec := &obj.(*v1alpha1.ResourceExport).Spec
		return spec.Kind == v1alpha1.KindService || spec.Kind == v1alpha1.KindEndpoints && !l.IsSelf(spec.ClusterID)
	})
	all := enqueue.Always(s.all)
	networks := enqueue.Always(s.networks.invalidate)
	only := builder.WithPredicates
	return builder.ControllerManagedBy(mgr).Named("importer").
		WithOptions(enqueue.BehindFirst(enqueue.ServiceOptions(s.hasCopies), s.isBehind)).
		For(&mcs.ServiceImport{}).
		Watches(&mcs.ServiceExport{}, &handler.EnqueueRequestForObject{}, only(origin.ExportChanged)).
		Watches(&corev1.Service{}, enqueue.By(s.ofService)).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(ofSlice)).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(s.inNamespace), only(startsTerminating)).
		Watches(&v1alpha1.ClusterSet{}, all, only(membershipChanged)).
		Watches(&v1alpha1.ClusterSet{}, networks).
		Watches(&corev1.Node{}, s.networks.ownNodes.Forgetting(s.networks.invalidate), only(addressesChanged)).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, networks)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, networks, enqueue.OfKind(v1alpha1.KindClusterInfo))).
		Watches(&v1alpha1.ClusterInfoImport{}, networks, only(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.UrgentFirst(s.all, s.inUse), only(afterStart, wayChanged)).
		Watches(&coordinationv1.Lease{}, enqueue.Always(requestsIn(&s.waiting)),
			only(proxies.TheirLeases, listenersChanged)).
		Watches(&coordinationv1.Lease{}, enqueue.Always(s.split), only(proxies.TheirLeases, enqueue.OnCreateOrDelete)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, enqueue.ExportedService, news)).
		WatchesRawSource(
			l.Watch(&v1alpha1.ResourceImport{}, enqueue.ImportedService, enqueue.OfKind(v1alpha1.KindService))).
		WatchesRawSource(l.Changes(s.all)).
		WatchesRawSource(&s.callbacks).
		Complete(converge.RetryingRejections(s))
}

func (s *services) addIndexes(informers cache.Informers) (err error) {
	s.slices, err = kube.AddIndex(informers, &discoveryv1.EndpointSlice{}, "importer", derivedKeys)
	if err != nil {
		return err
	}
	s.derived, err = kube.AddIndex(informers, &corev1.Service{}, "importer", derivedKeys)
	if err != nil {
		return err
	}
	s.hostServices, err = kube.AddIndex(informers, &corev1.Service{}, "hosts", hostKeys)
	if err != nil {
		return err
	}
	s.hostSlices, err = kube.AddIndex(informers, &discoveryv1.EndpointSlice{}, "hosts", hostKeys)
	if err != nil {
		return err
	}
	s.imports, err = kube.AddIndex(informers, &mcs.ServiceImport{}, "importer", derivedKeys)
	return err
}

// derivedFor returns the Service that obj was derived for, if it was.
func derivedFor(obj client.Object) (types.NamespacedName, bool) {
	name := obj.GetLabels()[v1alpha1.LabelService]
	if slice, ok := obj.(*discoveryv1.EndpointSlice); ok {
		name, _ = serviceimport.Origin(slice)
	}
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: name}, name != ""
}

// importOf returns the imported Service that obj was written for, if it was.
func importOf(obj client.Object) (types.NamespacedName, bool) {
	if service, ok := hostOf(obj); ok {
		return service, true
	}
	return derivedFor(obj)
}

func derivedKeys[T client.Object](obj T) []string {
	switch service, ok := derivedFor(obj); {
	case !ok:
		return nil
	case obj.GetLabels()[mcs.LabelSourceCluster] == serviceimport.SplitterCluster:
		return []string{service.String(), anyService, splitters}
	default:
		return []string{service.String(), anyService}
	}
}

func (s *services) hasCopies(req reconcile.Request) bool { return len(s.slices.Get(req.String())) > 0 }

// isBehind reports whether a Service's copies were made from other versions than its sources now have.
func (s *services) isBehind(req reconcile.Request) bool {
	leader, self := s.Connection()
	if leader == nil {
		return false
	}
	exports := leader.Exports(leadercache.OfService(req.NamespacedName))
	offered, copied := sets.New[string](), sets.New[string]()
	for _, e := range exports {
		if e.Spec.Kind == v1alpha1.KindEndpoints && !e.Spec.Withdrawn && e.Spec.ClusterID != self {
			offered.Insert(withdrawal.SourceVersion(e))
		}
	}
	for _, slice := range s.slices.Get(req.String()) {
		if source := slice.Annotations[v1alpha1.AnnotationSource]; source != "" { // Only a peer's has one.
			copied.Insert(source)
		}
	}
	return !offered.Equal(copied) || s.origins.Outdated(self, req.NamespacedName, exports)
}

func ofSlice(slice *discoveryv1.EndpointSlice) []reconcile.Request {
	if service, ok := importOf(slice); ok {
		return enqueue.Service(service)
	}
	if service, ok := origin.ServiceOf(slice); ok {
		return enqueue.Service(service)
	}
	return nil
}

// ofService maps a Service to the import that it is derived for, may be the origin of, or is in the way of.
func (s *services) ofService(obj *corev1.Service) []reconcile.Request {
	if service, ok := importOf(obj); ok {
		return enqueue.Service(service)
	}
	requests := enqueue.Service(client.ObjectKeyFromObject(obj))
	if names.MayBeDerived(obj.GetName()) {
		for _, imported := range s.imports.Get(anyService) {
			if imported.Namespace == obj.GetNamespace() && names.DerivedService(imported.Name) == obj.GetName() {
				requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(imported))...)
			}
		}
	}
	return requests
}

func (s *services) inNamespace(ctx context.Context, namespace client.Object) []reconcile.Request {
	if state, _ := s.State(ctx); state.Leader != nil { // Without a state there is no leader to ask.
		return proposed(state.Leader.Imports(leadercache.InNamespace(namespace.GetName())))
	}
	return nil
}

// all returns every Service that is imported, or should be.
func (s *services) all(ctx context.Context) (requests []reconcile.Request) {
	if state, _ := s.State(ctx); state.Leader != nil {
		requests = proposed(state.Leader.AllImports())
	}
	return slices.Concat(requests, derivedIn(s.imports), derivedIn(s.derived), derivedIn(s.slices),
		derivedIn(s.hostServices), derivedIn(s.hostSlices))
}

// split returns the Services that have a splitter. They must do without it once the last proxy has gone.
func (s *services) split(context.Context) (requests []reconcile.Request) {
	for _, slice := range s.slices.Get(splitters) {
		requests = append(requests, ofSlice(slice)...)
	}
	return requests
}

func derivedIn[T client.Object](index kube.Index[T]) (requests []reconcile.Request) {
	for _, obj := range index.Get(anyService) {
		service, _ := importOf(obj)
		requests = append(requests, enqueue.Service(service)...)
	}
	return requests
}

func proposed(imports []*v1alpha1.ResourceImport) (requests []reconcile.Request) {
	for _, i := range imports {
		if i.Spec.Kind == v1alpha1.KindService {
			requests = append(requests, enqueue.Service(i.Spec.Key())...)
		}
	}
	return requests
}

var startsTerminating = enqueue.When(func(before, after *corev1.Namespace) bool {
	return before.DeletionTimestamp == nil && after.DeletionTimestamp != nil
})

// membershipChanged leaves out the conditions on which no import depends, and the Pod CIDRs: see gatherNetworks.
var membershipChanged = enqueue.When(func(before, after *v1alpha1.ClusterSet) bool {
	was, is := before.Status, after.Status
	was.Conditions, is.Conditions = nil, nil
	was.PodCIDRs, is.PodCIDRs = nil, nil
	differs := func(condition string) bool {
		return kube.OrNew(meta.FindStatusCondition(before.Status.Conditions, condition)).Reason !=
			kube.OrNew(meta.FindStatusCondition(after.Status.Conditions, condition)).Reason
	}
	return before.Generation != after.Generation ||
		differs(v1alpha1.ConditionGatewayReachable) || differs(v1alpha1.ConditionProxyRunning) ||
		knowsPeersAndNetworks(before) != knowsPeersAndNetworks(after) ||
		!equality.Semantic.DeepEqual(was, is)
})

// afterStart leaves out the initial list: every Service is reconciled then anyway, and once is enough.
var afterStart = predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}

var wayChanged = enqueue.When(func(before, after *v1alpha1.ClusterInfoImport) bool {
	return before.TunnelDown() != after.TunnelDown() || before.TunnelUp() != after.TunnelUp() ||
		before.ProxyDown() != after.ProxyDown() || before.ProxyUp() != after.ProxyUp() ||
		before.Spec.Network != after.Spec.Network ||
		(before.Spec.Proxy == nil) != (after.Spec.Proxy == nil) ||
		(len(before.Spec.Gateways) == 0) != (len(after.Spec.Gateways) == 0)
})
