package leadercache

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/membership/clusterset"
)

var inClusterBackoff = Backoff{First: 250 * time.Millisecond, Longest: 2 * time.Second}

// InCluster keeps a Cache for a process that runs in the leader's own cluster. The manager's
// cache would not do: it does not notice when its API server is restored from a backup.
type InCluster struct {
	Sources
	Config    *rest.Config
	Namespace string
	// PollsLeases is for a reader of exports, which needs the owners' confirmations.
	PollsLeases bool

	latest atomic.Pointer[Cache]
}

// Latest returns the newest Cache, which may have ended, or nil before the first.
func (in *InCluster) Latest() *Cache { return in.latest.Load() }

// Current returns the Cache, or nil while there is none.
func (in *InCluster) Current() *Cache {
	if c := in.Latest(); c != nil && c.Err() == nil {
		return c
	}
	return nil
}

// NeedLeaderElection is false, so that the standby's cache is warm.
func (*InCluster) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (in *InCluster) Start(ctx context.Context) error {
	for c := in.keepTrying(ctx); c != nil; c = in.keepTrying(ctx) {
		log.FromContext(ctx).Info("Listed the leader")
		<-c.Done()
		if ctx.Err() != nil {
			break
		}
		log.FromContext(ctx).Info("Lost the API server; listing afresh", "cause", c.Err().Error())
		time.Sleep(inClusterBackoff.Pause(0))
	}
	return nil
}

// keepTrying returns a synced Cache, or nil once ctx has ended.
func (in *InCluster) keepTrying(ctx context.Context) *Cache {
	logger := log.FromContext(ctx).WithValues("since", time.Now()) // So that the next outage is no repeat of this one.
	for failures := 0; ; failures++ {
		c, err := in.Connect(ctx)
		if err == nil || ctx.Err() != nil {
			return c
		}
		logger.Error(err, "Cannot list the leader")
		select {
		case <-ctx.Done():
		case <-time.After(inClusterBackoff.Pause(failures)):
		}
	}
}

// Connect makes one Cache, and returns once it is synced.
func (in *InCluster) Connect(ctx context.Context) (*Cache, error) {
	c, err := Dial(ctx, in.Config, in.Namespace)
	if err != nil {
		return nil, err
	}
	// One request first, so that the informers find a connection and share it.
	_, err = clusterset.List(ctx, c.Direct, in.Namespace)
	if err == nil {
		err = in.Sync(c)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	if in.PollsLeases {
		go c.PollLeases()
	}
	in.latest.Store(c)
	in.Publish(c)
	return c, nil
}
