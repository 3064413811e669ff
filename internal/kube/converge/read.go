package converge

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/kube"
)

// rememberFor is how long a write is remembered. Forgetting one is safe: it costs a conflict.
const rememberFor = time.Minute

// catchUp is how a cache is given a quarter of a second to show a write.
var catchUp = wait.Backoff{Duration: time.Millisecond, Factor: 2, Steps: 9}

// typedKey keeps objects of different types apart under one name.
type typedKey[T any] client.ObjectKey

// expect notes that the cache is behind until it shows obj, which is nil after a delete.
func (w *Writer[T, P]) expect(key client.ObjectKey, obj *T) {
	w.cluster.ahead.Set(typedKey[T](key), kube.Version[T, P](obj), rememberFor)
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
func (w *Writer[T, P]) Fresh(ctx context.Context, key client.ObjectKey, cached *T) (*T, error) {
	written, waiting := w.cluster.ahead.Get(typedKey[T](key))
	if !waiting {
		return cached, nil
	}
	// The event is mostly on its way, and asking would add to the load that delays it.
	behind := wait.ExponentialBackoffWithContext(ctx, catchUp, func(ctx context.Context) (_ bool, err error) {
		if kube.Version[T, P](cached) != written {
			cached, err = kube.Peek[T, P](ctx, w.cluster, key)
		}
		return atLeast(kube.Version[T, P](cached), written.(string)), err
	})
	if behind == nil {
		w.cluster.ahead.Delete(typedKey[T](key))
		return cached, nil
	}
	live, err := kube.Get[T, P](ctx, w.cluster.Live, key)
	if err == nil {
		w.expect(key, live)
	}
	return live, err
}

// atLeast reports whether a resourceVersion is the same as another, or later. That of an absent object is "".
func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return version == other || err == nil && order > 0
}
