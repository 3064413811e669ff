// Package leadercache is a cache of the leader's Namespace that never spans a gap.
//
// An ordinary informer resumes from the last revision that it saw. After the
// leader is restored from a backup that revision lies in the future, and the
// watch stays quiet for good. So a Cache lasts as long as its connection does:
// when that ends, for any reason, the Cache is over and the next one lists afresh.
//
// The package imports kube and the deciders, and no controller.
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
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
)

// ErrDisconnected ends a Cache whose connection closed.
var ErrDisconnected = errors.New("the connection to the leader closed")

// Cache is one unbroken connection to the leader.
type Cache struct {
	// Cluster is usable once Sources.Sync has returned.
	converge.Cluster
	// Direct reads and writes without a cache, from the start.
	Direct    client.Client
	Namespace string
	// Serial tells this Cache from every other of the process.
	Serial uint64

	ctx       context.Context // ends with the Cache
	end       context.CancelCauseFunc
	config    *rest.Config
	http      *http.Client
	informers cache.Cache
	members   kube.Index[*v1alpha1.MemberCluster]
	exports   kube.Index[*v1alpha1.ResourceExport]
	imports   kube.Index[*v1alpha1.ResourceImport]
	listing   atomic.Bool
	// reader is set once the initial list is complete.
	reader *withdrawal.Reader
}

var serials atomic.Uint64

// Dial prepares a Cache. It sends nothing yet. The Cache ends with ctx at the latest.
func Dial(ctx context.Context, config *rest.Config, namespace string) (*Cache, error) {
	c := &Cache{Namespace: namespace, Serial: serials.Add(1), config: rest.CopyConfig(config)}
	c.config.QPS = -1 // API Priority and Fairness is the limit.

	tlsConfig, err := rest.TLSConfigFor(c.config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.HTTPWrappersForConfig(c.config, utilnet.SetTransportDefaults(&http.Transport{
		TLSClientConfig: tlsConfig,
		DialContext:     c.dial,
		Proxy:           config.Proxy,
	}))
	if err != nil {
		return nil, err
	}
	c.http = &http.Client{Transport: transport}
	c.Direct, err = client.New(c.config, client.Options{HTTPClient: c.http, Scheme: kube.Scheme, Mapper: mapper})
	if err != nil {
		return nil, err
	}
	c.ctx, c.end = context.WithCancelCause(ctx)
	return c, nil
}

// Key returns the key of an object in the leader's Namespace.
func (c *Cache) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: name}
}

// Close ends the Cache, and fails every request that is under way.
func (c *Cache) Close() { c.end(context.Canceled) }

// Done is closed when the Cache has ended.
func (c *Cache) Done() <-chan struct{} { return c.ctx.Done() }

// Err says why the Cache has ended, and is nil until then.
func (c *Cache) Err() error { return context.Cause(c.ctx) }

// UnlessEnded returns err, or nil if c has ended. What failed with a Cache is not
// worth a retry or a line in the log: the next one enqueues all work again.
func (c *Cache) UnlessEnded(err error) error {
	if c != nil && c.Err() != nil {
		return nil
	}
	return err
}

// dial ties connections and the Cache together: the end of one is the end of the other.
func (c *Cache) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := c.Err(); err != nil {
		return nil, fmt.Errorf("no longer connected: %w", err)
	}
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(c.ctx, func() { _ = conn.Close() })
	return &watchedConn{Conn: conn, closed: func() {
		stop()
		if c.listing.Load() {
			c.end(ErrDisconnected)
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
		corev1.SchemeGroupVersion:         {"ServiceAccount", "Secret"},
	} {
		for _, kind := range kinds {
			m.Add(version.WithKind(kind), meta.RESTScopeNamespace)
			// The cache asks whether a list is namespaced.
			m.Add(version.WithKind(kind+"List"), meta.RESTScopeNamespace)
		}
	}
	return m
}()
