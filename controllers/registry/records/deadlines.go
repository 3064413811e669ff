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
}

// deadline is that of one version of a record.
type deadline struct {
	uid        types.UID
	generation int64
	ttl        time.Duration
	at         time.Time
}

func (d deadline) covers(e *v1alpha1.LeasedEndpoint) bool {
	return d.uid == e.UID && d.generation >= e.Generation
}

// observe starts the count again if a record has changed. It is nil if there is none at key.
func (d *deadlines) observe(key client.ObjectKey, e *v1alpha1.LeasedEndpoint, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case e == nil || e.TTL() == 0:
		delete(d.byKey, key)
	case !d.byKey[key].covers(e):
		// ExpiresAt is rounded up to a second, and a renewal within that second writes nothing.
		life := min(max(e.Spec.ExpiresAt.Sub(now), e.TTL()), e.TTL()+time.Second)
		d.byKey[key] = deadline{uid: e.UID, generation: e.Generation, ttl: e.TTL(), at: now.Add(life)}
	}
}

// extend starts the count again for a record that has not changed.
func (d *deadlines) extend(key client.ObjectKey, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known, ok := d.byKey[key]; ok {
		known.at = now.Add(known.ttl)
		d.byKey[key] = known
	}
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
