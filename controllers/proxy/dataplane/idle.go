package dataplane

import (
	"sync"
	"sync/atomic"
	"time"
)

// activity tells when something last happened.
type activity struct {
	began time.Time
	// touchedAt is the time since began.
	touchedAt atomic.Int64
}

func newActivity() *activity { return &activity{began: time.Now()} }

func (a *activity) touch() { a.touchedAt.Store(int64(time.Since(a.began))) }

func (a *activity) quietFor() time.Duration {
	return time.Since(a.began) - time.Duration(a.touchedAt.Load())
}

// idleTimer calls a function once nothing has happened for some time.
type idleTimer struct {
	*activity

	mu      sync.Mutex
	after   time.Duration
	timer   *time.Timer
	stopped bool
}

// start returns the way to stop it.
func (t *idleTimer) start(after time.Duration, expire func()) (stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.activity, t.after = newActivity(), after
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

// isOver sets the timer again if it is not.
func (t *idleTimer) isOver() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := t.after - t.quietFor()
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
