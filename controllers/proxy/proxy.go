package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"

	"golang.org/x/net/http/httpproxy"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/proxy/dataplane"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

// Options describe a replica.
type Options struct {
	Namespace string
	// Name and PodUID are its Pod's. Without a PodUID its Lease has no owner.
	Name   string
	PodUID types.UID
	// IPs are where the cluster reaches it. Address is where it listens for links.
	IPs     []netip.Addr
	Address netip.AddrPort
	Limits  dataplane.Limits
}

// Replica is one running proxy.
type Replica struct {
	Options
	plane *dataplane.Proxy
	// cached and direct read from the cache and from the API server.
	cached  client.Client
	direct  client.Client
	origins *origin.Finder
	// imported has the slices that list the proxies or carry a weight, by the Service that they are for.
	imported kube.Index[*discoveryv1.EndpointSlice]

	// choices has a choice for each recent Request.
	choices *lru.Cache

	// applying is held from reading the cache until the data plane has the result, so no older one can overtake it.
	applying sync.Mutex
	identity *wire.Identity

	// serving is set once the Lease says that it listens.
	serving, draining atomic.Bool
	// keyless is set while its member offers the Proxy path, and it has no key. It then keeps no Lease.
	keyless atomic.Bool
	// reporting is held while the Lease is written. ended keeps it from being written again.
	reporting sync.Mutex
	ended     bool
}

// CacheOptions returns what the manager's cache must and must not hold.
func CacheOptions(namespace string) cache.Options {
	own := map[string]cache.Config{namespace: {}}
	return cache.Options{
		NewInformer:      kube.NewInformer,
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Service{}:            {Transform: origin.Trim},
			&discoveryv1.EndpointSlice{}: {Transform: origin.Trim},
			&coordinationv1.Lease{}: {
				Namespaces: own,
				Label:      converge.OwnedBy(v1alpha1.ManagedByProxy).AsSelector(),
			},
			&corev1.Secret{}: {
				Namespaces: own,
				Field:      fields.OneTermEqualSelector("metadata.name", names.ProxySecret),
			},
			&v1alpha1.ClusterSet{}:        {Namespaces: own},
			&v1alpha1.ClusterInfoImport{}: {Namespaces: own},
		},
	}
}

// Setup adds a replica to mgr, which was made with CacheOptions. It binds the replica's address at once.
func Setup(mgr manager.Manager, o Options) (*Replica, error) {
	uncached, err := converge.Uncached(mgr)
	if err != nil {
		return nil, err
	}
	r := &Replica{Options: o, cached: mgr.GetClient(), direct: uncached.Client, choices: lru.New(maxChoices)}
	r.origins, err = origin.NewFinder(mgr)
	if err != nil {
		return nil, err
	}
	r.plane, err = dataplane.Start(dataplane.Options{
		Address:   o.Address,
		Limits:    o.Limits,
		Endpoints: r.endpoints,
		Admits:    r.admits,
		ProxyFor:  httpproxy.FromEnvironment().ProxyFunc(),
		Metrics:   metrics.Registry,
		Log:       mgr.GetLogger().WithName("proxy"),
	})
	if err != nil {
		return nil, err
	}
	return r, errors.Join(
		r.setupMembers(mgr),
		r.setupRoutes(mgr),
		r.setupAccess(mgr),
		mgr.Add(manager.RunnableFunc(r.keepReporting)),
		mgr.AddReadyzCheck("serving", r.ready),
	)
}

// ready looks at no peer: its outage must not take this Pod out of its load balancer.
func (r *Replica) ready(*http.Request) error {
	switch {
	case r.draining.Load():
		return errors.New("it is draining")
	case r.keyless.Load():
		return errors.New("it has no key: see the Secret " + names.ProxySecret)
	case !r.serving.Load():
		return errors.New("it has yet to open its listeners, and write its Lease")
	}
	return nil
}

// replicas returns what all replicas say of themselves, this one included.
func (r *Replica) replicas(ctx context.Context) (replicas.Replicas, error) {
	var leases coordinationv1.LeaseList
	err := r.cached.List(ctx, &leases, client.InNamespace(r.Namespace), client.UnsafeDisableDeepCopy)
	return replicas.Read(leases.Items), err
}
