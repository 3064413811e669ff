// Package leadercache is a cache of the leader's Namespace that never spans a gap.
//
// An ordinary informer resumes from the last revision that it saw. After the
// leader is restored from a backup that revision lies in the future, and the
// watch stays quiet for good. So a View lasts as long as its connection does:
// when that ends, for any reason, the View is over and the next one lists afresh.
//
// The package imports converge and the deciders, and no controller.
package leadercache

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
)

// ErrDisconnected ends a View whose connection closed.
var ErrDisconnected = errors.New("the connection to the leader closed")

// Cache is one unbroken connection to the leader.
type Cache struct {
	// Cluster is usable once Feed.Sync has returned.
	converge.Cluster
	// Direct reads and writes without a cache, from the start.
	Direct    client.Client
	Namespace string
	// Serial tells this View from every other of the process.
	Serial uint64

	ctx       context.Context // ends with the View
	end       context.CancelCauseFunc
	config    *rest.Config
	http      *http.Client
	informers cache.Cache
	members   kube.Index[*v1alpha1.MemberCluster]
	exports   kube.Index[*v1alpha1.ResourceExport]
	imports   kube.Index[*v1alpha1.ResourceImport]
	listing   atomic.Bool
	first     firstList
	witness   witness
}

var serials atomic.Uint64

// Dial prepares a View. It sends nothing yet. The View ends with ctx at the latest.
func Dial(ctx context.Context, config *rest.Config, namespace string) (*Cache, error) {
	v := &Cache{Namespace: namespace, Serial: serials.Add(1), config: rest.CopyConfig(config)}
	v.config.QPS = -1 // API Priority and Fairness is the limit.

	tlsConfig, err := rest.TLSConfigFor(v.config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.HTTPWrappersForConfig(v.config, utilnet.SetTransportDefaults(&http.Transport{
		TLSClientConfig: tlsConfig, DialContext: v.dial, Proxy: config.Proxy,
	}))
	if err != nil {
		return nil, err
	}
	v.http = &http.Client{Transport: transport}
	if v.Direct, err = client.New(v.config, client.Options{HTTPClient: v.http, Scheme: kube.Scheme, Mapper: mapper}); err != nil {
		return nil, err
	}
	v.ctx, v.end = context.WithCancelCause(ctx)
	return v, nil
}

// Key returns the key of an object in the leader's Namespace.
func (v *Cache) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: v.Namespace, Name: name}
}

// Close ends the View, and fails every request that is under way.
func (v *Cache) Close() { v.end(context.Canceled) }

// Done is closed when the View has ended.
func (v *Cache) Done() <-chan struct{} { return v.ctx.Done() }

// Err says why the View has ended, and is nil until then.
func (v *Cache) Err() error { return context.Cause(v.ctx) }

// UnlessEnded returns err, or nil if v has ended. What failed with a View is not
// worth a retry or a line in the log: the next one wakes every controller.
func (v *Cache) UnlessEnded(err error) error {
	if v != nil && v.Err() != nil {
		return nil
	}
	return err
}

// dial ties connections and the View together: the end of one is the end of the other.
func (v *Cache) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := v.Err(); err != nil {
		return nil, fmt.Errorf("no longer connected: %w", err)
	}
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(v.ctx, func() { _ = conn.Close() })
	return &watchedConn{Conn: conn, closed: func() {
		stop()
		if v.listing.Load() {
			v.end(ErrDisconnected)
		}
	}}, nil
}

type watchedConn struct {
	net.Conn
	closed func()
}

func (c *watchedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// mapper knows the kinds on the leader, which saves every connection a round of discovery.
var mapper = func() meta.RESTMapper {
	m := meta.NewDefaultRESTMapper(nil)
	for version, kinds := range map[schema.GroupVersion][]string{
		v1alpha1.GroupVersion:             {"ClusterSet", "MemberCluster", "ResourceExport", "ResourceImport"},
		coordinationv1.SchemeGroupVersion: {"Lease"},
		corev1.SchemeGroupVersion:         {"ServiceAccount"},
	} {
		for _, kind := range kinds {
			m.Add(version.WithKind(kind), meta.RESTScopeNamespace)
			m.Add(version.WithKind(kind+"List"), meta.RESTScopeNamespace) // The cache asks whether a list is namespaced.
		}
	}
	return m
}()
