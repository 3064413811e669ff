package converge

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/kube"
)

// lag is how long a write is remembered. Forgetting one is safe: it costs a conflict.
const lag = time.Minute

// catchUp is how a cache is given a quarter of a second to show a write.
var catchUp = wait.Backoff{Duration: time.Millisecond, Factor: 2, Steps: 9}

// typedKey keeps objects of different types apart under one name.
type typedKey[T any] client.ObjectKey

// expect notes that the cache is behind until it shows obj, which is nil after a delete.
func (w *Writer[T, P]) expect(key client.ObjectKey, obj *T) {
	w.cluster.ahead.Set(typedKey[T](key), kube.Version[T, P](obj), lag)
}

// Read returns the object from the cache, unless that has yet to see our own
// last write. A decision on such a cache would repeat the write, or skip one
// that undoes it. The result may be the cache's own, and must not be changed.
func (w *Writer[T, P]) Read(ctx context.Context, key client.ObjectKey) (*T, error) {
	cached, err := kube.Peek[T, P](ctx, w.cluster, key)
	if err != nil {
		return nil, err
	}
	return w.Fresh(ctx, key, cached)
}

// Fresh returns cached, which is what the cache has at key or nil, unless that is behind our own last write.
func (w *Writer[T, P]) Fresh(ctx context.Context, key client.ObjectKey, cached *T) (obj *T, err error) {
	expected, waiting := w.cluster.ahead.Get(typedKey[T](key))
	if !waiting {
		return cached, nil
	}
	// The event is mostly on its way, and asking would add to the load that delays it.
	obj = cached
	if wait.ExponentialBackoffWithContext(ctx, catchUp, func(ctx context.Context) (bool, error) {
		if expected != kube.Version[T, P](obj) {
			obj, err = kube.Peek[T, P](ctx, w.cluster, key)
		}
		order, unordered := resourceversion.CompareResourceVersion(kube.Version[T, P](obj), expected.(string))
		return expected == kube.Version[T, P](obj) || unordered == nil && order > 0, err
	}) == nil {
		w.cluster.ahead.Delete(typedKey[T](key))
		return obj, nil
	}
	if obj, err = kube.Get[T, P](ctx, w.cluster.Live, key); err == nil {
		w.expect(key, obj)
	}
	return obj, err
}
