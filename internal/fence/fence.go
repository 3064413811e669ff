// Package fence keeps a replica from writing after its election Lease has run out.
//
// A process that was frozen wakes with stale caches, and client-go lets it run
// for seconds more. Rule 2 guards only the target of a write, so it would undo
// what its successor has done.
package fence

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrDeposed is why a write was not made.
var ErrDeposed = errors.New("this replica's election Lease has run out")

// Lock is an election's lock that knows until when this replica holds it.
type Lock struct {
	resourcelock.Interface
	until atomic.Pointer[time.Time]
}

// Create implements resourcelock.Interface.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update implements resourcelock.Interface.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *Lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, do func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	until := time.Now().Add(time.Duration(record.LeaseDurationSeconds) * time.Second)
	err := do(ctx, record)
	if err == nil {
		l.until.Store(&until)
	}
	return err
}

type key struct{}

// Context returns the context that all of a manager's work must descend from.
func (l *Lock) Context() context.Context { return context.WithValue(context.Background(), key{}, l) }

// Check fails in a replica that was elected, and may no longer be. A standby passes.
func Check(ctx context.Context) error {
	if l, ok := ctx.Value(key{}).(*Lock); ok {
		if until := l.until.Load(); until != nil && time.Now().After(*until) {
			return ErrDeposed
		}
	}
	return nil
}
