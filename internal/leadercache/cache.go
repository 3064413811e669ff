// Package leadercache is a cache of the leader's Namespace that never spans a restored backup.
//
// An ordinary informer resumes from the last revision that it saw. After a restore that revision lies in the future,
// or has been given to another write, and the informer never learns what it has missed. So when a Cache's connection
// ends (connection.go), it first makes sure that the leader still has the newest write that it knows of (history.go,
// resume.go). Only then do its watches go on (watch.go). Otherwise the Cache is over, and the next one lists afresh.
//
// The package imports kube and the deciders, and no controller.
package leadercache

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/tolerant"
)

// ErrDisconnected fails what was under way when a connection closed, and ends a Cache that cannot resume.
var ErrDisconnected = errors.New("the connection to the leader closed")

// Cache follows one unbroken history of the leader's store.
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
	conn      atomic.Pointer[connection]
	history   history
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
	c := &Cache{Namespace: namespace, Serial: serials.Add(1), config: tolerant.Config(config)}
	c.config.QPS = -1 // API Priority and Fairness is the limit.
	c.http = &http.Client{Transport: transport{c}}
	c.history.deleting = sets.New[types.UID]()

	direct, err := c.newClient(c.http)
	if err != nil {
		return nil, err
	}
	c.Direct = notingClient{Client: direct, cache: c}
	c.ctx, c.end = context.WithCancelCause(ctx)
	conn, err := c.newConnection()
	if err != nil {
		c.Close()
		return nil, err
	}
	c.conn.Store(conn)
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
	return kube.Remembering(m)
}()
