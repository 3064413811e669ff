package registry

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// The keys of the rate limiters: a user's calls, a user's refused calls, and the bad tokens from an address.
type (
	callsBy      string
	refusalsOf   string
	refusalsFrom string
)

// limiters are safe for concurrent use.
type limiters struct {
	mu    sync.Mutex
	byKey *lru.Cache
}

// of returns the limiter for a key, and makes it if there is none.
func (l *limiters) of(key lru.Key, perSecond int) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	limiter, ok := l.byKey.Get(key)
	if !ok {
		limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
		l.byKey.Add(key, limiter)
	}
	return limiter.(*rate.Limiter)
}
