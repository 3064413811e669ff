package proxy

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/proxy/dataplane"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/wire"
	"atoll.dev/atoll/internal/serviceimport"
)

// anyService is the key under which the index has every slice that lists the proxies.
const anyService = ""

func (r *Replica) setupRoutes(mgr manager.Manager) (err error) {
	byService := func(slice *discoveryv1.EndpointSlice) []string {
		switch service, listsProxies := serviceimport.ListsProxies(slice); {
		case listsProxies:
			return []string{service.String(), anyService}
		case isWeighted(slice):
			return []string{service.String()}
		}
		return nil
	}
	r.imported, err = kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, "proxied", byService)
	if err != nil {
		return err
	}
	ofSlice := func(slice *discoveryv1.EndpointSlice) []reconcile.Request {
		if service, listsProxies := serviceimport.ListsProxies(slice); listsProxies || isWeighted(slice) {
			return enqueue.Service(service)
		}
		return nil
	}
	// A stream's first look at the Services must not wait for their informer to start.
	if _, err := mgr.GetCache().GetInformer(context.Background(), &corev1.Service{}); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named("proxy-routes").WithOptions(enqueue.EveryReplicaOptions()).
		For(&mcs.ServiceImport{}).
		Watches(&mcs.ServiceExport{}, &handler.EnqueueRequestForObject{},
			builder.WithPredicates(enqueue.OnCreateOrDelete)).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(ofSlice)).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, r.applyRoutes(ctx, req.NamespacedName)
		}))
}

func isWeighted(slice *discoveryv1.EndpointSlice) bool {
	return slice.Annotations[v1alpha1.AnnotationSplit] != ""
}

// applyRoutes gives the data plane the listeners of one Service.
func (r *Replica) applyRoutes(ctx context.Context, service types.NamespacedName) error {
	r.applying.Lock()
	defer r.applying.Unlock()
	imported, err := kube.Peek[mcs.ServiceImport](ctx, r.cached, service)
	if err != nil {
		return err
	}
	exported, err := kube.Peek[mcs.ServiceExport](ctx, r.cached, service)
	if err != nil {
		return err
	}
	if imported == nil && exported == nil {
		r.plane.Forget(service)
	}
	return r.plane.SetRoutes(service, routesOf(imported, r.imported.Get(service.String())))
}

// routesOf returns the Route of each listener of a ServiceImport, which may be nil.
func routesOf(imported *mcs.ServiceImport, copies []*discoveryv1.EndpointSlice) map[int32]dataplane.Route {
	if imported == nil || !serviceimport.Marked(imported) {
		return nil
	}
	routes := map[int32]dataplane.Route{}
	for _, l := range listeners.Stored(imported.Annotations) {
		route := dataplane.Route{Request: requestFor(imported, l.Purpose)}
		if l.ClusterID != "" {
			// Like a Pod's own address, this works for whoever has it. DNS decides who does.
			route.IPv4 = dataplane.Peers{l.ClusterID: dataplane.Behind(1)}
			route.IPv6 = route.IPv4
		} else {
			route.IPv4 = peersOf(route.Request, l.ProxyPort, discoveryv1.AddressTypeIPv4, copies)
			route.IPv6 = peersOf(route.Request, l.ProxyPort, discoveryv1.AddressTypeIPv6, copies)
			route.Affinity = imported.Spec.SessionAffinity == corev1.ServiceAffinityClientIP
		}
		routes[l.ProxyPort] = route
	}
	return routes
}

func requestFor(imported *mcs.ServiceImport, purpose listeners.Purpose) wire.Request {
	request := wire.Request{
		Namespace: imported.Namespace,
		Service:   imported.Name,
		Port:      purpose.Port,
		Protocol:  purpose.Protocol,
		Hostname:  purpose.Hostname,
	}
	for _, port := range imported.Spec.Ports {
		if port.Port == purpose.Port && port.Protocol == purpose.Protocol {
			request.PortName = port.Name
		}
	}
	return request
}

func peersOf(
	request wire.Request, proxyPort int32, family discoveryv1.AddressType, copies []*discoveryv1.EndpointSlice,
) dataplane.Peers {
	if weighted := weightedPeers(request, family, copies); len(weighted) > 0 {
		return weighted
	}
	return peersBehind(proxyPort, family, copies)
}

// peersBehind returns the weight of each peer that routing has given a listener's traffic: its number of endpoints.
func peersBehind(proxyPort int32, family discoveryv1.AddressType, copies []*discoveryv1.EndpointSlice) dataplane.Peers {
	type source struct {
		clusterID string
		family    discoveryv1.AddressType
	}
	isListener := func(port discoveryv1.EndpointPort) bool { return ptr.Deref(port.Port, 0) == proxyPort }
	ready, terminating := map[source]int{}, map[source]int{}
	for _, slice := range copies {
		if slice.AddressType != family || !slices.ContainsFunc(slice.Ports, isListener) {
			continue
		}
		if meta := serviceimport.MetaOf(slice); meta.Routed && meta.Proxied != nil {
			counts, from := meta.Proxied.Counts(), source{meta.ClusterID, meta.Proxied.AddressType}
			ready[from] += counts.Ready
			terminating[from] += counts.Terminating
		}
	}

	weights := dataplane.Peers{}
	for _, counts := range []map[source]int{ready, terminating} {
		for from, count := range counts {
			if count > weights[from.clusterID].Weight { // A Pod with two addresses counts once.
				weights[from.clusterID] = dataplane.Behind(count)
			}
		}
		if len(weights) > 0 {
			break
		}
	}
	return weights
}

// applyAll gives the data plane all that the cache has. What fails here, the controllers try again.
func (r *Replica) applyAll(ctx context.Context) error {
	var imports mcs.ServiceImportList
	if err := r.cached.List(ctx, &imports, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range imports.Items {
		_ = r.applyRoutes(ctx, client.ObjectKeyFromObject(&imports.Items[i]))
	}
	_ = r.applyMembers(ctx)
	return nil
}
