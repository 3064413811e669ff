package kube

import (
	"sync"
	"time"
)

// Failures tells whether any of some jobs has been failing for a while. The zero value is ready.
type Failures[K comparable] struct {
	mu      sync.Mutex
	failing map[K]failure
}

// failure is the first of an unbroken series, so that what is reported of it does not change.
type failure struct {
	since time.Time
	err   error
}

// Note takes the latest result of a job.
func (f *Failures[K]) Note(job K, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failing == nil {
		f.failing = map[K]failure{}
	}
	if err == nil {
		delete(f.failing, job)
	} else if _, known := f.failing[job]; !known {
		f.failing[job] = failure{time.Now(), err}
	}
}

// Lasting returns the oldest failure, if that has lasted for at least d.
func (f *Failures[K]) Lasting(d time.Duration) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	oldest := failure{since: time.Now().Add(-d)}
	for _, other := range f.failing {
		if other.since.Before(oldest.since) {
			oldest = other
		}
	}
	return oldest.err
}
