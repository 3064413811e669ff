package leadercache

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

const (
	// longestGap is how long a Cache may go without a connection. It passes for fresh meanwhile.
	longestGap = 2 * time.Second
	// steadyAfter is how long a connection must last to end a gap. One that closes at once brings no events.
	steadyAfter = time.Second
)

var resumeBackoff = Backoff{First: 50 * time.Millisecond, Longest: 400 * time.Millisecond}

// ErrRestored ends a Cache that knows of a write which the leader does not have.
var ErrRestored = errors.New("the leader has lost a write, as if it was restored from a backup")

// LastGap returns the last moment at which the Cache had no connection, which is now if it has none.
// Events from before then may be yet to come. It is zero if there has been no gap.
func (c *Cache) LastGap() time.Time {
	conn := c.conn.Load()
	if conn.ended() {
		return time.Now()
	}
	return conn.resumed
}

// resumeAfterGaps replaces each connection that ends, and ends the Cache when it cannot.
func (c *Cache) resumeAfterGaps() {
	var deadline time.Time
	for c.Err() == nil {
		old := c.conn.Load()
		<-old.ctx.Done()
		if time.Since(old.resumed) > steadyAfter {
			deadline = time.Now().Add(longestGap)
		}
		conn, err := c.reconnect(deadline)
		if err != nil {
			c.end(fmt.Errorf("%w, and the watches cannot resume: %w", ErrDisconnected, err))
			return
		}
		conn.resumed = time.Now()
		c.conn.Store(conn)
		close(old.replaced)
		log.FromContext(c.ctx).Info("The connection to the leader closed; resuming the watches")
	}
}

// reconnect returns a connection to a store that has all that the Cache knows.
func (c *Cache) reconnect(deadline time.Time) (*connection, error) {
	point, err := c.history.checkpoint()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithDeadline(c.ctx, deadline)
	defer cancel()
	for failures := 0; ; failures++ {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(resumeBackoff.Pause(failures)):
		}
		conn, err := c.newConnection()
		if err != nil {
			return nil, err
		}
		err = c.verify(ctx, conn, point)
		if err == nil {
			return conn, nil
		}
		unanswered := conn.ended() || errors.As(err, new(*url.Error))
		conn.end()
		if !unanswered {
			return nil, err
		}
	}
}

// verify looks a checkpoint up at its own revision, since the object may have been written again: the
// replicas of a member share a Lease. It fails too if the store has not reached that revision, or has compacted it.
func (c *Cache) verify(ctx context.Context, conn *connection, point checkpoint) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(conn.ctx, cancel)() // client-go would try again on a connection that has ended.

	reader, err := c.newClient(conn.http)
	if err != nil {
		return err
	}
	// A list, since a get cannot ask for an exact revision.
	list, err := kube.Scheme.New(point.kind.GroupVersion().WithKind(point.kind.Kind + "List"))
	if err != nil {
		return err
	}
	exactly := &client.ListOptions{Raw: &metav1.ListOptions{
		ResourceVersion:      point.revision,
		ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	}}
	err = reader.List(ctx, list.(client.ObjectList), exactly, client.InNamespace(c.Namespace), named(point.name))
	if err != nil {
		return err
	}
	if found := objectsIn(list); len(found) != 1 || checkpointOf(found[0]) != point {
		return ErrRestored
	}
	return nil
}

// refreshCheckpoint is for a Cache that neither writes nor hears of writes. It reads the leader's
// election Lease, which is always new. If that fails, the next gap costs a list.
func (c *Cache) refreshCheckpoint() {
	if c.history.wantsCheckpoint() {
		leases := &coordinationv1.LeaseList{}
		_ = c.Direct.List(c.ctx, leases, client.InNamespace(c.Namespace), named(names.LeaderElection))
	}
}

func named(name string) client.ListOption { return client.MatchingFields{metav1.ObjectNameField: name} }
