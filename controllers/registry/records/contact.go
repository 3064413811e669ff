package records

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

const (
	// Grace is how long the living have to renew, after a reaper's start or an outage of the API server.
	Grace         = 5 * time.Second
	probeInterval = 400 * time.Millisecond
	// probeTimeout is less than the shortest TTL, so no outage that a record could expire in goes unseen.
	probeTimeout = time.Second
)

// contact knows for how long owners have been able to renew. A quiet watch does not tell that, so it asks.
type contact struct {
	live client.Reader
	// needed reports whether there is any record. Without one, nothing is asked.
	needed func() bool

	mu sync.Mutex
	// The API server has answered at all times from since to until.
	since, until time.Time
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*contact) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (c *contact) Start(ctx context.Context) error {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		var err error
		asked := time.Now()
		if c.needed() {
			_, err = kube.Get[v1alpha1.LeasedEndpoint](ctx, c.live, client.ObjectKey{Namespace: "default", Name: "probe.atoll.dev"})
		}
		c.note(asked, err == nil)
	}, probeInterval)
	return nil
}

// note also takes a gap between two probes for an outage: this process may have been frozen through one.
func (c *contact) note(asked time.Time, answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !answered || asked.Sub(c.until) > probeTimeout+probeInterval {
		if c.until.Sub(c.since) >= Grace {
			log.Log.Info("Lost touch with the API server; no record is reaped until it has answered for a while", "grace", Grace.String())
		}
		c.since = time.Now()
	}
	c.until = asked
}

// outlasts reports whether a time has passed, with a grace of unbroken contact since then or before.
func (c *contact) outlasts(expiry time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.until.After(expiry) && c.until.Sub(c.since) >= Grace
}
