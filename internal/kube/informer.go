package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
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
	reads := &sourceRead{kind: KindOf(kind)}
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			list, err := untilReached(ctx, o, plain.ListWithContext)
			if err != nil { // A list alone does not keep a cache fresh, so only a watch ends a failure.
				reads.note(ctx, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			w, err := untilReached(ctx, o, plain.WatchWithContext)
			reads.note(ctx, err)
			return w, err
		},
	}, kind, resync, indexers)
}

// SourceReads has the informers of this process that cannot read a kind which exports are made from.
var SourceReads Failures[*sourceRead]

var sourceKinds = []string{"ServiceExport", "Service", "EndpointSlice", "Pod", "LeasedEndpoint"}

// sourceRead stands for one informer.
type sourceRead struct {
	kind      string
	forgotten sync.Once
}

func (r *sourceRead) note(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil || !slices.Contains(sourceKinds, r.kind) {
		SourceReads.Note(r, nil)
		return
	}
	SourceReads.Note(r, fmt.Errorf("cannot watch this cluster's %ss: %w", r.kind, err))
	// An informer that is stopped, because nothing needs it any more, has no failure.
	r.forgotten.Do(func() { context.AfterFunc(ctx, func() { SourceReads.Note(r, nil) }) })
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
