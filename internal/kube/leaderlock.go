package kube

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrLeaderLockLost is why a write was not made.
var ErrLeaderLockLost = errors.New("this replica's election Lease has run out")

// LeaderLock is an election's lock that knows until when this replica holds it.
//
// A process that was frozen resumes with stale caches, and client-go lets it run for seconds more. A resourceVersion
// guards only the target of a write, so it would undo what its successor has done. Every write therefore calls
// CheckLeaderLock first.
type LeaderLock struct {
	resourcelock.Interface
	// Duration is that of the election Lease.
	Duration time.Duration

	until atomic.Pointer[time.Time]
	// lastSeen is the Lease as this replica last read it, and changedAt when that was new. Only Get sets them.
	lastSeen  []byte
	changedAt atomic.Pointer[time.Time]
}

// Get implements resourcelock.Interface.
func (l *LeaderLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if l.changedAt.Load() == nil || err == nil && !bytes.Equal(raw, l.lastSeen) {
		l.lastSeen = raw
		l.changedAt.Store(new(time.Now()))
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (l *LeaderLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update implements resourcelock.Interface.
func (l *LeaderLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *LeaderLock) write(
	ctx context.Context, record resourcelock.LeaderElectionRecord,
	do func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	until := time.Now().Add(time.Duration(record.LeaseDurationSeconds) * time.Second)
	err := do(ctx, record)
	if err == nil {
		l.until.Store(&until)
	}
	return err
}

type leaderLockKey struct{}

// Context returns the context that all of a manager's work must descend from.
func (l *LeaderLock) Context() context.Context {
	return context.WithValue(context.Background(), leaderLockKey{}, l)
}

// CheckLeaderLock fails in a replica that was elected, and may no longer be. A standby passes.
func CheckLeaderLock(ctx context.Context) error {
	if l, ok := ctx.Value(leaderLockKey{}).(*LeaderLock); ok {
		if until := l.until.Load(); until != nil && time.Now().After(*until) {
			return ErrLeaderLockLost
		}
	}
	return nil
}

// NobodyElected tells a standby whether the election Lease has gone unrenewed for twice its duration.
// By then some replica would have taken it, if any could.
func NobodyElected(ctx context.Context) bool {
	l, ok := ctx.Value(leaderLockKey{}).(*LeaderLock)
	if !ok {
		return false
	}
	changedAt := l.changedAt.Load()
	return changedAt != nil && time.Since(*changedAt) > 2*l.Duration
}
