package dataplane

import (
	"sync"
	"sync/atomic"
	"time"
)

// idleTimer calls a function once nothing has happened for some time.
type idleTimer struct {
	// touchedAt is the time since began.
	began     time.Time
	touchedAt atomic.Int64

	mu      sync.Mutex
	after   time.Duration
	timer   *time.Timer
	stopped bool
}

// start returns the way to stop it.
func (t *idleTimer) start(after time.Duration, expire func()) (stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.began, t.after = time.Now(), after
	t.timer = time.AfterFunc(after, func() {
		if t.isOver() {
			expire()
		}
	})
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stopped = true
		t.timer.Stop()
	}
}

func (t *idleTimer) touch() { t.touchedAt.Store(int64(time.Since(t.began))) }

// isOver sets the timer again if it is not.
func (t *idleTimer) isOver() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := time.Duration(t.touchedAt.Load()) + t.after - time.Since(t.began)
	if left > 0 && !t.stopped {
		t.timer.Reset(left)
	}
	return left <= 0 && !t.stopped
}

func (t *idleTimer) shorten(after time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.after = min(t.after, after)
	t.timer.Reset(t.after)
}
