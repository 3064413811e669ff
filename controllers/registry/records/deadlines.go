package records

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
)

// deadlines has when each record with a TTL must have changed again. That is on
// this process's own clock, from when it saw the last change, so no other clock matters.
type deadlines struct {
	mu    sync.Mutex
	byKey map[client.ObjectKey]deadline
	// renewedAt is when any record was last seen to be renewed.
	renewedAt time.Time
}

// deadline is that of one version of a record.
type deadline struct {
	uid        types.UID
	generation int64
	ttl        time.Duration
	at         time.Time
	// limit is as far as refused renewals can move at.
	limit time.Time
	trial trialState
}

type trialState int

const (
	untried trialState = iota
	trying
	// renewable is a record that its owner could have renewed.
	renewable
)

// lastChance is how long a record stays after a trial has shown that it can be renewed.
// An owner whose renewals fail tries again within that.
func lastChance(ttl time.Duration) time.Duration { return ttl / 3 }

func (d deadline) covers(e *v1alpha1.LeasedEndpoint) bool {
	return d.uid == e.UID && d.generation >= e.Generation
}

func (d deadline) isFor(e *v1alpha1.LeasedEndpoint) bool {
	return d.uid == e.UID && d.generation == e.Generation
}

// observe starts the count again if a record has changed. It is nil if there is none at key.
func (d *deadlines) observe(key client.ObjectKey, e *v1alpha1.LeasedEndpoint, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case e == nil || e.TTL() == 0:
		delete(d.byKey, key)
	case !d.byKey[key].covers(e):
		if d.byKey[key].uid == e.UID {
			d.renewedAt = now
		}
		// ExpiresAt is rounded up to a second, and a renewal within that second writes nothing.
		life := min(max(e.Spec.ExpiresAt.Sub(now), e.TTL()), e.TTL()+time.Second)
		at := now.Add(life)
		d.byKey[key] = deadline{uid: e.UID, generation: e.Generation, ttl: e.TTL(), at: at, limit: at.Add(OrphanAfter)}
	}
}

// orphanedAt returns when no replica of the registry can be left to reap a record with a TTL.
// A renewal of any other shows that one runs, and it may be keeping this one through an overload.
func (d *deadlines) orphanedAt(e *v1alpha1.LeasedEndpoint, now time.Time) time.Time {
	at := d.of(e, now)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.renewedAt.After(at) {
		at = d.renewedAt
	}
	return at.Add(OrphanAfter)
}

// limitOf returns when a record with a TTL expires even if its renewals are refused.
func (d *deadlines) limitOf(e *v1alpha1.LeasedEndpoint, now time.Time) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.byKey[client.ObjectKeyFromObject(e)]; known.covers(e) {
		return known.limit
	}
	return now.Add(e.TTL() + OrphanAfter) // The reaper is about to observe it.
}

// extend starts the count again for a record that has not changed.
func (d *deadlines) extend(key client.ObjectKey, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known, ok := d.byKey[key]; ok {
		known.at = now.Add(known.ttl)
		if known.trial == renewable {
			known.trial = untried
		}
		d.byKey[key] = known
	}
}

// beginTrial reports whether a record is untried. If so, the caller must try it and call endTrial.
func (d *deadlines) beginTrial(e *v1alpha1.LeasedEndpoint) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := client.ObjectKeyFromObject(e)
	known := d.byKey[key]
	if !known.isFor(e) || known.trial != untried {
		return false
	}
	known.trial = trying
	d.byKey[key] = known
	return true
}

// endTrial starts the count again for a record that could not be renewed, and gives any other its last chance.
func (d *deadlines) endTrial(e *v1alpha1.LeasedEndpoint, passed bool, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := client.ObjectKeyFromObject(e)
	known := d.byKey[key]
	if !known.isFor(e) {
		return
	}
	left := known.ttl
	known.trial = untried
	if passed {
		left = lastChance(known.ttl)
		known.trial = renewable
	}
	if known.at.Sub(now) < left {
		known.at = now.Add(left)
	}
	d.byKey[key] = known
}

// passedTrial reports whether a record's owner could have renewed it.
func (d *deadlines) passedTrial(e *v1alpha1.LeasedEndpoint) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := d.byKey[client.ObjectKeyFromObject(e)]
	return known.covers(e) && known.trial == renewable
}

// of returns a record's deadline.
func (d *deadlines) of(e *v1alpha1.LeasedEndpoint, now time.Time) time.Time {
	if e.TTL() == 0 {
		return e.Spec.ExpiresAt.Time
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.byKey[client.ObjectKeyFromObject(e)]; known.covers(e) {
		return known.at
	}
	return now.Add(e.TTL()) // The reaper is about to observe it.
}
