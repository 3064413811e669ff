package leadercache

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/membership/clusterset"
)

// InCluster keeps a View for a process that runs in the leader's own cluster. The manager's
// cache would not do: it does not notice when its API server is restored from a backup.
type InCluster struct {
	Sources
	Config    *rest.Config
	Namespace string
	// PollsLeases is for a reader, which needs the owners' word to end a hold.
	PollsLeases bool

	latest atomic.Pointer[Cache]
}

// Latest returns the newest View, which may have ended, or nil before the first.
func (h *InCluster) Latest() *Cache { return h.latest.Load() }

// Current returns the View, or nil while there is none.
func (h *InCluster) Current() *Cache {
	if v := h.Latest(); v != nil && v.Err() == nil {
		return v
	}
	return nil
}

// NeedLeaderElection is false, so that the standby's cache is warm.
func (*InCluster) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (h *InCluster) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		v, err := h.Connect(ctx)
		if err == nil {
			<-v.Done()
			err = v.Err()
		}
		if ctx.Err() == nil {
			log.FromContext(ctx).Info("Lost the API server; listing afresh", "cause", err.Error())
		}
	}, 500*time.Millisecond)
	return nil
}

// Connect makes one View, and returns once it is synced.
func (h *InCluster) Connect(ctx context.Context) (*Cache, error) {
	v, err := Dial(ctx, h.Config, h.Namespace)
	if err != nil {
		return nil, err
	}
	// One request first, so that the informers find a connection and share it.
	if _, err = clusterset.List(ctx, v.Direct, h.Namespace); err == nil {
		err = h.Sync(v)
	}
	if err != nil {
		v.Close()
		return nil, err
	}
	if h.PollsLeases {
		go v.PollLeases()
	}
	h.latest.Store(v)
	h.Publish(v)
	return v, nil
}
