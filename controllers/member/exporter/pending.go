package exporter

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// How long a ServiceExport may be Pending before its status says so. Mostly that passes in a moment, and is not
// worth two writes. While others are getting through, the leader is only busy, and thousands of writes would not help.
const (
	pendingWhileIdle = 3 * time.Second
	pendingWhileBusy = 10 * time.Minute
)

// pending has the ServiceExports that wait for the leader.
type pending struct {
	mu    sync.Mutex
	since map[types.NamespacedName]time.Time
	// progress is when one last got through.
	progress time.Time
}

// untilReported notes that a ServiceExport is Pending, and returns how long until its status should say so.
func (p *pending) untilReported(key types.NamespacedName) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.since[key].IsZero() {
		p.since[key] = time.Now()
	}
	waited := time.Since(p.since[key])
	idle := min(waited, time.Since(p.progress))
	return min(pendingWhileIdle-idle, pendingWhileBusy-waited)
}

// end notes that a ServiceExport is not Pending.
func (p *pending) end(key types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, waited := p.since[key]; waited {
		delete(p.since, key)
		p.progress = time.Now()
	}
}
