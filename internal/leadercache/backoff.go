package leadercache

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Backoff spaces the attempts to reach the leader.
type Backoff struct{ First, Longest time.Duration }

// Pause returns how long to wait after some failures in a row. It doubles from First to Longest.
// Up to half is added at random, so that the members of a set do not all come back at once.
func (b Backoff) Pause(failures int) time.Duration {
	const mostDoublings = 16 // More could overflow.
	return wait.Jitter(min(b.First<<min(failures, mostDoublings), b.Longest), 0.5)
}
