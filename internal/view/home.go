package view

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/clusterset"
)

// Home keeps a View for a process that runs in the leader's own cluster. The manager's
// cache would not do: it does not notice when its API server is restored from a backup.
type Home struct {
	Feed
	Config    *rest.Config
	Namespace string
	// Listening is for a reader, which needs the owners' word to end a hold.
	Listening bool

	latest atomic.Pointer[View]
}

// Latest returns the newest View, which may have ended, or nil before the first.
func (h *Home) Latest() *View { return h.latest.Load() }

// Current returns the View, or nil while there is none.
func (h *Home) Current() *View {
	if v := h.Latest(); v != nil && v.Err() == nil {
		return v
	}
	return nil
}

// NeedLeaderElection is false, so that the standby's cache is warm.
func (*Home) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (h *Home) Start(ctx context.Context) error {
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
func (h *Home) Connect(ctx context.Context) (*View, error) {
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
	if h.Listening {
		go v.Listen()
	}
	h.latest.Store(v)
	h.Publish(v)
	return v, nil
}
