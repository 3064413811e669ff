package link

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership/join"
)

// phase is how far a connection to the leader has come. It only moves forward: after a failure a new one is made.
type phase = int32

const (
	// dialed: no heartbeat has got through yet. Each attempt dials anew.
	dialed phase = iota
	// listing: heartbeats get through, and the cache is being filled.
	listing
	// synced: the cache is complete, and the other controllers may use it.
	synced
)

// connection is a cache of the leader, and what it was made for. Being disconnected is a nil one.
type connection struct {
	*leadercache.Cache
	set         types.UID
	credentials join.Credentials

	phase atomic.Int32
	// missed is set while the last heartbeat has failed.
	missed bool
}

// established reports whether a heartbeat has ever got through.
func (c *connection) established() bool { return c != nil && c.phase.Load() >= listing }

// serves reports whether the connection is still open, and was made for this membership.
func (c *connection) serves(set types.UID, credentials join.Credentials) bool {
	return c.Err() == nil && c.set == set && c.credentials == credentials
}

func (c *connection) close() {
	if c != nil {
		c.Close()
	}
}

// run fills the cache and polls the Leases, until the connection ends. It calls changed when it has synced or ended.
// If the list fails it first waits for pause, so as not to spin on a leader that takes heartbeats and refuses lists.
func (c *connection) run(ctx context.Context, sources *leadercache.Sources, pause time.Duration, changed func()) {
	defer changed()
	if err := sources.Sync(c.Cache); err != nil {
		if !errors.Is(err, context.Canceled) {
			log.FromContext(ctx).Error(err, "Cannot list the leader")
		}
		time.Sleep(pause)
		return
	}
	c.phase.Store(synced)
	changed()
	c.PollLeases()
	time.Sleep(wait.Jitter(firstRedial, 1)) // Whatever ended this cache may have ended every member's.
}
