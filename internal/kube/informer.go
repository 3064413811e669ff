package kube

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const redialEvery = 500 * time.Millisecond

// NewInformer makes an informer that is back as soon as its API server is. It is for the option of that name in a
// manager's cache. client-go backs off to a minute while the server is down, and for that long a dead endpoint would
// linger in a cache that looks synced.
func NewInformer(
	source cache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers cache.Indexers,
) cache.SharedIndexInformer {
	plain := cache.ToListerWatcherWithContext(source)
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return untilReached(ctx, o, plain.ListWithContext)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return untilReached(ctx, o, plain.WatchWithContext)
		},
	}, kind, resync, indexers)
}

// untilReached hides the requests that never reached the server. Its own answers still get client-go's backoff.
func untilReached[T any](
	ctx context.Context, o metav1.ListOptions, request func(context.Context, metav1.ListOptions) (T, error),
) (result T, err error) {
	interrupted := wait.PollUntilContextCancel(ctx, redialEvery, true, func(ctx context.Context) (bool, error) {
		result, err = request(ctx, o)
		return !errors.As(err, new(*url.Error)), nil
	})
	return result, cmp.Or(interrupted, err)
}
